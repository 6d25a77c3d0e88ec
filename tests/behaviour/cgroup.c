/* How sbx finds, uses and removes a cgroup. These need the guest of `make check-guest`. Each test
 * has a group of its own, $G, and its scripts start in the leaf $G/caller. */
#include "support/submissions.h"

#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

static void leave(void)
{
    if (getenv("G"))
        sh("find \"$G\" -depth -type d -exec rmdir {} +");
    harness_leave();
}

TestSuite(cgroup, .init = harness_enter, .fini = leave);

static void mark_delegated(const char *group, const char *attribute)
{
    cr_assert_eq(setxattr(group, attribute, "1", 1, 0), 0, "%s on %s", attribute, group);
}

static void make_bare_group(void)
{
    const char *group = succeeds(fmt("printf %%s \"%s/test.${T##*.}\"", need_cgroup()));
    cr_assert_eq(setenv("G", group, 1), 0);
    succeeds("cp \"$PROGRAMS/load\" . && mkdir \"$G\" \"$G/caller\" &&"
             "echo +cpu +cpuset +memory +pids >\"$G/cgroup.subtree_control\"");
}

static void make_group(void)
{
    make_bare_group();
    if (is_root())
        mark_delegated(getenv("G"), "trusted.delegate");
}

static const char *inside(const char *script)
{
    return fmt("echo $$ >\"$G/caller/cgroup.procs\" || exit 99\n%s", script);
}

static json_t *ends(const char *verdict, const char *arguments)
{
    const char *script = fmt(
        "rm -f \"$T/r\"; sbx --report \"$T/r\" %s >\"$T/out\" || true; cat \"$T/r\"", arguments);
    json_t *report = parse_json(succeeds(inside(script)));
    cr_assert_str_eq(field(report, "verdict"), verdict, "%s\n%s", arguments, field(report, ""));
    return report;
}

static void no_group_is_left(void)
{
    prints("find \"$G\" -type d -name 'sbx-*'", "");
}

/* Starts `sbx OPTIONS` as job $!, and goes on with the script once its command is running. */
static const char *while_running(const char *launcher, const char *script)
{
    return inside(fmt("rm -f \"$T/up\"; mkfifo \"$T/up\"\n"
                      "%s -c 'echo up; exec sleep 600' >\"$T/up\" & read -r _ <\"$T/up\"\n%s",
                      launcher, script));
}

/* The directories, from $G, that hold a group of sbx with the sleeping command in it. */
static void runs_under(const char *launcher, const char *expected)
{
    prints(while_running(launcher, "cd \"$G\"; find . -name memory.max -path '*/sbx-*' |"
                                   "xargs -r grep -l 67108864 | sed 's,/sbx-.*,,'; kill $!; wait"),
           expected);
}

Test(cgroup, a_delegated_group_is_found_and_enforces_every_limit)
{
    make_group();
    json_t *report = ends("ok", "-m 64M --cpu-time 50 --cpus 1 --cpuset 0 --processes 9 -- true");
    const char *keys[] = {"memory", "cpu_time", "cpus", "cpuset", "processes"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        cr_assert_str_eq(field(report, fmt("enforced.%s", keys[i])), "cgroup", "%s",
                         field(report, ""));
    runs_under("sbx -m 64M", ".\n");
}

Test(cgroup, libsandbox_runs_under_the_group_that_it_is_given)
{
    const char *run = "sbx libsandbox \"$T/root\" --mem_limit 67108864 --add_elf_file /bin/sh "
                      "/bin/sh --add_elf_file /bin/sleep /bin/sleep";
    make_group();
    succeeds("mkdir \"$G/given\"");
    runs_under(fmt("%s --cgroup \"${G#/sys/fs/cgroup/}/given\" -- /bin/sh", run), "./given\n");
}

Test(cgroup, the_watchdog_makes_no_group)
{
    make_group();
    runs_under("sbx -m 64M --accounting watchdog", "");
}

Test(cgroup, a_run_without_limits_makes_no_group)
{
    make_group();
    prints(while_running("sbx", "find \"$G\" -name 'sbx-*'; kill $!; wait"), "");
}

Test(cgroup, the_key_names_where_groups_are_made)
{
    make_group();
    succeeds("mkdir \"$G/named\" && echo +cpu +memory +pids >\"$G/named/cgroup.subtree_control\"");
    runs_under("sbx -m 64M --cgroup \"$G/named\"", "./named\n");
    refused(inside("sbx -m 64M --cgroup \"$G/missing\" -- true"), "missing");
}

Test(cgroup, a_named_group_with_other_processes_in_it_is_refused_and_none_is_moved)
{
    make_group();
    refused(inside("sbx -m 64M --cgroup \"$G/caller\" -- true || status=$?\n"
                   "grep -q '/caller$' /proc/$$/cgroup && exit $status"),
            "cgroup");
    no_group_is_left();
}

/* This is what `systemd-run --user --scope -p Delegate=yes` gives. */
Test(cgroup, alone_in_a_delegated_group_sbx_steps_into_a_leaf)
{
    make_group();
    succeeds("mkdir \"$G/scope\"");
    if (is_root())
        mark_delegated(fmt("%s/scope", getenv("G")), "user.delegate");
    write_file("in-scope", "echo $$ >\"$G/scope/cgroup.procs\" && exec \"$@\"\n");
    runs_under("sh in-scope sbx -m 64M", "./scope\n");
}

Test(cgroup, root_leaves_alone_a_group_that_is_not_delegated)
{
    need_root();
    make_bare_group();
    cr_assert_str_eq(field(ends("memory", "-m 32M -- ./load private 64"), "enforced.memory"),
                     "watchdog");
    refused(inside("sbx --accounting cgroup -m 64M -- true"), "Delegate=yes");
    mark_delegated(getenv("G"), "user.delegate");
    cr_assert_str_eq(field(ends("ok", "-m 32M -- true"), "enforced.memory"), "cgroup");
}

Test(cgroup, a_user_without_a_delegated_group_gets_the_watchdog_and_the_way_to_one)
{
    need_root();
    make_group();
    const char *sbx = "cd /; HOME=/ setpriv --reuid=65534 --regid=65534 --clear-groups sbx -m 32M";
    json_t *report = parse_json(sh(inside(fmt("%s --capture --report - -- true", sbx))).out);
    cr_assert_str_eq(field(report, "enforced.memory"), "watchdog");
    refused(inside(fmt("%s --accounting cgroup -- true", sbx)),
            "systemd-run --user --scope -p Delegate=yes");
}

Test(cgroup, no_group_is_left_however_a_run_ends)
{
    make_group();
    ends("ok", "-m 32M -- ./load daemon 0 nap 600000");
    ends("memory", "-m 32M -- ./load children 2 private 64");
    ends("timeout", "-m 32M -t 200ms -- sleep 600");
    ends("not_found", "-m 32M -- no-such-program");
    ends("error", "-m 32M --workdir /proc/none -- true");
    succeeds(while_running("sbx -m 32M", "kill $!; wait"));
    no_group_is_left();
}

Test(cgroup, the_next_run_sweeps_the_group_of_a_killed_sbx)
{
    make_group();
    succeeds(while_running("sbx -m 32M",
                           "kill -KILL $!; wait; ls -d \"$G\"/sbx-* || exit\n"
                           "while grep -q 'populated 1' \"$G\"/sbx-*/cgroup.events; do"
                           " sleep 0.05; done"));
    ends("ok", "-m 32M -- true");
    no_group_is_left();
}

Test(cgroup, runs_at_the_same_time_do_not_sweep_each_other)
{
    make_group();
    prints(inside("for job in 1 2 3 4; do for run in 1 2 3; do"
                  " sbx --accounting cgroup -m 32M -- true || echo failed; done & done; wait"),
           "");
    no_group_is_left();
}

Test(cgroup, the_command_sees_its_own_limits_and_cannot_lift_them)
{
    make_group();
    prints(inside("sbx -m 64M -c 'cd /sys/fs/cgroup; (echo max >memory.max; mkdir sub) 2>/dev/null;"
                  "cat memory.max; find . -mindepth 1 -type d'"),
           "67108864\n");
}

Test(cgroup, swap_is_off_unless_asked_for)
{
    make_group();
    ends("memory", "-m 32M -- ./load private 64");
    ends("ok", "-m 32M --swap 128M -- ./load private 64");
    ends("memory", "-m 32M --swap 16M -- ./load private 128");
}

Test(cgroup, the_watchdog_counts_pages_that_were_swapped_out)
{
    make_group();
    succeeds("echo 40M >\"$G/caller/memory.max\"");
    ends("memory", "--accounting watchdog -m 64M -t 100 -- ./load private 96 nap 600000");
    ends("ok", "--accounting watchdog -m 64M --swap 64M -- ./load private 96 nap 500");
}

Test(cgroup, kernel_memory_counts)
{
    make_group();
    write_file("pipes", "for i in $(seq $1); do exec {fd}< <(head -c 60K /dev/zero); done\n");
    ends("memory", "-m 4M -- bash pipes 100");
    ends("ok", "-m 4M -- bash pipes 2");
}

static const char *in_session(const char *options, const char *script)
{
    return inside(fmt("sbx session open s --idle 5m %s; trap 'sbx session close s' EXIT\n"
                      "report() { sbx session exec s --json \"$@\" || true; }\n%s",
                      options, script));
}

Test(cgroup, a_session_passes_its_memory_limit_and_loses_only_that_command)
{
    make_group();
    json_t *report = parse_json(succeeds(
        in_session("-m 64M --processes 20", "sbx session exec s --detach -- sleep 600 >/dev/null\n"
                                            "report -c 'head -c 200M /dev/zero | tail'\n"
                                            "sbx session ps s | grep -q 'sleep 600'")));
    cr_assert_str_eq(field(report, "verdict"), "memory", "%s", field(report, ""));
    cr_assert_str_eq(field(report, "enforced.memory"), "cgroup");
    cr_assert_str_eq(field(report, "enforced.processes"), "cgroup");
    no_group_is_left();
}

Test(cgroup, a_session_limits_and_measures_each_command_by_itself)
{
    make_group();
    json_t *reports = parse_json(succeeds(in_session(
        "-m 256M", "fill='head -c 40M /dev/zero | tail | wc -c'\n"
                   "echo '{\"tight\":'; report -m 20M -c \"$fill\"\n"
                   "echo ',\"roomy\":'; report -c \"$fill; sleep 600 &\"\n"
                   "echo ',\"busy\":'; report --cpu-time 500ms -c 'while :; do :; done'\n"
                   "echo ',\"small\":'; report -- true; echo '}'\n"
                   "sbx session ps s | grep -q 'sleep 600'")));
    cr_assert_str_eq(field(reports, "tight.verdict"), "memory", "%s", field(reports, ""));
    cr_assert_str_eq(field(reports, "roomy.verdict"), "ok", "%s", field(reports, ""));
    cr_assert_str_eq(field(reports, "busy.verdict"), "cpu_time", "%s", field(reports, ""));
    cr_assert_gt(number(reports, "roomy.peak_memory_bytes"), 40 << 20);
    cr_assert_lt(number(reports, "small.peak_memory_bytes"), 20 << 20);
    no_group_is_left();
}
