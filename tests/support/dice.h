/* Seeded random numbers for property tests, the same on every machine. $TEST_SEED picks others. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

struct dice {
    unsigned short state[3];
};

static inline struct dice dice_seeded(unsigned short stream)
{
    const char *seed = getenv("TEST_SEED");
    return (struct dice){{0x330e, stream, (unsigned short)(seed ? strtoul(seed, NULL, 10) : 1)}};
}

/* From 0 to sides - 1. */
static inline size_t roll(struct dice *dice, size_t sides)
{
    return (size_t)(erand48(dice->state) * (double)sides);
}

static inline bool one_in(struct dice *dice, size_t sides)
{
    return roll(dice, sides) == 0;
}

#define PICK(dice, array) ((array)[roll(dice, sizeof(array) / sizeof((array)[0]))])
