/* Fault injection: each system call of set-up fails in turn, and the supervisor is killed at each.
 * A run tries a seeded sample of the calls; TEST_SWEEP=1 tries them all. */
#include "base/text.h"
#include "seccomp/profile.h"
#include "support/dice.h"
#include "support/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

SUITE(faults);

enum {
    SAMPLE = 8,
    CANNOT_LISTEN = 98
};

#define PROBE "./confined $T \"$NAMESPACES\" 9</dev/null"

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
static void prepare(struct subject *subject, const char *options, const char *breaches)
{
    *subject = (struct subject){.options = fmt("%s --open-files 100 --hide $OUTSIDE/hidden "
                                               "--hide \"$OUTSIDE/**/*.key\"",
                                               options)};
    system_view(subject);
    strings found = text_split(&subject->arena, subject->confined, "\n");
    for (size_t i = 1; i < found.count; i++)
        cr_assert(strstr(breaches, found.items[i]), "not confined:\n%s", subject->confined);
}

static void sweep(const char *options, const char *breaches)
{
    /* One that nothing expects, one that makes sbx try another way, and the kill. */
    static const int causes[] = {ENOMEM, EPERM, 0};
    struct subject subject;
    struct dice dice = dice_seeded((unsigned short)strlen(options));
    prepare(&subject, options, breaches);
    bool whole = getenv("TEST_SWEEP");
    size_t count = subject.steps.count;
    for (size_t i = 0; i < (whole ? count : SAMPLE); i++)
        for (size_t j = 0; j < COUNT(causes); j++)
            upset(&subject, subject.steps.items[whole ? i : roll(&dice, count)], causes[j]);
    if (whole)
        cr_log_warn("sbx %s: %zu calls swept", options, count);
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
    sweep("", "");
}

Test(faults, under_judge_the_command_runs_confined_or_not_at_all)
{
    need_namespaces();
    sweep("-p judge", "");
}

Test(faults, behind_a_proxy_the_command_runs_confined_or_not_at_all)
{
    need_namespaces();
    sweep("--allow-host example.test", "");
}

Test(faults, under_landlock_the_command_runs_confined_or_not_at_all)
{
    need_landlock();
    sweep("-p ci --backend landlock",
          "project/.git/config project/sbx.ini host's root /proc/self/ns/user /proc/self/ns/mnt "
          "/proc/self/ns/pid /proc/self/ns/net /proc/self/ns/ipc /proc/self/ns/uts");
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

Test(faults, a_path_that_cannot_be_looked_at_is_not_taken_for_missing)
{
    need_namespaces();
    need_program("strace");
    if (sh("strace -o /dev/null true").status != 0)
        skip("strace cannot trace here");
    make_files();
    static const char *const paths[] = {"home/.ssh", "outside/by-policy", "project/.git"};
    for (size_t i = 0; i < COUNT(paths); i++)
        refused(fmt("ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -P $T/%s "
                    "-e inject=%%%%stat:error=EIO sbx -- true",
                    paths[i]),
                fmt("%s: Input/output error", paths[i]));
}
