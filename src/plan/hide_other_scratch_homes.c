/* Keeps one run from reading another's scratch home; see scratch_home.h. Runs in the supervisor. */
#include "plan/scratch_home.h"

#include <unistd.h>

const char *home_layers_directory(struct arena *arena)
{
    return text_format(arena, "%s/sbx-home-%u", path_resolve(arena, "/", "/dev/shm").path,
                       (unsigned)geteuid());
}

void home_layers_hide(struct view *view)
{
    struct arena *arena = view->arena;
    const char *path = home_layers_directory(arena);
    strings places = {0};
    struct stat status;
    /* A rule for / does not show it, because /dev is the sandbox's own. */
    vec_each (rule, &view->asked)
        if (rule_access(rule) != ACCESS_NONE && rule->kind != MOUNT_OVERLAY &&
            !text_equal(rule->path, "/") && path_within(path, rule->source))
            vec_push(arena, &places, path_join(arena, rule->path, path_rest(path, rule->source)));
    if (places.count == 0 || !path_lstat(arena, path_parent(arena, path), &status))
        return;
    vec_push(arena, &view->creations, (struct creation){path, .is_state = true});
    vec_each (place, &places) {
        struct rule *rule = view_place(view, MOUNT_HIDE, *place);
        rule->source = path;
        rule->layer = LAYER_LAST;
    }
}
