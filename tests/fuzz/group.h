/* For a target that has several parsers. An input's first byte chooses one, so a seed starts with
 * that parser's letter. */
#pragma once

#include "base/path.h"
#include "base/path_directories.h"
#include "policy/policy.h"
#include "target.h"

#include <fcntl.h>

struct parser {
    char letter;
    void (*check)(struct arena *arena, struct buffer input);
};

static inline int choose_parser(const struct parser *parsers, size_t count, const uint8_t *data,
                                size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer input = {0};
    if (size == 0)
        return 0;
    const struct parser *chosen = &parsers[data[0] % count];
    for (size_t i = 0; i < count; i++)
        if (parsers[i].letter == (char)data[0])
            chosen = &parsers[i];
    buffer_add(&arena, &input, data + 1, size - 1);
    chosen->check(&arena, input);
    return 0;
}

static inline const char *scratch(void);

static inline void remove_scratch(void)
{
    path_remove_tree(AT_FDCWD, scratch());
}

/* A directory that lasts as long as the process. It is $HOME, and no other variable is set. */
static inline const char *scratch(void)
{
    static char path[] = "/dev/shm/sbx-fuzz.XXXXXX";
    static bool made;
    if (!made) {
        made = mkdtemp(path) && atexit(remove_scratch) == 0 && clearenv() == 0 &&
               setenv("HOME", path, 1) == 0;
        assert(made);
    }
    return path;
}

static inline int open_scratch(void)
{
    int fd = open(scratch(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert(fd >= 0);
    return fd;
}

static inline struct buffer bytes_of(const char *text)
{
    return (struct buffer){.data = (char *)text, .length = strlen(text)};
}

static inline bool same_bytes(struct buffer one, struct buffer other)
{
    return one.length == other.length &&
           (one.length == 0 || memcmp(one.data, other.data, one.length) == 0);
}

/* Removes from `input` what precedes its first form feed, and returns that. */
static inline struct buffer take_part(struct arena *arena, struct buffer *input)
{
    struct buffer part = {0};
    const char *end = memchr(input->data, '\f', input->length);
    buffer_add(arena, &part, input->data, end ? (size_t)(end - input->data) : input->length);
    size_t used = part.length + (end != NULL);
    *input = (struct buffer){.data = input->data + used, .length = input->length - used};
    return part;
}

/* Writes an executable file beneath the scratch directory, and returns its path. */
static inline const char *put_file(struct arena *arena, const char *name, struct buffer content)
{
    const char *path = path_join(arena, scratch(), name);
    path_make_directories(path_parent(arena, path), S_IRWXU);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRWXU);
    bool written = fd >= 0 && io_write_all(fd, content.data, content.length);
    assert(written);
    return path;
}

static inline struct buffer get_file(struct arena *arena, const char *path)
{
    struct buffer content = {0};
    bool found = io_read_file(arena, AT_FDCWD, path, SIZE_MAX, &content);
    assert(found);
    return content;
}

/* The default policy with these lines after it. */
static inline struct policy *policy_with(struct arena *arena, const char *lines)
{
    struct policy_request request = {.ignore_variables = true};
    struct policy_layers *layers = arena_alloc(arena, 1, sizeof *layers);
    struct policy *policy = arena_alloc(arena, 1, sizeof *policy);
    struct error error = {0};
    vec_push(arena, &request.policies, put_file(arena, "policy.ini", bytes_of(lines)));
    vec_push(arena, &request.overrides, (struct override){KEY_DISCOVER, "no", "--discover"});
    layers_load(arena, &request, layers, &error);
    check_same(error.text, "");
    policy_merge(arena, layers, 0, 0, policy);
    return policy;
}
