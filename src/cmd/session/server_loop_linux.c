/* The server's part in the supervisor's loop: it accepts clients, discards the output of background
 * processes, bounds the overlays on disk, and closes an idle session; see server.h. */
#include "cmd/session/server.h"

#include "base/io.h"
#include "cmd/session/exec_spec.h"
#include "cmd/session/observer.h"
#include "features/overlay/session_layers.h"
#include "run/open_host_file.h"
#include "run/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* No limit applies to the server, so it pauses between reads of endless output. */
#define DRAIN_INTERVAL (2 * MILLISECOND)
#define SPOOL_INTERVAL (20 * MILLISECOND)
#define OVERLAY_INTERVAL (100 * MILLISECOND)

enum {
    DRAIN_BYTES = 64 << 10,
    /* With this many spool files open, new commands get pipes instead. Each running command can
     * still add two, since a spool that is not emptied could fill the disk. Even with those and
     * MAX_DRAINS, the server has fewer than 1024 descriptors. */
    MAX_SPOOLS = 128,
    /* After measuring the overlays, wait this many times as long as that took. */
    OVERLAY_INTERVAL_FACTOR = 20
};

static nanos first_overlay_check(const struct session_server *server)
{
    const struct plan *plan = server->supervisor->plan;
    return plan->spec.options.limits.tmp_bytes != UNLIMITED &&
                   access(server->overlay_state, F_OK) == 0
               ? clock_now() + OVERLAY_INTERVAL
               : NEVER;
}

/* Passes a connection to PID 1. If PID 1 has died, the supervisor sees EOF on its channel next. */
static bool pass_client(const struct session_server *server, enum packet_kind kind, int client)
{
    return message_send(server->supervisor->launch.supervisor_end, MESSAGE_CLIENT, kind, NULL,
                        client);
}

/* Kills processes only if the overlays grew past the limit, so that a command can still delete
 * files. */
static void limit_overlays(struct session_server *server)
{
    const struct supervisor *s = server->supervisor;
    struct error error = {0};
    bool has_processes =
        server->commands != server->config.shared->commands || server->config.shared->has_processes;
    nanos began = clock_now();
    int64_t bytes = 0;
    bool measured = overlay_state_bytes(server->overlay_state, &bytes, &error);
    server->evicted =
        !measured || (!server->evicted && bytes > larger(s->plan->spec.options.limits.tmp_bytes,
                                                         server->overlay_bytes));
    if (server->evicted) {
        error_print(&error);
        if (measured)
            say("the session's overlays grew past the tmp_size of %s, so its processes were ended; "
                "remove files, or apply the changes",
                policy_get(s->plan->policy, KEY_TMP_SIZE)->text);
        else
            say("the session's overlays could not be measured, so its processes were ended");
        /* Send this last: a client prints the notes as soon as its command has ended. */
        message_send(s->launch.supervisor_end, MESSAGE_EVICT, LIMIT_TMP_SIZE, NULL, -1);
    }
    server->overlay_bytes = bytes;
    nanos now = clock_now();
    /* Killed processes may still be writing, so measure again only when the next command arrives.
     */
    server->overlay_check_at =
        has_processes && !server->evicted
            ? now + larger(OVERLAY_INTERVAL, OVERLAY_INTERVAL_FACTOR * (now - began))
            : NEVER;
}

static const char *dependency_dir(const struct session_server *server, enum dependency_kind kind)
{
    const struct dependency *dependency = dependency_of(server->supervisor->plan->policy, kind);
    return dependency ? dependency->tree : NULL;
}

/* After `sbx cache clear`, a run may have rebuilt the entry at the same path, while the session
 * still has the deleted one mounted. */
static bool check_dependencies(const struct session_server *server, struct error *error)
{
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KINDS; kind++)
        if (dependency_dir(server, kind) &&
            !hostfile_is(server->dependencies[kind], dependency_dir(server, kind)))
            return fail(error,
                        "the files for this session's \"%s\" were cleared from the cache; after "
                        "`sbx session stop`, the next exec prepares them again",
                        key_get(dependency_key(kind))->name);
    return true;
}

/* The client needs neither the filters nor the Landlock rules, and cannot change them. */
static bool describe_session(struct arena *arena, const struct session_server *server, int client)
{
    const struct spec *whole = server->supervisor->spec;
    struct spec spec = {.options = whole->options,
                        .environment = whole->environment,
                        .workdir = whole->workdir,
                        .private_tmp = ""};
    struct packet answer = {.kind = PACKET_ANSWER};
    vec_each (field, &server->description)
        vec_push(arena, &answer.fields, *field);
    fields_add_number(arena, &answer.fields, "no_spools",
                      server->config.spools < 0 || server->spools.count >= MAX_SPOOLS);
    return protocol_send(client, &answer, NULL, 0) && spec_send(client, &spec, NULL, 0);
}

static void accept_client(struct session_server *server)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int client = session_accept(server->listener);
    struct error error = {0};
    struct packet packet;
    int fds[PACKET_FDS] = {-1, -1, -1};
    if (client < 0)
        return;
    if (!session_is_owner(client)) {
        error_add(&error, false,
                  "a session answers only the user and group that opened it, and "
                  "only in the user namespace where they did");
        protocol_refuse(client, &error);
    } else if (!protocol_receive(&arena, client, &packet, fds, &error) ||
               (packet.kind == PACKET_EXEC && !check_dependencies(server, &error))) {
        protocol_refuse(client, &error);
    } else if (packet.kind == PACKET_EXEC) {
        if (server->evicted)
            limit_overlays(server);
        server->commands +=
            describe_session(&arena, server, client) && pass_client(server, packet.kind, client);
        server->used_at = clock_now();
        server->overlay_check_at = smaller(server->overlay_check_at, first_overlay_check(server));
    } else if (packet.kind == PACKET_OBSERVE) {
        observer_fork(server->supervisor, &packet, client, fds[0]);
    } else if (packet.kind == PACKET_DRAIN) {
        for (size_t i = 0; i < PACKET_FDS && fds[i] >= 0; i++)
            if (hostfile_is_regular(fds[i]))
                vec_push(server->supervisor->plan->arena, &server->spools, io_take(&fds[i]));
            else if (server->drain_count < MAX_DRAINS)
                server->drains[server->drain_count++] = io_take(&fds[i]);
        protocol_send(client, &(struct packet){.kind = PACKET_ANSWER}, NULL, 0);
    } else if (!session_network_serve(&server->network, &packet, &client, fds) &&
               packet.kind >= PACKET_PS) {
        pass_client(server, packet.kind, client);
    }
    for (size_t i = 0; i < PACKET_FDS; i++)
        io_close(&fds[i]);
}

static void drain(struct session_server *server, const struct pollfd *fds)
{
    char dropped[DRAIN_BYTES];
    for (size_t i = server->drains_polled; i-- > 0;) {
        if (!fds[i].revents)
            continue;
        ssize_t got = read(server->drains[i], dropped, sizeof dropped);
        server->drain_at = clock_now() + DRAIN_INTERVAL;
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
            io_close(&server->drains[i]);
            server->drains[i] = server->drains[--server->drain_count];
        }
    }
}

static void empty_spools(struct session_server *server)
{
    for (size_t i = server->spools.count; i-- > 0;)
        if (!spool_discard(server->spools.items[i])) {
            io_close(&server->spools.items[i]);
            server->spools.items[i] = server->spools.items[--server->spools.count];
        }
    server->spools_at = clock_now() + SPOOL_INTERVAL;
}

static nanos idle_at(const struct session_server *server)
{
    nanos idle = server->idle;
    if (idle == UNLIMITED || server->idled)
        return NEVER;
    bool busy =
        server->commands != server->config.shared->commands || server->config.shared->running;
    return (busy ? clock_now() : larger(server->used_at, server->config.shared->used_at)) + idle;
}

static bool start_listening(struct session_server *server)
{
    struct error *error = &server->supervisor->outcome->error;
    if ((server->listener = session_listen(server->session->directory)) < 0)
        return fail_errno(error, "cannot listen in %s", server->session->path);
    if (chdir("/") < 0 ||
        (first_overlay_check(server) != NEVER &&
         !overlay_state_bytes(server->overlay_state, &server->overlay_bytes, error)))
        return fail_errno(error, "cannot set up the session's server");
    for (enum dependency_kind kind = 0; kind < DEPENDENCY_KINDS; kind++)
        if (dependency_dir(server, kind) &&
            (server->dependencies[kind] =
                 open(dependency_dir(server, kind), O_RDONLY | O_CLOEXEC)) < 0)
            return fail_errno(error, "cannot open %s", dependency_dir(server, kind));
    server->description = exec_params_describe(server->supervisor);
    if (!session_network_start(&server->network, server->session, server->supervisor,
                               &server->description, error))
        return false;
    server->used_at = clock_now();
    protocol_send(server->ready, &(struct packet){.kind = PACKET_ANSWER}, NULL, 0);
    io_close(&server->ready);
    return true;
}

static bool prepare(void *state, struct supervisor *s)
{
    struct session_server *server = state;
    const struct plan *plan = s->plan;
    struct error *error = &s->outcome->error;
    struct session_init_config *config = &server->config;
    const char *cause = backend_broken(backends[0], plan->machine);
    if (!plan->backend->own_mounts)
        return fail(error, "the %s back end cannot hold a session; only %s can%s%s",
                    plan->backend->name, backends[0]->name,
                    cause ? ", and it cannot run here: " : "", cause ? cause : "");
    /* The OOM killer must kill the cgroup of one command, and not the whole session's. */
    if (s->launch.fds.cgroup >= 0 && !io_write_small(s->launch.fds.cgroup, "memory.oom.group", "0"))
        return fail_errno(error, "cannot set up the cgroup %s", plan->cgroup_path);
    int directory = server->session->directory;
    /* Without this directory, as on a full disk, the commands' outputs are pipes. */
    if (config->spools < 0 && (mkdirat(directory, "spools", S_IRWXU) == 0 || errno == EEXIST) &&
        fchmodat(directory, "spools", S_IRWXU, 0) == 0)
        config->spools = openat(directory, "spools", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    s->launch.serve = session_init_run;
    s->launch.context = config;
    return true;
}

static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    struct session_server *server = state;
    (void)fd;
    if (message->kind != MESSAGE_STARTED)
        return;
    server->supervisor = s;
    if (start_listening(server))
        return;
    io_close(&server->listener);
    supervisor_end(s, SIGKILL);
}

static size_t wait_for(void *state, struct pollfd *fds, nanos *until)
{
    struct session_server *server = state;
    bool drains_paused = clock_now() < server->drain_at;
    if (!server->supervisor)
        return 0;
    *until = smaller(smaller(*until, idle_at(server)),
                     smaller(server->overlay_check_at, drains_paused ? server->drain_at : NEVER));
    if (server->spools.count > 0)
        *until = smaller(*until, server->spools_at);
    fds[0] = (struct pollfd){.fd = server->listener, .events = POLLIN};
    server->drains_polled = drains_paused ? 0 : server->drain_count;
    for (size_t i = 0; i < server->drains_polled; i++)
        fds[1 + i] = (struct pollfd){.fd = server->drains[i], .events = POLLIN};
    return 1 + server->drains_polled;
}

static void on_event(void *state, struct supervisor *s, const struct pollfd *fds)
{
    struct session_server *server = state;
    if (!server->supervisor)
        return;
    drain(server, fds + 1);
    if (clock_now() >= server->spools_at)
        empty_spools(server);
    if (clock_now() >= server->overlay_check_at)
        limit_overlays(server);
    if (fds[0].revents) {
        accept_client(server);
    } else if (clock_now() >= idle_at(server)) {
        server->idled = true;
        supervisor_end(s, SIGTERM);
    }
    session_network_prune(&server->network);
    if (s->outcome->stop_signal || server->idled)
        io_close(&server->listener);
}

static void finish(void *state, struct supervisor *s)
{
    (void)s;
    io_close(&((struct session_server *)state)->listener);
}

const struct feature session_server_feature = {.prepare = prepare,
                                               .poll = wait_for,
                                               .event = on_event,
                                               .message = on_message,
                                               .finish = finish};
