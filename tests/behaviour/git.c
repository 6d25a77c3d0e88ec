/* Git inside a sandbox, with and without `write = .git`. */
#include "support/sandbox.h"

#include <unistd.h>

static void enter(void)
{
    sandbox_enter();
    need_program("git");
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.org\n"
                                     "[protocol \"file\"]\nallow = always\n");
    succeeds("git init -q . && echo one >file && git add file && git commit -qm first");
}

TestSuite(git, .init = enter, .fini = harness_leave);

#define COMMIT " -- git commit -q --allow-empty -m inside"
#define LAST "git log -1 --format=%s"

Test(git, a_commit_needs_the_grant)
{
    prints("sbx -- " LAST, "first\n");
    denied("sbx" COMMIT);
    prints("sbx -w .git" COMMIT " && " LAST, "inside\n");
    succeeds("sbx -w .git -c 'git checkout -qb topic && git tag v1 && git gc -q' && git fsck");
}

Test(git, hooks_and_config_stay_protected)
{
    denied("sbx -w .git -- touch .git/hooks/pre-commit");
    denied("sbx -w .git -- git config core.pager cat");
    denied("sbx -w .git -- mv .git/hooks .git/old");
    denied("sbx -w .git -- mv .git old");
    succeeds("sbx -w .git -- touch .git/other");
}

Test(git, a_new_file_that_would_steer_git_is_set_aside)
{
    const char *names[] = {"commondir", "config.worktree", "hooks"};
    succeeds("rm -rf .git/hooks");
    for (size_t i = 0; i < 3; i++) {
        exits(fmt("sbx -q -w .git -c 'echo text >.git/%s'", names[i]), 0, "set aside");
        prints(fmt("test ! -e .git/%s && cat .git/%s.set-aside-*", names[i], names[i]), "text\n");
    }
}

Test(git, a_commit_works_in_a_worktree_whose_repository_is_elsewhere)
{
    succeeds("git worktree add -q ../tree");
    cr_assert_eq(chdir("../tree"), 0);
    denied("sbx" COMMIT);
    prints("sbx -w .git" COMMIT " && " LAST, "inside\n");
    const char *kept[] = {".git", "../project/file", "../project/.git/config",
                          "../project/.git/hooks/pre-commit",
                          "../project/.git/worktrees/tree/commondir"};
    for (size_t i = 0; i < 5; i++)
        denied(fmt("sbx -w .git -c 'echo >>%s'", kept[i]));
}

Test(git, a_commit_works_in_a_submodule_from_above_and_from_within)
{
    succeeds("git clone -q . ../outside/lib && git submodule -q add $OUTSIDE/lib libs/one");
    succeeds("sbx -w .git -C libs/one" COMMIT);
    denied("sbx -w .git -- touch .git/modules/libs/one/hooks/pre-commit");
    succeeds("cd libs/one && sbx -w .git" COMMIT);
    denied("cd libs/one && sbx -w .git -- git config core.pager cat");
    denied("cd libs/one && sbx -w .git -- touch ../../.git/other");
    succeeds("sbx -w .git -- mv .git/modules/libs/one/{HEAD,away}");
    denied("sbx -w .git -c 'echo >>.git/modules/libs/one/config'");
}

Test(git, a_submodule_deeper_than_the_search_goes_is_protected_whole)
{
    const char *deep = succeeds("printf .git/modules; printf /d%.0s {1..33}");
    write_file(fmt("%s/config", deep), "");
    denied(fmt("sbx -w .git -c 'echo >>%s/config'", deep));
    succeeds("sbx -w .git -- touch .git/modules/d/other");
}

Test(git, a_git_file_opens_no_repository_that_does_not_name_it_back)
{
    succeeds("git worktree add -q ../tree && cp ../tree/.git ../outside/.git");
    exits("cd ../outside; sbx -w .git -- touch ../project/.git/other", 1, "names it back");
    succeeds("cd ../tree; sbx -w .git -- touch ../project/.git/other");
}

Test(git, links_that_a_run_left_do_not_stall_the_next)
{
    succeeds("sbx -w .git -c 'mkdir .git/modules; for n in a b c; do ln -s .. .git/modules/$n; "
             "done'");
    prints("sbx -w .git" COMMIT " && " LAST, "inside\n");
}

Test(git, no_mask_or_placeholder_shows_in_the_status)
{
    prints("sbx --hide '**/.env' --hide absent --protect missing -- git status --porcelain", "");
    prints("git status --porcelain --ignored", "");
}

Test(git, a_hidden_tracked_file_is_never_committed_emptied)
{
    sh("sbx -w .git --hide file -- git commit -qam emptied");
    prints("git show HEAD:file", "one\n");
    prints("echo two >file; sbx -w .git -- git commit -qam second; git show HEAD:file", "two\n");
}

Test(git, closing_a_directory_in_one_run_does_not_unprotect_it_for_the_next)
{
    succeeds("git init -q --bare .git/modules/part");
    static const char *const closed[] = {"0 .git/modules", "400 .git/modules", "100 .git/modules",
                                         "0 .git/modules/part"};
    for (size_t i = 0; i < sizeof closed / sizeof *closed; i++) {
        succeeds(fmt("sbx -w .git -- chmod %s", closed[i]));
        denied("sbx -w .git -c 'cd .git; chmod 755 modules modules/part;"
               "touch modules/part/hooks/post-checkout'");
        succeeds("chmod 755 .git/modules .git/modules/part");
    }
}
