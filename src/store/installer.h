/* What pip and npm share: finding the program that the run would use, and opening the way to the
 * registry. Runs in the supervisor, and trusts the caller's own configuration, never a project's.
 */
#pragma once

#include "plan/manifest.h"
#include "store/entry.h"

/* A file to write into the installer's working directory. */
struct input_file {
    const char *name;
    struct buffer content;
};

struct installer {
    struct helper_run helper;
    const char *program;
    struct manifest manifest;
    strings packages;   /* those named one by one */
    strings registries; /* URLs */
    struct buffer key;  /* everything that decides what is installed */
    VEC(struct input_file) files;
    VEC(strings) commands;
    const char *output;
};

/* Gives the installer the run's root, and reads the key's items. */
bool installer_init(struct store *store, struct installer *installer);

/* Finds a program on the run's PATH, shows it and notes it in the key. NULL if there is none. */
const char *installer_find(struct store *store, struct installer *installer, const char *name);

/* Shows a certificate file that the caller's configuration names, and returns its absolute path. */
const char *installer_allow_read(struct store *store, struct installer *installer,
                                 const char *path);

/* The host of a URL, with its port if it has one. */
const char *url_authority(struct arena *arena, const char *url);

void installer_add_file(struct store *store, struct installer *installer, const char *name,
                        struct buffer content);

/* Adds a command: the program, the space-separated `options`, and `packages`. */
void installer_add_command(struct store *store, struct installer *installer, const char *options,
                           const strings *packages);

/* Finds the entry, or makes it by running the commands and keeping their directory `output`. */
bool installer_prepare(struct store *store, struct installer *installer, const char *output,
                       struct supply *supply);

/* The lines of a configuration file; none if it is missing. */
bool installer_read_lines(struct store *store, const char *path, strings *lines);

/* Adds the dependencies in the PEP 723 block of the command's script, if there is one. */
bool script_dependencies(struct store *store, strings *packages);

/* Whether a program's name is python, python3, python3.12 or their like. */
bool script_is_python(const char *program);
