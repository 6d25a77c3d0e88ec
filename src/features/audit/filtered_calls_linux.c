/* Lists the calls that a seccomp filter refuses; see seccomp_notify.h. */
#include "features/audit/seccomp_notify.h"

#include "seccomp/profile.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

/* Within one layer deny_syscall wins, so only a preset's can be lifted by adding a line. */
static bool user_denies(const struct policy *policy, const char *name)
{
    vec_each (setting, &policy->values[KEY_DENY_SYSCALL])
        if (text_equal((*setting)->text, name) && (*setting)->origin.kind != FROM_PRESET)
            return true;
    return false;
}

/* Landlock has no network namespace, so socket(2) is refused before any address is named. The JVM
 * and urllib3 test for IPv6 and IPv4 with sockets that they never connect, and getaddrinfo(3) sorts
 * addresses with a blocking UDP socket. Go does so with a non-blocking one, as a resolver uses,
 * but only to reach a local server, and under `network = none` that fails anyway. */
static void judge_refused_socket(struct denials *denials, const struct seccomp_data *data)
{
    int type = (int)data->args[1];
    bool may_be_probe =
        (type == SOCK_STREAM && (int)data->args[2] == 0) || (type & ~SOCK_CLOEXEC) == SOCK_DGRAM;
    if ((int)data->args[0] != AF_INET)
        return;
    if (!may_be_probe && denials->plan->guards & GUARD_NETWORK)
        denials->call.violates = true;
    else
        denials->unjudged_socket = true;
}

void calls_note_filtered(struct denials *denials, pid_t pid, const struct seccomp_data *data,
                         bool guarded)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = denials->plan;
    const char *name = profile_syscall_name(&arena, data->arch, data->nr);
    struct denial denial = {"syscall", name ? name : text_format(&arena, "%d", data->nr),
                            .key = KEY_ALLOW_SYSCALL, .value = guarded ? NULL : name};
    int first = (int)data->args[0];
    denials_begin_call(denials, &arena, pid);
    denials->call.filtered = denial.target;
    /* No allow_syscall overrides the user's own refusal, or the guard on init's limits. */
    if ((name && user_denies(plan->policy, name)) || (data->nr == SYS_prlimit64 && first == 1)) {
        denial.value = NULL;
    } else if ((data->nr == SYS_clone || data->nr == SYS_unshare) && first & CLONE_NEWUSER) {
        denial.key = KEY_NESTED;
        denial.value = plan->backend->mounts && !plan->nested ? "yes" : NULL;
    } else if (data->nr == SYS_socket && guarded && (first == AF_INET || first == AF_INET6)) {
        denial = (struct denial){"network", "any address", KEY_NETWORK, .value = "host"};
        judge_refused_socket(denials, data);
    } else if ((data->nr == SYS_socket && first == AF_NETLINK) ||
               (name && strstr(name, "chown") &&
                policy_number(plan->policy, KEY_SECCOMP) != SECCOMP_FILE)) {
        /* getaddrinfo(3) asks for the interfaces, and does without. An ordinary user cannot give a
         * file away outside either. */
        return;
    }
    denials_add(denials, denial);
}
