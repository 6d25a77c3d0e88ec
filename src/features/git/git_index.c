/* Reads the entries of a git index, as gitformat-index(5) describes it. It trusts nothing in the
 * file: the command may have written it. */
#include "features/git/internal.h"

#include "base/io.h"
#include "base/path.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INDEX_SIZE = 256 << 20,
    MAX_MATCHED_BYTES = 16 << 20, /* a short entry of version 4 can repeat a long name */
    HEADER_SIZE = 12,
    MTIME_OFFSET = 8,
    HASH_OFFSET = 40,
    /* In the first byte of an entry's flags, and of its extended flags. */
    FLAG_ASSUME_VALID = 0x80,
    FLAG_EXTENDED = 0x40,
    FLAG_SKIP_WORKTREE = 0x40,
};

struct reader {
    const char *at;
    const char *end; /* where the checksum starts; the buffer ends in a NUL after that */
    uint32_t version;
    size_t hash_size;
    char name[PATH_MAX]; /* of the last entry */
};

static uint32_t read_u32(const char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return ntohl(value);
}

/* Version 4 starts a name with how many bytes to drop from the previous one, as a number that has
 * 7 bits in each byte. Returns how many bytes stay, or -1. */
static long shared_prefix(struct reader *r)
{
    long dropped = *r->at & 0x7f;
    while ((*r->at++ & 0x80) && dropped < PATH_MAX)
        dropped = ((dropped + 1) << 7) | (*r->at & 0x7f);
    return dropped <= (long)strlen(r->name) ? (long)strlen(r->name) - dropped : -1;
}

static bool read_entry(struct reader *r, struct git_entry *entry)
{
    const char *start = r->at;
    if (r->end - start < (long)(HASH_OFFSET + r->hash_size + 4))
        return false;
    const char *flags = start + HASH_OFFSET + r->hash_size;
    bool extended = flags[0] & FLAG_EXTENDED;
    *entry = (struct git_entry){.mtime = read_u32(start + MTIME_OFFSET),
                                .assumed_current = (flags[0] & FLAG_ASSUME_VALID) ||
                                                   (extended && (flags[2] & FLAG_SKIP_WORKTREE))};
    memcpy(entry->hash, start + HASH_OFFSET, r->hash_size);
    r->at = flags + (extended ? 4 : 2);
    long kept = r->version == 4 ? shared_prefix(r) : 0;
    size_t length = strlen(r->at);
    if (kept < 0 || (size_t)kept + length >= sizeof r->name)
        return false;
    memcpy(r->name + kept, r->at, length + 1);
    size_t size = (size_t)(r->at - start) + length + 1;
    size = r->version == 4 ? size : (size + 7) / 8 * 8;
    if (size > (size_t)(r->end - start))
        return false;
    r->at = start + size;
    return true;
}

/* Reads the extensions, each of which is a signature, a size and that many bytes. */
static bool is_split(struct reader *r)
{
    for (; r->end - r->at >= 8; r->at += 8 + (size_t)read_u32(r->at + 4))
        if (memcmp(r->at, "link", 4) == 0 || read_u32(r->at + 4) > (size_t)(r->end - r->at - 8))
            return true;
    return false;
}

static int by_name(const void *name, const void *item)
{
    const char *root = *(const char *const *)item;
    return path_within(name, root) ? 0 : path_compare(name, root);
}

bool git_index_read(struct arena *arena, int fd, const struct git_plan *git, const strings *paths,
                    git_entries *entries)
{
    AUTO_ARENA struct arena scratch = {0};
    struct buffer file = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        !io_read_all(&scratch, fd, MAX_INDEX_SIZE, &file) ||
        file.length < HEADER_SIZE + git->hash_size || !text_starts(file.data, "DIRC"))
        return false;
    struct reader r = {.at = file.data + HEADER_SIZE,
                       .end = file.data + file.length - git->hash_size,
                       .version = read_u32(file.data + 4),
                       .hash_size = git->hash_size};
    /* `paths` is in the order of path_compare, so dropping the nested ones lets bsearch work. */
    strings roots = {0};
    vec_each (path, paths)
        if (roots.count == 0 ||
            !path_within(path_rest(*path, git->top), roots.items[roots.count - 1]))
            vec_push(&scratch, &roots, path_rest(*path, git->top));
    size_t matched = 0;
    for (uint32_t left = read_u32(file.data + 8); left > 0; left--) {
        struct git_entry entry;
        if (r.version < 2 || r.version > 4 || matched > MAX_MATCHED_BYTES ||
            !read_entry(&r, &entry))
            return false;
        if (roots.count > 0 &&
            bsearch(r.name, (const void *)roots.items, roots.count, sizeof *roots.items, by_name)) {
            entry.path = path_join(arena, git->top, r.name);
            matched += sizeof entry + strlen(entry.path);
            vec_push(arena, entries, entry);
        }
    }
    return !is_split(&r);
}
