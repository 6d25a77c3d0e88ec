/* The verbs jobs, logs, wait and kill; see verb.h. They run outside the sandbox. */
#include "cmd/session/verb.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/session/job_files.h"
#include "cmd/session/server.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define FOLLOW_INTERVAL (20 * MILLISECOND)

static bool find_named(const struct session *session, const struct arguments *arguments,
                       struct job *job, struct error *error)
{
    return arguments->words.count > 1
               ? job_find(session, arguments->words.items[1], job, error)
               : fail(error, "a job's id must follow the name; `sbx session jobs %s` lists them",
                      session->name);
}

static json_t *number_or_null(const fields *record, const char *name)
{
    int64_t number = fields_number(record, name, -1);
    return number < 0 ? json_null() : json_integer(number);
}

static json_t *describe(struct arena *arena, const char *id, bool running, const fields *record)
{
    strings words = fields_all(arena, record, "argument");
    return json_pack("{s:s, s:s, s:o, s:o, s:o}", "id", id, "state", running ? "running" : "ended",
                     "pid", number_or_null(record, "pid"), "status",
                     running ? json_null() : number_or_null(record, "status"), "command",
                     json_texts(&words));
}

bool session_jobs(struct session *session, const struct arguments *arguments, struct error *error)
{
    struct arena *arena = session->arena;
    bool json = arguments->verb_values[VALUE_JSON] != NULL;
    strings ids = {0};
    if (!job_list(session, &ids, error))
        return false;
    json_auto_t *all = json_array();
    if (!json)
        printf("%-6s %-8s %7s %6s %s\n", "ID", "STATE", "PID", "STATUS", "COMMAND");
    vec_each (id, &ids) {
        AUTO_JOB struct job job = NO_JOB;
        fields record = {0};
        if (!job_find(session, *id, &job, &(struct error){0}))
            continue; /* it is being made or removed */
        bool running = job_is_running(&job);
        if (!job_read_record(arena, &job, &record, error))
            return false;
        strings words = fields_all(arena, &record, "argument");
        if (json)
            json_array_append_new(all, describe(arena, *id, running, &record));
        else
            printf("%-6s %-8s %7s %6s %s\n", *id, running ? "running" : "ended",
                   fields_get(&record, "pid", "-"), fields_get(&record, "status", "-"),
                   text_printable(arena, text_join(arena, &words, " ")));
    }
    return !json || session_print_json(arena, json_pack("{s:O}", "jobs", all));
}

static bool await_end(const struct job *job, struct error *error)
{
    return job_await_end(job) || fail_errno(error, "cannot wait for the job %s", job->id);
}

static bool print_log(const struct job *job, int64_t offset, bool follow, struct error *error)
{
    for (bool more = true; more;) {
        AUTO_ARENA struct arena arena = {0};
        struct log_part part;
        more = follow && job_is_running(job); /* before the read, so that the end is not missed */
        if (!job_read_log(&arena, job, offset, &part, error))
            return false;
        if (part.dropped > 0)
            say("%lld bytes of output were dropped here; a log keeps the last %d MiB",
                (long long)part.dropped, JOB_LOG_BYTES >> 20);
        if (!io_write_all(STDOUT_FILENO, part.bytes.data, part.bytes.length))
            return fail_errno(error, "cannot write the log");
        offset = larger(offset, part.end);
        if (more && part.bytes.length == 0)
            system_poll(NULL, 0, FOLLOW_INTERVAL);
    }
    return true;
}

static bool print_log_as_json(struct arena *arena, const struct job *job, int64_t offset,
                              struct error *error)
{
    bool running = job_is_running(job);
    struct log_part part;
    return job_read_log(arena, job, offset, &part, error) &&
           session_print_json(arena, json_pack("{s:s, s:s, s:o, s:I, s:I}", "id", job->id, "state",
                                               running ? "running" : "ended", "output",
                                               json_bytes(part.bytes.data, part.bytes.length, NULL),
                                               "dropped_bytes", (json_int_t)part.dropped,
                                               "next_offset", (json_int_t)part.end));
}

bool session_logs(struct session *session, const struct arguments *arguments, struct error *error)
{
    AUTO_JOB struct job job = NO_JOB;
    struct arena *arena = session->arena;
    const char *from = arguments->verb_values[LOGS_OFFSET];
    bool follow = arguments->verb_values[LOGS_FOLLOW] != NULL;
    fields record = {0};
    char *rest = NULL;
    int64_t offset = from ? strtoll(from, &rest, 10) : 0;
    if (from && (*rest || offset < 0))
        return fail(error, "--offset: \"%s\" is not a number of bytes", from);
    if (!find_named(session, arguments, &job, error) ||
        !job_read_record(arena, &job, &record, error))
        return false;
    if (fields_get(&record, "unwritten", NULL))
        say("warning: %s bytes could not be written to the log; was the disk full?",
            fields_get(&record, "unwritten", ""));
    return arguments->verb_values[VALUE_JSON] ? (!follow || await_end(&job, error)) &&
                                                    print_log_as_json(arena, &job, offset, error)
                                              : print_log(&job, offset, follow, error);
}

bool session_wait(struct session *session, const struct arguments *arguments, int *status,
                  struct error *error)
{
    AUTO_JOB struct job job = NO_JOB;
    fields record = {0};
    if (!find_named(session, arguments, &job, error) || !await_end(&job, error) ||
        !job_read_record(session->arena, &job, &record, error))
        return false;
    if ((*status = (int)fields_number(&record, "status", -1)) < 0)
        return fail(error,
                    "the job %s has ended without a status: its supervisor was killed, the disk "
                    "was full, or the machine stopped",
                    job.id);
    json_t *report = json_loads(fields_get(&record, "report", ""), JSON_ALLOW_NUL, NULL);
    json_auto_t *result = describe(session->arena, job.id, false, &record);
    const char *message = json_string_value(json_object_get(report, "message"));
    json_object_set_new(result, "report", report ? report : json_null());
    if (arguments->verb_values[VALUE_JSON])
        return session_print_json(session->arena, json_incref(result));
    if (message && !arguments->values[OPTION_QUIET])
        say("%s", message);
    return true;
}

static bool parse_signal(const char *text, int *signo, struct error *error)
{
    static const struct {
        const char *name;
        int number;
    } names[] = {
        {"HUP", SIGHUP},       {"INT", SIGINT},   {"QUIT", SIGQUIT},   {"ILL", SIGILL},
        {"TRAP", SIGTRAP},     {"ABRT", SIGABRT}, {"BUS", SIGBUS},     {"FPE", SIGFPE},
        {"KILL", SIGKILL},     {"USR1", SIGUSR1}, {"SEGV", SIGSEGV},   {"USR2", SIGUSR2},
        {"PIPE", SIGPIPE},     {"ALRM", SIGALRM}, {"TERM", SIGTERM},   {"CHLD", SIGCHLD},
        {"CONT", SIGCONT},     {"STOP", SIGSTOP}, {"TSTP", SIGTSTP},   {"TTIN", SIGTTIN},
        {"TTOU", SIGTTOU},     {"URG", SIGURG},   {"XCPU", SIGXCPU},   {"XFSZ", SIGXFSZ},
        {"VTALRM", SIGVTALRM}, {"PROF", SIGPROF}, {"WINCH", SIGWINCH}, {"SYS", SIGSYS},
    };
    if (isdigit((unsigned char)*text))
        return arguments_number("--signal", text, 1, NSIG - 1, signo, error);
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (size_t i = 0; i < COUNT(names); i++)
        if (text_same_word(name, names[i].name)) {
            *signo = names[i].number;
            return true;
        }
    return fail(error, "--signal: \"%s\" is not a signal; give a name such as TERM, or a number",
                text);
}

static bool find_process_of_job(const struct session *session, const char *id, int *pid,
                                struct error *error)
{
    AUTO_JOB struct job job = NO_JOB;
    fields record = {0};
    if (!job_find(session, id, &job, error) ||
        !job_read_record(session->arena, &job, &record, error))
        return false;
    *pid = (int)fields_number(&record, "pid", 0);
    return (*pid > 0 && job_is_running(&job) && !fields_get(&record, "status", NULL)) ||
           fail(error, "the job %s is not running", id);
}

bool session_kill(struct session *session, const struct arguments *arguments, struct error *error)
{
    const char *target = arguments->words.count > 1 ? arguments->words.items[1] : NULL;
    const char *signal_name = arguments->verb_values[KILL_SIGNAL];
    bool is_job = target && *target == 'j';
    struct packet which = {.kind = PACKET_KILL};
    fields answer;
    int pid = 0;
    int signo = 0;
    if ((signal_name && !parse_signal(signal_name, &signo, error)) ||
        (target && !(is_job ? find_process_of_job(session, target, &pid, error)
                            : arguments_number("PID", target, 1, INT_MAX, &pid, error))))
        return false;
    fields_add_number(session->arena, &which.fields, "pid", pid);
    fields_add_number(session->arena, &which.fields, "signal", signo);
    fields_add_number(session->arena, &which.fields, "group", is_job);
    if (pid && !session_has_server(session, &(pid_t){0}))
        return fail(error, "the session has stopped, so it has no process %d", pid);
    return server_request(session, PACKET_KILL, &which, &answer, error) &&
           (!arguments->verb_values[VALUE_JSON] ||
            session_print_json(session->arena,
                               json_pack("{s:o, s:o}", "pid", pid ? json_integer(pid) : json_null(),
                                         "signal", signo ? json_integer(signo) : json_null())));
}
