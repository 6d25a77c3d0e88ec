/* Finds the files that an executable needs to start, without running it. Runs in the supervisor,
 * and does not trust the executable. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Lists the script interpreter, the shared libraries and ld.so.cache. Apart from the cache, only
 * valid ELF files are listed. */
bool program_needs(struct arena *arena, const char *path, strings *needed, struct error *error);

/* Returns the executable's PT_INTERP path, or NULL. */
const char *program_loader(struct arena *arena, const char *path);
