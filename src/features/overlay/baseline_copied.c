/* Proves which version of a file a session started from; see baseline.h. A session reads the host's
 * live tree, so it may have copied a file after the host edited it, and a later edit by the host
 * would leave no trace of that. So after each command sbx lists the files that the session has
 * its own version of while the host's is still unchanged. Runs unconfined, and follows no link.
 * Any failure can only shorten the list. */
#include "features/overlay/baseline.h"

#include "features/overlay/review.h"

#include <inttypes.h>

#define FILE_NAME "copied"

/* Each item after this one is an inode number, a slash and a path. */
static const char version[] = "sbx-copied=1";

struct observer {
    struct arena *arena;
    const struct layer *layer;
    struct scan dirs;
    strings directories; /* those to list */
    strings unchanged;   /* new items */
    strings changed;     /* paths that the session has, and the host has changed */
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

/* The host's file is looked at after the session's, so it was unchanged when that was made. */
static void observe(struct observer *o, const char *directory)
{
    AUTO_CLOSE int host = path_open(o->dirs.lower, directory, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSEDIR DIR *entries = host < 0 ? NULL : open_entries(o->dirs.upper, directory);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));) {
        const char *path = path_join_relative(o->arena, directory, entry->d_name);
        struct node node;
        if (entry->d_type == DT_DIR)
            vec_push(o->arena, &o->directories, path);
        if (entry->d_type != DT_REG || !node_stat(host, entry->d_name, &node) ||
            !S_ISREG(node.mode))
            continue;
        if (node.changed > o->layer->since ||
            strings_sorted_have(&o->layer->lists[LAYER_CONFLICTS], path))
            vec_push(o->arena, &o->changed, path);
        else
            vec_push(o->arena, &o->unchanged, item_of(o->arena, node.inode, path));
    }
}

void copied_update(const struct layer *layer)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, layer->directory, FILE_NAME);
    struct observer o = {.arena = &arena, .layer = layer};
    strings old = copied_read(&arena, layer);
    if (old.count == 0)
        return;
    if (layer_open(&arena, layer, &o.dirs, &(struct error){0}))
        vec_push(&arena, &o.directories, "");
    for (size_t i = 0; i < o.directories.count; i++)
        observe(&o, o.directories.items[i]);
    layer_close(&o.dirs);

    strings now = o.unchanged;
    strings_sort(&o.changed);
    vec_each (item, &old)
        if (strchr(*item, '/') && strings_sorted_have(&o.changed, strchr(*item, '/') + 1))
            vec_push(&arena, &now, *item);
    struct buffer text = {0};
    bool same = now.count + 1 == old.count;
    buffer_add(&arena, &text, version, sizeof version);
    vec_each (item, &now) {
        same = same && strings_sorted_have(&old, *item);
        buffer_add(&arena, &text, *item, strlen(*item) + 1);
    }
    if (!same && !io_replace_file(path, text.data, text.length, S_IRUSR | S_IWUSR))
        unlink(path); /* it may list a file that the session no longer has */
}

void overlay_state_note_copies(const char *state_dir)
{
    AUTO_ARENA struct arena arena = {0};
    layer_list all;
    if (layer_read_all(&arena, state_dir, &all, &(struct error){0}))
        vec_each (layer, &all)
            copied_update(layer);
}
