/* That apply loses no version of a file, whatever the session and the host both did. */
#include "behaviour/apply.h"

#include "support/dice.h"

APPLY_SUITE(apply_property);

struct editor {
    struct dice dice;
    int written; /* so that no two writes have the same text */
};

static const char *random_path(struct dice *dice)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    const char *path = PICK(dice, names);
    for (int depth = 0; depth < 2 && !one_in(dice, 3); depth++)
        path = fmt("%s/%s", path, PICK(dice, names));
    return path;
}

/* Many fail, which does no harm. Each file is one line. */
static const char *random_edits(struct editor *editor, size_t count)
{
    static const char *const edits[] = {
        "mkdir -p $(dirname $p); printf $n >$p",
        "mkdir -p $(dirname $p); printf $n >$p",
        "printf $n >>$f",
        "printf $n >t; mv -T t $f",
        "rm -f $f",
        "rm -rf $p",
        "mv -T $f $p",
        "mv -T $f $g",
        "mv -T $f $p && printf $n >$f",
        "[ -e $q ] && mv -T $p t && { mv -T $q $p; mv -T t $q; }",
        "mv -T $f t && { mv -T $g $f; mv -T t $g; }",
        "mv -T $p $q; printf $n >$q/new",
        "mv -T $f t && mkdir $f && mv -T t $f/a",
        "rm -rf $p; printf $n >$p",
        "rm -rf $p; mkdir -p $p; printf $n >$p/a",
        "rm -rf $p; ln -s $n $p",
        "chmod 750 $p",
    };
    /* `pick N` is the Nth regular file. */
    const char *script = "exec 2>/dev/null\n"
                         "pick() { set -- $1 $(find . -type f | sort) none\n"
                         "    shift $(($1 % ($# - 1) + 1)); echo $1; }\n";
    while (count-- > 0) {
        const char *from = random_path(&editor->dice);
        const char *to = random_path(&editor->dice);
        size_t first = roll(&editor->dice, 100);
        size_t second = roll(&editor->dice, 100);
        script = fmt("%sp=%s q=%s f=$(pick %zu) g=$(pick %zu) n=v%d; %s; rm -rf t\n", script, from,
                     to, first, second, ++editor->written, PICK(&editor->dice, edits));
    }
    return fmt("%strue\n", script);
}

/* `files` prints PATH:TEXT for each file and PATH:@TARGET for each link. */
#define ROUND                                                                                      \
    "files() { find . -type l -printf '%p:@%l\\n' -o -type f -exec grep -H '' {} + | sort; }\n"    \
    "seen() { inside \"$(declare -f files); files\"; }\n"                                          \
    "texts() { cut -d: -f2 \"$@\" | sort -u; }\n"                                                  \
    "within() { comm -23 $2 $3 >../lost; [ ! -s ../lost ] || {\n"                                  \
    "    echo $1; tail -n+1 ../{lost,start,host,session,*.sh,said}; false; } >&2; }\n"             \
    "files >../start; inside \"$(cat ../session.sh)\"; bash ../host.sh\n"                          \
    "sbx session stop s; files >../host; seen >../session; status=0\n"                             \
    "sbx session apply s $flags 2>../said || status=$?\n"                                          \
    "files >../host.after; seen >../session.after\n"                                               \
    "within 'the host lost its own work' <(comm -13 ../start ../host) ../host.after\n"             \
    "within 'the session lost its work' <(texts ../session) <(texts ../*.after)\n"                 \
    "within 'the host lost a file that neither side removed' \\\n"                                 \
    "    <(comm -12 <(texts ../host) <(texts ../session) | grep -v @) <(texts ../host.after)\n"    \
    "case $status$flags in\n"                                                                      \
    "0*) cmp ../session ../host.after ;;\n"                                                        \
    "125) grep -q 'was not' ../said ;;\n"                                                          \
    "125--atomic) cmp ../host ../host.after; cmp ../session ../session.after ;;\n"                 \
    "*) false ;; esac; echo $status"

/* TEST_SWEEP=1 makes it ten times as long. */
Test(apply_property, every_version_that_either_side_last_wrote_survives)
{
    struct editor editor = {.dice = dice_seeded(14)};
    int rounds = getenv("TEST_SWEEP") ? 120 : 12;
    int refusals = 0;
    for (int round = 0; round < rounds; round++) {
        if (round % 3 == 0) {
            write_file("../host.sh", random_edits(&editor, 10));
            succeeds(scripted(fmt("sbx session close s --discard || true\n"
                                  "for p in {a,b}/{a,b}/{a,b} c/{a,b} d; do rm -rf $p\n"
                                  "    mkdir -p $(dirname $p) && printf $p-%d >$p || true\n"
                                  "done; bash ../host.sh; begin",
                                  round)));
        }
        write_file("../session.sh", random_edits(&editor, 6));
        write_file("../host.sh", random_edits(&editor, roll(&editor.dice, 6)));
        const char *flags = one_in(&editor.dice, 4) ? "--atomic" : "";
        refusals += *succeeds(scripted(fmt("flags=%s\n%s", flags, ROUND))) != '0';
    }
    cr_assert_gt(refusals, 0, "the two sides never met");
}
