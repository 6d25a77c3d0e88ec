/* Git files that one run leaves behind cost a later run neither files nor time, and quarantine
 * touches only what a run could have made. */
#include "support/sandbox.h"

static void enter(void)
{
    sandbox_enter();
    need_program("git");
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.org\n");
    succeeds("git init -q . && echo one >file && git add . && git commit -qm first");
}

TestSuite(git_planted_files, .init = enter, .fini = harness_leave);

Test(git_planted_files, a_planted_repository_makes_no_directory_temporary)
{
    succeeds("set -e; rm -rf .git; mkdir -p src/{objects,lfs}; echo x >src/HEAD\n"
             "echo 'gitdir: src' >.git; printf '[lfs]\\nstorage=.\\n[core]\\nworktree=..\\n' "
             ">src/config");
    exits("sbx -- mv file src/", 1, "Read-only file system");
    exits("sbx -- mv file src/lfs/", 1, "Read-only file system");
    holds("file", "one\n");
}

Test(git_planted_files, a_link_in_the_lfs_directory_makes_no_directory_temporary)
{
    succeeds("mkdir .git/lfs kept; ln -s ../../kept .git/lfs/tmp");
    succeeds("sbx -- cp file kept/first");
    holds("kept/first", "one\n");
    need_program("bwrap");
    succeeds("sbx --backend bwrap --waive drop_root --home readonly -- cp file kept/second");
    holds("kept/second", "one\n");
}

Test(git_planted_files, a_program_that_the_configuration_names_cannot_be_created)
{
    succeeds("git config core.fsmonitor ./fsm");
    exits("sbx -- touch fsm other", 0, "/fsm, which would steer git; it was set aside");
    succeeds("test ! -e fsm && test -e other");
}

Test(git_planted_files, a_repository_in_an_uninitialised_submodule_needs_the_git_grant)
{
    succeeds("mkdir sub; git config -f .gitmodules submodule.sub.path sub");
    exits("sbx -- git init -q sub", 0, "/sub/.git, which would steer git; it was set aside");
    succeeds("test ! -e sub/.git && sbx -w .git -- git init -q sub && test -d sub/.git");
}

Test(git_planted_files, included_files_share_one_size_limit)
{
    succeeds(
        "truncate -s 9M .git/big; ln -s big .git/same; git config include.path big; sbx -- true");
    succeeds("printf '[include]\\npath = same\\n' >>.git/config");
    refused("sbx -- true", "/same takes git's configuration past 16 MiB in all; shorten or remove");
}

Test(git_planted_files, an_unfit_gitmodules_is_named_and_stops_no_run)
{
    exits("truncate -s 17M .gitmodules; sbx -- true", 0, "restore or remove it");
    exits("mv .gitmodules big; ln -s big .gitmodules; sbx -- true", 0, "restore or remove it");
}

static void kill_a_run_and_make_hooks(void)
{
    succeeds("git config core.hooksPath .githooks; sbx -c 'touch ready; sleep 30' &" UNTIL_READY
             "kill -KILL $!; wait; mkdir .githooks");
}

Test(git_planted_files, a_killed_run_is_recovered_only_in_its_own_project_and_once)
{
    kill_a_run_and_make_hooks();
    prints("cd $OUTSIDE; sbx -- true 2>&1; test -d ../project/.githooks", "");
    exits("sbx -- true", 0, "appeared during or after an earlier run");
    prints("mkdir .githooks && sbx -- true 2>&1 && test -d .githooks", "");
}

Test(git_planted_files, the_record_of_a_killed_run_expires)
{
    kill_a_run_and_make_hooks();
    prints("set -e; d=${XDG_STATE_HOME:-~/.local/state}/sbx/quarantine-1\n"
           "touch -d '31 days ago' $d/*; sbx -- true 2>&1; test -d .githooks; ls $d",
           "");
}

Test(git_planted_files, a_link_that_the_user_puts_above_the_project_is_not_renamed)
{
    succeeds("mkdir $OUTSIDE/a; git clone -q . $OUTSIDE/a/r; git -C $OUTSIDE/a/r config "
             "core.hooksPath hooks");
    exits("cd $OUTSIDE/a/r; sbx -c 'mkdir hooks; touch ready; until [ -e go ]; do sleep 0.01; "
          "done' &" UNTIL_READY "mv $OUTSIDE/{a,b}; ln -s b $OUTSIDE/a; touch go; wait $!",
          0, "cannot be set aside");
    succeeds("test -L $OUTSIDE/a");
}

Test(git_planted_files, a_failed_stash_gets_a_cause_and_a_fix_that_works)
{
    exits("echo two >file; sbx -- git stash", 1, "pass -w .git");
    prints("sbx -w .git -- git stash -q 2>&1; git show stash:file", "two\n");
}

Test(git_planted_files, a_failed_commit_gets_a_fix_that_works)
{
    exits("echo two >file; sbx -- git commit -qam second", 128, "write = .git");
    prints("sbx -w .git -- git commit -qam second 2>&1; git show HEAD:file", "two\n");
}

Test(git_planted_files, a_worktree_can_commit_in_an_overlay_on_its_git_file)
{
    succeeds("git worktree add -q ../tree");
    prints(
        "cd ../tree; sbx -q --overlay . --overlay .git -c 'git commit -q --allow-empty -m inside; "
        "git log -1 --format=%s'; git log -1 --format=%s",
        "inside\nfirst\n");
    exits("cd ../tree; sbx --overlay . --overlay .git -- touch ../project/.git/hooks/x", 1,
          "Read-only file system");
}
