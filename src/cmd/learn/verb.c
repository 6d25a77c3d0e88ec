/* sbx learn: checks the arguments, and runs the search for the lines that a command needs. */
#include "cmd/learn/learn.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "plan/trust.h"
#include "policy/ini.h"

enum {
    LEARN_WRITE,
    LEARN_TIGHTEN
};

enum {
    EXIT_NO_POLICY = 1,
    EXIT_BY_SIGNAL = 128
};

static const struct run_option own_options[] = {
    [LEARN_WRITE] = {"write", 0, NULL, "merge the lines into sbx.ini"},
    [LEARN_TIGHTEN] = {"tighten", 0, NULL, "keep only the paths and hosts that the command used"},
    {0},
};

static bool check_arguments(const struct arguments *arguments, const struct run_options *options,
                            struct error *error)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && id != OPTION_POLICY && id != OPTION_STEP &&
            id != OPTION_SHELL && id != OPTION_STDIN && id != OPTION_ASK && id != OPTION_QUIET)
            error_add(error, false, "learn does not take --%s", arguments_option(id)->name);
    struct stat status;
    if (options->files[0] && stat(options->files[0], &status) == 0 && !S_ISREG(status.st_mode))
        error_add(error, false, "--stdin: every run reads %s again, so name a regular file",
                  options->files[0]);
    if (options->argv.count == 0)
        error_add(error, false, "no command; give one after --, as in `sbx learn -- make check`");
    return error->count == 0;
}

/* The lines are for the file that is read last, which is the one with the highest precedence. */
static bool choose_file(struct learner *learner, const struct policy_layers *layers)
{
    learner->file_exists = layers->files.count > 0;
    if (learner->file_exists) {
        learner->file = layers->files.items[layers->files.count - 1];
        return !learner->file.is_stream ||
               fail(learner->error,
                    "learn reads the policy for every run, so %s must be a regular file",
                    learner->file.path);
    }
    struct stat status;
    learner->file.path = path_join(learner->arena, layers->cwd, "sbx.ini");
    buffer_add(learner->arena, &learner->file.content, "", 0);
    return !learner->writes || lstat(learner->file.path, &status) < 0 ||
           fail(learner->error,
                "--write: sbx.ini exists, but this policy does not read it; add -p sbx.ini");
}

/* Tries an edit before anything runs. */
static bool check_editable(const struct learner *learner)
{
    policy_lines lines = {0};
    struct buffer edited;
    vec_push(learner->arena, &lines, (struct policy_line){KEY_READ, ".", ""});
    return policy_edit(learner->arena, learner->file.path, learner->file.content,
                       learner->arguments->request.step, &lines, &edited, learner->error);
}

/* The step need not exist yet, so it is left out if no file has it. */
static bool load(struct learner *learner, struct policy_layers *layers, struct policy *policy)
{
    struct policy_request request = learner->arguments->request;
    const char *step = request.step;
    const char *fault = step ? ini_step_name_fault(learner->arena, step) : NULL;
    if (fault)
        return fail(learner->error, "--step: %s", fault);
    request.step = NULL;
    if (step && !layers_load(learner->arena, &request, layers, learner->error))
        return false;
    for (size_t i = 0; step && i < layers->steps.count; i++)
        if (text_same_word(layers->steps.items[i], step))
            request.step = step;
    learner->step_is_new = step && !request.step;
    return trust_load(learner->arena, &request, false, layers, policy, learner->error);
}

static bool prepare(struct learner *learner, int null)
{
    struct arena *arena = learner->arena;
    struct run_options *options = &learner->options;
    struct policy_layers layers;
    struct policy policy;
    if (!arguments_for_run(arena, learner->arguments, options, learner->error) ||
        !check_arguments(learner->arguments, options, learner->error) ||
        !load(learner, &layers, &policy) || !choose_file(learner, &layers) ||
        !check_editable(learner) ||
        !runner_open(arena, all_features, &learner->runner, learner->error))
        return false;
    if (learner->step_is_new && options->notify)
        say("there is no step %s yet, so the lines are for a new one",
            learner->arguments->request.step);
    const char *how = options->ask;
    options->ask = NULL;
    options->streams[0] = null;
    options->streams[1] = options->streams[2] = -1;
    options->capture[STREAM_OUT] = options->capture[STREAM_ERR] = true;

    strings writable_dirs = writable_dirs_of(arena, &layers, &policy);
    struct error no_terminal = {0};
    if (ask_open(arena, how ? how : ASK_TERMINAL, &writable_dirs, &learner->asker,
                 how ? learner->error : &no_terminal))
        return true;
    ask_close(&learner->asker);
    return !how;
}

static int learn(struct learner *learner)
{
    enum trial_result result = search_add(learner);
    if (result == TRIAL_PASSED)
        result = search_minimize(learner);
    if (result == TRIAL_PASSED && learner->arguments->verb_values[LEARN_TIGHTEN])
        result = tighten(learner);
    if (learner->stop_signal) {
        say("stopped by signal %d; nothing was written", learner->stop_signal);
        return EXIT_BY_SIGNAL + learner->stop_signal;
    }
    if (result == TRIAL_REFUSED)
        return verbs_fail(&learner->last->outcome.error);
    if (result == TRIAL_STOP ||
        !(result == TRIAL_PASSED ? result_report_success : result_report_failure)(learner))
        return verbs_fail(learner->error);
    int status = verbs_finish();
    return status == 0 && result == TRIAL_FAILED ? EXIT_NO_POLICY : status;
}

static int learn_main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct arguments arguments;
    struct error error = {0};
    struct learner learner = {.arena = &arena, .arguments = &arguments, .error = &error};
    if (!arguments_parse(&arena, argc, argv, own_options, false, &arguments, &error))
        return verbs_fail(&error);
    if (arguments.values[OPTION_HELP])
        return help_print(&verb_learn, own_options, true);
    learner.writes = arguments.verb_values[LEARN_WRITE] != NULL;
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null < 0)
        error_add(&error, true, "cannot open /dev/null");
    int status = null >= 0 && prepare(&learner, null) ? learn(&learner) : verbs_fail(&error);
    ask_close(&learner.asker);
    trial_free(learner.last);
    if (learner.untightened != learner.last)
        trial_free(learner.untightened);
    return status;
}

const struct verb verb_learn = {"learn", learn_main, "[--write] [--tighten] [OPTION...] -- COMMAND",
                                "find the policy lines that a command needs"};
