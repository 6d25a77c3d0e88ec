/* One value in a policy, with its origin. */
#pragma once

#include "base/error.h"
#include "policy/keys.h"

enum origin_kind {
    FROM_PRESET,
    FROM_FILE,
    FROM_VARIABLE,
    FROM_FLAG
};

struct origin {
    enum origin_kind kind;
    const char *name; /* of the preset, file, variable or flag */
    unsigned line;    /* 0 outside a file */
    unsigned layer;   /* increases with precedence; the default preset is 0 */
};

/* A single value, or one item of a list. */
struct setting {
    enum key_id key;
    struct origin origin;
    bool clears; /* has no value, and removes the list's earlier items */

    /* The value in canonical form. A path is normalized and absolute, except that a preset's path
     * may be relative to the project. In a pattern, a backslash escapes the next byte. */
    const char *text;
    int64_t number; /* a quantity, an index in the key's words, or the id of what `text` names */
    const char *second; /* a mount's destination, a listener's socket */

    bool optional;       /* the path may be missing */
    bool create;         /* create the directory if it is missing */
    bool pattern;        /* the path has wildcards */
    bool writable;       /* of a mount; for `write`, that `readonly` does not apply */
    strings expanded;    /* the names of the variables that the path used */
    const char *written; /* the item before expansion, so messages reveal no variable's value */

    /* A policy file cannot set these three. The front ends in cmd/compat/ use them, with the native
     * back end. */
    bool verbatim; /* do not resolve host symlinks in the path; a tmpfs also needs `writable` */
    bool other_permissions; /* a root caller's command does not get the mount owner's permissions */
    bool noexec;

    const char *mistake_hint; /* a hint at the likely mistake if nothing matches, or NULL */
    strings matches;          /* the paths that a pattern matches, after the search */
};

typedef VEC(struct setting *) settings;

/* "sbx.ini:12", "preset judge", "SBX_MEMORY" or "--memory". */
const char *origin_text(struct arena *arena, const struct origin *origin);

/* Like `fail`, but prefixes the message with the setting's origin and key. */
#define fail_setting(error, setting, ...)                                                          \
    (setting_error(error, setting, __VA_ARGS__), error_false())
__attribute__((format(printf, 3, 4))) void
setting_error(struct error *error, const struct setting *setting, const char *format, ...);
