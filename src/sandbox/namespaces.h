/* The native back end: namespaces and mounts, made by sbx itself. Linux only. */
#pragma once

#include "backend/backend.h"

#include <pthread.h>

struct netns {
    bool wanted;
    bool loopback;
    bool alone; /* no other run is likely to want the other processors */
    pthread_t thread;
    pid_t tid;
    int fd;
    int cause; /* the errno, if `fd` is -1 */
};

/* How much of a mount the stock root has. */
enum template_part {
    TEMPLATE_NONE,
    TEMPLATE_MOUNT_POINT,
    TEMPLATE_MOUNT
};

/* One set-up, shared by the supervisor before the clone and by init after it. */
struct setup {
    struct plan *plan;
    int channel;
    int *sources; /* a detached mount for each of the plan's mounts, or -1 */
    int *stores;  /* likewise, for the directory that keeps an overlay's layer on disk */
    const struct root_template *root_template; /* that the root is a copy of, or NULL */
    enum template_part *in_template;           /* for each of the plan's mounts */
    int scratch;
    struct netns netns;
    enum fallback_reason fallback_reason;
    struct error error;
};

bool native_launch(struct plan *plan, struct launch *launch, struct error *error);

/* Sets `native->stock` and `stocked` if this run's root can be a copy of `stock`, which may be
 * NULL. */
void root_template_choose(struct setup *setup, struct root_template *root_template);

/* Opens each host path once, as a detached mount with its final flags. Init does it; but for a
 * root caller the supervisor opens most, since only root can id-map a mount. */
bool sources_open(struct setup *setup, bool in_init);
void sources_close(struct setup *setup);

/* In init: builds the new root from the sources and moves into it. */
bool root_build(struct setup *setup);

/* In init: start making the network namespace, and move into it once it is made. */
bool netns_begin(struct setup *setup);
bool netns_join(struct setup *setup);
