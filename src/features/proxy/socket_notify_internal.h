/* The private interface between socket_notify_linux.c and its helper files. Linux only. All of it
 * runs in the supervisor, and sets errno on failure. */
#pragma once

#include "features/proxy/socket_notify.h"
#include "spec/spec.h"

#include <poll.h>
#include <sys/resource.h>

/* socket_copies_linux.c: the supervisor's descriptors of the command's sockets. A copy is kept only
 * until its socket is connected or listens. From then on the command holds the only descriptors, so
 * that close(2) ends the connection or frees the port at once. */

struct socket_copy {
    int fd;
    int family;
    ino_t inode;
    pid_t pid; /* last seen in the command as /proc/PID/fd/NUMBER */
    int number;
    bool has_port; /* it is bound, or connecting */
    bool connecting;
    bool has_waiter; /* a blocking connect(2) waits for the outcome */
    uint64_t waiter;
    nanos deadline; /* of that wait, from SO_SNDTIMEO */
};

struct socket_copies {
    struct arena *arena;
    const struct spec_options *options;
    VEC(struct socket_copy) all;
    int epoll;               /* of those that are connecting; or -1 */
    size_t limit;            /* 0 until the first socket */
    size_t sweep_count;      /* the number of copies that triggers copies_sweep */
    nanos sweep_time;        /* when copies_sweep is next due */
    nanos sweep_interval;    /* doubles while no socket gains a port */
    struct rlimit old_files; /* to restore at the end */
    bool has_timer;
    timer_t timer;
};

/* Makes a TCP socket that can use only the loopback interface. `flags` may hold SOCK_NONBLOCK. The
 * result is valid until the next call that adds or drops a copy. */
struct socket_copy *copies_create(struct socket_copies *copies, int family, int flags);

/* The copy of a thread's descriptor, or NULL. The thread can replace the descriptor at any time, so
 * the result tells only which socket it most likely means. */
struct socket_copy *copies_find(struct socket_copies *copies, pid_t thread, int number);

void copies_drop(struct socket_copies *copies, struct socket_copy *copy);

/* Drops the copies of sockets that the command has closed. */
void copies_sweep(struct socket_copies *copies);

/* Marks a socket whose copy would keep a port in use, so that it is swept soon. */
void copies_note_port(struct socket_copies *copies, struct socket_copy *copy);

/* Adds a socket to `epoll`, with its inode as the event's data, or removes it. */
bool copies_set_connecting(struct socket_copies *copies, struct socket_copy *copy, bool connecting);

/* connect(2), which does not block whatever the socket's flags are. Returns 0 or an errno. */
int copies_connect(struct socket_copies *copies, const struct socket_copy *copy,
                   const struct endpoint *peer);

/* `address` in the form that a socket of `family` takes. */
socklen_t copies_address(int family, const struct endpoint *address, union socket_address *raw);

void copies_close(struct socket_copies *copies);

/* sock_diag_linux.c: who listens in the host's network; see sock_diag(7). */

struct tcp_listener {
    uint64_t cookie; /* as SO_COOKIE gives it; the kernel never reuses one */
    struct in6_addr address;
    bool v6_only;
};

typedef VEC(struct tcp_listener) tcp_listeners;

/* Lists the sockets that listen on `port`, or on any port if it is 0. */
bool sock_diag_listeners(struct arena *arena, uint16_t port, tcp_listeners *found);

/* Whether a connection to `address`, which is no wildcard, can arrive at the listener. */
bool tcp_listener_covers(const struct tcp_listener *listener, const struct in6_addr *address);

/* client_handover_linux.c: a listener to which the supervisor connects the sockets that are meant
 * for the gateway. It passes on only those, so no other process of the host can use the proxy. */

struct expected_client {
    struct in6_addr source;
    uint16_t source_port;
    struct passed_client passed;
    nanos expires;
};

struct client_handover {
    struct arena *arena;
    int listener; /* each of these is -1 if the run has no proxy */
    int channel;
    int gateway_end;
    uint16_t port;
    VEC(struct expected_client) expected;
    nanos paused_until; /* after accept(2) has failed */
};

bool handover_open(struct client_handover *handover, struct error *error);

/* Records that the socket `fd`, which is connecting to `port`, is meant for `target`. */
bool handover_expect(struct client_handover *handover, int fd, const struct endpoint *target);

/* What to wait for before calling handover_pass, which passes on the clients that are waiting. */
struct pollfd handover_wants(const struct client_handover *handover, nanos *until);
void handover_pass(struct client_handover *handover);

void handover_close(struct client_handover *handover);
