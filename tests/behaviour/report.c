/* The JSON report and the summary line, for each outcome of a run. */
#include "support/sandbox.h"

#include "base/arena.h"

SANDBOX_SUITE(report);

static json_t *outcome(const char *arguments, const char *expected)
{
    json_t *report = report_of(arguments);
    const char *got = fmt("%s %s %s", field(report, "verdict"), field(report, "exit_code"),
                          field(report, "signal"));
    cr_assert_str_eq(got, expected, "%s: %s", arguments, read_file("../report"));
    return report;
}

Test(report, it_is_one_line_with_every_field)
{
    json_t *report = outcome("--file-size 1M -- sleep 0.1", "ok 0 null");
    prints("wc -l <$T/report", "1\n");
    const char *fields[][2] = {
        {"version", "1"},
        {"backend", "native"},
        {"limits_hit", "[]"},
        {"waived", "[]"},
        {"warnings", "[]"},
        {"enforced.network", "namespace"},
        {"enforced.file_size", "rlimit"},
    };
    for (size_t i = 0; i < COUNT(fields); i++)
        cr_assert_str_eq(field(report, fields[i][0]), fields[i][1], "%s", fields[i][0]);
    cr_assert_geq(number(report, "wall_seconds"), 0.1);
    cr_assert_gt(number(report, "peak_memory_bytes"), 0);
    cr_assert_float_eq(number(report, "cpu_seconds"),
                       number(report, "user_seconds") + number(report, "system_seconds"), 0.011);
    const char *start = field(report, "started_at");
    const char *finish = field(report, "finished_at");
    prints(fmt("date -u -d %s +%%FT%%T.%%3NZ", start), fmt("%s\n", start));
    cr_assert_str_lt(start, finish);
}

Test(report, each_outcome_has_its_verdict)
{
    write_file("plain", "");
    outcome("-c 'exit 1'", "exit 1 null");
    outcome("-c 'kill -SEGV $$'", "signal null 11");
    cr_assert_str_eq(field(report_of("-- no-such-command"), "verdict"), "not_found");
    cr_assert_str_eq(field(report_of("-- ./plain"), "verdict"), "not_executable");
    json_t *late = outcome("-t 100ms --grace 0 -- sleep 600", "timeout null 9");
    cr_assert_str_eq(field(late, "limits_hit"), "[\"timeout\"]");
}

Test(report, a_status_that_looks_like_sbxs_own_is_still_an_exit)
{
    const int statuses[] = {124, 125, 126, 127, 137, 153};
    for (size_t i = 0; i < COUNT(statuses); i++)
        outcome(fmt("-c 'exit %d'", statuses[i]), fmt("exit %d null", statuses[i]));
}

Test(report, sbxs_own_failures_are_reported_with_no_figures)
{
    write_file("bad.ini", "[limits]\nwrong = 1\n");
    const char *mistakes[][2] = {{"--wrong", "wrong"},
                                 {"-p bad.ini", "bad.ini:2"},
                                 {"-r nowhere", "nowhere"},
                                 {"--stdin nothing", "nothing"},
                                 {"-C /proc/nowhere", "nowhere"}};
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        json_t *report = outcome(fmt("%s -- true", mistakes[i][0]), "error null null");
        assert_contains(field(report, "message"), mistakes[i][1]);
        cr_assert_str_eq(field(report, "cpu_seconds"), "null");
        cr_assert_str_eq(field(report, "peak_memory_bytes"), "null");
    }
}

Test(report, a_mistake_before_the_report_flag_is_reported_too)
{
    refused("sbx --timeout soon --report $T/r -- true", "soon");
    cr_assert_str_eq(field(parse_json(read_file("../r")), "verdict"), "error");
}

Test(report, odd_bytes_in_a_name_leave_it_valid)
{
    assert_contains(field(report_of("-- $'a\"b\\\\\\n\\xff'"), "message"), "a\"b");
}

Test(report, the_command_cannot_alter_or_replace_it)
{
    const char *tries[] = {"seq 999 >>out/r", "rm out/r", "echo {} >f; mv f out/r",
                           "mv out old && mkdir out && echo {} >out/r"};
    succeeds("mkdir out");
    for (size_t i = 0; i < COUNT(tries); i++) {
        denied(fmt("sbx --report out/r -c '%s'", tries[i]));
        cr_assert_str_eq(field(parse_json(read_file("out/r")), "verdict"), "exit");
        succeeds(fmt("sbx -c '%s'", tries[i]));
    }
}

Test(report, it_can_go_to_a_descriptor_that_the_command_does_not_get)
{
    const char *text = succeeds(
        "sbx --report-fd 5 -c '(echo forged >&5) || exit 7' 5>&1 >out | cat || [ $? = 7 ]");
    cr_assert_str_eq(field(parse_json(text), "exit_code"), "7");
    runs_nothing("--report-fd 9", "--report-fd", "");
    runs_nothing("--report-fd 5 --keep-fd 5 5>/dev/null", "5", "");
}

Test(report, it_goes_to_standard_output_only_if_the_commands_does_not)
{
    const char *text = succeeds("sbx --report - --stdout out -- echo hello");
    cr_assert_str_eq(field(parse_json(text), "verdict"), "ok");
    holds("out", "hello\n");
    refused("sbx --report - -- echo hello", "--stdout");
}

Test(report, one_that_cannot_be_written_is_a_failure)
{
    runs_nothing("--report missing/r", "missing/r", "");
    runs_nothing("--report same --stdout same", "same", "");
    refused("sbx --report-fd 5 -- true 5>/dev/full", "report");
}

Test(report, the_summary_is_one_line_on_standard_error)
{
    prints("sbx --summary -- echo hello 2>$T/e; wc -l <$T/e", "hello\n1\n");
    assert_contains(read_file("../e"), "ok");
    exits("sbx --summary -c 'exit 3'", 3, "exit");
}
