/* The key `overlay`, in a single run. */
#include "behaviour/overlay.h"

#include "base/arena.h"

SANDBOX_SUITE(overlay);

#define TREE "mkdir -p dir/sub; echo old | tee file gone dir/sub/deep >/dev/null\n"
#define LISTING "find . -printf '%p %y %m %s %T@\\n' | sort"

Test(overlay, a_command_changes_anything_and_the_host_stays_as_it_was)
{
    need_layers_in_memory();
    const char *before = succeeds(TREE LISTING);
    prints("sbx --overlay . -c 'echo new >>file; rm gone; mv dir moved; mkdir dir; ln -s file link;"
           " chmod 700 .; cat link moved/sub/deep; ls'",
           "old\nnew\nold\ndir\nfile\nlink\nmoved\n");
    prints(LISTING, before);
    prints("sbx --overlay . -- cat file gone", "old\nold\n");
}

Test(overlay, rename_on_one_of_the_hosts_directories_gives_exdev)
{
    need_layers_in_memory();
    need_program("perl");
    succeeds(TREE);
    prints("sbx --overlay . -- perl -e 'rename(\"dir\", \"moved\") or print $! + 0'", "18");
    succeeds("sbx --overlay . -- perl -e 'mkdir \"new\"; rename(\"new\", \"moved\") or die'");
}

Test(overlay, hide_and_protect_hold)
{
    need_layers_in_memory();
    static const char *const cases[][2] = {
        {"--hide dir/sub/deep", "cat dir/sub/deep"},
        {"--hide '**/deep'", "mv dir moved; cat moved/sub/deep"},
        {"--hide dir", "ls dir/sub"},
        {"--protect file", "echo new >file || mv file moved || rm file"},
        {"--protect dir/sub", "rm -r dir"},
        {"--protect link", "rm link"},
    };
    succeeds(TREE "ln -s file link");
    for (size_t i = 0; i < COUNT(cases); i++) {
        denied(fmt("sbx --overlay . %s -c '%s'", cases[i][0], cases[i][1]));
        succeeds(fmt("sbx --overlay . -c '%s'", cases[i][1]));
    }
}

Test(overlay, the_default_names_are_protected_at_its_top)
{
    succeeds("mkdir -p $OUTSIDE/.git/hooks");
    denied("sbx --overlay $OUTSIDE -- touch $OUTSIDE/.git/index");
    succeeds("sbx --overlay $OUTSIDE --overlay $OUTSIDE/.git -- touch $OUTSIDE/.git/index");
    denied("sbx --overlay $OUTSIDE --overlay $OUTSIDE/.git -- touch $OUTSIDE/.git/hooks/new");
    prints("ls $OUTSIDE/.git", "hooks\n");
}

Test(overlay, git_finds_its_repository_from_an_overlaid_subdirectory)
{
    need_program("git");
    prints("git init -q; mkdir dir; cd dir; sbx --overlay . -c 'touch new; git status -s -uall'",
           "?? new\n");
}

Test(overlay, tmp_size_bounds_it)
{
    succeeds("sbx --overlay . --tmp-size 4M -c 'head -c 2M /dev/zero >big'");
    json_t *report = report_of("--overlay . --tmp-size 1M -c 'head -c 2M /dev/zero >big'");
    cr_assert_str_eq(field(report, "verdict"), "exit");
    assert_contains(field(report, "limits_hit"), "tmp_size");
}

Test(overlay, only_a_write_that_is_no_older_and_more_specific_reaches_the_host)
{
    need_layers_in_memory();
    succeeds(TREE);
    write_file("../early.ini", "[filesystem]\nwrite = project/dir, project/file\n");
    succeeds("sbx -p ../early.ini --overlay . -c 'echo new >file && rm -r dir'");
    succeeds("sbx -w . --overlay . -c 'echo new >file'");
    succeeds("cd dir; sbx --overlay .. -c 'echo new >sub/deep'");
    prints("cat file dir/sub/deep", "old\nold\n");
    prints("sbx --overlay . -w dir -c 'echo new | tee file >dir/sub/deep'; cat file dir/sub/deep",
           "old\nnew\n");
}

Test(overlay, explain_names_it_and_its_policy_reads_back)
{
    succeeds(TREE);
    write_file("../early.ini", "[filesystem]\nwrite = project/dir, project/file\n");
    assert_contains(succeeds("sbx explain --overlay . file"), "thrown away");
    succeeds("sbx explain --format ini -p ../early.ini --overlay . >../flat.ini");
    prints("sbx -p ../flat.ini -c 'echo new | tee file >dir/sub/deep'; cat file dir/sub/deep",
           "old\nold\n");
}

Test(overlay, a_checked_in_one_needs_trust_where_a_write_would)
{
    succeeds("mkdir .git dir");
    write_file("sbx.ini", "[filesystem]\noverlay = ., dir\n");
    succeeds("sbx -- touch dir/new && [ ! -e dir/new ]");
    write_file("sbx.ini", "[filesystem]\noverlay = .git\n");
    runs_nothing("", "sbx.ini:2", "sbx trust");
    write_file("sbx.ini", "[filesystem]\noverlay = ../outside\n");
    runs_nothing("", "sbx.ini:2", "sbx trust");
    succeeds("sbx trust && sbx -- touch ../outside/new && [ ! -e ../outside/new ]");
}

Test(overlay, what_cannot_be_overlaid_is_refused)
{
    succeeds(TREE);
    runs_nothing("--overlay file", "--overlay", "not a directory");
    runs_nothing("--overlay missing", "--overlay", "does not exist");
    runs_nothing("--overlay /", "/ has a mount beneath it", "cannot be overlaid");
}

Test(overlay, bwrap_refuses_one_that_it_could_not_bound_or_list)
{
    need_program("bwrap");
    runs_nothing("--backend bwrap --waive drop_root --overlay . --tmp-size 1M", "overlay", "bound");
    runs_nothing("--backend bwrap --waive drop_root --overlay . --changes", "overlay", "reach");
}

Test(overlay, root_acts_as_the_owner_of_another_users_tree)
{
    need_root();
    succeeds(TREE "chmod -R go= .; chown -R 4242:4343 .");
    prints("sbx --overlay . -c 'echo new >>dir/sub/deep; cat dir/sub/deep'", "old\nnew\n");
    holds("dir/sub/deep", "old\n");
}
