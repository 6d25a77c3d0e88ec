/* Confines the gateway on Linux; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"
#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

/* Root may lack the right to change its ids (EPERM), or its user namespace may map no other ids
 * (EINVAL). It then keeps its ids, but still drops its capabilities. */
static bool succeeded_or_unavailable(int result)
{
    return result == 0 || errno == EPERM || errno == EINVAL;
}

static bool drop_privilege(void)
{
    if (geteuid() == 0 && !(succeeded_or_unavailable(setgroups(0, NULL)) &&
                            succeeded_or_unavailable(setresgid(NOBODY, NOBODY, NOBODY)) &&
                            succeeded_or_unavailable(setresuid(NOBODY, NOBODY, NOBODY))))
        return false;
    /* Changing ids resets PR_SET_DUMPABLE and PR_SET_PDEATHSIG, so set them afterwards. If the
     * supervisor has already died, the gateway sees end-of-file on its channel. */
    return capabilities_set((struct capabilities){0}) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0;
}

/* What the resolver reads: its configuration files, the usual targets of their symbolic links, and
 * its modules. Directories are listed too, because the host replaces these files by rename, and a
 * Landlock rule on a file covers only the old inode. */
static const char *const readable[] = {"/etc",
                                       "/etc/hosts",
                                       "/etc/resolv.conf",
                                       "/etc/nsswitch.conf",
                                       "/run/resolvconf",
                                       "/run/NetworkManager",
                                       "/run/systemd/resolve",
                                       "/usr",
                                       "/lib",
                                       "/lib64",
                                       "/nix/store"};

static bool restrict_files(void)
{
    /* Handle every access right of Landlock ABI 1. The rights added later control system calls that
     * the seccomp filter denies anyway. */
    AUTO_CLOSE int ruleset = landlock_new_ruleset(FS_REFER - 1, 0);
    if (ruleset < 0)
        return errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM;
    for (size_t i = 0; i < COUNT(readable); i++) {
        AUTO_CLOSE int fd = open(readable[i], O_PATH | O_CLOEXEC);
        if (fd >= 0 && !landlock_allow(ruleset, fd, FS_READ_FILE))
            return false;
    }
    return landlock_enforce(ruleset);
}

/* Listed by name, because not every architecture has all of these calls. */
static const char always_allowed[] =
    /* sockets */
    "accept accept4 connect getpeername getsockname getsockopt setsockopt shutdown recv recvfrom "
    "recvmsg send sendto sendmsg sendmmsg poll ppoll ppoll_time64 pipe2 splice "
    /* open descriptors, and the resolver's files */
    "read readv pread64 write writev lseek _llseek close fstat fstat64 stat stat64 "
    "newfstatat fstatat64 statx "
    /* memory and threads */
    "brk mmap mmap2 mprotect mremap munmap madvise futex futex_time64 rseq set_robust_list "
    "sched_getaffinity sched_yield rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack "
    "restart_syscall exit exit_group "
    /* time, ids, randomness and uname */
    "clock_gettime clock_gettime64 gettimeofday getpid gettid getrandom uname";

#ifdef SYS_fcntl64
#define FCNTL SCMP_SYS(fcntl64)
#else
#define FCNTL SCMP_SYS(fcntl)
#endif

/* System calls that are allowed only if (argument & mask) == value. */
static const struct {
    int call;
    unsigned argument;
    scmp_datum_t mask;
    scmp_datum_t value;
} conditionally_allowed[] = {
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
    {SCMP_SYS(open), 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
    {SCMP_SYS(ioctl), 1, UINT32_MAX, FIONREAD},
    /* F_SETOWN is left out, because it can send signals to other processes. */
    {FCNTL, 1, UINT32_MAX, F_GETFL},
    {FCNTL, 1, UINT32_MAX, F_SETFL},
    {FCNTL, 1, UINT32_MAX, F_SETFD},
    {FCNTL, 1, UINT32_MAX, F_SETPIPE_SZ},
    /* No AF_UNIX: when the resolver cannot reach a local daemon, it falls back to files and DNS. */
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET},
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET6},
};

/* Returns 0 or a negated errno, as libseccomp does. */
static int load_filter(scmp_filter_ctx filter)
{
    AUTO_ARENA struct arena arena = {0};
    int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    strings names = text_split(&arena, always_allowed, " ");
    for (size_t i = 0; result == 0 && i < names.count; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
                                  seccomp_syscall_resolve_name(names.items[i]), 0);
    for (size_t i = 0; result == 0 && i < COUNT(conditionally_allowed); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, conditionally_allowed[i].call, 1,
                                  SCMP_CMP(conditionally_allowed[i].argument, SCMP_CMP_MASKED_EQ,
                                           conditionally_allowed[i].mask,
                                           conditionally_allowed[i].value));
    return result == 0 ? seccomp_load(filter) : result;
}

static bool restrict_syscalls(void)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) < 0)
        return errno == EINVAL; /* the kernel has no seccomp */
    /* ENOSYS makes the C library fall back to older calls, such as from clone3 to clone. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int result = filter ? load_filter(filter) : -ENOMEM;
    seccomp_release(filter);
    errno = -result;
    return result == 0;
}

bool gateway_confine(struct error *error)
{
    if (!drop_privilege())
        return fail_errno(error, "the network gateway cannot drop its privileges");
    if (!restrict_files())
        return fail_errno(error, "the network gateway cannot confine itself with Landlock");
    return restrict_syscalls() ||
           fail_errno(error, "the network gateway cannot confine itself with seccomp");
}
