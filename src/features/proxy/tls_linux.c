/* TLS with OpenSSL; see tls.h. Neither the command nor the server is trusted. */
#include "features/proxy/tls.h"

#include "features/proxy/openssl.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_AHEAD_BYTES = 64 * 1024
};

struct tls_context {
    struct openssl lib;
    struct certificate_authority ca;
    SSL_CTX *inside; /* accepts the command's connections */
    SSL_CTX *outside;
    pthread_mutex_t roots_lock;
    certificates roots;
    bool *in_store; /* for each root, whether `outside` has it yet */
};

struct tls {
    const struct openssl *lib;
    SSL *ssl;
    bool shut_down;
};

__attribute__((weak)) bool openssl_load(struct openssl *lib, struct error *error)
{
    void *handle = dlopen("libssl.so.3", RTLD_NOW); /* dlsym also searches its libcrypto */
#define LOAD(name) &&(lib->name = (__typeof__(lib->name))dlsym(handle, #name))
    return (handle OPENSSL_FUNCTIONS(LOAD)) ||
           fail(error, "%s; secret and allow_request need OpenSSL 3 (libssl3 on Debian and Ubuntu)",
                dlerror());
}

const char *openssl_reason(const struct openssl *lib)
{
    const char *reason = lib->ERR_reason_error_string(lib->ERR_get_error());
    lib->ERR_clear_error();
    return reason ? reason : "the connection was closed";
}

/* Without renegotiation, a read waits only for input and a write only for room. HTTP's own framing
 * detects truncation, and many peers send no close_notify. */
static SSL_CTX *new_context(const struct openssl *lib, int verify)
{
    SSL_CTX *context = lib->SSL_CTX_new(lib->TLS_method());
    if (!context || !lib->SSL_CTX_set_num_tickets(context, 0))
        return NULL;
    lib->SSL_CTX_set_verify(context, verify, NULL);
    lib->SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                          SSL_OP_NO_TICKET | SSL_OP_NO_TLSv1 | SSL_OP_NO_TLSv1_1);
    lib->SSL_CTX_ctrl(context, SSL_CTRL_MODE,
                      SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, NULL);
    lib->SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    lib->SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
    lib->SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
    return context;
}

/* Adds the roots that contain `name` to the store; an empty name selects all. Returns whether there
 * are any. A root that cannot be parsed is only not trusted. */
static bool add_roots(struct tls_context *context, const unsigned char *name, size_t length)
{
    const struct openssl *lib = &context->lib;
    bool found = false;
    for (size_t i = 0; i < context->roots.count; i++) {
        const struct buffer *der = &context->roots.items[i];
        const unsigned char *bytes = (const unsigned char *)der->data;
        if (!memmem(bytes, der->length, name, length))
            continue;
        found = true;
        if (context->in_store[i])
            continue;
        context->in_store[i] = true;
        X509 *root = lib->d2i_X509(NULL, &bytes, (long)der->length);
        if (!root || !lib->X509_STORE_add_cert(lib->SSL_CTX_get_cert_store(context->outside), root))
            lib->ERR_clear_error();
        lib->X509_free(root);
    }
    return found;
}

/* Parsing all of a system's roots takes longer than a launch and a handshake together, so parse
 * those that the server's chain names as issuers. OpenSSL then verifies the chain as usual. */
static int verify_chain(X509_STORE_CTX *verification, void *argument)
{
    struct tls_context *context = argument;
    const struct openssl *lib = &context->lib;
    const OPENSSL_STACK *chain = (OPENSSL_STACK *)lib->X509_STORE_CTX_get0_untrusted(verification);
    bool found = false;
    pthread_mutex_lock(&context->roots_lock);
    for (int i = 0; i < lib->OPENSSL_sk_num(chain); i++) {
        const unsigned char *name = NULL;
        size_t length = 0;
        if (lib->X509_NAME_get0_der(lib->X509_get_issuer_name(lib->OPENSSL_sk_value(chain, i)),
                                    &name, &length))
            found |= add_roots(context, name, length);
    }
    if (!found) /* one name can have several encodings */
        add_roots(context, (const unsigned char *)"", 0);
    pthread_mutex_unlock(&context->roots_lock);
    return lib->X509_verify_cert(verification) == 1;
}

struct tls_context *tls_context_open(struct arena *arena, const struct trust_plan *trust,
                                     struct error *error)
{
    struct tls_context *context = arena_alloc(arena, 1, sizeof *context);
    const struct openssl *lib = &context->lib;
    context->roots_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (!openssl_load(&context->lib, error))
        return NULL;
    context->inside = new_context(lib, SSL_VERIFY_NONE);
    context->outside = new_context(lib, SSL_VERIFY_PEER);
    /* As in curl and Go, a trusted certificate need not be self-signed. */
    if (!context->inside || !context->outside || !authority_create(lib, &context->ca) ||
        !lib->X509_STORE_set_flags(lib->SSL_CTX_get_cert_store(context->outside),
                                   X509_V_FLAG_PARTIAL_CHAIN)) {
        error_add(error, false, "the network gateway cannot set up TLS: %s", openssl_reason(lib));
        return NULL;
    }
    vec_each (bundle, &trust->bundles)
        if (!bundle_write(&context->ca, bundle, error))
            return NULL;
    if (!bundle_read(arena, lib, &trust->roots, &context->roots, error))
        return NULL;
    context->in_store = arena_alloc(arena, context->roots.count + 1, sizeof *context->in_store);
    lib->SSL_CTX_set_cert_verify_callback(context->outside, verify_chain, context);
    return context;
}

static struct tls *tls_new(const struct openssl *lib, SSL_CTX *context)
{
    struct tls *tls = malloc(sizeof *tls);
    if (!tls)
        return NULL;
    *tls = (struct tls){.lib = lib, .ssl = lib->SSL_new(context)};
    if (tls->ssl)
        return tls;
    free(tls);
    return NULL;
}

void tls_free(struct tls *tls)
{
    tls->lib->SSL_free(tls->ssl);
    free(tls);
}

/* OpenSSL reads the pending bytes from memory, and gets the socket when it asks for more. It always
 * does, since the peer's last handshake message answers one of the gateway's. */
static const char *handshake(const struct gateway_state *state, struct peer *peer, struct tls *tls)
{
    const struct openssl *lib = tls->lib;
    nanos deadline = clock_now() + state->limits.head_time;
    BIO *pending = lib->BIO_new_mem_buf(peer_bytes(peer), (int)peer_pending(peer));
    BIO *output = lib->BIO_new_socket(peer->fd, BIO_NOCLOSE);
    peer->start = peer->end;
    lib->SSL_set0_rbio(tls->ssl, pending);
    lib->SSL_set0_wbio(tls->ssl, output);
    if (!pending || !output || lib->BIO_ctrl(pending, BIO_C_SET_BUF_MEM_EOF_RETURN, -1, NULL) != 1)
        return openssl_reason(lib);

    for (int result; (result = lib->SSL_do_handshake(tls->ssl)) != 1;) {
        int want = lib->SSL_get_error(tls->ssl, result);
        if (want != SSL_ERROR_WANT_READ && want != SSL_ERROR_WANT_WRITE) {
            const char *reason = openssl_reason(lib);
            long verified = lib->SSL_get_verify_result(tls->ssl);
            return verified == X509_V_OK ? reason : lib->X509_verify_cert_error_string(verified);
        }
        if (want == SSL_ERROR_WANT_READ && pending) {
            BIO *input = lib->BIO_new_socket(peer->fd, BIO_NOCLOSE);
            if (!input)
                return openssl_reason(lib);
            lib->SSL_set0_rbio(tls->ssl, input);
            pending = NULL;
        }
        if (!state_wait(state, peer->fd, want == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline))
            return "the handshake was not completed";
    }
    return NULL;
}

/* Sets `peer->tls` only after a successful handshake, so nothing is sent to an unverified server.
 */
static const char *attach(struct peer *peer, struct tls *tls, const char *problem)
{
    if (!problem)
        peer->tls = tls;
    else if (tls)
        tls_free(tls);
    return problem;
}

const char *tls_accept(const struct gateway_state *state, struct arena *arena, struct peer *client,
                       const struct endpoint *target)
{
    const struct openssl *lib = &state->tls->lib;
    struct tls *tls = tls_new(lib, state->tls->inside);
    if (!tls || !authority_certify(&state->tls->ca, tls->ssl, target))
        return attach(client, tls, openssl_reason(lib));
    lib->SSL_set_accept_state(tls->ssl);
    const char *problem = handshake(state, client, tls);
    const char *name = lib->SSL_get_servername(tls->ssl, TLSEXT_NAMETYPE_host_name);
    struct endpoint named;
    if (name &&
        !(endpoint_parse_host(name, strlen(name), &named) && text_equal(named.host, target->host)))
        problem = text_format(arena, "its SNI names another host, %s", name);
    else if (problem)
        problem = text_format(arena,
                              "%s; the client must use HTTP/1 and trust the gateway's CA, which is "
                              "in $SSL_CERT_FILE",
                              problem);
    return attach(client, tls, problem);
}

static bool expect_host(const struct openssl *lib, SSL *ssl, const struct endpoint *target)
{
    X509_VERIFY_PARAM *verify = lib->SSL_get0_param(ssl);
    if (target->numeric)
        return lib->X509_VERIFY_PARAM_set1_ip_asc(verify, target->host) == 1;
    lib->X509_VERIFY_PARAM_set_hostflags(verify, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return lib->X509_VERIFY_PARAM_set1_host(verify, target->host, 0) == 1 &&
           lib->SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                         (char *)target->host) == 1;
}

const char *tls_connect(const struct gateway_state *state, struct peer *server,
                        const struct endpoint *target)
{
    const struct openssl *lib = &state->tls->lib;
    struct tls *tls = tls_new(lib, state->tls->outside);
    if (!tls || !expect_host(lib, tls->ssl, target))
        return attach(server, tls, openssl_reason(lib));
    lib->SSL_set_connect_state(tls->ssl);
    return attach(server, tls, handshake(state, server, tls));
}

/* Sets errno after a failed call, and returns -1; or returns 0 if the peer has closed. */
static ssize_t failure(const struct tls *tls, int result)
{
    int cause = tls->lib->SSL_get_error(tls->ssl, result);
    tls->lib->ERR_clear_error();
    errno = cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE ? EAGAIN
            : cause == SSL_ERROR_SSL                                      ? EPROTO
                                                                          : ECONNRESET;
    return cause == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

ssize_t tls_receive(struct tls *tls, void *bytes, size_t length)
{
    size_t got = 0;
    return tls->lib->SSL_read_ex(tls->ssl, bytes, length, &got) ? (ssize_t)got : failure(tls, 0);
}

ssize_t tls_send(struct tls *tls, const void *bytes, size_t length)
{
    size_t sent = 0;
    if (tls->lib->SSL_write_ex(tls->ssl, bytes, length, &sent))
        return (ssize_t)sent;
    failure(tls, 0);
    return -1;
}

bool tls_shutdown(struct tls *tls)
{
    /* A second SSL_shutdown would wait for the peer's close_notify, and fail on its data. */
    if (tls->shut_down)
        return true;
    int result = tls->lib->SSL_shutdown(tls->ssl);
    tls->shut_down = result >= 0 || failure(tls, result) == 0;
    return tls->shut_down;
}
