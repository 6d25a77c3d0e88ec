/* The items of a policy's [network] section, and the plan that the gateway carries out. Runs in the
 * supervisor, on text that may come from an untrusted policy file. */
#pragma once

#include "base/error.h"
#include "policy/network_address.h"

/* One item of allow_host or deny_host. */
struct host_rule {
    enum {
        RULE_NAME,
        RULE_SUBDOMAINS, /* *.name */
        RULE_CIDR,       /* an address, or a CIDR block */
        RULE_ANY         /* a lone asterisk */
    } kind;
    const char *name;   /* canonical; for RULE_NAME and RULE_SUBDOMAINS */
    struct cidr cidr;   /* for RULE_CIDR */
    uint16_t port;      /* 0: any */
    const char *text;   /* as it was written */
    bool requests_only; /* it stands for an allow_request, and allows no tunnel */
};

typedef VEC(struct host_rule) host_rules;

/* One item of allow_request; see request_rules.h. */
struct request_rule {
    const char *method; /* in upper case, or "*" */
    struct host_rule host;
    const char *path; /* these two are patterns for fnmatch(3) */
    const char *query;
};

/* One item of secret. The value is never in a plan: the gateway takes it from its environment. */
struct secret_rule {
    const char *name;
    struct host_rule host; /* one name or address, with a port */
    const char *header;
    const char *placeholder; /* the variable's value inside the sandbox */
};

/* A file for the command that holds the certificates of `sources`, and the run's CA. */
struct ca_bundle {
    const char *path; /* on the host; the gateway creates it */
    strings sources;  /* PEM files */
    bool for_java;    /* a JKS key store, not PEM */
    const char *text; /* if not NULL, the whole content: settings that name another bundle */
};

#define BUNDLE_DIRECTORY_PREFIX "sbx-ca-"
#define SYSTEM_BUNDLE_NAME "system.pem" /* which every such directory gets */

/* The certificates of a gateway that terminates TLS. */
struct trust_plan {
    const char *directory; /* holds the bundles during the run; NULL if TLS is not terminated */
    VEC(struct ca_bundle) bundles;
    strings roots; /* the PEM files that servers are verified against */
};

struct published_port {
    uint16_t host;
    uint16_t inside;
};

struct passed_listener {
    struct endpoint address;
    const char *socket; /* as written; the caller expands it and makes it absolute */
};

/* Each parses one item. The error gives the cause and the fix, but not the key or the line. */
bool network_parse_host(struct arena *arena, const char *item, struct host_rule *rule,
                        struct error *error);
bool network_parse_port(const char *item, uint16_t *port, struct error *error);
bool network_parse_publish(const char *item, struct published_port *ports, struct error *error);
bool network_parse_listener(struct arena *arena, const char *item, struct passed_listener *listener,
                            struct error *error);

/* An upstream HTTP proxy, taken from the caller's environment. */
struct upstream {
    const char *variable; /* the variable that named it; NULL if there is no proxy */
    struct endpoint endpoint;
    const char *authorization; /* a whole header line, or "". A secret: never print it */
};

/* A zeroed plan has nothing to do. */
struct network_plan {
    /* The planner fills these. */
    bool proxy;
    bool reports_connections; /* to the supervisor, for the audit */
    bool asks;                /* about a target that no rule decides */
    bool changeable;          /* a session can add hosts and ports while it runs */
    const char *hostname;     /* the one that the command sees */
    host_rules allow;
    host_rules deny;
    VEC(struct request_rule) requests; /* their hosts and the secrets' are in `allow` too */
    VEC(struct secret_rule) secrets;
    struct trust_plan trust;
    VEC(uint16_t) ports; /* allow_port */
    VEC(struct published_port) published;
    VEC(struct passed_listener) listeners;

    /* network_complete fills these, if there is a proxy. */
    uint16_t proxy_port;    /* in the sandbox; differs from all the ports above */
    struct upstream plain;  /* for plain HTTP */
    struct upstream tunnel; /* for CONNECT and SOCKS5 */
    host_rules direct;      /* NO_PROXY */
};

/* Call it after adding all items. Removes duplicate ports, refuses conflicting ones, picks the
 * proxy's port, and reads the proxy variables from the caller's `environment`. */
bool network_complete(struct arena *arena, struct network_plan *plan, char *const *environment,
                      struct error *error);

/* Whether a run needs the gateway and the socket broker. */
bool network_needs_gateway(const struct network_plan *plan);

/* The NAME=VALUE variables that point programs at a proxy on `port`; none if the plan has no proxy.
 * They must replace inherited ones of the same names, which may hold the caller's credentials. */
strings network_variables(struct arena *arena, const struct network_plan *plan, uint16_t port);
