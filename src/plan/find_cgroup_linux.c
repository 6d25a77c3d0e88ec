/* Finds a delegated cgroup v2 directory; see machine.h. Runs in the supervisor, and only reads. */
#include "plan/machine.h"

#include "base/io.h"
#include "base/path.h"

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

/* A cgroup with processes cannot enable controllers for its children, so it is usable only if they
 * are enabled already, it is empty, or sbx is its only process and can move to a leaf. */
static bool consider(struct arena *arena, const char *group, bool may_enable,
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

bool machine_find_cgroup(struct arena *arena, const char *named, struct cgroup_place *place,
                         struct error *error)
{
    if (named && (!is_cgroup2(named) || access(named, W_OK) < 0))
        return fail(error, "%s is not a cgroup v2 directory that you may write to", named);
    if (named)
        return consider(arena, named, true, place) ||
               fail(error,
                    "%s cannot give its children the memory controller; it must be delegated "
                    "that, and hold no processes itself",
                    named);

    char text[PATH_MAX] = "\n";
    const char *line = NULL;
    if (!is_cgroup2(TOP) ||
        !io_read_small(AT_FDCWD, "/proc/self/cgroup", text + 1, sizeof text - 1) ||
        !(line = strstr(text, "\n0::/")) || strstr(line, "/.."))
        return fail(error, TOP " is not cgroup v2; boot with systemd.unified_cgroup_hierarchy=1, "
                               "then " HOW_TO_DELEGATE);
    line += strlen("\n0::/");
    const char *own = path_join(arena, TOP, text_slice(arena, line, strcspn(line, "\n")));

    /* Stop at a cgroup that has limits, or the run would escape them. Ignore pids.max, because
     * systemd sets it on every unit. */
    for (const char *group = own; path_within(group, TOP); group = path_parent(arena, group)) {
        if (is_delegated(arena, group, own) && consider(arena, group, false, place))
            return true;
        if (has_limit(arena, group, "memory.max") || has_limit(arena, group, "memory.high") ||
            has_limit(arena, group, "cpu.max"))
            break;
    }
    return fail(
        error,
        "no cgroup with the memory controller is delegated to this process; " HOW_TO_DELEGATE);
}
