/* What the planner cannot do on macOS: diagnose namespaces, and list what a program needs. */
#include "plan/namespace_diagnosis.h"
#include "plan/seccomp_listener.h"
#include "plan/shared_libraries.h"

struct diagnosis diagnose_namespaces(struct arena *arena)
{
    (void)arena;
    return (struct diagnosis){.failed = STAGE_COUNT};
}

bool diagnosis_is_filtered(void)
{
    return false;
}

bool seccomp_listener_is_available(void)
{
    return true; /* as it usually is where the plan could run */
}

/* The Seatbelt profile always shows the loader and the system's libraries, so `read` does the same
 * work for most programs. */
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
