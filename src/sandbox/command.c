/* The command's process, from fork to exec; see command.h. It trusts the spec.
 *
 * `steps` lists the confinement in its one order. The process may share init's memory (see
 * spawn_command_linux.c), so no step allocates or takes a lock. A step that fails leaves errno set,
 * and init writes the message. */
#include "sandbox/command.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "sandbox/confine.h"
#include "sandbox/spec_through_wrapper.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct child {
    const struct spec *spec;
    const struct fd_map *fd_map;
    struct exec_status *status;
    int ruleset;
    int channel;
    int cgroup_procs; /* see struct init_fds */
    struct exec_wrapper wrapper;
    strings script_argv; /* "sh", `path` and the arguments, for a script with no #! line */
    char path[PATH_MAX];
};

/* A session's inits have no privileges left for CLONE_INTO_CGROUP. The kernel checks this write
 * against the credentials of the client, which opened the file. */
static bool enter_session_cgroup(struct child *child)
{
    return !child->cgroup_procs || io_write_all(child->cgroup_procs, "0", 1);
}

static bool join_process_group(struct child *child)
{
    return setpgid(0, 0) == 0 &&
           (!child->spec->options.foreground || tcsetpgrp(child->fd_map->terminal, getpid()) == 0);
}

static bool install_fds(struct child *child)
{
    vec_each (mapped, &child->fd_map->fds)
        if (dup2(mapped->fd, mapped->number) < 0)
            return false;
    return true;
}

static bool run_wrapper(struct child *child)
{
    char *const *argv = (char *const *)child->wrapper.argv.items;
    return !argv || (fcntl(child->wrapper.file, F_SETFD, 0) == 0 &&
                     execve(argv[0], argv, (char *const[]){NULL}) == 0);
}

static bool drop_privileges(struct child *child)
{
    return confine_drop_privileges(&child->spec->options);
}

static bool enter_workdir(struct child *child)
{
    return chdir(child->spec->workdir) == 0;
}

static bool set_affinity_and_huge_pages(struct child *child)
{
    return confine_resources(&child->spec->options);
}

static bool apply_landlock(struct child *child)
{
    return confine_apply_ruleset(child->ruleset);
}

static bool redirect_streams(struct child *child)
{
    const strings *redirects = &child->spec->redirects;
    for (int stream = 0; stream < (int)redirects->count; stream++) {
        const char *path = redirects->items[stream];
        int flags = stream == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        child->status->stream = stream;
        AUTO_CLOSE int fd = *path ? open(path, flags | O_CLOEXEC | O_NOCTTY, 0666) : -1;
        if (*path && (fd < 0 || dup2(fd, stream) < 0))
            return false;
    }
    return true;
}

static bool merge_streams(struct child *child)
{
    return !child->spec->options.compat.errors_to_output || dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
}

/* No limit is raised past the caller's hard limit. */
static bool set_rlimits(struct child *child)
{
    const struct spec_options *options = &child->spec->options;
    for (size_t i = 0; i < options->rlimit_count; i++) {
        struct resource_limit wanted = options->rlimits[i];
        struct rlimit limit;
        if (getrlimit(wanted.resource, &limit) < 0)
            return false;
        if (wanted.value != UNLIMITED && (rlim_t)wanted.value < limit.rlim_max)
            limit.rlim_max = (rlim_t)wanted.value;
        limit.rlim_cur = limit.rlim_max;
        if (setrlimit(wanted.resource, &limit) < 0)
            return false;
    }
    return true;
}

/* Only the signals that nohup and a shell's & ignore may stay ignored. Any other that the caller
 * ignores could change the verdict. */
static bool reset_signals(struct child *child)
{
    for (int signo = 1; signo < NSIG; signo++)
        if (signo != SIGHUP && signo != SIGINT && signo != SIGQUIT)
            signal(signo, SIG_DFL); /* fails only for SIGKILL, SIGSTOP and the C library's own */
    sigset_t none;
    sigemptyset(&none);
    return (!child->spec->options.compat.ignores_sigxfsz || signal(SIGXFSZ, SIG_IGN) != SIG_ERR) &&
           sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

static bool load_filters(struct child *child)
{
    return confine_load_filters(child->spec, child->channel);
}

/* Unlike execvp(3), this skips a PATH directory that cannot be searched, so that a missing program
 * is not reported as EACCES. It prefers an executable file, and otherwise takes the first. */
static bool find_program(struct child *child)
{
    const char *name = child->spec->argv.items[0];
    const char *search = DEFAULT_PATH;
    struct stat status;
    vec_each (entry, &child->spec->environment)
        if (text_starts(*entry, "PATH="))
            search = *entry + strlen("PATH=");
    if (strchr(name, '/') || child->spec->options.compat.exact_program) {
        child->script_argv.items[1] = name;
        child->status->exists = stat(name, &status) == 0;
        return true;
    }
    for (const char *at = search; at; at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL) {
        char path[PATH_MAX];
        int length = (int)strcspn(at, ":");
        if (snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? at : ".", name) >=
                PATH_MAX ||
            stat(path, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        bool executable = access(path, X_OK) == 0;
        if (executable || !child->status->exists)
            memcpy(child->path, path, sizeof path);
        child->status->exists = true;
        if (executable)
            break;
    }
    return true;
}

static const struct step {
    bool (*run)(struct child *child);
    const char *failure; /* NULL where command_check_setup names a path */
} steps[] = {
    {enter_session_cgroup, "cannot move the command into its cgroup"},
    {join_process_group, "cannot give the command a process group"},
    {install_fds, "cannot pass the command its descriptors"},
    {run_wrapper, NULL},
    /* From here on, paths are looked up with the command's own permissions. */
    {drop_privileges, "cannot drop the command's privileges"},
    {enter_workdir, NULL},
    {find_program, "cannot search for the command"},
    {set_affinity_and_huge_pages,
     "cpuset: cannot run on those processors; or, under memory, cannot turn huge pages off"},
    {apply_landlock, "cannot apply the Landlock rules"},
    /* After Landlock, so that a link left by an earlier run reaches nothing that is forbidden. */
    {redirect_streams, NULL},
    {merge_streams, "cannot join standard error to standard output"},
    {set_rlimits, "cannot set a resource limit"},
    {reset_signals, "cannot reset the command's signals"},
    /* Last, because the filters may refuse any of the calls above. */
    {load_filters, "seccomp: cannot load the filter"},
};

static bool is_text(const char *path)
{
    char start[128];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, start, sizeof start);
    return length > 0 && start[0] != '\x7f' && !memchr(start, '\0', (size_t)length);
}

/* Like a shell, it runs a text file that has no #! line as a script. Returns only on failure. */
static void execute(const struct child *child)
{
    const struct spec *spec = child->spec;
    const char *path = child->script_argv.items[1];
    char *const none[] = {NULL};
    char *const *environment =
        spec->environment.count ? (char *const *)spec->environment.items : none;
    child->status->cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    child->status->exec_at = clock_now();
    execve(path, (char *const *)spec->argv.items, environment);
    int cause = errno;
    if (cause == ENOEXEC && !spec->options.compat.exact_program && is_text(path))
        execve("/bin/sh", (char *const *)child->script_argv.items, environment);
    child->status->exec_errno = cause;
    if (spec->options.compat.tells_exec_failure) {
        const char *const parts[] = {"execve(\"", path, "\"): ", strerror(cause), "\n"};
        for (size_t i = 0; i < COUNT(parts); i++)
            io_write_all(STDERR_FILENO, parts[i], strlen(parts[i]));
    }
}

static _Noreturn void run_child(void *data)
{
    struct child *child = data;
    struct exec_status *status = child->status;
    for (; status->step < COUNT(steps); status->step++)
        if (!steps[status->step].run(child)) {
            status->step_errno = errno ? errno : EIO;
            _exit(EXIT_SBX_FAILED);
        }
    execute(child);
    _exit(EXIT_SBX_FAILED);
}

/* Allocates everything that the steps will need. */
static struct child *new_child(struct arena *arena, const struct spec *spec)
{
    struct child *child = arena_alloc(arena, 1, sizeof *child);
    child->spec = spec;
    child->ruleset = child->channel = child->wrapper.file = -1;
    vec_push(arena, &child->script_argv, "sh");
    vec_push(arena, &child->script_argv, child->path);
    for (size_t i = 1; i < spec->argv.count; i++)
        vec_push(arena, &child->script_argv, spec->argv.items[i]);
    return child;
}

_Noreturn void command_resume(const char *argument)
{
    struct arena arena = {0};
    struct spec spec;
    struct exec_status *status = exec_wrapper_resume(&arena, argument, &spec);
    if (!status)
        _exit(EXIT_SBX_FAILED);
    struct child *child = new_child(&arena, &spec);
    child->status = status;
    status->step++; /* past run_wrapper */
    run_child(child);
}

bool command_start(const struct spec *spec, const struct fd_map *fd_map, struct init_fds fds,
                   struct process_tree *tree, struct command *command, struct error *error)
{
    struct child *child = new_child(tree->arena, spec);
    void *shared = spec->wrapper.count > 0
                       ? exec_wrapper_prepare(tree->arena, spec, &child->wrapper)
                       : mmap(NULL, sizeof(struct exec_status), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANON, -1, 0);
    AUTO_CLOSE __attribute__((unused)) int wrapper_file = child->wrapper.file;
    AUTO_CLOSE int ruleset = -1;
    if (shared == MAP_FAILED)
        return fail_errno(error, "cannot prepare the command's process");
    if (!confine_build_ruleset(spec, fd_map, &ruleset, error))
        return false;
    message_step(fds.channel, spec, "init ready");

    child->status = command->exec_status = shared;
    child->fd_map = fd_map;
    child->ruleset = ruleset;
    child->channel = fds.channel;
    child->cgroup_procs = fds.cgroup_procs;
    command->forked_at = clock_now();
    /* A redirect can block on a FIFO, while init must keep its timers running, and strerror locks.
     */
    bool may_block = spec->redirects.count > 0 || spec->options.compat.tells_exec_failure;
    command->pid =
        process_tree_spawn(tree, fds.cgroup_procs ? -1 : fds.cgroup, may_block, run_child, child);
    if (command->pid < 0 && fds.cgroup >= 0)
        command->fallback_reason = FALLBACK_CGROUP;
    if (command->pid < 0)
        return fail_errno(error, "cannot start the command's process%s",
                          fds.cgroup >= 0 ? " in its cgroup" : "");
    tree->command = command->pid;
    /* Init may have to signal the group before the child has made it. This fails only after execve.
     */
    setpgid(command->pid, command->pid);
    return true;
}

bool command_check_setup(const struct spec *spec, const struct command *command, int status,
                         struct error *error)
{
    const struct exec_status *exec = command->exec_status;
    const struct step *step = exec->step < COUNT(steps) ? &steps[exec->step] : NULL;
    if (step && step->run == run_wrapper && spec->wrapper.count > 0 && !exec->step_errno)
        return fail(error,
                    "%s did not start the command; any reason that it gave is on standard error",
                    spec->wrapper.items[0]);
    if (!step || !exec->step_errno)
        return exec->exec_at || !WIFEXITED(status) ||
               fail(error, "the command's process ended before it could run the command");
    errno = exec->step_errno;
    if (step->failure)
        return fail_errno(error, "%s", step->failure);
    if (step->run == run_wrapper)
        return fail_errno(error, "cannot execute %s", spec->wrapper.items[0]);
    if (step->run == redirect_streams)
        return fail_errno(error, "cannot open %s in the sandbox",
                          spec->redirects.items[exec->stream]);
    if (spec->options.compat.names_no_keys)
        return fail_errno(error, "cannot start in %s in the sandbox", spec->workdir);
    return fail(error,
                "workdir: cannot start in %s (%s); show it with read or write%s, or choose "
                "another with -C",
                spec->workdir, strerror(errno),
                spec->options.in_session ? " at `sbx session open`" : "");
}

nanos command_started(const struct command *command)
{
    return command->exec_status->exec_at ? command->exec_status->exec_at : command->forked_at;
}
