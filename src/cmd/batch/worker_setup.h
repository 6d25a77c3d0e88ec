/* A batch worker's system-specific operations. False or -1 leaves the cause in errno. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <sys/types.h>

/* Has this process killed when its parent dies. */
bool worker_setup_die_with_parent(pid_t parent);

enum {
    NETWORK_TABLES = 5
};

/* A network namespace's files in /proc/net, and their content when it was new. */
struct empty_network {
    struct arena arena;
    int tables[NETWORK_TABLES]; /* -1 for one that this kernel lacks */
    const char *when_new[NETWORK_TABLES];
};

/* Moves this process into a new network namespace with no interface up, gaining no access to files.
 * `network` starts zeroed. After a failure the process must exit. */
bool worker_setup_new_network(bool root_caller, struct empty_network *network);

/* Even with no interface up, a command can change counters and leave short-lived sockets. */
bool worker_setup_network_is_untouched(const struct empty_network *network);

/* Gives freed memory back to the system. */
void worker_setup_trim_heap(void);

/* A file without a name that holds the bytes and cannot be written. */
int worker_setup_input_file(const char *bytes, size_t length);
