/* The report's stdout_bytes and stderr_bytes. */
#include "behaviour/session.h"

SESSION_SUITE(output_counts);

#define WRITER "-c 'printf 12345; printf 123 >&2'"
#define SBX "sbx --report $T/report "

/* `script` leaves a report in $T/report. */
static void counts(const char *script, const char *expected)
{
    succeeds(script);
    json_t *report = parse_json(read_file("../report"));
    const char *got = fmt("%s %s", field(report, "stdout_bytes"), field(report, "stderr_bytes"));
    cr_assert_str_eq(got, expected, "%s: %s", script, got);
}

Test(output_counts, captures_files_and_copied_pipes_are_counted)
{
    counts(SBX "--capture " WRITER, "5 3");
    counts("echo earlier >err; " SBX WRITER " >out 2>>err", "5 3");
    counts(SBX "--output-size 1M " WRITER " 2>/dev/null | cat", "5 3");
    counts(SBX "--capture -- true", "0 0");
}

Test(output_counts, what_sbx_does_not_copy_is_null)
{
    counts(SBX WRITER " 2>err | cat", "null 3");
    counts(SBX "--capture -- ./missing || test $? = 127", "null null");
}

Test(output_counts, streams_that_share_a_destination_count_as_stdout)
{
    counts(SBX WRITER " >out 2>&1", "8 null");
    counts(SBX "--output-size 1M " WRITER " 2>&1 | cat", "8 null");
}

Test(output_counts, dropped_and_truncated_bytes_are_not_counted)
{
    const char *limited = SBX "-q --output-size 1000 --output-overflow truncate";
    counts(fmt("%s --capture -- seq 9999", limited), "1000 0");
    counts(fmt("%s -- seq 9999 >out 2>err", limited), "1000 0");
    counts(SBX "-c 'seq 99" UNTIL("grep -q 99 out") "echo a >/dev/stdout' >out 2>err", "2 0");
}

Test(output_counts, batches_and_sessions_count_each_command)
{
    write_file("jobs", "{\"command\": \"seq 99\"}\n"
                       "{\"command\": \"printf 12345; printf 123 >&2\", \"stdout\": \"out\"}\n");
    counts("sbx batch -q -j 1 jobs | tail -n 1 >$T/report", "5 3");
    open_session("");
    counts(EXEC "--report $T/report " WRITER " 2>err | cat", "5 3");
}

Test(output_counts, resume_reads_a_report_that_has_no_counts)
{
    write_file("../log", "{\"id\": 1, \"line\": 1, \"version\": 1, \"verdict\": \"ok\"}\n");
    write_file("jobs", "{\"id\": 1, \"command\": \"true\"}\n{\"id\": 2, \"command\": \"echo\"}\n");
    counts("sbx batch -q --resume $T/log jobs; sed 1d $T/log >$T/report", "1 0");
}
