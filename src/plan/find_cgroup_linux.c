/* Finds a delegated cgroup v2 directory; see machine.h. Runs in the supervisor. */
#include "plan/machine.h"

#include "base/io.h"
#include "base/path.h"
#include "plan/systemd.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TOP "/sys/fs/cgroup"
#define HOW_TO_DELEGATE                                                                            \
    "run under `systemd-run --user --scope -p Delegate=yes`, or name a delegated group with "      \
    "--cgroup"

static bool is_cgroup2(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

/* A file's words; none if it cannot be read. */
static strings words_of(struct arena *arena, const char *group, const char *file)
{
    char text[512];
    io_read_small(AT_FDCWD, path_join(arena, group, file), text, sizeof text);
    return text_split(arena, text, " \n");
}

static unsigned controllers_in(struct arena *arena, const char *group, const char *file)
{
    strings names = words_of(arena, group, file);
    return (strings_have(&names, "memory") ? CONTROL_MEMORY : 0U) |
           (strings_have(&names, "cpu") ? CONTROL_CPU : 0U) |
           (strings_have(&names, "cpuset") ? CONTROL_CPUSET : 0U) |
           (strings_have(&names, "pids") ? CONTROL_PIDS : 0U);
}

static bool is_systemd_unit(const char *group)
{
    return text_ends(group, ".scope") || text_ends(group, ".service") || text_ends(group, ".slice");
}

/* Root can write to any cgroup, so for root, require the xattr that systemd sets on delegation. */
static bool is_delegated(struct arena *arena, const char *group, const char *own)
{
    struct stat status;
    if (access(path_join(arena, group, "cgroup.procs"), W_OK) < 0 || stat(group, &status) < 0)
        return false;
    if (geteuid() != 0)
        return status.st_uid == geteuid();
    return getxattr(group, "trusted.delegate", NULL, 0) > 0 ||
           getxattr(group, "user.delegate", NULL, 0) > 0 || text_equal(own, TOP);
}

/* A group that has processes cannot enable controllers for its children. If sbx is its only
 * process, sbx can move into a leaf first. */
static bool can_enable_memory(struct arena *arena, const char *group, bool may_enable,
                              struct cgroup_place *place)
{
    *place = (struct cgroup_place){group, controllers_in(arena, group, "cgroup.subtree_control"),
                                   false, false};
    place->enabled = place->controllers & CONTROL_MEMORY;
    if (place->enabled)
        return true;
    strings members = words_of(arena, group, "cgroup.procs");
    place->occupied = members.count == 1 && strtol(members.items[0], NULL, 10) == getpid();
    if (place->occupied || (may_enable && members.count == 0))
        place->controllers = controllers_in(arena, group, "cgroup.controllers");
    return place->controllers & CONTROL_MEMORY;
}

static bool has_limit(struct arena *arena, const char *group, const char *file)
{
    strings words = words_of(arena, group, file);
    return words.count > 0 && !text_equal(words.items[0], "max");
}

/* Whether going above this group would take a run out of its limits. pids.max does not count, since
 * systemd sets it on every unit. */
static bool is_boundary(struct arena *arena, const char *group)
{
    return text_equal(group, TOP) || has_limit(arena, group, "memory.max") ||
           has_limit(arena, group, "memory.high") || has_limit(arena, group, "cpu.max");
}

/* NULL if this process is in no cgroup v2 group beneath TOP. */
static const char *own_group(struct arena *arena)
{
    char text[PATH_MAX] = "\n";
    const char *line = NULL;
    if (!is_cgroup2(TOP) ||
        !io_read_small(AT_FDCWD, "/proc/self/cgroup", text + 1, sizeof text - 1) ||
        !(line = strstr(text, "\n0::/")) || strstr(line, "/.."))
        return NULL;
    line += strlen("\n0::/");
    return path_join(arena, TOP, text_slice(arena, line, strcspn(line, "\n")));
}

static bool check_named(struct arena *arena, const char *named, struct cgroup_place *place,
                        struct error *error)
{
    if (!is_cgroup2(named) || access(named, W_OK) < 0)
        return fail(error, "%s is not a cgroup v2 directory that you may write to", named);
    /* The kernel's condition for moving a process between two groups. */
    const char *common = path_within(named, TOP) ? own_group(arena) : NULL;
    while (common && !path_within(named, common))
        common = path_parent(arena, common);
    if (common && access(path_join(arena, common, "cgroup.procs"), W_OK) < 0)
        return fail(error,
                    "a process cannot move from sbx's own cgroup to %s, because you may not write "
                    "to cgroup.procs in their common ancestor %s; start sbx inside the delegated "
                    "subtree",
                    named, common);
    return can_enable_memory(arena, named, true, place) ||
           fail(error,
                "%s cannot give its children the memory controller; it must be delegated that, and "
                "hold no processes itself",
                named);
}

/* The user owns every unit of a user's service manager, which sets no xattr on the delegated ones.
 * systemd enables no controller beneath a unit, so ask it only if none is enabled. */
static bool is_managed_by_user_manager(struct arena *arena, const char *group,
                                       const struct cgroup_place *place)
{
    return !place->enabled && is_systemd_unit(group) && strstr(group, "/user@") &&
           !systemd_own_unit_is_delegated(arena, text_ends(group, ".scope"));
}

/* The groups above sbx's own unit are systemd's, whoever owns their files. */
static bool find_delegated(struct arena *arena, const char *own, struct cgroup_place *place)
{
    for (const char *group = own;; group = path_parent(arena, group)) {
        if (is_delegated(arena, group, own) && can_enable_memory(arena, group, false, place))
            return !is_managed_by_user_manager(arena, group, place);
        if (is_systemd_unit(group) || is_boundary(arena, group))
            return false;
    }
}

static bool ask_for_scope(struct arena *arena, const char *own, struct cgroup_place *place,
                          struct error *error)
{
    uid_t uid = geteuid();
    const char *slice =
        uid == 0 ? TOP "/system.slice"
                 : text_format(arena, TOP "/user.slice/user-%u.slice/user@%u.service/app.slice",
                               uid, uid);
    const char *limited = own;
    while (!is_boundary(arena, limited) && !has_limit(arena, limited, "memory.swap.max") &&
           !has_limit(arena, limited, "cpuset.cpus") && !has_limit(arena, limited, "io.max"))
        limited = path_parent(arena, limited);
    if (!path_within(slice, limited))
        return fail(error,
                    "a new scope would be outside the limits of %s; set Delegate=yes on that unit",
                    limited);
    struct error cause = {0};
    if (!systemd_enter_scope(arena, &cause))
        return fail(error,
                    "systemd gave no delegated scope (%.*s); log in so that a user manager runs, "
                    "or " HOW_TO_DELEGATE,
                    (int)strcspn(cause.text, "\n"), cause.text);
    return ((own = own_group(arena)) && can_enable_memory(arena, own, false, place)) ||
           fail(error, "systemd's scope lacks the memory controller; add it to Delegate= in "
                       "user@.service");
}

bool machine_find_cgroup(struct arena *arena, const char *named, bool ask_systemd,
                         struct cgroup_place *place, struct error *error)
{
    if (named)
        return check_named(arena, named, place, error);
    const char *own = own_group(arena);
    if (!own)
        return fail(error, TOP " is not cgroup v2; boot with systemd.unified_cgroup_hierarchy=1, "
                               "then " HOW_TO_DELEGATE);
    if (find_delegated(arena, own, place))
        return true;
    /* The test of sd_booted(3). */
    if (ask_systemd && access("/run/systemd/system", F_OK) == 0)
        return ask_for_scope(arena, own, place, error);
    return fail(
        error,
        "no cgroup with the memory controller is delegated to this process; " HOW_TO_DELEGATE);
}
