/* Finds the host files that changed since the session saw them, without a snapshot. Runs
 * unconfined. No program can set a ctime back, so one later than the layer's `since` is a conflict,
 * unless the content is known to be the same.
 * Applying changes ctimes too, so the results are first written to the record, where they outlast a
 * crash and a partial apply. */
#include "features/overlay/apply.h"

#include <inttypes.h>

struct checker {
    struct arena *arena;
    const struct layer *layer;
    const struct scan *dirs;
    struct content_checker *content;
    strings old_files; /* size_and_mtime of the host files that the session replaced or removed */
    bool moved_and_edited; /* the session removed a file that appears under no other name */
    bool made_special;     /* the session made a FIFO or a socket */
};

/* Ignores what applying other changes can alter: a directory's times, and the ctime of a file with
 * several hard links. */
bool node_unchanged(const struct node *then, const struct node *now)
{
    return then->mode == now->mode && then->inode == now->inode &&
           (S_ISDIR(now->mode) || (then->size == now->size && then->modified == now->modified &&
                                   (then->links > 1 || then->changed == now->changed)));
}

static const char *stat_signature(struct arena *arena, const struct change *change,
                                  bool with_change_time)
{
    struct node node = change->before;
    if (S_ISDIR(node.mode))
        node.size = node.modified = node.changed = 0;
    return text_format(arena, "%o %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %s",
                       (unsigned)node.mode, node.inode, node.size, node.modified,
                       with_change_time ? node.changed : 0, change->path);
}

const char *size_and_mtime(struct arena *arena, const struct node *node)
{
    return text_format(arena, "%" PRId64 " %" PRId64, node->size, node->modified);
}

/* Whether the host moved into place a directory above the path, or the one that the change deletes.
 * rename(2) keeps the times of the files inside, but updates the directory's ctime, which then
 * differs from its mtime. Once its entries have changed too, only its inode number shows the move.
 * A directory that still has its inode number was not moved, whatever else changed its ctime.
 * Without a list of inode numbers, a move is assumed only for a directory that is to be deleted. */
static bool is_under_moved_directory(const struct checker *checker, const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    const strings *known = &checker->layer->directories;
    strings steps = text_split(&arena, change->path, "/");
    size_t count = steps.count + S_ISDIR(change->before.mode);
    const char *path = "";
    bool parent_changed = true;
    AUTO_CLOSE int at = path_open(checker->dirs->lower, "", O_RDONLY | O_DIRECTORY, 0);
    for (size_t i = 0; i < count; i++) {
        struct node node;
        if (at < 0 || !node_stat(at, "", &node))
            return true;
        bool changed = node.changed > checker->layer->since;
        if (changed && !directories_have(known, path, &node) &&
            (node.changed != node.modified ||
             (parent_changed && (known->count > 0 || i == steps.count))))
            return true;
        if (i + 1 == count)
            break;
        parent_changed = changed;
        path = path_join_relative(&arena, path, steps.items[i]);
        AUTO_CLOSE int above = at;
        at = path_open(above, steps.items[i], O_RDONLY | O_DIRECTORY, 0);
    }
    return false;
}

/* An entry that was copied up but is missing on the host was either moved by the session or removed
 * by the host. When in doubt, assume that it was moved. */
static bool was_removed(const struct checker *checker, const struct change *change)
{
    const struct node *after = &change->after;
    if (S_ISLNK(after->mode) ||
        (S_ISREG(after->mode) &&
         (after->links > 1 || checker->moved_and_edited ||
          strings_sorted_have(&checker->old_files, size_and_mtime(checker->arena, after)))))
        return false;
    struct node around;
    AUTO_CLOSE int parent = path_open_parent(checker->arena, checker->dirs->lower, change->path);
    if (parent < 0 || !node_stat(parent, "", &around) || around.changed <= checker->layer->since)
        return false;
    AUTO_CLOSE int fd = path_open(checker->dirs->upper, change->path, O_RDONLY | O_NONBLOCK, 0);
    return fd >= 0 && platform_is_copy(fd);
}

static bool is_conflict(const struct checker *checker, const struct change *change)
{
    const strings *unchanged = &checker->layer->lists[LAYER_UNCHANGED];
    /* Apply makes no FIFO or socket, so it would lose one that the session moved. */
    if (checker->made_special && node_is_special(&change->before))
        return true;
    /* This comes first, since a ref that is no file can still have changed, in packed-refs. */
    enum content_verdict verdict = content_check(checker->content, change);
    if (verdict != CONTENT_UNKNOWN)
        return verdict == CONTENT_CHANGED;
    if (strings_sorted_have(unchanged, stat_signature(checker->arena, change, true)) ||
        strings_sorted_have(unchanged, stat_signature(checker->arena, change, false)))
        return false;
    if (conflict_found(checker->layer, change))
        return true;
    if (!change->before.mode)
        return was_removed(checker, change);
    /* Each entry of a deleted directory is checked separately. */
    if (S_ISDIR(change->before.mode))
        return change->after.mode ? change->before.changed > checker->layer->since
                                  : is_under_moved_directory(checker, change);
    return change->before.changed > checker->layer->since ||
           is_under_moved_directory(checker, change);
}

static void note_moves(struct checker *checker, const changeset *pending)
{
    struct arena *arena = checker->arena;
    strings new_files = {0};
    vec_each (change, pending) {
        if (S_ISREG(change->before.mode))
            vec_push(arena, &checker->old_files, size_and_mtime(arena, &change->before));
        if (S_ISREG(change->after.mode))
            vec_push(arena, &new_files, size_and_mtime(arena, &change->after));
    }
    strings_sort(&checker->old_files);
    strings_sort(&new_files);
    vec_each (change, pending)
        if (S_ISREG(change->before.mode) && !change->after.mode &&
            change->before.changed <= checker->layer->since &&
            !conflict_found(checker->layer, change) &&
            !strings_sorted_have(&new_files, size_and_mtime(arena, &change->before)))
            checker->moved_and_edited = true;
}

changeset conflict_classify(struct arena *arena, struct layer *layer, const struct scan *dirs,
                            const changeset *all)
{
    struct content_checker content = {.arena = arena, .layer = layer, .dirs = dirs};
    struct checker checker = {.arena = arena, .layer = layer, .dirs = dirs, .content = &content};
    changeset pending = {0};
    strings unchanged = {0};
    strings conflicts = {0};
    vec_each (change, all) {
        if (!node_is_special(&change->after))
            vec_push(arena, &pending, *change);
        else if (!change->before.mode)
            checker.made_special = true;
    }
    note_moves(&checker, &pending);
    vec_each (change, &pending) {
        if (is_conflict(&checker, change))
            vec_push(arena, &conflicts, change->path);
        else
            vec_push(arena, &unchanged, stat_signature(arena, change, change->before.links == 1));
    }
    vec_each (item, &layer->lists[LAYER_UNCHANGED])
        if (conflicts.count > 0 && text_starts(*item, MERGE_NOTE))
            vec_push(arena, &unchanged, *item);
    strings_sort(&unchanged);
    strings_sort(&conflicts);
    layer->lists[LAYER_UNCHANGED] = unchanged;
    layer->lists[LAYER_CONFLICTS] = conflicts;
    return pending;
}

void conflict_ignore_ctime(struct arena *arena, struct layer *layer, const changeset *changes)
{
    vec_each (change, changes)
        if (!conflict_found(layer, change))
            vec_push(arena, &layer->lists[LAYER_UNCHANGED], stat_signature(arena, change, false));
    strings_sort(&layer->lists[LAYER_UNCHANGED]);
}
