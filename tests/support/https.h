/* Adds the servers of https_server.py to the small Internet of internet.h. Their certificate is for
 * example.org, other.test and 127.0.0.1. */
#pragma once

#include "support/internet.h"

#define TOKEN "s3cr3t-v4lue-of-the-t0ken"
#define WITH_SECRET "sbx --secret TOKEN@example.org:8443 "
#define SITE "https://example.org:8443"

/* Like `online`. The script has TOKEN exported, and SSL_CERT_FILE for the servers' root CA. */
const char *with_https(const char *script);
