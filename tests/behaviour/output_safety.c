/* Output that goes to a regular file is not lost silently, and costs no more than it should. */
#include "support/sandbox.h"

SANDBOX_SUITE(output_safety);

/* A command that runs `script` with a tmpfs of `size` on the directory `small`. */
static const char *with_tmpfs(const char *size, const char *script)
{
    write_file("script", fmt("mkdir small && mount -t tmpfs -o size=%s none small || exit 1\n%s",
                             size, script));
    return is_root() ? "unshare -m sh script" : "unshare -Urm sh script";
}

Test(output_safety, a_write_fails_if_a_nearly_full_file_system_cannot_hold_it)
{
    refused(with_tmpfs("1m",
                       "head -c 3M /dev/zero >only\n"
                       "sbx --backend none --output-size 1G -c 'cat only && rm only' >small/o"),
            "No space left on device");
    succeeds("test -f only");
}

Test(output_safety, output_that_fits_once_need_not_fit_twice)
{
    prints(with_tmpfs("200m", "sbx --backend none --output-size 1G -- head -c 150M /dev/zero "
                              ">small/o && wc -c <small/o"),
           "157286400\n");
}

Test(output_safety, every_hole_stays_a_hole_also_under_a_capture)
{
    need_program("python3");
    write_file("holes.py", "import os\nfor i in range(100): os.pwrite(1, b'x', i << 20)");
    succeeds("python3 holes.py >expected");
    const char *check = "cmp out expected && [ $(stat -c %b out) -lt 8000 ]";
    succeeds(fmt("sbx -- python3 holes.py >out && %s", check));
    write_file("holes.py", "import os\nos.pwrite(1, b'x', 3); os.ftruncate(1, 4 << 20)");
    succeeds("python3 holes.py >expected");
    succeeds(fmt("sbx --capture --report r --stdout out -- python3 holes.py && %s", check));
}

Test(output_safety, the_output_can_be_mapped_only_if_the_caller_opened_it_for_reading)
{
    need_program("python3");
    write_file("map.py", "import mmap, os\nos.ftruncate(1, 9); mmap.mmap(1, 9)");
    succeeds("sbx -- python3 map.py 1<>out");
    exits("sbx -- python3 map.py >out", 1, "Permission denied");
    succeeds("sbx -m 200M -- python3 map.py 1<>out");
}

Test(output_safety, file_size_bounds_space_that_is_reserved_but_not_written)
{
    exits("sbx --file-size 1M -c 'fallocate -n -l 100M /dev/stdout && sleep 60' >out", 153,
          "file_size");
}

Test(output_safety, a_long_output_reads_back_as_it_was_written)
{
    succeeds("sbx -c 'yes text | head -c 24M; until [ $(wc -c <out) = 25165824 ]; do sleep 0.01\n"
             "done; cat /proc/$$/fd/1 | cmp - out >&2' >out");
}

Test(output_safety, reopening_an_appended_error_log_loses_no_line)
{
    const char *run = "sbx -c 'for i in 1 2 3; do echo $i >/dev/stderr; done'";
    prints(fmt("echo 0 >log; %s 2>>log; %s >>log 2>&1; cat log", run, run),
           "0\n1\n2\n3\n1\n2\n3\n");
}

Test(output_safety, deleting_the_output_file_gets_a_warning)
{
    exits("sbx -c 'seq 1000; rm out' >out", 0, "out was moved or deleted");
    prints("sbx -c 'seq 1000' 2>&1 >out", "");
}

Test(output_safety, the_advice_for_replacing_a_file_in_the_home_directory_works)
{
    succeeds("echo a >~/todo.txt");
    exits("sbx --explain-denials -- sed -i s/a/b/ ~/todo.txt", 4, "write = ~\n");
    prints("sbx -w ~ -- sed -i s/a/b/ ~/todo.txt; cat ~/todo.txt", "b\n");
}
