/* The sandbox's network namespace; see namespaces.h. Runs in init.
 *
 * Making one is the largest single cost of a launch, and no mount depends on it. So a thread makes
 * it while init builds the root, and init then joins it. It is a bare thread that only makes system
 * calls: one of the C library's would cost twenty more page faults. */
#include "sandbox/namespaces.h"

#include "base/io.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_BYTES = 4096,
    SPARE_FDS = 24
};

/* It shares init's errno, but sets that only on a failure, after which nothing is run. */
__attribute__((no_sanitize("address"))) static int make(void *argument)
{
    struct netns *netns = argument;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    long inside = syscall(SYS_unshare, CLONE_NEWNET) < 0
                      ? -1
                      : syscall(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (inside >= 0 &&
        (!netns->loopback || syscall(SYS_ioctl, inside, SIOCSIFFLAGS, &loopback) == 0))
        netns->fd = (int)syscall(SYS_ioctl, inside, SIOCGSKNS);
    netns->cause = errno;
    if (inside >= 0)
        syscall(SYS_close, inside);
    return 0;
}

bool netns_begin(struct setup *setup)
{
    struct netns *netns = &setup->netns;
    if (!netns->wanted)
        return true;
    netns->fd = -1;
    netns->loopback = setup->plan->network != NETWORK_NONE;

    /* Growing a descriptor table that two threads share waits for an RCU grace period. */
    int highest = fcntl(setup->channel, F_DUPFD_CLOEXEC,
                        setup->channel + (int)setup->plan->mounts.count + SPARE_FDS);
    io_close(&highest);
    char *stack = arena_alloc(setup->plan->arena, STACK_BYTES, 1);
    int flags =
        CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID;
    netns->running = 1;
    netns->thread = clone(make, stack + STACK_BYTES, flags, netns, NULL, NULL, &netns->running);
    if (netns->thread < 0)
        return fail_errno(&setup->error, "cannot start a thread for the network namespace");
    if (netns->alone)
        system_move_aside(netns->thread);
    return true;
}

bool netns_join(struct setup *setup)
{
    struct netns *netns = &setup->netns;
    if (!netns->wanted)
        return true;
    while (__atomic_load_n(&netns->running, __ATOMIC_ACQUIRE))
        if (syscall(SYS_futex, &netns->running, FUTEX_WAIT, 1, NULL) < 0 && errno != EAGAIN &&
            errno != EINTR)
            return fail_errno(&setup->error, "cannot wait for the network namespace");
    /* Until the kernel has released it, the thread would count against `processes`. */
    while (syscall(SYS_tgkill, getpid(), netns->thread, 0) == 0)
        sched_yield();

    AUTO_CLOSE int fd = netns->fd;
    errno = netns->cause;
    if (fd >= 0 && setns(fd, CLONE_NEWNET) == 0)
        return true;
    setup->fallback_reason = FALLBACK_BACKEND;
    return fail_errno(&setup->error, "cannot make a network namespace");
}
