/* The README and the manual agree with the executable's tables. examples.c runs their examples. */
#include "base/text.h"
#include "cmd/verbs.h"
#include "policy/presets.h"
#include "run/report.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

SUITE(manual);

static const char *source(const char *path)
{
    return read_file(fmt("%s/%s", getenv("SOURCE"), path));
}

/* What an extended regular expression matches in a script's output, less a prefix of each. */
static strings found(struct arena *arena, const char *script, const char *prefix, const char *word)
{
    return text_split(
        arena,
        succeeds(
            fmt("cd \"$SOURCE\"; %s | { grep -oE -e '%s%s' || [ $? = 1 ]; } | sed -E 's/^%s//'",
                script, prefix, word, prefix)),
        "\n");
}

/* The words of all the ".It MACRO" lines of a text. */
static strings headings(struct arena *arena, const char *text, const char *macro)
{
    strings all = {0};
    strings lines = text_split(arena, text, "\n");
    vec_each (line, &lines) {
        strings words = text_split(arena, *line, " ");
        vec_each (word, &words)
            if (text_starts(*line, fmt(".It %s ", macro)))
                vec_push(arena, &all, *word);
    }
    return all;
}

/* From `start` up to the next `end`. */
static const char *part(struct arena *arena, const char *text, const char *start, const char *end)
{
    const char *from = strstr(text, start);
    cr_assert(from, "the manual lacks \"%s\"", start);
    const char *to = strstr(from + strlen(start), end);
    return to ? text_slice(arena, from, (size_t)(to - from)) : from;
}

Test(manual, every_key_is_described_in_its_section_with_its_words)
{
    AUTO_ARENA struct arena arena = {0};
    const char *page = source("man/sbx.ini.5");
    for (enum key_id id = 0; id < KEY_COUNT; id++) {
        const struct key *key = key_get(id);
        const char *section = part(&arena, page, fmt(".Ss [%s]", key->section), "\n.El");
        const char *heading = part(&arena, section, fmt(".It Ic %s ", key->name), "\n");
        strings listed = text_split(&arena, heading, " ");
        strings words = text_split(&arena, key->words ? key->words : "", " ");
        vec_each (word, &words)
            cr_expect(strings_have(&listed, *word), "%s lacks %s", heading, *word);
        cr_expect_eq(text_ends(heading, " ..."), key->list, "only lists end in dots: %s", heading);
    }
    for (enum key_id id = KEY_COUNT; id < ITEM_COUNT; id++)
        assert_contains(page, fmt(".It Ic %s\n", key_get(id)->name));
}

Test(manual, every_preset_is_described_and_no_other)
{
    AUTO_ARENA struct arena arena = {0};
    strings names = preset_names(&arena);
    strings listed =
        headings(&arena, part(&arena, source("man/sbx.ini.5"), ".Ss Presets", "\n.El"), "Cm");
    vec_each (name, &names)
        cr_expect(strings_have(&listed, *name), "sbx.ini.5 lacks the preset %s", *name);
    vec_each (word, &listed)
        cr_expect(**word < 'a' || strings_have(&names, *word), "there is no preset %s", *word);
}

Test(manual, every_verb_is_described_with_its_options)
{
    AUTO_ARENA struct arena arena = {0};
    const char *verbs = part(&arena, source("man/sbx.1"), ".Sh VERBS", "\n.Sh");
    for (const struct verb *const *verb = verb_table; *verb; verb++) {
        assert_contains(verbs, fmt(".It Cm %s ", (*verb)->name));
        strings described =
            found(&arena, fmt("cat man/sbx.1 $(find man -name sbx-%s.1)", (*verb)->name), "Fl -",
                  "[a-z-]+");
        strings flags =
            found(&arena, fmt("sbx %s --help", (*verb)->name), "^  (-., |    )--", "[a-z-]+");
        vec_each (flag, &flags)
            cr_expect(strings_have(&described, *flag) || key_find(*flag) < KEY_COUNT,
                      "the manual lacks sbx %s --%s", (*verb)->name, *flag);
    }
}

Test(manual, every_shared_option_and_short_flag_is_described)
{
    const char *page = source("man/sbx.1");
    for (const struct run_option *option = arguments_option(0); option->name; option++)
        assert_contains(page, option->letter ? fmt("Fl %c , Fl -%s", option->letter, option->name)
                                             : fmt("Fl -%s", option->name));
    for (enum key_id id = 0; id < KEY_COUNT; id++)
        if (key_get(id)->letter)
            assert_contains(page, fmt("Fl %c Ta Ic %s", key_get(id)->letter, key_get(id)->name));
}

Test(manual, every_key_that_a_page_names_exists)
{
    AUTO_ARENA struct arena arena = {0};
    strings names = found(&arena, "cat man/*", "[. ]Ic ", "[a-z_]+( , [a-z_]+)*");
    strings fields = headings(&arena, source("man/sbx-report.5"), "Li");
    cr_assert_geq(names.count, KEY_COUNT);
    vec_each (list, &names) {
        strings each = text_split(&arena, *list, " ,");
        vec_each (name, &each)
            cr_expect(key_find(*name) < ITEM_COUNT || verbs_find(verb_table, *name) ||
                          strings_have(&fields, *name),
                      "%s is marked Ic, but is no key, verb or field of the report", *name);
    }
}

Test(manual, every_field_and_verdict_of_the_report_is_described)
{
    AUTO_ARENA struct arena arena = {0};
    const char *page = source("man/sbx-report.5");
    strings described = headings(&arena, page, "Li");
    json_t *report = report_of("--backend none --capture -c 'printf \"\\377\" | tee /dev/stderr'");
    const char *name = NULL;
    json_t *value = NULL;
    cr_assert_str_eq(field(report, "stderr_base64"), "/w==");
    json_object_foreach(report, name, value)
        cr_expect(strings_have(&described, name), "sbx-report.5 lacks %s", name);
    for (enum verdict verdict = 0; verdict <= VERDICT_FILE_SIZE; verdict++)
        assert_contains(page, fmt(".It Cm %s Ta", report_verdict_name(verdict)));
}

Test(manual, the_readme_links_to_every_page)
{
    AUTO_ARENA struct arena arena = {0};
    strings pages = found(&arena, "ls man", "", ".+");
    cr_assert_gt(pages.count, 0);
    vec_each (page, &pages)
        assert_contains(source("README.md"), fmt("](man/%s)", *page));
}

Test(manual, the_ways_to_build_name_options_and_targets_that_exist)
{
    AUTO_ARENA struct arena arena = {0};
    const char *lines = "grep -h '[.]/configure' README.md man/*";
    const char *help = succeeds("sh \"$SOURCE/configure\" --help");
    strings known =
        found(&arena, "grep -h ^.PHONY Makefile tests/rules.mk tests/*/rules.mk", " ", "[a-z-]+");
    strings options = found(&arena, lines, " --", "[a-z-]+");
    strings targets = found(&arena, lines, "&& make ", "[a-z][a-z-]+");
    vec_each (option, &options)
        assert_contains(help, fmt("  --%s", *option));
    vec_each (target, &targets)
        cr_expect(strings_have(&known, *target), "there is no target %s", *target);
    cr_assert(options.count > 0 && targets.count > 0);
}
