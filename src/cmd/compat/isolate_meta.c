/* Formats an outcome as isolate's meta file and status line; see isolate.h. */
#include "cmd/compat/isolate.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    KIB = 1024,
    EXIT_NOT_EXECUTED = 127
};

/* How a run ended. `status` and `message` are NULL for a success. */
struct termination {
    const char *lines; /* those of the meta file that say how */
    const char *status;
    const char *message;
};

static const char *seconds(struct arena *arena, nanos time)
{
    return text_format(arena, "%" PRId64 ".%03" PRId64, time / SECOND, time % SECOND / MILLISECOND);
}

static struct termination exited(struct arena *arena, int code)
{
    return (struct termination){text_format(arena, "exitcode:%d\n", code), code ? "RE" : NULL,
                                code ? text_format(arena, "Exited with error status %d", code)
                                     : NULL};
}

static struct termination signalled(struct arena *arena, int signo)
{
    return (struct termination){text_format(arena, "exitsig:%d\n", signo), "SG",
                                text_format(arena, "Caught fatal signal %d", signo)};
}

static struct termination termination_of(struct arena *arena, const struct isolate_options *options,
                                         const struct outcome *outcome)
{
    const struct exit_info *exit_info = &outcome->exit_info;
    int signo = WIFSIGNALED(exit_info->status) ? WTERMSIG(exit_info->status) : 0;
    bool at_limit = exit_info->hit[LIMIT_CPU_TIME] || exit_info->hit[LIMIT_TIMEOUT];
    const char *killed = at_limit && signo == SIGKILL ? "killed:1\n" : "";
    if (exit_info->exec_errno)
        return exited(arena, EXIT_NOT_EXECUTED);
    if (outcome->verdict == VERDICT_CANCELLED)
        return (struct termination){
            text_format(arena, "exitsig:%d\nkilled:1\n", outcome->stop_signal), "SG",
            "Interrupted"};
    if (exit_info->hit[LIMIT_MEMORY] && !exit_info->outlived_oom)
        return signalled(arena, SIGKILL);
    if (exit_info->hit[LIMIT_CPU_TIME] || exit_info->user + exit_info->system > options->time)
        return (struct termination){killed, "TO", "Time limit exceeded"};
    if (exit_info->hit[LIMIT_TIMEOUT])
        return (struct termination){killed, "TO", "Time limit exceeded (wall clock)"};
    if (exit_info->hit[LIMIT_FILE_SIZE])
        return signalled(arena, SIGXFSZ);
    return signo ? signalled(arena, signo) : exited(arena, WEXITSTATUS(exit_info->status));
}

struct isolate_result isolate_render(struct arena *arena, const struct isolate_options *options,
                                     const struct outcome *outcome)
{
    if (outcome->error.count > 0) {
        strings lines = text_split(arena, outcome->error.text, "\n");
        const char *meta =
            text_format(arena, "status:XX\nmessage:%s\n", text_join(arena, &lines, "; "));
        return (struct isolate_result){ISOLATE_SANDBOX_FAILED, meta, NULL};
    }
    const struct exit_info *exit_info = &outcome->exit_info;
    const char *cpu = seconds(arena, exit_info->user + exit_info->system);
    const char *wall = seconds(arena, exit_info->wall);
    struct termination termination = termination_of(arena, options, outcome);
    struct buffer meta = {0};
    buffer_format(arena, &meta,
                  "time:%s\ntime-wall:%s\nmax-rss:%" PRId64 "\ncsw-voluntary:%" PRId64
                  "\ncsw-forced:%" PRId64 "\n",
                  cpu, wall, exit_info->largest_bytes / KIB, exit_info->voluntary_switches,
                  exit_info->forced_switches);
    if (options->cg || options->memory_bytes != UNLIMITED)
        buffer_format(arena, &meta, "cg-mem:%" PRId64 "\n", exit_info->peak_bytes / KIB);
    buffer_format(arena, &meta, "%s%s", exit_info->hit[LIMIT_MEMORY] ? "cg-oom-killed:1\n" : "",
                  termination.lines);
    if (!termination.status)
        return (struct isolate_result){
            ISOLATE_SUCCEEDED, meta.data,
            text_format(arena, "OK (%s sec real, %s sec wall)", cpu, wall)};
    buffer_format(arena, &meta, "status:%s\nmessage:%s\n", termination.status, termination.message);
    return (struct isolate_result){ISOLATE_PROGRAM_FAILED, meta.data, termination.message};
}
