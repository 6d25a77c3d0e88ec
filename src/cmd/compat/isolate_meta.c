/* An outcome in isolate's terms; see isolate_meta.h. */
#include "cmd/compat/isolate_meta.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    KIB = 1024,
    EXIT_NOT_EXECUTED = 127
};

/* How a run ended. `status` and `message` are NULL for a success. */
struct fate {
    const char *lines; /* those of the meta file that say how */
    const char *status;
    const char *message;
};

static const char *seconds(struct arena *arena, nanos time)
{
    return text_format(arena, "%" PRId64 ".%03" PRId64, time / SECOND, time % SECOND / MILLISECOND);
}

static struct fate exited(struct arena *arena, int code)
{
    return (struct fate){text_format(arena, "exitcode:%d\n", code), code ? "RE" : NULL,
                         code ? text_format(arena, "Exited with error status %d", code) : NULL};
}

static struct fate signalled(struct arena *arena, const char *before, int signo)
{
    return (struct fate){text_format(arena, "%sexitsig:%d\n", before, signo), "SG",
                         text_format(arena, "Caught fatal signal %d", signo)};
}

static struct fate fate_of(struct arena *arena, const struct isolate_options *options,
                           const struct outcome *outcome)
{
    const struct ending *ending = &outcome->ending;
    int signo = WIFSIGNALED(ending->status) ? WTERMSIG(ending->status) : 0;
    bool at_limit = ending->hit[LIMIT_CPU_TIME] || ending->hit[LIMIT_TIMEOUT];
    const char *killed = at_limit && signo == SIGKILL ? "killed:1\n" : "";
    if (ending->exec_errno)
        return exited(arena, EXIT_NOT_EXECUTED);
    if (outcome->verdict == VERDICT_CANCELLED)
        return (struct fate){text_format(arena, "exitsig:%d\nkilled:1\n", outcome->stop_signal),
                             "SG", "Interrupted"};
    if (ending->hit[LIMIT_MEMORY])
        return signalled(arena, "cg-oom-killed:1\n", SIGKILL);
    if (ending->hit[LIMIT_CPU_TIME] || ending->user + ending->system > options->time)
        return (struct fate){killed, "TO", "Time limit exceeded"};
    if (ending->hit[LIMIT_TIMEOUT])
        return (struct fate){killed, "TO", "Time limit exceeded (wall clock)"};
    if (ending->hit[LIMIT_FILE_SIZE])
        return signalled(arena, "", SIGXFSZ);
    return signo ? signalled(arena, "", signo) : exited(arena, WEXITSTATUS(ending->status));
}

static struct isolate_result render_failure(struct arena *arena, const struct error *error)
{
    strings lines = text_split(arena, error->text, "\n");
    const char *message = text_join(arena, &lines, "; ");
    return (struct isolate_result){ISOLATE_SANDBOX_FAILED,
                                   text_format(arena, "status:XX\nmessage:%s\n", message), message};
}

struct isolate_result isolate_render(struct arena *arena, const struct isolate_options *options,
                                     const struct outcome *outcome)
{
    if (outcome->error.count > 0)
        return render_failure(arena, &outcome->error);
    const struct ending *ending = &outcome->ending;
    const char *cpu = seconds(arena, ending->user + ending->system);
    const char *wall = seconds(arena, ending->wall);
    struct fate fate = fate_of(arena, options, outcome);
    struct buffer meta = {0};
    buffer_format(arena, &meta,
                  "time:%s\ntime-wall:%s\nmax-rss:%" PRId64 "\ncsw-voluntary:%" PRId64
                  "\ncsw-forced:%" PRId64 "\n",
                  cpu, wall, ending->largest_bytes / KIB, ending->voluntary_switches,
                  ending->forced_switches);
    if (options->cg || options->memory_bytes != UNLIMITED)
        buffer_format(arena, &meta, "cg-mem:%" PRId64 "\n", ending->peak_bytes / KIB);
    buffer_format(arena, &meta, "%s", fate.lines);
    if (!fate.status)
        return (struct isolate_result){
            ISOLATE_SUCCEEDED, meta.data,
            text_format(arena, "OK (%s sec real, %s sec wall)", cpu, wall)};
    buffer_format(arena, &meta, "status:%s\nmessage:%s\n", fate.status, fate.message);
    return (struct isolate_result){ISOLATE_PROGRAM_FAILED, meta.data, fate.message};
}
