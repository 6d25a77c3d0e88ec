/* What sbx doctor tries on Linux; see doctor.h. Each trial is made in a child or an empty sandbox,
 * and leaves nothing behind. */
#include "cmd/doctor.h"

#include "features/packages/libarchive.h"
#include "features/proxy/openssl.h"
#include "plan/namespace_diagnosis.h"
#include "run/run.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void skip(struct checkup *checkup, const char *name, const char *reason)
{
    vec_push(checkup->arena, &checkup->findings,
             (struct finding){name, HEALTH_NOT_TRIED, reason, NULL});
}

/* Returns NULL if `trial` succeeds in a child, or else why not. */
static const char *try_in_child(bool (*trial)(void))
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(trial() ? 0 : errno);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return strerror(errno);
    if (WIFSTOPPED(status) && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    if (!WIFEXITED(status))
        return "a signal ended the trial";
    return WEXITSTATUS(status) ? strerror(WEXITSTATUS(status)) : NULL;
}

static bool load_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){1, &allow}) == 0;
}

static bool be_traced(void)
{
    return ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0;
}

static bool examine_namespaces(struct checkup *checkup)
{
    static const struct {
        const char *name;
        const char *use;
    } stages[] = {
        [STAGE_USER_NAMESPACE] = {"user_namespaces", "one can be made"},
        [STAGE_RIGHTS] = {"namespace_rights", "it may mount"},
        [STAGE_PROC] = {"new_proc", "a private /proc can be mounted"},
    };
    struct diagnosis diagnosis = diagnose_namespaces(checkup->arena);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (stage <= diagnosis.failed)
            doctor_note(checkup, stages[stage].name, stages[stage].use,
                        stage == diagnosis.failed ? diagnosis.cause : NULL, diagnosis.fix);
        else
            skip(checkup, stages[stage].name,
                 text_format(checkup->arena, "it needs %s", stages[diagnosis.failed].name));
    return diagnosis.failed == STAGE_COUNT;
}

static void examine_seccomp(struct checkup *checkup)
{
    const char *failure = try_in_child(load_filter);
    doctor_note(checkup, "seccomp", "system calls can be filtered",
                failure ? text_format(checkup->arena, "no filter can be loaded (%s)", failure)
                        : NULL,
                "allow the seccomp call in the container's profile, or boot a kernel with "
                "CONFIG_SECCOMP_FILTER");
}

static void examine_ptrace(struct checkup *checkup)
{
    struct arena *arena = checkup->arena;
    const char *failure = try_in_child(be_traced);
    long scope = diagnosis_sysctl(arena, "kernel/yama/ptrace_scope");
    const char *cause = scope >= 2 ? text_format(arena, "kernel.yama.ptrace_scope is %ld", scope)
                                   : "a filter, a security module or a tracer is in the way";
    doctor_note(
        checkup, "ptrace", "cpu_time can follow every fork without a cgroup",
        failure ? text_format(arena, "%s (%s), so cpu_time is sampled", cause, failure) : NULL,
        scope == 2  ? "sudo sysctl -w kernel.yama.ptrace_scope=1"
        : scope > 2 ? "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d/, and reboot"
                    : "start the container with `--cap-add SYS_PTRACE`, and under no debugger");
}

/* Reports what the trial launch of the native back end found. */
static void examine_mounts(struct checkup *checkup, bool works)
{
    const struct machine *machine = &checkup->machine;
    if (!machine->root_caller)
        skip(checkup, "id_mapped_mounts", "only root needs them");
    else if (!works)
        skip(checkup, "id_mapped_mounts", "they need the native back end");
    else
        doctor_note(checkup, "id_mapped_mounts", "root's command runs as an unused id",
                    machine->no_id_map,
                    "run as an ordinary user; or keep the project and home on ext4, XFS or Btrfs, "
                    "and in a container pass `--cap-add SYS_ADMIN`");

    const char *home = getenv("HOME");
    if (!works)
        skip(checkup, "home_overlay", "it needs the native back end");
    else if (!home || text_equal(home, "/") || access(home, X_OK) < 0)
        skip(checkup, "home_overlay", "there is no home directory");
    else
        doctor_note(checkup, "home_overlay", "writes to the home directory can be thrown away",
                    machine->no_overlay ? text_format(checkup->arena, "%s; so home is read-only",
                                                      machine->no_overlay)
                                        : NULL,
                    "unmount what `findmnt` shows beneath the home directory, or else load the "
                    "module with `sudo modprobe overlay`");
}

static void examine_cgroup(struct checkup *checkup)
{
    struct arena *arena = checkup->arena;
    struct cgroup_place place;
    struct error error = {0};
    if (machine_find_cgroup(arena, NULL, false, &place, &error) &&
        probe_cgroup(arena, &checkup->machine, &error)) {
        doctor_note(checkup, "cgroup", text_format(arena, "limits use groups in %s", place.parent),
                    NULL, NULL);
        return;
    }
    /* A message gives its cause, and then after a semicolon its fix. */
    const char *line = text_slice(arena, error.text, strcspn(error.text, "\n"));
    const char *fix = strstr(line, "; ");
    doctor_note(checkup, "cgroup", NULL,
                text_format(arena, "%s, so a watchdog enforces the limits",
                            fix ? text_slice(arena, line, (size_t)(fix - line)) : line),
                fix ? fix + 2 : "run under `systemd-run --user --scope -p Delegate=yes`");
}

/* A loader's message gives its cause, and then after a semicolon its fix. */
static void note_library(struct checkup *checkup, const char *name, const char *use,
                         const struct error *error, const char *fix)
{
    const char *cause = text_slice(checkup->arena, error->text, strcspn(error->text, ";\n"));
    doctor_note(checkup, name, use, error->count > 0 ? cause : NULL, fix);
}

static void examine_libraries(struct checkup *checkup)
{
    struct error archive = {0};
    struct error tls = {0};
    libarchive_load(&(struct libarchive){0}, &archive);
    note_library(checkup, "libarchive", "images can be unpacked", &archive,
                 "to unpack images, install libarchive (libarchive13 on Debian and Ubuntu)");
    openssl_load(&(struct openssl){0}, &tls);
    note_library(checkup, "openssl", "secret and allow_request can inspect HTTPS", &tls,
                 "for secret and allow_request, install OpenSSL 3 (libssl3 on Debian and Ubuntu)");
}

void doctor_examine(struct checkup *checkup)
{
    signal(SIGCHLD, SIG_DFL); /* with SIG_IGN, waitpid would get no status */
    bool has_namespaces = examine_namespaces(checkup);
    examine_seccomp(checkup);
    examine_mounts(checkup, doctor_try_backend(checkup, backends[0], has_namespaces));
    for (const struct backend *const *backend = backends + 1; *backend; backend++)
        if ((*backend)->launch && (*backend)->isolates)
            doctor_try_backend(checkup, *backend, has_namespaces);
    examine_ptrace(checkup);
    examine_cgroup(checkup);
    examine_libraries(checkup);
}
