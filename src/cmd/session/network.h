/* A session's network while it runs: the rules that were added since it was opened, and the passing
 * of the gateway's refusals and questions to the clients that are running commands. The gateway
 * cannot tell which process made a connection, so each such client gets every refusal. */
#pragma once

#include "cmd/session/session_dir.h"
#include "features/proxy/ask_hooks.h"
#include "features/proxy/gateway_control.h"

struct supervisor;

/* The server's side; see network_server.c. */

struct network_watcher {
    int events;    /* gets each struct gateway_event */
    int questions; /* for ask_through, or -1 if the client has no terminal */
};

struct session_network {
    const struct session *session;
    struct supervisor *supervisor;
    struct gateway *gateway;
    struct host_questions *questions;
    fields stored; /* the content of the session's `network` file */
    VEC(struct published_port) published;
    VEC(struct network_watcher) watchers;
};

/* Once the sandbox has started: applies the hosts, ports and answers in the session's `network`
 * file, and adds the proxy's settings to `description`, which clients get. */
bool session_network_start(struct session_network *network, const struct session *session,
                           struct supervisor *s, fields *description, struct error *error);

/* Forgets the clients that have gone. Call it before the features handle their events. */
void session_network_prune(struct session_network *network);

/* Answers a packet of the kinds that concern the network. Returns false for any other. It may take
 * the descriptors. */
bool session_network_serve(struct session_network *network, const struct packet *packet,
                           int *client, int *fd);

/* Gives a fork that has not started its parent's hosts and answers, but not the ports, which it
 * would take from the parent. Runs in `sbx session fork`. */
bool session_network_inherit(const struct session *parent, const struct session *forked,
                             struct error *error);

/* The side of `sbx session exec`; see network_client.c. It adds a feature to the supervisor, and so
 * must come before attempt_prepare. */
bool session_network_watch(const struct session *session, const fields *description,
                           struct supervisor *s, struct error *error);
