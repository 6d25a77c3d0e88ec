/* sbx says when data was lost, and what an output would destroy. */
#include "behaviour/batch.h"

SANDBOX_SUITE(data_loss_messages);

Test(data_loss_messages, a_batch_counts_the_jobs_with_warnings_even_when_quiet)
{
    write_jobs("clean", "{`command`: `true`}\n");
    write_jobs("jobs", "{`command`: `truncate -s 65M ~/big`}\n{`command`: `true`}\n");
    prints("sbx batch -q clean 2>&1 >/dev/null", "");
    exits("sbx batch -q jobs >/dev/null", 0, "warning: 1 job had warnings");
    exits("sbx batch jobs >/dev/null", 0, "in the reports\nsbx: 2 jobs: 2 ok\n");
}

Test(data_loss_messages, an_output_over_the_job_file_is_refused_in_the_words_that_scripts_match)
{
    const char *message =
        field(batch("", "{`command`: `true`, `stdout`: `jobs`}\n", 125), "0.message");
    assert_contains(message, "is also the job file");
    assert_contains(message, "is the job file");
    refused("sbx batch --report jobs jobs", "is also the job file");
    refused("sbx batch --report jobs jobs", "would empty the job file");
}

Test(data_loss_messages, a_usage_error_replaces_no_report_over_16_mib)
{
    succeeds("echo '{\"verdict\": \"ok\"}' | tee small >large &&"
             "head -c 16777216 /dev/zero | tr '\\0' ' ' >>large");
    refused("sbx --report large", "left as it is");
    refused("sbx --report small", "no command");
    prints("grep -l error small large", "small\n");
}
