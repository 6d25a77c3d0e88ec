/* A task: all that init needs to start one command and watch over it. The plan makes it, and it is
 * the same for every back end. */
#pragma once

#include "base/clock.h"
#include "base/text.h"
#include "policy/units.h"
#include "seccomp/filter.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <termios.h>

/* In the order in which they decide a verdict. The last two never do. */
enum limit_id {
    LIMIT_MEMORY,
    LIMIT_CPU_TIME,
    LIMIT_TIMEOUT,
    LIMIT_OUTPUT_SIZE,
    LIMIT_FILE_SIZE,
    LIMIT_PROCESSES,
    LIMIT_TMP_SIZE,
    LIMIT_COUNT,
};

/* Each is UNLIMITED unless the policy sets it. */
struct limits {
    nanos timeout;
    nanos cpu_time;
    nanos grace;
    int64_t memory_bytes;
    int64_t swap_bytes;
    int64_t tmp_bytes;
    int64_t output_bytes;
    int64_t file_bytes;
    int64_t millicpus;
    int64_t processes;
    bool truncate_output;
    bool pinned; /* to `cpus` */
    struct cpu_list cpus;
};

/* The limits that the run's cgroup enforces. */
enum controller {
    CONTROL_MEMORY = 1,
    CONTROL_CPU = 2,
    CONTROL_CPUSET = 4,
    CONTROL_PIDS = 8
};

/* What Landlock can withhold. */
enum right {
    RIGHT_READ = 1,
    RIGHT_LIST = 2,
    RIGHT_WRITE = 4,
    RIGHT_EXECUTE = 8,
    RIGHT_CONNECT = 16,
};

struct landlock_rule {
    const char *path;
    unsigned rights;
};

/* An enum in glibc, and an int elsewhere. */
#ifdef __GLIBC__
typedef __rlimit_resource_t resource_id;
#else
typedef int resource_id;
#endif

struct resource_limit {
    resource_id resource;
    int64_t value;
};

enum {
    FD_TERMINAL = -1,
    MAX_FILTERS = 2,
    MAX_SPEC_BYTES = 64 << 20,
    MAX_RESOURCE_LIMITS = 6
};

/* A descriptor that the command gets. */
struct fd_mapping {
    int number;
    int fd;      /* init's own number for it, or FD_TERMINAL */
    bool reopen; /* through its read-only mount in SPEC_INPUTS_DIR, so that it stays read-only */
};

#define SPEC_INPUTS_DIR "/dev/.fd"

/* Where another tool's callers expect the command to be started differently. Zero is sbx's way. */
struct compat_options {
    bool exact_program;      /* no PATH is searched, and no shell runs a file without #! */
    bool tells_exec_failure; /* on the command's own standard error */
    bool errors_to_output;   /* standard error becomes a copy of standard output */
    bool survives_file_size; /* SIGXFSZ is ignored, and passing the limit ends nothing */
    bool names_no_keys;      /* in messages, since the caller has none */
};

/* The part of a task that holds no pointer. */
struct spec_options {
    struct limits limits;
    struct resource_limit rlimits[MAX_RESOURCE_LIMITS];
    size_t rlimit_count;
    unsigned controllers;
    bool fork_fails;       /* at `processes`, so the watchdog need not end the run there */
    bool trace_forks;      /* by ptrace, to count every process's CPU time */
    bool own_namespaces;   /* init is process 1, with IPC objects to itself */
    bool in_session;       /* init is one of several, and a command's processes may outlive it */
    bool cgroup_namespace; /* init may give the command one of its own */

    bool change_ids; /* a root caller's ids give way to these */
    uid_t uid;
    gid_t gid;
    uint64_t capabilities;

    int landlock_abi;        /* 0 applies no Landlock */
    unsigned handled_rights; /* rights, except where granted */
    bool observe;            /* the last filter notifies the supervisor */

    struct compat_options compat;

    bool artifacts; /* see spec_artifacts_dir */
    bool has_terminal;
    bool foreground;
    struct termios modes;
    struct winsize window;
    bool verbose;
};

/* Shared by a session's keeper and the init of one of its commands. */
struct command_slot {
    volatile bool hit[LIMIT_COUNT]; /* the session's limits for which the command must end */
    volatile bool settled;          /* init has done its work, so its exit is no attack */
    volatile bool killed_by_owner;  /* see struct ending */
    bool throttled;                 /* the keeper stops the tree now and then */
};

struct init_fds;

struct spec {
    struct spec_options options;
    strings argv;
    strings environment;
    strings wrapper; /* see exec_wrapper.h; usually empty, and never encoded */
    const char *workdir;
    const char *private_tmp; /* a host directory that init makes and removes, or "" */
    strings tmp_dirs;        /* one on each file system whose files are the command's memory */
    strings redirects;       /* none, or for each standard stream a path inside or "" */
    VEC(struct landlock_rule) landlock_rules;
    VEC(struct fd_mapping) fds;
    struct filter_program filters[MAX_FILTERS];

    /* For sessions; otherwise NULL, and never encoded. With `keep`, init runs that for good, in
     * place of a command. */
    void (*keep)(struct spec *spec, const struct init_fds *fds);
    void *keep_context;
    struct command_slot *slot;
};

/* The directory that $SBX_ARTIFACTS names: in `private_tmp` if there is one, or else a mount. */
const char *spec_artifacts_dir(struct arena *arena, const struct spec *spec);

/* For an init that is not a fork of the supervisor. The two must be the same build. */
struct buffer spec_encode(struct arena *arena, const struct spec *spec);
bool spec_decode(struct arena *arena, struct buffer bytes, struct spec *spec);
