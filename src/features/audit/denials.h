/* Works out what the sandbox refuses of a call, and lists each refusal with the policy line that
 * would allow it. Runs in the supervisor. The command chooses the paths
 * and addresses, and can change one after it was checked, which only makes the list wrong. */
#pragma once

#include "plan/plan.h"
#include "policy/network_address.h"

struct denial {
    const char *kind;
    const char *target;
    enum key_id key;
    const char *value;       /* with `key`, what would allow it, unquoted; NULL if nothing would */
    const struct rule *rule; /* that refused a path */
    const char *line;        /* set by denials_advise */
    uint64_t count;
};

struct denials {
    const struct plan *plan;
    VEC(struct denial) list;
    uint64_t unlisted;
    strings bound; /* the Unix sockets that were created inside */
};

/* Counts a refusal, and copies its texts if it is a new one. */
void denials_add(struct denials *denials, struct denial denial);

/* Sets each `line`, once the list is complete. */
void denials_advise(struct denials *denials);

enum need {
    NEED_LOOKUP, /* only that it exists */
    NEED_READ,
    NEED_EXECUTE,
    NEED_WRITE,
    NEED_ATTRIBUTES,
    NEED_WRITE_OR_CREATE,
    NEED_CREATE, /* from here on, a link in the last step is not followed */
    NEED_REMOVE,
    NEED_REPLACE,
};

/* What one call is judged with. */
struct call_context {
    struct arena *arena; /* released after the call */
    struct denials *denials;
    const char *root; /* where the supervisor sees the calling process's root */
};

/* `path` is absolute, as the command sees it. */
void paths_judge(const struct call_context *call_context, const char *path, enum need need,
                 bool follow);

/* Judges a connection to a Unix socket that the sandbox did not make. `path` is real. */
void paths_judge_socket(const struct call_context *call_context, const char *path);

/* Judges the command itself, which could not be run. `exists` is whether it showed inside. */
void paths_judge_command(const struct call_context *call_context, bool exists);

/* Both judge whether the sandbox keeps a connection from what it would reach outside, and connect
 * to nothing. Linux only. `name` is a real path, or an abstract name after an "@". */
void sockets_judge_address(const struct call_context *call_context, pid_t pid,
                           const struct endpoint *target);
void sockets_judge_name(const struct call_context *call_context, const char *name);
