/* Removes from a layer what the host now has too, so that the session sees the host's later changes
 * to it. Runs unconfined, in the child of owner_run. */
#include "features/overlay/apply.h"

#include "base/path_directories.h"

/* Each entry is removed atomically. An opaque directory is removed whole or not at all, since an
 * entry that is missing from it counts as deleted. */
static bool prune(struct arena *arena, const struct layer *layer, int upper, const strings *needed,
                  const char *path)
{
    const char *trash = path_join(arena, layer->directory, LAYER_TRASH);
    strings deeper = {0};
    bool opaque = false;
    AUTO_CLOSEDIR DIR *entries = open_entries(upper, path);
    int fd = entries ? dirfd(entries) : -1;
    if (!entries || (*path && !platform_is_opaque(fd, &opaque)))
        return false;
    for (const struct dirent *entry; !opaque && (entry = io_next_entry(entries));) {
        const char *child = path_join_relative(arena, path, entry->d_name);
        struct node node;
        if (!node_stat(fd, entry->d_name, &node))
            return false;
        if (strings_sorted_have(needed, child)) {
            if (S_ISDIR(node.mode) &&
                !strings_sorted_have(needed, text_format(arena, "%s/", child)))
                vec_push(arena, &deeper, child);
        } else if (!S_ISDIR(node.mode) ? unlinkat(fd, entry->d_name, 0) < 0
                                       : !path_remove_tree(AT_FDCWD, trash) ||
                                             renameat(fd, entry->d_name, AT_FDCWD, trash) < 0 ||
                                             !path_remove_tree(AT_FDCWD, trash)) {
            return false;
        }
    }
    io_close_directory(&entries);
    vec_each (child, &deeper)
        if (!prune(arena, layer, upper, needed, *child))
            return false;
    return true;
}

/* The paths of the changes and the directories above them; and, with a slash at the end, the
 * directories that could not be listed. */
static strings find_needed(struct arena *arena, const changeset *pending)
{
    strings needed = {0};
    const char *previous = "";
    vec_each (change, pending) {
        const char *path = change->path;
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            if (strncmp(path, previous, (size_t)(slash - path) + 1) != 0)
                vec_push(arena, &needed, text_slice(arena, path, (size_t)(slash - path)));
        vec_push(arena, &needed, previous = path);
        if (change->list_errno)
            vec_push(arena, &needed, text_format(arena, "%s/", path));
    }
    strings_sort(&needed);
    return needed;
}

bool prune_layer(const struct layer *layer, const struct scan *dirs, const changeset *pending)
{
    AUTO_ARENA struct arena arena = {0};
    strings needed = find_needed(&arena, pending);
    return strings_sorted_have(&needed, "/") || prune(&arena, layer, dirs->upper, &needed, "");
}
