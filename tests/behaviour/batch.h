/* Short forms for the tests of sbx batch. */
#pragma once

#include "support/sandbox.h"

#include "base/text.h"

#include <string.h>

/* A line of script that waits, while the last background job lives, for a condition. */
#define UNTIL(condition) "\nuntil " condition "; do kill -0 $! || exit 1; sleep 0.01; done\n"

/* Writes a file of jobs. A backquote stands for a double quote, which C would need escaped. */
static inline void write_jobs(const char *path, const char *lines)
{
    AUTO_ARENA struct arena arena = {0};
    char *text = text_copy(&arena, lines);
    for (char *quote = text; (quote = strchr(quote, '`'));)
        *quote = '"';
    write_file(path, text);
}

/* Lines of reports as one list, so that field(list, "2.verdict") is the third one's. */
static inline json_t *reports_in(const char *text)
{
    AUTO_ARENA struct arena arena = {0};
    strings lines = text_split(&arena, text, "\n");
    return parse_json(fmt("[%s]", lines.count ? text_join(&arena, &lines, ",") : ""));
}

/* One field of every report, with a space between them. */
static inline const char *column(const json_t *reports, const char *name)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(reports); i++)
        text = fmt("%s%s%s", text, i ? " " : "", field(json_array_get(reports, i), name));
    return text;
}

/* Runs the lines as the file "jobs", asserts the exit status, and returns the reports. */
static inline json_t *batch(const char *options, const char *lines, int status)
{
    write_jobs("jobs", lines);
    struct result result = sh(fmt("sbx batch %s jobs", options));
    cr_assert_eq(result.status, status, "status %d\n%.4000s%s", result.status, result.out,
                 result.err);
    return reports_in(result.out);
}

static inline void same(const char *got, const char *expected)
{
    cr_assert_str_eq(got, expected, "expected \"%s\", got \"%.2000s\"", expected, got);
}
