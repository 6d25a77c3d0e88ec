/* What sessions ask of the system. Each system's file implements it; false or -1 leaves the cause
 * in errno. */
#pragma once

#include "base/procfs.h"
#include "sandbox/process_tree.h"

/* The socket in a session's directory, however long that one's path is. */
int session_listen(int directory);
int session_connect(int directory);

/* Returns a connection on which no call waits for long, or -1. */
int session_accept(int listener);

/* Whether the peer is this user, in this user namespace. No command of any session is. */
bool session_is_owner(int connection);

/* Whether a path that a mount once covered now shows a file with no mount on it. */
bool session_is_uncovered(const char *path);

typedef VEC(struct proc_stat) processes;

/* In the keeper: every other process of the sandbox, in the order of their ids. */
bool session_list_processes(struct arena *arena, const struct process_tree *tree, processes *list);

nanos session_age_of(const struct proc_stat *process);

/* Its memory other than files, with each page divided among those that share it. This is slow. */
int64_t session_share_of(const struct proc_stat *process);

/* A process's arguments, as far as a few thousand bytes. They are its own to choose. */
strings session_arguments_of(struct arena *arena, pid_t pid);
