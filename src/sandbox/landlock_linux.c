/* The Landlock rules of a task; see confine.h. Built in init and, with `late_files`, in the
 * supervisor; applied in the command's process. */
#include "sandbox/confine.h"

#include "base/io.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From linux/landlock.h, whose installed copy may be older than the running kernel. */
enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_REMOVE_AND_MAKE = 0x1ff << 4,
    FS_REFER = 1 << 13,        /* ABI 2 */
    FS_TRUNCATE = 1 << 14,     /* ABI 3 */
    FS_RESOLVE_UNIX = 1 << 16, /* ABI 9 */
    FS_OF_DIRECTORIES = FS_READ_DIR | FS_REMOVE_AND_MAKE | FS_REFER,
    SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0, /* ABI 6 */
    SCOPE_SIGNAL = 1 << 1,               /* ABI 6 */
    CREATE_RULESET_VERSION = 1,
    RULE_PATH_BENEATH = 1,
};

struct ruleset_attr {
    uint64_t handled_access_fs;
    uint64_t handled_access_net;
    uint64_t scoped;
};

struct __attribute__((packed)) path_beneath_attr {
    uint64_t allowed_access;
    int32_t parent_fd;
};

int confine_landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, CREATE_RULESET_VERSION);
    return abi < 0 ? 0 : (int)abi;
}

static uint64_t kernel_rights(const struct spec_options *options, unsigned rights)
{
    int abi = options->landlock_abi;
    uint64_t writing = FS_WRITE_FILE | FS_REMOVE_AND_MAKE | (abi >= 2 ? FS_REFER : 0) |
                       (abi >= 3 ? FS_TRUNCATE : 0);
    rights &= options->handled_rights;
    return (rights & RIGHT_READ ? FS_READ_FILE : 0) | (rights & RIGHT_LIST ? FS_READ_DIR : 0) |
           (rights & RIGHT_WRITE ? writing : 0) | (rights & RIGHT_EXECUTE ? FS_EXECUTE : 0) |
           (rights & RIGHT_CONNECT && abi >= 9 ? FS_RESOLVE_UNIX : 0);
}

static bool add_rule(int ruleset, int fd, uint64_t access)
{
    struct path_beneath_attr rule = {access, fd};
    /* EBADFD is for pipes, sockets and the like, which Landlock leaves alone. */
    return access == 0 ||
           syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0 ||
           errno == EBADFD;
}

/* The kernel answers EINVAL to a directory's rights on any other file. */
static bool allow(const struct spec_options *options, int ruleset, int fd, unsigned rights)
{
    uint64_t access = kernel_rights(options, rights);
    return add_rule(ruleset, fd, access) ||
           (errno == EINVAL && (access & FS_OF_DIRECTORIES) &&
            add_rule(ruleset, fd, access & ~(uint64_t)FS_OF_DIRECTORIES));
}

static bool allow_grants(const struct spec *spec, size_t first, int ruleset, struct error *error)
{
    for (size_t i = first; i < spec->landlock_rules.count; i++) {
        const struct landlock_rule *grant = &spec->landlock_rules.items[i];
        /* What cannot be reached needs no grant, and leaving one out only takes access away. */
        AUTO_CLOSE int fd = path_open(AT_FDCWD, grant->path, O_PATH, 0);
        if (fd < 0 ? errno != ENOENT && errno != EACCES && errno != ENOTDIR
                   : !allow(&spec->options, ruleset, fd, grant->rights))
            return fail_errno(error, "cannot add the Landlock rule for %s", grant->path);
    }
    return true;
}

/* So that /dev/stdout and its kind can be opened again, for what the descriptor already allows. */
static bool allow_reopening(const struct spec_options *options, int ruleset, int fd)
{
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    return allow(options, ruleset, fd,
                 (mode != O_WRONLY ? RIGHT_READ : 0U) | (mode != O_RDONLY ? RIGHT_WRITE : 0U));
}

/* `*ruleset` stays as it is if there is nothing to restrict. */
static bool make_ruleset(const struct spec_options *options, int *ruleset, struct error *error)
{
    struct ruleset_attr attributes = {
        .handled_access_fs = kernel_rights(options, options->handled_rights),
        .scoped = options->landlock_abi >= 6 ? SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL : 0};
    if (options->landlock_abi == 0 || (!attributes.handled_access_fs && !attributes.scoped))
        return true;
    *ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    return *ruleset >= 0 || fail_errno(error, "cannot make a Landlock ruleset");
}

bool confine_share(struct spec *spec, int *ready, struct error *error)
{
    int ends[2] = {-1, -1};
    bool made = io_pipe(ends) || fail_errno(error, "cannot make a pipe");
    spec->late.ruleset = -1;
    spec->late.ready = ends[0];
    *ready = ends[1];
    return made && make_ruleset(&spec->options, &spec->late.ruleset, error);
}

bool confine_fill_shared(const struct spec *spec, size_t first, int ready, struct error *error)
{
    return allow_grants(spec, first, spec->late.ruleset, error) &&
           (io_write_all(ready, "go", 2) ||
            fail_errno(error, "cannot reach the command's process"));
}

bool confine_prepare(const struct spec *spec, const struct fd_map *fd_map, int *ruleset,
                     struct error *error)
{
    const struct spec_options *options = &spec->options;
    if (options->late_files)
        *ruleset = spec->late.ruleset;
    else if (!make_ruleset(options, ruleset, error))
        return false;
    if (*ruleset < 0)
        return true;
    if (!allow_grants(spec, 0, *ruleset, error))
        return false;
    vec_each (passed, &fd_map->fds)
        if (!allow_reopening(options, *ruleset, passed->fd))
            return fail_errno(error, "cannot add the Landlock rule for descriptor %d",
                              passed->number);
    return true;
}

bool confine_allow_writing(const struct spec *spec, int ruleset, int directory, struct error *error)
{
    return ruleset < 0 || allow(&spec->options, ruleset, directory, RIGHT_WRITE) ||
           fail_errno(error, "cannot add the Landlock rule for a directory");
}

bool confine_files(int ruleset, struct error *error)
{
    return ruleset < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
           fail_errno(error, "cannot apply the Landlock rules");
}
