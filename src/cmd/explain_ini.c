/* explain --format ini: prints a policy as one file that reads back to the same policy. Precedence
 * within a layer differs from that between layers, so a rule that a later layer overrode is left
 * out, and one that it weakened is written in its weakened form. */
#include "cmd/verbs.h"

#include "policy/value.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct dump {
    const struct plan *plan;
    struct arena *arena;
    strings lines[KEY_COUNT];
};

static void add_line(struct dump *dump, enum key_id key, const char *value)
{
    const char *line =
        text_format(dump->arena, "%s =%s%s", key_get(key)->name, *value ? " " : "", value);
    if (key == KEY_ENV || !strings_have(&dump->lines[key], line))
        vec_push(dump->arena, &dump->lines[key], line);
}

static const char *spell(const struct dump *dump, const struct setting *setting)
{
    if (setting->expanded.count > 0)
        return setting->written;
    return value_format(dump->arena, setting, dump->plan->policy->layers->project);
}

static bool lost_to_grant(const struct view *view, const struct rule *asked)
{
    const struct rule *won = rules_at(&view->settled, asked->path);
    return won && won->layer > asked->layer && won->kind < MOUNT_HIDE &&
           (won->kind < MOUNT_PROTECT || asked->kind == MOUNT_HIDE);
}

static void add_restriction(struct dump *dump, const struct setting *setting)
{
    const struct view *view = &dump->plan->view;
    bool whole = true;
    vec_each (rule, &view->asked)
        whole &= rule->setting != setting || !lost_to_grant(view, rule);
    if (whole)
        add_line(dump, setting->key, spell(dump, setting));
    vec_each (rule, &view->asked)
        if (!whole && rule->setting == setting && !lost_to_grant(view, rule))
            add_line(dump, setting->key, item_quote(dump->arena, rule->source, false));
}

static void add_grant(struct dump *dump, const struct setting *setting)
{
    const struct view *view = &dump->plan->view;
    const struct rule *asked = NULL;
    vec_each (rule, &view->asked)
        if (!asked && rule->setting == setting)
            asked = rule;
    if (!asked && setting->key == KEY_WRITE && text_equal(setting->text, "."))
        return; /* the directory was too wide to be a project */
    const struct rule *other = asked ? rules_at(&view->settled, asked->path) : NULL;
    const struct rule *won = other && other->setting == setting ? other : NULL;
    if (asked && !won && (!other || other->kind < MOUNT_PROTECT))
        return;
    struct setting kept = *setting;
    if (won && won->kind == MOUNT_READ && asked->kind != MOUNT_READ) {
        kept.key = kept.key == KEY_MOUNT ? KEY_MOUNT : KEY_READ;
        kept.writable = kept.create = false;
    }
    if (won && won->kind == MOUNT_OVERLAY && asked->kind == MOUNT_WRITE) {
        if (kept.key != KEY_WRITE || !S_ISDIR(won->mode))
            return; /* the overlay around it shows the same */
        kept.key = KEY_OVERLAY;
        kept.create = false;
    }
    add_line(dump, kept.key, spell(dump, &kept));
}

static void add_setting(struct dump *dump, const struct setting *setting)
{
    enum key_id key = setting->key;
    const struct policy *policy = dump->plan->policy;
    enum key_id opposite = key == KEY_DENY_SYSCALL ? KEY_ALLOW_SYSCALL
                           : key == KEY_ENV_DROP   ? KEY_ENV_KEEP
                                                   : KEY_COUNT;
    if (opposite != KEY_COUNT)
        vec_each (other, &policy->values[opposite])
            if (text_equal((*other)->text, setting->text) &&
                (*other)->origin.layer > setting->origin.layer)
                return;
    /* Copied into a user's file, a preset's waivers would cover more, and its inactive lines would
     * take effect. */
    bool preset = setting->origin.kind == FROM_PRESET;
    if (preset && ((key == KEY_CACHE && !dump->plan->view.scratch_home) ||
                   (key == KEY_ENV_KEEP && policy_number(policy, KEY_ENV_INHERIT) == INHERIT_NONE)))
        return;
    if (preset && key == KEY_WAIVE)
        add_line(dump, KEY_EXTENDS, setting->origin.name);
    else if (key == KEY_HIDE || key == KEY_PROTECT)
        add_restriction(dump, setting);
    else if (key >= KEY_READ && key <= KEY_TMPFS)
        add_grant(dump, setting);
    else if (key != KEY_EXTENDS && key != KEY_DISCOVER)
        add_line(dump, key, spell(dump, setting));
}

bool explain_ini(const struct plan *plan, struct error *error)
{
    struct dump dump = {.plan = plan, .arena = plan->arena};
    for (enum key_id key = KEY_READ; key <= KEY_WRITE; key++)
        if (plan->policy->cleared[key])
            add_line(&dump, key, "");
    for (enum key_id key = 0; key < KEY_COUNT; key++)
        vec_each (setting, &plan->policy->values[key])
            if ((*setting)->origin.layer > 0 || !key_get(key)->list ||
                (key == KEY_WRITE && plan->policy->layers->discovered.count > 0))
                add_setting(&dump, *setting);

    struct buffer text = {0};
    const char *section = "";
    buffer_format(
        dump.arena, &text,
        "# The preset default also hides and protects paths, and makes the project writable.\n");
    for (enum key_id key = 0; key < KEY_COUNT; key++)
        vec_each (line, &dump.lines[key]) {
            if (strpbrk(*line, "\r\n\033"))
                return fail(error, "a policy file cannot hold the control character in %s", *line);
            if (!text_equal(section, key_get(key)->section))
                buffer_format(dump.arena, &text, "\n[%s]\n", section = key_get(key)->section);
            buffer_format(dump.arena, &text, "%s\n", *line);
        }
    explain_print(dump.arena, text.data);
    return true;
}

void explain_print(struct arena *arena, const char *text)
{
    fputs(isatty(STDOUT_FILENO) ? text_printable_except(arena, text, "\t\n") : text, stdout);
}
