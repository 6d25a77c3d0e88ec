/* usage: filters ARCHITECTURE
 * Runs at build time, on the build machine. Prints the usual filters as C, so that a launch does
 * not have to compile them. */
#include "seccomp/profile.h"

#include <stdio.h>
#include <stdlib.h>

static const unsigned usual_guards[] = {
    GUARD_SETUID,
    GUARD_HOST_OBJECTS | GUARD_TCP_ONLY,
    GUARD_HOST_OBJECTS | GUARD_TCP_ONLY | GUARD_UNIX,
    GUARD_HOST_OBJECTS | GUARD_NETWORK,
    GUARD_HOST_OBJECTS | GUARD_NETWORK | GUARD_UNIX,
    GUARD_HOST_OBJECTS | GUARD_NETWORK | GUARD_SCHEDULING,
    GUARD_HOST_OBJECTS | GUARD_NETWORK | GUARD_UNIX | GUARD_SCHEDULING,
};

static void print(struct arena *arena, struct profile profile, uint32_t arch)
{
    struct filter_program program;
    struct error error = {0};
    if (!profile_compile(arena, &profile, arch, &program, &error)) {
        error_print(&error);
        exit(EXIT_FAILURE);
    }
    printf("{(const uint64_t[]){");
    for (size_t i = 0; i < program.bytes / sizeof(uint64_t); i++)
        printf("%#llx,\n", (unsigned long long)((const uint64_t *)program.code)[i]);
    printf("}, %zu},\n", program.bytes);
}

int main(int argc, char **argv)
{
    /* The rules name ioctls and flags by this machine's values, which these three share. */
    uint32_t arch = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;
    if (arch != SCMP_ARCH_X86_64 && arch != SCMP_ARCH_AARCH64 && arch != SCMP_ARCH_RISCV64) {
        say("the built-in filters are written for x86_64, aarch64 and riscv64 only");
        return EXIT_FAILURE;
    }

    AUTO_ARENA struct arena arena = {0};
    puts("static const struct filter_program built_in[FILTER_NONE][2] = {");
    for (enum filter_base base = 0; base < FILTER_NONE; base++) {
        puts("{");
        print(&arena, profile_built_in(&arena, arch, base, false), arch);
        print(&arena, profile_built_in(&arena, arch, base, true), arch);
        puts("},");
    }
    puts("};\nstatic const struct { unsigned guards; struct filter_program program; } "
         "built_guards[] = {");
    for (size_t i = 0; i < COUNT(usual_guards); i++) {
        printf("{%u, ", usual_guards[i]);
        print(&arena, profile_of_guards(&arena, usual_guards[i]), arch);
        puts("},");
    }
    puts("};");
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
