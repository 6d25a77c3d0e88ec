/* The view: what each path shows inside the sandbox, whichever back end builds it. Runs in the
 * supervisor, and changes nothing. */
#pragma once

#include "plan/path_rule.h"
#include "plan/writable_dirs.h"

/* A link that a rule's path led through. */
struct followed_link {
    struct link link;
    bool pinned;                   /* the command must not replace it */
    const struct setting *setting; /* that pins it; may be NULL */
};

/* A host directory that must be made before the run. */
struct creation {
    const char *path;
    bool is_state; /* sbx's own, for its owner alone */
};

struct view {
    struct arena *arena;
    const struct policy *policy;
    strings writable_dirs;
    const char *home; /* real; NULL if there is none to show */
    bool scratch_home;
    bool reaches_home;              /* some rule may show a part of it */
    const char *image;              /* the directory that is the root, or NULL */
    const char *last_dir;           /* see path_follow */
    const struct view *system_view; /* see builtin_rules_system_view; may be NULL */

    rules asked;   /* every rule */
    rules settled; /* the winner on each path, sorted */
    VEC(struct followed_link) followed_links;
    VEC(struct creation) creations;
    strings missing_protected; /* protected names that do not exist yet */
    strings quarantine;        /* names that must not exist once the run is over */
    strings overlaid; /* of those two kinds, the names that an overlay keeps the command from */
    strings notices;
};

/* Turns the policy's paths, and what every sandbox has, into rules. */
bool view_gather(struct arena *arena, const struct policy *policy, enum home_kind home,
                 const struct view *system_view, struct view *view, struct error *error);

/* Adds a rule for a host path, shown at the same place, and returns it; it is valid until the next
 * rule is added. Returns NULL if the path is missing. A `_found` form takes the path resolved. */
struct rule *view_show(struct view *view, enum mount_kind kind, const char *path, int layer,
                       const struct setting *setting);
struct rule *view_show_found(struct view *view, enum mount_kind kind, struct resolved found,
                             int layer, const struct setting *setting);

/* Adds a rule that shows nothing of the host's, or a file from somewhere else, and returns it. */
struct rule *view_place(struct view *view, enum mount_kind kind, const char *path);
struct rule *view_place_text(struct view *view, const char *path, mode_t mode, const char *text);
void view_note_source(struct rule *rule, const char *source, const struct stat *status);

/* Records the links that led to `found`; see struct followed_link. */
void view_note_links(struct view *view, const struct resolved *found, bool pinned,
                     const struct setting *setting);

/* Adds a hide or protect rule for a host path, wherever that shows. */
void view_restrict(struct view *view, enum mount_kind kind, const char *path, int layer,
                   const struct setting *setting);
void view_restrict_found(struct view *view, enum mount_kind kind, struct resolved found, int layer,
                         const struct setting *setting);

/* Decides the winner on each path. It can be called again after more rules are added. */
void view_settle(struct view *view);

/* A setting's path, made absolute. */
const char *view_path_of(const struct view *view, const char *path);

/* The rule that decides a real path. A hide counts even if its path does not exist yet. */
const struct rule *view_deciding(const struct view *view, const char *path);
