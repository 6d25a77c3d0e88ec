/* Under the watchdog, the reported peak alone decides the memory verdict. TEST_REPEAT=N repeats
 * each run N times, and TEST_BUSY=1 keeps every core busy meanwhile. */
#include "session.h"
#include "support/submissions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB 0x1p20
#define WATCHED "--accounting watchdog -t 60 "
#define JUDGE "-p judge --cpu-time 30s " WATCHED

SESSION_SUITE(peak_memory);

static bool is_memory(const json_t *report, int limit_mib)
{
    bool memory = !strcmp(field(report, "verdict"), "memory");
    cr_assert_eq(memory, number(report, "peak_memory_bytes") > limit_mib * MIB,
                 "the peak and the verdict disagree at %dM: %s", limit_mib, field(report, ""));
    return memory;
}

static json_t *run(const char *options, int limit_mib, const char *command)
{
    return report_of(fmt("%s -m %dM %s", options, limit_mib, command));
}

static void always(const char *verdict, const char *options, int limit_mib, const char *command)
{
    for (int round = 0; round < submissions_repeats(); round++) {
        json_t *report = run(options, limit_mib, command);
        is_memory(report, limit_mib);
        cr_assert_str_eq(field(report, "verdict"), verdict, "%s: %s", command, field(report, ""));
    }
}

static json_t *run_with_16m(const char *options, const char *command)
{
    if (options)
        return run(options, 16, command);
    sh(fmt(EXEC "--report \"$T/r\" %s", command));
    return parse_json(succeeds("cat \"$T/r\""));
}

/* Without `options`, it runs in the open session. `then` is what follows the allocation. */
static void step_across_the_limit(const char *options, const char *then)
{
    int rounds = submissions_repeats();
    int mixed_steps = 0;
    for (int kib = 15 << 10; kib <= (16 << 10) + 256; kib += 256) {
        int over = 0;
        for (int round = 0; round < rounds; round++) {
            json_t *report = run_with_16m(options, fmt("-- ./load kib %d %s", kib, then));
            if (is_memory(report, 16))
                over++;
            else
                cr_assert_str_eq(field(report, "verdict"), "ok");
        }
        if (getenv("TEST_REPEAT"))
            fprintf(stderr, "%s, %d KiB %s: memory %d times in %d\n", criterion_current_test->name,
                    kib, then, over, rounds);
        cr_assert(kib > 15 << 10 || over == 0, "15M passed a limit of 16M");
        cr_assert(kib < 16 << 10 || over == rounds, "%d KiB and its page tables fit in 16M", kib);
        mixed_steps += over > 0 && over < rounds;
    }
    cr_assert_leq(mixed_steps, 1);
}

Test(peak_memory, steps_across_the_limit_have_one_verdict_each_under_judge)
{
    bring_program("load");
    submissions_load_machine();
    step_across_the_limit(JUDGE, "");
    step_across_the_limit(JUDGE, "free 0");
}

Test(peak_memory, steps_across_the_limit_have_one_verdict_each_without_tracing)
{
    bring_program("load");
    submissions_load_machine();
    step_across_the_limit(WATCHED, "");
}

Test(peak_memory, steps_across_the_limit_have_one_verdict_each_in_a_session)
{
    bring_program("load");
    submissions_load_machine();
    open_session("--accounting watchdog -m 16M");
    step_across_the_limit(NULL, "nap 30");
}

Test(peak_memory, a_command_that_is_ended_for_the_sessions_total_reports_that_total)
{
    bring_program("load");
    open_session("--accounting watchdog -m 16M");
    cr_assert_not(is_memory(run_with_16m(NULL, "-- ./load private 10 nap 100"), 16));
    succeeds(EXEC "-c 'head -c 7M /dev/zero >/tmp/f'");
    cr_assert(is_memory(run_with_16m(NULL, "-- ./load private 10 nap 20000"), 16));
}

Test(peak_memory, a_mapped_input_is_not_in_the_peak)
{
    bring_program("load");
    succeeds("truncate -s 64M large");
    const char *options[] = {JUDGE, WATCHED};
    for (size_t i = 0; i < 2; i++) {
        always("ok", options[i], 8, "--stdin large -- ./load private 4 input 0");
        always("ok", options[i], 8, "--stdin large -- ./load private 4 input 0 free 0");
        always("memory", options[i], 8, "--stdin large -- ./load input 0 private 9 nap 20000");
    }
    always("memory", JUDGE, 8, "--stdin large -- ./load input 0 private 8");
}

Test(peak_memory, a_full_tmp_as_large_as_the_limit_is_always_memory)
{
    const char *fill = "-c 'head -c 9M /dev/zero >/tmp/f' 2>/dev/null";
    for (int i = 0; i < 5; i++)
        always("memory", JUDGE "--tmp-size 8M", 8, fill);
    always("exit", JUDGE "--tmp-size 8M", 12, fill);
}

Test(peak_memory, what_a_child_holds_outside_its_resident_set_counts_at_its_exit)
{
#ifdef __SANITIZE_ADDRESS__
    skip("AddressSanitizer's own memory is more than the limit");
#endif
    bring_program("load");
    const char *options = JUDGE "--allow-syscall memfd_create --read load";
    always("memory", options, 8, "-c './load memfd 8; true'");
    always("ok", options, 8, "-c './load memfd 6; true'");
}

Test(peak_memory, pipes_and_sockets_cannot_hold_twice_the_limit_under_judge)
{
    bring_program("load");
    always("memory", JUDGE, 16, "-- ./load children 4 pipes 8 nap 20000");
    always("memory", JUDGE, 16, "-- ./load sockets 32");
    always("memory", JUDGE, 16, "-- ./load backlog 32");
    always("ok", JUDGE, 16, "-- ./load pipes 2 sockets 1 private 15 nap 100");
}

Test(peak_memory, shared_pages_that_are_not_resident_cannot_hold_twice_the_limit_under_judge)
{
    bring_program("load");
    always("memory", JUDGE, 16, "-- ./load dropped 32");
    always("ok", JUDGE, 16, "-- ./load dropped 8 shared 14 children 3 nap 100");
}

Test(peak_memory, sockets_count_under_judge_with_the_hosts_network)
{
    bring_program("load");
    always("memory", JUDGE "--network host", 16, "-- ./load sockets 32");
    always("ok", JUDGE "--network host", 16, "-- ./load sockets 1 private 15");
}

Test(peak_memory, judge_refuses_splice)
{
    need_program("python3");
    const char *splice = "-- python3 -c 'import os; r, w = os.pipe(); os.write(w, b\"x\"); "
                         "os.splice(r, os.pipe()[1], 1)'";
    exits(fmt("sbx -p judge %s", splice), 1, "Invalid argument");
    succeeds(fmt("sbx -p judge --allow-syscall splice %s", splice));
}

Test(peak_memory, judge_refuses_memfds_and_bounds_descriptors)
{
    bring_program("load");
    exits("sbx -p judge -- ./load memfd 1", 1, "memfd_create: Function not implemented");
    succeeds("sbx -p judge --allow-syscall memfd_create -- ./load memfd 1");
    exits("sbx -p judge -- ./load pipes 70", 1, "pipe: Too many open files");
    succeeds("sbx -p judge --open-files 2000 -- ./load pipes 70");
}

Test(peak_memory, the_memfds_of_an_undumpable_process_count)
{
    bring_program("load");
    always("memory", WATCHED, 16, "-- ./load undumpable 0 memfd 32 nap 20000");
    always("ok", WATCHED, 16, "-- ./load undumpable 0 memfd 8 nap 150");
}

Test(peak_memory, pages_that_undumpable_processes_share_count_once_on_landlock)
{
    need_landlock();
    bring_program("load");
    const char *options = WATCHED "--backend landlock --network none -p ci";
    always("ok", options, 32, "-- ./load undumpable 0 private 16 children 8 nap 200");
    always("memory", options, 32,
           "-- ./load undumpable 0 private 16 children 3 rewrite 0 nap 20000");
}
