/* Reads PEM certificates, and writes the bundles that the command trusts; see openssl.h. Runs in
 * the gateway before it confines itself. */
#include "features/proxy/openssl.h"

#include "base/io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_BUNDLE_BYTES = 16 << 20,
    PEM_LINE_LENGTH = 64,
    JKS_VERSION = 2,
    JKS_TRUSTED_CERTIFICATE = 2
};

#define JKS_MAGIC UINT32_C(0xfeedfeed)

static void add_pem_blocks(struct arena *arena, const struct openssl *lib, BIO *input,
                           certificates *found)
{
    char *name = NULL;
    char *header = NULL;
    unsigned char *bytes = NULL;
    for (long length = 0; lib->PEM_read_bio(input, &name, &header, &bytes, &length);) {
        if (text_equal(name, PEM_STRING_X509)) {
            struct buffer der = {0};
            buffer_add(arena, &der, bytes, (size_t)length);
            vec_push(arena, found, der);
        }
        lib->CRYPTO_free(name, NULL, 0);
        lib->CRYPTO_free(header, NULL, 0);
        lib->CRYPTO_free(bytes, NULL, 0);
    }
    lib->ERR_clear_error(); /* the end of the input counts as an error */
}

bool bundle_read(struct arena *arena, const struct openssl *lib, const strings *paths,
                 certificates *found, struct error *error)
{
    vec_each (path, paths) {
        AUTO_ARENA struct arena scratch = {0};
        struct buffer text = {0};
        if (!io_read_file(&scratch, AT_FDCWD, *path, MAX_BUNDLE_BYTES, &text))
            return fail_errno(error, "cannot read the CA certificates in %s", *path);
        BIO *input = lib->BIO_new_mem_buf(text.data, (int)text.length);
        if (!input)
            return fail(error, "cannot read %s: %s", *path, openssl_reason(lib));
        add_pem_blocks(arena, lib, input, found);
        lib->BIO_free(input);
    }
    return true;
}

static struct buffer format_pem(struct arena *arena, const certificates *all)
{
    struct buffer pem = {0};
    vec_each (der, all) {
        const char *text = text_base64(arena, der->data, der->length);
        buffer_format(arena, &pem, "-----BEGIN CERTIFICATE-----\n");
        for (size_t at = 0, length = strlen(text); at < length; at += PEM_LINE_LENGTH)
            buffer_format(arena, &pem, "%.*s\n", PEM_LINE_LENGTH, text + at);
        buffer_format(arena, &pem, "-----END CERTIFICATE-----\n");
    }
    return pem;
}

static void add_big_endian(struct arena *arena, struct buffer *out, uint64_t number, size_t size)
{
    while (size-- > 0)
        buffer_add(arena, out, &(uint8_t){(uint8_t)(number >> 8 * size)}, 1);
}

static void add_java_string(struct arena *arena, struct buffer *out, const char *text)
{
    add_big_endian(arena, out, strlen(text), sizeof(uint16_t));
    buffer_add(arena, out, text, strlen(text));
}

/* Java's JKS format, which every version reads without a password. It ends in a SHA-1 digest of the
 * password in UTF-16, a fixed phrase and the content; "changeit" is the usual password. */
static bool format_jks(struct arena *arena, const struct openssl *lib, const certificates *all,
                       struct buffer *store)
{
    static const char digested_first[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    struct buffer out = {0};
    buffer_add(arena, &out, digested_first, sizeof digested_first - 1);
    size_t start = out.length;
    add_big_endian(arena, &out, JKS_MAGIC, sizeof(uint32_t));
    add_big_endian(arena, &out, JKS_VERSION, sizeof(uint32_t));
    add_big_endian(arena, &out, all->count, sizeof(uint32_t));
    vec_each (der, all) {
        add_big_endian(arena, &out, JKS_TRUSTED_CERTIFICATE, sizeof(uint32_t));
        add_java_string(arena, &out, text_format(arena, "ca%td", der - all->items));
        add_big_endian(arena, &out, 0, sizeof(uint64_t)); /* the date of the entry */
        add_java_string(arena, &out, "X.509");
        add_big_endian(arena, &out, der->length, sizeof(uint32_t));
        buffer_add(arena, &out, der->data, der->length);
    }
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t length = 0;
    if (!lib->EVP_Q_digest(NULL, "SHA1", NULL, out.data, out.length, digest, &length))
        return false;
    buffer_add(arena, store, out.data + start, out.length - start);
    buffer_add(arena, store, digest, length);
    return true;
}

static bool write_public_file(const char *path, const char *bytes, size_t length,
                              struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (fd >= 0 && fchmod(fd, 0644) == 0 && io_write_all(fd, bytes, length)) ||
           fail_errno(error, "cannot write %s", path);
}

bool bundle_write(const struct certificate_authority *ca, const struct ca_bundle *bundle,
                  struct error *error)
{
    if (bundle->text)
        return write_public_file(bundle->path, bundle->text, strlen(bundle->text), error);
    AUTO_ARENA struct arena arena = {0};
    const struct openssl *lib = ca->lib;
    unsigned char *der = NULL;
    int length = lib->i2d_X509(ca->certificate, &der);
    if (length < 0)
        return fail(error, "cannot encode the gateway's CA: %s", openssl_reason(lib));
    certificates all = {0};
    vec_push(&arena, &all, (struct buffer){0});
    buffer_add(&arena, all.items, der, (size_t)length);
    lib->CRYPTO_free(der, NULL, 0);
    if (!bundle_read(&arena, lib, &bundle->sources, &all, error))
        return false;

    struct buffer content = {0};
    if (!bundle->for_java)
        content = format_pem(&arena, &all);
    else if (!format_jks(&arena, lib, &all, &content))
        return fail(error, "cannot make a key store for Java: %s", openssl_reason(lib));
    return write_public_file(bundle->path, content.data, content.length, error);
}
