/* The command line: verbs, flags, exit statuses and mistakes in them. */
#include "support/sandbox.h"

SANDBOX_SUITE(cli);
SUITE(usage);

Test(cli, an_uneventful_run_prints_nothing_of_its_own)
{
    prints("sbx -- echo hello 2>&1", "hello\n");
}

Test(cli, run_needs_no_dashes_and_leaves_the_commands_flags_alone)
{
    prints("sbx run echo -t --help", "-t --help\n");
    prints("sbx run -t 60 echo -w", "-w\n");
    prints("sbx run -- echo -- x", "-- x\n");
}

Test(cli, c_runs_a_shell_string)
{
    prints("sbx -c 'echo $((6 * 7)) | cat'", "42\n");
}

Test(cli, arguments_arrive_unchanged)
{
    prints("sbx -- printf '[%s]' '' 'a b' '$HOME' '*' $'\\xff\\n'", "[][a b][$HOME][*][\xff\n]");
}

Test(cli, the_commands_exit_status_is_passed_on)
{
    for (const int *status = (const int[]){1, 42, 124, 125, 137, 255, 0}; *status; status++)
        cr_assert_eq(sh(fmt("sbx -c 'exit %d'", *status)).status, *status);
}

Test(cli, a_missing_command_is_127)
{
    exits("sbx -- no-such-command", 127, "no-such-command");
    exits("sbx -- ./no-such-file", 127, "no-such-file");
}

Test(cli, a_command_that_cannot_be_executed_is_126)
{
    write_file("script", "#!/bin/sh\necho ran\n");
    exits("sbx -- ./script", 126, "script");
    exits("mkdir folder; sbx -- ./folder", 126, "folder");
    prints("chmod +x script; sbx -- ./script", "ran\n");
}

Test(cli, the_command_is_found_on_the_sandboxes_path)
{
    write_file("../outside/tool", "#!/bin/sh\necho found\n");
    prints("chmod +x $OUTSIDE/tool; sbx --mount $OUTSIDE:/tmp/bin -e PATH=/tmp/bin -- tool",
           "found\n");
    exits("PATH=$PATH:$OUTSIDE sbx -e PATH=/usr/bin -- tool", 127, "tool");
}

Test(cli, workdir_is_the_current_directory_unless_set)
{
    prints("sbx -- pwd", succeeds("pwd"));
    prints("sbx -C sub -- pwd", succeeds("mkdir sub; cd sub; pwd"));
    prints("sbx --workdir /usr -- pwd", "/usr\n");
    runs_nothing("-C nowhere", "nowhere", "");
}

Test(cli, hostname_is_private_and_resolves)
{
    const char *host = succeeds("uname -n");
    prints("sbx -- uname -n", "sandbox\n");
    prints("sbx --hostname box-7 -- uname -n", "box-7\n");
    succeeds("sbx -- getent hosts sandbox && sbx --hostname box-7 -- getent hosts box-7");
    prints("uname -n", host);
}

Test(cli, user_is_the_caller_unless_set)
{
    prints("sbx -c 'id -u; id -g; whoami'", succeeds("id -u; id -g; whoami"));
    prints("sbx --user 1234:5678 -c 'id -u; id -g'", "1234\n5678\n");
    prints("sbx --user nobody -- id -u", succeeds("id -u nobody"));
    prints("sbx --user 0 -- id -u", "0\n");
    succeeds("sbx --user 1234 -- whoami");
    runs_nothing("--user no-such-user", "no-such-user", "");
}

Test(cli, files_made_under_any_user_belong_to_the_caller)
{
    prints("sbx --user 1234:5678 -- touch made && stat -c %u made", succeeds("id -u"));
}

Test(cli, the_umask_is_the_callers)
{
    prints("umask 027; sbx -c umask", "0027\n");
    prints("umask 077; sbx -c 'whoami >/dev/null && umask'", "0077\n");
}

Test(cli, verbose_shows_steps_and_quiet_hides_notices)
{
    cr_assert_str_not_empty(succeeds("sbx -v -- true 2>&1"));
    assert_contains(succeeds("cd; sbx -- true 2>&1"), "sbx: ");
    prints("cd; sbx -q -- true 2>&1", "");
}

Test(cli, a_waived_guarantee_is_still_enforced_where_it_can_be)
{
    prints("sbx --waive private_pids --waive network -- readlink /proc/self/ns/pid |"
           " grep -cvxF \"$(readlink /proc/self/ns/pid)\"",
           "1\n");
}

Test(cli, without_namespaces_it_refuses_rather_than_run_unconfined)
{
    const char *cramped = "unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces || exit 9;"
                          " exec sbx --backend native -- touch ran'";
    struct result result = sh(cramped);
    if (result.status == 9)
        skip("a user namespace cannot set its own limits here");
    cr_assert_eq(result.status, 125, "%s", result.err);
    assert_contains(result.err, "namespace");
    succeeds("test ! -e ran");
}

Test(usage, help_and_version_go_to_standard_output)
{
    const char *help = succeeds("sbx --help");
    const char *words[] = {"explain", "check", "--policy", "--timeout", "--file-size", "--report"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        assert_contains(help, words[i]);
    succeeds("sbx --version | grep -E '^sbx [0-9]+[.][0-9]+'");
}

Test(usage, a_command_without_dashes_is_shown_the_right_form)
{
    refused("sbx make", "sbx -- make");
}

Test(usage, a_missing_command_is_refused)
{
    refused("sbx", "sbx");
    refused("sbx --", "command");
    refused("sbx run -t 5", "command");
    refused("sbx -c true -- true", "-c");
}

Test(usage, an_unknown_flag_is_refused_with_the_nearest)
{
    runs_nothing("--timeuot 5", "timeuot", "--timeout");
    runs_nothing("-Z", "-Z", "");
}

Test(usage, flags_are_never_abbreviated)
{
    runs_nothing("--timeo 5", "--timeo", "");
    runs_nothing("--summ", "--summ", "");
}

Test(usage, an_empty_or_missing_value_is_refused)
{
    const char *flags[] = {"write", "read",   "hide",   "timeout", "policy",
                           "env",   "report", "stdout", "workdir", "network"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        runs_nothing(fmt("--%s ''", flags[i]), flags[i], "empty");
        runs_nothing(fmt("--%s=", flags[i]), flags[i], "empty");
        refused(fmt("sbx --%s", flags[i]), flags[i]);
    }
}

Test(usage, a_wrong_value_names_its_flag)
{
    runs_nothing("--network lopback", "--network", "loopback");
    runs_nothing("--timeout soon", "--timeout", "soon");
    runs_nothing("--timeout -5", "--timeout", "");
    runs_nothing("--open-files 1.5", "--open-files", "");
    runs_nothing("--home full", "--home", "scratch");
    runs_nothing("--waive everythin", "--waive", "everythin");
    runs_nothing("--read nowhere", "--read", "nowhere");
    runs_nothing("--mount /usr", "--mount", "");
    runs_nothing("--hostname $'a\\nb'", "--hostname", "");
    runs_nothing("--keep-fd three", "--keep-fd", "");
    runs_nothing("-p no-such-preset", "no-such-preset", "");
    refused("sbx explain --format yaml", "yaml");
}

Test(usage, short_flags_mean_their_long_forms)
{
    same_policy("-r /usr -w $OUTSIDE -e A=b -t 5 -C /usr",
                "--read /usr --write=$OUTSIDE --env A=b --timeout=5s --workdir /usr");
}

Test(usage, a_message_cannot_carry_terminal_controls)
{
    struct result result = sh("sbx --read $'\\e[2Jgone' -- true");
    cr_assert_eq(result.status, 125);
    assert_contains(result.err, "gone");
    assert_lacks(result.err, "\033");
}

Test(cli, shell_syntax_in_place_of_a_program_gets_a_fix_that_works)
{
    need_namespaces();
    exits("sbx -- FOO=/a env", 127, "pass -e ");
    prints("sbx -e FOO=/a -- printenv FOO", "/a\n");
    exits("sbx -- 'ls -d /'", 127, "write sbx -c 'ls -d /'");
    prints("sbx -c 'ls -d /'", "/\n");
}
