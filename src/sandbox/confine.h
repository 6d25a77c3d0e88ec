/* The restrictions that a process puts on itself: ids, capabilities, Landlock and seccomp. Each
 * system has its own file; one that lacks a facility does nothing for it. */
#pragma once

#include "sandbox/fd_map.h"

/* In the supervisor, with `late_files`: the first makes the task's `late` before init is forked,
 * and the second adds the grants from `first` on, which init does not know of. The command's
 * process applies the ruleset after its filters, and does not run if `ready` is closed before that.
 * Linux only. */
bool confine_share(struct spec *spec, int *ready, struct error *error);
bool confine_fill_shared(const struct spec *spec, size_t first, int ready, struct error *error);

/* In init, before the fork: builds the file rules. `ruleset` stays -1 if there are none. */
bool confine_prepare(const struct spec *spec, const struct fd_map *fd_map, int *ruleset,
                     struct error *error);

/* In init, after the fork: keeps no more than it needs to watch the tree. */
bool confine_init(const struct spec *spec, struct error *error);

/* In a session's keeper: likewise, but it keeps what it has to hand on to commands. */
bool confine_session_init(const struct spec *spec, struct error *error);

/* Adds the right to write beneath an open directory, which the sandbox need not show. */
bool confine_allow_writing(const struct spec *spec, int ruleset, int directory,
                           struct error *error);

/* In the command's process, in this order. */
bool confine_drop_privilege(const struct spec *spec, struct error *error);
bool confine_resources(const struct spec *spec, struct error *error);
bool confine_files(int ruleset, struct error *error);
bool confine_system_calls(const struct spec *spec, int channel, struct error *error);

/* The running kernel's Landlock version, or 0. */
int confine_landlock_abi(void);
