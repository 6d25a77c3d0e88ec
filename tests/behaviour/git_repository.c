/* A git repository is one thing, wherever its parts are: git can read it from anywhere in it, and
 * every file that git on the host would obey is protected. */
#include "support/sandbox.h"

#include <string.h>

static void enter(void)
{
    sandbox_enter();
    need_program("git");
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.org\n"
                                     "[protocol \"file\"]\nallow = always\n"
                                     "[init]\ndefaultBranch = main\n");
    succeeds("git init -q . && mkdir pkg && echo one | tee file >pkg/file && git add . && "
             "git commit -qm first");
}

TestSuite(git_repository, .init = enter, .fini = harness_leave);

/* Runs a script once for each back end that mounts. */
static void on_each_backend(const char *script, const char *output)
{
    static const char *const backends[] = {"native", "bwrap --waive drop_root"};
    for (size_t i = 0; i < 2; i++) {
        if (i > 0 && sh("command -v bwrap").status != 0)
            break;
        prints(fmt("exec 2>&1; sbx() { local s=0; command sbx --backend %s \"$@\" 2> >(sed "
                   "'/^sbx: waived/d') || s=$?; wait $!; return $s; }\n%s",
                   backends[i], script),
               output);
    }
}

/* The command cannot write `path`, though it can write the file `control`. */
static void is_read_only(const char *options, const char *path, const char *control)
{
    exits(fmt("sbx %s -- tee -a %s", options, path), 1, "Read-only file system");
    succeeds(fmt("sbx %s -- tee -a %s", options, control));
}

static void is_set_aside(const char *options, const char *script, const char *path)
{
    exits(fmt("sbx %s -c '%s'", options, script), 0, "it was set aside");
    succeeds(fmt("test ! -e %s && ls -d %s.set-aside-*", path, path));
}

#define IN_TMP "top=$(mktemp -d /tmp/sbx-test-XXXXXX); trap 'rm -rf $top' EXIT\n"

Test(git_repository, a_stash_in_a_worktree_fails_and_keeps_the_edit)
{
    const char *places[] = {"~/r", "~/.r"};
    for (size_t i = 0; i < 2; i++) {
        succeeds(fmt("git clone -q . %s && git -C %s worktree add -q $T/tree%zu", places[i],
                     places[i], i));
        on_each_backend(
            fmt("cd $T/tree%zu; echo edit >file; sbx -- git stash -q >/dev/null || echo "
                "failed; cat file; (! sbx -- git tag v1) | grep -o 'Read-only file system'",
                i),
            "failed\nedit\nRead-only file system\n");
        prints(fmt("cd $T/tree%zu; sbx -w .git -- git stash -q; git show stash:file", i), "edit\n");
    }
}

Test(git_repository, git_reads_from_a_subdirectory_worktree_or_submodule_in_home_or_tmp)
{
    const char *script =
        "git clone -q $T/project $top/r; cd $top/r; git worktree add -q $top/tree\n"
        "git submodule -q add $T/project lib; git commit -qm lib\n"
        "for d in r/pkg tree tree/pkg r/lib r/lib/pkg; do\n"
        "  cd $top/$d; echo two >file; sbx -- git status --short .; git checkout -q file\n"
        "done; cd; rm -rf $top";
    const char *status = " M file\n M file\n M file\n M file\n M file\n";
    on_each_backend(fmt("top=~/work\n%s", script), status);
    on_each_backend(fmt("top=~/.work\n%s", script), status);
    on_each_backend(fmt(IN_TMP "%s", script), status);
    on_each_backend(IN_TMP "git clone -q . $top; cd $top/pkg; sbx -- git ls-files", "file\n");
}

Test(git_repository, git_reads_a_repository_whose_top_is_the_home_directory)
{
    succeeds("cd; git init -q .; mkdir p; echo one >p/file; git add p; git commit -qm dotfiles");
    on_each_backend("cd ~/p; sbx -- git log --format=%s; "
                    "(! sbx -- git tag v1) | grep -o 'Read-only file system'",
                    "dotfiles\nRead-only file system\n");
}

Test(git_repository, a_repository_in_tmp_shows_no_more_than_the_policy_would_elsewhere)
{
    prints(IN_TMP "git clone -q . $top/r; mkdir $top/other; cd $top/r/pkg\n"
                  "sbx -- ls .. $top | grep -v :; sbx --root system -- ls ..\n"
                  "(! sbx --hide ../file -- cat ../file 2>&1); (! sbx -- touch ../file 2>&1)\n"
                  "echo \"gitdir: $top/r/.git\" >$top/other/.git; cd $top/other; sbx -- ls $top",
           "file\npkg\n\nr\npkg\ncat: ../file: Permission denied\n"
           "touch: cannot touch '../file': Read-only file system\nother\n");
}

Test(git_repository, git_reads_files_kept_in_lfs)
{
    need_program("git-lfs");
    succeeds("git lfs install --local && echo '*.bin filter=lfs' >.gitattributes && echo one "
             ">pkg/a.bin && "
             "git add . && git commit -qm large && git worktree add -q ../tree");
    const char *stored = succeeds("find .git/lfs/objects");
    on_each_backend("for d in project project/pkg tree; do cd $T/$d; f=$(git ls-files '*.bin')\n"
                    "  touch -d @$RANDOM $f; sbx -- git status --short\n"
                    "  echo two >$f; sbx -- git diff --name-only; echo one >$f\n"
                    "done",
                    "pkg/a.bin\npkg/a.bin\npkg/a.bin\n");
    prints("find .git/lfs/objects", stored);
    prints("touch pkg/a.bin; sbx session open s && sbx session exec s -- git status --short; "
           "sbx session close s",
           "");
}

#define CONFIG_WARNING "/.git/config, which is protected"

Test(git_repository, a_setting_that_git_could_not_save_is_named)
{
    succeeds(
        "git clone -q --bare . ../outside/r && git remote add origin $OUTSIDE/r && git fetch -q");
    exits("sbx -q -w .git -- git checkout -b f origin/main", 0, CONFIG_WARNING);
    exits("sbx -w .git -w $OUTSIDE/r -- git push -u origin f", 0, CONFIG_WARNING);
    assert_contains(
        succeeds("echo '{\"command\": [\"git\", \"branch\", \"g\", \"origin/main\"]}' | "
                 "sbx batch -w .git"),
        CONFIG_WARNING);
    exits("sbx session open s -w .git; sbx session exec s -- git branch h origin/main; "
          "sbx session close s",
          0, CONFIG_WARNING);
    prints("sbx -w .git -w .git/config -- git checkout -qb i origin/main 2>&1; "
           "git config branch.i.remote",
           "origin\n");
}

Test(git_repository, a_protected_file_that_a_checkout_left_behind_is_named)
{
    const char *formats[] = {"sha1 2", "sha1 4", "sha256 3"};
    for (size_t i = 0; i < 3; i++) {
        succeeds(
            fmt("set -- %s; rm -rf .git .vscode; git init -q --object-format=$1\n"
                "git config index.version $2; mkdir .vscode; echo 1 | tee .vscode/{a,b,same}\n"
                "git add .; git commit -qm one; git checkout -qb other\n"
                "echo 2 | tee .vscode/{a,c}; git rm -q .vscode/b; git add .; "
                "git commit -qm two; git checkout -q main; git update-index --skip-worktree file",
                formats[i]));
        struct result result = sh("sbx -w .git -- git checkout -q other");
        for (const char *name = "abc"; *name; name++)
            assert_contains(result.err, fmt("/project/.vscode/%c", *name));
        assert_lacks(result.err, "/same");
    }
}

Test(git_repository, ordinary_work_draws_no_warning)
{
    succeeds("mkdir .vscode .githooks; echo 1 | tee .vscode/a .githooks/a .env; git add .; "
             "git commit -qm more; git config core.hooksPath .githooks");
    on_each_backend("echo $RANDOM | tee -a .vscode/a >>file; sbx -w .git -- git commit -qam edit\n"
                    "sbx -w .git -c 'git checkout -q --detach; git checkout -q main; git gc -q'\n"
                    "sbx -p agent -- git log -0; sbx -p agent -- false || true",
                    "");
}

Test(git_repository, a_hidden_tracked_file_is_named_with_a_fix_that_works)
{
    succeeds("echo secret >.env; git add .env; git commit -qm env; echo two >file");
    const char *fix = "git update-index --skip-worktree ";
    exits("sbx -p agent -- git diff", 128, fix);
    exits("sbx session open s -p agent; (! sbx session exec s -- git diff); sbx session close s", 0,
          fix);
    struct result result = sh("sbx -p agent -w .git -- git commit -qam second");
    assert_contains(result.err, fix);
    succeeds(strstr(result.err, fix));
    prints("sbx -p agent -w .git -- git commit -qam second 2>&1; git show HEAD:file HEAD:.env",
           "two\nsecret\n");
}

Test(git_repository, hooks_that_links_lead_to_are_protected)
{
    succeeds("touch pkg/check; ln -s ../../pkg/check .git/hooks/pre-commit; "
             "ln -s ../../absent .git/hooks/pre-push");
    is_read_only("", "pkg/check", "pkg/file");
    exits("sbx -- mv pkg old", 1, "busy");
    is_set_aside("", "touch absent", "absent");
    succeeds("mv .git/hooks hooks; ln -s ../hooks .git/hooks");
    is_read_only("", "hooks/post-commit", "file");
}

Test(git_repository, a_separate_git_directory_is_protected_as_dot_git_is)
{
    succeeds("git init -q --separate-git-dir .repo");
    is_read_only("", ".repo/HEAD", "file");
    is_read_only("-w .git", ".repo/config", ".repo/other");
    is_read_only("-w .repo", ".repo/hooks/pre-commit", ".repo/other");
    prints("sbx -w .git -- git commit -q --allow-empty -m inside 2>&1", "");
}

Test(git_repository, files_that_the_configuration_names_are_protected)
{
    succeeds("mkdir hooks conf; touch conf/{second,clean,free}; git config core.hooksPath hooks; "
             "git config include.path ../conf/first; git config filter.x.clean './conf/clean -v'; "
             "git config -f conf/first includeIf.onbranch:other.path second; "
             "git config -f conf/second include.path first; "
             "git config -f .git/config.worktree include.path ../local");
    on_each_backend("for f in hooks/pre-commit conf/{first,second,clean}; do\n"
                    "  (! sbx -- touch $f) | grep -c 'Read-only file system'\n"
                    "done; sbx -- touch conf/free",
                    "1\n1\n1\n1\n");
    is_set_aside("", "touch local", "local");
    succeeds("sbx -w hooks -- touch hooks/pre-commit");
    write_file("sbx.ini", "[filesystem]\nwrite = hooks\n");
    refused("sbx -- true", "not trusted");
}

Test(git_repository, hooks_in_the_top_directory_leave_its_other_files_writable)
{
    succeeds("git config core.hooksPath .; touch pre-commit");
    is_read_only("", "pre-commit", "file");
    is_set_aside("", "touch pre-push", "pre-push");
}

Test(git_repository, a_link_that_a_run_puts_on_the_way_to_the_hooks_is_set_aside)
{
    succeeds("git config core.hooksPath tools/hooks");
    is_set_aside("", "mkdir pkg/hooks; ln -s pkg tools", "tools");
}

Test(git_repository, odd_includes_neither_stall_a_run_nor_move_the_users_files)
{
    succeeds("mkfifo fifo; ln -s loop loop; printf '[include]\\n' >>.git/config; "
             "printf 'path = ../%s\\n' fifo loop absent/../file .git/config >>.git/config");
    prints("sbx -- true 2>&1; ls", "fifo\nfile\nloop\npkg\n");
    succeeds("printf 'path = %s\\n' {1..1001} >>.git/config");
    refused("sbx -- true", "more than 1000 files");
}

/* Git itself says which directory each spelling names. */
Test(git_repository, the_configuration_is_read_as_git_reads_it)
{
    static const char *const spellings[] = {
        "\xef\xbb\xbf[CORE]\r\n\tHOOKSPATH = a\r\n",
        "[core] hooksPath=b c  ; comment\n",
        "[core]\n# [other]\nflag\nhooksPath = \"d#;\" # comment \\\n",
        "[x \"]\\\"\"]\ny = \"[\\\n\"\n[core]\nhooksPath = e\\\nf\\\\g\\\"",
        "[core]hooksPath = ~/../project/h\n",
    };
    succeeds("git config include.path extra");
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        write_file(".git/extra", spellings[i]);
        succeeds("mkdir \"$(git rev-parse --git-path hooks)\"");
        is_read_only("", "\"$(git rev-parse --git-path hooks)/pre-commit\"", "file");
    }
}

Test(git_repository, the_users_own_configuration_is_followed_and_protected)
{
    succeeds("mkdir hooks; git config --global core.hooksPath hooks");
    is_read_only("", "hooks/pre-commit", "file");
    succeeds("mv ~/.gitconfig $OUTSIDE/config; ln -s $OUTSIDE/config ~/.gitconfig; "
             "mkdir -p ~/.config/git; touch ~/.config/git/config");
    exits("cd $OUTSIDE; sbx -- touch config", 1, "Read-only file system");
    is_read_only("-w ~/.config", "~/.config/git/config", "~/.config/git/ignore");
}

Test(git_repository, a_grant_of_part_of_a_git_directory_leaves_what_git_obeys_protected)
{
    succeeds("git clone -q --bare . $OUTSIDE/lib && git submodule -q add $OUTSIDE/lib lib && "
             "git worktree add -q ../tree");
    is_read_only("-w .git/modules", ".git/modules/lib/config", ".git/modules/lib/other");
    is_read_only("-w .git/modules/lib", ".git/modules/lib/hooks/x", ".git/modules/lib/other");
    is_read_only("-w .git/worktrees", ".git/worktrees/tree/commondir", ".git/worktrees/tree/other");
    is_set_aside("-w .git/worktrees", "touch .git/worktrees/tree/config.worktree",
                 ".git/worktrees/tree/config.worktree");
    is_read_only("-w $OUTSIDE/lib", "$OUTSIDE/lib/hooks/update", "$OUTSIDE/lib/other");
    is_read_only("--mount .git:/tmp/git:rw", "/tmp/git/config", "/tmp/git/other");
    is_read_only("", "lib/.git", "lib/file");
}

Test(git_repository, a_repository_inside_a_wider_grant_keeps_its_protection)
{
    exits("cd pkg; sbx -w $T -- touch ../.git/config", 1, "Read-only file system");
    succeeds("cd pkg; sbx -w $T -- git commit -q --allow-empty -m inside");
}

Test(git_repository, apply_refuses_a_hook_that_a_session_made)
{
    succeeds("git config core.hooksPath hooks");
    succeeds("sbx session open s --overlay . && sbx session exec s -c 'mkdir hooks; touch "
             "hooks/pre-push "
             "new'; (! sbx session apply s); sbx session close s --discard");
    succeeds("test -e new && test ! -e hooks/pre-push");
}

#define PLANT "-c 'echo x >.git/commondir; touch ready; sleep 30' &" UNTIL_READY

Test(git_repository, the_next_run_sets_aside_what_a_killed_run_left)
{
    const char *next[] = {"sbx -q -- true", "echo '{\"command\": [\"true\"]}' | sbx batch >&2",
                          "sbx session open s; sbx session exec s -- true; sbx session close s"};
    for (size_t i = 0; i < 3; i++) {
        succeeds("rm -f ready; sbx -w .git " PLANT "kill -KILL $!; wait; test -e .git/commondir");
        exits(next[i], 0, "/.git/commondir, which would steer git; it was set aside");
        prints("test ! -e .git/commondir && sbx -- git status --short file 2>&1", "");
    }
}

Test(git_repository, a_file_that_the_user_makes_after_a_run_is_left_alone)
{
    prints("sbx -w .git -- true; touch .git/config.worktree; sbx -- true 2>&1; ls .git/config.*",
           ".git/config.worktree\n");
}
