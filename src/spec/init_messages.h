/* Fixed-size messages between init and the supervisor, over a close-on-exec socket that the command
 * never holds. End-of-file means that the other side has died.
 *
 * A session's client and its inits may be different builds, so a change to a type here needs a new
 * WIRE_VERSION. tests/behaviour/session_guards.c checks. */
#pragma once

#include "base/error.h"
#include "spec/spec.h"

enum message_kind {
    /* From init. */
    MESSAGE_STEP,          /* `text` is done, at the time `value` */
    MESSAGE_SCRATCH,       /* with the descriptor of the scratch file system */
    MESSAGE_LISTENER,      /* with the descriptor of the filter's notifications */
    MESSAGE_STARTED,       /* as the process `value`, with the terminal's master if any */
    MESSAGE_STOPPED,       /* the command, by the signal `value` */
    MESSAGE_FAILED,        /* `text` says why; `value` is an enum fallback_reason; nothing ran */
    MESSAGE_ENDED,         /* with `exit_info` */
    MESSAGE_ARTIFACTS,     /* with the descriptor of that directory, before the command starts */
    MESSAGE_ROOT_TEMPLATE, /* with the descriptor of the root template that init has built */
    /* From the supervisor. */
    MESSAGE_SIGNAL,       /* pass the signal `value` on */
    MESSAGE_SIGNAL_GROUP, /* likewise to the command's process group, as a terminal would */
    MESSAGE_END,          /* signal every process with `value`; kill them after the grace */
    MESSAGE_RESUME,       /* continue it, in the terminal's foreground if `value` */
    /* From a session's server to its PID 1. */
    MESSAGE_CLIENT, /* with a connection, which asks for the enum packet_kind `value` */
    MESSAGE_EVICT,  /* end every process, for the enum limit_id `value` */
    /* In both directions. Init sends the working directory's descriptor, and starts the command
     * only when the supervisor, which may put files there, has answered with a `value` of 1. */
    MESSAGE_WORKDIR,
};

/* A failure that a different plan may avoid. */
enum fallback_reason {
    FALLBACK_NONE,
    FALLBACK_BACKEND, /* this back end does not work here */
    FALLBACK_OVERLAY, /* home cannot be given a scratch layer */
    FALLBACK_ID_MAP,  /* a mount cannot be id-mapped */
    FALLBACK_CGROUP,
    FALLBACK_ROOT_TEMPLATE, /* a root cannot be kept for later runs */
    FALLBACK_WARM_SANDBOX,  /* a warm sandbox failed, where a new one may not */
};

/* How the command ended, and what it used. */
struct exit_info {
    int status;     /* of wait(2) */
    int exec_errno; /* not 0 if it could not be executed */
    bool exists;    /* ...though its file was found */
    bool traced;
    bool killed_by_owner; /* its session's owner had it signalled */
    bool outlived_oom;    /* passing the memory limit killed single processes, not the run */
    bool hit[LIMIT_COUNT];
    nanos started_at; /* since the epoch */
    nanos wall;
    nanos user;
    nanos system;
    int64_t peak_bytes;
    int64_t largest_bytes; /* the high-water mark of the largest process */
    int64_t voluntary_switches;
    int64_t forced_switches;
};

struct message {
    enum message_kind kind;
    int64_t value;
    struct exit_info exit_info;
    char text[1024];
};

/* `text` may be NULL, and `fd` -1. */
bool message_send(int channel, enum message_kind kind, int64_t value, const char *text, int fd);
bool message_receive(int channel, struct message *message, int *fd);

/* Tells a verbose supervisor that a step of set-up is done. */
void message_step(int channel, const struct spec *spec, const char *step);
