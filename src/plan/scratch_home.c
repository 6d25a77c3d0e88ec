/* Plans the scratch home; see scratch_home.h. */
#include "plan/scratch_home.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Each read-only entry takes a mount. bubblewrap reads the whole mount table again for each. */
enum {
    MAX_ENTRIES = 10000,
    MAX_ENTRIES_BY_HELPER = 200
};

/* sbx.ini(5) repeats both lists. */
static const char *const toolchains[] = {
    "go/pkg",     "go/bin",     "miniconda", "miniconda3", "anaconda3",   "miniforge3",
    "mambaforge", "micromamba", "perl5",     "flutter",    "Android/Sdk", "google-cloud-sdk",
};

static const char *const caches[] = {
    ".cache",
    ".bun/install/cache",
    ".cargo/.global-cache",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/git",
    ".cargo/registry",
    ".ccache",
    ".config/go/telemetry",
    ".gradle/.tmp",
    ".gradle/caches",
    ".gradle/daemon",
    ".gradle/native",
    ".gradle/notifications",
    ".gradle/wrapper",
    ".ivy2/cache",
    ".java/fonts",
    ".lesshst",
    ".local/share/pnpm/store",
    ".local/state/lesshst",
    ".m2/repository",
    ".m2/wrapper",
    ".npm",
    ".nv",
    ".pyenv/shims",
    ".rustup/downloads",
    ".rustup/tmp",
    ".rustup/toolchains",
    ".viminfo",
    ".wget-hsts",
    ".yarn/berry/cache",
    "go/pkg",
};

bool scratch_home_is_cache(const char *name)
{
    for (size_t i = 0; i < COUNT(caches); i++)
        if (path_within(name, caches[i]))
            return true;
    return (name[0] == '.' && !strchr(name, '/') && text_ends(name, "_history")) ||
           text_ends(name, "/__pycache__") || strstr(name, "/__pycache__/");
}

/* Compares the first step of a name with an entry. */
static int by_first_step(const void *name, const void *item)
{
    const char *entry = *(const char *const *)item;
    size_t length = strcspn(name, "/");
    int order = strncmp(name, entry, length);
    return order != 0 ? order : -(entry[length] != '\0');
}

static bool starts_in(const strings *sorted, const char *name)
{
    return sorted->count > 0 &&
           bsearch(name, sorted->items, sorted->count, sizeof *sorted->items, by_first_step);
}

static bool is_toolchain(const char *name)
{
    for (size_t i = 0; i < COUNT(toolchains); i++)
        if (text_equal(name, toolchains[i]))
            return true;
    return false;
}

static bool list_entries(struct plan *plan, const char *home)
{
    struct home_entries *entries = &plan->home;
    struct arena *arena = plan->arena;
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, text_format(arena, "%s/.", home));
    if (!directory)
        return errno == ENOENT || errno == ENOTDIR;
    for (const struct dirent *entry; (entry = io_next_entry(directory));)
        vec_push(arena, &entries->all, text_copy(arena, entry->d_name));
    if (errno != 0)
        return false;
    strings_sort(&entries->all);
    if (policy_number(plan->policy, KEY_HOME) == HOME_DISPOSABLE)
        return true;
    vec_each (name, &entries->all)
        if (**name != '.' && !is_toolchain(*name))
            vec_push(arena, &entries->read_only, *name);
    /* Beneath a read-only entry, bubblewrap can only start a new layer, which is not saved. */
    for (size_t i = 0; i < COUNT(toolchains); i++)
        if (starts_in(&entries->read_only, toolchains[i]) &&
            (plan->backend->own_mounts || scratch_home_is_cache(toolchains[i])))
            vec_push(arena, &entries->writable, toolchains[i]);
    return true;
}

static const char *why_unavailable(struct plan *plan)
{
    const char *home = plan->policy->layers->home;
    bool by_helper = !plan->backend->own_mounts;
    size_t most = by_helper ? MAX_ENTRIES_BY_HELPER : MAX_ENTRIES;
    if (!plan->backend->mounts)
        return "it cannot mount";
    if (plan->machine->no_overlay)
        return plan->machine->no_overlay;
    /* bubblewrap's layers have no bound, and init cannot measure them. */
    if (by_helper && (policy_number(plan->policy, KEY_TMP_SIZE) != UNLIMITED ||
                      policy_number(plan->policy, KEY_MEMORY) != UNLIMITED))
        return "it cannot bound a scratch layer";
    if (home && !list_entries(plan, home))
        return text_format(plan->arena, "it cannot list %s (%s)", home, strerror(errno));
    return plan->home.read_only.count > most
               ? text_format(plan->arena, "%s has more than %zu entries", home, most)
               : NULL;
}

enum home_kind scratch_home_choose(struct plan *plan)
{
    enum home_kind kind = (enum home_kind)policy_number(plan->policy, KEY_HOME);
    if (kind >= HOME_SCRATCH)
        plan->home.unavailable = why_unavailable(plan);
    return plan->home.unavailable ? HOME_READONLY : kind;
}

bool scratch_home_is_read_only(const struct plan *plan, const struct rule *rule, const char *path)
{
    if (!rule_is_scratch_home(rule) || rule->link_name)
        return false;
    const char *name = path_rest(path, rule->path);
    vec_each (directory, &plan->home.writable)
        if (path_within(name, *directory))
            return false;
    return starts_in(&plan->home.read_only, name);
}

const char *scratch_home_name(struct arena *arena, const struct rule *rule, const char *path)
{
    const char *rest = path_rest(path, rule->path);
    return rule->link_name ? path_join_relative(arena, rule->link_name, rest) : rest;
}

/* The overlay must show nothing new, and must not take the place of a rule of the policy. */
static bool may_overlay(const struct plan *plan, const struct resolved *target, uid_t owner)
{
    const struct view *view = &plan->view;
    if (target->missing || !S_ISDIR(target->status.st_mode) || target->status.st_uid != owner ||
        path_within(view->home, target->path))
        return false;
    vec_each (link, &target->links)
        if (writable_dirs_contain(&view->writable_dirs, link->path))
            return false; /* an earlier run could have made the link */
    const struct rule *cover = rules_covering(&view->settled, target->path);
    bool host_root = cover == view->settled.items && cover->kind == MOUNT_READ && !view->image;
    strings points = {0};
    return (host_root || scratch_home_is_read_only(plan, cover, target->path)) &&
           path_mounts_beneath(plan->arena, target->path, &points) && points.count == 0;
}

/* Looks at the first link on the way to a name. */
static void follow_link(struct plan *plan, const struct rule *home, const char *name)
{
    struct view *view = &plan->view;
    if (!starts_in(&plan->home.all, name))
        return;
    struct resolved found = path_resolve(plan->arena, home->path, name);
    if (found.links.count == 0)
        return;
    const char *link_name = path_rest(found.links.items[0].path, "/");
    struct resolved target =
        path_resolve(plan->arena, "/", path_join(plan->arena, home->path, link_name));
    if (!may_overlay(plan, &target, home->uid))
        return;
    struct rule *rule = view_show_found(view, MOUNT_OVERLAY, target, LAYER_BUILT_IN, home->setting);
    rule->named = rule->is_home = true;
    rule->link_name = link_name;
    view_settle(view);
}

void scratch_home_follow_links(struct plan *plan)
{
    const struct rule *found =
        plan->view.scratch_home ? rules_at(&plan->view.settled, plan->view.home) : NULL;
    if (!found || !rule_is_scratch_home(found))
        return;
    const struct rule home = *found;
    for (size_t i = 0; i < COUNT(caches); i++)
        follow_link(plan, &home, caches[i]);
    for (size_t i = 0; i < COUNT(toolchains); i++)
        follow_link(plan, &home, toolchains[i]);
}

/* Both lists end in NULL. */
static bool steps_match(const char *const *pattern, const char *const *names)
{
    if (!*pattern)
        return true;
    if (text_equal(*pattern, "**"))
        return steps_match(pattern + 1, names) || (*names && steps_match(pattern, names + 1));
    return *names && fnmatch(*pattern, *names, 0) == 0 && steps_match(pattern + 1, names + 1);
}

static bool hides(struct arena *arena, const struct setting *setting, const char *hidden,
                  const char *path)
{
    return setting->pattern ? steps_match(text_split(arena, hidden, "/").items,
                                          text_split(arena, path, "/").items)
                            : path_within(path, hidden);
}

bool scratch_home_is_hidden(const struct plan *plan, const char *name, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const struct policy_layers *layers = plan->policy->layers;
    const char *spelled = path_join(&arena, layers->home, name);
    vec_each (item, &plan->policy->values[KEY_HIDE]) {
        const char *text = (*item)->text;
        const char *hidden = text[0] == '/' ? text : path_join(&arena, layers->project, text);
        if (hides(&arena, *item, hidden, spelled) || hides(&arena, *item, hidden, path))
            return true;
    }
    return rules_covering(&plan->view.settled, path)->kind == MOUNT_HIDE;
}
