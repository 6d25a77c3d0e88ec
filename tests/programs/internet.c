/* usage: internet COMMAND [ARG...]
 * Runs a command in a network namespace that holds a small Internet of its own, so that nothing in
 * a test can reach another machine. Exits with 77 if it cannot have the namespaces.
 *
 * All of 203.0.113.0/24 and 10.0.0.0/24 is there, and 2001:db8::1; $T/hosts is the hosts file. At
 * each address the servers below listen, and write what they are sent to $T/served. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ipv6.h>

enum {
    NO_NAMESPACES = 77,
    STACK_BYTES = 256 * 1024
};

static int served; /* set once, before any thread starts */

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static const char *in_test_directory(const char *name)
{
    char *path = NULL;
    must(getenv("T") && asprintf(&path, "%s/%s", getenv("T"), name) > 0, "$T");
    return path;
}

static bool put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    return file && fputs(text, file) >= 0 && fclose(file) == 0;
}

/* The user stays who they are, so that sbx is tested as it would be run. */
static bool enter_namespaces(void)
{
    char users[64];
    char groups[64];
    snprintf(users, sizeof users, "%u %u 1", getuid(), getuid());
    snprintf(groups, sizeof groups, "%u %u 1", getgid(), getgid());
    if (getuid() != 0 && !(unshare(CLONE_NEWUSER) == 0 && put("/proc/self/setgroups", "deny") &&
                           put("/proc/self/uid_map", users) && put("/proc/self/gid_map", groups)))
        return false;
    return unshare(CLONE_NEWNET | CLONE_NEWNS) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static void cover(const char *path, const char *name, const char *text)
{
    const char *own = in_test_directory(name);
    must(!text || put(own, text), own);
    must(access(path, F_OK) < 0 || mount(own, path, NULL, MS_BIND, NULL) == 0, path);
}

static void add_block(int fd, const char *label, const char *address)
{
    struct ifreq request = {0};
    struct sockaddr_in *value = (struct sockaddr_in *)&request.ifr_addr;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", label);
    *value = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {inet_addr(address)}};
    must(ioctl(fd, SIOCSIFADDR, &request) == 0, address);
    value->sin_addr.s_addr = inet_addr("255.255.255.0");
    must(ioctl(fd, SIOCSIFNETMASK, &request) == 0, address);
}

/* Returns whether there is IPv6. */
static bool make_network(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    must(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0,
         "lo");
    add_block(fd, "lo:1", "203.0.113.1");
    add_block(fd, "lo:2", "10.0.0.1");
    cover("/etc/hosts", "hosts", NULL);
    cover("/etc/resolv.conf", "resolv.conf", "nameserver 127.0.0.1\noptions timeout:30\n");
    cover("/etc/nsswitch.conf", "nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");

    struct in6_ifreq v6 = {.ifr6_prefixlen = 128, .ifr6_ifindex = (int)if_nametoindex("lo")};
    inet_pton(AF_INET6, "2001:db8::1", &v6.ifr6_addr);
    return ioctl(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFADDR, &v6) == 0;
}

static const char *own_address(int fd, char text[INET6_ADDRSTRLEN])
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = {0};
    must(getsockname(fd, &own.any, &(socklen_t){sizeof own}) == 0, "getsockname");
    return own.any.sa_family == AF_INET
               ? inet_ntop(AF_INET, &own.v4.sin_addr, text, INET6_ADDRSTRLEN)
               : inet_ntop(AF_INET6, &own.v6.sin6_addr, text, INET6_ADDRSTRLEN);
}

static void copy(int from, int to)
{
    char bytes[16384];
    for (ssize_t got; (got = read(from, bytes, sizeof bytes)) > 0;)
        if (write(to, bytes, (size_t)got) != got)
            return;
}

static void echo(int fd)
{
    copy(fd, fd);
    dprintf(fd, "bye\n");
}

static void speak_first(int fd)
{
    dprintf(fd, "over\n");
    shutdown(fd, SHUT_WR);
    copy(fd, served);
}

static void only_listen(int fd)
{
    copy(fd, served);
    dprintf(served, "(end)\n");
}

static void never_stop(int fd)
{
    static const char zeros[65536];
    while (send(fd, zeros, sizeof zeros, MSG_DONTWAIT) > 0)
        continue;
    dprintf(served, "(full)\n");
    while (write(fd, zeros, sizeof zeros) > 0)
        continue;
}

/* Sends a request's body back as it came, chunk by chunk or all at once. */
static void reflect(int fd, FILE *in, const char *head)
{
    const char *counted = strcasestr(head, "Content-Length:");
    size_t left = counted ? strtoul(strchr(counted, ':') + 1, NULL, 10) : 0;
    char *body = NULL;
    size_t length = 0;
    FILE *kept = open_memstream(&body, &length);
    char line[100] = "";
    if (strcasestr(head, "Expect: 100-continue"))
        dprintf(fd, "HTTP/1.1 100 Continue\r\n\r\n");
    for (bool more = true; more;) {
        if (!counted && fgets(line, sizeof line, in))
            left = strtoul(line, NULL, 16);
        more = !counted && left > 0;
        for (int byte; left > 0 && (byte = getc_unlocked(in)) != EOF; left--)
            putc_unlocked(byte, kept);
        more = !counted && fgets(line, sizeof line, in) && more;
    }
    fclose(kept);
    dprintf(fd, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%zx\r\n", length);
    if (write(fd, body, length) == (ssize_t)length)
        dprintf(fd, "\r\n0\r\n\r\n");
    free(body);
}

/* Returns whether to wait for another request. It does so even when told to close, as a careless
 * server would. It also plays a proxy, which is itself the far end of each tunnel. */
static bool answer(int fd, FILE *in, const char *head)
{
    char address[INET6_ADDRSTRLEN];
    char place[200];
    own_address(fd, address);
    dprintf(served, "at %s: %s", address, head);
    if (strstr(head, "//login.test") || strstr(head, "CONNECT login.test"))
        dprintf(fd, "HTTP/1.1 407 Who?\r\nContent-Length: %zu\r\n\r\n%s", strlen(head), head);
    else if (strncmp(head, "CONNECT ", strlen("CONNECT ")) == 0)
        dprintf(fd, "HTTP/1.1 200 OK\r\n\r\n");
    else if (sscanf(head, "GET /to/%199s", place) == 1)
        dprintf(fd, "HTTP/1.1 302 Found\r\nLocation: http://%s/\r\nContent-Length: 0\r\n\r\n",
                place);
    else if (strstr(head, " /reflect "))
        reflect(fd, in, head);
    else if (strstr(head, " /unframed "))
        return dprintf(fd, "HTTP/1.0 200 OK\r\n\r\nuntil the end\n") < 0;
    else if (strstr(head, " /loose "))
        dprintf(fd, "HTTP/1.1 200 OK\r\nA : b\r\n c\r\nContent-Length: 1, 1\r\n"
                    "Transfer-Encoding: chunked\r\n\r\n6\r\nloose\n\r\n0\r\n\r\n");
    else if (strstr(head, " /cut "))
        return dprintf(fd, "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort") < 0;
    else if (!strstr(head, " /silent "))
        dprintf(fd, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s%s", strlen(address) + 1,
                head[0] == 'H' ? "" : address, head[0] == 'H' ? "" : "\n");
    return true;
}

static void http(int fd)
{
    char head[40000];
    FILE *in = fdopen(dup(fd), "r");
    must(in, "fdopen");
    for (size_t length = 0; fgets(head + length, (int)(sizeof head - length), in);) {
        bool complete = strcmp(head + length, "\r\n") == 0;
        length = complete ? 0 : strlen(head);
        if (length == sizeof head - 1 || (complete && !answer(fd, in, head)))
            break;
    }
    fclose(in);
}

struct job {
    void (*run)(struct job);
    void (*serve)(int);
    int fd;
};

static void *run_job(void *argument)
{
    struct job job = *(struct job *)argument;
    free(argument);
    job.run(job);
    return NULL;
}

static void start(struct job job)
{
    pthread_t thread;
    pthread_attr_t attributes;
    struct job *kept = malloc(sizeof job);
    must(kept && !pthread_attr_init(&attributes) &&
             !pthread_attr_setstacksize(&attributes, STACK_BYTES),
         "thread");
    *kept = job;
    must(!pthread_create(&thread, &attributes, run_job, kept) && !pthread_detach(thread), "thread");
}

static void serve_one(struct job job)
{
    job.serve(job.fd);
    close(job.fd);
}

static void accept_all(struct job job)
{
    for (int fd; (fd = accept4(job.fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        start((struct job){serve_one, job.serve, fd});
}

static void listen_at(const void *address, socklen_t length, void (*serve)(int))
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    must(family != AF_INET6 || !setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)),
         "IPV6_V6ONLY");
    must(bind(fd, address, length) == 0 && listen(fd, SOMAXCONN) == 0, "listen");
    start((struct job){accept_all, serve, fd});
}

static void listen_on(uint16_t port, bool with_ipv6, void (*serve)(int))
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    listen_at(&v4, sizeof v4, serve);
    if (with_ipv6)
        listen_at(&v6, sizeof v6, serve);
}

/* Serves HTTP on a listener that it is handed. */
static void take_listener(int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } rights;
    struct iovec data = {&(char){0}, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    must(recvmsg(fd, &message, 0) == 1 && CMSG_FIRSTHDR(&message), "recvmsg");
    int listener = -1;
    memcpy(&listener, CMSG_DATA(&rights.header), sizeof listener);
    dprintf(served, "(listener)\n");
    accept_all((struct job){.serve = http, .fd = listener});
}

/* Never answers for slow.test. fickle.test is 203.0.113.9 the first time, and 127.0.0.1 after that.
 * No other name exists. */
static void name_server(struct job job)
{
    enum {
        HEADER = 12,
        TYPE_A = 1,
        NO_SUCH_NAME = 3
    };
    for (bool first = true;;) {
        unsigned char packet[600] = {0};
        struct sockaddr_in client;
        socklen_t size = sizeof client;
        must(recvfrom(job.fd, packet, 512, 0, (struct sockaddr *)&client, &size) > 0, "recvfrom");
        const char *name = (const char *)packet + HEADER;
        size_t length = HEADER + strlen(name) + 5;
        dprintf(served, "lookup of %.*s\n", name[0], name + 1);
        if (strcmp(name, "\4slow\4test") == 0)
            continue;
        bool known = strcmp(name, "\6fickle\4test") == 0;
        packet[2] = 0x81;
        packet[3] = known ? 0x80 : 0x80 | NO_SUCH_NAME;
        if (known && packet[length - 3] == TYPE_A) {
            static const unsigned char record[] = {0xc0, HEADER, 0, TYPE_A, 0, 1, 0, 0, 0, 0, 0, 4};
            memcpy(packet + length, record, sizeof record);
            inet_pton(AF_INET, first ? "203.0.113.9" : "127.0.0.1",
                      packet + length + sizeof record);
            length += sizeof record + 4;
            packet[7] = 1;
            first = false;
        }
        must(sendto(job.fd, packet, length, 0, (struct sockaddr *)&client, size) > 0, "sendto");
    }
}

static void start_servers(bool with_ipv6)
{
    listen_on(7, with_ipv6, echo);
    listen_on(9, with_ipv6, only_listen);
    listen_on(13, with_ipv6, speak_first);
    listen_on(19, with_ipv6, never_stop);
    listen_on(80, with_ipv6, http);
    listen_on(8000, false, http);

    struct sockaddr_un taker = {AF_UNIX, "../outside/taker"};
    unlink(taker.sun_path);
    listen_at(&taker, sizeof taker, take_listener);

    struct sockaddr_in names = {.sin_family = AF_INET, .sin_port = htons(53)};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    must(bind(fd, (struct sockaddr *)&names, sizeof names) == 0, "bind");
    start((struct job){name_server, NULL, fd});
}

int main(int argc, char **argv)
{
    must(argc > 1, "usage");
    if (!enter_namespaces())
        return NO_NAMESPACES;
    served = open(in_test_directory("served"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    must(served >= 0 && signal(SIGPIPE, SIG_IGN) != SIG_ERR, "served");
    start_servers(make_network());

    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGPIPE, SIG_DFL);
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    int status = 0;
    must(pid > 0 && waitpid(pid, &status, 0) == pid, "fork");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
