/* Runs a test's scripts in a small Internet; see internet.h. */
#include "support/internet.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    NO_NAMESPACES = 77
};

static const char hosts[] = "127.0.0.1 localhost local.test mixed.test\n"
                            "203.0.113.1 example.org\n"
                            "203.0.113.2 www.example.org\n"
                            "203.0.113.3 evil-example.org\n"
                            "203.0.113.4 other.test\n"
                            "203.0.113.5 mixed.test\n"
                            "10.0.0.1 private.test\n"
                            "10.0.0.8 proxy.test\n"
                            "2001:db8::1 six.test\n";

/* The gateway is the child of sbx that shares its network namespace. /proc/PID/net tells, and may
 * be read even of a process that is not dumpable. */
static const char commands[] =
    "PATH=$PATH:$PROGRAMS\n"
    "export RESOLV_MULTI=on\n"
    "await() { until grep -qsF -- \"$1\" \"${2:-$T/served}\"; do sleep 0.01; done; }\n"
    "gateway_of() {\n"
    "    for status in $(grep -ls \"^PPid:.$1$\" /proc/[0-9]*/status); do\n"
    "        if grep -qs 203.0.113.1 \"${status%status}net/fib_trie\"; then\n"
    "            basename \"${status%/status}\"\n"
    "        fi\n"
    "    done\n"
    "}\n";

void internet_enter(void)
{
    harness_enter();
    write_file("../hosts", hosts);
    write_file("../served", "");
}

const char *online(const char *script)
{
    static bool possible;
    if (!possible) {
        need_namespaces();
        if (sh("\"$PROGRAMS/internet\" true").status == NO_NAMESPACES)
            skip("this machine gives no network namespace to hold the servers");
        possible = true;
    }
    AUTO_ARENA struct arena arena = {0};
    write_file("../commands", commands);
    return fmt("\"$PROGRAMS/internet\" bash -c '. ../commands; eval \"$0\"' %s",
               text_shell_word(&arena, stop_on_error(script)));
}

const char *served(void)
{
    return read_file("../served");
}

void need_ipv6(void)
{
    if (sh(online("talk 2001:db8::1 7")).status != 0)
        skip("this kernel has no IPv6");
}

static void wrap_sbx(const char *command)
{
    write_file("../bin/sbx", fmt("#!/bin/sh\nexec %s \"$@\"\n", command));
    succeeds("chmod +x ../bin/sbx");
    cr_assert_eq(setenv("PATH", fmt("%s/bin:%s", getenv("T"), getenv("PATH")), 1), 0);
}

void use_bwrap(void)
{
    need_program("bwrap");
    wrap_sbx("\"$TEST_BUILD/sbx\" --backend bwrap --waive drop_root");
}

void use_landlock_in_docker(void)
{
    need_landlock();
    wrap_sbx("\"$PROGRAMS/machine\" docker \"$TEST_BUILD/sbx\" -p ci");
}
