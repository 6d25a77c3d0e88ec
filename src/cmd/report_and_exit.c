/* Opens and writes a run's report, and prints its messages; see verbs.h. */
#include "cmd/verbs.h"

#include "base/json.h"
#include "run/open_host_file.h"
#include "run/report.h"
#include "run/streams.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum {
    MAX_EARLIER_REPORT_BYTES = 16 << 20
};

static bool open_descriptor(const char *option, int fd, struct report_file *report,
                            struct error *error)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || (fcntl(fd, F_GETFD) & FD_CLOEXEC))
        return fail(error, "%s: descriptor %d is not open for writing", option, fd);
    report->fd = fd;
    return fd <= STDERR_FILENO || fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ||
           fail_errno(error, "%s", option);
}

/* The command could forge a report on a stream that it shares with the real one. */
static bool check_not_shared(const struct run_options *options, const struct report_file *report,
                             const char *option, struct error *error)
{
    struct stat status;
    bool shareable = fstat(report->fd, &status) == 0 && !S_ISCHR(status.st_mode);
    int last = report->fd == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO;
    for (int fd = STDOUT_FILENO; fd <= last; fd++)
        if (!options->files[fd] && options->streams[fd] >= 0 &&
            (report->fd == fd || (shareable && hostfile_same(report->fd, fd))))
            return fail(error,
                        "%s would share standard %s with the command; add --%s FILE or --capture",
                        option, fd == STDOUT_FILENO ? "output" : "error",
                        arguments_option((enum option_id)(OPTION_STDIN + fd))->name);
    return true;
}

/* After a mistake on the command line, the word after --report may have been meant as the command,
 * as in `sbx --report ./build.sh`. The error's report then replaces only an earlier report,
 * and a file too large to parse quickly is assumed not to be one. */
static bool may_be_the_command(const struct run_options *options, const char *name)
{
    struct stat status;
    if (stat(name, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        (options->argv.count > 0 && !(status.st_mode & S_IXUSR)))
        return false;
    json_auto_t *earlier = status.st_size <= MAX_EARLIER_REPORT_BYTES
                               ? json_load_file(name, JSON_ALLOW_NUL, NULL)
                               : NULL;
    return !json_object_get(earlier, "verdict");
}

static bool open_report(struct arena *arena, const struct arguments *arguments,
                        const struct policy_layers *layers, const struct policy *policy,
                        struct run_options *options, struct report_file *report,
                        struct error *error)
{
    const char *name = arguments->values[OPTION_REPORT];
    const char *number = arguments->values[OPTION_REPORT_FD];
    const char *option = name ? "--report" : "--report-fd";
    int fd = STDOUT_FILENO;
    *report = (struct report_file){.fd = -1};
    if (name && number)
        return fail(error, "--report and --report-fd each name the report's place; keep one");
    const char *content = arguments->values[OPTION_ARTIFACTS] ? "--artifacts puts the files"
                          : arguments->values[OPTION_CAPTURE] ? "--capture puts the output"
                                                              : NULL;
    if (!name && !number)
        return !content ||
               fail(error, "%s in the report; add --report FILE, or --report -", content);
    if (number && !arguments_number(option, number, 1, INT_MAX, &fd, error))
        return false;
    bool is_file = name && !text_equal(name, "-");
    if (is_file && error->count > 0 && may_be_the_command(options, name))
        return fail(error,
                    "--report: %s is not an earlier report of up to 16 MiB, so it is left as it is",
                    name);
    if (!(!is_file ? open_descriptor(option, fd, report, error)
                   : report_file_open(arena, layers, policy, options, option, name, report, error)))
        return false;

    options->report_fd = report->fd;
    options->report_remade = report->path != NULL;
    /* So that a run which is killed leaves no earlier run's report behind. */
    return check_not_shared(options, report, option, error) &&
           (!report->path || hostfile_empty(report->fd) ||
            fail_errno(error, "%s: cannot empty %s", option, name));
}

bool report_open_requested(struct arena *arena, const struct arguments *arguments,
                           const struct policy_layers *layers, const struct policy *policy,
                           struct run_options *options, struct report_file *report,
                           struct error *error)
{
    /* The run checks these again when it opens them, but only after packages are installed. */
    bool inputs_safe = streams_check_outputs(arena, layers, policy, options, error);
    return open_report(arena, arguments, layers, policy, options, report, error) && inputs_safe;
}

static void print_messages(struct arena *arena, const struct arguments *arguments,
                           const struct outcome *outcome)
{
    bool quiet = arguments->values[OPTION_QUIET] != NULL;
    enum verdict verdict = outcome->verdict;
    vec_each (notice, &outcome->notices)
        if (!quiet)
            say("%s", *notice);
    vec_each (warning, &outcome->warnings)
        say("warning: %s", *warning);
    if (arguments->values[OPTION_EXPLAIN_DENIALS] && outcome->spec)
        print_refusals(outcome);
    error_print(&outcome->error);
    if (verdict == VERDICT_NOT_FOUND || verdict == VERDICT_NOT_EXECUTABLE ||
        (verdict >= VERDICT_MEMORY && !quiet))
        say("%s", outcome->message);
    if (verdict == VERDICT_DENIED)
        say("denied: %s", outcome->message);
    else if (outcome->audit.denial)
        say("%s", outcome->audit.denial);
    strings audited =
        arguments->values[OPTION_SUMMARY] ? report_audit_summary(arena, outcome) : (strings){0};
    vec_each (line, &audited)
        say("%s", *line);
    if (arguments->values[OPTION_SUMMARY])
        say("%s", report_summary(arena, outcome));
}

static void unblock_signal(int signo)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int report_and_exit_status(struct arena *arena, const struct arguments *arguments,
                           const struct outcome *outcome, struct report_file *report)
{
    struct error error = {0};
    if (report->fd < 0)
        vec_each (change, &outcome->changes)
            say("%s %s%s", change->verb, change->path, S_ISDIR(change->mode) ? "/" : "");
    print_messages(arena, arguments, outcome);
    if (report->fd >= 0) {
        json_auto_t *json = report_json(arena, outcome);
        /* Writing to a pipe can block forever, so let SIGTERM end sbx. A pending one has already
         * stopped the run, and SIG_IGN discards it. */
        if (!hostfile_is_regular(report->fd) && signal(SIGTERM, SIG_IGN) != SIG_ERR &&
            signal(SIGTERM, SIG_DFL) != SIG_ERR)
            unblock_signal(SIGTERM);
        if (!report_file_write(report, json_line(arena, json), &error))
            return verbs_fail(&error);
    }
    /* The terminal was raw, so the caller's shell got no SIGINT, and would continue a loop. */
    if (outcome->interrupted) {
        kill(0, SIGINT);
        unblock_signal(SIGINT);
    }
    return outcome_status(outcome);
}
