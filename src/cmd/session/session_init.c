/* The keeper's set-up and its loop; see session_init.h. */
#include "cmd/session/session_init.h"

#include "base/io.h"
#include "base/system.h"
#include "cmd/session/exec_params.h"
#include "sandbox/confine.h"
#include "sandbox/socket_broker.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* A command's own init watches it from the start, so a short one need not pay for a second look. */
#define FIRST_SAMPLE_DELAY (10 * MILLISECOND)

enum {
    EVENTS_PER_TURN = 64
};

struct command_slot *session_init_slot_of(const struct session_init *init, pid_t pid)
{
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (init->inits[i] == pid)
            return &init->shared->slots[i];
    return NULL;
}

static bool close_inherited(const struct session_init *init, struct error *error)
{
    const int own[] = {init->fds.channel, init->fds.socket_broker, init->fds.scratch,
                       init->config->presence, init->config->spools};
    return (dup2(STDIN_FILENO, STDERR_FILENO) >= 0 && io_close_others(own, COUNT(own))) ||
           fail_errno(error, "cannot close descriptors");
}

/* No rule can be added later, so a command can open /dev/stdout again only if its spool is in a
 * directory that is granted now. That directory is closed here, as it leads out of the sandbox. */
static bool enter_domain(struct spec *spec, int spool_directory, struct error *error)
{
    AUTO_CLOSE int spools = spool_directory > 0 ? spool_directory : -1;
    AUTO_CLOSE int ruleset = -1;
    bool entered = confine_build_ruleset(spec, &(struct fd_map){0}, &ruleset, error) &&
                   (((spools < 0 || confine_allow_writing(&spec->options, ruleset, spools)) &&
                     confine_apply_ruleset(ruleset)) ||
                    fail_errno(error, "cannot apply the Landlock rules"));
    spec->options.landlock_abi = 0;
    return entered;
}

/* Each limit is watched either over the whole sandbox or for each command. Memory is both, which
 * gives each command a peak of its own. */
static void divide_limits(struct session_init *init)
{
    struct spec_options *each = &init->spec->options;
    struct limits *whole = &init->whole.options.limits;
    init->whole = *init->spec;
    whole->cpu_time = whole->tmp_bytes = UNLIMITED;
    if (each->fork_fails)
        whole->processes = UNLIMITED;
    each->limits.millicpus = UNLIMITED;
    each->own_namespaces = false;
    each->in_session = true;
    init->spec->keep = NULL;
    for (size_t i = 0; i < each->rlimit_count; i++)
        each->rlimits[i].value += each->rlimits[i].resource == RLIMIT_NPROC; /* for the keeper */
}

static bool start(struct session_init *init, struct error *error)
{
    divide_limits(init);
    return close_inherited(init, error) && (init->signals = init_detach(error)) >= 0 &&
           process_tree_open(&init->arena, &init->whole, &init->tree, error) &&
           watchdog_open(&init->arena, &init->whole, &init->tree, init->fds, &init->watchdog,
                         error) &&
           (init->fds.socket_broker < 0 || socket_broker_serve_setup(init->fds.socket_broker) ||
            fail(error, "the network gateway did not start")) &&
           enter_domain(init->spec, init->config->spools, error) &&
           confine_init(&init->spec->options, true, error) &&
           (message_send(init->fds.channel, MESSAGE_STARTED, 0, NULL, -1) ||
            fail_errno(error, "cannot reach the holder"));
}

static bool check_covers(const struct session_init *init, struct error *error)
{
    vec_each (path, &init->config->covered)
        if (session_is_uncovered(*path))
            return fail(error,
                        "the host has replaced %s, which this session no longer hides or protects; "
                        "after `sbx session stop`, the next exec starts it afresh",
                        *path);
    return true;
}

static _Noreturn void become_init(struct session_init *init, struct command_slot *slot, int client)
{
    struct spec *spec = init->spec;
    struct error error = {0};
    struct packet packet;
    int fds[PACKET_FDS];
    struct pollfd sent = {.fd = client, .events = POLLIN};
    system_poll(&sent, 1, NEVER); /* the client may be waiting to open a FIFO */
    if (wire_receive(&init->arena, client, &packet, fds, &error) &&
        ((packet.kind == PACKET_COMMAND &&
          exec_params_read_command(&init->arena, &packet.fields, fds, spec)) ||
         fail(&error, "the session cannot make sense of the command")) &&
        check_covers(init, &error)) {
        spec->slot = slot;
        init_run(spec, (struct init_fds){.channel = client,
                                         .cgroup = -1,
                                         .socket_broker = -1,
                                         .scratch = init->fds.scratch});
    }
    slot->settled = true;
    init_fail(client, FALLBACK_NONE, &error);
}

static void note_inits(struct session_init *init)
{
    init->tree.excluded.count = 0;
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (init->inits[i])
            vec_push(&init->arena, &init->tree.excluded, init->inits[i]);
    init->shared->used_at = clock_now();
    init->shared->running = (int64_t)init->tree.excluded.count;
}

/* A client has its answer, and may send the next command, before the last one's init has gone. */
static bool is_vacant(const struct session_init *init)
{
    AUTO_ARENA struct arena arena = {0};
    const pids *inits = &init->tree.excluded;
    pids all = {0};
    vec_each (pid, inits)
        if (!session_init_slot_of(init, *pid)->settled)
            return false;
    return init->tree.empty || (inits->count > 0 && process_tree_list(&init->tree, &arena, &all) &&
                                all.count == inits->count);
}

static bool begin_command(struct session_init *init, int client, struct error *error)
{
    struct command_slot *slot = session_init_slot_of(init, 0);
    if (!slot)
        return fail(error, "the session is running %d commands, the most that it can; wait for one",
                    MAX_COMMANDS);
    *slot = (struct command_slot){.throttled = init->watchdog.next_share != NEVER};
    int64_t tmp = session_init_tmp_bytes(init);
    bool vacant = is_vacant(init);
    pid_t pid = fork();
    if (pid == 0)
        become_init(init, slot, client);
    if (pid < 0)
        return fail_errno(error, "cannot start the command's init");
    if (vacant) {
        init->sample_from = clock_now() + FIRST_SAMPLE_DELAY;
        init->tmp_before = tmp;
    }
    init->tree.empty = false;
    init->inits[slot - init->shared->slots] = pid;
    init->shared->has_processes = true;
    note_inits(init);
    return true;
}

static void note_event(struct session_init *init, const struct process_event *event)
{
    struct command_slot *slot = session_init_slot_of(init, event->pid);
    if (event->kind == PROCESS_ENDED && event->pid == init->evicted)
        init->evicted = 0;
    if (!slot)
        return;
    /* Its command is now unwatched, and nothing says which of the orphans are that command's. */
    if (!slot->settled)
        processes_kill_all(init);
    if (event->kind != PROCESS_ENDED) {
        kill(event->pid, SIGCONT);
        return;
    }
    init->inits[slot - init->shared->slots] = 0;
    note_inits(init);
}

/* Returns whether more events may be waiting. */
static bool reap(struct session_init *init)
{
    struct process_event event;
    int taken = 0;
    while (system_next_signal(init->signals))
        continue;
    for (; taken < EVENTS_PER_TURN && process_tree_next_event(&init->tree, false, &event); taken++)
        note_event(init, &event);
    init->shared->has_processes = !init->tree.empty;
    return taken == EVENTS_PER_TURN;
}

/* Returns when to look again. An empty sandbox costs nothing. */
static nanos enforce(struct session_init *init)
{
    bool hit[LIMIT_COUNT] = {false};
    if (init->tree.empty)
        return NEVER;
    if (clock_now() < init->sample_from)
        return init->sample_from;
    if (watchdog_check(&init->watchdog, 0, hit))
        return init->watchdog.next_check;
    if (init->watchdog.sample_error)
        process_tree_signal(&init->tree, SIGKILL);
    else if (!init->evicted)
        processes_kill_largest(init, hit[LIMIT_MEMORY] ? LIMIT_MEMORY : LIMIT_PROCESSES);
    init->watchdog.sample_error = NULL;
    return larger(init->watchdog.next_check, clock_now() + MILLISECOND);
}

/* The kernel would kill the rest too, but only after it has closed the keeper's files. */
static _Noreturn void abandon(void)
{
    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    _exit(EXIT_SBX_FAILED);
}

bool session_init_poll(struct session_init *init, bool listening, nanos until)
{
    struct pollfd fds[] = {{.fd = init->signals, .events = POLLIN},
                           {.fd = init->fds.channel, .events = listening ? POLLIN : 0},
                           {.fd = init->fds.socket_broker, .events = POLLIN}};
    if (!system_poll(fds, COUNT(fds), clock_until(smaller(enforce(init), until))) ||
        (fds[1].revents & POLLHUP))
        abandon();
    if (fds[2].revents && !socket_broker_serve(init->fds.socket_broker))
        io_close(&init->fds.socket_broker);
    if (fds[0].revents && reap(init))
        kill(getpid(), SIGCHLD);
    return fds[1].revents;
}

static void serve(struct session_init *init, enum packet_kind kind, int client)
{
    struct error error = {0};
    if (kind != PACKET_EXEC)
        processes_answer(init, kind, client);
    else if (!begin_command(init, client, &error))
        message_send(client, MESSAGE_FAILED, FALLBACK_NONE, error.text, -1);
    init->shared->commands += kind == PACKET_EXEC;
}

/* Returns false when the session is to end. */
static bool obey(struct session_init *init)
{
    struct message order;
    AUTO_CLOSE int client = -1;
    if (!message_receive(init->fds.channel, &order, &client))
        abandon();
    if (order.kind == MESSAGE_CLIENT && client >= 0)
        serve(init, (enum packet_kind)order.value, client);
    for (size_t i = 0; order.kind == MESSAGE_EVICT && i < MAX_COMMANDS; i++)
        init->shared->slots[i].hit[order.value] = true;
    if (order.kind == MESSAGE_EVICT || order.kind == MESSAGE_END)
        processes_terminate_all(init, order.kind == MESSAGE_END ? (int)order.value : SIGKILL);
    return order.kind != MESSAGE_END;
}

void session_init_run(struct spec *spec, const struct init_fds *fds)
{
    const struct session_init_config *config = spec->keep_context;
    struct session_init init = {
        .config = config, .shared = config->shared, .spec = spec, .fds = *fds};
    struct error error = {0};
    if (!start(&init, &error))
        init_fail(fds->channel, FALLBACK_NONE, &error);
    init.tree.empty = true;
    while (!session_init_poll(&init, true, NEVER) || obey(&init))
        continue;
    _exit(message_send(fds->channel, MESSAGE_ENDED, 0, NULL, -1) ? 0 : EXIT_SBX_FAILED);
}
