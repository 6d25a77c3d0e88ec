/* Relays data in both directions between a peer in the sandbox and one outside. It reads more only
 * after it has written what it holds, so a peer that never reads cannot make it use more memory.
 * Runs in the gateway. */
#pragma once

#include "features/proxy/peer_buffer.h"

/* One direction of a relay. */
struct flow {
    struct peer *from;
    struct peer *to;
    struct http_body body; /* what is still to be read */
    enum {
        FLOW_OPEN,
        FLOW_WRITE_FAILED, /* `to` accepts no more data, but may still send some */
        FLOW_READ_FAILED   /* `from` disconnected early, or sent a malformed body */
    } status;
    size_t scanned; /* pending bytes of `from` that belong to the body */
    uint64_t copied;
    int pipe[2];
    size_t piped;
};

struct relay {
    struct gateway_state *state;
    nanos idle_time; /* or NEVER */
    struct flow out; /* from the sandbox to the outside */
    struct flow in;
    /* How a disconnect of the inside peer is noticed once `out` has finished. */
    enum {
        WATCH_EOF,
        WATCH_RESET,
        WATCH_NOTHING
    } watch;
};

enum relay_goal {
    RELAY_UNTIL_ANSWERED, /* the outside peer has sent data; none is forwarded yet */
    RELAY_UNTIL_RECEIVED, /* the incoming body is complete */
    RELAY_UNTIL_CLOSED    /* both sides have sent end-of-file, and it was forwarded */
};

/* Both bodies start as BODY_UNTIL_CLOSE. */
struct relay relay_begin(struct gateway_state *state, struct peer *inside, struct peer *outside,
                         nanos idle_time);
void relay_end(struct relay *relay);

#define AUTO_RELAY __attribute__((cleanup(relay_end)))

/* Fails with ETIMEDOUT after the idle time, with ECANCELED when the run has ended and all of the
 * command's data has been delivered, or with ECONNRESET after FLOW_READ_FAILED. An end-of-file that
 * follows a complete outgoing body is forwarded too. */
bool relay_run(struct relay *relay, enum relay_goal goal);

bool flow_is_complete(const struct flow *flow);

/* Relays until both sides have closed. If one connection fails, both are reset. */
void relay_tunnel(struct gateway_state *state, struct peer *inside, struct peer *outside,
                  nanos idle_time);

/* Opens a pipe for moving data between sockets without copying it, if the system supports that. */
bool splice_open(int ends[2]);

/* Moves data from a socket to the pipe, or the reverse. Returns what recv(2) or send(2) would. */
ssize_t splice_move(int from, int to, size_t length);
