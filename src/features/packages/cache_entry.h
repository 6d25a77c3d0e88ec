/* Cache entries, and the helper sandboxes that fill them. Runs in the supervisor, and follows no
 * symbolic link that a helper created. The layout under state_package_cache() is:
 *
 *   KIND-DIGEST/         an entry: a readable `label`, `tree/`, and an image's `environment`
 *   .files/IDENTITY      a symbolic link from an archive's inode and times to its entry's name
 *   .work/KIND-DIGEST/   locked while that entry is built in a uniquely named staging directory
 *
 * A complete entry is renamed into place, and never changes afterwards. */
#pragma once

#include "base/os_compat.h"
#include "run/run.h"

/* Adds an error about the request's setting, and evaluates to false. */
#define cache_fail(cache, ...) fail_setting((cache)->error, (cache)->setting, __VA_ARGS__)

/* An amount of free space on a file system. */
struct disk_space {
    uint64_t bytes;
    uint64_t inodes;
};

/* One request to the cache. */
struct cache {
    struct arena *arena;
    struct runner *runner; /* if NULL, only look up existing entries */
    const struct policy *policy;
    const struct run_options *options;
    const struct setting *setting; /* the root, pip or npm setting being prepared */
    const char *path;              /* the cache's real path */
    struct error *error;
    int stop_signal;
    const char *staging; /* the directory in which the new entry is built */
    const char *scratch; /* a temporary directory in `staging`, initially empty */
    struct disk_space min_free;
};

/* Creates `tree` in the staging directory. */
typedef bool entry_fill_fn(struct cache *cache, void *context);

/* Returns the path of the entry for `key`, which is any text that determines its content. */
const char *entry_path(const struct cache *cache, const char *kind, const char *key);
bool entry_exists(const char *entry);

/* Creates the entry, unless it exists or another process creates it first. */
bool entry_make(struct cache *cache, const char *entry, const char *label, entry_fill_fn *fill,
                void *context);

bool entry_write(struct cache *cache, const char *directory, const char *name, const char *bytes,
                 size_t length);

/* Fails if building the entry has left less than `min_free` on the cache's file system. */
bool entry_check_space(const struct cache *cache);

void cache_notify(const struct cache *cache, const char *action, const char *label);

/* Waits up to `time` for `fd` (which may be -1) to be readable. Returns false if sbx has received a
 * signal to stop. */
bool cache_wait(struct cache *cache, int fd, nanos time);

/* A sandbox for a helper program. It has the system's files, no inherited variables and no network,
 * and can write only to the scratch directory. `grants` adds settings to that. */
struct helper_run {
    const char *name; /* for messages */
    struct policy_request settings;
    bool use_run_root; /* use the run's root directory or image instead of the system's files */
};

void helper_run_grant(struct cache *cache, struct helper_run *helper, enum key_id key,
                      const char *text);
void helper_run_setenv(struct cache *cache, struct helper_run *helper, const char *name,
                       const char *value);
bool helper_run_execute(struct cache *cache, const struct helper_run *helper, const strings *argv);

/* Each sets `dependency->tree`. Without a runner, a missing entry gives false and no error. */
bool image_prepare(struct cache *cache, struct dependency *dependency);
bool pip_prepare(struct cache *cache, struct dependency *dependency);
bool npm_prepare(struct cache *cache, struct dependency *dependency);

/* What the unpacking sandbox leaves in its working directory: the merged layers, and the image's
 * variables, each terminated by a NUL. Only an image for another machine has UNPACKED_PLATFORM,
 * with text such as "linux/arm64"; the entry keeps it under the same name. */
#define UNPACKED_PLATFORM "platform"
#define UNPACKED_ROOT "root"
#define UNPACKED_ENVIRONMENT "environment"

/* Fills the staging directory from a tar of a root file system, or from the output of `docker save`
 * or `podman save`. */
bool image_unpack(struct cache *cache, const char *archive);

/* Finds or creates the entry for a podman or docker image. Returns its path, or NULL. */
const char *engine_image_entry(struct cache *cache, const char *name);

/* Creates `directory` and extracts a tar file into it. For an image layer, `lower` is the directory
 * with the earlier layers, whose files a hard link may name; otherwise it is NULL. */
bool tar_extract(const char *file, const char *directory, const char *lower, struct error *error);

/* Moves the contents of the directory `layer` into the directory `root`. Keeps only directories,
 * regular files and symbolic links. Sets errno on failure. */
bool layer_apply(const char *layer, const char *root);
