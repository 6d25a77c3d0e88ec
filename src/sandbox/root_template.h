/* The stock root: what the roots of many runs have in common, made once. It is a read-only tree of
 * mounts with the system's files, the devices and every mount point, and each run takes a copy.
 * The first init that needs it makes it, before any command exists; the supervisor keeps it. */
#pragma once

#include "base/io.h"
#include "base/text.h"

struct root_template {
    struct arena arena;
    struct buffer shape; /* of the last run's root */
    int fd;              /* -1 until it is made */
};

#define ROOT_TEMPLATE_INIT ((struct root_template){.fd = -1})

static inline void root_template_discard(struct root_template *root_template)
{
    io_close(&root_template->fd);
    arena_release(&root_template->arena);
    *root_template = ROOT_TEMPLATE_INIT;
}
