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
    const struct task *task;
    const struct passing *passing;
    struct birth *birth;
    int ruleset;
    int channel;
    int wrapper_file;
    const char *path;
    strings as_script;
};

static bool join_terminal(const struct child *child, struct error *error)
{
    return (setpgid(0, 0) == 0 && (!child->task->options.foreground ||
                                   tcsetpgrp(child->passing->terminal, getpid()) == 0)) ||
           fail_errno(error, "cannot give the command a process group");
}

static bool enter_workdir(const struct task *task, struct error *error)
{
    return chdir(task->workdir) == 0 ||
           (task->options.manner.names_no_keys
                ? fail_errno(error, "cannot start in %s in the sandbox", task->workdir)
                : fail(error,
                       "workdir: cannot start in %s (%s); show it with read or write%s, or choose "
                       "another with -C",
                       task->workdir, strerror(errno),
                       task->options.in_session ? " at `sbx session open`" : ""));
}

/* Unlike execvp(3), this tells a missing program from a directory of the PATH that is closed. */
static void find_program(struct child *child)
{
    const char *name = child->path = child->task->argv.items[0];
    const char *search = "/usr/local/bin:/usr/bin:/bin";
    struct stat status;
    vec_each (entry, &child->task->environment)
        if (text_starts(*entry, "PATH="))
            search = *entry + strlen("PATH=");
    if (strchr(name, '/') || child->task->options.manner.exact_program) {
        child->birth->exists = stat(name, &status) == 0;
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
        if (runs || !child->birth->exists)
            child->path = path;
        child->birth->exists = true;
        if (runs)
            return;
    }
}

/* A shell runs a text file that has no #! line as a script, and so does sbx. */
static void prepare_script(struct child *child)
{
    vec_push(&child->arena, &child->as_script, "sh");
    vec_push(&child->arena, &child->as_script, child->path);
    for (size_t i = 1; i < child->task->argv.count; i++)
        vec_push(&child->arena, &child->as_script, child->task->argv.items[i]);
}

static bool is_text(const char *path)
{
    char start[128];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, start, sizeof start);
    return length > 0 && start[0] != '\x7f' && !memchr(start, '\0', (size_t)length);
}

/* With the command's own rights and view, so a link that an earlier run left leads nowhere new. */
static bool redirect_streams(const struct task *task, struct error *error)
{
    for (int number = 0; number < (int)task->redirects.count; number++) {
        const char *path = task->redirects.items[number];
        int flags = number == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        AUTO_CLOSE int fd = *path ? open(path, flags | O_CLOEXEC | O_NOCTTY, 0666) : -1;
        if (*path && (fd < 0 || dup2(fd, number) < 0))
            return fail_errno(error, "cannot open %s in the sandbox", path);
    }
    return !task->options.manner.errors_to_output || dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 ||
           fail_errno(error, "cannot join standard error to standard output");
}

/* A limit is never raised past the caller's own hard one. */
static bool set_rlimits(const struct task_options *options, struct error *error)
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
static bool reset_signals(const struct manner *manner, struct error *error)
{
    for (int signo = 1; signo <= LAST_CLASSIC_SIGNAL; signo++)
        if (signo != SIGHUP && signo != SIGINT && signo != SIGQUIT)
            signal(signo, SIG_DFL); /* fails for those that cannot be changed */
    if (manner->survives_file_size && signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
        return fail_errno(error, "cannot ignore SIGXFSZ");
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0 ||
           fail_errno(error, "cannot unblock signals");
}

/* The plan sets `late_files` only where the filters allow these two calls. */
static bool take_on_rules(const struct child *child, struct error *error)
{
    return (!child->task->options.late_files || read(child->task->late.ready, &(char){0}, 1) == 1 ||
            fail(error, "the supervisor did not finish the Landlock rules")) &&
           confine_files(child->ruleset, error);
}

static bool prepare(struct child *child, struct error *error)
{
    const struct task *task = child->task;
    /* From here on, paths are looked up with the command's own rights. */
    if (!confine_drop_privilege(task, error) || !enter_workdir(task, error))
        return false;
    find_program(child);
    prepare_script(child);
    /* A redirect opens a file, and so must come under the rules. */
    bool late = task->options.late_files && task->redirects.count == 0;
    return confine_resources(task, error) && (late || take_on_rules(child, error)) &&
           redirect_streams(task, error) &&
           /* Nothing may allocate after the rlimits, nor count on a call after the filters. */
           set_rlimits(&task->options, error) && reset_signals(&task->options.manner, error) &&
           confine_system_calls(task, child->channel, error) &&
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
    struct birth *birth = child->birth;
    const struct manner *manner = &child->task->options.manner;
    char *const none[] = {NULL};
    char *const *environment =
        child->task->environment.count ? (char *const *)child->task->environment.items : none;
    if (prepare(child, &birth->error)) {
        birth->cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
        birth->exec_at = clock_now();
        execve(child->path, (char *const *)child->task->argv.items, environment);
        int cause = errno;
        if (cause == ENOEXEC && !manner->exact_program && is_text(child->path))
            execve("/bin/sh", (char *const *)child->as_script.items, environment);
        birth->exec_errno = cause;
        if (manner->tells_exec_failure)
            tell_exec_failure(child->path, cause);
    }
    _exit(EXIT_SBX_FAILED);
}

static _Noreturn void begin(void *data)
{
    struct child *child = data;
    struct error *error = &child->birth->error;
    if (join_terminal(child, error) && passed_install(child->passing, error)) {
        if (child->wrapper_file < 0)
            become_command(child);
        wrapper_exec(&child->arena, &child->task->wrapper, child->wrapper_file, error);
    }
    _exit(EXIT_SBX_FAILED);
}

_Noreturn void command_resume(const char *argument)
{
    struct task task;
    struct child child = {.task = &task, .ruleset = -1, .channel = -1};
    if (!(child.birth = wrapper_resume(&child.arena, argument, &task)))
        _exit(EXIT_SBX_FAILED);
    become_command(&child);
}

static struct birth *share_birth(const struct task *task, int *wrapper_file)
{
    if (task->wrapper.count > 0)
        return wrapper_prepare(task, task->wrapper.items[0], wrapper_file);
    void *birth =
        mmap(NULL, sizeof(struct birth), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    return birth == MAP_FAILED ? NULL : birth;
}

/* The time limit must not count the wait for the supervisor's rules. */
static bool await_rules(const struct task *task, struct command *command, struct error *error)
{
    struct pollfd ready = {.fd = task->late.ready, .events = POLLIN};
    if (!task->options.late_files || command->birth->exec_at)
        return true;
    while (!ready.revents)
        if (!system_poll(&ready, 1, NEVER))
            return fail_errno(error, "cannot wait for the Landlock rules");
    command->forked_at = clock_now();
    return true;
}

bool command_start(const struct task *task, const struct passing *passing, struct init_fds fds,
                   struct tree *tree, struct command *command, struct error *error)
{
    AUTO_CLOSE int ruleset = -1;
    AUTO_CLOSE int wrapper_file = -1;
    if (!(command->birth = share_birth(task, &wrapper_file)))
        return fail_errno(error, "cannot prepare the command's process");
    if (!confine_prepare(task, passing, &ruleset, error))
        return false;
    message_step(fds.channel, task, "init ready");

    struct child *child = arena_alloc(tree->arena, 1, sizeof *child);
    *child = (struct child){.task = task,
                            .passing = passing,
                            .birth = command->birth,
                            .ruleset = ruleset,
                            .channel = fds.channel,
                            .wrapper_file = wrapper_file};
    command->forked_at = clock_now();
    command->pid = tree_start(tree, fds.cgroup, begin, child);
    if (command->pid < 0 && fds.cgroup >= 0)
        command->obstacle = OBSTACLE_CGROUP;
    if (command->pid < 0)
        return fail_errno(error, "cannot start the command's process%s",
                          fds.cgroup >= 0 ? " in its cgroup" : "");
    return await_rules(task, command, error);
}

nanos command_started(const struct command *command)
{
    return command->birth->exec_at ? command->birth->exec_at : command->forked_at;
}
