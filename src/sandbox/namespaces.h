/* The steps that build a sandbox's namespaces; namespaces_linux.c lists them. Linux only. */
#pragma once

#include "sandbox/launch.h"

#include <pthread.h>

/* The state of one set-up: the supervisor's before the clone, and init's after it. */
struct setup {
    struct arena arena;
    const struct spec *spec;
    const struct namespaces *ns; /* the spec's */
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

/* In init: builds the new root from the sources and moves into it. */
bool root_build(struct setup *setup);

/* In init: start creating the network namespace, and move into it once it exists. */
bool netns_begin(struct setup *setup);
bool netns_join(struct setup *setup);

/* The scratch is one tmpfs that backs everything in the sandbox that is not the host's. Its entry
 * for the spec's Nth mount is called N, and the command sees no other part of it. */

/* Mounts the scratch over the old /proc, with an empty directory "root", and moves into it. */
bool scratch_open(struct setup *setup);

/* Opens a path's parent, creating missing directories with their modes in `model`, unless that is
 * -1. Called only beneath a mount that sbx created. */
int scratch_make_parent(struct arena *arena, int at, const char *path, int model);

/* Creates the directory, file or link for a mount that has no host source. */
bool scratch_make_entry(struct setup *setup, const struct mount *mount, int at, const char *name);

/* Creates `*source` for every mount but a plain bind mount, and applies noexec. */
bool scratch_make_source(struct setup *setup, const struct mount *mount, int *source);

/* Last: makes the scratch home's read-only entries read-only. */
bool scratch_protect_home(struct setup *setup);
