/* Seeded property tests of the policy reader and of the precedence of file rules. */
#include "support/dice.h"
#include "support/sandbox.h"

#include "base/io.h"
#include "base/path.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

SUITE(properties);

/* One key: the items of a list, or else several spellings of one value. */
static const struct setting {
    const char *section;
    const char *key;
    bool list;
    const char *words[3];
} settings[] = {
    {"sandbox", "hostname", false, {"box", "\"box\"", "box"}},
    {"sandbox", "waive", true, {"metadata", "private_tmp", "network"}},
    {"filesystem", "home", false, {"empty", "EMPTY", "\"empty\""}},
    {"filesystem", "hide", true, {"one", "two/three", "four.five"}},
    {"filesystem", "read", true, {"/usr", "/etc", "/var"}},
    {"filesystem", "tmp_size", false, {"1536K", "1.5 MiB", "1572864"}},
    {"filesystem", "readonly", false, {"yes", "On", "1"}},
    {"network", "network", false, {"none", "None", "\"none\""}},
    {"environment", "env_keep", true, {"A", "b_*", "C"}},
    {"environment", "env", false, {"A=b, c", "A=b, c", "A=b, c"}},
    {"limits", "timeout", false, {"3690", "1h1m30s", "61.5M"}},
    {"limits", "grace", false, {"0.25", "250ms", "0.250s"}},
    {"limits", "file_size", false, {"2G", "2048mb", "2 gib"}},
    {"limits", "open_files", false, {"64", "64", "\"64\""}},
    {"security", "deny_syscall", true, {"ptrace", "chroot", "sync"}},
    {"security", "nested", false, {"yes", "TRUE", "on"}},
};

static const char *respell_name(struct dice *dice, const char *name)
{
    char spelt[32] = {0};
    for (size_t i = 0; name[i]; i++) {
        int letter = name[i] == '_' && one_in(dice, 2) ? '-' : name[i];
        spelt[i] = (char)(one_in(dice, 3) ? toupper(letter) : letter);
    }
    return fmt("%s", spelt);
}

static const char *gap(struct dice *dice)
{
    const char *gaps[] = {"", "", " ", "\t", "    "};
    return PICK(dice, gaps);
}

static const char *line_end(struct dice *dice, bool may_comment)
{
    const char *comments[] = {"", "", " # a = b", "\t; [c], \"d"};
    const char *ends[] = {"\n", "\r\n", " \n", "\n\n", "\n# timeout = 1\n", "\r\n  ; note\r\n"};
    const char *comment = may_comment ? PICK(dice, comments) : "";
    return fmt("%s%s", comment, PICK(dice, ends));
}

static const char *respell_key(struct dice *dice, const struct setting *setting)
{
    const char *text = fmt("%s", gap(dice));
    text = fmt("%s%s", text, respell_name(dice, setting->key));
    text = fmt("%s%s=", text, gap(dice));
    return fmt("%s%s", text, gap(dice));
}

static const char *respell(struct dice *dice, const struct setting *setting)
{
    const char *text = fmt("[%s]", respell_name(dice, setting->section));
    text = fmt("%s%s", text, line_end(dice, true));
    text = fmt("%s%s", text, respell_key(dice, setting));
    if (!setting->list)
        text = fmt("%s%s", text, PICK(dice, setting->words));
    for (size_t i = 0; setting->list && i < COUNT(setting->words); i++) {
        const char *again = fmt("\n%s", respell_key(dice, setting));
        const char *joints[] = {",", " , ", ",\n          ", "\r\n\t\t", again};
        text = fmt("%s%s%s", text, i ? PICK(dice, joints) : "", setting->words[i]);
    }
    return fmt("%s%s", text, line_end(dice, !text_equal(setting->key, "env")));
}

/* A random policy, spelt at random in typed.ini and plainly in plain.ini. Returns the first. */
static const char *write_policy(struct dice *dice)
{
    const char *plain = "";
    const char *typed = "";
    for (const struct setting *at = settings; at < settings + COUNT(settings); at++) {
        if (one_in(dice, 2))
            continue;
        const char *const *words = at->words;
        plain = fmt("%s[%s]\n%s = %s\n", plain, at->section, at->key,
                    at->list ? fmt("%s, %s, %s", words[0], words[1], words[2]) : words[0]);
        const char *part = respell(dice, at);
        typed = one_in(dice, 2) ? fmt("%s%s", typed, part) : fmt("%s%s", part, typed);
    }
    typed = fmt("%s%s", one_in(dice, 4) ? "\xef\xbb\xbf" : "", typed);
    write_file("plain.ini", plain);
    write_file("typed.ini", typed);
    return typed;
}

Test(properties, every_spelling_of_a_policy_is_the_same_policy)
{
    struct dice dice = dice_seeded(2);
    for (int round = 0; round < 60; round++) {
        const char *typed = write_policy(&dice);
        const char *got = policy_of("-p typed.ini");
        cr_assert_str_eq(got, policy_of("-p plain.ini"), "%s\nwas read as\n%s", typed, got);
    }
}

Test(properties, a_dumped_policy_reads_back_to_itself)
{
    struct dice dice = dice_seeded(3);
    for (int round = 0; round < 30; round++) {
        write_policy(&dice);
        succeeds("sbx explain --format ini -p typed.ini >$OUTSIDE/dump.ini");
        same_policy("-p $OUTSIDE/dump.ini", "-p typed.ini");
    }
}

Test(properties, a_damaged_policy_is_accepted_or_refused_and_never_crashes)
{
    static const char marks[] = "\0\n\r\"[]=,#;${}~*-/.:\\ 9\xff\033";
    struct dice dice = dice_seeded(4);
    int refusals = 0;
    for (int round = 0; round < 200; round++) {
        AUTO_ARENA struct arena arena = {0};
        char *text = text_format(&arena, "%s\n", write_policy(&dice));
        size_t length = strlen(text);
        for (size_t hits = one_in(&dice, 10) ? length : 1 + roll(&dice, 4); hits > 0; hits--) {
            size_t at = roll(&dice, length);
            text[at] = (char)(one_in(&dice, 4) ? (int)roll(&dice, 256) : PICK(&dice, marks));
        }
        AUTO_CLOSE int fd = open("typed.ini", O_WRONLY | O_TRUNC | O_CLOEXEC);
        cr_assert(fd >= 0 && io_write_all(fd, text, length));
        struct result result = sh("sbx explain -p typed.ini");
        cr_assert(result.status == 0 || (result.status == 125 && strstr(result.err, "typed.ini")),
                  "round %d: status %d\n%s", round, result.status, result.err);
        assert_lacks(result.err, "\033");
        assert_lacks(result.out, "\033");
        refusals += result.status == 125;
    }
    cr_assert(refusals > 0 && refusals < 200);
}

/* Weakest first: within a layer, a later kind beats an earlier one on the same path. */
enum kind {
    WRITE,
    READ,
    PROTECT,
    HIDE,
    KINDS
};

enum {
    LAYERS = 3, /* two files, then flags */
    RULES = 6
};

struct rule {
    const char *path;
    enum kind kind;
    size_t layer;
};

static const char *const directories[] = {"a", "a/b", "a/b/c", "a/bb", "d", "d/e"};

static size_t rank(const struct rule *rule)
{
    return (strlen(rule->path) * LAYERS + rule->layer) * KINDS + rule->kind;
}

static int by_rank(const void *a, const void *b)
{
    return (int)rank(a) - (int)rank(b);
}

/* The model: the manual's sentences on precedence, with no thought of mounts. It applies the rules
 * on the way to a path from the least specific to the most, and on one path in the order of rank.
 */
static const char *expected_access(const struct rule rules[RULES], const char *path,
                                   enum kind otherwise)
{
    static const char *const words[KINDS] = {"writable", "read-only", "read-only", "hidden"};
    struct rule sorted[RULES];
    memcpy(sorted, rules, sizeof sorted);
    qsort(sorted, RULES, sizeof *sorted, by_rank);

    enum kind access = otherwise;
    enum kind around = otherwise;
    const struct rule *winner = NULL; /* on the current path */
    size_t since[KINDS] = {0};        /* the latest layer whose rule of each kind won above */
    for (const struct rule *rule = sorted; rule < sorted + RULES; rule++) {
        if (!path_within(path, rule->path))
            continue;
        if (winner && !text_equal(winner->path, rule->path)) {
            since[winner->kind] =
                winner->layer > since[winner->kind] ? winner->layer : since[winner->kind];
            around = access;
            winner = NULL;
        }
        bool beaten = rule->layer < since[HIDE] || rule->layer < since[PROTECT];
        if ((rule->kind == PROTECT && access == HIDE && winner) ||
            (rule->kind < PROTECT && rule->layer < since[HIDE] && around == HIDE))
            continue;
        winner = rule;
        if (rule->kind == WRITE && beaten && around != WRITE)
            access = READ;
        else if (rule->kind != PROTECT || access != HIDE) /* protect never uncovers */
            access = rule->kind;
    }
    return words[access];
}

/* Writes the two files, and returns the options that give sbx all three layers. */
static const char *write_layers(const struct rule rules[RULES])
{
    static const char *const keys[KINDS] = {"write", "read", "protect", "hide"};
    const char *texts[LAYERS] = {"[filesystem]\n", "[filesystem]\n", "-p $T/0.ini -p $T/1.ini"};
    for (const struct rule *rule = rules; rule < rules + RULES; rule++)
        texts[rule->layer] = fmt(rule->layer == LAYERS - 1 ? "%s --%s %s" : "%s%s = %s\n",
                                 texts[rule->layer], keys[rule->kind], rule->path);
    write_file("../0.ini", texts[0]);
    write_file("../1.ini", texts[1]);
    return texts[2];
}

/* `observer` is a script that prints the access to each of $FILES under sbx's $OPTIONS. */
static void check_precedence(const char *tree, enum kind otherwise, const char *observer)
{
    struct dice dice = dice_seeded(5 + (unsigned short)otherwise);
    const char *top = fmt("%s/%s", getenv("T"), tree);
    const char *files[COUNT(directories)];
    const char *all = "";
    for (size_t i = 0; i < COUNT(files); i++) {
        files[i] = fmt("%s/%s/f", top, directories[i]);
        write_file(files[i], "text\n");
        all = fmt("%s %s", all, files[i]);
    }
    for (int round = 0; round < 60; round++) {
        struct rule rules[RULES];
        for (struct rule *rule = rules; rule < rules + RULES; rule++) {
            const char *directory = PICK(&dice, directories);
            rule->path = fmt("%s/%s%s", top, directory, one_in(&dice, 5) ? "/f" : "");
            rule->kind = (enum kind)roll(&dice, KINDS);
            rule->layer = roll(&dice, LAYERS);
        }
        const char *expected = "";
        for (size_t i = 0; i < COUNT(files); i++)
            expected = fmt("%s%s\n", expected, expected_access(rules, files[i], otherwise));
        const char *options = write_layers(rules);
        const char *got = succeeds(fmt("OPTIONS=\"%s\" FILES='%s'; %s", options, all, observer));
        cr_assert_str_eq(got, expected, "%s%s%s\nfor%s\nexpected:\n%sgot:\n%s",
                         read_file("../0.ini"), read_file("../1.ini"), options, all, expected, got);
    }
}

Test(properties, explain_follows_the_rules_of_precedence)
{
    const char *observer = "sbx explain $OPTIONS $FILES | cut -d ' ' -f 2";
    check_precedence("project", WRITE, observer);
    check_precedence("outside", READ, observer);
}

Test(properties, real_reads_and_writes_follow_the_rules_of_precedence)
{
    need_namespaces();
    const char *observer = "sbx $OPTIONS -- sh -c 'for f; do"
                           " if (: >>$f); then a=writable; else a=read-only; fi;"
                           " grep -q text $f || a=${a#read-only}hidden; echo $a; done' sh $FILES";
    check_precedence("project", WRITE, observer);
    check_precedence("outside", READ, observer);
}
