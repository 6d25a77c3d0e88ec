/* src/base/arena.c: memory and vectors. */
#include "base/arena.h"

#include "base/error.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>

Test(util_arena, blocks_are_zeroed_aligned_and_apart)
{
    AUTO_ARENA struct arena arena = {0};
    unsigned char *blocks[200];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        blocks[i] = arena_alloc(&arena, i * i + 1, 1);
        cr_assert_eq((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        cr_assert(blocks[i][0] == 0 && blocks[i][i * i] == 0);
        memset(blocks[i], (int)i, i * i + 1);
    }
    for (size_t i = 0; i < COUNT(blocks); i++)
        cr_assert(blocks[i][0] == i && blocks[i][i * i] == i);
}

Test(util_arena, a_size_that_overflows_ends_the_process, .exit_code = EXIT_SBX_FAILED,
     .init = cr_redirect_stderr)
{
    struct arena arena = {0};
    arena_alloc(&arena, SIZE_MAX / 2 + 2, 2);
}

Test(util_arena, a_vector_keeps_its_items_and_ends_in_a_zero)
{
    AUTO_ARENA struct arena arena = {0};
    VEC(size_t) numbers = {0};
    vec_each (item, &numbers)
        cr_assert_fail("an empty vector has an item");
    for (size_t i = 1; i <= 1000; i++) {
        vec_push(&arena, &numbers, i);
        cr_assert_eq(numbers.items[i], 0);
    }
    size_t seen = 0;
    vec_each (item, &numbers)
        cr_assert_eq(*item, ++seen);
    cr_assert_eq(seen, 1000);
}
