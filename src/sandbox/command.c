/* The command's process, from its fork to its exec; see command.h. It trusts the task. */
#include "sandbox/command.h"

#include "base/io.h"
#include "base/path.h"
#include "base/system.h"
#include "sandbox/confine.h"
#include "sandbox/exec_wrapper.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LAST_CLASSIC_SIGNAL = 31
};

struct child {
    struct arena arena;
    const struct spec *spec;
    const struct fd_map *fd_map;
    struct exec_status *exec_status;
    int ruleset;
    int channel;
    int wrapper_file;
    const char *path;
    strings as_script;
};

static bool join_terminal(const struct child *child, struct error *error)
{
    return (setpgid(0, 0) == 0 && (!child->spec->options.foreground ||
                                   tcsetpgrp(child->fd_map->terminal, getpid()) == 0)) ||
           fail_errno(error, "cannot give the command a process group");
}

static bool enter_workdir(const struct spec *spec, struct error *error)
{
    return chdir(spec->workdir) == 0 ||
           (spec->options.compat.names_no_keys
                ? fail_errno(error, "cannot start in %s in the sandbox", spec->workdir)
                : fail(error,
                       "workdir: cannot start in %s (%s); show it with read or write%s, or choose "
                       "another with -C",
                       spec->workdir, strerror(errno),
                       spec->options.in_session ? " at `sbx session open`" : ""));
}

/* Unlike execvp(3), this tells a missing program from a directory of the PATH that is closed. */
static void find_program(struct child *child)
{
    const char *name = child->path = child->spec->argv.items[0];
    const char *search = "/usr/local/bin:/usr/bin:/bin";
    struct stat status;
    vec_each (entry, &child->spec->environment)
        if (text_starts(*entry, "PATH="))
            search = *entry + strlen("PATH=");
    if (strchr(name, '/') || child->spec->options.compat.exact_program) {
        child->exec_status->exists = stat(name, &status) == 0;
        return;
    }
    child->path = "";
    for (const char *at = search; at; at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL) {
        int length = (int)strcspn(at, ":");
        const char *path =
            text_format(&child->arena, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (stat(path, &status) < 0 || S_ISDIR(status.st_mode))
            continue;
        bool runs = access(path, X_OK) == 0;
        if (runs || !child->exec_status->exists)
            child->path = path;
        child->exec_status->exists = true;
        if (runs)
            return;
    }
}

/* A shell runs a text file that has no #! line as a script, and so does sbx. */
static void prepare_script(struct child *child)
{
    vec_push(&child->arena, &child->as_script, "sh");
    vec_push(&child->arena, &child->as_script, child->path);
    for (size_t i = 1; i < child->spec->argv.count; i++)
        vec_push(&child->arena, &child->as_script, child->spec->argv.items[i]);
}

static bool is_text(const char *path)
{
    char start[128];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, start, sizeof start);
    return length > 0 && start[0] != '\x7f' && !memchr(start, '\0', (size_t)length);
}

/* With the command's own rights and view, so a link that an earlier run left leads nowhere new. */
static bool redirect_streams(const struct spec *spec, struct error *error)
{
    for (int number = 0; number < (int)spec->redirects.count; number++) {
        const char *path = spec->redirects.items[number];
        int flags = number == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        AUTO_CLOSE int fd = *path ? open(path, flags | O_CLOEXEC | O_NOCTTY, 0666) : -1;
        if (*path && (fd < 0 || dup2(fd, number) < 0))
            return fail_errno(error, "cannot open %s in the sandbox", path);
    }
    return !spec->options.compat.errors_to_output || dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 ||
           fail_errno(error, "cannot join standard error to standard output");
}

/* A limit is never raised past the caller's own hard one. */
static bool set_rlimits(const struct spec_options *options, struct error *error)
{
    for (size_t i = 0; i < options->rlimit_count; i++) {
        struct resource_limit wanted = options->rlimits[i];
        struct rlimit limit;
        if (getrlimit(wanted.resource, &limit) < 0)
            return fail_errno(error, "cannot read a resource limit");
        if (wanted.value != UNLIMITED && (rlim_t)wanted.value < limit.rlim_max)
            limit.rlim_max = (rlim_t)wanted.value;
        limit.rlim_cur = limit.rlim_max;
        if (setrlimit(wanted.resource, &limit) < 0)
            return fail_errno(error, "cannot set a resource limit");
    }
    return true;
}

/* Only what nohup and a shell's & ignore stays ignored; a caller's habits must not sway verdicts.
 */
static bool reset_signals(const struct compat_options *compat, struct error *error)
{
    for (int signo = 1; signo <= LAST_CLASSIC_SIGNAL; signo++)
        if (signo != SIGHUP && signo != SIGINT && signo != SIGQUIT)
            signal(signo, SIG_DFL); /* fails for those that cannot be changed */
    if (compat->survives_file_size && signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
        return fail_errno(error, "cannot ignore SIGXFSZ");
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0 ||
           fail_errno(error, "cannot unblock signals");
}

/* The plan sets `late_files` only where the filters allow these two calls. */
static bool take_on_rules(const struct child *child, struct error *error)
{
    return (!child->spec->options.late_files || read(child->spec->late.ready, &(char){0}, 1) == 1 ||
            fail(error, "the supervisor did not finish the Landlock rules")) &&
           confine_files(child->ruleset, error);
}

static bool prepare(struct child *child, struct error *error)
{
    const struct spec *spec = child->spec;
    /* From here on, paths are looked up with the command's own rights. */
    if (!confine_drop_privilege(spec, error) || !enter_workdir(spec, error))
        return false;
    find_program(child);
    prepare_script(child);
    /* A redirect opens a file, and so must come under the rules. */
    bool late = spec->options.late_files && spec->redirects.count == 0;
    return confine_resources(spec, error) && (late || take_on_rules(child, error)) &&
           redirect_streams(spec, error) &&
           /* Nothing may allocate after the rlimits, nor count on a call after the filters. */
           set_rlimits(&spec->options, error) && reset_signals(&spec->options.compat, error) &&
           confine_system_calls(spec, child->channel, error) &&
           (!late || take_on_rules(child, error));
}

static void tell_exec_failure(const char *path, int cause)
{
    const char *const parts[] = {"cannot execute ", path, ": ", strerror(cause), "\n"};
    for (size_t i = 0; i < COUNT(parts); i++)
        io_write_all(STDERR_FILENO, parts[i], strlen(parts[i]));
}

static _Noreturn void become_command(struct child *child)
{
    struct exec_status *exec_status = child->exec_status;
    const struct compat_options *compat = &child->spec->options.compat;
    char *const none[] = {NULL};
    char *const *environment =
        child->spec->environment.count ? (char *const *)child->spec->environment.items : none;
    if (prepare(child, &exec_status->error)) {
        exec_status->cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
        exec_status->exec_at = clock_now();
        execve(child->path, (char *const *)child->spec->argv.items, environment);
        int cause = errno;
        if (cause == ENOEXEC && !compat->exact_program && is_text(child->path))
            execve("/bin/sh", (char *const *)child->as_script.items, environment);
        exec_status->exec_errno = cause;
        if (compat->tells_exec_failure)
            tell_exec_failure(child->path, cause);
    }
    _exit(EXIT_SBX_FAILED);
}

static _Noreturn void begin(void *data)
{
    struct child *child = data;
    struct error *error = &child->exec_status->error;
    if (join_terminal(child, error) && fd_map_install(child->fd_map, error)) {
        if (child->wrapper_file < 0)
            become_command(child);
        wrapper_exec(&child->arena, &child->spec->wrapper, child->wrapper_file, error);
    }
    _exit(EXIT_SBX_FAILED);
}

_Noreturn void command_resume(const char *argument)
{
    struct spec spec;
    struct child child = {.spec = &spec, .ruleset = -1, .channel = -1};
    if (!(child.exec_status = wrapper_resume(&child.arena, argument, &spec)))
        _exit(EXIT_SBX_FAILED);
    become_command(&child);
}

static struct exec_status *share_exec_status(const struct spec *spec, int *wrapper_file)
{
    if (spec->wrapper.count > 0)
        return wrapper_prepare(spec, spec->wrapper.items[0], wrapper_file);
    void *exec_status = mmap(NULL, sizeof(struct exec_status), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANON, -1, 0);
    return exec_status == MAP_FAILED ? NULL : exec_status;
}

/* The time limit must not count the wait for the supervisor's rules. */
static bool await_rules(const struct spec *spec, struct command *command, struct error *error)
{
    struct pollfd ready = {.fd = spec->late.ready, .events = POLLIN};
    if (!spec->options.late_files || command->exec_status->exec_at)
        return true;
    while (!ready.revents)
        if (!system_poll(&ready, 1, NEVER))
            return fail_errno(error, "cannot wait for the Landlock rules");
    command->forked_at = clock_now();
    return true;
}

bool command_start(const struct spec *spec, const struct fd_map *fd_map, struct init_fds fds,
                   struct process_tree *tree, struct command *command, struct error *error)
{
    AUTO_CLOSE int ruleset = -1;
    AUTO_CLOSE int wrapper_file = -1;
    if (!(command->exec_status = share_exec_status(spec, &wrapper_file)))
        return fail_errno(error, "cannot prepare the command's process");
    if (!confine_prepare(spec, fd_map, &ruleset, error))
        return false;
    message_step(fds.channel, spec, "init ready");

    struct child *child = arena_alloc(tree->arena, 1, sizeof *child);
    *child = (struct child){.spec = spec,
                            .fd_map = fd_map,
                            .exec_status = command->exec_status,
                            .ruleset = ruleset,
                            .channel = fds.channel,
                            .wrapper_file = wrapper_file};
    command->forked_at = clock_now();
    command->pid = process_tree_spawn(tree, fds.cgroup, begin, child);
    if (command->pid < 0 && fds.cgroup >= 0)
        command->fallback_reason = FALLBACK_CGROUP;
    if (command->pid < 0)
        return fail_errno(error, "cannot start the command's process%s",
                          fds.cgroup >= 0 ? " in its cgroup" : "");
    return await_rules(spec, command, error);
}

nanos command_started(const struct command *command)
{
    return command->exec_status->exec_at ? command->exec_status->exec_at : command->forked_at;
}
