/* Trust in checked-in policies; see trust.h.
 *
 * A record is one JSON object in a file named by a digest of the policy's path. Version 1 has
 * `path`, `files` (each `path` and `sha256`), `grants`, and `digest`, which covers the exact bytes
 * of all three and is what a run compares. `steps`, if present, has an object of the same form for
 * each step. */
#include "plan/trust.h"

#include "base/io.h"
#include "base/json.h"
#include "base/os_compat.h"
#include "base/path_directories.h"
#include "plan/glob_expand.h"
#include "plan/sbx_state_dirs.h"
#include "policy/item_syntax.h"
#include "seccomp/filter.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    RECORD_VERSION = 1
};

static const char *records_directory(struct arena *arena, const struct policy_layers *layers,
                                     struct error *error)
{
    const char *state = state_directory(arena, layers, STATE_RECORDS);
    if (!state)
        error_add(error, false,
                  "there is nowhere to keep trust; set HOME or XDG_STATE_HOME, or name the policy "
                  "with -p");
    return state ? path_join(arena, state, "trust") : NULL;
}

static const char *record_path(struct arena *arena, const char *directory, const char *policy)
{
    return text_format(arena, "%s/%s.json", directory, state_name(arena, policy));
}

static void add_file(struct arena *arena, const char *path, struct buffer content, json_t *files,
                     struct buffer *all)
{
    char digest[DIGEST_SIZE];
    system_digest(content.data, content.length, digest);
    json_array_append_new(files,
                          json_pack("{s:o, s:s}", "path", json_text(path), "sha256", digest));
    buffer_add(arena, all, path, strlen(path) + 1);
    buffer_add(arena, all, digest, sizeof digest);
}

static json_t *describe(struct arena *arena, const struct policy_layers *layers,
                        const struct checked_in *file, const struct widenings *found)
{
    json_t *files = json_array();
    struct buffer all = {0};
    vec_each (read, &layers->files) {
        if (!checked_in_has_layer(file, read->layer))
            continue;
        add_file(arena, read->path, read->content, files, &all);
        if (read->has_step) /* so that the digest without the step cannot approve it */
            buffer_add(arena, &all, "step", sizeof "step");
    }
    vec_each (item, &layers->stack) {
        const struct setting *setting = *item;
        struct buffer profile = {0};
        if (setting->key == KEY_SECCOMP && setting->number == SECCOMP_FILE &&
            checked_in_has_layer(file, setting->origin.layer) &&
            io_read_file(arena, AT_FDCWD, setting->text, MAX_PROFILE_BYTES, &profile))
            add_file(arena, setting->text, profile, files, &all);
    }
    vec_each (grant, &found->grants)
        buffer_add(arena, &all, *grant, strlen(*grant) + 1);
    char digest[DIGEST_SIZE];
    system_digest(all.data, all.length, digest);
    return json_pack("{s:i, s:o, s:o, s:o, s:s}", "version", RECORD_VERSION, "path",
                     json_text(file->path), "files", files, "grants", json_texts(&found->grants),
                     "digest", digest);
}

static const char *spell(struct arena *arena, const struct setting *setting)
{
    return text_format(arena, "  %s: %s =%s%s", origin_text(arena, &setting->origin),
                       key_get(setting->key)->name, setting->clears ? "" : " ",
                       setting->clears ? "" : setting->written);
}

/* The digest that a record has for the selected step, or else its own. */
static const json_t *recorded_digest(json_t *record, const char *step)
{
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(json_object_get(record, "steps"), name, entry)
    {
        if (step && text_same_word(name, step))
            return json_object_get(entry, "digest");
    }
    return json_object_get(record, "digest");
}

static bool check(struct arena *arena, const struct policy_layers *layers,
                  const struct checked_in *file, struct error *error)
{
    struct widenings found;
    if (!widen_find(arena, layers, file, &found, error))
        return false;
    if (found.lines.count == 0)
        return true;

    struct error ignored = {0};
    const char *directory = records_directory(arena, layers, &ignored);
    json_auto_t *record =
        directory ? json_load_file(record_path(arena, directory, file->path), 0, NULL) : NULL;
    json_auto_t *now = describe(arena, layers, file, &found);
    bool readable = json_integer_value(json_object_get(record, "version")) == RECORD_VERSION;
    if (readable &&
        json_equal(recorded_digest(record, layers->step), json_object_get(now, "digest")))
        return true;

    error_add(error, false, "%s %s, and these lines widen the sandbox:", file->name,
              !record ? "is not trusted"
              : !readable
                  ? "has a trust record from a newer sbx"
                  : "has changed since it was trusted, or a file or path that it names has");
    enum {
        SHOWN = 20
    };
    for (size_t i = 0; i < found.lines.count && i < SHOWN; i++)
        error_add(error, false, "%s", spell(arena, found.lines.items[i]));
    if (found.lines.count > SHOWN)
        error_add(error, false, "  and %zu more", found.lines.count - SHOWN);
    const char *name = text_shell_word(arena, file->name);
    return fail(
        error,
        "if you agree to them, run `sbx trust %s`, or name the file for one run with `-p %s`", name,
        name);
}

/* Expands the patterns of `file` that reach outside the project or, if `file` is NULL, all the
 * patterns that are not of that kind. */
static bool expand(struct arena *arena, const struct policy_layers *layers,
                   const struct checked_in *file, struct error *error)
{
    struct policy_layers part = {.home = layers->home, .project = layers->project};
    const char *project = item_escape(arena, layers->project);
    vec_each (item, &layers->stack) {
        const struct setting *setting = *item;
        const struct checked_in *owner = NULL;
        if (!setting->pattern)
            continue;
        bool outside = setting->origin.kind == FROM_FILE &&
                       (!path_within(setting->text, project) || strstr(setting->text, "/.."));
        vec_each (found, &layers->discovered)
            if (outside && checked_in_has_layer(found, setting->origin.layer))
                owner = found;
        if (owner == file)
            vec_push(arena, &part.stack, *item);
    }
    return pattern_expand(arena, &part, 0, error);
}

bool trust_load(struct arena *arena, const struct policy_request *request, bool trusting,
                struct policy_layers *layers, struct policy *policy, struct error *error)
{
    if (!layers_load(arena, request, layers, error) || !expand(arena, layers, NULL, error))
        return false;
    /* Check trust first, so that an untrusted file cannot cause a search of the whole disk. */
    vec_each (file, &layers->discovered)
        if ((!trusting && !check(arena, layers, file, error)) ||
            !expand(arena, layers, file, error))
            return false;
    policy_merge(arena, layers, 0, 0, policy);
    return path_all_known(arena, error);
}

/* Describes the file as one step sees it, and adds the widening lines that are not listed yet.
 * Returns NULL after an error, or if the step does not discover the file. */
static json_t *approve(struct arena *arena, const struct step_policy *one, const char *path,
                       strings *lines, struct error *error)
{
    vec_each (file, &one->layers.discovered) {
        struct widenings found;
        if (!text_equal(file->path, path) || !widen_find(arena, &one->layers, file, &found, error))
            continue;
        vec_each (line, &found.lines) {
            const char *text = spell(arena, *line);
            if (!one->step)
                vec_push(arena, lines, text);
            else if (!strings_have(lines, text))
                vec_push(arena, lines, text_format(arena, "%s (step %s)", text, one->step));
        }
        return describe(arena, &one->layers, file, &found);
    }
    return NULL;
}

static json_t *approve_steps(struct arena *arena, const step_policies *all, const char *path,
                             struct approval *approval)
{
    json_t *steps = json_object();
    for (size_t i = 1; i < all->count; i++) {
        const struct step_policy *one = all->items[i];
        struct error cause = one->error;
        json_t *entry = cause.count ? NULL : approve(arena, one, path, &approval->lines, &cause);
        if (entry)
            json_object_set_new(steps, one->step, entry);
        else if (cause.count > 0)
            vec_push(arena, &approval->notices,
                     text_format(arena, "step %s is not trusted: %.*s", one->step,
                                 (int)strcspn(cause.text, "\n"), cause.text));
    }
    return steps;
}

bool trust_grant(struct arena *arena, const step_policies *all, const char *path,
                 struct approval *approval, struct error *error)
{
    const char *directory = records_directory(arena, &all->items[0]->layers, error);
    json_auto_t *record =
        directory ? approve(arena, all->items[0], path, &approval->lines, error) : NULL;
    if (!record)
        return false;
    if (all->count > 1)
        json_object_set_new(record, "steps", approve_steps(arena, all, path, approval));
    const char *text = json_line(arena, record);
    return (path_make_directories(directory, S_IRWXU) &&
            io_replace_file(record_path(arena, directory, path), text, strlen(text),
                            S_IRUSR | S_IWUSR)) ||
           fail_errno(error, "cannot write a trust record in %s", directory);
}

bool trust_revoke(struct arena *arena, const struct policy_layers *layers, const char *path,
                  struct error *error)
{
    const char *directory = records_directory(arena, layers, error);
    if (!directory)
        return false;
    if (unlink(record_path(arena, directory, path)) == 0)
        return true;
    return errno == ENOENT
               ? fail(error, "%s is not trusted; `sbx trust --list` shows what is", path)
               : fail_errno(error, "cannot remove the trust record of %s", path);
}

bool trust_list(struct arena *arena, const struct policy_layers *layers, strings *paths,
                struct error *error)
{
    const char *directory = records_directory(arena, layers, error);
    if (!directory)
        return false;
    AUTO_CLOSEDIR DIR *records = io_open_directory(AT_FDCWD, directory);
    if (!records)
        return errno == ENOENT || fail_errno(error, "cannot read %s", directory);
    for (const struct dirent *entry; (entry = io_next_entry(records));) {
        json_auto_t *record = json_load_file(path_join(arena, directory, entry->d_name), 0, NULL);
        const char *path = json_string_value(json_object_get(record, "path"));
        if (path && text_ends(entry->d_name, ".json"))
            vec_push(arena, paths, text_copy(arena, path));
    }
    strings_sort(paths);
    return true;
}
