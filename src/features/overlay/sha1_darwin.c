/* SHA-1 from CommonCrypto, for the names of git's objects; see diff.h. */
#include "features/overlay/diff.h"

#include <CommonCrypto/CommonDigest.h>

void platform_sha1(const void *bytes, size_t length, char digest[DIGEST_SIZE])
{
    unsigned char sum[CC_SHA1_DIGEST_LENGTH];
    CC_SHA1(bytes, (CC_LONG)length, sum);
    for (size_t i = 0; i < sizeof sum; i++)
        snprintf(digest + 2 * i, 3, "%02x", sum[i]);
}
