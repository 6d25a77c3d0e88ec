/* Finds the Python script in a command line, for pip = auto and pip = imports; see installer.h. */
#include "features/packages/installer.h"

#include "base/io.h"

#include <string.h>
#include <unistd.h>

bool script_is_python(const char *program)
{
    const char *name = path_name(program);
    if (!text_starts(name, "python"))
        return false;
    name += strlen("python");
    return name[strspn(name, "0123456789.")] == '\0';
}

static bool has_shebang(const char *path)
{
    char start[3] = "";
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd >= 0 && read(fd, start, 2) == 2 && text_equal(start, "#!");
}

bool script_find(const struct cache *cache, struct resolved *found)
{
    const char *base = policy_workdir(cache->arena, cache->policy);
    const strings *argv = &cache->options->argv;
    for (size_t i = 0; i < argv->count; i++) {
        const char *word = argv->items[i];
        if (!text_ends(word, ".py") && (i > 0 ? !script_is_python(argv->items[i - 1])
                                              : !strchr(word, '/') || script_is_python(word)))
            continue;
        *found = path_resolve(cache->arena, "/", path_join(cache->arena, base, word));
        if (!found->missing && S_ISREG(found->status.st_mode) &&
            found->status.st_size <= MAX_MANIFEST_BYTES && (i > 0 || has_shebang(found->path)))
            return true;
    }
    return false;
}
