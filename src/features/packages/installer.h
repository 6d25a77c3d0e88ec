/* Code shared by pip and npm: finds the program that the run would use, and runs it with access to
 * the registry. Runs in the supervisor. Trusts the caller's own configuration, never a
 * project's. */
#pragma once

#include "features/packages/cache_entry.h"
#include "plan/requirements_files.h"

/* A file to write into the installer's working directory. */
struct input_file {
    const char *name;
    struct buffer content;
};

struct installer {
    struct helper_run helper;
    const char *program;
    struct manifest manifest;
    strings packages;   /* named directly rather than in a file */
    strings registries; /* URLs */
    struct buffer key;  /* the cache key: everything that determines what is installed */
    VEC(struct input_file) files;
    VEC(strings) commands;
    const char *output;
};

/* Makes the installer use the run's root directory or image, and adds that to the cache key. */
void installer_set_root(struct cache *cache, struct installer *installer);
/* Calls installer_set_root, and reads the packages and files in the setting. */
bool installer_init(struct cache *cache, struct installer *installer);

/* Finds a program on the run's PATH, makes it readable in the sandbox, and adds it to the cache
 * key. Returns NULL if there is none. */
const char *installer_find(struct cache *cache, struct installer *installer, const char *name);

/* Makes a path from the caller's configuration, such as a certificate, readable in the sandbox.
 * Returns its absolute path. */
const char *installer_allow_read(struct cache *cache, struct installer *installer,
                                 const char *path);

/* Returns the host of a URL, with its port if it has one. */
const char *url_authority(struct arena *arena, const char *url);

/* Adds a command: the program, the space-separated `options`, and `packages`. */
void installer_add_command(struct cache *cache, struct installer *installer, const char *options,
                           const strings *packages);

/* Finds the entry, or creates it: writes the files, runs the commands in the scratch directory with
 * access to the registries, and keeps the subdirectory `output`. */
bool installer_prepare(struct cache *cache, struct installer *installer, const char *output,
                       struct dependency *dependency);

/* Reads the lines of a configuration file. A missing file has no lines. */
bool installer_read_lines(struct cache *cache, const char *path, strings *lines);

/* Finds the first word of the command that names a script. */
bool script_find(const struct cache *cache, struct resolved *found);

/* Adds the packages that the command's script, or its code after `python -c`, imports. */
bool script_imports(struct cache *cache, struct installer *pip);

/* Adds the dependencies in the PEP 723 block of the command's script, if there is one. */
bool script_dependencies(struct cache *cache, strings *packages);

/* Whether a program's name is "python" with an optional version, such as python3.12. */
bool script_is_python(const char *program);
