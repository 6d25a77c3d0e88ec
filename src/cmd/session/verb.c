/* sbx session: selects a verb, parses its command line and prints its JSON; see verb.h. */
#include "cmd/session/verb.h"

#include "cmd/verbs.h"
#include "policy/value.h"

#include <stdio.h>

enum {
    JSON_VERSION = 1
};

static const struct run_option json_options[] = {{"json", 0, NULL, "print one JSON object"}, {0}};
static const struct run_option diff_options[] = {
    [DIFF_STAT] = {"stat", 0, NULL, "count each file's changed lines, and print no patch"},
    [DIFF_JSON] = {"json", 0, NULL, "print one JSON object"},
    [DIFF_EXCLUDE_IGNORED] = {"exclude-ignored", 0, NULL, "leave out what git ignores"},
    [DIFF_SINCE] = {"since", 0, "LABEL", "compare with a checkpoint instead of the host's files"},
    {0}};
static const struct run_option apply_options[] = {
    [APPLY_FORCE] = {"force", 0, NULL, "also replace what changed on the host meanwhile"},
    [APPLY_ATOMIC] = {"atomic", 0, NULL, "change nothing if any change is refused"},
    [APPLY_MERGE] = {"merge", 0, NULL, "merge the tracked text files that both sides changed"},
    [APPLY_DRY_RUN] = {"dry-run", 0, NULL, "list what would become of each change, and make none"},
    [APPLY_JSON] = {"json", 0, NULL, "list what became of each change, as one JSON object"},
    {0}};
static const struct run_option checkpoint_options[] = {
    [VALUE_JSON] = {"json", 0, NULL, "print one JSON object"},
    [CHECKPOINT_REMOVE] = {"remove", 0, NULL, "remove the checkpoint instead"},
    {0}};
static const struct run_option logs_options[] = {
    [VALUE_JSON] = {"json", 0, NULL, "print one JSON object"},
    [LOGS_FOLLOW] = {"follow", 'f', NULL, "go on printing until the job ends"},
    [LOGS_OFFSET] = {"offset", 0, "N", "skip the first N bytes that the job wrote"},
    {0}};
static const struct run_option kill_options[] = {
    [VALUE_JSON] = {"json", 0, NULL, "print one JSON object"},
    [KILL_SIGNAL] = {"signal", 0, "SIG", "only send this signal, and do not wait"},
    {0}};
static const struct run_option close_options[] = {
    [VALUE_JSON] = {"json", 0, NULL, "print one JSON object"},
    [CLOSE_DISCARD] = {"discard", 0, NULL, "throw away the changes that were not applied"},
    {0}};

static const struct session_verb {
    const char *name;
    const char *usage;
    const char *help;
    session_verb_fn *act;
    size_t max_words;
    const struct run_option *options;
    int (*main)(int argc, char **argv);        /* instead of the three members above */
    __typeof__(session_wait) *act_with_status; /* instead of `act` */
} verbs[] = {
    {"open", "NAME [OPTION...]", "start a sandbox that stays; it takes any policy",
     .main = session_open},
    {"exec", "NAME [OPTION...] -- COMMAND [ARG...]",
     "run in it, with a run's streams and report, -C, -e and tighter limits", .main = session_exec},
    {"list", "[--json]", "show the sessions", session_list, 0, .options = json_options},
    {"ps", "NAME [--json]", "show its processes", session_ps, 1, .options = json_options},
    {"stats", "NAME [--json]", "show what it uses", session_stats, 1, .options = json_options},
    {"jobs", "NAME [--json]", "show the jobs that exec --detach started", session_jobs, 1,
     .options = json_options},
    {"logs", "NAME JOB [OPTION...]", "print a job's output", session_logs, 2,
     .options = logs_options},
    {"wait", "NAME JOB [--json]", "wait until a job has ended, and exit with its status",
     .max_words = 2, .options = json_options, .act_with_status = session_wait},
    {"kill", "NAME [PID|JOB] [--signal SIG] [--json]",
     "end a process and its descendants, or all of them", session_kill, 2, .options = kill_options},
    {"allow", "NAME [--json] HOST...", "let its commands reach more hosts", session_allow, SIZE_MAX,
     .options = json_options},
    {"publish", "NAME [--json] [HOSTPORT:]PORT", "let the host reach one more of its ports",
     session_publish, 2, .options = json_options},
    {"stop", "NAME [--json]", "end its sandbox but keep its overlays; exec starts it again",
     session_stop_verb, 1, .options = json_options},
    {"diff", "NAME [OPTION...] [PATH...]", "print the changes to its overlays", session_diff,
     SIZE_MAX, .options = diff_options},
    {"apply", "NAME [OPTION...] [PATH...]", "make those changes on the host", session_apply,
     SIZE_MAX, .options = apply_options},
    {"revert", "NAME [--json] PATH...", "drop its changes to those paths", session_revert, SIZE_MAX,
     .options = json_options},
    {"checkpoint", "NAME LABEL [--remove] [--json]", "record the state of its overlays",
     session_checkpoint, 2, .options = checkpoint_options},
    {"checkpoints", "NAME [--json]", "show its checkpoints", session_checkpoints, 1,
     .options = json_options},
    {"restore", "NAME LABEL [--json]", "stop it, and return its overlays to a checkpoint",
     session_restore, 2, .options = json_options},
    {"fork", "NAME NEW [LABEL] [--json]", "open a copy of it, or of one of its checkpoints",
     session_fork, 3, .options = json_options},
    {"close", "NAME [--discard] [--json]", "end it, and remove all that it kept", session_close, 1,
     .options = close_options},
    {0},
};

int session_help(const char *name, const struct run_option *own)
{
    for (const struct session_verb *verb = verbs; verb->name; verb++)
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

bool session_print_json(struct arena *arena, json_t *members)
{
    json_auto_t *object = json_pack("{s:i}", "version", JSON_VERSION);
    json_object_update_new(object, members);
    fputs(json_line(arena, object), stdout);
    return true;
}

bool session_print_state(const struct session *session, const char *state)
{
    return session_print_json(session->arena,
                              json_pack("{s:s, s:s}", "name", session->name, "state", state));
}

void session_refuse_options(const char *verb, const struct arguments *arguments, unsigned allowed,
                            struct error *error)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && !(allowed >> id & 1))
            error_add(error, false, "session %s does not take --%s", verb,
                      arguments_option(id)->name);
}

static int run_verb(struct arena *arena, const struct session_verb *verb, int argc, char **argv)
{
    AUTO_SESSION struct session session = NO_SESSION;
    struct arguments arguments;
    struct error error = {0};
    const strings *words = &arguments.words;
    session.arena = arena;
    if (!arguments_parse(arena, argc, argv, verb->options, true, &arguments, &error))
        return verbs_fail(&error);
    if (arguments.values[OPTION_HELP])
        return session_help(verb->name, verb->options);
    session_refuse_options(verb->name, &arguments, 1U << OPTION_QUIET, &error);
    vec_each (override, &arguments.request.overrides)
        error_add(&error, false, "session %s does not take %s", verb->name, override->name);
    if (words->count > verb->max_words)
        error_add(&error, false, "session %s does not take \"%s\"; see `sbx session --help`",
                  verb->name, words->items[verb->max_words]);
    if (verb->max_words > 0 && words->count == 0)
        error_add(&error, false, "session %s needs a name; `sbx session list` shows them",
                  verb->name);
    if (verb->max_words > 0 && error.count == 0)
        session_find(arena, words->items[0], &session, &error);
    int status = 0;
    if (error.count > 0 ||
        !(verb->act ? verb->act(&session, &arguments, &error)
                    : verb->act_with_status(&session, &arguments, &status, &error)))
        return verbs_fail(&error);
    return verbs_finish() == 0 ? status : EXIT_SBX_FAILED;
}

int verb_session(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    const char *word = argc > 1 ? argv[1] : "";
    strings names = {0};
    if (text_equal(word, "--help") || text_equal(word, "-h"))
        return session_help(NULL, NULL);
    for (const struct session_verb *verb = verbs; verb->name; verb++) {
        if (text_equal(word, verb->name))
            return verb->main ? verb->main(argc - 1, argv + 1)
                              : run_verb(&arena, verb, argc - 1, argv + 1);
        vec_push(&arena, &names, verb->name);
    }
    if (argc > 1)
        say("\"%s\" is not a verb of session%s", word, value_suggestion(&arena, word, &names));
    say("session needs one of %s; see `sbx session --help`", text_join(&arena, &names, ", "));
    return EXIT_SBX_FAILED;
}
