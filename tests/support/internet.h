/* Runs a test's scripts in the small Internet of tests/programs/internet.c. Its names:
 *
 *   example.org        203.0.113.1      local.test     127.0.0.1
 *   www.example.org    203.0.113.2      private.test   10.0.0.1
 *   evil-example.org   203.0.113.3      mixed.test     127.0.0.1 and 203.0.113.5
 *   other.test         203.0.113.4      six.test       2001:db8::1
 *   proxy.test         10.0.0.8
 *
 * Its servers: port 80, and 8000 for IPv4 alone, answer HTTP with the address that was reached; 7
 * echoes; 9 only listens; 13 speaks first; 19 never stops. ../outside/taker takes a listener. */
#pragma once

#include "support/harness.h"

#define ONLINE_SUITE(name) TestSuite(name, .init = internet_enter, .fini = harness_leave)

void internet_enter(void);

/* A script that runs `script` there, or skips the test. It has these commands: `talk`; `await TEXT
 * [FILE]`, which waits until the servers, or FILE, have that text; and `gateway_of PID`. */
const char *online(const char *script);

/* What the servers were sent. */
const char *served(void);

void need_ipv6(void);

/* Makes sbx use bubblewrap from here on, or skips the test. */
void use_bwrap(void);

/* Makes sbx run with -p ci under a filter like Docker's from here on, where it has only Landlock.
 */
void use_landlock_in_docker(void);
