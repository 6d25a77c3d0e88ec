/* The entries of the store, and the sandboxes that fill them. Runs in the supervisor, and follows
 * no link that a tool has left. Under state_store():
 *
 *   KIND-DIGEST/         an entry: `label` for a person, `tree/`, and an image's `environment`
 *   .files/IDENTITY      a link from an archive's inode and times to its entry's name
 *   .work/KIND-DIGEST/   locked by whoever makes that entry, in a directory with a unique name
 *
 * An entry gets its name by a rename, and never changes afterwards. */
#pragma once

#include "supervise/run.h"
#include "util/system.h"

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"

/* Adds an error about the setting that is being served, and is false. */
#define store_fail(store, ...) fail_setting((store)->error, (store)->setting, __VA_ARGS__)

/* How little free space and how few free inodes the entry in the making may leave on its disk. */
struct disk_space {
    uint64_t bytes;
    uint64_t inodes;
};

/* One request to the store. */
struct store {
    struct arena *arena;
    struct runner *runner; /* NULL: make nothing */
    const struct policy *policy;
    const struct run_options *options;
    const struct setting *setting; /* that is being served */
    const char *path;              /* real */
    struct error *error;
    int stop_signal;
    const char *staging; /* the entry in the making */
    const char *scratch; /* an empty directory in `draft`, which is not kept */
    struct disk_space min_free;
};

/* Leaves `tree` in the draft. */
typedef bool entry_fill_fn(struct store *store, void *context);

/* The path of the entry for a key, which is any text that decides its content. */
const char *entry_path(const struct store *store, const char *kind, const char *key);
bool entry_exists(const char *entry);

/* Makes the entry, unless it is there or another process makes it meanwhile. */
bool entry_make(struct store *store, const char *entry, const char *label, entry_fill_fn *fill,
                void *context);

bool entry_write(struct store *store, const char *directory, const char *name, const char *bytes,
                 size_t length);

/* Whether the entry in the making is still within its bounds. */
bool entry_check_space(const struct store *store, struct error *error);

void store_notify(const struct store *store, const char *action, const char *label);

/* Waits for `fd`, which may be -1, for up to `time`. False if sbx has been told to stop. */
bool store_wait(struct store *store, int fd, nanos time);

/* A program to run in a sandbox that has the system's files, no variables and no network, and can
 * write to the scratch directory alone. `grants` adds to that. */
struct helper_run {
    const char *name; /* for messages */
    struct policy_request grants;
    bool use_run_root; /* the run's directory or image takes the place of the system's files */
};

void helper_run_grant(struct store *store, struct helper_run *helper, enum key_id key,
                      const char *text);
void helper_run_setenv(struct store *store, struct helper_run *helper, const char *name,
                       const char *value);
bool helper_run_execute(struct store *store, const struct helper_run *helper, const strings *argv);

/* Writes a file system's data to its disk. */
bool flush_file_system(int fd);

/* Each fills in `supply->tree`. Without a runner, it is false with no error for what is absent. */
bool image_prepare(struct store *store, struct supply *supply);
bool pip_prepare(struct store *store, struct supply *supply);
bool npm_prepare(struct store *store, struct supply *supply);
