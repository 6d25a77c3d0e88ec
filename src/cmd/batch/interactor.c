/* Connects a command and its interactor; see interactor.h. Runs in a worker.
 *
 * The worker holds both ends of both pipes. Neither side can therefore see end of file before the
 * other's exit is recorded, so an exit that the other's exit causes is never taken for the first.
 * Neither gets SIGPIPE, which would depend on timing: the worker discards what nobody will read.
 *
 * A side's result comes only after its output has been written to the pipe, which can block for as
 * long as the other side runs. So its supervisor announces the exit first, on a separate pipe. */
#include "cmd/batch/interactor.h"

#include "base/io.h"
#include "base/json.h"
#include "base/os_compat.h"
#include "cmd/batch/worker_setup.h"
#include "run/supervisor.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct child {
    pid_t pid;      /* 0 once its result has come */
    int input[2];   /* the pipe that the other side writes to */
    int channel[2]; /* the worker's end and the child's, for the result */
    int stop[2];
    int exit[2];
    bool exited;  /* its command has; its supervisor may still be copying output */
    bool stopped; /* the worker has written to `stop` */
};

static enum side other(enum side side)
{
    return side == SIDE_COMMAND ? SIDE_INTERACTOR : SIDE_COMMAND;
}

/* `kept` may be NULL. */
static void close_pipes(struct child *children, const struct side_fds *kept, int channel)
{
    for (struct child *child = children; child < children + SIDES; child++)
        for (size_t end = 0; end < 2; end++) {
            int *fds[] = {&child->input[end], &child->channel[end], &child->stop[end],
                          &child->exit[end]};
            for (size_t i = 0; i < COUNT(fds); i++)
                if (!kept || (*fds[i] != kept->input && *fds[i] != kept->output &&
                              *fds[i] != kept->stop && *fds[i] != kept->exit && *fds[i] != channel))
                    io_close(fds[i]);
        }
}

static _Noreturn void child_main(const struct pair *pair, struct child *children, enum side side,
                                 pid_t worker)
{
    struct arena arena = {0};
    struct side_fds fds = {children[side].input[0], children[other(side)].input[1],
                           children[side].stop[0], children[side].exit[1]};
    int channel = children[side].channel[1];
    close_pipes(children, &fds, channel);
    if (!worker_setup_die_with_parent(worker))
        _exit(EXIT_SBX_FAILED);
    json_t *result = pair->run(pair->context, side, fds);
    io_close(&fds.output);
    const char *text = json_line(&arena, result);
    size_t length = strlen(text);
    bool sent = io_send(channel, &length, sizeof length, NULL, 0) &&
                io_send(channel, text, length, NULL, 0);
    while (wait(NULL) > 0)
        continue;
    _exit(sent ? 0 : EXIT_SBX_FAILED);
}

static bool start_children(const struct pair *pair, struct child *children, struct error *error)
{
    pid_t worker = getpid();
    for (struct child *child = children; child < children + SIDES; child++)
        if (!io_pipe(child->input) || !io_channel(child->channel) || !io_pipe(child->stop) ||
            !io_pipe(child->exit))
            return fail_errno(error, "interactor: cannot make a pipe");
    for (enum side side = 0; side < SIDES; side++) {
        pid_t pid = fork();
        if (pid < 0)
            return fail_errno(error, "interactor: cannot start a supervisor");
        if (pid == 0)
            child_main(pair, children, side, worker);
        children[side].pid = pid;
        io_close(&children[side].channel[1]);
    }
    return true;
}

static json_t *receive_result(int channel)
{
    AUTO_ARENA struct arena arena = {0};
    size_t length = 0;
    if (!io_receive(channel, &length, sizeof length, NULL, 0))
        return NULL;
    char *text = arena_alloc(&arena, length, 1);
    return io_receive(channel, text, length, NULL, 0)
               ? json_loadb(text, length, JSON_ALLOW_NUL, NULL)
               : NULL;
}

/* Called for the announcement of an exit, if there is one, and again with the final verdict. */
static bool record_exit(struct pair *pair, struct child *children, enum side side,
                        enum verdict verdict, struct error *error)
{
    struct child *peer = &children[other(side)];
    children[side].exited = true;
    if (peer->exited || peer->stopped)
        return true;
    pair->first_to_exit = side;
    peer->stopped = verdict == VERDICT_ERROR || (side == SIDE_INTERACTOR && verdict != VERDICT_OK);
    return !peer->stopped || io_write_all(peer->stop[1], "", 1) ||
           fail_errno(error, "interactor: cannot stop the other side");
}

static bool receive_exit(struct pair *pair, struct child *children, enum side side,
                         struct error *error)
{
    enum verdict verdict = VERDICT_ERROR;
    if (read(children[side].exit[0], &verdict, sizeof verdict) != sizeof verdict)
        return fail_errno(error, "interactor: cannot read the exit of one side");
    return record_exit(pair, children, side, verdict, error);
}

/* A side that is to be stopped gets no end of file, since it could exit by itself on that. */
static bool collect(struct pair *pair, struct child *children, enum side side, struct error *error)
{
    struct child *peer = &children[other(side)];
    if (!(pair->results[side] = receive_result(children[side].channel[0])))
        return fail(error, "interactor: the supervisor of one side was killed");
    children[side].pid = 0;
    if (!record_exit(pair, children, side, side_verdict(pair->results[side]), error))
        return false;
    if (!peer->stopped)
        io_close(&peer->input[1]);
    return true;
}

static void discard_input(struct child *child)
{
    char discarded[16 << 10];
    if (read(child->input[0], discarded, sizeof discarded) == 0)
        io_close(&child->input[0]);
}

static void signal_children(const struct child *children, int signo)
{
    for (enum side side = 0; side < SIDES; side++)
        if (children[side].pid)
            kill(children[side].pid, signo);
}

/* Indexes of the poll set. Each but the last is followed by the same for the other side. */
enum {
    WATCH_EXIT = 0,
    WATCH_INPUT = WATCH_EXIT + SIDES,
    WATCH_RESULT = WATCH_INPUT + SIDES,
    WATCH_SIGNALS = WATCH_RESULT + SIDES,
    WATCHES
};

static bool watch(struct pair *pair, struct child *children, struct error *error)
{
    while (children[SIDE_COMMAND].pid || children[SIDE_INTERACTOR].pid) {
        struct pollfd fds[WATCHES] = {[WATCH_SIGNALS] = {pair->signals, POLLIN, 0}};
        for (enum side side = 0; side < SIDES; side++) {
            const struct child *child = &children[side];
            fds[WATCH_EXIT + side] =
                (struct pollfd){child->exited ? -1 : child->exit[0], POLLIN, 0};
            fds[WATCH_INPUT + side] =
                (struct pollfd){child->exited ? child->input[0] : -1, POLLIN, 0};
            fds[WATCH_RESULT + side] =
                (struct pollfd){child->pid ? child->channel[0] : -1, POLLIN, 0};
        }
        if (!system_poll(fds, COUNT(fds), NEVER))
            return fail_errno(error, "interactor: cannot wait for the two sides");
        for (int signo; fds[WATCH_SIGNALS].revents && (signo = system_next_signal(pair->signals));)
            if (supervisor_stops_on(signo))
                signal_children(children, signo);
        for (enum side side = 0; side < SIDES; side++) {
            if (fds[WATCH_INPUT + side].revents)
                discard_input(&children[side]);
            if ((fds[WATCH_EXIT + side].revents && !receive_exit(pair, children, side, error)) ||
                (fds[WATCH_RESULT + side].revents && !collect(pair, children, side, error)))
                return false;
        }
    }
    return true;
}

/* The worker reaps the children later, with its inits. */
bool interactor_run_pair(struct pair *pair, struct error *error)
{
    const struct child none = {
        .input = {-1, -1}, .channel = {-1, -1}, .stop = {-1, -1}, .exit = {-1, -1}};
    struct child children[SIDES] = {none, none};
    bool ended = start_children(pair, children, error) && watch(pair, children, error);
    signal_children(children, SIGKILL);
    close_pipes(children, NULL, -1);
    return ended;
}
