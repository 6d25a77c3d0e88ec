/* Capability sets and user-namespace id maps; see caps_and_id_maps.h. */
#include "base/caps_and_id_maps.h"

#include "base/io.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

bool capabilities_get(struct capabilities *sets)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct words[2] = {0};
    long result = syscall(SYS_capget, &header, words);
    *sets = (struct capabilities){words[0].effective | (uint64_t)words[1].effective << 32,
                                  words[0].permitted | (uint64_t)words[1].permitted << 32,
                                  words[0].inheritable | (uint64_t)words[1].inheritable << 32};
    return result == 0;
}

bool capabilities_set(struct capabilities sets)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct words[2];
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = (struct __user_cap_data_struct){(uint32_t)(sets.effective >> 32 * i),
                                                   (uint32_t)(sets.permitted >> 32 * i),
                                                   (uint32_t)(sets.inheritable >> 32 * i)};
    return syscall(SYS_capset, &header, words) == 0;
}

static bool write_proc(pid_t pid, const char *name, const char *text)
{
    char path[64];
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    else
        snprintf(path, sizeof path, "/proc/self/%s", name);
    return io_write_small(AT_FDCWD, path, text);
}

bool userns_write_maps(pid_t pid, const char *uid_map, const char *gid_map)
{
    return (pid || write_proc(pid, "setgroups", "deny")) && write_proc(pid, "uid_map", uid_map) &&
           write_proc(pid, "gid_map", gid_map);
}

bool userns_map_ids(pid_t pid, uid_t uid, uid_t outer_uid, gid_t gid, gid_t outer_gid)
{
    char users[32];
    char groups[32];
    snprintf(users, sizeof users, "%u %u 1", uid, outer_uid);
    snprintf(groups, sizeof groups, "%u %u 1", gid, outer_gid);
    return userns_write_maps(pid, users, groups);
}

bool userns_enter(void)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    return unshare(CLONE_NEWUSER) == 0 && userns_map_ids(0, uid, uid, gid, gid);
}
