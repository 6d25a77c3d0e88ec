/* The stock root: what the roots of many runs have in common, made once. It is a read-only tree of
 * mounts with the system's files, the devices and every mount point, and each run takes a copy.
 * The first init that needs it makes it, before any command exists; the supervisor keeps it. */
#pragma once

#include "base/io.h"
#include "base/text.h"

struct stock {
    struct arena arena;
    struct buffer shape; /* of the last run's root */
    int fd;              /* -1 until it is made */
};

#define STOCK_NONE ((struct stock){.fd = -1})

static inline void stock_forget(struct stock *stock)
{
    io_close(&stock->fd);
    arena_release(&stock->arena);
    *stock = STOCK_NONE;
}
