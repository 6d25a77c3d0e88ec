/* The steps that build a sandbox's namespaces; namespaces_linux.c lists them. Linux only. */
#pragma once

#include "sandbox/launch.h"

#include <pthread.h>

/* The state of one set-up: the supervisor's before the clone, and init's after it. */
struct setup {
    struct arena arena;
    const struct spec *spec;
    const struct namespaces *ns; /* the first spec's */
    struct launch *launch;
    int channel;
    int *sources;    /* for each mount, a detached mount or -1 */
    int *layer_dirs; /* likewise, for its `layer_dir` */
    int scratch;     /* see scratch_open */
    bool in_batch;   /* other runs are likely to be using the other processors */
    const struct root_template *root_template; /* that the root is a copy of, or NULL */
    struct {
        pthread_t thread;
        pid_t tid;
        int fd;
        int cause; /* the errno, if `fd` is -1 */
    } netns;
    enum fallback_reason fallback_reason;
    struct error error;
};

static inline enum template_part template_part(const struct setup *setup, const struct mount *mount)
{
    return setup->root_template ? mount->in_template : TEMPLATE_NONE;
}

/* Opens each host path once, as a detached mount with its final flags. Init does this, except that
 * a root caller's supervisor opens most paths, because only root can id-map a mount. */
bool sources_open(struct setup *setup, bool in_init);

/* In init: the same for one mount that is not id-mapped. */
bool source_open(struct setup *setup, const struct mount *mount, int *source);

/* In init: build the new root from the sources; add a bind mount that has none beneath it; make
 * sbx's own mounts read-only and move into the root. */
bool root_build(struct setup *setup);
bool root_add_mount(struct setup *setup, const struct mount *mount, int *source);
bool root_enter(struct setup *setup);

/* The two ends of a warm launch; see struct launch. In the supervisor, `setup` has only the added
 * mounts. In init, it gets the job's spec. */
bool warm_send_job(struct setup *setup);
bool warm_receive_job(struct setup *setup);

/* In init. netns_begin starts a thread that creates the network namespace, and netns_join waits for
 * the thread and enters the namespace. */
bool netns_begin(struct setup *setup);
bool netns_join(struct setup *setup);

/* The scratch is one tmpfs that backs everything in the sandbox that is not the host's. It has an
 * entry for each such mount, and the command sees no other part of it. */

/* Mounts the scratch over the old /proc, with an empty directory "root", and moves into it. */
bool scratch_open(struct setup *setup);

/* Gives it the limits of a spec that has replaced the first, and has so many mounts. */
bool scratch_resize(struct setup *setup, size_t mount_count);

/* Opens a path's parent, creating missing directories with their modes in `model`, unless that is
 * -1. Called only beneath a mount that sbx created. */
int scratch_make_parent(struct arena *arena, int at, const char *path, int model);

/* Creates the directory, file or link for a mount that has no host source. */
bool scratch_make_entry(struct setup *setup, const struct mount *mount, int at, const char *name);

/* Creates `*source` for every mount but a plain bind mount, and applies noexec. */
bool scratch_make_source(struct setup *setup, const struct mount *mount, int *source);

/* Last: makes the scratch home's read-only entries read-only. */
bool scratch_protect_home(struct setup *setup);
