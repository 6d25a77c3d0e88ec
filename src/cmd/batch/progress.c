/* A batch's progress line and summary; see job_scheduler.h. */
#include "cmd/batch/job_scheduler.h"

#include "run/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DRAW_PERIOD (200 * MILLISECOND)
#define ERASE_REST "\033[K"

const char *progress_text(struct arena *arena, const struct progress *progress)
{
    strings parts = {0};
    uint64_t total = progress->skipped + *progress->resumed;
    for (size_t i = 0; i < VERDICTS; i++) {
        enum verdict verdict = (enum verdict)((i + VERDICT_OK) % VERDICTS);
        total += progress->verdicts[verdict];
        if (progress->verdicts[verdict])
            vec_push(arena, &parts,
                     text_format(arena, "%" PRIu64 " %s", progress->verdicts[verdict],
                                 report_verdict_name(verdict)));
    }
    if (progress->skipped)
        vec_push(arena, &parts,
                 text_format(arena, "%" PRIu64 " with verdict skipped", progress->skipped));
    if (*progress->resumed)
        vec_push(arena, &parts, text_format(arena, "%" PRIu64 " skipped", *progress->resumed));
    return text_format(arena, "%" PRIu64 " job%s%s%s", total, total == 1 ? "" : "s",
                       total ? ": " : "", total ? text_join(arena, &parts, ", ") : "");
}

nanos progress_draw(struct progress *progress, size_t running)
{
    if (!progress->live)
        return NEVER;
    if (clock_now() < progress->next_draw)
        return progress->next_draw;
    progress->next_draw = clock_now() + DRAW_PERIOD;
    /* In the background it would draw over the prompt. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return progress->next_draw;
    AUTO_ARENA struct arena arena = {0};
    struct winsize window = {0};
    int width =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    fprintf(stderr, "\r%.*s" ERASE_REST, width - 1,
            text_format(&arena, "sbx: %zu running; %s", running, progress_text(&arena, progress)));
    progress->drawn = true;
    return progress->next_draw;
}

void progress_erase(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r" ERASE_REST, stderr);
    progress->drawn = false;
}
