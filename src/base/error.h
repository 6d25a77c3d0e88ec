/* Error messages that library code returns for its caller to print. Used by every process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    EXIT_SBX_FAILED = 125
};

/* One line for each thing that went wrong, with control characters escaped, so that it is safe on
 * a terminal whatever names it quotes. A zeroed one holds nothing. */
struct error {
    size_t count;
    size_t length;
    char text[4096];
};

__attribute__((format(printf, 3, 4))) void error_add(struct error *error, bool with_errno,
                                                     const char *format, ...);

static inline bool error_false(void)
{
    return false;
}

/* Both add a line, keep errno, and are false. The second ends the line with errno's text. */
#define fail(error, ...) (error_add(error, false, __VA_ARGS__), error_false())
#define fail_errno(error, ...) (error_add(error, true, __VA_ARGS__), error_false())

/* Adds the lines of `from`, each after `prefix` and a colon unless that is NULL. Returns false. */
bool fail_with(struct error *error, const char *prefix, const struct error *from);

/* Writes each line to standard error after "sbx: ". Only for cmd/ and main. */
void error_print(const struct error *error);

/* Likewise, for one line. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
