/* The kernel features of this machine. Planning assumes that every feature works; a failed launch
 * records the cause here, and the next plan avoids that feature. So nothing is probed in
 * advance. */
#pragma once

#include "policy/policy.h"
#include "spec/init_messages.h"

enum {
    MAX_BACKENDS = 8
};

struct machine {
    bool root_caller;
    int landlock_abi;
    int landlock_errno;    /* set if landlock_abi is 0 */
    pid_t on_host_network; /* a process in the host's network namespace if sbx left it, or 0 */
    const struct view *system_view; /* shared by many runs, or NULL; see file_view.h */
    /* Why each feature failed, or NULL. */
    const char *broken[MAX_BACKENDS];
    const char *no_overlay;
    const char *no_id_map;
    const char *no_cgroup;
    const char *no_root_template;
};

struct machine machine_here(void);

/* Where a run's cgroup can be created. */
struct cgroup_place {
    const char *parent;   /* NULL if there is no usable cgroup */
    unsigned controllers; /* available to a child cgroup */
    bool enabled;         /* already enabled in cgroup.subtree_control */
    bool occupied;        /* sbx is its only process, and must first move to a leaf cgroup */
};

/* `named` is the cgroup key's directory, or NULL to look for a delegated one. If there is none,
 * `ask_systemd` lets systemd move this process into a new one. */
bool machine_find_cgroup(struct arena *arena, const char *named, bool ask_systemd,
                         struct cgroup_place *place, struct error *error);

/* Lists the Unix sockets that are bound to an absolute path in the host's network namespace. */
bool machine_sockets(struct arena *arena, const struct machine *machine, strings *paths,
                     struct error *error);

/* Whether a CPU is in this process's affinity mask. */
bool machine_has_cpu(size_t cpu);
