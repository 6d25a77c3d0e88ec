/* Writes changes as a unified diff, in the dialect that git-apply(1) and patch(1) read. Runs in the
 * child of owner_run. Names and contents are untrusted, so none may pass for a line of diff
 * syntax. */
#include "features/overlay/internal.h"

enum {
    MAX_TEXT_BYTES = 16 << 20
};

bool patch_read_side(struct arena *arena, int top, const char *path, const struct node *node,
                     struct file_content *side)
{
    *side = (struct file_content){.is_text = !node->mode};
    buffer_add(arena, &side->bytes, "", 0);
    if (S_ISLNK(node->mode)) {
        const char *target = path_read_link(arena, top, path);
        if (!target)
            return false;
        buffer_add(arena, &side->bytes, target, strlen(target));
    } else if (S_ISREG(node->mode) && node->size <= MAX_TEXT_BYTES) {
        AUTO_CLOSE int fd = path_open_regular(top, path);
        if (fd < 0 || !io_read_all(arena, fd, MAX_TEXT_BYTES, &side->bytes))
            return errno == EFBIG;
    } else {
        return true;
    }
    side->is_text = strlen(side->bytes.data) == side->bytes.length;
    return true;
}

const char *patch_name(struct arena *arena, const char *prefix, const char *name)
{
    struct buffer text = {0};
    bool plain = true;
    buffer_format(arena, &text, "%s", prefix);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool literal = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        buffer_format(arena, &text, literal ? "%c" : "\\%03o", *at);
        plain &= literal && *at != ' ';
    }
    return plain ? text.data : text_format(arena, "\"%s\"", text.data);
}

static unsigned shown_mode(const struct node *node)
{
    return S_ISLNK(node->mode) ? S_IFLNK : node->mode & (S_IFMT | NODE_PERMISSIONS);
}

void patch_add_header(struct arena *arena, struct buffer *text, const char *name,
                      const struct change *change)
{
    unsigned before = shown_mode(&change->before);
    unsigned after = shown_mode(&change->after);
    buffer_format(arena, text, "diff --git %s %s\n", patch_name(arena, "a/", name),
                  patch_name(arena, "b/", name));
    if (!before)
        buffer_format(arena, text, "new file mode %06o\n", after);
    else if (!after)
        buffer_format(arena, text, "deleted file mode %06o\n", before);
    else if (before != after)
        buffer_format(arena, text, "old mode %06o\nnew mode %06o\n", before, after);
}

static const char *label(struct arena *arena, const char *prefix, const char *name,
                         const struct node *node)
{
    return node->mode ? patch_name(arena, prefix, name) : "/dev/null";
}

void patch_add_hunks(struct arena *arena, struct buffer *text, const char *name,
                     const struct change *change, const char *hunks)
{
    buffer_format(arena, text, "--- %s\n+++ %s\n%s", label(arena, "a/", name, &change->before),
                  label(arena, "b/", name, &change->after), hunks);
}

/* Returns the range, as a hunk's first line has it. */
static const char *add_lines(struct arena *arena, struct buffer *text, char sign, const char *lines)
{
    size_t count = 0;
    for (; *lines; count++) {
        size_t length = strcspn(lines, "\n");
        bool ended = lines[length];
        buffer_add(arena, text, &sign, 1);
        buffer_add(arena, text, lines, length + ended);
        if (!ended)
            buffer_format(arena, text, "\n\\ No newline at end of file\n");
        lines += length + ended;
    }
    return count == 1 ? "1" : text_format(arena, "%d,%zu", count > 0, count);
}

void patch_add_whole(struct arena *arena, struct buffer *text, const char *name,
                     const struct change *change, const struct file_content sides[2])
{
    if (!sides[0].is_text || !sides[1].is_text) {
        buffer_format(arena, text, "Binary files %s and %s differ\n",
                      label(arena, "a/", name, &change->before),
                      label(arena, "b/", name, &change->after));
        return;
    }
    struct buffer lines = {0};
    const char *old = add_lines(arena, &lines, '-', sides[0].bytes.data);
    const char *new = add_lines(arena, &lines, '+', sides[1].bytes.data);
    if (lines.length > 0)
        patch_add_hunks(arena, text, name, change,
                        text_format(arena, "@@ -%s +%s @@\n%s", old, new, lines.data));
}

bool patch_write(int out, const struct buffer *text)
{
    if (text->length == 0 || !isatty(out))
        return io_write_all(out, text->data, text->length);
    AUTO_ARENA struct arena arena = {0};
    const char *safe = text_printable_except(&arena, text->data, "\t\n");
    return io_write_all(out, safe, strlen(safe));
}
