/* sbx run: one command under one policy. */
#include "run/run.h"

#include "backend/backend.h"
#include "cmd/ci_job.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "features/packages/package_cache.h"
#include "plan/trust.h"
#include "policy/value.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void check_command(struct arena *arena, const struct arguments *arguments,
                          const struct run_options *options, const struct verb *const *verbs,
                          struct error *error)
{
    if (options->argv.count == 0 && !arguments->values[OPTION_DRY_RUN])
        error_add(error, false,
                  "no command; give one after --, as in `sbx -- make`, or see `sbx --help`");
    if (arguments->values[OPTION_FORMAT] && !arguments->values[OPTION_DRY_RUN])
        error_add(error, false, "--format is for explain and --dry-run");
    if (!verbs || arguments->separated || arguments->words.count == 0 ||
        arguments->values[OPTION_SHELL])
        return;
    const char *first = arguments->words.items[0];
    strings names = {0};
    for (const struct verb *const *verb = verbs; *verb; verb++)
        vec_push(arena, &names, (*verb)->name);
    if (strings_have(&names, first))
        error_add(error, false, "a verb goes before the options: `sbx %s OPTION...`", first);
    else
        error_add(error, false, "\"%s\" is not a verb%s; to run it, write `sbx -- %s%s`", first,
                  value_suggestion(arena, first, &names), text_shell_word(arena, first),
                  arguments->words.count > 1 ? " ..." : "");
}

/* The shell's <(...) expands to /dev/fd/N, a descriptor that the command does not inherit. */
void note_closed_descriptors(struct arena *arena, const struct run_options *options, bool can_keep)
{
    vec_each (word, &options->argv) {
        int fd = text_starts(*word, "/dev/fd/") ? (int)strtol(path_name(*word), NULL, 10) : 0;
        bool closed = fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0;
        vec_each (kept, &options->kept_fds)
            closed &= *kept != fd;
        if (closed && options->notify)
            options->notify(
                can_keep ? text_format(arena, "%s is closed inside; pass --keep-fd %d", *word, fd)
                         : text_format(arena,
                                       "%s is closed inside; only the standard streams are passed, "
                                       "so use --stdin %s",
                                       *word, *word));
    }
}

int verb_run_command(const struct verb *const *verbs, int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct arguments arguments;
    struct run_options options;
    struct outcome outcome = {0};
    struct error *error = &outcome.error;

    /* Each step goes on after an error, so that a report is written whenever one was asked for. */
    if (arguments_parse(&arena, argc, argv, NULL, false, &arguments, error) &&
        arguments.values[OPTION_HELP])
        return verbs ? help_print_all(verbs) : help_print(&verb_run, NULL, true);
    bool read = error->count == 0;
    if (arguments_for_run(&arena, &arguments, &options, error) && read)
        check_command(&arena, &arguments, &options, verbs, error);
    if (arguments.values[OPTION_DRY_RUN])
        return error->count == 0 && explain(&arena, &arguments, true, error) ? verbs_finish()
                                                                             : verbs_fail(error);

    struct policy_layers layers;
    struct policy policy;
    struct runner runner;
    struct report_file report;
    struct ci_job ci_job = {0};
    bool loaded = trust_load(&arena, &arguments.request, false, &layers, &policy, error);
    runner_open(&arena, all_features, &runner, error);
    options.report_wait =
        &(struct fifo_wait){&outcome, runner.signals,
                            loaded ? policy_number(&policy, KEY_TIMEOUT) : UNLIMITED, clock_now()};
    bool ready = report_open_requested(&arena, &arguments, &layers, loaded ? &policy : NULL,
                                       &options, &report, error) &&
                 error->count == 0 &&
                 ci_job_prepare(&arena, &arguments, &layers, &policy, &ci_job, error);
    ready &= github_annotations_begin(&arena, &arguments, ready, &options, &ci_job, error);
    note_closed_descriptors(&arena, &options, true);
    if (ready && !backend_preferred(&policy)->isolates)
        say("the back end is none: nothing is isolated");
    const struct policy *provided =
        ready ? packages_provide(&arena, &runner, &policy, &options, &outcome) : NULL;
    if (provided)
        run(&arena, &runner, provided, &options, &outcome);
    github_files_finish(&arena, &ci_job, &arguments.github_outputs, &outcome);
    int status = report_and_exit_status(&arena, &arguments, &outcome, &report);
    github_annotations_finish(&arena, &ci_job, &arguments, &outcome);
#ifndef __SANITIZE_ADDRESS__
    /* After the fork, every page that free(3) or exit(3) writes to costs a page fault. */
    _exit(status);
#endif
    return status;
}

static int run_main(int argc, char **argv)
{
    return verb_run_command(NULL, argc, argv);
}

const struct verb verb_run = {"run", run_main, "[OPTION...] [--] COMMAND [ARG...]",
                              "run a command in a sandbox"};
