/* Socket calls in orders that ordinary clients do not use. Exits 1 with the error if one fails.
 *
 *   tcp_calls connect|nonblocking|fastopen|deferred|udp ADDRESS PORT    sends "hello" that way
 *   tcp_calls again|disconnect ADDRESS PORT    the same, on a socket first connected to itself
 *   tcp_calls stale PORT          closes a server of its own, waits for input, and connects
 *   tcp_calls share PORT          listens with SO_REUSEPORT until its input ends
 *   tcp_calls unbound             listens without bind on every interface that it can, and names it
 *   tcp_calls reserve             binds any port, closes it, prints it, and waits likewise
 *   tcp_calls receive PORT        prints one UDP datagram
 *   tcp_calls swap PORT           connects while a thread swaps the address and the descriptor
 *   tcp_calls lifetime|backlog|many    check that sockets behave as they do outside */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ADDRESS(address) (struct sockaddr *)&(address), sizeof(address)
#define MUST(done) must(done, #done)

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static struct sockaddr_in address_of(const char *host, const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10))};
    MUST(inet_pton(AF_INET, host, &address.sin_addr) == 1);
    return address;
}

static int new_socket(int type)
{
    int fd = socket(AF_INET, type, 0);
    MUST(fd >= 0);
    return fd;
}

static struct sockaddr_in name_of(int fd)
{
    struct sockaddr_in address = {0};
    MUST(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    return address;
}

static int bound(struct sockaddr_in address)
{
    int fd = new_socket(SOCK_STREAM);
    MUST(bind(fd, ADDRESS(address)) == 0);
    return fd;
}

static int server(const char *port, int backlog)
{
    int fd = bound(address_of("127.0.0.1", port));
    MUST(listen(fd, backlog) == 0);
    return fd;
}

static int client(struct sockaddr_in address)
{
    int fd = new_socket(SOCK_STREAM);
    MUST(connect(fd, ADDRESS(address)) == 0);
    return fd;
}

static void announce_and_wait(uint16_t port)
{
    MUST(printf("%u\n", ntohs(port)) > 0 && fflush(stdout) == 0);
    while (getchar() != EOF)
        continue;
}

static void await_connection(int fd)
{
    MUST(poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) == 1);
    MUST(getsockopt(fd, SOL_SOCKET, SO_ERROR, &errno, &(socklen_t){sizeof errno}) == 0 && !errno);
}

static void greet(const char *how, struct sockaddr_in to)
{
    bool udp = strcmp(how, "udp") == 0;
    bool nonblocking = strcmp(how, "nonblocking") == 0;
    int fd = new_socket(udp ? SOCK_DGRAM : SOCK_STREAM | (nonblocking ? SOCK_NONBLOCK : 0));
    if (strcmp(how, "again") == 0 || strcmp(how, "disconnect") == 0) {
        struct sockaddr_in own = name_of(server("0", 1));
        struct sockaddr_in nowhere = {.sin_family = AF_UNSPEC};
        MUST(connect(fd, ADDRESS(own)) == 0);
        if (*how == 'd')
            (void)connect(fd, ADDRESS(nowhere)); /* the next call tells whether it worked */
    }
    if (strcmp(how, "deferred") == 0)
        MUST(setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){1}, sizeof(int)) == 0);
    if (udp || strcmp(how, "fastopen") == 0) {
        MUST(sendto(fd, "hello", 5, udp ? 0 : MSG_FASTOPEN, ADDRESS(to)) == 5);
    } else {
        MUST(connect(fd, ADDRESS(to)) == 0 || (nonblocking && errno == EINPROGRESS));
        await_connection(fd);
        MUST((fcntl(fd, F_GETFL) & O_NONBLOCK) == (nonblocking ? O_NONBLOCK : 0));
        MUST(write(fd, "hello", 5) == 5);
    }
    char echo[5];
    MUST(udp || (fcntl(fd, F_SETFL, 0) == 0 && recv(fd, echo, sizeof echo, MSG_WAITALL) == 5));
}

/* No descriptor that the program cannot see keeps a connection or a port alive. */
static void check_lifetime(void)
{
    int listener = server("0", 1);
    struct sockaddr_in address = name_of(listener);
    int near = bound(address_of("127.0.0.1", "0"));
    MUST(connect(near, ADDRESS(address)) == 0);
    int far = accept(listener, NULL, NULL);
    MUST(far >= 0 && close(near) == 0 && read(far, &(char){0}, 1) == 0);
    MUST(close(listener) == 0);
    MUST(connect(new_socket(SOCK_STREAM), ADDRESS(address)) < 0 && errno == ECONNREFUSED);

    int unused = bound(address_of("127.0.0.1", "0"));
    address = name_of(unused);
    int moved = dup(unused);
    MUST(close(unused) == 0);
    MUST(bind(new_socket(SOCK_STREAM), ADDRESS(address)) < 0 && errno == EADDRINUSE);
    MUST(listen(moved, 1) == 0 && listen(moved, 2) == 0 && close(client(address)) == 0);

    unused = bound(address_of("127.0.0.1", "0"));
    address = name_of(unused);
    MUST(close(unused) == 0 && close(bound(address)) == 0);
    MUST(fcntl(new_socket(SOCK_STREAM), F_GETFD) == 0);
    MUST(fcntl(new_socket(SOCK_STREAM | SOCK_CLOEXEC), F_GETFD) == FD_CLOEXEC);
}

/* A connection waits while the backlog is full, and other calls go on meanwhile. */
static void check_backlog(void)
{
    int status = 0;
    int listener = server("0", 0);
    struct sockaddr_in address = name_of(listener);
    client(address);
    int impatient = new_socket(SOCK_STREAM);
    MUST(setsockopt(impatient, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0, 20000},
                    sizeof(struct timeval)) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(close(impatient) < 0 || write(client(address), "x", 1) != 1);
    int waiting = new_socket(SOCK_STREAM | SOCK_NONBLOCK);
    MUST(connect(waiting, ADDRESS(address)) < 0 && errno == EINPROGRESS);
    MUST(connect(waiting, ADDRESS(address)) < 0 && errno == EALREADY);
    MUST(connect(impatient, ADDRESS(address)) < 0 && errno == EINPROGRESS);
    MUST(listen(listener, 8) == 0);
    await_connection(waiting);
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

/* More sockets than sbx keeps copies of, closed unused; then many that are open at once. */
static void check_many(void)
{
    int fds[500];
    for (int i = 0; i < 5000; i++)
        MUST(close(new_socket(SOCK_STREAM)) == 0);
    struct sockaddr_in address = name_of(server("0", 1024));
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        fds[i] = new_socket(SOCK_STREAM);
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        MUST(connect(fds[i], ADDRESS(address)) == 0);
}

struct race {
    volatile struct sockaddr_in address;
    uint16_t ports[2];
    int fds[2];
    int shared;
    atomic_bool over;
};

static void *swap_all_the_time(void *argument)
{
    struct race *race = argument;
    for (unsigned turn = 0; !race->over; turn++) {
        race->address.sin_port = race->ports[turn % 2];
        dup2(race->fds[turn / 2 % 2], race->shared);
    }
    return NULL;
}

/* Prints whether any connection reached `port`, and whether any reached the program's own. */
static void race_connections(const char *port)
{
    struct sockaddr_in own = name_of(server("0", 1024));
    int reached[2] = {0, 0};
    struct race race = {.address = own,
                        .ports = {address_of("127.0.0.1", port).sin_port, own.sin_port},
                        .fds = {new_socket(SOCK_STREAM), socket(AF_UNIX, SOCK_STREAM, 0)},
                        .shared = dup(STDERR_FILENO)};
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, swap_all_the_time, &race) == 0);
    for (int i = 0; i < 300 || !reached[1] || (getenv("BOTH") && !reached[0]); i++) {
        struct sockaddr_in peer = {0};
        int fd = new_socket(SOCK_STREAM);
        MUST(dup2(fd, race.fds[0]) >= 0);
        (void)connect(race.shared, (struct sockaddr *)&race.address, sizeof race.address);
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0)
            reached[peer.sin_port == own.sin_port] = 1;
        close(fd);
    }
    race.over = true;
    MUST(pthread_join(thread, NULL) == 0 && printf("%d %d\n", reached[0], reached[1]) > 0);
}

static void with_port(const char *mode, const char *port)
{
    struct sockaddr_in address = address_of("127.0.0.1", port);
    if (strcmp(mode, "swap") == 0) {
        race_connections(port);
    } else if (strcmp(mode, "stale") == 0) {
        MUST(close(server(port, 1)) == 0);
        announce_and_wait(address.sin_port);
        client(address);
    } else if (strcmp(mode, "share") == 0) {
        int fd = new_socket(SOCK_STREAM);
        MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0);
        MUST(bind(fd, ADDRESS(address)) == 0 && listen(fd, 1) == 0);
        announce_and_wait(address.sin_port);
    } else {
        char text[64] = "";
        int fd = new_socket(SOCK_DGRAM);
        MUST(bind(fd, ADDRESS(address)) == 0 && puts("bound") >= 0 && fflush(stdout) == 0);
        MUST(read(fd, text, sizeof text - 1) > 0 && puts(text) >= 0);
    }
}

int main(int argc, char **argv)
{
    MUST(argc > 1);
    if (argc == 4) {
        greet(argv[1], address_of(argv[2], argv[3]));
    } else if (argc == 3) {
        with_port(argv[1], argv[2]);
    } else if (strcmp(argv[1], "unbound") == 0) {
        int fd = new_socket(SOCK_STREAM);
        char device[IFNAMSIZ] = "any";
        (void)setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "", 0); /* the output tells */
        MUST(listen(fd, 8) == 0);
        MUST(getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, &(socklen_t){IFNAMSIZ}) == 0);
        MUST(close(client(name_of(fd))) == 0 && puts(device) >= 0);
    } else if (strcmp(argv[1], "reserve") == 0) {
        int fd = bound(address_of("127.0.0.1", "0"));
        uint16_t port = name_of(fd).sin_port;
        MUST(close(fd) == 0);
        announce_and_wait(port);
    } else if (strcmp(argv[1], "lifetime") == 0) {
        check_lifetime();
    } else if (strcmp(argv[1], "backlog") == 0) {
        check_backlog();
    } else {
        check_many();
    }
    return 0;
}
