/* The DNS stub and transparent relaying: programs that ignore the proxy variables. */
#include "support/internet.h"

ONLINE_SUITE(transparent);
ONLINE_SUITE(slow_transparent);

/* In these scripts, `say HOST PORT` prints what the server sends back. */
static const char *inside(const char *sbx, const char *script)
{
    write_file("run", fmt("say() { (exec 3<>\"/dev/tcp/$1/$2\" && cat <&3); }\n"
                          "get() { curl -fsS --noproxy '*' \"$@\"; }\n%s",
                          script));
    return online(fmt("%s -- bash -e run", sbx));
}

static void need_nftables(void)
{
    need_program("nft");
    if (sh("unshare -Urn nft 'add table ip t; add chain ip t c { type nat hook output priority 0; "
           "};"
           "add rule ip t c ip protocol tcp redirect to 1'")
            .status != 0)
        skip("this kernel cannot redirect connections with nftables");
}

static void check_names_and_addresses(const char *sbx)
{
    need_program("curl");
    const char *allowed = fmt("%s --allow-host example.org --allow-host '*.example.org:13' "
                              "--allow-host 203.0.113.7:8000 --allow-host 10.0.0.9/24",
                              sbx);
    prints(inside(allowed, "get example.org; get EXAMPLE.org.; say www.example.org 13\n"
                           "get 203.0.113.7:8000; get 10.0.0.200; curl -fsS example.org"),
           "203.0.113.1\n203.0.113.1\nover\n203.0.113.7\n10.0.0.200\n203.0.113.1\n");
    exits(inside(allowed, "get other.test"), 6,
          "sbx: blocked other.test; to allow it, add allow_host = other.test\n");
    denied_with(inside(allowed, "say www.example.org 80"), "add allow_host = www.example.org:80\n");
    denied_with(inside(allowed, "say 203.0.113.7 13"), "add allow_host = 203.0.113.7:13\n");
    denied_with(inside(allowed, "say 203.0.113.8 13"), "Network is unreachable");
}

Test(transparent, allowed_names_and_addresses_are_reached_and_no_others)
{
    check_names_and_addresses("sbx");
}

Test(transparent, the_same_holds_under_bwrap)
{
    use_bwrap();
    check_names_and_addresses("sbx");
}

Test(slow_transparent, the_same_holds_on_gvisor)
{
    need_program("runsc");
    check_names_and_addresses("sbx --backend gvisor");
}

Test(transparent, the_same_holds_without_nftables)
{
    check_names_and_addresses("machine no-nftables sbx");
}

Test(transparent, the_same_holds_under_bwrap_without_nftables)
{
    use_bwrap();
    check_names_and_addresses("machine no-nftables sbx");
}

Test(transparent, the_same_holds_with_the_system_root)
{
    check_names_and_addresses("sbx --root system");
}

Test(transparent, a_port_that_no_rule_names_needs_nftables)
{
    need_nftables();
    prints(inside("sbx --allow-host example.org", "say example.org 13"), "over\n");
    denied_with(inside("machine no-nftables sbx --allow-host example.org", "say example.org 13"),
                "Connection refused");
}

Test(transparent, allow_port_and_a_host_rule_can_name_one_port)
{
    need_program("curl");
    const char *const machines[] = {"", "machine no-nftables"};
    for (size_t i = 0; i < 2; i++)
        prints(inside(fmt("%s sbx --allow-host example.org:8000 --allow-port 8000", machines[i]),
                      "get example.org:8000 127.0.0.1:8000"),
               "203.0.113.1\n127.0.0.1\n");
}

Test(transparent, an_ipv6_address_and_a_name_with_only_that_are_reached)
{
    need_ipv6();
    const char *const machines[] = {"", "machine no-nftables"};
    for (size_t i = 0; i < 2; i++) {
        const char *sbx =
            fmt("%s sbx --allow-host '[2001:db8::1]:13' --allow-host six.test", machines[i]);
        prints(inside(sbx, "say 2001:db8::1 13; say six.test 13"), "over\nover\n");
        denied_with(inside(sbx, "say 2001:db8::1 80"), "add allow_host = [2001:db8::1]:80\n");
    }
}

Test(transparent, a_catch_all_opens_no_local_address_and_yields_to_deny_host)
{
    const char *sbx = "sbx --allow-host '*:13' --deny-host other.test --deny-host 203.0.113.2";
    prints(inside(sbx, "say example.org 13; say 203.0.113.9 13"), "over\nover\n");
    denied_with(inside(sbx, "say other.test 13"), "blocked other.test by deny_host = other.test");
    denied_with(inside(sbx, "say www.example.org 13"), "by deny_host = 203.0.113.2");
    denied_with(inside(sbx, "say private.test 13"), "the private address 10.0.0.1");
    denied_with(inside(sbx, "say 10.0.0.1 13"), "add allow_host = 10.0.0.1:13");
    denied_with(inside(sbx, "say 127.0.0.1 13"), "Connection refused");
}

Test(transparent, the_hosts_loopback_is_reached_only_on_a_port_that_a_rule_names)
{
    const char *const machines[] = {"", "machine no-nftables"};
    for (size_t i = 0; i < 2; i++) {
        prints(inside(fmt("%s sbx --allow-host local.test --allow-host 127.0.0.1:13", machines[i]),
                      "say local.test 13; say 127.0.0.1 13"),
               "over\nover\n");
        denied_with(
            inside(fmt("%s sbx --allow-host 127.0.0.1 --allow-host example.org:13", machines[i]),
                   "say 127.0.0.1 13"),
            "Connection re");
    }
}

Test(transparent, a_refused_name_is_reported_and_never_looked_up)
{
    sh(inside("sbx --report ../report --allow-host fickle.test:13", "getent hosts secret.test"));
    json_t *entry =
        json_array_get(json_object_get(parse_json(read_file("../report")), "blocked"), 0);
    cr_assert_str_eq(field(entry, "kind"), "network");
    cr_assert_str_eq(field(entry, "target"), "secret.test");
    cr_assert_str_eq(field(entry, "allow"), "allow_host = secret.test");
    assert_lacks(served(), "lookup");

    prints(inside("sbx --allow-host fickle.test:13", "say fickle.test 13"), "over\n");
    assert_contains(served(), "lookup of fickle");
}

Test(transparent, explain_denials_names_the_rule_for_an_address_and_lists_nothing_allowed)
{
    struct result result = sh(inside("sbx --explain-denials --allow-host example.org:13",
                                     "say example.org 13; say 203.0.113.8 13"));
    cr_assert_str_eq(result.out, "over\n", "%s", result.err);
    assert_contains(result.err, "allow_host = 203.0.113.8:13");
    assert_lacks(result.err, "198.18.");
    assert_lacks(result.err, ":53");
}

Test(transparent, reverse_lookups_and_names_under_localhost_are_not_reported)
{
    struct result result =
        sh(inside("sbx --network proxy", "getent hosts 203.0.113.1 || getent hosts app.localhost"));
    assert_contains(result.out, "127.0.0.1");
    assert_lacks(result.err, "blocked");
}

Test(transparent, a_malformed_query_fails_alone)
{
    const char *script = "ask() { printf \"$1\" >&3; head -c 4 <&3 | od -An -tx1; }\n"
                         "exec 3<>/dev/udp/127.0.0.1/53\n"
                         "head='ab\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0'\n"
                         "printf 'short' >&3\n"
                         "ask \"$head\"\n"
                         "ask \"$head\\300\\14\\0\\1\\0\\1\"\n"
                         "ask \"$head\\77cut\"\n"
                         "ask \"$head\\13example.org\\0\\0\\1\\0\\1\"\n"
                         "ask \"$head\\7example\\3org\\0\\0\\1\\0\\1\"\n"
                         "say example.org 13";
    prints(inside("sbx --allow-host example.org:13", script),
           " 61 62 81 81\n 61 62 81 81\n 61 62 81 81\n 61 62 81 83\n 61 62 81 80\nover\n");
}

Test(transparent, large_bodies_arrive_intact_both_ways)
{
    need_program("curl");
    succeeds("head -c 5M /dev/urandom >data");
    succeeds(
        inside("sbx --allow-host example.org", "get -T data example.org/reflect | cmp - data"));
}

Test(transparent, the_callers_proxy_carries_the_connection)
{
    need_program("curl");
    prints(
        inside("https_proxy=http://proxy.test:80 sbx --allow-host example.org", "get example.org"),
        "10.0.0.8\n");
    assert_contains(served(), "CONNECT example.org:80 ");
}

Test(transparent, a_session_keeps_its_addresses_from_one_command_to_the_next)
{
    struct result result = sh(online("sbx session open s --idle 1m --allow-host example.org:13\n"
                                     "trap 'sbx session close s' EXIT\n"
                                     "address=$(sbx session exec s -- getent hosts example.org)\n"
                                     "sbx session exec s -- talk ${address%% *} 13\n"
                                     "sbx session exec s -- getent hosts other.test"));
    cr_assert_str_eq(result.out, "over\n", "%s", result.err);
    assert_contains(result.err, "add allow_host = other.test");
}

Test(transparent, a_session_names_a_refused_address_and_reaches_it_once_it_is_allowed)
{
    struct result result = sh(online("sbx session open s --idle 1m --network proxy\n"
                                     "trap 'sbx session close s' EXIT\n"
                                     "sbx session exec s -- talk 10.0.0.1 13 || echo refused\n"
                                     "sbx session allow s 10.0.0.1:13\n"
                                     "sbx session exec s -- talk 10.0.0.1 13"));
    cr_assert_str_eq(result.out, "refused\nover\n", "%s", result.err);
    assert_contains(result.err, "add allow_host = 10.0.0.1:13");
}

Test(transparent, each_job_of_a_batch_has_its_own_rules)
{
    const char *command = "\"command\": [\"bash\", \"-c\", \"cat </dev/tcp/example.org/13\"]";
    write_file("jobs", fmt("{\"id\": 1, %s, \"allow_host\": [\"example.org:13\"]}\n"
                           "{\"id\": 2, %s, \"allow_host\": [\"other.test:13\"]}\n",
                           command, command));
    sh(online("sbx batch -j 1 jobs >reports"));
    cr_assert_str_eq(field(parse_json(succeeds("sed -n 1p reports")), "verdict"), "ok");
    assert_contains(field(parse_json(succeeds("sed -n 2p reports")), "blocked"),
                    "allow_host = example.org");
}

Test(transparent, a_client_may_give_the_proxy_an_address_that_it_looked_up)
{
    need_program("curl");
    prints(inside("sbx --allow-host example.org",
                  "curl -fsS -x socks5://${http_proxy#http://} example.org\n"
                  "curl -fsSp $(getent hosts example.org | cut -d' ' -f1)"),
           "203.0.113.1\n203.0.113.1\n");
}

Test(transparent, sbx_says_why_an_allowed_host_was_not_reached)
{
    const char *sbx = "sbx --report ../report --allow-host '*:81'";
    denied_with(inside(sbx, "say absent.test 81"), "sbx: cannot resolve absent.test: ");
    denied_with(inside(sbx, "say example.org 81"),
                "sbx: cannot connect to example.org:81: Connection refused");
    cr_assert_str_eq(field(parse_json(read_file("../report")), "blocked"), "[]");
}

Test(transparent, an_https_url_sent_to_the_proxy_gets_a_notice_with_the_way_round)
{
    struct result result = sh(online("printf 'GET https://example.org/ HTTP/1.1\\r\\n\\r\\n' |"
                                     " sbx --allow-host example.org -- talk"));
    assert_contains(result.out, "HTTP/1.1 400 ");
    assert_contains(result.err, "https:// URL at example.org:443");
    assert_contains(result.err, "unset its http_proxy");
}

Test(transparent, the_proxy_repairs_a_loosely_written_response)
{
    need_program("curl");
    prints(inside("sbx --allow-host example.org", "curl -fsS example.org/loose"), "loose\n");
}

/* getent's ahosts databases pass AI_ADDRCONFIG. */
Test(transparent, a_lookup_for_one_family_succeeds)
{
    const char *sbx = "sbx --allow-host example.org";
    assert_contains(succeeds(inside(sbx, "getent ahostsv4 example.org")), "198.18.");
    need_ipv6();
    assert_contains(succeeds(inside(sbx, "getent ahosts ::1")), "::1 ");
}

Test(transparent, a_server_inside_is_reached_by_each_name_for_the_sandbox)
{
    need_program("curl");
    const char *script =
        "for host in 0.0.0.0 $HOSTNAME localhost app.localhost; do\n"
        "    mkfifo /tmp/$host; port=$((${port:-8000} + 1))\n"
        "    printf 'HTTP/1.0 200 OK\\r\\n\\r\\ninside\\n' | talk -l 0.0.0.0 $port "
        ">/dev/null 2>/tmp/$host &\n"
        "    read </tmp/$host\n"
        "    curl -fsS $host:$port\n"
        "done";
    prints(inside("sbx --network proxy --hostname box", script),
           "inside\ninside\ninside\ninside\n");
}

Test(transparent, a_lookup_past_the_limit_on_names_fails_and_earlier_names_still_work)
{
    need_program("python3");
    write_file("flood.py",
               "import socket\n"
               "stub = socket.socket(type=socket.SOCK_DGRAM)\n"
               "stub.connect(('127.0.0.1', 53))\n"
               "answers = []\n"
               "for i in range(16384):\n"
               "    stub.send(b'id\\1\\0\\0\\1' + bytes(6) + b'\\6n%05d\\0\\0\\1\\0\\1' % i)\n"
               "    answers.append(stub.recv(512))\n"
               "print(len({a[-4:] for a in answers if a[3] == 128}), answers[-1][3])\n");
    struct result result = sh(inside("sbx --allow-host '*:13'",
                                     "say example.org 13; python3 flood.py; say example.org 13"));
    cr_assert_str_eq(result.out, "over\n16383 130\nover\n", "%s", result.err);
    assert_contains(result.err, "past the limit of 16384 names");
}
