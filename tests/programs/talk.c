/* usage: talk [-l] [ADDRESS PORT]
 * Connects to an address, by default the proxy's. Sends its input and then ends its side of the
 * connection, while it prints all that comes back. With -l it listens instead, prints "listening"
 * on standard error, and does the same with one client. */
#include <netdb.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool copy(int from, int to)
{
    char bytes[16384];
    ssize_t got = 0;
    while ((got = read(from, bytes, sizeof bytes)) > 0)
        if ((to == STDOUT_FILENO ? write(to, bytes, (size_t)got)
                                 : send(to, bytes, (size_t)got, MSG_NOSIGNAL)) != got)
            return false;
    return got == 0;
}

static void *send_input(void *fd)
{
    copy(STDIN_FILENO, *(int *)fd);
    shutdown(*(int *)fd, SHUT_WR);
    return NULL;
}

static int meet(const char *host, const char *port, bool listens)
{
    struct addrinfo *at = NULL;
    struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(host, port, &numeric, &at) != 0)
        return -1;
    int fd = socket(at->ai_family, SOCK_STREAM, 0);
    if (!listens)
        return connect(fd, at->ai_addr, at->ai_addrlen) == 0 ? fd : -1;
    if (bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, 1) < 0)
        return -1;
    fputs("listening\n", stderr);
    return accept(fd, NULL, NULL);
}

int main(int argc, char **argv)
{
    bool listens = argc > 1 && strcmp(argv[1], "-l") == 0;
    const char *proxy = getenv("http_proxy");
    int fd = -1;
    if (argc > 2)
        fd = meet(argv[argc - 2], argv[argc - 1], listens);
    else if (proxy && strchr(proxy, ':'))
        fd = meet("127.0.0.1", strrchr(proxy, ':') + 1, false);

    pthread_t sender;
    bool done = fd >= 0 && pthread_create(&sender, NULL, send_input, &fd) == 0 &&
                copy(fd, STDOUT_FILENO) && close(STDOUT_FILENO) == 0 &&
                pthread_join(sender, NULL) == 0;
    if (!done)
        perror("talk");
    return !done;
}
