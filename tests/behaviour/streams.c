/* Standard streams and other descriptors, when there is no terminal. */
#include "support/sandbox.h"

SANDBOX_SUITE(streams);

Test(streams, a_pipeline_flows_through_in_both_directions)
{
    succeeds("head -c 4M /dev/urandom >data; cat data | sbx -- cat | sbx -- cat | cmp - data");
    prints("coproc sbx -- sed -u s/^/got:/\n"
           "for w in a b; do echo $w >&${COPROC[1]}; read -u ${COPROC[0]} r; echo $r; done",
           "got:a\ngot:b\n");
}

Test(streams, a_closed_pipe_ends_the_command_quietly)
{
    prints("{ sbx -- yes | head -n 1; echo ${PIPESTATUS[0]}; } 2>&1", "y\n141\n");
}

Test(streams, output_and_error_stay_separate)
{
    succeeds("sbx -c 'echo out; echo err >&2' >$T/o 2>$T/e");
    holds("$T/o", "out\n");
    holds("$T/e", "err\n");
}

Test(streams, input_that_the_command_leaves_is_there_for_the_next_reader)
{
    prints("seq 3 | { sbx -c 'read x'; cat; }", "2\n3\n");
    prints("seq 3 >$T/in; { read x; sbx -c 'read x; echo $x'; cat; } <$T/in", "2\n3\n");
}

Test(streams, appending_keeps_what_was_there)
{
    prints(
        "echo a >$T/log; sbx -- echo b >>$T/log; { sbx -- echo c; echo d; } >>$T/log; cat $T/log",
        "a\nb\nc\nd\n");
}

Test(streams, the_names_under_dev_open_for_pipes_and_files)
{
    const char *copy = "sbx -c 'cat /dev/stdin >/dev/stdout && : >/dev/stderr'";
    prints(fmt("echo pipe | %s 2>&1 | cat", copy), "pipe\n");
    prints(fmt("umask 077; echo file >$T/in; %s <$T/in >$T/o 2>$T/e; cat $T/o $T/e", copy),
           "file\n");
}

Test(streams, flags_open_host_files_that_the_command_cannot_see)
{
    succeeds("echo text >$OUTSIDE/in; echo 'old and longer' >$OUTSIDE/out");
    prints("sbx --hide $OUTSIDE --stdin $OUTSIDE/in --stdout $OUTSIDE/out --stderr $OUTSIDE/err"
           " -c 'cat; echo oops >&2' 2>&1",
           "");
    holds("$OUTSIDE/out", "text\n");
    holds("$OUTSIDE/err", "oops\n");
    prints("sbx --stdout /dev/null -- echo gone", "");
}

Test(streams, the_same_name_twice_shares_one_open_file)
{
    succeeds("sbx --stdout log --stderr log -c 'echo a; echo b >&2; echo c'");
    holds("log", "a\nb\nc\n");
}

Test(streams, a_refused_run_loses_no_file)
{
    write_file("out", "kept\n");
    runs_nothing("--stdout out --stdin missing", "missing", "");
    runs_nothing("--stdout out --stderr missing/err", "missing/err", "");
    runs_nothing("--stdout out --read missing", "missing", "");
    runs_nothing("--stdout out --stdin out", "out", "");
    holds("out", "kept\n");
}

Test(streams, a_directory_is_refused)
{
    refused("sbx -- true <$OUTSIDE", "directory");
    runs_nothing("--stdin $OUTSIDE", "directory", "");
    runs_nothing("--stdout $OUTSIDE", "directory", "");
}

Test(streams, an_input_file_cannot_be_reopened_for_writing)
{
    succeeds("echo kept >$OUTSIDE/in; chmod 666 $OUTSIDE/in");
    sh("sbx -c 'echo x >/proc/self/fd/0' <$OUTSIDE/in");
    sh("sbx --stdin $OUTSIDE/in -c 'echo x >/proc/self/fd/0; chmod 600 /proc/self/fd/0'");
    prints("cat $OUTSIDE/in; stat -c %a $OUTSIDE/in", "kept\n666\n");
    prints("sh -c 'echo x >/proc/self/fd/0' <$OUTSIDE/in; cat $OUTSIDE/in", "x\n");
}

Test(streams, a_link_or_fifo_left_by_a_run_is_not_followed_or_waited_for)
{
    write_file("../outside/f", "kept\n");
    succeeds("sbx -c 'ln -s ../outside/f link; ln -s ../outside dir; mkfifo fifo'");
    const char *flags[] = {"--stdout", "--stderr", "--report", "--stdin"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        sh(fmt("sbx %s fifo -- true", flags[i]));
        assert_lacks(sh(fmt("sbx %s link -c 'cat; echo x >&2'", flags[i])).out, "kept");
        assert_lacks(sh(fmt("sbx %s dir/f -c 'cat; echo x >&2'", flags[i])).out, "kept");
        holds("$OUTSIDE/f", "kept\n");
    }
}

Test(streams, only_kept_descriptors_are_passed_in)
{
    prints("sbx -c 'ls /proc/$$/fd; true' 5</dev/null 200</dev/null", "0\n1\n2\n");
    prints("sbx --keep-fd 3 --keep-fd 7 -c 'ls /proc/$$/fd; cat <&3 >&7' 3<<<text 5<&0 7>../7"
           " && cat ../7",
           "0\n1\n2\n3\n7\ntext\n");
    runs_nothing("--keep-fd 9", "--keep-fd", "9");
    runs_nothing("--keep-fd 3", "--keep-fd", "3");
}

Test(streams, closed_standard_streams_do_no_harm)
{
    exits("sbx --report $T/r -c 'echo forged; echo forged >&2; exit 3' <&- >&- 2>&-", 3, "");
    cr_assert_str_eq(field(parse_json(read_file("../r")), "exit_code"), "3");
}

Test(streams, the_command_cannot_read_or_change_the_mode_of_its_output_file)
{
    const char *script = "-c 'chmod 666 /dev/stdout; timeout 1 head -n 1 </dev/stdout >&2'";
    write_file("../outside/log", "earlier\n");
    assert_lacks(sh(fmt("sbx %s >>$OUTSIDE/log", script)).err, "earlier");
    prints("stat -c %a $OUTSIDE/log", "644\n");
    assert_contains(sh(fmt("sh %s >>$OUTSIDE/log", script)).err, "earlier");
    prints("stat -c %a $OUTSIDE/log", "666\n");
}

Test(streams, a_link_left_in_the_project_leads_to_nothing_hidden_or_protected)
{
    write_file(".git/config", "kept\n");
    succeeds("echo secret >.env; ln -s .env in; ln -s .git out");
    refused("sbx --hide .env --stdin in -- cat", "symbolic link");
    prints("sbx --stdin in -- cat", "secret\n");
    refused("sbx --stdout out/config -- echo changed", "symbolic link");
    holds(".git/config", "kept\n");
}

Test(streams, a_dash_is_not_taken_for_a_file_name)
{
    runs_nothing("--stdout -", "--stdout", "./-");
}

Test(streams, a_process_substitution_of_the_caller_gets_a_hint)
{
    exits("sbx -- cat <(echo text)", 1, "--keep-fd 63");
    prints("sbx --keep-fd 63 -- cat <(echo text)", "text\n");
}
