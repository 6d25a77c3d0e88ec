/* Capability sets and user-namespace id maps. Linux only. These functions allocate nothing, and set
 * errno on failure. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct capabilities {
    uint64_t effective;
    uint64_t permitted;
    uint64_t inheritable;
};

bool capabilities_get(struct capabilities *sets);
bool capabilities_set(struct capabilities sets);

/* Writes a process's uid_map and gid_map. A `pid` of 0 means the caller, for which setgroups is
 * denied first, as user_namespaces(7) requires of an unprivileged writer. */
bool userns_write_maps(pid_t pid, const char *uid_map, const char *gid_map);

/* The same, for one uid and one gid. */
bool userns_map_ids(pid_t pid, uid_t uid, uid_t outer_uid, gid_t gid, gid_t outer_gid);

/* Moves the caller into a new user namespace in which it keeps its own ids. */
bool userns_enter(void);
