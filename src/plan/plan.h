/* A plan: a policy resolved against this machine, for one back end. Runs in the supervisor. Making
 * one changes nothing. */
#pragma once

#include "plan/backend.h"
#include "plan/file_view.h"
#include "plan/git_plan.h"
#include "policy/network_rules.h"
#include "policy/units.h"
#include "seccomp/filter.h"
#include "spec/spec.h"

/* A file that the command gets open for reading only. */
struct input {
    int number;
    const char *path; /* real */
};

/* What a run adds to its policy. */
struct plan_request {
    strings argv; /* may be empty, for a plan that is only shown */
    VEC(struct input) inputs;
    strings redirects; /* see struct spec */
    struct compat_options compat;
    bool verbose;
    bool lists_changes;
    bool shared_netns;  /* the caller is in an empty network namespace, which may serve `none` */
    const char *store;  /* keep the overlays' layers on disk, in this store of
                           features/overlay/overlay_state.h */
    bool artifacts;     /* give the command $SBX_ARTIFACTS */
    const char *report; /* a file that the command must not touch, or NULL */
    bool report_remade; /* it is written anew afterwards, whatever the command left there */
};

struct variable {
    const char *name;
    const char *value;
    bool inherited; /* so the value is never shown */
};

/* How a key or a guarantee is kept. Both texts are NULL if the policy does not ask for it. */
struct enforcement {
    const char *mechanism;
    const char *gap;               /* the cause, if it cannot be kept in full */
    const struct setting *setting; /* that it cannot keep: the user's own, if one is */
    bool waived;
    const char *unused; /* if another key leaves it no effect: the mechanism to report anyway */
};

/* The top of the scratch home; see scratch_home.h. */
struct home_entries {
    strings all;             /* sorted */
    strings read_only;       /* sorted; of those, the user's documents and other projects */
    strings writable;        /* toolchains' own directories beneath the read-only entries */
    const char *unavailable; /* why home is read-only though the policy asks for an overlay */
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

/* Plans for one back end, whether or not that can keep every promise. False is for bad input. */
bool plan_make(struct arena *arena, const struct policy *policy, const struct plan_request *request,
               const struct machine *machine, const struct backend *backend, struct plan *plan,
               struct error *error);

/* Records that a back end cannot keep a setting, or a guarantee if that is NULL. */
void plan_add_gap(struct plan *plan, enum key_id item, const struct setting *setting,
                  const char *cause);

/* The same for each of an item's settings, if the policy asks for it. */
void plan_add_gap_if_set(struct plan *plan, enum key_id item, const char *cause);

void plan_add_landlock_rule(struct plan *plan, const char *path, unsigned rights);

/* Adds or replaces a variable, given as NAME=VALUE. */
struct variable *plan_set_variable(struct plan *plan, const char *assignment);
const char *plan_variable(const struct plan *plan, const char *name);

/* Whether `env_inherit = safe` passes a variable. */
bool environment_is_safe(const char *name);
/* Whether a variable names a file or directories of trusted certificates. */
bool tool_config_is_ca_variable(const char *name);
/* Shows the inherited CA variables' files, and passes ~/.npmrc without its credentials. */
void tool_config_pass_settings(struct plan *plan);
/* Replaces root's files that ssh_config includes with copies that belong to the command. */
void tool_config_copy_ssh_includes(struct plan *plan);

/* The steps of plan_make, each in a file of its own. */
bool plan_identity(struct plan *plan, struct error *error);
bool plan_network(struct plan *plan, struct error *error);
bool plan_limits(struct plan *plan, struct error *error);
void plan_environment(struct plan *plan);
bool plan_dependencies(struct plan *plan, struct error *error);
void plan_heap(struct plan *plan);
void plan_commands(struct plan *plan);
bool plan_mounts(struct plan *plan, struct error *error);
void plan_namespaces(struct plan *plan);
bool plan_seccomp(struct plan *plan, struct error *error);
void plan_enforcement(struct plan *plan);
