/* sbx batch: its lines, its fields, its order and its ends. */
#include "behaviour/batch.h"

#include "base/os_compat.h"
#include "support/console.h"

SANDBOX_SUITE(batch);

#define WAIT_FOR(file) "until [ -e " file " ]; do sleep 0.01; done"

Test(batch, each_job_gets_a_report_with_its_id_and_any_verdict_counts_as_run)
{
    json_t *reports = batch("",
                            "{`id`: `a`, `command`: [`echo`, `$HOME`, ``, 7]}\n"
                            "{`id`: 2, `command`: `echo no >&2; exit 3`}\n"
                            "{`command`: [`sleep`, `60`], `timeout`: 0.05}\n"
                            "{`id`: `\\u001b\\n`, `command`: [`missing`]}",
                            0);
    same(column(reports, "id"), "a 2 (absent) \033\n");
    same(column(reports, "verdict"), "ok exit timeout not_found");
    same(field(reports, "0.stdout"), "$HOME  7\n");
    same(field(reports, "1.stderr"), "no\n");
    exits("sbx batch <jobs", 0, "sbx: 4 jobs: 1 ok, 1 exit, 1 not_found, 1 timeout\n");
    prints("sbx batch -q - <jobs 2>&1 >/dev/null", "");
    exits("sbx batch </dev/null", 0, "sbx: 0 jobs\n");
}

Test(batch, a_job_reads_its_input_its_file_or_nothing_and_never_the_other_jobs)
{
    write_file("in", "from a file");
    write_jobs("jobs", "{`command`: `cat`}\n"
                       "{`command`: `cat /dev/stdin`, `input`: `a\\u0000b`}\n"
                       "{`command`: `cat`, `stdin`: `in`}\n"
                       "{`command`: `echo more >>/dev/stdin || cat`, `input`: `sealed`}\n"
                       "{`command`: `cat`, `stdin`: `in`, `stdout`: `out`}\n"
                       "{`command`: `echo dropped`, `capture`: false}\n");
    json_t *reports = reports_in(succeeds("cat jobs | sbx batch"));
    same(column(reports, "stdout"), " a from a file sealed (absent) (absent)");
    cr_assert_eq(json_string_length(json_object_get(json_array_get(reports, 1), "stdout")), 3);
    holds("out", "from a file");
    reports = batch("--stdin in", "{`command`: `cat`}\n{`command`: `cat`, `input`: `own`}", 0);
    same(column(reports, "stdout"), "from a file own");
}

Test(batch, a_field_overrides_the_batch_for_that_job_alone)
{
    json_t *reports = batch("-e A=batch",
                            "{`command`: `printf %s $A$B`, `env`: [`A=1`, `B=2`]}\n"
                            "{`Command`: `printf %s $A$B`, `ENV`: {`B`: 3}, `memory`: null}\n"
                            "{`command`: `printf %s $A$B`, `env`: []}\n"
                            "{`command`: `printf %s $HOME`, `policy`: `judge`}\n"
                            "{`command`: `printf %s $(ulimit -n)`, `open-files`: 77}\n"
                            "{`command`: `touch made`, `readonly`: true}\n"
                            "{`command`: `cat j*`, `hide`: `j*`}\n"
                            "{`command`: `printf %s $A$B; touch made`, `report`: `own.json`}\n",
                            0);
    same(column(reports, "stdout"), "12 batch3  /tmp 77   batch");
    same(column(reports, "verdict"), "ok ok ok ok ok exit exit ok");
    cr_assert(json_equal(parse_json(read_file("own.json")), json_array_get(reports, 7)));
}

Test(batch, a_descriptor_reaches_only_the_job_that_keeps_it)
{
    json_t *reports = batch("5>kept 6>copies",
                            "{`command`: `echo one >&5`, `keep_fd`: 5, `report_fd`: 6}\n"
                            "{`command`: `echo two >&5`, `report_fd`: 6}\n"
                            "{`command`: `true`, `keep_fd`: [3, 4]}\n",
                            125);
    same(column(reports, "verdict"), "ok exit error");
    same(column(reports_in(read_file("copies")), "verdict"), "ok exit");
    holds("kept", "one\n");
}

Test(batch, a_bad_line_fails_alone_and_is_named)
{
    static const char *const cases[][2] = {
        {"touch ran", "one JSON object"},
        {"[`touch`, `ran`]", "one JSON object"},
        {"{`command`: `touch ran`", "column"},
        {"{`command`: `touch ran \xff`}", "UTF-8"},
        {"{`command`: `touch ran`, `command`: `true`}", "duplicate"},
        {"{`command`: `touch ran`, `cpu_time`: 1, `CPU-time`: 2}", "are one field"},
        {"{`command`: `touch ran`, `env`: {`A=B`: `c`}}", "has an = in it"},
        {"{`id`: 1}", "no command"},
        {"{`command`: []}", "a list of words"},
        {"{`command`: [``]}", "empty"},
        {"{`command`: [`touch`, `ran\\u0000x`]}", "NUL"},
        {"{`command`: `touch ran`, `memroy`: `1G`}", "did you mean \"memory\""},
        {"{`command`: `touch ran`, `memory`: `lots`}", "memory"},
        {"{`command`: `touch ran`, `memory`: [`1G`]}", "not a list"},
        {"{`command`: `touch ran`, `read`: ``}", "empty"},
        {"{`command`: `touch ran`, `read`: `missing`}", "missing"},
        {"{`command`: `touch ran`, `stdin`: `missing`}", "No such file"},
        {"{`command`: `touch ran`, `stdin`: `jobs`, `input`: ``}", "keep one"},
        {"{`command`: `touch ran`, `input`: 5}", "expected a string"},
        {"{`command`: `touch ran`, `id`: {}}", "a string or a number"},
        {"{`command`: `touch ran`, `capture`: `yes`}", "true or false"},
        {"{`command`: `touch ran`, `dry_run`: true}", "not for a job"},
        {"{`command`: `touch ran`, `stdout`: `jobs`}", "is also the job file"},
    };
    const char *lines = "\n";
    for (size_t i = 0; i < COUNT(cases); i++)
        lines = fmt("%s%s\n", lines, cases[i][0]);
    json_t *reports = batch("", fmt("%s{`command`: `test ! -e ran`}", lines), 125);
    for (size_t i = 0; i < COUNT(cases); i++) {
        const json_t *report = json_array_get(reports, i);
        same(field(report, "verdict"), "error");
        same(field(report, "line"), fmt("%zu", i + 2));
        assert_contains(field(report, "message"), fmt("line %zu: ", i + 2));
        assert_contains(field(report, "message"), cases[i][1]);
    }
    same(field(json_array_get(reports, COUNT(cases)), "verdict"), "ok");
}

Test(batch, bad_options_run_nothing_and_destroy_nothing)
{
    static const char *const cases[][2] = {
        {"-j 0 jobs", "from 1 to"},
        {"missing", "cannot read the jobs in missing"},
        {".", "is a directory"},
        {"jobs jobs", "one file of jobs"},
        {"--stdout out jobs", "a file of its own"},
        {"--pin -j 2 --cpuset 0 jobs", "lower -j"},
        {"--report jobs jobs", "is also the job file"},
        {"--resume jobs jobs", "is also the job file"},
        {"jobs >>jobs", "is also the job file"},
        {"-p absent jobs", "unknown preset"},
    };
    write_jobs("jobs", "{`command`: `touch ran`}\n");
    for (size_t i = 0; i < COUNT(cases); i++)
        refused(fmt("sbx batch %s", cases[i][0]), cases[i][1]);
    prints("cat jobs; test ! -e ran", "{\"command\": \"touch ran\"}\n");
}

Test(batch, a_byte_order_mark_crlf_and_empty_lines_change_no_report)
{
    const char *one = "{`id`: 1, `command`: `cat`, `input`: `x`}";
    const char *two = "{`id`: 2, `command`: `exit 2`}";
    json_t *clean = batch("", fmt("%s\n%s\n", one, two), 0);
    json_t *saved = batch("", fmt("\xef\xbb\xbf%s\r\n\r\n \t\n\n  %s \r\n\r\n", one, two), 0);
    json_t *joined = batch("", fmt("\xef\xbb\xbf\n%s\n\xef\xbb\xbf%s", one, two), 0);
    const char *name = NULL;
    json_t *value = NULL;
    same(column(clean, "verdict"), "ok exit");
    json_object_foreach(json_array_get(clean, 0), name, value)
    {
        if (text_ends(name, "_at") || text_ends(name, "_seconds") || text_ends(name, "_bytes"))
            continue;
        same(column(saved, name), column(clean, name));
        same(column(joined, name), column(clean, name));
    }
}

Test(batch, a_line_of_16_mib_runs_and_a_longer_one_is_refused_without_being_held)
{
    json_t *reports = reports_in(succeeds(
        "job() { printf '{\"command\":\"wc -c\",\"input\":\"'; head -c $(($1 - 30)) /dev/zero |"
        "  tr '\\0' x; printf '\"}\\r\\n'; }\n"
        "{ job 16777216; job 16777217; job 31; } | sbx batch || status=$?\n"
        "test $status = 125"));
    same(column(reports, "stdout"), "16777186\n (absent) 1\n");
    assert_contains(field(reports, "1.message"), "line 2: it is longer than 16 MiB");
#ifndef __SANITIZE_ADDRESS__
    cr_assert_lt(number(reports, "0.peak_memory_bytes"), 8 << 20, "the input shows in the peak");
    prints("(ulimit -v 100000; head -c 200M /dev/zero | sbx batch >out) || echo $?\n"
           "grep -c '16 MiB' out",
           "125\n1\n");
#endif
}

Test(batch, what_sbx_holds_of_other_jobs_does_not_show_in_a_jobs_peak)
{
#ifdef __SANITIZE_ADDRESS__
    skip("AddressSanitizer keeps freed memory");
#endif
    /* The last job's worker is started while the front holds that job's long line. */
    write_jobs("jobs", "{`command`: `yes | head -c 12M`}\n{`command`: `true`}\n{`command`: `true`, "
                       "`network`: `host`, `input`: `");
    json_t *reports =
        reports_in(succeeds("{ head -c 12M /dev/zero | tr '\\0' x; echo '\"}'; } >>jobs\n"
                            "sbx batch -p judge jobs | tail -n2"));
    cr_assert_lt(number(reports, "0.peak_memory_bytes"), 8 << 20);
    cr_assert_lt(number(reports, "1.peak_memory_bytes"), 8 << 20);
}

Test(batch, a_report_comes_before_the_next_job_is_written)
{
    json_t *reports = reports_in(succeeds("coproc sbx batch -j2 --keep-order\n"
                                          "for n in 1 2 3; do\n"
                                          "  printf '{\"command\": ' >&${COPROC[1]}\n"
                                          "  echo \"\\\"printf $n\\\"}\" >&${COPROC[1]}\n"
                                          "  read -r report <&${COPROC[0]}; echo \"$report\"\n"
                                          "done\n"
                                          "exec {COPROC[1]}>&-; wait $!"));
    same(column(reports, "stdout"), "1 2 3");
}

Test(batch, jobs_run_at_once_and_report_as_they_end_or_in_order)
{
    /* The third can start only in the second's place. */
    const char *lines =
        "{`id`: 1, `command`: `" WAIT_FOR("third") "; rm third`}\n"
                                                   "{`id`: 2, `command`: `true`}\n"
                                                   "{`id`: 3, `command`: `touch third`}\n";
    same(field(batch("-j2", lines, 0), "0.id"), "2");
    same(column(batch("-j2 --keep-order", lines, 0), "id"), "1 2 3");
}

Test(batch, keep_order_stops_taking_jobs_while_too_many_reports_wait)
{
    write_jobs("jobs", "{`id`: 1, `command`: `" WAIT_FOR("go") "; touch first`}\n");
    prints(
        "yes '{}' | head -n 3000 >>jobs; echo '{\"id\": 2, \"command\": \"rm first\"}' >>jobs\n"
        "sbx batch -j2 --keep-order --resume log jobs >out &" UNTIL(
            "[ \"$(grep -c . log)\" -ge 1024 ]") "touch go; wait $! || echo $?\n"
                                                 "wc -l <out; grep -c '\"verdict\": \"ok\"' out\n"
                                                 "sed -n 's/^{\"line\": \\([0-9]*\\).*/\\1/p' out "
                                                 "| sort -cnu",
        "125\n3002\n2\n");
}

Test(batch, pin_gives_each_running_job_a_core_of_its_own)
{
    if (system_cpu_count() < 2)
        skip("needs two processors");
#define CORES "grep Cpus_allowed_list /proc/self/status; nproc"
    json_t *reports = batch("-j2 --pin",
                            "{`command`: `touch a; " WAIT_FOR(
                                "b") "; " CORES "`}\n"
                                     "{`command`: `touch b; " WAIT_FOR("a") "; " CORES "`}\n",
                            0);
    assert_contains(field(reports, "0.stdout"), "\n1\n");
    assert_contains(field(reports, "1.stdout"), "\n1\n");
    cr_assert_str_neq(field(reports, "0.stdout"), field(reports, "1.stdout"));
}

Test(batch, a_signal_cancels_the_running_jobs_and_starts_no_more)
{
    write_jobs("jobs", "{`id`: 1, `command`: `true`}\n"
                       "{`id`: 2, `command`: `touch a; exec sleep 60`}\n"
                       "{`id`: 3, `command`: `touch b; exec sleep 60`}\n"
                       "{`id`: 4, `command`: `touch ran`}\n");
    static const char *const signals[] = {"INT", "TERM"};
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct result result = sh(fmt("rm -f a b; set -m; sbx batch -j2 --keep-order jobs &" UNTIL(
                                          "[ -e a -a -e b ]") "kill -%s $!; wait $!",
                                      signals[i]));
        cr_assert_eq(result.status, 125);
        same(column(reports_in(result.out), "verdict"), "ok cancelled cancelled");
        assert_contains(result.err, "3 jobs: 1 ok, 2 cancelled");
        succeeds("test ! -e ran");
    }
}

Test(batch, a_batch_whose_reader_is_stuck_or_gone_still_ends)
{
    write_jobs("jobs", "{`id`: 1, `command`: `seq 100000`}\n");
    refused("mkfifo \"$T/pipe\"; exec 7<>\"$T/pipe\"; sbx batch --resume log jobs >&7 &" UNTIL(
                "[ -s log ]") "kill $!; wait $!",
            "nothing is reading the reports");
    refused("yes '{\"command\": \"true\"}' | sbx batch | true",
            "cannot write a report: Broken pipe");
    refused("sbx batch jobs >/dev/full", "No space left");
}

/* Workers and commands all hold the pipe, so its reader ends only when they have. */
Test(batch, workers_and_jobs_die_with_the_front)
{
    write_jobs("jobs", "{`command`: `touch ready; exec sleep 600`, `keep_fd`: 7}\n");
    succeeds("{ sbx batch -j2 jobs 7>&1 >/dev/null &" UNTIL_READY "kill -KILL $!; } | cat");
}

Test(batch, a_killed_worker_costs_only_its_job)
{
    write_jobs("jobs", "{`id`: 1, `command`: `touch ready; exec sleep 600`}\n"
                       "{`id`: 2, `command`: `true`}\n");
    json_t *reports =
        reports_in(succeeds("sbx batch jobs &" UNTIL_READY
                            "kill -KILL $(cat /proc/$!/task/$!/children); wait $! || status=$?\n"
                            "test $status = 125"));
    same(column(reports, "id"), "1 2");
    same(column(reports, "verdict"), "error ok");
}

Test(batch, a_terminal_shows_progress_and_then_the_count)
{
    struct console console;
    write_jobs("jobs", "{`command`: `true`}\n{`command`: `touch ready; exec sleep 60`}\n");
    console_open(&console, "exec sbx batch jobs >out");
    console_await(&console, "\rsbx: 1 running; 1 job: 1 ok\033[K");
    console_type(&console, "\003");
    console_await(&console, "sbx: 2 jobs: 1 ok, 1 cancelled\r\n");
    cr_assert_eq(console_finish(&console), 125);
}

/* One descriptor, of the root template, comes and goes with the clock. So those of roots are
 * counted apart. They are counted during a job, since an idle worker may hold a warm sandbox. */
Test(batch, descriptors_and_memory_stay_flat)
{
    write_jobs("round", "{`command`: [`cat`], `input`: `x`, `timeout`: 60}\n"
                        "{`command`: [`cat`], `stdin`: `round`, `stdout`: `o`, `report`: `r`}\n"
                        "{`command`: [`cat`], `stdin`: `missing`}\n"
                        "{`command`: [`missing`]}\nbad\n");
    json_t *samples = parse_json(succeeds(
        "coproc sbx batch -p judge\n"
        "children() { for p; do cat /proc/$p/task/$p/children; done 2>/dev/null || true; }\n"
        "asleep() { job=$(children $(children $(children $!))); job=${job% }\n"
        "  grep -qsx sleep /proc/$job/comm && grep -q '^State:.S' /proc/$(children $! | tr -d ' ')"
        "/status; }\n"
        "rounds() { for _ in $(seq $1); do cat round >&${COPROC[1]}\n"
        "  for _ in 1 2 3 4 5; do read -r _ <&${COPROC[0]}; done; done\n"
        "  echo '{\"command\": [\"sleep\", \"600\"], \"timeout\": 600}' >&${COPROC[1]}\n"
        "  until asleep; do sleep 0.01; done; fds=0 kb=0 roots=0\n"
        "  for pid in $! $(children $!); do\n"
        "    for link in $(readlink /proc/$pid/fd/* || true); do\n"
        "      if [ $link = / ]; then roots=$((roots + 1)); else fds=$((fds + 1)); fi; done\n"
        "    kb=$((kb + $(sed -n 's/^RssAnon:\\(.*\\)kB/\\1/p' /proc/$pid/status))); done\n"
        "  kill $job; read -r _ <&${COPROC[0]}; echo \"[$fds, $kb, $roots]\"; }\n"
        "echo [; rounds 5; echo ,; rounds 40; echo ]; exec {COPROC[1]}>&-; wait"));
    cr_assert_gt(number(samples, "0.0"), 6);
    cr_assert_eq(number(samples, "1.0"), number(samples, "0.0"), "%s", field(samples, ""));
    cr_assert_leq(number(samples, "1.2"), 1);
#ifndef __SANITIZE_ADDRESS__
    cr_assert_lt(number(samples, "1.1"), number(samples, "0.1") + 400, "%s", field(samples, ""));
#endif
}
