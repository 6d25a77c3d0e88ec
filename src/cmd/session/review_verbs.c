/* The verbs diff and apply; see verb.h. They run outside the sandbox. */
#include "cmd/session/verb.h"

#include "cmd/session/checkpoint_dir.h"
#include "features/overlay/checkpoints.h"
#include "features/overlay/review.h"

#include <unistd.h>

bool session_diff(struct session *session, const struct arguments *arguments, struct error *error)
{
    const char *label = arguments->verb_values[DIFF_SINCE];
    struct checkpoint since = {0};
    if (label && !checkpoint_find(session, label, &since, error))
        return false;
    if (overlay_state_has_killed_revert(session_overlay_state(session))) {
        if (!session_lock(session, error)) /* which finishes the revert */
            return false;
        session_unlock(session);
    }
    struct diff_request request = {.paths = session_operands(arguments),
                                   .stat = arguments->verb_values[DIFF_STAT] != NULL,
                                   .json = arguments->verb_values[DIFF_JSON] != NULL,
                                   .exclude_ignored =
                                       arguments->verb_values[DIFF_EXCLUDE_IGNORED] != NULL,
                                   .since = since.state_dir};
    return overlay_state_diff(session_overlay_state(session), &request, STDOUT_FILENO, error);
}

bool session_apply(struct session *session, const struct arguments *arguments, struct error *error)
{
    struct apply_request request = {.paths = session_operands(arguments),
                                    .force = arguments->verb_values[APPLY_FORCE] != NULL,
                                    .atomic = arguments->verb_values[APPLY_ATOMIC] != NULL,
                                    .merge = arguments->verb_values[APPLY_MERGE] != NULL,
                                    .dry_run = arguments->verb_values[APPLY_DRY_RUN] != NULL,
                                    .json = arguments->verb_values[APPLY_JSON] != NULL,
                                    .out = STDOUT_FILENO};
    const char *state_dir = session_overlay_state(session);
    struct apply_result result = {0};
    bool whole = session_lock(session, error) &&
                 overlay_state_check_request(state_dir, &request, error) &&
                 (request.dry_run || session_stop_verb(session, &(struct arguments){0}, error)) &&
                 overlay_state_apply(session->arena, state_dir, &request, &result, error);
    if (result.rescued_in)
        say("the old versions of the files that an interrupted apply replaced are in %s",
            result.rescued_in);
    if (!arguments->values[OPTION_QUIET] && !request.dry_run && (whole || result.applied > 0))
        say("applied %zu change%s", result.applied, result.applied == 1 ? "" : "s");
    return whole;
}
