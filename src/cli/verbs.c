/* The table of verbs, and what they share; see verbs.h. */
#include "cli/verbs.h"

#include "batch/verb.h"
#include "cli/doctor.h"
#include "cli/project.h"
#include "compat/verbs.h"
#include "session/verb.h"

#include <stdio.h>

static const struct verb verbs[] = {
    {"run", verb_run, "[OPTION...] [--] COMMAND [ARG...]", "run a command in a sandbox"},
    {"explain", verb_explain, "[OPTION...] [PATH...]", "show the resolved policy; run nothing"},
    {"check", verb_check, "[FILE...]", "validate policy files"},
    {"init", verb_init, "[PRESET...]", "write a commented sbx.ini that needs no trust"},
    {"cache", verb_cache, "list|clear [--all|PROJECT]", "show or remove what is kept between runs"},
    {"completion", verb_completion, "bash|zsh", "print a shell's completion script"},
    {"trust", verb_trust, "[--revoke|--list] [FILE]", "approve a checked-in policy"},
    {"doctor", verb_doctor, "[--json]", "show what this machine can enforce"},
    {"batch", verb_batch, "[OPTION...] [FILE]", "run many jobs: JSON Lines in, reports out"},
    {"session", verb_session, "open|exec|list|ps|stats|kill|stop|diff|apply|close ...",
     "keep a sandbox, and run commands in it"},
    {"isolate", verb_isolate, "--init|--run|--cleanup ...", "take isolate's command line"},
    {"libsandbox", verb_libsandbox, "PATH ... -- COMMAND", "take libsandbox's command line"},
    {0},
};

const struct verb *verbs_all(void)
{
    return verbs;
}

const struct verb *verbs_find(const char *name)
{
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (text_equal(verb->name, name))
            return verb;
    return NULL;
}

int verbs_refuse(const struct error *error)
{
    error_print(error);
    return EXIT_SBX_FAILED;
}

int verbs_finish(void)
{
    struct error error = {0};
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    error_add(&error, true, "cannot write to standard output");
    return verbs_refuse(&error);
}

int verbs_read_plain(struct arena *arena, int argc, char **argv, const struct run_option *own,
                     struct arguments *arguments)
{
    struct error error = {0};
    if (!arguments_parse(arena, argc, argv, own, true, arguments, &error))
        return verbs_refuse(&error);
    if (arguments->values[OPTION_HELP])
        return help_print(argv[0], own, false);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && id != OPTION_QUIET)
            error_add(&error, false, "%s does not take --%s", argv[0], arguments_option(id)->name);
    vec_each (override, &arguments->request.overrides)
        error_add(&error, false, "%s does not take %s", argv[0], override->name);
    return error.count ? verbs_refuse(&error) : -1;
}
