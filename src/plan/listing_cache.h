/* Remembers the listings of a large tree's directories, so that a later walk needs one stat(2) for
 * each. Adding, removing or renaming an entry sets a directory's ctime, which no command can set
 * back, so a listing holds while the device, inode and ctime are the same. Runs in the supervisor.
 * Every failure only makes the caller read the directory. */
#pragma once

#include "policy/layers.h"

#include <sys/stat.h>

struct listing {
    const char *entries; /* the caller's own bytes */
    size_t length;
};

struct listing_cache;

/* A walk's cost is counted in entries read. The cache is loaded only after LISTING_WORTH_CACHING,
 * and is written only if that would save as much again. */
enum {
    LISTING_DIRECTORY_COST = 32,
    LISTING_WORTH_CACHING = 8192
};

/* `subject` must name all that decides what the caller keeps of a directory. Returns NULL if there
 * is no place for a cache. */
struct listing_cache *listing_cache_load(struct arena *arena, const struct policy_layers *layers,
                                         const char *subject);

/* Finds the listing of the directory `path`, if that has not changed since it was added. */
bool listing_cache_find(struct listing_cache *cache, int at, const char *path,
                        struct listing *listing);

/* Call this before reading a directory. If it returns true, pass `status` to listing_cache_add. */
bool listing_cache_accepts(struct listing_cache *cache, int directory, struct stat *status);
void listing_cache_add(struct listing_cache *cache, const struct stat *status,
                       struct listing listing, size_t cost);

/* Stores the listings that were found or added since the load. */
void listing_cache_save(struct listing_cache *cache);
