/* PID 1 of a session; see pid1.h. */
#include "cmd/session/pid1.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/session/exec_spec.h"
#include "sandbox/confine.h"

#include <sys/wait.h>
#include <unistd.h>

/* A command's own init watches it from the start, so a short command need not be sampled twice. */
#define FIRST_SAMPLE_DELAY (10 * MILLISECOND)

struct command_slot *session_init_slot_of(const struct session_init *init, pid_t pid)
{
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (init->inits[i] == pid)
            return &init->shared->slots[i];
    return NULL;
}

/* Each limit applies either to the whole sandbox or to each command. Memory is watched both ways,
 * which gives each command a peak of its own. */
static void divide_limits(struct session_init *init)
{
    struct spec_options *each = &init->each.options;
    struct limits *whole = &init->whole.options.limits;
    whole->cpu_time = whole->tmp_bytes = UNLIMITED;
    if (each->fork_fails)
        whole->processes = UNLIMITED;
    each->limits.millicpus = UNLIMITED;
    each->own_namespaces = false;
    each->in_session = true;
    each->landlock_abi = 0; /* inherited from PID 1 */
    for (size_t i = 0; i < each->rlimit_count; i++)
        each->rlimits[i].value += each->rlimits[i].resource == RLIMIT_NPROC; /* for PID 1 */
}

/* No rule can be added later, so a command can reopen /dev/stdout only if its spool is in a
 * directory that is allowed now. */
static bool enter_landlock_domain(const struct spec *spec, int spools, struct error *error)
{
    AUTO_CLOSE int ruleset = -1;
    return confine_build_ruleset(spec, &(struct fd_map){0}, &ruleset, error) &&
           (((spools < 0 || confine_allow_writing(&spec->options, ruleset, spools)) &&
             confine_apply_ruleset(ruleset)) ||
            fail_errno(error, "cannot apply the Landlock rules"));
}

/* init_loop_open closes the spools' directory, which leads out of the sandbox. */
static bool start(struct session_init *init, const struct session_init_config *config,
                  struct error *error)
{
    init->whole.fds.count = 0;
    return (dup2(STDIN_FILENO, STDERR_FILENO) >= 0 ||
            fail_errno(error, "cannot redirect standard error")) &&
           enter_landlock_domain(&init->whole, config->spools, error) &&
           init_loop_open(&init->loop, &init->whole, config->presence, error) &&
           confine_init(&init->whole.options, true, error) &&
           (message_send(init->loop.fds.channel, MESSAGE_STARTED, 0, NULL, -1) ||
            fail_errno(error, "cannot reach the session's server"));
}

static bool has_no_mount(const char *path)
{
    struct statx file;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, 0, &file) == 0 &&
           !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* When the host replaces a file by rename(2), the mount that hid or protected it is gone. */
static bool check_masks(const struct spec *spec, struct error *error)
{
    vec_each (mount, &spec->namespaces.mounts)
        if (mount->kind >= MOUNT_PROTECT && !mount->whiteout && mount->point != POINT_ONLY &&
            has_no_mount(mount->path))
            return fail(error,
                        "the host has replaced %s, which this session no longer hides or protects; "
                        "after `sbx session stop`, the next exec starts it afresh",
                        mount->path);
    return true;
}

static _Noreturn void become_init(struct session_init *init, struct command_slot *slot, int client)
{
    struct spec *spec = &init->each;
    struct error error = {0};
    struct spec received;
    int fds[COMMAND_FDS];
    bool has_cgroup = init->loop.fds.cgroup >= 0;
    /* Wait past the socket's receive timeout: the client may be blocked opening a FIFO. */
    system_poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, NEVER);
    if (((spec_receive(&init->loop.arena, client, &received, fds, COMMAND_FDS) &&
          exec_params_merge(&received, has_cgroup ? fds + CGROUP_FDS : fds, spec) &&
          (!has_cgroup || fds[1] > 0)) ||
         fail(&error, "the session received no valid command")) &&
        check_masks(spec, &error))
        init_run(spec,
                 (struct init_fds){.channel = client,
                                   .cgroup = has_cgroup ? fds[0] : -1,
                                   .socket_broker = -1,
                                   .scratch = init->loop.fds.scratch,
                                   .cgroup_procs = has_cgroup ? fds[1] : 0},
                 slot);
    slot->settled = true;
    init_fail(client, FALLBACK_NONE, &error);
}

static void update_inits(struct session_init *init)
{
    pids *inits = &init->loop.tree.excluded;
    inits->count = 0;
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (init->inits[i])
            vec_push(&init->loop.arena, inits, init->inits[i]);
    init->shared->used_at = clock_now();
    init->shared->running = (int64_t)inits->count;
}

/* Inits that have finished do not count: a client may send its next command before the last one's
 * init has exited. */
static bool is_empty(const struct session_init *init)
{
    AUTO_ARENA struct arena arena = {0};
    const struct process_tree *tree = &init->loop.tree;
    pids all = {0};
    vec_each (pid, &tree->excluded)
        if (!session_init_slot_of(init, *pid)->settled)
            return false;
    return tree->empty || (tree->excluded.count > 0 && process_tree_list(tree, &arena, &all) &&
                           all.count == tree->excluded.count);
}

static bool begin_command(struct session_init *init, int client, struct error *error)
{
    struct command_slot *slot = session_init_slot_of(init, 0);
    if (!slot)
        return fail(error, "the session is running %d commands, the most that it can; wait for one",
                    MAX_COMMANDS);
    *slot = (struct command_slot){.throttled = init->loop.watchdog.next_quota != NEVER};
    int64_t tmp = session_init_tmp_bytes(init);
    bool was_empty = is_empty(init);
    pid_t pid = fork();
    if (pid == 0)
        become_init(init, slot, client);
    if (pid < 0)
        return fail_errno(error, "cannot start the command's init");
    if (was_empty) {
        init->sample_from = clock_now() + FIRST_SAMPLE_DELAY;
        init->tmp_before = tmp;
    }
    init->loop.tree.empty = false;
    init->inits[slot - init->shared->slots] = pid;
    init->shared->has_processes = true;
    update_inits(init);
    return true;
}

static void on_process(void *context, const struct process_event *event)
{
    struct session_init *init = context;
    struct command_slot *slot = session_init_slot_of(init, event->pid);
    if (event->kind == PROCESS_ENDED && event->pid == init->evicted)
        init->evicted = 0;
    if (!slot)
        return;
    /* An init was killed or stopped. Its command is unwatched, and the kernel does not tell which
     * of the orphans belong to that command. */
    if (!slot->settled)
        processes_kill_all(init);
    if (event->kind != PROCESS_ENDED) {
        kill(event->pid, SIGCONT);
        return;
    }
    init->inits[slot - init->shared->slots] = 0;
    update_inits(init);
}

static void on_message(void *context, const struct message *message, int client)
{
    struct session_init *init = context;
    struct error error = {0};
    if (message->kind == MESSAGE_CLIENT && client >= 0 && message->value == PACKET_EXEC) {
        if (!begin_command(init, client, &error))
            message_send(client, MESSAGE_FAILED, FALLBACK_NONE, error.text, -1);
        init->shared->commands++;
    } else if (message->kind == MESSAGE_CLIENT && client >= 0) {
        processes_answer(init, (enum packet_kind)message->value, client);
    } else if (message->kind == MESSAGE_EVICT) {
        for (size_t i = 0; i < MAX_COMMANDS; i++)
            init->shared->slots[i].hit[message->value] = true;
        processes_terminate_all(init, SIGKILL);
    } else if (message->kind == MESSAGE_END) {
        processes_terminate_all(init, (int)message->value);
        init->ending = true;
    }
}

/* Applies the limits. Returns when to do so again; an empty sandbox is not sampled. */
static nanos enforce(struct session_init *init)
{
    struct watchdog *watchdog = &init->loop.watchdog;
    bool hit[LIMIT_COUNT] = {false};
    if (init->loop.tree.empty)
        return NEVER;
    if (clock_now() < init->sample_from)
        return init->sample_from;
    if (watchdog_check(watchdog, 0, hit))
        return watchdog->next_check;
    if (watchdog->sample_error)
        process_tree_signal(&init->loop.tree, SIGKILL);
    else if (!init->evicted)
        processes_kill_largest(init, hit[LIMIT_MEMORY] ? LIMIT_MEMORY : LIMIT_PROCESSES);
    watchdog->sample_error = NULL;
    return larger(watchdog->next_check, clock_now() + MILLISECOND);
}

static void serve_once(struct session_init *init, nanos until)
{
    bool has_server = init_loop_turn(&init->loop, smaller(enforce(init), until));
    init->shared->has_processes = !init->loop.tree.empty;
    if (has_server)
        return;
    /* The kernel would kill them too, but only after it has released the `presence` lock. */
    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    _exit(EXIT_SBX_FAILED);
}

void session_init_wait(struct session_init *init, nanos until)
{
    init->loop.on_message = NULL;
    serve_once(init, until);
    init->loop.on_message = on_message;
}

void session_init_run(const struct spec *spec, struct init_fds fds, void *context)
{
    const struct session_init_config *config = context;
    struct session_init init = {
        .loop = {.fds = fds, .context = &init, .on_process = on_process, .on_message = on_message},
        .shared = config->shared,
        .each = *spec,
        .whole = *spec};
    struct error error = {0};
    divide_limits(&init);
    if (!start(&init, config, &error))
        init_fail(fds.channel, FALLBACK_NONE, &error);
    init.loop.tree.empty = true;
    while (!init.ending)
        serve_once(&init, NEVER);
    _exit(message_send(fds.channel, MESSAGE_ENDED, 0, NULL, -1) ? 0 : EXIT_SBX_FAILED);
}
