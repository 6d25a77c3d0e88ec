/* sbx batch: the fields files and keep. */
#include "behaviour/batch.h"

SANDBOX_SUITE(batch_files);

static void assert_files_are_placed(const char *options)
{
    succeeds("printf '#!/bin/sh\\necho host\\n' >run; chmod +x run; mkdir -p \"$T/temporary\"");
    write_jobs("jobs",
               "{`id`: 1, `command`: `./run >out; echo more >>d/text; cat d/text`, `keep`: [`out`, "
               "`run`], `files`: {`./d/text`: `text\\n`, `empty`: ``,"
               " `run`: {`base64`: `IyEvYmluL3NoCmVjaG8g\\nb3duCg==`, `executable`: true}}}\n"
               "{`command`: [`./run`], `files`: {`run`: {`from`: 1, `path`: `run`}}}\n"
               "{`command`: `ls; cat in`, `files`: {`in`: {`from`: 1, `path`: `out`}}}\n");
    json_t *reports = reports_in(
        succeeds(fmt("TMPDIR=\"$T/temporary\" sbx batch -j2 --keep-order %s jobs", options)));
    same(column(reports, "stdout"), "text\nmore\n own\n in\nown\n");
    prints("ls -A . \"$T/temporary\" | grep -v : | xargs", "jobs run\n");
}

Test(batch_files, files_pass_from_job_to_job_and_leave_nothing_on_the_host)
{
    assert_files_are_placed("-p judge");
    assert_files_are_placed("");
}

Test(batch_files, files_are_placed_under_bubblewrap)
{
    need_program("bwrap");
    assert_files_are_placed("--backend bwrap --waive drop_root");
}

Test(batch_files, files_are_placed_where_nothing_can_be_mounted)
{
    need_landlock();
    json_t *reports = reports_in(
        succeeds("echo '{`id`: 1, `command`: `cp a b`, `files`: {`a`: `x`}, `keep`: `b`}\n"
                 "{`command`: `cat c`, `files`: {`c`: {`from`: 1, `path`: `b`}}}' | tr '`' '\"' |"
                 "sbx batch -p ci --backend landlock"));
    same(field(reports, "1.stdout"), "x");
    prints("ls", "");
}

Test(batch_files, a_bad_file_fails_its_job_alone)
{
    static const char *const cases[][2] = {
        {"`files`: {`../x`: ``}", "files: \"../x\""},
        {"`files`: {`/x`: ``}", "files: \"/x\""},
        {"`files`: {`.`: ``}", "files: \".\""},
        {"`files`: [`x`]", "files: expected"},
        {"`files`: {`x`: 1}", "files: x: expected"},
        {"`files`: {`x`: {`base64`: ``, `mode`: 1}}", "files: x: expected"},
        {"`files`: {`x`: {`base64`: `a!`}}", "not valid base64"},
        {"`files`: {`x`: ``, `x/y`: ``}", "files: cannot write x/y"},
        {"`files`: {`x`: {`from`: 9, `path`: `x`}}", "files: no earlier line"},
        {"`files`: {`host/x`: ``}", "files: cannot write host/x"},
        {"`keep`: [`a/../../x`]", "keep: \"a/../../x\""},
    };
    const char *lines = "";
    for (size_t i = 0; i < COUNT(cases); i++)
        lines = fmt("%s{`command`: `touch host/ran`, %s}\n", lines, cases[i][0]);
    succeeds("mkdir host");
    json_t *reports =
        batch("-p judge --write host",
              fmt("%s{`command`: `cp x host/control`, `files`: {`x`: ``}}", lines), 125);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_contains(field(json_array_get(reports, i), "message"), cases[i][1]);
    prints("ls host", "control\n");
}

Test(batch_files, only_regular_files_within_the_bound_are_kept)
{
    static const char *const names[] = {"link", "through/real", "fifo", "large", "missing"};
    const char *lines =
        "{`id`: 1, `file_size`: `1G`, `command`: `echo x >real; ln -s real link; ln -s . through;"
        " mkfifo fifo; truncate -s 65M large`,"
        " `keep`: [`link`, `through/real`, `fifo`, `large`, `missing`, `real`]}\n";
    const char *asks = "{`command`: `cat x`, `files`: {`x`: {`from`: 1, `path`: `";
    for (size_t i = 0; i < COUNT(names); i++)
        lines = fmt("%s%s%s`}}}\n", lines, asks, names[i]);
    json_t *reports = batch("-p judge", fmt("%s%sreal`}}}\n", lines, asks), 125);
    same(column(reports, "verdict"), "ok error error error error error ok");
    for (size_t i = 0; i < COUNT(names); i++)
        assert_contains(field(reports, fmt("0.warnings.%zu", i)), fmt("%s was not kept", names[i]));
    assert_contains(field(reports, "0.warnings.0"), "symbolic link");
    assert_contains(field(reports, "0.warnings.3"), "64 MiB");
    assert_contains(field(reports, "1.message"), "files: job 1 has not kept link");
    same(field(reports, "6.stdout"), "x\n");
}

Test(batch_files, resume_repeats_a_job_only_when_its_kept_files_are_needed)
{
    const char *lines = "{`id`: 1, `command`: `echo 1 >a`, `keep`: [`a`]}\n"
                        "{`id`: 2, `command`: `echo 2 >>a`, `files`: {`a`: {`from`: 1, `path`: "
                        "`a`}}, `keep`: [`a`]}\n"
                        "{`id`: 3, `command`: `echo 3 >a`, `keep`: [`a`]}\n";
    const char *asks = "`command`: `cat b`, `files`: {`b`: {`from`: 2, `path`: `a`}}}\n";
    batch("-p judge --resume log", lines, 0);
    lines = fmt("%s{`id`: 4, %s{`id`: 5, %s", lines, asks, asks);
    json_t *reports = batch("-p judge -j2 --keep-order --resume log", lines, 0);
    same(column(reports, "id"), "1 2 4 5");
    same(field(reports, "3.stdout"), "1\n2\n");
    same(column(batch("-p judge --resume log", lines, 0), "id"), "");
}

Test(batch_files, an_interactor_takes_and_keeps_files)
{
    json_t *reports =
        batch("-p judge",
              "{`id`: 1, `command`: `cat a`, `files`: {`a`: `1`}, `interactor`:"
              " {`command`: `cat - a >log`, `files`: {`a`: `2`}, `keep`: [`log`]}}\n"
              "{`command`: `cat log`, `files`: {`log`: {`from`: 1, `path`: `log`}}}\n",
              0);
    same(field(reports, "1.stdout"), "12");
}

Test(batch_files, the_manuals_example_compiles_runs_and_checks)
{
    need_program("cc");
    need_program("jq");
    write_file("solution.c", "#include <stdio.h>\nint main(void) { puts(\"7\"); }\n");
    prints("sed -n '/^.Ss Compile, run/,/^.Ed/p' \"$SOURCE/man/sbx-batch.1\" |"
           "sed -e '1,/^.Bd/d' -e '$d' -e 's/\\\\e/\\\\/g' | bash -e",
           "compile: ok\nrun: ok\ncheck: ok\n");
}
