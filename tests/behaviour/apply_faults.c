/* That apply loses nothing: to a kill, to a full disk, or to any order of operations. */
#include "behaviour/apply.h"

#include "base/text.h"
#include "support/dice.h"

APPLY_SUITE(apply_faults);

enum {
    SAMPLE = 5
};

/* Each call that changes the host or the store is a step. strace kills the process that is about to
 * make it. A run tries a seeded sample of the steps; TEST_SWEEP=1 tries them all. */
Test(apply_faults, killed_at_any_step_it_finishes_when_run_again)
{
    need_program("strace");
    write_file("../work", "echo new >>edited; rm -r gone swapped; echo >swapped; chmod 700 again\n"
                          "rm -r re; mkdir re; ln -s edited re/link");
    const char *shell = scripted(
        "export ASAN_OPTIONS=detect_leaks=0\n"
        "fill() { rm -rf ./*; mkdir gone swapped again re; echo old | tee edited gone/in >re/a; }\n"
        "prepare() { fill; begin; inside \"$(cat ../work)\"; }\n");
    const char *listed = succeeds(fmt(
        "%smkdir ../direct; (cd ../direct; fill; bash ../work)\n"
        "calls=write,fchmod,fchown,fchownat,utimensat,mkdirat,symlinkat,unlinkat,syncfs,/^rename\n"
        "prepare; strace -fo ../log -e trace=$calls sbx session apply s -q; sbx session close s\n"
        "worker=$(grep -m1 syncfs ../log | cut -d' ' -f1)\n"
        "sed -n \"s/^$worker  *\\([a-z0-9]*\\)(.*/\\1/p\" ../log | sort | uniq -c |\n"
        "while read -r count call; do seq -f \"$call:when=%%g\" $count; done",
        shell));
    assert_contains(listed, "syncfs:when=1\n");
    assert_contains(listed, "unlinkat:when=5\n");
    assert_contains(listed, "symlinkat:when=1\n");

    AUTO_ARENA struct arena arena = {0};
    struct dice dice = dice_seeded(9);
    strings steps = text_split(&arena, listed, "\n");
    bool whole = getenv("TEST_SWEEP");
    for (size_t i = 0; i < (whole ? steps.count : SAMPLE); i++)
        succeeds(fmt("%sstep=%s; prepare\n"
                     "strace -fo /dev/null -e trace=${step%%:*} -e inject=$step:signal=KILL \\\n"
                     "    sbx session apply s -q && exit 1\n"
                     "case $(cat edited) in old | old?new) ;; *) exit 1 ;; esac\n"
                     "sbx session apply s -q; same . ../direct; sbx session close s",
                     shell, steps.items[whole ? i : roll(&dice, steps.count)]));
}

void with_small_disk(const char *small, const char *script)
{
    write_file("../script",
               scripted(fmt("trap 'sbx session close --discard s || true' EXIT; cd $T/project\n"
                            "clog() { ! cat /dev/zero >>%s/filler; }\n%s",
                            small, script)));
    const char *unshare = is_root() ? "unshare -m" : "unshare -Ucm --keep-caps";
    if (sh(fmt("%s mount -t tmpfs none %s", unshare, small)).status != 0)
        skip("no tmpfs can be mounted here");
    succeeds(fmt("%s sh -c 'mount -t tmpfs -o size=1M,mode=755 none %s && "
                 "exec setpriv --inh-caps=-all --ambient-caps=-all bash ../script'",
                 unshare, small));
}

Test(apply_faults, a_full_disk_under_the_tree_loses_nothing)
{
    with_small_disk("$T/project", "echo old >file; begin\n"
                                  "inside 'seq 50000 >file; seq 9 >new'; clog\n"
                                  "sbx session apply s 2>../said && exit 1\n"
                                  "grep 'No space left' ../said; grep -x old file\n"
                                  "[ \"$(echo $(ls -A))\" = 'file filler' ]; rm filler\n"
                                  "sbx session apply s; seq 50000 | cmp - file; seq 9 | cmp - new");
}

Test(apply_faults, a_file_that_does_not_fit_under_its_new_name_keeps_the_old_one)
{
    with_small_disk(
        "$T/project",
        "mkdir dir; seq 9000 | tee moved dir/in >retyped; seq 7000 >one; seq 8000 >two\n"
        "before=$(state .); begin\n"
        "inside 'mv moved there; mv dir/in t; rmdir dir; mv t dir; mv one t\n"
        "        mv two one; mv t two; mv retyped t; mkdir retyped; mv t retyped\n"
        "        seq 9000 | tee -a there dir >>retyped/t'\n"
        "clog; sbx session apply s 2>../said && exit 1\n"
        "grep 'No space left' ../said; rm filler; [ \"$(state .)\" = \"$before\" ]\n"
        "sbx session apply s; seq 8000 | cmp - one; [ -f dir -a -f retyped/t ]");
}

Test(apply_faults, an_atomic_apply_that_does_not_fit_changes_nothing)
{
    with_small_disk("$T/project", "echo old | tee edited >gone; before=$(state .); begin\n"
                                  "inside 'echo new | tee edited >added; rm gone; seq 400000 >z'\n"
                                  "sbx session apply s --atomic 2>../said && exit 1\n"
                                  "grep 'No space left' ../said; [ \"$(state .)\" = \"$before\" ]");
}

Test(apply_faults, deletions_are_applied_to_a_full_disk)
{
    with_small_disk("$T/project", "mkdir dir; clog; mv filler dir; begin; inside 'rm -r dir'\n"
                                  "sbx session apply s; [ -z \"$(ls -A)\" ]");
}

#define FILL_THE_STORE                                                                             \
    "export XDG_STATE_HOME=$OUTSIDE; echo old >file; mkdir other; begin --overlay other\n"         \
    "inside 'seq 9 >file; ! head -c 9M /dev/zero >big'\n"

Test(apply_faults, a_session_that_filled_its_store_can_be_reviewed_and_applied)
{
    need_layers_in_memory();
    with_small_disk("$OUTSIDE",
                    FILL_THE_STORE "sbx session diff s file | grep -x +9\n"
                                   "sbx session apply s; seq 9 | cmp - file; [ -s big ]\n"
                                   "inside 'echo new >file'; sbx session apply s");
}

Test(apply_faults, a_session_that_filled_its_store_starts_again_to_make_room)
{
    need_layers_in_memory();
    with_small_disk("$OUTSIDE",
                    FILL_THE_STORE "sbx session stop s; inside 'rm big'\n"
                                   "sbx session apply s; seq 9 | cmp - file; [ ! -e big ]");
}

Test(apply_faults, a_full_disk_under_the_store_loses_nothing)
{
    need_layers_in_memory();
    with_small_disk("$OUTSIDE", "export XDG_STATE_HOME=$OUTSIDE; echo old | tee file >both; begin\n"
                                "inside 'seq 9 >file; echo mine >both'; echo host >both\n"
                                "for again in 1 2; do\n"
                                "    clog; sbx session apply s 2>../said && exit 1\n"
                                "    grep 'both was not applied' ../said; grep -x host both\n"
                                "done\n"
                                "seq 9 | cmp - file; inside 'grep -x mine both'");
}

const char *some_path(struct dice *dice)
{
    static const char *const names[] = {"a", "b", "c"};
    const char *path = PICK(dice, names);
    for (int depth = 0; depth < 2 && one_in(dice, 2); depth++)
        path = fmt("%s/%s", path, PICK(dice, names));
    return path;
}

/* Many fail, and must then fail alike. Modes keep the owner's rights, which root has anyway outside
 * a sandbox and lacks in one. */
const char *some_operations(struct dice *dice, int count)
{
    static const char *const operations[] = {
        "echo $n >$p",
        "echo $n >>$p",
        "rm -rf $p; mkdir -p $(dirname $p); echo $n >$p",
        "mkdir -p $p",
        "rm -rf $p; mkdir -p $p/a; echo $n >$p/b",
        "rm -rf $p",
        "[ -L $p ] || sed -i s/1/2/ $p",
        "truncate -s 1 $p",
        "mv -T $p $q",
        "rm -rf $q; mv -T $p $q",
        "cp -aT $p spare && rm -rf $q && mv -T spare $q; rm -rf spare",
        "rm -rf $p; ln -s ${q##*/} $p",
        "chmod 750 $p",
        "chmod 705 $p",
    };
    const char *script = "exec 2>/dev/null\n";
    while (count-- > 0) {
        const char *from = some_path(dice);
        const char *to = some_path(dice);
        size_t number = roll(dice, 1000);
        script = fmt("%sp=%s q=%s n=%zu; %s\n", script, from, to, number, PICK(dice, operations));
    }
    return fmt("%strue\n", script);
}

Test(apply_faults, random_operations_give_the_tree_that_they_give_directly)
{
    struct dice dice = dice_seeded(8);
    write_file("../work", some_operations(&dice, 30));
    succeeds(scripted("bash ../work; cp -a . ../direct; begin"));
    for (int round = 0; round < (getenv("TEST_SWEEP") ? 40 : 5); round++) {
        write_file("../work", some_operations(&dice, 12));
        const char *top = some_path(&dice);
        const char *ending =
            one_in(&dice, 3)
                ? fmt("sbx session apply s %s 2>&1 | grep -c 'was not' | grep -x 0", top)
                : "sbx session apply s; same . ../direct";
        succeeds(scripted(fmt("cat ../work >&2; (cd ../direct; bash ../work); before=$(state .)\n"
                              "inside \"$(cat ../work)\"; [ \"$(state .)\" = \"$before\" ]\n"
                              "sbx session diff s >/dev/null; set +o pipefail; %s\n"
                              "inside \"$(declare -f state); state .\" | cmp - <(state ../direct)",
                              ending)));
    }
    succeeds(scripted("sbx session apply s; same . ../direct; sbx session close s"));
}
