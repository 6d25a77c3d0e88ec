/* One value that was asked for, with where it came from. */
#pragma once

#include "policy/keys.h"
#include "util/error.h"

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
    unsigned layer;   /* later is higher; the default preset is 0 */
};

/* A single value, or one item of a list. */
struct setting {
    enum key_id key;
    struct origin origin;
    bool clears; /* no value: empties the list so far */

    /* The value in one canonical spelling. A path is clean and absolute, except that a preset's
     * may be relative to the project. In a pattern, a backslash makes the next byte literal. */
    const char *text;
    int64_t number;     /* a quantity, a word's place, or the id of what `text` names */
    const char *second; /* a mount's destination, a listener's socket */

    bool optional;       /* the path may be missing */
    bool create;         /* a missing directory is made */
    bool pattern;        /* the path has wildcards */
    bool writable;       /* of a mount */
    strings expanded;    /* the names of the variables that the path used */
    const char *written; /* the item as it stood, for messages: it shows no variable's value */

    /* No policy file can say these. They are for the fronts in compat/, on the native back end. */
    bool verbatim;    /* the host's links do not move the place; a tmpfs must also be `writable` */
    bool as_stranger; /* a root caller's command does not act as the mount's owner */
    bool noexec;

    const char *doubt; /* why a pattern that matches nothing is probably a slip, or NULL */
    strings matches;   /* of a pattern, once it has been looked for */
};

typedef VEC(struct setting *) settings;

/* "sbx.ini:12", "preset judge", "SBX_MEMORY" or "--memory". */
const char *origin_text(struct arena *arena, const struct origin *origin);

/* Like `fail`, with the setting's origin and key first. */
#define fail_setting(error, setting, ...)                                                          \
    (setting_error(error, setting, __VA_ARGS__), error_false())
__attribute__((format(printf, 3, 4))) void
setting_error(struct error *error, const struct setting *setting, const char *format, ...);
