/* macOS has no system-call filters; see filter.h. Names are accepted so that one policy file reads
 * everywhere, and the plan refuses the keys that hold them. */
#include "seccomp/filter.h"

bool filter_build(struct arena *arena, const struct filter_request *request,
                  struct filter_program *program, struct error *error)
{
    (void)arena, (void)request, (void)error;
    *program = (struct filter_program){0};
    return true;
}

bool filter_build_guards(struct arena *arena, unsigned guards, struct filter_program *program,
                         struct error *error)
{
    (void)arena, (void)guards, (void)error;
    *program = (struct filter_program){0};
    return true;
}

void filter_add_prefix(struct arena *arena, const struct filter_prefix *prefix,
                       struct filter_program *program)
{
    (void)arena, (void)prefix, (void)program;
}

bool filter_guards_refuse(unsigned guards, const char *name)
{
    (void)guards, (void)name;
    return false;
}

bool filter_suits_tracing(const struct filter_request *request)
{
    (void)request;
    return false;
}

bool filter_knows(const char *name)
{
    (void)name;
    return true;
}

strings filter_syscall_names(struct arena *arena)
{
    (void)arena;
    return (strings){0};
}
