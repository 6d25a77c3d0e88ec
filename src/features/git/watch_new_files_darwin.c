/* See internal.h. kqueue(2) says that a directory changed, but not which name, so on macOS
 * nothing is noticed. */
#include "features/git/internal.h"

int creations_watch(struct arena *arena, const strings *paths)
{
    (void)arena;
    (void)paths;
    return -1;
}

strings creations_read(struct arena *arena, int watch, const strings *paths)
{
    (void)arena;
    (void)watch;
    (void)paths;
    return (strings){0};
}
