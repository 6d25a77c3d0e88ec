/* The caller's own proxy, which the server on port 8000 plays. */
#include "support/internet.h"

ONLINE_SUITE(upstream);

#define PROXY "http://me:s%40fe@proxy.test:8000"
#define CREDENTIALS "bWU6c0BmZQ=="

static const char *fetch(const char *variables, const char *request)
{
    return succeeds(
        online(fmt("printf '%s' | %s sbx --allow-host '*' --deny-host other.test -- talk", request,
                   variables)));
}

static const char *plain(const char *host)
{
    return fmt("GET http://%s/ HTTP/1.1\\r\\nProxy-Authorization: mine\\r\\n\\r\\n", host);
}

static const char *tunnel(const char *host)
{
    return fmt("CONNECT %s:80 HTTP/1.1\\r\\n\\r\\nGET / HTTP/1.1\\r\\n\\r\\n", host);
}

Test(upstream, tunnels_go_through_https_proxy_with_its_credentials)
{
    assert_contains(fetch("HTTPS_PROXY=" PROXY, tunnel("only-it-knows.test")), "10.0.0.8\n");
    assert_contains(served(), "CONNECT only-it-knows.test:80 HTTP/1.1\r\n");
    assert_contains(served(), "Proxy-Authorization: Basic " CREDENTIALS "\r\n");
    assert_contains(fetch("HTTPS_PROXY=" PROXY, plain("example.org")), "203.0.113.1\n");
}

Test(upstream, plain_requests_go_through_http_proxy)
{
    assert_contains(fetch("http_proxy=" PROXY, plain("example.org")), "10.0.0.8\n");
    assert_contains(served(), "GET http://example.org/ HTTP/1.1\r\n");
    assert_contains(served(), CREDENTIALS);
    assert_lacks(served(), "mine");
}

Test(upstream, no_proxy_goes_direct_and_without_the_credentials)
{
    const char *variables = "ALL_PROXY=" PROXY " NO_PROXY='nonsense//, .example.org'";
    assert_contains(fetch(variables, plain("www.example.org")), "203.0.113.2\n");
    assert_contains(fetch(variables, tunnel("example.org")), "203.0.113.1\n");
    assert_lacks(served(), "Authorization");
    assert_contains(fetch(variables, tunnel("evil-example.org")), "10.0.0.8\n");
}

Test(upstream, the_rules_still_hold)
{
    assert_contains(fetch("ALL_PROXY=" PROXY, tunnel("other.test")), "HTTP/1.1 403 ");
    assert_contains(fetch("ALL_PROXY=" PROXY, tunnel("10.0.0.1")), "HTTP/1.1 403 ");
    assert_contains(fetch("ALL_PROXY=" PROXY, plain("mixed.test")), "HTTP/1.1 403 ");
    cr_assert_str_empty(served());
}

Test(upstream, the_credentials_are_nowhere_inside)
{
    const char *seen = succeeds(
        online("export HTTPS_PROXY=" PROXY " http_proxy=" PROXY " all_proxy=" PROXY "\n"
               "sbx --allow-host '*' --env-inherit all --report ../report "
               "    -c 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1 | tr \"\\0\" \"\\n\"'\n"
               "sbx explain --allow-host '*' --env-inherit all; cat ../report"));
    assert_contains(seen, "HTTPS_PROXY=http://127.0.0.1:");
    assert_lacks(seen, "s%40fe");
    assert_lacks(seen, CREDENTIALS);
}

Test(upstream, the_credentials_cannot_be_echoed_back)
{
    const char *const requests[] = {plain("login.test"), tunnel("login.test")};
    for (size_t i = 0; i < 2; i++) {
        const char *answer = fetch("ALL_PROXY=" PROXY, requests[i]);
        assert_contains(answer, "407, the caller's proxy wants other credentials");
        assert_lacks(answer, CREDENTIALS);
    }
    assert_contains(fetch("ALL_PROXY=" PROXY, "TRACE http://example.org/ HTTP/1.1\\r\\n\\r\\n"),
                    "TRACE is not served");
}

Test(upstream, one_that_is_down_is_named_and_not_gone_round)
{
    assert_contains(fetch("HTTPS_PROXY=proxy.test:81", tunnel("example.org")),
                    "cannot connect to the proxy in HTTPS_PROXY");
    cr_assert_str_empty(served());
}

Test(upstream, one_that_cannot_be_used_stops_only_a_run_that_needs_it)
{
    struct result result =
        sh(online("HTTPS_PROXY=socks5://me:secret@proxy.test sbx --network proxy -- true"));
    cr_assert_eq(result.status, 125);
    assert_contains(result.err, "HTTPS_PROXY names a kind of proxy");
    assert_lacks(result.err, "secret");
    succeeds(online("HTTPS_PROXY=socks5://proxy.test sbx --allow-port 80 -- true"));
}
