/* The key `cache`, and `sbx cache`. */
#include "support/sandbox.h"

SANDBOX_SUITE(cache);

#define CACHED "sbx --cache ~/.tool "
#define FILL CACHED "-c 'echo kept >~/.tool/file'"
#define READ CACHED "-- cat ~/.tool/file"

Test(cache, it_lasts_between_runs_apart_from_the_hosts_own)
{
    write_file("../home/.tool/file", "host\n");
    denied_with(READ, NO_SUCH_FILE);
    prints(FILL " && " READ, "kept\n");
    holds("~/.tool/file", "host\n");
    prints("sbx -- cat ~/.tool/file", "host\n");
}

Test(cache, a_missing_place_under_home_is_not_made_on_the_host)
{
    prints(FILL " && " READ " && test ! -e ~/.tool", "kept\n");
}

Test(cache, another_project_can_reach_it_by_neither_name)
{
    succeeds(FILL);
    denied_with("cd ../outside; " READ, NO_SUCH_FILE);
    prints("cat ~/.cache/sbx/*/*/*/file", "kept\n");
    denied_with("cd ../outside; sbx -- cat ~/.cache/sbx/*/*/*/file", NO_SUCH_FILE);
}

Test(cache, one_inside_the_project_needs_no_trust)
{
    write_file("sbx.ini", "[filesystem]\ncache = target\n");
    prints("mkdir .git target sub; sbx -- touch target/built; cd sub; sbx -- ls ../target",
           "built\n");
    prints("ls target", "");
    prints("cd sub; sbx cache clear; sbx -- ls ../target", "");
}

Test(cache, list_shows_each_project_with_its_size)
{
    prints("sbx cache list", "");
    succeeds(CACHED "-c 'head -c 3M /dev/urandom >~/.tool/file; sync ~/.tool/file'");
    succeeds("mkdir $'../a\\e[2J'; cd ../a*; " FILL);
    prints("sbx cache list | cut -f 2", succeeds("printf '%s\\n' $T/'a\\x1b[2J' $PWD"));
    succeeds("sbx cache list | grep -E '^3\\.[0-9]M\t.*/project$'");
}

Test(cache, clear_takes_this_project_a_named_one_or_all)
{
    succeeds("for d in a b c d; do mkdir $d; (cd $d; " FILL "); done");
    const char *left = "sbx cache list | sed 's|.*/||' | xargs";
    prints(fmt("(cd a; sbx cache clear && sbx cache clear) && %s", left), "b c d\n");
    prints(fmt("rmdir b; sbx cache clear b && %s", left), "c d\n");
    exits("sbx cache clear", 0, "has no caches");
    refused("sbx cache clear b", "nothing is kept");
    refused("cd c; sbx cache clear ''", "empty");
    refused("sbx cache clear --all c", "usage");
    refused("sbx cache", "usage");
    prints("cd c; " READ, "kept\n");
    prints("sbx cache clear --all && sbx cache list", "");
}

Test(cache, clear_follows_no_link_and_minds_no_mode)
{
    write_file("../outside/file", "safe\n");
    succeeds(CACHED "-c \"cd ~/.tool; ln -s $OUTSIDE link; mkdir -p a/b; chmod 0 a/b a\"");
    prints("sbx cache list >/dev/null && sbx cache clear && sbx cache list", "");
    holds("../outside/file", "safe\n");
}

Test(cache, it_lives_under_xdg_cache_home)
{
    prints("export XDG_CACHE_HOME=$OUTSIDE; " FILL " && cat $OUTSIDE/sbx/*/*/*/file", "kept\n");
    prints("sbx cache list", "");
}

Test(cache, list_names_a_saved_home_by_its_path_whatever_files_it_holds)
{
    const char *names = "sbx cache list | cut -f 2";
    const char *paths = "LC_ALL=C ls -d ~/.local/state/sbx/discarded-1/*";
    write_file("../outside/file", "private\n");
    succeeds("sbx -c 'echo notes >~/project'; sbx -c \"ln -s $OUTSIDE/file ~/label\"");
    prints("cat ~/.local/state/sbx/discarded-1/*/{project,label}", "notes\nprivate\n");
    prints(names, succeeds(paths));
}
