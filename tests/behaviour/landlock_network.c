/* The network of the landlock back end, under a filter like Docker's. The servers of the small
 * Internet also listen on its loopback, where they play the host's. */
#include "base/arena.h"
#include "support/internet.h"
#include "support/sandbox.h"

static void enter(void)
{
    internet_enter();
    use_landlock_in_docker();
    bring_program("tcp_calls");
    bring_program("endpoint");
}

TestSuite(landlock_network, .init = enter, .fini = harness_leave);

#define OPEN "sbx --network host --waive network "
#define REFUSED "Connection refused"
#define NOT_PERMITTED "Operation not permitted"

Test(landlock_network, a_command_reaches_its_own_server_but_not_the_hosts)
{
    succeeds(online("sbx -- ./endpoint listen 0 sh -c './endpoint connect $ENDPOINT'"));
    const char *const ways[] = {"connect 127.0.0.1", "nonblocking 127.0.0.1", "connect 0.0.0.0"};
    for (size_t i = 0; i < COUNT(ways); i++) {
        exits(online(fmt("sbx -- ./tcp_calls %s 7", ways[i])), 1, REFUSED);
        succeeds(online(fmt("sbx --allow-port 7 -- ./tcp_calls %s 7", ways[i])));
    }
    exits(online("sbx --allow-port 7 -- ./tcp_calls connect 127.0.0.2 7"), 1, REFUSED);
    exits(online("sbx --allow-port 7 -- ./tcp_calls connect 10.0.0.1 7"), 1, "unreachable");
    exits(online("sbx --report report --allow-port 9 -- ./tcp_calls connect 127.0.0.1 7"), 1,
          "blocked 127.0.0.1:7, a server of the host; to allow it, add allow_port = 7");
    assert_contains(field(parse_json(read_file("report")), "blocked"), "allow_port = 7");
}

Test(landlock_network, a_server_on_another_loopback_address_does_not_open_the_hosts_port)
{
    need_program("python3");
    need_ipv6();
    write_file("both.py",
               "import socket\n"
               "for family, own in (socket.AF_INET, '127.0.0.2'), (socket.AF_INET6, '::1'):\n"
               "    server = socket.create_server((own, 5000), family=family)\n"
               "    for host in own, '127.0.0.1', '::ffff:127.0.0.1':\n"
               "        try: socket.create_connection((host, 5000)); print('yes', end=' ')\n"
               "        except ConnectionRefusedError: print('no', end=' ')\n");
    prints(online("./endpoint listen 5000 sbx -- python3 both.py"), "yes no no yes no no ");
    prints(online("./endpoint listen 5000 sbx --allow-port 5000 -- python3 both.py"),
           "yes yes yes yes yes yes ");
}

Test(landlock_network, fast_open_and_a_second_connect_reach_nothing)
{
    const char *const cases[][2] = {{"fastopen", "Operation not supported"},
                                    {"deferred", "Operation not supported"},
                                    {"again", "already connected"},
                                    {"disconnect", "already connected"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        exits(online(fmt("sbx -- ./tcp_calls %s 127.0.0.1 7", cases[i][0])), 1, cases[i][1]);
        exits(online(fmt("sbx --network proxy -- ./tcp_calls %s 203.0.113.1 7", cases[i][0])), 1,
              cases[i][1]);
    }
    succeeds(online("for way in fastopen deferred disconnect; do\n" OPEN
                    "-- ./tcp_calls $way 127.0.0.1 7; done"));
}

Test(landlock_network, the_hostname_is_the_loopback_and_bypasses_the_proxy)
{
    struct result result =
        sh(online("sbx --network proxy -c 'getent ahostsv4 $(uname -n); echo $no_proxy'"));
    assert_contains(result.out, "127.0.0.1 ");
    assert_contains(result.out, fmt(",%s", succeeds("uname -n")));
    assert_lacks(result.err, "blocked");
}

Test(landlock_network, udp_reaches_nothing)
{
    struct result result =
        sh(online("./tcp_calls receive 5000 >got & await bound got\n"
                  "sbx --allow-port 5000 --allow-host '*' -- ./tcp_calls udp 127.0.0.1 5000 ||\n"
                  "cat got; " OPEN "-- ./tcp_calls udp 127.0.0.1 5000; wait; cat got"));
    assert_contains(result.err, NOT_PERMITTED);
    cr_assert_str_eq(result.out, "bound\nbound\nhello\n");
}

Test(landlock_network, listen_without_bind_stays_on_the_loopback_interface)
{
    prints(online("sbx -- ./tcp_calls unbound"), "lo\n");
    prints(online(OPEN "-- ./tcp_calls unbound"), "any\n");
}

Test(landlock_network, changing_the_address_or_the_descriptor_during_a_call_gains_nothing)
{
    prints(online("sbx -- ./tcp_calls swap 9"), "0 1\n");
    prints(online("sbx --allow-port 9 --env BOTH=1 -- ./tcp_calls swap 9"), "1 1\n");
}

Test(landlock_network, a_port_that_the_host_takes_over_is_no_longer_the_commands)
{
    const char *script = "mkfifo input; $SBX -- ./tcp_calls stale 5000 <input >said & run=$!\n"
                         "exec 3>input; rm input; await 5000 said; rm said\n"
                         "./endpoint listen 5000 sh -c 'echo up; until [ -e over ]; do sleep 0.01; "
                         "done' >up 3>&- & await up up\n"
                         "exec 3>&-; wait $run || status=$?; touch over; wait; rm up over\n"
                         "exit ${status:-0}";
    exits(online(fmt("SBX=sbx; %s", script)), 1, REFUSED);
    succeeds(online(fmt("SBX='sbx --allow-port 5000'; %s", script)));
}

Test(landlock_network, a_command_cannot_share_a_port_with_a_server_of_the_host)
{
    const char *script = "mkfifo input; ./tcp_calls share 5000 <input >said &\n"
                         "exec 3>input; rm input; await 5000 said; rm said\n";
    exits(online(fmt("%s sbx -- ./tcp_calls share 5000", script)), 1, "Address already in use");
    prints(online(fmt("%s " OPEN "-- ./tcp_calls share 5000", script)), "5000\n");
    exits(online("sbx -- ./tcp_calls share 81"), 1, "Permission denied");
}

Test(landlock_network, closing_a_socket_ends_its_connection_and_frees_its_port)
{
    succeeds(online("./tcp_calls lifetime; sbx -- ./tcp_calls lifetime"));
    succeeds(online("mkfifo input; sbx -- ./tcp_calls reserve <input >port &\n"
                    "exec 3>input; until [ -s port ]; do sleep 0.01; done\n"
                    "until ./tcp_calls share $(cat port) </dev/null; do sleep 0.01; done\n"
                    "kill -0 $!; exec 3>&-; wait"));
}

Test(landlock_network, connections_wait_for_a_full_backlog)
{
    succeeds(online("sbx -- ./tcp_calls backlog"));
}

Test(landlock_network, sockets_that_were_closed_unused_do_not_count)
{
    succeeds(online("ulimit -Sn 600; sbx -- ./tcp_calls many"));
}

Test(landlock_network, a_client_that_ignores_the_proxy_reaches_only_allowed_hosts)
{
    const char *get = "bash -c 'exec 3<>/dev/tcp/$0/13 && cat <&3'";
    prints(online(fmt("sbx --allow-host example.org -- %s example.org", get)), "over\n");
    prints(online(fmt("sbx --allow-host 203.0.113.7:13 -- %s 203.0.113.7", get)), "over\n");
    exits(online(fmt("sbx --allow-host example.org -- %s other.test", get)), 1,
          "add allow_host = other.test:13");
    exits(online(fmt("sbx --allow-host example.org -- %s 203.0.113.7", get)), 1,
          "add allow_host = 203.0.113.7:13");
    exits(online(fmt("sbx --allow-host private.test -- %s private.test", get)), 1,
          "the private address 10.0.0.1");

    /* These two are not in the hosts file. */
    exits(online(fmt("sbx --allow-host example.org -- %s fickle.test", get)), 1,
          "add allow_host = fickle.test");
    assert_lacks(served(), "lookup of");
    prints(online(fmt("sbx --allow-host fickle.test -- %s fickle.test", get)), "over\n");
}

Test(landlock_network, the_hosts_processes_cannot_use_the_proxy)
{
    need_program("curl");
    prints(online("sbx --allow-host example.org -- sh -c 'curl -fsS http://example.org >got\n"
                  "until [ -e over ]; do sleep 0.01; done' & await 203.0.113.1 got\n"
                  "ports=$(sed -n 's/.* 0100007F:\\(....\\) 0*:0000 0A .*/0x\\1/p' /proc/net/tcp)\n"
                  "for port in $ports; do\n"
                  "    curl -s -x 127.0.0.1:$((port)) http://example.org || echo refused\n"
                  "done; touch over; wait"),
           "refused\n");
}

Test(landlock_network, a_test_suite_talks_to_its_server_on_localhost)
{
    need_program("node");
    need_program("curl");
    write_file("test.js",
               "const server = require('http').createServer((_, out) => out.end('ok'));\n"
               "server.listen(0, async () => {\n"
               "  const url = `http://localhost:${server.address().port}`;\n"
               "  console.log(await (await fetch(url)).text());\n"
               "  require('child_process').execFile('curl', ['-s', url], (_, text) => {\n"
               "    console.log(text); process.exit(); });\n"
               "});\n");
    prints(online("sbx -- node test.js"), "ok\nok\n");
    prints(online("sbx --allow-host example.org --explain-denials -- node test.js"), "ok\nok\n");
}

Test(landlock_network, the_waiver_notice_says_what_the_command_can_reach)
{
    exits(online("sbx -- true"), 0,
          "can reach only its own servers on localhost, by TCP alone, but the host's processes");
    exits(online("sbx --allow-host example.org -- true"), 0, "on localhost and the allowed hosts");
    assert_lacks(sh(online("sbx --network none -- true")).err, "network");
}

Test(landlock_network, it_works_whatever_the_profile_does_with_sendmsg_or_logs)
{
    const char *own = "./endpoint listen 0 sh -c './endpoint connect $ENDPOINT'";
    write_file("log.json",
               "{\"defaultAction\": \"SCMP_ACT_ALLOW\", \"syscalls\": "
               "[{\"names\": [\"socket\", \"connect\"], \"action\": \"SCMP_ACT_LOG\"}]}");
    const char *const options[] = {"--deny-syscall sendmsg", "--seccomp none", "--seccomp strict",
                                   "--seccomp ./log.json",
                                   "--seccomp ./log.json --explain-denials"};
    for (size_t i = 0; i < COUNT(options); i++) {
        succeeds(online(fmt("sbx %s -- %s", options[i], own)));
        exits(online(fmt("sbx %s -- ./tcp_calls connect 127.0.0.1 7", options[i])), 1, REFUSED);
    }
}

Test(landlock_network, beneath_another_listener_a_command_runs_with_no_network)
{
    succeeds("cp \"$TEST_BUILD/sbx\" inner");
    const char *inner = "\"$TEST_BUILD/sbx\" --explain-denials -- ./inner -p ci --backend landlock";
    exits(online(fmt("%s -- true", inner)), 0, "can reach no network, not even localhost");
    exits(online(fmt("%s -- ./tcp_calls unbound", inner)), 1, NOT_PERMITTED);
    refused(online(fmt("%s --allow-port 7 -- true", inner)), "cannot enforce allow_port");
}
