/* `allow_request`: a host is allowed for some HTTP requests only. */
#include "support/https.h"
#include "support/sandbox.h"

ONLINE_SUITE(allow_request);

#define PUBLIC_ONLY "sbx --allow-request 'GET example.org/public/*' "
#define STATUS "curl -s -o /dev/null -w '%{http_code} ' --path-as-is "

/* `send BYTES` sends a printf format over TLS, and prints the status of each response. */
static const char send_function[] =
    "send() { printf \"$1\" | openssl s_client -quiet -proxy ${https_proxy#http://} "
    "-connect example.org:8443 2>/dev/null | sed -n 's/^HTTP.1.1 \\(...\\).*/\\1/p' | xargs; }\n";

Test(allow_request, only_matching_requests_reach_the_host)
{
    write_file("requests", "for site in " SITE " http://example.org:8080; do\n" STATUS
                           "$site/public/a?b\n" STATUS "$site/other\n" STATUS
                           "-X DELETE $site/public/a\n" STATUS "$site/publicity\n"
                           "done\n" STATUS "--noproxy '*' " SITE "/other\n" STATUS
                           "-p http://example.org:8080/other\n");
    struct result result = sh(with_https(PUBLIC_ONLY "-- sh requests"));
    cr_assert_str_eq(result.out, "200 403 403 403 200 403 403 403 403 403 ");
    assert_contains(result.err, "sbx: blocked GET example.org:8443/other; to allow it, add "
                                "allow_request = GET example.org:8443/other\n");
    cr_assert_str_eq(served(),
                     "example.org:8443 GET /public/a?b |\nexample.org:8080 GET /public/a?b |\n");
    prints(with_https(PUBLIC_ONLY "--allow-host example.org -- sh requests"),
           "200 200 200 200 200 200 200 200 200 200 ");
}

Test(allow_request, a_path_is_normalized_before_it_is_matched_and_forwarded)
{
    write_file("requests", "for path; do " STATUS "\"http://example.org:8080$path\"; done\n");
    prints(
        with_https(PUBLIC_ONLY
                   "-q -- sh requests /public/../x /public/%2e%2E/x /public//../x /public/..%2fx "
                   "/public/%252e%252e/x '/public/..;/x' '/public/..\\x' /public/%c0%ae%c0%ae/x "
                   "/public/%00 /public/%zz /public%2fx //x/public/ "
                   "//public//a /x/../%70ublic/./b/ /public/@scope%2fname"),
        "403 403 403 403 403 403 403 403 403 403 403 403 200 200 200 ");
    prints("cut -d' ' -f3 ../served", "/public/a\n/public/b/\n/public/@scope%2Fname\n");
}

Test(allow_request, no_request_hides_behind_another)
{
    write_file("requests",
               fmt("%s%s", send_function,
                   "get='GET /public/a HTTP/1.1\\r\\n'; post='POST /reflect HTTP/1.1\\r\\n'\n"
                   "bad='DELETE /x HTTP/1.1\\r\\n\\r\\n'\n"
                   "send \"$get\\r\\n$get\\r\\n$bad\"\n"
                   "send \"${post}Content-Length: 0\\r\\nContent-Length: 22\\r\\n\\r\\n$bad\"\n"
                   "send \"${post}Content-Length: 27\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n"
                   "0\\r\\n\\r\\n$bad\"\n"
                   "send \"${post}Transfer-Encoding: chunked\\r\\n\\r\\n0\\r\\n\\r\\n$bad\"\n"
                   "send \"${post}Transfer-Encoding: chunked\\r\\n\\r\\n0\\r\\nA: b\\r\\n$bad\"\n"
                   "send \"${get}Content-Length: 22\\r\\n\\r\\n$bad\"\n"
                   "send \"${post}X-HTTP-Method-Override: DELETE\\r\\n\\r\\n\"\n"
                   "send \"${get}Upgrade: websocket\\r\\nConnection: upgrade\\r\\n\\r\\n\"\n"
                   "send 'GET https://other.test:8443/public/a HTTP/1.1\\r\\n\\r\\n'\n"));
    prints(
        with_https(PUBLIC_ONLY "-q --allow-request 'post example.org:8443/reflect' -- sh requests"),
        "200 200 403\n400\n400\n200 403\n400\n403\n403\n403\n400\n");
    /* The head of a request whose chunks turn out malformed may reach the server too. */
    prints("cut -d' ' -f2,3 ../served | sed '4{/POST/d}'",
           "GET /public/a\nGET /public/a\nPOST /reflect\n");
}

Test(allow_request, a_body_that_the_server_leaves_unread_is_not_taken_for_a_request)
{
    write_file("requests", "printf 'DELETE /x HTTP/1.1\\r\\n\\r\\n' >body\n"
                           "curl -s --data-binary @body " SITE "/unread --next -s " SITE
                           "/count " SITE "/count\n");
    prints(with_https("sbx --allow-request 'POST example.org/unread' "
                      "--allow-request 'GET example.org/count' -- sh requests"),
           "/unread\n1\n2\n");
    prints("cut -d' ' -f2,3 ../served", "POST /unread\nGET /count\nGET /count\n");
}

Test(allow_request, a_raw_tunnel_is_refused)
{
    write_file("tunnel", "exec 3<>/dev/tcp/127.0.0.1/${https_proxy##*:}\n"
                         "printf 'CONNECT example.org:7 HTTP/1.1\\r\\n\\r\\nhello\\n' >&3\n"
                         "head -3 <&3 2>/dev/null | grep -c hello\n");
    struct result result = sh(online(PUBLIC_ONLY "-- bash tunnel"));
    cr_assert_str_eq(result.out, "0\n");
    assert_contains(result.err,
                    "blocked a tunnel to example.org:7: allow_request allows only HTTP");
    prints(online(PUBLIC_ONLY "--allow-host example.org:7 -- bash tunnel"), "1\n");
}

Test(allow_request, a_server_that_speaks_first_is_refused_at_once)
{
    write_file("tunnel", "cat </dev/tcp/example.org/13\n");
    struct result result = sh(online(PUBLIC_ONLY "-- bash tunnel"));
    cr_assert_str_eq(result.out, "");
    assert_contains(result.err, "blocked a tunnel to example.org:13: allow_request allows only");
    prints(online("A=first-value sbx --secret A@example.org:13 -- bash tunnel"), "over\n");
}

Test(allow_request, it_narrows_a_secret_and_can_match_the_query)
{
    write_file("requests", "for path in 'private?a=1' 'private?b=1' other; do " STATUS
                           "-u me:$TOKEN \"" SITE "/$path\"; done\n");
    prints(with_https(WITH_SECRET "-q --allow-request '* example.org/private?a=*' -- sh requests"),
           "200 403 403 ");
}

Test(allow_request, an_address_that_it_names_opens_no_tunnel_under_another_name)
{
    need_program("curl");
    const char *fetch =
        "-- curl -s -p -o /dev/null -w '%{http_connect}' http://private.test/ || true";
    prints(
        online(fmt("sbx -q --allow-host private.test --allow-request 'GET 10.0.0.1/a' %s", fetch)),
        "403");
    prints(online(fmt("sbx --allow-request 'GET private.test/' --allow-request 'GET 10.0.0.1/' %s",
                      fetch)),
           "200");
}

Test(allow_request, a_malformed_rule_runs_nothing)
{
    runs_nothing("--allow-request example.org/a", "--allow-request", "is not METHOD HOST/PATH");
    runs_nothing("--allow-request 'GET example.org'", "has no path", "GET example.org/*");
    runs_nothing("--allow-request 'GET https://example.org/a'", "is a URL", "GET example.org/a");
    runs_nothing("--allow-request 'GET example.org/a/../b'", "/a/../b", "is not a plain path");
    runs_nothing("--allow-request 'CONNECT example.org/*'", "CONNECT", "use allow_host");
    write_file("../rules.ini",
               "[network]\nallow_request = get  EXAMPLE.org/A*, \"* other.test/a,b\"\n");
    same_policy("-p ../rules.ini",
                "--allow-request 'GET example.org/A*' --allow-request '* other.test/a,b'");
}
