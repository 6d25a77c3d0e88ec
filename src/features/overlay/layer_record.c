/* Reads and writes a layer's record, whose format is in sbx-workspace(7). Runs unconfined, and
 * trusts the record, which no sandbox can reach. Paths are bytes, so it holds NUL-terminated
 * NAME=VALUE fields, not JSON. */
#include "features/overlay/internal.h"

#include "base/name_value_list.h"

#include <stdlib.h>

#define VERSION "1"

static const char *const list_names[LAYER_LISTS] = {"guard", "pattern", "point", "vetted", "stale"};

/* False unless the fields are the five single ones, in a valid form, and items of the lists. */
static bool read_fields(struct arena *arena, const fields *record, struct layer *layer)
{
    size_t known = 5;
    char *end = NULL;
    for (size_t i = 0; i < LAYER_LISTS; i++) {
        layer->lists[i] = fields_all(arena, record, list_names[i]);
        known += layer->lists[i].count;
    }
    layer->tree = fields_get(record, "tree", "");
    layer->staging_name = fields_get(record, "spare", "");
    layer->since = strtoll(fields_get(record, "since", ""), &end, 10);
    return record->count == known && fields_get(record, "end", NULL) && *layer->tree == '/' &&
           *layer->staging_name && !strchr(layer->staging_name, '/') && layer->since && !*end;
}

bool layer_read(struct arena *arena, const char *directory, struct layer *layer,
                struct error *error)
{
    const char *path = path_join(arena, directory, "record");
    struct buffer text = {0};
    *layer = (struct layer){.directory = directory};
    if (!io_read_file(arena, AT_FDCWD, path, SIZE_MAX, &text))
        return (errno == ENOENT && access(path_join(arena, directory, LAYER_UPPER), F_OK) < 0) ||
               fail_errno(error, "cannot read %s", path);
    bool has_version = text_starts(text.data, "sbx-layer=");
    if (has_version && !text_equal(text.data, "sbx-layer=" VERSION))
        return fail(error, "%s is of version %.20s, which this sbx cannot read; use a newer one",
                    path, strchr(text.data, '=') + 1);
    fields record;
    return (has_version && fields_decode(arena, text.data, text.length, &record) &&
            read_fields(arena, &record, layer)) ||
           fail(error, "%s is damaged; the changed files are in %s/" LAYER_UPPER, path, directory);
}

bool layer_write(struct arena *arena, struct layer *layer, struct error *error)
{
    const char *path = path_join(arena, layer->directory, "record");
    struct buffer text = {0};
    fields record = {0};
    fields_add(arena, &record, "sbx-layer", VERSION);
    fields_add(arena, &record, "tree", layer->tree);
    fields_add(arena, &record, "spare", layer->staging_name);
    fields_add_number(arena, &record, "since", layer->since);
    for (size_t i = 0; i < LAYER_LISTS; i++) {
        strings *list = &layer->lists[i];
        strings_sort(list);
        vec_each (item, list)
            if (item == list->items || !text_equal(item[-1], *item))
                fields_add(arena, &record, list_names[i], *item);
    }
    fields_add(arena, &record, "end", "");
    fields_encode(arena, &record, &text);
    struct buffer old = {0};
    if (io_read_file(arena, AT_FDCWD, path, text.length, &old) && old.length == text.length &&
        memcmp(old.data, text.data, text.length) == 0)
        return true;
    return io_replace_file(path, text.data, text.length, S_IRUSR | S_IWUSR) ||
           fail_errno(error, "cannot write %s", path);
}

static int by_tree(const void *left, const void *right)
{
    return path_compare(((const struct layer *)left)->tree, ((const struct layer *)right)->tree);
}

bool layer_read_all(struct arena *arena, const char *state_dir, layer_list *all,
                    struct error *error)
{
    *all = (layer_list){0};
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, state_dir);
    if (!entries)
        return errno == ENOENT || fail_errno(error, "cannot read %s", state_dir);
    for (const struct dirent *entry; (entry = io_next_entry(entries));) {
        const char *directory = path_join(arena, state_dir, entry->d_name);
        struct layer layer;
        if (text_starts(entry->d_name, LAYER_TEMPORARY))
            continue;
        if (!layer_read(arena, directory, &layer, error))
            return false;
        if (access(path_join(arena, directory, LAYER_UPPER), F_OK) == 0 || errno != ENOENT)
            vec_push(arena, all, layer);
    }
    if (errno != 0)
        return fail_errno(error, "cannot read %s", state_dir);
    if (all->count > 1)
        qsort(all->items, all->count, sizeof *all->items, by_tree);
    return true;
}

/* A store through a shared mapping updates the file's times only if the page is clean. syncfs(2)
 * cleans every page, so each store after it is seen. */
bool layer_reset_baseline(struct arena *arena, struct layer *layer, struct error *error)
{
    AUTO_CLOSE int top = path_open(AT_FDCWD, layer->tree, O_RDONLY | O_DIRECTORY, 0);
    if (top < 0)
        return fail_errno(error, "cannot open %s", layer->tree);
    layer->directories = directories_list(arena, top);
    layer->since = clock_read(CLOCK_REALTIME);
    wait_for_later_ctime(layer->since);
    return system_syncfs(top) || fail_errno(error, "cannot write %s to its disk", layer->tree);
}

bool layer_open(struct arena *arena, const struct layer *layer, struct scan *dirs,
                struct error *error)
{
    const char *upper = layer_upper_path(arena, layer);
    *dirs = (struct scan){-1, -1, layer->lists[LAYER_MOUNT_POINTS], layer->staging_name, -1};
    if ((dirs->upper = path_open(AT_FDCWD, upper, O_RDONLY | O_DIRECTORY, 0)) < 0)
        return fail_errno(error, "cannot open %s", upper);
    dirs->lower = path_open(AT_FDCWD, layer->tree, O_RDONLY | O_DIRECTORY, 0);
    return dirs->lower >= 0 ||
           fail_errno(error, "cannot open %s, whose changed files are in %s", layer->tree, upper);
}

void layer_close(struct scan *dirs)
{
    io_close(&dirs->upper);
    io_close(&dirs->lower);
}

changeset layer_pending(struct arena *arena, const struct scan *dirs)
{
    changeset list = scan_tree(arena, dirs);
    size_t kept = 0;
    vec_each (change, &list)
        if (!node_is_special(&change->after))
            list.items[kept++] = *change;
    list.count = kept;
    return list;
}
