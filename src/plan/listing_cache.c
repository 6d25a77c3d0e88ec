/* Remembers directory listings; see listing_cache.h.
 *
 * A file is a signature, and then a struct record and its entries for each directory. A forged
 * listing would reveal a secret. Sandboxes hide the cache directory, but one that was started with
 * another XDG_CACHE_HOME does not, so the signature has a key that lies beside the trust records.
 * Nothing is parsed before the signature has been checked. */
#include "plan/listing_cache.h"

#include "base/file_system.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "plan/sbx_state_dirs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __APPLE__
#define CLOCK_REALTIME_COARSE CLOCK_REALTIME
#endif

enum {
    MAX_FILES = 16,
    MAX_FILE_BYTES = 16 << 20,
    KEY_LENGTH = DIGEST_SIZE - 1
};

struct record {
    uint64_t device;
    uint64_t inode;
    int64_t seconds; /* of the ctime */
    uint32_t nanoseconds;
    uint32_t length; /* of the entries that follow */
};

struct stored {
    struct record record;
    const char *entries;
};

struct listing_cache {
    struct arena *arena;
    const char *path;
    const char *key_path;
    struct timespec began;  /* by the clock that stamps files */
    VEC(struct stored) old; /* sorted by by_identity */
    VEC(struct stored) new;
    size_t new_bytes;
    size_t added_cost;
    dev_t device; /* the last one asked about, and the answer */
    bool reliable;
};

static struct record record_of(const struct stat *status, size_t length)
{
    return (struct record){(uint64_t)status->st_dev, status->st_ino, status->st_ctim.tv_sec,
                           (uint32_t)status->st_ctim.tv_nsec, (uint32_t)length};
}

static int by_identity(const void *a, const void *b)
{
    uint64_t first = ((const struct record *)a)->inode;
    uint64_t second = ((const struct record *)b)->inode;
    return first != second ? (first < second ? -1 : 1)
                           : memcmp(a, b, offsetof(struct record, length));
}

static bool has_reliable_ctime(struct listing_cache *cache, int at, const char *path, dev_t device)
{
    if (device == cache->device)
        return cache->reliable;
    struct stat status;
    AUTO_CLOSE int fd = openat(at, path, O_PATH | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_dev != device)
        return false;
    cache->device = device;
    cache->reliable = file_system_has_reliable_ctime(fd);
    return cache->reliable;
}

/* Opens with O_NONBLOCK, in case it is a FIFO. */
static bool read_own_file(struct arena *arena, const char *path, struct buffer *content)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || status.st_size > MAX_FILE_BYTES)
        return false;
    content->capacity = (size_t)status.st_size + 1;
    content->data = arena_alloc(arena, content->capacity, 1);
    return io_read_all(arena, fd, MAX_FILE_BYTES, content);
}

static const char *read_key(const struct listing_cache *cache)
{
    struct buffer key = {0};
    return read_own_file(cache->arena, cache->key_path, &key) && strlen(key.data) == KEY_LENGTH
               ? key.data
               : NULL;
}

/* It covers the file's name, and so the subject. The outer digest's input has a fixed length, which
 * rules out length extension. */
static void sign(const struct listing_cache *cache, const char *key, const struct buffer *file,
                 char signature[DIGEST_SIZE])
{
    char digest[DIGEST_SIZE];
    system_digest(file->data + DIGEST_SIZE, file->length - DIGEST_SIZE, digest);
    const char *text = text_format(cache->arena, "%s%s%s", key, path_name(cache->path), digest);
    system_digest(text, strlen(text), signature);
}

static void read_records(struct listing_cache *cache)
{
    struct buffer file = {0};
    char signature[DIGEST_SIZE];
    const char *key = read_key(cache);
    if (!key || !read_own_file(cache->arena, cache->path, &file) || file.length < DIGEST_SIZE)
        return;
    sign(cache, key, &file, signature);
    if (memcmp(signature, file.data, DIGEST_SIZE) != 0)
        return;
    struct stored stored;
    vec_reserve(cache->arena, &cache->old, file.length / sizeof stored.record);
    for (size_t at = DIGEST_SIZE; file.length - at >= sizeof stored.record;
         at += stored.record.length) {
        memcpy(&stored.record, file.data + at, sizeof stored.record);
        at += sizeof stored.record;
        if (stored.record.length > file.length - at)
            break;
        stored.entries = file.data + at;
        vec_push(cache->arena, &cache->old, stored);
    }
}

struct listing_cache *listing_cache_load(struct arena *arena, const struct policy_layers *layers,
                                         const char *subject)
{
    const char *prefix = state_project_listings(arena, layers);
    const char *records = state_directory(arena, layers, STATE_RECORDS);
    struct listing_cache *cache = arena_alloc(arena, 1, sizeof *cache);
    if (!prefix || !records || clock_gettime(CLOCK_REALTIME_COARSE, &cache->began) < 0)
        return NULL;
    cache->arena = arena;
    cache->path = text_format(arena, "%s%s", prefix, state_name(arena, subject));
    cache->key_path = path_join(arena, records, "listings-key-1");
    cache->new_bytes = DIGEST_SIZE;
    read_records(cache);
    vec_reserve(arena, &cache->new, cache->old.count);
    return cache;
}

static bool keep(struct listing_cache *cache, struct stored stored)
{
    size_t bytes = sizeof stored.record + stored.record.length;
    if (bytes > MAX_FILE_BYTES - cache->new_bytes)
        return false;
    cache->new_bytes += bytes;
    vec_push(cache->arena, &cache->new, stored);
    return true;
}

bool listing_cache_find(struct listing_cache *cache, int at, const char *path,
                        struct listing *listing)
{
    struct stat status;
    if (cache->old.count == 0 || fstatat(at, path, &status, 0) < 0)
        return false;
    struct stored wanted = {record_of(&status, 0), NULL};
    const struct stored *found =
        bsearch(&wanted, cache->old.items, cache->old.count, sizeof wanted, by_identity);
    if (!found || !has_reliable_ctime(cache, at, path, status.st_dev))
        return false;
    keep(cache, *found);
    *listing = (struct listing){found->entries, found->record.length};
    return true;
}

/* A second change within one tick of the clock would leave the ctime as it is. Without nanoseconds,
 * the file system may count in whole seconds. */
bool listing_cache_accepts(struct listing_cache *cache, int directory, struct stat *status)
{
    return fstat(directory, status) == 0 &&
           (status->st_ctim.tv_sec < cache->began.tv_sec ||
            (status->st_ctim.tv_sec == cache->began.tv_sec && status->st_ctim.tv_nsec != 0 &&
             status->st_ctim.tv_nsec < cache->began.tv_nsec)) &&
           has_reliable_ctime(cache, directory, ".", status->st_dev);
}

void listing_cache_add(struct listing_cache *cache, const struct stat *status,
                       struct listing listing, size_t cost)
{
    if (listing.length > MAX_FILE_BYTES - cache->new_bytes)
        return;
    char *entries = arena_alloc(cache->arena, listing.length, 1);
    if (listing.length > 0)
        memcpy(entries, listing.entries, listing.length);
    if (keep(cache, (struct stored){record_of(status, listing.length), entries}))
        cache->added_cost += cost;
}

/* Under sudo, $HOME may be another user's, who could not use a directory that root made there. */
static bool make_own_parent(struct arena *arena, const char *path)
{
    struct stat status;
    const char *parent = path_parent(arena, path);
    for (const char *above = parent; stat(above, &status) < 0; above = path_parent(arena, above))
        if (errno != ENOENT || !above[1])
            return false;
    return status.st_uid == geteuid() && path_make_directories(parent, S_IRWXU);
}

static const char *make_key(const struct listing_cache *cache)
{
    char key[DIGEST_SIZE];
    unsigned char random[32];
    if (getentropy(random, sizeof random) < 0)
        return NULL;
    system_digest(random, sizeof random, key);
    return make_own_parent(cache->arena, cache->key_path) &&
                   io_replace_file(cache->key_path, key, KEY_LENGTH, S_IRUSR | S_IWUSR)
               ? text_copy(cache->arena, key)
               : NULL;
}

/* Returns whether it removed a file, which it does only if there are too many. */
static bool remove_oldest(struct arena *arena, const char *directory)
{
    AUTO_CLOSEDIR DIR *files = io_open_directory(AT_FDCWD, directory);
    const char *oldest = NULL;
    nanos written = NEVER;
    size_t count = 0;
    struct stat status;
    for (const struct dirent *file; files && (file = io_next_entry(files)); count++)
        if (fstatat(dirfd(files), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            clock_from_timespec(status.st_ctim) < written) {
            oldest = text_copy(arena, file->d_name);
            written = clock_from_timespec(status.st_ctim);
        }
    return count > MAX_FILES && oldest && unlinkat(dirfd(files), oldest, 0) == 0;
}

void listing_cache_save(struct listing_cache *cache)
{
    struct arena *arena = cache->arena;
    struct rlimit limit; /* a write past it would raise SIGXFSZ */
    if (cache->added_cost < LISTING_WORTH_CACHING || getrlimit(RLIMIT_FSIZE, &limit) < 0 ||
        cache->new_bytes > limit.rlim_cur || !make_own_parent(arena, cache->path))
        return;
    const char *key = read_key(cache);
    if (!key && !(key = make_key(cache)))
        return;
    qsort(cache->new.items, cache->new.count, sizeof *cache->new.items, by_identity);
    struct buffer file = {0};
    buffer_add(arena, &file, (char[DIGEST_SIZE]){0}, DIGEST_SIZE);
    vec_each (stored, &cache->new) {
        buffer_add(arena, &file, &stored->record, sizeof stored->record);
        buffer_add(arena, &file, stored->entries, stored->record.length);
    }
    sign(cache, key, &file, file.data);
    if (io_replace_file(cache->path, file.data, file.length, S_IRUSR | S_IWUSR))
        while (remove_oldest(arena, path_parent(arena, cache->path))) {
        }
}
