/* A spec as bytes; see spec.h. One function describes the layout for both directions. The bytes
 * come from sbx itself, but every length is checked. */
#include "base/io.h"
#include "spec/spec.h"

#include <string.h>

struct codec {
    struct arena *arena;
    struct buffer bytes;
    bool decoding;
    bool broken;
    size_t at;
};

static void raw(struct codec *c, void *value, size_t size)
{
    if (!c->decoding) {
        buffer_add(c->arena, &c->bytes, value, size);
        return;
    }
    c->broken |= size > c->bytes.length - c->at;
    if (!c->broken) {
        memcpy(value, c->bytes.data + c->at, size);
        c->at += size;
    }
}

/* Codes a count, and returns the array: a new one when decoding. */
static void *array(struct codec *c, const void *items, size_t *count, size_t size)
{
    raw(c, count, sizeof *count);
    if (!c->decoding)
        return (void *)items;
    c->broken |= *count > c->bytes.length - c->at;
    if (c->broken)
        *count = 0;
    return arena_alloc(c->arena, *count + 1, size);
}

static void *block(struct codec *c, const void *items, size_t *count, size_t size)
{
    void *bytes = array(c, items, count, size);
    raw(c, bytes, *count * size);
    return bytes;
}

static void string(struct codec *c, const char **text)
{
    size_t length = c->decoding ? 0 : strlen(*text);
    *text = block(c, *text, &length, 1);
}

static void list(struct codec *c, strings *items)
{
    items->items = array(c, items->items, &items->count, sizeof *items->items);
    items->capacity = items->count;
    vec_each (item, items)
        string(c, item);
}

static void layout(struct codec *c, struct spec *spec)
{
    raw(c, &spec->options, sizeof spec->options);
    list(c, &spec->argv);
    list(c, &spec->environment);
    list(c, &spec->tmp_dirs);
    list(c, &spec->redirects);
    string(c, &spec->workdir);
    string(c, &spec->private_tmp);
    spec->landlock_rules.items = array(c, spec->landlock_rules.items, &spec->landlock_rules.count,
                                       sizeof(struct landlock_rule));
    vec_each (grant, &spec->landlock_rules) {
        string(c, &grant->path);
        raw(c, &grant->rights, sizeof grant->rights);
    }
    spec->fds.items = block(c, spec->fds.items, &spec->fds.count, sizeof(struct fd_mapping));
    for (size_t i = 0; i < MAX_FILTERS; i++)
        spec->filters[i].code = block(c, spec->filters[i].code, &spec->filters[i].bytes, 1);
}

struct buffer spec_encode(struct arena *arena, const struct spec *spec)
{
    struct codec codec = {.arena = arena};
    struct spec copy = *spec;
    layout(&codec, &copy);
    return codec.bytes;
}

bool spec_decode(struct arena *arena, struct buffer bytes, struct spec *spec)
{
    struct codec codec = {.arena = arena, .bytes = bytes, .decoding = true};
    *spec = (struct spec){0};
    layout(&codec, spec);
    return !codec.broken && codec.at == bytes.length &&
           spec->options.rlimit_count <= MAX_RESOURCE_LIMITS;
}

bool spec_send(int socket, const struct spec *spec, const int *fds, size_t fd_count)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer bytes = spec_encode(&arena, spec);
    return io_send(socket, &bytes.length, sizeof bytes.length, fds, fd_count) &&
           io_send(socket, bytes.data, bytes.length, NULL, 0);
}

bool spec_receive(struct arena *arena, int socket, struct spec *spec, int *fds, size_t fd_count)
{
    struct buffer bytes = {0};
    if (!io_receive(socket, &bytes.length, sizeof bytes.length, fds, fd_count) ||
        bytes.length > MAX_SPEC_BYTES)
        return false;
    bytes.data = arena_alloc(arena, bytes.length, 1);
    return io_receive(socket, bytes.data, bytes.length, NULL, 0) && spec_decode(arena, bytes, spec);
}
