/* Real programs behind the proxy, with no set-up beyond allow_host and the test's certificate. */
#include "support/internet.h"

ONLINE_SUITE(clients);

static void make_site(void)
{
    need_program("python3");
    need_program("openssl");
    write_file("../site/file", "content\n");
    succeeds("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
             "-addext subjectAltName=DNS:example.org,DNS:other.test "
             "-keyout ../key.pem -out ../cert.pem");
}

/* `command` fetches from $1 and prints "content". Both hosts serve the same site. */
static void fetches_only_from_the_allowed_host(const char *command)
{
    write_file("fetch", command);
    const char *const urls[] = {"http://$host:8080", "https://$host:8443"};
    for (size_t i = 0; i < 2; i++) {
        const char *run = fmt("python3 \"$SOURCE/tests/support/registry.py\" "
                              "sbx --allow-host example.org -- sh -e fetch %s",
                              urls[i]);
        prints(online(fmt("host=example.org; %s", run)), "content\n");
        struct result result = sh(online(fmt("host=other.test; %s", run)));
        cr_assert(result.status != 0 && !*result.out, "%s%s", result.out, result.err);
        assert_contains(result.err, "add allow_host = other.test:8");
    }
}

static void check_curl(void)
{
    need_program("curl");
    make_site();
    fetches_only_from_the_allowed_host("curl -fsS --cacert ../cert.pem $1/file");
    fetches_only_from_the_allowed_host(
        "curl -fsS --cacert ../cert.pem -x socks5h://${http_proxy#http://} $1/file");
}

static void check_git(void)
{
    need_program("git");
    make_site();
    succeeds("cd ../site && git init -q repo.git && cp file repo.git && cd repo.git && git add . &&"
             "git -c user.name=test -c user.email=test@example.org commit -qm first");
    fetches_only_from_the_allowed_host("GIT_SSL_CAINFO=$PWD/../cert.pem git clone -q $1/repo.git "
                                       "/tmp/clone; cat /tmp/clone/file");
}

static void check_pip(void)
{
    need_program("pip");
    make_site();
    write_file("../wheel/thing.py", "print('content')\n");
    write_file("../wheel/thing-1.dist-info/METADATA",
               "Metadata-Version: 2.1\nName: thing\nVersion: 1\n");
    write_file("../wheel/thing-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
    write_file("../wheel/thing-1.dist-info/RECORD", "");
    succeeds("mkdir -p ../site/simple/thing && cd ../wheel && "
             "python3 -m zipfile -c ../site/simple/thing/thing-1-py3-none-any.whl *");
    fetches_only_from_the_allowed_host(
        "case $1 in http:*) trust=--trusted-host=${1#*//} ;; *) trust=--cert=../cert.pem ;; esac\n"
        "pip --isolated --disable-pip-version-check -q install --retries 0 $trust "
        "-i $1/simple --target /tmp/lib thing\n"
        "python3 /tmp/lib/thing.py");
}

static void check_npm(void)
{
    need_program("npm");
    make_site();
    write_file("../package/package.json", "{\"name\": \"thing\", \"version\": \"1.0.0\"}");
    write_file("../package/file", "content\n");
    write_file("../site/thing",
               "{\"name\": \"thing\", \"dist-tags\": {\"latest\": \"1.0.0\"}, \"versions\": "
               "{\"1.0.0\": {\"name\": \"thing\", \"version\": \"1.0.0\", \"dist\": "
               "{\"tarball\": \"http://example.org:8080/thing.tgz\"}}}}");
    succeeds("tar -C .. -czf ../site/thing.tgz package");
    fetches_only_from_the_allowed_host(
        "npm install --silent --no-audit --no-update-notifier --fetch-retries 0 --cache /tmp/cache "
        "--cafile ../cert.pem --registry $1 --prefix /tmp/app thing\n"
        "cat /tmp/app/node_modules/thing/file");
}

#define ON_BOTH_BACK_ENDS(program)                                                                 \
    Test(clients, program##_fetches_only_from_the_allowed_host)                                    \
    {                                                                                              \
        check_##program();                                                                         \
    }                                                                                              \
    Test(clients, program##_does_the_same_under_bwrap)                                             \
    {                                                                                              \
        use_bwrap();                                                                               \
        check_##program();                                                                         \
    }

ON_BOTH_BACK_ENDS(curl)
ON_BOTH_BACK_ENDS(git)
ON_BOTH_BACK_ENDS(pip)
ON_BOTH_BACK_ENDS(npm)

Test(clients, a_redirect_is_judged_like_any_request)
{
    need_program("curl");
    const char *curl = "sbx --allow-host example.org --allow-host '*.example.org' "
                       "--allow-host local.test -- curl -fsSL http://example.org/to";
    prints(online(fmt("%s/www.example.org", curl)), "203.0.113.2\n");
    exits(online(fmt("%s/other.test", curl)), 22, "blocked other.test:80");
    exits(online(fmt("%s/local.test", curl)), 22, "the loopback address");
}

Test(clients, large_bodies_arrive_intact_both_ways)
{
    need_program("curl");
    write_file("run",
               "for header in 'Expect: 100-continue' 'Transfer-Encoding: chunked'; do\n"
               "    curl -fsS -H \"$header\" -T data http://example.org/reflect | cmp - data\n"
               "done\n");
    succeeds(online("head -c 5M /dev/urandom >data; sbx --allow-host example.org -- sh -e run"));
}

Test(clients, a_response_that_is_cut_short_is_an_error)
{
    need_program("curl");
    denied_with(online("sbx --allow-host example.org -- curl -fsS http://example.org/cut"),
                "Connection reset by peer");
}

Test(clients, the_loopback_is_the_private_one_unless_a_rule_names_it)
{
    need_program("curl");
    exits(online("sbx --allow-host '*' -- curl -fsS http://127.0.0.1:8000"), 7, "connect");
    prints(online("sbx --allow-host 127.0.0.1:8000 --allow-port 80 -- "
                  "curl -fsS http://127.0.0.1:8000 http://127.0.0.1"),
           "127.0.0.1\n127.0.0.1\n");
}

Test(clients, the_manuals_examples_do_what_it_says)
{
    need_program("curl");
    succeeds("sed -n '/^.Bd -literal/,/^.Ed/p' \"$SOURCE/man/sbx-network.7\" >examples\n"
             "sed -n '/^.network]/,/^publish/p' examples >example.ini");
    prints(online("sbx -p example.ini -- curl -fsS http://example.org http://localhost:8000"),
           "203.0.113.1\n127.0.0.1\n");
    exits(online("sbx -p example.ini -- curl -fsS http://www.example.org"), 22, "by deny_host");
    cr_assert_str_eq(sh(online("eval \"$(sed -n 's/^[$] //p' examples)\"")).err,
                     succeeds("grep ^sbx: examples"));
}
