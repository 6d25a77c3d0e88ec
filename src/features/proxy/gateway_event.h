/* The fixed-size records that the gateway sends to the supervisor. The supervisor sends nothing
 * back; it shuts down its side of the channel to signal the end of the run. */
#pragma once

#include "base/clock.h"
#include "policy/network_address.h"

/* How long the gateway may keep relaying after the end of the run. */
#define DRAIN_TIME SECOND

enum gateway_event_kind {
    EVENT_FAILED,  /* a fatal error in the gateway */
    EVENT_BLOCKED, /* the rules refused a target */
    EVENT_LIMIT    /* a connection exceeded one of the gateway's limits */
};

struct gateway_event {
    uint8_t kind;
    char target[MAX_HOST_LENGTH + sizeof ":65535"];
    char message[760];
    char allow[sizeof "allow_host = :65535" + MAX_HOST_LENGTH]; /* policy line to allow it */
};
