/* macOS has no network namespaces, so the proxy is the only way out; see transparent.h. */
#include "features/proxy/transparent.h"

bool transparent_open(struct gateway_state *state, struct arena *arena, listeners *opened,
                      struct error *error)
{
    (void)state, (void)arena, (void)opened;
    return fail(error, "transparent relaying needs Linux");
}

bool transparent_target(struct gateway_state *state, const struct listener *listener, int fd,
                        struct endpoint *target)
{
    (void)state, (void)listener, (void)fd, (void)target;
    return false;
}
