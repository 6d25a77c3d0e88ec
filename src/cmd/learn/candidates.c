/* Turns the advice of a run into candidate lines, and decides which of them need a question; see
 * learn.h. */
#include "cmd/learn/learn.h"

#include "plan/scratch_home.h"
#include "policy/presets.h"
#include "policy/value.h"

#include <fnmatch.h>
#include <string.h>

enum {
    MAX_LINE_LENGTH = 700, /* so that a question shows all of it */
    MAX_WITHHELD = 20
};

static const struct toolchain {
    const char *preset;
    const char *programs; /* patterns */
} toolchains[] = {
    {"c", "cc c++ gcc* g++* clang* make cmake"}, {"go", "go"},
    {"java", "java javac mvn gradle gradlew"},   {"node", "node npm npx yarn"},
    {"python", "python* pytest pip*"},           {"rust", "cargo rustc"},
};

static bool matches_any(struct arena *arena, const char *patterns, const char *text)
{
    strings list = text_split(arena, patterns, " ");
    vec_each (pattern, &list)
        if (fnmatch(*pattern, text, 0) == 0)
            return true;
    return false;
}

/* A real path relative to the home directory, or NULL. */
static const char *name_in_home(struct trial *trial, const char *path)
{
    const char *home = trial->layers.home;
    home = home ? path_resolve(&trial->arena, "/", home).path : NULL;
    return home && home[1] && path_within(path, home) ? path_rest(path, home) : NULL;
}

bool directory_is_broad(struct trial *trial, const char *path)
{
    struct arena *arena = &trial->arena;
    const char *name = name_in_home(trial, path);
    const char *project = trial->layers.project;
    return !strchr(path + 1, '/') || (name && !*name) ||
           (trial->layers.home && path_within(trial->layers.home, path)) ||
           (path_within(project, path) && !text_equal(project, path)) ||
           (name && matches_any(arena, ".cache .config .local .local/share .local/state", name)) ||
           matches_any(arena, "/var/lib /var/cache /var/tmp /var/spool /dev/shm /etc/ssl /etc/pki",
                       path);
}

const char *path_withheld_reason(struct trial *trial, const char *path, bool writes)
{
    const char *reason = sensitive_reason(trial->plan, &trial->hidden, path, writes);
    if (reason)
        return reason;
    if (sensitive_is_hidden(trial->plan, &trial->hidden, path))
        return "hidden by the policy";
    const char *name = name_in_home(trial, path);
    bool holds_startup_files = project_is_too_wide(&trial->arena, &trial->layers, path) ||
                               matches_any(&trial->arena, "/etc /usr /var /var/spool", path) ||
                               (name && matches_any(&trial->arena, ".config .local", name));
    return writes && holds_startup_files ? "a directory with start-up or system files" : NULL;
}

const char *path_in_policy(const struct learner *learner, const char *path)
{
    const char *name = name_in_home(learner->last, path);
    return name && *name
               ? text_format(learner->arena, "~/%s", item_quote(learner->arena, name, false))
               : item_quote(learner->arena, path, false);
}

/* Whether it is a system file that every user can read. A root caller's command gets the owner's
 * permissions beneath a granted directory, so a directory of /etc does not count. */
static bool is_system_path(struct trial *trial, const char *path)
{
    struct arena *arena = &trial->arena;
    struct stat status;
    if (name_in_home(trial, path) || stat(path, &status) < 0 || !(status.st_mode & S_IROTH) ||
        !matches_any(
            arena,
            "/usr/* /bin/* /sbin/* /lib/* /lib32/* /lib64/* /opt/* /sys/* /nix/store/* /etc/*",
            path) ||
        (S_ISDIR(status.st_mode) && path_within(path, "/etc")))
        return false;
    for (const char *above = path; (above = path_parent(arena, above))[1];)
        if (stat(above, &status) < 0 || !(status.st_mode & S_IXOTH))
            return false;
    return true;
}

static bool was_readable_before(const struct learner *learner, const char *path)
{
    const struct rule *rule = learner->untightened
                                  ? rules_covering(&learner->untightened->plan->view.settled, path)
                                  : NULL;
    return rule && rule_access(rule) != ACCESS_NONE &&
           rule_shows(&learner->last->arena, rule, path, path);
}

static bool is_safe_path(const struct learner *learner, enum key_id key, const char *path)
{
    struct trial *trial = learner->last;
    const char *project = trial->layers.project;
    if (path_within(path, project) && !project_is_too_wide(&trial->arena, &trial->layers, project))
        return key == KEY_READ || text_equal(path_name(path), ".git") ||
               !sensitive_is_protected(trial->plan, path);
    return key == KEY_READ && (is_system_path(trial, path) || was_readable_before(learner, path));
}

/* A variable that a toolchain's preset passes needs no trust. */
static bool is_safe_variable(const char *name)
{
    for (size_t i = 0; i < COUNT(toolchains); i++)
        for (const struct preset_item *item = preset_find(toolchains[i].preset)->items;
             item->key != KEY_COUNT; item++)
            if (item->key == KEY_ENV_KEEP && item->text && text_equal(item->text, name))
                return true;
    return false;
}

static struct candidate *find(const struct learner *learner, enum key_id key, const char *value)
{
    vec_each (candidate, &learner->candidates)
        if (candidate->line.key == key && text_equal(candidate->line.value, value))
            return candidate;
    return NULL;
}

static void add(struct learner *learner, struct policy_line line, enum candidate_rank rank)
{
    struct arena *arena = learner->arena;
    struct candidate *known = find(learner, line.key, line.value);
    if (!known) {
        line.value = text_copy(arena, line.value);
        line.reason = text_copy(arena, line.reason);
        vec_push(arena, &learner->candidates,
                 (struct candidate){.line = line, .rank = rank, .seen_in = learner->trials});
    } else if (known->state == CANDIDATE_NEW) {
        known->rank = known->seen_in == learner->trials && known->rank < rank ? known->rank : rank;
        known->seen_in = learner->trials;
    }
}

static void withhold(struct learner *learner, const struct refusal *refusal, const char *reason)
{
    const char *note = text_format(learner->arena, "no line is offered for %s %s: %s",
                                   refusal->kind, refusal->target, reason);
    if (learner->withheld.count < MAX_WITHHELD && !strings_have(&learner->withheld, note))
        vec_push(learner->arena, &learner->withheld, note);
}

static const char *reason_for(struct arena *arena, const struct refusal *refusal)
{
    const char *who = refusal->program ? path_name(refusal->program) : "the command";
    const char *kind = refusal->kind;
    if (text_equal(kind, "variable"))
        return text_format(arena, "%s is set outside, and was not passed in", refusal->target);
    const char *action = text_equal(kind, "read")      ? "reads"
                         : text_equal(kind, "write")   ? "writes"
                         : text_equal(kind, "command") ? "runs"
                         : text_equal(kind, "syscall") ? "calls"
                                                       : "connects to";
    return text_format(arena, "%s %s %s", who, action, refusal->target);
}

/* The real path that the line would grant once it is in the file, or NULL. */
static const char *granted_path(const struct learner *learner, const struct policy_line *line)
{
    struct arena *arena = &learner->last->arena;
    struct setting setting = {.key = line->key, .origin.kind = FROM_FILE};
    struct item_context context = {.base = path_parent(arena, learner->file.path),
                                   .home = learner->last->layers.home};
    struct error ignored = {0};
    return value_parse(arena, line->value, context, &setting, &ignored) && !setting.expanded.count
               ? path_resolve(arena, "/", setting.text).path
               : NULL;
}

/* Sets `*safe`, or returns why the line is withheld. A write to a cache becomes a `cache` line. */
static const char *judge_path(const struct learner *learner, struct policy_line *line, bool *safe)
{
    const char *path = granted_path(learner, line);
    if (!path)
        return "a policy file cannot spell it";
    const char *reason = path_withheld_reason(learner->last, path, line->key == KEY_WRITE);
    const char *name = name_in_home(learner->last, path);
    struct stat status;
    *safe =
        (line->key == KEY_READ || line->key == KEY_WRITE) && is_safe_path(learner, line->key, path);
    if (!*safe && line->key == KEY_WRITE && name && scratch_home_is_cache(name) &&
        stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        line->key = KEY_CACHE;
        *safe = true;
    }
    return reason;
}

static void consider(struct learner *learner, const struct refusal *refusal)
{
    struct arena *arena = &learner->last->arena;
    const char *equals = strstr(refusal->allow, " = ");
    enum key_id key =
        equals ? key_find(text_slice(arena, refusal->allow, (size_t)(equals - refusal->allow)))
               : KEY_COUNT;
    if (key >= KEY_COUNT)
        return;
    struct policy_line line = {key, equals + strlen(" = "), reason_for(arena, refusal)};
    bool safe = key == KEY_ENV_KEEP && is_safe_variable(line.value);
    const char *withheld = strlen(line.value) > MAX_LINE_LENGTH ? "it is too long to ask about"
                           : !text_equal(text_printable(arena, line.value), line.value)
                               ? "a policy file cannot spell it"
                           : key_get(key)->type == TYPE_PATH ? judge_path(learner, &line, &safe)
                                                             : NULL;
    if (withheld) {
        withhold(learner, refusal, withheld);
        return;
    }
    /* One address is less than the whole network, so it is tried first. */
    if (key == KEY_NETWORK && text_equal(line.value, "host") && strchr(refusal->target, ':')) {
        const struct candidate *address = find(learner, KEY_ALLOW_HOST, refusal->target);
        if (!address || address->state != CANDIDATE_ADDED)
            line = (struct policy_line){KEY_ALLOW_HOST, refusal->target, line.reason};
    }
    add(learner, line,
        safe                  ? (refusal->survived ? RANK_SAFE_SURVIVED : RANK_SAFE)
        : key == KEY_ENV_KEEP ? RANK_ASKED_VARIABLE
        : refusal->survived   ? RANK_ASKED_SURVIVED
                              : RANK_ASKED);
}

static void consider_presets(struct learner *learner)
{
    struct arena *arena = &learner->last->arena;
    for (size_t i = 0; i < COUNT(toolchains); i++)
        vec_each (program, &learner->last->outcome.audit.programs)
            if (matches_any(arena, toolchains[i].programs, path_name(*program))) {
                const char *reason = text_format(arena, "the command runs %s", path_name(*program));
                add(learner, (struct policy_line){KEY_EXTENDS, toolchains[i].preset, reason},
                    RANK_PRESET);
                break;
            }
}

void candidates_collect(struct learner *learner)
{
    vec_each (refusal, &learner->last->outcome.refusals)
        if (refusal->withheld)
            withhold(learner, refusal, refusal->withheld);
        else if (refusal->allow && *refusal->allow)
            consider(learner, refusal);
        else if (!text_equal(text_printable(&learner->last->arena, refusal->target),
                             refusal->target))
            withhold(learner, refusal, "a policy file cannot spell it");
    consider_presets(learner);
}
