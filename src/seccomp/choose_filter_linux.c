/* Picks a filter that the build compiled, or compiles one; see filter.h. */
#include "seccomp/profile.h"

#include "base/text.h"

#include <errno.h>

/* Defines built_in[base][nested] and built_guards[]. */
#include "filters.inc"

static void override(struct arena *arena, struct profile *profile, const char *name,
                     uint32_t action)
{
    size_t kept = 0;
    vec_each (rule, &profile->rules)
        if (!text_equal(rule->name, name))
            profile->rules.items[kept++] = *rule;
    profile->rules.count = kept;
    vec_push(arena, &profile->rules, (struct syscall_rule){.name = name, .action = action});
}

bool filter_build(struct arena *arena, const struct filter_request *request,
                  struct filter_program *program, struct error *error)
{
    *program = (struct filter_program){0};
    if (request->base == FILTER_NONE && request->deny.count == 0)
        return true;
    if (request->base < FILTER_NONE && request->allow.count == 0 && request->deny.count == 0) {
        *program = built_in[request->base][request->nested];
        return true;
    }

    uint32_t arch = seccomp_arch_native();
    struct profile profile = {0};
    if (request->base != FILTER_FILE)
        profile = profile_built_in(arena, arch, request->base, request->nested);
    else if (!profile_read_oci(arena, request, &profile, error))
        return false;
    vec_each (name, &request->allow)
        override(arena, &profile, *name, SCMP_ACT_ALLOW);
    vec_each (name, &request->deny)
        override(arena, &profile, *name,
                 SCMP_ACT_ERRNO(text_equal(*name, "clone3") ? ENOSYS : EPERM));
    return profile_compile(arena, &profile, arch, program, error);
}

bool filter_build_guards(struct arena *arena, unsigned guards, struct filter_program *program,
                         struct error *error)
{
    *program = (struct filter_program){0};
    for (size_t i = 0; i < COUNT(built_guards); i++)
        if (built_guards[i].guards == guards)
            *program = built_guards[i].program;
    if (guards == 0 || program->code)
        return true;
    struct profile profile = profile_of_guards(arena, guards);
    return profile_compile(arena, &profile, seccomp_arch_native(), program, error);
}

bool filter_guards_refuse(unsigned guards, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    struct profile profile = profile_of_guards(&arena, guards);
    vec_each (rule, &profile.rules)
        if (rule->condition_count == 0 && text_equal(rule->name, name))
            return true;
    return guards != 0 && profile_syscall_number(name) > profile.newest;
}

bool filter_suits_tracing(const struct filter_request *request)
{
    const strings *allow = &request->allow;
    return request->base == FILTER_STRICT && !strings_have(allow, "ptrace") &&
           !strings_have(allow, "clone") && !strings_have(allow, "clone3");
}

bool filter_knows(const char *name)
{
    return profile_syscall_number(name) != __NR_SCMP_ERROR;
}

strings filter_syscall_names(struct arena *arena)
{
    strings names = {0};
    for (int number = 0; number < 2 * LAST_REVIEWED_SYSCALL; number++) {
        const char *name = profile_syscall_name(arena, seccomp_arch_native(), number);
        if (name)
            vec_push(arena, &names, name);
    }
    return names;
}
