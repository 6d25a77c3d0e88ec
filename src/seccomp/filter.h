/* System-call filters: what a run asks for, and the programs that the kernel loads. Runs in the
 * supervisor. Only Linux has them; elsewhere every name is accepted and nothing compiles. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "spec/spec.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    MAX_PROFILE_BYTES = 1 << 20
};

enum filter_base {
    FILTER_STRICT,
    FILTER_DEFAULT,
    FILTER_NONE,
    FILTER_FILE
};

/* Restrictions that sbx itself relies on. They form a second filter, which no profile overrides. */
enum filter_guard {
    GUARD_SETUID = 1 << 0,       /* no file gains a setuid or setgid bit */
    GUARD_XATTR = 1 << 1,        /* no file gains capabilities */
    GUARD_AFFINITY = 1 << 2,     /* the processors stay as they were set */
    GUARD_NAMESPACES = 1 << 3,   /* no new user namespace */
    GUARD_HOST_OBJECTS = 1 << 4, /* no System V or message-queue objects, no other's rlimits */
    GUARD_NETWORK = 1 << 5,      /* no socket but a Unix one */
    GUARD_UNIX = 1 << 6,         /* no Unix socket that could be given an address */
    GUARD_TRUNCATE = 1 << 7,     /* no truncation without write access */
    GUARD_SCHEDULING = 1 << 8,   /* only the calling thread's priority and affinity change */
    GUARD_TCP_ONLY = 1 << 9,     /* only Unix and TCP sockets, and only connect(2) picks a peer */
};

struct filter_request {
    enum filter_base base;
    const char *path; /* of an OCI profile */
    bool nested;
    strings allow;
    strings deny;
    strings capabilities; /* kept ones, which an OCI profile's rules can depend on */
};

bool filter_build(struct arena *arena, const struct filter_request *request,
                  struct filter_program *program, struct error *error);
bool filter_build_guards(struct arena *arena, unsigned guards, struct filter_program *program,
                         struct error *error);

/* Rules that go in front of a compiled program, and so hold under every profile. */
struct filter_prefix {
    bool guard_init;   /* the resource limits of process 1 cannot be set */
    bool any_pid;      /* nor those of any PID but 0, since a session's commands have other inits */
    bool other_abis;   /* nor by a 32-bit call, where no profile refuses those */
    bool refuse_locks; /* flock, and fcntl's commands that take a lock or lease, and F_NOTIFY */
    bool answer_chown; /* to ids other than these: EPERM, or success with no change if uid is 0 */
    uid_t uid;
    gid_t gid;
};

void filter_add_prefix(struct arena *arena, const struct filter_prefix *prefix,
                       struct filter_program *program);

/* Whether the guards refuse a system call whatever its arguments. */
bool filter_guards_refuse(unsigned guards, const char *name);

/* Whether the request leaves a command no way to use ptrace, or to escape a tracer. */
bool filter_suits_tracing(const struct filter_request *request);

bool filter_knows(const char *name);
strings filter_syscall_names(struct arena *arena);
