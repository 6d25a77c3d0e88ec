/* The spec's Landlock rules; see confine.h. Init builds the ruleset, and the command's process
 * applies it. */
#include "base/landlock.h"

#include "base/io.h"
#include "base/path.h"
#include "sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>

/* The kernel's bits for those of `rights` that the spec restricts and the kernel knows. */
static uint64_t access_bits(const struct spec_options *options, unsigned rights)
{
    int abi = options->landlock_abi;
    uint64_t writing = FS_WRITE_FILE | FS_REMOVE_AND_MAKE | (abi >= 2 ? FS_REFER : 0) |
                       (abi >= 3 ? FS_TRUNCATE : 0);
    rights &= options->handled_rights;
    return (rights & RIGHT_READ ? FS_READ_FILE : 0) | (rights & RIGHT_LIST ? FS_READ_DIR : 0) |
           (rights & RIGHT_WRITE ? writing : 0) | (rights & RIGHT_EXECUTE ? FS_EXECUTE : 0) |
           (rights & RIGHT_CONNECT && abi >= 9 ? FS_RESOLVE_UNIX : 0);
}

/* A path that init cannot reach is skipped, since leaving a rule out only takes access away. */
static bool allow_path(const struct spec_options *options, int ruleset,
                       const struct landlock_rule *rule)
{
    AUTO_CLOSE int fd = path_open(AT_FDCWD, rule->path, O_PATH, 0);
    return fd < 0 ? errno == ENOENT || errno == EACCES || errno == ENOTDIR
                  : landlock_allow(ruleset, fd, access_bits(options, rule->rights));
}

/* Lets the command open /dev/stdout and the like, with the access that the descriptor has. */
static bool allow_reopening(const struct spec_options *options, int ruleset, int fd)
{
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    unsigned rights = (mode != O_WRONLY ? RIGHT_READ : 0U) | (mode != O_RDONLY ? RIGHT_WRITE : 0U);
    return landlock_allow(ruleset, fd, access_bits(options, rights));
}

bool confine_build_ruleset(const struct spec *spec, const struct fd_map *fd_map, int *ruleset,
                           struct error *error)
{
    const struct spec_options *options = &spec->options;
    uint64_t handled = access_bits(options, options->handled_rights);
    uint64_t scoped = options->landlock_abi >= 6 ? SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL : 0;
    uint64_t network = options->handled_rights & RIGHT_TCP ? NET_BIND_AND_CONNECT_TCP : 0;
    if (options->landlock_abi == 0 || (!handled && !scoped))
        return true;
    if ((*ruleset = landlock_new_network_ruleset(handled, network, scoped)) < 0)
        return fail_errno(error, "cannot make a Landlock ruleset");
    vec_each (rule, &spec->landlock_rules)
        if (!allow_path(options, *ruleset, rule))
            return fail_errno(error, "cannot add the Landlock rule for %s", rule->path);
    vec_each (mapped, &fd_map->fds)
        if (!allow_reopening(options, *ruleset, mapped->fd))
            return fail_errno(error, "cannot add the Landlock rule for descriptor %d",
                              mapped->number);
    return true;
}

bool confine_allow_writing(const struct spec_options *options, int ruleset, int directory)
{
    return ruleset < 0 || landlock_allow(ruleset, directory, access_bits(options, RIGHT_WRITE));
}

bool confine_apply_ruleset(int ruleset)
{
    return ruleset < 0 || landlock_enforce(ruleset);
}
