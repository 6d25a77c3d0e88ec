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
#define FIRST_LOOK (10 * MILLISECOND)

enum {
    EVENTS_PER_TURN = 64
};

struct lodging *keeper_lodging_of(const struct keeper *keeper, pid_t pid)
{
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (keeper->inits[i] == pid)
            return &keeper->ledger->lodgings[i];
    return NULL;
}

static bool close_inherited(const struct keeper *keeper, struct error *error)
{
    const int own[] = {keeper->fds.channel, keeper->fds.well, keeper->fds.scratch,
                       keeper->orders->presence, keeper->orders->spools};
    return (dup2(STDIN_FILENO, STDERR_FILENO) >= 0 && io_close_others(own, COUNT(own))) ||
           fail_errno(error, "cannot close descriptors");
}

/* No rule can be added later, so a command can open /dev/stdout again only if its spool is in a
 * directory that is granted now. That directory is closed here, as it leads out of the sandbox. */
static bool enter_domain(struct task *task, int spool_directory, struct error *error)
{
    AUTO_CLOSE int spools = spool_directory > 0 ? spool_directory : -1;
    AUTO_CLOSE int ruleset = -1;
    bool entered = confine_prepare(task, &(struct passing){0}, &ruleset, error) &&
                   (spools < 0 || confine_allow_writing(task, ruleset, spools, error)) &&
                   confine_files(ruleset, error);
    task->options.landlock_abi = 0;
    return entered;
}

/* Each limit is watched either over the whole sandbox or for each command. Memory is both, which
 * gives each command a peak of its own. */
static void divide_limits(struct keeper *keeper)
{
    struct task_options *each = &keeper->task->options;
    struct limits *whole = &keeper->whole.options.limits;
    keeper->whole = *keeper->task;
    whole->cpu_time = whole->tmp_bytes = UNLIMITED;
    if (each->fork_fails)
        whole->processes = UNLIMITED;
    each->limits.millicpus = UNLIMITED;
    each->own_namespaces = false;
    each->in_session = true;
    keeper->task->keep = NULL;
    for (size_t i = 0; i < each->rlimit_count; i++)
        each->rlimits[i].value += each->rlimits[i].resource == RLIMIT_NPROC; /* for the keeper */
}

static bool start(struct keeper *keeper, struct error *error)
{
    divide_limits(keeper);
    return close_inherited(keeper, error) && (keeper->signals = init_detach(error)) >= 0 &&
           tree_open(&keeper->arena, &keeper->whole, &keeper->tree, error) &&
           meter_open(&keeper->arena, &keeper->whole, &keeper->tree, keeper->fds, &keeper->meter,
                      error) &&
           (keeper->fds.well < 0 || well_serve_setup(keeper->fds.well) ||
            fail(error, "the network gateway did not start")) &&
           enter_domain(keeper->task, keeper->orders->spools, error) &&
           confine_keeper(keeper->task, error) &&
           (message_send(keeper->fds.channel, MESSAGE_STARTED, 0, NULL, -1) ||
            fail_errno(error, "cannot reach the holder"));
}

static bool check_covers(const struct keeper *keeper, struct error *error)
{
    vec_each (path, &keeper->orders->covered)
        if (session_is_uncovered(*path))
            return fail(error,
                        "the host has replaced %s, which this session no longer hides or protects; "
                        "after `sbx session stop`, the next exec starts it afresh",
                        *path);
    return true;
}

static _Noreturn void become_init(struct keeper *keeper, struct lodging *lodging, int client)
{
    struct task *task = keeper->task;
    struct error error = {0};
    struct packet packet;
    int fds[PACKET_FDS];
    struct pollfd sent = {.fd = client, .events = POLLIN};
    system_poll(&sent, 1, NEVER); /* the client may be waiting to open a FIFO */
    if (wire_receive(&keeper->arena, client, &packet, fds, &error) &&
        ((packet.kind == PACKET_COMMAND &&
          terms_read_command(&keeper->arena, &packet.fields, fds, task)) ||
         fail(&error, "the session cannot make sense of the command")) &&
        check_covers(keeper, &error)) {
        task->lodging = lodging;
        init_run(task,
                 (struct init_fds){
                     .channel = client, .cgroup = -1, .well = -1, .scratch = keeper->fds.scratch});
    }
    lodging->settled = true;
    init_fail(client, OBSTACLE_NONE, &error);
}

static void note_inits(struct keeper *keeper)
{
    keeper->tree.spared.count = 0;
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (keeper->inits[i])
            vec_push(&keeper->arena, &keeper->tree.spared, keeper->inits[i]);
    keeper->ledger->used_at = clock_now();
    keeper->ledger->running = (int64_t)keeper->tree.spared.count;
}

/* A client has its answer, and may send the next command, before the last one's init has gone. */
static bool is_vacant(const struct keeper *keeper)
{
    AUTO_ARENA struct arena arena = {0};
    const pids *inits = &keeper->tree.spared;
    pids all = {0};
    vec_each (init, inits)
        if (!keeper_lodging_of(keeper, *init)->settled)
            return false;
    return keeper->tree.empty || (inits->count > 0 && tree_list(&keeper->tree, &arena, &all) &&
                                  all.count == inits->count);
}

static bool begin_command(struct keeper *keeper, int client, struct error *error)
{
    struct lodging *lodging = keeper_lodging_of(keeper, 0);
    if (!lodging)
        return fail(error, "the session is running %d commands, the most that it can; wait for one",
                    MAX_COMMANDS);
    *lodging = (struct lodging){.throttled = keeper->meter.next_share != NEVER};
    int64_t tmp = keeper_tmp_bytes(keeper);
    bool vacant = is_vacant(keeper);
    pid_t pid = fork();
    if (pid == 0)
        become_init(keeper, lodging, client);
    if (pid < 0)
        return fail_errno(error, "cannot start the command's init");
    if (vacant) {
        keeper->meter_from = clock_now() + FIRST_LOOK;
        keeper->tmp_before = tmp;
    }
    keeper->tree.empty = false;
    keeper->inits[lodging - keeper->ledger->lodgings] = pid;
    keeper->ledger->inhabited = true;
    note_inits(keeper);
    return true;
}

static void note_event(struct keeper *keeper, const struct tree_event *event)
{
    struct lodging *lodging = keeper_lodging_of(keeper, event->pid);
    if (event->kind == TREE_ENDED && event->pid == keeper->evicted)
        keeper->evicted = 0;
    if (!lodging)
        return;
    /* Its command is now unwatched, and nothing says which of the orphans are that command's. */
    if (!lodging->settled)
        keeper_kill_all(keeper);
    if (event->kind != TREE_ENDED) {
        kill(event->pid, SIGCONT);
        return;
    }
    keeper->inits[lodging - keeper->ledger->lodgings] = 0;
    note_inits(keeper);
}

/* Returns whether more events may be waiting. */
static bool reap(struct keeper *keeper)
{
    struct tree_event event;
    int taken = 0;
    while (system_next_signal(keeper->signals))
        continue;
    for (; taken < EVENTS_PER_TURN && tree_next(&keeper->tree, false, &event); taken++)
        note_event(keeper, &event);
    keeper->ledger->inhabited = !keeper->tree.empty;
    return taken == EVENTS_PER_TURN;
}

/* Returns when to look again. An empty sandbox costs nothing. */
static nanos enforce(struct keeper *keeper)
{
    bool hit[LIMIT_COUNT] = {false};
    if (keeper->tree.empty)
        return NEVER;
    if (clock_now() < keeper->meter_from)
        return keeper->meter_from;
    if (meter_check(&keeper->meter, 0, hit))
        return keeper->meter.next_check;
    if (keeper->meter.blinded)
        tree_signal(&keeper->tree, SIGKILL);
    else if (!keeper->evicted)
        keeper_evict_largest(keeper, hit[LIMIT_MEMORY] ? LIMIT_MEMORY : LIMIT_PROCESSES);
    keeper->meter.blinded = NULL;
    return larger(keeper->meter.next_check, clock_now() + MILLISECOND);
}

/* The kernel would kill the rest too, but only after it has closed the keeper's files. */
static _Noreturn void abandon(void)
{
    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    _exit(EXIT_SBX_FAILED);
}

bool keeper_turn(struct keeper *keeper, bool listening, nanos until)
{
    struct pollfd fds[] = {{.fd = keeper->signals, .events = POLLIN},
                           {.fd = keeper->fds.channel, .events = listening ? POLLIN : 0},
                           {.fd = keeper->fds.well, .events = POLLIN}};
    if (!system_poll(fds, COUNT(fds), clock_until(smaller(enforce(keeper), until))) ||
        (fds[1].revents & POLLHUP))
        abandon();
    if (fds[2].revents && !well_serve(keeper->fds.well))
        io_close(&keeper->fds.well);
    if (fds[0].revents && reap(keeper))
        kill(getpid(), SIGCHLD);
    return fds[1].revents;
}

static void serve(struct keeper *keeper, enum packet_kind kind, int client)
{
    struct error error = {0};
    if (kind != PACKET_EXEC)
        keeper_answer(keeper, kind, client);
    else if (!begin_command(keeper, client, &error))
        message_send(client, MESSAGE_FAILED, OBSTACLE_NONE, error.text, -1);
    keeper->ledger->commands += kind == PACKET_EXEC;
}

/* Returns false when the session is to end. */
static bool obey(struct keeper *keeper)
{
    struct message order;
    AUTO_CLOSE int client = -1;
    if (!message_receive(keeper->fds.channel, &order, &client))
        abandon();
    if (order.kind == MESSAGE_CLIENT && client >= 0)
        serve(keeper, (enum packet_kind)order.value, client);
    for (size_t i = 0; order.kind == MESSAGE_EVICT && i < MAX_COMMANDS; i++)
        keeper->ledger->lodgings[i].hit[order.value] = true;
    if (order.kind == MESSAGE_EVICT || order.kind == MESSAGE_END)
        keeper_end_all(keeper, order.kind == MESSAGE_END ? (int)order.value : SIGKILL);
    return order.kind != MESSAGE_END;
}

void keeper_run(struct task *task, const struct init_fds *fds)
{
    const struct keeper_orders *orders = task->keep_context;
    struct keeper keeper = {.orders = orders, .ledger = orders->ledger, .task = task, .fds = *fds};
    struct error error = {0};
    if (!start(&keeper, &error))
        init_fail(fds->channel, OBSTACLE_NONE, &error);
    keeper.tree.empty = true;
    while (!keeper_turn(&keeper, true, NEVER) || obey(&keeper))
        continue;
    _exit(message_send(fds->channel, MESSAGE_ENDED, 0, NULL, -1) ? 0 : EXIT_SBX_FAILED);
}
