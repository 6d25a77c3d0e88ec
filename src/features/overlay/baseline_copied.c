/* Proves which version of a file a session started from; see baseline.h. A session reads the host's
 * live tree, so it may have copied a file after the host edited it, and a later edit by the host
 * would leave no trace of that. So before and after each command sbx lists the files that the
 * session has replaced or deleted while the host's is still unchanged. For a file that the host
 * changed before the command began, as by touch(1), and the session only afterwards, it lists the
 * hash. Runs unconfined, and follows no link. Any failure can only shorten the list. */
#include "features/overlay/baseline.h"

#include "features/overlay/review.h"

#include <inttypes.h>

#define FILE_NAME "copied"
#define UNKNOWN "-"

enum {
    MAX_DELETED_ENTRIES = 4096 /* bounds the time that a deleted tree adds to each command */
};

/* Each item after this one is an inode number, a hash or UNKNOWN; then a slash and a path. */
static const char version[] = "sbx-copied=1";

struct copy_scan {
    struct arena *arena;
    const struct layer *layer;
    struct scan dirs;
    strings directories; /* those to list */
    strings deleted;     /* the host's directories that the session removed; to list too */
    size_t deleted_entries;
    strings unchanged; /* new items */
    strings changed;   /* paths that the session has, and the host has changed */
};

static const char *item_of(struct arena *arena, uint64_t inode, const char *path)
{
    return text_format(arena, "%" PRIu64 "/%s", inode, path);
}

bool copied_enable(const struct layer *layer)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, layer->directory, FILE_NAME);
    return access(path, F_OK) == 0 ||
           io_replace_file(path, version, sizeof version, S_IRUSR | S_IWUSR);
}

strings copied_read(struct arena *arena, const struct layer *layer)
{
    struct buffer text = {0};
    const char *path = path_join(arena, layer->directory, FILE_NAME);
    if (!io_read_file(arena, AT_FDCWD, path, SIZE_MAX, &text) || !text_equal(text.data, version))
        return (strings){0};
    strings items = split_at_nuls(arena, &text);
    strings_sort(&items);
    return items;
}

bool copied_has(const strings *copied, const struct baseline_file *file)
{
    AUTO_ARENA struct arena arena = {0};
    return strings_sorted_have(copied, item_of(&arena, file->inode, file->path));
}

bool copied_has_content(const strings *copied, const struct baseline_file *file)
{
    AUTO_ARENA struct arena arena = {0};
    return copied_has(copied, file) ||
           strings_sorted_have(copied, text_format(&arena, "%s/%s", file->id, file->path));
}

/* For an entry of the host's that the session no longer sees. */
static void scan_replaced(struct copy_scan *c, int host, const char *path)
{
    struct node node;
    if (!node_stat(host, path_name(path), &node))
        return;
    if (S_ISDIR(node.mode))
        vec_push(c->arena, &c->deleted, path);
    if (!S_ISREG(node.mode))
        return;
    if (node.changed > c->layer->since ||
        strings_sorted_have(&c->layer->lists[LAYER_CONFLICTS], path))
        vec_push(c->arena, &c->changed, path);
    else
        vec_push(c->arena, &c->unchanged, item_of(c->arena, node.inode, path));
}

/* Calls stat on the host's file after finding the session's version. If the host's is unchanged
 * now, it was unchanged when the session made its version. */
static void scan_upper(struct copy_scan *c, const char *directory)
{
    AUTO_CLOSE int host = path_open(c->dirs.lower, directory, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSEDIR DIR *entries = host < 0 ? NULL : open_entries(c->dirs.upper, directory);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));) {
        const char *path = path_join_relative(c->arena, directory, entry->d_name);
        if (entry->d_type == DT_DIR)
            vec_push(c->arena, &c->directories, path);
        else if (entry->d_type != DT_UNKNOWN)
            scan_replaced(c, host, path);
    }
}

static void scan_deleted(struct copy_scan *c, const char *directory)
{
    AUTO_CLOSEDIR DIR *entries = open_entries(c->dirs.lower, directory);
    for (const struct dirent *entry;
         entries && (entry = io_next_entry(entries)) && c->deleted_entries++ < MAX_DELETED_ENTRIES;)
        scan_replaced(c, dirfd(entries), path_join_relative(c->arena, directory, entry->d_name));
}

/* The hash of a host file that has not changed since `began`. The session still saw that file then,
 * or the update before the command would have listed the path. */
static const char *hash_seen(const struct copy_scan *c, const char *path, nanos began, bool sha256)
{
    struct node host;
    struct node later;
    if (!node_stat(c->dirs.lower, path, &host) || host.changed >= began)
        return UNKNOWN;
    const char *id = baseline_id(c->arena, c->dirs.lower, path, &host, sha256);
    return id && node_stat(c->dirs.lower, path, &later) && later.changed == host.changed ? id
                                                                                         : UNKNOWN;
}

/* Only the first update that finds a path shows which version the session saw, so an item is never
 * replaced. */
static void add_changed(struct copy_scan *c, const strings *old, nanos began, strings *items)
{
    struct git_repository repository;
    strings known = {0};
    strings_sort(&c->changed);
    vec_each (item, old)
        if (strchr(*item, '/') && strings_sorted_have(&c->changed, strchr(*item, '/') + 1)) {
            vec_push(c->arena, items, *item);
            vec_push(c->arena, &known, strchr(*item, '/') + 1);
        }
    if (known.count == c->changed.count)
        return;
    strings_sort(&known);
    bool sha256 = git_find(c->arena, c->layer->tree, &repository) && git_uses_sha256(&repository);
    vec_each (path, &c->changed)
        if (!strings_sorted_have(&known, *path))
            vec_push(c->arena, items,
                     text_format(c->arena, "%s/%s", hash_seen(c, *path, began, sha256), *path));
}

void copied_update(const struct layer *layer, nanos began)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, layer->directory, FILE_NAME);
    struct copy_scan c = {.arena = &arena, .layer = layer};
    strings old = copied_read(&arena, layer);
    if (old.count == 0)
        return;
    if (layer_open(&arena, layer, &c.dirs, &(struct error){0}))
        vec_push(&arena, &c.directories, "");
    for (size_t i = 0; i < c.directories.count; i++)
        scan_upper(&c, c.directories.items[i]);
    for (size_t i = 0; i < c.deleted.count && c.deleted_entries < MAX_DELETED_ENTRIES; i++)
        scan_deleted(&c, c.deleted.items[i]);
    strings now = c.unchanged;
    add_changed(&c, &old, began, &now);
    layer_close(&c.dirs);

    struct buffer text = {0};
    bool same = now.count + 1 == old.count;
    buffer_add(&arena, &text, version, sizeof version);
    vec_each (item, &now) {
        same = same && strings_sorted_have(&old, *item);
        add_with_nul(&arena, &text, *item);
    }
    if (!same && !io_replace_file(path, text.data, text.length, S_IRUSR | S_IWUSR))
        unlink(path); /* it may list a file that the session no longer has */
}

void overlay_state_note_copies(const char *state_dir, nanos began)
{
    AUTO_ARENA struct arena arena = {0};
    layer_list all;
    if (layer_read_all(&arena, state_dir, &all, &(struct error){0}))
        vec_each (layer, &all)
            copied_update(layer, began);
}
