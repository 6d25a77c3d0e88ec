/* What a command can connect to. Every listener is one that the test itself starts. */
#include "support/internet.h"
#include "support/sandbox.h"

SANDBOX_SUITE(network);

/* Runs a sandbox that connects to a listener of the host. */
static const char *reach(const char *address, const char *options)
{
    bring_program("endpoint");
    return fmt("rm -f %s; ./endpoint listen %s sh -c 'sbx %s -- ./endpoint connect $ENDPOINT'",
               address, address, options);
}

Test(network, the_hosts_loopback_is_reachable_only_under_host)
{
    exits(reach("0", ""), 1, "connect");
    exits(reach("0", "--network none"), 1, "connect");
    succeeds(reach("0", "--network host"));
}

Test(network, a_private_loopback_works_and_none_has_not_even_that)
{
    bring_program("endpoint");
    const char *talk = "-- ./endpoint listen 0 sh -c './endpoint connect $ENDPOINT'";
    succeeds(fmt("sbx %s", talk));
    succeeds(fmt("sbx --network loopback %s", talk));
    denied_with(fmt("sbx --network none %s", talk), "Network is unreachable");
}

Test(network, there_is_no_route_out)
{
    prints("sbx -- sed 1d /proc/net/route", "");
    prints("sbx --network host -- readlink /proc/self/ns/net",
           succeeds("readlink /proc/self/ns/net"));
}

Test(network, host_keeps_the_resolvers_configuration)
{
    prints("sbx --network host -- cat /etc/resolv.conf || true", sh("cat /etc/resolv.conf").out);
    prints("sbx --network host --root system -- cat /etc/resolv.conf || true",
           sh("cat /etc/resolv.conf").out);
}

Test(network, a_host_socket_is_unreachable_by_path)
{
    bring_program("endpoint");
    succeeds("./endpoint listen $OUTSIDE/s ./endpoint connect $OUTSIDE/s");
    exits(reach("$OUTSIDE/s", ""), 1, "connect");
    exits(reach("$OUTSIDE/s", "--network host"), 1, "connect");
    exits(reach("$HOME/s", ""), 1, "connect");
    exits(reach("$PWD/s", ""), 1, "connect");
}

Test(network, a_host_socket_is_unreachable_by_abstract_name)
{
    bring_program("endpoint");
    succeeds("./endpoint listen @$T ./endpoint connect @$T");
    exits(reach("@$T", ""), 1, "connect");
}

Test(network, the_hosts_network_does_not_bring_its_abstract_sockets_in_silence)
{
    struct result result = sh(reach("@$T", "--network host"));
    if (result.status != 1)
        assert_contains(result.err, "host_sockets");
}

Test(network, sockets_made_inside_work)
{
    bring_program("endpoint");
    succeeds("sbx -c 'for s in /tmp/s ./s @s; do"
             " ./endpoint listen $s ./endpoint connect $s || exit; done'");
}

/* In a network namespace of its own, where no other test's sbx sees the sockets. */
ONLINE_SUITE(network_apart);

Test(network_apart, host_sockets_that_come_and_go_during_set_up_stop_no_run)
{
    succeeds(
        online("while [ ! -e done ] && [ $((i += 1)) -lt 5000 ]; do\n"
               "    endpoint listen $OUTSIDE/$i rm $OUTSIDE/$i\n"
               "done &\n"
               "trap 'touch done; wait' EXIT\n"
               "for run in {1..60}; do sbx --nested yes --waive nested -- true || exit; done"));
}
