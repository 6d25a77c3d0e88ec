/* sbx isolate: the actions of isolate's command line. Runs in the supervisor, and trusts the
 * caller. */
#include "cmd/verbs.h"

#include "base/io.h"
#include "cmd/compat/isolate.h"
#include "features/features.h"
#include "run/run.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct call {
    struct arena *arena;
    struct isolate_options options;
    struct policy_builder builder;
    struct box box;
    struct report_file meta;
    bool meta_tried;
    struct outcome outcome;
};

/* The program and its standard streams. */
static struct run_options describe_command(const struct call *call)
{
    const struct isolate_options *options = &call->options;
    const char *const *streams = options->streams;
    struct run_options command = RUN_OPTIONS_USUAL;
    command.argv = options->command;
    command.compat = (struct compat_options){.exact_program = true,
                                             .names_no_keys = true,
                                             .tells_exec_failure = true,
                                             .errors_to_output = options->stderr_to_stdout,
                                             .survives_file_size = true,
                                             .oom_kills_one = true,
                                             .refuses_locks = options->syscalls & SYSCALLS_LOCKS};
    for (size_t i = 0; i < 3 && (streams[0] || streams[1] || streams[2]); i++)
        vec_push(call->arena, &command.redirects, streams[i] ? streams[i] : "");
    return command;
}

/* Opens and empties the meta file, once. Call it after open_box, even if that failed. */
static bool open_meta(struct call *call, struct error *error)
{
    const char *name = call->options.meta;
    if (!name || call->meta_tried)
        return true;
    call->meta_tried = true;
    if (text_equal(name, "-")) {
        call->meta.fd = STDOUT_FILENO;
        return true;
    }
    strings writable = {0};
    vec_each (rule, &call->options.directories)
        if (rule->kind == DIRECTORY_BOUND && rule->writable)
            vec_push(call->arena, &writable, rule->outside);
    /* A name in the box is unlinked first. That loses data only if it is a file's only name. */
    struct run_options command = describe_command(call);
    const char *path = policy_builder_path(&call->builder, name);
    struct stat status;
    bool only_name = lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1;
    return (!only_name || overwrite_check(call->arena, &call->builder.layers, NULL, &command,
                                          "--meta", path, error)) &&
           (call->box.fd < 0 || box_clear_name(&call->box, path, error)) &&
           policy_builder_open_result(&call->builder, &writable, &command, "--meta", name,
                                      &call->meta, error);
}

static bool open_box(struct call *call, bool create, struct error *error)
{
    struct policy_layers *layers = &call->builder.layers;
    bool opened = box_open(call->arena, layers, call->options.box, create, call->options.wait,
                           &call->box, error);
    /* Make the box the project, so that no link in it is followed. */
    if (call->box.path)
        layers->cwd = layers->project = call->box.path;
    return opened;
}

static bool keep_descriptors(struct call *call, struct run_options *options, struct error *error)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, "/dev/fd/");
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            vec_push(call->arena, &options->kept_fds, fd);
    }
    return directory || fail_errno(error, "--inherit-fds: cannot list the descriptors");
}

static void print_step(const char *step, nanos since_start)
{
    say("%.3f ms: %s", (double)since_start / (double)MILLISECOND, step);
}

static bool run_program(struct call *call, struct error *error)
{
    struct runner runner;
    struct policy policy;
    struct run_options command = describe_command(call);
    /* Lock first: runner_open blocks the signals that would interrupt the wait. */
    if (!open_box(call, false, error))
        return false;
    if (call->box.fd < 0)
        return fail(error, "box %s does not exist; make it with --init", path_name(call->box.path));
    if (!runner_open(call->arena, all_features, &runner, error))
        return false;
    struct other_permissions others = {&call->builder, &call->box,
                                       .root_caller = runner.machine.root_caller};
    if (!other_permissions_begin(&others, error) ||
        !isolate_add_policy(&call->options, &others, error) ||
        !isolate_size_heaps(&call->options, &call->box, &call->builder, &command.argv, error))
        return false;
    policy_builder_finish(&call->builder, &policy);
    if (!open_meta(call, error) ||
        (call->options.inherit_fds && !keep_descriptors(call, &command, error)))
        return false;
    command.no_terminal = !call->options.tty_hack;
    command.report_fd = call->meta.path ? call->meta.fd : -1;
    command.report_remade = true;
    command.trace = call->options.verbose ? print_step : NULL;
    if (!runner.machine.root_caller || box_chown(&call->box, error))
        run(call->arena, &runner, &policy, &command, &call->outcome);
    bool restored = box_restore(&call->box, call->options.special_files, error);
    return other_permissions_end(&others, error) && restored;
}

static bool print_cgroup(struct arena *arena, struct error *error)
{
    struct cgroup_place place;
    if (!machine_find_cgroup(arena, NULL, false, &place, &(struct error){0}))
        return fail(error,
                    "--print-cg-root: there is none, so the watchdog serves; see `sbx doctor`");
    puts(place.parent);
    return true;
}

static bool check_machine(struct arena *arena, struct error *error)
{
    struct machine machine = machine_here();
    if (!probe_machine(arena, backends[0], &machine))
        return fail(error, "--check-config: %s; see `sbx doctor`",
                    backend_broken(backends[0], &machine));
    return !machine.no_id_map ||
           fail(error, "--check-config: %s; run as an ordinary user", machine.no_id_map);
}

static bool act(struct call *call, struct error *error)
{
    switch (call->options.action) {
    case ISOLATE_RUN:
        return run_program(call, error);
    case ISOLATE_INIT:
        return open_box(call, true, error) && box_reset(&call->box, error) &&
               puts(call->box.path) >= 0;
    case ISOLATE_CLEANUP:
        return open_box(call, false, error) && open_meta(call, error) &&
               box_remove(&call->box, error);
    case ISOLATE_PRINT_CG_ROOT:
        return print_cgroup(call->arena, error);
    case ISOLATE_CHECK_CONFIG:
        return check_machine(call->arena, error);
    case ISOLATE_VERSION:
        return puts("sbx " SBX_VERSION ", with the command line of isolate 2") >= 0;
    default:
        isolate_print_help();
        return true;
    }
}

static enum isolate_status conclude(struct call *call)
{
    struct error error = {0};
    if (call->options.action != ISOLATE_RUN && call->outcome.error.count == 0)
        return ISOLATE_SUCCEEDED;
    struct isolate_result result = isolate_render(call->arena, &call->options, &call->outcome);
    if (result.status == ISOLATE_SANDBOX_FAILED)
        error_print(&call->outcome.error);
    else if (!call->options.silent)
        fprintf(stderr, "%s\n", result.line);
    if (call->meta.fd < 0 || report_file_write(&call->meta, result.meta, &error))
        return result.status;
    error_print(&error);
    return ISOLATE_SANDBOX_FAILED;
}

int verb_isolate(int argc, char **argv)
{
    umask(022);
    AUTO_ARENA struct arena arena = {0};
    struct call call = {.arena = &arena, .box.fd = -1, .meta.fd = -1};
    struct error *error = &call.outcome.error;
    bool parsed = isolate_parse(&arena, argc, argv, &call.options, error);
    bool located = policy_builder_open(&arena, &call.builder, error);
    if (parsed && located) {
        act(&call, error);
        if (fflush(stdout) != 0 || ferror(stdout))
            error_add(error, true, "cannot write to standard output");
    }
    if (located && call.options.meta && !call.box.path) {
        call.options.wait = false;
        open_box(&call, false, &(struct error){0}); /* to know which links are untrusted */
    }
    if (located)
        open_meta(&call, error);
    if (!parsed)
        error_print(error);
    enum isolate_status status = parsed ? conclude(&call) : ISOLATE_SANDBOX_FAILED;
    io_close(&call.box.fd);
    return (int)status;
}
