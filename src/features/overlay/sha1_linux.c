/* SHA-1 from libmd, for the names of git's objects; see diff.h. */
#include "features/overlay/diff.h"

#include <sha1.h>

void platform_sha1(const void *bytes, size_t length, char digest[DIGEST_SIZE])
{
    SHA1Data(bytes, length, digest);
}
