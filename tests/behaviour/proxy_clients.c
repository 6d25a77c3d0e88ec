/* Real programs behind the proxy, with no set-up beyond allow_host and the test's certificate. */
#include "support/internet.h"

ONLINE_SUITE(clients);
ONLINE_SUITE(slow_clients);

#define UNSET_PROXY_VARIABLES "unset $(env | grep -io '^[a-z_]*_proxy')\n"

static void make_site(void)
{
    need_program("python3");
    need_program("openssl");
    write_file("../site/file", "content\n");
    succeeds("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
             "-addext subjectAltName=DNS:example.org,DNS:other.test "
             "-keyout ../key.pem -out ../cert.pem");
}

/* Whether the client runs without the proxy variables. Each test has a process of its own. */
static bool direct;

/* `command` fetches from $1 and prints "content". Both hosts serve the same site. */
static void fetches_only_from_the_allowed_host(const char *command)
{
    write_file("fetch", fmt("%s%s", direct ? UNSET_PROXY_VARIABLES : "", command));
    const char *const urls[] = {"http://$host:8080", "https://$host:8443"};
    for (size_t i = direct; i < 2; i++) {
        const char *run = fmt("python3 \"$SOURCE/tests/support/registry.py\" sbx --allow-host "
                              "example.org:8080 --allow-host example.org:8443 -- sh -e fetch %s",
                              urls[i]);
        prints(online(fmt("host=example.org; %s", run)), "content\n");
        struct result result = sh(online(fmt("host=other.test; %s", run)));
        cr_assert(result.status != 0 && !*result.out, "%s%s", result.out, result.err);
        assert_contains(result.err,
                        direct ? "add allow_host = other.test\n" : "add allow_host = other.test:8");
    }
}

static void check_curl(void)
{
    need_program("curl");
    make_site();
    fetches_only_from_the_allowed_host("curl -fsS --cacert ../cert.pem $1/file");
    if (!direct)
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
                                       "${TMPDIR:-/tmp}/clone; cat ${TMPDIR:-/tmp}/clone/file");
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
        "npm install --silent --no-audit --no-update-notifier --fetch-retries 0 --cache "
        "${TMPDIR:-/tmp}/cache "
        "--cafile ../cert.pem --registry $1 --prefix ${TMPDIR:-/tmp}/app thing\n"
        "cat ${TMPDIR:-/tmp}/app/node_modules/thing/file");
}

static void check_urllib(void)
{
    make_site();
    fetches_only_from_the_allowed_host(
        "SSL_CERT_FILE=../cert.pem python3 -c 'import sys, urllib.request\n"
        "sys.stdout.buffer.write(urllib.request.urlopen(sys.argv[1]).read())' $1/file");
}

static void check_node_fetch(void)
{
    need_program("node");
    make_site();
    fetches_only_from_the_allowed_host(
        "NODE_EXTRA_CA_CERTS=../cert.pem node -e 'fetch(process.argv[1])"
        ".then(response => response.text()).then(text => process.stdout.write(text))' $1/file");
}

/* Without cgo, the program uses Go's own resolver. */
static void check_go(void)
{
    need_program("go");
    make_site();
    write_file("get.go", "package main\nimport (\"io\"; \"log\"; \"net/http\"; \"os\")\n"
                         "func main() {\n"
                         "    response, err := http.Get(os.Args[1])\n"
                         "    if err != nil { log.Fatal(err) }\n"
                         "    io.Copy(os.Stdout, response.Body)\n"
                         "}\n");
    succeeds("CGO_ENABLED=0 GOPROXY=off go build -o get get.go");
    fetches_only_from_the_allowed_host("SSL_CERT_FILE=../cert.pem ./get $1/file");
}

/* Reading the project fetches its parent, and needs no plugin. */
static void check_maven(void)
{
    need_program("mvn");
    make_site();
    const char *parent = "<groupId>org.example</groupId><artifactId>parent</artifactId>"
                         "<version>1</version>";
    const char *start = "<project><modelVersion>4.0.0</modelVersion>";
    write_file("../site/org/example/parent/1/parent-1.pom",
               fmt("%s%s<packaging>pom</packaging><name>content</name></project>", start, parent));
    write_file("pom.xml", fmt("%s<parent>%s<relativePath/></parent><artifactId>app</artifactId>"
                              "<repositories><repository><id>central</id><url>${env.SITE}</url>"
                              "</repository></repositories></project>",
                              start, parent));
    succeeds("keytool -importcert -noprompt -file ../cert.pem -keystore trust -storepass secret");
    fetches_only_from_the_allowed_host(
        "sed \"s|\\${env.SITE}|$1|\" pom.xml >/tmp/pom.xml\n"
        "MAVEN_OPTS='-Djavax.net.ssl.trustStore=trust -Djavax.net.ssl.trustStorePassword=secret' "
        "mvn -B -q -f /tmp/pom.xml -Dmaven.repo.local=/tmp/m2 validate >&2\n"
        "grep -o content /tmp/m2/org/example/parent/1/parent-1.pom");
}

#define WITHOUT_PROXY_VARIABLES(suite, program)                                                    \
    Test(suite, program##_needs_no_proxy_variables)                                                \
    {                                                                                              \
        direct = true;                                                                             \
        check_##program();                                                                         \
    }

WITHOUT_PROXY_VARIABLES(clients, curl)
WITHOUT_PROXY_VARIABLES(clients, git)
WITHOUT_PROXY_VARIABLES(clients, urllib)
WITHOUT_PROXY_VARIABLES(clients, node_fetch)
WITHOUT_PROXY_VARIABLES(slow_clients, npm)
WITHOUT_PROXY_VARIABLES(slow_clients, go)
WITHOUT_PROXY_VARIABLES(slow_clients, maven)

/* `serve` starts a server on port 2222 that logs `ready`. `command` prints "content" from $1. */
static void talks_only_to_the_allowed_host(const char *serve, const char *ready,
                                           const char *command)
{
    write_file("fetch", command);
    struct result result = sh(online(
        fmt("%s >../log 2>&1 &\n"
            "trap \"kill $!; wait; cat ../log >&2\" EXIT\n"
            "until grep -qs '%s' ../log; do kill -0 $!; sleep 0.01; done\n"
            "for host in example.org other.test; do\n"
            "    sbx --allow-host example.org:2222 -- sh -e fetch $host || echo \"not $host\"\n"
            "done",
            serve, ready)));
    cr_assert_str_eq(result.out, "content\nnot other.test\n", "%s%s", result.out, result.err);
    assert_contains(result.err, "add allow_host = other.test\n");
}

Test(clients, git_over_ssh_reaches_only_the_allowed_host)
{
    need_program("git");
    need_program("ssh");
    need_program("sshd");
    if (sh("getent passwd $UID | grep -q 'sh$'").status != 0)
        skip("this user has no login shell");
    succeeds("git init -q ../repo; echo content >../repo/file; git -C ../repo add .\n"
             "git -C ../repo -c user.name=test -c user.email=test@example.org commit -qm first\n"
             "ssh-keygen -q -t ed25519 -N '' -f ../host; ssh-keygen -q -t ed25519 -N '' -f user\n"
             "echo \"* $(cat ../host.pub)\" >known\n"
             "printf '%s\\n' 'Port 2222' \"HostKey $T/host\" \"AuthorizedKeysFile $PWD/user.pub\" "
             "'PidFile none' 'StrictModes no' 'UsePAM no' 'AuthenticationMethods publickey' "
             "'PermitUserRC no' \"ForceCommand git upload-pack $T/repo\" >../sshd_config");
    /* Root's sshd needs a directory under /run. The test has a mount namespace of its own. */
    talks_only_to_the_allowed_host(
        "if [ $UID = 0 ]; then mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd; fi\n"
        "$(command -v sshd) -D -e -f ../sshd_config",
        "listening",
        "GIT_SSH_COMMAND='ssh -F none -i user -o BatchMode=yes -o UserKnownHostsFile=known' "
        "git clone -q ssh://$1:2222/repo ${TMPDIR:-/tmp}/clone; cat ${TMPDIR:-/tmp}/clone/file");
}

Test(slow_clients, psql_reaches_only_the_allowed_host)
{
    need_program("psql");
    if (sh("ls /usr/lib/postgresql/*/bin/initdb").status != 0)
        skip("the PostgreSQL server is not installed");
    /* PostgreSQL refuses to run as root, and in this user namespace it does not seem to. */
    talks_only_to_the_allowed_host("for bin in /usr/lib/postgresql/*/bin; do :; done\n"
                                   "as_user='unshare --map-user=1000 --map-group=1000'\n"
                                   "$as_user $bin/initdb -N -A trust -U test ../data >&2\n"
                                   "echo 'host all all all trust' >../data/pg_hba.conf\n"
                                   "$as_user $bin/postgres -D ../data -h 0.0.0.0 -p 2222 -k ''",
                                   "ready to accept",
                                   "psql -h $1 -p 2222 -U test -Atc \"select 'content'\" postgres");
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

#define UNDER_LANDLOCK_IN_DOCKER(program)                                                          \
    Test(clients, program##_does_the_same_under_landlock_in_docker)                                \
    {                                                                                              \
        use_landlock_in_docker();                                                                  \
        check_##program();                                                                         \
    }

UNDER_LANDLOCK_IN_DOCKER(curl)
UNDER_LANDLOCK_IN_DOCKER(git)
UNDER_LANDLOCK_IN_DOCKER(npm)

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
    succeeds(
        "sed -n '/example: tested by clients/,/^.Ed/p' \"$SOURCE/man/sbx-network.7\" >examples\n"
        "sed -n '/^.network]/,/^publish/p' examples >example.ini");
    prints(online("sbx -p example.ini -- curl -fsS http://example.org http://localhost:8000"),
           "203.0.113.1\n127.0.0.1\n");
    exits(online("sbx -p example.ini -- curl -fsS http://www.example.org"), 22, "by deny_host");
    cr_assert_str_eq(sh(online("eval \"$(sed -n 's/^[$] //p' examples)\"")).err,
                     succeeds("grep ^sbx: examples"));
}
