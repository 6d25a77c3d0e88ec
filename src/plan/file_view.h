/* The view: what each path shows inside the sandbox, independent of the back end. Runs in the
 * supervisor, and does not modify the host. */
#pragma once

#include "plan/path_rule.h"
#include "plan/writable_dirs.h"

/* A symbolic link that was followed to resolve a rule's path. */
struct followed_link {
    struct link link;
    bool pinned;                   /* the command must not replace it */
    const struct setting *setting; /* that pins it; may be NULL */
};

/* A host directory to create before the run. */
struct creation {
    const char *path;
    bool is_state; /* one of sbx's state directories, private to its owner */
};

struct view {
    struct arena *arena;
    const struct policy *policy;
    strings writable_dirs;
    const char *home; /* real path; NULL if no home is shown */
    bool scratch_home;
    bool reaches_home;              /* some rule may expose a part of the home directory */
    const char *image;              /* the directory that is the root, or NULL */
    const char *last_dir;           /* see path_follow */
    const struct view *system_view; /* see builtin_rules_system_view; may be NULL */

    rules asked;   /* every rule */
    rules settled; /* the effective rule for each path, sorted */
    VEC(struct followed_link) followed_links;
    VEC(struct creation) creations;
    strings missing_protected; /* protected names that do not exist yet */
    strings quarantine;        /* names that must not exist once the run is over */
    strings overlaid; /* names moved out of those two lists because an overlay covers them */
    strings notices;
};

/* Builds the rules for the policy's paths and the built-in ones. */
bool view_gather(struct arena *arena, const struct policy *policy, enum home_kind home,
                 const struct view *system_view, struct view *view, struct error *error);

/* Adds a rule that shows a host path at the same place. Returns the rule, valid until the next one
 * is added, or NULL if the path is missing. The `_found` variants take a resolved path. */
struct rule *view_show(struct view *view, enum mount_kind kind, const char *path, int layer,
                       const struct setting *setting);
struct rule *view_show_found(struct view *view, enum mount_kind kind, struct resolved found,
                             int layer, const struct setting *setting);

/* Adds and returns a rule with no host source; view_note_source can give it one. */
struct rule *view_place(struct view *view, enum mount_kind kind, const char *path);
struct rule *view_place_text(struct view *view, const char *path, mode_t mode, const char *text);
void view_note_source(struct rule *rule, const char *source, const struct stat *status);

/* Records the links that led to `found`; see struct followed_link. */
void view_note_links(struct view *view, const struct resolved *found, bool pinned,
                     const struct setting *setting);

/* Adds a hide or protect rule for a host path, which applies wherever that path is visible. */
void view_restrict(struct view *view, enum mount_kind kind, const char *path, int layer,
                   const struct setting *setting);
void view_restrict_found(struct view *view, enum mount_kind kind, struct resolved found, int layer,
                         const struct setting *setting);

/* Computes `settled` from `asked`. Call it again after adding more rules. */
void view_settle(struct view *view);

/* Makes a setting's path absolute, relative to the project. */
const char *view_path_of(const struct view *view, const char *path);

/* Returns the effective rule for a real path, even a hide whose path does not exist yet. */
const struct rule *view_deciding(const struct view *view, const char *path);

/* The rules that every sandbox has: its root, /dev, /proc, temporary directories and home. */
bool builtin_rules_gather(struct view *view, enum home_kind home, struct error *error);

/* Resolves the paths of `root = system` once, so that many plans can share the result. */
const struct view *builtin_rules_system_view(struct arena *arena);

/* Adds the hide and protect rules, of the policy and for sbx's own files. Comes after every grant,
 * since a restriction follows a file to each place where it shows. */
void restrictions_gather(struct view *view, struct error *error);
