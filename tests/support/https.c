/* Starts the HTTPS servers for a script; see https.h. */
#include "support/https.h"

const char *with_https(const char *script)
{
    need_program("openssl");
    need_program("python3");
    need_program("curl");
    return online(fmt("certify() {\n"
                      "    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                      "-subj /CN=test-$1 "
                      "-keyout $T/$1.key -out $T/$1.crt \"${@:2}\" 2>/dev/null\n"
                      "}\n"
                      "[ -e $T/server.pem ] || {\n"
                      "    certify root; certify issuer -CA $T/root.crt -CAkey $T/root.key\n"
                      "    certify leaf -CA $T/issuer.crt -CAkey $T/issuer.key "
                      "-addext subjectAltName=DNS:example.org,DNS:other.test,IP:127.0.0.1\n"
                      "    cat $T/leaf.key $T/leaf.crt $T/issuer.crt >$T/server.pem; cp "
                      "$T/root.crt $OUTSIDE/ca.pem\n"
                      "}\n"
                      "python3 -IS $SOURCE/tests/support/https_server.py $T " TOKEN
                      " >/dev/null 2>$T/errors\n"
                      "export TOKEN=" TOKEN " SSL_CERT_FILE=$OUTSIDE/ca.pem\n%s",
                      script));
}
