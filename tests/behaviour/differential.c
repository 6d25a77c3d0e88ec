/* Everyday commands have the same status, output and effect inside a sandbox as outside. The cases
 * are in tests/differential/cases/, and tests/differential/compare.sh runs one of them.
 *
 * By default each case runs natively in one layout, and a case that is marked "# every layout" runs
 * in all layouts and once on bwrap. TEST_DIFFERENTIAL=full runs every combination. TEST_CASE is a
 * shell pattern that selects among names such as "git test_stash worktree native". */
#include "base/arena.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "support/sandbox.h"

#include <criterion/parameterized.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SANDBOX_SUITE(differential);

enum {
    MAX_COMPARISONS = 4096,
    MAX_CASE_FILE = 1 << 20,
    STATUS_SKIPPED = 77
};

static const char *const layouts[] = {"home",         "tmp",      "symlink",    "worktree",
                                      "subdirectory", "odd_name", "linked_home"};

/* The arguments of compare.sh. Criterion copies this to another process, so it holds no pointer. */
struct comparison {
    char arguments[160];
};

struct comparisons {
    struct comparison items[MAX_COMPARISONS];
    size_t count;
};

static void add(struct comparisons *list, const char *name, const char *layout, const char *backend)
{
    const char *pattern = getenv("TEST_CASE");
    if (list->count == MAX_COMPARISONS)
        abort();
    struct comparison *next = &list->items[list->count];
    snprintf(next->arguments, sizeof next->arguments, "%s %s %s", name, layout, backend);
    if (!pattern || fnmatch(pattern, next->arguments, 0) == 0)
        list->count++;
}

static void add_case(struct comparisons *list, const char *name, bool every_layout)
{
    const char *mode = getenv("TEST_DIFFERENTIAL");
    bool full = mode && text_equal(mode, "full");
    /* Spread the cases over the layouts, in a way that adding another case does not change. */
    size_t usual = strlen(name) % COUNT(layouts);
    for (size_t i = 0; i < COUNT(layouts); i++) {
        if (full || every_layout || i == usual)
            add(list, name, layouts[i], "native");
        if (full || (every_layout && i == usual))
            add(list, name, layouts[i], "bwrap");
    }
}

static void add_file(struct comparisons *list, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer content = {0};
    if (!io_read_file(&arena, AT_FDCWD, path, MAX_CASE_FILE, &content))
        abort();
    const char *file = text_slice(&arena, path_name(path), strcspn(path_name(path), "."));
    strings lines = text_split(&arena, content.data, "\n");
    vec_each (line, &lines) {
        const char *end = strstr(*line, "() {");
        if (end && text_starts(*line, "test_"))
            add_case(list, text_format(&arena, "%s %.*s", file, (int)(end - *line), *line),
                     text_ends(*line, "# every layout"));
    }
}

ParameterizedTestParameters(differential, commands_behave_as_they_do_outside)
{
    static struct comparisons list;
    AUTO_ARENA struct arena arena = {0};
    glob_t files = {0};
    list.count = 0;
    if (glob(text_format(&arena, "%s/tests/differential/cases/*.sh", getenv("TEST_SOURCE")), 0,
             NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc; i++)
            add_file(&list, files.gl_pathv[i]);
    globfree(&files);
    /* With no case, one test with empty arguments fails. */
    if (list.count == 0)
        list.items[list.count++] = (struct comparison){0};
    return cr_make_param_array(struct comparison, list.items, list.count);
}

ParameterizedTest(struct comparison *comparison, differential, commands_behave_as_they_do_outside)
{
    cr_assert_str_not_empty(comparison->arguments, "no case was found");
    struct result result =
        sh(fmt("bash \"$SOURCE/tests/differential/compare.sh\" %s", comparison->arguments));
    if (result.status == STATUS_SKIPPED)
        skip(fmt("%s: %.*s", comparison->arguments, (int)strcspn(result.out, "\n"), result.out));
    cr_assert_eq(result.status, 0, "%s\n%.3000s%.1000s", comparison->arguments, result.out,
                 result.err);
}
