/* Every key and guarantee on every Linux back end: it has its effect, or the run is refused with
 * 125. What happens must be what the table in sbx-backends(7) says. */
#include "support/sandbox.h"

#include "base/io.h"
#include "base/landlock.h"
#include "base/text.h"
#include "policy/keys.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

SUITE(conformance);
SUITE(slow_conformance);

/* `check` is a script that succeeds if it sees the key's effect; `run` in it is sbx. It must see
 * the effect with `options`, and must not with `control`. All three are shell text, where $PORT and
 * $SOCKET are servers on the host, and $FREE is a port that is kept for sbx. */
struct trial {
    enum key_id key;
    const char *options;
    const char *control;
    const char *check;
};

#define UNCONFINED "--backend none"
#define THROUGH_PROXY(status)                                                                      \
    "run -- bash -c 'exec 3<>/dev/tcp/127.0.0.1/31280 && "                                         \
    "printf \"CONNECT 127.0.0.1:$0 HTTP/1.1\\r\\n\\r\\n\" >&3 && head -1 <&3' $PORT | "            \
    "grep -q ' " status " '"
#define WRITE_REQUEST_RULE "printf '[network]\\nallow_request = GET 127.0.0.1/a\\n' >../rule.ini\n"
#define HOLD_48M "-c 'dd if=/dev/zero bs=48M count=1 | { head -c1 >/dev/null; sleep 0.2; }'"
/* Scripts stand in for the installers; dependencies.c runs the real ones. */
#define INSTALLER(names, directory)                                                                \
    "mkdir ../outside/bin; for name in " names "; do echo 'mkdir -p " directory "/tool' |"         \
    " install /dev/stdin ../outside/bin/$name; done; PATH=$OUTSIDE/bin:$PATH\n" NO_REGISTRY
#define NO_REGISTRY                                                                                \
    "export PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=http://127.0.0.1:$PORT "                       \
    "npm_config_globalconfig=/dev/null npm_config_registry=http://127.0.0.1:$PORT\n"
#define STAYS(file) "grep -qx old " file

static const struct trial trials[] = {
    {KEY_EXTENDS, "-p ../child.ini", "",
     "printf '[environment]\\nenv = A=1\\n' >../base.ini\n"
     "printf '[sandbox]\\nextends = base.ini\\n' >../child.ini; run -- printenv A"},
    {KEY_DISCOVER, "--discover no", "",
     "printf '[limits]\\nopen_files = 77\\n' >sbx.ini\n"
     "[ $(run --waive protect -c 'ulimit -n') != 77 ]"},
    {KEY_BACKEND, "", UNCONFINED, "run -- true; reported \"\\\"backend\\\": \\\"$BACKEND\\\"\""},
    {KEY_WAIVE, "--waive publish", "",
     "sbx $BASE $OPTIONS --network host --waive host_sockets --publish $FREE -- true"},
    {KEY_WORKDIR, "-C ../outside", "", "[ $(run -- pwd -P) = $OUTSIDE ]"},
    {KEY_HOSTNAME, "--hostname tried", "--waive hostname", "[ $(run -- uname -n) = tried ]"},
    {KEY_USER, "--user 4242:4343", "", "[ $(run -c 'echo $(id -u):$(id -g)') = 4242:4343 ]"},

    {KEY_ROOT, "--root system", "", "! run -- cat ../outside/file"},
    {KEY_ROOT, "--root ../image -r /usr", "",
     "mkdir -p ../image/usr; touch ../image/mark\n"
     "for name in bin lib lib64; do ln -s usr/$name ../image; done; run -- test -e /mark"},
    {KEY_HOME, "--home empty", "", "! run -- cat ~/file"},
    {KEY_HOME, "--home readonly", "-w $HOME/file",
     "! run -c 'echo new >~/file' && " STAYS("~/file")},
    {KEY_HOME, "--home scratch", "--home readonly",
     "run -c 'echo new >~/new && grep new ~/new && ! echo new >~/file' && " STAYS("~/file")},
    {KEY_HOME, "--home disposable", "--home readonly",
     "run -c 'echo new >~/file && grep new ~/file' && " STAYS("~/file")},
    {KEY_READ, "--root system -r ../outside", "--root system",
     "run -c 'cat ../outside/file && ! echo new >../outside/file'"},
    {KEY_READ, "-r file", "", "! run -c 'echo new >file' && " STAYS("file")},
    {KEY_WRITE, "-w ../outside", "",
     "run -c 'echo new >../outside/file'; grep new ../outside/file"},
    {KEY_MOUNT, "--mount $OUTSIDE:/tmp/shown", "", "run -- cat /tmp/shown/file"},
    {KEY_OVERLAY, "--overlay .", "", "run -c 'echo new >file && grep new file' && " STAYS("file")},
    {KEY_TMPFS, "--tmpfs $OUTSIDE", "",
     "run -c 'cd ../outside; [ ! -e file ] && echo new >file' && " STAYS("../outside/file")},
    {KEY_TMP_SIZE, "--tmp-size 1M", "", "! run -c 'head -c 2M /dev/zero >${TMPDIR:-/tmp}/big'"},
    {KEY_HIDE, "--hide ../outside/file", "", "! run -- cat ../outside/file"},
    {KEY_HIDE, "--hide file", "", "! run -- cat file"},
    {KEY_PROTECT, "--protect file", "", "! run -c 'echo new >file || mv file moved'"},
    {KEY_PROTECT, "-w ../outside --protect ../outside", "-w ../outside",
     "! run -c 'echo new >../outside/file'"},
    {KEY_PROGRAM, "--root empty --program /bin/true", "--root empty", "run -- /bin/true"},
    {KEY_DEVICE, "--root system --device ../outside/zero", "--root system",
     "mknod ../outside/zero c 1 5; run -c 'echo new >../outside/zero'"},
    {KEY_CACHE, "--cache $OUTSIDE/kept", "",
     "run -c 'echo new >../outside/kept/file'; run -- cat ../outside/kept/file &&\n"
     "[ ! -e ../outside/kept/file ]"},
    {KEY_READONLY, "--readonly yes", "", "! run -c 'echo new >file' && " STAYS("file")},

    {KEY_NETWORK, "--network none", "--network host --waive host_sockets",
     "! run -- ./endpoint connect $PORT && ! run -- ./endpoint listen 0 sh -c "
     "'./endpoint connect $ENDPOINT'"},
    {KEY_NETWORK, "--network loopback", "--network none",
     "! run -- ./endpoint connect $PORT && run -- ./endpoint listen 0 sh -c "
     "'./endpoint connect $ENDPOINT'"},
    {KEY_NETWORK, "--network host --waive host_sockets", "--network none",
     "run -- ./endpoint connect $PORT"},
    {KEY_ALLOW_HOST, "--allow-host 127.0.0.1:$PORT", "--network proxy", THROUGH_PROXY("200")},
    {KEY_ALLOW_REQUEST, "-p ../rule.ini", "--network proxy",
     WRITE_REQUEST_RULE THROUGH_PROXY("200")},
    {KEY_SECRET, "--secret TERM@127.0.0.1:$PORT", "--network proxy",
     "run -- printenv TERM | grep -q sbx_secret_ && " THROUGH_PROXY("200")},
    {KEY_DENY_HOST, "--allow-host 127.0.0.1:$PORT --deny-host 127.0.0.1",
     "--allow-host 127.0.0.1:$PORT", THROUGH_PROXY("403")},
    {KEY_ALLOW_PORT, "--allow-port $PORT", "", "run -- ./endpoint connect $PORT"},
    {KEY_PUBLISH, "--publish $FREE:5000", "",
     "run -- ./endpoint listen 5000 sh -c 'touch ready; until [ -e over ]; do sleep 0.01; done' "
     "&" UNTIL_READY "./endpoint connect $FREE || seen=$?; touch over; wait; exit ${seen:-0}"},
    {KEY_ALLOW_SOCKET, "--allow-socket $SOCKET", "", "run -- ./endpoint connect $SOCKET"},
    {KEY_PASS_LISTENER, "--pass-listener 127.0.0.1:5000=$SOCKET", "",
     "run -- ./endpoint connect 5000"},

    {KEY_ENV_INHERIT, "--env-inherit all", "", "A=1 run -- printenv A"},
    {KEY_ENV_KEEP, "--env-keep A", "", "A=1 run -- printenv A"},
    {KEY_ENV_DROP, "--env-drop TERM", "", "! run -- printenv TERM"},
    {KEY_ENV, "-e A=1", "", "run -- printenv A"},

    {KEY_TIMEOUT, "-t 20ms", "", "status_is 124 run -- sleep 0.2"},
    {KEY_CPU_TIME, "--cpu-time 20ms", "",
     "status_is 124 run -- ./load children 2 burn 50; reported '\"verdict\": \"cpu_time\"'"},
    {KEY_GRACE, "--grace 60s", "--grace 0",
     "sbx $BASE $OPTIONS -c 'trap \"sleep 0.1; touch tidy; exit\" TERM\n"
     "{ : >ready; exec sleep 60; } & wait' &" UNTIL_READY "kill $!; wait; [ -e tidy ]"},
    {KEY_MEMORY, "-m 24M", "", "status_is 137 run -- ./load private 48 nap 100"},
    {KEY_SWAP, "--swap 256M", "", "run -m 24M --accounting watchdog -- ./load private 48 nap 100"},
    {KEY_HEAP, "--heap node", "",
     "cp /bin/echo node; run -m 256M -- ./node | grep -e --max-old-space-size"},
    {KEY_CPUS, "--cpus 0.1", "",
     "run -- true; reported '\"cpus\": \"cgroup\"' && exit\n"
     "run -- bash -c 'trap \": >resumed; exit\" CONT; for i in {1..70}; do ./load burn 5; done'\n"
     "[ -e resumed ]"},
    {KEY_CPUSET, "--cpuset $(taskset -cp $$ | sed 's/.*[ ,-]//')", "",
     "run -c '[ $(nproc) = 1 ]' && reported '\"cpuset\": \"[ac]'"},
    {KEY_PROCESSES, "--processes 4", "",
     "[ \"$(run -- ./load forks 12 nap 200)\" != 12 ] || "
     "! reported '\"verdict\": \"ok\"'"},
    {KEY_FILE_SIZE, "--file-size 1K", "",
     "status_is 153 run -- dd if=/dev/zero of=big bs=1K count=4"},
    {KEY_OPEN_FILES, "--open-files 77", "", "[ $(run -c 'ulimit -Hn') = 77 ]"},
    {KEY_STACK, "--stack 3M", "", "[ $(run -c 'ulimit -Hs') = 3072 ]"},
    {KEY_CORE, "--core 1M", "", "run -- bash -c 'ulimit -Hc' | grep -x 1024"},
    {KEY_ADDRESS_SPACE, "--address-space 256M", "", "! run -- ./load reserve 512"},
    {KEY_OUTPUT_SIZE, "--output-size 1K", "", "status_is 153 run -- seq 2000 >/dev/null"},
    {KEY_OUTPUT_OVERFLOW, "--output-overflow truncate", "",
     "run --output-size 1K -- seq 2000 >out && [ $(wc -c <out) = 1024 ]"},
    {KEY_ACCOUNTING, "--accounting cgroup", "--accounting watchdog",
     "run -m 256M -- cat /proc/self/cgroup && reported '\"memory\": \"cgroup\"'"},
    {KEY_CGROUP, "--cgroup ${TEST_CGROUP:-$OUTSIDE}", "--accounting watchdog",
     "run -m 256M -- cat /proc/self/cgroup && reported '\"memory\": \"cgroup\"'"},

    {KEY_SECCOMP, "--seccomp strict", "", "[ $(run -- ./try_call ptrace) = EPERM ]"},
    {KEY_ALLOW_SYSCALL, "--seccomp strict --allow-syscall ptrace", "--seccomp strict",
     "[ $(run -- ./try_call ptrace) = ESRCH ]"},
    {KEY_DENY_SYSCALL, "--deny-syscall getpriority", "",
     "[ $(run -- ./try_call getpriority) = EPERM ]"},
    {KEY_CAPABILITIES, "--capabilities net_bind_service --user 0:0", "--user 0:0",
     "run -- ./endpoint listen 80 true"},
    {KEY_CAPABILITIES, "--capabilities net_bind_service --user 4242", "",
     "run -- ./endpoint listen 80 true"},
    {KEY_NESTED, "--nested yes", "", "run -- unshare -Urm mount -t tmpfs none /tmp"},
    {KEY_ALLOW_COMMAND, "--allow-command sh", "", "run -c '! /bin/true'"},
    {KEY_DENY_COMMAND, "--deny-command true", "", "run -c '! /bin/true'"},

    {KEY_PIP, "--pip tool", "", INSTALLER("python3", "packages") "run -c 'ls $PYTHONPATH/tool'"},
    {KEY_NPM, "--npm tool", "",
     INSTALLER("node npm", "node_modules") "run -- ls /node_modules/tool"},

    {GUARANTEE_PRIVATE_TMP, "", UNCONFINED,
     "name=$(mktemp /tmp/sbx-test.XXXXXX); trap 'rm $name' EXIT\n"
     "run -c \"[ ! -e $name ] && echo new >$name\" && [ ! -s $name ]"},
    {GUARANTEE_PRIVATE_PIDS, "", UNCONFINED, "! run -- test -e /proc/$$"},
    {GUARANTEE_HOST_SOCKETS, "", UNCONFINED,
     "! run -- ./endpoint connect $SOCKET &&\n"
     "! ./endpoint listen @$T bash -c 'run -- ./endpoint connect $ENDPOINT'"},
    {GUARANTEE_METADATA, "", UNCONFINED,
     "run -- chmod 600 ../outside/file || true; [ $(stat -c %a ../outside/file) = 644 ]"},
    {GUARANTEE_DROP_ROOT, "", UNCONFINED,
     "chmod 600 ../outside/file; ! run -- cat ../outside/file"},
};

/* Each script gets a new project, home and outside. `run` saves a refusal in $T/refusal. */
static const char prelude[] =
    "run() {\n"
    "    local status=0\n"
    "    sbx $BASE $OPTIONS --report $T/report \"$@\" 2>$T/said || status=$?\n"
    "    cat $T/said >&2; [ $status != 125 ] || cp $T/said $T/refusal; return $status\n"
    "}\n"
    "status_is() { local status=0; \"${@:2}\" || status=$?; [ $status = $1 ]; }\n"
    "reported() { grep -q \"$1\" $T/report; }\n"
    "export -f run status_is reported; rm -f $T/refusal $T/report $T/socket\n"
    "cd $(mktemp -d $T/XXXXXX); chmod 755 .; mkdir project home outside\n"
    "echo old | tee {project,home,outside}/file >/dev/null\n"
    "export HOME=$PWD/home OUTSIDE=$PWD/outside SOCKET=$T/socket\n"
    "cd project; cp \"$PROGRAMS\"/{endpoint,load,try_call} .\n"
    "./endpoint listen $SOCKET ./endpoint listen 0 bash -c "
    "'export PORT=$ENDPOINT\n"
    "eval \"export OPTIONS=\\\"$OPTIONS\\\"\"; eval \"$CHECK\"' || status=$?\n"
    "[ ! -e $T/refusal ] || { cat $T/refusal >&2; exit 125; }; exit ${status:-0}";

/* What a back end lacks even under the default policy is waived, unless it is on trial. */
static const char *base_options(const char *backend, enum key_id tried)
{
    static const enum key_id lacking[] = {GUARANTEE_DROP_ROOT,    GUARANTEE_PRIVATE_TMP,
                                          GUARANTEE_PRIVATE_PIDS, GUARANTEE_METADATA,
                                          KEY_HOSTNAME,           KEY_NETWORK};
    size_t count = text_equal(backend, "native") || text_equal(backend, "gvisor") ? 0
                   : text_equal(backend, "bwrap")                                 ? 1
                                                                                  : 6;
    const char *options = fmt("-q --backend %s", backend);
    for (size_t i = 0; i < count; i++)
        if (lacking[i] != tried)
            options = fmt("%s --waive %s", options, key_get(lacking[i])->name);
    return options;
}

/* While the socket is open the kernel gives its port to nobody who asks for any, but since it does
 * not listen, sbx can still have the port by its number. */
static int reserve_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
              !bind(fd, (struct sockaddr *)&address, sizeof address) &&
              !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) &&
              !setenv("FREE", fmt("%u", ntohs(address.sin_port)), 1));
    return fd;
}

static struct result attempt(const char *backend, const struct trial *trial, const char *options)
{
    AUTO_CLOSE int reserved = reserve_port();
    cr_assert(!setenv("BACKEND", backend, 1) && !setenv("OPTIONS", options, 1) &&
              !setenv("BASE", base_options(backend, trial->key), 1) &&
              !setenv("CHECK", stop_on_error(trial->check), 1));
    return sh(prelude);
}

/* Returns whether the back end took the key. Anything but an effect or a refusal fails the test. */
static bool takes(const char *backend, const struct trial *trial)
{
    const char *name = key_get(trial->key)->name;
    struct result result = attempt(backend, trial, trial->options);
    if (result.status == 125) {
        /* Where there is no proxy, the trouble is the allow_host that deny_host would narrow. */
        cr_expect(strstr(result.err, trial->key == KEY_DENY_HOST ? "allow_host" : name),
                  "%s, %s: the refusal does not name it:\n%s", backend, name, result.err);
        return false;
    }
    cr_expect_eq(result.status, 0, "%s accepts and ignores %s (%s):\n%s", backend, name,
                 trial->options, result.err);
    result = attempt(backend, trial, trial->control);
    cr_expect(result.status != 0 && (result.status != 125 || trial->key == KEY_WAIVE),
              "%s, %s: the control (%s) gives %d:\n%s", backend, name, trial->control,
              result.status, result.err);
    return true;
}

/* A row of the manual's table is ".It Ic NAME Ta NATIVE Ta BWRAP Ta LANDLOCK Ta SEATBELT Ta
 * GVISOR". */
static const char *cell(const char *manual, enum key_id key, size_t column)
{
    AUTO_ARENA struct arena arena = {0};
    const char *row = strstr(manual, fmt("\n.It Ic %s Ta ", key_get(key)->name));
    cr_assert(row, "sbx-backends(7) has no row for %s", key_get(key)->name);
    strings words = text_split(&arena, text_slice(&arena, row + 1, strcspn(row + 1, "\n")), " ");
    cr_assert_eq(words.count, 13, "the row for %s lacks a column", key_get(key)->name);
    return fmt("%s", words.items[4 + 2 * column]);
}

static const char *read_manual(void)
{
    return read_file(fmt("%s/man/sbx-backends.7", getenv("SOURCE")));
}

/* Settles a cell that depends on the machine. */
static const char *promised(const char *word, enum key_id key)
{
    if (text_starts(word, "ABI"))
        return landlock_abi_version() >= strtol(word + strlen("ABI"), NULL, 10) ? "yes" : "no";
    if (text_equal(word, "user"))
        return is_root() ? "no" : "yes";
    if (!text_equal(word, "cgroup"))
        return word;
    if (key == KEY_CGROUP)
        return getenv("TEST_CGROUP") ? "yes" : "no";
    json_t *doctor = parse_json(sh("sbx doctor --json").out);
    return text_equal(field(doctor, "checks.cgroup.status"), "ok") ? "yes" : "no";
}

/* Only root has something to drop, or can make a device node to try. */
static bool needs_root(enum key_id key)
{
    return key == GUARANTEE_DROP_ROOT || key == KEY_DEVICE;
}

static void conforms(const char *backend, size_t column)
{
    const char *manual = read_manual();
    for (enum key_id key = 0; key < ITEM_COUNT; key++) {
        size_t taken = 0;
        size_t refused = 0;
        if (needs_root(key) && !is_root())
            continue;
        for (const struct trial *trial = trials; trial < trials + COUNT(trials); trial++)
            if (trial->key == key)
                ++*(takes(backend, trial) ? &taken : &refused);
        const char *found = !refused ? "yes" : taken ? "some" : "no";
        const char *said = promised(cell(manual, key, column), key);
        cr_expect_str_eq(found, said, "%s, %s: the manual says %s, but the trials say %s", backend,
                         key_get(key)->name, said, found);
    }
}

Test(conformance, every_key_and_guarantee_has_a_trial)
{
    bool tried[ITEM_COUNT] = {0};
    for (size_t i = 0; i < COUNT(trials); i++)
        tried[trials[i].key] = true;
    for (enum key_id key = 0; key < ITEM_COUNT; key++)
        cr_expect(tried[key], "%s has no trial", key_get(key)->name);
}

Test(conformance, native_enforces_or_refuses_each_key_as_the_manual_says)
{
    need_namespaces();
    conforms("native", 0);
}

Test(conformance, bwrap_enforces_or_refuses_each_key_as_the_manual_says)
{
    need_namespaces();
    need_program("bwrap");
    conforms("bwrap", 1);
}

Test(conformance, landlock_enforces_or_refuses_each_key_as_the_manual_says)
{
    need_landlock();
    conforms("landlock", 2);
}

Test(slow_conformance, gvisor_enforces_or_refuses_each_key_as_the_manual_says)
{
    need_namespaces();
    need_program("runsc");
    conforms("gvisor", 4);
}

/* Nothing runs here: this holds the manual to what sbx would plan on a Mac. */
Test(conformance, the_seatbelt_column_is_what_sbx_plans)
{
    const char *manual = read_manual();
    for (enum key_id key = 0; key < ITEM_COUNT; key++) {
        const char *name = key_get(key)->name;
        size_t taken = 0;
        size_t refused = 0;
        if ((needs_root(key) && !is_root()) || key == KEY_ACCOUNTING || key == KEY_CGROUP)
            continue; /* these follow the machine that plans */
        for (const struct trial *trial = trials; trial < trials + COUNT(trials); trial++) {
            if (trial->key != key)
                continue;
            struct trial asking = {
                .key = key,
                .check = "mkdir ../image; touch ../child.ini\n" WRITE_REQUEST_RULE
                         "[ $UID != 0 ] || mknod ../outside/zero c 1 5\n" INSTALLER(
                             "python3 node npm", ".") "sbx explain --format json $BASE $OPTIONS"};
            struct result result = attempt("seatbelt", &asking, trial->options);
            cr_assert_eq(result.status, 0, "%s: %s", name, result.err);
            const char *gap =
                field(parse_json(result.out),
                      fmt("%s.%s.not_enforced", key < KEY_COUNT ? "keys" : "guarantees", name));
            cr_assert_str_neq(gap, "(absent)", "%s", name);
            ++*(text_equal(gap, "null") ? &taken : &refused);
        }
        const char *found = !refused ? "yes" : taken ? "some" : "no";
        cr_expect_str_eq(found, cell(manual, key, 3), "seatbelt, %s: the plan says %s", name,
                         found);
    }
}
