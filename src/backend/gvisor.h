/* The parts of the gvisor back end. The native sandbox is built as usual, but its init (the host
 * init) starts runsc in place of the command. gVisor's process 1 is sbx again (the guest init),
 * which starts the command. The two talk over a socket that is runsc's standard input, and write
 * their errors to a pipe that is runsc's standard error. */
#pragma once

#include "backend/backend_list.h"
#include "sandbox/process_tree.h"

#include <poll.h>

/* Both are in the native sandbox. gVisor has a /dev of its own, and gets only the second. */
#define GVISOR_HOST_DIR "/dev/.runsc"
#define GVISOR_GUEST_DIR "/dev/.sbx"

#define GVISOR_INSTALL                                                                             \
    "install gVisor's runsc (December 2022 or later) outside the project, as with `sudo apt "      \
    "install runsc`"

/* After the spec, the host init sends a GUEST_FD for each descriptor and then GUEST_PREPARE. It
 * waits for GUEST_READY, and answers with GUEST_START. */
enum guest_message_kind {
    /* To the guest init. */
    GUEST_FD,       /* with the descriptor for the spec's entry `number`, at the offset `value` */
    GUEST_SAME_FD,  /* the entry `number` is a duplicate of the earlier entry `value` */
    GUEST_TERMINAL, /* with the host's terminal, in raw mode */
    GUEST_PREPARE,  /* `value` is the umask */
    GUEST_START,
    GUEST_RELAYED,  /* the supervisor's enum message_kind `number`, with its `value` */
    GUEST_CONTROL,  /* the signal `value` came from outside; see `guest_kernel` in struct backend */
    GUEST_THROTTLE, /* stop every process if `value`, and otherwise continue them */
    GUEST_RESIZE,   /* the terminal has `number` rows and `value` columns */
    /* From the guest init. */
    GUEST_READY,
    GUEST_EXECUTING, /* the command's set-up took the time `value` */
    GUEST_FAILED,    /* the pipe says why; the command did not run */
    GUEST_STOPPED,   /* the command, by the signal `value` */
    GUEST_EXITED,    /* the command, as `exit` says */
    GUEST_OFFSET,    /* the file of the entry `number` was left at the offset `value` */
    GUEST_DONE,      /* nothing is left to wait for */
};

/* Only integers, so that a compromised gVisor can send no invalid representation. */
struct guest_exit {
    int64_t status;
    int64_t exec_errno;
    int64_t exists;
    int64_t hit_file_size;
    int64_t hit_processes;
    int64_t largest_bytes;
    nanos wall;
    nanos user;
    nanos system;
};

struct guest_message {
    int32_t kind;
    int32_t number;
    int64_t value;
    struct guest_exit exit;
};

/* `fd` may be -1. */
bool gvisor_send(int socket, struct guest_message message, int fd);

struct gvisor_specs {
    struct spec runsc;   /* how the host init starts runsc */
    struct spec command; /* how the guest init starts the command */
};

bool gvisor_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                   struct error *error);

/* Returns the OCI bundle's config.json, for the mounts of `ns` and the guest init's arguments. */
const char *gvisor_bundle(struct arena *arena, const struct namespaces *ns, const strings *argv);

/* The host init. `specs` is a struct gvisor_specs. */
void gvisor_host_init(const struct spec *spec, struct init_fds fds, void *specs);

/* In the guest init: makes up for ways in which gVisor differs from Linux, for every descendant.
 * Sets `*on_seccomp` if the descendants must be traced; see struct process_tree. */
bool gvisor_load_workarounds(const struct spec_options *options, void (**on_seccomp)(pid_t pid));

/* One direction between gVisor's terminal and the host's. */
struct terminal_relay {
    int from; /* -1 once it has ended, or if there is no terminal */
    int to;
    size_t length;
    unsigned char bytes[4096];
};

struct guest_terminal {
    int replica; /* the command's side of gVisor's terminal */
    struct terminal_relay keys;
    struct terminal_relay screen;
    bool in_line;     /* the keys that were passed on end with an unfinished line */
    nanos eof_at;     /* since when an end of file has waited for a reader, or 0 */
    nanos next_offer; /* when to look for a reader again */
};

bool gvisor_terminal_open(struct guest_terminal *terminal, int host, int master, int replica);
void gvisor_terminal_resize(const struct guest_terminal *terminal, struct winsize window);

/* Fills `fds` for poll(2), and returns the longest time to wait before gvisor_terminal_step. */
nanos gvisor_terminal_wants(const struct guest_terminal *terminal, struct pollfd fds[2]);
void gvisor_terminal_step(struct guest_terminal *terminal, const struct pollfd fds[2],
                          const struct process_tree *tree);

/* Passes on the output that is left. */
void gvisor_terminal_flush(struct guest_terminal *terminal);

#define GVISOR_LARGEST_OWN_STACK (128 << 20)

/* For a tracee that is stopped at set_tid_address(2), which the C library calls at its start. A
 * failure leaves the stack as it is. It does nothing except on x86-64. */
void gvisor_extend_stack(pid_t pid);
