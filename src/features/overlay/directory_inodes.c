/* Records the inode numbers of the host's directories when a layer starts. rename(2) keeps the
 * times of the files in a directory, so only its inode number shows that another directory was
 * moved to a path. Runs unconfined. */
#include "features/overlay/internal.h"

#include <inttypes.h>

#define FILE_NAME "directories"
#define VERSION_FIELD "sbx-directories=1"

/* These bound the time that opening a session takes in a large tree. */
enum {
    MAX_DIRECTORIES = 4096,
    MAX_ENTRIES = 100000
};

static const char *describe(struct arena *arena, const char *path, const struct node *node)
{
    return text_format(arena, "%" PRIu64 " %s", node->inode, path);
}

strings directories_list(struct arena *arena, int top)
{
    strings list = {0};
    strings queue = {0};
    size_t seen = 0;
    vec_push(arena, &queue, "");
    for (size_t i = 0; i < queue.count; i++) {
        const char *path = queue.items[i];
        struct node node;
        AUTO_CLOSEDIR DIR *entries = open_entries(top, path);
        if (!entries || !node_stat(dirfd(entries), "", &node))
            continue;
        vec_push(arena, &list, describe(arena, path, &node));
        for (const struct dirent *entry; queue.count < MAX_DIRECTORIES && seen++ < MAX_ENTRIES &&
                                         (entry = io_next_entry(entries));)
            if (entry->d_type == DT_DIR ||
                (entry->d_type == DT_UNKNOWN && node_stat(dirfd(entries), entry->d_name, &node) &&
                 S_ISDIR(node.mode)))
                vec_push(arena, &queue, path_join_relative(arena, path, entry->d_name));
    }
    vec_push(arena, &list, VERSION_FIELD);
    strings_sort(&list);
    return list;
}

bool directories_have(const strings *list, const char *path, const struct node *node)
{
    AUTO_ARENA struct arena arena = {0};
    return strings_sorted_have(list, describe(&arena, path, node));
}

bool directories_read(struct arena *arena, struct layer *layer, struct error *error)
{
    const char *path = path_join(arena, layer->directory, FILE_NAME);
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD, path, SIZE_MAX, &text))
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    layer->directories = split_at_nuls(arena, &text);
    return strings_sorted_have(&layer->directories, VERSION_FIELD) ||
           fail(error, "%s is damaged, or a newer sbx wrote it; use that one, or remove the file",
                path);
}

bool directories_write(const struct layer *layer, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, layer->directory, FILE_NAME);
    struct buffer text = {0};
    vec_each (item, &layer->directories)
        add_with_nul(&arena, &text, *item);
    return io_replace_file(path, text.data, text.length, S_IRUSR | S_IWUSR) ||
           fail_errno(error, "cannot write %s", path);
}
