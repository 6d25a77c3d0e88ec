/* Rules that are written as BPF at each launch, since they depend on the command's ids or cover
 * other architectures; see filter_add_prefix in filter.h. Runs in the supervisor. Each rule either
 * returns an action or falls through to the next. */
#include "seccomp/filter.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

/* Offsets in struct seccomp_data. Every supported architecture is little-endian. */
#define ARCH offsetof(struct seccomp_data, arch)
#define NUMBER offsetof(struct seccomp_data, nr)
#define LOW(argument) (offsetof(struct seccomp_data, args) + (argument) * sizeof(uint64_t))
#define HIGH(argument) (LOW(argument) + sizeof(uint32_t))

struct condition {
    size_t offset;
    uint32_t value;
    bool equal;
};

#define IS(offset, value) ((struct condition){offset, value, true})
#define IS_NOT(offset, value) ((struct condition){offset, value, false})

struct builder {
    struct arena *arena;
    struct buffer code;
};

static void emit(struct builder *b, struct sock_filter instruction)
{
    buffer_add(b->arena, &b->code, &instruction, sizeof instruction);
}

/* Skips `rest` more instructions unless the condition holds. */
static void require(struct builder *b, struct condition condition, uint8_t rest)
{
    emit(b, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)condition.offset));
    emit(b, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, condition.value,
                                         condition.equal ? 0 : rest, condition.equal ? rest : 0));
}

/* The call returns -`code` if both conditions of either pair hold. The kernel caches the answer for
 * other calls only if no argument is loaded for them, so the number is tested first. */
static void add_rule(struct builder *b, uint32_t arch, uint32_t number,
                     const struct condition pairs[2][2], unsigned code)
{
    enum {
        REQUIRE_LENGTH = 2,
        PAIR_LENGTH = 2 * REQUIRE_LENGTH + 1
    };
    require(b, IS(NUMBER, number), REQUIRE_LENGTH + 2 * PAIR_LENGTH);
    require(b, IS(ARCH, arch), 2 * PAIR_LENGTH);
    for (size_t i = 0; i < 2; i++) {
        require(b, pairs[i][0], REQUIRE_LENGTH + 1);
        require(b, pairs[i][1], 1);
        emit(b, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code));
    }
}

/* The kernel refuses to change init's priority, affinity or memory, because init has a capability
 * that the command lacks. prlimit(2) compares only their ids, which are the same. */
static void guard_init(struct builder *b, const struct filter_prefix *prefix)
{
    const uint32_t entries[][2] = {
        {seccomp_arch_native(), SYS_prlimit64},
#if defined __x86_64__
        {AUDIT_ARCH_X86_64, __X32_SYSCALL_BIT | SYS_prlimit64},
        {AUDIT_ARCH_I386, 340},
#elif defined __aarch64__
        {AUDIT_ARCH_ARM, 369},
#else
        {AUDIT_ARCH_RISCV32, SYS_prlimit64},
#endif
    };
    struct condition target = prefix->any_pid ? IS_NOT(LOW(0), 0) : IS(LOW(0), 1);
    const struct condition sets_limit[2][2] = {{target, IS_NOT(LOW(2), 0)},
                                               {target, IS_NOT(HIGH(2), 0)}};
    for (size_t i = 0; i < (prefix->other_abis ? COUNT(entries) : 1); i++)
        add_rule(b, entries[i][0], entries[i][1], sets_limit, EPERM);
}

/* A user namespace answers EINVAL for an id that it does not map. Programs expect what they get
 * outside: EPERM as an ordinary user, which fakeroot ignores, and success as root. */
static void answer_chown(struct builder *b, uid_t uid, gid_t gid)
{
    static const struct {
        uint32_t number;
        unsigned uid_argument; /* the gid follows it */
    } calls[] = {
        {SYS_fchownat, 2},
        {SYS_fchown, 1},
#ifdef SYS_chown
        {SYS_chown, 1},
        {SYS_lchown, 1},
#endif
    };
    for (size_t i = 0; i < COUNT(calls); i++) {
        size_t user = LOW(calls[i].uid_argument);
        size_t group = LOW(calls[i].uid_argument + 1);
        const struct condition unmapped[2][2] = {{IS_NOT(user, uid), IS_NOT(user, UINT32_MAX)},
                                                 {IS_NOT(group, gid), IS_NOT(group, UINT32_MAX)}};
        add_rule(b, seccomp_arch_native(), calls[i].number, unmapped, uid == 0 ? 0 : EPERM);
    }
}

/* Locks, leases and F_NOTIFY belong to an inode, so sandboxes that share a file can signal to each
 * other with them. The errors are those that isolate gives. */
static void refuse_locks(struct builder *b)
{
    static const uint32_t commands[][2] = {
        {F_SETLK, F_SETLKW}, {F_OFD_SETLK, F_OFD_SETLKW}, {F_SETLEASE, F_NOTIFY}};
    struct condition always = IS(ARCH, seccomp_arch_native());
    for (size_t i = 0; i < COUNT(commands); i++) {
        const struct condition either[2][2] = {{IS(LOW(1), commands[i][0]), always},
                                               {IS(LOW(1), commands[i][1]), always}};
        add_rule(b, seccomp_arch_native(), SYS_fcntl, either, EPERM);
    }
    const struct condition any_call[2][2] = {{always, always}, {always, always}};
    add_rule(b, seccomp_arch_native(), SYS_flock, any_call, ENOSYS);
}

void filter_add_prefix(struct arena *arena, const struct filter_prefix *prefix,
                       struct filter_program *program)
{
    struct builder b = {.arena = arena};
    if (prefix->guard_init)
        guard_init(&b, prefix);
    if (prefix->answer_chown)
        answer_chown(&b, prefix->uid, prefix->gid);
    if (prefix->refuse_locks)
        refuse_locks(&b);
    if (b.code.length == 0)
        return;
    if (program->bytes > 0)
        buffer_add(arena, &b.code, program->code, program->bytes);
    else
        emit(&b, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    *program = (struct filter_program){b.code.data, b.code.length};
}
