/* Error messages that library code returns for its caller to print; see error.h. */
#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A longer line loses its middle, which is usually a quoted value, and keeps its cause and fix. */
enum {
    LINE_HALF = 500
};

static const char overflow[] = "(more errors follow)";

static void add_line(struct error *error, const char *line)
{
    AUTO_ARENA struct arena arena = {0};
    size_t length = strlen(line);
    if (length > (size_t)2 * LINE_HALF)
        line = text_format(&arena, "%.*s...%s", LINE_HALF, line, line + length - LINE_HALF);
    line = text_printable(&arena, line);

    size_t room = sizeof error->text - error->length;
    error->count++;
    if (text_ends(error->text, overflow))
        return;
    if (error->length > 0 && strlen(line) + sizeof overflow + 2 > room)
        line = overflow;
    snprintf(error->text + error->length, room, "%s%s", error->length ? "\n" : "", line);
    error->length = strlen(error->text);
}

void error_add(struct error *error, bool with_errno, const char *format, ...)
{
    int saved = errno;
    struct arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *line = text_vformat(&arena, format, args);
    va_end(args);
    add_line(error, with_errno ? text_format(&arena, "%s: %s", line, strerror(saved)) : line);
    arena_release(&arena);
    errno = saved;
}

bool fail_with(struct error *error, const char *prefix, const struct error *from)
{
    AUTO_ARENA struct arena arena = {0};
    strings lines = text_split(&arena, from->text, "\n");
    vec_each (line, &lines)
        add_line(error, prefix ? text_format(&arena, "%s: %s", prefix, *line) : *line);
    return false;
}

void error_print(const struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    strings lines = text_split(&arena, error->text, "\n");
    vec_each (line, &lines)
        fprintf(stderr, "sbx: %s\n", *line);
}

void say(const char *format, ...)
{
    AUTO_ARENA struct arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *line = text_vformat(&arena, format, args);
    va_end(args);
    fprintf(stderr, "sbx: %s\n", text_printable(&arena, line));
}
