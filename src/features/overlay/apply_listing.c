/* Lists what apply did with each change, or would do, as text or as JSON; see sbx-session(1). Runs
 * in the child of owner_run. */
#include "features/overlay/apply.h"

static const char *result_of(const struct step *step)
{
    return step->state == STEP_REFUSED ? "refused"
           : step->state != STEP_DONE  ? "held_back"
           : step->merged              ? "merged"
                                       : "applied";
}

static void add_line(struct arena *arena, struct buffer *text, const char *name,
                     const struct step *step)
{
    const struct change *change = step->change;
    const char *verb = step->state == STEP_REFUSED ? "refuse"
                       : step->state != STEP_DONE  ? "hold back"
                       : step->merged              ? "merge"
                       : !change->before.mode      ? "add"
                       : change->after.mode        ? "modify"
                                                   : "delete";
    buffer_format(arena, text, "%s %s%s%s\n", verb, patch_name(arena, "", *name ? name : "."),
                  step->reason ? ": " : "", step->reason ? step->reason : "");
}

bool listing_write(struct arena *arena, const struct apply_request *request,
                   const layer_list *layers, const layer_plans *plans, const strings *saved_in)
{
    const char *directory = layers_common_directory(arena, layers);
    json_t *changes = json_array();
    json_auto_t *object = changes_json(directory, changes);
    struct buffer text = {0};
    vec_each (plan, plans)
        vec_each (step, &plan->steps) {
            const char *name = path_join_relative(arena, path_rest(plan->layer->tree, directory),
                                                  step->change->path);
            if (!request->json) {
                add_line(arena, &text, name, step);
                continue;
            }
            json_t *entry = change_json(arena, name, step->change);
            json_object_set_new(entry, "result", json_string(result_of(step)));
            json_object_set_new(entry, "reason", json_text(step->reason));
            json_array_append_new(changes, entry);
        }
    json_object_set_new(object, "dry_run", json_boolean(request->dry_run));
    json_object_set_new(object, "saved_in", json_texts(saved_in));
    if (request->json)
        buffer_format(arena, &text, "%s", json_line(arena, object));
    return signal(SIGPIPE, SIG_IGN) != SIG_ERR &&
           (patch_write(request->out, &text) || errno == EPIPE);
}
