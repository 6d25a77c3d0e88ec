/* The behaviour tests' helpers; see harness.h. Criterion gives each test a process of its own. */
#include "support/harness.h"

#include "base/arena.h"
#include "base/io.h"
#include "base/landlock.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SCRIPT_SECONDS = 120,
    MAX_OUTPUT = 256 << 20
};

static struct {
    struct arena arena;
    const char *dir;
    VEC(json_t *) documents;
} test;

const char *fmt(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = text_vformat(&test.arena, format, args);
    va_end(args);
    return text;
}

static const char *required_variable(const char *name)
{
    const char *value = getenv(name);
    cr_assert(value, "%s is not set; run the tests with make check", name);
    return value;
}

static void make_environment(void)
{
    const char *build = required_variable("TEST_BUILD");
    strings kept = {0};
    for (char **entry = environ; *entry; entry++)
        if (text_starts(*entry, "TEST_") || text_starts(*entry, "GCOV_"))
            vec_push(&test.arena, &kept, fmt("%s", *entry));
    const char *fixed[] = {
        fmt("PATH=%s:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", build),
        fmt("T=%s", test.dir),
        fmt("HOME=%s/home", test.dir),
        fmt("OUTSIDE=%s/outside", test.dir),
        fmt("PROGRAMS=%s/tests/programs", build),
        fmt("SOURCE=%s", required_variable("TEST_SOURCE")),
        "LANG=C.UTF-8",
        "TERM=xterm",
        "DBUS_SYSTEM_BUS_ADDRESS=unix:path=/nonexistent", /* root must not reach the host's systemd
                                                           */
    };
    cr_assert_eq(clearenv(), 0);
    for (size_t i = 0; i < COUNT(fixed); i++)
        vec_push(&test.arena, &kept, fixed[i]);
    vec_each (entry, &kept) {
        size_t length = strcspn(*entry, "=");
        cr_assert_eq(setenv(text_slice(&test.arena, *entry, length), *entry + length + 1, 1), 0);
    }
}

void harness_enter(void)
{
    char *dir = text_format(&test.arena, "%s/t.XXXXXX", required_variable("TEST_SCRATCH"));
    umask(022);
    cr_assert(mkdtemp(dir) && chmod(dir, 0755) == 0 && chdir(dir) == 0);
    cr_assert(!mkdir("home", 0755) && !mkdir("outside", 0755) && !mkdir("project", 0755));
    cr_assert_eq(chdir("project"), 0);
    test.dir = dir;
    make_environment();
}

void harness_leave(void)
{
    vec_each (document, &test.documents)
        json_decref(*document);
    arena_release(&test.arena);
}

void write_file(const char *path, const char *text)
{
    cr_assert(path_make_directories(path_parent(&test.arena, path), 0755), "mkdir for %s", path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert(fd >= 0 && io_write_all(fd, text, strlen(text)), "cannot write %s", path);
}

const char *read_file(const char *path)
{
    struct buffer content = {0};
    cr_assert(io_read_file(&test.arena, AT_FDCWD, path, MAX_OUTPUT, &content), "no %s", path);
    return content.data;
}

const char *stop_on_error(const char *script)
{
    bool reader_quits = strstr(script, "| head") || strstr(script, "| grep -q");
    return fmt("set -e%s; shopt -s inherit_errexit; %s", reader_quits ? "" : " -o pipefail",
               script);
}

static _Noreturn void exec_script(const char *script, const char *out, const char *err)
{
    sigset_t none;
    sigemptyset(&none);
    for (int signo = 1; signo < NSIG; signo++)
        signal(signo, SIG_DFL);
    if (sigprocmask(SIG_SETMASK, &none, NULL) == 0 && setsid() >= 0 &&
        dup2(open("/dev/null", O_RDONLY), 0) == 0 && dup2(creat(out, 0644), 1) == 1 &&
        dup2(creat(err, 0644), 2) == 2) {
        closefrom(3);
        alarm((unsigned)(SCRIPT_SECONDS * slowdown()));
        execlp("bash", "bash", "-c", fmt("%s\nexit", stop_on_error(script)), NULL);
    }
    _exit(EXIT_FAILURE);
}

struct result sh(const char *script)
{
    const char *out = fmt("%s/stdout", test.dir);
    const char *err = fmt("%s/stderr", test.dir);
    pid_t pid = fork();
    cr_assert(pid >= 0);
    if (pid == 0)
        exec_script(script, out, err);

    /* While the shell is a zombie its process group's id cannot be reused. */
    siginfo_t end = {0};
    cr_assert_eq(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT), 0);
    bool hung = end.si_code != CLD_EXITED && end.si_status == SIGALRM;
    if (hung)
        kill(-pid, SIGKILL);
    cr_assert_eq(waitpid(pid, NULL, 0), pid);

    struct result result = {script, end.si_status + (end.si_code == CLD_EXITED ? 0 : 128),
                            read_file(out), read_file(err)};
    cr_assert(unlink(out) == 0 && unlink(err) == 0);
    cr_assert(!hung, "hung: %s\n%s", script, result.err);
    cr_assert(!strstr(result.err, "Sanitizer") && !strstr(result.err, "runtime error:"), "%s\n%s",
              script, result.err);
    return result;
}

static void check(bool passed, struct result result, const char *expected)
{
    cr_assert(passed, "%s\nexpected: %s\nstatus: %d\nstdout: %.4000s\nstderr: %.4000s",
              result.script, expected, result.status, result.out, result.err);
}

const char *succeeds(const char *script)
{
    struct result result = sh(script);
    check(result.status == 0, result, "success");
    return result.out;
}

void prints(const char *script, const char *output)
{
    struct result result = sh(script);
    check(result.status == 0 && text_equal(result.out, output), result, output);
}

void exits(const char *script, int status, const char *message)
{
    struct result result = sh(script);
    check(result.status == status && strstr(result.err, message), result,
          fmt("status %d and \"%s\"", status, message));
}

void refused(const char *script, const char *message)
{
    exits(script, 125, message);
}

/* Statuses above 128 are deaths by signal. The patterns are what bash and dash print. */
static bool ran_and_failed(struct result result)
{
    return result.status != 0 && result.status != 125 && result.status != 127 &&
           result.status <= 128 && !strcasestr(result.err, "syntax error") &&
           !strstr(result.err, "unexpected EOF while");
}

void denied(const char *script)
{
    static const int refusals[] = {EACCES, EPERM, EROFS, EBUSY};
    struct result result = sh(script);
    bool named = false;
    for (size_t i = 0; i < COUNT(refusals); i++)
        named |= strstr(result.err, strerror(refusals[i])) != NULL;
    check(named && ran_and_failed(result), result, "EACCES, EPERM, EROFS or EBUSY");
}

void denied_with(const char *script, const char *message)
{
    struct result result = sh(script);
    cr_assert(*message, "a denial needs a message: %s", script);
    check(strstr(result.err, message) && ran_and_failed(result), result,
          fmt("a denial with \"%s\"", message));
}

void is_false(const char *script)
{
    struct result result = sh(script);
    check(result.status == 1 && !*result.out && !*result.err, result, "status 1 and no output");
}

void assert_contains(const char *text, const char *part)
{
    cr_assert(strstr(text, part), "\"%s\" is not in:\n%.4000s", part, text);
}

void assert_lacks(const char *text, const char *part)
{
    cr_assert(!strstr(text, part), "\"%s\" is in:\n%.4000s", part, text);
}

json_t *parse_json(const char *text)
{
    json_error_t error;
    json_t *document = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    cr_assert(document, "not JSON (%s): %.4000s", error.text, text);
    vec_push(&test.arena, &test.documents, document);
    return document;
}

static const json_t *json_at(const json_t *value, const char *path)
{
    strings steps = text_split(&test.arena, path, ".");
    vec_each (step, &steps)
        value = json_is_array(value) ? json_array_get(value, strtoul(*step, NULL, 10))
                                     : json_object_get(value, *step);
    return value;
}

const char *field(const json_t *object, const char *path)
{
    const json_t *value = json_at(object, path);
    if (!value)
        return "(absent)";
    if (json_is_string(value))
        return json_string_value(value);
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return fmt("%s", text);
}

double number(const json_t *object, const char *path)
{
    const json_t *value = json_at(object, path);
    cr_assert(json_is_number(value), "%s is not a number in %s", path, field(object, ""));
    return json_number_value(value);
}

json_t *report_of(const char *arguments)
{
    sh(fmt("rm -f \"$T/report\"; sbx --report \"$T/report\" %s", arguments));
    return parse_json(read_file(fmt("%s/report", test.dir)));
}

void skip(const char *reason)
{
    const char *line = fmt("skipped %s/%s: %s\n", criterion_current_test->category,
                           criterion_current_test->name, reason);
    AUTO_CLOSE int fd = open(fmt("%s/skipped", required_variable("TEST_SCRATCH")),
                             O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    cr_assert(fd >= 0 && io_write_all(fd, line, strlen(line)));
    cr_skip_test("%s", reason);
}

void need_program(const char *name)
{
    if (sh(fmt("command -v %s", name)).status != 0)
        skip(fmt("%s is not installed", name));
}

/* Asks util-linux rather than sbx, so that a broken sbx fails tests instead of skipping them. */
void need_namespaces(void)
{
    if (sh("unshare -Urmpnf --mount-proc true").status != 0)
        skip("this machine gives no user namespaces");
}

bool is_root(void)
{
    return geteuid() == 0;
}

void need_landlock(void)
{
    if (landlock_abi_version() == 0)
        skip("this machine has no Landlock");
}

void need_root(void)
{
    if (!is_root())
        skip("needs root");
}

double slowdown(void)
{
    const char *factor = getenv("TEST_SLOWDOWN");
    return factor ? strtod(factor, NULL) : 1;
}
