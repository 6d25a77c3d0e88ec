/* usage: tls SBX
 * Measures what `secret` costs, with curl against a TLS server of its own on the loopback: a 1 GiB
 * download, many requests on one connection, and a launch. */
#include "measure.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

enum {
    MIB = 1 << 20,
    DOWNLOAD_MIB = 1024,
    PIECE = 128 * 1024,
    REQUESTS = 5000,
    MAX_ROUNDS = 256
};

struct server {
    SSL_CTX *context;
    int listener;
};

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

/* Answers 401 unless the request has the token, so that curl -f fails if it was not inserted. */
static bool answer(SSL *ssl)
{
    static const char piece[PIECE];
    char head[4096] = "";
    if (SSL_read(ssl, head, sizeof head - 1) <= 0)
        return false;
    size_t length = strstr(head, "/large") ? (size_t)DOWNLOAD_MIB * MIB : 0;
    int status = strstr(head, "Bearer the-token") ? 200 : 401;
    bool sent =
        SSL_write(ssl, head,
                  snprintf(head, sizeof head, "HTTP/1.1 %d X\r\nContent-Length: %zu\r\n\r\n",
                           status, length)) > 0;
    for (; sent && length > 0; length -= PIECE)
        sent = SSL_write(ssl, piece, PIECE) == PIECE;
    return sent;
}

static void *serve(void *argument)
{
    const struct server *server = argument;
    for (int fd; (fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        SSL *ssl = SSL_new(server->context);
        must(ssl && SSL_set_fd(ssl, fd) &&
                 !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)),
             "accept");
        for (bool more = SSL_accept(ssl) == 1; more;)
            more = answer(ssl);
        SSL_free(ssl);
    }
    return NULL;
}

static uint16_t start_server(struct server *server)
{
    const char *make_certificate =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench "
        "-addext subjectAltName=IP:127.0.0.1 -keyout bench-key.pem -out bench.pem";
    must(measure_run((const char *[]){"sh", "-c", make_certificate, NULL}, 0) >= 0, "openssl");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    pthread_t thread;
    *server = (struct server){SSL_CTX_new(TLS_server_method()),
                              socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    must(server->context && SSL_CTX_use_certificate_chain_file(server->context, "bench.pem") &&
             SSL_CTX_use_PrivateKey_file(server->context, "bench-key.pem", SSL_FILETYPE_PEM) &&
             !bind(server->listener, (struct sockaddr *)&address, sizeof address) &&
             !listen(server->listener, 1) &&
             !getsockname(server->listener, (struct sockaddr *)&address,
                          &(socklen_t){sizeof address}) &&
             !pthread_create(&thread, NULL, serve, server),
         "the server");
    return ntohs(address.sin_port);
}

/* Stores the median milliseconds of a script, run directly and then with `secret`. */
static void compare(const char *sbx, const char *script, size_t rounds, double medians[2])
{
    const char *argv[] = {sbx,  "-q", "--discover", "no",   "--secret", getenv("RULE"),
                          "--", "sh", "-c",         script, NULL};
    nanos times[2][MAX_ROUNDS];
    rounds = (size_t)smaller((int64_t)rounds, MAX_ROUNDS);
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < 2; i++)
            must((times[i][round] = measure_run(i ? argv : argv + 7, 0)) >= 0, script);
    for (size_t i = 0; i < 2; i++)
        medians[i] = measure_percentile(times[i], rounds, 50);
}

int main(int argc, char **argv)
{
    static struct server server;
    must(argc == 2 && signal(SIGPIPE, SIG_IGN) != SIG_ERR, "usage: tls SBX");
    unsigned port = start_server(&server);
    size_t rounds = measure_rounds(6);
    char text[256];
    double ms[2];
    snprintf(text, sizeof text, "TOKEN@127.0.0.1:%u", port);
    must(!clearenv() && !setenv("RULE", text, 1) && !setenv("TOKEN", "the-token", 1) &&
             !setenv("PATH", "/usr/bin:/bin", 1) && !setenv("SSL_CERT_FILE", "bench.pem", 1) &&
             !setenv("CURL_CA_BUNDLE", "bench.pem", 1),
         "setenv");

#define CURL "exec curl -sf -H \"Authorization: Bearer $TOKEN\" https://127.0.0.1:%u/"
    snprintf(text, sizeof text, CURL "large", port);
    compare(argv[1], text, rounds, ms);
    printf("1 GiB download with curl, launch included, median of %zu, interleaved (the aim is 0.40 "
           "of direct or more)\n"
           "  direct TLS      %6.0f MiB/s\n  TLS terminated  %6.0f MiB/s  %.2f of direct\n",
           rounds, DOWNLOAD_MIB * 1000 / ms[0], DOWNLOAD_MIB * 1000 / ms[1], ms[0] / ms[1]);

    snprintf(text, sizeof text, CURL "[1-%d]", port, REQUESTS);
    compare(argv[1], text, rounds, ms);
    printf("%d empty requests on one connection\n"
           "  direct TLS      %6.0f ms\n  TLS terminated  %6.0f ms\n",
           REQUESTS, ms[0], ms[1]);

    snprintf(text, sizeof text, CURL, port);
    compare(argv[1], text, measure_rounds(20), ms);
    printf("one request, with the launch\n  direct TLS      %6.1f ms\n  TLS terminated  %6.1f ms\n",
           ms[0], ms[1]);
    compare(argv[1], "true", measure_rounds(20), ms);
    printf("launching sh with a secret  %.1f ms\n", ms[1]);
    return unlink("bench.pem") == 0 && unlink("bench-key.pem") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
