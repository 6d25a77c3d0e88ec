/* What an audited run did: decides which calls get a record, and collects the outcome's lists. Runs
 * in the supervisor. The command chooses the paths, arguments and addresses. */
#pragma once

#include "features/audit/audit_log.h"
#include "policy/network_address.h"
#include "run/feature.h"

/* The call that is being judged. */
struct watched_call {
    pid_t thread;           /* as the supervisor knows it, or 0 */
    struct process process; /* see activity_process */
    const strings *argv;    /* if it is an execve(2) */
    bool argv_truncated;
    const char *filtered; /* its name, if a seccomp filter refuses it */
    bool violates;        /* it opens a hidden path or writes a protected one, and is not exempt */
};

/* Each is a JSON object, used as a hash table of texts. */
enum text_set {
    SET_PROGRAMS,
    SET_HOSTS,
    SET_READ,
    SET_WRITTEN,
    SET_LINKS,
    SET_LOGGED_READS,
    SET_CLIENTS,         /* from a TCP port in the sandbox to the process that connected from it */
    SET_REFUSED_TARGETS, /* from a target that the gateway refused to the first program that asked
                          */
    TEXT_SETS
};

struct activity {
    const struct plan *plan;
    const struct audit_options *options;
    struct audit_log log;
    json_t *sets[TEXT_SETS];
    size_t set_bytes;
    uint64_t violations;
    const char *first_violation;
};

bool activity_open(struct activity *activity, const struct plan *plan,
                   const struct audit_options *options, struct report_file *file,
                   struct error *error);
/* Completes the log and the outcome, whose refusals must be listed already. */
void activity_close(struct activity *activity, struct outcome *outcome);

/* Looks the calling process up in /proc, once for each call. */
const struct process *activity_process(struct arena *arena, const struct plan *plan,
                                       struct watched_call *call);

/* Records a call that the sandbox refuses, given as a kind and a target of the report's `blocked`.
 * With `allowed`, it is a violation that the back end lets through. */
void activity_refusal(struct arena *arena, struct activity *activity, struct watched_call *call,
                      const char *kind, const char *target, bool allowed);

/* Whether activity_read has anything to do for that path. */
bool activity_wants_read(const struct activity *activity, const char *path,
                         const struct rule *rule);

/* Each records a call that the sandbox allows. `path` is real, and `rule` covers it. */
void activity_read(struct arena *arena, struct activity *activity, struct watched_call *call,
                   const char *path, const struct rule *rule);
void activity_write(struct arena *arena, struct activity *activity, struct watched_call *call,
                    const char *path, const struct rule *rule);
void activity_links(struct activity *activity, const struct resolved *found);
void activity_exec(struct arena *arena, struct activity *activity, struct watched_call *call,
                   const char *path);
/* `target` is HOST:PORT, or the path of a Unix socket. */
void activity_connect(struct arena *arena, struct activity *activity, struct watched_call *call,
                      const char *target);

/* Remembers the process behind a connection, for the gateway's later reports. `key` is its source
 * port, after "udp " for a lookup, or else its target. */
void activity_note_client(struct arena *arena, struct activity *activity, struct watched_call *call,
                          const char *key);
void activity_gateway(struct activity *activity, const struct gateway_connection *connection);
void activity_unreported_refusal(struct activity *activity, const struct refusal *refusal);
