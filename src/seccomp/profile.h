/* A filter as a list of rules, before libseccomp compiles it. Linux only; used by the supervisor
 * and, for the built-in profiles, by the build. */
#pragma once

#include "seccomp/filter.h"

#include <seccomp.h>

/* Built-in profiles answer every later system call with ENOSYS, so that its callers fall back. */
enum {
    LAST_REVIEWED_SYSCALL = 450,
    MAX_CONDITIONS = 6
};

struct syscall_rule {
    const char *name;
    uint32_t action;
    unsigned condition_count;
    struct scmp_arg_cmp conditions[MAX_CONDITIONS];
};

struct profile {
    uint32_t fallback; /* the action where no rule matches */
    int newest;        /* a higher number that no rule names gets ENOSYS; 0 for no such bound */
    VEC(struct syscall_rule) rules;
};

/* `arch` is one of libseccomp's SCMP_ARCH_ tokens. */
struct profile profile_built_in(struct arena *arena, uint32_t arch, enum filter_base base,
                                bool nested);
struct profile profile_of_guards(struct arena *arena, unsigned guards);

bool profile_read_oci(struct arena *arena, const struct filter_request *request,
                      struct profile *profile, struct error *error);

bool profile_compile(struct arena *arena, const struct profile *profile, uint32_t arch,
                     struct filter_program *program, struct error *error);

/* A name's number here: negative if only other architectures have it, __NR_SCMP_ERROR if none. */
int profile_syscall_number(const char *name);

/* The name of a number, or NULL. */
const char *profile_syscall_name(struct arena *arena, uint32_t arch, int number);
