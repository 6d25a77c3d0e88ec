/* What the tests of --ask share. */
#pragma once

#include "support/console.h"
#include "support/internet.h"

/* Adds three programs to the small Internet. In the project, `./get HOST` fetches from a host
 * through the proxy, and prints HOST=STATUS; `./direct HOST` ignores the proxy, and prints the
 * address that it reached. Outside it, ../outside/answer adds its arguments to
 * ../outside/asked, and allows the names that end in example.org or start with "local". */
void ask_enter(void);

#define ASK_SUITE(name) TestSuite(name, .init = ask_enter, .fini = harness_leave)

#define BY_PROGRAM "--network proxy --ask ../outside/answer "
#define ON_TERMINAL "--network proxy --ask terminal "

/* Waits for the question about port 80 of `host`. */
void await_question(struct console *console, const char *host);
