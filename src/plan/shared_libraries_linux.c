/* Finds an executable's libraries in ld.so(8)'s search order; see shared_libraries.h. */
#include "plan/shared_libraries.h"

#include "base/io.h"
#include "base/path.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LIBRARIES = 1000,
    MAX_SEARCH_DIRECTORIES = 64,
    MAX_CACHE_BYTES = 16 << 20
};

#define LOADER_CACHE "/etc/ld.so.cache"

struct search {
    struct arena *arena;
    strings *needed;
    struct error *error;
    uint16_t machine;
    strings names; /* that have been looked for */
    struct buffer cache;
};

/* Opens only regular files, because opening a device can have side effects. */
static int open_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
               : -1;
}

static bool read_elf(struct arena *arena, const char *path, struct elf *elf)
{
    AUTO_CLOSE int fd = open_regular(path);
    return fd >= 0 && elf_read(arena, fd, elf);
}

const char *program_loader(struct arena *arena, const char *path)
{
    struct elf elf;
    return read_elf(arena, path, &elf) ? elf.loader : NULL;
}

/* The cache as glibc has written it since 2.32: a 48-byte header with the count at 20, then entries
 * of 24 bytes that hold the offsets of a name and its path at 4 and 8. */
static void add_cached(const struct search *s, const char *name, strings *candidates)
{
    enum {
        HEADER = 48,
        COUNT_AT = 20,
        ENTRY = 24
    };
    const struct buffer *cache = &s->cache;
    uint32_t count = 0;
    if (cache->length < HEADER || !text_starts(cache->data, "glibc-ld.so.cache1.1"))
        return;
    memcpy(&count, cache->data + COUNT_AT, sizeof count);
    for (size_t i = 0; i < count && HEADER + (i + 1) * ENTRY <= cache->length; i++) {
        uint32_t at[2];
        memcpy(at, cache->data + HEADER + i * ENTRY + 4, sizeof at);
        if (at[0] < cache->length && at[1] < cache->length && text_equal(cache->data + at[0], name))
            vec_push(s->arena, candidates, cache->data + at[1]);
    }
}

static void add_directories(const struct search *s, const char *list, const char *origin,
                            strings *directories)
{
    strings entries = text_split(s->arena, list ? list : "", ":");
    vec_each (entry, &entries) {
        const char *path = *entry;
        if (text_starts(path, "$ORIGIN") || text_starts(path, "${ORIGIN}"))
            path = text_format(s->arena, "%s%s", origin, path + (path[1] == '{' ? 9 : 7));
        if (path[0] == '/' && directories->count < MAX_SEARCH_DIRECTORIES)
            vec_push(s->arena, directories, path);
    }
}

static bool add_libraries(struct search *s, const char *path, const struct elf *elf,
                          const strings *inherited);

static bool add_library(struct search *s, const char *user, const char *name,
                        const strings *directories, const strings *inherited)
{
    strings candidates = {0};
    if (strchr(name, '/')) {
        vec_push(s->arena, &candidates, name);
    } else {
        vec_each (directory, directories)
            vec_push(s->arena, &candidates, path_join(s->arena, *directory, name));
        add_cached(s, name, &candidates);
        static const char *const usual[] = {"/lib64", "/usr/lib64", "/lib", "/usr/lib"};
        for (size_t i = 0; i < COUNT(usual); i++)
            vec_push(s->arena, &candidates, path_join(s->arena, usual[i], name));
    }
    vec_each (candidate, &candidates) {
        struct elf library;
        if (**candidate == '/' && read_elf(s->arena, *candidate, &library) &&
            library.machine == s->machine) {
            vec_push(s->arena, s->needed, *candidate);
            return add_libraries(s, *candidate, &library, inherited);
        }
    }
    return fail(s->error,
                "%s needs %s, which is not where the loader looks; install it, or link "
                "with an rpath",
                user, name);
}

/* DT_RPATH also applies to indirect dependencies. DT_RUNPATH does not, and overrides DT_RPATH. */
static bool add_libraries(struct search *s, const char *path, const struct elf *elf,
                          const strings *inherited)
{
    const char *origin = path_parent(s->arena, path);
    strings rpaths = {0};
    strings runpaths = {0};
    add_directories(s, elf->runpath ? NULL : elf->rpath, origin, &rpaths);
    add_directories(s, text_join(s->arena, inherited, ":"), origin, &rpaths);
    add_directories(s, elf->runpath, origin, &runpaths);
    vec_each (name, &elf->libraries) {
        if (strings_have(&s->names, *name))
            continue;
        if (s->names.count == MAX_LIBRARIES)
            return fail(s->error, "%s needs more than %d libraries", path, MAX_LIBRARIES);
        vec_push(s->arena, &s->names, *name);
        if (!add_library(s, path, *name, elf->runpath ? &runpaths : &rpaths, &rpaths))
            return false;
    }
    return true;
}

static const char *script_interpreter(struct arena *arena, const char *path)
{
    char line[256] = "";
    AUTO_CLOSE int fd = open_regular(path);
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || !text_starts(line, "#!"))
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return *start == '/' ? text_slice(arena, start, strcspn(start, " \t\n")) : NULL;
}

bool program_needs(struct arena *arena, const char *path, strings *needed, struct error *error)
{
    const char *interpreter = script_interpreter(arena, path);
    struct elf elf;
    if (!read_elf(arena, interpreter ? interpreter : path, &elf))
        return fail(error,
                    "%s is not a readable 64-bit ELF executable or a script for one; show "
                    "it as a plain file",
                    interpreter ? interpreter : path);
    if (interpreter) {
        vec_push(arena, needed, interpreter);
        path = path_resolve(arena, "/", interpreter).path;
    }
    if (!elf.loader)
        return true;

    struct search search = {arena, needed, error, .machine = elf.machine};
    if (io_read_file(arena, AT_FDCWD, LOADER_CACHE, MAX_CACHE_BYTES, &search.cache))
        vec_push(arena, needed, LOADER_CACHE);
    strings none = {0};
    vec_push(arena, &search.names, path_name(elf.loader));
    return add_library(&search, path, elf.loader, &none, &none) &&
           add_libraries(&search, path, &elf, &none);
}
