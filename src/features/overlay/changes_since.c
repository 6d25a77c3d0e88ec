/* Lists how a session's files differ from what a checkpoint shows. Each side is an upper directory
 * over the host's present tree, so only paths in one of the two are read, and the host directories
 * that just one of them hides. Runs in the child of owner_run, and follows no link. */
#include "features/overlay/checkpoints_internal.h"

enum {
    OLD,
    NEW,
    SIDES
};

/* What one side has at a path. */
struct version {
    struct node node;
    bool in_upper;
    bool shows_host; /* it is a directory in which the host's entries show */
};

struct entry {
    const char *path;
    struct version sides[SIDES];
};

typedef VEC(struct entry) entry_list;

struct walk {
    struct arena *arena;
    const struct scan *scan;
    int uppers[SIDES];
    changeset found;
};

/* `upper` is NULL if the side's parent is not in its upper directory, and `host` is zeroed if the
 * host's entry does not show there. */
static bool look_up(DIR *upper, const struct node *host, const char *name, struct version *version)
{
    struct node node = {0};
    bool opaque = false;
    if (upper && !node_stat(dirfd(upper), name, &node))
        return false;
    bool in_upper = node.links > 0;
    if (S_ISDIR(node.mode) && S_ISDIR(host->mode)) {
        AUTO_CLOSE int fd = path_open(dirfd(upper), name, O_RDONLY | O_DIRECTORY, 0);
        if (fd < 0 || !platform_is_opaque(fd, &opaque))
            return false;
    }
    *version =
        (struct version){in_upper ? node : *host, in_upper,
                         S_ISDIR(host->mode) && (!in_upper || S_ISDIR(node.mode)) && !opaque};
    return true;
}

static bool open_side(const struct walk *walk, const struct entry *parent, int side, DIR **upper,
                      strings *names)
{
    const struct version *version = &parent->sides[side];
    return !version->in_upper || !S_ISDIR(version->node.mode) ||
           ((*upper = open_entries(walk->uppers[side], parent->path)) &&
            add_entry_names(walk->arena, *upper, names));
}

static bool list_entries(const struct walk *walk, const struct entry *parent, entry_list *entries)
{
    const struct node none = {0};
    const char *staging_name = walk->scan->staging_name;
    bool old_shows = parent->sides[OLD].shows_host;
    bool new_shows = parent->sides[NEW].shows_host;
    AUTO_CLOSEDIR DIR *old = NULL;
    AUTO_CLOSEDIR DIR *new = NULL;
    AUTO_CLOSEDIR DIR *lower = NULL;
    strings names = {0};
    if (!open_side(walk, parent, OLD, &old, &names) ||
        !open_side(walk, parent, NEW, &new, &names) ||
        ((old_shows || new_shows) && !(lower = open_entries(walk->scan->lower, parent->path))) ||
        (old_shows != new_shows && !add_entry_names(walk->arena, lower, &names)))
        return false;
    strings_sort(&names);
    vec_each (name, &names) {
        struct entry entry = {.path = path_join_relative(walk->arena, parent->path, *name)};
        struct node host = {0};
        if ((name > names.items && text_equal(name[-1], *name)) ||
            text_equal(*name, staging_name) ||
            strings_sorted_have(&walk->scan->mount_points, entry.path))
            continue;
        errno = ENAMETOOLONG;
        if (strlen(entry.path) >= PATH_MAX || (lower && !node_stat(dirfd(lower), *name, &host)) ||
            !look_up(old, old_shows ? &host : &none, *name, &entry.sides[OLD]) ||
            !look_up(new, new_shows ? &host : &none, *name, &entry.sides[NEW]))
            return false;
        vec_push(walk->arena, entries, entry);
    }
    return true;
}

/* The sides have the same type, or one is missing. */
static void visit(struct walk *walk, const struct entry *entry)
{
    const struct version *old = &entry->sides[OLD];
    const struct version *new = &entry->sides[NEW];
    struct change change = {.path = entry->path,
                            .before = old->node,
                            .after = new->node,
                            .before_in_checkpoint = old->in_upper,
                            .after_on_host = new->node.mode && !new->in_upper};
    mode_t before = old->node.mode;
    mode_t after = new->node.mode;
    entry_list entries = {0};
    if (S_ISDIR(before | after) && !list_entries(walk, entry, &entries)) {
        change.list_errno = errno;
        entries.count = 0;
    }
    change.rewritten = before && after && !S_ISDIR(after) &&
                       !change_has_same_content(walk->arena, walk->scan, &change);
    if (!node_is_special(&change.after) && !(old->in_upper && node_is_special(&change.before)) &&
        (change.list_errno || change.rewritten || ((before ^ after) & (S_IFMT | NODE_PERMISSIONS))))
        vec_push(walk->arena, &walk->found, change);
    vec_each (child, &entries) {
        const struct version *sides = child->sides;
        if ((sides[OLD].node.mode & S_IFMT) == (sides[NEW].node.mode & S_IFMT)) {
            visit(walk, child);
            continue;
        }
        visit(walk, &(struct entry){child->path, {[OLD] = sides[OLD]}});
        visit(walk, &(struct entry){child->path, {[NEW] = sides[NEW]}});
    }
}

changeset changes_since_checkpoint(struct arena *arena, const struct scan *scan)
{
    struct walk walk = {.arena = arena, .scan = scan, .uppers = {scan->checkpoint, scan->upper}};
    struct entry top = {
        "", {{.in_upper = true, .shows_host = true}, {.in_upper = true, .shows_host = true}}};
    if (node_stat(scan->checkpoint, "", &top.sides[OLD].node) &&
        node_stat(scan->upper, "", &top.sides[NEW].node))
        visit(&walk, &top);
    else
        vec_push(arena, &walk.found, (struct change){.path = "", .list_errno = errno});
    return walk.found;
}
