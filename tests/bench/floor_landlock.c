/* usage: floor_landlock COMMAND [ARG...]
 * The least that the landlock back end can do: an init, a temporary directory, a rule for each
 * neighbour on the way to $HOME, and sbx's two filters. It has no policy, and is not safe. */
#include "seccomp/filter.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filters.inc"

enum {
    READ = LANDLOCK_ACCESS_FS_READ_FILE,
    WRITE = READ | LANDLOCK_ACCESS_FS_WRITE_FILE
};

static int must(long result)
{
    if (result < 0) {
        perror("floor_landlock");
        _exit(EXIT_FAILURE);
    }
    return (int)result;
}

static void allow(int ruleset, int at, const char *path, unsigned access)
{
    struct landlock_path_beneath_attr rule = {access, must(openat(at, path, O_PATH | O_CLOEXEC))};
    must(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
    close(rule.parent_fd);
}

static void allow_all_but(int ruleset, char *path)
{
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        DIR *directory = opendir(*path ? path : "/");
        if (!directory)
            _exit(EXIT_FAILURE);
        for (const struct dirent *entry; (entry = readdir(directory));)
            if (entry->d_name[0] != '.' && entry->d_type != DT_LNK &&
                strcmp(entry->d_name, slash + 1) != 0)
                allow(ruleset, dirfd(directory), entry->d_name, READ);
        closedir(directory);
    }
}

static void load(struct filter_program filter)
{
    struct sock_fprog program = {(unsigned short)(filter.bytes / sizeof(struct sock_filter)),
                                 (struct sock_filter *)filter.code};
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static _Noreturn void become_command(int ruleset, char **argv)
{
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    must(syscall(SYS_landlock_restrict_self, ruleset, 0));
    for (size_t i = 0; i < COUNT(built_guards); i++)
        if (built_guards[i].guards == (GUARD_HOST_OBJECTS | GUARD_NETWORK))
            load(built_guards[i].program);
    load(built_in[FILTER_DEFAULT][false]);
    execv(argv[0], argv);
    _exit(EXIT_FAILURE);
}

static int wait_for_child(void)
{
    int status = 0;
    must(wait(&status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *home = getenv("HOME");
    if (argc < 2 || !home)
        return EXIT_FAILURE;
    if (must(fork()) > 0)
        _exit(wait_for_child());

    char tmp[] = "/tmp/floor-XXXXXX";
    char secret[PATH_MAX];
    must(setsid());
    must(mkdtemp(tmp) ? snprintf(secret, sizeof secret, "%s/.ssh", home) : -1);
    int ruleset =
        must(syscall(SYS_landlock_create_ruleset, &(uint64_t){WRITE}, sizeof(uint64_t), 0));
    allow_all_but(ruleset, secret);
    allow(ruleset, AT_FDCWD, ".", WRITE);
    allow(ruleset, AT_FDCWD, tmp, WRITE);
    /* NOLINTBEGIN(clang-analyzer-*fork): sbx too shares its memory until the exec */
    pid_t command = vfork();
    if (command == 0)
        become_command(ruleset, argv + 1);
    /* NOLINTEND(clang-analyzer-*fork) */
    int status = wait_for_child();
    must(rmdir(tmp));
    _exit(status);
}
