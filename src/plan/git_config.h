/* Reads git's configuration files, in the syntax of git-config(1). Runs in the supervisor, and
 * trusts no file. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

struct git_variable {
    const char *key; /* "section.name" in lower case, with ".*" in place of a subsection */
    const char *value;
};

typedef VEC(struct git_variable) git_variables;

struct git_config {
    git_variables variables;
    strings files;    /* that were read or looked for, as they were named */
    strings included; /* each once, with its directory resolved */
};

/* Bounds the time and memory of one search, however many files a run has planted. */
struct git_reader {
    struct arena *arena;
    const char *home; /* for "~" in an include; may be NULL */
    off_t bytes_read;
};

/* The absolute path that a one-line file gives after `prefix`, with links unresolved; or NULL.
 * This and the next two functions note failures as path_lstat does. */
const char *git_pointer(struct git_reader *reader, const char *file, const char *prefix);

/* The variables of one file that have a value, without following includes. */
git_variables git_config_parse(struct git_reader *reader, const char *path);

/* Adds a file and all that it includes. Every includeIf counts as true, since a command can change
 * what the condition tests, such as the branch. `depth` starts at 0. */
void git_config_load(struct git_reader *reader, const char *path, int depth,
                     struct git_config *config);

/* The last value of a key, or NULL. */
const char *git_config_get(const git_variables *variables, const char *key);

/* The absolute path for a value of type pathname, or NULL if it names none. */
const char *git_config_path(const struct git_reader *reader, const char *base, const char *value);
