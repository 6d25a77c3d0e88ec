/* The table of policy keys, used for files, flags, variables, batch fields, help and explain. */
#pragma once

#include "base/arena.h"
#include "spec/limits.h"

#include <stdbool.h>
#include <stdint.h>

#define IMAGE_PREFIX "image:"

enum key_id {
    KEY_EXTENDS,
    KEY_DISCOVER,
    KEY_BACKEND,
    KEY_WAIVE,
    KEY_WORKDIR,
    KEY_HOSTNAME,
    KEY_USER,
    KEY_ROOT,
    KEY_HOME,
    KEY_READ,
    KEY_WRITE,
    KEY_MOUNT,
    KEY_OVERLAY,
    KEY_TMPFS,
    KEY_TMP_SIZE,
    KEY_HIDE,
    KEY_PROTECT,
    KEY_PROGRAM,
    KEY_DEVICE,
    KEY_CACHE,
    KEY_READONLY,
    KEY_NETWORK,
    KEY_ALLOW_HOST,
    KEY_ALLOW_REQUEST,
    KEY_SECRET,
    KEY_DENY_HOST,
    KEY_ALLOW_PORT,
    KEY_PUBLISH,
    KEY_ALLOW_SOCKET,
    KEY_PASS_LISTENER,
    KEY_ENV_INHERIT,
    KEY_ENV_KEEP,
    KEY_ENV_DROP,
    KEY_ENV,
    KEY_TIMEOUT,
    KEY_CPU_TIME,
    KEY_GRACE,
    KEY_MEMORY,
    KEY_SWAP,
    KEY_HEAP,
    KEY_CPUS,
    KEY_CPUSET,
    KEY_PROCESSES,
    KEY_FILE_SIZE,
    KEY_OPEN_FILES,
    KEY_STACK,
    KEY_CORE,
    KEY_ADDRESS_SPACE,
    KEY_OUTPUT_SIZE,
    KEY_OUTPUT_OVERFLOW,
    KEY_ACCOUNTING,
    KEY_CGROUP,
    KEY_SECCOMP,
    KEY_ALLOW_SYSCALL,
    KEY_DENY_SYSCALL,
    KEY_CAPABILITIES,
    KEY_NESTED,
    KEY_ALLOW_COMMAND,
    KEY_DENY_COMMAND,
    KEY_PIP,
    KEY_NPM,
    KEY_COUNT,
    /* Guarantees that every policy asks for. They are numbered with the keys, because both can be
     * enforced or waived. */
    GUARANTEE_PRIVATE_TMP = KEY_COUNT,
    GUARANTEE_PRIVATE_PIDS,
    GUARANTEE_HOST_SOCKETS,
    GUARANTEE_METADATA,
    GUARANTEE_DROP_ROOT,
    ITEM_COUNT,
};

enum value_type {
    TYPE_WORD,         /* one of the key's words */
    TYPE_SWITCH,       /* yes or no, in any usual spelling */
    TYPE_WORD_OR_PATH, /* a path gets the index after the last word */
    TYPE_SIZE,
    TYPE_TIME,
    TYPE_COUNT,
    TYPE_SHARE, /* thousandths */
    TYPE_CPU_LIST,
    TYPE_HOSTNAME,
    TYPE_USER,
    TYPE_PATH,    /* on the host, and must exist */
    TYPE_PLACE,   /* in the sandbox */
    TYPE_PATTERN, /* on the host; may be missing, or have wildcards */
    TYPE_MOUNT,
    TYPE_COMMAND,
    TYPE_POLICY,
    TYPE_WAIVER,
    TYPE_VARIABLES,
    TYPE_ASSIGNMENT,
    TYPE_SYSCALL,
    TYPE_CAPABILITY,
    TYPE_HOST,
    TYPE_REQUEST,
    TYPE_SECRET,
    TYPE_PORT,
    TYPE_PUBLISH,
    TYPE_LISTENER,
    TYPE_PACKAGE, /* or a file that lists packages, and then `text` is an absolute path */
};

/* Which changes to a key give the command more access. */
enum widening {
    WIDENS_BY_CHANGE,  /* any other value, or any new item */
    WIDENS_BY_GROWING, /* a larger number, or a later word */
    WIDENS_BY_REMOVAL, /* losing an item */
    WIDENS_BY_ACCESS,  /* decided by the access that the paths resolve to */
    WIDENS_NEVER,
};

/* Each key's words, strictest first. */
enum root_kind {
    ROOT_EMPTY,
    ROOT_SYSTEM,
    ROOT_HOST,
    ROOT_PATH,    /* a directory */
    ROOT_ARCHIVE, /* a file */
    ROOT_ENGINE   /* IMAGE_PREFIX and a name */
};
enum home_kind {
    HOME_EMPTY,
    HOME_READONLY,
    HOME_SCRATCH,
    HOME_DISPOSABLE
};
enum network_kind {
    NETWORK_NONE,
    NETWORK_LOOPBACK,
    NETWORK_PROXY,
    NETWORK_HOST
};
enum inherit_kind {
    INHERIT_NONE,
    INHERIT_SAFE,
    INHERIT_ALL
};
enum overflow_kind {
    OVERFLOW_STOP,
    OVERFLOW_TRUNCATE
};
enum accounting_kind {
    ACCOUNTING_CGROUP,
    ACCOUNTING_AUTO,
    ACCOUNTING_WATCHDOG
};
enum seccomp_kind {
    SECCOMP_STRICT,
    SECCOMP_DEFAULT,
    SECCOMP_NONE,
    SECCOMP_FILE
};

struct key {
    const char *name;
    const char *section;
    enum value_type type;
    enum widening widens;
    const char *help;
    const char *words; /* separated by spaces */
    int64_t least;     /* the minimum valid value */
    bool list;
    char letter; /* of the short flag */
};

const struct key *key_get(enum key_id id);

/* Finds a key or guarantee by name, using text_same_word. Returns ITEM_COUNT if there is none. */
enum key_id key_find(const char *name);

/* The names of the ids below `end`. */
strings key_names(struct arena *arena, enum key_id end);

/* "--file-size" for file_size. */
const char *key_flag(struct arena *arena, enum key_id id);

const char *key_word(struct arena *arena, enum key_id id, int64_t index);
