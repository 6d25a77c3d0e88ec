/* How a run ended: all that a report is made from. */
#pragma once

#include "plan/plan.h"
#include "run/audit.h"
#include "spec/init_messages.h"

/* Those of the limits are in the order of enum limit_id. */
enum verdict {
    VERDICT_ERROR,
    VERDICT_OK,
    VERDICT_EXIT,
    VERDICT_SIGNAL,
    VERDICT_NOT_FOUND,
    VERDICT_NOT_EXECUTABLE,
    VERDICT_CANCELLED,
    VERDICT_DENIED,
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

/* How much of one output sbx passed on. */
struct byte_count {
    bool known;
    int64_t bytes;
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
    bool survived;  /* the command, or else every process that met it, exited with 0 */
    bool violation; /* it counts for --fail-on-denial */
    const char
        *withheld; /* what the target is, such as "a secret", if that is why there is no line */
    const char *program; /* that met it first, or NULL */
};

/* A file that the command left in $SBX_ARTIFACTS. */
struct artifact {
    const char *name; /* relative to the directory; printable UTF-8 */
    const char *mime;
    struct buffer content;
};

typedef VEC(struct artifact) artifacts;

/* A file that the run changed. */
struct file_change {
    const char *path; /* relative to the project, or absolute if it lies outside */
    const char *verb; /* "added", "modified" or "deleted" */
    mode_t mode;
    bool exists; /* and so has a size and a time */
    int64_t size;
    nanos modified;
};

/* A zeroed outcome is an error before anything ran. */
struct outcome {
    enum verdict verdict;
    int stop_signal;     /* that told sbx to stop, or 0 */
    struct error error;  /* with VERDICT_ERROR */
    const char *message; /* otherwise; NULL if all went well */

    const struct spec *spec;            /* NULL unless a sandbox started */
    const struct plan_summary *summary; /* likewise */
    bool measured;                      /* the command ran, and `exit_info` is valid */
    bool interrupted; /* the user typed the interrupt character, and the command died of it */
    struct exit_info exit_info;

    struct captured output[OUTPUT_STREAMS];
    struct byte_count output_counts[OUTPUT_STREAMS];
    bool lists_artifacts;
    bool lists_changes;
    bool changes_known;
    bool lists_refusals;
    artifacts artifacts;
    VEC(struct file_change) changes;
    strings warnings;
    strings notices; /* for a person, after the run */
    VEC(struct refusal) refusals;
    struct audit_result audit;
};

/* The key of a limit. */
enum key_id outcome_limit_key(enum limit_id limit);

/* Sets the verdict and the message from `exit_info`. */
void outcome_judge(struct arena *arena, struct outcome *outcome);

/* What sbx exits with. */
int outcome_status(const struct outcome *outcome);
