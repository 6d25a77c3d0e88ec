/* Carries bytes both ways between a peer in the sandbox and one outside. It reads no more than it
 * has been able to write, so a peer that never reads costs no memory. Run by the gateway. */
#pragma once

#include "net/peer_buffer.h"

/* One direction. */
struct flow {
    struct peer *from;
    struct peer *to;
    struct http_body body; /* what is still to be read */
    enum {
        FLOW_OPEN,
        FLOW_WRITE_FAILED, /* `to` takes no more, though it may have more to say */
        FLOW_READ_FAILED   /* `from` was cut off, or sent a malformed body */
    } status;
    size_t scanned; /* pending bytes of `from` that belong to the body */
    uint64_t copied;
    int pipe[2];
    size_t piped;
};

struct relay {
    struct gateway_state *state;
    nanos idle_time; /* or NEVER */
    struct flow out; /* of the sandbox */
    struct flow in;
};

enum relay_goal {
    RELAY_UNTIL_ANSWERED, /* the outside peer has pending bytes, none of which was sent on */
    RELAY_UNTIL_RECEIVED, /* the inward body is complete */
    RELAY_UNTIL_CLOSED    /* each side has ended its output, and the other was told so */
};

/* Both bodies start as BODY_UNTIL_CLOSE. */
struct relay relay_begin(struct gateway_state *state, struct peer *inside, struct peer *outside,
                         nanos idle_time);
void relay_end(struct relay *relay);

#define AUTO_RELAY __attribute__((cleanup(relay_end)))

/* False with ETIMEDOUT when idle, ECANCELED when the run is over and all that the command sent has
 * been delivered, or ECONNRESET when a flow breaks. */
bool relay_run(struct relay *relay, enum relay_goal goal);

bool flow_is_complete(const struct flow *flow);

/* Relays until both sides have closed. If one is cut off, so is the other. */
void relay_tunnel(struct gateway_state *state, struct peer *inside, struct peer *outside,
                  nanos idle_time);
