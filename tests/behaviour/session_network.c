/* The network gateway serves a session for as long as it lasts. */
#include "support/internet.h"

ONLINE_SUITE(session_network);

#define IN_SESSION(options, script)                                                                \
    online("sbx session open s --idle 1m " options " || exit\n" script "\nsbx session close s")

Test(session_network, each_command_reaches_an_allowed_port_and_no_other)
{
    prints(IN_SESSION("--allow-port 7",
                      "for port in 7 13 7; do echo $port |"
                      " sbx session exec s -- talk 127.0.0.1 $port || [ $port = 13 ]; done"),
           "7\nbye\n7\nbye\n");
}

Test(session_network, the_caller_hears_what_the_proxy_refused)
{
    exits(IN_SESSION("--allow-host allowed.example",
                     "printf 'GET http://other.example/ HTTP/1.1\\r\\n\\r\\n' |"
                     " sbx session exec s -- talk"),
          0, "other.example");
}

Test(session_network, the_audit_of_a_command_has_the_hosts_that_it_asked_for)
{
    const char *log =
        succeeds(IN_SESSION("--allow-host allowed.example",
                            "printf 'GET http://other.example/ HTTP/1.1\\r\\n\\r\\n' |"
                            " sbx session exec s --audit \"$OUTSIDE/log\" -- talk >/dev/null\n"
                            "grep '\"connect\".*other.example' \"$OUTSIDE/log\""));
    assert_contains(log, "\"allowed\": false");
}
