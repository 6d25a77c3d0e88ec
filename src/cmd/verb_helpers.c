/* What the verbs share; see verbs.h. */
#include "cmd/verbs.h"

#include <stdio.h>

const struct verb *verbs_find(const struct verb *const *verbs, const char *name)
{
    while (*verbs && !text_equal((*verbs)->name, name))
        verbs++;
    return *verbs;
}

int verbs_fail(const struct error *error)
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
    return verbs_fail(&error);
}

static void refuse_shared_options(const char *verb, const struct arguments *arguments,
                                  struct error *error)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && id != OPTION_QUIET)
            error_add(error, false, "%s does not take --%s", verb, arguments_option(id)->name);
    vec_each (override, &arguments->request.overrides)
        error_add(error, false, "%s does not take %s", verb, override->name);
}

int verbs_run(const struct verb *verb, int argc, char **argv)
{
    if (verb->main)
        return verb->main(argc, argv);
    const struct parsed_verb *parsed = (const struct parsed_verb *)verb;
    AUTO_ARENA struct arena arena = {0};
    struct arguments arguments;
    struct error error = {0};
    if (!arguments_parse(&arena, argc, argv, parsed->options, true, &arguments, &error))
        return verbs_fail(&error);
    if (arguments.values[OPTION_HELP])
        return help_print(verb, parsed->options, parsed->takes_policy);
    if (!parsed->takes_policy)
        refuse_shared_options(verb->name, &arguments, &error);
    if (error.count > 0 || !parsed->act(&arena, &arguments, &error))
        return verbs_fail(&error);
    return verbs_finish();
}
