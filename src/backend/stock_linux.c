/* Decides what a run takes from the stock root; see stock_choose in native.h. Runs in the
 * supervisor. */
#include "backend/native.h"

#include "util/io.h"

#include <string.h>

static enum stocked classify(const struct native *native, const struct rule *mount)
{
    const rules *mounts = &native->plan->mounts;
    const struct rule *cover = rules_above(mounts, mount->path);
    if (cover != mounts->items &&
        (cover->point != POINT_ONLY || native->stocked[cover - mounts->items] != STOCKED_WHOLE))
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
static struct buffer describe(struct native *native)
{
    const rules *mounts = &native->plan->mounts;
    struct arena *arena = native->plan->arena;
    struct buffer shape = {0};
    for (size_t i = 1; i < mounts->count; i++) {
        const struct rule *mount = &mounts->items[i];
        enum stocked stocked = native->stocked[i] = classify(native, mount);
        const unsigned facts[] = {stocked, mount->show, mount->mode, native->plan->host_uid};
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
    struct buffer shape = describe(native);
    if (shape.data && shape.length == stock->shape.length &&
        memcmp(shape.data, stock->shape.data, shape.length) == 0) {
        native->stock = stock;
        return;
    }
    /* Making one costs a little, so that waits for a second run of the same shape. */
    stock_forget(stock);
    buffer_add(&stock->arena, &stock->shape, shape.data, shape.length);
    memset(native->stocked, 0, plan->mounts.count * sizeof *native->stocked);
}
