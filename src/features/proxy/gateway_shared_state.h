/* The gateway process, which trusts the plan: its sockets, and the state that its threads share.
 * Each connection has its own thread, so that a slow DNS lookup or peer delays no other. */
#pragma once

#include "features/proxy/gateway_control.h"

#include <pthread.h>
#include <stdatomic.h>

struct gateway_limits {
    unsigned connections;
    nanos head_time;    /* to receive a request or response head, from its first byte */
    nanos connect_time; /* to try all the addresses of a target */
    nanos idle_time;    /* how long a proxied connection may carry no data */
};

/* For gateway_changes.c. */
struct changed_rules {
    pthread_mutex_t question_lock; /* held while the supervisor is asked */
    pthread_mutex_t lock;          /* for the members below, and for replacing the plan */
    struct arena arena;
    host_rules refused;
};

struct gateway_state {
    _Atomic(const struct network_plan *) plan; /* replaced when a host is added */
    struct change_channels channels;
    struct changed_rules changed;
    struct gateway_limits limits;
    strings secrets;         /* the values of the plan's secrets, in the same order */
    struct tls_context *tls; /* NULL unless the plan has secrets or request rules */

    int supervisor; /* the channel to the supervisor; readable once the run has ended */
    pthread_mutex_t supervisor_lock;
    int broker;
    pthread_mutex_t broker_lock;
    struct dns_names *names; /* private to the DNS stub */
    pthread_mutex_t names_lock;

    atomic_uint connections;
    atomic_uint lookups; /* connections that are waiting for the resolver */
    atomic_uint pipes;
};

enum side {
    SIDE_HOST,
    SIDE_SANDBOX
};

/* Sets the event's target and sends it to the supervisor, or exits if that fails. */
void state_send_event(struct gateway_state *state, struct gateway_event *event, const char *target);

/* Makes an event and sends it. `allow` may be NULL. */
void state_report(struct gateway_state *state, enum gateway_event_kind kind, const char *target,
                  const char *message, const char *allow);

/* Reports a refused lookup for the audit log. `client_port` is the query's UDP port, or 0. */
void state_report_refused_name(struct gateway_state *state, const char *name, uint16_t client_port);

/* Returns a new TCP socket in the host's or the sandbox's network namespace, or -1. */
int state_socket(struct gateway_state *state, enum side side, int family);

/* Waits for poll events on `fd`. Fails with ETIMEDOUT, or with ECANCELED when the run has ended. */
bool state_wait(const struct gateway_state *state, int fd, short events, nanos deadline);

/* tcp.c: nonblocking TCP sockets, on addresses that were already allowed. Failures set errno. */

enum {
    MAX_ADDRESSES = 8
};

struct addresses {
    size_t count;
    struct endpoint items[MAX_ADDRESSES];
};

/* The address and the port of an AF_INET or AF_INET6 socket address. */
struct endpoint tcp_endpoint(const union socket_address *raw);
bool tcp_listen(int fd, const struct endpoint *address);

/* Sets O_NONBLOCK and TCP_NODELAY, for relaying. */
bool tcp_prepare(int fd);

/* Probes a silent peer every few seconds, so that poll(2) reports POLLERR once it has gone. */
bool tcp_keep_alive(int fd);

/* Makes close(2) send a reset, so that the peer does not mistake a failure for end-of-file. */
void tcp_reset_on_close(int fd);

/* Starts an attempt on each address in turn, a short delay apart, and returns the first socket that
 * connects. Gives up when `cancel` becomes readable; pass -1 for none. */
int tcp_connect(struct gateway_state *state, enum side side, const struct addresses *addresses,
                int cancel);

struct listener {
    int fd;
    enum listener_kind {
        LISTENER_PROXY,
        LISTENER_TRANSPARENT, /* for clients that do not know of the proxy */
        LISTENER_DNS,         /* a UDP socket */
        LISTENER_TO_HOST,     /* allow_port */
        LISTENER_TO_SANDBOX   /* publish */
    } kind;
    int family;    /* of the loopback address that it listens on */
    uint16_t port; /* the port that connections are forwarded to */
};

typedef VEC(struct listener) listeners;

/* Opens the plan's listening sockets, before the gateway confines itself and the command starts.
 * Also sends each pass_listener socket to its receiver. On failure, errno holds the cause. */
bool listeners_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                    struct error *error);

/* Moves the values of the plan's secrets to `state`, and overwrites every other variable except the
 * resolver's settings. */
bool gateway_clear_environment(struct gateway_state *state, struct arena *arena,
                               struct error *error);

/* Starts a thread for each connection. Returns when the run has ended and none is waiting. */
bool gateway_accept_loop(struct gateway_state *state, struct arena *arena, const listeners *all,
                         struct error *error);

/* Under --ask, waits for the user's answer about a target that no rule decides. A yes becomes a
 * rule of the plan, so the caller checks the target afterwards as usual. */
void changes_ask(struct gateway_state *state, const struct endpoint *target);

/* In a session, starts the thread that receives new hosts and ports. */
bool changes_start(struct gateway_state *state, struct error *error);

/* Restricts the gateway to resolving names, connecting and relaying. It is called while the gateway
 * is single-threaded, before it reads any data from the command. */
bool gateway_confine(struct error *error);

/* `supervisor` is the channel for struct gateway_event. For `broker` and `proxy_fd`, see
 * gateway_start. */
_Noreturn void gateway_main(const struct network_plan *plan, int supervisor,
                            struct change_channels channels, int broker, int proxy_fd);
