/* Decides whether a run can use the root template; see root_template.h. */
#include "sandbox/root_template.h"

#include "base/io.h"

#include <string.h>

static void add_text(struct arena *arena, struct buffer *bytes, const char *text)
{
    buffer_add(arena, bytes, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* Everything that the template is built from, as bytes to compare. */
static struct buffer describe(struct arena *arena, const struct namespaces *ns)
{
    struct buffer bytes = {0};
    vec_each (mount, &ns->mounts) {
        const unsigned facts[] = {mount->in_template, mount->kind, mount->mode, ns->host_uid};
        if (mount->in_template == TEMPLATE_NONE)
            continue;
        buffer_add(arena, &bytes, facts, sizeof facts);
        add_text(arena, &bytes, mount->path);
        add_text(arena, &bytes, mount->in_template == TEMPLATE_MOUNT ? mount->source : NULL);
        add_text(arena, &bytes, mount->in_template == TEMPLATE_MOUNT ? mount->text : NULL);
    }
    return bytes;
}

bool root_template_matches(struct root_template *root_template, const struct namespaces *ns)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer *last = &root_template->description;
    struct buffer bytes = describe(&arena, ns);
    if (bytes.data && bytes.length == last->length &&
        memcmp(bytes.data, last->data, bytes.length) == 0)
        return true;
    root_template_discard(root_template);
    buffer_add(&root_template->arena, last, bytes.data, bytes.length);
    return false;
}

void root_template_discard(struct root_template *root_template)
{
    io_close(&root_template->fd);
    arena_release(&root_template->arena);
    *root_template = ROOT_TEMPLATE_INIT;
}
