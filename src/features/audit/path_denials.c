/* Judges a path against the plan; see denials.h. */
#include "features/audit/denials.h"

#include "base/io.h"
#include "plan/git.h"
#include "plan/scratch_home.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* A path as the sandbox has it, and as the host does. */
struct place {
    const char *path; /* real, inside */
    const struct rule *rule;
    bool visible; /* something is there, inside */
    const char *host;
    bool on_host;
    struct stat status; /* of the host's file */
};

static struct place place_at(const struct call_context *call_context, const char *path,
                             bool visible)
{
    const struct plan *plan = call_context->denials->plan;
    const rules *all = plan->backend->mounts ? &plan->mounts : &plan->view.settled;
    struct place place = {path, rules_covering(all, path), visible, .host = path};
    if (place.rule->source && plan->backend->mounts)
        place.host =
            path_join(call_context->arena, place.rule->source, path_rest(path, place.rule->path));
    /* Links that show inside have been followed already. */
    place.on_host = (visible ? lstat : stat)(place.host, &place.status) == 0;
    return place;
}

static struct place place_of(const struct call_context *call_context, const char *path)
{
    struct stat status;
    return place_at(
        call_context, path,
        lstat(text_format(call_context->arena, "%s%s", call_context->root, path), &status) == 0);
}

static bool landlock_allows(const struct plan *plan, const char *path, enum right right)
{
    vec_each (grant, &plan->spec.landlock_rules)
        if (grant->rights & right && *grant->path && path_within(path, grant->path))
            return true;
    return !(plan->spec.options.handled_rights & right);
}

/* Whether a host file is masked or left out. */
static bool is_concealed(const struct place *place)
{
    const struct rule *rule = place->rule;
    return place->on_host && rule_access(rule) == ACCESS_NONE &&
           (!place->visible || (rule->kind == MOUNT_HIDE && !rule->whiteout));
}

static bool can_read(const struct plan *plan, const struct place *place)
{
    const struct stat *status = &place->status;
    if (!plan->backend->mounts)
        return landlock_allows(plan, place->path,
                               S_ISDIR(status->st_mode) ? RIGHT_LIST : RIGHT_READ);
    /* A root caller's command has only the "other" permissions on paths that no rule names. */
    bool as_other = plan->spec.options.change_ids && place->rule->kind == MOUNT_READ &&
                    !place->rule->named && status->st_uid != plan->spec.namespaces.host_uid;
    return !is_concealed(place) && (!as_other || status->st_mode & S_IROTH);
}

/* A write that is thrown away afterwards still succeeds. */
static bool can_write(const struct plan *plan, const struct place *place)
{
    enum mount_kind kind = place->rule->kind;
    if (!plan->backend->mounts)
        return landlock_allows(plan, place->path, RIGHT_WRITE);
    if (scratch_home_is_read_only(plan, place->rule, place->path))
        return false;
    return place->visible && ((kind >= MOUNT_PROC && kind <= MOUNT_WRITE) || place->rule->whiteout);
}

/* Whether a grant on `path`, added to the user's policy file, would win over the rule. */
static bool can_override(const struct rule *rule, const char *path)
{
    const struct setting *setting = rule->setting;
    if (rule->layer == LAYER_LAST || (rule->kind == MOUNT_HIDE && !setting))
        return false;
    if (!setting || setting->origin.kind == FROM_PRESET || rule->layer == LAYER_BUILT_IN ||
        rule->kind < MOUNT_READ)
        return true;
    return !text_equal(path, rule->path) &&
           (rule->kind == MOUNT_READ || setting->origin.kind == FROM_FILE);
}

/* Without a /dev/pts of the sandbox's own, a grant would be for the user's terminals. */
static bool is_hosts_terminal(const struct plan *plan, const char *path)
{
    return !plan->backend->mounts &&
           (text_equal(path, "/dev/ptmx") || path_within(path, "/dev/pts"));
}

/* Lists `target` as refused for want of a grant of `key` on `place`. */
static void refuse(const struct call_context *call_context, const char *kind, const char *target,
                   enum key_id key, const struct place *place)
{
    mode_t mode = place->status.st_mode;
    bool grantable = can_override(place->rule, place->path) &&
                     text_equal(place->host, place->path) && !text_equal(place->path, "/") &&
                     !is_hosts_terminal(call_context->denials->plan, place->path);
    denials_add(call_context->denials,
                (struct denial){.kind = kind,
                                .target = target,
                                .key = S_ISCHR(mode) || S_ISBLK(mode) ? KEY_DEVICE : key,
                                .value = grantable ? place->path : NULL,
                                .rule = place->rule});
}

/* The `.git` that would make a path writable, or NULL. Git writes all over its repository. */
static const char *repository_of(const struct call_context *call_context, const struct place *place)
{
    const struct rule *rule = place->rule;
    if (rule->kind == MOUNT_PROTECT)
        return text_equal(path_name(rule->path), ".git") ? rule->path : NULL;
    const char *file = path_join(call_context->arena,
                                 call_context->denials->plan->policy->layers->project, ".git");
    struct stat status;
    if (rule->kind != MOUNT_READ || lstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    const char *linked = git_linked_repository(call_context->arena, file);
    return linked && path_within(place->path, linked) ? file : NULL;
}

/* An access that would fail outside too is not listed as a refusal. */
static bool caller_may(const struct place *place, int mode)
{
    return place->on_host && access(place->host, mode) == 0;
}

static void refuse_write(const struct call_context *call_context, const char *target,
                         struct place place)
{
    if (policy_says_yes(call_context->denials->plan->policy, KEY_READONLY)) {
        denials_add(call_context->denials,
                    (struct denial){"write", target, KEY_READONLY, .value = "no"});
        return;
    }
    const char *repository = repository_of(call_context, &place);
    if (repository)
        place.path = place.host = repository;
    refuse(call_context, "write", target, KEY_WRITE, &place);
}

static void judge_write(const struct call_context *call_context, const struct place *place,
                        enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    bool mounted = plan->backend->mounts;
    if (need == NEED_ATTRIBUTES && !mounted)
        return; /* Landlock has no right for them */
    if (!can_write(plan, place) && (place->visible || is_concealed(place)) &&
        (need == NEED_ATTRIBUTES ? place->on_host && place->status.st_uid == geteuid()
                                 : caller_may(place, W_OK)))
        refuse_write(call_context, place->path, *place);
}

/* Making or removing a name changes its directory. */
static void judge_entry(const struct call_context *call_context, const struct place *place,
                        enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    struct place parent = place_of(call_context, path_parent(call_context->arena, place->path));
    if (need == NEED_CREATE ? place->visible
                            : need == NEED_REMOVE && !place->visible && !is_concealed(place))
        return;
    if (!can_write(plan, &parent)) {
        if ((parent.visible || is_concealed(&parent)) && S_ISDIR(parent.status.st_mode) &&
            caller_may(&parent, W_OK))
            refuse_write(call_context, place->path, parent);
    } else if (place->visible && (place->rule->kind >= MOUNT_READ || place->rule->is_home) &&
               !can_write(plan, place)) {
        /* A grant on a file would make it a mount point, and replacing that gives EBUSY. */
        bool is_file_in_home = parent.rule->is_home && !S_ISDIR(place->status.st_mode);
        refuse_write(call_context, place->path, is_file_in_home ? parent : *place);
    }
}

static void judge_read(const struct call_context *call_context, const struct place *place,
                       enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    const struct setting *setting = place->rule->setting;
    if (!place->on_host || (need == NEED_LOOKUP && place->visible) || can_read(plan, place) ||
        S_ISSOCK(place->status.st_mode) || !caller_may(place, need == NEED_LOOKUP ? F_OK : R_OK))
        return;
    if (setting && setting->key == KEY_DENY_COMMAND)
        denials_add(call_context->denials,
                    (struct denial){.kind = "command", .target = place->path});
    else if (!plan->backend->mounts && rule_access(place->rule) != ACCESS_NONE)
        /* Landlock cannot list a directory with something hidden beneath it. */
        denials_add(call_context->denials, (struct denial){.kind = "read", .target = place->path});
    else
        refuse(call_context, "read", place->path, KEY_READ, place);
}

/* The program that a script's first line names, or NULL. */
static const char *interpreter_of(struct arena *arena, const char *path)
{
    char line[256] = "";
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || !text_starts(line, "#!"))
        return NULL;
    const char *name = line + 2 + strspn(line + 2, " \t");
    return *name == '/' ? text_slice(arena, name, strcspn(name, " \t\n")) : NULL;
}

static void judge_program(const struct call_context *call_context, const struct place *place)
{
    judge_read(call_context, place, NEED_EXECUTE);
    if (place->visible && !is_concealed(place) &&
        !landlock_allows(call_context->denials->plan, place->path, RIGHT_EXECUTE))
        denials_add(
            call_context->denials,
            (struct denial){"command", place->path, KEY_ALLOW_COMMAND, .value = place->path});
}

static void judge_execute(const struct call_context *call_context, const struct place *place)
{
    if (place->on_host && (!S_ISREG(place->status.st_mode) || !caller_may(place, X_OK)))
        return;
    judge_program(call_context, place);
    const char *name = place->on_host && can_read(call_context->denials->plan, place)
                           ? interpreter_of(call_context->arena, place->host)
                           : NULL;
    if (name) {
        struct place interpreter = place_of(
            call_context, path_resolve(call_context->arena, call_context->root, name).path);
        judge_program(call_context, &interpreter);
    }
}

/* The content of /proc depends on the reader, so the supervisor cannot follow a path through it. */
static bool passes_proc(const struct resolved *found)
{
    vec_each (link, &found->links)
        if (path_within(link->path, "/proc"))
            return true;
    return path_within(found->path, "/proc");
}

void paths_judge(const struct call_context *call_context, const char *path, enum need need,
                 bool follow)
{
    struct arena *arena = call_context->arena;
    follow = (follow && need < NEED_CREATE) || text_equal(path_name(path), "..");
    struct resolved found =
        path_resolve(arena, call_context->root, follow ? path : path_parent(arena, path));
    if (passes_proc(&found) || strlen(found.path) + strlen(path_name(path)) >= PATH_MAX - 64)
        return;
    struct place place =
        follow ? place_at(call_context, found.path, !found.missing)
               : place_of(call_context, path_join(arena, found.path, path_name(path)));
    if (need == NEED_WRITE_OR_CREATE)
        need = place.visible || (is_concealed(&place) && path_within(place.path, "/dev") &&
                                 place.rule->kind == MOUNT_SKELETON)
                   ? NEED_WRITE
                   : NEED_CREATE;
    if (need <= NEED_READ)
        judge_read(call_context, &place, need);
    else if (need == NEED_EXECUTE)
        judge_execute(call_context, &place);
    else if (need <= NEED_ATTRIBUTES)
        judge_write(call_context, &place, need);
    else
        judge_entry(call_context, &place, need);
}

void paths_judge_socket(const struct call_context *call_context, const char *path)
{
    const struct plan *plan = call_context->denials->plan;
    struct place place = place_of(call_context, path);
    const struct setting *setting = place.rule->setting;
    if (!S_ISSOCK(place.status.st_mode) || !caller_may(&place, W_OK) ||
        (setting && setting->key == KEY_ALLOW_SOCKET))
        return;
    /* sbx's own mask on a socket gives way to allow_socket. */
    if (place.rule->kind == MOUNT_HIDE && place.rule->layer == LAYER_LAST)
        place.rule = rules_above(&plan->view.settled, path);
    refuse(call_context, "socket", path, KEY_ALLOW_SOCKET, &place);
}

void paths_judge_command(const struct call_context *call_context, bool exists)
{
    const struct plan *plan = call_context->denials->plan;
    const char *name = plan->spec.argv.items[0];
    const char *search = plan_variable(plan, "PATH");
    const char *path = strchr(name, '/') ? path_join(call_context->arena, plan->spec.workdir, name)
                                         : path_find_program(call_context->arena, name,
                                                             search ? search : "/usr/bin");
    if (!path || plan->view.image)
        return;
    struct place place =
        place_at(call_context, path_resolve(call_context->arena, "/", path).path, exists);
    judge_execute(call_context, &place);
}
