/* Reads git's index, as gitformat-index(5) describes it, and its packed refs; see baseline.h. Runs
 * unconfined, and trusts neither file. */
#include "features/overlay/baseline.h"

enum {
    MAX_PACKED_REFS_BYTES = 16 << 20,
    FLAG_EXTENDED = 0x4000,
    FLAGS_OF_STATE = 0xb000 /* assume-valid and the stage */
};

/* Reading past the end gives zeros, and sets `failed`. */
struct cursor {
    const struct buffer *bytes;
    size_t at;
    bool failed;
};

static void skip(struct cursor *c, size_t count)
{
    c->failed |= count > c->bytes->length - c->at;
    c->at = c->failed ? c->bytes->length : c->at + count;
}

static uint32_t take_number(struct cursor *c, size_t width)
{
    const uint8_t *first = (const uint8_t *)c->bytes->data + c->at;
    uint32_t number = 0;
    skip(c, width);
    for (size_t i = 0; !c->failed && i < width; i++)
        number = number << 8 | first[i];
    return number;
}

static nanos take_time(struct cursor *c)
{
    nanos seconds = take_number(c, 4);
    return seconds * SECOND + take_number(c, 4);
}

static const char *take_id(struct arena *arena, struct cursor *c, size_t width)
{
    char *id = arena_alloc(arena, 2 * width + 1, 1);
    for (size_t i = 0; i < 2 * width; i += 2) {
        uint32_t byte = take_number(c, 1);
        id[i] = "0123456789abcdef"[byte >> 4];
        id[i + 1] = "0123456789abcdef"[byte & 15];
    }
    return id;
}

static const char *take_string(struct cursor *c)
{
    const char *text = c->bytes->data + c->at;
    skip(c, strlen(text) + 1);
    return text;
}

/* Version 4 gives how many bytes to remove from the previous path, and what to append. */
static const char *take_compressed_path(struct arena *arena, struct cursor *c, const char *previous)
{
    size_t length = strlen(previous);
    uint32_t byte = take_number(c, 1);
    size_t removed = byte & 127;
    while (byte & 128 && removed <= length) {
        byte = take_number(c, 1);
        removed = (removed + 1) << 7 | (byte & 127);
    }
    c->failed |= removed > length || length >= PATH_MAX;
    return c->failed
               ? ""
               : text_format(arena, "%.*s%s", (int)(length - removed), previous, take_string(c));
}

bool git_index_parse(struct arena *arena, const struct buffer *bytes, bool sha256,
                     index_entries *entries)
{
    struct cursor c = {.bytes = bytes};
    size_t id_width = sha256 ? 32 : 20;
    const char *path = "";
    skip(&c, 4);
    uint32_t version = take_number(&c, 4);
    if (!text_starts(bytes->data, "DIRC") || version < 2 || version > 4)
        return false;
    for (uint32_t left = take_number(&c, 4); left > 0 && !c.failed; left--) {
        struct index_entry entry = {0};
        size_t start = c.at;
        entry.cached.changed = take_time(&c);
        entry.cached.modified = take_time(&c);
        skip(&c, 4); /* the device */
        entry.cached.inode = take_number(&c, 4);
        entry.mode = (mode_t)take_number(&c, 4);
        skip(&c, 8); /* the owner and the group */
        entry.cached.size = take_number(&c, 4);
        entry.id = take_id(arena, &c, id_width);
        uint32_t flags = take_number(&c, 2);
        entry.state = flags & FLAGS_OF_STATE;
        if (flags & FLAG_EXTENDED)
            entry.state |= take_number(&c, 2) << 16;
        entry.path = path = version == 4 ? take_compressed_path(arena, &c, path) : take_string(&c);
        if (version < 4)
            skip(&c, (start - c.at) % 8); /* padding */
        vec_push(arena, entries, entry);
    }
    while (!c.failed && bytes->length - c.at > id_width) {
        c.failed = text_starts(bytes->data + c.at, "link");
        skip(&c, 4);
        skip(&c, take_number(&c, 4));
    }
    return !c.failed && bytes->length - c.at == id_width;
}

baseline_files git_packed_refs(struct arena *arena, int top, const char *gitdir, bool sha256)
{
    baseline_files refs = {0};
    struct buffer text = {0};
    AUTO_CLOSE int fd = path_open_regular(top, path_join_relative(arena, gitdir, "packed-refs"));
    if (fd < 0 || !io_read_all(arena, fd, MAX_PACKED_REFS_BYTES, &text))
        return refs;
    strings lines = text_split(arena, text.data, "\n");
    vec_each (line, &lines) {
        const char *space = strchr(*line, ' ');
        if (!space || !text_starts(space + 1, "refs/"))
            continue;
        struct buffer loose = {0};
        buffer_format(arena, &loose, "%.*s\n", (int)(space - *line), *line);
        vec_push(arena, &refs,
                 (struct baseline_file){.path = path_join_relative(arena, gitdir, space + 1),
                                        .id = git_blob_id(arena, &loose, sha256),
                                        .size = (int64_t)loose.length});
    }
    baseline_sort(&refs);
    return refs;
}
