/* The OpenSSL functions that sbx calls, and the private interface between the files that call them.
 * Only the gateway loads them, with dlopen(3), and only if the plan has it terminate TLS: linking
 * the library would slow every launch. Linux only. */
#pragma once

#include "policy/network_rules.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

/* clang-format off */
#define OPENSSL_FUNCTIONS(F)                                                                       \
    F(ASN1_INTEGER_set_uint64) F(BIO_ctrl) F(BIO_free) F(BIO_new_mem_buf) F(BIO_new_socket)        \
    F(CRYPTO_free) F(ERR_clear_error) F(ERR_get_error) F(ERR_reason_error_string)                  \
    F(EVP_PKEY_Q_keygen) F(EVP_Q_digest) F(EVP_sha256) F(OPENSSL_sk_num) F(OPENSSL_sk_value)       \
    F(PEM_read_bio) F(RAND_bytes) F(SSL_CTX_ctrl) F(SSL_CTX_get_cert_store) F(SSL_CTX_new)         \
    F(SSL_CTX_set_cert_verify_callback) F(SSL_CTX_set_default_read_buffer_len)                     \
    F(SSL_CTX_set_num_tickets) F(SSL_CTX_set_options) F(SSL_CTX_set_verify) F(SSL_ctrl)            \
    F(SSL_do_handshake) F(SSL_free) F(SSL_get0_param) F(SSL_get_error) F(SSL_get_servername)       \
    F(SSL_get_verify_result) F(SSL_new) F(SSL_read_ex) F(SSL_set0_rbio) F(SSL_set0_wbio)           \
    F(SSL_set_accept_state) F(SSL_set_connect_state) F(SSL_shutdown) F(SSL_use_PrivateKey)         \
    F(SSL_use_certificate) F(SSL_write_ex) F(TLS_method) F(X509V3_EXT_nconf) F(X509V3_set_ctx)     \
    F(X509_EXTENSION_free) F(X509_NAME_add_entry_by_txt) F(X509_NAME_get0_der)                     \
    F(X509_STORE_CTX_get0_untrusted) F(X509_STORE_add_cert) F(X509_STORE_set_flags)                \
    F(X509_VERIFY_PARAM_set1_host) F(X509_VERIFY_PARAM_set1_ip_asc)                                \
    F(X509_VERIFY_PARAM_set_hostflags) F(X509_add_ext) F(X509_free) F(X509_get_issuer_name)        \
    F(X509_get_serialNumber) F(X509_get_subject_name) F(X509_getm_notAfter) F(X509_getm_notBefore) \
    F(X509_new) F(X509_set_issuer_name) F(X509_set_pubkey) F(X509_set_version) F(X509_sign)        \
    F(X509_time_adj_ex) F(X509_verify_cert) F(X509_verify_cert_error_string) F(d2i_X509)           \
    F(i2d_X509)
/* clang-format on */

struct openssl {
#define DECLARE(name) __typeof__(name) *(name);
    OPENSSL_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* The static executable overrides this function; see packaging/static_linux.c. */
bool openssl_load(struct openssl *lib, struct error *error);

/* Returns the reason for this thread's failed OpenSSL call, and empties its error queue. */
const char *openssl_reason(const struct openssl *lib);

/* certificate_authority_linux.c: the run's CA. Its keys exist only in the gateway's memory. */

enum {
    CACHED_CERTIFICATES = 32
};

struct certificate_authority {
    const struct openssl *lib;
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *server_key; /* of every certificate that it issues */

    pthread_mutex_t lock; /* for the members below */
    size_t issued;
    struct issued_certificate {
        char host[MAX_HOST_LENGTH + 1];
        X509 *certificate;
    } cache[CACHED_CERTIFICATES];
};

/* Both leave the cause of a failure to openssl_reason. */
bool authority_create(const struct openssl *lib, struct certificate_authority *ca);
/* Makes `ssl` present a certificate for `host`. */
bool authority_certify(struct certificate_authority *ca, SSL *ssl, const struct endpoint *host);

/* ca_bundles_linux.c: files of certificates. They are held as DER and not parsed, which is slow. */

typedef VEC(struct buffer) certificates;

/* Adds the certificates in PEM files. Keys and other blocks are left out. */
bool bundle_read(struct arena *arena, const struct openssl *lib, const strings *paths,
                 certificates *found, struct error *error);

/* Creates the bundle's file, with the CA's certificate first. */
bool bundle_write(const struct certificate_authority *ca, const struct ca_bundle *bundle,
                  struct error *error);
