/* A session's checkpoints and forks, and diff --since. */
#include "behaviour/checkpoint.h"

SESSION_SUITE(checkpoint);

Test(checkpoint, restore_returns_every_kind_of_file_and_later_checkpoints_stay)
{
    succeeds(with_sessions(
        "mkdir gone remade; echo old | tee edited gone/a >remade/a; begin\n"
        "inside 'echo new >edited; rm -r gone remade; mkdir remade shut; echo 1 >shut/in\n"
        "    chmod 0 shut; echo x >one; ln one two; ln -s edited link; mkfifo fifo\n"
        "    truncate -s 20G sparse; touch -d 2001-01-01 one remade; chmod 750 .'\n"
        "list='find . -name shut -prune -o -printf \"%y %m %n %s %T@ %p %l\\n\" | grep -v ^d | "
        "sort\n"
        "    stat -c \"%a %Y\" . shut remade'\n"
        "first=$(inside \"$list\"); sbx session checkpoint s first\n"
        "inside 'chmod 700 shut; rm -r ./*; echo later >later'; sbx session checkpoint s second\n"
        "sbx session restore s first; diff <(inside \"$list\") - <<<$first\n"
        "inside 'echo y >>one; cmp one two; chmod 700 shut; grep -x 1 shut/in'\n"
        "sbx session restore s second; [ \"$(inside ls)\" = later ]\n"
        "sbx session restore s first; [ \"$(inside 'cat two')\" = x ]; grep -x old edited"));
    prints("sbx session checkpoints s | cut -d' ' -f1", "LABEL\nfirst\nsecond\n");
}

Test(checkpoint, git_directories_and_ignored_files_are_covered)
{
    need_program("git");
    prints(with_sessions(
               "commit='git -c user.name=a -c user.email=a@example.org commit -qam'\n"
               "git init -q; echo out >.gitignore; git add .; $commit base; begin --overlay .git\n"
               "inside \"echo 1 >out; echo a >>.gitignore; $commit kept\"\n"
               "sbx session checkpoint s one\n"
               "inside \"echo 2 >out; echo b >>.gitignore; $commit dropped\"\n"
               "sbx session fork s t; sbx session restore s one\n"
               "inside 'cat out; git log --format=%s'; within t 'git log -1 --format=%s'\n"
               "sbx session apply s -q; git fsck --no-progress; git log -1 --format=%s"),
           "1\nkept\nbase\ndropped\nkept\n");
}

Test(checkpoint, only_restore_and_a_revert_that_drops_something_end_processes)
{
    succeeds(with_sessions("echo old >same; begin; inside 'echo a >file'"));
    leave_sleeper();
    succeeds("sbx session checkpoint s one; sbx session fork s t; sbx session diff s --since one\n"
             "sbx session revert s same; sbx session checkpoint s one --remove");
    refused("sbx session restore s one", "has no checkpoint \"one\"");
    cr_assert_str_eq(session_commands(), "sleep 700\n");
    prints("sbx session ps t | tail -n +2", "");
    succeeds("sbx session checkpoint s two; sbx session restore s two");
    cr_assert_str_eq(session_commands(), "");
}

Test(checkpoint, unchanged_files_take_no_new_space_and_closing_returns_it)
{
    succeeds(with_sessions(
        "kib() { du -sk $sessions | cut -f1; }\n"
        "head -c 8M /dev/urandom >host; begin; inside 'head -c 2M /dev/urandom >big'\n"
        "for n in 1 2 3; do inside \"echo $n >small\"; sbx session checkpoint s c$n; done\n"
        "sbx session restore s c1; sbx session checkpoint s c4; [ $(kib) -lt 5000 ]\n"
        "for n in 1 2 3 4; do sbx session checkpoint s c$n --remove; done; [ $(kib) -lt 3000 ]\n"
        "sbx session checkpoint s last; sbx session close s --discard; [ -z \"$(ls $sessions)\" "
        "]"));
}

Test(checkpoint, files_that_only_look_unchanged_are_not_shared)
{
    prints(with_sessions(
               "begin; inside 'echo a >same-time; echo a >one; ln one two; touch -d 2001-01-01 *'\n"
               "sbx session checkpoint s first\n"
               "inside 'echo b >same-time; rm two; cp one two; touch -d 2001-01-01 *'\n"
               "sbx session checkpoint s second; sbx session restore s second\n"
               "inside 'echo more >>one; cat same-time two'"),
           "b\na\n");
}

Test(checkpoint, a_fork_and_its_parent_are_independent_and_close_in_either_order)
{
    prints(with_sessions(
               "begin -e A=b; inside 'echo 1 >file'; sbx session checkpoint s one\n"
               "inside 'echo 2 >>file'; cd /; sbx session fork s now; sbx session fork s old one\n"
               "cd $T/project; inside 'echo parent >>file'; within now 'echo fork >>file'\n"
               "within old 'echo $A >>file'; sbx session close now --discard; inside 'cat file'\n"
               "sbx session close s --discard; sbx session apply old -q; cat file\n"
               "sbx session close old; ls $sessions"),
           "1\n2\nparent\n1\nb\n");
}

Test(checkpoint, conflicts_are_found_after_a_restore_and_in_a_fork)
{
    succeeds(with_sessions(
        "echo old | tee both removed >calm; begin; inside 'for f in *; do echo s >>$f; done'\n"
        "sbx session checkpoint s one; echo host >both; rm removed\n"
        "sbx session restore s one; sbx session fork s t one\n"
        "fails 'both was not applied' apply t --atomic; grep 'removed was not' $T/said\n"
        "fails 'both was not applied' apply s; grep -x host both; grep -x s calm\n"
        "sbx session restore s one; fails 'both was not applied' apply s\n"
        "within t 'echo t >>calm'; fails 'calm was not applied' apply t"));
}

Test(checkpoint, what_was_applied_is_no_conflict_after_a_restore)
{
    prints(
        with_sessions("begin; inside 'echo 1 >early'; sbx session checkpoint s one\n"
                      "inside 'echo 1 >late'; sbx session apply s -q; sbx session restore s one\n"
                      "inside 'echo 2 | tee -a early >>late'; sbx session apply s -q; cat *"),
        "1\n2\n1\n2\n");
}

Test(checkpoint, a_merge_and_a_touched_file_still_apply_after_revert_restore_and_fork)
{
    need_program("git");
    prints(
        with_sessions(
            "seq 9 | tee both >touched; git init -q; git add .\n"
            "git -c user.name=a -c user.email=a@example.org commit -qm base; begin\n"
            "inside 'sed -i s/1/session/ both touched; touch extra'; sbx session checkpoint s one\n"
            "sed -i s/9/host/ both; sbx session revert s extra; sbx session fork s t one\n"
            "sbx session restore s one; touch touched\n"
            "sbx session apply t --merge --dry-run >/dev/null; sbx session apply s --merge -q\n"
            "grep -h '[a-z]' both touched"),
        "session\nhost\nsession\n");
}

Test(checkpoint, more_files_than_are_synced_one_by_one_are_all_copied)
{
    prints(with_sessions("begin; inside 'for n in $(seq 100); do echo $n >$n; done'\n"
                         "sbx session fork s t; within t 'cat * | sort -u | wc -l'"),
           "100\n");
}

Test(checkpoint, diff_since_shows_only_what_changed_after_it)
{
    succeeds(with_sessions("mkdir dir; echo host | tee back dir/in >later; begin\n"
                           "inside 'echo one | tee before twice >temporary; rm -r back dir'\n"
                           "sbx session checkpoint s one; sbx session revert s back dir\n"
                           "inside 'echo two | tee twice >later; rm temporary'"));
    prints(
        "sbx session diff s --since one | grep '^[-+]\\([a-z]\\|++ b\\)' | paste -sd' '",
        "+++ b/back +host +++ b/dir/in +host +++ b/later -host +two -one +++ b/twice -one +two\n");
    prints("sbx session diff s --since one temporary | grep '^[-+][a-z]'", "-one\n");
    prints("sbx session checkpoint s two; sbx session diff s --since two", "");
}

Test(checkpoint, diff_since_does_not_print_a_hidden_file_that_shows_again)
{
    const char *out = succeeds(with_sessions(
        "mkdir dir; echo plain >dir/open; begin --hide '**/*.key'; inside 'rm -r dir'\n"
        "sbx session checkpoint s one; echo secret >dir/a.key\n"
        "sbx session revert s dir; sbx session diff s --since one"));
    assert_contains(out, "+plain");
    assert_contains(out, "dir/a.key: changed, but hidden");
    assert_lacks(out, "secret");
}

Test(checkpoint, each_verb_answers_in_json)
{
    succeeds(with_sessions("begin; inside 'touch a b'"));
    json_t *made = parse_json(succeeds("sbx session checkpoint s one --json"));
    cr_assert_str_eq(field(made, "label"), "one");
    cr_assert_str_eq(field(made, "consistent"), "true");
    json_t *all = parse_json(succeeds("sbx session checkpoints s --json"));
    cr_assert_eq(number(all, "version"), 1);
    cr_assert_str_eq(field(json_array_get(json_object_get(all, "checkpoints"), 0), "created_at"),
                     field(made, "created_at"));
    cr_assert_eq(number(parse_json(succeeds("sbx session revert s a b --json")), "reverted"), 2);
    cr_assert(json_equal(parse_json(succeeds("sbx session restore s one --json")), made));
    json_t *forked = parse_json(succeeds("sbx session fork s t one --json"));
    cr_assert_str_eq(field(forked, "name"), "t");
    cr_assert_str_eq(field(forked, "state"), "running");
}

Test(checkpoint, bad_input_is_refused_and_changes_nothing)
{
    succeeds(with_sessions(
        "begin; sbx session open plain --idle 1m; inside 'echo 1 >file'\n"
        "sbx session checkpoint s one; inside 'echo 2 >file'\n"
        "stored() { find $sessions -name work -prune -o -print | sort; }; before=$(stored)\n"
        "fails 'already has a checkpoint \"one\"' checkpoint s one\n"
        "for bad in ../one .last '' 'a b'; do fails 'cannot name a checkpoint' checkpoint s "
        "\"$bad\"\n"
        "    fails 'cannot name a checkpoint' restore s \"$bad\"; done\n"
        "for words in 'restore s' 'fork s t' 'diff s --since' 'checkpoint s --remove'; do\n"
        "    fails 'has no checkpoint \"two\"' $words two; done\n"
        "for verb in checkpoint restore fork revert; do fails \"session $verb needs\" $verb s; "
        "done\n"
        "fails 'is already open' fork s plain; fails 'is already open' fork s s\n"
        "fails 'cannot name a session' fork s ../t\n"
        "fails 'has no overlay' checkpoint plain one; fails 'has no overlay' fork plain t\n"
        "fails 'exists neither' revert s file typo; fails 'in none of' revert s file /etc\n"
        "diff <(stored) - <<<$before; inside 'grep -x 2 file'\n"
        "printf 'sbx-checkpoint=2\\0' >$sessions/s/checkpoints/one/record\n"
        "fails 'a newer sbx wrote it' restore s one; sbx session checkpoint s one --remove"));
}

Test(checkpoint, an_idle_session_with_a_checkpoint_only_stops)
{
    succeeds(with_sessions(
        "sbx session open s --overlay . --idle 1s\n"
        "sbx session exec s -c 'touch /tmp/up; until [ -e /tmp/go ]; do sleep 0.01; done' &\n"
        "sbx session checkpoint s one; inside 'touch /tmp/go'; wait $!" UNTIL(
            "! sbx session list | grep running") "sbx session checkpoints s | grep one"));
}

Test(checkpoint, a_process_that_keeps_renaming_files_does_not_make_it_fail)
{
    succeeds(with_sessions(
        "begin; inside 'mkdir d; seq 200 | xargs touch; echo kept >still\n"
        "    while :; do echo >d/a; mv d e; ln -s /etc d; rm d e/a; mv e d; done &'\n"
        "for n in 1 2 3 4 5; do sbx session checkpoint s c$n --json >../json 2>../warned\n"
        "    grep 'consistent\": *true' ../json || grep 'a process changed' ../warned; done\n"
        "[ -z \"$(find $sessions/s/checkpoints -name passwd)\" ]\n"
        "sbx session restore s c5; inside 'grep kept still'"));
}

Test(checkpoint, a_session_of_release_a015e3d_can_be_checkpointed_and_forked)
{
    prints(with_sessions("echo old >changed; echo gone >removed\n"
                         "bash \"$SOURCE/tests/compat/write_a015e3d_session.sh\"\n"
                         "sbx session checkpoint s one; sbx session fork s t\n"
                         "within t 'cat *; echo $A'; inside 'rm added'\n"
                         "sbx session diff s --since one | grep '^[-+][a-z]'\n"
                         "sbx session restore s one; sbx session apply s -q; cat *"),
           "hi\nnew\nb\n-hi\nhi\nnew\n");
}

SESSION_SUITE(revert);

Test(revert, it_brings_back_one_file_of_a_deleted_or_remade_directory)
{
    prints(with_sessions("mkdir -p {gone,remade}/{in,out}; touch {gone,remade}/{in,out}/{a,b}\n"
                         "begin; inside 'rm -r gone remade; mkdir -p remade/out; touch new kept'\n"
                         "cd gone; sbx session revert s in/a ../remade/in/b ../new; cd ..\n"
                         "inside 'find * | sort' | paste -sd' '"),
           "gone gone/in gone/in/a kept remade remade/in remade/in/b remade/out\n");
}

Test(revert, a_path_beneath_a_file_is_refused_and_the_top_drops_everything)
{
    succeeds(with_sessions(
        "mkdir dir; touch dir/in; begin; inside 'rm -r dir; touch dir a; chmod 701 .'\n"
        "fails 'dir is not a directory in the session' revert s a dir/in\n"
        "inside 'test -e a'; sbx session revert s .\n"
        "seen s | cmp - <(state .); sbx session close s"));
}

Test(revert, it_ends_a_conflict_and_keeps_the_others)
{
    prints(with_sessions("echo old | tee a >b; begin; inside 'echo s | tee a >b'\n"
                         "echo host | tee a >b; sbx session revert s a; inside 'echo again >>a'\n"
                         "fails 'b was not applied' apply s; cat a b"),
           "host\nagain\nhost\n");
}
