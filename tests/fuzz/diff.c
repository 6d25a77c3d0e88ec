/* Reads one input as two versions of a file, with a form feed between them. Applying the hunks of
 * their diff to the first gives the second. */
#include "features/overlay/diff.h"
#include "group.h"

/* Copies the old lines before `end` that are not used yet. */
static void copy_lines(struct arena *arena, const line_list *old, size_t *used, size_t end,
                       struct buffer *result)
{
    assert(*used <= end && end <= old->count);
    for (; *used < end; ++*used)
        buffer_add(arena, result, old->items[*used].start, old->items[*used].length);
}

static struct buffer apply_hunks(struct arena *arena, const struct file_patch *patch)
{
    line_list old = lines_split(arena, &patch->sides[0].bytes);
    line_list lines = lines_split(arena, &patch->text);
    struct buffer result = {0};
    size_t used = 0;
    for (size_t i = 3; i < lines.count; i++) { /* after "diff", "---" and "+++" */
        const char *text = lines.items[i].start;
        if (*text == '@') {
            char *end = NULL;
            size_t first = strtoul(text + strlen("@@ -"), &end, 10);
            copy_lines(arena, &old, &used, first - !text_starts(end, ",0 "), &result);
            continue;
        }
        size_t length = lines.items[i].length - 1;
        if (i + 1 < lines.count && *lines.items[i + 1].start == '\\') {
            length--;
            i++;
        }
        if (*text != '+') {
            assert(used < old.count && old.items[used].length == length &&
                   memcmp(old.items[used].start, text + 1, length) == 0);
            used++;
        }
        if (*text != '-')
            buffer_add(arena, &result, text + 1, length);
    }
    copy_lines(arena, &old, &used, old.count, &result);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer input = {0};
    const struct change change = {.before.mode = S_IFREG, .after.mode = S_IFREG};
    buffer_add(&arena, &input, data, size);
    struct file_patch patch = {.name = input.data, .change = &change};
    for (size_t i = 0; i < COUNT(patch.sides); i++) {
        struct buffer side = take_part(&arena, &input);
        patch.sides[i] = (struct file_content){strlen(side.data) == side.length, .bytes = side};
    }
    patch_make(&arena, &patch);
    assert(patch_is_binary(&patch) ||
           same_bytes(apply_hunks(&arena, &patch), patch.sides[1].bytes));
    return 0;
}
