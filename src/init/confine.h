/* The restrictions that a process puts on itself: ids, capabilities, Landlock and seccomp. Each
 * system has its own file; one that lacks a facility does nothing for it. */
#pragma once

#include "init/passed.h"

/* In init, before the fork: builds the file rules. `ruleset` stays -1 if there are none. */
bool confine_prepare(const struct task *task, const struct passing *passing, int *ruleset,
                     struct error *error);

/* In init, after the fork: keeps no more than it needs to watch the tree. */
bool confine_init(const struct task *task, struct error *error);

/* In a session's keeper: likewise, but it keeps what it has to hand on to commands. */
bool confine_keeper(const struct task *task, struct error *error);

/* In the command's process, in this order. */
bool confine_drop_privilege(const struct task *task, struct error *error);
bool confine_resources(const struct task *task, struct error *error);
bool confine_files(int ruleset, struct error *error);
bool confine_system_calls(const struct task *task, int channel, struct error *error);

/* The running kernel's Landlock version, or 0. */
int confine_landlock_abi(void);
