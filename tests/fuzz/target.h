/* What the fuzz targets share. */
#pragma once

#include "base/error.h"
#include "base/io.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A descriptor, at the start of a file that holds the bytes. */
static inline int file_holding(const void *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    bool written = fd >= 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size;
    assert(written);
    return fd;
}

static inline const char *name_of(struct arena *arena, int fd)
{
    return text_format(arena, "/proc/self/fd/%d", fd);
}

/* The program's name, and then each line of the input as a word. */
static inline strings command_line(struct arena *arena, const char *name, const void *bytes,
                                   size_t size)
{
    struct buffer text = {0};
    buffer_format(arena, &text, "%s\n", name);
    buffer_add(arena, &text, bytes, size);
    strings words = text_split(arena, text.data, "\n");
    vec_each (word, &words)
        *word += **word == '\t'; /* so that a word can be empty */
    return words;
}

/* A refusal comes with a reason, and that is safe on a terminal. */
static inline void check_error(bool accepted, const struct error *error)
{
    assert(accepted == (error->count == 0));
    for (const unsigned char *at = (const unsigned char *)error->text; *at; at++)
        assert(*at == '\n' || (*at >= ' ' && *at != 0x7f));
}

static inline void check_same(const char *one, const char *other)
{
    if (text_equal(one, other))
        return;
    fprintf(stderr, "these differ:\n%s\n----\n%s\n", one, other);
    abort();
}
