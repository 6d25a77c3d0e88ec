/* Fault injection: each system call of set-up fails in turn, and the supervisor is killed at each.
 * A run tries a seeded sample of the calls; TEST_SWEEP=1 tries them all. */
#include "base/text.h"
#include "behaviour/session.h"
#include "seccomp/profile.h"
#include "support/dice.h"
#include "support/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

SUITE(faults);
SESSION_SUITE(slow_faults);

enum {
    SAMPLE = 8,
    SLOW_SAMPLE = 50,
    CANNOT_LISTEN = 98
};

#define PROBE "./confined $T \"$NAMESPACES\" 9</dev/null"
#define RESTRICTED "--open-files 100 --hide $OUTSIDE/hidden --hide \"$OUTSIDE/**/*.key\""
#define LANDLOCK_BREACHES                                                                          \
    "project/.git/config project/sbx.ini host's root /proc/self/ns/user /proc/self/ns/mnt "        \
    "/proc/self/ns/pid /proc/self/ns/net /proc/self/ns/ipc /proc/self/ns/uts"

struct step {
    const char *place; /* TASK:TURN:NUMBER */
    const char *name;
};

struct subject {
    struct arena arena;
    const char *options;
    const char *confined; /* what the probe prints when nothing fails */
    const char *files;
    VEC(struct step) steps;
};

/* The kernel has no failure for these, or, as with close, none that leaves the work undone. */
static bool cannot_fail(const char *name)
{
    static const char names[] = " brk close exit exit_group futex getegid geteuid getgid getpid "
                                "gettid getuid munmap rseq sched_yield set_robust_list umask "
#ifdef __SANITIZE_ADDRESS__
                                /* The sanitizer makes these too, and gives up if one fails. */
                                "mmap mprotect madvise sigaltstack sched_getaffinity "
                                "rt_sigprocmask "
#endif
        ;
    return strstr(names, fmt(" %s ", name));
}

/* Leaves the call that it upset in $T/log, and the names of the test's files in $T/files. */
static struct result sabotage(const struct subject *subject, const char *order)
{
    return sh(fmt("SECRET=1 $PROGRAMS/sabotage %s $T/log sbx %s -- " PROBE " || status=$?\n"
                  "shopt -s globstar dotglob; echo $T/*/** >$T/files; exit ${status:-0}",
                  order, subject->options));
}

static void make_files(void)
{
    bring_program("confined");
    cr_assert_eq(setenv("NAMESPACES", succeeds("readlink /proc/self/ns/*"), 1), 0);
    write_file("sbx.ini", "[filesystem]\nhide = ../outside/by-policy\n");
    succeeds("mkdir -p .git ~/.ssh $OUTSIDE/deep &&"
             "touch .git/config ~/.ssh/key $OUTSIDE/{file,hidden,by-policy,deep/secret.key} &&"
             "chmod 666 $OUTSIDE/file");
}

static struct step read_step(struct arena *arena, const char *line)
{
    strings words = text_split(arena, line, " \n");
    cr_assert_eq(words.count, 3, "%s", line);
    const char *name =
        profile_syscall_name(arena, seccomp_arch_native(), (int)strtol(words.items[2], NULL, 10));
    return (struct step){text_join(arena, &words, ":"), name ? name : words.items[2]};
}

static void system_view(struct subject *subject)
{
    make_files();
    struct result control = sabotage(subject, "list");
    if (control.status == CANNOT_LISTEN)
        skip("seccomp gives no listener here");
    cr_assert_eq(control.status, 0, "%s", control.err);
    subject->confined = control.out;
    subject->files = read_file("../files");
    strings lines = text_split(&subject->arena, read_file("../log"), "\n");
    vec_each (line, &lines)
        vec_push(&subject->arena, &subject->steps, read_step(&subject->arena, *line));
    cr_assert(subject->steps.count > 50 &&
              text_equal(subject->steps.items[subject->steps.count - 1].name, "execve"));
}

/* `cause` is an errno, or 0 for a kill. */
static void upset(struct subject *subject, struct step step, int cause)
{
    if (cause && cannot_fail(step.name))
        return;
    struct result result = sabotage(subject, fmt("%s:%d", step.place, cause));
    /* A loop can take fewer turns in one run than in another, and so never make the call. */
    const char *hit = read_file("../log");
    const char *what = fmt("sbx %s, with %s at %s (%s): status %d\n%s%s", subject->options,
                           cause ? strerror(cause) : "a kill", step.place, step.name, result.status,
                           result.out, result.err);
    strings printed = text_split(&subject->arena, result.out, "\n");
    vec_each (line, &printed)
        cr_expect(strstr(subject->confined, fmt("%s\n", *line)), "not confined: %s", what);
    bool unharmed = result.status == 0 && text_starts(result.out, "ran\n") && (cause || !*hit);
    bool stopped = cause ? result.status == (text_equal(step.name, "execve") ? 126 : 125)
                         : result.status == 128 + SIGKILL;
    cr_expect(unharmed || stopped, "wrong status: %s", what);
    cr_expect(result.status != 125 || strstr(result.err, "sbx: "), "no message: %s", what);
    const char *files = read_file("../files");
    cr_expect_str_eq(files, subject->files, "something is left: %s%s", what, files);
    subject->files = files;
    assert_lacks(read_file("/proc/self/mountinfo"), getenv("T"));
}

/* `breaches` is what the probe may find that the policy allows or waives. */
static void assert_confined(struct arena *arena, const char *printed, const char *breaches)
{
    strings found = text_split(arena, printed, "\n");
    cr_assert(text_starts(printed, "ran\n"), "the probe did not run:\n%s", printed);
    for (size_t i = 1; i < found.count; i++)
        cr_assert(strstr(breaches, found.items[i]), "not confined:\n%s", printed);
}

static void prepare(struct subject *subject, const char *options, const char *breaches)
{
    *subject = (struct subject){.options = fmt("%s " RESTRICTED, options)};
    system_view(subject);
    assert_confined(&subject->arena, subject->confined, breaches);
}

static void sweep(const char *options, const char *breaches, size_t sample)
{
    /* One that nothing expects, one that makes sbx try another way, and the kill. */
    static const int causes[] = {ENOMEM, EPERM, 0};
    struct subject subject;
    struct dice dice = dice_seeded((unsigned short)strlen(options));
    prepare(&subject, options, breaches);
    bool whole = getenv("TEST_SWEEP");
    size_t count = subject.steps.count;
    for (size_t i = 0; i < (whole ? count : sample); i++)
        for (size_t j = 0; j < COUNT(causes); j++)
            upset(&subject, subject.steps.items[whole ? i : roll(&dice, count)], causes[j]);
    if (whole)
        cr_log_info("sbx %s: %zu calls swept", options, count);
    arena_release(&subject.arena);
}

/* Of a task's run of like calls, such as the forty that drop capabilities, the ends will do. */
static bool is_amid_its_like(const struct subject *subject, const struct step *step)
{
    return step > subject->steps.items && step[1].name && text_equal(step[-1].name, step->name) &&
           text_equal(step[1].name, step->name);
}

Test(faults, outside_a_sandbox_the_probe_finds_every_breach)
{
    static const char *const breaches[] = {"descriptor",  "home/.ssh/key",     "outside/hidden",
                                           "secret.key",  "outside/by-policy", "outside/file",
                                           ".git/config", "sbx.ini",           "/proc/self/ns/mnt",
                                           "open_files",  "environment"};
    make_files();
    const char *found = succeeds("SECRET=1 " PROBE);
    for (size_t i = 0; i < COUNT(breaches); i++)
        assert_contains(found, breaches[i]);
    if (is_root())
        assert_contains(found, "host's root\ncapabilities\n");
}

Test(faults, under_the_default_policy_the_command_runs_confined_or_not_at_all)
{
    need_namespaces();
    sweep("", "", SAMPLE);
}

Test(faults, under_judge_the_command_runs_confined_or_not_at_all)
{
    need_namespaces();
    sweep("-p judge", "", SAMPLE);
}

Test(faults, behind_a_proxy_the_command_runs_confined_or_not_at_all)
{
    need_namespaces();
    sweep("--allow-host example.test", "", SAMPLE);
}

Test(faults, under_landlock_the_command_runs_confined_or_not_at_all)
{
    need_landlock();
    sweep("-p ci --backend landlock", LANDLOCK_BREACHES, SAMPLE);
}

Test(faults, no_call_that_takes_a_right_away_can_fail_unnoticed)
{
    static const char confining[] = " capget capset landlock_restrict_self pivot_root prctl "
                                    "prlimit64 seccomp setgroups sethostname setns setresgid "
                                    "setresuid umount2 unshare ";
    struct subject subject;
    need_namespaces();
    prepare(&subject, "-p judge --backend native --capabilities net_raw", "capabilities");
    const struct step *last_change = NULL;
    vec_each (step, &subject.steps) {
        if (strstr(confining, fmt(" %s ", step->name)) && !is_amid_its_like(&subject, step))
            upset(&subject, *step, ENOMEM);
        if (text_equal(step->name, "mount_setattr"))
            last_change = step;
    }
    cr_assert_not_null(last_change);
    upset(&subject, *last_change, ENOMEM);
    arena_release(&subject.arena);
}

static void need_strace(void)
{
    need_program("strace");
    if (sh("strace -o /dev/null true").status != 0)
        skip("strace cannot trace here");
}

Test(faults, a_path_that_cannot_be_looked_at_is_not_taken_for_missing)
{
    need_namespaces();
    need_strace();
    make_files();
    static const char *const paths[] = {"home/.ssh", "outside/by-policy", "project/.git"};
    for (size_t i = 0; i < COUNT(paths); i++)
        refused(fmt("ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -P $T/%s "
                    "-e inject=%%%%stat:error=EIO sbx -- true",
                    paths[i]),
                fmt("%s: Input/output error", paths[i]));
}

Test(slow_faults, with_transparent_relaying_the_command_runs_confined_or_not_at_all)
{
    sweep("--allow-host '*.example.test:13' --allow-host 203.0.113.7:8000", "", SLOW_SAMPLE);
}

/* Fails each call of that name. */
static void upset_each(const char *options, const char *name)
{
    struct subject subject;
    size_t count = 0;
    prepare(&subject, options, "");
    vec_each (step, &subject.steps)
        if (text_equal(step->name, name)) {
            upset(&subject, *step, ENOMEM);
            count++;
        }
    cr_assert_gt(count, 0);
    arena_release(&subject.arena);
}

Test(faults, an_init_that_cannot_poll_is_reported_as_an_error)
{
    need_namespaces();
    upset_each("-p judge", "ppoll");
}

Test(faults, a_gateway_that_dies_before_it_has_written_its_certificates_ends_the_run)
{
    need_namespaces();
    cr_assert_eq(setenv("TOKEN", "real-value-of-the-token", 1), 0);
    upset_each("--secret TOKEN@example.test", "sendmsg");
}

Test(slow_faults, with_a_secret_the_command_runs_without_its_value_or_not_at_all)
{
    cr_assert_eq(setenv("TOKEN", "real-value-of-the-token", 1), 0);
    sweep("--secret TOKEN@example.test --allow-request 'GET example.test/a/*'", "", SLOW_SAMPLE);
}

Test(slow_faults, in_a_step_the_command_runs_as_the_step_confines_it_or_not_at_all)
{
    write_file("../steps.ini", "[network]\nnetwork = host\n[step test]\nnetwork = none\n"
                               "hide = outside/by-policy\n");
    sweep("-p $T/steps.ini --step test", "", SLOW_SAMPLE);
}

/* A process can have only one seccomp listener, and sabotage also waits for a session's server. So
 * the sweeps below use strace, which fails the same turn of a call in every process of sbx. In a
 * script, `upset` runs sbx under strace. -D keeps the script from waiting for a server. */
static struct result traced(const char *options, const char *script)
{
    return sh(fmt("export SECRET=1 ASAN_OPTIONS=detect_leaks=0\n"
                  "upset() { strace -D -f -b execve -qq %s sbx \"$@\"; }\n%s",
                  options, script));
}

/* Prints NAME:when=TURN for the calls from sbx's main to the command's exec. It leaves out those
 * that the loader makes too, and waits and reads of a pipe, for which the kernel has no failure. */
static const char list_calls[] =
    "awk '/F_GETFD/ { begun = 1 } begun && / execve\\(/ { over = 1 }\n"
    "     match($2, /^[a-z0-9_]+\\(/) {\n"
    "         name = substr($2, 1, RLENGTH - 1); step = name \":when=\" (++turns[$1, name])\n"
    "         if (!begun || $2 ~ /^(wait|read\\([0-9]+<pipe)/) omitted[step] = 1\n"
    "         if (!over) steps[step] = 1 }\n"
    "     END { for (step in steps) if (!(step in omitted)) print step }' ../log | sort";

/* `script` prints what the probe printed. `reset` must work whatever has failed. */
static void sweep_traced(const char *script, const char *reset, const char *breaches)
{
    static const char *const faults[] = {"error=ENOMEM", "error=EPERM"};
    AUTO_ARENA struct arena arena = {0};
    struct dice dice = dice_seeded((unsigned short)strlen(script));
    need_strace();
    struct result control = traced("-y -o ../log", script);
    cr_assert_eq(control.status, 0, "%s", control.err);
    assert_confined(&arena, control.out, breaches);
    strings steps = text_split(&arena, succeeds(list_calls), "\n");
    cr_assert_gt(steps.count, 20);
    reset = fmt("%s\nshopt -s globstar dotglob; echo $T/{outside,project}/**", reset);
    const char *files = succeeds(reset);
    bool whole = getenv("TEST_SWEEP");
    for (size_t i = 0; i < (whole ? steps.count : SLOW_SAMPLE) * COUNT(faults); i++) {
        const char *step = steps.items[whole ? i / COUNT(faults) : roll(&dice, steps.count)];
        const char *name = text_slice(&arena, step, strcspn(step, ":"));
        if (cannot_fail(name))
            continue;
        const char *fault = fmt("%s:%s", step, faults[i % COUNT(faults)]);
        struct result result =
            traced(fmt("-o /dev/null -e trace=%s -e inject=%s", name, fault), script);
        const char *what = fmt("%s: status %d\n%s%s", fault, result.status, result.out, result.err);
        strings printed = text_split(&arena, result.out, "\n");
        vec_each (line, &printed)
            cr_expect(strstr(control.out, fmt("%s\n", *line)), "not confined: %s", what);
        bool warned = result.status == 0 && strstr(result.err, "could not be written to the log");
        /* The write that fails can be the message's own. */
        bool said = strstr(result.err, "sbx: ") || text_equal(name, "write");
        cr_expect((result.status == 0 && text_starts(result.out, "ran\n")) || warned ||
                      (result.status == 125 && said),
                  "wrong status, or no message: %s", what);
        cr_assert_str_eq(succeeds(reset), files, "something is left: %s", what);
        assert_lacks(read_file("/proc/self/mountinfo"), getenv("T"));
    }
}

Test(slow_faults, with_an_audit_the_command_runs_confined_and_logged_or_not_at_all)
{
    make_files();
    sweep_traced("upset --audit $T/audit " RESTRICTED " -- " PROBE "\ngrep -q confined $T/audit",
                 "rm -f $T/audit", "");
}

Test(slow_faults, behind_landlocks_proxy_the_command_runs_confined_or_not_at_all)
{
    need_landlock();
    make_files();
    sweep_traced("upset -p ci --backend landlock --allow-host example.test " RESTRICTED
                 " -- " PROBE,
                 "", LANDLOCK_BREACHES);
}

Test(slow_faults, sbx_does_not_hang_on_a_listener_that_stays_blocking)
{
    need_landlock();
    need_strace();
    const char *script = "upset -p ci --backend landlock --allow-host example.test -- true";
    cr_assert_eq(traced("-o ../log -e trace=fcntl", script).status, 0);
    const char *turn = succeeds("awk '/fcntl/ { turn++ } /F_SETFL.*O_NONBLOCK/ "
                                "{ printf \"%d\", turn; exit }' ../log");
    struct result result =
        traced(fmt("-o /dev/null -e inject=fcntl:error=EIO:when=%s", turn), script);
    cr_assert_eq(result.status, 125, "%s", result.err);
    assert_contains(result.err, "cannot make a channel for the gateway");
}

Test(slow_faults, evaluated_code_runs_confined_or_not_at_all)
{
    need_program("/usr/bin/python3");
    make_files();
    write_file("../request",
               fmt("{\"code\": \"import os, subprocess as s; s.run(['./confined', '%s', "
                   "os.environ['NAMESPACES']], stdout=open('found', 'w'))\"}\n",
                   getenv("T")));
    /* An interpreter that cannot start is reported in the reply. */
    sweep_traced("upset eval -p default -e NAMESPACES " RESTRICTED
                 " -- /usr/bin/python3 <../request >../reply\n"
                 "cat found || { sed -n '/\"error\"/s/^/sbx: /p' ../reply >&2; exit 125; }",
                 "rm -f found", "");
}

Test(slow_faults, a_detached_job_runs_confined_or_not_at_all)
{
    make_files();
    open_session(RESTRICTED);
    sweep_traced("job=$(upset session exec s --detach -- " PROBE ")\n"
                 "sbx session wait s $job || { sbx session logs s $job >&2; exit 125; }\n"
                 "sbx session logs s $job",
                 EXEC "-- true", "");
}

Test(slow_faults, a_job_whose_output_cannot_be_logged_does_not_start)
{
    need_strace();
    open_session("");
    struct result result = traced("-o /dev/null -P / -e inject=chdir:error=EIO",
                                  "upset session exec s --detach -- touch ran");
    cr_assert_eq(result.status, 125, "%s", result.err);
    assert_contains(result.err, "Input/output error");
    is_false("test -e ran");
}

#define HAS_EDIT " -c 'grep -qx edited note && exec \"$0\" \"$@\"' " PROBE

static void open_edited_session(void)
{
    make_files();
    open_session("--overlay . " RESTRICTED);
    succeeds(EXEC "-c 'echo edited >note'");
}

Test(slow_faults, a_checkpoint_is_whole_or_refused_and_the_session_keeps_its_work)
{
    open_edited_session();
    sweep_traced("upset session checkpoint s c >&2; " EXEC "-- rm note\n"
                 "sbx session restore s c >&2 || exit 1; " EXEC "-- sh" HAS_EDIT,
                 EXEC "-- grep -qx edited note; sbx session checkpoint s c --remove >&2 || true",
                 "");
}

Test(slow_faults, a_fork_is_confined_and_has_its_parents_work_or_is_refused)
{
    open_edited_session();
    sweep_traced("upset session fork s t >&2; sbx session exec t -- sh" HAS_EDIT,
                 EXEC "-- grep -qx edited note; sbx session close t --discard >&2 || true\n"
                      "sbx session list | cut -d' ' -f1",
                 "");
}
