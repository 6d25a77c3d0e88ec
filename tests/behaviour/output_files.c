/* Standard output and error that are regular files. */
#include "behaviour/isolate.h"
#include "behaviour/session.h"
#include "support/dice.h"

SESSION_SUITE(output_files);

#define NODE "node -e 'console.log(\"x\".repeat(499999)); process.exit(0)'"

/* Script lines for the command. The first waits until the host's file `out` has a text. */
#define SEEN(text) "until grep -q " text " out; do sleep 0.01; done; "
#define SPOOL_KIB "$(($(stat -Lc %b /proc/$$/fd/1) / 2))"

/* Python, with a function that waits until the host's file `out` has at least so many bytes. */
#define PYTHON(code)                                                                               \
    "python3 -c 'import os, time\n"                                                                \
    "def copied(n):\n"                                                                             \
    "    while os.path.getsize(\"out\") < n: time.sleep(0.002)\n" code "'"

static void check_growth(const char *sbx)
{
    prints(fmt("%s -c 'test -f /dev/stdout && test -f /dev/stderr && echo yes' >out 2>err; cat out",
               sbx),
           "yes\n");
    prints(fmt("%s -c 'echo a; echo b >&2; printf c; " SEEN("c") "echo d >&2; echo e >>/dev/stdout'"
                                                                 " >out 2>&1; cat out",
               sbx),
           "a\nb\ncd\ne\n");
    prints(fmt("{ echo a; %s -c 'echo b'; echo c; } >out; cat out", sbx), "a\nb\nc\n");
}

static void check_rewriting(const char *sbx)
{
    prints(fmt("{ echo head; %s -- " PYTHON("os.write(1, b\"size=?? body\"); copied(17)\n"
                                            "os.lseek(1, 5, 0); os.write(1, b\"04\")") "; } >out;"
                                                                                       "cat out",
               sbx),
           "head\nsize=04 body");
    prints(fmt("{ echo head; %s -c 'echo long line; " SEEN("line") "echo b >/dev/stdout'; } >out;"
                                                                   "cat out",
               sbx),
           "head\nb\n");
}

static void check_earlier_content(const char *sbx)
{
    prints(fmt("echo earlier >$OUTSIDE/log; ln -f $OUTSIDE/log out\n"
               "%s -c 'cat </dev/stdout >read; chmod 666 /dev/stdout; echo one; " SEEN(
                   "one") "echo a longer one >/dev/stdout' >>$OUTSIDE/log\n"
                          "cat read out; stat -c %%a out; rm out",
               sbx),
           "earlier\none\na longer one\n644\n");
}

static void check_limits(const char *sbx)
{
    prints(fmt("%s --output-size 1000 -- yes >out || echo $?; wc -c <out", sbx), "153\n1000\n");
    prints(fmt("%s --output-size 1000 --output-overflow truncate -c 'head -c 40M /dev/zero\n"
               "until [ %s -lt 64 ]; do sleep 0.01; done; exit 3' >out || echo $?; wc -c <out",
               sbx, SPOOL_KIB),
           "3\n1000\n");
    prints(fmt("%s --file-size 1000 -- yes >out || echo $?; wc -c <out", sbx), "153\n1000\n");
}

static void check_all(const char *sbx)
{
    need_program("python3");
    check_growth(sbx);
    check_rewriting(sbx);
    check_earlier_content(sbx);
    check_limits(sbx);
}

Test(output_files, a_file_grows_seeks_and_keeps_its_guards_on_native)
{
    check_all("sbx --backend native");
}

Test(output_files, a_file_grows_seeks_and_keeps_its_guards_on_bwrap)
{
    need_program("bwrap");
    check_all("sbx -q --backend bwrap --waive drop_root");
}

Test(output_files, a_file_grows_seeks_and_keeps_its_guards_on_landlock)
{
    need_landlock();
    check_all("sbx -q -p ci --backend landlock");
}

Test(output_files, a_file_grows_seeks_and_keeps_its_guards_in_a_session)
{
    open_session("");
    check_all(EXEC);
}

Test(output_files, node_writes_all_of_its_output_before_it_exits)
{
    need_program("node");
    open_session("");
    write_file("job.js", "console.log('x'.repeat(499999)); process.exit(0)");
    prints("sbx -- " NODE " >a; sbx --stdout b -- " NODE "; " EXEC "--stdout c -- " NODE "\n"
           "echo '{\"command\": \"node job.js\", \"stdout\": \"d\"}' | sbx batch -q >/dev/null\n"
           "stat -c %s a b c d",
           "500000\n500000\n500000\n500000\n");
}

Test(output_files, the_fronts_pass_an_inherited_file_as_a_file)
{
    isolate_enter();
    prints("isolate -s --run -- /usr/bin/stat "
           "-Lc %F /proc/self/fd/1 >out; cat out",
           "regular empty file\n");
    prints("sbx libsandbox $T/root --add_elf_file /usr/bin/stat /stat -- /stat -Lc %F "
           "/proc/self/fd/1 >out; cat out",
           "regular empty file\n");
}

Test(output_files, two_appenders_keep_every_line_whole)
{
    write_file("writer",
               "for i in $(seq 20000); do echo $1 $i .............................; done");
    const char *both = "{ sbx -- sh writer a & sbx -- sh writer b; wait; }";
    succeeds("{ sh writer a; sh writer b; } >expected");
    succeeds(fmt("%s >>appended; sort -sk1,1 appended | cmp - expected", both));
    succeeds(fmt("%s >shared; sort -sk1,1 shared | cmp - expected", both));
}

Test(output_files, a_truncation_never_removes_another_writers_lines)
{
    prints("{ sbx -c 'echo one; " SEEN("other") "echo 2 >/dev/stdout' &" UNTIL(
               "grep -q one out") "echo other; wait; } >out; cat out",
           "one\nother\n2\n");
}

Test(output_files, a_rewrite_that_cannot_reach_an_appended_file_gets_a_warning)
{
    exits("sbx -c 'seq 1000; " SEEN("1000") "echo x 1<>/dev/stdout' >>out", 0,
          "the earlier bytes were kept");
    succeeds("seq 1000 | cmp - out");
}

Test(output_files, the_limit_holds_when_sbx_is_killed)
{
    prints("sbx --output-size 1000 --output-overflow truncate -- yes >out &" UNTIL(
               "[ -s out ]") "kill -KILL $!; wait; wc -c <out; ls -A",
           "1000\nout\n");
}

Test(output_files, output_size_bounds_space_that_is_reserved_but_not_written)
{
    exits("sbx --output-size 1M -c 'fallocate -n -l 100M /dev/stdout && sleep 60' >out", 153,
          "output_size");
    succeeds("sbx --output-size 1M -c 'fallocate -n -l 1M /dev/stdout; sleep 0.1' >out");
}

Test(output_files, truncated_output_does_not_count_against_file_size)
{
    prints("sbx -q --output-size 1K --output-overflow truncate --file-size 1M -- head -c 9M "
           "/dev/zero >out; echo $?; wc -c <out",
           "0\n1024\n");
}

Test(output_files, a_command_that_ignores_the_end_of_its_file_is_still_stopped)
{
    const char *flood = "-c 'trap \"\" XFSZ; while :; do echo line; done 2>/dev/null' >out";
    exits(fmt("sbx --file-size 1K %s", flood), 153, "file_size");
    exits(fmt("sbx --file-size 1K --output-size 1K %s", flood), 153, "output_size");
    exits("sbx --file-size 1K -- head -c 1K /dev/zero >out", 0, "has reached file_size");
}

Test(output_files, a_long_log_is_not_held_twice_nor_counted_as_memory)
{
    succeeds("sbx -m 24M -c 'yes some text | head -c 64M; test -f /dev/stdout || exit 1\n"
             "until [ " SPOOL_KIB " -lt 20000 ]; do sleep 0.01; done' >out\n"
             "yes some text | head -c 64M | cmp - out");
}

Test(output_files, a_large_binary_file_can_be_patched_anywhere)
{
    need_program("python3");
    write_file("patch", PYTHON("os.write(1, b\"\\0\\1\" * (12 << 20)); copied(24 << 20)\n"
                               "for at in 0, 1 << 20, 20 << 20: os.pwrite(1, b\"\\7\\0\", at)"));
    prints("sh patch >out; mv out expected; sbx -- sh patch 2>&1 >out; cmp out expected", "");
}

Test(output_files, a_patch_to_text_that_was_freed_arrives_with_a_warning)
{
    need_program("python3");
    write_file("patch", PYTHON("os.write(1, b\"abc\\n\" * (6 << 20))\n"
                               "while os.fstat(1).st_blocks > 20 << 11:\n"
                               "    time.sleep(0.01)\n"
                               "os.pwrite(1, b\"XY\", 1 << 20)"));
    exits("sbx -m 200M -- sh patch >out", 0, "no longer held");
    prints("tail -c +$((1 << 20)) out | head -c 9; wc -c <out", "\nXYc\nabc\n25165824\n");
}

Test(output_files, bytes_that_are_truncated_away_between_two_copies_do_not_come_back)
{
    need_program("python3");
    write_file("edit", PYTHON("os.write(1, b\"a\" * 50000); copied(50000)\n"
                              "os.ftruncate(1, 10); os.write(1, b\"end\")"));
    prints("sh edit >out; mv out expected; sbx -- sh edit 2>&1 >out; cmp out expected", "");
}

Test(output_files, a_sparse_file_stays_sparse)
{
    prints("sbx -c 'truncate -s 100G /dev/stdout; echo end >>/dev/stdout' >out\n"
           "stat -c %s out; tail -c 4 out; [ $(stat -c %b out) -lt 1000 ]",
           "107374182404\nend\n");
}

Test(output_files, random_writes_seeks_and_truncations_give_the_same_file_as_outside)
{
    need_program("python3");
    struct dice dice = dice_seeded(1);
    const char *code = "import os, time\n";
    for (int step = 0; step < 150; step++) {
        size_t at = roll(&dice, 600000);
        const char *choices[] = {
            fmt("os.write(1, b'%d\\n' * %zu)", step, roll(&dice, 30000)),
            fmt("os.pwrite(1, b'\\0%d' * %zu, %zu)", step, roll(&dice, 3000), at),
            fmt("os.lseek(1, %zu, 0)", at), fmt("os.ftruncate(1, %zu)", at), "time.sleep(0.005)"};
        code = fmt("%s%s\n", code, PICK(&dice, choices));
    }
    write_file("edit.py", code);
    prints("python3 edit.py >expected; sbx -- python3 edit.py 2>&1 >out; cmp out expected", "");
}

Test(output_files, a_full_disk_ends_the_command_with_the_cause)
{
    write_file("script", "mkdir small && mount -t tmpfs -o size=64k none small || exit 1\n"
                         "sbx --backend none --output-size 1G -c 'seq 99999; sleep 60' >small/out");
    refused(is_root() ? "unshare -m sh script" : "unshare -Urm sh script",
            "cannot write the command's output: No space left on device");
}

Test(output_files, a_background_writer_in_a_session_goes_on_and_fills_no_disk)
{
    open_session("");
    write_file("writer", UNTIL("[ -e go ]") "head -c 8M /dev/zero && test -f /dev/stdout" UNTIL(
                             "[ " SPOOL_KIB " -lt 64 ]") "touch emptied");
    prints(EXEC "-c 'echo first; sh writer &' >out; touch go" UNTIL("[ -e emptied ]") "cat out",
           "first\n");
    succeeds(fmt(UNTIL("! ls -l /proc/%s/fd | grep -q '/#.*deleted'"), holder_pid()));
}
