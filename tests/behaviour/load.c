/* Many sandboxes, at once and in a row: each gets its own verdict, and nothing is left behind.
 * TEST_LOAD=full, which `make check-load` sets, gives the full numbers. */
#include "base/io.h"
#include "base/text.h"
#include "behaviour/session.h"
#include "support/dice.h"
#include "support/https.h"
#include "support/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

SANDBOX_SUITE(load);
TestSuite(slow_load, .init = internet_enter, .fini = session_suite_leave);

#define FILES "find $T/{home,outside,project} | sort; grep -F $T /proc/self/mountinfo"

static const struct kind {
    const char *verdict;
    const char *key, *value;
    const char *script;
    int status;
    bool slow;
} kinds[] = {
    {"ok", "hostname", "a", "echo x >/tmp/x", 0, false},
    {"ok", "hostname", "b", "sleep 1000 & echo x >/dev/shm/x", 0, false},
    {"ok", "processes", "16", "[ ! -e /tmp/x ]", 0, false},
    {"exit", "memory", "64M", "exit 137", 137, false},
    {"exit", "timeout", "1h", "exit 124", 124, false},
    {"signal", "cpu_time", "1m", "kill -SEGV $$", 128 + SIGSEGV, false},
    {"output_size", "output_size", "1K", "printf %2000s x", 153, false},
    {"file_size", "file_size", "1K", "printf %2000s x >/tmp/big", 153, false},
    {"memory", "memory", "8M", "exec ./load private 16 nap 3600000", 137, true},
    {"cpu_time", "cpu_time", "100ms", "exec ./load burn 3600000", 124, true},
    {"timeout", "timeout", "50ms", "exec sleep 3600", 124, true},
};

static bool is_full(void)
{
    return getenv("TEST_LOAD");
}

/* Every kind comes first. After that the slow ones are rare. */
static const struct kind *kind_of(size_t run)
{
    struct dice dice = dice_seeded((unsigned short)(run * 40503));
    const struct kind *kind = &kinds[run < COUNT(kinds) ? run : roll(&dice, COUNT(kinds))];
    while (run >= COUNT(kinds) && kind->slow && !one_in(&dice, 10))
        kind = &PICK(&dice, kinds);
    return kind;
}

static const char *prepare(void)
{
    bring_program("load");
    cr_assert(mkdir("../reports", 0755) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
    return sh(FILES).out;
}

/* Any process of a sandbox that outlives sbx becomes the test's child. */
static void assert_nothing_is_left(const char *files)
{
    for (int turn = 0; turn < 10000 * slowdown();) {
        pid_t ended = waitpid(-1, NULL, WNOHANG | __WALL);
        if (ended < 0)
            break;
        if (ended == 0 && usleep(1000) == 0)
            turn++;
    }
    cr_assert(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD, "a process is left");
    cr_assert_str_eq(sh(FILES).out, files);
}

static const char *report_name(struct arena *arena, size_t run)
{
    return text_format(arena, "../reports/%zu", run);
}

/* With a gate, the command writes a byte to descriptor 9 and waits for the end of its input. */
static pid_t start(size_t run, int gate, int arrivals)
{
    AUTO_ARENA struct arena arena = {0};
    const struct kind *kind = kind_of(run);
    pid_t pid = fork();
    cr_assert(pid >= 0);
    if (pid > 0)
        return pid;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(gate < 0 ? null : gate, 0) == 0 && dup2(null, 1) == 1 && dup2(null, 2) == 2 &&
        dup2(arrivals, 9) == 9 && fcntl(9, F_SETFD, 0) == 0)
        execlp("sbx", "sbx", "-p", run % 2 ? "judge" : "default", "-r", "load", "--timeout", "1h",
               text_format(&arena, "--%s=%s", kind->key, kind->value), "--keep-fd", "9", "--report",
               report_name(&arena, run), "-c",
               text_format(&arena, "%s%s", gate < 0 ? "" : "echo >&9; read go; ", kind->script),
               NULL);
    _exit(EXIT_FAILURE);
}

static void check_report(size_t run, const char *text)
{
    json_auto_t *report = json_loads(text, 0, NULL);
    const char *verdict = json_string_value(json_object_get(report, "verdict"));
    if (!verdict || !text_equal(verdict, kind_of(run)->verdict))
        cr_assert_fail("run %zu, of `%s`: %s", run, kind_of(run)->script, text);
}

static void finish(size_t run, pid_t pid)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer report = {0};
    int status = 0;
    cr_assert(waitpid(pid, &status, 0) == pid &&
              io_read_file(&arena, AT_FDCWD, report_name(&arena, run), 1 << 20, &report) &&
              unlink(report_name(&arena, run)) == 0);
    check_report(run, report.data);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == kind_of(run)->status,
              "run %zu: wait status %#x: %s", run, status, report.data);
}

/* Every sandbox was given the pipe's other end. */
static void assert_no_writer_is_left(int pipe)
{
    char byte = 0;
    cr_assert(io_set_nonblocking(pipe) && read(pipe, &byte, 1) == 0, "a descriptor is left");
}

Test(load, sandboxes_that_run_at_once_each_get_their_own_verdict)
{
    size_t count = is_full() ? 200 : 20;
    const char *files = prepare();
    pid_t pids[256];
    int gate[2];
    int arrivals[2];
    cr_assert(io_pipe(gate) && io_pipe(arrivals));
    /* A tight limit could end one before it reached the gate, so those are extras. */
    size_t runs = 0;
    for (size_t waiting = 0; waiting < count; runs++) {
        bool waits = !kind_of(runs)->slow;
        cr_assert(runs < COUNT(pids));
        pids[runs] = start(runs, waits ? gate[0] : -1, arrivals[1]);
        waiting += waits;
    }
    io_close(&arrivals[1]);
    for (size_t i = 0; i < count; i++) {
        char byte = 0;
        struct pollfd arrival = {.fd = arrivals[0], .events = POLLIN};
        cr_assert(poll(&arrival, 1, (int)(60000 * slowdown())) == 1 &&
                      read(arrivals[0], &byte, 1) == 1,
                  "only %zu started", i);
    }
    io_close(&gate[1]);
    for (size_t run = 0; run < runs; run++)
        finish(run, pids[run]);
    assert_nothing_is_left(files);
    assert_no_writer_is_left(arrivals[0]);
}

Test(load, sandboxes_in_a_row_each_get_their_own_verdict)
{
    const char *files = prepare();
    int held[2];
    cr_assert(io_pipe(held));
    for (size_t run = 0; run < (is_full() ? 20000 : 30); run++) {
        finish(run, start(run, -1, held[1]));
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            continue;
    }
    io_close(&held[1]);
    assert_nothing_is_left(files);
    assert_no_writer_is_left(held[0]);
}

/* A worker lives through all its jobs, so one descriptor lost in each would soon use up its own. */
Test(load, a_long_batch_needs_no_more_descriptors_than_a_short_one)
{
    AUTO_ARENA struct arena arena = {0};
    size_t count = is_full() ? 2000 : 100;
    const char *files = prepare();
    struct buffer jobs = {0};
    for (size_t run = 0; run < count; run++)
        buffer_format(&arena, &jobs, "{\"command\": \"%s\", \"%s\": \"%s\"}\n",
                      kind_of(run)->script, kind_of(run)->key, kind_of(run)->value);
    write_file("../reports/jobs", jobs.data);
    strings reports = text_split(
        &arena, succeeds("ulimit -n 96; sbx batch -j 1 -p judge -r load -t 1h ../reports/jobs"),
        "\n");
    cr_assert_eq(reports.count, count);
    for (size_t run = 0; run < count; run++)
        check_report(run, reports.items[run]);
    assert_nothing_is_left(files);
}

/* Runs `one`, a script that checks its own result, with each number as $1: at once, and then in a
 * row. `before` and `after` run once. The first run makes sbx's own directories. */
static void repeat(const char *before, const char *one, const char *after)
{
    write_file("../one", stop_on_error(one));
    prepare();
    before = fmt("round() { seq $1 $2 | xargs -n1 -P$3 bash ../one; }\n%s", before);
    succeeds(with_https(fmt("%s\nround 0 0 1\n%s", before, after)));
    const char *files = sh(FILES).out;
    succeeds(with_https(fmt(
        "%s\n%s\n%s", before,
        is_full() ? "round 1 100 100; round 101 600 1" : "round 1 20 20; round 21 30 1", after)));
    assert_nothing_is_left(files);
}

Test(slow_load, each_relayed_run_reaches_its_own_host_and_no_other)
{
    repeat("",
           "hosts=(example.org www.example.org); own=$(($1 % 2))\n"
           "found=$(sbx --allow-host ${hosts[own]} -- sh -c 'curl -fsS --noproxy \\* $0\n"
           "    curl -fsS $0; curl -fs $1 || echo $?' ${hosts[own]} ${hosts[!own]})\n"
           "[ \"$(echo $found)\" = \"203.0.113.$((own + 1)) 203.0.113.$((own + 1)) 22\" ]",
           "");
}

Test(slow_load, each_run_with_a_secret_makes_only_its_allowed_request)
{
    repeat("",
           "found=$(" WITH_SECRET "--allow-request 'GET example.org:8443/private' -c '\n"
           "    curl -fsS -H \"Authorization: Bearer $TOKEN\" " SITE "/private\n"
           "    curl -fs " SITE "/other || echo $?; echo $TOKEN | grep -c s3cr3t || true')\n"
           "[ \"$(echo $found)\" = 'welcome 22 0' ]",
           "");
}

Test(slow_load, each_audited_step_gets_its_own_log_and_policy)
{
    write_file("../steps.ini", "[step s0]\nenv = STEP=0\n[step s1]\nenv = STEP=1\n");
    repeat("",
           "found=$(sbx -p $T/steps.ini --step s$(($1 % 2)) --audit $T/reports/$1 "
           "-c \"touch /tmp/x made-$1-; rm made-$1-; printenv STEP\")\n"
           "[ $found = $(($1 % 2)) ]\n"
           "[ \"$(grep -o 'made-[0-9]*-' $T/reports/$1 | sort -u)\" = made-$1- ]",
           "");
}

Test(slow_load, each_run_under_landlock_reaches_its_allowed_host_and_no_other)
{
    use_landlock_in_docker();
    repeat("",
           "found=$(sbx --allow-host example.org -c 'curl -fsS example.org\n"
           "    curl -fs other.test || echo $?; curl -fs --noproxy \\* 127.0.0.1 || echo $?')\n"
           "[ \"$(echo $found)\" = '203.0.113.1 22 7' ]",
           "");
}

Test(slow_load, each_interpreter_keeps_its_own_state)
{
    need_program("/usr/bin/python3");
    repeat("",
           "found=$(printf '{\"code\": \"%s\"}\\n' \"x = $1\" 'print(\\\"is\\\", x, "
           "end=\\\".\\\")' |\n"
           "    sbx eval -- /usr/bin/python3)\n"
           "[[ $found = *\"is $1.\"* ]]",
           "");
}

Test(slow_load, forks_checkpoints_and_jobs_of_one_session_keep_apart)
{
    repeat("sbx session open s --idle 5m --overlay .; " EXEC "-c 'echo parent >note'",
           "sbx session checkpoint s c$1; sbx session fork s f$1 c$1\n"
           "job=$(sbx session exec f$1 --detach -c \"echo $1 >>note; cat note; exit 3\")\n"
           "sbx session wait f$1 $job || status=$?; [ $status = 3 ]\n"
           "[ \"$(echo $(sbx session logs f$1 $job))\" = \"parent $1\" ]\n"
           "sbx session close f$1 --discard; sbx session checkpoint s c$1 --remove",
           "[ \"$(" EXEC "-- cat note)\" = parent ]; sbx session close s --discard");
}
