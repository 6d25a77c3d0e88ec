/* Reads git's configuration files, in the syntax of git-config(1). Runs in the supervisor, and
 * trusts no file. */
#pragma once

#include "base/text.h"

struct git_variable {
    const char *key; /* "section.name" in lower case, with ".*" in place of a subsection */
    const char *value;
};

typedef VEC(struct git_variable) git_variables;

struct git_config {
    git_variables variables;
    strings files; /* that were read or looked for, as they were named */
};

/* Reads a regular file, and never blocks on a FIFO. Notes failures as path_look does. */
bool git_read_file(struct arena *arena, const char *path, struct buffer *content);

/* The variables of one file that have a value, without following includes. */
git_variables git_config_parse(struct arena *arena, const char *path);

/* Adds a file and all that it includes. Every includeIf counts as true, since a command can change
 * what the condition tests, such as the branch. `home` may be NULL. */
void git_config_load(struct arena *arena, const char *home, const char *path,
                     struct git_config *config);

/* The last value of a key, or NULL. */
const char *git_config_get(const git_variables *variables, const char *key);

/* The absolute path for a value of type pathname, or NULL if it names none. */
const char *git_config_path(struct arena *arena, const char *home, const char *base,
                            const char *value);
