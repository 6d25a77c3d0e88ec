/* Judges a path against the plan; see denials.h. */
#include "features/audit/denials.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "plan/git.h"
#include "plan/scratch_home.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* What is at a path inside the sandbox, and at the corresponding path of the host. */
struct path_info {
    const char *path; /* real, inside */
    const struct rule *rule;
    bool visible; /* something is there, inside */
    const char *host;
    bool on_host;
    struct stat status; /* of the host's file */
};

static const struct rule *enforced_rule(const struct plan *plan, const char *path)
{
    return rules_covering(plan->backend->mounts ? &plan->mounts : &plan->view.settled, path);
}

static struct path_info path_info_at(const struct call_context *call_context, const char *path,
                                     bool visible)
{
    const struct plan *plan = call_context->denials->plan;
    struct path_info info = {path, enforced_rule(plan, path), visible, .host = path};
    if (info.rule->source && plan->backend->mounts)
        info.host =
            path_join(call_context->arena, info.rule->source, path_rest(path, info.rule->path));
    /* Links that show inside have been followed already. */
    info.on_host = (visible ? lstat : stat)(info.host, &info.status) == 0;
    return info;
}

static struct path_info path_info_of(const struct call_context *call_context, const char *path)
{
    struct stat status;
    return path_info_at(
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
static bool is_concealed(const struct path_info *info)
{
    const struct rule *rule = info->rule;
    return info->on_host && rule_access(rule) == ACCESS_NONE &&
           (!info->visible || (rule->kind == MOUNT_HIDE && !rule->whiteout));
}

static bool can_read(const struct plan *plan, const struct path_info *info)
{
    const struct stat *status = &info->status;
    if (!plan->backend->mounts)
        return landlock_allows(plan, info->path,
                               S_ISDIR(status->st_mode) ? RIGHT_LIST : RIGHT_READ);
    /* A root caller's command has only the "other" permissions on paths that no rule names. */
    bool as_other = plan->spec.options.change_ids && info->rule->kind == MOUNT_READ &&
                    !info->rule->named && status->st_uid != plan->spec.namespaces.host_uid;
    return !is_concealed(info) && (!as_other || status->st_mode & S_IROTH);
}

/* A write that is thrown away afterwards still succeeds. */
static bool can_write(const struct plan *plan, const struct path_info *info)
{
    enum mount_kind kind = info->rule->kind;
    if (!plan->backend->mounts)
        return landlock_allows(plan, info->path, RIGHT_WRITE);
    if (scratch_home_is_read_only(plan, info->rule, info->path))
        return false;
    return info->visible && ((kind >= MOUNT_PROC && kind <= MOUNT_WRITE) || info->rule->whiteout);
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

/* Lists `target` as refused because the policy does not grant `key` on `info->path`. */
static void refuse(const struct call_context *call_context, const char *kind, const char *target,
                   enum key_id key, const struct path_info *info)
{
    mode_t mode = info->status.st_mode;
    /* The JVM looks for other JVMs in /tmp/hsperfdata_*, and works without that directory. */
    bool grantable = can_override(info->rule, info->path) &&
                     !text_starts(target, "/tmp/hsperfdata_") &&
                     text_equal(info->host, info->path) && !text_equal(info->path, "/") &&
                     !is_hosts_terminal(call_context->denials->plan, info->path);
    denials_add(call_context->denials,
                (struct denial){.kind = kind,
                                .target = target,
                                .key = S_ISCHR(mode) || S_ISBLK(mode) ? KEY_DEVICE : key,
                                .value = grantable ? info->path : NULL,
                                .rule = info->rule});
}

/* The `.git` that would make a path writable, or NULL. Git writes all over its repository. */
static const char *repository_of(const struct call_context *call_context,
                                 const struct path_info *info)
{
    const struct rule *rule = info->rule;
    if (rule->kind == MOUNT_PROTECT)
        return text_equal(path_name(rule->path), ".git") ? rule->path : NULL;
    const char *file = path_join(call_context->arena,
                                 call_context->denials->plan->policy->layers->project, ".git");
    struct stat status;
    if (rule->kind != MOUNT_READ || lstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    const char *linked = git_linked_repository(call_context->arena, file);
    return linked && path_within(info->path, linked) ? file : NULL;
}

/* An access that would fail outside too is not listed as a refusal. */
static bool caller_may(const struct path_info *info, int mode)
{
    return info->on_host && access(info->host, mode) == 0;
}

static void refuse_write(const struct call_context *call_context, const char *target,
                         struct path_info info)
{
    if (policy_says_yes(call_context->denials->plan->policy, KEY_READONLY)) {
        denials_add(call_context->denials,
                    (struct denial){"write", target, KEY_READONLY, .value = "no"});
        return;
    }
    const char *repository = repository_of(call_context, &info);
    if (repository)
        info.path = info.host = repository;
    refuse(call_context, "write", target, KEY_WRITE, &info);
}

static void judge_write(const struct call_context *call_context, const struct path_info *info,
                        enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    bool mounted = plan->backend->mounts;
    if (need == NEED_ATTRIBUTES && !mounted)
        return; /* Landlock has no right for them */
    if (!can_write(plan, info) && (info->visible || is_concealed(info)) &&
        (need == NEED_ATTRIBUTES ? info->on_host && info->status.st_uid == geteuid()
                                 : caller_may(info, W_OK)))
        refuse_write(call_context, info->path, *info);
}

/* Making or removing a name changes its directory. */
static void judge_entry(const struct call_context *call_context, const struct path_info *info,
                        enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    struct path_info parent =
        path_info_of(call_context, path_parent(call_context->arena, info->path));
    if (need == NEED_CREATE ? info->visible
                            : need == NEED_REMOVE && !info->visible && !is_concealed(info))
        return;
    if (!can_write(plan, &parent)) {
        if ((parent.visible || is_concealed(&parent)) && S_ISDIR(parent.status.st_mode) &&
            caller_may(&parent, W_OK))
            refuse_write(call_context, info->path, parent);
    } else if (info->visible && (info->rule->kind >= MOUNT_READ || info->rule->is_home) &&
               !can_write(plan, info)) {
        /* A grant on a file would make it a mount point, and replacing that gives EBUSY. */
        bool is_file_in_home = parent.rule->is_home && !S_ISDIR(info->status.st_mode);
        refuse_write(call_context, info->path, is_file_in_home ? parent : *info);
    }
}

static void judge_read(const struct call_context *call_context, const struct path_info *info,
                       enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    const struct setting *setting = info->rule->setting;
    if (!info->on_host || (need == NEED_LOOKUP && info->visible) || can_read(plan, info) ||
        S_ISSOCK(info->status.st_mode) || !caller_may(info, need == NEED_LOOKUP ? F_OK : R_OK))
        return;
    if (setting && setting->key == KEY_DENY_COMMAND)
        denials_add(call_context->denials,
                    (struct denial){.kind = "command", .target = info->path});
    else if (!plan->backend->mounts && rule_access(info->rule) != ACCESS_NONE)
        /* Landlock cannot list a directory with something hidden beneath it. */
        denials_add(call_context->denials, (struct denial){.kind = "read", .target = info->path});
    else
        refuse(call_context, "read", info->path, KEY_READ, info);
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

static void judge_program(const struct call_context *call_context, const struct path_info *info)
{
    judge_read(call_context, info, NEED_EXECUTE);
    if (info->visible && !is_concealed(info) &&
        !landlock_allows(call_context->denials->plan, info->path, RIGHT_EXECUTE))
        denials_add(call_context->denials,
                    (struct denial){"command", info->path, KEY_ALLOW_COMMAND, .value = info->path});
}

static void judge_execute(const struct call_context *call_context, const struct path_info *info)
{
    if (info->on_host && (!S_ISREG(info->status.st_mode) || !caller_may(info, X_OK)))
        return;
    judge_program(call_context, info);
    const char *name = info->on_host && can_read(call_context->denials->plan, info)
                           ? interpreter_of(call_context->arena, info->host)
                           : NULL;
    if (name) {
        struct denials *denials = call_context->denials;
        struct resolved found = path_resolve(call_context->arena, call_context->root, name);
        struct path_info interpreter = path_info_of(call_context, found.path);
        judge_program(call_context, &interpreter);
        if (denials->activity && interpreter.visible) {
            activity_links(denials->activity, &found);
            activity_read(call_context->arena, denials->activity, &denials->call, found.path,
                          interpreter.rule);
        }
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

static const struct rule *settled_rule(const struct call_context *call_context, const char *path)
{
    return rules_covering(&call_context->denials->plan->view.settled, path);
}

/* Whether a call that needs more than reading would change something, were it allowed. */
static bool changes_something(const struct path_info *info, enum need need)
{
    return need == NEED_REPLACE ||
           (need == NEED_CREATE ? !info->visible : info->visible || is_concealed(info));
}

/* Sets `violates` for the current call, and returns whether the path is hidden. */
static bool classify(const struct call_context *call_context, const struct path_info *info,
                     enum need need)
{
    struct denials *denials = call_context->denials;
    const struct plan *plan = denials->plan;
    bool writes = need >= NEED_WRITE;
    bool hidden = need != NEED_LOOKUP && sensitive_is_hidden(plan, &denials->hidden, info->path);
    denials->call.violates = (hidden || (writes && changes_something(info, need) &&
                                         sensitive_is_protected(plan, info->path))) &&
                             !sensitive_is_exempt(plan, info->path, writes);
    return hidden;
}

/* Records a call in the audit, unless it was listed as a refusal. */
static void audit_access(const struct call_context *call_context, const struct path_info *info,
                         enum need need, bool hidden)
{
    struct arena *arena = call_context->arena;
    struct denials *denials = call_context->denials;
    struct watched_call *call = &denials->call;
    const struct plan *plan = denials->plan;
    const char *path = info->path;
    bool writes = need >= NEED_WRITE;
    if (hidden && call->violates) {
        /* Without mounts, a hide beneath a writable directory is waived. */
        if (!plan->backend->mounts &&
            (writes ? can_write(plan, info) : info->visible && can_read(plan, info)))
            activity_refusal(arena, denials->activity, call, writes ? "write" : "read", path, true);
        else
            denials_add(denials,
                        (struct denial){.kind = writes ? "write" : "read", .target = path});
    } else if (!writes && info->visible) {
        activity_read(arena, denials->activity, call, path, settled_rule(call_context, path));
    } else if (writes && changes_something(info, need)) {
        struct path_info changed =
            need >= NEED_CREATE ? path_info_of(call_context, path_parent(arena, path)) : *info;
        bool allowed = need == NEED_ATTRIBUTES && !plan->backend->mounts
                           ? true
                           : changed.visible && can_write(plan, &changed);
        if (call->violates || (changed.visible && !allowed))
            activity_refusal(arena, denials->activity, call, "write", path, allowed);
        else if (allowed)
            activity_write(arena, denials->activity, call, path, settled_rule(call_context, path));
    }
}

static void judge_access(const struct call_context *call_context, const struct path_info *info,
                         enum need need)
{
    struct denials *denials = call_context->denials;
    bool hidden = classify(call_context, info, need);
    denials->refused = false;
    if (need <= NEED_READ)
        judge_read(call_context, info, need);
    else if (need == NEED_EXECUTE)
        judge_execute(call_context, info);
    else if (need <= NEED_ATTRIBUTES)
        judge_write(call_context, info, need);
    else
        judge_entry(call_context, info, need);
    if (denials->activity && !denials->refused)
        audit_access(call_context, info, need, hidden);
}

void paths_judge_found(const struct call_context *call_context, const char *path,
                       const struct stat *status, enum need need)
{
    const struct plan *plan = call_context->denials->plan;
    struct path_info info = {path, enforced_rule(plan, path), true, path, true, *status};
    /* For most files the status from inside proves that they can be read. Look the others up on the
     * host. */
    if (rule_access(info.rule) == ACCESS_NONE || !can_read(plan, &info))
        info = path_info_at(call_context, path, true);
    judge_access(call_context, &info, need);
}

bool paths_directory_needs_no_check(const struct call_context *call_context, const char *path)
{
    const struct denials *denials = call_context->denials;
    const struct plan *plan = denials->plan;
    const struct rule *rule = settled_rule(call_context, path);
    vec_each (hidden, &denials->hidden)
        if (path_within(hidden->path, path) || path_within(path, hidden->path))
            return false;
    return rule_access(rule) != ACCESS_NONE && !rules_any_within(&plan->view.settled, path) &&
           (plan->backend->mounts ? !rules_any_within(&plan->mounts, path)
                                  : landlock_allows(plan, path, RIGHT_READ)) &&
           !(denials->activity && activity_wants_read(denials->activity, path, rule));
}

/* The C library tries each directory of the PATH, so only an exec that can succeed is recorded. */
static void audit_exec(const struct call_context *call_context, const char *path,
                       const struct resolved *found)
{
    struct denials *denials = call_context->denials;
    if (denials->activity && !denials->refused &&
        (passes_proc(found) ||
         (!found->missing && S_ISREG(found->status.st_mode) && found->status.st_mode & 0111)))
        activity_exec(call_context->arena, denials->activity, &denials->call, path);
}

/* Like path_resolve. Most paths have no link, and then one lookup does for all their components. */
static struct resolved resolve_inside(const struct call_context *call_context, const char *path)
{
    struct resolved found = {.path = path_join(call_context->arena, "/", path)};
    AUTO_CLOSE int root = text_equal(found.path, path) && !strstr(path, "/..")
                              ? open(call_context->root, O_PATH | O_DIRECTORY | O_CLOEXEC)
                              : -1;
    if (root >= 0) {
        AUTO_CLOSE int fd = path_open(root, path, O_PATH, 0);
        found.missing = fd < 0 || fstat(fd, &found.status) < 0 ? errno : 0;
        if (found.missing == ENOENT || (!found.missing && !S_ISLNK(found.status.st_mode)))
            return found;
    }
    return path_resolve(call_context->arena, call_context->root, path);
}

const char *paths_judge(const struct call_context *call_context, const char *path, enum need need,
                        bool follow)
{
    struct arena *arena = call_context->arena;
    struct activity *activity = call_context->denials->activity;
    follow = (follow && need < NEED_CREATE) || text_equal(path_name(path), "..");
    struct resolved found = resolve_inside(call_context, follow ? path : path_parent(arena, path));
    if (passes_proc(&found)) {
        if (need == NEED_EXECUTE)
            audit_exec(call_context, path, &found);
        return NULL;
    }
    if (strlen(found.path) + strlen(path_name(path)) >= PATH_MAX - 64) {
        if (activity)
            audit_log_drop(&activity->log, "a path was too long to follow");
        return NULL;
    }
    struct path_info info =
        follow ? path_info_at(call_context, found.path, !found.missing)
               : path_info_of(call_context, path_join(arena, found.path, path_name(path)));
    if (need == NEED_WRITE_OR_CREATE)
        need = info.visible || (is_concealed(&info) && path_within(info.path, "/dev") &&
                                info.rule->kind == MOUNT_SKELETON)
                   ? NEED_WRITE
                   : NEED_CREATE;
    judge_access(call_context, &info, need);
    if (need == NEED_EXECUTE)
        audit_exec(call_context, path, &found);
    if (activity && info.visible)
        activity_links(activity, &found);
    vec_each (link, &found.links)
        if (text_equal(path_name(link->path), path_name(path)))
            return NULL;
    return info.visible && info.on_host && S_ISREG(info.status.st_mode) ? info.path : NULL;
}

void paths_judge_socket(const struct call_context *call_context, const char *path)
{
    const struct plan *plan = call_context->denials->plan;
    struct path_info info = path_info_of(call_context, path);
    const struct setting *setting = info.rule->setting;
    struct denials *denials = call_context->denials;
    if (!S_ISSOCK(info.status.st_mode) || !caller_may(&info, W_OK))
        return;
    if (setting && setting->key == KEY_ALLOW_SOCKET) {
        if (denials->activity)
            activity_connect(call_context->arena, denials->activity, &denials->call, path);
        return;
    }
    /* sbx's own mask on a socket gives way to allow_socket. */
    if (info.rule->kind == MOUNT_HIDE && info.rule->layer == LAYER_LAST)
        info.rule = rules_above(&plan->view.settled, path);
    refuse(call_context, "socket", path, KEY_ALLOW_SOCKET, &info);
}

void paths_judge_command(const struct call_context *call_context, const struct exit_info *failure,
                         const char *executed)
{
    const struct plan *plan = call_context->denials->plan;
    const char *name = executed ? executed : plan->spec.argv.items[0];
    const char *search = plan_variable(plan, "PATH");
    const char *path = strchr(name, '/') ? path_join(call_context->arena, plan->spec.workdir, name)
                                         : path_find_program(call_context->arena, name,
                                                             search ? search : "/usr/bin");
    struct denials *denials = call_context->denials;
    if (!failure && denials->activity)
        activity_exec(call_context->arena, denials->activity, &denials->call,
                      path && !plan->view.image ? path : name);
    if (!path || plan->view.image)
        return;
    struct resolved found = path_resolve(call_context->arena, "/", path);
    struct path_info info = path_info_at(call_context, found.path, !failure || failure->exists);
    if (failure) {
        judge_execute(call_context, &info);
    } else if (denials->activity) {
        activity_links(denials->activity, &found);
        activity_read(call_context->arena, denials->activity, &denials->call, info.path, info.rule);
    }
}
