/* Rules that apply only in uncommon places or on older kernels, which no other suite reaches. */
#include "base/arena.h"
#include "base/landlock.h"
#include "support/sandbox.h"

SANDBOX_SUITE(coverage);

/* The start of a command line on which sbx takes Landlock to be of an older version. */
static const char *with_abi(int abi)
{
    if (landlock_abi_version() < abi || sh("$PROGRAMS/sabotage abi=1 $T/log true").status != 0)
        skip(fmt("needs Landlock ABI %d and seccomp's listener", abi));
    return fmt("$PROGRAMS/sabotage abi=%d $T/log sbx", abi);
}

Test(coverage, before_landlock_abi_3_a_filter_refuses_truncation)
{
    const char *sbx = fmt("%s -p ci --backend landlock", with_abi(2));
    const char *empty = "perl -e 'use Fcntl; truncate(shift, 0) or sysopen(F, shift, O_TRUNC) "
                        "or warn(\"$!\\n\"), exit 1' $OUTSIDE/file $OUTSIDE/file";
    need_program("perl");
    write_file("../outside/file", "kept\n");
    denied(fmt("%s -- %s", sbx, empty));
    holds("$OUTSIDE/file", "kept\n");
    succeeds(fmt("%s -c 'echo one >own; echo two >own' && %s", sbx, empty));
    holds("own $OUTSIDE/file", "two\n");
}

Test(coverage, before_landlock_abi_9_host_sockets_are_closed_by_other_means)
{
    const char *sbx = with_abi(5);
    const char *listen = "rm -f ../outside/s; umask 0; ./endpoint listen $OUTSIDE/s";
    const char *connect = "-- ./endpoint connect $OUTSIDE/s";
    bring_program("endpoint");
    denied(fmt("%s %s %s", listen, sbx, connect));
    succeeds(fmt("%s %s --allow-socket $OUTSIDE/s %s", listen, sbx, connect));
    denied(fmt("%s %s -p ci --backend landlock %s", listen, sbx, connect));
    denied(fmt("%s %s -p ci --backend landlock --network host %s", listen, sbx, connect));
    refused(
        fmt("%s %s -p ci --backend landlock --allow-socket $OUTSIDE/s %s", listen, sbx, connect),
        "cannot tell one Unix socket from another");
    refused(fmt("%s --backend native --network host -- true", sbx), "abstract Unix sockets");
}

Test(coverage, what_cannot_be_kept_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"--hide /", "hiding / leaves nothing"},
        {"--root /dev/null", "is not a directory"},
        {"--root out", "leads out of a writable directory"},
        {"--cache out/cache", "leads out of a writable directory"},
        {"--tmpfs out", "leads out of a writable directory"},
        {"--program out/program", "leads out of a writable directory"},
        {"--allow-socket out/program", "leads out of a writable directory"},
        {"--pass-listener 127.0.0.1:8080=out/s", "leads out of a writable directory"},
        {"--mount $OUTSIDE:$PWD/missing", "leaves no placeholder"},
        {"--mount $OUTSIDE/program:/mnt/file --tmpfs /mnt/file/below", "lies beneath a file"},
        {"--network none --allow-port 8080", "set network = loopback too"},
    };
    succeeds("cp /bin/true $OUTSIDE/program; ln -s $OUTSIDE out");
    for (size_t i = 0; i < COUNT(cases); i++)
        runs_nothing(cases[i][0], cases[i][1], "");
    refused("sbx -p judge -- out/program", "leads out of a writable directory");
    succeeds("cp $OUTSIDE/program .; sbx -p judge -- ./program");
}

Test(coverage, a_guard_is_not_lifted_by_allow_syscall)
{
    need_landlock();
    runs_nothing("-p ci --backend landlock --allow-syscall shmget", "shmget stays refused", "");
    succeeds("sbx -p ci --backend landlock --allow-syscall keyctl -- true");
}

Test(coverage, bwrap_refuses_to_protect_through_a_link_and_is_not_taken_from_the_project)
{
    need_program("bwrap");
    succeeds("touch real; ln -s real link; mkdir bin; cp $(command -v bwrap) bin");
    runs_nothing("-p ci --backend bwrap --protect link", "cannot keep the link", "");
    succeeds("sbx -p ci --backend bwrap --protect real -- true");
    refused("PATH=$PWD/bin $(command -v sbx) -p ci --backend bwrap -- /bin/true", "no bwrap is on");
}

Test(coverage, a_call_newer_than_the_profile_can_be_allowed_by_name)
{
    const char *call = "perl -e 'syscall(451, -1, 0, 0, 0); print $!{ENOSYS} ? 0 : 1'";
    need_program("perl");
    if (*succeeds(call) == '0')
        skip("this kernel has no cachestat");
    prints(fmt("sbx -- %s", call), "0");
    prints(fmt("sbx --readonly yes --allow-syscall cachestat -- %s", call), "1");
}

Test(coverage, a_script_with_no_first_line_runs_confined_and_a_broken_program_does_not_run)
{
    write_file("script", "echo ran $1; ! touch $2 2>/dev/null\n");
    succeeds("printf '\\0echo ran' >broken; chmod +x script broken");
    prints("sbx -- ./script once $OUTSIDE/file", "ran once\n");
    exits("sbx -- ./broken", 126, "broken");
}

Test(coverage, a_home_with_a_mount_beneath_it_is_read_only_and_whole)
{
    write_file("../script",
               "mkdir ~/disk && mount -t tmpfs -o mode=755 none ~/disk &&\n"
               "echo seen >~/disk/file &&\n"
               "sbx -c 'cat ~/disk/file; ! touch ~/new ~/disk/new' && cd && ls . disk\n");
    assert_lacks(succeeds(fmt("unshare %s bash $T/script", is_root() ? "-m" : "-Urm")), "new");
}

Test(coverage, a_checked_in_policy_needs_trust_to_widen_an_earlier_layer)
{
    /* What the outer file has; then an inner one that widens it, and one that does not. */
    static const char *const cases[][4] = {
        {"limits", "cpuset = 0-1", "cpuset = 0-2", "cpuset = 1"},
        {"security", "seccomp = profile.json", "seccomp = strict", "deny_syscall = bpf"},
        {"filesystem", "read = inner/a/b", "mount = a:c:rw", "mount = a:c"},
    };
    succeeds("mkdir -p .git inner/a/b inner/c");
    write_file("profile.json", "{\"defaultAction\": \"SCMP_ACT_ALLOW\"}");
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("sbx.ini", fmt("[%s]\n%s\n", cases[i][0], cases[i][1]));
        write_file("inner/sbx.ini", fmt("[%s]\n%s\n", cases[i][0], cases[i][2]));
        refused("sbx trust; cd inner; sbx explain", fmt("sbx.ini:2: %s", cases[i][2]));
        write_file("inner/sbx.ini", fmt("[%s]\n%s\n", cases[i][0], cases[i][3]));
        assert_lacks(sh("cd inner; sbx explain").err, "trust");
    }
}

Test(coverage, a_policy_in_the_home_directory_cannot_grant_it)
{
    write_file("../home/sbx.ini", "[filesystem]\nwrite = work\n");
    refused("cd; mkdir work; sbx -- true", "is not trusted");
    succeeds("cd; sbx trust && sbx -- touch work/file && ls work/file");
}

Test(coverage, a_variable_can_only_narrow_the_processors)
{
    need_program("taskset");
    if (sh("taskset -c 0 true && taskset -c 1 true").status != 0)
        skip("needs two processors");
    write_file("one.ini", "[limits]\ncpuset = 0\n");
    write_file("two.ini", "[limits]\ncpuset = 0-1\n");
    prints("SBX_CPUSET=0-1 sbx -p one.ini -- nproc; SBX_CPUSET=1 sbx -p two.ini -- nproc;"
           "sbx -p two.ini -- nproc",
           "1\n1\n2\n");
}

Test(coverage, patterns_that_start_in_different_directories_all_apply)
{
    succeeds("mkdir a b; echo x | tee a/1.key b/2.key b/3.txt");
    prints("sbx --hide 'a/*.key' --hide 'b/*.key' -c 'cat a/* b/* 2>/dev/null; true'", "x\n");
}

Test(coverage, a_stream_cannot_be_aimed_at_the_report_a_policy_or_through_a_link)
{
    write_file("own.ini", "[limits]\ntimeout = 1m\n");
    runs_nothing("-p own.ini --stdout own.ini", "a policy in use", "");
    holds("own.ini", "[limits]\ntimeout = 1m\n");
    refused("sbx --report report --keep-fd 4 -- true 4>report", "the report's");
    succeeds("echo kept >$OUTSIDE/file; ln -s file $OUTSIDE/link");
    runs_nothing("--stdout $OUTSIDE/link", "symbolic link", "");
    holds("$OUTSIDE/file", "kept\n");
    prints("sbx --stdout /dev/fd/3 -- echo through 3>&1 >/dev/null", "through\n");
}

Test(coverage, a_file_that_would_steer_git_is_set_aside_even_from_a_closed_directory)
{
    succeeds("mkdir .git; touch .git/config");
    exits("sbx -w .git -c 'echo /elsewhere >.git/commondir; chmod 500 .git'", 0, "set aside as");
    succeeds("test ! -e .git/commondir");
}

Test(coverage, a_policy_saved_as_utf16_or_with_indented_variables_means_the_same)
{
    need_program("iconv");
    write_file("clean.ini", "[environment]\nenv = A=1\nenv = B=2\nenv_inherit = none\n");
    write_file("indented.ini", "[environment]\nenv =\n  A=1\n  B=2\n  env_inherit = none\n");
    succeeds("iconv -t UTF-16 clean.ini >wide.ini");
    same_policy("-p clean.ini", "-p wide.ini");
    same_policy("-p clean.ini", "-p indented.ini");
}

Test(coverage, a_secret_in_a_closed_directory_stays_hidden_when_the_command_opens_it)
{
    write_file("closed/inner/secret", "text\n");
    const char *reopen = "-c 'chmod 755 closed; cat closed/inner/secret'";
    denied(fmt("chmod 0 closed; sbx --hide closed/inner/secret %s", reopen));
    prints(fmt("chmod 0 closed; sbx %s", reopen), "text\n");
}
