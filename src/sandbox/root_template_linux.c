/* Decides what a run takes from the stock root; see stock_choose in namespaces.h. Runs in the
 * supervisor. */
#include "sandbox/namespaces.h"

#include "base/io.h"

#include <string.h>

static enum stocked classify(const rules *mounts, const enum stocked *earlier,
                             const struct rule *mount)
{
    const struct rule *cover = rules_above(mounts, mount->path);
    if (cover != mounts->items &&
        (cover->point != POINT_ONLY || earlier[cover - mounts->items] != STOCKED_WHOLE))
        return STOCKED_NOT;
    bool standard = mount->layer == LAYER_BUILT_IN && !mount->setting && !mount->named &&
                    (mount->show == SHOW_READ || mount->show == SHOW_DEVICE);
    return standard || mount->point == POINT_ONLY ? STOCKED_WHOLE : STOCKED_POINT;
}

static void add_text(struct arena *arena, struct buffer *shape, const char *text)
{
    buffer_add(arena, shape, text ? text : "", text ? strlen(text) + 1 : 1);
}

/* All that the stock root is made from, as bytes to compare. */
static struct buffer describe(const struct plan *plan, const enum stocked *classes)
{
    const rules *mounts = &plan->mounts;
    struct arena *arena = plan->arena;
    struct buffer shape = {0};
    for (size_t i = 1; i < mounts->count; i++) {
        const struct rule *mount = &mounts->items[i];
        enum stocked stocked = classes[i];
        const unsigned facts[] = {stocked, mount->show, mount->mode, plan->host_uid};
        if (stocked == STOCKED_NOT)
            continue;
        buffer_add(arena, &shape, facts, sizeof facts);
        add_text(arena, &shape, mount->path);
        add_text(arena, &shape, stocked == STOCKED_WHOLE ? mount->source : NULL);
        add_text(arena, &shape, stocked == STOCKED_WHOLE ? mount->text : NULL);
    }
    return shape;
}

void stock_choose(struct native *native, struct stock *stock)
{
    const struct plan *plan = native->plan;
    /* Nothing but a mount's flag keeps the stock read-only, so no command gets near one. */
    if (!stock || plan->machine->no_stock || plan->mounts.items[0].show != SHOW_SKELETON ||
        plan->nested || plan->task.options.capabilities)
        return;
    enum stocked *classes = arena_alloc(plan->arena, plan->mounts.count, sizeof *classes);
    for (size_t i = 1; i < plan->mounts.count; i++)
        classes[i] = classify(&plan->mounts, classes, &plan->mounts.items[i]);
    struct buffer shape = describe(plan, classes);
    if (shape.data && shape.length == stock->shape.length &&
        memcmp(shape.data, stock->shape.data, shape.length) == 0) {
        native->stock = stock;
        native->stocked = classes;
        return;
    }
    /* Making one costs a little, so that waits for a second run of the same shape. */
    stock_forget(stock);
    buffer_add(&stock->arena, &stock->shape, shape.data, shape.length);
}
