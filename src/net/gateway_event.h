/* What the gateway tells the supervisor: records of one size, over a channel. The supervisor sends
 * nothing back, and ends its side of the channel to say that the run is over. */
#pragma once

#include "net/endpoint.h"
#include "util/clock.h"

/* How long the gateway may go on after that. */
#define DRAIN_TIME SECOND

enum gateway_event_kind {
    EVENT_FAILED,  /* the gateway cannot go on */
    EVENT_BLOCKED, /* the rules refused a target */
    EVENT_LIMIT    /* a connection passed one of the gateway's limits */
};

struct gateway_event {
    uint8_t kind;
    char target[MAX_HOST_LENGTH + sizeof ":65535"];
    char message[760];
    char allow[sizeof "allow_host = :65535" +
               MAX_HOST_LENGTH]; /* the line that would lift a block */
};
