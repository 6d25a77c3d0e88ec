/* Every example in the README and the manual works.
 *
 * An example is a fenced block, a literal display or a .Dl line. Those of one page run in order, in
 * one bash, in the small Internet of support/internet.h, after tests/examples/project.sh and, if
 * there is one, tests/examples/PAGE.sh. The start of an example says what it is:
 *   $             commands, each with its output if that matters; "..." stands for any text
 *   [             a policy, which stays as sbx.ini for the page's later examples
 *   {"version"    the report of a run that timed out
 *   all else      a script, which must succeed
 * A comment before it, "example: ...", says otherwise:
 *   file NAME             save it under that name
 *   needs PROGRAM...      without one of these, or "root", skip it and the rest of the page
 *   tested by SUITE/TEST  that test runs it
 *   skip REASON           it cannot run here
 * $TEST_PAGE chooses one page. */
#include "base/path.h"
#include "base/text.h"
#include "support/internet.h"

#include <criterion/parameterized.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ONLINE_SUITE(examples);

struct example {
    const char *place; /* "README.md:12" */
    strings marks;
    strings lines;
};

struct step {
    const char *place;
    const char *script;
    struct buffer output; /* that the page shows */
    bool strict;          /* every command of it must succeed */
};

struct page {
    struct arena arena;
    const char *name;
    VEC(struct example) examples;
    VEC(struct step) steps;
    const char *lacking; /* why no more examples can run, or NULL */
};

static const char *after(const char *text, const char *prefix)
{
    return text_starts(text, prefix) ? text + strlen(prefix) : NULL;
}

/* The page's lines, with roff's escapes undone and its comments spelt as the README's are. */
static strings read_lines(struct page *page)
{
    bool roff = !text_equal(page->name, "README.md");
    const char *at = succeeds(
        roff ? fmt("sed -E 's/^[.]\\\\\" (example:.*)/<!-- \\1 -->/; s/\\\\&//g; s/\\\\-/-/g\n"
                   "s/\\\\[(]aq/\\x27/g; s/\\\\[(]dq/\"/g; s/\\\\e/\\\\/g' \"$SOURCE/man/%s\"",
                   page->name)
             : "cat \"$SOURCE/README.md\"");
    strings lines = {0};
    for (size_t length = 0; *at; at += length + (at[length] == '\n'))
        vec_push(&page->arena, &lines, text_slice(&page->arena, at, length = strcspn(at, "\n")));
    return lines;
}

static void find_examples(struct page *page)
{
    struct arena *arena = &page->arena;
    strings lines = read_lines(page);
    struct example example = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        const char *mark = after(line, "<!-- example: ");
        bool display = text_starts(line, ".Bd ") && strstr(line, "-literal");
        example.place = fmt("%s:%zu", page->name, i + 1);
        if (mark) {
            vec_push(arena, &example.marks, text_slice(arena, mark, strlen(mark) - strlen(" -->")));
        } else if (text_starts(line, ".Dl ")) {
            vec_push(arena, &example.lines, after(line, ".Dl "));
        } else if (display || text_starts(line, "```")) {
            while (++i < lines.count && !text_equal(lines.items[i], display ? ".Ed" : "```"))
                vec_push(arena, &example.lines, lines.items[i]);
            cr_assert(i < lines.count, "%s: the example does not end", example.place);
        } else {
            cr_assert(example.marks.count == 0 || text_equal(line, ".Pp"),
                      "%s: no example follows the comment", example.place);
        }
        if (example.lines.count > 0) {
            vec_push(arena, &page->examples, example);
            example = (struct example){0};
        }
    }
}

static void add_step(struct page *page, const char *place, const char *script, bool strict)
{
    vec_push(&page->arena, &page->steps,
             (struct step){.place = place, .script = script, .strict = strict});
}

static void add_file(struct page *page, const char *place, const char *name, const char *text)
{
    const char *kept = fmt("%s/steps/%zu.file", getenv("T"), page->steps.count);
    write_file(kept, text);
    add_step(page, place,
             fmt("install -D -m %s %s %s", text_starts(text, "#!") ? "755" : "644",
                 text_shell_word(&page->arena, kept), name),
             true);
}

static void add_transcript(struct page *page, const struct example *example)
{
    bool continued = false;
    vec_each (line, &example->lines) {
        bool command = !continued && text_starts(*line, "$ ");
        if (command)
            add_step(page, example->place, *line + strlen("$ "), false);
        struct step *step = &page->steps.items[page->steps.count - 1];
        if (continued)
            step->script = fmt("%s\n%s", step->script, *line);
        else if (!command)
            buffer_format(&page->arena, &step->output, "%s\n", *line);
        continued = (command || continued) && text_ends(*line, "\\");
    }
}

static void compare_report(const char *example)
{
    json_t *shown = parse_json(example);
    json_t *real = report_of("-t 100ms -- sleep 60");
    const char *name = NULL;
    json_t *value = NULL;
    cr_assert_eq(json_object_size(shown), json_object_size(real));
    json_object_foreach(shown, name, value)
        cr_assert(json_object_get(real, name) &&
                      json_typeof(json_object_get(real, name)) == json_typeof(value),
                  "a real report differs in %s", name);
    cr_assert_str_eq(field(shown, "message"), field(real, "message"));
}

static void check_needs(struct page *page, const char *needs)
{
    strings names = text_split(&page->arena, needs, " ");
    vec_each (name, &names)
        if (text_equal(*name, "root") ? !is_root() : sh(fmt("command -v %s", *name)).status != 0)
            page->lacking = fmt("needs %s", *name);
}

static void check_test_exists(struct page *page, const char *place, const char *name)
{
    strings parts = text_split(&page->arena, name, "/");
    cr_assert(parts.count == 2 && sh(fmt("grep -rqF 'Test(%s, %s)' \"$SOURCE/tests\"",
                                         parts.items[0], parts.items[1]))
                                          .status == 0,
              "%s: there is no test %s", place, name);
}

/* Counted with the skipped tests, while the page goes on. */
static void note_skipped(struct page *page, const char *place, const char *reason)
{
    succeeds(fmt("printf 'skipped examples/%%s: %%s\\n' %s %s >>\"$TEST_SCRATCH/skipped\"", place,
                 text_shell_word(&page->arena, reason)));
}

static void add_example(struct page *page, const struct example *example)
{
    const char *text = fmt("%s\n", text_join(&page->arena, &example->lines, "\n"));
    const char *place = example->place;
    const char *file = NULL;
    const char *reason = NULL;
    vec_each (mark, &example->marks) {
        if (after(*mark, "tested by ")) {
            check_test_exists(page, place, after(*mark, "tested by "));
            return;
        }
        if (after(*mark, "needs "))
            check_needs(page, after(*mark, "needs "));
        else if (after(*mark, "file "))
            file = after(*mark, "file ");
        else
            reason = after(*mark, "skip ");
        cr_assert(file || reason || after(*mark, "needs "), "%s: what is \"%s\"?", place, *mark);
    }
    if (reason || page->lacking) {
        note_skipped(page, place, reason ? reason : page->lacking);
    } else if (file) {
        add_file(page, place, file, text);
    } else if (text_starts(text, "$ ")) {
        add_transcript(page, example);
    } else if (text_starts(text, "[")) {
        add_file(page, place, "sbx.ini", text);
        add_step(page, place, "sbx check", true);
    } else if (text_starts(text, "{\"version\"")) {
        compare_report(text);
    } else {
        add_step(page, place, text, true);
    }
}

/* Step N leaves its output in $T/steps/N.out and, unless it ended the shell, its status beside. */
static struct result run_steps(struct page *page)
{
    struct buffer script = {0};
    buffer_format(&page->arena, &script, "set -e; . \"$SOURCE/tests/examples/project.sh\"\n");
    if (access(fmt("%s/tests/examples/%s.sh", getenv("SOURCE"), page->name), F_OK) == 0)
        buffer_format(&page->arena, &script, ". \"$SOURCE/tests/examples/%s.sh\"\n", page->name);
    for (size_t i = 0; i < page->steps.count; i++) {
        write_file(fmt("../steps/%zu", i), page->steps.items[i].script);
        write_file(fmt("../steps/%zu.out", i), "");
        buffer_format(&page->arena, &script,
                      "set %s; . \"$T/steps/%zu\" >\"$T/steps/%zu.out\" 2>&1\n"
                      "echo $? >\"$T/steps/%zu.status\"\n",
                      page->steps.items[i].strict ? "-e -o pipefail" : "+e +o pipefail", i, i, i);
    }
    write_file("../steps/all", script.data);
    return sh(online(". \"$T/steps/all\""));
}

static bool shows(struct page *page, const char *shown, const char *output)
{
    struct buffer pattern = {0};
    for (const char *at = shown; *at; at++) {
        bool any = text_starts(at, "...");
        buffer_format(&page->arena, &pattern, any ? "*" : "\\%c", *at);
        at += any ? 2 : 0;
    }
    return fnmatch(pattern.data, output, 0) == 0;
}

static void check_step(struct page *page, size_t index, const char *shell_errors)
{
    const struct step *step = &page->steps.items[index];
    const char *path = fmt("../steps/%zu.status", index);
    const char *status = access(path, F_OK) == 0 ? read_file(path) : NULL;
    const char *output = read_file(fmt("../steps/%zu.out", index));
    const char *shown = step->output.data;
    assert_lacks(output, "Sanitizer");
    assert_lacks(output, "runtime error:");
    cr_assert(status && (shown ? shows(page, shown, output) : text_equal(status, "0\n")),
              "%s has:\n%s\n%sbut the status is %sand the output:\n%s%s", step->place, step->script,
              shown ? shown : "", status ? status : "a failure\n", output, shell_errors);
}

struct page_name {
    char text[64];
};

ParameterizedTestParameters(examples, of_each_page_work)
{
    static struct page_name names[128] = {{"README.md"}};
    const char *only = getenv("TEST_PAGE");
    char pattern[4096];
    glob_t found = {0};
    size_t count = 1;
    if (only) {
        snprintf(names[0].text, sizeof names[0].text, "%s", only);
        return cr_make_param_array(struct page_name, names, count);
    }
    snprintf(pattern, sizeof pattern, "%s/man/*.[1-8]", getenv("TEST_SOURCE"));
    if (glob(pattern, 0, NULL, &found) != 0 || found.gl_pathc >= COUNT(names))
        snprintf(names[0].text, sizeof names[0].text, "the pages cannot be listed");
    else
        for (; count <= found.gl_pathc; count++)
            snprintf(names[count].text, sizeof names[count].text, "%s",
                     path_name(found.gl_pathv[count - 1]));
    globfree(&found);
    return cr_make_param_array(struct page_name, names, count);
}

ParameterizedTest(struct page_name *name, examples, of_each_page_work)
{
    struct page page = {.name = name->text};
    need_namespaces();
    need_program("cc");
    need_program("make");
    find_examples(&page);
    cr_assert_eq(page.examples.count > 0,
                 sh(fmt("cd \"$SOURCE\"; cat %s man/%s | grep -qE '^(```|[.]Dl |[.]Bd .*-literal)'",
                        page.name, page.name))
                         .status == 0);
    vec_each (example, &page.examples)
        add_example(&page, example);
    const char *shell_errors = page.steps.count > 0 ? run_steps(&page).err : "";
    for (size_t i = 0; i < page.steps.count; i++)
        check_step(&page, i, shell_errors);
    arena_release(&page.arena);
}
