/* Notices new names with inotify(7); see internal.h. A watch is on the directory's inode, so
 * it also sees what is done through a bind mount in another mount namespace. */
#include "features/git/internal.h"

#include "base/path.h"

#include <sys/inotify.h>
#include <unistd.h>

/* For a directory that is watched already, this returns the same number again. */
static int watch_parent(struct arena *arena, int watch, const char *path)
{
    return inotify_add_watch(watch, path_parent(arena, path), IN_CREATE | IN_ONLYDIR);
}

int creations_watch(struct arena *arena, const strings *paths)
{
    int watch = paths->count > 0 ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
    for (size_t i = 0; watch >= 0 && i < paths->count; i++)
        watch_parent(arena, watch, paths->items[i]); /* a failure only costs a warning */
    return watch;
}

strings creations_read(struct arena *arena, int watch, const strings *paths)
{
    strings created = {0};
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t length; watch >= 0 && (length = read(watch, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const void *)at;
            at += sizeof *event + event->len;
            vec_each (path, paths)
                if (event->len > 0 && text_equal(event->name, path_name(*path)) &&
                    !strings_have(&created, *path) &&
                    watch_parent(arena, watch, *path) == event->wd)
                    vec_push(arena, &created, *path);
        }
    return created;
}
