/* Reads one input as an OCI seccomp profile, and compiles it. The program is one that the kernel
 * would take, and gives each call that has no conditions one of the actions written for it. */
#include "seccomp/profile.h"

#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

static bool holds(const struct sock_filter *test, uint32_t value)
{
    unsigned op = BPF_OP(test->code);
    return op == BPF_JEQ   ? value == test->k
           : op == BPF_JGT ? value > test->k
           : op == BPF_JGE ? value >= test->k
                           : (value & test->k) != 0;
}

/* Runs the few kinds of instruction that libseccomp writes, on a call whose arguments are 0. */
static uint32_t action_for(struct filter_program program, int number)
{
    const struct sock_filter *code = program.code;
    struct seccomp_data call = {.nr = number, .arch = seccomp_arch_native()};
    uint32_t value = 0;
    for (size_t at = 0;; at++) {
        assert(at < program.bytes / sizeof *code);
        const struct sock_filter *step = &code[at];
        if (step->code == (BPF_RET | BPF_K))
            return step->k;
        if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
            assert(step->k <= sizeof call - sizeof value);
            memcpy(&value, (const char *)&call + step->k, sizeof value);
        } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
            value &= step->k;
        } else {
            assert(BPF_CLASS(step->code) == BPF_JMP);
            at += BPF_OP(step->code) == BPF_JA ? step->k : holds(step, value) ? step->jt : step->jf;
        }
    }
}

static void check_call(const struct profile *profile, struct filter_program program,
                       const char *name)
{
    int number = profile_syscall_number(name);
    uint32_t action = number < 0 ? 0 : action_for(program, number);
    bool written = number < 0;
    bool always_matched = false;
    vec_each (rule, &profile->rules)
        if (text_equal(rule->name, name)) {
            written |= rule->action == action;
            always_matched |= rule->condition_count == 0;
        }
    assert(written || (action == profile->fallback && !always_matched));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = file_holding(data, size);
    struct filter_request request = {.base = FILTER_FILE, .path = name_of(&arena, fd)};
    struct profile profile = {0};
    struct filter_program program;
    struct error error = {0};
    vec_push(&arena, &request.capabilities, "net_raw");
    bool accepted = profile_read_oci(&arena, &request, &profile, &error) &&
                    profile_compile(&arena, &profile, seccomp_arch_native(), &program, &error);
    check_error(accepted, &error);
    if (!accepted)
        return 0;
    assert(program.bytes > 0 && program.bytes <= BPF_MAXINSNS * sizeof(struct sock_filter));
    vec_each (rule, &profile.rules)
        check_call(&profile, program, rule->name);
    return 0;
}
