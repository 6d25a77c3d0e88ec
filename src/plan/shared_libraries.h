/* What an executable needs in order to start, found by reading it and never by running it. Runs in
 * the supervisor, and trusts nothing in the file. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Lists its interpreter, the shared libraries of both, and the loader's cache. Only files that are
 * themselves executables or libraries are ever listed. */
bool program_needs(struct arena *arena, const char *path, strings *needed, struct error *error);

/* The dynamic loader that it names, or NULL. */
const char *program_loader(struct arena *arena, const char *path);
