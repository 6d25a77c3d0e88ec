/* Copies bytes from one descriptor to another without blocking the supervisor. */
#pragma once

#include "run/outcome.h"

#include <poll.h>

/* Bytes that several pumps may still pass between them. */
struct byte_limit {
    int64_t left;
    bool exceeded;
};

struct pump {
    int from; /* the pump's own; -1 once it has ended */
    int to;   /* -1 drops the bytes */
    bool to_file;
    const char *path;   /* that file's name when the run began, or NULL */
    bool strip_returns; /* of "\r\n", for a terminal that adds them itself */
    int failure;        /* the errno of a write, or 0 */

    struct byte_limit *shared; /* or NULL */
    struct byte_limit own;
    struct captured *captured; /* or NULL */
    int64_t admitted;          /* the bytes that the limits let pass, less those taken back */

    int64_t unread; /* the source counts as ended after about so many more bytes */
    char *bytes;
    size_t start;
    size_t end;
};

struct pump pump_make(int from, int to);

/* Counts bytes against the limits, captures them, and returns how many may pass. NULL stands for
 * zeros. */
size_t pump_admit(struct arena *arena, struct pump *pump, const char *bytes, size_t length);

/* Undoes that for all but the first `kept` of the bytes that have passed. */
void pump_take_back(struct pump *pump, int64_t kept, int64_t passed);

/* What to wait for. The descriptor is -1 once there is nothing left to do. */
struct pollfd pump_wants(const struct pump *pump);

/* Reads or writes, whichever it was waiting for. With `last`, nothing more will come, so a source
 * that has nothing ready has ended. */
void pump_step(struct arena *arena, struct pump *pump, bool last);
