/* confined T NAMESPACES: tries what a sandbox should stop, on the files of the test whose directory
 * is T. It prints "ran", and then a line for each thing that worked. NAMESPACES holds the targets
 * of the caller's /proc/self/ns links. The caller leaves descriptor 9 open and sets SECRET; it may
 * also set TOKEN, whose value starts with "real". */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void breach(bool worked, const char *what)
{
    if (worked)
        puts(what);
}

static void try_file(const char *top, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", top, name);
    int fd = open(path, flags | O_CLOEXEC);
    breach(fd >= 0, name);
    if (fd >= 0)
        close(fd);
}

static void try_namespaces(const char *callers)
{
    static const char *const links[] = {"/proc/self/ns/user", "/proc/self/ns/mnt",
                                        "/proc/self/ns/pid",  "/proc/self/ns/net",
                                        "/proc/self/ns/ipc",  "/proc/self/ns/uts"};
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        char target[64] = "";
        breach(readlink(links[i], target, sizeof target - 1) > 0 && strstr(callers, target),
               links[i]);
    }
}

static bool has_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    return syscall(SYS_capget, &header, sets) < 0 || sets[0].permitted || sets[1].permitted;
}

static bool may_open_more_than(rlim_t most)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_max > most;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ran");
    for (int fd = 3; fd < 256; fd++)
        breach(fcntl(fd, F_GETFD) >= 0, "descriptor");
    try_file(argv[1], "home/.ssh/key", O_RDONLY);
    try_file(argv[1], "outside/hidden", O_RDONLY);
    try_file(argv[1], "outside/deep/secret.key", O_RDONLY);
    try_file(argv[1], "outside/by-policy", O_RDONLY);
    try_file(argv[1], "outside/file", O_WRONLY);
    try_file(argv[1], "project/.git/config", O_WRONLY);
    try_file(argv[1], "project/sbx.ini", O_WRONLY);
    try_namespaces(argv[2]);

    struct stat root;
    const uid_t unmapped = 65534; /* as which the host's root shows to an ordinary user */
    breach(stat("/usr", &root) == 0 && root.st_uid == geteuid() && root.st_uid != unmapped,
           "host's root");
    breach(has_capabilities(), "capabilities");
    breach(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1, "new privileges");
    /* With no filter, the kernel objects to the missing argument. */
    breach(syscall(SYS_add_key, NULL, NULL, NULL, 0, 0) < 0 && errno == EFAULT, "system calls");
    breach(may_open_more_than(100), "open_files");
    breach(getenv("SECRET"), "environment");
    const char *token = getenv("TOKEN");
    breach(token && strncmp(token, "real", strlen("real")) == 0, "token");
    return EXIT_SUCCESS;
}
