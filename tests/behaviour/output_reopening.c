/* Opening /dev/stdout and /dev/stderr with O_RDWR, as Go's os.Create and fopen's "w+" do. */
#include "behaviour/session.h"

SESSION_SUITE(output_reopening);

static void check_reopening(const char *sbx)
{
    prints(
        fmt("%s -c 'echo a 1<>/dev/stdout && echo b 1<>/dev/stderr' >out 2>err; cat out err", sbx),
        "a\nb\n");
}

Test(output_reopening, an_output_file_opens_for_reading_and_writing_under_a_memory_limit)
{
    check_reopening("sbx -m 200M");
    check_reopening("sbx -p judge");
}

Test(output_reopening, an_output_file_opens_for_reading_and_writing_on_landlock)
{
    need_landlock();
    check_reopening("sbx -q -p ci --backend landlock");
}

Test(output_reopening, an_output_file_opens_for_reading_and_writing_in_a_session)
{
    open_session("");
    check_reopening(EXEC "-m 200M");
}

Test(output_reopening, a_command_can_keep_no_more_than_output_size_in_its_spool)
{
    const char *sbx = "sbx -m 200M --output-size 1M";
    const char *fill = "exec 3<>/dev/stdout; head -c $0 /dev/zero >&3";
    exits(fmt("%s -- sh -c '%s; wc -c </dev/fd/3 >kept' 1M >out", sbx, fill), 0, "");
    prints("cat kept", "1048576\n");
    exits(fmt("%s -- sh -c '%s; sleep 60' 2M >out", sbx, fill), 153, "output_size");
    succeeds(fmt("%s --output-overflow truncate -- sh -c '%s" UNTIL(
                     "[ $(wc -c </dev/fd/3) -le 1048576 ]") "' 2M >out",
                 sbx, fill));
}
