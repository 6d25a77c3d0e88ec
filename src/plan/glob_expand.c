/* Expands glob patterns; see glob_expand.h. */
#include "plan/glob_expand.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "plan/listing_cache.h"
#include "policy/item_syntax.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* A pattern, and its path components that are still to match. */
struct cursor {
    struct setting *setting;
    const char *const *steps; /* ends in NULL */
    bool deep;                /* the first step is ** */
    bool literal;
};

typedef VEC(struct cursor) cursors;

struct start {
    const char *directory;
    cursors active;
};

struct walk {
    struct arena *arena;
    struct buffer path;
    struct buffer inside; /* scratch, kept off the stack of a deep walk */
    const struct policy_layers *layers;
    const struct start *start;
    size_t cost; /* see LISTING_WORTH_CACHING */
    struct arena *cache_arena;
    struct listing_cache *cache; /* NULL while the tree seems small */
    cursors names;               /* with a cache, each step other than ** */
};

static bool is_literal(const char *step)
{
    return !strpbrk(step, "*?\\");
}

static bool step_matches(const struct cursor *cursor, const char *name)
{
    return cursor->literal ? text_equal(*cursor->steps, name)
                           : fnmatch(*cursor->steps, name, 0) == 0;
}

static void match(struct walk *walk, struct setting *setting)
{
    const char *path = walk->path.length ? walk->path.data : "/";
    if (setting->matches.count == 0 ||
        !text_equal(setting->matches.items[setting->matches.count - 1], path))
        vec_push(walk->arena, &setting->matches, text_copy(walk->arena, path));
}

/* Continues matching `steps` from the current path. ** also matches zero directories. */
static void advance(struct walk *walk, struct arena *arena, struct setting *setting,
                    const char *const *steps, cursors *next)
{
    const char *const *rest = steps;
    while (*rest && text_equal(*rest, "**"))
        rest++;
    if (!*rest) {
        match(walk, setting);
        return;
    }
    for (const char *const *step = rest - (rest != steps); step <= rest; step++) {
        bool known = false;
        for (size_t i = next->count; i-- > 0 && next->items[i].setting == setting;)
            known |= next->items[i].steps == step;
        if (!known)
            vec_push(arena, next, (struct cursor){setting, step, step < rest, is_literal(*step)});
    }
}

/* An unreadable directory could hold a match, and the command could chmod it or guess the name. So
 * treat the directory as a match, unless the command cannot search it either. */
static void give_up(struct walk *walk, int at, const char *name, const cursors *active)
{
    struct stat status;
    if (fstatat(at, name, &status, 0) < 0)
        path_note_failure(walk->arena, walk->path.data);
    else if (S_ISDIR(status.st_mode) &&
             (status.st_uid == geteuid() || faccessat(at, name, X_OK, 0) == 0))
        vec_each (cursor, active)
            match(walk, cursor->setting);
}

static bool is_kernel_directory(const char *path)
{
    return text_equal(path, "/proc") || text_equal(path, "/sys") || text_equal(path, "/dev");
}

static void walk_directory(struct walk *walk, int at, const char *name, const cursors *active);

static void visit(struct walk *walk, int at, const char *name, unsigned char type,
                  const cursors *active)
{
    AUTO_ARENA struct arena arena = {0};
    cursors next = {0};
    struct stat status;
    bool directory = type == DT_DIR ||
                     (type == DT_UNKNOWN && fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                      S_ISDIR(status.st_mode));
    size_t length = walk->path.length;
    for (const struct cursor *cursor = active->items; cursor < active->items + active->count;
         cursor++) {
        /* ** does not follow symbolic links, so the walk terminates. */
        if (cursor->deep ? !directory : !step_matches(cursor, name))
            continue;
        if (walk->path.length == length) {
            buffer_add(walk->arena, &walk->path, "/", 1);
            buffer_add(walk->arena, &walk->path, name, strlen(name));
        }
        advance(walk, &arena, cursor->setting, cursor->steps + !cursor->deep, &next);
    }
    if (next.count > 0 && type != DT_REG && !is_kernel_directory(walk->path.data))
        walk_directory(walk, at, name, &next);
    walk->path.data[walk->path.length = length] = '\0';
}

static void load_cache(struct walk *walk)
{
    struct buffer subject = {0};
    buffer_format(walk->cache_arena, &subject, "%s/", walk->start->directory);
    vec_each (cursor, &walk->start->active)
        for (const char *const *step = cursor->steps; !cursor->deep && *step; step++)
            if (!text_equal(*step, "**")) {
                vec_push(walk->cache_arena, &walk->names,
                         (struct cursor){.steps = step, .literal = is_literal(*step)});
                buffer_format(walk->cache_arena, &subject, "/%s", *step);
            }
    walk->cache = listing_cache_load(walk->cache_arena, walk->layers, subject.data);
}

/* Whether an entry could matter wherever its directory is moved to. */
static bool may_match(const struct walk *walk, const struct dirent *entry)
{
    if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
        return true;
    vec_each (cursor, &walk->names)
        if (step_matches(cursor, entry->d_name))
            return true;
    return false;
}

/* Visits the entries of walk->inside, or returns false with errno set. The listing that it caches
 * has a d_type, a name and a NUL for each entry that may match. */
static bool visit_read(struct walk *walk, int at, const cursors *active)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(at, walk->inside.data);
    if (!directory)
        return false;
    AUTO_ARENA struct arena arena = {0};
    struct buffer kept = {0};
    struct stat status;
    bool caches = walk->cache && listing_cache_accepts(walk->cache, dirfd(directory), &status);
    size_t cost = LISTING_DIRECTORY_COST;
    for (const struct dirent *entry; (entry = io_next_entry(directory)); cost++) {
        if (caches) {
            if (!may_match(walk, entry))
                continue;
            buffer_add(&arena, &kept, &entry->d_type, 1);
            buffer_add(&arena, &kept, entry->d_name, strlen(entry->d_name) + 1);
        }
        visit(walk, dirfd(directory), entry->d_name, entry->d_type, active);
    }
    if (errno != 0)
        return false;
    if (caches)
        listing_cache_add(walk->cache, &status, (struct listing){kept.data, kept.length}, cost);
    if (walk->cost < LISTING_WORTH_CACHING && (walk->cost += cost) >= LISTING_WORTH_CACHING)
        load_cache(walk);
    return true;
}

static bool visit_cached(struct walk *walk, int at, const cursors *active)
{
    struct listing listing;
    if (!walk->cache || !listing_cache_find(walk->cache, at, walk->inside.data, &listing))
        return false;
    if (listing.length == 0)
        return true;
    AUTO_CLOSE int fd = openat(at, walk->inside.data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (const char *entry = listing.entries; fd >= 0 && entry < listing.entries + listing.length;
         entry += strlen(entry + 1) + 2)
        visit(walk, fd, entry + 1, (unsigned char)*entry, active);
    return fd >= 0;
}

static void walk_directory(struct walk *walk, int at, const char *name, const cursors *active)
{
    /* "NAME/." opens only a directory that can be searched as well as listed. */
    walk->inside.length = 0;
    buffer_add(walk->arena, &walk->inside, name, strlen(name));
    buffer_add(walk->arena, &walk->inside, "/.", 2);
    if (walk->path.length + NAME_MAX + 2 < PATH_MAX) {
        if (visit_cached(walk, at, active) || visit_read(walk, at, active))
            return;
        path_note_failure(walk->arena, walk->path.data);
    }
    give_up(walk, at, name, active);
}

bool pattern_expand(struct arena *arena, const struct policy_layers *layers, size_t first,
                    struct error *error)
{
    VEC(struct start) starts = {0};
    for (size_t i = first; i < layers->stack.count; i++) {
        struct setting *setting = layers->stack.items[i];
        if (!setting->pattern)
            continue;
        strings steps = text_split(
            arena, path_join(arena, item_escape(arena, layers->project), setting->text), "/");
        struct walk walk = {.arena = arena};
        buffer_add(arena, &walk.path, "", 0);
        const char *const *step = steps.items;
        for (; text_equal(item_escape(arena, item_unescape(arena, *step)), *step); step++)
            buffer_format(arena, &walk.path, "/%s", item_unescape(arena, *step));
        for (const char *const *later = step; *later; later++)
            if (text_equal(*later, ".."))
                return fail(error, "%s: %s: %s has .. after a wildcard; write the path without it",
                            origin_text(arena, &setting->origin), key_get(setting->key)->name,
                            setting->written);

        size_t index = 0;
        while (index < starts.count && !text_equal(starts.items[index].directory, walk.path.data))
            index++;
        if (index == starts.count)
            vec_push(arena, &starts, (struct start){.directory = walk.path.data});
        advance(&walk, arena, setting, step, &starts.items[index].active);
    }
    vec_each (start, &starts) {
        AUTO_ARENA struct arena cache_arena = {0};
        struct walk walk = {
            .arena = arena, .layers = layers, .start = start, .cache_arena = &cache_arena};
        buffer_add(arena, &walk.path, start->directory, strlen(start->directory));
        if (start->active.count > 0)
            walk_directory(&walk, AT_FDCWD, start->directory, &start->active);
        if (walk.cache)
            listing_cache_save(walk.cache);
    }

    size_t before = error->count;
    for (size_t i = first; i < layers->stack.count; i++) {
        const struct setting *setting = layers->stack.items[i];
        if (setting->pattern && setting->mistake_hint && !setting->optional &&
            setting->matches.count == 0)
            error_add(error, false, "%s: %s: %s matches nothing: %s",
                      origin_text(arena, &setting->origin), key_get(setting->key)->name,
                      setting->written, setting->mistake_hint);
    }
    return error->count == before;
}
