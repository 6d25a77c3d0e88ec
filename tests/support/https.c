/* Starts the HTTPS servers for a script; see https.h. */
#include "support/https.h"

const char *with_https(const char *script)
{
    need_program("openssl");
    need_program("python3");
    need_program("curl");
    return online(fmt(
        "[ -e $T/server.pem ] || {\n"
        "    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=DNS:example.org,DNS:other.test,IP:127.0.0.1 -keyout $T/server.pem "
        "-out $OUTSIDE/ca.pem 2>/dev/null\n"
        "    cat $OUTSIDE/ca.pem >>$T/server.pem\n"
        "}\n"
        "python3 -IS $SOURCE/tests/support/https_server.py $T " TOKEN " >/dev/null 2>$T/errors\n"
        "export TOKEN=" TOKEN " SSL_CERT_FILE=$OUTSIDE/ca.pem\n%s",
        script));
}
