/* Tries to make a seccomp listener; see seccomp_listener.h. */
#include "plan/seccomp_listener.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int try_listener(void *unused)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    (void)unused;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                   &(struct sock_fprog){1, &allow}) < 0;
}

bool seccomp_listener_is_available(void)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == SECCOMP_MODE_DISABLED)
        return true;
    /* A filter cannot be removed, so a child tries. It sends no SIGCHLD, which could be ignored. */
    _Alignas(16) char stack[16384];
    int status = 0;
    pid_t child = clone(try_listener, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL);
    while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
        continue;
    return status == 0;
}
