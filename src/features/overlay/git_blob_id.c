/* Names content as git does, without running git; see diff.h. */
#include "features/overlay/diff.h"

const char *git_blob_id(struct arena *arena, const struct buffer *content, bool sha256)
{
    AUTO_ARENA struct arena own = {0};
    struct buffer object = {0};
    char digest[DIGEST_SIZE];
    const char *header = text_format(&own, "blob %zu", content->length);
    add_with_nul(&own, &object, header);
    buffer_add(&own, &object, content->data, content->length);
    (sha256 ? system_digest : platform_sha1)(object.data, object.length, digest);
    return text_copy(arena, digest);
}

bool git_uses_sha256(const struct git_repository *repository)
{
    const char *format = git_config_get(&repository->config, "extensions.objectformat");
    return format && text_equal(format, "sha256");
}
