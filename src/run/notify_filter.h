/* Turns a run's filters into one that notifies, and evaluates them as the kernel would. Linux only.
 * Runs in the supervisor. It trusts the filters, which sbx compiled. */
#pragma once

#include "run/seccomp_notify.h"
#include "seccomp/filter.h"

#include <linux/seccomp.h>

struct bpf_result {
    uint32_t action;   /* a SECCOMP_RET_ value, with its data */
    bool by_arguments; /* the number alone did not decide it */
};

/* An empty program allows. An instruction that libseccomp does not emit refuses. */
struct bpf_result bpf_evaluate(struct filter_program program, const struct seccomp_data *call);

/* Whether a program lets a call go ahead in any way but a plain allow: by logging or tracing it. */
bool bpf_passes_otherwise(struct filter_program program);

struct notify_request {
    struct filter_program profile;
    struct filter_program guards; /* empty if they stay a filter of their own */
    call_numbers watched;
    bool refusals; /* also notify where either program returns an errno */
};

/* A program that notifies for the watched calls that the profile and the guards let pass, in any
 * way. Returns false if it is too long for the kernel. */
bool bpf_make_notifying(struct arena *arena, const struct notify_request *request,
                        struct filter_program *notifying);
