/* Sorts and searches lists of rules; see path_rule.h. */
#include "plan/path_rule.h"

#include "base/path.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum access rule_access(const struct rule *rule)
{
    switch (rule->kind) {
    case MOUNT_WRITE:
    case MOUNT_DEVICE:
        return ACCESS_WRITE;
    case MOUNT_READ:
    case MOUNT_PROTECT:
    case MOUNT_OVERLAY:
    case MOUNT_PROC:
        return ACCESS_READ;
    default:
        return ACCESS_NONE;
    }
}

enum access rule_access_in_place(const struct rule *rule)
{
    return rule && rule->source && text_equal(rule->source, rule->path) ? rule_access(rule)
                                                                        : ACCESS_NONE;
}

enum key_id rule_key(const struct rule *rule)
{
    return rule->setting ? rule->setting->key : rule->kind == MOUNT_HIDE ? KEY_HIDE : KEY_PROTECT;
}

bool rule_is_user_overlay(const struct rule *rule)
{
    return rule->kind == MOUNT_OVERLAY && !rule->is_home && rule->setting;
}

bool rule_is_scratch_home(const struct rule *rule)
{
    return rule->kind == MOUNT_OVERLAY && rule->setting && rule->setting->key == KEY_HOME;
}

const char *rule_source_at(struct arena *arena, const struct rule *rule, const char *path)
{
    if (!rule || rule_access(rule) == ACCESS_NONE)
        return NULL;
    return text_equal(rule->source, rule->path)
               ? path
               : path_join(arena, rule->source, path_rest(path, rule->path));
}

bool rule_shows(struct arena *arena, const struct rule *rule, const char *path, const char *source)
{
    const char *shown = rule_source_at(arena, rule, path);
    return shown && source && text_equal(shown, source);
}

static unsigned strength(enum mount_kind kind)
{
    return kind == MOUNT_OVERLAY ? MOUNT_WRITE : kind == MOUNT_WRITE ? MOUNT_OVERLAY : kind;
}

static int by_precedence(const void *left, const void *right)
{
    const struct rule *a = left;
    const struct rule *b = right;
    int order = path_compare(a->path, b->path);
    if (order != 0)
        return order;
    if (a->layer != b->layer)
        return a->layer < b->layer ? -1 : 1;
    if (a->kind != b->kind)
        return strength(a->kind) < strength(b->kind) ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void rules_sort(rules *list)
{
    vec_each (rule, list)
        rule->order = (size_t)(rule - list->items);
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, by_precedence);
}

size_t rules_from(const rules *list, const char *path)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (path_compare(list->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool rules_any_within(const rules *list, const char *path)
{
    size_t index = rules_from(list, path);
    return index < list->count && path_within(list->items[index].path, path);
}

struct rule *rules_at(const rules *list, const char *path)
{
    size_t index = rules_from(list, path);
    return index < list->count && text_equal(list->items[index].path, path) ? &list->items[index]
                                                                            : NULL;
}

struct rule *rules_above(const rules *list, const char *path)
{
    char above[PATH_MAX]; /* no rule's path is longer */
    size_t length = strnlen(path, sizeof above - 1);
    memcpy(above, path, length);
    above[length] = '\0';
    while (above[1]) {
        char *slash = strrchr(above, '/');
        slash[slash == above] = '\0';
        struct rule *rule = rules_at(list, above);
        if (rule && !rule->inert)
            return rule;
    }
    return NULL;
}

struct rule *rules_covering(const rules *list, const char *path)
{
    struct rule *rule = rules_at(list, path);
    return rule && !rule->inert ? rule : rules_above(list, path);
}

bool rule_is_allowed_socket(const struct rule *rule)
{
    return rule->setting && rule->setting->key == KEY_ALLOW_SOCKET && rule->kind == MOUNT_READ;
}
