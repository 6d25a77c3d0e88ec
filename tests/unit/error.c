/* src/base/error.c: collecting messages. */
#include "base/error.h"

#include "base/text.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

Test(util_error, lines_add_up_and_errno_is_kept)
{
    struct error error = {0};
    errno = ENOENT;
    cr_assert(!fail(&error, "line %d", 1));
    cr_assert(!fail_errno(&error, "open"));
    cr_assert_eq(errno, ENOENT);
    cr_assert_eq(error.count, 2);
    cr_assert_str_eq(error.text, "line 1\nopen: No such file or directory");

    struct error outer = {0};
    cr_assert(!fail_with(&outer, "job", &error));
    cr_assert_str_eq(outer.text, "job: line 1\njob: open: No such file or directory");
}

Test(util_error, a_quoted_name_cannot_start_a_line_or_drive_a_terminal)
{
    struct error error = {0};
    error_add(&error, false, "no %s", "a\n\033b");
    cr_assert_str_eq(error.text, "no a\\x0a\\x1bb");
}

Test(util_error, a_long_line_keeps_its_start_and_its_end)
{
    struct error error = {0};
    error_add(&error, false, "start %09000d the fix", 0);
    cr_assert(text_starts(error.text, "start") && text_ends(error.text, "the fix"));
}

Test(util_error, too_many_lines_are_counted_and_the_cut_is_shown)
{
    for (int width = 1; width < 1200; width += 37) {
        struct error error = {0};
        for (int i = 0; i < 3000; i++)
            error_add(&error, false, "%0*d", width, 0);
        cr_assert_eq(error.count, 3000);
        cr_assert_eq(error.length, strlen(error.text));
        cr_assert(text_ends(error.text, "\n(more errors follow)"), "width %d", width);
    }
}
