/* Ids, capabilities, CPU affinity and seccomp; see confine.h. Runs in init and in the command's
 * process. */
#include "sandbox/confine.h"

#include "base/caps_and_id_maps.h"
#include "spec/init_messages.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The raw call, because glibc's wrapper takes a lock in a process that has had threads. */
static bool set_uid(const struct spec_options *options)
{
    uid_t uid = options->uid;
    return !options->change_ids || syscall(SYS_setresuid, uid, uid, uid) == 0;
}

/* EINVAL is for a number past the kernel's last capability. EPERM comes from a security module that
 * denies the use of CAP_SETPCAP, as Ubuntu's AppArmor profile does to bubblewrap's children;
 * no_new_privs still keeps execve from adding a capability. */
static bool limit_bounding_set(uint64_t kept)
{
    for (unsigned bit = 0; bit < 64; bit++)
        if (!(kept >> bit & 1) && prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) < 0)
            return errno == EINVAL || errno == EPERM;
    return true;
}

/* CAP_SYS_PTRACE lets init measure a process that has made itself undumpable. Because the command
 * lacks it, the kernel also refuses to let the command trace init or lower its priority. CAP_KILL
 * is needed if the run ends before the command's process has given up uid 0. */
bool confine_init(const struct spec_options *options, bool starts_more, struct error *error)
{
    struct capabilities held;
    uint64_t kept =
        1U << CAP_SYS_PTRACE | 1U << CAP_KILL | (starts_more ? options->capabilities : 0);
    if (!options->own_namespaces && !options->in_session)
        return true;
    if ((starts_more && !limit_bounding_set(options->capabilities)) || !set_uid(options) ||
        !capabilities_get(&held) ||
        !capabilities_set((struct capabilities){kept & held.permitted, kept & held.permitted, 0}))
        return fail_errno(error, "cannot drop init's privileges");
    /* A change of uid resets this flag to the value of fs.suid_dumpable. */
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 ||
           fail_errno(error, "cannot make init undumpable");
}

bool confine_drop_privileges(const struct spec_options *options)
{
    struct capabilities held;
    if (!set_uid(options) || !capabilities_get(&held))
        return false;
    /* Without CAP_SETPCAP the bounding set cannot be changed. no_new_privs is then what keeps
     * execve from adding capabilities. */
    uint64_t kept = options->capabilities & held.permitted;
    if ((held.effective & 1U << CAP_SETPCAP && !limit_bounding_set(kept)) ||
        !capabilities_set((struct capabilities){kept, kept, kept}))
        return false;
    for (unsigned bit = 0; bit < 64; bit++)
        if (kept >> bit & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0, 0) < 0)
            return false;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

bool confine_resources(const struct spec_options *options)
{
    const struct limits *limits = &options->limits;
    /* With transparent huge pages, a program can gain five times as much memory between two of the
     * watchdog's samples. */
    if (limits->memory_bytes != UNLIMITED && !(options->controllers & CONTROL_MEMORY) &&
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return false;
    if (!limits->pinned)
        return true;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        if (limits->cpus.has[cpu])
            CPU_SET(cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

bool confine_load_filters(const struct spec *spec, int channel)
{
    /* A signal must not restart a call that the supervisor has already carried out. The flag for
     * that came with Landlock ABI 2, in Linux 5.19. */
    unsigned long listening = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if (spec->options.landlock_abi >= 2)
        listening |= SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    for (size_t i = 0; i < MAX_FILTERS; i++) {
        const struct filter_program *filter = &spec->filters[i];
        struct sock_fprog program = {(unsigned short)(filter->bytes / sizeof(struct sock_filter)),
                                     (struct sock_filter *)filter->code};
        bool notifies = spec->options.observe && i == spec->options.notifying;
        if (filter->bytes == 0)
            continue;
        long listener =
            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, notifies ? listening : 0, &program);
        if (listener < 0 ||
            (notifies && !message_send(channel, MESSAGE_LISTENER, 0, NULL, (int)listener)))
            return false;
    }
    return true;
}
