/* What all the jobs of a batch share. The front fills it in before it starts a worker. */
#pragma once

#include "cmd/arguments.h"

#include <sys/stat.h>

/* A file or named FIFO that the batch reads jobs from or writes reports to. */
struct own_file {
    const char *role; /* for messages */
    const char *path; /* real, or as it was named if that is a link */
    struct stat status;
};

struct batch {
    struct arguments arguments;
    struct policy_layers layers;
    struct policy policy;
    VEC(struct own_file) own_files;
    VEC(int) front_fds; /* that no worker may hold */
    VEC(int) cores;     /* one for each place, or none */
    size_t places;      /* how many jobs run at once */
    nanos began;        /* since the epoch */
};

/* The batch's own files, which no output of the batch or of a job may replace. */
static inline struct run_inputs batch_inputs(struct arena *arena, const struct batch *batch)
{
    struct run_inputs inputs = {0};
    vec_each (file, &batch->own_files)
        overwrite_add_file(arena, &inputs, file->path, file->role);
    return inputs;
}

/* The role of the batch's own file that has this inode, or NULL. */
static inline const char *batch_role_of(const struct batch *batch, const struct stat *status)
{
    vec_each (file, &batch->own_files)
        if (file->status.st_dev == status->st_dev && file->status.st_ino == status->st_ino)
            return file->role;
    return NULL;
}
