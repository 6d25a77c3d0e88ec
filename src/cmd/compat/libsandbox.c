/* sbx libsandbox: one command, under the policy that libsandbox's options stand for. Runs in the
 * supervisor, and trusts the caller. */
#include "cmd/verbs.h"

#include "base/io.h"
#include "cmd/compat/libsandbox_options.h"
#include "cmd/compat/policy_builder.h"
#include "features/features.h"
#include "plan/shared_libraries.h"
#include "run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
    EXIT_SET_UP_FAILED = 1,
    EXIT_BY_SIGNAL = 128
};

static bool is_shown(const struct libsandbox_options *options, const char *place)
{
    vec_each (shown, &options->shown)
        if (path_within(place, shown->place))
            return true;
    return false;
}

/* The program chose the path, so it is opened without root's permissions. */
static void add_library(const struct libsandbox_options *options, const char *source,
                        const char *place, struct policy_builder *builder)
{
    if (!strstr(place, "/../") && !option_is_reserved(place) && !is_shown(options, place))
        policy_builder_mount(builder, "--add_elf_file", source, place, false)->other_permissions =
            true;
}

/* Resolves `rest` against the directory of the program that is mounted at `place`. */
static const char *beside(struct arena *arena, const char *place, const char *rest)
{
    const char *directory = path_parent(arena, place);
    for (; text_starts(rest, "../"); rest += strlen("../"))
        directory = path_parent(arena, directory);
    return path_join(arena, directory, rest);
}

/* Mounts each library where the loader will look, unless the caller mounted something there. One
 * that may have been found through $ORIGIN is also mounted beside the program. */
static bool add_libraries(const struct libsandbox_options *options, const char *program,
                          const char *place, struct policy_builder *builder, struct error *error)
{
    struct arena *arena = builder->arena;
    const char *origin = path_parent(arena, program);
    strings needed = {0};
    struct error cause = {0};
    if (!program_needs(arena, program, &needed, &cause))
        return fail_with(error, "--add_elf_file", &cause);
    vec_each (path, &needed) {
        const char *source = path_resolve(arena, "/", *path).path;
        const char *name = path_join(arena, "/", *path);
        add_library(options, source, strstr(name, "/../") ? source : name, builder);
        if (path_within(name, origin))
            add_library(options, source, beside(arena, place, path_rest(name, origin)), builder);
    }
    return true;
}

static bool add_shown(const struct libsandbox_options *options, const struct shown *shown,
                      struct policy_builder *builder, struct error *error)
{
    const char *source = policy_builder_path(builder, shown->source);
    struct resolved found = path_resolve(builder->arena, "/", source);
    bool directory = shown->kind == SHOWN_DIRECTORY;
    if (found.missing)
        return fail(error, "%s: cannot use %s: %s", shown->option, shown->source,
                    strerror(found.missing));
    if (directory ? !S_ISDIR(found.status.st_mode) : !S_ISREG(found.status.st_mode))
        return fail(error, "%s: %s is not a %s", shown->option, shown->source,
                    directory ? "directory" : "regular file");
    /* Callers mount /usr for its interpreters, and count on the command not being its owner. */
    policy_builder_mount(builder, shown->option, source, shown->place, directory)
        ->other_permissions = directory && libsandbox_is_system(found.path);
    return shown->kind != SHOWN_PROGRAM ||
           add_libraries(options, found.path, shown->place, builder, error);
}

static bool add_cgroup(const char *name, struct policy_builder *builder, struct error *error)
{
    const char *path = text_format(builder->arena, "/sys/fs/cgroup%s", name);
    struct cgroup_place place;
    return !machine_find_cgroup(builder->arena, path, false, &place, &(struct error){0}) ||
           (policy_builder_parse(builder, KEY_CGROUP, "--cgroup", path, error) &&
            policy_builder_parse(builder, KEY_WAIVE, "--cgroup", "cgroup", error));
}

static bool add_options(const struct libsandbox_options *options, struct policy_builder *builder,
                        struct error *error)
{
    policy_builder_add(
        builder, KEY_USER, "--uid",
        text_format(builder->arena, "%" PRId64 ":%" PRId64, options->uid, options->uid));
    policy_builder_add(builder, KEY_WORKDIR, "--exec_dir", options->workdir)->verbatim = true;
    policy_builder_directory(builder, "--exec_dir", "/root", false);
    policy_builder_number(builder, KEY_MEMORY, "--mem_limit", options->memory_bytes);
    policy_builder_number(builder, KEY_CPUS, "--cpu_max", options->millicpus);
    policy_builder_number(builder, KEY_TMP_SIZE, "--tmp_size", options->tmp_bytes);
    policy_builder_number(builder, KEY_GRACE, "--stop_grace", options->stop_grace);
    if (options->file_bytes != UNLIMITED)
        policy_builder_number(builder, KEY_FILE_SIZE, "--fsize_max", options->file_bytes);
    vec_each (variable, &options->variables)
        policy_builder_add(builder, KEY_ENV, "--env", *variable);
    vec_each (shown, &options->shown)
        if (!add_shown(options, shown, builder, error))
            return false;
    vec_each (listener, &options->listeners)
        if (!policy_builder_parse(builder, KEY_PASS_LISTENER, "--pass_listener", *listener, error))
            return false;
    return (!options->cpuset ||
            policy_builder_parse(builder, KEY_CPUSET, "--cpuset", options->cpuset, error)) &&
           (!options->share_net || policy_builder_share_network(builder, "--no_new_net", error)) &&
           (!options->cgroup || add_cgroup(options->cgroup, builder, error));
}

/* Opened for writing too, so that a read never returns end of file. */
static bool open_stop_fifo(const char *path, int *fd, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return fail(error, "--stop_fifo: %s is not a FIFO", path);
    *fd = open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    return *fd >= 0 || fail_errno(error, "--stop_fifo: cannot open %s", path);
}

static bool open_usage(const struct libsandbox_options *options,
                       const struct policy_builder *builder, const struct run_options *command,
                       struct report_file *usage, struct error *error)
{
    strings writable = {0};
    vec_each (shown, &options->shown)
        if (shown->kind == SHOWN_DIRECTORY)
            vec_push(builder->arena, &writable, policy_builder_path(builder, shown->source));
    return !options->usage_file ||
           policy_builder_open_result(builder, &writable, command, "--save_usage_stat",
                                      options->usage_file, usage, error);
}

static bool run_command(struct arena *arena, const struct libsandbox_options *options,
                        struct outcome *outcome)
{
    struct error *error = &outcome->error;
    struct policy_builder builder;
    struct policy policy;
    struct runner runner;
    struct report_file usage = {.fd = -1};
    AUTO_CLOSE int stop = -1;
    struct run_options command = RUN_OPTIONS_USUAL;
    command.argv = options->command;
    command.compat = (struct compat_options){.exact_program = true,
                                             .names_no_keys = true,
                                             .survives_file_size = options->file_bytes != UNLIMITED,
                                             .ignores_sigxfsz = options->file_bytes != UNLIMITED};
    if (!policy_builder_open(arena, &builder, error))
        return false;
    /* Even after a failure, so that no earlier run's figures stay in the usage file. */
    bool valid = add_options(options, &builder, error);
    if (!open_usage(options, &builder, &command, &usage, error) || !valid)
        return false;
    policy_builder_finish(&builder, &policy);
    if ((options->stop_fifo && !open_stop_fifo(options->stop_fifo, &stop, error)) ||
        !runner_open(arena, all_features, &runner, error))
        return false;

    command.stop_fd = stop < 0 ? 0 : stop;
    command.report_fd = usage.path ? usage.fd : -1;
    command.report_remade = true;
    run(arena, &runner, &policy, &command, outcome);
    const struct exit_info *info = &outcome->exit_info;
    if (info->exec_errno)
        return fail(
            error, "cannot execute %s: %s", options->command.items[0],
            info->exec_errno == ENOENT && info->exists
                ? "its loader or interpreter is missing; show the program with --add_elf_file"
                : strerror(info->exec_errno));
    const char *text =
        text_format(arena, "cpu_user\t%" PRId64 "\ncpu_system\t%" PRId64 "\nmemory\t%" PRId64 "\n",
                    info->user / MICROSECOND, info->system / MICROSECOND, info->peak_bytes);
    return error->count == 0 &&
           (usage.fd < 0 || !outcome->measured || report_file_write(&usage, text, error));
}

static int status_of(const struct outcome *outcome)
{
    int status = outcome->exit_info.status;
    if (!outcome->measured)
        return EXIT_BY_SIGNAL + outcome->stop_signal;
    if (outcome->verdict == VERDICT_MEMORY)
        return EXIT_BY_SIGNAL + SIGKILL;
    return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

int verb_libsandbox(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct libsandbox_options options;
    struct outcome outcome = {0};
    bool parsed = libsandbox_parse(&arena, argc, argv, &options, &outcome.error);
    if (parsed && options.help) {
        libsandbox_print_help();
        return verbs_finish() == 0 ? 0 : EXIT_SET_UP_FAILED;
    }
    if (parsed && run_command(&arena, &options, &outcome))
        return status_of(&outcome);
    error_print(&outcome.error);
    return EXIT_SET_UP_FAILED;
}
