/* Linked into the static executable alone, which must load no shared library.
 *
 * Even when linked statically, glibc loads the modules that /etc/nsswitch.conf names, and they must
 * be of the glibc that it was built with. That is what the linker's warnings about getpwuid and
 * getaddrinfo mean. Since 2.34 it has "files" and "dns" built in, so with those it loads nothing.
 * The linker also warns of dlopen, in the loading functions that this file overrides, and in
 * OpenSSL, which loads a module only if its configuration names one. */
#include "features/packages/libarchive.h"
#include "features/proxy/openssl.h"

#include <unistd.h>

bool libarchive_load(struct libarchive *lib, struct error *error)
{
#define LINK(name) .name = (name),
    *lib = (struct libarchive){LIBARCHIVE_FUNCTIONS(LINK)};
    (void)error;
    return true;
}

bool openssl_load(struct openssl *lib, struct error *error)
{
    *lib = (struct openssl){OPENSSL_FUNCTIONS(LINK)};
    (void)error;
    return true;
}

#ifdef __GLIBC__
#if !__GLIBC_PREREQ(2, 34)
#error "a static sbx needs glibc 2.34 or later, or musl"
#endif

#include <nss.h>

__attribute__((constructor)) static void use_built_in_name_services(void)
{
    if (__nss_configure_lookup("passwd", "files") == 0 &&
        __nss_configure_lookup("hosts", "files dns") == 0)
        return;
    say("cannot choose the C library's name services");
    _exit(EXIT_SBX_FAILED);
}
#endif
