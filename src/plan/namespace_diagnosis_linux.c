/* Creates namespaces in a child process, and classifies any failure; see namespace_diagnosis.h. */
#include "plan/namespace_diagnosis.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIFT_FILTER                                                                                \
    "start the container with `--security-opt seccomp=unconfined --security-opt "                  \
    "apparmor=unconfined --security-opt systempaths=unconfined`; in a systemd service, drop "      \
    "RestrictNamespaces= and SystemCallFilter="

struct trial {
    enum stage failed;
    int code; /* errno, or 0 if the child was killed */
};

long diagnosis_sysctl(struct arena *arena, const char *name)
{
    char text[32];
    return io_read_small(AT_FDCWD, path_join(arena, "/proc/sys", name), text, sizeof text)
               ? strtol(text, NULL, 10)
               : -1;
}

static bool has_rights(uid_t uid, gid_t gid)
{
    return userns_map_ids(0, 1, uid, 1, gid) && sethostname("sbx", 3) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static struct trial try_stages(void)
{
    const long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWIPC |
                       CLONE_NEWNET | SIGCHLD;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    int ends[2];
    if (!io_channel(ends))
        return (struct trial){STAGE_USER_NAMESPACE, errno};
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t child = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    if (child < 0)
        return (struct trial){STAGE_USER_NAMESPACE, errno};
    struct trial trial = {STAGE_RIGHTS, 0};
    if (child == 0) {
        if (has_rights(uid, gid))
            trial.failed = mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL)
                               ? STAGE_PROC
                               : STAGE_COUNT;
        trial.code = errno;
        _exit(!io_send(theirs, &trial, sizeof trial, NULL, 0));
    }
    io_close(&theirs);
    if (!io_receive(ours, &trial, sizeof trial, NULL, 0))
        trial = (struct trial){STAGE_RIGHTS, 0};
    waitpid(child, NULL, 0);
    return trial;
}

bool diagnosis_is_filtered(void)
{
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}

/* `result` is from a call that the kernel always fails with EINVAL, so another errno is
 * seccomp's. */
static bool filter_answered(long result)
{
    return result < 0 && errno != EINVAL && diagnosis_is_filtered();
}

static struct diagnosis sysctl_is_off(struct arena *arena, const char *name, const char *value)
{
    return (struct diagnosis){
        .cause = text_format(arena, "user namespaces are turned off: %s is 0", name),
        .fix = text_format(arena, "sudo sysctl -w %s=%s, and put that line in /etc/sysctl.d/", name,
                           value)};
}

static struct diagnosis why_no_namespace(struct arena *arena, int code)
{
    bool filtered = filter_answered(syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0));
    bool none_allowed = diagnosis_sysctl(arena, "user/max_user_namespaces") == 0;
    if (getenv("SBX") && (filtered || none_allowed))
        return (struct diagnosis){.cause = "this is inside another sbx, which refuses namespaces",
                                  .fix = "give the outer sbx `--nested yes`"};
    if (code == EPERM && diagnosis_sysctl(arena, "kernel/unprivileged_userns_clone") == 0)
        return sysctl_is_off(arena, "kernel.unprivileged_userns_clone", "1");
    if (filtered)
        return (struct diagnosis){
            .cause = "a seccomp filter refuses namespaces, as Docker's does by default",
            .fix = LIFT_FILTER};
    if (code == ENOSPC && none_allowed)
        return sysctl_is_off(arena, "user.max_user_namespaces", "15000");
    if (code == ENOSPC)
        return (struct diagnosis){
            .cause = "a limit on the number or the depth of namespaces has been reached",
            .fix = "raise the one that `sysctl user` shows too low, here or outside the container"};
    if (code == EINVAL)
        return (struct diagnosis){.cause = "this kernel was built without a kind of namespace",
                                  .fix = "boot one with CONFIG_USER_NS and the other namespaces"};
    return (struct diagnosis){
        .cause = text_format(arena, "the kernel refuses a user namespace (%s)", strerror(code)),
        .fix = "run outside any chroot, and look for a security module's denial in `sudo dmesg`"};
}

static const char *how_to_load_profile(struct arena *arena)
{
    char own[PATH_MAX];
    const char *prefix = system_own_path(own) ? path_parent(arena, path_parent(arena, own)) : "/";
    const char *profile = path_join(arena, prefix, "share/sbx/apparmor/sbx");
    bool installed = access(profile, R_OK) == 0;
    return text_format(
        arena,
        "%ssudo install -m 644 %s /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/sbx",
        installed ? "" : "sudo make install && ",
        text_shell_word(arena, installed ? profile : "/usr/local/share/sbx/apparmor/sbx"));
}

static struct diagnosis why_no_rights(struct arena *arena, int code)
{
    char label[256];
    if (filter_answered(syscall(SYS_fsconfig, -1, 0, NULL, NULL, 0)))
        return (struct diagnosis){.cause = "a seccomp filter refuses the mount calls",
                                  .fix = LIFT_FILTER};
    if (io_read_small(AT_FDCWD, "/proc/self/attr/apparmor/current", label, sizeof label) &&
        strstr(label, " (enforce)"))
        return (struct diagnosis){
            .cause = text_format(arena, "the AppArmor profile %s gives a user namespace no rights",
                                 text_trim(arena, label)),
            .fix = "start the container with `--security-opt apparmor=unconfined`, or allow "
                   "userns, capability, mount and pivot_root in that profile"};
    if (diagnosis_sysctl(arena, "kernel/apparmor_restrict_unprivileged_userns") == 1)
        return (struct diagnosis){
            .cause = "AppArmor gives a user namespace no rights unless its program has a profile "
                     "(kernel.apparmor_restrict_unprivileged_userns is 1)",
            .fix = how_to_load_profile(arena)};
    const char *said = code ? strerror(code) : "the process was killed";
    if (diagnosis_is_filtered())
        return (struct diagnosis){
            .cause = text_format(
                arena, "a user namespace has no rights (%s), and a seccomp filter is in force",
                said),
            .fix = LIFT_FILTER};
    return (struct diagnosis){.cause =
                                  text_format(arena, "a user namespace has no rights (%s)", said),
                              .fix = "look for a security module's denial in `sudo dmesg`"};
}

/* Returns a mount that covers part of /proc. The kernel's check ignores binfmt_misc. */
static const char *mask_on_proc(struct arena *arena)
{
    strings points = {0};
    if (path_mounts_beneath(arena, "/proc", &points))
        vec_each (point, &points)
            if (!text_ends(*point, "/binfmt_misc"))
                return *point;
    return NULL;
}

static struct diagnosis why_no_proc(struct arena *arena, int code)
{
    const char *mask = mask_on_proc(arena);
    return (struct diagnosis){
        .cause =
            mask ? text_format(arena,
                               "/proc is partly masked, as at %s, so the kernel mounts no new one",
                               mask)
                 : text_format(arena, "the kernel mounts no new /proc (%s)", strerror(code)),
        .fix = "start the container with `--security-opt systempaths=unconfined`; in a systemd "
               "service, drop ProtectKernelTunables=, ProtectKernelLogs= and ProcSubset="};
}

struct diagnosis diagnose_namespaces(struct arena *arena)
{
    struct trial trial = try_stages();
    struct diagnosis diagnosis = {0};
    if (trial.failed == STAGE_USER_NAMESPACE)
        diagnosis = why_no_namespace(arena, trial.code);
    else if (trial.failed == STAGE_RIGHTS)
        diagnosis = why_no_rights(arena, trial.code);
    else if (trial.failed == STAGE_PROC)
        diagnosis = why_no_proc(arena, trial.code);
    diagnosis.failed = trial.failed;
    return diagnosis;
}
