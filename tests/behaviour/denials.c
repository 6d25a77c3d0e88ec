/* What --explain-denials lists, and that its lines work. Every listener is the test's own. */
#include "features/audit/denials.h"
#include "support/sandbox.h"

#include <string.h>

SANDBOX_SUITE(denials);

#define LANDLOCK "--backend landlock --network none -p ci"

/* Appends the lines that the last run printed to its standard error, as a user would paste them. */
#define PASTE "sed '1,/to allow them/d; /^sbx:/d' $T/said >>policy.ini"

/* The report's list, as lines of "KIND TARGET COUNT: LINE", with $T cut from the paths. */
static const char *listed(const char *arguments)
{
    const json_t *list =
        json_object_get(report_of(fmt("--explain-denials %s", arguments)), "blocked");
    const char *top = succeeds("printf %s \"$T\"");
    const char *text = "";
    cr_assert(json_is_array(list), "%s gave no list", arguments);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        text = fmt("%s%s %s %s: %s\n", text, field(entry, "kind"), field(entry, "target"),
                   field(entry, "count"), field(entry, "allow"));
    }
    for (const char *at; (at = strstr(text, top));)
        text = fmt("%.*s%s", (int)(at - text), text, at + strlen(top));
    return text;
}

static void lists(const char *arguments, const char *wanted)
{
    const char *got = listed(arguments);
    cr_assert_str_eq(got, wanted, "%s lists\n%sand not\n%s", arguments, got, wanted);
}

static void pasting_fixes(const char *options, const char *command)
{
    succeeds("touch policy.ini");
    struct result first =
        sh(fmt("sbx -p ./policy.ini %s --explain-denials -- %s 2>$T/said", options, command));
    cr_assert(first.status != 0 && first.status != 125, "%s: status %d\n%s", command, first.status,
              succeeds("cat $T/said"));
    succeeds("cat $T/said policy.ini >&2; " PASTE);
    succeeds(fmt("cat $T/said >&2; sbx -p ./policy.ini %s -- %s", options, command));
    succeeds("rm policy.ini");
}

/* Skips the test where the machine lacks the back end. */
static void need_backend(const char *options)
{
    if (sh(fmt("sbx %s -- true", options)).status != 0)
        skip(fmt("sbx %s does not run here", options));
}

static void check_build(const char *options)
{
    write_file("Makefile", "all:\n\tmkdir -p '../outside/a, \"b\" #c/bin'\n"
                           "\techo built >'../outside/a, \"b\" #c/bin/out'\n");
    succeeds("mkdir \"$OUTSIDE\"/'a, \"b\" #c'");
    pasting_fixes(options, "make");
    holds("\"$OUTSIDE\"/*/bin/out", "built\n");
    denied(fmt("sbx %s -- make", options));
}

static void check_same_refusals(const char *options)
{
    bring_program("try_call");
    write_file("../home/.ssh/key", "secret");
    write_file("try",
               "for call in getppid keyctl clone3 unshare_user tiocsti_high vsock future \\\n"
               "    io_uring_setup; do ./try_call $call; done\n"
               "cat ~/.ssh/key; touch ../outside/new; touch own && echo wrote\n"
               "chmod u+s own; rm own\n");
    const char *plain = succeeds(fmt("sbx -q %s -- sh -c 'sh try 2>&1'", options));
    assert_contains(plain, "wrote");
    assert_contains(plain, "outside/new");
    assert_lacks(plain, "secret");
    prints(fmt("sbx -q %s --explain-denials -- sh -c 'sh try 2>&1'", options), plain);
}

Test(denials, a_build_that_fails_on_a_read_only_path_is_fixed_by_pasting_the_lines)
{
    check_build("");
}

Test(denials, the_same_things_are_refused_with_and_without_the_flag)
{
    check_same_refusals("");
    check_same_refusals("--seccomp strict");
    check_same_refusals("--seccomp none");
    check_same_refusals("--deny-syscall getppid");
}

Test(denials, a_profile_file_keeps_its_own_answers)
{
    static const char *const fallbacks[] = {"ALLOW", "LOG"};
    bring_program("try_call");
    for (size_t i = 0; i < sizeof fallbacks / sizeof *fallbacks; i++) {
        write_file("profile.json",
                   fmt("{\"defaultAction\": \"SCMP_ACT_%s\", \"syscalls\": [{\"names\": "
                       "[\"getpriority\"], \"action\": \"SCMP_ACT_ERRNO\", \"errnoRet\": 13}]}",
                       fallbacks[i]));
        prints("sbx --seccomp ./profile.json --explain-denials -- ./try_call getpriority",
               "EACCES\n");
        lists("--seccomp ./profile.json -- ./try_call getpriority",
              "syscall getpriority 1: allow_syscall = getpriority\n");
    }
    /* The guards, which no profile lifts. */
    prints("sbx --seccomp ./profile.json --cpuset 0 --explain-denials -- sh -c 'taskset 1 true; "
           "echo $?'",
           succeeds("sbx --seccomp ./profile.json --cpuset 0 -- sh -c 'taskset 1 true; echo $?'"));
}

Test(denials, a_shells_tests_hold_while_its_children_exit)
{
    write_file("busy", "for i in $(seq 30); do sleep 0.002 &\n"
                       "for j in $(seq 100); do [ -d /usr -a -x /usr ] || echo lost; done; done\n");
    prints("sbx --explain-denials -- sh busy", "");
}

Test(denials, it_works_under_bwrap)
{
    const char *options = "--backend bwrap --waive drop_root";
    need_backend(options);
    check_build(options);
    check_same_refusals(options);
}

Test(denials, it_works_under_landlock)
{
    need_backend(LANDLOCK);
    check_build(LANDLOCK);
    check_same_refusals(LANDLOCK);
    lists(LANDLOCK " -- cat ~/.ssh/key", "read /home/.ssh/key 1: null\n");
    bring_program("endpoint");
    assert_contains(succeeds("./endpoint listen 0 sh -c 'sbx " LANDLOCK
                             " --explain-denials -- ./endpoint connect $ENDPOINT' 2>&1 || true"),
                    "\nnetwork = host\n");
}

Test(denials, routine_probing_and_discarded_writes_are_not_listed)
{
    bring_program("try_call");
    write_file("main.c", "int main(void) { return 0; }\n");
    write_file("work",
               "gcc main.c && ./a.out && mkdir -p $PWD/a/b /usr/bin && env true &&\n"
               "echo >~/new && echo >/tmp/new && echo >/dev/null && echo >/dev/stdout &&\n"
               "id && ./try_call clone3 && ! cat /missing && rm -f /missing && touch done\n");
    lists("-- sh work", "");
    succeeds("test -e done");
    exits("sbx --explain-denials -- true", 0, "nothing was refused");
}

Test(denials, a_repeat_is_counted_and_a_file_needs_no_more_than_itself)
{
    write_file("../outside/log", "");
    const char *command = "-- sh -c 'for i in 1 2 3; do echo >>../outside/log; done'";
    lists(command, "write /outside/log 3: write = /outside/log\n");
    lists(fmt("--seccomp none %s", command), "write /outside/log 3: write = /outside/log\n");
    lists(fmt("-w ../outside/log %s", command), "");
}

Test(denials, each_way_to_change_a_file_gets_a_line_that_works)
{
    static const char *const commands[] = {
        "rm f",    "mv f g",          "ln -s f g", "ln f g",      "chmod 600 f", "truncate -s 0 f",
        "touch f", "sed -i s/a/b/ f", "mkfifo g",  "mkdir -p g/h"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        succeeds("rm -rf $OUTSIDE/*; echo a >$OUTSIDE/f");
        pasting_fixes("", fmt("sh -c 'cd ../outside && %s'", commands[i]));
    }
}

Test(denials, hidden_and_absent_files_get_lines_that_work)
{
    write_file("../outside/data", "data");
    write_file("../home/notes", "notes");
    pasting_fixes("--home empty", "cat ~/notes");
    pasting_fixes("--root system", "cat $OUTSIDE/data");
    pasting_fixes("--root system", "sh -c \"cat $OUTSIDE/data; touch $OUTSIDE/new\"");
}

Test(denials, a_read_line_never_undoes_a_write_line)
{
    write_file("../outside/data", "data");
    pasting_fixes("--root system",
                  "bash -c \"cat $OUTSIDE/data; touch $OUTSIDE/new; echo >>$OUTSIDE/data\"");
}

Test(denials, git_gets_its_one_line_in_a_worktree_too)
{
    need_program("git");
    const char *commit =
        "git -c safe.directory=* -c user.name=a -c user.email=a@b commit -q --allow-empty -m m";
    succeeds(fmt("git init -q && %s && git worktree add -q ../outside/tree", commit));
    assert_contains(listed(fmt("-- %s", commit)), ": write = .git\n");
    pasting_fixes("", commit);
    assert_contains(sh(fmt("cd ../outside/tree; sbx --explain-denials -- %s", commit)).err,
                    "[filesystem]\nwrite = .git\n");
}

Test(denials, what_the_user_denied_by_name_gets_no_line)
{
    bring_program("try_call");
    write_file("secret", "");
    lists("--hide secret -- cat secret", "read /project/secret 1: null\n");
    lists("--deny-syscall getppid -- ./try_call getppid", "syscall getppid 1: null\n");
    assert_contains(listed("--deny-command cat -- cat"), "/cat 1: null\n");
    assert_contains(listed("--deny-command cat -- env cat"), "/cat ");
}

Test(denials, a_command_and_its_interpreter_get_lines_that_work)
{
    need_backend("--allow-command true");
    write_file("script", "#!/bin/sh\n");
    succeeds("chmod +x script");
    pasting_fixes("--allow-command env", "env true");
    pasting_fixes("--allow-command env", "env ./script");
    pasting_fixes("--allow-command env", "./script");
}

Test(denials, a_system_call_gets_a_line_that_works)
{
    bring_program("try_call");
    lists("-- ./try_call keyctl", "syscall keyctl 1: allow_syscall = keyctl\n");
    lists("--allow-syscall keyctl -- ./try_call keyctl", "");
    pasting_fixes("", "sh -c './try_call unshare_user | grep ok'");
}

static void check_connection(const char *address, const char *line)
{
    bring_program("endpoint");
    write_file("reach", "run() { sbx -p ./policy.ini \"$@\" -- ./endpoint connect $ENDPOINT; }\n"
                        ": >policy.ini; ! run --explain-denials 2>$T/said && " PASTE " &&\n"
                        "cat policy.ini && run --explain-denials 2>&1\n");
    const char *said = succeeds(fmt("./endpoint listen %s sh reach", address));
    assert_contains(said, line);
    assert_contains(said, "nothing was refused");
}

Test(denials, a_port_of_the_host_gets_a_line_that_works)
{
    check_connection("0", "allow_port = ");
}

Test(denials, a_socket_of_the_host_gets_a_line_that_works)
{
    check_connection("$OUTSIDE/s", "allow_socket = ");
    check_connection("$HOME/s", "allow_socket = ~/s");
}

Test(denials, the_sandboxs_own_sockets_are_not_listed)
{
    bring_program("endpoint");
    lists("-- ./endpoint listen 0 sh -c './endpoint connect $ENDPOINT && touch one'", "");
    lists("-- ./endpoint listen s sh -c './endpoint connect s && touch two'", "");
    succeeds("test -e one -a -e two");
}

/* The lines for connections to these targets. It asks the judge directly, so none is made. */
static const char *lines_for(enum network_kind network, const char *targets)
{
    AUTO_ARENA struct arena arena = {0};
    struct plan plan = {.arena = &arena, .network = network};
    struct denials denials = {.plan = &plan};
    strings items = text_split(&arena, targets, " ");
    vec_each (item, &items) {
        struct endpoint target;
        cr_assert(endpoint_parse(*item, strlen(*item), 0, &target));
        sockets_judge_address(&(struct call_context){&arena, &denials, "/"}, 0, &target);
    }
    denials_advise(&denials);
    const char *lines = "";
    vec_each (denial, &denials.list)
        lines = fmt("%s%s;", lines, denial->line ? denial->line : "none");
    return lines;
}

Test(denials, the_lines_for_other_machines_go_together)
{
    cr_assert_str_eq(lines_for(NETWORK_LOOPBACK, "192.0.2.1:53 [2001:db8::1]:443"),
                     "network = proxy;allow_host = [2001:db8::1]:443;");
    cr_assert_str_eq(lines_for(NETWORK_LOOPBACK, "192.0.2.1:53 192.0.2.1:443 192.0.2.1:22"),
                     "network = host;network = host;network = host;");
    cr_assert_str_eq(lines_for(NETWORK_PROXY, "192.0.2.1:22"), "allow_host = 192.0.2.1:22;");
    cr_assert_str_eq(lines_for(NETWORK_HOST, "192.0.2.1:22"), "");
    write_file("policy.ini", "[network]\nnetwork = proxy\nallow_host = [2001:db8::1]:443\n");
    succeeds("sbx check ./policy.ini");
}

Test(denials, the_list_is_bounded)
{
    const char *list = listed("-- bash -c 'for i in {1..250}; do echo >../outside/$i; done 2>&-'");
    assert_contains(list, "/outside/200 1: write = /outside\nunlisted past the first 200 50:");
}

Test(denials, a_file_name_cannot_add_a_line)
{
    succeeds("mkdir $OUTSIDE/$'a\\nwrite = b'");
    struct result result = sh("sbx --explain-denials -- sh -c 'exec 2>&-; cd ../outside/a*; >f'");
    assert_contains(result.err, "which no line allows");
    assert_lacks(result.err, "\nwrite");
}

Test(denials, a_profile_without_sendmsg_refuses_the_flag)
{
    runs_nothing("--deny-syscall sendmsg --explain-denials", "--explain-denials", "sendmsg");
    succeeds("sbx --deny-syscall sendmsg -- true");
}
