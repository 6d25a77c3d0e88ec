/* What the tree is using now, for the watchdog. Runs in init. Each system has its own file; false
 * means that the tree could not be seen, with the cause in errno. */
#pragma once

#include "sandbox/process_tree.h"

struct usage {
    /* Memory that cannot be dropped and read back from a file: anonymous and swapped pages. A page
     * counts once for each process that has it, unless the look was `exact`. */
    int64_t private_bytes;
    int64_t shared_bytes; /* memory files and shared segments; only an exact look counts them */
    int64_t mapped_bytes; /* the most that one process has resident of files */
    int64_t processes;
    int64_t threads; /* of all processes */
};

bool usage_of_memory(const struct process_tree *tree, bool exact, struct usage *usage);

/* What the tree has done that can gain memory. It costs less to read than the memory itself. */
struct activity {
    uint64_t members; /* differs if a process has come or gone */
    int64_t threads;
    int64_t faults;
    int64_t resident_pages;
};

bool usage_of_activity(const struct process_tree *tree, struct activity *activity);

/* Of all processes so far. Unless the tree is traced, it misses those that ended unwaited for. */
bool usage_of_cpu(const struct process_tree *tree, nanos *cpu);

/* All shared memory on the machine. Its growth is a cheap hint that an exact look is due. */
int64_t usage_machine_shared_bytes(void);

#ifdef __APPLE__
#define RU_MAXRSS_UNIT 1
#else
#define RU_MAXRSS_UNIT 1024
#endif
