/* Resolves the paths of a thread that reads one directory's files; see denials.h. */
#include "features/audit/denials.h"

#include "base/io.h"

#include <fcntl.h>
#include <string.h>

void directory_cache_clear(struct directory_cache *cache)
{
    io_close(&cache->fd);
    cache->thread = 0;
}

void directory_cache_fill(const struct call_context *call_context, const char *named,
                          const char *real)
{
    struct directory_cache *cache = call_context->denials->directory;
    const char *name = strrchr(named, '/') ? strrchr(named, '/') + 1 : named;
    directory_cache_clear(cache);
    if (!text_equal(name, path_name(real)) || strlen(real) >= sizeof cache->real ||
        strlen(named) >= sizeof cache->named)
        return;
    cache->named_length = (size_t)(name - named);
    cache->real_length = (size_t)(path_name(real) - real);
    memcpy(cache->named, named, cache->named_length);
    memcpy(cache->real, real, cache->real_length);
    cache->thread = call_context->denials->call.thread;
}

const char *directory_cache_find(const struct call_context *call_context, const char *named,
                                 struct stat *status)
{
    struct directory_cache *cache = call_context->denials->directory;
    if (cache->thread != call_context->denials->call.thread ||
        strncmp(named, cache->named, cache->named_length) != 0)
        return NULL;
    const char *name = named + cache->named_length;
    size_t length = strlen(name);
    if (strchr(name, '/') || text_equal(name, ".") || text_equal(name, "..") ||
        cache->real_length + length >= sizeof cache->real)
        return NULL;
    /* Opened only for a second file, since most directories get no more than one. */
    if (cache->fd < 0) {
        struct arena *arena = call_context->arena;
        const char *directory =
            path_join(arena, "/", text_slice(arena, cache->real, cache->real_length));
        cache->fd = open(text_format(arena, "%s%s", call_context->root, directory),
                         O_PATH | O_DIRECTORY | O_CLOEXEC);
        cache->needs_no_check = paths_directory_needs_no_check(call_context, directory);
    }
    if (fstatat(cache->fd, name, status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status->st_mode))
        return NULL;
    memcpy(cache->real + cache->real_length, name, length + 1);
    return cache->real;
}
