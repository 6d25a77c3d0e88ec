/* A spec is everything that is needed to build a sandbox, start one command in it and watch that
 * command. It is plain data, with no pointer to a policy and no callback. The planner makes it, the
 * supervisor adds the descriptors, a feature may change it, and it is constant from the launch on.
 */
#pragma once

#include "base/text.h"
#include "spec/limits.h"
#include "spec/namespaces.h"

#include <sys/ioctl.h>
#include <termios.h>

enum {
    FD_TERMINAL = -1,
    MAX_FILTERS = 2,
    MAX_SPEC_BYTES = 64 << 20
};

/* The kinds of access that Landlock can restrict. */
enum right {
    RIGHT_READ = 1,
    RIGHT_LIST = 2,
    RIGHT_WRITE = 4,
    RIGHT_EXECUTE = 8,
    RIGHT_CONNECT = 16,
    RIGHT_TCP = 32, /* bind and connect, which no rule allows */
};

struct landlock_rule {
    const char *path;
    unsigned rights;
};

/* A seccomp filter, as classic BPF instructions. An empty one is not loaded. */
struct filter_program {
    const void *code;
    size_t bytes;
};

/* A descriptor that the command gets. */
struct fd_mapping {
    int number;
    int fd;      /* its number in init, or FD_TERMINAL */
    bool reopen; /* through its read-only mount in SPEC_INPUTS_DIR, so that it stays read-only */
};

#define SPEC_INPUTS_DIR "/dev/.fd"

/* Where callers of isolate or libsandbox expect other behaviour. All false is sbx's own. */
struct compat_options {
    bool exact_program;      /* PATH is not searched, and no shell runs a file without #! */
    bool tells_exec_failure; /* on the command's own standard error */
    bool errors_to_output;   /* standard error becomes a copy of standard output */
    bool survives_file_size; /* a process that passes file_size does not end the run */
    bool ignores_sigxfsz;    /* so the write fails with EFBIG instead */
    bool oom_kills_one;      /* passing the memory limit kills only the largest process */
    bool refuses_locks;      /* see struct filter_prefix */
    bool names_no_keys;      /* messages mention no policy key */
};

/* The part of a spec that holds no pointer. */
struct spec_options {
    struct limits limits;
    struct resource_limit rlimits[MAX_RESOURCE_LIMITS];
    size_t rlimit_count;
    unsigned controllers;
    bool fork_fails;       /* at the process limit, so the watchdog need not end the run */
    bool trace_forks;      /* with ptrace, to count every process's CPU time */
    bool own_namespaces;   /* init is PID 1, in an IPC namespace of its own */
    bool in_session;       /* init is one of several, and processes may outlive the command */
    bool cgroup_namespace; /* the command gets one if it starts in a cgroup */

    bool change_ids; /* the caller is root, and the command takes `uid` and `gid` instead */
    uid_t uid;
    gid_t gid;
    uint64_t capabilities;

    int landlock_abi;        /* 0 applies no Landlock */
    unsigned handled_rights; /* refused except where a rule allows them */
    bool observe;            /* one filter sends notifications to the supervisor */
    unsigned notifying;      /* its index */

    struct compat_options compat;
    int64_t placed_bytes; /* of files put in the tmpfs for the command, which no limit counts */
    bool artifacts;       /* init sends the supervisor the directory of spec_artifacts_dir */
    bool shares_workdir;  /* see MESSAGE_WORKDIR */
    bool verbose;

    bool has_terminal;
    bool foreground;
    struct termios modes;
    struct winsize window;
};

struct spec {
    struct spec_options options;
    strings argv;
    strings environment;
    const char *workdir;
    const char *private_tmp; /* a host directory that init creates and removes, or "" */
    strings tmp_dirs;        /* one on each tmpfs that counts as the command's memory */
    strings redirects;       /* empty, or for each standard stream a path inside or "" */
    VEC(struct landlock_rule) landlock_rules;
    VEC(struct fd_mapping) fds;
    struct filter_program filters[MAX_FILTERS];

    /* These have been used by the time a spec is sent anywhere, so they are not encoded. */
    struct namespaces namespaces;
    strings wrapper; /* usually empty; see sandbox/spec_through_wrapper.h */
};

/* The directory that $SBX_ARTIFACTS names: in `private_tmp` if there is one, or else a mount. */
static inline const char *spec_artifacts_dir(struct arena *arena, const struct spec *spec)
{
    return text_format(arena, "%s/.artifacts", *spec->private_tmp ? spec->private_tmp : "/dev");
}

/* For a process that is not a fork of the planner. Both must have the same types. */
struct buffer spec_encode(struct arena *arena, const struct spec *spec);
bool spec_decode(struct arena *arena, struct buffer bytes, struct spec *spec);

/* The same over a Unix stream socket, with descriptors as for io_send. */
bool spec_send(int socket, const struct spec *spec, const int *fds, size_t fd_count);
bool spec_receive(struct arena *arena, int socket, struct spec *spec, int *fds, size_t fd_count);
