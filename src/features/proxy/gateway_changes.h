/* How the gateway's rules change while it runs: by an answer to --ask, or by `sbx session allow`
 * and `publish`. Each has a channel of its own, which exists only if the plan calls for it. */
#pragma once

#include "policy/network_rules.h"

enum {
    MAX_QUESTIONS = 64
};

/* Descriptors for one side of the channels; -1 where there is none. */
struct change_channels {
    int questions; /* the gateway sends struct gateway_question, and gets one enum gateway_reply */
    int changes;   /* the supervisor sends struct gateway_change */
};

struct gateway_question {
    char target[MAX_HOST_LENGTH + sizeof ":65535"];
};

enum gateway_reply {
    REPLY_ALLOW,
    REPLY_REFUSE,
    REPLY_UNANSWERED, /* refuse, but ask again for the next connection */
    REPLY_TOO_MANY
};

enum change_kind {
    CHANGE_ALLOW,   /* an item of allow_host */
    CHANGE_REFUSE,  /* HOST:PORT, which is not to be asked about */
    CHANGE_PUBLISH, /* an item of publish */
    CHANGE_KINDS
};

/* Sent with a socket on which the gateway sends a byte once the change has taken effect. For
 * CHANGE_PUBLISH, a second descriptor is the listening socket. */
struct gateway_change {
    uint8_t kind;
    char item[MAX_HOST_LENGTH + sizeof "*..:65535"];
};

/* The supervisor's side; see change_requests.c. */
bool change_channels_open(const struct network_plan *plan, struct change_channels *ours,
                          struct change_channels *theirs);
void change_channels_close(struct change_channels *channels);

/* Returns once the gateway has made the change. `listener` is -1 except for CHANGE_PUBLISH. */
bool gateway_request_change(const struct change_channels *channels, enum change_kind kind,
                            const char *item, int listener, struct error *error);
