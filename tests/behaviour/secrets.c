/* `secret`: the command uses a token at one host, and cannot read it. */
#include "support/https.h"
#include "support/sandbox.h"

#include <string.h>

ONLINE_SUITE(secrets);
ONLINE_SUITE(slow_secrets);

#define BEARER "curl -sS -H \"Authorization: Bearer $TOKEN\" "

Test(secrets, curl_and_git_authenticate)
{
    need_program("git");
    write_file("clients", BEARER SITE
               "/private\n"
               "curl -sS -u me:$TOKEN " SITE "/private\n" BEARER
               "-x socks5h://${https_proxy#http://} " SITE "/private\n" BEARER "--noproxy '*' " SITE
               "/private\n" BEARER "--cacert /etc/ssl/certs/ca-certificates.crt " SITE "/private\n"
               "git ls-remote https://me:$TOKEN@example.org:8443/repo.git "
               "refs/heads/welcome | cut -d/ -f3\n"
               "curl -sS " SITE "/private\n");
    prints(with_https(WITH_SECRET "-- sh -e clients"),
           "welcome\nwelcome\nwelcome\nwelcome\nwelcome\nwelcome\nwho?\n");
    assert_contains(served(), "GET /private Basic me:" TOKEN "|\n");
}

Test(secrets, python_node_and_npm_authenticate)
{
    need_program("npm");
    write_file("client.py", "import os, urllib.request as r\n"
                            "key = {'Authorization': 'Bearer ' + os.environ['TOKEN']}\n"
                            "print(r.urlopen(r.Request('" SITE "/private', None, key)).read())\n");
    write_file("client.js",
               "fetch('" SITE "/private', {headers: {authorization: process.env.TOKEN}})"
               ".then(r => r.text()).then(t => process.stdout.write(t))\n");
    write_file(".npmrc", "registry=" SITE "/\nupdate-notifier=false\n"
                         "cafile=../outside/ca.pem\n"
                         "//example.org:8443/:_authToken=${TOKEN}\n");
    prints(with_https(WITH_SECRET "-c 'python3 client.py && node client.js && npm whoami'"),
           "b'welcome\\n'\nwelcome\nwelcome\n");
}

Test(slow_secrets, go_authenticates)
{
    need_program("go");
    write_file("client.go", "package main\nimport (\"io\"; \"net/http\"; \"os\")\nfunc main() {\n"
                            "request, _ := http.NewRequest(\"GET\", \"" SITE "/private\", nil)\n"
                            "request.SetBasicAuth(\"me\", os.Getenv(\"TOKEN\"))\n"
                            "response, err := http.DefaultClient.Do(request)\n"
                            "if err != nil { panic(err) }\nio.Copy(os.Stdout, response.Body)\n}\n");
    prints(with_https(WITH_SECRET "-- go run client.go"), "welcome\n");
}

Test(slow_secrets, java_authenticates)
{
    need_program("java");
    write_file("Client.java",
               "import java.net.URI; import java.net.http.*;\n"
               "class Client { public static void main(String[] a) throws Exception {\n"
               "var request = HttpRequest.newBuilder(URI.create(\"" SITE "/private\"))\n"
               ".header(\"Authorization\", \"Bearer \" + System.getenv(\"TOKEN\")).build();\n"
               "System.out.print(HttpClient.newHttpClient()\n"
               ".send(request, HttpResponse.BodyHandlers.ofString()).body()); } }\n");
    prints(with_https(WITH_SECRET "-c 'java Client.java && "
                                  "java -Djavax.net.ssl.trustStorePassword=changeit Client.java'"),
           "welcome\nwelcome\n");
}

Test(secrets, the_value_is_in_nothing_that_the_command_or_the_caller_is_shown)
{
    write_file("search", "printenv TOKEN COPY; env\n" BEARER SITE "/private\n"
                         "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /dev/.ca/* | tr -d '\\0'\n"
                         "grep -rl 'PRIVATE KEY' /dev/.ca /tmp/sbx-ca-*; true\n");
    const char *seen = succeeds(with_https(
        "export COPY=x${TOKEN}y\n"
        "options='--secret TOKEN@example.org:8443 --env-inherit all -e TOKEN'\n"
        "sbx $options --verbose --report ../report -- sh search 2>&1; cat ../report\n"
        "for format in text json ini; do sbx explain $options --format $format; done\n"
        "SBX_SECRET=TOKEN@example.org sbx --env-inherit all --network loopback -- printenv TOKEN"));
    assert_contains(seen, "welcome\n");
    assert_contains(seen, "\nxsbx_secret_");
    assert_contains(seen, "sbx_secret_unused\n");
    assert_lacks(seen, TOKEN);
    assert_lacks(seen, ".pem\n/");
    assert_contains(succeeds(with_https("sbx -e TOKEN -- sh search")), TOKEN);
}

Test(secrets, a_variable_that_holds_several_values_shows_none)
{
    const char *seen =
        succeeds("export ONE=first-value TWO=second-value LONG=first-value-and-more\n"
                 "export BOTH=$ONE:$TWO COPY=$LONG\n"
                 "sbx --secret={ONE,TWO,LONG}@example.org -e BOTH -e COPY -c "
                 "'[ $BOTH = $ONE:$TWO ] && [ $COPY = $LONG ] && echo $BOTH $COPY'");
    assert_contains(seen, ":sbx_secret_");
    assert_lacks(seen, "value");
    assert_lacks(seen, "more");
}

Test(secrets, a_value_that_the_callers_shell_put_in_an_argument_is_pointed_out)
{
    exits("export A=first-value; sbx --secret A@example.org -- true \"Bearer $A\"", 0,
          "an argument of the command holds the value of the secret A");
    assert_lacks(sh("A=first-value sbx --secret A@example.org -c 'true $A'").err, "secret");
}

Test(secrets, only_the_named_host_and_header_get_the_value)
{
    write_file("requests", BEARER
               "https://other.test:8443/direct\n" BEARER "--location-trusted " SITE "/redirect\n"
               "curl -sS -H \"X-Api-Key: $TOKEN\" -d $TOKEN " SITE "/x?$TOKEN\n"
               "curl -sS -H \"X-Api-Key: $KEY\" -H \"Authorization: $KEY\" " SITE "/key\n");
    succeeds(with_https("KEY=an-api-key " WITH_SECRET "--secret KEY@example.org:8443/x-api-key "
                        "--allow-host other.test -- sh -e requests"));
    assert_contains(served(), "other.test:8443 GET /direct Bearer sbx_secret_");
    assert_contains(served(), "other.test:8443 GET /landed Bearer sbx_secret_");
    assert_contains(served(), "GET /key sbx_secret_");
    assert_contains(served(), "|an-api-key\n");
    prints("grep " TOKEN " ../served", "example.org:8443 GET /redirect Bearer " TOKEN "|\n");
}

Test(secrets, a_placeholder_in_another_field_gets_a_notice_with_the_line_to_add)
{
    write_file("request", "curl -sS -H \"X-Api-Key: $TOKEN\" " SITE "/private\n");
    struct result result = sh(with_https(WITH_SECRET "-- sh request"));
    cr_assert_str_eq(result.out, "who?\n");
    assert_contains(result.err, "add secret = TOKEN@example.org:8443/X-Api-Key\n");
    prints(with_https(WITH_SECRET "--secret TOKEN@example.org:8443/X-Api-Key -- sh request 2>&1"),
           "welcome\n");
}

Test(secrets, other_hosts_are_not_decrypted)
{
    prints(with_https(WITH_SECRET
                      "--allow-host other.test -c 'for host in example.org other.test; "
                      "do curl -sv https://$host:8443 2>&1 | grep -o \"issuer: CN=...\"; "
                      "done'"),
           "issuer: CN=sbx\nissuer: CN=tes\n");
}

Test(secrets, an_unverified_server_gets_nothing)
{
    write_file("request", BEARER "https://$1:8443/private\n");
    write_file("sbx.ini", fmt("[environment]\nenv = SSL_CERT_FILE=%s/ca.pem\n", getenv("OUTSIDE")));
    struct result result = sh(with_https(
        "sbx --discover no --secret TOKEN@www.example.org:8443 -- sh request www.example.org\n"
        "unset SSL_CERT_FILE; " WITH_SECRET "--discover no -- sh request example.org\n" WITH_SECRET
        "-- sh request example.org"));
    assert_contains(result.out, "unverified server www.example.org:8443: hostname mismatch");
    assert_contains(result.out, "unverified server example.org:8443: unable to get local issuer");
    assert_contains(result.err, "sbx.ini sets SSL_CERT_FILE");
    cr_assert_str_eq(served(), "");
    prints(with_https("unset SSL_CERT_FILE; " WITH_SECRET
                      "--discover no -e SSL_CERT_FILE=$OUTSIDE/ca.pem -- sh request example.org"),
           "welcome\n");
}

Test(secrets, the_host_field_and_the_sni_must_name_the_target)
{
    write_file("requests", BEARER "-H 'Host: other.test:8443' " SITE "/private\n" BEARER
                                  "-k --connect-to other.test:8443:example.org:8443 "
                                  "-H 'Host: example.org:8443' https://other.test:8443/private\n");
    struct result result = sh(with_https(WITH_SECRET "-- sh requests\n"));
    assert_contains(result.out, "its Host field names another host, other.test:8443");
    cr_assert_neq(result.status, 0);
    cr_assert_str_eq(served(), "");
    result = sh(with_https(WITH_SECRET "-c 'tail -1 requests | sh'"));
    assert_contains(result.err, "its SNI names another host, other.test");
}

Test(secrets, without_tls_only_the_loopback_gets_the_value)
{
    write_file("requests", BEARER "http://$1:8080/private\n" BEARER "-p http://$1:8080/private\n");
    const char *said =
        succeeds(with_https("sbx --secret TOKEN@example.org:8080 -- sh requests example.org"));
    assert_contains(strchr(said, '\n'), "the secret TOKEN is sent only over TLS");
    cr_assert_str_eq(served(), "");
    prints(with_https("sbx --secret TOKEN@127.0.0.1:8080 -- sh requests 127.0.0.1"),
           "welcome\nwelcome\n");
}

Test(secrets, bodies_events_and_websockets_are_streamed)
{
    write_file("streams",
               "head -c 3000000 /dev/urandom >/tmp/body\n"
               "curl -sS --data-binary @/tmp/body " SITE "/reflect | cmp - /tmp/body\n"
               "curl -sS -T - " SITE "/reflect </tmp/body | cmp - /tmp/body\n"
               "curl -sS " SITE "/count " SITE "/count-and-close " SITE "/count\n"
               "curl -sSN " SITE "/events | { head -1; curl -sS " SITE "/release; cat; }\n"
               "printf 'GET /socket HTTP/1.1\\r\\nHost: example.org\\r\\nUpgrade: websocket\\r\\n"
               "Connection: upgrade\\r\\nAuthorization: %s\\r\\n\\r\\none\\ntwo\\n' $TOKEN |\n"
               "openssl s_client -quiet -proxy ${https_proxy#http://} -connect example.org:8443 "
               "2>/dev/null | tr -d '\\r'\n");
    prints(with_https(WITH_SECRET "-- bash -e -o pipefail streams"),
           "1\n2\n1\ndata: 1\n/release\ndata: 2\n"
           "HTTP/1.1 101 X\nUpgrade: websocket\nConnection: Upgrade\n\nONE\nTWO\n");
    assert_contains(served(), "GET /socket " TOKEN "|\n");
}

Test(secrets, a_silent_server_learns_that_the_client_has_disconnected)
{
    write_file("requests", "await() { until grep -qF \"$1\" ../served; do sleep 0.01; done; }\n"
                           "for url in " SITE "/silent{,-body}?tls "
                           "http://example.org:8080/silent{,-body}?plain; do\n"
                           "    curl -s $url & await \"GET /${url##*/}\"\n"
                           "    kill $!; await \"end of /${url##*/}.\"\n"
                           "done");
    succeeds(with_https(WITH_SECRET "--allow-host example.org --timeout 20 -- bash -f requests"));
}

Test(secrets, malformed_tls_fails_that_connection_alone)
{
    write_file("requests",
               "exec 3<>/dev/tcp/127.0.0.1/${https_proxy##*:}\n"
               "printf 'CONNECT example.org:8443 HTTP/1.1\\r\\n\\r\\n"
               "\\26\\3\\1\\0\\4junk' >&3; cat <&3 >/dev/null 2>&1\n" BEARER SITE "/private\n");
    struct result result = sh(with_https(WITH_SECRET "-- bash requests"));
    cr_assert_str_eq(result.out, "welcome\n");
    assert_contains(result.err, "blocked a TLS connection to example.org:8443");
}

Test(secrets, sessions_and_batches_use_it_and_store_no_value)
{
    write_file("request", BEARER SITE "/private\n");
    write_file("jobs",
               "{\"command\": [\"sh\", \"request\"], \"secret\": [\"TOKEN@example.org:8443\"]}\n");
    const char *seen = succeeds(with_https(
        "export COPY=x${TOKEN}y; sbx session open s --secret TOKEN@example.org:8443 -e COPY\n"
        "trap 'sbx session close s' EXIT\n"
        "env -u TOKEN sbx session exec s -- sh request\n"
        "env -u TOKEN sbx session exec s -e COPY -- printenv COPY\n"
        "NEW=a$TOKEN sbx session exec s -e NEW -e GIVEN=b$TOKEN -- printenv NEW GIVEN\n"
        "sbx session exec s -e TOKEN -c 'cat /proc/[0-9]*/environ | tr -d \"\\0\"; echo; env'\n"
        "find $HOME ${XDG_RUNTIME_DIR:-} -type f -exec cat {} + | tr -d '\\0'\n"
        "sbx batch <jobs"));
    cr_assert(strstr(seen, "welcome\n") == seen, "%s", seen);
    assert_contains(seen, "TOKEN=sbx_secret_");
    assert_lacks(seen, TOKEN);
    prints("grep -c " TOKEN " ../served", "2\n");
}

Test(secrets, bubblewrap_and_a_minimal_root_trust_the_gateway)
{
    write_file("request", BEARER SITE "/private\n");
    prints(with_https(WITH_SECRET "--root system -w . -- sh request"), "welcome\n");
    use_bwrap();
    prints(with_https(WITH_SECRET "-- sh request"), "welcome\n");
}

Test(secrets, landlock_keeps_the_callers_environment_unreadable)
{
    need_landlock();
    write_file("search", BEARER SITE "/private\n" BEARER SITE "/other\n"
                                     "cat /proc/[0-9]*/environ | tr -d '\\0'\n");
    struct result result = sh(with_https(WITH_SECRET "-p ci --backend landlock --allow-request "
                                                     "'GET example.org/private' -- sh search"));
    assert_contains(result.out, "welcome\nsbx: blocked GET example.org:8443/other");
    assert_contains(result.out, "TOKEN=sbx_secret_");
    assert_contains(result.err, "environ: Permission denied");
    assert_lacks(result.out, TOKEN);
}

Test(secrets, wget_authenticates_on_landlock)
{
    need_program("wget");
    use_landlock_in_docker();
    write_file("request",
               "wget -nv -O- --user me --password $TOKEN " SITE "/private 2>/dev/null\n");
    prints(with_https(WITH_SECRET "-- sh request"), "welcome\n");
}

Test(secrets, landlock_recognizes_the_host_by_its_address_in_the_hosts_file)
{
    use_landlock_in_docker();
    write_file("request", BEARER "--noproxy '*' $1/private\n");
    prints(with_https(WITH_SECRET "--allow-host 203.0.113.1 -- sh request " SITE), "welcome\n");
    prints(with_https("sbx --secret TOKEN@127.0.0.1:8080 -- sh request 127.0.0.1:8080"),
           "welcome\n");
}

Test(secrets, the_next_run_removes_the_bundles_of_a_killed_run_but_not_of_a_running_one)
{
    succeeds("export TOKEN=" TOKEN "\n" WITH_SECRET
             "-c 'touch ready; sleep 600' &" UNTIL_READY WITH_SECRET
             "-- true; ls /tmp/sbx-ca-$!-*/system.pem; kill -9 $!; wait $! || true\n"
             "while [ -e /tmp/sbx-ca-$!-* ]; do " WITH_SECRET "-- true; done");
}

/* `../search.py PID WORD...` prints the words that are in the memory of a process. */
static void write_memory_search(void)
{
#ifdef __SANITIZE_ADDRESS__
    skip("AddressSanitizer keeps a copy of the environment");
#endif
    need_root(); /* the gateway is not dumpable */
    write_file("../search.py",
               "import sys\n"
               "pid, found = sys.argv[1], set()\n"
               "memory = open(f'/proc/{pid}/mem', 'rb', 0)\n"
               "for line in open(f'/proc/{pid}/maps'):\n"
               "    start, end = (int(n, 16) for n in line.split()[0].split('-'))\n"
               "    if line.split()[1] == 'rw-p' and end - start < 1 << 26:\n"
               "        memory.seek(start); data = memory.read(end - start)\n"
               "        found |= {word for word in sys.argv[2:] if word.encode() in data}\n"
               "print(*sorted(found))\n");
}

Test(secrets, the_gateway_keeps_no_other_variable_and_leaves_no_file)
{
    need_program("pgrep");
    write_memory_search();
    prints(with_https("OTHER=an-unrelated-value " WITH_SECRET
                      "-c 'touch ready; until [ -e over ]; do sleep 0.01; done' &" UNTIL_READY
                      "for pid in $! $(pgrep -P $! -u 65534); do\n"
                      "    python3 ../search.py $pid an-unrelated-value $TOKEN\n"
                      "done\n"
                      "ls /tmp/sbx-ca-$!-*/system.pem >/dev/null; touch over; wait $!\n"
                      "! ls -d /tmp/sbx-ca-$!-* 2>/dev/null"),
           "an-unrelated-value " TOKEN "\n" TOKEN "\n");
}

Test(secrets, the_gateway_of_a_restarted_session_keeps_no_variable_that_the_session_ignores)
{
    need_program("pgrep");
    write_memory_search();
    prints(with_https("sbx session open s --secret TOKEN@example.org:8443\n"
                      "trap 'sbx session close s' EXIT; sbx session stop s\n"
                      "SBX_ENV=OTHER=an-unrelated-value sbx session exec s -- true\n"
                      "gateway=$(pgrep -u 65534 -x sbx --ns $$ --nslist net)\n"
                      "python3 ../search.py $gateway an-unrelated-value $TOKEN"),
           TOKEN "\n");
}

Test(secrets, bad_items_and_values_run_nothing)
{
    runs_nothing("--secret UNSET@example.org", "--secret", "UNSET is not set");
    runs_nothing("--secret example.org", "--secret", "as in TOKEN@example.org");
    runs_nothing("--secret 'HOME@*.example.org'", "--secret", "has a wildcard");
    runs_nothing("--secret HOME@https://example.org", "--secret", "is a URL");
    runs_nothing("--secret HOME@example.org/Host", "--secret", "is not a header that can carry");
    runs_nothing("--secret HOME@10.0.0.0/8", "--secret", "is not a header that can carry");
    runs_nothing("--secret HOME@example.org --backend none", "secret", "isolates nothing");
    refused("A= sbx --secret A@example.org -- true", "A is empty");
    refused("A=$'a\\r\\nHost: b' sbx --secret A@example.org -- true", "A holds a line break");
    assert_lacks(sh("sbx --secret 4-pasted-value@example.org -- true").err, "pasted");
}

Test(secrets, a_project_needs_trust_to_add_one_or_to_stop_narrowing_it)
{
    need_program("git");
    write_file("sbx.ini", "[network]\nsecret = HOME@example.org\n");
    refused("sbx -- true", "sbx trust");
    succeeds("sbx trust && sbx -- true");
    write_file("sub/sbx.ini", "[network]\nallow_request =\n");
    succeeds("git init -q; echo 'allow_request = GET example.org/*' >>sbx.ini; sbx trust");
    refused("cd sub; sbx -- true", "allow_request");
}
