/* Ids, capabilities and seccomp; see confine.h. Runs in init and in the command's process. */
#include "sandbox/confine.h"

#include "spec/message.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool take_ids(const struct spec_options *options, struct error *error)
{
    uid_t uid = options->uid;
    return !options->change_ids || syscall(SYS_setresuid, uid, uid, uid) == 0 ||
           fail_errno(error, "cannot give up root's user id");
}

static bool bound_capabilities(uint64_t kept, struct error *error)
{
    for (unsigned bit = 0; bit < 64; bit++)
        if (!(kept >> bit & 1) && prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) < 0)
            return errno == EINVAL || /* past the kernel's last */
                   fail_errno(error, "cannot drop capability %u", bit);
    return true;
}

/* Keeps those of `kept` that the process has. */
static bool keep_capabilities(uint64_t kept, bool across_exec, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return fail_errno(error, "cannot read the capabilities");
    kept &= sets[0].permitted | (uint64_t)sets[1].permitted << 32;

    /* Without CAP_SETPCAP the bounding set stays, and no_new_privs alone keeps exec from adding. */
    if (across_exec && (sets[0].effective & 1U << CAP_SETPCAP) && !bound_capabilities(kept, error))
        return false;

    for (size_t i = 0; i < COUNT(sets); i++) {
        uint32_t half = (uint32_t)(kept >> 32 * i);
        sets[i] = (struct __user_cap_data_struct){half, half, across_exec ? half : 0};
    }
    if (syscall(SYS_capset, &header, sets) < 0)
        return fail_errno(error, "cannot drop the capabilities");
    for (unsigned bit = 0; across_exec && bit < 64; bit++)
        if (kept >> bit & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0, 0) < 0)
            return fail_errno(error, "cannot keep capability %u", bit);
    return true;
}

/* With CAP_SYS_PTRACE init can measure a process that made itself undumpable. And since the command
 * lacks it, the kernel lets the command neither trace init nor lower its priority.
 * CAP_KILL is for a command that has not yet given up root's id when the run is ended. */
static bool become_watcher(const struct spec *spec, uint64_t more, struct error *error)
{
    return take_ids(&spec->options, error) &&
           keep_capabilities(1U << CAP_SYS_PTRACE | 1U << CAP_KILL | more, false, error) &&
           /* A change of id resets this to whatever fs.suid_dumpable says. */
           (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 ||
            fail_errno(error, "cannot close init to tracers"));
}

bool confine_init(const struct spec *spec, struct error *error)
{
    return (!spec->options.own_namespaces && !spec->options.in_session) ||
           become_watcher(spec, 0, error);
}

bool confine_session_init(const struct spec *spec, struct error *error)
{
    uint64_t handed_on = spec->options.capabilities;
    return bound_capabilities(handed_on, error) && become_watcher(spec, handed_on, error);
}

bool confine_drop_privilege(const struct spec *spec, struct error *error)
{
    return take_ids(&spec->options, error) &&
           keep_capabilities(spec->options.capabilities, true, error) &&
           (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
            fail_errno(error, "cannot set no_new_privs"));
}

bool confine_resources(const struct spec *spec, struct error *error)
{
    const struct limits *limits = &spec->options.limits;
    /* With huge pages a program gains memory five times as fast, between two looks. */
    if (limits->memory_bytes != UNLIMITED && !(spec->options.controllers & CONTROL_MEMORY) &&
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot turn huge pages off");
    if (!limits->pinned)
        return true;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        if (limits->cpus.has[cpu])
            CPU_SET(cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0 ||
           fail_errno(error, "cpuset: cannot run on those processors");
}

bool confine_system_calls(const struct spec *spec, int channel, struct error *error)
{
    for (size_t i = 0; i < MAX_FILTERS; i++) {
        const struct filter_program *filter = &spec->filters[i];
        struct sock_fprog program = {(unsigned short)(filter->bytes / sizeof(struct sock_filter)),
                                     (struct sock_filter *)filter->code};
        bool listened = spec->options.observe && i == MAX_FILTERS - 1;
        if (filter->bytes == 0)
            continue;
        long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                listened ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0, &program);
        if (listener < 0 ||
            (listened && !message_send(channel, MESSAGE_LISTENER, 0, NULL, (int)listener)))
            return fail_errno(error, "seccomp: cannot load the filter");
    }
    return true;
}
