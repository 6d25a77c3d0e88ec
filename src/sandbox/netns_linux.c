/* The sandbox's network namespace; see namespaces.h. Runs in init.
 *
 * Creating one is the largest single cost of a launch, and no mount depends on it. A second thread
 * therefore creates it while init builds the root, and init then joins it with setns(2). */
#include "sandbox/namespaces.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SPARE_FDS = 24,
    STACK_BYTES = 256 << 10 /* the default is the caller's RLIMIT_STACK, which may be huge */
};

static void *create_namespace(void *argument)
{
    struct setup *setup = argument;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    setup->netns.tid = (pid_t)syscall(SYS_gettid);
    AUTO_CLOSE int inside =
        unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool ready =
        inside >= 0 && (!setup->ns->loopback || ioctl(inside, SIOCSIFFLAGS, &loopback) == 0);
    setup->netns.fd = ready ? ioctl(inside, SIOCGSKNS) : -1;
    setup->netns.cause = errno;
    return NULL;
}

/* The scheduler often queues a new thread behind its creator even while other processors are idle,
 * so migrate it. This is only for speed, and failures are ignored. It is skipped under a seccomp
 * filter, which could kill init for calling sched_setaffinity, as systemd's ~@resources does. */
static void move_to_other_cpu(pthread_t thread)
{
    cpu_set_t allowed;
    int here = sched_getcpu();
    if (here < 0 || prctl(PR_GET_SECCOMP) > 0 || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)here, &others);
    /* If the thread has ended, glibc applies both to the caller; the second restores it. */
    if (pthread_setaffinity_np(thread, sizeof others, &others) == 0)
        pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

bool netns_begin(struct setup *setup)
{
    if (!setup->ns->new_network)
        return true;

    /* Grow the descriptor table now: once two threads share it, that waits for an RCU period. */
    int highest = fcntl(setup->channel, F_DUPFD_CLOEXEC,
                        setup->channel + (int)setup->ns->mounts.count + SPARE_FDS);
    io_close(&highest);
    pthread_attr_t attributes;
    if ((errno = pthread_attr_init(&attributes)) != 0 ||
        (errno = pthread_attr_setstacksize(&attributes, STACK_BYTES)) != 0 ||
        (errno = pthread_create(&setup->netns.thread, &attributes, create_namespace, setup)) != 0)
        return fail_errno(&setup->error, "cannot start a thread for the network namespace");
    if (!setup->in_batch)
        move_to_other_cpu(setup->netns.thread);
    return true;
}

bool netns_join(struct setup *setup)
{
    if (!setup->ns->new_network)
        return true;
    if ((errno = pthread_join(setup->netns.thread, NULL)) != 0)
        return fail_errno(&setup->error, "cannot wait for the network namespace");
    /* The thread counts against RLIMIT_NPROC until the kernel has released it. */
    while (syscall(SYS_tgkill, getpid(), setup->netns.tid, 0) == 0)
        sched_yield();

    AUTO_CLOSE int fd = setup->netns.fd;
    errno = setup->netns.cause;
    if (fd >= 0 && setns(fd, CLONE_NEWNET) == 0)
        return true;
    setup->fallback_reason = FALLBACK_BACKEND;
    return fail_errno(&setup->error, "cannot make a network namespace");
}
