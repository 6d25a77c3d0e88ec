/* sbx session: picks its verb, and reads what they share; see verb.h. */
#include "cmd/session/verb.h"

#include "cmd/verbs.h"
#include "policy/value.h"

#include <stdio.h>

static const struct verb verbs[] = {
    {"open", session_open, "NAME [OPTION...]", "start a sandbox that stays; it takes any policy"},
    {"exec", session_exec, "NAME [OPTION...] -- COMMAND [ARG...]",
     "run in it, with a run's streams and report, -C, -e and tighter limits"},
    {"list", session_list, "[--json]", "show the sessions"},
    {"ps", session_ps, "NAME [--json]", "show its processes"},
    {"stats", session_stats, "NAME [--json]", "show what it uses"},
    {"kill", session_kill, "NAME [PID]", "end a process and its descendants, or all of them"},
    {"stop", session_stop_verb, "NAME",
     "end its sandbox but keep its overlays; exec starts it again"},
    {"diff", session_diff, "NAME [PATH...]", "print the changes to its overlays"},
    {"apply", session_apply, "NAME [--force] [--atomic] [PATH...]",
     "make those changes on the host"},
    {"close", session_close, "NAME [--discard]", "end it, and remove all that it kept"},
    {0},
};

int session_help(const char *name, const struct run_option *own)
{
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (!name || text_equal(name, verb->name))
            printf("%s sbx session %s %s\n           %s\n",
                   name || verb == verbs ? "usage:" : "      ", verb->name, verb->usage,
                   verb->help);
    for (bool first = true; own && own->name; own++, first = false)
        printf("%s  %s--%s %s\n           %s\n", first ? "\nOptions:\n" : "",
               own->letter ? (const char[]){'-', own->letter, ',', ' ', '\0'} : "    ", own->name,
               own->placeholder ? own->placeholder : "", own->help);
    puts("\nSee sbx-session(1).");
    return verbs_finish();
}

void session_refuse_options(const char *verb, const struct arguments *arguments, unsigned allowed,
                            struct error *error)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && !(allowed >> id & 1))
            error_add(error, false, "session %s does not take --%s%s", verb,
                      arguments_option(id)->name,
                      id == OPTION_ARTIFACTS
                          ? "; fetch a file with `sbx session exec NAME --stdout FILE -- cat PATH`"
                          : "");
}

int session_read(struct arena *arena, int argc, char **argv, const struct run_option *own,
                 size_t most, struct arguments *arguments, struct session *session)
{
    struct error error = {0};
    if (!arguments_parse(arena, argc, argv, own, true, arguments, &error))
        return verbs_refuse(&error);
    if (arguments->values[OPTION_HELP])
        return session_help(argv[0], own);
    session_refuse_options(argv[0], arguments, 1U << OPTION_QUIET, &error);
    vec_each (override, &arguments->request.overrides)
        error_add(&error, false, "session %s does not take %s", argv[0], override->name);
    if (arguments->words.count > most)
        error_add(&error, false, "session %s does not take \"%s\"; see `sbx session --help`",
                  argv[0], arguments->words.items[most]);
    if (most > 0 && arguments->words.count == 0)
        error_add(&error, false, "session %s needs a name; `sbx session list` shows them", argv[0]);
    if (most > 0 && error.count == 0)
        session_find(arena, arguments->words.items[0], session, &error);
    return error.count ? verbs_refuse(&error) : -1;
}

int verb_session(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    const char *word = argc > 1 ? argv[1] : "";
    strings names = {0};
    if (text_equal(word, "--help") || text_equal(word, "-h"))
        return session_help(NULL, NULL);
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (text_equal(word, verb->name))
            return verb->main(argc - 1, argv + 1);
        vec_push(&arena, &names, verb->name);
    }
    if (argc > 1)
        say("\"%s\" is not a verb of session%s", word, value_suggestion(&arena, word, &names));
    say("session needs one of %s; see `sbx session --help`", text_join(&arena, &names, ", "));
    return EXIT_SBX_FAILED;
}
