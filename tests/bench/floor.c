/* usage: floor COMMAND [ARG...]
 * The least that a sandbox of sbx's shape can do: seven namespaces, a read-only root, /proc, /dev,
 * /tmp, a loopback, a pivot and an init. It has no policy and no filter, and is not safe. */
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void must(long result)
{
    if (result < 0) {
        perror("floor");
        _exit(EXIT_FAILURE);
    }
}

static void map_id(const char *file, unsigned id)
{
    int fd = open(file, O_WRONLY | O_CLOEXEC);
    must(dprintf(fd, "%u %u 1", id, id));
}

static void build_root(void)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    const unsigned long long read_only[4] = {1}; /* struct mount_attr */
    const unsigned recursive = 0x8000;
    must(mount("/", "/tmp", NULL, MS_BIND | MS_REC, NULL));
    must(syscall(SYS_mount_setattr, AT_FDCWD, "/tmp", recursive, read_only, sizeof read_only));
    must(chdir("/tmp"));
    must(mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL));
    must(mount("tmpfs", "tmp", "tmpfs", MS_NOSUID | MS_NODEV, NULL));
    must(mount("tmpfs", "dev", "tmpfs", MS_NOSUID, NULL));
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        must(mknod(devices[i] + 1, S_IFREG, 0));
        must(mount(devices[i], devices[i] + 1, NULL, MS_BIND, NULL));
    }
    must(syscall(SYS_pivot_root, ".", "."));
    must(umount2(".", MNT_DETACH));
}

static int wait_for(pid_t pid)
{
    int status = 0;
    must(waitpid(pid, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    uid_t uid = getuid();
    gid_t gid = getgid();
    long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                 CLONE_NEWCGROUP | CLONE_NEWNET;
    pid_t pid = argc > 1 ? (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL) : -1;
    must(pid);
    if (pid > 0)
        return wait_for(pid);

    must(write(open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC), "deny", strlen("deny")));
    map_id("/proc/self/uid_map", uid);
    map_id("/proc/self/gid_map", gid);
    build_root();
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    must(ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS, &loopback));
    must(pid = fork());
    if (pid == 0)
        must(execv(argv[1], argv + 1));
    _exit(wait_for(pid));
}
