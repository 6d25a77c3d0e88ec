/* Both ends of a socket, for tests of what a sandbox can reach.
 *
 *   endpoint listen ADDRESS COMMAND...   listens, and runs COMMAND with $ENDPOINT naming the socket
 *   endpoint connect ADDRESS             exits 0 if it can connect
 *
 * An ADDRESS is a port of 127.0.0.1 (0 for any free one), @NAME for an abstract socket, or a path.
 */
#include <ctype.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

union address {
    struct sockaddr any;
    struct sockaddr_in inet;
    struct sockaddr_un local;
};

static socklen_t parse(const char *text, union address *address)
{
    if (isdigit((unsigned char)text[0])) {
        address->inet.sin_family = AF_INET;
        address->inet.sin_port = htons((uint16_t)strtoul(text, NULL, 10));
        address->inet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return sizeof address->inet;
    }
    address->local.sun_family = AF_UNIX;
    snprintf(address->local.sun_path, sizeof address->local.sun_path, "%s", text);
    size_t length = strlen(address->local.sun_path);
    if (text[0] == '@')
        address->local.sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

static int failed(const char *what, int status)
{
    perror(what);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 125;
    union address address = {.local = {0}};
    socklen_t length = parse(argv[2], &address);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (strcmp(argv[1], "connect") == 0)
        return fd >= 0 && connect(fd, &address.any, length) == 0 ? 0 : failed("connect", 1);

    /* Open to all, so that file modes are never what stops a connection. */
    mode_t mask = umask(0);
    if (fd < 0 || bind(fd, &address.any, length) < 0 || listen(fd, 16) < 0 ||
        getsockname(fd, &address.any, &length) < 0)
        return failed("listen", 2);
    umask(mask);
    char port[8];
    snprintf(port, sizeof port, "%u", ntohs(address.inet.sin_port));
    if (setenv("ENDPOINT", address.any.sa_family == AF_INET ? port : argv[2], 1) < 0)
        return failed("setenv", 125);

    pid_t child = fork();
    if (child == 0) {
        execvp(argv[3], argv + 3);
        _exit(failed(argv[3], 127));
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return failed("fork", 125);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
