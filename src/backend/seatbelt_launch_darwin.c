/* Launches the seatbelt back end; see backend_list.h. */
#include "backend/backend_list.h"

#include "base/os_compat.h"
#include "sandbox/spec_through_wrapper.h"

#include <mach-o/dyld.h>
#include <stdlib.h>

/* Most volumes find a file under any letter case, and a rule on another spelling might not bind. */
static bool check_spelling(const struct plan *plan, struct error *error)
{
    char real[PATH_MAX];
    vec_each (rule, &plan->view.settled)
        if (rule->source && !rule->inert && realpath(rule->source, real) &&
            !text_equal(real, rule->source))
            return fail(error, "%s is spelled %s on the disk; write it so", rule->source, real);
    return true;
}

/* The system's own libraries are in the loader's cache, and have no file. */
static bool list_own_files(struct arena *arena, strings *own, struct error *error)
{
    char path[PATH_MAX];
    if (!system_own_path(path))
        return fail_errno(error, "cannot find sbx's own executable");
    vec_push(arena, own, text_copy(arena, path));
    for (uint32_t i = 0; i < _dyld_image_count(); i++) {
        const char *name = _dyld_get_image_name(i);
        if (name && realpath(name, path) && !strings_have(own, path))
            vec_push(arena, own, text_copy(arena, path));
    }
    return true;
}

bool seatbelt_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                     struct error *error)
{
    struct spec wrapped = *spec;
    strings own = {0};
    if (!check_spelling(plan, error) || !list_own_files(plan->arena, &own, error))
        return false;
    wrapped.wrapper = seatbelt_arguments(plan, &own, launch->proxy_port);
    strings_add(plan->arena, &wrapped.wrapper, own.items[0], WRAPPER_VERB);
    return launch_by_fork(&wrapped, launch, error);
}
