/* own_settings: changes settings of its own, as language runtimes do when they start, and prints
 * each call's name with "ok" or the name of its errno.
 * own_settings PID: lowers that process's priority, and confines it to one processor.
 * own_settings raise: asks for scheduling that would delay other runs. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct sched_param normal = {0};

static void show(const char *name, long result)
{
    printf("%s %s\n", name, result >= 0 ? "ok" : strerrorname_np(errno));
}

static void lower(pid_t pid)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    show("sched_setscheduler", sched_setscheduler(pid, SCHED_BATCH, &normal));
    show("sched_setparam", sched_setparam(pid, &normal));
    show("sched_setaffinity", sched_setaffinity(pid, sizeof one, &one));
    show("setpriority", setpriority(PRIO_PROCESS, (id_t)pid, 19));
}

static void *change_own(void *unused)
{
    /* This is Mono's call. The C library names the thread by its id, not by 0. */
    errno = pthread_setschedparam(pthread_self(), SCHED_OTHER, &normal);
    show("pthread_setschedparam", errno ? -1 : 0);
    struct timespec slice;
    show("sched_rr_get_interval", sched_rr_get_interval(0, &slice));
    show("personality", personality(ADDR_NO_RANDOMIZE));
    show("munlockall", munlockall());
    show("set_mempolicy", syscall(SYS_set_mempolicy, 0, NULL, 0));
    show("mbind", syscall(SYS_mbind, NULL, 0, 0, NULL, 0, 0));
    show("ioprio_get", syscall(SYS_ioprio_get, 1, 0));
    lower(0);
    printf("nice %d\n", getpriority(PRIO_PROCESS, 0));
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc == 1)
        return pthread_create(&thread, NULL, change_own, NULL) || pthread_join(thread, NULL);
    if (strcmp(argv[1], "raise") != 0) {
        lower((pid_t)strtol(argv[1], NULL, 10));
        return 0;
    }
    /* The arguments are invalid, so the kernel's own answer is EINVAL or ESRCH. */
    const int policies[] = {SCHED_FIFO, SCHED_RR | SCHED_RESET_ON_FORK, SCHED_IDLE};
    for (size_t i = 0; i < sizeof policies / sizeof *policies; i++)
        show("policy", syscall(SYS_sched_setscheduler, 0, policies[i], NULL));
    show("negative", setpriority(PRIO_PROCESS, 1U << 30, -1));
    show("group", setpriority(PRIO_PGRP, 1U << 30, 1));
    return 0;
}
