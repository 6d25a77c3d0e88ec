/* sbx session: a sandbox that lasts for many commands. */
#pragma once

#include "base/json.h"
#include "cmd/arguments.h"
#include "cmd/session/session_dir.h"

int verb_session(int argc, char **argv);

/* These get the arguments from their own name on, and return sbx's exit status. */
int session_open(int argc, char **argv);
int session_exec(int argc, char **argv);

/* Indexes of arguments.verb_values. All verbs but diff and apply have --json at VALUE_JSON. */
enum {
    VALUE_JSON = 0,
    CHECKPOINT_REMOVE = 1,
    CLOSE_DISCARD = 1,
    KILL_SIGNAL = 1,
    LOGS_FOLLOW = 1,
    LOGS_OFFSET = 2
};
enum {
    DIFF_STAT,
    DIFF_JSON,
    DIFF_EXCLUDE_IGNORED,
    DIFF_SINCE
};
enum {
    APPLY_FORCE,
    APPLY_ATOMIC,
    APPLY_MERGE,
    APPLY_DRY_RUN,
    APPLY_JSON
};

/* The other verbs take no policy. verb.c parses their command line and finds the session that the
 * first word names (none for `list`). They return false for sbx's failure status. */
typedef bool session_verb_fn(struct session *session, const struct arguments *arguments,
                             struct error *error);
session_verb_fn session_list, session_ps, session_stats, session_stop_verb, session_allow,
    session_publish, session_diff, session_apply, session_close;
session_verb_fn session_checkpoint, session_checkpoints, session_restore, session_fork,
    session_revert;
session_verb_fn session_jobs, session_logs, session_kill;

/* Likewise, and sets the status that sbx exits with. */
bool session_wait(struct session *session, const struct arguments *arguments, int *status,
                  struct error *error);

/* The words after the session's name. */
static inline strings session_operands(const struct arguments *arguments)
{
    return (strings){arguments->words.items + 1, arguments->words.count - 1, 0};
}

/* Prints a verb's result with the format's version, and returns true. It takes the reference. */
bool session_print_json(struct arena *arena, json_t *members);

/* The same for a result that is only the session's name and state. */
bool session_print_state(const struct session *session, const char *state);

/* Prints the help of one verb, or of all if `name` is NULL. */
int session_help(const char *name, const struct run_option *own);

/* Adds an error for each shared option that is given and is not a bit of `allowed`. */
void session_refuse_options(const char *verb, const struct arguments *arguments, unsigned allowed,
                            struct error *error);
