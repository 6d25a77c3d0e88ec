/* Loads the batch's policy again for one job's step; see job_step.h. */
#include "cmd/batch/job_step.h"

#include "plan/trust.h"

bool job_step_load(struct arena *arena, struct policy_request request,
                   const struct policy_layers *batch_layers, const char *step,
                   struct policy_layers *layers, struct error *error)
{
    struct policy unused;
    vec_each (file, &batch_layers->files)
        if (file->is_stream)
            return fail(error, "step: %s can be read only once; give --step to the whole batch",
                        file->path);
    request.overrides.capacity = request.overrides.count; /* so that it is copied to grow */
    vec_each (item, &batch_layers->stack)
        if ((*item)->origin.kind == FROM_FLAG && text_equal((*item)->origin.name, "--pin"))
            vec_push(arena, &request.overrides,
                     (struct override){(*item)->key, (*item)->text, "--pin"});
    request.step = step;
    if (!trust_load(arena, &request, false, layers, &unused, error))
        return false;
    layers->job_writable_dirs = batch_layers->job_writable_dirs;
    layers->jobs_began = batch_layers->jobs_began;
    vec_each (file, &layers->files) {
        struct resolved found = path_resolve(arena, "/", file->path);
        if (!writable_dirs_check_unmodified(layers, &found, error))
            return false;
    }
    return true;
}
