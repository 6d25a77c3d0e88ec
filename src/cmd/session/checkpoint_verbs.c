/* The verbs checkpoint, checkpoints, restore, fork and revert; see verb.h. They run outside the
 * sandbox. */
#include "cmd/session/verb.h"

#include "cmd/session/checkpoint_dir.h"
#include "cmd/session/network.h"
#include "cmd/session/server.h"
#include "features/overlay/checkpoints.h"
#include "run/report.h"

#include <stdio.h>

static bool needs_second_word(const struct arguments *arguments, const char *verb, const char *what,
                              const char *example, struct error *error)
{
    return arguments->words.count > 1 ||
           fail(error, "session %s needs %s, as in `sbx session %s %s %s`", verb, what, verb,
                arguments->words.items[0], example);
}

/* Takes the reference to `members`. */
static bool print_result(const struct session *session, const struct arguments *arguments,
                         json_t *members)
{
    json_auto_t *owned = members;
    return !arguments->verb_values[VALUE_JSON] ||
           session_print_json(session->arena, json_incref(owned));
}

static void warn_if_changed(const char *changed, const char *copy)
{
    if (changed)
        say("warning: a process changed %s while the %s was being made, so that may mix older and "
            "newer files; for an exact one, first end the process",
            changed, copy);
}

static json_t *describe(const struct checkpoint *checkpoint)
{
    return json_pack("{s:o, s:o, s:b}", "label", json_text(checkpoint->label), "created_at",
                     checkpoint->created_at ? report_time(checkpoint->created_at) : json_null(),
                     "consistent", !checkpoint->changed);
}

bool session_checkpoint(struct session *session, const struct arguments *arguments,
                        struct error *error)
{
    struct checkpoint made;
    if (!needs_second_word(arguments, "checkpoint", "a label", "before-tests", error) ||
        !session_lock(session, error))
        return false;
    const char *label = arguments->words.items[1];
    if (arguments->verb_values[CHECKPOINT_REMOVE])
        return checkpoint_remove(session, label, error) &&
               print_result(session, arguments, json_pack("{s:s}", "label", label));
    if (!checkpoint_create(session, label, &made, error))
        return false;
    warn_if_changed(made.changed, "checkpoint");
    return print_result(session, arguments, describe(&made));
}

bool session_checkpoints(struct session *session, const struct arguments *arguments,
                         struct error *error)
{
    checkpoint_list all;
    if (!checkpoint_read_all(session, &all, error))
        return false;
    json_t *list = json_array();
    vec_each (checkpoint, &all) {
        json_t *one = describe(checkpoint);
        const char *created = json_string_value(json_object_get(one, "created_at"));
        if (!arguments->verb_values[VALUE_JSON])
            printf("%s%-24s %s\n",
                   checkpoint == all.items ? "LABEL                    CREATED\n" : "",
                   text_printable(session->arena, checkpoint->label), created ? created : "-");
        json_array_append_new(list, one);
    }
    return print_result(session, arguments, json_pack("{s:o}", "checkpoints", list));
}

bool session_restore(struct session *session, const struct arguments *arguments,
                     struct error *error)
{
    struct checkpoint checkpoint;
    if (!needs_second_word(arguments, "restore", "a checkpoint's label", "before-tests", error) ||
        !session_lock(session, error) ||
        !checkpoint_find(session, arguments->words.items[1], &checkpoint, error))
        return false;
    bool restored = checkpoint_restore(session, &checkpoint, error);
    session_print_notes(session);
    return restored && print_result(session, arguments, describe(&checkpoint));
}

/* The fork exists once its record does, so that is written last. */
static bool make_fork(const struct session *session, const struct checkpoint *from,
                      struct session *forked, const char **changed, struct error *error)
{
    fields parent;
    fields record = {0};
    if (!session_read_record(session, &parent, error))
        return false;
    if (fields_get(&parent, "stream", NULL))
        return fail(error, "the session's policy came from a stream, which a fork cannot read "
                           "again; open the session with a policy in a file");
    fields_add_number(session->arena, &record, "opened_at", clock_read(CLOCK_REALTIME));
    vec_each (field, &parent)
        if (!text_equal(field->name, "version") && !text_equal(field->name, "opened_at"))
            vec_push(session->arena, &record, *field);
    return session_network_inherit(session, forked, error) &&
           checkpoint_fork(session, from, forked, changed, error) &&
           session_write_record(forked, &record, error);
}

/* A fork that cannot start, as when its parent has a published port, still has its files. */
static bool start_fork(struct session *forked, bool quiet)
{
    struct error cause = {0};
    fields record;
    bool started = session_read_record(forked, &record, &cause) &&
                   server_start(forked, &record, quiet, &cause);
    session_print_notes(forked);
    if (!started) {
        error_print(&cause);
        say("warning: \"%s\" has its files, but is stopped; the next exec tries to start it",
            forked->name);
    }
    return started;
}

bool session_fork(struct session *session, const struct arguments *arguments, struct error *error)
{
    AUTO_SESSION struct session forked = NO_SESSION;
    const char *label = arguments->words.count > 2 ? arguments->words.items[2] : NULL;
    const char *changed = NULL;
    struct checkpoint from;
    if (!needs_second_word(arguments, "fork", "a name for the new session", "second-try", error) ||
        !session_lock(session, error) ||
        (label && !checkpoint_find(session, label, &from, error)) ||
        !session_create(session->arena, arguments->words.items[1], &forked, error))
        return false;
    if (!make_fork(session, label ? &from : NULL, &forked, &changed, error)) {
        session_remove(&forked, error);
        return false;
    }
    session_unlock(session);
    warn_if_changed(changed, "fork");
    bool running = start_fork(&forked, arguments->values[OPTION_QUIET]);
    return print_result(session, arguments,
                        json_pack("{s:s, s:s, s:s, s:s?, s:b}", "name", forked.name, "state",
                                  running ? "running" : "stopped", "parent", session->name, "label",
                                  label, "consistent", !changed && !(label && from.changed)));
}

bool session_revert(struct session *session, const struct arguments *arguments, struct error *error)
{
    if (!needs_second_word(arguments, "revert", "the paths whose changes to drop", "src", error))
        return false;
    const strings paths = session_operands(arguments);
    const char *state_dir = session_overlay_state(session);
    bool needed = false;
    size_t count = 0;
    bool whole = session_lock(session, error) &&
                 overlay_state_check_revert(state_dir, &paths, &needed, error) &&
                 (!needed || (session_stop(session, error) &&
                              overlay_state_revert(state_dir, &paths, &count, error)));
    session_print_notes(session);
    if (!arguments->values[OPTION_QUIET] && (whole || count > 0))
        say("reverted %zu change%s", count, count == 1 ? "" : "s");
    return whole &&
           print_result(session, arguments, json_pack("{s:I}", "reverted", (json_int_t)count));
}
