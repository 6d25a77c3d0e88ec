/* try_call NAME: makes one system call and prints "ok" or the name of its errno. The arguments are
 * harmless or invalid, so a call that gets past a filter changes nothing outside this process. */
#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct call {
    const char *name;
    long number;
    long arguments[3];
} calls[] = {
    {"getppid", SYS_getppid, {0}},
    {"getpriority", SYS_getpriority, {0}},
    {"io_uring_setup", SYS_io_uring_setup, {0}},
    {"io_uring_enter", SYS_io_uring_enter, {-1}},
    {"mount", SYS_mount, {1, 1, 1}},
    {"umount2", SYS_umount2, {0, -1}},
    {"open_tree", SYS_open_tree, {-1, 0, -1}},
    {"mount_setattr", SYS_mount_setattr, {-1, 0, -1}},
    {"fsconfig", SYS_fsconfig, {-1}},
    {"keyctl", SYS_keyctl, {-1}},
    {"add_key", SYS_add_key, {0}},
    {"request_key", SYS_request_key, {0}},
    {"bpf", SYS_bpf, {-1}},
    {"ptrace", SYS_ptrace, {-1, -1}},
    {"vsock", SYS_socket, {AF_VSOCK, SOCK_STREAM, -1}},
    {"clone3", SYS_clone3, {0}},
    {"unshare_user", SYS_unshare, {CLONE_NEWUSER}},
    {"clone_user", SYS_clone, {CLONE_NEWUSER | CLONE_FS}}, /* a pair that the kernel rejects */
    {"tiocsti", SYS_ioctl, {-1, TIOCSTI}},
    {"tiocsti_high", SYS_ioctl, {-1, (long)(TIOCSTI | 1ULL << 32)}},
    {"tioclinux", SYS_ioctl, {-1, TIOCLINUX}},
    {"tioclinux_high", SYS_ioctl, {-1, (long)(TIOCLINUX | 1ULL << 32)}},
    {"future", 1000, {0}},
};

/* getpid through the 32-bit entry. */
static long foreign_call(void)
{
#ifdef __x86_64__
    long result = 20;
    __asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
    errno = -(int)result;
    return (int)result;
#else
    errno = ENOSYS;
    return -1;
#endif
}

/* The one call with an effect: it queues a line of input on this process's own terminal. */
static long type_line(unsigned long long request)
{
    for (const char *key = "typed\n"; *key; key++)
        if (syscall(SYS_ioctl, STDIN_FILENO, request, key) < 0)
            return -1;
    return 0;
}

static int show(long result)
{
    return puts(result >= 0 ? "ok" : strerrorname_np(errno)) < 0;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 125;
    if (strcmp(argv[1], "foreign") == 0)
        return show(foreign_call());
    if (strcmp(argv[1], "type") == 0)
        return show(type_line(TIOCSTI));
    if (strcmp(argv[1], "type_high") == 0)
        return show(type_line(TIOCSTI | 1ULL << 32));
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)
        if (strcmp(argv[1], call->name) == 0)
            return show(syscall(call->number, call->arguments[0], call->arguments[1],
                                call->arguments[2], 0L, 0L, 0L));
    return 125;
}
