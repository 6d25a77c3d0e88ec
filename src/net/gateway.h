/* The supervisor's handle on the gateway: the process outside the sandbox that serves the proxy and
 * carries allowed and published ports. The gateway reads the command's bytes, so the supervisor
 * does not trust what it says. */
#pragma once

#include "net/gateway_event.h"
#include "net/rules.h"

#include <sys/types.h>

/* One entry of the report's `blocked`. Its texts are printable ASCII. */
struct network_refusal {
    const char *kind;   /* "network", or "network_limit" */
    const char *target; /* HOST:PORT, or the name of a limit */
    const char *notice; /* the cause and the fix, for a person */
    uint64_t count;
    const char *allow; /* the policy line that would allow it, or NULL */
};

/* A zeroed gateway is one that was never started; reading or stopping it does nothing. */
struct gateway {
    pid_t pid; /* a child that gateway_stop reaps; nothing else may */
    VEC(struct network_refusal) blocked;

    /* The rest is private. */
    struct arena *arena;
    int channel;
    bool ended;
    const char *failure;
    size_t shown;
    struct gateway_event event;
    size_t event_length;
};

/* Forks the gateway and returns at once. Give it either its end of the well and a `listener` of -1,
 * or, where there is no network namespace, a `well` of -1 and the result of gateway_listen; then it
 * serves only the proxy. The caller still has to close its own copy of either. What the gateway
 * reports is kept in `arena`. */
bool gateway_start(struct gateway *gateway, struct arena *arena, const struct network_plan *plan,
                   int broker, int proxy_fd, struct error *error);

/* Listens on a free port of the host's loopback. Returns -1 on failure. */
int gateway_listen(uint16_t *port, struct error *error);

/* The descriptor to poll for input, or -1 if there is nothing to wait for. */
int gateway_fd(const struct gateway *gateway);

/* Takes in what the gateway has said, without blocking. False once it has failed or died, which
 * leaves the sandbox with no way out; gateway_stop then says why. */
bool gateway_read(struct gateway *gateway);

/* The notice of each entry of `blocked`, once; NULL when there is no new one. Ask after
 * gateway_read and after gateway_stop. */
const char *gateway_next_notice(struct gateway *gateway);

/* Call it when the tree is dead. It lets the gateway deliver what the command sent last, for one
 * second at most and usually for no time, then kills and reaps it. `blocked` is then complete.
 * False, with the reason, if the gateway had failed. */
bool gateway_stop(struct gateway *gateway, struct error *error);
