/* Host rules and the decisions that follow from them. Nothing here opens a socket. */
#include "base/text.h"
#include "plan/upstream_proxy.h"
#include "policy/network_decision.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

static struct arena arena;

static void release(void)
{
    arena_release(&arena);
    harness_leave();
}

TestSuite(net_rules, .fini = release);

static host_rules rules_of(const char *items)
{
    host_rules rules = {0};
    strings pieces = text_split(&arena, items, " ");
    vec_each (item, &pieces) {
        struct error error = {0};
        struct host_rule rule;
        cr_assert(network_parse_host(&arena, *item, &rule, &error), "%s", error.text);
        vec_push(&arena, &rules, rule);
    }
    return rules;
}

static struct endpoint endpoint_of(const char *text)
{
    struct endpoint endpoint;
    cr_assert(endpoint_parse(text, strlen(text), 443, &endpoint), "%s", text);
    return endpoint;
}

static const char *refusal(const char *allow, const char *deny, const char *target)
{
    struct network_plan plan = {.allow = rules_of(allow), .deny = rules_of(deny)};
    struct endpoint endpoint = endpoint_of(target);
    return access_check_target(&arena, &plan, &endpoint).reason;
}

Test(net_rules, each_form_of_rule_covers_what_it_says_and_not_its_neighbour)
{
    static const char *const cases[][3] = {
        {"example.org", "example.org:1", "example.org.test"},
        {"Example.ORG.:80", "example.org:80", "example.org:81"},
        {"*.example.org", "a.b.example.org", "aexample.org"},
        {"*.example.org:80", "_a.example.org:80", "example.org:80"},
        {"*:80", "203.0.113.1:80", "example.org"},
        {"203.0.113.8/29", "203.0.113.15", "203.0.113.16"},
        {"10.0.0.0/8:5432", "10.255.0.1:5432", "10.0.0.1"},
        {"0.0.0.0/0", "203.0.113.1", "[2001:db8::1]"},
        {"::/0", "[2001:db8::1]", "203.0.113.1"},
        {"172.0.0.0/8", "172.15.0.1", "172.16.0.1"},
        {"::1", "[::1]", "127.0.0.1"},
        {"[::1]:80", "[::1]:80", "[::1]"},
        {"::ffff:10.0.0.0/104", "10.1.1.1", "192.168.0.1"},
        {"fd00::/8:80", "[fd12::1]:80", "[fc00::1]:80"},
        {"[fd00::/8]:80", "[fd12::1]:80", "[fd12::1]"},
        {"[fd00::]/8", "[fd12::1]", "[fe80::1]"},
        {"*", "[64:ff9b::203.0.113.1]", "[64:ff9b::10.0.0.1]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        cr_assert_null(refusal(cases[i][0], "", cases[i][1]), "%s", cases[i][0]);
        cr_assert_not_null(refusal(cases[i][0], "", cases[i][2]), "%s", cases[i][0]);
        cr_assert_not_null(refusal(cases[i][0], cases[i][0], cases[i][1]), "%s", cases[i][0]);
    }
    cr_assert_not_null(refusal("*", "203.0.113.1", "[64:ff9b::203.0.113.1]"));
}

Test(net_rules, no_wide_rule_opens_a_local_address_and_the_suggested_one_does)
{
    strings local = text_split(&arena,
                               "0.0.0.0 10.9.9.9 100.64.0.1 127.255.255.254 169.254.1.1 172.31.0.1 "
                               "192.0.0.1 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 [::] "
                               "[::1] [::10.0.0.1] [::ffff:10.0.0.1] [64:ff9b::7f00:1] "
                               "[64:ff9b:1::1] [2001::1] [2002:a00:1::] [fd00::1] [fe80::1] "
                               "[fec0::1] [ff02::1]",
                               " ");
    vec_each (target, &local) {
        const char *reason = refusal("* 0.0.0.0/0 ::/0", "", *target);
        cr_assert_not_null(reason, "%s", *target);
        cr_assert_null(refusal(strstr(reason, "= ") + 2, "", *target), "%s", reason);
    }
}

Test(net_rules, a_block_holds_exactly_the_addresses_that_share_its_prefix)
{
    unsigned seed = 6;
    for (int round = 0; round < 5000; round++) {
        uint32_t base = (uint32_t)rand_r(&seed) << 16 ^ (uint32_t)rand_r(&seed);
        unsigned bits = (unsigned)rand_r(&seed) % 33;
        unsigned flipped = (unsigned)rand_r(&seed) % 32;
        struct endpoint first = endpoint_of(fmt("%u", base));
        struct endpoint second = endpoint_of(fmt("0x%x", base ^ 0x80000000U >> flipped));
        host_rules rules = rules_of(fmt("%s/%u", first.host, bits));
        cr_assert_not_null(access_find_rule(&rules, &first));
        cr_assert_eq(access_find_rule(&rules, &second) != NULL, flipped >= bits);
    }
}

Test(net_rules, a_bad_rule_is_told_its_fix)
{
    const char *const cases[][2] = {
        {"https://example.org/a", "write only its host, example.org"},
        {"example.org/simple", "write example.org"},
        {".example.org", "write *.example.org"},
        {"*example.org", "misplaced *"},
        {"a.*.org", "misplaced *"},
        {"a.org b.org", "several hosts"},
        {"bücher.example", "xn--"},
        {"example.org:", "bad port"},
        {"example.org:0", "bad port"},
        {"example.org:65536", "bad port"},
        {"example.org:18446744073709551617", "bad port"},
        {"010.0.0.1", "as in 8.0.0.1"},
        {"10/8", "four decimal numbers"},
        {"10.0.0.0/33", "from 0 to 32"},
        {"::/129", "from 0 to 128"},
        {"::ffff:0:0/8", "from 96 to 128"},
        {"10.0.0.256", "not a host"},
        {"*.10.0.0.1", "misplaced *"},
        {"a..b", "not a host"},
        {"[::1", "not a host"},
        {"[example.org]", "not a host"},
        {"", "not a host"},
        {fmt("%064d.org", 0), "not a host"},
        {fmt("a%060d.a%060d.a%060d.a%060d.abcdef", 0, 0, 0, 0), "not a host"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error error = {0};
        struct host_rule rule;
        cr_assert_not(network_parse_host(&arena, cases[i][0], &rule, &error), "%s", cases[i][0]);
        assert_contains(error.text, cases[i][1]);
    }
}

Test(net_rules, a_listener_is_written_as_go_and_people_write_it)
{
    static const char *const cases[][2] = {{":80=s", "0.0.0.0:80"},
                                           {"80 = s", "127.0.0.1:80"},
                                           {"localhost:80=s", "127.0.0.1:80"},
                                           {"[::1]:80=s", "[::1]:80"},
                                           {"example.org:80=s", NULL},
                                           {"127.0.0.1=s", NULL},
                                           {":80=", NULL},
                                           {":80", NULL}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error error = {0};
        struct passed_listener listener;
        bool valid = network_parse_listener(&arena, cases[i][0], &listener, &error);
        cr_assert_eq(valid, cases[i][1] != NULL, "%s", cases[i][0]);
        if (cases[i][1]) {
            cr_assert_str_eq(endpoint_text(&arena, &listener.address, 0), cases[i][1]);
            cr_assert_str_eq(listener.socket, "s");
        }
    }
}

static struct network_plan plan_with(const char *variables)
{
    struct network_plan plan = {.proxy = true};
    struct error error = {0};
    strings environment = text_split(&arena, variables, " ");
    cr_assert(network_complete(&arena, &plan, (char *const *)environment.items, &error));
    return plan;
}

Test(net_rules, credentials_of_every_length_are_encoded)
{
    static const char *const cases[][2] = {
        {"a", "YTo="}, {"a:b", "YTpi"}, {"a:bc", "YTpiYw=="}, {"a:%ff%0A@%", "YTr/CkAl"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        cr_assert_str_eq(
            plan_with(fmt("https_proxy=http://%s@proxy.test:1/", cases[i][0])).tunnel.authorization,
            fmt("Proxy-Authorization: Basic %s\r\n", cases[i][1]));
}

Test(net_rules, the_callers_variables_rank_as_they_do_for_curl)
{
    struct network_plan plan = plan_with("ALL_PROXY=all http_proxy= HTTPS_PROXY=upper "
                                         "https_proxy=lower no_proxy=10.0.0.0/8,a.test:80");
    cr_assert_str_eq(plan.plain.endpoint.host, "all");
    cr_assert_str_eq(plan.tunnel.endpoint.host, "lower");
    const char *const direct[] = {"10.1.1.1", "a.test:80", "b.a.test:80", "localhost", "[::1]"};
    for (size_t i = 0; i < COUNT(direct); i++) {
        struct endpoint target = endpoint_of(direct[i]);
        cr_assert_null(upstream_for(&plan, &target, true), "%s", direct[i]);
    }
    struct endpoint target = endpoint_of("a.test:443");
    cr_assert_eq(upstream_for(&plan, &target, true), &plan.tunnel);
}
