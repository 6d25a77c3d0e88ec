/* The paths of an overlay that apply must leave alone. Mounts keep a command from most of them, but
 * not from a name that did not exist when the sandbox was made. Runs unconfined. Letter case is
 * ignored in a path, since the host's file system may ignore it. */
#include "features/overlay/internal.h"

#include "policy/item_syntax.h"

#include <ctype.h>
#include <fnmatch.h>

static char *lower_case(struct arena *arena, const char *text)
{
    char *copy = text_copy(arena, text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

strings mount_points_beneath(const struct plan *plan, const struct rule *mount)
{
    const rules *all = &plan->mounts;
    strings mount_points = {0};
    for (const struct rule *other = mount + 1;
         other < all->items + all->count && path_within(other->path, mount->path); other++)
        vec_push(plan->arena, &mount_points, path_rest(other->path, mount->path));
    strings_sort(&mount_points);
    return mount_points;
}

static void protect_path(struct arena *arena, struct layer *layer, const char *path)
{
    if (path_within(path, layer->tree) && !text_equal(path, layer->tree))
        vec_push(arena, &layer->lists[LAYER_PROTECTED],
                 lower_case(arena, path_rest(path, layer->tree)));
}

/* Protects each link on the way to `path`, as replacing one would redirect it. Returns the real
 * path. */
static const char *protect_links_to(struct arena *arena, struct layer *layer, const char *path)
{
    struct resolved found = path_resolve(arena, "/", path);
    vec_each (link, &found.links)
        protect_path(arena, layer, link->path);
    return found.path;
}

static void protect_paths(struct arena *arena, struct layer *layer, const strings *paths)
{
    vec_each (path, paths)
        protect_path(arena, layer, protect_links_to(arena, layer, *path));
}

/* Resolves the components before a pattern's first wildcard, as is done when it is expanded. */
static const char *real_pattern(const struct plan *plan, const char *text, struct layer *layer)
{
    struct arena *arena = plan->arena;
    const char *project = item_escape(arena, plan->policy->layers->project);
    strings steps = text_split(arena, path_join(arena, project, text), "/");
    const char *start = "/";
    size_t used = 0;
    for (; used < steps.count; used++) {
        const char *name = item_unescape(arena, steps.items[used]);
        if (!text_equal(item_escape(arena, name), steps.items[used]))
            break;
        start = path_join(arena, start, name);
    }
    const char *pattern = item_escape(arena, protect_links_to(arena, layer, start));
    for (; used < steps.count; used++)
        pattern = path_join(arena, pattern, steps.items[used]);
    return pattern;
}

static void protect_settings(const struct plan *plan, enum key_id key, struct layer *layer)
{
    struct arena *arena = plan->arena;
    vec_each (item, &plan->policy->values[key]) {
        if ((*item)->pattern) {
            const char *pattern = real_pattern(plan, (*item)->text, layer);
            vec_push(arena, &layer->lists[LAYER_PATTERNS], pattern);
        } else if (key == KEY_HIDE) {
            const char *path = view_path_of(&plan->view, (*item)->text);
            if (path_resolve(arena, "/", path).missing)
                protect_path(arena, layer, protect_links_to(arena, layer, path));
        }
    }
}

void protected_paths_record(const struct plan *plan, const struct rule *mount, struct layer *layer)
{
    struct arena *arena = plan->arena;
    strings mount_points = mount_points_beneath(plan, mount);
    vec_each (mount_point, &mount_points) {
        vec_push(arena, &layer->lists[LAYER_MOUNT_POINTS], *mount_point);
        protect_path(arena, layer, path_join(arena, layer->tree, *mount_point));
    }
    vec_each (rule, &plan->view.settled)
        if (rule->kind >= MOUNT_PROTECT && rule->source)
            protect_path(arena, layer, rule->source);
    vec_each (followed_link, &plan->view.followed_links)
        if (followed_link->pinned)
            protect_path(arena, layer, followed_link->link.path);
    protect_paths(arena, layer, &plan->view.missing_protected);
    protect_paths(arena, layer, &plan->view.quarantine);
    protect_paths(arena, layer, &plan->view.overlaid);
    protect_settings(plan, KEY_HIDE, layer);
    protect_settings(plan, KEY_PROTECT, layer);
}

/* Whether a pattern matches a path, or a directory above it that is more than `skipped` steps deep.
 * For a link it is enough that the pattern goes on through it, which ** does not.
 * `reached[i]` says that the first i steps of the pattern match the names so far. */
static bool matches(struct arena *arena, const char *pattern, const strings *names, size_t skipped,
                    bool is_link)
{
    strings steps = text_split(arena, pattern, "/");
    bool *reached = arena_alloc(arena, steps.count + 1, sizeof *reached);
    reached[0] = true;
    for (size_t depth = 0;; depth++) {
        for (size_t i = 0; i < steps.count; i++)
            reached[i + 1] |= reached[i] && text_equal(steps.items[i], "**");
        if (depth == names->count || (reached[steps.count] && depth > skipped))
            return reached[steps.count] && depth > skipped;
        reached[steps.count] = false;
        for (size_t i = steps.count; i-- > 0;) {
            if (text_equal(steps.items[i], "**"))
                continue;
            bool fits = reached[i] && fnmatch(steps.items[i], names->items[depth], 0) == 0;
            if (fits && is_link && depth + 1 == names->count)
                return true;
            reached[i + 1] |= fits;
            reached[i] = false;
        }
    }
}

bool protected_paths_forbids(const struct layer *layer, const struct change *change)
{
    AUTO_ARENA struct arena arena = {0};
    char *path = lower_case(&arena, change->path);
    /* A link on the way to a protected name would choose what is found there. */
    if (S_ISLNK(change->after.mode))
        vec_each (protected_path, &layer->lists[LAYER_PROTECTED])
            if (path_within(*protected_path, path))
                return true;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        if (strings_sorted_have(&layer->lists[LAYER_PROTECTED], path))
            return true;
    }
    if (layer->lists[LAYER_PATTERNS].count == 0)
        return false;
    strings names = text_split(&arena, path_join_relative(&arena, layer->tree, change->path), "/");
    size_t above = text_split(&arena, layer->tree, "/").count;
    vec_each (pattern, &layer->lists[LAYER_PATTERNS])
        if (matches(&arena, *pattern, &names, above, S_ISLNK(change->after.mode)))
            return true;
    return false;
}
