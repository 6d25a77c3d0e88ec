/* Chooses the policy line that would allow each refusal, for --explain-denials and for the report;
 * see denials.h. */
#include "features/audit/denials.h"

#include "policy/item_syntax.h"

static bool grants_tree(const struct denial *denial)
{
    return denial->value && (denial->key == KEY_READ || denial->key == KEY_WRITE);
}

/* A policy has one `network`, and `host` does not go with allow_host. */
static bool covers_network(const struct denial *wide, const struct denial *narrow)
{
    if (text_equal(wide->value, "host"))
        return narrow->key == KEY_NETWORK || narrow->key == KEY_ALLOW_HOST;
    return narrow->key == KEY_NETWORK && text_equal(narrow->value, "loopback");
}

static bool covers(const struct denial *wide, const struct denial *narrow)
{
    if (wide->key == KEY_NETWORK && wide->value && narrow->value)
        return covers_network(wide, narrow);
    return grants_tree(wide) && grants_tree(narrow) && wide->rule == narrow->rule &&
           path_within(narrow->value, wide->value) &&
           (wide->key == KEY_WRITE || narrow->key == KEY_READ);
}

/* Returns the denial whose line covers this one. Merging is required, because a `read` line on or
 * beneath a `write` line would make that path read-only again. */
static const struct denial *widest(const struct denials *denials, const struct denial *denial)
{
    vec_each (other, &denials->list)
        if (covers(other, denial) && (denial->survived || !other->survived))
            denial = other;
    return denial;
}

/* A relative path starts at the directory of the file that it is pasted into. */
static bool pasted_in_project(struct arena *arena, const struct policy_layers *layers)
{
    vec_each (file, &layers->files)
        if (!text_equal(path_parent(arena, file->path), layers->project))
            return false;
    return true;
}

static const char *policy_path_text(const struct plan *plan, enum key_id key, const char *path)
{
    struct arena *arena = plan->arena;
    const struct policy_layers *layers = plan->policy->layers;
    /* To allow_command, a word without a slash is a name on the PATH. */
    if (key == KEY_ALLOW_COMMAND)
        return item_quote(arena, path, false);
    if (path_within(path, layers->project) &&
        !project_is_too_wide(arena, layers, layers->project) && pasted_in_project(arena, layers)) {
        const char *rest = path_rest(path, layers->project);
        return *rest ? item_quote(arena, rest, false) : ".";
    }
    if (plan->view.home && path_within(path, plan->view.home)) {
        const char *rest = path_rest(path, plan->view.home);
        return *rest ? text_format(arena, "~/%s", item_quote(arena, rest, false)) : "~";
    }
    return item_quote(arena, path, false);
}

/* The line is for `value`, which may be a directory above the target, so both are checked. */
static void withhold_if_sensitive(const struct denials *denials, struct denial *denial)
{
    const char *paths[] = {denial->target, denial->value};
    bool writes = text_equal(denial->kind, "write");
    if (!writes && !text_equal(denial->kind, "read") && !text_equal(denial->kind, "socket"))
        return;
    for (size_t i = 0; i < COUNT(paths) && !denial->withheld; i++)
        if (paths[i] && *paths[i] == '/')
            denial->withheld = sensitive_reason(denials->plan, &denials->hidden, paths[i], writes);
    if (denial->withheld)
        denial->value = NULL;
}

void denials_advise(struct denials *denials)
{
    struct arena *arena = denials->plan->arena;
    vec_each (denial, &denials->list)
        withhold_if_sensitive(denials, denial);
    vec_each (denial, &denials->list) {
        const struct denial *wide = widest(denials, denial);
        const char *value = wide->value;
        /* A policy file has no way to spell a control character. */
        if (value && text_equal(text_printable(arena, value), value))
            denial->line = text_format(
                arena, "%s = %s", key_get(wide->key)->name,
                *value == '/' ? policy_path_text(denials->plan, wide->key, value) : value);
    }
    if (denials->unlisted)
        vec_push(arena, &denials->list,
                 (struct denial){.kind = "unlisted",
                                 .target = text_format(arena, "past the first %d", MAX_DENIALS),
                                 .count = denials->unlisted});
}
