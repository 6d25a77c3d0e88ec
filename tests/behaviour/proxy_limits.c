/* The gateway as a process: its limits, its confinement, and how it ends. */
#include "support/internet.h"

ONLINE_SUITE(gateway);

/* Writes the script "run", which has `dial`, to open $fd to the proxy, and `get HOST[/PATH]`. */
static void write_command(const char *script)
{
    write_file("run", fmt("dial() { exec {fd}<>/dev/tcp/127.0.0.1/${http_proxy##*:}; }\n"
                          "get() { printf 'GET http://%%s HTTP/1.1\\r\\n\\r\\n' \"$1\"; }\n"
                          "pause() { echo paused >state; until [ -e go ]; do sleep 0.01; done; }\n"
                          "%s\n",
                          script));
}

/* Runs "run" and, once that has paused, `meanwhile`, with $sbx and $gateway set to process ids.
 * A scratch home would add a child of sbx that gateway_of cannot tell from the gateway. */
static const char *while_paused(const char *options, const char *meanwhile)
{
    return online(fmt("sbx --home readonly %s -- bash run & sbx=$!\n"
                      "await paused state; gateway=$(gateway_of $sbx)\n"
                      "%s\n"
                      "touch go; wait $sbx",
                      options, meanwhile));
}

Test(gateway, a_head_of_32_kib_is_served_and_a_longer_one_is_refused)
{
    write_command("printf 'GET http://example.org/ HTTP/1.1\\r\\nX: %0*d\\r\\n\\r\\n' $1 0 | talk");
    assert_contains(succeeds(online("sbx --allow-host example.org -- bash run 32727")), " 200 ");
    struct result result = sh(online("sbx --allow-host example.org -- bash run 32728"));
    assert_contains(result.out, "HTTP/1.1 431 ");
    assert_contains(result.err, "limit of 32 KiB");
}

Test(gateway, past_1024_connections_the_next_is_refused_until_one_ends)
{
    if (sh("ulimit -n 4096").status != 0)
        skip("needs 4096 descriptors");
    write_command("ulimit -n 2048\n"
                  "for ((i = 0; i < 1024; i++)); do dial; done\n"
                  "last=$fd; dial; head -n 1 <&$fd\n"
                  "get example.org >&$last; head -n 1 <&$last; exec {last}>&-\n"
                  "until get example.org | talk 2>&1 | grep 203; do :; done");
    struct result result = sh(online("sbx --allow-host example.org -- bash run"));
    cr_assert_str_eq(result.out,
                     "HTTP/1.1 503 Service Unavailable\r\nHTTP/1.1 200 OK\r\n203.0.113.1\n");
    cr_assert_str_eq(result.err, "sbx: refused a connection past the limit of 1024 at once\n");
}

Test(gateway, a_flood_of_refused_targets_makes_a_bounded_list)
{
    write_command("for ((i = 0; i < 150; i++)); do\n"
                  "    dial; get $i.test >&$fd; read -r <&$fd; exec {fd}>&-\n"
                  "done");
    prints(online("sbx --network proxy --report ../report -- bash run 2>&1 | wc -l"), "101\n");
    const json_t *report = parse_json(read_file("../report"));
    cr_assert_str_eq(field(report, "blocked.100.target"), "(others)");
    cr_assert_str_eq(field(report, "blocked.100.count"), "50");
}

Test(gateway, a_client_that_never_reads_costs_no_memory_and_stalls_nobody)
{
    write_command("get example.org | talk | tail -n 1\n"
                  "pause; rm go\n"
                  "dial; printf 'CONNECT example.org:19 HTTP/1.1\\r\\n\\r\\n' >&$fd\n"
                  "until grep -q full ../served; do sleep 0.01; done\n"
                  "for i in 1 2 3 4 5; do get example.org | talk; done | grep -c 203 >count\n"
                  "echo stuck >second; pause");
    prints(while_paused("--allow-host example.org",
                        "size() { grep RssAnon /proc/$gateway/status | tr -cd 0-9; }\n"
                        "before=$(size); touch go; await stuck second; cat count\n"
                        "(( $(size) - before < 16384 )) && echo bounded"),
           "203.0.113.1\n5\nbounded\n");
}

Test(gateway, a_slow_lookup_or_server_stalls_no_other_connection)
{
    write_command("dial; get slow.test >&$fd; dial; get example.org/silent >&$fd\n"
                  "until grep -q slow ../served && grep -q silent ../served; do sleep 0.01; done\n"
                  "get example.org | talk | tail -n 1");
    prints(online("timeout 25 sbx --allow-host '*' -- bash run"), "203.0.113.1\n");
}

Test(gateway, a_slow_lookup_does_not_hold_up_a_limit)
{
    write_command("get slow.test | talk");
    exits(online("timeout -s KILL 25 sbx --allow-host '*' --timeout 0.5 -- bash run"), 124,
          "timeout");
}

Test(gateway, it_has_no_privilege_and_none_of_the_callers_descriptors)
{
    write_command("pause");
    /* The gateway is undumpable, so only root can list its descriptors. */
    const char *status = succeeds(while_paused(
        "--network proxy 7>kept", is_root() ? "cat /proc/$gateway/status; ls -l /proc/$gateway/fd/"
                                            : "cat /proc/$gateway/status"));
    assert_contains(status, "NoNewPrivs:\t1\n");
    assert_contains(status, "Seccomp:\t2\n");
    assert_contains(status, "CapPrm:\t0000000000000000\n");
    assert_lacks(status, "Uid:\t0\t");
    assert_lacks(status, "/kept");
}

Test(gateway, there_is_none_unless_a_key_asks_for_one)
{
    write_command("echo ${http_proxy-unset}; pause");
    prints(while_paused("", "echo ${gateway:-none}"), "unset\nnone\n");
}

Test(gateway, it_dies_with_the_supervisor)
{
    write_command("dial; pause");
    exits(while_paused("--network proxy",
                       "echo was ${gateway:?} >&2; kill -KILL $sbx\n"
                       "while grep -qs '^State:.[RSD]' /proc/$gateway/status; do sleep 0.01; done"),
          137, "was ");
}

Test(gateway, its_death_is_a_failure_of_sbx)
{
    write_command("pause");
    refused(while_paused("--network proxy", "kill -KILL ${gateway:?}; wait $sbx; exit"),
            "the network gateway ended");
}

Test(gateway, it_serves_a_command_that_is_shutting_down)
{
    write_command("trap 'get example.org | talk | tail -n 1; exit' TERM; pause");
    struct result result = sh(while_paused("--allow-host example.org --grace 60",
                                           "kill -TERM ${gateway:?} $sbx; wait $sbx; exit"));
    cr_assert_str_eq(result.out, "203.0.113.1\n");
}

Test(gateway, a_head_of_256_fields_is_served_and_one_more_is_refused)
{
    write_command("{ echo GET http://example.org/ HTTP/1.1; seq -f 'X%g: y' $1; echo; } | talk");
    assert_contains(succeeds(online("sbx --allow-host example.org -- bash run 256")), " 200 ");
    assert_contains(succeeds(online("sbx --allow-host example.org -- bash run 257")),
                    "the limit of 256 fields");
}
