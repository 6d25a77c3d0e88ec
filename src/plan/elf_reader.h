/* Reads the parts of a 64-bit ELF file that the dynamic loader acts on. Trusts nothing in it. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct elf {
    uint16_t machine;
    const char *loader;  /* NULL if it names none */
    const char *rpath;   /* likewise */
    const char *runpath; /* likewise */
    strings libraries;
};

/* False if the file is not a well-formed executable or library in this machine's byte order. */
bool elf_read(struct arena *arena, int fd, struct elf *elf);
