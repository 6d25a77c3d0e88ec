/* Works out what the sandbox refuses of a call, and lists each refusal with the policy line that
 * would allow it. Runs in the supervisor. The command chooses the paths
 * and addresses, and can change one after it was checked, which only makes the list wrong. */
#pragma once

#include "features/audit/activity.h"
#include "features/audit/sensitive_paths.h"

#include <limits.h>

enum {
    MAX_DENIALS = 200,
    MAX_CALLERS = 16
};

struct denial {
    const char *kind;
    const char *target;
    enum key_id key;
    const char *value;       /* with `key`, what would allow it, unquoted; NULL if nothing would */
    const struct rule *rule; /* that refused a path */
    uint64_t count;
    bool violation;      /* see struct refusal */
    const char *program; /* the first program that was refused, or NULL */

    /* The processes that were refused and have not exited with 0. `survived` is set when none is
     * left, unless their number has reached MAX_CALLERS. */
    pid_t callers[MAX_CALLERS];
    size_t caller_count;
    bool survived;

    /* Set by denials_advise. */
    const char *line;
    const char *withheld;
};

/* The directory of the last file that was read. Any other watched call clears it. */
struct directory_cache {
    pid_t thread;         /* 0 if it is empty */
    char named[PATH_MAX]; /* as the thread spells it, with its slash */
    char real[PATH_MAX];
    size_t named_length;
    size_t real_length;
    int fd;              /* or -1 */
    bool needs_no_check; /* set when `fd` is opened; see paths_directory_needs_no_check */
};

struct denials {
    const struct plan *plan;
    VEC(struct denial) list;
    uint64_t unlisted;
    strings bound; /* the Unix sockets that were created inside */
    hidden_paths hidden;
    struct activity *activity; /* NULL unless the run is audited */
    struct directory_cache *directory;
    bool pages_may_block; /* the command may be able to use userfaultfd(2) */
    bool unjudged_socket; /* an IPv4 socket(2) was refused, and may have been meant for a host */

    /* The call that is being judged. */
    struct watched_call call;
    struct arena *scratch; /* released after it */
    bool refused;
};

/* Makes a call of thread `pid` the current one. `arena` is released after it has been judged. */
void denials_begin_call(struct denials *denials, struct arena *arena, pid_t pid);
/* Counts a refusal of the current call, records it in the audit, and copies its texts if it is new.
 */
void denials_add(struct denials *denials, struct denial denial);

/* Notes that the calling process exits with 0, and so has survived its refusals. */
void denials_note_success(struct denials *denials);

/* For a command that failed, lists the variables that it did not get and that commonly matter. */
void denials_add_dropped_variables(struct denials *denials);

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

/* `path` is absolute, as the command sees it. Returns the real path if it is a regular file, and is
 * not named by a link; otherwise NULL. */
const char *paths_judge(const struct call_context *call_context, const char *path, enum need need,
                        bool follow);

/* Like paths_judge, for a read of a real path whose lstat(2) inside the sandbox gave `status`. */
void paths_judge_found(const struct call_context *call_context, const char *path,
                       const struct stat *status, enum need need);

/* Whether reading a world-readable file in a real directory is allowed and needs no record,
 * whatever the file's name. */
bool paths_directory_needs_no_check(const struct call_context *call_context, const char *path);

/* `named` is absolute, or relative to the thread's current directory. directory_cache_find gives
 * the real path of a regular file in the cached directory for one system call, or NULL. Linux only.
 */
void directory_cache_fill(const struct call_context *call_context, const char *named,
                          const char *real);
const char *directory_cache_find(const struct call_context *call_context, const char *named,
                                 struct stat *status);
void directory_cache_clear(struct directory_cache *cache);

/* Judges a connection to a Unix socket that the sandbox did not make. `path` is real. */
void paths_judge_socket(const struct call_context *call_context, const char *path);

/* Judges the command itself. `failure` is NULL if it was executed; `executed` is then the file
 * that the search of the PATH found inside, or NULL if that is not known. */
void paths_judge_command(const struct call_context *call_context, const struct exit_info *failure,
                         const char *executed);

/* Both judge whether the sandbox keeps a connection from what it would reach outside, and connect
 * to nothing. Linux only. `name` is a real path, or an abstract name after an "@". */
void sockets_judge_address(const struct call_context *call_context, pid_t pid,
                           const struct endpoint *target);
void sockets_judge_name(const struct call_context *call_context, const char *name);

/* Records a connection from the caller's descriptor `fd` that was not refused. Linux only. */
void sockets_audit(const struct call_context *call_context, int fd, const struct endpoint *target);
