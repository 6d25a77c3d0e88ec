/* What apply does when the host's files changed too: --merge, --dry-run, and unchanged content. */
#include "behaviour/apply.h"

#include "base/arena.h"

APPLY_SUITE(apply_merge);

/* The tracked files f and g have the numbers to 20. `edit N WORD [FILE]` replaces a line. */
static const char *in_git(const char *script)
{
    need_program("git");
    return scripted(
        fmt("export ASAN_OPTIONS=detect_leaks=0\n"
            "edit() { sed -i \"$1s/.*/$2/\" ${3:-f}; }\n"
            "theirs() { inside \"$(declare -f edit); edit $*\"; }\n"
            "words() { echo $(grep -h '[a-z]' \"$@\"); }\n"
            "fails() { sbx session apply s \"$@\" 2>../said && exit 1; cat ../said >&2; }\n"
            "commit() { git add .; git -c user.name=t -c user.email=t commit -qm one; }\n"
            "git init -q $FORMAT; seq 20 | tee f >g; commit\n%s",
            script));
}

Test(apply_merge, edits_to_different_lines_are_merged_after_a_refusal_too)
{
    const char *script = in_git("begin; theirs 2 session; edit 18 host; chmod +x f\n"
                                "fails; grep -q -e --merge ../said; theirs 5 again\n"
                                "sbx session apply s --merge; [ -x f ]; words f; ls\n"
                                "inside 'cat f' | cmp - f; sbx session close s; rm -rf .git f");
    prints(script, "session again host\nf\ng\n");
    prints(fmt("FORMAT=--object-format=sha256\n%s", script), "session again host\nf\ng\n");
}

Test(apply_merge, edits_to_the_same_line_are_refused_and_both_stay)
{
    prints(in_git("begin; theirs 2 session; theirs 2 session g; edit 2 host; edit 9 host g\n"
                  "fails --merge --atomic; words f g\n"
                  "fails --merge; grep -q 'f was not.*same lines' ../said; words f g\n"
                  "inside 'grep session f'; sbx session apply s --merge --force; words f"),
           "host host\nhost session host\nsession\nsession\n");
}

Test(apply_merge, the_base_is_the_hosts_file_at_the_opening_whatever_head_is)
{
    prints(in_git("edit 10 staged; git add f; edit 10 unstaged g; begin\n"
                  "for file in f g; do theirs 10 10 $file; edit 18 host $file; done; commit\n"
                  "fails; sbx session apply s --merge; words f g"),
           "host host\n");
}

Test(apply_merge, without_a_proved_base_nothing_is_merged)
{
    prints(in_git("edit 10 pruned; git add f; seq 20 >untracked; begin; git reset -q; git prune\n"
                  "theirs 10 10; theirs 2 session untracked; edit 10 early g; theirs 10 10 g\n"
                  "for file in f g untracked; do edit 18 host $file; done; fails --merge\n"
                  "grep -q '/f was not.*neither git nor sbx has' ../said\n"
                  "grep -q '/g was not.*which version the session saw' ../said\n"
                  "grep -q 'untracked was not.*did not track' ../said; words f g untracked"),
           "pruned host early host host\n");
}

Test(apply_merge, a_reverted_file_loses_its_proof)
{
    succeeds(in_git("begin; theirs 2 session; theirs 2 session g; sbx session revert s f\n"
                    "edit 10 early; theirs 10 10; edit 18 host; fails --merge\n"
                    "grep 'which version the session saw' ../said"));
}

Test(apply_merge, a_layer_without_hashes_is_applied_but_not_merged)
{
    prints(in_git("begin; theirs 2 session; theirs 2 session g; edit 18 host\n"
                  "rm ~/.local/state/sbx/sessions/s/store/*/{contents,copied}\n"
                  "fails --merge; grep -q 'no record of the content' ../said; words f g"),
           "host session\n");
}

Test(apply_merge, a_tracked_file_without_a_hash_is_not_said_to_be_untracked)
{
    succeeds(in_git("begin; theirs 2 session; theirs 2 session g; edit 18 host\n"
                    "rm ~/.local/state/sbx/sessions/s/store/*/{contents,copied}\n"
                    "sbx session revert s g; fails --merge\n"
                    "grep 'no record of the content' ../said"));
}

Test(apply_merge, a_killed_merge_is_completed_by_running_it_again)
{
    need_program("strace");
    succeeds(
        in_git("for step in renameat2:when=1 renameat2:when=2 syncfs:when=2 renameat:when=2; do\n"
               "  git checkout -q .; begin; inside 'sed -i 2p f g'; sed -i 18p f g\n"
               "  strace -fo /dev/null -e trace=${step%:*} -e inject=$step:signal=KILL \\\n"
               "      sbx session apply s --merge && exit 1\n"
               "  sbx session apply s --merge; seq 20 | sed '2p; 18p' | cmp - f; cmp f g\n"
               "  [ \"$(echo $(ls -A))\" = '.git f g' ]; sbx session close s\n"
               "done"));
}

#define FOUR_CHANGES                                                                               \
    "echo >gone; begin; theirs 2 session; theirs 2 session g; inside 'rm gone; echo >new'\n"       \
    "edit 18 host; edit 2 host g\n"

Test(apply_merge, a_dry_run_lists_the_result_and_changes_nothing)
{
    prints(in_git(FOUR_CHANGES "before=$(state .; sbx session diff s)\n"
                               "fails --merge --dry-run | cut -d: -f1\n"
                               "sbx session apply s --force --dry-run\n"
                               "[ \"$(state .; sbx session diff s)\" = \"$before\" ]\n"
                               "sbx session list | grep -o running"),
           "merge f\nrefuse g\nhold back gone\nadd new\n"
           "modify f\nmodify g\ndelete gone\nadd new\nrunning\n");
}

Test(apply_merge, json_gives_each_result)
{
    static const char *const results[] = {"merged", "refused", "held_back", "applied"};
    json_t *object = parse_json(succeeds(in_git(FOUR_CHANGES "fails --merge --json")));
    json_t *changes = json_object_get(object, "changes");
    cr_assert_eq(json_array_size(changes), COUNT(results));
    for (size_t i = 0; i < COUNT(results); i++)
        cr_assert_str_eq(field(json_array_get(changes, i), "result"), results[i]);
    assert_contains(field(json_array_get(changes, 1), "reason"), "same lines");
    assert_contains(field(object, "saved_in"), "/replaced/");
}

Test(apply_merge, unchanged_content_is_no_conflict_with_or_without_git)
{
    prints(scripted("mkdir d e; echo old | tee a b d/f >e/f; ln -s a link; begin\n"
                    "inside 'echo new | tee a b >d/f; rm -r e; ln -sf b link'\n"
                    "touch a; cp b t; mv t b; chown -hR $(id -u) .\n"
                    "sbx session apply s; cat a link d/f; ls"),
           "new\nnew\nnew\na\nb\nd\nlink\n");
}

Test(apply_merge, a_file_that_was_touched_before_the_session_edited_it_is_no_conflict)
{
    const char *script = in_git("begin; touch f; theirs 2 session; touch f\n"
                                "sbx session apply s; words f; sbx session close s; rm -rf .git f");
    prints(script, "session\n");
    prints(fmt("FORMAT=--object-format=sha256\n%s", script), "session\n");
}

Test(apply_merge, work_that_was_stashed_while_the_session_edited_the_file_is_kept)
{
    prints(in_git("stash() { git -c user.name=t -c user.email=t stash \"$@\" -q; }\n"
                  "edit 18 host; edit 18 host g; begin; stash push; theirs 2 session\n"
                  "inside 'sed -i 2s/2/session/ g; touch /tmp/up; sleep 700' &\n"
                  "inside 'until [ -e /tmp/up ]; do sleep 0.01; done'; stash pop\n"
                  "sbx session kill s; wait; theirs 3 again; theirs 3 again g\n"
                  "fails; fails --merge; words f g"),
           "host host\n");
}

Test(apply_merge, work_that_was_stashed_while_the_session_moved_the_file_is_kept)
{
    prints(in_git("stash() { git -c user.name=t -c user.email=t stash \"$@\" -q; }\n"
                  "mkdir d; mv g d; commit; edit 18 host; edit 18 host d/g; begin\n"
                  "stash push; inside 'mv f f2; mv d d2'; stash pop\n"
                  "fails f; fails d; words f d/g"),
           "host host\n");
}

Test(apply_merge, work_that_was_stashed_while_a_background_process_edited_the_file_is_kept)
{
    prints(in_git("stash() { git -c user.name=t -c user.email=t stash \"$@\" -q; }\n"
                  "edit 18 host; begin; stash push\n"
                  "sbx session exec s --detach -c 'sed -i 2s/2/job/ f; echo up; sleep 700' >../id\n"
                  "until sbx session logs s j1 | grep up >../up; do sleep 0.01; done\n"
                  "stash pop; theirs 3 again; fails; words f"),
           "host\n");
}

Test(apply_merge, a_deleted_file_that_the_host_touched_is_no_conflict)
{
    prints(scripted("mkdir -p d/e; echo old | tee a b kept >d/e/f; begin; touch a\n"
                    "inside 'rm -r a b d'; touch b d/e/f; sbx session apply s; ls"),
           "kept\n");
}

Test(apply_merge, a_new_mode_on_the_host_is_a_conflict)
{
    refused(scripted("echo old >a; begin; inside 'echo new >a'; chmod 600 a; sbx session apply s"),
            "changed on the host");
}

Test(apply_merge, an_edit_keeps_the_owner_that_the_host_gave_the_file)
{
    need_root();
    prints(scripted("echo old >a; begin; inside 'echo new >a'; chown 4242 a\n"
                    "sbx session apply s; stat -c %u a"),
           "4242\n");
}

/* The files are too large for sbx to read when the session opens. */
Test(apply_merge, the_index_gives_the_hash_of_a_file_that_git_has_seen)
{
    succeeds(
        in_git("truncate -s 5M big stale; for version in 2 4; do\n"
               "  git add big stale; until [ .git/index -nt stale ]; do touch .git/index; done\n"
               "  echo 1<>stale $version; git update-index --index-version $version\n"
               "  begin; inside 'echo | tee -a big >>stale'; touch big; git checkout -q stale\n"
               "  fails; [ $(grep -c 'was not' ../said) = 1 ]; grep 'stale was not' ../said\n"
               "  sbx session close s --discard\n"
               "done"));
}

Test(apply_merge, the_old_version_that_a_killed_apply_left_in_staging_is_saved)
{
    need_program("strace");
    prints(in_git("echo >h; begin; inside 'echo new | tee f g >h'; echo host >h\n"
                  "strace -fo /dev/null -e trace=renameat -e inject=renameat:signal=KILL \\\n"
                  "    sbx session apply s && exit 1\n"
                  "cat f; fails; saved=$(sed -n 's/.*interrupted apply.* are in //p' ../said)\n"
                  "seq 20 | cmp - \"$saved$PWD/f\"; ls \"$saved$PWD\"; ls -A"),
           "new\nf\n.git\nf\ng\nh\n");
}
