/* The gateway process: sets up, then gives each connection a thread; see serve.h. */
#include "net/serve.h"

#include "net/confine.h"
#include "net/doors.h"
#include "net/proxy.h"
#include "net/relay.h"
#include "net/sockets.h"
#include "net/well.h"
#include "util/io.h"
#include "util/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 1024,
    WANTED_DESCRIPTORS = 10240, /* the most that macOS grants */
    SPARE_DESCRIPTORS = 64,
    STACK_BYTES = 512 * 1024
};

static const struct hub_limits limits = {.connections = MOST_CONNECTIONS,
                                         .head_time = 30 * SECOND,
                                         .connect_time = 30 * SECOND,
                                         .idle_time = 900 * SECOND};

struct visit {
    struct hub *hub;
    const struct door *door;
    struct peer client;
    struct peer server;
};

/* "localhost" is two addresses, and a server often listens on only one. */
static void forward(struct hub *hub, const struct door *door, struct peer *client,
                    struct peer *server)
{
    int other = door->family == AF_INET ? AF_INET6 : AF_INET;
    struct addresses loopback = {
        2, {endpoint_loopback(door->family, door->port), endpoint_loopback(other, door->port)}};
    bool outward = door->kind == DOOR_TO_HOST;
    peer_open(server, socket_connect(hub, outward ? SIDE_HOST : SIDE_SANDBOX, &loopback, -1));
    if (server->fd < 0)
        socket_abort(client->fd);
    else
        relay_tunnel(hub, outward ? client : server, outward ? server : client, NEVER);
}

static void *serve_visit(void *argument)
{
    AUTO_FREE struct visit *visit = argument;
    if (visit->door->kind == DOOR_PROXY)
        proxy_serve(visit->hub, &visit->client, &visit->server);
    else
        forward(visit->hub, visit->door, &visit->client, &visit->server);
    peer_close(&visit->client);
    peer_close(&visit->server);
    visit->hub->connections--;
    return NULL;
}

/* Returns 0 or an errno. */
static int start_thread(struct hub *hub, const struct door *door, int fd,
                        const pthread_attr_t *attributes)
{
    struct visit *visit = malloc(sizeof *visit);
    if (!visit)
        return ENOMEM;
    visit->hub = hub;
    visit->door = door;
    peer_open(&visit->client, fd);
    peer_open(&visit->server, -1);
    hub->connections++;
    pthread_t thread;
    int cause = pthread_create(&thread, attributes, serve_visit, visit);
    if (cause != 0) {
        hub->connections--;
        free(visit);
    }
    return cause;
}

static void turn_away(struct hub *hub, const struct door *door, int fd, int cause)
{
    AUTO_ARENA struct arena arena = {0};
    const char *message =
        cause
            ? text_format(&arena, "refused a connection for want of a thread: %s", strerror(cause))
            : text_format(&arena, "refused a connection past the limit of %u at once",
                          hub->limits.connections);
    hub_tell(hub, EVENT_LIMIT, "connections", message);
    const char *response = http_write_refusal(&arena, HTTP_UNAVAILABLE, message);
    if (door->kind != DOOR_PROXY || send(fd, response, strlen(response), MSG_NOSIGNAL) < 0)
        socket_abort(fd);
}

static void admit(struct hub *hub, const struct door *door, const pthread_attr_t *attributes)
{
    AUTO_CLOSE int fd = accept(door->fd, NULL, NULL);
    if (fd < 0 || !socket_prepare(fd)) {
        /* Out of descriptors, the door stays readable: let connections end rather than spin. */
        if (errno != EAGAIN && errno != ECONNABORTED)
            system_poll(NULL, 0, 10 * MILLISECOND);
        return;
    }
    int cause = 0;
    if (hub->connections >= hub->limits.connections ||
        (cause = start_thread(hub, door, fd, attributes)))
        turn_away(hub, door, fd, cause);
    else
        io_take(&fd);
}

/* Returns when the run is over, and nobody is left waiting at a door. */
static bool admit_all(struct hub *hub, struct arena *arena, const doors *all, struct error *error)
{
    pthread_attr_t attributes;
    if ((errno = pthread_attr_init(&attributes)) ||
        (errno = pthread_attr_setstacksize(&attributes, STACK_BYTES)) ||
        (errno = pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED)))
        return fail_errno(error, "the network gateway cannot prepare its threads");
    struct pollfd *waits = arena_alloc(arena, all->count + 1, sizeof *waits);
    for (size_t i = 0; i < all->count; i++)
        waits[i] = (struct pollfd){.fd = all->items[i].fd, .events = POLLIN};
    waits[all->count] = (struct pollfd){.fd = hub->supervisor, .events = POLLIN};

    for (bool over = false; system_poll(waits, all->count + 1, NEVER);) {
        bool anybody = false;
        for (size_t i = 0; i < all->count; i++)
            if (waits[i].revents) {
                admit(hub, &all->items[i], &attributes);
                anybody = true;
            }
        /* One more round after the end was seen: poll looked at the doors before it. */
        if (over && !anybody)
            return true;
        over = waits[all->count].revents != 0;
    }
    return fail_errno(error, "the network gateway cannot wait for connections");
}

/* What the command sent just before it ended may still be on its way. Each thread ends by itself
 * once it has delivered that, unless it is waiting for the resolver. */
static void drain(const struct hub *hub)
{
    nanos deadline = clock_now() + DRAIN_TIME;
    while (hub->connections > hub->lookups && clock_until(deadline) > 0)
        system_poll(NULL, 0, 200 * MICROSECOND);
}

/* Leaves the caller's terminal, signals and descriptors behind. Ctrl-C is for the command, which
 * may need the network while it shuts down. */
static bool detach(const struct hub *hub, int listener)
{
    sigset_t all;
    sigfillset(&all);
    const int keep[] = {hub->supervisor, hub->well, listener};
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || setsid() < 0 ||
        !io_close_others(keep, COUNT(keep)))
        return false;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR);
#ifdef __SANITIZE_ADDRESS__
    const int last = STDOUT_FILENO; /* a sanitizer's report has to be seen */
#else
    const int last = STDERR_FILENO;
#endif
    for (int fd = STDIN_FILENO; fd <= last; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return false;
    return true;
}

/* A connection takes two descriptors, so a low hard limit allows fewer of them. */
static bool claim_descriptors(struct hub *hub)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return false;
    rlim_t for_doors = 2 * hub->plan->ports.count + hub->plan->published.count;
    if (files.rlim_cur < WANTED_DESCRIPTORS + for_doors)
        files.rlim_cur = files.rlim_max < WANTED_DESCRIPTORS + for_doors
                             ? files.rlim_max
                             : WANTED_DESCRIPTORS + for_doors;
    rlim_t reserved = SPARE_DESCRIPTORS + for_doors;
    rlim_t room = files.rlim_cur > reserved + 2 ? (files.rlim_cur - reserved) / 2 : 1;
    if (room < hub->limits.connections)
        hub->limits.connections = (unsigned)room;
    return setrlimit(RLIMIT_NOFILE, &files) == 0;
}

static bool set_up(struct hub *hub, struct arena *arena, int listener, doors *all,
                   struct error *error)
{
    if (!detach(hub, listener) || !claim_descriptors(hub))
        return fail_errno(error, "cannot set up the network gateway");
    if (listener >= 0)
        vec_push(arena, all, (struct door){listener, DOOR_PROXY, AF_INET, 0});
    else if (!doors_open(hub, arena, all, error))
        return false;
    vec_each (door, all)
        if (!io_set_nonblocking(door->fd))
            return fail_errno(error, "cannot set up the network gateway");
    /* The command starts only after this, so none of its bytes meets an unconfined gateway. */
    if (!confine(error))
        return false;
    if (hub->well >= 0 && !well_say_ready(hub->well))
        return fail_errno(error, "the network gateway cannot reach the sandbox");
    if (hub->plan->published.count == 0)
        io_close(&hub->well);
    return true;
}

_Noreturn void serve(const struct network_plan *plan, int supervisor, int well, int listener)
{
    struct hub hub = {.plan = plan,
                      .limits = limits,
                      .supervisor = supervisor,
                      .supervisor_lock = PTHREAD_MUTEX_INITIALIZER,
                      .well = well,
                      .well_lock = PTHREAD_MUTEX_INITIALIZER};
    struct arena arena = {0};
    struct error error = {0};
    doors all = {0};
    if (set_up(&hub, &arena, listener, &all, &error) && admit_all(&hub, &arena, &all, &error)) {
        drain(&hub);
        _exit(EXIT_SUCCESS);
    }
    /* If init ended first, it has a failure of its own to report, and that is the one to show. */
    if (errno == EPIPE)
        hub_wait(&hub, -1, 0, NEVER);
    else
        hub_tell(&hub, EVENT_FAILED, "", error.text);
    _exit(EXIT_SBX_FAILED);
}
