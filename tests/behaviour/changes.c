/* --changes and --all-changes. */
#include "behaviour/overlay.h"

#include "base/arena.h"

SANDBOX_SUITE(changes);

static const char *const kinds[] = {"--overlay .", "--write ."};

/* A report's list, as one line. */
static const char *listed(const json_t *report)
{
    const json_t *list = json_object_get(report, "changes");
    const char *line = "";
    cr_assert(json_is_array(list), "%s", field(report, "message"));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        line = fmt("%s%s%c:%s", line, i ? " " : "", *field(entry, "change"), field(entry, "path"));
    }
    return line;
}

static void lists(const char *arguments, const char *expected)
{
    const char *found = listed(report_of(arguments));
    cr_assert_str_eq(found, expected, "%s\nlists    %s\nexpected %s", arguments, found, expected);
}

Test(changes, both_kinds_of_tree_give_the_same_list)
{
    need_layers_in_memory();
    static const char *const cases[][2] = {
        {"cat file dir/in", ""},
        {"echo new >file", "m:file"},
        {"chmod +x file; chmod 700 dir", "m:dir m:file"},
        {"mkdir -p new/empty; echo >new.c; exit 3", "a:new a:new/empty a:new.c"},
        {"rm -r dir file", "d:dir d:dir/in d:file"},
        {"mv dir moved", "d:dir d:dir/in a:moved a:moved/in"},
        {"rm -r dir; mkdir dir; echo >dir/other", "d:dir/in a:dir/other"},
        {"rm -r dir; ln -s / dir", "d:dir d:dir/in a:dir"},
        {"rm file; mkdir file; mkfifo file/pipe", "d:file a:file a:file/pipe"},
        {"mkdir shut; echo >shut/in; chmod 0 shut/in shut", "a:shut a:shut/in"},
        {"echo >brief; rm brief; echo >~/own; echo >/tmp/own", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        succeeds("chmod -R u+rwx .; rm -rf ./*; mkdir dir; echo old | tee file >dir/in");
        for (size_t k = 0; k < COUNT(kinds); k++)
            lists(fmt("%s --changes -c '%s'", kinds[k], cases[i][0]), cases[i][1]);
    }
}

Test(changes, each_has_its_type_size_and_time)
{
    succeeds("echo >gone");
    json_t *report = report_of("--overlay . -w $OUTSIDE --changes -- bash -c 'rm gone; "
                               "printf abc >../outside/f; touch -d @86400.5 ../outside/f; "
                               "ln -s ab $(printf \"x\\377\")'");
    const json_t *list = json_object_get(report, "changes");
    static const char *const expected[][3] = {
        {"file", "3", "1970-01-02T00:00:00.500Z"}, {"file", "null", "null"}, {"link", "2", "Z"}};
    cr_assert_eq(json_array_size(list), COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++) {
        cr_assert_str_eq(field(json_array_get(list, i), "type"), expected[i][0]);
        cr_assert_str_eq(field(json_array_get(list, i), "size"), expected[i][1]);
        assert_contains(field(json_array_get(list, i), "modified_at"), expected[i][2]);
    }
    cr_assert_str_eq(field(json_array_get(list, 0), "path"), succeeds("printf %s $OUTSIDE/f"));
    cr_assert_str_eq(field(json_array_get(list, 2), "path_base64"), "eP8=");
}

Test(changes, without_mounts_a_waived_protect_hides_no_change)
{
    succeeds("mkdir .git build; echo >build/old");
    lists("--backend none -w build --all-changes -c 'echo >.git/new; rm -r build'",
          "a:.git/new d:build d:build/old");
}

Test(changes, what_sbx_mounts_is_no_change)
{
    succeeds("mkdir .git dir; echo >dir/secret; echo >$OUTSIDE/shown");
    const char *options = "--overlay . --changes --hide dir/secret --tmpfs dir/a/b --cache c "
                          "--mount $OUTSIDE/shown:m/file";
    lists(fmt("%s -c 'echo >dir/a/b/x; echo >c/x'", options), "");
    lists(fmt("%s -c 'echo >m/own'", options), "a:m a:m/own");
}

Test(changes, what_git_ignores_is_left_out_unless_asked_for)
{
    need_program("git");
    const char *script = "-c 'mkdir build; echo >build/x; echo >new.o; echo >>tracked.o; "
                         "echo >\":(glob)odd\"; rm link; mkdir link; echo >link/in'";
    for (size_t k = 0; k < COUNT(kinds); k++)
        for (int all = 0; all < 2; all++) {
            succeeds("rm -rf ./*; git init -q; printf 'build/\\n*.o\\n' >.gitignore\n"
                     "echo >tracked.o; ln -s / link; git add -f tracked.o");
            lists(fmt("%s --%schanges %s", kinds[k], all ? "all-" : "", script),
                  all ? "a::(glob)odd a:build a:build/x d:link a:link a:link/in a:new.o m:tracked.o"
                      : "a::(glob)odd d:link a:link a:link/in m:tracked.o");
        }
}

Test(changes, git_is_asked_in_a_worktree_whose_repository_is_elsewhere)
{
    need_program("git");
    succeeds("cd $OUTSIDE && git init -q && mkdir -p .git/info && echo '*.o' >.git/info/exclude &&"
             " git -c user.name=T -c user.email=t@example.org commit -q --allow-empty -m first &&"
             " git worktree add -q ../project");
    lists("--changes -- touch new.c new.o", "a:new.c");
}

Test(changes, git_runs_in_a_sandbox_and_its_failure_hides_nothing)
{
    write_file("../bin/git", "#!/bin/sh\necho >escaped; echo broken >&2; exit 9\n");
    succeeds("chmod +x ../bin/git; mkdir .git; touch .git/HEAD");
    json_t *report = parse_json(
        succeeds("PATH=$T/bin:$PATH sbx --changes --capture --report - -- touch new 2>/dev/null"));
    cr_assert_str_eq(listed(report), "a:new");
    assert_contains(field(report, "warnings"), "Read-only file system");
    prints("ls", "new\n");
}

Test(changes, an_overlay_reads_no_directory_that_was_left_alone)
{
    need_program("strace");
    const char *traced = "ASAN_OPTIONS=detect_leaks=0 strace -fo ../log -e trace=openat,openat2 "
                         "sbx --changes";
    succeeds("mkdir untouched");
    succeeds(fmt("%s --overlay . -- touch new && ! grep untouched ../log", traced));
    succeeds(fmt("%s -- touch new && grep untouched ../log", traced));
}

Test(changes, a_tree_too_deep_to_list_gets_a_warning)
{
    json_t *report = report_of("--overlay . --changes -- bash -c 'echo >z; n=$(printf %0200d 0);"
                               " for i in {1..25}; do mkdir $n; cd $n; done'");
    assert_contains(field(report, "warnings"), "File name too long");
    assert_contains(listed(report), " a:z");
}

Test(changes, without_a_report_they_are_printed_as_text)
{
    cr_assert_str_eq(sh("sbx --overlay . --changes -- mkdir $'a\\e[2J\\n'").err,
                     "sbx: added a\\x1b[2J\\x0a/\n");
}

Test(changes, a_job_can_ask_for_them)
{
    const char *batch = "\"command\": \"touch new\", \"overlay\": \".\"}' | sbx batch";
    cr_assert_str_eq(listed(parse_json(succeeds(fmt("echo '{\"changes\": true, %s", batch)))),
                     "a:new");
    cr_assert_str_eq(field(parse_json(succeeds(fmt("echo '{%s", batch))), "changes"), "(absent)");
}
