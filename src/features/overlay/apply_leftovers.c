/* Saves the host's files that a killed apply left in a staging directory; see apply.h. An exchange
 * puts the old version where the new one was, so only the content tells them apart. Whatever is not
 * shown to be a copy from the layer is saved. Runs unconfined, in the child of owner_run. */
#include "features/overlay/apply.h"

enum {
    CHUNK_BYTES = 32 << 10
};

static bool is_prefix(int staged, int original)
{
    char left[CHUNK_BYTES];
    char right[CHUNK_BYTES];
    ssize_t length;
    while ((length = read(staged, left, sizeof left)) > 0)
        if (read(original, right, (size_t)length) != length ||
            memcmp(left, right, (size_t)length) != 0)
            return false;
    return length == 0;
}

/* A directory never replaces a directory. A copy gets its mode only when it is complete. */
static bool is_copy(const struct scan *dirs, int staging, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = path_name(path);
    struct node staged;
    struct node original;
    AUTO_CLOSE int parent = path_open_parent(&arena, dirs->upper, path);
    if (parent < 0 || !node_stat(staging, name, &staged) || !node_stat(parent, name, &original) ||
        (staged.mode & S_IFMT) != (original.mode & S_IFMT))
        return false;
    if (S_ISLNK(staged.mode)) {
        const char *left = path_read_link(&arena, staging, name);
        const char *right = path_read_link(&arena, parent, name);
        return left && right && text_equal(left, right);
    }
    if (!S_ISREG(staged.mode))
        return S_ISDIR(staged.mode);
    AUTO_CLOSE int left = path_open_regular(staging, name);
    AUTO_CLOSE int right = path_open_regular(parent, name);
    return left >= 0 && right >= 0 &&
           (staged.size == original.size
                ? file_same_bytes(left, right, staged.size)
                : (staged.mode & NODE_PERMISSIONS) == (S_IRUSR | S_IWUSR) &&
                      is_prefix(left, right));
}

bool leftovers_save(struct arena *arena, const struct layer_plan *plan, const char *directory,
                    const char *saved, strings *places)
{
    strings paths = {0};
    AUTO_CLOSEDIR DIR *entries = open_entries(
        plan->dirs.lower, path_join_relative(arena, directory, plan->dirs.staging_name));
    if (!entries)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES ||
               errno == ENAMETOOLONG;
    for (const struct dirent *entry; (entry = io_next_entry(entries));)
        vec_push(arena, &paths, path_join_relative(arena, directory, entry->d_name));
    if (errno != 0)
        return false;
    vec_each (path, &paths) {
        if (is_copy(&plan->dirs, dirfd(entries), *path))
            continue;
        const char *place = staging_save(arena, plan, *path, saved);
        if (!place)
            return false;
        if (places->count == 0 || !text_equal(places->items[places->count - 1], place))
            vec_push(arena, places, place);
    }
    return true;
}
