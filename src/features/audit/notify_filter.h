/* Turns a run's filters into one that notifies, and evaluates them as the kernel would have. Linux
 * only. Runs in the supervisor, on programs that sbx compiled. */
#pragma once

#include "seccomp/filter.h"

#include <linux/seccomp.h>

typedef VEC(uint32_t) call_numbers;

struct ruling {
    uint32_t action;   /* a SECCOMP_RET_ value, with its data */
    bool by_arguments; /* the number alone did not decide it */
};

/* An empty program allows. An instruction that libseccomp does not emit refuses. */
struct ruling bpf_evaluate(struct filter_program program, const struct seccomp_data *call);

/* Whether a program lets a call go ahead in any way but a plain allow: by logging or tracing it. */
bool bpf_passes_otherwise(struct filter_program program);

/* A program that notifies where `profile` or `guards` return an errno, and for the `watched` calls
 * that both allow. Returns false if it is too long for the kernel. */
bool bpf_make_notifying(struct arena *arena, struct filter_program profile,
                        struct filter_program guards, const call_numbers *watched,
                        struct filter_program *notifying);
