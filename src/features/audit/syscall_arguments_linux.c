/* From a system call to the paths and addresses that it names; see seccomp_notify.h. */
#include "features/audit/seccomp_notify.h"

#include "base/io.h"
#include "seccomp/profile.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    NONE = -1,
    MAX_BOUND = 4096,
    FCHMODAT2 = 452 /* on every architecture */
};

enum link_handling {
    FOLLOW,
    NO_FOLLOW,  /* acts on a link itself */
    LINK_FLAGS, /* AT_SYMLINK_NOFOLLOW decides */
    OPEN_FLAGS, /* they decide the need, too */
    OPEN_HOW,   /* likewise, but they are in memory */
};

/* One path of a call. The numbers are positions among its arguments.
 *
 * A call that waits for the supervisor fails with EINTR if a handler without SA_RESTART runs. So
 * stat and access are left out: dash has such a handler for SIGCHLD, and `test -d /usr` would be
 * false now and then. Shells do not use statx. */
static const struct operand {
    int number;
    enum need need;
    int directory;
    int path;
    enum link_handling style;
    int flags;
} operands[] = {
    {SYS_openat, NEED_READ, 0, 1, OPEN_FLAGS, 2},
    {SYS_openat2, NEED_READ, 0, 1, OPEN_HOW, 2},
    {SYS_statx, NEED_LOOKUP, 0, 1, LINK_FLAGS, 2},
    {SYS_chdir, NEED_LOOKUP, NONE, 0, FOLLOW, NONE},
    {SYS_execve, NEED_EXECUTE, NONE, 0, FOLLOW, NONE},
    {SYS_execveat, NEED_EXECUTE, 0, 1, LINK_FLAGS, 4},
    {SYS_truncate, NEED_WRITE, NONE, 0, FOLLOW, NONE},
    {SYS_fchmodat, NEED_ATTRIBUTES, 0, 1, FOLLOW, NONE},
    {FCHMODAT2, NEED_ATTRIBUTES, 0, 1, LINK_FLAGS, 3},
    {SYS_fchownat, NEED_ATTRIBUTES, 0, 1, LINK_FLAGS, 4},
    {SYS_utimensat, NEED_ATTRIBUTES, 0, 1, LINK_FLAGS, 3},
    {SYS_mkdirat, NEED_CREATE, 0, 1, NO_FOLLOW, NONE},
    {SYS_mknodat, NEED_CREATE, 0, 1, NO_FOLLOW, NONE},
    {SYS_symlinkat, NEED_CREATE, 1, 2, NO_FOLLOW, NONE},
    {SYS_linkat, NEED_CREATE, 2, 3, NO_FOLLOW, NONE},
    {SYS_unlinkat, NEED_REMOVE, 0, 1, NO_FOLLOW, NONE},
    {SYS_renameat2, NEED_REMOVE, 0, 1, NO_FOLLOW, NONE},
    {SYS_renameat2, NEED_REPLACE, 2, 3, NO_FOLLOW, NONE},
#ifdef SYS_renameat
    {SYS_renameat, NEED_REMOVE, 0, 1, NO_FOLLOW, NONE},
    {SYS_renameat, NEED_REPLACE, 2, 3, NO_FOLLOW, NONE},
#endif
#ifdef SYS_open /* the newer architectures have none of these */
    {SYS_open, NEED_READ, NONE, 0, OPEN_FLAGS, 1},
    {SYS_creat, NEED_WRITE_OR_CREATE, NONE, 0, FOLLOW, NONE},
    {SYS_chmod, NEED_ATTRIBUTES, NONE, 0, FOLLOW, NONE},
    {SYS_chown, NEED_ATTRIBUTES, NONE, 0, FOLLOW, NONE},
    {SYS_lchown, NEED_ATTRIBUTES, NONE, 0, NO_FOLLOW, NONE},
    {SYS_mkdir, NEED_CREATE, NONE, 0, NO_FOLLOW, NONE},
    {SYS_mknod, NEED_CREATE, NONE, 0, NO_FOLLOW, NONE},
    {SYS_symlink, NEED_CREATE, NONE, 1, NO_FOLLOW, NONE},
    {SYS_link, NEED_CREATE, NONE, 1, NO_FOLLOW, NONE},
    {SYS_unlink, NEED_REMOVE, NONE, 0, NO_FOLLOW, NONE},
    {SYS_rmdir, NEED_REMOVE, NONE, 0, NO_FOLLOW, NONE},
    {SYS_rename, NEED_REMOVE, NONE, 0, NO_FOLLOW, NONE},
    {SYS_rename, NEED_REPLACE, NONE, 1, NO_FOLLOW, NONE},
#endif
};

struct call {
    struct call_context call_context;
    pid_t pid;
    int memory;
    const struct seccomp_data *data;
};

call_numbers calls_watched(struct arena *arena)
{
    call_numbers numbers = {0};
    vec_push(arena, &numbers, SYS_connect);
    vec_push(arena, &numbers, SYS_bind);
    for (size_t i = 0; i < COUNT(operands); i++)
        vec_push(arena, &numbers, (uint32_t)operands[i].number);
    return numbers;
}

/* Reads what an argument points at, as far as it is mapped. Unlike process_vm_readv(2), this does
 * not wait for a page that a userfaultfd holds back. */
static size_t fetch(const struct call *call, int argument, void *bytes, size_t size)
{
    ssize_t length = pread(call->memory, bytes, size, (off_t)call->data->args[argument]);
    return length < 0 ? 0 : (size_t)length;
}

/* NULL if the directory has no path. */
static const char *absolute(const struct call *call, int directory, const char *path)
{
    struct arena *arena = call->call_context.arena;
    char base[PATH_MAX] = "/";
    if (*path != '/' &&
        readlink(directory == AT_FDCWD ? text_format(arena, "/proc/%d/cwd", call->pid)
                                       : text_format(arena, "/proc/%d/fd/%d", call->pid, directory),
                 base, sizeof base - 1) < 0)
        return NULL;
    return *base == '/' ? path_join(arena, base, path) : NULL;
}

static enum need need_of_open(uint64_t flags)
{
    if (flags & O_PATH)
        return NEED_LOOKUP;
    if (flags & O_CREAT)
        return flags & O_EXCL ? NEED_CREATE : NEED_WRITE_OR_CREATE;
    return flags & (O_ACCMODE | O_TRUNC) ? NEED_WRITE : NEED_READ;
}

static void judge_operand(const struct call *call, const struct operand *operand)
{
    char name[PATH_MAX];
    size_t length = fetch(call, operand->path, name, sizeof name);
    uint64_t flags = operand->flags == NONE ? 0 : call->data->args[operand->flags];
    if (!memchr(name, '\0', length) || !*name ||
        (operand->style == OPEN_HOW && !fetch(call, operand->flags, &flags, sizeof flags)))
        return;
    const char *path = absolute(
        call, operand->directory == NONE ? AT_FDCWD : (int)call->data->args[operand->directory],
        name);
    if (path && operand->style >= OPEN_FLAGS)
        paths_judge(&call->call_context, path, need_of_open(flags), !(flags & O_NOFOLLOW));
    else if (path)
        paths_judge(&call->call_context, path, operand->need,
                    operand->style != NO_FOLLOW && !(flags & AT_SYMLINK_NOFOLLOW));
}

static void judge_unix(const struct call *call, const char *sun_path)
{
    const struct call_context *call_context = &call->call_context;
    strings *bound = &call_context->denials->bound;
    struct arena *lasting = call_context->denials->plan->arena;
    const char *path = *sun_path ? absolute(call, AT_FDCWD, sun_path) : NULL;
    const char *name = path ? path_resolve(call_context->arena, call_context->root, path).path
                            : text_format(call_context->arena, "@%s", sun_path + 1);
    bool binds = call->data->nr == SYS_bind;
    if (binds && path)
        paths_judge(call_context, path, NEED_CREATE, false);
    /* Past the bound, the sandbox's own sockets could no longer be told from the host's. */
    if (bound->count == MAX_BOUND)
        return;
    if (!binds)
        sockets_judge_name(call_context, name);
    else if (!strings_have(bound, name))
        vec_push(lasting, bound, text_copy(lasting, name));
}

static void judge_socket(const struct call *call)
{
    union {
        char bytes[sizeof(struct sockaddr_un) + 1]; /* so that a name always ends */
        struct sockaddr_un local;
        union socket_address internet;
    } address = {{0}};
    size_t size = (socklen_t)call->data->args[2];
    if (size >= sizeof address.bytes || fetch(call, 1, &address, size) != size)
        return;
    int family = address.local.sun_family;
    if (family == AF_UNIX) {
        judge_unix(call, address.bytes + offsetof(struct sockaddr_un, sun_path));
    } else if ((family == AF_INET || family == AF_INET6) && call->data->nr == SYS_connect) {
        struct endpoint target =
            endpoint_from_socket(&address.internet.any, ntohs(address.internet.v4.sin_port));
        sockets_judge_address(&call->call_context, call->pid, &target);
    }
}

void calls_judge(struct denials *denials, pid_t pid, const struct seccomp_data *data)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int memory = open(text_format(&arena, "/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    struct call call = {
        {&arena, denials, text_format(&arena, "/proc/%d/root", pid)}, pid, memory, data};
    if (memory < 0)
        return;
    if (data->nr == SYS_connect || data->nr == SYS_bind)
        judge_socket(&call);
    for (size_t i = 0; i < COUNT(operands); i++)
        if (operands[i].number == data->nr)
            judge_operand(&call, &operands[i]);
}

/* Within one layer deny_syscall wins, so only a preset's can be lifted by adding a line. */
static bool user_denies(const struct policy *policy, const char *name)
{
    vec_each (setting, &policy->values[KEY_DENY_SYSCALL])
        if (text_equal((*setting)->text, name) && (*setting)->origin.kind != FROM_PRESET)
            return true;
    return false;
}

void calls_note_filtered(struct denials *denials, const struct seccomp_data *data, bool guarded)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan *plan = denials->plan;
    const char *name = profile_syscall_name(&arena, data->arch, data->nr);
    struct denial denial = {"syscall", name ? name : text_format(&arena, "%d", data->nr),
                            .key = KEY_ALLOW_SYSCALL, .value = guarded ? NULL : name};
    int first = (int)data->args[0];
    /* No allow_syscall overrides the user's own refusal, or the guard on init's limits. */
    if ((name && user_denies(plan->policy, name)) || (data->nr == SYS_prlimit64 && first == 1)) {
        denial.value = NULL;
    } else if ((data->nr == SYS_clone || data->nr == SYS_unshare) && first & CLONE_NEWUSER) {
        denial.key = KEY_NESTED;
        denial.value = plan->backend->mounts && !plan->nested ? "yes" : NULL;
    } else if (data->nr == SYS_socket && guarded && (first == AF_INET || first == AF_INET6)) {
        denial = (struct denial){"network", "any address", KEY_NETWORK, .value = "host"};
    } else if ((data->nr == SYS_socket && first == AF_NETLINK) ||
               (name && strstr(name, "chown") &&
                policy_number(plan->policy, KEY_SECCOMP) != SECCOMP_FILE)) {
        /* getaddrinfo(3) asks for the interfaces, and does without. An ordinary user cannot give a
         * file away outside either. */
        return;
    }
    denials_add(denials, denial);
}
