/* Counts the verdicts; see tally.h. */
#include "cmd/batch/tally.h"

#include "run/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DRAW_PERIOD (200 * MILLISECOND)
#define ERASE_REST "\033[K"

const char *tally_text(struct arena *arena, const struct tally *tally)
{
    strings parts = {0};
    uint64_t total = tally->skipped;
    for (size_t i = 0; i < VERDICTS; i++) {
        enum verdict verdict = (enum verdict)((i + VERDICT_OK) % VERDICTS);
        total += tally->verdicts[verdict];
        if (tally->verdicts[verdict])
            vec_push(arena, &parts,
                     text_format(arena, "%" PRIu64 " %s", tally->verdicts[verdict],
                                 report_verdict_name(verdict)));
    }
    if (tally->skipped)
        vec_push(arena, &parts, text_format(arena, "%" PRIu64 " skipped", tally->skipped));
    return text_format(arena, "%" PRIu64 " job%s%s%s", total, total == 1 ? "" : "s",
                       total ? ": " : "", total ? text_join(arena, &parts, ", ") : "");
}

nanos tally_draw(struct tally *tally, size_t running)
{
    if (!tally->live)
        return NEVER;
    if (clock_now() < tally->next_draw)
        return tally->next_draw;
    tally->next_draw = clock_now() + DRAW_PERIOD;
    /* In the background it would draw over the prompt. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return tally->next_draw;
    AUTO_ARENA struct arena arena = {0};
    struct winsize window = {0};
    int width =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    fprintf(stderr, "\r%.*s" ERASE_REST, width - 1,
            text_format(&arena, "sbx: %zu running; %s", running, tally_text(&arena, tally)));
    tally->drawn = true;
    return tally->next_draw;
}

void tally_erase(struct tally *tally)
{
    if (tally->drawn)
        fputs("\r" ERASE_REST, stderr);
    tally->drawn = false;
}
