/* The native back end: namespaces and mounts, made by sbx itself. Linux only. */
#pragma once

#include "backend/backend.h"

/* One set-up, shared by the supervisor before the clone and by init after it. */
struct native {
    struct plan *plan;
    int channel;
    int *sources; /* a detached mount for each of the plan's mounts, or -1 */
    int scratch;
    enum obstacle obstacle;
    struct error error;
};

bool native_launch(struct plan *plan, struct launch *launch, struct error *error);

/* Opens each host path once, as a detached mount with its final flags. Init does it, or the
 * supervisor for a root caller, since only root can id-map a mount. */
bool sources_open(struct native *native);
void sources_close(struct native *native);

/* In init: builds the new root from the sources and moves into it. */
bool root_build(struct native *native);
