/* Adapts a run under the preset `ci` to the step that it runs in; see ci_job.h. */
#include "cmd/ci_job.h"

#include "base/path.h"
#include "policy/ci_runner_paths.h"

#include <fnmatch.h>
#include <stdlib.h>

static bool uses_preset(const struct policy_layers *layers)
{
    vec_each (item, &layers->stack)
        if ((*item)->origin.kind == FROM_PRESET && text_equal((*item)->origin.name, CI_PRESET))
            return true;
    return false;
}

static bool is_interpreter(const char *program)
{
    static const char *const names[] = {"bash", "sh",   "dash", "zsh", "python*",
                                        "node", "perl", "ruby", "pwsh"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (fnmatch(names[i], path_name(program), 0) == 0)
            return true;
    return false;
}

/* For `shell: sbx -p ci -- bash {0}`, GitHub's runner writes the step's script in $RUNNER_TEMP,
 * which is hidden. Returns that file if the command is an interpreter, its options and the file. */
static const char *step_script(struct arena *arena, const strings *words)
{
    const char *temporary = getenv("RUNNER_TEMP");
    if (!temporary || temporary[0] != '/' || words->count < 2 || !is_interpreter(words->items[0]))
        return NULL;
    for (size_t i = 1; i + 1 < words->count; i++)
        if (words->items[i][0] != '-' && fnmatch("-*o", words->items[i - 1], 0) != 0)
            return NULL; /* neither an option, nor the word after -o as in `-eo pipefail` */
    const char *path = words->items[words->count - 1];
    struct stat status;
    bool is_script = path[0] == '/' && path_lstat(arena, path, &status) &&
                     S_ISREG(status.st_mode) &&
                     text_equal(path_resolve(arena, "/", path_parent(arena, path)).path,
                                path_resolve(arena, "/", temporary).path);
    return is_script ? path : NULL;
}

bool ci_job_prepare(struct arena *arena, const struct arguments *arguments,
                    struct policy_layers *layers, struct policy *policy, struct ci_job *job,
                    struct error *error)
{
    struct policy_request added = {0};
    bool preset = uses_preset(layers);
    if (!preset && arguments->github_outputs.count == 0)
        return true;
    const char *script = preset ? step_script(arena, &arguments->words) : NULL;
    if (script)
        vec_push(arena, &added.overrides, (struct override){KEY_READ, script, "the step's script"});
    size_t first = layers->stack.count;
    if (!github_files_create(arena, policy, &arguments->github_outputs, job, &added, error) ||
        !layers_add(arena, &added, layers, error))
        return false;
    for (size_t i = first; i < layers->stack.count; i++) /* even with `readonly = yes` */
        layers->stack.items[i]->writable = layers->stack.items[i]->key == KEY_WRITE;
    policy_merge(arena, layers, 0, 0, policy);
    return true;
}
