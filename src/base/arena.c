/* Memory that is released all at once; see arena.h. */
#include "base/arena.h"

#include "base/error.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Under AddressSanitizer each allocation gets a block of its own, so that overruns show. */
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_BYTES 0
#else
#define BLOCK_BYTES 16000
#endif

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t size;
    alignas(max_align_t) unsigned char bytes[];
};

static _Noreturn void out_of_memory(void)
{
    fputs("sbx: out of memory\n", stderr);
    _exit(EXIT_SBX_FAILED);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();

    struct arena_block *block = arena->newest;
    size_t start = block ? (block->used + alignof(max_align_t) - 1) & -alignof(max_align_t) : 0;
    if (!block || start + bytes > block->size) {
        size_t room = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        block = malloc(sizeof *block + room);
        if (!block)
            out_of_memory();
        block->older = arena->newest;
        block->size = room;
        arena->newest = block;
        start = 0;
    }
    block->used = start + bytes;
    return memset(block->bytes + start, 0, bytes);
}

void arena_release(struct arena *arena)
{
    arena->lookup_error = NULL;
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}

void *arena_reserve(struct arena *arena, void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    size_t grown = *capacity * 2 > wanted ? *capacity * 2 : wanted;
    void *copy = arena_alloc(arena, grown, size);
    if (items)
        memcpy(copy, items, *capacity * size);
    *capacity = grown;
    return copy;
}

void arena_free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
