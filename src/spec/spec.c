/* A task as bytes; see spec.h. One function describes the layout for both directions. The bytes
 * come from sbx itself, but every length is checked. */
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

static void layout(struct codec *c, struct task *task)
{
    raw(c, &task->options, sizeof task->options);
    list(c, &task->argv);
    list(c, &task->environment);
    list(c, &task->tmp_dirs);
    list(c, &task->redirects);
    string(c, &task->workdir);
    string(c, &task->private_tmp);
    task->grants.items = array(c, task->grants.items, &task->grants.count, sizeof(struct grant));
    vec_each (grant, &task->grants) {
        string(c, &grant->path);
        raw(c, &grant->rights, sizeof grant->rights);
    }
    task->passed.items = block(c, task->passed.items, &task->passed.count, sizeof(struct passed));
    for (size_t i = 0; i < MAX_FILTERS; i++)
        task->filters[i].code = block(c, task->filters[i].code, &task->filters[i].bytes, 1);
}

const char *task_artifacts(struct arena *arena, const struct task *task)
{
    return text_format(arena, "%s/.artifacts", *task->private_tmp ? task->private_tmp : "/dev");
}

struct buffer task_encode(struct arena *arena, const struct task *task)
{
    struct codec codec = {.arena = arena};
    struct task copy = *task;
    layout(&codec, &copy);
    return codec.bytes;
}

bool task_decode(struct arena *arena, struct buffer bytes, struct task *task)
{
    struct codec codec = {.arena = arena, .bytes = bytes, .decoding = true};
    *task = (struct task){0};
    layout(&codec, task);
    return !codec.broken && codec.at == bytes.length && task->argv.count > 0 &&
           task->options.rlimit_count <= MAX_RESOURCE_LIMITS;
}
