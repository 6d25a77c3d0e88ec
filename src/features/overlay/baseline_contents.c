/* Records a hash of the host's files when a layer starts; see baseline.h. The files nearest the top
 * are read, up to a limit. For the other tracked files git's index has the hash, which holds if
 * the file's status is the one cached there. A file that changed after `since` gets no entry.
 * The text of a tracked file with unstaged edits is kept too, as the base for a merge. */
#include "features/overlay/baseline.h"

#include <inttypes.h>
#include <stdlib.h>

#define FILE_NAME "contents"

/* These bound the time that opening a session takes in a large tree. */
enum {
    MAX_ENTRIES = 4096,
    MAX_FILE_BYTES = 4 << 20,
    MAX_READ_BYTES = 16 << 20,
    MAX_INDEX_BYTES = 64 << 20
};

/* What one pass may still look at. */
struct budget {
    int64_t entries;
    int64_t bytes;
    int64_t index_bytes; /* counted apart, since an index is large and every commit rewrites it */
};

struct recorder {
    struct arena *arena;
    const struct layer *layer;
    int top;
    bool sha256;
    struct budget left;
    baseline_files found;
};

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct baseline_file *)left)->path,
                  ((const struct baseline_file *)right)->path);
}

void baseline_sort(baseline_files *files)
{
    if (files->count > 1)
        qsort(files->items, files->count, sizeof *files->items, by_path);
}

static struct baseline_file *find(const baseline_files *files, const char *path)
{
    return files->count == 0 ? NULL
                             : bsearch(&(struct baseline_file){.path = path}, files->items,
                                       files->count, sizeof *files->items, by_path);
}

const struct baseline_file *baseline_find(const baseline_files *files, const char *path)
{
    return find(files, path);
}

const char *baseline_id(struct arena *arena, int top, const char *path, const struct node *node,
                        bool sha256)
{
    AUTO_ARENA struct arena own = {0};
    struct file_content content;
    index_entries entries = {0};
    if (!patch_read_side(&own, top, path, node, &content) || content.too_large)
        return NULL;
    if (!text_equal(path_name(path), "index") ||
        !git_index_parse(&own, &content.bytes, sha256, &entries))
        return git_blob_id(arena, &content.bytes, sha256);
    struct buffer listing = {0};
    vec_each (entry, &entries) {
        buffer_format(&own, &listing, "%o %x %s ", (unsigned)entry->mode, entry->state, entry->id);
        add_with_nul(&own, &listing, entry->path);
    }
    return text_format(arena, "index:%s", git_blob_id(&own, &listing, sha256));
}

/* Whether a path is a file or a link that has not changed after `since`. */
static bool is_as_it_was(const struct recorder *r, const char *path, struct node *node)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int parent = path_open_parent(&arena, r->top, path);
    return parent >= 0 && node_stat(parent, path_name(path), node) &&
           (S_ISREG(node->mode) || S_ISLNK(node->mode)) && node->changed <= r->layer->since;
}

static void add(struct recorder *r, const char *path, const char *id, const struct node *node)
{
    if (id)
        vec_push(r->arena, &r->found,
                 (struct baseline_file){path, id, node->mode, node->size, .inode = node->inode});
}

static void read_file(struct recorder *r, const char *path, bool is_index)
{
    struct node node;
    int64_t *left = is_index ? &r->left.index_bytes : &r->left.bytes;
    if (!is_as_it_was(r, path, &node) || node.size > *left ||
        (!is_index && node.size > MAX_FILE_BYTES))
        return;
    *left -= node.size;
    const char *id = baseline_id(r->arena, r->top, path, &node, r->sha256);
    if (is_as_it_was(r, path, &node))
        add(r, path, id, &node);
}

/* A loose ref overrides a packed one, and is read as a file. */
static void add_packed_refs(struct recorder *r, const char *gitdir)
{
    struct node node;
    baseline_files refs = git_packed_refs(r->arena, r->top, gitdir, r->sha256);
    if (!is_as_it_was(r, path_join_relative(r->arena, gitdir, "packed-refs"), &node))
        return;
    vec_each (ref, &refs)
        if (faccessat(r->top, ref->path, F_OK, 0) < 0)
            vec_push(r->arena, &r->found, *ref);
}

/* Breadth first. It leaves out git's objects, whose names say what they hold. */
static void read_nearest(struct recorder *r)
{
    strings queue = {0};
    vec_push(r->arena, &queue, "");
    for (size_t i = 0; i < queue.count && r->left.entries > 0; i++) {
        const char *directory = queue.items[i];
        AUTO_CLOSEDIR DIR *entries = open_entries(r->top, directory);
        bool is_gitdir = entries && faccessat(dirfd(entries), "HEAD", F_OK, 0) == 0;
        if (is_gitdir)
            add_packed_refs(r, directory);
        for (const struct dirent *entry;
             entries && r->left.entries-- > 0 && (entry = io_next_entry(entries));) {
            const char *path = path_join_relative(r->arena, directory, entry->d_name);
            if (entry->d_type != DT_DIR)
                read_file(r, path, is_gitdir && text_equal(entry->d_name, "index"));
            if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                !(is_gitdir && text_equal(entry->d_name, "objects")))
                vec_push(r->arena, &queue, path);
        }
    }
}

/* A file that changed in the clock tick in which the index was written may differ all the same. */
static bool is_cached(const struct index_entry *entry, const struct node *node, nanos index_time)
{
    return entry->state == 0 && entry->cached.changed == node->changed &&
           entry->cached.modified == node->modified && entry->cached.size == node->size &&
           entry->cached.inode == (uint32_t)node->inode && node->changed < index_time;
}

static void keep_text(struct recorder *r, struct baseline_file *file,
                      const struct index_entry *entry)
{
    struct file_content content;
    if (text_equal(file->id, entry->id) || !S_ISREG(file->mode) || file->size > r->left.bytes ||
        protected_paths_forbids(r->layer, &(struct change){.path = file->path}))
        return;
    r->left.bytes -= file->size;
    if (patch_read_side(r->arena, r->top, file->path, &(struct node){.mode = file->mode},
                        &content) &&
        content.is_text && text_equal(git_blob_id(r->arena, &content.bytes, r->sha256), file->id))
        file->text = content.bytes.data;
}

static void add_tracked(struct recorder *r, const struct git_repository *repository)
{
    struct buffer bytes = {0};
    struct node index;
    index_entries entries = {0};
    AUTO_CLOSE int fd =
        path_open_regular(AT_FDCWD, path_join(r->arena, repository->directory, "index"));
    if (path_within(r->layer->tree, repository->directory) || fd < 0 ||
        !node_stat(fd, "", &index) || !io_read_all(r->arena, fd, MAX_INDEX_BYTES, &bytes) ||
        !git_index_parse(r->arena, &bytes, r->sha256, &entries))
        return;
    const char *prefix = path_rest(r->layer->tree, repository->top);
    baseline_files read = r->found;
    r->found = (baseline_files){0};
    baseline_sort(&read);
    vec_each (entry, &entries) {
        struct node node;
        if ((*prefix && !path_within(entry->path, prefix)) || strstr(entry->path, "../"))
            continue;
        const char *path = *prefix ? path_rest(entry->path, prefix) : entry->path;
        struct baseline_file *known = find(&read, path);
        size_t count = r->found.count;
        /* This reads no content, so it may follow a link to a directory, in one system call. */
        if (!known && node_stat(r->top, path, &node) && node.changed <= r->layer->since &&
            is_cached(entry, &node, index.modified))
            add(r, path, entry->id, &node);
        else if (!known && r->left.entries-- > 0)
            read_file(r, path, false);
        if (r->found.count > count)
            known = &r->found.items[count];
        if (known) {
            known->tracked = true;
            keep_text(r, known, entry);
        }
    }
    vec_each (file, &read)
        vec_push(r->arena, &r->found, *file);
}

static const char *header(struct arena *arena, nanos since, bool sha256)
{
    return text_format(arena, "sbx-contents=1 %" PRId64 " %s", since, sha256 ? "sha256" : "sha1");
}

static void encode(struct arena *arena, struct buffer *text, const struct baseline_file *file)
{
    buffer_format(arena, text, "%o %" PRId64 " %" PRIu64 " %d %s ", (unsigned)file->mode,
                  file->size, file->inode, file->tracked, file->id);
    add_with_nul(arena, text, file->path);
    if (file->text) {
        buffer_add(arena, text, "=", 1);
        add_with_nul(arena, text, file->text);
    }
}

bool baseline_write(const struct layer *layer, nanos earlier, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_join(&arena, layer->directory, FILE_NAME);
    const strings *conflicts = &layer->lists[LAYER_CONFLICTS];
    const struct budget whole = {MAX_ENTRIES, MAX_READ_BYTES, MAX_INDEX_BYTES};
    struct git_repository repository;
    AUTO_CLOSE int top = path_open(AT_FDCWD, layer->tree, O_RDONLY | O_DIRECTORY, 0);
    if (top < 0)
        return fail_errno(error, "cannot open %s", layer->tree);
    bool in_git = git_find(&arena, layer->tree, &repository);
    struct recorder r = {&arena, layer, top, in_git && git_uses_sha256(&repository), .left = whole};
    read_nearest(&r);
    r.left = whole;
    if (in_git)
        add_tracked(&r, &repository);

    struct buffer text = {0};
    const char *first = header(&arena, layer->since, r.sha256);
    add_with_nul(&arena, &text, first);
    vec_each (file, &r.found)
        if (!strings_sorted_have(conflicts, file->path))
            encode(&arena, &text, file);
    struct baseline old =
        conflicts->count > 0 ? baseline_read(&arena, layer, earlier) : (struct baseline){0};
    vec_each (file, &old.files)
        if (strings_sorted_have(conflicts, file->path))
            encode(&arena, &text, file);
    if (!io_replace_file(path, text.data, text.length, S_IRUSR | S_IWUSR) || !copied_enable(layer))
        return fail_errno(error, "cannot write %s", path);
    copied_update(layer, 0);
    return true;
}

static bool decode(struct arena *arena, const char *text, struct baseline_file *file)
{
    char *at = NULL;
    file->mode = (mode_t)strtoul(text, &at, 8);
    file->size = strtoll(at, &at, 10);
    file->inode = strtoull(at, &at, 10);
    file->tracked = strtol(at, &at, 10);
    const char *space = *at == ' ' ? strchr(++at, ' ') : NULL;
    if (!space)
        return false;
    file->id = text_slice(arena, at, (size_t)(space - at));
    file->path = space + 1;
    return true;
}

struct baseline baseline_read(struct arena *arena, const struct layer *layer, nanos since)
{
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD, path_join(arena, layer->directory, FILE_NAME), SIZE_MAX,
                      &text))
        return (struct baseline){0};
    struct baseline found = {.sha256 = text_equal(text.data, header(arena, since, true))};
    found.exists = text_equal(text.data, header(arena, since, found.sha256));
    strings items = split_at_nuls(arena, &text);
    for (size_t i = 1; found.exists && i < items.count; i++) {
        struct baseline_file file = {0};
        if (!decode(arena, items.items[i], &file))
            return (struct baseline){0};
        if (i + 1 < items.count && items.items[i + 1][0] == '=')
            file.text = items.items[++i] + 1;
        vec_push(arena, &found.files, file);
    }
    baseline_sort(&found.files);
    return found;
}
