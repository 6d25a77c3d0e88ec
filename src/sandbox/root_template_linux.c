/* Decides what a run takes from the stock root; see root_template_choose in namespaces.h. Runs in
 * the supervisor. */
#include "sandbox/namespaces.h"

#include "base/io.h"

#include <string.h>

static enum template_part classify(const rules *mounts, const enum template_part *earlier,
                                   const struct rule *mount)
{
    const struct rule *cover = rules_above(mounts, mount->path);
    if (cover != mounts->items &&
        (cover->point != POINT_ONLY || earlier[cover - mounts->items] != TEMPLATE_MOUNT))
        return TEMPLATE_NONE;
    bool standard = mount->layer == LAYER_BUILT_IN && !mount->setting && !mount->named &&
                    (mount->kind == MOUNT_READ || mount->kind == MOUNT_DEVICE);
    return standard || mount->point == POINT_ONLY ? TEMPLATE_MOUNT : TEMPLATE_MOUNT_POINT;
}

static void add_text(struct arena *arena, struct buffer *shape, const char *text)
{
    buffer_add(arena, shape, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* All that the stock root is made from, as bytes to compare. */
static struct buffer describe(const struct plan *plan, const enum template_part *classes)
{
    const rules *mounts = &plan->mounts;
    struct arena *arena = plan->arena;
    struct buffer shape = {0};
    for (size_t i = 1; i < mounts->count; i++) {
        const struct rule *mount = &mounts->items[i];
        enum template_part in_template = classes[i];
        const unsigned facts[] = {in_template, mount->kind, mount->mode, plan->host_uid};
        if (in_template == TEMPLATE_NONE)
            continue;
        buffer_add(arena, &shape, facts, sizeof facts);
        add_text(arena, &shape, mount->path);
        add_text(arena, &shape, in_template == TEMPLATE_MOUNT ? mount->source : NULL);
        add_text(arena, &shape, in_template == TEMPLATE_MOUNT ? mount->text : NULL);
    }
    return shape;
}

void root_template_choose(struct setup *setup, struct root_template *root_template)
{
    const struct plan *plan = setup->plan;
    /* Nothing but a mount's flag keeps the stock read-only, so no command gets near one. */
    if (!root_template || plan->machine->no_root_template ||
        plan->mounts.items[0].kind != MOUNT_SKELETON || plan->nested ||
        plan->spec.options.capabilities)
        return;
    enum template_part *classes = arena_alloc(plan->arena, plan->mounts.count, sizeof *classes);
    for (size_t i = 1; i < plan->mounts.count; i++)
        classes[i] = classify(&plan->mounts, classes, &plan->mounts.items[i]);
    struct buffer shape = describe(plan, classes);
    if (shape.data && shape.length == root_template->shape.length &&
        memcmp(shape.data, root_template->shape.data, shape.length) == 0) {
        setup->root_template = root_template;
        setup->in_template = classes;
        return;
    }
    /* Making one costs a little, so that waits for a second run of the same shape. */
    root_template_discard(root_template);
    buffer_add(&root_template->arena, &root_template->shape, shape.data, shape.length);
}
