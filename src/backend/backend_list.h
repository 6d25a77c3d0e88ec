/* The private header of backend/: the tables of operations, and the code that they use. It runs in
 * the supervisor. Every back end can be planned and explained on any system. */
#pragma once

#include "backend/backend.h"

enum {
    BACKEND_NATIVE,
    BACKEND_BWRAP,
    BACKEND_LANDLOCK,
    BACKEND_SEATBELT,
    BACKEND_GVISOR,
    BACKEND_NONE
};

extern const struct backend backend_native, backend_bwrap, backend_landlock, backend_seatbelt,
    backend_gvisor, backend_none;

/* A back end can be launched only on its own system. */
#ifdef __linux__
#define ON_LINUX(operation) operation
#define ON_MACOS(operation) NULL
#define OTHER_SYSTEM "macOS"
#else
#define ON_LINUX(operation) NULL
#define ON_MACOS(operation) operation
#define OTHER_SYSTEM "Linux"
#endif

// clang-format off
/* What the planner, the supervisor and init enforce, whatever confines the command. The planner
 * names a cgroup or ptrace in place of the watchdog where it uses one. */
#define MECHANISMS_OF_SBX                                                                          \
    {"sbx", ITEMS(KEY_EXTENDS, KEY_DISCOVER, KEY_BACKEND, KEY_WAIVE, KEY_WORKDIR, KEY_ENV_INHERIT, \
                  KEY_ENV_KEEP, KEY_ENV_DROP, KEY_ENV, KEY_HEAP, KEY_CGROUP, KEY_PIP, KEY_NPM),    \
     NULL},                                                                                        \
    {"timer", ITEMS(KEY_TIMEOUT, KEY_GRACE), NULL},                                                \
    {"supervisor", ITEMS(KEY_OUTPUT_SIZE, KEY_OUTPUT_OVERFLOW), NULL},                             \
    {"rlimit", ITEMS(KEY_FILE_SIZE, KEY_OPEN_FILES, KEY_STACK, KEY_CORE, KEY_ADDRESS_SPACE), NULL},\
    {"affinity", ITEMS(KEY_CPUSET), NULL},                                                         \
    {"watchdog", ITEMS(KEY_CPU_TIME, KEY_MEMORY, KEY_SWAP, KEY_CPUS, KEY_PROCESSES,                \
                       KEY_ACCOUNTING), NULL}

#define PATH_ITEMS                                                                                 \
    KEY_ROOT, KEY_HOME, KEY_READ, KEY_WRITE, KEY_HIDE, KEY_PROTECT, KEY_PROGRAM, KEY_DEVICE,       \
    KEY_CACHE, KEY_READONLY, KEY_ALLOW_SOCKET, KEY_DENY_COMMAND, GUARANTEE_HOST_SOCKETS
#define SECCOMP_ITEMS KEY_SECCOMP, KEY_ALLOW_SYSCALL, KEY_DENY_SYSCALL, KEY_NESTED

#define MECHANISMS_OF_NAMESPACES                                                                   \
    {"mount", ITEMS(PATH_ITEMS, KEY_MOUNT, KEY_OVERLAY, KEY_TMPFS, GUARANTEE_PRIVATE_TMP,          \
                    GUARANTEE_METADATA), NULL},                                                    \
    {"namespace", ITEMS(KEY_HOSTNAME, KEY_USER, KEY_NETWORK, GUARANTEE_PRIVATE_PIDS), NULL},       \
    {"proxy", ITEMS(KEY_ALLOW_HOST, KEY_ALLOW_REQUEST, KEY_SECRET, KEY_DENY_HOST), NULL},          \
    {"gateway", ITEMS(KEY_ALLOW_PORT, KEY_PUBLISH, KEY_PASS_LISTENER), NULL},                      \
    {"seccomp", ITEMS(SECCOMP_ITEMS), NULL},                                                       \
    {"capabilities", ITEMS(KEY_CAPABILITIES), NULL},                                               \
    {"landlock", ITEMS(KEY_ALLOW_COMMAND), NULL}

#define GAPS_WITHOUT_NAMESPACES                                                                    \
    {NULL, ITEMS(KEY_MOUNT, KEY_OVERLAY, KEY_TMPFS, KEY_TMP_SIZE), "it cannot mount"},             \
    {NULL, ITEMS(KEY_HOSTNAME, KEY_USER, KEY_CAPABILITIES), "it has no namespaces"},               \
    {NULL, ITEMS(KEY_ALLOW_HOST, KEY_ALLOW_PORT, KEY_PUBLISH, KEY_PASS_LISTENER),                  \
     "it has no network namespace"},                                                               \
    {NULL, ITEMS(GUARANTEE_PRIVATE_TMP), "/tmp is closed, and only $TMPDIR is private"},           \
    {NULL, ITEMS(GUARANTEE_PRIVATE_PIDS), "the host's processes can be seen"},                     \
    {NULL, ITEMS(GUARANTEE_DROP_ROOT), "the command stays uid 0; run as an ordinary user"}
// clang-format on

/* The shared parts of `complete`, for back ends with and without namespaces. */
void backend_complete_with_namespaces(struct plan *plan);
void backend_complete_without_namespaces(struct plan *plan);

/* For a back end that executes sbx inside the sandbox's root. */
void backend_refuse_preload(struct plan *plan);

/* The shared `launch` and `stop`. */
bool backend_launch_by_fork(const struct plan *plan, const struct spec *spec, struct launch *launch,
                            struct error *error);
void backend_stop_init(const struct launch *launch, bool gone);

/* Runs a helper program with an empty environment, and sends the spec to the init that it starts
 * (see LAUNCH_INIT_VERB). Besides init's descriptors, the program inherits `extra`. */
bool helper_launch(struct arena *arena, const struct spec *spec, const strings *argv,
                   const int *extra, size_t extra_count, struct launch *launch,
                   struct error *error);

/* Content that bubblewrap reads from a descriptor, whose number goes at `argument`. */
struct bwrap_input {
    size_t argument;
    const char *bytes;
    size_t length;
};

struct bwrap_line {
    strings arguments; /* the program first; neither the command nor its variables */
    VEC(struct bwrap_input) inputs;
};

/* Unless `for_launch`, the arguments are for bwrap_shell_command. */
struct bwrap_line bwrap_describe(const struct plan *plan, bool for_launch);

/* In `plan->home_layers`, an overlay's upper directory; with ".work", its work directory. */
const char *bwrap_layer(const struct plan *plan, const struct rule *mount, const char *suffix);

bool bwrap_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                  struct error *error);

/* One command for a POSIX shell that builds the same sandbox without sbx, and so without its
 * limits, Landlock rules or report. */
const char *bwrap_shell_command(const struct plan *plan);

#define SEATBELT_PROGRAM "/usr/bin/sandbox-exec"

/* For macOS: sandbox-exec, the profile and its parameters, up to and with "--". `own` lists sbx's
 * executable and then its libraries, if sbx is to start inside the sandbox. */
strings seatbelt_arguments(const struct plan *plan, const strings *own, uint16_t proxy_port);

/* The same as a POSIX shell command, without sbx's variables, limits or proxy. */
const char *seatbelt_shell_command(const struct plan *plan);

bool seatbelt_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                     struct error *error);
