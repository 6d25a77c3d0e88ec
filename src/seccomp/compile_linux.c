/* Compiles a profile to BPF with libseccomp; see profile.h. */
#include "seccomp/profile.h"

#include "base/io.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

/* The calls after LAST_REVIEWED_SYSCALL, which the installed libseccomp may not know. They have the
 * same numbers on every architecture. */
static const char *const newer[] = {
    "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
    "futex_wait",        "futex_requeue",     "statmount",        "listmount",
    "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
    "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
    "open_tree_attr",    "file_getattr",      "file_setattr",
};

int profile_syscall_number(const char *name)
{
    for (size_t i = 0; i < COUNT(newer); i++)
        if (text_equal(name, newer[i]))
            return LAST_REVIEWED_SYSCALL + 1 + (int)i;
    return seccomp_syscall_resolve_name(name);
}

const char *profile_syscall_name(struct arena *arena, uint32_t arch, int number)
{
    if (number > LAST_REVIEWED_SYSCALL && number <= LAST_REVIEWED_SYSCALL + (int)COUNT(newer))
        return newer[number - LAST_REVIEWED_SYSCALL - 1];
    AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(arch, number);
    return name ? text_copy(arena, name) : NULL;
}

static void release(scmp_filter_ctx *context)
{
    seccomp_release(*context);
}

/* libseccomp cannot match a range of numbers, so this check is written as BPF and goes first. */
static void add_bound(struct arena *arena, const struct profile *profile, struct buffer *code)
{
    VEC(uint32_t) named = {0};
    vec_each (rule, &profile->rules)
        if (profile_syscall_number(rule->name) > profile->newest && named.count < UINT8_MAX - 2)
            vec_push(arena, &named, (uint32_t)profile_syscall_number(rule->name));

    struct sock_filter load = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    buffer_add(arena, code, &load, sizeof load);
    for (size_t i = 0; i < named.count; i++) {
        struct sock_filter pass =
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, named.items[i], (uint8_t)(named.count - i + 1), 0);
        buffer_add(arena, code, &pass, sizeof pass);
    }
    struct sock_filter bound[] = {
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, (uint32_t)profile->newest, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    buffer_add(arena, code, bound, sizeof bound);
}

/* libseccomp returns a negated errno. */
static bool succeeded(int result)
{
    if (result < 0)
        errno = -result;
    return result >= 0;
}

bool profile_compile(struct arena *arena, const struct profile *profile, uint32_t arch,
                     struct filter_program *program, struct error *error)
{
    enum {
        SORT_AS_TREE = 2
    };
    __attribute__((cleanup(release))) scmp_filter_ctx context = seccomp_init(profile->fallback);
    bool foreign = arch != seccomp_arch_native();
    errno = EINVAL;
    if (!context ||
        !succeeded(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS))) ||
        !succeeded(seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, SORT_AS_TREE)) ||
        (foreign && (!succeeded(seccomp_arch_add(context, arch)) ||
                     !succeeded(seccomp_arch_remove(context, SCMP_ARCH_NATIVE)))))
        return fail_errno(error, "libseccomp cannot start a filter");

    vec_each (rule, &profile->rules) {
        int number = profile_syscall_number(rule->name);
        bool absent = number <= LAST_REVIEWED_SYSCALL &&
                      seccomp_syscall_resolve_name_arch(arch, rule->name) < 0;
        if (rule->action != profile->fallback && !absent &&
            !succeeded(seccomp_rule_add_array(context, rule->action, number, rule->condition_count,
                                              rule->conditions)))
            return fail_errno(error, "libseccomp refuses the rule for %s", rule->name);
    }

    struct buffer code = {0};
    if (profile->newest)
        add_bound(arena, profile, &code);
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    if (fd < 0 || !succeeded(seccomp_export_bpf(context, fd)) || lseek(fd, 0, SEEK_SET) < 0 ||
        !io_read_all(arena, fd, BPF_MAXINSNS * sizeof(struct sock_filter), &code))
        return fail_errno(error, "cannot compile the system-call filter");
    *program = (struct filter_program){code.data, code.length};
    return true;
}
