/* Memory that is released all at once, and vectors that grow in it. Used by every process. */
#pragma once

#include <stddef.h>

/* A zeroed arena is empty and ready. */
struct arena {
    struct arena_block *newest;
    const char *lookup_error; /* see path_note_failure */
};

/* Returns zeroed memory. Running out ends the process with sbx's failure status: no caller could
 * do better, and a sandbox dies with its supervisor. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
void arena_release(struct arena *arena);

/* Returns `items`, or a larger copy of it, with room for `wanted` elements. */
__attribute__((returns_nonnull)) void *arena_reserve(struct arena *arena, void *items,
                                                     size_t *capacity, size_t wanted, size_t size);

/* The same as free(3), in the form that a cleanup attribute needs. */
void arena_free_pointer(void *pointer);

#define AUTO_ARENA __attribute__((cleanup(arena_release)))
#define AUTO_FREE __attribute__((cleanup(arena_free_pointer)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A zeroed vector is empty. One that has been pushed to ends in a zeroed element, so a vector of
 * strings serves as an argv. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Makes room for so many more elements. */
#define vec_reserve(arena, vec, more)                                                              \
    ((vec)->items = arena_reserve(arena, (vec)->items, &(vec)->capacity,                           \
                                  (vec)->count + (more) + 1, sizeof *(vec)->items))

#define vec_push(arena, vec, ...)                                                                  \
    (vec_reserve(arena, vec, 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

/* Points `item` at each element. The vector must not grow meanwhile. */
#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) != (vec)->items + (vec)->count; (item)++)

typedef VEC(const char *) strings;
