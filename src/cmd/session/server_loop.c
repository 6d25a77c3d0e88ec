/* The holder's loop, on top of the supervisor's: it lets clients in, drops the output of background
 * processes, bounds the layers on disk, and notices idleness; see server.h. */
#include "cmd/session/server.h"

#include "base/io.h"
#include "cmd/session/exec_params.h"
#include "cmd/session/session_init.h"
#include "features/overlay/store.h"
#include "run/hostfile.h"
#include "run/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* So that endless output costs the holder, which no limit bounds, little time. */
#define DRAIN_REST (2 * MILLISECOND)
#define SPOOL_REST (20 * MILLISECOND)
#define STORE_REST (100 * MILLISECOND)

enum {
    MAX_DRAINS = MAX_EXTRA_WATCHES - 1,
    DRAIN_BYTES = 64 << 10,
    /* A look at the layers is followed by a wait this many times as long. */
    STORE_REST_FACTOR = 20
};

struct server_state {
    struct session_server *server;
    struct supervisor *supervisor;
    const struct session_shared *shared;
    struct packet terms;
    struct pollfd watched[1 + MAX_DRAINS]; /* the listener, then the drains */
    size_t drains;
    nanos drain_at;
    VEC(int) spools; /* that background processes still write to */
    nanos spools_at;
    int64_t commands; /* referred to the keeper, which may not have begun them yet */
    nanos used_at;
    nanos store_at; /* NEVER while nothing can be writing */
    int64_t overlay_state_bytes;
    bool evicted; /* since then, and the evicted may have written more before they went */
    int dependencies[DEPENDENCY_KINDS]; /* the directory of each that there is */
};

static nanos first_store_look(const struct server_state *a)
{
    const struct plan *plan = a->supervisor->plan;
    return plan->spec.options.limits.tmp_bytes != UNLIMITED && access(a->server->store, F_OK) == 0
               ? clock_now() + STORE_REST
               : NEVER;
}

/* If the keeper has gone, the end of its channel says so next. */
static bool refer(const struct server_state *a, enum packet_kind kind, int client)
{
    return message_send(a->supervisor->launch.supervisor_end, MESSAGE_CLIENT, kind, NULL, client);
}

/* Only growth past the limit ends anything, so that a command can still make room. */
static void bound_store(struct server_state *a)
{
    const struct supervisor *s = a->supervisor;
    struct error error = {0};
    bool has_processes = a->commands != a->shared->commands || a->shared->has_processes;
    nanos began = clock_now();
    int64_t bytes = 0;
    bool measured = overlay_state_bytes(a->server->store, &bytes, &error);
    a->evicted = !measured || (!a->evicted && bytes > larger(s->plan->spec.options.limits.tmp_bytes,
                                                             a->overlay_state_bytes));
    if (a->evicted) {
        error_print(&error);
        if (measured)
            say("the session's overlays grew past the tmp_size of %s, so its processes were ended; "
                "remove files, or apply the changes",
                policy_get(s->plan->policy, KEY_TMP_SIZE)->text);
        else
            say("the session's overlays could not be measured, so its processes were ended");
        /* Last, since a client looks for notes as soon as its command has ended. */
        message_send(s->launch.supervisor_end, MESSAGE_EVICT, LIMIT_TMP_SIZE, NULL, -1);
    }
    a->overlay_state_bytes = bytes;
    nanos now = clock_now();
    /* The evicted may write for any time yet, so the next look waits for the next command. */
    a->store_at = has_processes && !a->evicted
                      ? now + larger(STORE_REST, STORE_REST_FACTOR * (now - began))
                      : NEVER;
}

static const char *dependency_dir(const struct server_state *a, enum dependency_kind kind)
{
    const struct dependency *dependency = dependency_of(a->supervisor->plan->policy, kind);
    return dependency ? dependency->tree : NULL;
}

/* A run may have made the entry anew, while the session still shows the emptied one. */
static bool check_dependencies(const struct server_state *a, struct error *error)
{
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KINDS; kind++)
        if (dependency_dir(a, kind) && !hostfile_is(a->dependencies[kind], dependency_dir(a, kind)))
            return fail(error,
                        "the files for this session's \"%s\" were cleared from the cache; after "
                        "`sbx session stop`, the next exec prepares them again",
                        key_get(dependency_key(kind))->name);
    return true;
}

static void admit(struct server_state *a)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int client = session_accept(a->server->listener);
    struct error error = {0};
    struct packet packet;
    int fds[PACKET_FDS] = {-1, -1, -1};
    if (client < 0)
        return;
    if (!session_is_owner(client)) {
        error_add(&error, false,
                  "a session answers only the user and group that opened it, and "
                  "only in the user namespace where they did");
        wire_refuse(client, &error);
    } else if (!wire_receive(&arena, client, &packet, fds, &error) ||
               (packet.kind == PACKET_EXEC && !check_dependencies(a, &error))) {
        wire_refuse(client, &error);
    } else if (packet.kind == PACKET_EXEC) {
        if (a->evicted)
            bound_store(a);
        a->commands += wire_send(client, &a->terms, NULL, 0) && refer(a, packet.kind, client);
        a->used_at = clock_now();
        a->store_at = smaller(a->store_at, first_store_look(a));
    } else if (packet.kind == PACKET_DRAIN) {
        for (size_t i = 0; i < PACKET_FDS && fds[i] >= 0; i++)
            if (hostfile_is_regular(fds[i]))
                vec_push(a->supervisor->plan->arena, &a->spools, io_take(&fds[i]));
            else if (a->drains < MAX_DRAINS)
                a->watched[++a->drains] = (struct pollfd){.fd = io_take(&fds[i]), .events = POLLIN};
        wire_send(client, &(struct packet){.kind = PACKET_ANSWER}, NULL, 0);
    } else if (packet.kind >= PACKET_PS) {
        refer(a, packet.kind, client);
    }
    for (size_t i = 0; i < PACKET_FDS; i++)
        io_close(&fds[i]);
}

static void drain(struct server_state *a)
{
    char dropped[DRAIN_BYTES];
    for (size_t i = a->drains; i > 0; i--) {
        struct pollfd *output = &a->watched[i];
        if (!output->revents)
            continue;
        ssize_t got = read(output->fd, dropped, sizeof dropped);
        a->drain_at = clock_now() + DRAIN_REST;
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
            io_close(&output->fd);
            *output = a->watched[a->drains--];
        }
    }
}

static void empty_spools(struct server_state *a)
{
    for (size_t i = a->spools.count; i-- > 0;)
        if (!spool_discard(a->spools.items[i])) {
            io_close(&a->spools.items[i]);
            a->spools.items[i] = a->spools.items[--a->spools.count];
        }
    a->spools_at = clock_now() + SPOOL_REST;
}

static nanos idle_at(const struct server_state *a)
{
    nanos idle = a->server->idle;
    if (idle == UNLIMITED || a->server->idled)
        return NEVER;
    bool busy = a->commands != a->shared->commands || a->shared->running;
    return (busy ? clock_now() : larger(a->used_at, a->shared->used_at)) + idle;
}

/* So that exec, which loads no policy, can refuse an output that would destroy one of them. */
static void describe_inputs(const struct plan *plan, fields *terms)
{
    struct run_inputs inputs = {0};
    overwrite_add_policy(plan->arena, &inputs, plan->policy->layers, plan->policy);
    for (size_t i = 0; i < RUN_INPUT_LISTS; i++) {
        struct run_input_list list = overwrite_list(&inputs, i);
        fields_add_all(plan->arena, terms, list.name, list.items);
    }
}

static bool start_listening(struct server_state *a)
{
    struct session_server *server = a->server;
    struct error *error = &a->supervisor->outcome->error;
    if ((server->listener = session_listen(server->session->directory)) < 0)
        return fail_errno(error, "cannot listen in %s", server->session->path);
    if (chdir("/") < 0 || (first_store_look(a) != NEVER &&
                           !overlay_state_bytes(server->store, &a->overlay_state_bytes, error)))
        return fail_errno(error, "cannot settle the holder");
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KINDS; kind++)
        if (dependency_dir(a, kind) &&
            (a->dependencies[kind] = open(dependency_dir(a, kind), O_RDONLY | O_CLOEXEC)) < 0)
            return fail_errno(error, "cannot open %s", dependency_dir(a, kind));
    a->terms = (struct packet){PACKET_ANSWER, exec_params_describe(a->supervisor->plan)};
    describe_inputs(a->supervisor->plan, &a->terms.fields);
    a->used_at = clock_now();
    wire_send(server->ready, &(struct packet){.kind = PACKET_ANSWER}, NULL, 0);
    io_close(&server->ready);
    return true;
}

static bool turn(struct server_state *a)
{
    struct supervisor *s = a->supervisor;
    bool resting = clock_now() < a->drain_at;
    nanos until = smaller(smaller(idle_at(a), a->store_at), resting ? a->drain_at : NEVER);
    if (a->spools.count > 0)
        until = smaller(until, a->spools_at);
    a->watched[0] = (struct pollfd){.fd = a->server->listener, .events = POLLIN};
    if (!supervisor_turn(s, a->watched, resting ? 1 : 1 + a->drains, until))
        return false;
    if (!resting)
        drain(a);
    if (clock_now() >= a->spools_at)
        empty_spools(a);
    if (clock_now() >= a->store_at)
        bound_store(a);
    if (a->watched[0].revents) {
        admit(a);
    } else if (clock_now() >= idle_at(a)) {
        a->server->idled = true;
        supervisor_end(s, SIGTERM);
    }
    if (s->outcome->stop_signal || a->server->idled)
        io_close(&a->server->listener);
    return true;
}

void server_loop(struct residence *self, struct supervisor *supervisor)
{
    struct session_server *server = (struct session_server *)self;
    struct server_state a = {.server = server,
                             .supervisor = supervisor,
                             .shared = server->config->shared,
                             .store_at = NEVER};
    supervisor->backstop = NEVER;
    while (!supervisor->started)
        if (!supervisor_turn(supervisor, NULL, 0, NEVER))
            return;
    for (bool open = start_listening(&a); open;)
        open = turn(&a);
    io_close(&server->listener);
}
