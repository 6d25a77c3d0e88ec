/* Splits the input into lines, one read(2) at a time, so the main process never blocks on it. */
#include "cmd/batch/job.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    MAX_HELD_BYTES = MAX_LINE_BYTES + sizeof "\xef\xbb\xbf\r"
};

/* Makes room for one more read, and shrinks the buffer after a long line. */
static bool make_room(struct lines *lines)
{
    if (lines->end - lines->start > MAX_HELD_BYTES)
        lines->dropping = true;
    if (lines->dropping)
        lines->start = lines->end;
    lines->end -= lines->start;
    if (lines->start > 0)
        memmove(lines->bytes, lines->bytes + lines->start, lines->end);
    lines->start = 0;
    lines->scanned = lines->end;

    size_t needed = lines->end + READ_BYTES;
    if (needed <= lines->capacity && lines->capacity <= 4 * needed)
        return true;
    char *bytes = realloc(lines->bytes, 2 * needed);
    if (!bytes)
        return false;
    lines->bytes = bytes;
    lines->capacity = 2 * needed;
    return true;
}

bool lines_fill(struct lines *lines)
{
    if (!make_room(lines))
        return false;
    ssize_t got = read(lines->fd, lines->bytes + lines->end, READ_BYTES);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN;
    lines->end += (size_t)got;
    lines->ended = got == 0;
    return true;
}

/* Concatenated files can have a byte order mark on any line. */
static void strip(struct line *line)
{
    size_t mark = text_bom_length(line->text, line->length);
    line->text += mark;
    line->length -= mark;
    for (; line->length > 0; line->length--) {
        char last = line->text[line->length - 1];
        if (last != '\r' && last != ' ' && last != '\t')
            break;
    }
}

bool lines_next(struct lines *lines, struct line *line)
{
    while (lines->start < lines->end || lines->dropping) {
        const char *newline =
            memchr(lines->bytes + lines->scanned, '\n', lines->end - lines->scanned);
        lines->scanned = newline ? (size_t)(newline - lines->bytes) : lines->end;
        if (!newline && !lines->ended)
            return false;
        *line = (struct line){.number = ++lines->count,
                              .text = lines->bytes + lines->start,
                              .length = lines->scanned - lines->start};
        lines->start = lines->scanned += newline != NULL;
        strip(line);
        if (lines->dropping || line->length > MAX_LINE_BYTES)
            *line = (struct line){.number = line->number, .too_long = true};
        lines->dropping = false;
        if (line->length > 0 || line->too_long)
            return true;
    }
    return false;
}

void lines_close(struct lines *lines)
{
    free(lines->bytes);
    lines->bytes = NULL;
}
