/* What happens to processes that are still there when the command exits. */
#include "support/sandbox.h"

SANDBOX_SUITE(leftovers);

static void pipeline_finishes(const char *options)
{
    const char *sbx = fmt("sbx %s -- bash -c 'exec > >(cat | tac >log); seq 50000'", options);
    succeeds(fmt("%s && seq 50000 | tac | cmp - log", sbx));
}

Test(leftovers, a_process_substitution_writes_all_of_its_output)
{
    pipeline_finishes("");
    pipeline_finishes("--timeout 1m --memory 256M");
}

Test(leftovers, a_process_substitution_writes_all_of_its_output_on_landlock)
{
    need_landlock();
    pipeline_finishes("-p ci --backend landlock");
}

Test(leftovers, a_process_that_stays_busy_is_killed_and_causes_no_timeout)
{
    json_t *report =
        report_of(fmt("--timeout %.0fms -c 'while :; do :; done &'", 900 * slowdown()));
    cr_assert_str_eq(field(report, "verdict"), "ok");
}

Test(leftovers, a_sleeping_process_is_not_waited_for)
{
    succeeds("sbx -c '(sleep 0.9; touch late) &' && test ! -e late");
}
