/* The Seatbelt back end, as far as Linux can show it: the profile that `explain` prints, the keys
 * that are refused, and the way through a wrapper program. No test here loads a profile. */
#include "support/sandbox.h"

#include "backend/backend_list.h"
#include "base/io.h"
#include "features/proxy/gateway_control.h"
#include "plan/trust.h"
#include "sandbox/spec_through_wrapper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(seatbelt);

static struct arena *memory(void)
{
    static struct arena arena;
    return &arena;
}

/* What sandbox-exec would get if the printed command were pasted into a shell. */
static strings arguments_of(const char *options)
{
    succeeds(fmt("function " SEATBELT_PROGRAM " { printf '%%s\\0' \"$@\" >$T/arguments; }\n"
                 "sbx explain --format seatbelt %s >$T/line && . $T/line",
                 options));
    struct buffer bytes = {0};
    strings arguments = {0};
    cr_assert(io_read_file(memory(), AT_FDCWD, "../arguments", SIZE_MAX, &bytes));
    const char *at = bytes.data;
    do
        vec_push(memory(), &arguments, at);
    while ((at += strlen(at) + 1) < bytes.data + bytes.length);
    cr_assert_str_eq(bytes.data, "-p");
    return arguments;
}

static const char *replaced(const char *text, const char *old, const char *new)
{
    for (const char *at; (at = strstr(text, old));)
        text = fmt("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    return text;
}

/* The profile with each numbered parameter written out as <PATH>. */
static const char *profile_of(const char *options)
{
    strings arguments = arguments_of(options);
    const char *text = arguments.items[1] + 1;
    for (size_t i = 3; arguments.items[i][0] == 'P'; i += 2) {
        const char *word = arguments.items[i];
        int name = (int)strcspn(word, "=");
        text = replaced(text, fmt("(param \"%.*s\")", name, word), fmt("<%s>", word + name + 1));
    }
    return replaced(text, succeeds("printf %s \"$T\""), "$T");
}

/* Every golden file but the default one lists only the lines that are new. Those that name $T come
 * last, since their place depends on where the tests run. */
static void matches_golden(const char *name, const char *options)
{
    write_file("../profile", profile_of(options));
    /* What is hidden in the account's own home directory differs from machine to machine. */
    succeeds("sed -i \"\\#<$(getent passwd $(id -u) | cut -d: -f6)/[.sL]#d\" $T/profile");
    prints(fmt("cd $SOURCE/tests/golden; { grep -vF '$T' $T/profile; grep -F '$T' $T/profile; } |"
               "%s | diff seatbelt-%s.sb - || true",
               text_equal(name, "default") ? "cat" : "grep -vxFf seatbelt-default.sb", name),
           "");
}

/* Seatbelt's own way to decide: the last rule that names the operation and matches the path. */
static bool allows(const char *profile, const char *operation, const char *path)
{
    bool allowed = false;
    strings lines = text_split(memory(), profile, "\n");
    vec_each (line, &lines) {
        const char *start = strchr(*line, '<');
        if (!start || !strstr(*line, fmt(" %s ", operation)))
            continue;
        const char *named = text_slice(memory(), start + 1, strcspn(start + 1, ">"));
        if (strstr(*line, "(subpath <") ? text_equal(named, "/") || path_within(path, named)
                                        : text_equal(path, named))
            allowed = text_starts(*line, "(allow ");
    }
    return allowed;
}

#define TREE "mkdir -p .git a/b/secret/open docs/out ~/.ssh bin; touch a/b/key bin/ok bin/no"
#define RULES "--hide a/b/secret -r a/b/secret/open --protect docs -w docs/out -w $OUTSIDE"

Test(seatbelt, the_default_profile_is_the_golden_one)
{
    matches_golden("default", "");
}

Test(seatbelt, file_rules_give_the_golden_profile)
{
    succeeds(TREE);
    matches_golden("files", RULES);
}

Test(seatbelt, the_hosts_network_gives_the_golden_profile)
{
    matches_golden("host", "--network host");
}

Test(seatbelt, a_proxy_and_a_port_give_the_golden_profile)
{
    matches_golden("proxy", "--allow-host example.org --allow-port 5432");
}

/* The rest of this profile lists the system directories that the machine has. */
Test(seatbelt, the_system_root_has_apples_developer_tools_less_what_is_hidden)
{
    assert_contains(profile_of("--root system --hide $OUTSIDE"),
                    succeeds("cat $SOURCE/tests/golden/seatbelt-system.sb"));
    assert_contains(profile_of("--root system --allow-command sh"),
                    "(allow file-read*\n  (subpath \"/Library/Developer\")");
    assert_lacks(profile_of("--root empty"), "Xcode");
}

Test(seatbelt, no_network_opens_no_address)
{
    assert_lacks(profile_of("--network none"), "(remote tcp");
    assert_lacks(profile_of("--network none"), "(remote ip");
    assert_contains(profile_of("--allow-port 80"), "(remote tcp \"localhost:80\")");
}

Test(seatbelt, only_a_named_socket_can_be_reached)
{
    need_program("python3");
    succeeds("cd $OUTSIDE; python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"s\")'");
    const char *rule = "(remote unix-socket (path-literal <$T/outside/s>))";
    assert_contains(profile_of("--allow-socket $OUTSIDE/s"), rule);
    assert_lacks(profile_of("-r $OUTSIDE/s"), rule);
    assert_lacks(profile_of("--allow-socket $OUTSIDE/s --hide $OUTSIDE/s"), rule);
}

Test(seatbelt, the_most_specific_path_decides)
{
    static const struct {
        const char *path;
        bool read, write;
    } cases[] = {
        {"/usr/bin/ls", true, false},
        {"/tmp/x", false, false},
        {"/dev/disk0", false, false},
        {"$T/home/notes", true, false},
        {"$T/home/.ssh/id", false, false},
        {"$T/outside/x", true, true},
        {"$T/project/x", true, true},
        {"$T/project/.git/config", true, false},
        {"$T/project/a/b/secret/x", false, false},
        {"$T/project/a/b/secret/open/x", true, false},
        {"$T/project/docs/x", true, false},
        {"$T/project/docs/out/x", true, true},
    };
    succeeds(TREE);
    const char *profile = profile_of(RULES);
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *path = cases[i].path;
        cr_assert_eq(allows(profile, "file-read*", path), cases[i].read, "reading %s", path);
        cr_assert_eq(allows(profile, "process-exec", path), cases[i].read, "running %s", path);
        cr_assert_eq(allows(profile, "file-write*", path), cases[i].write, "writing %s", path);
        cr_assert_eq(allows(profile, "file-link", path), cases[i].write, "linking %s", path);
    }
    cr_assert(!allows(profile_of("--root system"), "file-read*", "/etc/hostname"));
    cr_assert(allows(profile_of("--root system"), "file-read*", "/usr/bin/ls"));
}

Test(seatbelt, the_way_to_a_hidden_or_protected_path_keeps_its_names)
{
    succeeds(TREE "; mkdir c; ln -s ../a/b c/link");
    const char *options[] = {"--hide c/link/key", "--protect c/link/key"};
    const char *names[] = {"a", "a/b", "c", "c/link"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *rule = fmt("(deny file-write-unlink (literal <$T/project/%s>))", names[i]);
        assert_lacks(profile_of(""), rule);
        for (size_t j = 0; j < COUNT(options); j++)
            assert_contains(profile_of(options[j]), rule);
    }
}

Test(seatbelt, only_allowed_commands_run_and_deny_wins)
{
    succeeds(TREE);
    const char *profile = profile_of("--allow-command ./bin --deny-command ./bin/no");
    cr_assert(allows(profile, "process-exec", "$T/project/bin/ok"));
    cr_assert(!allows(profile, "process-exec", "$T/project/bin/no"));
    cr_assert(!allows(profile, "process-exec", "/usr/bin/ls"));
    assert_lacks(profile, "process-exec (subpath (param \"TMP\"))");
    cr_assert(!allows(profile_of("--deny-command ./bin/no"), "process-exec", "$T/project/bin/no"));
}

Test(seatbelt, a_hostile_name_is_a_parameter_and_never_changes_the_profile)
{
    const char *names[] = {"\")) (allow default) ;",
                           "a\n(allow default)",
                           "back\\",
                           "it's",
                           "$(touch ran)`touch ran`",
                           "P1=x",
                           "-D",
                           "%s%n",
                           "\xff\xfe",
                           "#|"};
    cr_assert(mkdir("../outside/plain", 0755) == 0);
    const char *plain = arguments_of("-w $OUTSIDE/plain").items[1];
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path = fmt("%s/%s", succeeds("printf %s \"$OUTSIDE\""), names[i]);
        cr_assert(mkdir(path, 0755) == 0);
        const char *word = text_shell_word(memory(), path);
        strings arguments = arguments_of(fmt("-w %s -- echo %s", word, word));
        size_t found = 0;
        vec_each (argument, &arguments)
            found += **argument == 'P' && text_equal(strchr(*argument, '=') + 1, path);
        cr_assert_str_eq(arguments.items[1], plain);
        cr_assert_gt(found, 0, "%s is no parameter", path);
        cr_assert_str_eq(arguments.items[arguments.count - 1], path);
    }
    cr_assert(access("ran", F_OK) < 0);
}

Test(seatbelt, no_variable_is_printed)
{
    assert_lacks(succeeds("TOKEN=hunter2 sbx explain --format seatbelt -e TOKEN"), "hunter2");
}

Test(seatbelt, it_is_refused_on_linux)
{
    runs_nothing("--backend seatbelt", "seatbelt", "macOS");
}

static struct plan *plan_with(enum key_id key, const char *value)
{
    struct policy_request request = {.ignore_variables = true};
    struct policy_layers *layers = arena_alloc(memory(), 1, sizeof *layers);
    struct policy *policy = arena_alloc(memory(), 1, sizeof *policy);
    struct plan *plan = arena_alloc(memory(), 1, sizeof *plan);
    struct error error = {0};
    vec_push(memory(), &request.overrides, (struct override){key, value, "test"});
    cr_assert(trust_load(memory(), &request, false, layers, policy, &error) &&
                  plan_make(memory(), policy, arena_alloc(memory(), 1, sizeof *plan->request),
                            arena_alloc(memory(), 1, sizeof *plan->machine), &backend_seatbelt,
                            plan, &error),
              "%s", error.text);
    return plan;
}

Test(seatbelt, a_key_that_macos_cannot_keep_is_a_gap)
{
    static const struct override lacking[] = {
        {KEY_ADDRESS_SPACE, "1G", NULL}, {KEY_CPUSET, "0", NULL},
        {KEY_SECCOMP, "strict", NULL},   {KEY_DENY_SYSCALL, "ptrace", NULL},
        {KEY_TMP_SIZE, "8M", NULL},      {KEY_PUBLISH, "8080", NULL},
        {KEY_HOSTNAME, "x", NULL},       {KEY_NESTED, "yes", NULL},
    };
    for (const struct override *o = lacking; o < lacking + COUNT(lacking); o++)
        cr_assert_not_null(plan_with(o->key, o->text)->enforced[o->key].gap, "%s",
                           key_get(o->key)->name);
    cr_assert_str_eq(plan_with(KEY_MEMORY, "1G")->enforced[KEY_MEMORY].mechanism, "watchdog");
}

Test(seatbelt, the_files_of_zsh_and_xcrun_go_to_the_private_directory)
{
    const struct spec *spec = &plan_with(KEY_ROOT, "host")->spec;
    cr_assert(strings_have(&spec->environment, fmt("TMPPREFIX=%s/zsh", spec->private_tmp)));
    cr_assert(strings_have(&spec->environment, fmt("xcrun_db=%s/xcrun_db", spec->private_tmp)));
}

Test(seatbelt, unlimited_open_files_are_as_many_as_macos_accepts)
{
    const struct spec_options *options = &plan_with(KEY_OPEN_FILES, "unlimited")->spec.options;
    cr_assert_eq(options->rlimits[0].resource, RLIMIT_NOFILE);
    cr_assert_eq(options->rlimits[0].value, 10240);
}

Test(seatbelt, the_profile_and_the_variables_name_the_port_that_the_proxy_got)
{
    struct plan *plan = plan_with(KEY_ALLOW_HOST, "example.org");
    struct gateway gateway;
    struct error error = {0};
    uint16_t port = 0;
    cr_assert(gateway_start_on_host(&gateway, memory(), &plan->gateway, &plan->spec.environment,
                                    &port, &error),
              "%s", error.text);
    const char *answer =
        succeeds(fmt("exec 3<>/dev/tcp/127.0.0.1/%u\n"
                     "printf 'CONNECT unlisted.invalid:443 HTTP/1.1\\r\\n\\r\\n' >&3\n"
                     "head -n 1 <&3",
                     port));
    cr_assert(gateway_stop(&gateway, &error), "%s", error.text);
    assert_contains(answer, " 403 ");
    cr_assert(strings_have(&plan->spec.environment, fmt("https_proxy=http://127.0.0.1:%u", port)));
    assert_contains(seatbelt_arguments(plan, &(strings){0}, port).items[2],
                    fmt("localhost:%u\"", port));
}

/* Runs init with a shell script in sandbox-exec's place. Returns its last message. */
static struct message through(const char *script, const char *command)
{
    struct plan *plan = plan_with(KEY_ENV, "TOKEN=hunter2");
    struct spec *spec = &plan->spec;
    const char *words[] = {"/bin/sh",   "-c", script, "sh", fmt("%s/sbx", getenv("TEST_BUILD")),
                           WRAPPER_VERB};
    for (size_t i = 0; i < COUNT(words); i++)
        vec_push(memory(), &spec->wrapper, words[i]);
    spec->argv = text_split(memory(), command, "|");

    int channel[2];
    struct error error = {0};
    struct message message;
    cr_assert(io_channel(channel));
    struct launch launch = {.fds = {channel[1], -1, -1, .scratch = -1},
                            .supervisor_end = channel[0]};
    cr_assert(launch_by_fork(&plan->spec, &launch, &error), "%s", error.text);
    io_close(&channel[1]);
    do
        cr_assert(message_receive(channel[0], &message, NULL));
    while (message.kind == MESSAGE_STARTED);
    cr_assert(waitpid(launch.pid, NULL, 0) > 0);
    io_close(&channel[0]);
    cr_assert(access(spec->private_tmp, F_OK) < 0);
    return message;
}

Test(seatbelt, the_command_gets_its_variables_and_the_wrapper_does_not)
{
    struct message last =
        through("{ echo \"$@\"; env; } >seen; exec \"$@\"",
                "sh|-c|echo $TOKEN $(ls -A $TMPDIR) >got; ls -l /proc/$$/fd/ >fds; exit 7");
    cr_assert_eq(last.kind, MESSAGE_ENDED, "%s", last.text);
    cr_assert_eq(WEXITSTATUS(last.exit_info.status), 7);
    holds("got", "hunter2\n");
    assert_lacks(read_file("seen"), "hunter2");
    assert_lacks(read_file("fds"), "/spec");
}

Test(seatbelt, a_wrappers_failure_is_never_the_commands_status)
{
    const char *scripts[] = {"exit 0", "exit 71", "kill -9 $$"};
    for (size_t i = 0; i < COUNT(scripts); i++) {
        struct message last = through(scripts[i], "true");
        cr_assert_eq(last.kind, MESSAGE_FAILED);
        assert_contains(last.text, "did not start the command");
    }
    cr_assert_eq(through("exec \"$@\"", "sh|-c|exit 71").kind, MESSAGE_ENDED);
}

Test(seatbelt, a_missing_command_is_told_from_one_that_cannot_run)
{
    write_file("data", "");
    struct message missing = through("exec \"$@\"", "no-such-command");
    struct message closed = through("exec \"$@\"", "./data");
    cr_assert(missing.kind == MESSAGE_ENDED && missing.exit_info.exec_errno == ENOENT);
    cr_assert(closed.kind == MESSAGE_ENDED && closed.exit_info.exec_errno == EACCES);
}
