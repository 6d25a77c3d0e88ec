/* Reads the process tree's resource usage, for the watchdog. Runs in init. Each system has its own
 * implementation; a function that returns false sets errno. */
#pragma once

#include "sandbox/process_tree.h"

struct usage {
    /* Anonymous and swapped pages. A page counts once for each process that maps it, unless the
     * sample is `exact`. */
    int64_t private_bytes;
    int64_t shared_bytes; /* memfds and shared memory; only an exact sample counts them */
    /* The most that pipes, sockets and semaphores can hold. Unless the sample is `exact`, every
     * descriptor is taken for a pipe. It is 0 without `trace_forks`, whose filter fixes their
     * sizes. */
    int64_t buffer_bytes;
    int64_t mapped_bytes;  /* the largest resident size of one process's files and shared memory */
    int64_t exiting_bytes; /* the resident size of the tree's `exiting` process */
    int64_t largest_bytes; /* the most that one process adds to `private_bytes` */
    pid_t largest;         /* that process, or 0 if it is a child of init */
    int64_t processes;
    int64_t threads; /* of all processes */
};

bool usage_of_memory(const struct process_tree *tree, bool exact, struct usage *usage);

/* Counters that change when the tree gains memory. They are cheaper to read than its size. */
struct activity {
    uint64_t members; /* a hash of the PIDs and start times */
    int64_t threads;
    int64_t faults;
    int64_t resident_pages;
};

bool usage_of_activity(const struct process_tree *tree, struct activity *activity);

/* Total CPU time so far. Unless the tree is traced, it misses children that nobody waited for. */
bool usage_of_cpu(const struct process_tree *tree, nanos *cpu);

/* The machine's total of shared memory. Growth is a cheap hint that an exact sample is due. */
int64_t usage_machine_shared_bytes(void);

#ifdef __APPLE__
#define RU_MAXRSS_UNIT 1
#else
#define RU_MAXRSS_UNIT 1024
#endif
