/* Classic BPF, as far as seccomp filters use it; see notify_filter.h. */
#include "run/notify_filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <string.h>
#include <sys/syscall.h>

#define LOAD (BPF_LD | BPF_W | BPF_ABS)
#define RETURN (BPF_RET | BPF_K)

typedef VEC(struct sock_filter) instructions;

static size_t length_of(struct filter_program program)
{
    return program.bytes / sizeof(struct sock_filter);
}

static bool jump_is_taken(struct sock_filter jump, uint32_t value)
{
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
        return value == jump.k;
    case BPF_JGT:
        return value > jump.k;
    case BPF_JGE:
        return value >= jump.k;
    default:
        return value & jump.k;
    }
}

struct bpf_result bpf_evaluate(struct filter_program program, const struct seccomp_data *call)
{
    const struct sock_filter *code = program.code;
    struct bpf_result result = {.action =
                                    program.bytes ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW};
    uint32_t value = 0;
    for (size_t at = 0; at < length_of(program); at++) {
        struct sock_filter step = code[at];
        if (step.code == LOAD && step.k <= sizeof *call - sizeof value) {
            memcpy(&value, (const char *)call + step.k, sizeof value);
            result.by_arguments |= step.k >= offsetof(struct seccomp_data, args);
        } else if (step.code == (BPF_ALU | BPF_AND)) {
            value &= step.k;
        } else if (step.code == (BPF_JMP | BPF_JA)) {
            at += step.k;
        } else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K) {
            at += jump_is_taken(step, value) ? step.jt : step.jf;
        } else {
            result.action = step.code == RETURN ? step.k : result.action;
            break;
        }
    }
    return result;
}

static bool logs_or_traces(struct sock_filter step)
{
    uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
    return step.code == RETURN && (action == SECCOMP_RET_LOG || action == SECCOMP_RET_TRACE);
}

bool bpf_passes_otherwise(struct filter_program program)
{
    const struct sock_filter *code = program.code;
    for (size_t at = 0; at < length_of(program); at++)
        if (logs_or_traces(code[at]))
            return true;
    return false;
}

static struct sock_filter jump_over(size_t count)
{
    return (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)count);
}

/* Appends a program whose allows go on to whatever is appended next. */
static void chain(struct arena *arena, instructions *out, struct filter_program program,
                  bool refusals)
{
    const struct sock_filter *code = program.code;
    size_t length = length_of(program);
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = code[at];
        if (step.code == RETURN && step.k == SECCOMP_RET_ALLOW)
            step = jump_over(length - at - 1);
        else if (refusals && step.code == RETURN &&
                 (step.k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
            step.k = SECCOMP_RET_USER_NOTIF;
        vec_push(arena, out, step);
    }
}

static void load(struct arena *arena, instructions *out, uint32_t offset)
{
    vec_push(arena, out, (struct sock_filter)BPF_STMT(LOAD, offset));
}

static void return_if(struct arena *arena, instructions *out, uint16_t test, uint32_t operand,
                      bool outcome, uint32_t action)
{
    vec_push(arena, out, (struct sock_filter)BPF_JUMP(BPF_JMP | test, operand, !outcome, outcome));
    vec_push(arena, out, (struct sock_filter)BPF_STMT(RETURN, action));
}

/* Appends the end of the program for calls that have passed, with `action` for those not watched.
 */
static void watch(struct arena *arena, instructions *out, const call_numbers *watched,
                  uint32_t action)
{
    load(arena, out, offsetof(struct seccomp_data, arch));
    return_if(arena, out, BPF_JEQ, seccomp_arch_native(), false, action);
    load(arena, out, offsetof(struct seccomp_data, nr));
    vec_each (number, watched)
        return_if(arena, out, BPF_JEQ, *number, true, SECCOMP_RET_USER_NOTIF);

    /* A later listener would get the notifications, and could let refused calls go on. The kernel
     * refuses one with EBUSY only while the supervisor lives, so the filter refuses it too. */
    return_if(arena, out, BPF_JEQ, SYS_seccomp, false, action);
    load(arena, out,
         offsetof(struct seccomp_data, args[1]) +
             (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint32_t) : 0));
    return_if(arena, out, BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, true,
              SECCOMP_RET_ERRNO | EBUSY);
    vec_push(arena, out, (struct sock_filter)BPF_STMT(RETURN, action));
}

bool bpf_make_notifying(struct arena *arena, const struct notify_request *request,
                        struct filter_program *notifying)
{
    instructions out = {0};
    chain(arena, &out, request->profile, request->refusals);
    chain(arena, &out, request->guards, request->refusals);
    size_t chained = out.count;
    watch(arena, &out, &request->watched, SECCOMP_RET_ALLOW);
    for (size_t at = 0; at < chained && out.count <= BPF_MAXINSNS; at++)
        if (logs_or_traces(out.items[at])) {
            uint32_t action = out.items[at].k;
            out.items[at] = jump_over(out.count - at - 1);
            watch(arena, &out, &request->watched, action);
        }
    *notifying = (struct filter_program){out.items, out.count * sizeof *out.items};
    return out.count <= BPF_MAXINSNS;
}
