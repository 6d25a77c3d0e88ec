/* allow_port, publish and pass_listener. */
#include "support/internet.h"

ONLINE_SUITE(ports);

#define GET "printf 'GET / HTTP/1.1\\r\\n\\r\\n'"

static void check_allow_port(void)
{
    prints(online("echo hello | sbx --allow-port 7 -- talk 127.0.0.1 7"), "hello\nbye\n");
    exits(online("sbx --allow-port 7 -- talk 127.0.0.1 13"), 1, "refused");
    exits(online("sbx -- talk 127.0.0.1 7"), 1, "refused");
}

/* A server inside on `address` answers one client outside, and exits at once. */
static const char *publishing(const char *options, const char *address, const char *client)
{
    return online(fmt("rm -f state; echo inside | sbx %s -- talk -l %s 5000 2>state >heard &\n"
                      "await listening state\n"
                      "echo outside | talk %s || { kill $!; wait; exit 1; }\n"
                      "wait $! && cat heard",
                      options, address, client));
}

static void check_publish(void)
{
    prints(publishing("--publish 5000", "127.0.0.1", "127.0.0.1 5000"), "inside\noutside\n");
    prints(publishing("--publish 6000:5000", "0.0.0.0", "127.0.0.1 6000"), "inside\noutside\n");
    exits(publishing("--publish 5001", "0.0.0.0", "127.0.0.1 5000"), 1, "refused");
}

static void check_pass_listener(void)
{
    const char *answer = succeeds(
        online(GET " | sbx --pass-listener 127.0.0.5:80=../outside/taker -- talk 127.0.0.5 80"));
    assert_contains(answer, "\r\n\r\n127.0.0.5\n");
    cr_assert_str_eq(served(), "(listener)\nat 127.0.0.5: GET / HTTP/1.1\r\n\r\n");
}

Test(ports, an_allowed_port_of_the_hosts_loopback_is_reached_and_no_other)
{
    check_allow_port();
}

Test(ports, a_published_port_is_reached_from_the_host_and_no_other)
{
    check_publish();
}

Test(ports, a_passed_listener_takes_the_commands_connections)
{
    check_pass_listener();
}

Test(ports, bwrap_gets_the_same)
{
    use_bwrap();
    check_allow_port();
    check_publish();
    check_pass_listener();
}

Test(ports, either_address_of_localhost_finds_the_server)
{
    need_ipv6();
    assert_contains(succeeds(online(GET " | sbx --allow-port 80 -- talk ::1 80")), "\n::1\n");
    assert_contains(succeeds(online(GET " | sbx --allow-port 8000 -- talk ::1 8000")), "127.0.0.1");
    prints(publishing("--publish 5000", "::1", "127.0.0.1 5000"), "inside\noutside\n");
}

Test(ports, a_port_is_published_on_the_loopback_alone)
{
    exits(publishing("--publish 5000", "0.0.0.0", "203.0.113.1 5000"), 1, "refused");
}

Test(ports, what_the_command_sends_as_it_exits_is_delivered)
{
    succeeds(online("for i in $(seq 20); do\n"
                    "    sbx --allow-port 9 -- bash -c 'seq 20000 >/dev/tcp/127.0.0.1/9' || exit\n"
                    "done\n"
                    "await '(end)'; until (( $(wc -c <../served) == 20 * (108894 + 6) )); do\n"
                    "    (( SECONDS < 60 )) && sleep 0.01 || exit\n"
                    "done"));
}

Test(ports, a_port_with_no_server_resets_the_connection)
{
    exits(online("sbx --allow-port 81 -- bash -c 'cat </dev/tcp/127.0.0.1/81'"), 1, "reset");
}

Test(ports, the_proxy_gives_way_to_a_listed_port)
{
    prints(online("port=$(sbx --network proxy -c 'echo ${http_proxy##*:}')\n"
                  "sbx --network proxy --allow-port $port --allow-port $port "
                  "-c 'echo $((${http_proxy##*:} - '$port'))'"),
           "1\n");
}

Test(ports, what_cannot_be_set_up_stops_the_run)
{
    refused(online("sbx --publish 8000 -- touch ran"), "choose another port there");
    refused(online("sbx --pass-listener :80=../outside/nobody -- touch ran"), "outside/nobody");
    refused(online("sbx --pass-listener 10.0.0.1:80=../outside/taker -- touch ran"),
            "cannot listen on 10.0.0.1:80 inside");
    refused(online("sbx --allow-port 5000 --publish 5000 -- touch ran"), "both allow_port and");
    refused(online("sbx --publish 5000:1 --publish 5000:2 -- touch ran"), "both 1 and 2");
    refused("sbx --allow-port 65536 -- touch ran", "from 1 to 65535");
    succeeds("test ! -e ran");
}
