/* The supervisor's interface to the gateway, the process outside the sandbox that serves the proxy
 * and forwards allowed and published ports. The gateway parses data from the command, so the
 * supervisor does not trust its messages. */
#pragma once

#include "base/clock.h"
#include "features/proxy/gateway_changes.h"
#include "policy/network_rules.h"

#include <sys/types.h>

/* How long the gateway may keep relaying after the end of the run. */
#define DRAIN_TIME SECOND

enum gateway_event_kind {
    EVENT_FAILED,  /* a fatal error in the gateway */
    EVENT_BUNDLES, /* the plan's CA bundles have been written */
    EVENT_BLOCKED, /* the rules refused a target */
    EVENT_CONNECT, /* the rules judged a connection or a request; `message` has the path */
    EVENT_NOTICE,  /* a failure whose cause the client cannot be told */
    EVENT_LIMIT    /* a connection exceeded one of the gateway's limits */
};

/* The fixed-size records that the gateway sends to the supervisor. The supervisor sends nothing
 * back; it shuts down its side of the channel to signal the end of the run. */
struct gateway_event {
    uint8_t kind;
    uint8_t allowed; /* these three are for EVENT_CONNECT */
    uint16_t client_port;
    char method[32];
    char target[MAX_HOST_LENGTH + sizeof ":65535"];
    char message[760];
    char allow[sizeof "allow_host = :65535" + MAX_HOST_LENGTH]; /* policy line to allow it */
};

/* One entry of the report's `blocked` list. Its strings are printable ASCII. */
struct network_refusal {
    const char *kind;   /* "network", or "network_limit" */
    const char *target; /* HOST:PORT, or the name of a limit */
    const char *notice; /* the cause and the fix, for a person */
    uint64_t count;
    const char *allow; /* the policy line that would allow it, or NULL */
};

/* A zeroed struct means "not started"; gateway_read and gateway_stop then do nothing. */
struct gateway {
    pid_t pid; /* only gateway_stop may reap this child */
    VEC(struct network_refusal) blocked;
    struct change_channels channels;
    /* A session's server sets these. An event for which `forward` is true is not recorded here. */
    bool (*forward)(void *context, const struct gateway_event *event);
    void *forward_context;
    /* Called for each EVENT_CONNECT, unless it is NULL. Set them once the gateway has started. */
    void (*on_connect)(void *context, const struct gateway_event *event);
    void *context;

    /* The rest is private. */
    struct arena *arena;
    int channel;
    bool ended;
    const char *bundle_directory; /* to remove; NULL if there is none */
    int bundle_lock;              /* that directory, under flock(2) */
    bool has_bundles;
    const char *failure;
    size_t shown;
    strings notices; /* of EVENT_NOTICE */
    size_t notices_shown;
    struct gateway_event event;
    size_t event_length;
};

/* Forks the gateway, and waits only for the plan's CA bundles, if it has any. Pass the gateway's
 * end of the socket broker's channel as `broker`, and -1 as `proxy_fd`. Without a network
 * namespace, pass -1 and the result of gateway_listen or socket_notify_take_channel; the gateway
 * then serves only the proxy. The caller must still close its own copy of the descriptor. The
 * gateway's reports are stored in `arena`. */
bool gateway_start(struct gateway *gateway, struct arena *arena, const struct network_plan *plan,
                   int broker, int proxy_fd, struct error *error);

/* Listens on a free port of the host's loopback. Returns -1 on failure. */
int gateway_listen(uint16_t *port, struct error *error);

/* Calls gateway_listen and gateway_start, and puts the chosen port in each proxy variable of
 * `environment` that the policy has not overridden. */
bool gateway_start_on_host(struct gateway *gateway, struct arena *arena,
                           const struct network_plan *plan, strings *environment, uint16_t *port,
                           struct error *error);

/* The descriptor to poll for input, or -1 if there is nothing to wait for. */
int gateway_fd(const struct gateway *gateway);

/* Reads the gateway's pending events without blocking. Returns false once the gateway has failed or
 * died, which leaves the sandbox without network access; gateway_stop then gives the reason. */
bool gateway_read(struct gateway *gateway);

/* Records an event, as gateway_read does. A session's client calls it on a gateway that was not
 * started, for the events that the server forwards. */
void gateway_record(struct gateway *gateway, struct arena *arena, struct gateway_event *event);

/* Returns the next notice, such as one in `blocked`, that has not been returned yet, or NULL. Call
 * it after gateway_read and after gateway_stop. */
const char *gateway_next_notice(struct gateway *gateway);

/* Call it after the sandbox's processes have exited. Waits up to one second (usually not at all)
 * for the gateway to deliver the command's last data, then kills and reaps the gateway. `blocked`
 * is then complete. Returns false, with the reason, if the gateway had failed. */
bool gateway_stop(struct gateway *gateway, struct error *error);
