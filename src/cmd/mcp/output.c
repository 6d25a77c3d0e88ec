/* Keeps the start and the end of a child's output, which is not trusted; see child.h. */
#include "cmd/mcp/child.h"

#include "base/io.h"
#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10
};

void output_read(struct arena *arena, struct output *output, int *fd)
{
    char bytes[READ_BYTES];
    struct buffer *kept = &output->kept;
    ssize_t got = read(*fd, bytes, sizeof bytes);
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
        io_close(fd);
    if (got <= 0)
        return;
    if (kept->length > MAX_IMAGE_BYTES) {
        memmove(kept->data + MAX_TEXT_BYTES, kept->data + kept->length - MAX_TEXT_BYTES,
                MAX_TEXT_BYTES);
        kept->length = (size_t)2 * MAX_TEXT_BYTES;
    }
    buffer_add(arena, kept, bytes, (size_t)got);
    output->total += (uint64_t)got;
}

/* Moves forward to the start of a UTF-8 character. */
static size_t character_start(const char *bytes, size_t at)
{
    for (int step = 0; step < 3 && ((unsigned char)bytes[at] & 0xc0) == 0x80; step++)
        at++;
    return at;
}

json_t *output_text(const struct output *output)
{
    AUTO_ARENA struct arena arena = {0};
    const struct buffer *kept = &output->kept;
    if (output->total <= MAX_TEXT_BYTES)
        return json_bytes(kept->data, kept->length, NULL);
    size_t head = character_start(kept->data, MAX_TEXT_BYTES / 2 - 3);
    size_t tail = kept->length - character_start(kept->data, kept->length - MAX_TEXT_BYTES / 2);
    struct buffer text = {0};
    buffer_add(&arena, &text, kept->data, head);
    buffer_format(&arena, &text,
                  "\n[sbx: output truncated: %" PRIu64 " of %" PRIu64
                  " bytes were cut from the middle]\n",
                  output->total - head - tail, output->total);
    buffer_add(&arena, &text, kept->data + kept->length - tail, tail);
    return json_bytes(text.data, text.length, NULL);
}
