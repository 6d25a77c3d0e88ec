/* What the proxy lets through and what it refuses, asked in raw bytes. */
#include "support/internet.h"

#include <string.h>

ONLINE_SUITE(proxy);

/* Sends `bytes`, a format for printf(1), to the proxy of a sandbox with these options. */
static struct result ask(const char *options, const char *bytes)
{
    write_file("request", bytes);
    struct result result = sh(online(fmt("printf \"$(cat request)\" | sbx %s -- talk", options)));
    cr_assert_eq(result.status, 0, "%s\n%s", bytes, result.err);
    return result;
}

static const char *get(const char *host)
{
    return fmt("GET http://%s/ HTTP/1.1\\r\\n\\r\\n", host);
}

static const char *get_in_tunnel(const char *host)
{
    const char *port = strrchr(host, ':');
    return fmt("CONNECT %s%s HTTP/1.1\\r\\n\\r\\nGET / HTTP/1.1\\r\\n\\r\\n", host,
               port && !strchr(port, ']') ? "" : ":80");
}

/* These two try plain HTTP and CONNECT alike. */
static void reaches(const char *options, const char *host, const char *address)
{
    assert_contains(ask(options, get(host)).out, fmt("\r\n\r\n%s\n", address));
    assert_contains(ask(options, get_in_tunnel(host)).out, fmt("\r\n\r\n%s\n", address));
}

static void is_refused(const char *options, const char *host, const char *answer)
{
    write_file("../served", "");
    assert_contains(ask(options, get(host)).out, answer);
    assert_contains(ask(options, get_in_tunnel(host)).out, answer);
    assert_lacks(served(), "GET");
}

/* The answer to a SOCKS5 request for an address, given with its type, on port 7. */
static const char *socks(const char *options, const char *address)
{
    return succeeds(online(fmt("printf '\\5\\1\\0\\5\\1\\0%s\\0\\7' | sbx %s -- talk | od -An -tx1",
                               address, options)));
}

static const char socks_served[] = " 05 00 05 00 00 01 00 00 00 00 00 00 62 79 65 0a\n";
static const char socks_forbidden[] = " 05 00 05 02 00 01 00 00 00 00 00 00\n";
static const char socks_failed[] = " 05 00 05 01 00 01 00 00 00 00 00 00\n";

static void check_allow_list(void)
{
    reaches("--allow-host example.org", "example.org", "203.0.113.1");
    is_refused("--allow-host example.org", "other.test", "HTTP/1.1 403 ");
    cr_assert_str_eq(socks("--allow-host example.org", "\\3\\13example.org"), socks_served);
    cr_assert_str_eq(socks("--allow-host example.org", "\\3\\12other.test"), socks_forbidden);
    prints(online("sbx --network host -- talk 203.0.113.1 7"), "bye\n");
    exits(online("sbx --allow-host 203.0.113.1 -- talk 203.0.113.4 7"), 1, "unreachable");
}

Test(proxy, only_allowed_hosts_are_reached)
{
    check_allow_list();
}

Test(proxy, bwrap_gets_the_same)
{
    use_bwrap();
    check_allow_list();
}

Test(proxy, a_back_end_that_shares_the_loopback_needs_a_waiver)
{
    refused("sbx --backend landlock --allow-host example.org "
            "--waive={private_tmp,private_pids,host_sockets,metadata,drop_root} -- true",
            "network");
}

Test(proxy, an_empty_allow_list_denies)
{
    is_refused("--network proxy", "example.org", "HTTP/1.1 403 ");
    is_refused("--network proxy --deny-host other.test", "203.0.113.1", "HTTP/1.1 403 ");
}

Test(proxy, an_allowed_run_prints_nothing)
{
    cr_assert_str_empty(ask("--allow-host example.org", get("example.org")).err);
}

Test(proxy, a_refusal_names_the_rule_that_then_works)
{
    struct result result = ask("--network proxy", get("other.test:8000"));
    assert_contains(result.out, "add allow_host = other.test:8000\n");
    assert_contains(result.err, "add allow_host = other.test:8000\n");
    reaches("--allow-host other.test:8000", "other.test:8000", "203.0.113.4");
    is_refused("--allow-host other.test:8000", "other.test", "HTTP/1.1 403 ");
}

Test(proxy, a_refused_target_is_shown_once_and_counted_in_the_report)
{
    write_file("run", "for host in other.test OTHER.test. other.test:80 example.org:81; do\n"
                      "    printf 'GET http://%s/ HTTP/1.1\\r\\n\\r\\n' $host | talk\n"
                      "done\n");
    struct result result = sh(online("sbx --network proxy --report ../report -- sh run"));
    cr_assert_str_eq(result.err,
                     "sbx: blocked other.test:80; to allow it, add allow_host = other.test:80\n"
                     "sbx: blocked example.org:81; to allow it, add allow_host = example.org:81\n");
    const json_t *report = parse_json(read_file("../report"));
    cr_assert_str_eq(field(report, "blocked.0.kind"), "network");
    cr_assert_str_eq(field(report, "blocked.0.target"), "other.test:80");
    cr_assert_str_eq(field(report, "blocked.0.count"), "3");
    cr_assert_str_eq(field(report, "blocked.0.allow"), "allow_host = other.test:80");
    cr_assert_str_eq(field(report, "blocked.1.target"), "example.org:81");
    cr_assert_str_eq(field(report, "blocked.2"), "(absent)");
    cr_assert_str_empty(sh(online("sbx -q --network proxy -- sh run")).err);
}

Test(proxy, a_refused_name_is_never_looked_up)
{
    is_refused("--allow-host example.org --allow-host 0.0.0.0/0", "secret.test", "HTTP/1.1 403 ");
    assert_lacks(served(), "lookup");
    is_refused("--allow-host secret.test", "secret.test", "cannot resolve secret.test");
    assert_contains(served(), "lookup of secret");
}

Test(proxy, deny_wins_by_name_and_by_address)
{
    const char *options = "--allow-host '*' --deny-host '*.example.org' --deny-host 203.0.113.4/31";
    reaches(options, "example.org", "203.0.113.1");
    is_refused(options, "www.example.org", "by deny_host = *.example.org");
    is_refused(options, "other.test", "which is 203.0.113.4, by deny_host = 203.0.113.4/31");
}

Test(proxy, letter_case_and_a_trailing_dot_change_nothing)
{
    reaches("--allow-host example.org", "EXAMPLE.Org.", "203.0.113.1");
    reaches("--allow-host Example.ORG.", "example.org", "203.0.113.1");
    is_refused("--allow-host '*' --deny-host example.org", "eXample.org.", "HTTP/1.1 403 ");
    is_refused("--allow-host '*' --deny-host example.org", "example.org..", "HTTP/1.1 400 ");
    cr_assert_str_eq(socks("--allow-host '*' --deny-host example.org", "\\3\\14EXAMPLE.org."),
                     socks_forbidden);
}

Test(proxy, a_name_with_a_nul_or_another_name_in_it_is_refused)
{
    const char *options = "--allow-host '*.example.org'";
    is_refused(options, "other.test\\0.example.org", "HTTP/1.1 400 ");
    is_refused(options, "www.example.org\\0.other.test", "HTTP/1.1 400 ");
    is_refused(options, "other.test%%00.example.org", "HTTP/1.1 400 ");
    is_refused(options, "www.example.org@other.test", "HTTP/1.1 400 ");
    cr_assert_str_eq(socks(options, "\\3\\27other.test\\0.example.org"), socks_failed);
    cr_assert_str_eq(socks(options, "\\3\\17www.example.org"), socks_served);
}

Test(proxy, a_wildcard_covers_only_the_names_beneath)
{
    reaches("--allow-host '*.example.org'", "www.example.org", "203.0.113.2");
    is_refused("--allow-host '*.example.org'", "evil-example.org", "HTTP/1.1 403 ");
    is_refused("--allow-host '*.example.org'", "example.org", "HTTP/1.1 403 ");
    is_refused("--allow-host example.org", "www.example.org", "HTTP/1.1 403 ");
}

Test(proxy, a_name_with_a_local_address_needs_a_rule_for_that_address)
{
    is_refused("--allow-host local.test", "local.test", "add allow_host = 127.0.0.1:80");
    is_refused("--allow-host '*' --allow-host 0.0.0.0/0", "private.test",
               "the private address 10.0.0.1");
    reaches("--allow-host local.test --allow-host 127.0.0.1:80", "local.test", "127.0.0.1");
    reaches("--allow-host private.test --allow-host 10.0.0.0/8", "private.test", "10.0.0.1");
    reaches("--allow-host mixed.test", "mixed.test", "203.0.113.5");
}

Test(proxy, the_address_that_was_checked_is_the_one_connected_to)
{
    const char *answers =
        ask("--allow-host fickle.test", fmt("%s%s", get("fickle.test"), get("fickle.test"))).out;
    assert_contains(answers, "203.0.113.9\nHTTP/1.1 403 ");
    assert_lacks(served(), "at 127.0.0.1");
}

Test(proxy, every_spelling_of_an_ipv4_address_is_that_address)
{
    const char *const spellings[] = {
        "127.0.0.1",  "127.1",      "2130706433",         "0x7F.1",
        "0177.0.0.1", "127.0.0.1.", "[::ffff:127.0.0.1]", "[::FFFF:7f00:1]"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        is_refused("--allow-host '*'", spellings[i], "add allow_host = 127.0.0.1:80");
        reaches("--allow-host 127.0.0.1", spellings[i], "127.0.0.1");
    }
    is_refused("--allow-host '*'", "0", "add allow_host = 0.0.0.0:80");
    cr_assert_str_eq(socks("--allow-host '*'", "\\1\\177\\0\\0\\1"), socks_forbidden);
    cr_assert_str_eq(socks("--allow-host '*'", "\\3\\0050x7f1"), socks_forbidden);
    cr_assert_str_eq(socks("--allow-host 127.0.0.1", "\\1\\177\\0\\0\\1"), socks_served);
}

Test(proxy, every_spelling_of_an_ipv6_address_is_that_address)
{
    need_ipv6();
    reaches("--allow-host six.test", "six.test", "2001:db8::1");
    reaches("--allow-host 2001:db8::/32", "[2001:0DB8:0:0::0001]", "2001:db8::1");
    reaches("--allow-host '[::1]:80'", "[0:0:0:0:0:0:0:1]", "::1");
    is_refused("--allow-host ::/0", "[0::1]", "add allow_host = [::1]:80");
    is_refused("--allow-host ::/0", "[::]", "HTTP/1.1 403 ");
    is_refused("--allow-host ::1", "[::1%%25lo]", "HTTP/1.1 400 ");
    const char *loopback = "\\4\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\0\\1";
    cr_assert_str_eq(socks("--allow-host '*'", loopback), socks_forbidden);
    cr_assert_str_eq(socks("--allow-host ::1", loopback), socks_served);
}

static const char *get_with_host(const char *host, const char *header)
{
    return fmt("GET http://%s/ HTTP/1.1\\r\\nhost: %s\\r\\n\\r\\n", host, header);
}

Test(proxy, a_host_header_that_disagrees_counts_for_nothing)
{
    const char *options = "--allow-host example.org";

    assert_contains(ask(options, get_with_host("other.test", "example.org")).out, "HTTP/1.1 403 ");
    assert_contains(ask(options, get_with_host("example.org", "other.test")).out, "203.0.113.1");
    assert_contains(served(), "Host: example.org\r\n");
    assert_lacks(served(), "other.test");
}

Test(proxy, each_request_on_a_kept_alive_connection_is_judged)
{
    const char *answers = ask("--allow-host example.org --allow-host www.example.org",
                              fmt("HEAD http://example.org/ HTTP/1.1\\r\\n\\r\\n%s%s%s",
                                  get("example.org"), get("www.example.org"), get("other.test")))
                              .out;
    assert_contains(answers, "\r\n\r\n203.0.113.1\nHTTP/1.1 200 ");
    assert_contains(answers, "\r\n\r\n203.0.113.2\nHTTP/1.1 403 ");
    assert_lacks(served(), "other.test");
}

Test(proxy, a_request_cannot_ride_behind_the_body_of_another)
{
    const char *const framings[][2] = {
        {"Content-Length: 2\\r\\n\\r\\nhi", "403"},
        {"Transfer-Encoding: chunked\\r\\n\\r\\n2\\r\\nhi\\r\\n0\\r\\n\\r\\n", "403"},
        {"Connection: content-length\\r\\nContent-Length: 2\\r\\n\\r\\nhi", "403"},
        {"Content-Length: 99\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n0\\r\\n\\r\\n", "400"},
        {"Content-Length: 0\\r\\nContent-Length: 99\\r\\n\\r\\n", "400"},
        {"Transfer-Encoding: chunked\\r\\n\\r\\n0\\n\\n", "400"},
    };
    for (size_t i = 0; i < sizeof framings / sizeof *framings; i++) {
        const char *requests = fmt("POST http://example.org/reflect HTTP/1.1\\r\\n%s%s",
                                   framings[i][0], get("other.test"));
        assert_contains(ask("--allow-host example.org", requests).out,
                        fmt("HTTP/1.1 %s ", framings[i][1]));
    }
    assert_lacks(served(), "other.test");
}

Test(proxy, a_response_without_a_length_ends_the_connection)
{
    cr_assert_str_eq(
        ask("--allow-host example.org", "GET http://example.org/unframed HTTP/1.1\\r\\n\\r\\n").out,
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nuntil the end\n");
}

Test(proxy, a_server_that_is_down_is_a_502_and_not_a_refusal)
{
    struct result result = ask("--allow-host example.org", get("example.org:81"));
    assert_contains(result.out, "HTTP/1.1 502 ");
    assert_contains(result.out, "cannot connect to example.org:81: Connection refused");
    cr_assert_str_empty(result.err);
}

Test(proxy, other_protocols_get_an_answer_at_once)
{
    assert_contains(ask("--network proxy", "\\26\\3\\1").out, "speaks HTTP/1 and SOCKS5");
    assert_contains(ask("--network proxy", "GET / HTTP/1.1\\r\\n\\r\\n").out, "an http:// URL");
}

Test(proxy, a_client_that_has_finished_sending_still_gets_it_all)
{
    prints(online("head -c 20M /dev/urandom >data\n"
                  "{ printf 'CONNECT example.org:7 HTTP/1.1\\r\\n\\r\\n'; cat data; } |\n"
                  "    sbx --allow-host example.org -- talk | tail -n +3 |\n"
                  "    cmp - <(cat data; echo bye) && echo same"),
           "same\n");
}

Test(proxy, a_server_that_has_finished_sending_still_gets_it_all)
{
    write_file("run", "exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}\n"
                      "printf 'CONNECT example.org:13 HTTP/1.1\\r\\n\\r\\n' >&3\n"
                      "tail -n 1 <&3\n"
                      "echo afterwards >&3\n");
    prints(online("sbx --allow-host example.org -- bash run && await afterwards"), "over\n");
}

Test(proxy, a_bad_rule_stops_the_run_with_its_fix)
{
    refused("sbx --allow-host https://example.org/x -- true", "write only its host, example.org");
    write_file("net.ini", "[network]\nallow_host = example.org, .example.org\n");
    refused("sbx -p net.ini -- true", "net.ini:2:");
    refused("sbx -p net.ini -- true", "write *.example.org");
}
