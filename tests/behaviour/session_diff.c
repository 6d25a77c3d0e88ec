/* The forms of a session's diff, checked against git and diff(1). */
#include "behaviour/apply.h"

#include "support/dice.h"

APPLY_SUITE(session_diff);

Test(session_diff, git_applies_binary_changes_in_both_directions_and_both_object_formats)
{
    need_program("git");
    succeeds(scripted(
        "for format in sha1 sha256; do\n"
        "  rm -rf .git ./* ../before; git init -q --object-format=$format\n"
        "  printf 'a\\0b' | tee edited gone >to_text; echo text >to_binary; cp -a . ../before\n"
        "  begin; inside 'rm gone; echo text >to_text; printf \"\\0\" >to_binary; chmod +x edited\n"
        "      seq 30000 | tr 1 \"\\0\" >>edited; head -c 65535 /dev/zero >\"one block\"'\n"
        "  sbx session diff s >../patch; git apply ../patch; [ -z \"$(sbx session diff s)\" ]\n"
        "  git apply -R ../patch; same . ../before; sbx session close s --discard\n"
        "done"));
}

static const char *some_lines(struct dice *dice, size_t count, size_t kinds)
{
    const char *text = "";
    while (count-- > 0)
        text = fmt("%s%zu\n", text, roll(dice, kinds));
    return one_in(dice, 4) ? fmt("%send", text) : text;
}

Test(session_diff, random_edits_give_a_shortest_patch_that_git_applies)
{
    need_program("git");
    struct dice dice = dice_seeded(19);
    for (int i = 0; i < 150; i++) {
        size_t kinds = 2 + roll(&dice, 12);
        const char *same = some_lines(&dice, roll(&dice, 10), kinds);
        const char *places[] = {"", "../new/"};
        for (size_t side = 0; side < 2; side++) {
            const char *head = some_lines(&dice, roll(&dice, 20), kinds);
            const char *tail = some_lines(&dice, roll(&dice, 20), kinds);
            write_file(fmt("%sf%d", places[side], i), fmt("%s%s%s", head, same, tail));
        }
    }
    succeeds(
        scripted("begin; tar -cC ../new . | inside 'tar -x --no-same-owner --no-overwrite-dir'\n"
                 "sbx session diff s >../patch\n"
                 "[ $(grep -c '^[-+][0-9e]' ../patch) = "
                 "$({ diff -rd . ../new || true; } | grep -c '^[<>]') ]\n"
                 "git apply ../patch; diff -r . ../new"));
}

Test(session_diff, a_file_with_thousands_of_moved_lines_gets_a_correct_patch)
{
    need_program("git");
    succeeds(
        scripted("seq 6000 >f; begin; inside 'seq 6000 | rev | sort | rev >f'\n"
                 "sbx session diff s >../patch; git apply ../patch; inside 'cat f' | cmp - f"));
}

Test(session_diff, hunks_are_those_of_diff)
{
    succeeds(scripted("seq 40 >f; begin; inside 'sed -i \"1d; 8s/$/x/; 16d; 39a new\" f'\n"
                      "inside 'cat f' >../new\n"
                      "cmp <(sbx session diff s | tail -n +4) <(diff -u f ../new | tail -n +3)"));
}

#define THREE_CHANGES                                                                              \
    "seq 3 >edited; begin; inside 'seq 2 5 >edited; printf \"\\0\" >binary; mkdir empty'\n"

Test(session_diff, stat_counts_the_lines)
{
    prints(scripted(THREE_CHANGES "sbx session diff s --stat"),
           " binary | Bin 0 -> 1 bytes\n edited | +2 -1\n# empty: new empty directory\n"
           " 2 files changed, 2 insertions(+), 1 deletion(-)\n");
}

Test(session_diff, json_has_each_change_with_its_patch)
{
    json_t *diff = parse_json(succeeds(scripted(THREE_CHANGES "sbx session diff s --json")));
    json_t *changes = json_object_get(diff, "changes");
    cr_assert_str_eq(field(diff, "version"), "1");
    cr_assert_str_eq(field(diff, "insertions"), "2");
    cr_assert_eq(json_array_size(changes), 3);
    cr_assert_str_eq(field(json_array_get(changes, 0), "binary"), "true");
    cr_assert_str_eq(field(json_array_get(changes, 1), "change"), "modified");
    prints("sbx session diff s edited", field(json_array_get(changes, 1), "patch"));
    cr_assert_str_eq(field(json_array_get(changes, 2), "type"), "directory");
    assert_lacks(succeeds("sbx session diff s --json --stat"), "\"patch\"");
}

Test(session_diff, json_keeps_names_and_text_that_are_not_utf8)
{
    need_program("git");
    json_t *diff = parse_json(
        succeeds(scripted("begin; inside \"echo $'\\xe9' >$'\\xe9'\"; sbx session diff s --json")));
    json_t *change = json_array_get(json_object_get(diff, "changes"), 0);
    cr_assert_str_eq(field(change, "path_base64"), "6Q==");
    write_file("../patch", field(change, "patch"));
    prints("git apply ../patch; cat $'\\xe9'", "\xe9\n");
}

Test(session_diff, exclude_ignored_keeps_tracked_files_and_obeys_only_the_hosts_rules)
{
    need_program("git");
    prints(scripted("git init -q; echo '*.o' >.gitignore; echo >tracked.o; git add -f .; begin\n"
                    "inside 'echo 1 | tee new.o tracked.o >new; echo new >>.gitignore'\n"
                    "sbx session diff s | grep -c new.o\n"
                    "sbx session diff s --exclude-ignored | grep ^+++"),
           "2\n+++ b/.gitignore\n+++ b/new\n+++ b/tracked.o\n");
}

Test(session_diff, exclude_ignored_names_a_new_directory_that_ignores_itself_in_one_line)
{
    need_program("git");
    prints(
        scripted("git init -q; mkdir old; begin\n"
                 "inside 'mkdir -p cache/v cache2 part; for d in cache old part; do\n"
                 "printf \"# made\\n*\\n\" >$d/.gitignore; done; echo !a >>part/.gitignore\n"
                 "echo 1 | tee cache/v/a cache2/a old/a >part/a'\n"
                 "show() { sbx session diff s --stat \"$@\" | grep -v changed, | cut -d'|' -f1; }\n"
                 "show | grep -c cache/; show --exclude-ignored\n"
                 "sbx session checkpoint s c; inside 'echo 2 >cache/v/a'\n"
                 "show --exclude-ignored --since c"),
        "2\n# cache: new directory that its own .gitignore ignores; 2 files left out\n"
        " cache2/a \n old/.gitignore \n old/a \n part/.gitignore \n part/a \n"
        "# cache: new directory that its own .gitignore ignores; 1 file left out\n");
}
