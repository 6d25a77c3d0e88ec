/* What is known of this machine. Planning starts from hope; each obstacle that a launch meets is
 * noted here, and the next plan avoids it. So a machine with none pays for no probe. */
#pragma once

#include "policy/policy.h"
#include "spec/message.h"

enum {
    MAX_BACKENDS = 8
};

struct machine {
    bool root_caller;
    int landlock_abi;
    int landlock_errno;             /* if that is 0 */
    pid_t on_host_network;          /* a process that is, if this one has left it; else 0 */
    const struct view *system_view; /* shared by many runs, or NULL; see builtin_rules.h */
    /* Why each feature failed, or NULL. */
    const char *broken[MAX_BACKENDS];
    const char *no_overlay;
    const char *no_id_map;
    const char *no_cgroup;
    const char *no_root_template;
};

struct machine machine_here(void);

/* Notes an obstacle. Returns false if it is none, or was known: then another try is pointless. */
bool machine_note(struct machine *machine, size_t backend, enum fallback_reason fallback_reason,
                  const char *cause);

/* Where a run's cgroup can be made. */
struct cgroup_place {
    const char *parent;   /* NULL: nowhere */
    unsigned controllers; /* that a group there would have */
    bool enabled;         /* they are on in cgroup.subtree_control already */
    bool occupied;        /* by sbx alone, which has to step into a leaf first */
};

/* `named` is the cgroup key's directory, or NULL to look for a delegated one. */
bool machine_find_cgroup(struct arena *arena, const char *named, struct cgroup_place *place,
                         struct error *error);

/* The Unix sockets that are bound to an absolute path in the host's network namespace. */
bool machine_sockets(struct arena *arena, const struct machine *machine, strings *paths,
                     struct error *error);

/* Whether this process may run on a processor. */
bool machine_has_cpu(size_t cpu);
