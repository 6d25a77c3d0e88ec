/* Where sbx keeps its own files; see sbx_state_dirs.h. */
#include "plan/sbx_state_dirs.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *state_default_directory(struct arena *arena, const struct policy_layers *layers,
                                    enum state_kind kind)
{
    return layers->home ? path_join(arena, layers->home,
                                    kind == STATE_CACHE ? ".cache/sbx" : ".local/state/sbx")
                        : NULL;
}

const char *state_directory(struct arena *arena, const struct policy_layers *layers,
                            enum state_kind kind)
{
    const char *base = getenv(kind == STATE_CACHE ? "XDG_CACHE_HOME" : "XDG_STATE_HOME");
    return base && base[0] == '/' ? path_join(arena, base, "sbx")
                                  : state_default_directory(arena, layers, kind);
}

const char *state_name(struct arena *arena, const char *text)
{
    char digest[DIGEST_SIZE];
    system_digest(text, strlen(text), digest);
    return text_slice(arena, digest, 32);
}

const char *state_projects(struct arena *arena, const struct policy_layers *layers)
{
    const char *cache = state_directory(arena, layers, STATE_CACHE);
    return cache ? path_join(arena, cache, "projects-1") : NULL;
}

const char *state_package_cache(struct arena *arena, const struct policy_layers *layers)
{
    const char *cache = state_directory(arena, layers, STATE_CACHE);
    return cache ? path_join(arena, path_resolve(arena, "/", cache).path, STATE_PACKAGE_CACHE)
                 : NULL;
}

const char *state_discarded(struct arena *arena, const struct policy_layers *layers)
{
    const char *records = state_directory(arena, layers, STATE_RECORDS);
    return records ? path_join(arena, records, "discarded-1") : NULL;
}

const char *state_project(struct arena *arena, const struct policy_layers *layers)
{
    const char *projects = state_projects(arena, layers);
    return projects ? path_join(arena, projects, state_name(arena, layers->project)) : NULL;
}

const char *state_project_cache(struct arena *arena, const struct policy_layers *layers,
                                const char *path)
{
    const char *project = state_project(arena, layers);
    return project ? path_join(arena, project, state_name(arena, path)) : NULL;
}

const char *state_project_listings(struct arena *arena, const struct policy_layers *layers)
{
    const char *cache = state_directory(arena, layers, STATE_CACHE);
    return cache
               ? text_format(arena, "%s/listings-1/%s-", cache, state_name(arena, layers->project))
               : NULL;
}

bool state_label_project(struct arena *arena, const struct policy_layers *layers,
                         struct error *error)
{
    const char *label = path_join(arena, state_project(arena, layers), "project");
    return access(label, F_OK) == 0 ||
           io_replace_file(label, layers->project, strlen(layers->project), S_IRUSR | S_IWUSR) ||
           fail_errno(error, "cannot write %s", label);
}
