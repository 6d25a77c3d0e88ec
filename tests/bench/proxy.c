/* usage: proxy SBX
 * Measures the proxy against a server of its own, in a network namespace of its own: a 1 GiB
 * download, 500 connections at once, and the cost of a launch. It runs itself inside the sandbox as
 * the client. */
#include <arpa/inet.h>
#include <limits.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Not a loopback address, so that a transparent connection is redirected as any other is. */
#define SERVER "203.0.113.1"

enum {
    MIB = 1 << 20,
    DOWNLOAD_MIB = 1024,
    PIECE = 128 * 1024,
    DOWNLOADS = 7,
    CROWD = 500,
    LAUNCHES = 101
};

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static struct sockaddr_in address_of(const char *host, const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                .sin_addr = {inet_addr(host)}};
}

static bool skip_head(int fd)
{
    char byte = 0;
    for (int line_ends = 0; line_ends < 2; line_ends = byte == '\r'   ? line_ends
                                                       : byte == '\n' ? line_ends + 1
                                                                      : 0)
        if (read(fd, &byte, 1) != 1)
            return false;
    return true;
}

static bool send_mib(int fd, size_t count)
{
    static char piece[PIECE];
    for (size_t i = 0; i < count * MIB / PIECE; i++)
        if (write(fd, piece, PIECE) != PIECE)
            return false;
    return true;
}

static bool receive_mib(int fd, size_t count)
{
    static char piece[PIECE];
    size_t left = count * MIB;
    for (ssize_t got; left > 0 && (got = read(fd, piece, left < PIECE ? left : PIECE)) > 0;)
        left -= (size_t)got;
    return left == 0;
}

/* The client. `way` is "direct", "transparent", "tunnel" or "plain". */

static int request(const char *way, const char *port)
{
    const char *proxy = getenv("http_proxy");
    bool direct = strcmp(way, "direct") == 0 || strcmp(way, "transparent") == 0;
    must(direct || proxy, "http_proxy");
    struct sockaddr_in address =
        direct ? address_of(SERVER, port) : address_of("127.0.0.1", strrchr(proxy, ':') + 1);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    must(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    if (strcmp(way, "tunnel") == 0)
        must(dprintf(fd, "CONNECT " SERVER ":%s HTTP/1.1\r\n\r\n", port) > 0 && skip_head(fd), way);
    must(dprintf(fd, "GET http://" SERVER ":%s/ HTTP/1.1\r\n\r\n", port) > 0, "request");
    return fd;
}

/* Prints the seconds that it took. */
static void download(const char *way, const char *port)
{
    double start = now();
    int fd = request(way, port);
    must(skip_head(fd) && receive_mib(fd, DOWNLOAD_MIB), "download");
    printf("%f\n", now() - start);
}

/* Prints how many connections carried 1 MiB each way, and keeps them all until its input ends. */
static void crowd(const char *way, const char *port)
{
    int fds[CROWD];
    int intact = 0;
    for (size_t i = 0; i < CROWD; i++)
        fds[i] = request(way, port);
    for (size_t i = 0; i < CROWD; i++)
        intact += receive_mib(fds[i], 1) && send_mib(fds[i], 1) && skip_head(fds[i]);
    printf("%d\n", intact);
    must(fflush(stdout) == 0 && getchar() == EOF, "crowd");
}

/* The server. */

static void *serve_download(void *listener)
{
    int fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC);
    must(skip_head(fd) &&
             dprintf(fd, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", DOWNLOAD_MIB * MIB) > 0 &&
             send_mib(fd, DOWNLOAD_MIB) && close(fd) == 0,
         "serve");
    return NULL;
}

static void *serve_member(void *fd)
{
    if (skip_head(*(int *)fd) && send_mib(*(int *)fd, 1) && receive_mib(*(int *)fd, 1))
        dprintf(*(int *)fd, "thanks\r\n\r\n");
    return NULL;
}

/* Sends nothing until all are connected, and closes nothing. */
static void *serve_crowd(void *listener)
{
    int fds[CROWD];
    pthread_t threads[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        fds[i] = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC);
    for (size_t i = 0; i < CROWD; i++)
        must(pthread_create(&threads[i], NULL, serve_member, &fds[i]) == 0, "thread");
    for (size_t i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
    return NULL;
}

/* The measurements. */

struct bench {
    const char *sbx;
    char self[PATH_MAX];
    int listener;
    char port[8];
    char rule[32];
};

struct child {
    pid_t pid;
    int input;
    FILE *output;
};

static struct child start(const char *const *argv)
{
    int input[2];
    int output[2];
    must(pipe(input) == 0 && pipe(output) == 0, "pipe");
    pid_t pid = fork();
    if (pid == 0) {
        if (dup2(input[0], STDIN_FILENO) >= 0 && dup2(output[1], STDOUT_FILENO) >= 0) {
            closefrom(3);
            execv(argv[0], (char *const *)argv);
        }
        _exit(EXIT_FAILURE);
    }
    must(pid > 0 && close(input[0]) == 0 && close(output[1]) == 0, "fork");
    return (struct child){pid, input[1], fdopen(output[0], "r")};
}

static void finish(struct child child)
{
    int status = -1;
    must(close(child.input) == 0 && waitpid(child.pid, &status, 0) == child.pid && status == 0 &&
             fclose(child.output) == 0,
         "a run failed");
}

/* The peak resident memory of a process and its children, in MiB. */
static double peak_memory(long pid, bool with_children)
{
    char path[64];
    char line[4096];
    double total = 0;
    snprintf(path, sizeof path, "/proc/%ld/status", pid);
    FILE *file = fopen(path, "r");
    must(file, path);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            total = strtod(line + strlen("VmHWM:"), NULL) / 1024;
    fclose(file);
    if (!with_children)
        return total;
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/children", pid, pid);
    file = fopen(path, "r");
    must(file && fgets(line, sizeof line, file) && fclose(file) == 0, path);
    for (char *at = line; (pid = strtol(at, &at, 10)) > 0;)
        total += peak_memory(pid, false);
    return total;
}

/* Returns the number that the client prints. */
static double run_client(struct bench *bench, const char *way, double *memory)
{
    const char *argv[] = {bench->sbx,
                          "-q",
                          "--discover",
                          "no",
                          "--read",
                          bench->self,
                          "--allow-host",
                          bench->rule,
                          "--",
                          bench->self,
                          way,
                          bench->port,
                          memory ? "crowd" : "download",
                          NULL};
    pthread_t server;
    must(!pthread_create(&server, NULL, memory ? serve_crowd : serve_download, &bench->listener),
         "thread");
    struct child child = start(strcmp(way, "direct") == 0 ? argv + 9 : argv);
    char line[64];
    must(fgets(line, sizeof line, child.output), "the client failed");
    if (memory)
        *memory = peak_memory(child.pid, true);
    finish(child);
    pthread_join(server, NULL);
    return strtod(line, NULL);
}

static void measure_downloads(struct bench *bench)
{
    const char *const ways[] = {"direct", "tunnel", "plain", "transparent"};
    double rates[4][DOWNLOADS];
    for (size_t round = 0; round < DOWNLOADS; round++)
        for (size_t way = 0; way < 4; way++)
            rates[way][round] = DOWNLOAD_MIB / run_client(bench, ways[way], NULL);
    double direct = median(rates[0], DOWNLOADS);
    double tunnel = median(rates[1], DOWNLOADS);
    double plain = median(rates[2], DOWNLOADS);
    double transparent = median(rates[3], DOWNLOADS);
    printf("1 GiB download, median of %d, interleaved (the aim is 0.50 of direct or more)\n"
           "  direct      %6.0f MiB/s\n  CONNECT     %6.0f MiB/s  %.2f of direct\n"
           "  plain HTTP  %6.0f MiB/s  %.2f of direct\n"
           "  transparent %6.0f MiB/s  %.2f of direct (the aim is 0.70)\n",
           DOWNLOADS, direct, tunnel, tunnel / direct, plain, plain / direct, transparent,
           transparent / direct);
}

static bool measure_crowd(struct bench *bench, const char *way)
{
    double memory = 0;
    double lost = CROWD - run_client(bench, way, &memory);
    printf("%d %s connections at once, 1 MiB each way (the aim is none lost, and under 32 MiB)\n"
           "  %.0f lost; %.1f MiB peak resident in supervisor, init and gateway together\n",
           CROWD, way, lost, memory);
    return lost == 0;
}

static void measure_launches(const struct bench *bench)
{
    const char *const networks[] = {"loopback", "proxy"};
    double times[2][LAUNCHES];
    for (size_t round = 0; round < LAUNCHES; round++)
        for (size_t i = 0; i < 2; i++) {
            double begun = now();
            finish(start((const char *[]){bench->sbx, "-q", "--discover", "no", "--network",
                                          networks[i], "--", "/bin/true", NULL}));
            times[i][round] = (now() - begun) * 1000;
        }
    printf("launching /bin/true, median of %d, interleaved\n"
           "  the default network, which starts no gateway  %.2f ms\n"
           "  network = proxy                               %.2f ms\n",
           LAUNCHES, median(times[0], LAUNCHES), median(times[1], LAUNCHES));
}

static void map_own_id(const char *path, unsigned id)
{
    FILE *file = fopen(path, "w");
    must(file && fprintf(file, "%u %u 1", id, id) > 0 && fclose(file) == 0, path);
}

static void enter_own_network(void)
{
    uid_t uid = getuid();
    gid_t gid = getgid();
    must(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, "unshare");
    FILE *groups = fopen("/proc/self/setgroups", "w");
    must(groups && fputs("deny", groups) >= 0 && fclose(groups) == 0, "setgroups");
    map_own_id("/proc/self/uid_map", uid);
    map_own_id("/proc/self/gid_map", gid);

    struct sockaddr_in address = address_of(SERVER, "0");
    struct ifreq alias = {.ifr_name = "lo:1"};
    memcpy(&alias.ifr_addr, &address, sizeof address);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    must(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0 &&
             ioctl(fd, SIOCSIFADDR, &alias) == 0 && close(fd) == 0,
         "lo");
}

int main(int argc, char **argv)
{
    must(signal(SIGPIPE, SIG_IGN) != SIG_ERR, "signal");
    if (argc == 4) {
        if (strcmp(argv[3], "crowd") == 0)
            crowd(argv[1], argv[2]);
        else
            download(argv[1], argv[2]);
        return EXIT_SUCCESS;
    }
    if (argc != 2) {
        fputs("usage: proxy SBX\n", stderr);
        return EXIT_FAILURE;
    }
    enter_own_network();
    struct bench bench = {argv[1], .listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = address_of(SERVER, "0");
    must(realpath("/proc/self/exe", bench.self) && clearenv() == 0, "set-up");
    must(
        bind(bench.listener, (struct sockaddr *)&address, sizeof address) == 0 &&
            listen(bench.listener, CROWD) == 0 &&
            !getsockname(bench.listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}),
        "listen");
    snprintf(bench.port, sizeof bench.port, "%u", ntohs(address.sin_port));
    snprintf(bench.rule, sizeof bench.rule, SERVER ":%s", bench.port);
    measure_downloads(&bench);
    bool none_lost = measure_crowd(&bench, "tunnel");
    none_lost &= measure_crowd(&bench, "transparent");
    measure_launches(&bench);
    return none_lost ? EXIT_SUCCESS : EXIT_FAILURE;
}
