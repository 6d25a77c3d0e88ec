/* session allow and publish, --ask in a session, and the refusals in an exec's report. */
#include "behaviour/ask.h"
#include "behaviour/session.h"

ASK_SUITE(session_network_changes);

static const char *in_session(const char *options, const char *script)
{
    return online(fmt("sbx session open s --idle 1m %s\n"
                      "trap 'sbx session close s --discard' EXIT\n%s",
                      options, script));
}

Test(session_network_changes, each_report_lists_the_refusals_of_its_own_time)
{
    succeeds(in_session("--allow-host example.org",
                        "for i in 1 2; do " EXEC
                        "--report ../r$i -- ./get other.test 2>../e$i; done\n" EXEC
                        "--report ../r3 -- ./get example.org 2>../e3"));
    for (int i = 1; i <= 2; i++) {
        const json_t *blocked = json_object_get(parse_json(read_file(fmt("../r%d", i))), "blocked");
        cr_assert_eq(json_array_size(blocked), 1);
        cr_assert_str_eq(field(json_array_get(blocked, 0), "target"), "other.test:80");
        cr_assert_str_eq(field(json_array_get(blocked, 0), "count"), "1");
        cr_assert_str_eq(
            read_file(fmt("../e%d", i)),
            "sbx: blocked other.test:80; to allow it, add allow_host = other.test:80\n");
    }
    cr_assert_str_eq(field(parse_json(read_file("../r3")), "blocked"), "[]");
    cr_assert_str_empty(read_file("../e3"));
}

Test(session_network_changes, allow_keeps_the_processes_and_lasts_across_a_restart)
{
    prints(in_session(
               "--network proxy --deny-host www.example.org", EXEC
               "-c 'sleep 700 & echo $! >/tmp/pid; ./get other.test'\n"
               "sbx session allow s other.test '*.example.org' --json\n" EXEC
               "-c 'kill -0 $(cat /tmp/pid) && ./get other.test; ./get www.example.org'\n"
               "sbx session stop s; sbx session allow s example.org:80; sbx session stop s\n" EXEC
               "-c './get other.test; ./get example.org; ./get example.org:8000'"),
           "other.test=403\n{\"version\": 1, \"allowed\": [\"other.test\", \"*.example.org\"]}\n"
           "other.test=200\nwww.example.org=403\n"
           "other.test=200\nexample.org=200\nexample.org:8000=403\n");
}

Test(session_network_changes, allow_warns_that_the_hosts_loopback_needs_the_proxy)
{
    prints(in_session("--network proxy",
                      "for host in LocalHost:8000 127.0.0.1 '[::1]:80' other.test 203.0.113.7; do\n"
                      "sbx session allow s $host 2>&1 | grep -c 'own loopback' || :; done"),
           "1\n1\n1\n0\n0\n");
}

Test(session_network_changes, an_added_name_needs_no_proxy_variable)
{
    prints(in_session("--network proxy",
                      EXEC "-- ./direct other.test\n"
                           "sbx session allow s other.test; " EXEC "-- ./direct other.test"),
           "unreachable\n203.0.113.4\n");
}

Test(session_network_changes, without_nftables_an_added_host_is_relayed_on_the_ports_of_the_start)
{
    bring_program("machine");
    prints(online("machine no-nftables sbx session open s --idle 1m --network proxy\n"
                  "trap 'sbx session close s --discard' EXIT\n"
                  "sbx session allow s other.test:80 other.test:8000 203.0.113.7\n" EXEC
                  "-c './direct other.test; ./direct 203.0.113.7; ./get other.test:8000\n"
                  "bash -c \": </dev/tcp/other.test/8000\" 2>&1 | grep -om1 refused'"),
           "203.0.113.4\n203.0.113.7\nother.test:8000=200\nrefused\n");
}

Test(session_network_changes, a_fork_inherits_the_added_hosts_and_then_has_its_own)
{
    prints(in_session("--network proxy --overlay .",
                      "sbx session allow s other.test; sbx session fork s f\n"
                      "sbx session allow f example.org\n"
                      "for name in f s; do sbx session stop $name\n"
                      "sbx session exec $name -c './get other.test; ./get example.org'; done\n"
                      "sbx session close f"),
           "other.test=200\nexample.org=200\nother.test=200\nexample.org=403\n");
}

Test(session_network_changes, a_fork_does_not_take_a_port_that_was_added_to_its_parent)
{
    prints(in_session("--network proxy --overlay .",
                      "sbx session publish s 6000; sbx session stop s; sbx session fork s f\n" EXEC
                      "-- true 2>&1 | grep -c 'not published' || true\n"
                      "sbx session close f"),
           "0\n");
}

Test(session_network_changes, a_killed_fork_leaves_no_host_to_the_next_session_of_that_name)
{
    need_program("strace");
    prints(in_session("--network proxy --overlay .",
                      "sbx session allow s other.test\n"
                      "strace -o /dev/null -e trace=wait4 -e inject=wait4:signal=KILL \\\n"
                      "    sbx session fork s f && exit 1\n"
                      "test -e " SESSION_DIRECTORY "/../f/network\n"
                      "sbx session open f --idle 1m --network proxy\n"
                      "sbx session exec f -- ./get other.test; sbx session close f"),
           "other.test=403\n");
}

#define SERVE EXEC "-q -c 'perl server >/dev/null & until [ -e /tmp/up ]; do sleep 0.01; done'\n"

Test(session_network_changes, publish_reaches_a_running_server_and_lasts_across_a_restart)
{
    need_program("perl");
    write_file("server",
               "use IO::Socket::INET;\n"
               "my $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1:5000', Listen => 5);\n"
               "open my $up, '>', '/tmp/up';\n"
               "while (my $c = $s->accept) { <$c>; print $c \"inside\\n\" }\n");
    prints(in_session("--network proxy", SERVE
                      "talk 127.0.0.1 6000 || echo closed\n"
                      "sbx session publish s 6000:5000 --json; sbx session publish s 6000:5000\n"
                      "talk 127.0.0.1 6000; sbx session stop s\n" SERVE "talk 127.0.0.1 6000"),
           "closed\n{\"version\": 1, \"host_port\": 6000, \"port\": 5000}\ninside\ninside\n");
}

Test(session_network_changes, a_bad_request_names_its_cause_and_changes_nothing)
{
    const char *const cases[][3] = {
        {"", "allow s example.org", "has no proxy"},
        {"", "publish s 6000", "has no gateway"},
        {"--network proxy", "allow s", "needs a host"},
        {"--network proxy", "allow s example.org http://other.test/", "is a URL"},
        {"--network proxy", "publish s 0", "is not PORT"},
        {"--network proxy", "publish s 8000", "Address already in use"},
        {"--network proxy", "publish s 31280", "is the proxy's"},
        {"--allow-port 7", "publish s 6000:7", "is in allow_port"},
        {"--publish 6000", "publish s 6000:1", "already leads to port 6000"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refused(in_session(cases[i][0], fmt("sbx session %s || status=$?\n"
                                            "test ! -e " SESSION_DIRECTORY "/network; exit $status",
                                            cases[i][1])),
                cases[i][2]);
}

Test(session_network_changes, a_file_of_a_later_version_is_refused)
{
    refused(in_session("--network proxy",
                       "sbx session stop s\n"
                       "printf 'version=2\\0' >" SESSION_DIRECTORY "/network\n" EXEC "-- true"),
            "a newer sbx wrote it");
}

Test(session_network_changes, an_answer_lasts_across_a_restart_until_allow_overrides_it)
{
    prints(in_session(BY_PROGRAM,
                      "for i in 1 2; do " EXEC "-c './get example.org; ./get other.test'\n"
                      "sbx session stop s; done\n"
                      "sbx session allow s other.test; " EXEC "-- ./get other.test\n"
                      "cat ../outside/asked"),
           "example.org=200\nother.test=403\nexample.org=200\nother.test=403\nother.test=200\n"
           "example.org 80\nother.test 80\n");
}

Test(session_network_changes, the_terminal_of_an_exec_is_asked_and_no_terminal_is_no_answer)
{
    struct console console;
    console_open(&console,
                 in_session(ON_TERMINAL, "setsid -w " EXEC "-- ./get example.org </dev/null\n" EXEC
                                         "-- ./get example.org\n" EXEC "-- ./get example.org"));
    console_await(&console, "example.org=403");
    await_question(&console, "example.org");
    console_type(&console, "y\r");
    console_await(&console, "example.org=200");
    console_await(&console, "example.org=200");
    cr_assert_eq(console_finish(&console), 0, "%s", console.screen);
    console_assert_restored(&console);
}
