/* The sandbox's network namespace; see native.h. Runs in init.
 *
 * Making one is the largest single cost of a launch, and no mount depends on it. So a thread makes
 * it while init builds the root, and init then joins it. */
#include "backend/native.h"

#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    THREAD_STACK_BYTES = 256 << 10,
    SPARE_FDS = 24
};

static void *make(void *argument)
{
    struct netns *netns = argument;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    netns->thread_id = (pid_t)syscall(SYS_gettid);
    AUTO_CLOSE int inside =
        unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (inside >= 0 && (!netns->loopback || ioctl(inside, SIOCSIFFLAGS, &loopback) == 0))
        netns->fd = ioctl(inside, SIOCGSKNS);
    netns->cause = errno;
    return NULL;
}

bool netns_begin(struct native *native)
{
    struct netns *netns = &native->netns;
    if (!netns->wanted)
        return true;
    netns->fd = -1;
    netns->loopback = native->plan->network != NETWORK_NONE;

    /* Growing a descriptor table that two threads share waits for an RCU grace period. */
    int highest = fcntl(native->channel, F_DUPFD_CLOEXEC,
                        native->channel + (int)native->plan->mounts.count + SPARE_FDS);
    io_close(&highest);
    pthread_attr_t attributes;
    if ((errno = pthread_attr_init(&attributes)) != 0 ||
        (errno = pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES)) != 0 ||
        (errno = pthread_create(&netns->thread, &attributes, make, netns)) != 0)
        return fail_errno(&native->error, "cannot start a thread for the network namespace");
    return true;
}

bool netns_join(struct native *native)
{
    struct netns *netns = &native->netns;
    if (!netns->wanted)
        return true;
    if ((errno = pthread_join(netns->thread, NULL)) != 0)
        return fail_errno(&native->error, "cannot wait for the network namespace");
    /* Until the kernel has released it, the thread would count against `processes`. */
    while (syscall(SYS_tgkill, getpid(), netns->thread_id, 0) == 0)
        sched_yield();

    AUTO_CLOSE int fd = netns->fd;
    errno = netns->cause;
    if (fd >= 0 && setns(fd, CLONE_NEWNET) == 0)
        return true;
    native->obstacle = OBSTACLE_BACKEND;
    return fail_errno(&native->error, "cannot make a network namespace");
}
