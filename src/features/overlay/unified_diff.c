/* Writes changes as a unified diff, in the dialect that git-apply(1) and patch(1) read. Runs in the
 * child of owner_run. Names and contents are untrusted, so none may pass for a line of diff
 * syntax. */
#include "features/overlay/diff.h"

enum {
    CONTEXT_LINES = 3,
    MAX_TEXT_BYTES = 16 << 20,
    MAX_BINARY_BYTES = 64 << 20
};

bool patch_read_side(struct arena *arena, int top, const char *path, const struct node *node,
                     struct file_content *side)
{
    *side = (struct file_content){.too_large = node->size > MAX_BINARY_BYTES};
    buffer_add(arena, &side->bytes, "", 0);
    if (S_ISLNK(node->mode)) {
        const char *target = path_read_link(arena, top, path);
        if (!target)
            return false;
        buffer_add(arena, &side->bytes, target, strlen(target));
    } else if (S_ISREG(node->mode) && !side->too_large) {
        AUTO_CLOSE int fd = path_open_regular(top, path);
        if (fd < 0 || !io_read_all(arena, fd, MAX_BINARY_BYTES, &side->bytes))
            return side->too_large = errno == EFBIG;
    }
    side->is_text = !side->too_large && side->bytes.length <= MAX_TEXT_BYTES &&
                    strlen(side->bytes.data) == side->bytes.length;
    return true;
}

const char *patch_name(struct arena *arena, const char *prefix, const char *name)
{
    struct buffer text = {0};
    bool plain = true;
    buffer_format(arena, &text, "%s", prefix);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool literal = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        if (literal)
            buffer_add(arena, &text, at, 1);
        else
            buffer_format(arena, &text, "\\%03o", *at);
        plain &= literal && *at != ' ';
    }
    return plain ? text.data : text_format(arena, "\"%s\"", text.data);
}

static unsigned shown_mode(const struct node *node)
{
    return S_ISLNK(node->mode) ? S_IFLNK : node->mode & (S_IFMT | NODE_PERMISSIONS);
}

static void add_header(struct arena *arena, struct buffer *text, const char *name,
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

/* A place between lines, as the number of lines before it on each side. */
struct place {
    size_t at[2];
};

static bool is_changed(const line_list *lines, size_t index)
{
    return index < lines->count && lines->items[index].changed;
}

/* Moves past the unchanged lines at a place, and returns how many there were. */
static size_t skip_unchanged(const line_list lines[2], struct place *place)
{
    size_t count = 0;
    for (size_t *at = place->at;
         at[0] < lines[0].count && !is_changed(&lines[0], at[0]) && !is_changed(&lines[1], at[1]);
         count++) {
        at[0]++;
        at[1]++;
    }
    return count;
}

/* Moves past the changed lines at a place, and returns whether there were any. */
static bool skip_changed(const line_list lines[2], struct place *place)
{
    size_t before = place->at[0] + place->at[1];
    for (int side = 0; side < 2; side++)
        while (is_changed(&lines[side], place->at[side]))
            place->at[side]++;
    return place->at[0] + place->at[1] > before;
}

static struct place back_by(struct place place, size_t count)
{
    return (struct place){{place.at[0] - count, place.at[1] - count}};
}

static void add_line(struct arena *arena, struct buffer *text, char sign, const struct line *line)
{
    buffer_add(arena, text, &sign, 1);
    buffer_add(arena, text, line->start, line->length);
    if (line->start[line->length - 1] != '\n')
        buffer_format(arena, text, "\n\\ No newline at end of file\n");
}

static const char *range(struct arena *arena, size_t start, size_t end)
{
    return end - start == 1 ? text_format(arena, "%zu", end)
                            : text_format(arena, "%zu,%zu", start + (end > start), end - start);
}

static void add_hunk(struct arena *arena, struct file_patch *patch, const line_list lines[2],
                     struct place start, struct place end)
{
    size_t *at = start.at;
    buffer_format(arena, &patch->text, "@@ -%s +%s @@\n", range(arena, at[0], end.at[0]),
                  range(arena, at[1], end.at[1]));
    while (at[0] < end.at[0] || at[1] < end.at[1]) {
        int side = is_changed(&lines[0], at[0]) ? 0 : 1;
        const struct line *line = &lines[side].items[at[side]++];
        add_line(arena, &patch->text, " -+"[line->changed ? 1 + side : 0], line);
        patch->changed[side] += line->changed;
        at[0] += !line->changed;
    }
}

static void add_hunks(struct arena *arena, struct file_patch *patch)
{
    line_list lines[2] = {lines_split(arena, &patch->sides[0].bytes),
                          lines_split(arena, &patch->sides[1].bytes)};
    struct place place = {{0, 0}};
    lines_compare(arena, lines);
    for (size_t gap = skip_unchanged(lines, &place);;) {
        struct place start = back_by(place, gap < CONTEXT_LINES ? gap : CONTEXT_LINES);
        if (!skip_changed(lines, &place))
            return;
        do
            gap = skip_unchanged(lines, &place);
        while (gap <= (size_t)2 * CONTEXT_LINES && skip_changed(lines, &place));
        add_hunk(arena, patch, lines, start,
                 back_by(place, gap > CONTEXT_LINES ? gap - CONTEXT_LINES : 0));
    }
}

void patch_make(struct arena *arena, struct file_patch *patch)
{
    const struct file_content *sides = patch->sides;
    const char *old = label(arena, "a/", patch->name, &patch->change->before);
    const char *new = label(arena, "b/", patch->name, &patch->change->after);
    add_header(arena, &patch->text, patch->name, patch->change);
    if (sides[0].too_large || sides[1].too_large) {
        buffer_format(arena, &patch->text, "Binary files %s and %s differ\n", old, new);
    } else if (patch_is_binary(patch)) {
        patch_add_binary(arena, patch);
    } else if (sides[0].bytes.length + sides[1].bytes.length > 0) {
        buffer_format(arena, &patch->text, "--- %s\n+++ %s\n", old, new);
        add_hunks(arena, patch);
    }
}

bool patch_write(int out, const struct buffer *text)
{
    if (text->length == 0 || !isatty(out))
        return io_write_all(out, text->data, text->length);
    AUTO_ARENA struct arena arena = {0};
    const char *safe = text_printable_except(&arena, text->data, "\t\n");
    return io_write_all(out, safe, strlen(safe));
}
