/* Verdicts and exit statuses; see outcome.h. */
#include "run/outcome.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
    EXIT_DENIED = 123,
    EXIT_TIMED_OUT = 124,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128
};

enum key_id outcome_limit_key(enum limit_id limit)
{
    static const enum key_id keys[LIMIT_COUNT] = {
        KEY_MEMORY,    KEY_CPU_TIME,  KEY_TIMEOUT,  KEY_OUTPUT_SIZE,
        KEY_FILE_SIZE, KEY_PROCESSES, KEY_TMP_SIZE,
    };
    return keys[limit];
}

static const char *exceeded(struct arena *arena, const struct outcome *outcome, enum limit_id limit)
{
    const struct limits *limits = &outcome->spec->options.limits;
    const int64_t values[LIMIT_COUNT] = {
        limits->memory_bytes, limits->cpu_time,  limits->timeout,  limits->output_bytes,
        limits->file_bytes,   limits->processes, limits->tmp_bytes};
    const struct key *key = key_get(outcome_limit_key(limit));
    /* An outer cgroup can run out of memory too. */
    return values[limit] == UNLIMITED ? "the machine ran out of memory"
                                      : text_format(arena, "%s limit of %s exceeded", key->name,
                                                    units_format(arena, key->type, values[limit]));
}

/* Shell syntax in place of a program's name is a common mistake. */
static const char *why_not_found(struct arena *arena, const char *name)
{
    size_t length = strcspn(name, "=/ \t");
    if (length > 0 && name[length] == '=')
        return text_format(arena, "no such program; to set a variable, pass -e %s before the --",
                           text_shell_word(arena, name));
    const char *cause = strchr(name, '/')
                            ? "not found in the sandbox; if it is on the host, show it with read"
                            : "not found on the sandbox's PATH";
    return strpbrk(name, " \t\n|;&<>")
               ? text_format(arena, "%s; to run a shell command, write sbx -c %s", cause,
                             text_shell_word(arena, name))
               : cause;
}

static void judge_exec(struct arena *arena, struct outcome *outcome)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    const char *name = outcome->spec->argv.items[0];
    bool missing = exit_info->exec_errno == ENOENT || exit_info->exec_errno == ENOTDIR;
    const char *cause = strerror(exit_info->exec_errno);
    if (missing && exit_info->exists)
        cause = "the interpreter on its #! line, or its loader, is not in the sandbox; check that "
                "line (and for CRLF), or show it with read or program";
    else if (missing)
        cause = why_not_found(arena, name);
    outcome->verdict = missing ? VERDICT_NOT_FOUND : VERDICT_NOT_EXECUTABLE;
    outcome->message = text_format(arena, "%s: %s", name, cause);
    outcome->measured = false;
}

/* Adds a notice for each limit that has no verdict of its own, yet dropped output or killed the
 * command. Returns the notice of one that killed it, or NULL. */
static const char *note_secondary_limits(struct arena *arena, struct outcome *outcome)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    bool killed = WIFSIGNALED(exit_info->status) && WTERMSIG(exit_info->status) == SIGKILL;
    if (exit_info->hit[LIMIT_OUTPUT_SIZE])
        vec_push(arena, &outcome->notices,
                 text_format(arena, "%s; the rest was dropped",
                             exceeded(arena, outcome, LIMIT_OUTPUT_SIZE)));
    size_t first = outcome->notices.count;
    if (killed && exit_info->hit[LIMIT_PROCESSES] && !outcome->spec->options.fork_fails)
        vec_push(arena, &outcome->notices, exceeded(arena, outcome, LIMIT_PROCESSES));
    if (killed && exit_info->hit[LIMIT_TMP_SIZE] && outcome->spec->tmp_dirs.count > 0)
        vec_push(arena, &outcome->notices, exceeded(arena, outcome, LIMIT_TMP_SIZE));
    return outcome->notices.count > first ? outcome->notices.items[first] : NULL;
}

void outcome_judge(struct arena *arena, struct outcome *outcome)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    if (exit_info->exec_errno) {
        judge_exec(arena, outcome);
        return;
    }
    for (enum limit_id limit = 0; limit <= LIMIT_FILE_SIZE; limit++)
        if (exit_info->hit[limit] &&
            !(limit == LIMIT_OUTPUT_SIZE && outcome->spec->options.limits.truncate_output)) {
            outcome->verdict = (enum verdict)(VERDICT_MEMORY + (unsigned)limit);
            outcome->message = exceeded(arena, outcome, limit);
            return;
        }
    const char *cause = note_secondary_limits(arena, outcome);
    if (outcome->stop_signal) {
        outcome->verdict = VERDICT_CANCELLED;
        outcome->message = text_format(arena, "sbx was stopped by signal %d (%s)",
                                       outcome->stop_signal, strsignal(outcome->stop_signal));
    } else if (WIFSIGNALED(exit_info->status)) {
        int signo = WTERMSIG(exit_info->status);
        outcome->verdict = VERDICT_SIGNAL;
        outcome->message = text_format(arena, "ended by signal %d (%s)", signo, strsignal(signo));
        if (cause)
            outcome->message = text_format(arena, "%s: %s", outcome->message, cause);
    } else if (WEXITSTATUS(exit_info->status) != 0) {
        outcome->verdict = VERDICT_EXIT;
        outcome->message =
            text_format(arena, "exited with status %d", WEXITSTATUS(exit_info->status));
    } else if (outcome->audit.denial) {
        outcome->verdict = VERDICT_DENIED;
        outcome->message = outcome->audit.denial;
    } else {
        outcome->verdict = VERDICT_OK;
    }
}

int outcome_status(const struct outcome *outcome)
{
    switch (outcome->verdict) {
    case VERDICT_OK:
    case VERDICT_EXIT:
        return WEXITSTATUS(outcome->exit_info.status);
    case VERDICT_SIGNAL:
        return EXIT_BY_SIGNAL + WTERMSIG(outcome->exit_info.status);
    case VERDICT_CANCELLED:
        return EXIT_BY_SIGNAL + outcome->stop_signal;
    case VERDICT_DENIED:
        return EXIT_DENIED;
    case VERDICT_NOT_FOUND:
        return EXIT_NOT_FOUND;
    case VERDICT_NOT_EXECUTABLE:
        return EXIT_NOT_EXECUTABLE;
    case VERDICT_MEMORY:
        return EXIT_BY_SIGNAL + SIGKILL;
    case VERDICT_CPU_TIME:
    case VERDICT_TIMEOUT:
        return EXIT_TIMED_OUT;
    case VERDICT_OUTPUT_SIZE:
    case VERDICT_FILE_SIZE:
        return EXIT_BY_SIGNAL + SIGXFSZ;
    default:
        return EXIT_SBX_FAILED;
    }
}
