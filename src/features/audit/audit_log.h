/* Writes the JSON Lines of --audit. Runs in the supervisor. The command chooses the texts. */
#pragma once

#include "plan/plan.h"
#include "run/report.h"

/* A process of the sandbox, with the ids that it has inside. Zeroed if it is not known. */
struct process {
    pid_t pid;
    pid_t parent;
    const char *program;
};

struct audit_log {
    struct report_file *file; /* its descriptor is -1 if records are only counted */
    FILE *spool;              /* holds the records while the command could alter the file */
    uint64_t line;
    strings secrets;
    uint64_t bytes;
    uint64_t records;
    uint64_t dropped;
    const char *drop_cause; /* of the first dropped record */
    bool failed;            /* a write has failed, so no more are tried */
};

bool audit_log_open(struct audit_log *log, const struct plan *plan,
                    const struct audit_options *options, struct report_file *file,
                    struct error *error);

/* The text with each secret's value replaced. Every text of a record must go through it. */
const char *audit_log_redact(struct arena *arena, const struct audit_log *log, const char *text);
json_t *audit_log_text(struct arena *arena, const struct audit_log *log, const char *text);

/* Writes a record that ends with `fields`, and releases those. */
void audit_log_write(struct audit_log *log, const char *event, const struct process *process,
                     bool allowed, json_t *fields);

/* Counts a record that is missing from the log. `cause` must be a constant. */
void audit_log_drop(struct audit_log *log, const char *cause);

/* Call it once the command's processes are dead. */
bool audit_log_close(struct audit_log *log, struct error *error);
