/* Swaps secrets and their placeholders; see secret_mask.h. */
#include "policy/secret_mask.h"

#include <stdint.h>
#include <string.h>

enum {
    MIN_MASKED_BYTES = 8
};

static const struct replacement *longest_at(const char *at, size_t left, const replacements *all)
{
    const struct replacement *longest = NULL;
    vec_each (each, all)
        if (*each->from == *at && strlen(each->from) <= left &&
            memcmp(at, each->from, strlen(each->from)) == 0 &&
            (!longest || strlen(each->from) > strlen(longest->from)))
            longest = each;
    return longest;
}

struct buffer secret_replace(struct arena *arena, struct buffer text, const replacements *all,
                             size_t limit)
{
    struct buffer result = {0};
    buffer_add(arena, &result, "", 0);
    for (size_t at = 0; at < text.length && result.length <= limit;) {
        const struct replacement *found = longest_at(text.data + at, text.length - at, all);
        buffer_add(arena, &result, found ? found->to : text.data + at,
                   found ? strlen(found->to) : 1);
        at += found ? strlen(found->from) : 1;
    }
    return result.length <= limit ? result : (struct buffer){0};
}

void secret_add_mask(struct arena *arena, replacements *masks, const char *value,
                     const char *placeholder)
{
    if (value && strlen(value) >= MIN_MASKED_BYTES)
        vec_push(arena, masks, (struct replacement){value, placeholder});
}

const char *secret_mask(struct arena *arena, const char *text, const replacements *masks)
{
    struct buffer bytes = {(char *)text, strlen(text), 0};
    vec_each (mask, masks)
        if (strstr(text, mask->from))
            return secret_replace(arena, bytes, masks, SIZE_MAX).data;
    return text;
}
