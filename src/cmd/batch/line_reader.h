/* Cuts the batch's input into lines, one read at a time, so that the front never waits for it. Runs
 * in the front, and trusts nothing in the input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_LINE_BYTES = 16 << 20
};

struct line {
    uint64_t number;
    const char *text; /* without a byte order mark or its ending */
    size_t length;
    bool too_long; /* then there is no text */
};

/* All but `fd` starts as zero. */
struct lines {
    int fd;
    bool ended;
    bool dropping; /* the rest of a line that is too long */
    uint64_t count;
    char *bytes;
    size_t start;   /* of the next line */
    size_t scanned; /* no newline lies between `start` and here */
    size_t end;
    size_t capacity;
};

/* Reads once. Call it when lines_next has nothing and `fd` is readable. False leaves errno. */
bool lines_fill(struct lines *lines);

/* The next whole line that is not blank, if there is one. It lasts until lines_fill. */
bool lines_next(struct lines *lines, struct line *line);

void lines_close(struct lines *lines);
