/* macOS has no mount namespaces, so a command cannot run in an image. */
#include "features/packages/cache_entry.h"

bool tar_extract(const char *file, const char *directory, const char *lower, struct error *error)
{
    (void)directory, (void)lower;
    return fail(error, "cannot unpack %s: images are supported only on Linux", file);
}
