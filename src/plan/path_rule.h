/* A rule says what one path shows inside the sandbox. */
#pragma once

#include "policy/setting.h"
#include "spec/namespaces.h"

#include <sys/types.h>

/* What the command can do to the host's file at a path. */
enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE
};

/* Lower and higher than every policy layer. */
enum {
    LAYER_BUILT_IN = -1,
    LAYER_LAST = 1 << 30
};

struct rule {
    const char *path;   /* real, inside the sandbox */
    const char *source; /* real, on the host; NULL if the rule concerns no host file */
    const char *text;   /* a link's target, or a generated file's content */
    enum mount_kind kind;
    int layer;
    const struct setting *setting; /* NULL for sbx's own rules */

    mode_t mode; /* of the source, with its type */
    uid_t uid;
    gid_t gid;
    bool named;  /* id-mapped, so that a root caller's command has the owner's permissions */
    bool forced; /* needs a mount even if it changes no access */
    bool is_project;
    bool is_home;
    const char *link_name; /* with is_home: the link in home that leads here, or NULL for home */
    size_t order;          /* breaks ties */

    /* Set by view_settle. */
    bool inert;          /* a hide or protect rule that covers no host file */
    int hidden_since;    /* the latest layer that hides this path or one above */
    int protected_since; /* likewise */

    /* Set in the list of mounts. */
    unsigned overlay_index; /* see struct mount */
    enum mount_point point;
    bool whiteout;          /* hidden by an overlay's upper layer rather than by a mount */
    bool from_parent_mount; /* bound from the enclosing mount, so it needs no host path */
    bool has_children;      /* other mounts lie beneath */
    const char *layer_dir;  /* the host directory that keeps an overlay's layer; NULL for memory */
};

typedef VEC(struct rule) rules;

enum access rule_access(const struct rule *rule);

/* The same without mounts, where a rule that shows a file in another place shows nothing. `rule`
 * may be NULL. */
enum access rule_access_in_place(const struct rule *rule);

/* The key under which a gap in enforcing the rule is reported. */
enum key_id rule_key(const struct rule *rule);

/* Whether it comes from the `overlay` key, and is not the scratch home. */
bool rule_is_user_overlay(const struct rule *rule);
bool rule_is_scratch_home(const struct rule *rule);
bool rule_is_allowed_socket(const struct rule *rule);

/* The host file that `rule` shows at `path`, which is at or beneath it; or NULL. */
const char *rule_source_at(struct arena *arena, const struct rule *rule, const char *path);

/* Whether that file is `source`, which may be NULL. */
bool rule_shows(struct arena *arena, const struct rule *rule, const char *path, const char *source);

/* Sorts by path, then by increasing precedence. */
void rules_sort(rules *list);

/* These search a sorted list with one rule for each path, and return NULL if nothing matches: the
 * rule at `path`, and the nearest non-inert rule at or above it, or strictly above it. */
struct rule *rules_at(const rules *list, const char *path);
struct rule *rules_covering(const rules *list, const char *path);
struct rule *rules_above(const rules *list, const char *path);

/* Whether any rule is at or beneath `path`. */
bool rules_any_within(const rules *list, const char *path);

/* The index of the first rule whose path does not sort before `path`. */
size_t rules_from(const rules *list, const char *path);
