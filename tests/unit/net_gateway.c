/* What cannot be seen through the executable in a test's time, or on Linux at all: the gateway's
 * time limits, its confinement from within, and its work without a socket broker. */
#include "base/io.h"
#include "features/proxy/gateway_control.h"
#include "features/proxy/proxy_server.h"
#include "features/proxy/relay.h"
#include "sandbox/gateway_socket_broker.h"
#include "support/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(net_gateway);

/* Gives `peer` one end of a channel, and returns the other. */
static int connect_peer(struct peer *peer)
{
    int ends[2] = {-1, -1};
    cr_assert(io_channel(ends) && io_set_nonblocking(ends[0]));
    peer_init(peer, ends[0]);
    return ends[1];
}

static const char *read_to_end(int fd)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer text = {0};
    cr_assert(io_read_all(&arena, fd, MAX_HEAD_BYTES, &text));
    return fmt("%s", text.data);
}

static struct gateway_state state_with_short_timeouts(int *events)
{
    static const struct network_plan plan = {.proxy = true};
    int ends[2] = {-1, -1};
    cr_assert(io_channel(ends));
    *events = ends[1];
    return (struct gateway_state){
        .plan = &plan,
        .limits = {.head_time = 20 * MILLISECOND, .idle_time = 30 * MILLISECOND},
        .supervisor = ends[0],
        .supervisor_lock = PTHREAD_MUTEX_INITIALIZER};
}

static void assert_reported(int events, const char *limit, const char *part)
{
    struct gateway_event event;
    cr_assert_eq(recv(events, &event, sizeof event, MSG_DONTWAIT), sizeof event);
    cr_assert_eq(event.kind, EVENT_LIMIT);
    cr_assert_str_eq(event.target, limit);
    assert_contains(event.message, part);
}

Test(net_gateway, a_head_that_never_ends_gets_a_408)
{
    int events = -1;
    struct gateway_state state = state_with_short_timeouts(&events);
    struct peer client;
    int command = connect_peer(&client);
    cr_assert(io_write_all(command, "GET ", 4));
    proxy_serve(&state, &client, &(struct peer){.fd = -1});
    assert_contains(read_to_end(command), "HTTP/1.1 408 ");
    assert_reported(events, "head_time", "limit of 0.02 seconds");
}

Test(net_gateway, an_idle_tunnel_is_closed_with_a_notice)
{
    int events = -1;
    struct gateway_state state = state_with_short_timeouts(&events);
    struct peer inside;
    struct peer outside;
    int command = connect_peer(&inside);
    int server = connect_peer(&outside);
    cr_assert(io_write_all(command, "hello", 5));
    relay_tunnel(&state, &inside, &outside, state.limits.idle_time);
    peer_close(&outside);
    cr_assert_str_eq(read_to_end(server), "hello");
    assert_reported(events, "idle_time", "limit of 0.03 seconds");
}

Test(net_gateway, without_a_socket_broker_it_serves_a_listener_of_the_hosts_run_after_run)
{
    static const char request[] = "CONNECT refused.test:1 HTTP/1.1\r\n\r\n";
    AUTO_ARENA struct arena arena = {0};
    struct network_plan plan = {.proxy = true};
    struct error error = {0};
    for (int run = 0; run < 3; run++) {
        struct gateway gateway;
        uint16_t port = 0;
        AUTO_CLOSE int listener = gateway_listen(&port, &error);
        cr_assert(listener >= 0 && gateway_start(&gateway, &arena, &plan, -1, listener, &error));

        struct endpoint proxy = endpoint_loopback(AF_INET, port);
        union socket_address address;
        socklen_t length = endpoint_to_socket(&proxy, &address);
        AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM, 0);
        cr_assert(connect(fd, &address.any, length) == 0 &&
                  io_write_all(fd, request, strlen(request)));
        assert_contains(read_to_end(fd), "HTTP/1.1 403 ");

        pid_t pid = gateway.pid;
        cr_assert(gateway_stop(&gateway, &error), "%s", error.text);
        cr_assert(waitpid(pid, NULL, WNOHANG) < 0 && errno == ECHILD);
        assert_contains(gateway_next_notice(&gateway), "allow_host = refused.test:1");
        cr_assert_null(gateway_next_notice(&gateway));
        cr_assert_str_eq(gateway.blocked.items[0].allow, "allow_host = refused.test:1");
    }
}

Test(net_gateway, what_a_subverted_gateway_says_stays_text)
{
    AUTO_ARENA struct arena arena = {0};
    struct peer channel;
    int subverted = connect_peer(&channel);
    struct gateway gateway = {.pid = getpid(), .arena = &arena, .channel = channel.fd};
    struct gateway_event event;
    memset(&event, '\033', sizeof event);
    cr_assert(io_write_all(subverted, &event, 10) && gateway_read(&gateway));
    cr_assert_null(gateway_next_notice(&gateway));
    cr_assert(io_write_all(subverted, &event, sizeof event - 10) && gateway_read(&gateway));
    const char *notice = gateway_next_notice(&gateway);
    cr_assert_eq(strspn(notice, "?"), sizeof event.message - 1);
    cr_assert_eq(strlen(notice), sizeof event.message - 1);
}

Test(net_gateway, init_never_waits_for_the_gateway_once_it_is_ready)
{
    int broker[2] = {-1, -1};
    cr_assert(io_channel(broker) && socket_broker_send_ready(broker[0]) &&
              socket_broker_serve_setup(broker[1]));
    cr_assert(socket_broker_serve(broker[1]));
    cr_assert(io_write_all(broker[0], "?", 1));
    cr_assert_not(socket_broker_serve(broker[1]));
}

enum ability {
    READS_SETTINGS = 1,
    MAKES_TCP_SOCKETS = 2,
    READS_OWN_FILES = 4,
    WRITES = 8,
    MAKES_UNIX_SOCKETS = 16,
    SIGNALS = 32,
    FORKS = 64
};

static int abilities(bool confined)
{
    pid_t pid = fork();
    cr_assert(pid >= 0);
    if (pid == 0) {
        if (confined && !gateway_confine(&(struct error){0}))
            _exit(0);
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        _exit((open("/etc/passwd", O_RDONLY) >= 0) * READS_SETTINGS |
              (socket(AF_INET, SOCK_STREAM, 0) >= 0) * MAKES_TCP_SOCKETS |
              (open("file", O_RDONLY) >= 0) * READS_OWN_FILES |
              (open("file", O_WRONLY) >= 0) * WRITES |
              (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) * MAKES_UNIX_SOCKETS |
              (!kill(getpid(), 0) || !fcntl(socket(AF_INET, SOCK_STREAM, 0), F_SETOWN, getpid())) *
                  SIGNALS |
              (child > 0) * FORKS);
    }
    int status = 0;
    cr_assert(waitpid(pid, &status, 0) == pid && WIFEXITED(status));
    return WEXITSTATUS(status);
}

Test(net_gateway, once_confined_it_can_do_little_but_resolve_and_connect)
{
    succeeds("touch file && chmod 666 file");
    bool landlock =
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
    cr_assert_eq(abilities(false), 2 * FORKS - 1);
    cr_assert_eq(abilities(true),
                 READS_SETTINGS | MAKES_TCP_SOCKETS | (landlock ? 0 : READS_OWN_FILES));
}
