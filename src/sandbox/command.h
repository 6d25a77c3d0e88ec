/* The command's process, from fork to exec. */
#pragma once

#include "sandbox/fd_map.h"
#include "sandbox/init.h"
#include "sandbox/process_tree.h"

/* Shared memory in which the command's process reports to init until it calls execve. A message
 * would need a system call, which the seccomp filter may refuse. */
struct exec_status {
    volatile nanos exec_at; /* 0 until just before execve */
    volatile nanos cpu;     /* CPU time that set-up used, which is not charged to the command */
    int exec_errno;
    bool exists;    /* the program's file was found */
    size_t step;    /* the index of the last set-up step that began */
    int step_errno; /* not 0 if that step failed */
    int stream;     /* the last standard stream that was being redirected */
};

struct command {
    pid_t pid;
    nanos forked_at;
    struct exec_status *exec_status;
    enum fallback_reason fallback_reason; /* if command_start failed */
};

bool command_start(const struct spec *spec, const struct fd_map *fd_map, struct init_fds fds,
                   struct process_tree *tree, struct command *command, struct error *error);

/* Once the process has ended with the wait(2) `status`: fails if its set-up did. */
bool command_check_setup(const struct spec *spec, const struct command *command, int status,
                         struct error *error);

/* The time from which the command's wall-clock time counts. */
nanos command_started(const struct command *command);

/* Continues set-up after a wrapper program has executed sbx again; see spec_through_wrapper.h. */
_Noreturn void command_resume(const char *argument);
