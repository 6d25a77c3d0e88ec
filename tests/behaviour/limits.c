/* Each key of [limits], the figures in the report, and the presets that judges use. Accounting is
 * `auto`, so these test the watchdog on most machines and a cgroup in the guest. */
#include "support/sandbox.h"
#include "support/submissions.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB 0x1p20

static void enter(void)
{
    harness_enter();
    succeeds("cp \"$PROGRAMS/load\" .");
}

TestSuite(limits, .init = enter, .fini = harness_leave);

static int scaled(int milliseconds)
{
    return (int)(milliseconds * slowdown());
}

/* Runs sbx with its standard output in $T/out, and asserts on the verdict. */
static json_t *ends(const char *verdict, const char *arguments)
{
    need_namespaces();
    json_t *report = report_of(fmt("%s >\"$T/out\" 2>\"$T/err\"", arguments));
    cr_assert_str_eq(field(report, "verdict"), verdict, "sbx %s\nexpected %s: %s\n%s", arguments,
                     verdict, field(report, ""), sh("head -c 2000 \"$T/err\"").out);
    return report;
}

static const char *output(void)
{
    return read_file(fmt("%s/out", getenv("T")));
}

static void is(const json_t *report, const char *path, const char *expected)
{
    cr_assert_str_eq(field(report, path), expected, "%s is not %s in %s", path, expected,
                     field(report, ""));
}

static void between(const json_t *report, const char *path, double least, double most)
{
    double value = number(report, path);
    cr_assert(value >= least && value <= most, "%s is not from %g to %g in %s", path, least, most,
              field(report, ""));
}

/* The judge's sandbox, with times that a slow or busy machine does not reach. */
static const char *judged(const char *arguments)
{
    return fmt("-p judge --cpu-time %dms --timeout %dms %s", scaled(20000), scaled(60000),
               arguments);
}

/* Times out a script that must have made the file "ready" by then. Nothing can hold back the
 * timer, so the limit is far longer than the script needs. */
static json_t *times_out_once_ready(const char *options, const char *script)
{
    json_t *report = ends("timeout", fmt("-t %dms %s -c '%s'", scaled(2000), options, script));
    cr_assert_eq(unlink("ready"), 0, "never ready: %s", script);
    return report;
}

/* Time */

Test(limits, timeout_ends_a_sleeper_and_says_so)
{
    between(ends("timeout", "-t 200ms -- sleep 100"), "wall_seconds", 0.2, 50);
    exits("sbx -t 200ms -- sleep 100", 124, "timeout");
    ends("ok", "-t 100s -- sleep 0.3");
}

Test(limits, grace_lets_a_command_finish_after_sigterm)
{
    const char *script =
        "trap \"sleep 0.1; echo saved; exit\" TERM; { : >ready; exec sleep 100; } & wait";
    times_out_once_ready("--grace 60s", script);
    cr_assert_str_eq(output(), "saved\n");
    times_out_once_ready("--grace 0", script);
    cr_assert_str_empty(output());
}

Test(limits, ignoring_sigterm_buys_only_the_grace)
{
    is(times_out_once_ready("--grace 100ms", "trap \"\" TERM; : >ready; sleep 100"), "signal", "9");
}

Test(limits, cpu_time_is_finer_than_a_second)
{
    int limit = scaled(150);
    json_t *report = ends("cpu_time", fmt("--cpu-time %dms -- ./load burn 100000", limit));
    between(report, "cpu_seconds", limit / 1e3, 6 * limit / 1e3);
    is(report, "limits_hit", "[\"cpu_time\"]");
    exits("sbx --cpu-time 100ms -- ./load burn 100000", 124, "100ms");
}

Test(limits, sleeping_uses_no_cpu_time)
{
    ends("ok", fmt("--cpu-time %dms -- ./load nap %d", scaled(200), scaled(300)));
}

Test(limits, cpu_time_adds_up_over_the_tree)
{
    ends("cpu_time", fmt("--cpu-time %dms -- ./load children 8 burn %d", scaled(250), scaled(50)));
    ends("ok", fmt("--cpu-time %dms -- ./load children 1 burn %d", scaled(250), scaled(50)));
}

Test(limits, judge_counts_children_whether_or_not_anyone_waits_for_them)
{
    const char *kinds[] = {"children", "unwaited", "orphans"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        between(ends("ok", judged(fmt("-- ./load %s 25 burn 4", kinds[i]))), "cpu_seconds", 0.1,
                0.5 * slowdown());
}

Test(limits, the_time_of_a_tree_that_is_killed_is_counted)
{
    json_t *report = ends("ok", judged("-- ./load daemon 0 burn 200 nap 100000"));
    between(report, "cpu_seconds", 0.2, 0.5 * slowdown());
}

Test(limits, reported_cpu_time_is_the_programs_own_clock)
{
    json_t *report = ends("ok", judged("-- ./load burn 200 clock 0"));
    double own = strtod(output(), NULL);
    between(report, "cpu_seconds", own - 0.01 * slowdown(), own + 0.05 * slowdown());
    double parts = number(report, "user_seconds") + number(report, "system_seconds");
    between(report, "cpu_seconds", parts - 0.005, parts + 0.005);
}

Test(limits, no_figure_is_left_from_an_earlier_run)
{
    ends("ok", judged(fmt("-- ./load private 100 burn %d", scaled(300))));
    json_t *report = ends("ok", judged("-- ./load"));
    between(report, "cpu_seconds", 0, 0.15 * slowdown());
    between(report, "peak_memory_bytes", 1, 16 * MIB);
}

/* The sleeper and the daemon are killed together. The sleeper's death closes the FIFO at once,
 * while freeing the daemon's memory takes far longer than a launch. The wall time must have ended
 * before the FIFO closed; a stall only makes that later. */
Test(limits, teardown_is_not_wall_time)
{
    need_namespaces();
    json_t *times = parse_json(succeeds(
        fmt("mkfifo -m 666 \"$OUTSIDE/fifo\"; began=$EPOCHREALTIME\n"
            "sbx --report \"$T/report\" %s >\"$T/out\" &\n"
            "cat \"$OUTSIDE/fifo\"; echo \"[$began, $EPOCHREALTIME]\"; wait $!",
            judged("-m 1G -w \"$OUTSIDE\" -- ./load exec 0 sh -c 'exec 3>\"$0\"; sleep 600 &"
                   " exec ./load daemon 0 shared 400 nap 100000 3>&-' \"$OUTSIDE/fifo\""))));
    json_t *report = parse_json(read_file("../report"));
    is(report, "verdict", "ok");
    between(report, "wall_seconds", strtod(output(), NULL) - 0.001,
            number(times, "1") - number(times, "0"));
}

/* Memory */

Test(limits, out_of_memory_is_not_shown_as_a_crash)
{
    json_t *report = ends("memory", "-m 32M -- ./load private 200");
    is(report, "limits_hit", "[\"memory\"]");
    is(report, "exit_code", "null");
    exits("sbx -m 32M -- ./load private 200", 137, "32M");
    ends("ok", "-m 32M -- ./load private 24");
}

Test(limits, a_brief_overrun_just_before_exit_is_still_memory)
{
    ends("memory", "-m 32M -- ./load private 33");
    ends("memory", judged("-m 32M -- ./load unwaited 1 private 33"));
}

Test(limits, a_child_that_passes_memory_decides_though_its_parent_exits_with_0)
{
    ends("memory", "-m 32M -c './load private 200; exit 0'");
}

Test(limits, memory_adds_up_over_the_tree)
{
    ends("memory", "-m 64M -t 60 -- ./load children 4 private 24 nap 100000");
    ends("ok", "-m 64M -- ./load children 2 private 24 nap 100");
}

/* The groups come before the figures in a process's status file. */
Test(limits, the_watchdog_sees_a_caller_who_is_in_thousands_of_groups)
{
    const char *grouped = "setpriv --groups $(seq -s, 1000000 1002000)";
    if (sh(fmt("%s true", grouped)).status != 0)
        skip("only root can choose its groups");
    const char *run =
        fmt("%s sbx --backend none --accounting watchdog -m 64M -t %dms", grouped, scaled(5000));
    exits(fmt("%s -- ./load children 4 private 24 nap 100000", run), 137, "64M");
    succeeds(fmt("%s -- ./load children 2 private 24 nap 100", run));
}

/* Writing to inherited pages changes no process's resident size, only its count of faults. */
Test(limits, forked_processes_that_copy_their_pages_later_are_seen_to_grow)
{
    ends("memory", "-m 64M -t 60 -- ./load private 24 children 4 nap 150 rewrite 0 nap 100000");
    ends("ok", "-m 64M -- ./load private 24 children 4 nap 150");
}

Test(limits, memory_outside_any_resident_set_counts)
{
    const char *consumers[] = {
        "./load memfd $n nap $ms",
        "./load segment $n nap $ms",
        "head -c ${n}M /dev/zero >/tmp/f; ./load nap $ms",
        "head -c ${n}M /dev/zero >/dev/shm/f; ./load nap $ms",
        "exec 3>/tmp/f; rm /tmp/f; head -c ${n}M /dev/zero >&3; ./load nap $ms",
    };
    for (size_t i = 0; i < sizeof consumers / sizeof *consumers; i++) {
        const char *options = "-m 32M --tmp-size 1G -t 60";
        ends("memory", fmt("%s -c 'n=48 ms=100000; %s'", options, consumers[i]));
        ends("ok", fmt("%s -c 'n=8 ms=50; %s'", options, consumers[i]));
    }
}

Test(limits, shared_pages_count_once)
{
    between(ends("ok", "-m 64M -- ./load private 40 children 8 nap 300"), "peak_memory_bytes",
            40 * MIB, 64 * MIB);
    ends("ok", "-m 64M -- ./load shared 40 children 8 nap 300");
    ends("memory", "-m 32M -t 60 -- ./load shared 40 nap 100000");
}

Test(limits, each_kind_of_shared_memory_counts_once_and_adds_to_the_rest)
{
    const char *kinds[] = {"shared", "memfd", "mapped", "segment"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        const char *load =
            fmt("--allow-syscall memfd_create -- ./load %s 20 private 20 children 3 nap", kinds[i]);
        ends("memory", judged(fmt("-m 32M %s 100000", load)));
        ends("ok", judged(fmt("-m 52M %s 200", load)));
    }
}

Test(limits, segments_that_are_left_at_exit_count)
{
    ends("memory", judged("-m 4M -- ./load segment 5"));
    between(ends("ok", judged("-- ./load segment 6")), "peak_memory_bytes", 6 * MIB, 16 * MIB);
}

/* Each exit raises the others' share of the pages, in the middle of a look. */
Test(limits, shared_pages_count_once_while_their_sharers_come_and_go)
{
    ends("ok", judged("-m 48M -- ./load private 40 waves 60"));
    ends("ok", judged("-m 48M -- ./load shared 40 waves 20"));
}

Test(limits, pages_that_a_child_copies_by_writing_count_again)
{
    ends("memory", judged("-m 64M -- ./load private 24 children 3 nap 300 rewrite 0 nap 100000"));
    ends("ok", judged("-m 128M -- ./load private 24 children 3 rewrite 0 nap 200"));
}

Test(limits, vfork_from_a_large_process_does_not_double_it)
{
    between(ends("ok", judged("-m 64M -- ./load private 48 vfork 300")), "peak_memory_bytes",
            48 * MIB, 56 * MIB);
    ends("ok", "-m 64M -- ./load private 48 vfork 300");
}

Test(limits, a_process_whose_first_thread_has_exited_is_still_measured)
{
    ends("memory", judged("-m 32M -- ./load thread 0 nap 50 private 48 nap 100000"));
    ends("memory",
         judged(
             "-m 32M --allow-syscall memfd_create -- ./load thread 0 nap 50 memfd 48 nap 100000"));
    ends("cpu_time", judged("--cpu-time 100ms -- ./load thread 0 burn 100000"));
    json_t *report = ends("ok", judged("-m 32M -- ./load thread 0 private 16 burn 100"));
    between(report, "peak_memory_bytes", 16 * MIB, 24 * MIB);
    between(report, "cpu_seconds", 0.1, 0.4 * slowdown());
}

Test(limits, a_mapped_file_in_tmp_counts_once)
{
    need_program("python3");
    write_file("map.py", "import mmap, os, time\n"
                         "fd = os.open('/tmp/f', os.O_RDWR | os.O_CREAT)\n"
                         "os.ftruncate(fd, 40 << 20)\n"
                         "pages = mmap.mmap(fd, 0)\n"
                         "pages[::4096] = b'x' * (10 << 10)\n"
                         "time.sleep(0.3)\n");
    between(ends("ok", "-m 70M -- python3 map.py"), "peak_memory_bytes", 40 * MIB, 70 * MIB);
}

Test(limits, memory_that_is_only_reserved_is_free)
{
    ends("ok", "-m 32M -- ./load reserve 4096 nap 50");
}

Test(limits, the_page_cache_of_a_large_input_is_not_an_overrun)
{
    succeeds("truncate -s 96M large");
    ends("ok", "-m 16M --stdin large -c 'cat | wc -c'");
    cr_assert_str_eq(output(), "100663296\n");
}

Test(limits, the_peak_is_that_of_a_known_allocation)
{
    between(ends("ok", judged("-- ./load private 64")), "peak_memory_bytes", 64 * MIB, 68 * MIB);
    between(ends("ok", "-- ./load private 64"), "peak_memory_bytes", 64 * MIB, 68 * MIB);
}

Test(limits, the_peak_of_several_processes_is_their_sum)
{
    json_t *report =
        ends("ok", judged(fmt("-- ./load children 3 nap 150 private 32 nap %d", scaled(600))));
    between(report, "peak_memory_bytes", 80 * MIB, 104 * MIB);
}

Test(limits, the_callers_size_is_not_in_the_peak)
{
    need_namespaces();
    const char *options[] = {"", "-m 32M", "-p judge"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        succeeds(fmt("./load private 100 exec 0 sbx --report \"$T/r\" %s -- ./load", options[i]));
        between(parse_json(succeeds("cat \"$T/r\"")), "peak_memory_bytes", 1, 16 * MIB);
    }
}

Test(limits, memory_decides_before_the_other_limits)
{
    ends("memory", "-m 32M --file-size 1K -c './load private 200; head -c 1M /dev/zero >f'");
}

/* Processors and processes */

/* Runs two processes, which print their own CPU times. They work until they have been slowed, so a
 * late watchdog only makes the run longer. Returns the report. */
static json_t *run_on_a_share(const char *arguments)
{
    json_t *report = ends("ok", fmt("%s 2 burn 150 slowed 6 clock 0", arguments));
    cr_assert_geq(number(report, "wall_seconds"), 2 * number(report, "cpu_seconds"),
                  "not slowed: %s", field(report, ""));
    return report;
}

Test(limits, cpus_gives_a_share_of_a_core)
{
    run_on_a_share("--cpus 0.25 -- ./load children");
}

Test(limits, cpus_also_holds_a_tree_that_is_followed_by_ptrace)
{
    json_t *report = run_on_a_share(judged("--cpus 0.25 -- ./load unwaited"));
    char *rest = NULL;
    double own = strtod(output(), &rest);
    own += strtod(rest, NULL);
    between(report, "cpu_seconds", 0.3, 2 * own * slowdown());
}

Test(limits, a_throttled_tree_still_ends_at_its_timeout)
{
    ends("timeout", "--cpus 0.01 -t 300ms -- ./load burn 100000");
}

Test(limits, cpuset_confines_to_the_named_cores)
{
    const char *query = "sed -n 's/^Cpus_allowed_list:\\s*//p' /proc/self/status";
    long first = strtol(succeeds(query), NULL, 10);
    ends("ok", fmt("--cpuset %ld -- %s", first, query));
    cr_assert_str_eq(output(), fmt("%ld\n", first));
    ends("ok", fmt("--cpuset %ld -c 'taskset -p ffffffff $$ >/dev/null; nproc'", first));
    cr_assert_str_eq(output(), "1\n");
    ends("ok", "-- nproc");
    cr_assert_str_eq(output(), succeeds("nproc"));
}

Test(limits, a_cpuset_of_absent_cores_is_refused)
{
    need_namespaces();
    refused("sbx --cpuset 1000 -- true", "cpuset");
}

Test(limits, processes_counts_the_command_and_nothing_of_sbx)
{
    ends("ok", "--processes 5 -- ./load forks 20");
    cr_assert_str_eq(output(), "4\n");
    ends("ok", "--processes 5 -- ./load threads 20");
    cr_assert_str_eq(output(), "4\n");
    ends("ok", judged("--processes 1 -- ./load forks 20"));
    cr_assert_str_eq(output(), "0\n");
    ends("ok", "-- ./load forks 20");
    cr_assert_str_eq(output(), "20\n");
}

Test(limits, a_refused_fork_shows_in_limits_hit_and_not_in_the_verdict)
{
    /* The watchdog must look during the nap, so one that was held up gets a longer one. */
    json_t *report = ends("ok", "--processes 5 -- ./load forks 20 nap 300");
    if (strcmp(field(report, "limits_hit"), "[]") == 0)
        report = ends("ok", "--processes 5 -- ./load forks 20 nap 3000");
    is(report, "limits_hit", "[\"processes\"]");
    is(ends("ok", "--processes 5 -- ./load forks 2 nap 100"), "limits_hit", "[]");
}

Test(limits, runs_at_the_same_time_do_not_share_a_process_limit)
{
    need_namespaces();
    prints("mkfifo \"$T/up\"; sbx --processes 5 -- ./load forks 20 nap 100000 >\"$T/up\" &"
           "read -r first <\"$T/up\"; echo $first; sbx --processes 5 -- ./load forks 20;"
           "kill $!; wait",
           "4\n4\n");
}

/* Resource limits */

Test(limits, rlimits_are_set_soft_and_hard)
{
    static const struct {
        const char *key, *value, *resource, *expected;
    } cases[] = {
        {"file_size", "1M", "fsize", "1048576"},
        {"open_files", "33", "nofile", "33"},
        {"stack", "2M", "stack", "2097152"},
        {"address_space", "1G", "as", "1073741824"},
        {"core", "0", "core", "0"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file("p.ini", fmt("[limits]\n%s = %s\n", cases[i].key, cases[i].value));
        json_t *report = ends("ok", fmt("-p p.ini -- prlimit --%s --raw --noheadings -o SOFT,HARD",
                                        cases[i].resource));
        cr_assert_str_eq(output(), fmt("%s %s\n", cases[i].expected, cases[i].expected));
        is(report, fmt("enforced.%s", cases[i].key), "rlimit");
    }
}

Test(limits, core_dumps_are_off_unless_asked_for)
{
    ends("ok", "-- bash -c 'ulimit -Hc'");
    cr_assert_str_eq(output(), "0\n");
    if (strcmp(succeeds("ulimit -Hc"), "unlimited\n") == 0)
        prints("sbx --core 1M -- bash -c 'ulimit -c'", "1024\n");
}

Test(limits, file_size_stops_a_file_at_the_limit)
{
    ends("file_size", "--file-size 64K -- dd if=/dev/zero of=f bs=4K count=100");
    prints("stat -c %s f", "65536\n");
    exits("sbx --file-size 64K -- dd if=/dev/zero of=f bs=4K count=100", 153, "64K");
    ends("ok", "--file-size 64K -- dd if=/dev/zero of=f bs=4K count=16");
}

Test(limits, address_space_makes_a_reservation_fail)
{
    ends("exit", "--address-space 256M -- ./load reserve 512");
    ends("ok", "--address-space 256M -- ./load reserve 128");
}

/* Output */

Test(limits, output_size_allows_exactly_that_much)
{
    ends("ok", "--output-size 100K -- head -c 102400 /dev/zero");
    prints("wc -c <\"$T/out\"", "102400\n");
    ends("output_size", "--output-size 100K -- head -c 102401 /dev/zero");
    prints("wc -c <\"$T/out\"", "102400\n");
    exits("sbx --output-size 100K -- yes >/dev/null", 153, "100K");
}

Test(limits, output_size_counts_both_streams_together)
{
    ends("output_size", "--output-size 3K -c 'printf %2000s; printf %2000s >&2'");
    ends("ok", "--output-size 4K -c 'printf %2000s; printf %2000s >&2'");
}

Test(limits, ignoring_sigpipe_and_sigxfsz_does_not_hide_endless_output)
{
    const char *flood = "-c 'trap \"\" PIPE XFSZ; while :; do printf %9999s; done 2>/dev/null'";
    ends("output_size", fmt("-t 60 --output-size 1M %s", flood));
    ends("output_size",
         judged(fmt("--output-size 1M --file-size 1M --stdout \"$OUTSIDE/o\" %s", flood)));
    prints("wc -c <\"$OUTSIDE/o\"", "1048576\n");
}

Test(limits, truncate_drops_the_rest_and_lets_the_command_finish)
{
    json_t *report = ends("exit", "--output-size 1K --output-overflow truncate "
                                  "-c 'head -c 1M /dev/zero && exit 7'");
    is(report, "exit_code", "7");
    is(report, "limits_hit", "[\"output_size\"]");
    prints("wc -c <\"$T/out\"", "1024\n");
}

Test(limits, a_reader_that_never_reads_does_not_hold_off_the_timeout)
{
    need_namespaces();
    prints("mkfifo \"$T/full\"; exec 3<>\"$T/full\";"
           "sbx -t 300ms --grace 0 --output-size 1G -- yes >&3 2>/dev/null || echo $?",
           "124\n");
}

Test(limits, capture_puts_each_stream_in_the_report)
{
    json_t *report = ends("exit", "--capture -c 'echo \"a \\\"b\\\" é\"; echo oops >&2; exit 2'");
    is(report, "stdout", "a \"b\" é\n");
    is(report, "stderr", "oops\n");
    is(report, "stdout_truncated", "false");
    is(report, "stdout_base64", "(absent)");
    cr_assert_str_empty(output());
    is(ends("ok", "-- echo a"), "stdout", "(absent)");
}

Test(limits, capture_keeps_bytes_that_are_not_text)
{
    json_t *report = ends("ok", "--capture -- printf 'a\\377\\000b'");
    is(report, "stdout_base64", "Yf8AYg==");
    assert_contains(field(report, "stdout"), "a\xef\xbf\xbd");
}

Test(limits, capture_says_when_it_is_cut_short)
{
    json_t *report = ends("output_size", "--capture --output-size 1K -- yes");
    cr_assert_eq(strlen(field(report, "stdout")), 1024);
    is(report, "stdout_truncated", "true");
    is(report, "stderr_truncated", "false");
}

Test(limits, capture_keeps_what_was_printed_before_a_timeout)
{
    is(times_out_once_ready("--capture", "echo so far; : >ready; exec sleep 100"), "stdout",
       "so far\n");
}

/* Verdicts and mechanisms */

Test(limits, a_failure_of_sbx_is_never_the_commands_exit)
{
    is(ends("exit", "-p judge -c 'exit 125'"), "exit_code", "125");
    is(ends("error", "-p judge --read missing -c 'exit 1'"), "exit_code", "null");
    refused("sbx -p judge --stdin missing -c 'exit 1'", "missing");
    ends("not_found", "-p judge -- no-such-program");
}

Test(limits, enforced_names_the_mechanism_of_each_limit)
{
    json_t *report = ends("ok", "--accounting watchdog -m 64M --cpu-time 50 --cpus 1 "
                                "--cpuset 0 --processes 9 -- true");
    is(report, "enforced.memory", "watchdog");
    is(report, "enforced.cpu_time", "watchdog");
    is(report, "enforced.cpus", "watchdog");
    is(report, "enforced.cpuset", "affinity");
    is(report, "enforced.processes", "rlimit");
    is(ends("ok", judged("--accounting watchdog -- true")), "enforced.cpu_time", "ptrace");
    is(ends("ok", "-- true"), "enforced.memory", "(absent)");
}

Test(limits, a_directory_that_is_no_cgroup_is_refused)
{
    need_namespaces();
    refused("sbx --cgroup \"$OUTSIDE\" -m 64M -- true", "cgroup");
    prints("ls -A \"$OUTSIDE\"", "");
}

Test(limits, a_waived_cgroup_leaves_the_limit_to_the_watchdog)
{
    json_t *report = ends("ok", "--cgroup \"$OUTSIDE\" --waive cgroup -m 64M -- true");
    is(report, "enforced.memory", "watchdog");
    assert_contains(field(report, "waived"), "\"cgroup\"");
}

/* With no descriptor to spare, init cannot read /proc. The other tests are the control. */
Test(limits, a_run_that_the_watchdog_cannot_measure_is_ended)
{
    const char *cases[][2] = {{"-m 64M", "memory could not be read"},
                              {"--cpus 0.5", "CPU time could not be read"}};
    need_namespaces();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refused(fmt("rm -f ready; sbx --accounting watchdog %s -c 'touch ready; exec sleep 600' "
                    "&" UNTIL_READY "prlimit --nofile=3: --pid $(cut -d' ' -f1 "
                    "/proc/$!/task/*/children) || kill $!; wait $!",
                    cases[i][0]),
                cases[i][1]);
}

Test(limits, accounting_by_cgroup_is_refused_without_one_and_shows_how_to_get_one)
{
    need_namespaces();
    if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0)
        skip("this machine has cgroup v2, so the cgroup suite covers it");
    refused("sbx --accounting cgroup -m 64M -- true", "systemd-run --user --scope -p Delegate=yes");
    is(ends("ok", "-m 64M -- true"), "enforced.memory", "watchdog");
}

Test(limits, a_daemon_does_not_outlive_the_run)
{
    need_namespaces();
    prints("sbx -p judge -- ./load daemon 0 nap 1000000 | cat >/dev/null; echo over", "over\n");
}

/* Presets */

static void preset_sets(const char *preset, const char *const *lines)
{
    const char *policy = succeeds(fmt("sbx explain -p %s --format ini | tr -s ' '", preset));
    for (; *lines; lines++)
        assert_contains(policy, fmt("\n%s", *lines));
}

Test(limits, the_numbers_of_judge_never_change)
{
    preset_sets("judge", (const char *[]){"cpu_time = 2s", "timeout = 10s", "grace = 0",
                                          "memory = 256M", "stack = unlimited", "processes = 64",
                                          "output_size = 64M", "file_size = 64M", "tmp_size = 64M",
                                          "network = none", "seccomp = strict", NULL});
}

Test(limits, compile_and_untrusted_change_what_they_say)
{
    preset_sets("compile", (const char *[]){"cpu_time = 30s", "timeout = 30s", "memory = 1G",
                                            "network = none", NULL});
    preset_sets("untrusted",
                (const char *[]){"timeout = 10s", "memory = 128M", "cpus = 1", "tmp_size = 16M",
                                 "network = loopback", "output_size = 10M",
                                 "output_overflow = truncate", NULL});
}

Test(limits, judge_shows_only_the_command_and_what_read_names)
{
    write_file("expected.txt", "secret\n");
    succeeds("printf '#!/bin/sh\\nls -A; cat expected.txt \"$@\"\\n' >peek; chmod +x peek");
    ends("exit", judged("-- ./peek \"$PWD/expected.txt\""));
    cr_assert_str_eq(output(), "peek\n");
    ends("ok", judged("--read expected.txt -- ./peek"));
    cr_assert_str_eq(output(), "expected.txt\npeek\nsecret\n");
}

Test(limits, a_submission_cannot_change_its_input)
{
    write_file("input.txt", "1 2\n");
    succeeds("chmod 666 input.txt");
    const char *script = "-c 'echo x >/proc/self/fd/0; echo x >/dev/stdin; echo x >input.txt;"
                         "chmod 600 /proc/self/fd/0; cat /dev/stdin'";
    ends("ok", judged(fmt("--stdin input.txt %s", script)));
    cr_assert_str_eq(output(), "1 2\n");
    ends("ok", judged(fmt("%s <input.txt", script)));
    prints("cat input.txt; stat -c %a input.txt", "1 2\n666\n");
    ends("ok", fmt("--stdin input.txt %s", script));
    prints("cat input.txt", "x\n");
}

Test(limits, judge_throws_away_what_compile_keeps)
{
    ends("ok", judged("-c 'echo x >made && cat made'"));
    prints("ls", "load\n");
    write_file("a.c", "int main(void) { return 7; }\n");
    ends("ok", "-p compile -- gcc -o a a.c");
    is(ends("exit", judged("-- ./a")), "exit_code", "7");
}

Test(limits, judge_takes_nothing_from_the_callers_environment_or_directory)
{
    need_namespaces();
    write_file("sbx.ini", "[environment]\nenv = FROM_FILE=1\n");
    const char *plain = succeeds("sbx -p judge -- env");
    prints("TZ=Asia/Tokyo LANG=C TERM=dumb TOKEN=1 PATH=$PATH:/x sbx -p judge -- env", plain);
    assert_lacks(plain, "FROM_FILE");
}

Test(limits, untrusted_truncates_output_and_has_a_loopback)
{
    ends("ok", fmt("-p untrusted -t %dms -- head -c 11M /dev/zero", scaled(10000)));
    prints("wc -c <\"$T/out\"", "10485760\n");
    const char *knock = "-- bash -c ': </dev/tcp/127.0.0.1/9'";
    exits(fmt("sbx -p untrusted %s", knock), 1, "refused");
    cr_assert(!strstr(sh(fmt("sbx -p judge %s", knock)).err, "refused"));
}

static json_t *on_runtime(enum language language, const char *verdict, const char *behaviour)
{
    const struct submission *first = submissions_prepare(language);
    const char *launcher = language == LANGUAGE_JAVA ? "java Submission" : "node submission.js";
    return ends(verdict, judged(fmt("-p %s --read %s --capture -- %s %s", first->add_on,
                                    first->file, launcher, behaviour)));
}

static void garbage_is_collected(enum language language)
{
    json_t *report = on_runtime(language, "ok", "churn");
    is(report, "stdout", "40\n");
    is(report, "stderr", "");
}

Test(limits, java_collects_gigabytes_of_garbage_within_the_limit)
{
    garbage_is_collected(LANGUAGE_JAVA);
}

Test(limits, node_collects_gigabytes_of_garbage_within_the_limit)
{
    garbage_is_collected(LANGUAGE_NODE);
}

Test(limits, java_reports_a_full_heap_itself)
{
    assert_contains(field(on_runtime(LANGUAGE_JAVA, "exit", "fill_heap"), "stderr"),
                    "OutOfMemoryError");
}

Test(limits, node_reports_a_full_heap_itself)
{
    assert_contains(field(on_runtime(LANGUAGE_NODE, "signal", "fill_heap"), "stderr"),
                    "heap out of memory");
}

Test(limits, unlimited_swap_does_not_lift_the_watchdogs_limit_in_silence)
{
    need_namespaces();
    refused("sbx --accounting watchdog -m 32M --swap unlimited -- true", "swap needs a size");
    succeeds("sbx --accounting watchdog -m 32M --swap 1M -- true");
}
