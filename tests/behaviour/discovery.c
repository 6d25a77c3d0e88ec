/* Which sbx.ini files apply, and where the project directory then is. */
#include "support/sandbox.h"

#include <unistd.h>

SUITE(discovery);

static void make_repository(void)
{
    succeeds("mkdir -p .git a/b");
    write_file("sbx.ini", "[limits]\ntimeout = 9m\nfile_size = 9M\n");
    write_file("a/sbx.ini", "[limits]\ntimeout = 5m\n");
}

Test(discovery, files_apply_from_the_top_of_the_repository_down)
{
    make_repository();
    write_file("../sbx.ini", "not a policy\n");
    assert_contains(policy_of(""), "timeout = 9m\n");
    cr_assert_eq(chdir("a/b"), 0);
    assert_contains(policy_of(""), "timeout = 5m\n");
    assert_contains(policy_of(""), "file_size = 9M\n");
}

Test(discovery, outside_a_repository_only_the_current_directory_counts)
{
    make_repository();
    if (sh("cd .. && git rev-parse").status == 0)
        skip("the tests' directory is inside a repository");
    succeeds("rmdir .git");
    cr_assert_eq(chdir("a"), 0);
    assert_contains(policy_of(""), "timeout = 5m\n");
    assert_lacks(policy_of(""), "file_size");
}

Test(discovery, a_worktrees_git_file_and_mercurial_mark_the_top_too)
{
    make_repository();
    cr_assert_eq(chdir("a"), 0);
    succeeds("rmdir ../.git; echo 'gitdir: elsewhere' >../.git");
    assert_contains(policy_of(""), "file_size = 9M\n");
    succeeds("rm ../.git; mkdir ../.hg");
    assert_contains(policy_of(""), "file_size = 9M\n");
}

Test(discovery, the_project_is_where_the_outermost_file_is)
{
    need_namespaces();
    make_repository();
    succeeds("cd a/b && sbx -- touch ../../made");
    succeeds("rm made sbx.ini");
    denied("cd a/b && sbx -- touch ../../made");
    succeeds("cd a/b && sbx -- touch ../made");
}

Test(discovery, a_named_file_or_a_flag_turns_it_off_but_a_preset_does_not)
{
    make_repository();
    write_file("other.ini", "");
    assert_contains(policy_of("-p c"), "timeout = 9m\n");
    assert_lacks(policy_of("-p other.ini"), "timeout");
    assert_lacks(policy_of("--discover no"), "timeout");
    assert_lacks(policy_of("-p judge"), "timeout = 9m");
}

Test(discovery, an_outer_file_can_shut_out_deeper_ones)
{
    make_repository();
    write_file("sbx.ini", "[sandbox]\ndiscover = no\n[limits]\ntimeout = 9m\n");
    cr_assert_eq(chdir("a"), 0);
    assert_contains(policy_of(""), "timeout = 9m\n");
}

Test(discovery, a_strangers_file_is_refused)
{
    need_root();
    make_repository();
    succeeds("chown 4242 sbx.ini");
    refused("sbx explain", "belongs to user 4242");
    succeeds("sbx explain -p sbx.ini");
    succeeds("chown 4242 . && sbx explain");
}

Test(discovery, what_is_no_file_is_refused_without_blocking)
{
    refused("mkfifo sbx.ini; sbx -- true", "not a regular file");
    refused("rm sbx.ini; mkdir sbx.ini; sbx -- true", "is a directory");
    refused("rmdir sbx.ini; ln -s gone sbx.ini; sbx -- true", "cannot read sbx.ini");
}
