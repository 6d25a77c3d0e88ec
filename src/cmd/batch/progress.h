/* Counts the verdicts, and shows them to a person on standard error. Runs in the front. */
#pragma once

#include "run/outcome.h"

enum {
    VERDICTS = VERDICT_FILE_SIZE + 1
};

struct progress {
    uint64_t verdicts[VERDICTS];
    uint64_t skipped;
    uint64_t with_warnings;
    bool live;  /* a progress line is wanted */
    bool drawn; /* ...and is on the screen */
    nanos next_draw;
};

/* Draws the progress line if it is due. Returns when to call again. */
nanos progress_draw(struct progress *progress, size_t running);
void progress_erase(struct progress *progress);

/* "3 jobs: 2 ok, 1 timeout" */
const char *progress_text(struct arena *arena, const struct progress *progress);
