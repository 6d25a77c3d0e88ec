/* How a run ended: all that a report is made from. */
#pragma once

#include "features/overlay/artifacts.h"
#include "features/overlay/changes.h"
#include "plan/plan.h"
#include "spec/message.h"

/* Those of the limits are in the order of enum limit_id. */
enum verdict {
    VERDICT_ERROR,
    VERDICT_OK,
    VERDICT_EXIT,
    VERDICT_SIGNAL,
    VERDICT_NOT_FOUND,
    VERDICT_NOT_EXECUTABLE,
    VERDICT_CANCELLED,
    VERDICT_MEMORY,
    VERDICT_CPU_TIME,
    VERDICT_TIMEOUT,
    VERDICT_OUTPUT_SIZE,
    VERDICT_FILE_SIZE,
};

enum {
    STREAM_OUT,
    STREAM_ERR,
    OUTPUT_STREAMS
};

struct captured {
    bool wanted;
    bool truncated;
    struct buffer bytes;
};

/* Something that the sandbox refused. */
struct refusal {
    const char *kind;
    const char *target;
    const char *allow; /* the policy line that would allow it, or NULL */
    uint64_t count;
};

/* A zeroed outcome is an error before anything ran. */
struct outcome {
    enum verdict verdict;
    struct error error;  /* with VERDICT_ERROR */
    const char *message; /* otherwise; NULL if all went well */
    int stop_signal;     /* that told sbx to stop, or 0 */
    bool interrupted;    /* the user typed the interrupt character, and the command died of it */

    const struct plan *plan; /* NULL if none was launched */
    bool measured;           /* the command ran, and `ending` holds */
    struct exit_info exit_info;

    struct captured output[OUTPUT_STREAMS];
    struct artifacts artifacts;
    struct change_list changes;
    int discards_watcher; /* a pidfd if above 0; see discards_watch */
    strings warnings;
    strings notices; /* for a person, after the run */
    bool lists_refusals;
    VEC(struct refusal) refusals;
};

/* The key of a limit. */
enum key_id outcome_limit_key(enum limit_id limit);

/* Sets the verdict and the message from the ending. */
void outcome_judge(struct arena *arena, struct outcome *outcome);

/* What sbx exits with. */
int outcome_status(const struct outcome *outcome);
