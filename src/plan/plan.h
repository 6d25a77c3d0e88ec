/* A plan is a policy resolved against this machine for one back end. Planning runs in the
 * supervisor, and does not modify the host. */
#pragma once

#include "plan/backend.h"
#include "plan/file_view.h"
#include "policy/network_rules.h"
#include "policy/units.h"
#include "seccomp/filter.h"
#include "spec/spec.h"

/* A file that the command inherits as a read-only descriptor. */
struct input {
    int number;
    const char *path; /* real */
};

/* The options of a run that are not policy keys. */
struct plan_request {
    strings argv; /* may be empty, for a plan that is only shown */
    VEC(struct input) inputs;
    strings redirects; /* see struct spec */
    struct compat_options compat;
    bool verbose;
    bool lists_changes;
    bool asks; /* --ask */
    bool audited;
    bool warm;         /* for a sandbox whose job is not known yet, and so has no cgroup to show */
    bool shared_netns; /* sbx is in an empty network namespace, which `network = none` reuses */
    const char *overlay_state; /* a session's directory for overlay upper layers, or NULL */
    bool artifacts;            /* give the command $SBX_ARTIFACTS */
    const char *report;        /* a file that the command must not touch, or NULL */
    bool report_remade;        /* sbx recreates the report file after the run */
    const char *audit_log;     /* another such file, which sbx can always recreate; or NULL */
};

struct variable {
    const char *name;
    const char *value;
    bool inherited; /* from the caller, so the value is never printed */
};

/* How a key or guarantee is enforced. Both strings are NULL if the policy does not ask for it. */
struct enforcement {
    const char *mechanism;
    const char *gap;               /* why it cannot be fully enforced */
    const struct setting *setting; /* the unenforced setting, preferring the user's to a preset's */
    bool waived;
    const char *unused; /* the mechanism to report if another key makes this one irrelevant */
};

/* The top-level entries of the scratch home; see scratch_home.h. */
struct home_entries {
    strings all;             /* sorted */
    strings read_only;       /* sorted; of those, the user's documents and other projects */
    strings writable;        /* toolchains' own directories beneath the read-only entries */
    const char *unavailable; /* why home is read-only though the policy asks for an overlay */
};

/* What the supervisor needs to know of the project's git repository, to explain after a run what
 * the sandbox kept git from doing. All paths are real. */
struct git_plan {
    const char *top;   /* of the working tree; NULL if the project is in none */
    const char *index; /* the index file */
    size_t hash_size;  /* of an object's name, in bytes */
    bool read_only;    /* the command can read the index, but not replace it */
    strings configs;   /* protected configuration files whose directory is writable */
    strings protected; /* paths beneath `top`; empty unless the command can change the index */
    strings hidden;    /* paths beneath `top` */
};

struct plan {
    struct arena *arena;
    const struct policy *policy;
    const struct machine *machine;
    const struct plan_request *request;
    const struct backend *backend;
    const char *unavailable; /* why the back end cannot run this plan, or NULL */

    struct view view;
    struct git_plan git;
    struct home_entries home;
    rules mounts; /* sorted, for the back ends that mount */
    VEC(struct variable) variables;
    struct spec spec;

    const char *user_name; /* if `user` is set */
    enum network_kind network;
    struct network_plan gateway;
    bool stays_root; /* the command is the host's uid 0, though without capabilities */
    bool nested;
    unsigned guards;
    struct cgroup_place cgroup;
    const char *cgroup_path; /* the run's own group, or NULL */
    const char *helper;      /* the program that the back end runs, if it runs one */
    const char *home_layers; /* where the back end puts the scratch home's upper layers, or NULL */

    struct enforcement enforced[ITEM_COUNT];
};

/* What the supervisor needs from a plan once its command runs, besides the spec. */
struct plan_summary {
    const struct backend *backend;
    struct enforcement enforced[ITEM_COUNT];
    strings quarantine;        /* see struct view */
    strings missing_protected; /* likewise */
    struct git_plan git;
};

struct plan_summary *plan_summarize(const struct plan *plan);

/* Plans for one back end, recording what it cannot enforce as gaps. Fails only on bad input. */
bool plan_make(struct arena *arena, const struct policy *policy, const struct plan_request *request,
               const struct machine *machine, const struct backend *backend, struct plan *plan,
               struct error *error);

/* Records that the back end cannot enforce a setting, or a guarantee if `setting` is NULL. */
void plan_add_gap(struct plan *plan, enum key_id item, const struct setting *setting,
                  const char *cause);

/* Records a gap for each of an item's settings, if the policy asks for the item. */
void plan_add_gap_if_set(struct plan *plan, enum key_id item, const char *cause);

void plan_add_landlock_rule(struct plan *plan, const char *path, unsigned rights);

/* Adds or replaces a variable, given as NAME=VALUE. */
struct variable *plan_set_variable(struct plan *plan, const char *assignment);
const char *plan_variable(const struct plan *plan, const char *name);

/* Whether `env_inherit = safe` passes a variable. */
bool environment_is_safe(const char *name);
/* Whether env_inherit, env_keep and env_drop together pass it. */
bool environment_passes(const struct policy *policy, const char *name);
/* Whether a variable names a file or directories of trusted certificates. */
bool tool_config_is_ca_variable(const char *name);
/* Shows the inherited CA variables' files, and passes ~/.npmrc without its credentials. */
void tool_config_pass_settings(struct plan *plan);
/* Replaces root's files that ssh_config includes with copies that belong to the command. */
void tool_config_copy_ssh_includes(struct plan *plan);

/* The steps of plan_make. */
bool plan_identity(struct plan *plan, struct error *error);
bool plan_network(struct plan *plan, struct error *error);
/* For plan_network, which adds every allow_request before the first secret. */
void plan_add_request(struct plan *plan, const struct setting *setting, struct error *error);
void plan_add_secret(struct plan *plan, const struct setting *setting, struct error *error);
void plan_mask_secrets(struct plan *plan);
void plan_ca_bundles(struct plan *plan);
bool plan_limits(struct plan *plan, struct error *error);
void plan_environment(struct plan *plan);
bool plan_dependencies(struct plan *plan, struct error *error);
void plan_heap(struct plan *plan);
void plan_commands(struct plan *plan);
bool plan_mounts(struct plan *plan, struct error *error);
void plan_namespaces(struct plan *plan);
bool plan_seccomp(struct plan *plan, struct error *error);
void plan_enforcement(struct plan *plan);

/* Returns the entries of a hosts file that the DNS stub need not answer for: names of the loopback
 * that no rule allows. A program that found any other name there would bypass the stub. */
const char *resolver_local_hosts(const struct plan *plan, const char *hosts);
void resolver_use_stub(struct plan *plan);
