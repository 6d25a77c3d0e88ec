/* Creates the run's CA, and issues certificates for the hosts whose TLS the gateway terminates; see
 * openssl.h. */
#include "features/proxy/openssl.h"

#include "base/name_value_list.h"

#include <inttypes.h>

enum {
    VALID_DAYS = 396 /* with the day before the run, under the 398 that browsers accept */
};

/* `issuer` is NULL for the CA's own certificate. The extensions are as in x509v3_config(5ssl). */
static bool fill_certificate(const struct certificate_authority *ca, X509 *made, X509 *issuer,
                             const struct field *extensions)
{
    const struct openssl *lib = ca->lib;
    X509 *signer = issuer ? issuer : made;
    uint64_t serial = 0;
    char name[64];
    if (lib->RAND_bytes((unsigned char *)&serial, sizeof serial) != 1)
        return false;
    /* Clients look a CA up by its name, and a sandbox inside a sandbox trusts two. */
    snprintf(name, sizeof name, "sbx gateway %s%016" PRIx64, issuer ? "" : "CA ", serial);
    bool filled = lib->X509_set_version(made, X509_VERSION_3) &&
                  lib->ASN1_INTEGER_set_uint64(lib->X509_get_serialNumber(made), serial | 1) &&
                  lib->X509_time_adj_ex(lib->X509_getm_notBefore(made), -1, 0, NULL) &&
                  lib->X509_time_adj_ex(lib->X509_getm_notAfter(made), VALID_DAYS, 0, NULL) &&
                  lib->X509_NAME_add_entry_by_txt(lib->X509_get_subject_name(made), "CN",
                                                  MBSTRING_ASC, (unsigned char *)name, -1, -1, 0) &&
                  lib->X509_set_issuer_name(made, lib->X509_get_subject_name(signer)) &&
                  lib->X509_set_pubkey(made, issuer ? ca->server_key : ca->key);
    X509V3_CTX context = {0};
    lib->X509V3_set_ctx(&context, signer, made, NULL, NULL, 0);
    for (; filled && extensions->name; extensions++) {
        X509_EXTENSION *extension =
            lib->X509V3_EXT_nconf(NULL, &context, extensions->name, extensions->value);
        filled = extension && lib->X509_add_ext(made, extension, -1);
        lib->X509_EXTENSION_free(extension);
    }
    return filled && lib->X509_sign(made, ca->key, lib->EVP_sha256()) > 0;
}

static X509 *issue(const struct certificate_authority *ca, X509 *issuer,
                   const struct field *extensions)
{
    X509 *made = ca->lib->X509_new();
    if (made && fill_certificate(ca, made, issuer, extensions))
        return made;
    ca->lib->X509_free(made);
    return NULL;
}

bool authority_create(const struct openssl *lib, struct certificate_authority *ca)
{
    static const struct field extensions[] = {{"basicConstraints", "critical,CA:TRUE,pathlen:0"},
                                              {"keyUsage", "critical,keyCertSign,cRLSign"},
                                              {"subjectKeyIdentifier", "hash"},
                                              {0}};
    *ca = (struct certificate_authority){.lib = lib,
                                         .key = lib->EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"),
                                         .server_key =
                                             lib->EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"),
                                         .lock = PTHREAD_MUTEX_INITIALIZER};
    ca->certificate = ca->key && ca->server_key ? issue(ca, NULL, extensions) : NULL;
    return ca->certificate != NULL;
}

static X509 *find_or_issue(struct certificate_authority *ca, const struct endpoint *host)
{
    for (size_t i = 0; i < COUNT(ca->cache); i++)
        if (ca->cache[i].certificate && text_equal(ca->cache[i].host, host->host))
            return ca->cache[i].certificate;

    /* A canonical host has no comma, so it cannot add a second name. */
    char name[sizeof "DNS:" + MAX_HOST_LENGTH];
    snprintf(name, sizeof name, "%s:%s", host->numeric ? "IP" : "DNS", host->host);
    const struct field extensions[] = {{"basicConstraints", "critical,CA:FALSE"},
                                       {"keyUsage", "critical,digitalSignature"},
                                       {"extendedKeyUsage", "serverAuth"},
                                       {"authorityKeyIdentifier", "keyid"},
                                       {"subjectAltName", name},
                                       {0}};
    struct issued_certificate *slot = &ca->cache[ca->issued++ % COUNT(ca->cache)];
    ca->lib->X509_free(slot->certificate);
    slot->certificate = issue(ca, ca->certificate, extensions);
    snprintf(slot->host, sizeof slot->host, "%s", host->host);
    return slot->certificate;
}

bool authority_certify(struct certificate_authority *ca, SSL *ssl, const struct endpoint *host)
{
    pthread_mutex_lock(&ca->lock);
    X509 *certificate = find_or_issue(ca, host);
    bool used = certificate && ca->lib->SSL_use_certificate(ssl, certificate) == 1;
    pthread_mutex_unlock(&ca->lock);
    return used && ca->lib->SSL_use_PrivateKey(ssl, ca->server_key) == 1;
}
