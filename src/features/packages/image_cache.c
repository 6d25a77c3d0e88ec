/* Finds or creates the entry for `root = FILE` or `root = image:NAME`. Runs in the supervisor. An
 * archive is read once. After that it is recognised by its inode, size and times, because every
 * write updates the ctime. */
#include "features/packages/cache_entry.h"

#include "base/io.h"
#include "base/path_directories.h"
#include "features/packages/package_cache.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 4 << 20,
    MAX_ENVIRONMENT_BYTES = 16 << 20
};

struct image_file {
    const char *path;
    const char *identity;
};

static const char *identity_of(struct arena *arena, const struct stat *status)
{
    return text_format(arena, "%jx-%jx-%jx-%" PRIx64 "-%" PRIx64, (uintmax_t)status->st_dev,
                       (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                       (uint64_t)clock_from_timespec(status->st_mtim),
                       (uint64_t)clock_from_timespec(status->st_ctim));
}

static bool is_unchanged(struct cache *cache, const struct image_file *archive)
{
    struct stat status;
    return (lstat(archive->path, &status) == 0 &&
            text_equal(identity_of(cache->arena, &status), archive->identity)) ||
           cache_fail(cache, "%s changed while it was read; try again once it is complete",
                      cache->setting->written);
}

/* Waits until the file's ctime is one clock tick old. A second write within the same tick of the
 * file system's clock would not change the timestamps. */
static bool wait_for_timestamp_tick(struct cache *cache, const struct stat *status)
{
    nanos tick = status->st_ctim.tv_nsec ? 20 * MILLISECOND : 2 * SECOND;
    nanos age = clock_read(CLOCK_REALTIME) - clock_from_timespec(status->st_ctim);
    for (nanos end = clock_now() + tick - larger(age, 0); clock_now() < end;)
        if (!cache_wait(cache, -1, clock_until(end)))
            return false;
    return true;
}

/* Returns the concatenated digests of the file's chunks, or NULL. */
static const char *content_key(struct cache *cache, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    char *chunk = arena_alloc(&arena, CHUNK_BYTES, 1);
    struct buffer key = {0};
    ssize_t length = -1;
    while (fd >= 0 && (length = read(fd, chunk, CHUNK_BYTES)) > 0) {
        char digest[DIGEST_SIZE];
        system_digest(chunk, (size_t)length, digest);
        buffer_format(cache->arena, &key, "%s", digest);
        if (!cache_wait(cache, -1, 0))
            return NULL;
    }
    if (length == 0 && key.data)
        return key.data;
    setting_error(cache->error, cache->setting, "cannot read %s: %s", cache->setting->written,
                  length < 0 ? strerror(errno) : "it is empty");
    return NULL;
}

/* Failures are ignored. A launch works without these mount points, but must then mount each of
 * their siblings separately. */
static void add_mount_points(const char *tree)
{
    static const char *const directories[] = {"dev", "proc", "tmp", "run", "var", "etc"};
    static const char *const files[] = {"etc/hosts", "etc/passwd", "etc/group", "etc/resolv.conf"};
    AUTO_CLOSE int root = path_open(AT_FDCWD, tree, O_RDONLY | O_DIRECTORY, 0);
    for (size_t i = 0; i < COUNT(directories); i++)
        mkdirat(root, directories[i], 0755);
    AUTO_CLOSE int var = path_open(root, "var", O_RDONLY | O_DIRECTORY, 0);
    if (var >= 0)
        mkdirat(var, "tmp", 0755);
    for (size_t i = 0; i < COUNT(files); i++) {
        int fd = path_open(root, files[i], O_WRONLY | O_CREAT | O_EXCL, 0644);
        io_close(&fd);
    }
}

/* Returns the text of UNPACKED_PLATFORM in a directory, or NULL. */
static const char *read_platform(struct arena *arena, const char *directory)
{
    struct buffer text = {0};
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path_join(arena, directory, UNPACKED_PLATFORM),
                                  O_RDONLY | O_NONBLOCK, 0);
    return fd >= 0 && io_read_all(arena, fd, NAME_MAX, &text) ? text.data : NULL;
}

bool image_unpack(struct cache *cache, const char *archive)
{
    struct arena *arena = cache->arena;
    struct helper_run helper = {.name = "unpacking"};
    const char *tree = path_join(arena, cache->staging, "tree");
    struct buffer variables = {0};
    strings argv = {0};
    char self[PATH_MAX];
    if (!system_own_path(self))
        return fail_errno(cache->error, "cannot find sbx's own executable");
    strings_add(arena, &argv, self, IMAGE_UNPACK_VERB, archive);
    helper_run_grant(cache, &helper, KEY_READ, self);
    helper_run_grant(cache, &helper, KEY_READ, archive);
    if (!helper_run_execute(cache, &helper, &argv))
        return false;
    /* The sandbox's output is untrusted too. layer_apply drops every special file in it. */
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path_join(arena, cache->scratch, UNPACKED_ENVIRONMENT),
                                  O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0 || !io_read_all(arena, fd, MAX_ENVIRONMENT_BYTES, &variables) ||
        mkdir(tree, 0755) < 0 ||
        !layer_apply(path_join(arena, cache->scratch, UNPACKED_ROOT), tree))
        return cache_fail(cache, "cannot store the files of %s: %s", cache->setting->written,
                          strerror(errno));
    add_mount_points(tree);
    const char *platform = read_platform(arena, cache->scratch);
    return (!platform ||
            entry_write(cache, cache->staging, UNPACKED_PLATFORM, platform, strlen(platform))) &&
           entry_write(cache, cache->staging, "environment", variables.data, variables.length);
}

static bool fill_from_file(struct cache *cache, void *context)
{
    const struct image_file *archive = context;
    return image_unpack(cache, archive->path) && is_unchanged(cache, archive);
}

static const char *entry_by_link(struct cache *cache, const char *link)
{
    char name[NAME_MAX + 1] = "";
    if (readlink(link, name, NAME_MAX) <= 0)
        return NULL;
    const char *entry = path_join(cache->arena, cache->path, name);
    return entry_exists(entry) ? entry : NULL;
}

static const char *file_entry(struct cache *cache)
{
    struct arena *arena = cache->arena;
    struct resolved found = path_resolve(arena, "/", cache->setting->text);
    strings writable_dirs = found.links.count > 0
                                ? writable_dirs_of(arena, cache->policy->layers, cache->policy)
                                : (strings){0};
    bool via_untrusted_link = false;
    /* pip and npm are taken from the image and decide what is fetched, so a job of this batch must
     * not have been able to change it. */
    bool installs = policy_get(cache->policy, KEY_PIP) || policy_get(cache->policy, KEY_NPM);
    if (!writable_dirs_check_links(&writable_dirs, &found, &via_untrusted_link, cache->error) ||
        (installs && !writable_dirs_check_unmodified(cache->policy->layers, &found, cache->error)))
        return NULL;
    if (found.missing || !S_ISREG(found.status.st_mode)) {
        setting_error(cache->error, cache->setting, "%s is no longer a file",
                      cache->setting->written);
        return NULL;
    }
    struct image_file archive = {found.path, identity_of(arena, &found.status)};
    const char *link = text_format(arena, "%s/.files/%s", cache->path, archive.identity);
    const char *entry = entry_by_link(cache, link);
    if (entry || !cache->runner)
        return entry;

    const char *key =
        wait_for_timestamp_tick(cache, &found.status) ? content_key(cache, found.path) : NULL;
    if (!key || !is_unchanged(cache, &archive))
        return NULL;
    entry = entry_path(cache, "image", key);
    if (!entry_make(cache, entry, text_format(arena, "root = %s", found.path), fill_from_file,
                    &archive))
        return NULL;
    if (path_make_directories(path_parent(arena, link), S_IRWXU) &&
        (symlink(path_name(entry), link) == 0 || errno == EEXIST))
        return entry;
    error_add(cache->error, true, "cannot make %s", link);
    return NULL;
}

bool image_prepare(struct cache *cache, struct dependency *dependency)
{
    const char *entry = cache->setting->number == ROOT_ENGINE
                            ? engine_image_entry(cache, cache->setting->text + strlen(IMAGE_PREFIX))
                            : file_entry(cache);
    if (!entry)
        return false;
    const char *path = path_join(cache->arena, entry, "environment");
    struct buffer all = {0};
    if (!io_read_file(cache->arena, AT_FDCWD, path, MAX_ENVIRONMENT_BYTES, &all))
        return fail_errno(cache->error, "cannot read %s", path);
    for (size_t at = 0; at < all.length; at += strlen(all.data + at) + 1)
        if (strchr(all.data + at, '='))
            vec_push(cache->arena, &dependency->environment, all.data + at);
    const char *platform = read_platform(cache->arena, entry);
    if (platform)
        cache_notify(cache, "the image is not for this machine, so its programs need an emulator:",
                     text_printable(cache->arena, platform));
    dependency->tree = path_join(cache->arena, entry, "tree");
    return true;
}
