/* The Landlock system calls; see landlock.h. */
#include "base/landlock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CREATE_RULESET_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    DIRECTORY_ACCESS = FS_READ_DIR | FS_REMOVE_AND_MAKE | FS_REFER,
};

int landlock_abi_version(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, CREATE_RULESET_VERSION);
    return abi < 0 ? 0 : (int)abi;
}

int landlock_new_ruleset(uint64_t handled_access, uint64_t scoped)
{
    return landlock_new_network_ruleset(handled_access, 0, scoped);
}

int landlock_new_network_ruleset(uint64_t handled_access, uint64_t handled_network, uint64_t scoped)
{
    struct {
        uint64_t handled_access_fs;
        uint64_t handled_access_net;
        uint64_t scoped;
    } attributes = {handled_access, handled_network, scoped};
    return (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
}

bool landlock_allow(int ruleset, int fd, uint64_t access)
{
    struct __attribute__((packed)) {
        uint64_t allowed_access;
        int32_t parent_fd;
    } rule = {access, fd};
    if (access == 0 || syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0)
        return true;
    /* EINVAL: directory rights were asked for on another type of file. EBADFD: a pipe, a socket or
     * the like, which Landlock does not restrict. */
    if (errno == EINVAL && (access & DIRECTORY_ACCESS))
        return landlock_allow(ruleset, fd, access & ~(uint64_t)DIRECTORY_ACCESS);
    return errno == EBADFD;
}

bool landlock_enforce(int ruleset)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}
