/* On macOS the `program` key is refused; see shared_libraries.h. The Seatbelt profile always shows
 * the loader and the system's libraries, so `read` does the same work for most programs. */
#include "plan/shared_libraries.h"

bool program_needs(struct arena *arena, const char *path, strings *needed, struct error *error)
{
    (void)arena, (void)needed;
    return fail(error, "on macOS sbx cannot list what %s needs; name it and its libraries in read",
                path);
}

/* The kernel maps the loader without executing it. */
const char *program_loader(struct arena *arena, const char *path)
{
    (void)arena, (void)path;
    return NULL;
}
