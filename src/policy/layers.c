/* Gathers settings into layers; see layers.h. */
#include "policy/layers.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "policy/ci_runner_paths.h"
#include "policy/discover.h"
#include "policy/ini.h"
#include "policy/presets.h"
#include "policy/value.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Limits the total work: files that each extend the next several times would take exponential
 * time. */
enum {
    MAX_LAYERS = 1000
};

/* A preset, a file, the variables or the flags, while it is being read. */
struct source {
    struct arena *arena;
    struct policy_layers *layers;
    struct error *error;
    struct origin origin;
    struct item_context context;
    settings own;
    const char *identity;             /* a file's real path, or a preset's name */
    const struct source *parent;      /* the source that extends this one */
    bool checked_in;                  /* a discovered file, or extended by one */
    const struct policy_file *edited; /* see struct policy_request */

    const char *step;  /* that the current section of a file belongs to, or NULL */
    bool has_step;     /* the file has the selected step */
    settings step_own; /* that step's settings */
};

static void include(const struct source *parent, const struct setting *named);

static bool in_selected_step(const struct source *source)
{
    return source->step && source->layers->step &&
           text_same_word(source->step, source->layers->step);
}

static void note_step(void *context, const char *step)
{
    struct source *source = context;
    source->step = step;
    source->has_step |= in_selected_step(source);
    if (!step)
        return;
    vec_each (known, &source->layers->steps)
        if (text_same_word(*known, step))
            return;
    vec_push(source->arena, &source->layers->steps, step);
    if (source->layers->steps.count == MAX_STEPS + 1)
        error_add(source->error, false, "%s: the policy's files have more than %d steps together",
                  source->origin.name, MAX_STEPS);
}

/* The values of other steps are not parsed, because they may use variables that are unset here. */
static void add_item(void *context, enum key_id key, const char *item, unsigned line)
{
    struct source *source = context;
    settings *own = source->step ? &source->step_own : &source->own;
    if (own->count > MAX_RULES || (source->step && !in_selected_step(source)))
        return;
    if (source->origin.kind == FROM_PRESET && item && item[0] == '~' && !source->layers->home)
        return;
    struct setting *setting = arena_alloc(source->arena, 1, sizeof *setting);
    *setting = (struct setting){.key = key, .origin = source->origin, .clears = !item};
    setting->origin.line = line;

    struct error cause = {0};
    if (!item || value_parse(source->arena, item, source->context, setting, &cause))
        vec_push(source->arena, own, setting);
    else
        setting_error(source->error, setting, "%s", cause.text);
}

/* Loads the policies that the source extends, then adds its own settings as the next layer. */
static void push_layer(struct source *source)
{
    struct policy_layers *layers = source->layers;
    vec_each (setting, &source->own)
        if ((*setting)->key == KEY_EXTENDS && !(*setting)->clears)
            include(source, *setting);
    vec_each (setting, &source->own) {
        (*setting)->origin.layer = layers->count;
        if ((*setting)->key == KEY_EXTENDS)
            continue;
        vec_push(source->arena, &layers->stack, *setting);
        if (layers->stack.count == MAX_RULES + 1)
            error_add(source->error, false,
                      "%s: more than 10,000 rules; use directories or patterns",
                      origin_text(source->arena, &(*setting)->origin));
    }
    layers->count++;
}

static struct source new_source(const struct source *parent, enum origin_kind kind,
                                const char *name)
{
    return (struct source){.arena = parent->arena,
                           .layers = parent->layers,
                           .error = parent->error,
                           .origin = {.kind = kind, .name = name},
                           .parent = parent,
                           .checked_in = parent->checked_in,
                           .edited = parent->edited,
                           .context = {.base = parent->layers->cwd, .home = parent->layers->home}};
}

static bool check_extends(const struct source *source, const char *where)
{
    const char *chain = source->origin.name;
    unsigned depth = 0;
    for (const struct source *above = source->parent; above->identity; above = above->parent) {
        chain = text_format(source->arena, "%s -> %s", above->origin.name, chain);
        depth++;
        if (text_equal(above->identity, source->identity))
            return fail(source->error, "%s: extends makes a cycle: %s", where, chain);
    }
    if (depth > MAX_EXTENDS_DEPTH)
        return fail(source->error, "%s: extends goes more than 16 deep", where);
    if (source->layers->count == MAX_LAYERS)
        return fail(source->error, "%s: extends reads more than 1,000 policies", where);
    return source->layers->count < MAX_LAYERS && source->layers->stack.count <= MAX_RULES;
}

static void hide_ci_runner(struct source *source)
{
    strings paths = ci_runner_paths(source->arena, source->layers->cwd, source->layers->home);
    source->context.literal = true;
    vec_each (path, &paths)
        add_item(source, KEY_HIDE, *path, 0);
}

/* The top of the outermost repository around the current directory, or NULL. Not the nearest, which
 * is a submodule's, or one that a command has made. One that holds the home directory is no
 * project. */
static const char *outermost_repository(struct arena *arena, const struct policy_layers *layers)
{
    const char *outermost = NULL;
    const char *top = discover_repository_top(arena, layers->cwd);
    while (top && !text_equal(top, "/") && !(layers->home && path_within(layers->home, top))) {
        outermost = top;
        top = discover_repository_top(arena, path_parent(arena, top));
    }
    return outermost;
}

/* A run from a subdirectory sees the whole repository, so a preset's patterns start at its top. */
static void start_patterns_at_top(struct source *source)
{
    struct arena *arena = source->arena;
    const char *top = NULL;
    vec_each (item, &source->own) {
        struct setting *setting = *item;
        if (!setting->pattern || setting->text[0] == '/')
            continue;
        if (!top && !(top = outermost_repository(arena, source->layers)))
            return;
        setting->text = path_join(arena, item_escape(arena, top), setting->text);
    }
}

static bool include_preset(const struct source *parent, const char *name, const char *where)
{
    struct arena *arena = parent->arena;
    const struct preset *preset = preset_find(name);
    if (!preset) {
        strings names = preset_names(arena);
        return fail(parent->error,
                    "%s: unknown preset \"%s\"%s; the presets are %s, and a file's name "
                    "has a / or ends in .ini",
                    where, name, value_suggestion(arena, name, &names),
                    text_join(arena, &names, ", "));
    }
    /* The default preset is already layer 0. Adding it again would override the layers since. */
    if (text_equal(preset->name, "default") && parent->layers->count > 0)
        return true;
    struct source source = new_source(parent, FROM_PRESET, preset->name);
    source.identity = preset->name;
    source.context.base = NULL;
    if (!check_extends(&source, where))
        return false;
    for (const struct preset_item *item = preset->items; item->key != KEY_COUNT; item++)
        add_item(&source, item->key, item->text, item->line);
    if (text_equal(preset->name, CI_PRESET))
        hide_ci_runner(&source);
    start_patterns_at_top(&source);
    push_layer(&source);
    return true;
}

/* Only the caller may name a pipe: a file that a repository names must not be able to block sbx. */
static bool read_policy(const struct source *source, const char *path, bool pipe_allowed,
                        struct buffer *content)
{
    const char *name = source->origin.name;
    AUTO_CLOSE int fd =
        open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (pipe_allowed ? 0 : O_NONBLOCK));
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(source->error, "cannot read %s", name);
    if (S_ISDIR(status.st_mode))
        return fail(source->error, "%s is a directory; name a policy file", name);
    if (!S_ISREG(status.st_mode) && !pipe_allowed)
        return fail(source->error, "%s is not a regular file; name a policy file", name);
    if (io_read_all(source->arena, fd, MAX_POLICY_BYTES, content))
        return true;
    return errno == EFBIG
               ? fail(source->error, "%s is larger than 1 MiB, the limit for a policy file", name)
               : fail_errno(source->error, "cannot read %s", name);
}

static const char *short_name(const struct policy_layers *layers, const char *path)
{
    return path_within(path, layers->cwd) && *path_rest(path, layers->cwd)
               ? path_rest(path, layers->cwd)
               : path;
}

/* Trust is checked only after all files are read, and a repository's policy can extend any file
 * that the caller can read. So errors in such a file outside the project are not shown, because
 * they would quote its contents. */
static void parse_file(struct source *source, struct buffer content, const char *where)
{
    struct error *error = source->error;
    struct error withheld = {0};
    if (source->checked_in && !path_within(source->identity, source->layers->project))
        source->error = &withheld;
    ini_read(source->arena, source->origin.name, content, add_item, note_step, source,
             source->error);
    source->error = error;
    if (withheld.count > 0)
        error_add(error, false,
                  "%s: %s lies outside the project and is not a valid policy; `sbx check %s` shows "
                  "why",
                  where, source->identity, text_shell_word(source->arena, source->identity));
}

static void include_file(const struct source *parent, const char *path, const char *where)
{
    struct arena *arena = parent->arena;
    struct source source = new_source(parent, FROM_FILE, short_name(parent->layers, path));
    bool stream = path_within(path, "/dev/fd") || path_within(path, "/proc/self/fd") ||
                  text_equal(path, "/dev/stdin");
    source.identity = path_resolve(arena, "/", path).path;
    if (!stream)
        source.context.base = path_resolve(arena, "/", path_parent(arena, path)).path;

    struct policy_file file = {.path = path, .is_stream = stream};
    if (source.edited && text_equal(source.edited->path, path))
        file.content = source.edited->content;
    if (!check_extends(&source, where) ||
        (!file.content.data &&
         !read_policy(&source, path, stream && !parent->identity, &file.content)))
        return;
    parse_file(&source, file.content, where);
    push_layer(&source);
    file.layer = source.layers->count - 1;
    file.has_step = source.has_step;
    vec_push(arena, &source.layers->files, file);
    source.own = source.step_own;
    if (source.has_step)
        push_layer(&source);
}

static void include(const struct source *parent, const struct setting *named)
{
    const char *where = origin_text(parent->arena, &named->origin);
    if (named->text[0] != '/') {
        include_preset(parent, named->text, where);
        return;
    }
    bool missing = path_resolve(parent->arena, "/", named->text).missing;
    if (missing)
        vec_push(parent->arena, &parent->layers->absent_files, named->text);
    if (!named->optional || !missing) {
        include_file(parent, named->text, where);
        /* Record the `extends` setting, so that the trust check sees the variables in its path. */
        struct setting *record = arena_alloc(parent->arena, 1, sizeof *record);
        *record = *named;
        record->origin.layer = parent->layers->count - 1;
        vec_push(parent->arena, &parent->layers->stack, record);
    }
}

static void read_variable(struct source *source, const char *entry)
{
    struct arena *arena = source->arena;
    const char *name = text_slice(arena, entry, strcspn(entry, "="));
    const char *value = item_trim(arena, entry + strlen(name) + (entry[strlen(name)] == '='));
    const char *word = name + strlen("SBX_");
    enum key_id id = key_find(word);
    source->origin.name = name;

    if (id >= KEY_COUNT) {
        /* Other programs also use the SBX_ prefix, so refuse only names that look like a misspelt
         * key. */
        strings names = key_names(arena, KEY_COUNT);
        const char *nearest = text_nearest(word, &names);
        if (nearest && strlen(word) > 4 && strlen(word) <= strlen(nearest) + 1)
            error_add(source->error, false, "%s: unknown key (did you mean \"%s\"?)", name,
                      nearest);
    } else if (id == KEY_BACKEND && text_same_word(item_unquote(arena, value), "none")) {
        error_add(source->error, false, "%s cannot select none; pass --backend none", name);
    } else if (*value && key_get(id)->list && id != KEY_ENV) {
        strings items = ini_items(arena, value);
        vec_each (item, &items)
            add_item(source, id, *item, 0);
    } else {
        add_item(source, id, value, 0);
    }
}

/* Parses a request. Its policies go to `named`, and its other overrides to `flags`. */
static void read_request(const struct policy_request *request, struct source *named,
                         struct source *flags)
{
    named->context.literal = flags->context.literal = true;
    vec_each (policy, &request->policies)
        add_item(named, KEY_EXTENDS, *policy, 0);
    vec_each (override, &request->overrides) {
        struct source *source = override->key == KEY_EXTENDS ? named : flags;
        source->origin.name = override->name;
        add_item(source, override->key, override->text, 0);
    }
}

/* Includes the named files if `files` is set, and otherwise the named presets. */
static void include_named(const struct source *named, bool files)
{
    vec_each (setting, &named->own)
        if (!(*setting)->clears && ((*setting)->text[0] == '/') == files)
            include(named, *setting);
}

/* Returns the last value of `discover` in `list` at or above `first_layer`, or else `discover`. */
static bool last_discover(const settings *list, unsigned first_layer, bool discover)
{
    vec_each (setting, list)
        if ((*setting)->key == KEY_DISCOVER && (*setting)->origin.layer >= first_layer)
            discover = text_equal((*setting)->text, "yes");
    return discover;
}

static void include_checked_in(const struct source *top, const char *path)
{
    struct policy_layers *layers = top->layers;
    struct source repository = *top;
    struct checked_in file = {path, short_name(layers, path), layers->count, 0};
    repository.checked_in = true;
    include_file(&repository, path, file.name);
    file.last_layer = layers->count - 1;
    vec_push(top->arena, &layers->discovered, file);
}

static void include_edited(const struct source *top)
{
    vec_each (file, &top->layers->files)
        if (text_equal(file->path, top->edited->path))
            return;
    include_checked_in(top, top->edited->path);
}

static void include_discovered(const struct source *top, const char *last)
{
    struct policy_layers *layers = top->layers;
    strings paths = {0};
    discover_policies(top->arena, last ? last : path_join(top->arena, layers->cwd, "sbx.ini"),
                      &paths, top->error);
    if (paths.count > 0)
        layers->project = path_parent(top->arena, paths.items[0]);
    vec_each (path, &paths) {
        unsigned first_layer = layers->count;
        include_checked_in(top, *path);
        if (!last_discover(&layers->stack, first_layer, true))
            return;
    }
}

bool layers_locate(struct arena *arena, struct policy_layers *layers, struct error *error)
{
    char cwd[PATH_MAX];
    if (!getcwd(cwd, sizeof cwd))
        return fail_errno(error, "change to a directory that exists: the current one is unusable");
    layers->project = layers->cwd = text_copy(arena, cwd);
    const char *home = getenv("HOME");
    /* Services often have no HOME. Use the passwd entry, so that the user's secrets stay hidden. */
    const struct passwd *account = home && home[0] == '/' ? NULL : getpwuid(geteuid());
    if (account)
        home = account->pw_dir;
    if (home && home[0] == '/')
        layers->home = path_join(arena, "/", home);
    return true;
}

static bool check_step(struct arena *arena, const struct policy_layers *layers, struct error *error)
{
    vec_each (file, &layers->files)
        if (file->has_step)
            return true;
    if (layers->steps.count == 0)
        return fail(error, "unknown step \"%s\": %s; add a [step NAME] section to sbx.ini",
                    layers->step,
                    layers->files.count ? "the policy has no steps" : "no policy file was read");
    return fail(error, "unknown step \"%s\"%s; the steps are %s", layers->step,
                value_suggestion(arena, layers->step, &layers->steps),
                text_join(arena, &layers->steps, ", "));
}

bool layers_load(struct arena *arena, const struct policy_request *request,
                 struct policy_layers *layers, struct error *error)
{
    size_t before = error->count;
    *layers = (struct policy_layers){.step = request->step};
    if (!layers_locate(arena, layers, error))
        return false;
    struct source top = {
        .arena = arena, .layers = layers, .error = error, .edited = request->edited};
    struct source named = new_source(&top, FROM_FLAG, "-p");
    struct source variables = new_source(&top, FROM_VARIABLE, "");
    struct source flags = new_source(&top, FROM_FLAG, "");

    read_request(request, &named, &flags);
    for (char **entry = environ; !request->ignore_variables && *entry; entry++)
        if (text_starts(*entry, "SBX_POLICY=") && request->policies.count == 0) {
            named.origin = (struct origin){.kind = FROM_VARIABLE, .name = "SBX_POLICY"};
            add_item(&named, KEY_EXTENDS, strchr(*entry, '=') + 1, 0);
        } else if (text_starts(*entry, "SBX_")) {
            read_variable(&variables, *entry);
        }

    include_preset(&top, "default", "sbx");
    if (request->asks) {
        struct source implied = new_source(&top, FROM_FLAG, "--ask");
        add_item(&implied, KEY_NETWORK, "proxy", 0);
        push_layer(&implied);
    }
    include_named(&named, false);
    bool discover = last_discover(&layers->stack, 0, true);
    vec_each (setting, &named.own)
        discover &= (*setting)->clears || (*setting)->text[0] != '/';
    discover = last_discover(&variables.own, 0, discover);
    if (last_discover(&flags.own, 0, discover))
        include_discovered(&top, request->checked_in);
    include_named(&named, true);
    if (top.edited)
        include_edited(&top);
    push_layer(&variables);
    push_layer(&flags);
    return error->count == before && (!layers->step || check_step(arena, layers, error));
}

bool layers_add(struct arena *arena, const struct policy_request *request,
                struct policy_layers *layers, struct error *error)
{
    size_t before = error->count;
    /* Remove spare capacity, so that vec_push copies these vectors and leaves the originals
     * intact. */
    layers->stack.capacity = layers->stack.count;
    layers->files.capacity = layers->files.count;
    layers->steps.capacity = layers->steps.count;
    layers->absent_files.capacity = layers->absent_files.count;
    struct source top = {.arena = arena, .layers = layers, .error = error};
    struct source named = new_source(&top, FROM_FLAG, "policy");
    struct source flags = new_source(&top, FROM_FLAG, "");
    read_request(request, &named, &flags);
    include_named(&named, false);
    include_named(&named, true);
    push_layer(&flags);
    return error->count == before;
}
