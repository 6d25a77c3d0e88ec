/* The verbs open, stop and close; see verb.h. They run outside the sandbox. */
#include "cmd/session/verb.h"

#include "cmd/session/server.h"
#include "cmd/verbs.h"
#include "features/overlay/session_layers.h"

static bool check_open(const struct arguments *arguments, struct error *error)
{
    session_refuse_options("open", arguments,
                           1U << OPTION_POLICY | 1U << OPTION_ASK | 1U << OPTION_STEP |
                               1U << OPTION_QUIET | 1U << OPTION_VERBOSE,
                           error);
    if (arguments->words.count == 0)
        return fail(error, "session open needs a name, as in `sbx session open work`");
    if (arguments->words.count > 1)
        return fail(error,
                    "session open takes one name and no command, but \"%s\" follows; run "
                    "commands with `sbx session exec`",
                    arguments->words.items[1]);
    return error->count == 0;
}

int session_open(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_SESSION struct session session = NO_SESSION;
    struct arguments arguments;
    struct error error = {0};
    fields record = {0};
    if (!arguments_parse(&arena, argc, argv, server_options(), true, &arguments, &error))
        return verbs_fail(&error);
    if (arguments.values[OPTION_HELP])
        return session_help(argv[0], server_options());
    if (!check_open(&arguments, &error) || !server_describe(&arena, argv, &record, &error) ||
        !session_create(&arena, arguments.words.items[0], &session, &error))
        return verbs_fail(&error);
    bool started = server_start(&session, &record, arguments.values[OPTION_QUIET], &error);
    session_print_notes(&session);
    if (started && arguments.verb_values[OPEN_JSON])
        session_print_state(&session, "running");
    if (started)
        return verbs_finish();
    session_remove(&session, &error);
    return verbs_fail(&error);
}

static bool stop(struct session *session, struct error *error)
{
    bool stopped = session_stop(session, error);
    session_print_notes(session);
    return stopped;
}

bool session_stop_verb(struct session *session, const struct arguments *arguments,
                       struct error *error)
{
    return session_lock(session, error) && stop(session, error) &&
           (!arguments->verb_values[VALUE_JSON] || session_print_state(session, "stopped"));
}

static bool check_applied(const struct session *session, struct error *error)
{
    size_t count = 0;
    if (!overlay_state_count_changes(session_overlay_state(session), &count, error))
        return fail(error, "to close the session all the same, pass --discard");
    return count == 0 ||
           fail(error,
                "the session \"%s\" has %zu unapplied change%s; see `sbx session diff %s`, then "
                "apply, or close with --discard",
                session->name, count, count == 1 ? "" : "s", session->name);
}

bool session_close(struct session *session, const struct arguments *arguments, struct error *error)
{
    /* Check before stopping, so that a refusal leaves the session running. Check again afterwards,
     * since a process may have written a file in between. */
    bool discard = arguments->verb_values[CLOSE_DISCARD] != NULL;
    return session_lock(session, error) && (discard || check_applied(session, error)) &&
           stop(session, error) && (discard || check_applied(session, error)) &&
           session_remove(session, error) &&
           (!arguments->verb_values[VALUE_JSON] || session_print_state(session, "closed"));
}
