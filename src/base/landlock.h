/* The Landlock system calls; see landlock(7). Linux only. Failures set errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The values of linux/landlock.h, whose installed copy may be older than the running kernel. */
enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_REMOVE_AND_MAKE = 0x1ff << 4,
    FS_REFER = 1 << 13,                  /* ABI 2 */
    FS_TRUNCATE = 1 << 14,               /* ABI 3 */
    FS_RESOLVE_UNIX = 1 << 16,           /* ABI 9 */
    NET_BIND_AND_CONNECT_TCP = 3,        /* ABI 4 */
    SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0, /* ABI 6 */
    SCOPE_SIGNAL = 1 << 1,               /* ABI 6 */
};

/* The running kernel's ABI version, or 0. */
int landlock_abi_version(void);

/* Returns a ruleset's descriptor, or -1. */
int landlock_new_ruleset(uint64_t handled_access, uint64_t scoped);
int landlock_new_network_ruleset(uint64_t handled_access, uint64_t handled_network,
                                 uint64_t scoped);

/* Allows `access` to a file, or to everything beneath a directory. */
bool landlock_allow(int ruleset, int fd, uint64_t access);

bool landlock_enforce(int ruleset);
