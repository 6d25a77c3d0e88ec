/* That checkpoints and forks survive a kill, a full disk and any order of operations. */
#include "behaviour/checkpoint.h"

#include "base/text.h"
#include "support/dice.h"

SESSION_SUITE(checkpoint_faults);

enum {
    KILLS = 3,
    SESSIONS = 3
};

/* strace kills the process that is about to make a call that changes the state directory. A run
 * tries a seeded sample of the calls; TEST_SWEEP=1 tries them all. `check`
 * accepts the old state or the new, and `reset` returns to the old. */
static void kill_at_steps(const char *verb, const char *check, const char *reset)
{
    need_program("strace");
    succeeds(with_sessions("mkdir a b; echo old | tee a/edited >b/gone; begin --overlay b\n"
                           "inside 'echo 1 | tee a/edited >b/new; rm b/gone'; seen s >../first\n"
                           "sbx session checkpoint s first\n"
                           "inside 'echo 2 | tee a/edited >b/new'; seen s >../second\n"
                           "sbx session checkpoint s second"));
    /* With -D, the script does not wait for strace, which follows a fork's server. */
    const char *strace = "ASAN_OPTIONS=detect_leaks=0 strace -D -f";
    const char *listed = succeeds(with_sessions(
        fmt("calls=fchmod,fsetxattr,linkat,mknodat,unlinkat,fsync,/^mkdir,/^rename\n"
            "%s -o ../log -e trace=$calls,setsid sbx session %s; %s\n"
            "sed '/setsid/q' ../log | sed -n 's/^\\([0-9]*\\)  *\\([a-z0-9]*\\)(.*/\\1 \\2/p' |\n"
            "grep -v setsid | sort | uniq -c |\n"
            "while read -r count _ call; do seq -f \"$call:when=%%g\" $count; done | sort -u",
            strace, verb, reset)));
    assert_contains(listed, "linkat:when=1\n");
    AUTO_ARENA struct arena arena = {0};
    struct dice dice = dice_seeded(19);
    strings steps = text_split(&arena, listed, "\n");
    bool whole = getenv("TEST_SWEEP");
    size_t kills = 0;
    for (size_t i = 0; i < (whole ? steps.count : KILLS); i++)
        kills +=
            *succeeds(with_sessions(fmt(
                "step=%s; %s -o /dev/null -e trace=${step%%:*} -e inject=$step:signal=KILL "
                "sbx session %s || echo killed\n%s; %s; test ! -e $sessions/s/staging",
                steps.items[whole ? i : roll(&dice, steps.count)], strace, verb, check, reset))) ==
            'k';
    cr_assert_gt(kills, 0);
}

Test(checkpoint_faults, a_killed_checkpoint_is_whole_or_absent)
{
    kill_at_steps("checkpoint s new",
                  "sbx session checkpoints s | grep new || sbx session checkpoint s new\n"
                  "sbx session restore s new; seen s | cmp - ../second",
                  "sbx session checkpoint s new --remove");
}

Test(checkpoint_faults, a_killed_restore_leaves_every_overlay_old_or_every_one_new)
{
    kill_at_steps("restore s first",
                  "seen s >../now; cmp -s ../now ../first || cmp ../now ../second",
                  "sbx session restore s second");
}

Test(checkpoint_faults, a_killed_fork_is_whole_or_absent)
{
    kill_at_steps("fork s t",
                  "sbx session list | grep '^t ' || sbx session fork s t\n"
                  "seen t | cmp - ../second; seen s | cmp - ../second\n"
                  "sbx session checkpoint s new; sbx session checkpoint s new --remove",
                  "sbx session close t --discard");
}

/* Half of this revert would drop the moved file's new name, and leave the old one deleted. */
Test(checkpoint_faults, the_next_verb_finishes_a_killed_revert)
{
    need_program("strace");
    const char *next[] = {"sbx session diff s >../diff; test ! -s ../diff", "sbx session apply s",
                          "inside 'test -e b/file'"};
    succeeds(with_sessions("mkdir a b; echo work >b/file; begin --overlay b"));
    for (size_t i = 0; i < COUNT(next); i++)
        prints(with_sessions(fmt("inside 'mv b/file a/moved'\n"
                                 "ASAN_OPTIONS=detect_leaks=0 strace -f -o /dev/null -P file \\\n"
                                 "    -e trace=unlinkat -e inject=unlinkat:signal=KILL \\\n"
                                 "    sbx session revert s a/moved b/file && exit 1\n"
                                 "%s; cat b/file; inside 'ls a; cat b/file'",
                                 next[i])),
               "work\nwork\n");
}

Test(checkpoint_faults, a_full_disk_changes_nothing_and_ends_no_process)
{
    need_layers_in_memory();
    with_small_disk(
        "$OUTSIDE",
        fmt("export XDG_STATE_HOME=$OUTSIDE\n%s",
            with_sessions(
                "begin; inside 'seq 20000 >file'; sbx session checkpoint s one\n"
                "inside 'seq 30000 >file; sleep 600 &'; before=$(seen s); clog\n"
                "for room in 0 40K; do truncate -s -$room $OUTSIDE/filler\n"
                "    for words in 'checkpoint s two' 'restore s one' 'fork s t' 'fork s t one'; "
                "do\n"
                "        fails 'No space left' $words; done; done\n"
                "[ \"$(ls $sessions $sessions/s/checkpoints | grep -v :)\" = $'s\\n\\none' ]\n"
                "[ \"$(seen s)\" = \"$before\" ]; sbx session ps s | grep 'sleep 600'\n"
                "clog; sbx session revert s file; inside 'test ! -e file'\n"
                "clog; sbx session checkpoint s one --remove; sbx session checkpoint s two")));
}

/* ../model/NAME is what a session should show, and ../model/NAME.LABEL a checkpoint. `has DIR PATH`
 * follows no link. `since NAME LABEL` checks which paths `diff --since` lists. */
#define MODEL_SHELL                                                                                \
    "m=$T/model\n"                                                                                 \
    "copy() { rm -rf $m/$2; cp -a $m/$1 $m/$2; }\n"                                                \
    "has() { [ -n \"$(find $1 -path $1/$2)\" ]; }\n"                                               \
    "revert() { local p=$2 top=$m/$1 dir=. step\n"                                                 \
    "    if ! has . $p; then\n"                                                                    \
    "        if has $top $p; then rm -rf $top/$p; sbx session revert $1 $p; fi; return; fi\n"      \
    "    for step in $(dirname $p | tr / ' '); do dir=$dir/$step\n"                                \
    "        if [ -L $top/$dir -o -f $top/$dir ]; then\n"                                          \
    "            fails 'is not a directory' revert $1 $p; return; fi\n"                            \
    "        [ -d $top/$dir ] || mkdir -m $(stat -c %a $dir) $top/$dir; done\n"                    \
    "    rm -rf $top/$p; cp -a $p $top/$p; sbx session revert $1 $p; }\n"                          \
    "paths() { { grep -o \"$1\" || true; } | sed 's/^[^/:]*[/:][ \"]*//' | sort -u; }\n"           \
    "since() { diff <(sbx session diff $1 --since $2 --stat --json | paths '\"path\": "            \
    "*\"[^\"]*') \\\n"                                                                             \
    "    <(comm -3 <(state $m/$1) <(state $m/$1.$2) | paths '\\./[^ ]*'); }\n"

struct model {
    struct dice dice;
    size_t labels[SESSIONS]; /* a session's checkpoints are c0, c1 and so on */
    bool open[SESSIONS];
};

/* The script for one operation on a session and on its model. */
static const char *random_step(struct model *model, size_t s)
{
    struct dice *dice = &model->dice;
    size_t other = (s + 1 + roll(dice, SESSIONS - 1)) % SESSIONS;
    size_t label = roll(dice, model->labels[s]);
    size_t choice = roll(dice, 10);
    if (choice < 2 || model->labels[s] == 0) {
        label = model->labels[s]++;
        return fmt("sbx session checkpoint $s c%zu; copy $s $s.c%zu", label, label);
    }
    if (choice == 2)
        return fmt("since $s c%zu; sbx session restore $s c%zu; copy $s.c%zu $s", label, label,
                   label);
    if (choice == 3) {
        const char *close = model->open[other] ? "sbx session close $t --discard" : "true";
        const char *from = one_in(dice, 2) ? fmt("c%zu", label) : "";
        model->open[other] = true;
        model->labels[other] = 0;
        return fmt("t=s%zu; %s; sbx session fork $s $t %s; copy $s%s%s $t", other, close, from,
                   *from ? "." : "", from);
    }
    if (choice < 6)
        return fmt("revert $s %s; since $s c%zu", some_path(dice), label);
    write_file("../work", some_operations(dice, 6));
    return "cat ../work >&2; (cd $m/$s; bash $T/work); within $s \"$(cat ../work)\"";
}

/* TEST_SWEEP=1 makes it ten times as long. */
Test(checkpoint_faults, each_session_equals_a_plain_copy_that_had_the_same_operations)
{
    struct model model = {.dice = dice_seeded(20), .open = {true}};
    succeeds(with_sessions("mkdir -p {a,b}/{a,b} ../model; for f in {a,b}/{a,b}/{a,b} a/c c; do\n"
                           "    echo 1$f >$f; done; cp -a . ../model/s0; cp -a . ../start\n"
                           "sbx session open s0 --idle 5m --overlay ."));
    for (int round = 0; round < (getenv("TEST_SWEEP") ? 400 : 40); round++) {
        size_t s = roll(&model.dice, SESSIONS);
        while (!model.open[s])
            s = (s + 1) % SESSIONS;
        succeeds(with_sessions(fmt("%ss=s%zu; %s\nseen $s | diff - <(state $m/$s) >&2", MODEL_SHELL,
                                   s, random_step(&model, s))));
    }
    succeeds(with_sessions("same . ../start; for s in $(ls $sessions); do\n"
                           "    seen $s | diff - <(state ../model/$s); done\n"
                           "sbx session apply $s; same . ../model/$s"));
}

SESSION_SUITE(slow_checkpoint);

Test(slow_checkpoint, two_hundred_in_a_row_can_each_be_restored)
{
    succeeds(with_sessions("begin"));
    for (int first = 1; first <= 200; first += 20)
        succeeds(with_sessions(fmt("for n in $(seq %d %d); do inside \"echo $n | tee last >f$n\"\n"
                                   "    sbx session checkpoint s c$n; done",
                                   first, first + 19)));
    succeeds("sbx session checkpoints s | tail -n +2 | cut -d' ' -f1 | cmp - <(seq -f c%g 200)");
    for (int n = 200; n > 0; n--)
        prints(fmt("sbx session restore s c%d; " EXEC "-q -c 'cat last; ls f* | wc -l'", n),
               fmt("%d\n%d\n", n, n));
}
