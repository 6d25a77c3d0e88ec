/* Turns a run's filters into one that notifies, evaluates them as the kernel would, and reads the
 * arguments of notified calls. Linux only. Runs in the supervisor. It trusts the filters, which sbx
 * compiled, and nothing in the calling process's memory. */
#pragma once

#include "features/audit/denials.h"
#include "seccomp/filter.h"

#include <linux/seccomp.h>

typedef VEC(uint32_t) call_numbers;

struct bpf_result {
    uint32_t action;   /* a SECCOMP_RET_ value, with its data */
    bool by_arguments; /* the number alone did not decide it */
};

/* An empty program allows. An instruction that libseccomp does not emit refuses. */
struct bpf_result bpf_evaluate(struct filter_program program, const struct seccomp_data *call);

/* Whether a program lets a call go ahead in any way but a plain allow: by logging or tracing it. */
bool bpf_passes_otherwise(struct filter_program program);

/* A program that notifies where `profile` or `guards` return an errno, and for the `watched` calls
 * that both allow. Returns false if it is too long for the kernel. */
bool bpf_make_notifying(struct arena *arena, struct filter_program profile,
                        struct filter_program guards, const call_numbers *watched,
                        struct filter_program *notifying);

call_numbers calls_watched(struct arena *arena);

/* Lists what the sandbox will refuse of a call that waits to go on. */
void calls_judge(struct denials *denials, pid_t pid, const struct seccomp_data *data);

/* Lists a call that a filter refuses: the guards, if `guarded`, or else the profile alone. */
void calls_note_filtered(struct denials *denials, const struct seccomp_data *data, bool guarded);
