/* The built-in profiles and the guards, as rules; see profile.h. */
#include "seccomp/profile.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* System calls that ordinary programs do not need, and that no namespace confines. */
static const char denied_always[] =
    "acct add_key bpf delete_module fanotify_init finit_module init_module ioperm iopl kexec_load "
    "kexec_file_load keyctl lookup_dcookie modify_ldt open_by_handle_at perf_event_open quotactl "
    "quotactl_fd reboot request_key swapoff swapon syslog uselib userfaultfd";

/* io_uring operations bypass seccomp. */
static const char io_uring_calls[] = "io_uring_enter io_uring_register io_uring_setup";

static const char mount_calls[] = "fsconfig fsmount fsopen fspick mount mount_setattr move_mount "
                                  "open_tree pivot_root setns umount2";

static const char needed_to_nest[] = "chroot sethostname unshare";

/* All that `strict` allows: what compilers and language runtimes use. Left out on purpose are calls
 * that use up a quota which runs share (inotify_init, io_setup), hold memory that the watchdog
 * cannot see (msgsnd, vmsplice), or can take precedence over other runs (ioprio_set, and
 * sched_setattr, whose policy is in memory). */
static const char allowed_by_strict[] =
    /* files */
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync "
    "fgetxattr flistxattr flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 "
    "getxattr ioctl lchown lgetxattr link linkat listxattr llistxattr lseek lstat memfd_create "
    "mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 "
    "pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv rename renameat renameat2 "
    "rmdir sendfile splice stat statfs statx symlink symlinkat tee truncate umask unlink unlinkat "
    "utime utimensat utimes write writev "
    /* memory */
    "brk get_mempolicy madvise membarrier mincore mlock mmap mprotect mremap msync munlock munmap "
    "riscv_flush_icache semctl semget semop semtimedop shmat shmctl shmdt shmget "
    /* processes */
    "arch_prctl capget capset clone execve execveat exit exit_group fork futex get_robust_list "
    "getcpu getegid geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom "
    "getresgid getresuid getrlimit getrusage getsid gettid getuid landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self pidfd_open prctl prlimit64 rseq "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_setaffinity sched_yield seccomp set_robust_list set_tid_address "
    "setgid setpgid setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo times "
    "uname vfork wait4 waitid "
    /* the caller's own settings; see also refuse_unfair_scheduling */
    "ioprio_get mbind mlock2 mlockall munlockall personality pkey_alloc pkey_free pkey_mprotect "
    "sched_rr_get_interval sched_setparam sched_setscheduler set_mempolicy setfsgid setfsuid "
    "setpriority "
    /* signals, time and waiting */
    "alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl "
    "epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 getitimer gettimeofday kill nanosleep "
    "pause pidfd_send_signal poll ppoll pselect6 restart_syscall rt_sigaction rt_sigpending "
    "rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo "
    "select setitimer sigaltstack signalfd signalfd4 tgkill time timer_create timer_delete "
    "timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime "
    "tkill "
    /* sockets, which reach only what `network` gives */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown socket socketpair";

/* The kernel drops the high half of an int argument, so a comparison must drop it too. */
#define IS(arg, value) ((struct scmp_arg_cmp){arg, SCMP_CMP_MASKED_EQ, UINT32_MAX, value})
#define BITS(arg, mask, value) ((struct scmp_arg_cmp){arg, SCMP_CMP_MASKED_EQ, mask, value})
#define HAS(arg, bit) BITS(arg, bit, bit)
#define IS_NOT(arg, value) ((struct scmp_arg_cmp){arg, SCMP_CMP_NE, value, 0})
#define ABOVE(arg, value) ((struct scmp_arg_cmp){arg, SCMP_CMP_GT, value, 0})

struct builder {
    struct arena *arena;
    struct profile profile;
};

#define answer_if(builder, name, code, ...)                                                        \
    vec_push((builder)->arena, &(builder)->profile.rules,                                          \
             (struct syscall_rule){name,                                                           \
                                   SCMP_ACT_ERRNO(code),                                           \
                                   COUNT(((struct scmp_arg_cmp[]){__VA_ARGS__})),                  \
                                   {__VA_ARGS__}})
#define refuse_if(builder, name, ...) answer_if(builder, name, EPERM, __VA_ARGS__)

static void answer(struct builder *b, const char *names, unsigned code)
{
    strings list = text_split(b->arena, names, " ");
    vec_each (name, &list)
        vec_push(b->arena, &b->profile.rules,
                 (struct syscall_rule){.name = *name, .action = SCMP_ACT_ERRNO(code)});
}

static struct builder begin(struct arena *arena)
{
    return (struct builder){arena, {.fallback = SCMP_ACT_ALLOW, .newest = LAST_REVIEWED_SYSCALL}};
}

static void refuse_user_namespaces(struct builder *b)
{
    refuse_if(b, "clone", HAS(0, CLONE_NEWUSER));
    refuse_if(b, "unshare", HAS(0, CLONE_NEWUSER));
}

static void refuse_rare_sockets(struct builder *b, unsigned last_family)
{
    refuse_if(b, "socket", ABOVE(0, last_family));
    refuse_if(b, "socketpair", IS_NOT(0, AF_UNIX));
    for (unsigned family = AF_INET + 1; family < last_family; family++)
        if (family != AF_INET6 && family != AF_NETLINK)
            refuse_if(b, "socket", IS(0, family));
}

/* A libseccomp allow list cannot express "ioctl, except...", so strict refuses by name each call
 * that is not on its list. */
static void refuse_unlisted(struct builder *b, uint32_t arch, bool nested)
{
    strings allowed =
        text_split(b->arena,
                   text_format(b->arena, "clone3 %s %s %s", allowed_by_strict,
                               nested ? mount_calls : "", nested ? needed_to_nest : ""),
                   " ");
    for (int number = 0; number <= LAST_REVIEWED_SYSCALL; number++) {
        const char *name = profile_syscall_name(b->arena, arch, number);
        /* cp -p and mv set a mode as an ACL first, and fall back only where there are none. */
        if (name && !strings_have(&allowed, name))
            answer(b, name, text_ends(name, "setxattr") ? ENOTSUP : EPERM);
    }
}

/* Of the policies, only SCHED_OTHER (0) and SCHED_BATCH (3) remain. A real-time policy or a
 * negative nice value, which the caller's rlimits may permit, would starve the watchdog and other
 * runs. On a busy machine, a SCHED_IDLE process is slow to release kernel locks and to die. */
static void refuse_unfair_scheduling(struct builder *b)
{
    refuse_if(b, "sched_setscheduler", BITS(1, 3, SCHED_FIFO));
    refuse_if(b, "sched_setscheduler", BITS(1, 3, SCHED_RR));
    refuse_if(b, "sched_setscheduler", HAS(1, 4));
    answer_if(b, "setpriority", EACCES, IS(0, PRIO_PROCESS), HAS(2, 1U << 31));
    /* A process group can have members outside the PID namespace. */
    refuse_if(b, "setpriority", IS(0, PRIO_PGRP));
    refuse_if(b, "setpriority", IS(0, PRIO_USER));
}

/* Each of these would hide a process or memory from the watchdog. */
static void refuse_hiding(struct builder *b, bool nested)
{
    refuse_if(b, "clone", HAS(0, CLONE_UNTRACED));
    refuse_if(b, "prctl", IS(0, PR_SET_THP_DISABLE));
    if (!nested)
        refuse_if(b, "prctl", IS(0, PR_SET_DUMPABLE));
    /* Nothing shows the size of a memfd that has been closed. Callers fall back to a tmpfs. */
    answer(b, "memfd_create", ENOSYS);
    /* Only the descriptor table of a process's first thread is read. */
    refuse_if(b, "clone", BITS(0, CLONE_THREAD | CLONE_FILES, CLONE_THREAD));
    answer_if(b, "close_range", ENOSYS, HAS(2, CLOSE_RANGE_UNSHARE));
    /* Each byte that is spliced into a socket can pin a page. Callers fall back to write. */
    answer(b, "splice", EINVAL);
    /* Buffers keep their default sizes. The kernel too caps a socket's without an error. */
    refuse_if(b, "fcntl", IS(1, F_SETPIPE_SZ), ABOVE(2, 64 << 10));
    answer_if(b, "setsockopt", 0, IS(1, SOL_SOCKET), IS(2, SO_SNDBUF));
    answer_if(b, "setsockopt", 0, IS(1, SOL_SOCKET), IS(2, SO_RCVBUF));
}

struct profile profile_built_in(struct arena *arena, uint32_t arch, enum filter_base base,
                                bool nested)
{
    struct builder b = begin(arena);
    if (base == FILTER_NONE)
        return (struct profile){.fallback = SCMP_ACT_ALLOW};

    answer(&b, "clone3", ENOSYS); /* its flags are in memory, where no filter sees them */
    refuse_if(&b, "ioctl", IS(1, TIOCSTI));
    refuse_if(&b, "ioctl", IS(1, TIOCLINUX));
    if (!nested)
        refuse_user_namespaces(&b);

    if (base == FILTER_DEFAULT) {
        answer(&b, denied_always, EPERM);
        answer(&b, io_uring_calls, EPERM);
        answer(&b, nested ? "" : mount_calls, EPERM);
        refuse_rare_sockets(&b, AF_PACKET);
    } else {
        refuse_unlisted(&b, arch, nested);
        refuse_rare_sockets(&b, AF_INET6);
        refuse_unfair_scheduling(&b);
        /* Space that is reserved past a file's end does not count against RLIMIT_FSIZE. */
        answer_if(&b, "fallocate", EOPNOTSUPP,
                  BITS(1, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE, FALLOC_FL_KEEP_SIZE));
        refuse_hiding(&b, nested);
    }
    return b.profile;
}

static void refuse_mode_bit(struct builder *b, unsigned bit)
{
    refuse_if(b, "chmod", HAS(1, bit));
    refuse_if(b, "fchmod", HAS(1, bit));
    refuse_if(b, "fchmodat", HAS(2, bit));
    refuse_if(b, "creat", HAS(1, bit));
    refuse_if(b, "mknod", HAS(1, bit));
    refuse_if(b, "mknodat", HAS(2, bit));
    const unsigned creating[] = {O_CREAT, O_TMPFILE & ~O_DIRECTORY};
    for (size_t i = 0; i < COUNT(creating); i++) {
        refuse_if(b, "open", HAS(1, creating[i]), HAS(2, bit));
        refuse_if(b, "openat", HAS(2, creating[i]), HAS(3, bit));
    }
}

/* The supervisor checks each connect(2). TCP Fast Open would connect without that call or long
 * after it, and a source route would lead to another address than the one that was checked. */
static void allow_only_tcp(struct builder *b)
{
    for (unsigned family = 0; family < AF_INET6; family++)
        if (family != AF_UNIX && family != AF_INET)
            refuse_if(b, "socket", IS(0, family));
    refuse_if(b, "socket", ABOVE(0, AF_INET6));
    for (unsigned type_bit = SOCK_STREAM << 1; type_bit <= 8; type_bit <<= 1) {
        refuse_if(b, "socket", IS(0, AF_INET), HAS(1, type_bit));
        refuse_if(b, "socket", IS(0, AF_INET6), HAS(1, type_bit));
    }
    /* EOPNOTSUPP is the answer of a kernel on which Fast Open is switched off. */
    answer_if(b, "sendto", EOPNOTSUPP, HAS(3, MSG_FASTOPEN));
    answer_if(b, "sendmsg", EOPNOTSUPP, HAS(2, MSG_FASTOPEN));
    answer_if(b, "sendmmsg", EOPNOTSUPP, HAS(3, MSG_FASTOPEN));
    answer_if(b, "setsockopt", EOPNOTSUPP, IS(1, IPPROTO_TCP), IS(2, TCP_FASTOPEN_CONNECT));
    refuse_if(b, "setsockopt", IS(1, IPPROTO_IP), IS(2, IP_OPTIONS));
    refuse_if(b, "setsockopt", IS(1, IPPROTO_IPV6), IS(2, IPV6_RTHDR));
    refuse_if(b, "setsockopt", IS(1, IPPROTO_IPV6), IS(2, IPV6_2292PKTOPTIONS));
}

static void refuse_sockets(struct builder *b, unsigned guards)
{
    if (guards & GUARD_TCP_ONLY)
        allow_only_tcp(b);
    if ((guards & GUARD_NETWORK) && (guards & GUARD_UNIX))
        answer(b, "socket", EPERM);
    else if (guards & GUARD_NETWORK)
        refuse_if(b, "socket", IS_NOT(0, AF_UNIX));
    else if (guards & GUARD_UNIX)
        refuse_if(b, "socket", IS(0, AF_UNIX));
    /* A datagram socket of a pair can still send to any address. SOCK_RAW is one too. */
    if (guards & GUARD_UNIX)
        refuse_if(b, "socketpair", BITS(1, 0xe, SOCK_DGRAM));
}

/* A filter cannot tell the id of the caller's thread, which pthread_setschedparam passes, from that
 * of another run. The call succeeds with no effect, since Mono prints a warning if it fails. */
static void ignore_scheduling_by_pid(struct builder *b)
{
    answer_if(b, "sched_setscheduler", 0, IS_NOT(0, 0));
    answer_if(b, "sched_setparam", 0, IS_NOT(0, 0));
    answer_if(b, "setpriority", 0, IS_NOT(1, 0));
}

struct profile profile_of_guards(struct arena *arena, unsigned guards)
{
    struct builder b = begin(arena);
    if (guards & ~(unsigned)(GUARD_AFFINITY | GUARD_NAMESPACES))
        answer(&b, io_uring_calls, EPERM);
    if (guards & (GUARD_SETUID | GUARD_TRUNCATE))
        answer(&b, "openat2", ENOSYS); /* its flags and mode are in memory */
    if (guards & GUARD_SETUID) {
        refuse_mode_bit(&b, S_ISUID);
        refuse_mode_bit(&b, S_ISGID);
    }
    if (guards & GUARD_XATTR)
        answer(&b, "setxattr lsetxattr fsetxattr", ENOTSUP);
    if (guards & GUARD_AFFINITY)
        answer(&b, "sched_setaffinity", 0); /* .NET does not start if the call fails */
    else if (guards & GUARD_SCHEDULING)
        answer_if(&b, "sched_setaffinity", 0, IS_NOT(0, 0));
    if (guards & GUARD_SCHEDULING)
        ignore_scheduling_by_pid(&b);
    if (guards & GUARD_NAMESPACES) {
        answer(&b, "clone3", ENOSYS);
        refuse_user_namespaces(&b);
    }
    if (guards & GUARD_HOST_OBJECTS) {
        answer(&b,
               "mq_open mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop "
               "shmat shmctl shmget",
               EPERM);
        refuse_if(&b, "prlimit64", IS_NOT(0, 0), IS_NOT(2, 0));
    }
    if (guards & GUARD_TRUNCATE) {
        answer(&b, "truncate", EPERM);
        for (unsigned access = O_RDONLY; access <= O_ACCMODE; access += O_ACCMODE) {
            refuse_if(&b, "open", BITS(1, O_TRUNC | O_ACCMODE, O_TRUNC | access));
            refuse_if(&b, "openat", BITS(2, O_TRUNC | O_ACCMODE, O_TRUNC | access));
        }
    }
    refuse_sockets(&b, guards);
    return b.profile;
}
