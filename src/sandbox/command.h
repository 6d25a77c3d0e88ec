/* The command's process, from its fork to its exec. */
#pragma once

#include "sandbox/fd_map.h"
#include "sandbox/init.h"
#include "sandbox/process_tree.h"

/* Shared with the command's process until it execs, so that it can speak after its filter is on. */
struct exec_status {
    volatile nanos exec_at; /* 0 until then */
    volatile nanos cpu;     /* that set-up took */
    int exec_errno;
    bool exists;
    struct error error;
};

struct command {
    pid_t pid;
    nanos forked_at;
    struct exec_status *exec_status;
    enum fallback_reason fallback_reason; /* if it could not be started */
};

bool command_start(const struct spec *spec, const struct fd_map *fd_map, struct init_fds fds,
                   struct process_tree *tree, struct command *command, struct error *error);

/* Goes on from where a wrapper program has executed sbx again; see exec_wrapper.h. */
_Noreturn void command_resume(const char *argument);

nanos command_started(const struct command *command);
