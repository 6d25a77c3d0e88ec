/* Leaves, and looks for, all that one job could pass on to the next. Each argument is a step:
 *
 *   leave     files, a process, IPC objects, listening sockets and closed TCP connections
 *   strand    a named socket that is in flight on itself, and so outlives its process
 *   find      prints the kind of each trace that is there
 *   network   prints a number that no other network namespace has had since the boot
 */
#include <dirent.h>
#include <fcntl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    KEY = 0x5b7,
    PORT = 4567,
    NETNS_COOKIE = 71 /* SO_NETNS_COOKIE */
};

static const char *const files[] = {"trace", "/tmp/trace", "/var/tmp/trace", "/dev/shm/trace"};
static const struct sockaddr_un name = {AF_UNIX, "\0trace"};

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

/* With no interface up the connection fails, and only moves a counter. */
static void leave_connections(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    must(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
             listen(listener, 1) == 0,
         "listen");
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (connect(client, (struct sockaddr *)&address, sizeof address) == 0)
        must(close(accept(listener, NULL, NULL)) == 0 && close(client) == 0, "close");
}

static void leave(void)
{
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        must(creat(files[i], 0666) >= 0, files[i]);
    must(shmget(KEY, 4096, IPC_CREAT | 0666) >= 0 && semget(KEY, 1, IPC_CREAT | 0666) >= 0 &&
             msgget(KEY, IPC_CREAT | 0666) >= 0,
         "System V");
    must(shm_open("/memory", O_CREAT | O_RDWR, 0666) >= 0 &&
             mq_open("/queue", O_CREAT | O_RDONLY, 0666,
                     &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1}) >= 0,
         "POSIX");
    int local = socket(AF_UNIX, SOCK_STREAM, 0);
    must(bind(local, (const struct sockaddr *)&name, sizeof name) == 0 && listen(local, 1) == 0,
         "bind");
    leave_connections();
    pid_t child = fork();
    must(child >= 0, "fork");
    if (child == 0) {
        setsid();
        sleep(60);
        _exit(0);
    }
}

static void strand(void)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } rights = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
    struct msghdr message = {.msg_control = &rights, .msg_controllen = sizeof rights};
    must(bind(fd, (const struct sockaddr *)&name, sizeof name) == 0 &&
             connect(fd, (const struct sockaddr *)&name, sizeof name) == 0 &&
             sendmsg(fd, &message, 0) == 0,
         "strand");
}

static bool has_line(const char *path, const char *part)
{
    char line[4096];
    bool found = false;
    FILE *file = fopen(path, "re");
    must(file, path);
    while (fgets(line, sizeof line, file))
        found |= strstr(line, part) != NULL;
    fclose(file);
    return found;
}

/* Ip's first two figures are settings. */
static bool has_counted(void)
{
    char line[4096];
    FILE *file = fopen("/proc/net/snmp", "re");
    must(file && fgets(line, sizeof line, file) && fgets(line, sizeof line, file), "snmp");
    fclose(file);
    const char *counters = strchr(strchr(line + strlen("Ip: "), ' ') + 1, ' ');
    return strpbrk(counters, "123456789");
}

static bool has_company(void)
{
    DIR *processes = opendir("/proc");
    bool found = false;
    must(processes, "/proc");
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long pid = strtol(entry->d_name, NULL, 10);
        found |= pid > 1 && pid != getpid();
    }
    closedir(processes);
    return found;
}

static void tell(bool found, const char *kind)
{
    if (found)
        printf("%s ", kind);
}

static void find(void)
{
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        tell(access(files[i], F_OK) == 0, files[i]);
    tell(has_company(), "process");
    tell(shmget(KEY, 0, 0) >= 0, "shmget");
    tell(semget(KEY, 0, 0) >= 0, "semget");
    tell(msgget(KEY, 0) >= 0, "msgget");
    tell(shm_open("/memory", O_RDONLY, 0) >= 0, "shm_open");
    tell(mq_open("/queue", O_RDONLY) >= 0, "mq_open");
    tell(has_line("/proc/net/unix", "@trace"), "unix");
    tell(has_line("/proc/net/tcp", ":0000 0A "), "listener");
    tell(has_counted(), "counters");
    tell(has_line("/proc/net/tcp", "0100007F:"), "connection");
}

static void print_network(void)
{
    unsigned long long cookie = 0;
    socklen_t size = sizeof cookie;
    must(getsockopt(socket(AF_UNIX, SOCK_DGRAM, 0), SOL_SOCKET, NETNS_COOKIE, &cookie, &size) == 0,
         "SO_NETNS_COOKIE");
    printf("%llu", cookie);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "leave") == 0)
            leave();
        else if (strcmp(argv[i], "strand") == 0)
            strand();
        else if (strcmp(argv[i], "find") == 0)
            find();
        else
            print_network();
    return 0;
}
