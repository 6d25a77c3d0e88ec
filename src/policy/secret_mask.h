/* Replaces the values of secrets with their placeholders in text, and back. Pure functions. */
#pragma once

#include "base/text.h"

/* Every placeholder starts with this. */
#define PLACEHOLDER_PREFIX "sbx_secret_"

/* The value of a secret, which is not empty, and its placeholder; in either order. */
struct replacement {
    const char *from;
    const char *to;
};

typedef VEC(struct replacement) replacements;

/* Returns `text` with each `from` replaced, the longest where several start at the same byte.
 * `data` is NULL if that takes more than `limit` bytes. */
struct buffer secret_replace(struct arena *arena, struct buffer text, const replacements *all,
                             size_t limit);

/* Adds a secret to those that secret_mask looks for, unless `value` is NULL or is so short that it
 * could be part of other text by chance. */
void secret_add_mask(struct arena *arena, replacements *masks, const char *value,
                     const char *placeholder);

/* Returns `text` with placeholders for the values, or `text` itself if it holds none. */
const char *secret_mask(struct arena *arena, const char *text, const replacements *masks);
