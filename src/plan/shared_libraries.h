/* Finds the files that an executable needs to start, without running it. Runs in the supervisor,
 * and does not trust the executable. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

/* Lists the script interpreter, the shared libraries and ld.so.cache. Apart from the cache, only
 * valid ELF files are listed. */
bool program_needs(struct arena *arena, const char *path, strings *needed, struct error *error);

/* Returns the executable's PT_INTERP path, or NULL. */
const char *program_loader(struct arena *arena, const char *path);

/* Reads the parts of a 64-bit ELF file that the dynamic loader acts on. Trusts nothing in it. */
struct elf {
    uint16_t machine;
    const char *loader;  /* NULL if it names none */
    const char *rpath;   /* likewise */
    const char *runpath; /* likewise */
    strings libraries;
};

/* False if the file is not a well-formed executable or library in this machine's byte order. */
bool elf_read(struct arena *arena, int fd, struct elf *elf);
