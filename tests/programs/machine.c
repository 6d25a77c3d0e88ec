/* machine KIND COMMAND...: runs a command as on a machine that lacks something. It only takes
 * away, and only from the command.
 *
 *   docker        a filter refuses namespaces and mounts; root keeps a container's capabilities
 *   powerless     namespaces can be made, but the calls that need a capability in them fail
 *   masked        a file of /proc is covered, in a mount namespace of the command's own
 *   ubuntu        powerless, and /proc/sys/kernel is covered with a mock of AppArmor's switch
 *   bwrap-only    fsopen and PR_CAPBSET_DROP fail, as under Ubuntu's bwrap-userns-restrict profile
 *   no-call=N     system call number N fails with EPERM
 *   old-mounts    the mount calls of Linux 5.2 and later fail
 *   no-landlock   the Landlock calls fail
 *   no-affinity   setting a process's processors kills the caller
 *   no-nftables   a NETLINK_NETFILTER socket cannot be made, as on a kernel built without it
 *   no-ptrace     ptrace fails */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))
#define REFUSE(name, code) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), ANSWER(code)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define PRIVILEGED_CALLS                                                                           \
    REFUSE(mount, EPERM), REFUSE(umount2, EPERM), REFUSE(pivot_root, EPERM),                       \
        REFUSE(fsopen, EPERM), REFUSE(fsmount, EPERM), REFUSE(open_tree, EPERM),                   \
        REFUSE(move_mount, EPERM), REFUSE(mount_setattr, EPERM), REFUSE(sethostname, EPERM)
#define INSTALL(filter) install(filter, sizeof(filter) / sizeof *(filter))

enum {
    NAMESPACES = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC |
                 CLONE_NEWUTS | CLONE_NEWCGROUP
};

static const struct sock_filter docker[] = {
    LOAD(nr),
    PRIVILEGED_CALLS,
    REFUSE(fsconfig, EPERM),
    REFUSE(unshare, EPERM),
    REFUSE(setns, EPERM),
    REFUSE(keyctl, EPERM),
    REFUSE(bpf, EPERM),
    REFUSE(pidfd_getfd, EPERM),
    REFUSE(kcmp, EPERM),
    REFUSE(io_uring_setup, EPERM),
    REFUSE(clone3, ENOSYS),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
    LOAD(args[0]),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, NAMESPACES, 0, 1),
    ANSWER(EPERM),
    ALLOW,
};
static const struct sock_filter powerless[] = {LOAD(nr), PRIVILEGED_CALLS, ALLOW};
static const struct sock_filter bwrap_only[] = {
    LOAD(nr),
    REFUSE(fsopen, EPERM),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 3),
    LOAD(args[0]),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_CAPBSET_DROP, 0, 1),
    ANSWER(EPERM),
    ALLOW,
};
static const struct sock_filter old_mounts[] = {LOAD(nr), REFUSE(fsopen, ENOSYS),
                                                REFUSE(open_tree, ENOSYS), ALLOW};
static const struct sock_filter no_landlock[] = {LOAD(nr), REFUSE(landlock_create_ruleset, ENOSYS),
                                                 ALLOW};
static const struct sock_filter no_affinity[] = {
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), ALLOW};
static const struct sock_filter no_nftables[] = {
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 5),
    LOAD(args[0]),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_NETLINK, 0, 3),
    LOAD(args[2]),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NETLINK_NETFILTER, 0, 1),
    ANSWER(EPROTONOSUPPORT),
    ALLOW,
};
static const struct sock_filter no_ptrace[] = {LOAD(nr), REFUSE(ptrace, EPERM), ALLOW};

/* A container's root has a filter without no_new_privs. */
static bool install(const struct sock_filter *code, unsigned short length)
{
    struct sock_fprog program = {length, (struct sock_filter *)code};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 ||
           (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static bool bound_capabilities(void)
{
    const unsigned long long kept = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER |
                                    1 << CAP_FSETID | 1 << CAP_KILL | 1 << CAP_SETGID |
                                    1 << CAP_SETUID | 1 << CAP_SETPCAP | 1 << CAP_NET_BIND_SERVICE |
                                    1 << CAP_NET_RAW | 1 << CAP_SYS_CHROOT | 1 << CAP_MKNOD |
                                    1 << CAP_AUDIT_WRITE | 1ULL << CAP_SETFCAP;
    for (unsigned bit = 0; geteuid() == 0 && bit < 64; bit++)
        if (!(kept >> bit & 1) && prctl(PR_CAPBSET_READ, bit, 0, 0, 0) == 1 &&
            prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) < 0)
            return false;
    return true;
}

static bool put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    return fd >= 0 && write(fd, text, strlen(text)) > 0 && close(fd) == 0;
}

static bool own_mounts(void)
{
    char users[32];
    char groups[32];
    snprintf(users, sizeof users, "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", getegid(), getegid());
    return (unshare(CLONE_NEWNS) == 0 ||
            (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && put("/proc/self/setgroups", "deny") &&
             put("/proc/self/uid_map", users) && put("/proc/self/gid_map", groups))) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static bool refuse_call(unsigned number)
{
    const struct sock_filter filter[] = {
        LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), ANSWER(EPERM), ALLOW};
    return INSTALL(filter);
}

static bool become(const char *kind)
{
    if (strncmp(kind, "no-call=", strlen("no-call=")) == 0)
        return refuse_call((unsigned)strtoul(kind + strlen("no-call="), NULL, 10));
    if (strcmp(kind, "bwrap-only") == 0)
        return INSTALL(bwrap_only);
    if (strcmp(kind, "docker") == 0)
        return INSTALL(docker) && bound_capabilities();
    if (strcmp(kind, "powerless") == 0)
        return INSTALL(powerless);
    if (strcmp(kind, "masked") == 0)
        return own_mounts() && mount("/dev/null", "/proc/version", NULL, MS_BIND, NULL) == 0;
    if (strcmp(kind, "ubuntu") == 0)
        return own_mounts() && mount("mock", "/proc/sys/kernel", "tmpfs", 0, NULL) == 0 &&
               put("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n") &&
               INSTALL(powerless);
    if (strcmp(kind, "old-mounts") == 0)
        return INSTALL(old_mounts);
    if (strcmp(kind, "no-landlock") == 0)
        return INSTALL(no_landlock);
    if (strcmp(kind, "no-affinity") == 0)
        return INSTALL(no_affinity);
    if (strcmp(kind, "no-nftables") == 0)
        return INSTALL(no_nftables);
    errno = EINVAL;
    return strcmp(kind, "no-ptrace") == 0 && INSTALL(no_ptrace);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 99;
    if (become(argv[1]))
        execvp(argv[2], argv + 2);
    perror(argv[1]);
    return 99;
}
