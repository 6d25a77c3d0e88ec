/* From a system call to the paths and addresses that it names; see seccomp_notify.h. */
#include "features/audit/seccomp_notify.h"

#include "base/io.h"
#include "base/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    NONE = -1,
    MAX_BOUND = 4096,
    MAX_ARGUMENT_BYTES = 128 << 10, /* the kernel's limit, with pages of 4 KiB */
    MAX_ARGV_BYTES = 1 << 20,
    MAX_ARGUMENTS = 16384,
    SHORT_TEXT_BYTES = 256,
    FCHMODAT2 = 452 /* on every architecture */
};

#define UNREADABLE "the memory of a process could not be read"

enum link_handling {
    FOLLOW,
    NO_FOLLOW,  /* acts on a link itself */
    LINK_FLAGS, /* AT_SYMLINK_NOFOLLOW decides */
    OPEN_FLAGS, /* the flags of open(2) decide this, and the need */
    OPEN_HOW,   /* likewise, but the flags are in a struct open_how */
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
    int memory; /* /proc/PID/mem, or -1 to use process_vm_readv(2) */
    const struct seccomp_data *data;
};

call_numbers calls_watched(struct arena *arena)
{
    call_numbers numbers = {0};
    vec_push(arena, &numbers, SYS_connect);
    vec_push(arena, &numbers, SYS_bind);
    vec_push(arena, &numbers, SYS_fchdir);
    vec_push(arena, &numbers, SYS_exit_group);
    for (size_t i = 0; i < COUNT(operands); i++)
        vec_push(arena, &numbers, (uint32_t)operands[i].number);
    return numbers;
}

/* Reads the caller's memory, as far as it is mapped. process_vm_readv(2) is the quicker way, but it
 * would wait for a page that a userfaultfd holds back. */
static size_t fetch_at(const struct call *call, uint64_t address, void *bytes, size_t size)
{
    struct activity *activity = call->call_context.denials->activity;
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)(uintptr_t)address,
                           size}; /* NOLINT(performance-no-int-to-ptr) */
    ssize_t length = call->memory >= 0 ? pread(call->memory, bytes, size, (off_t)address)
                                       : process_vm_readv(call->pid, &local, 1, &remote, 1, 0);
    if (length < 0 && (errno == EPERM || errno == ENOSYS || errno == ENOMEM) && activity)
        audit_log_drop(&activity->log, UNREADABLE);
    return length < 0 ? 0 : (size_t)length;
}

static size_t fetch(const struct call *call, int argument, void *bytes, size_t size)
{
    return fetch_at(call, call->data->args[argument], bytes, size);
}

/* Returns whether the text ends within `size` bytes. Most texts are short, and lie in one page. */
static bool fetch_text(const struct call *call, uint64_t address, char *text, size_t size)
{
    size_t length = fetch_at(call, address, text, SHORT_TEXT_BYTES);
    return memchr(text, '\0', length) ||
           (length == SHORT_TEXT_BYTES && memchr(text, '\0', fetch_at(call, address, text, size)));
}

/* Only whole arguments are kept, so that no part of a secret escapes its redaction. */
static void fetch_argv(const struct call *call, const char *path, uint64_t address)
{
    struct arena *arena = call->call_context.arena;
    struct denials *denials = call->call_context.denials;
    strings *argv = arena_alloc(arena, 1, sizeof *argv);
    denials->call.argv = argv;
    /* A search of the PATH makes many calls for a file that is neither inside nor on the host. */
    if (!denials->activity || (!text_starts(path, "/proc/") && !text_starts(path, "/dev/") &&
                               !text_ends(path, " (deleted)") && access(path, F_OK) < 0 &&
                               path_resolve(arena, call->call_context.root, path).missing))
        return;
    char *word = arena_alloc(arena, MAX_ARGUMENT_BYTES, 1);
    size_t bytes = 0;
    for (uintptr_t pointer = 0;
         fetch_at(call, address, &pointer, sizeof pointer) == sizeof pointer && pointer;
         address += sizeof pointer) {
        denials->call.argv_truncated = bytes > MAX_ARGV_BYTES || argv->count == MAX_ARGUMENTS ||
                                       !fetch_text(call, pointer, word, MAX_ARGUMENT_BYTES);
        if (denials->call.argv_truncated)
            return;
        vec_push(arena, argv, text_copy(arena, word));
        bytes += strlen(word);
    }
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

static void judge_reading(const struct call *call, int directory, const char *name, enum need need,
                          bool follow)
{
    const struct call_context *call_context = &call->call_context;
    const char *named = directory == AT_FDCWD ? name : absolute(call, directory, name);
    struct stat status;
    const char *real = named ? directory_cache_find(call_context, named, &status) : NULL;
    if (real) {
        if (!call_context->denials->directory->needs_no_check || !(status.st_mode & S_IROTH))
            paths_judge_found(call_context, real, &status, need);
        return;
    }
    const char *path = named ? absolute(call, AT_FDCWD, named) : NULL;
    if (path && (real = paths_judge(call_context, path, need, follow)))
        directory_cache_fill(call_context, named, real);
}

static void judge_operand(const struct call *call, const struct operand *operand)
{
    struct denials *denials = call->call_context.denials;
    const __u64 *args = call->data->args;
    char name[PATH_MAX];
    uint64_t flags = operand->flags == NONE ? 0 : args[operand->flags];
    int directory = operand->directory == NONE ? AT_FDCWD : (int)args[operand->directory];
    if (!args[operand->path] || !fetch_text(call, args[operand->path], name, sizeof name) ||
        (operand->style == OPEN_HOW && !fetch(call, operand->flags, &flags, sizeof flags)))
        return;
    bool opens = operand->style >= OPEN_FLAGS;
    enum need need = opens ? need_of_open(flags) : operand->need;
    bool follow = opens ? !(flags & O_NOFOLLOW)
                        : operand->style != NO_FOLLOW && !(flags & AT_SYMLINK_NOFOLLOW);
    if (*name && need <= NEED_READ && operand->number != SYS_chdir) {
        judge_reading(call, directory, name, need, follow);
        return;
    }
    if (!*name && need != NEED_EXECUTE)
        return;
    directory_cache_clear(denials->directory);
    const char *path = absolute(call, directory, name);
    if (path && need == NEED_EXECUTE)
        fetch_argv(call, path, args[operand->path + 1]);
    if (path && *name)
        paths_judge(&call->call_context, path, need, follow);
    else if (path && denials->activity && flags & AT_EMPTY_PATH) /* fexecve(3) */
        activity_exec(call->call_context.arena, denials->activity, &denials->call, path);
}

static void judge_unix(const struct call *call, const char *sun_path)
{
    const struct call_context *call_context = &call->call_context;
    strings *bound = &call_context->denials->bound;
    struct arena *run_arena = call_context->denials->plan->arena;
    const char *path = *sun_path ? absolute(call, AT_FDCWD, sun_path) : NULL;
    const char *name = path ? path_resolve(call_context->arena, call_context->root, path).path
                            : text_format(call_context->arena, "@%s", sun_path + 1);
    bool binds = call->data->nr == SYS_bind;
    if (binds && path)
        paths_judge(call_context, path, NEED_CREATE, false);
    /* Once the list has MAX_BOUND names, the sandbox's own sockets could no longer be told from the
     * host's. */
    if (bound->count == MAX_BOUND)
        return;
    if (!binds)
        sockets_judge_name(call_context, name);
    else if (!strings_have(bound, name))
        vec_push(run_arena, bound, text_copy(run_arena, name));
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
        if (call->call_context.denials->activity && !call->call_context.denials->refused)
            sockets_audit(&call->call_context, (int)call->data->args[0], &target);
    }
}

const char *calls_executed_path(struct arena *arena, pid_t pid)
{
    AUTO_CLOSE int vector = open(text_format(arena, "/proc/%d/auxv", pid), O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int memory = open(text_format(arena, "/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    char path[PATH_MAX] = "";
    for (unsigned long entry[2]; vector >= 0 && read(vector, entry, sizeof entry) == sizeof entry;)
        if (entry[0] == AT_EXECFN && pread(memory, path, sizeof path - 1, (off_t)entry[1]) > 0)
            return text_copy(arena, path);
    return NULL;
}

void calls_judge(struct denials *denials, pid_t pid, const struct seccomp_data *data)
{
    AUTO_ARENA struct arena arena = {0};
    denials_begin_call(denials, &arena, pid);
    if (data->nr == SYS_exit_group || data->nr == SYS_fchdir) {
        directory_cache_clear(denials->directory);
        if (data->nr == SYS_exit_group && (data->args[0] & 0xff) == 0)
            denials_note_success(denials);
        return;
    }
    AUTO_CLOSE int memory =
        denials->pages_may_block
            ? open(text_format(&arena, "/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC)
            : -1;
    if (denials->pages_may_block && memory < 0) {
        if (denials->activity && !procfs_is_gone())
            audit_log_drop(&denials->activity->log, UNREADABLE);
        return;
    }
    char root[sizeof "/proc/2147483647/root"];
    snprintf(root, sizeof root, "/proc/%u/root", (unsigned)pid);
    struct call call = {{&arena, denials, root}, pid, memory, data};
    if (data->nr == SYS_connect || data->nr == SYS_bind)
        judge_socket(&call);
    for (size_t i = 0; i < COUNT(operands); i++)
        if (operands[i].number == data->nr)
            judge_operand(&call, &operands[i]);
}
