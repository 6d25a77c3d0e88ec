/* The log of --audit, the verdict of --fail-on-denial, and the advice about sensitive paths. */
#include "support/sandbox.h"

#include <stdlib.h>
#include <string.h>

SANDBOX_SUITE(audit);

#define BWRAP "--backend bwrap --waive drop_root"
#define LANDLOCK "--backend landlock -p ci"

static void need_backend(const char *options)
{
    if (sh(fmt("sbx %s -- true", options)).status != 0)
        skip(fmt("sbx %s does not run here", options));
}

static json_t *records(void)
{
    json_t *all = json_array();
    for (const char *line = read_file("log"); *line; line = strchr(line, '\n') + 1) {
        json_t *record = parse_json(fmt("%.*s", (int)strcspn(line, "\n"), line));
        cr_assert_str_eq(field(record, "version"), "1");
        cr_assert(json_is_boolean(json_object_get(record, "allowed")));
        cr_assert(json_is_string(json_object_get(record, "time")));
        json_array_append(all, record);
    }
    return all;
}

/* Counts the records of an event whose field `name` ends in `ending`, and gives the last. */
static size_t count_of(const char *event, const char *name, const char *ending, const json_t **last)
{
    json_auto_t *all = records();
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *record = json_array_get(all, i);
        const char *value = field(record, name);
        if (strcmp(field(record, "event"), event) == 0 && strlen(value) >= strlen(ending) &&
            strcmp(value + strlen(value) - strlen(ending), ending) == 0) {
            count++;
            *last = record;
        }
    }
    return count;
}

static const json_t *only(const char *event, const char *name, const char *ending, bool allowed)
{
    const json_t *record = NULL;
    cr_assert_eq(count_of(event, name, ending, &record), 1, "%s %s in\n%s", event, ending,
                 read_file("log"));
    cr_assert_str_eq(field(record, "allowed"), allowed ? "true" : "false", "%s", read_file("log"));
    return record;
}

static void check_records(const char *options)
{
    bring_program("try_call");
    write_file("../home/.ssh/key", "secret");
    write_file("../home/notes", "notes");
    write_file("data", "data");
    write_file("work", "echo $$ >pid; cat data ~/notes ~/notes; echo >>pid; head ~/.ssh/key\n"
                       "touch ../outside/new; ./try_call keyctl; true\n");
    succeeds(fmt("sbx %s --audit log -- sh work", options));
    const json_t *shell = only("exec", "argv", "[\"sh\",\"work\"]", true);
    cr_assert_eq(strtol(field(shell, "pid"), NULL, 10), strtol(read_file("pid"), NULL, 10));
    const json_t *head = only("exec", "path", "/head", true);
    cr_assert_str_eq(field(head, "parent"), field(shell, "pid"));
    const json_t *key = only("read", "path", "/.ssh/key", false);
    cr_assert_str_eq(field(key, "pid"), field(head, "pid"));
    assert_contains(field(key, "program"), "/head");
    only("read", "path", "/home/notes", true);
    only("write", "path", "/project/pid", true);
    only("write", "path", "/outside/new", false);
    only("syscall", "name", "keyctl", false);
    assert_lacks(read_file("log"), "/project/data");
    is_false("test -e ../outside/new");
}

static void check_verdicts(const char *options)
{
    const char *run = fmt("sbx %s --fail-on-denial -c", options);
    succeeds("mkdir -p .git/hooks; touch ~/.npmrc; echo a >sbx.ini.txt");
    exits(fmt("%s 'cat ~/.aws/credentials; true'", run), 123, "/.aws/credentials");
    exits(fmt("%s 'ln -s ~/.ssh/id link; cat sbx.ini.txt link; true'", run), 123, "/.ssh/id");
    exits(fmt("%s 'touch .git/hooks/pre-commit; true'", run), 123, "tried to write");
    exits(fmt("%s 'cat ~/.aws/credentials; exit 3'", run), 3, "/.aws/credentials");
    succeeds(fmt("%s 'cat ~/.npmrc ~/.netrc; touch .git/index.lock ../outside/f own; ls -la ~; "
                 "mkdir -p .git/hooks; true'",
                 run));
    succeeds(fmt("sbx %s --audit log -c 'cat ~/.aws/credentials; true'", options));
    need_program("git");
    succeeds(
        fmt("rm -r .git; git init -q; git add own; touch -d yesterday own; %s 'git status'", run));
    exits(fmt("%s 'git config a.b c; true'", run), 123, "tried to write");
}

static void check_log_is_kept(const char *options)
{
    succeeds(fmt("sbx %s --audit log -c 'echo forged >>log; echo >log; rm log; echo forged >log; "
                 "env true'",
                 options));
    cr_assert(*read_file("log") == '{');
    only("exec", "path", "/bin/sh", true);
    only("exec", "path", "/true", true);
}

static void check_backend(const char *options)
{
    need_backend(options);
    check_records(options);
    check_verdicts(options);
    check_log_is_kept(options);
}

Test(audit, the_native_back_end_is_audited)
{
    check_backend("");
}

Test(audit, bwrap_is_audited)
{
    check_backend(BWRAP);
}

Test(audit, landlock_is_audited)
{
    check_backend(LANDLOCK);
}

Test(audit, a_socket_that_landlock_refuses_is_a_denial_unless_it_may_be_a_probe)
{
    const char *run = "sbx " LANDLOCK " --network none --fail-on-denial";
    need_backend(LANDLOCK);
    need_program("perl");
    bring_program("endpoint");
    exits(fmt("./endpoint listen 0 sh -c '%s -c \"./endpoint connect $ENDPOINT; true\"'", run), 123,
          "tried to reach any address");
    exits(fmt("%s -- perl -MSocket -e 'socket(my $s, AF_INET, SOCK_DGRAM, 0)'", run), 0,
          "did not count a refused socket(2)");
    assert_lacks(sh(fmt("%s -- true", run)).err, "socket(2)");
}

Test(audit, the_report_has_the_verdict_and_the_counts)
{
    const json_t *report = report_of("--fail-on-denial -c 'cat ~/.ssh/id; true'");
    cr_assert_str_eq(field(report, "verdict"), "denied");
    cr_assert_str_eq(field(report, "exit_code"), "0");
    cr_assert_str_eq(field(report, "audit"), "{\"records\":3,\"dropped\":0}");
    assert_contains(field(report, "message"), "/cat (pid ");
    cr_assert_str_eq(field(report_of("-- true"), "audit"), "(absent)");
}

Test(audit, each_file_of_a_directory_is_judged_by_itself)
{
    succeeds("mkdir d ~/d; touch d/{a,b,c} ~/d/{a,b,c}; ln -s ~/.ssh/id d/link");
    succeeds("sbx --fail-on-denial --audit log -- cat d/a d/b d/c ~/d/a ~/d/b ~/d/c");
    only("read", "path", "/home/d/c", true);
    exits("sbx --fail-on-denial -c 'cat d/a d/b d/link; true'", 123, "/.ssh/id");
    exits("sbx --fail-on-denial --hide d/c -c 'cat d/a d/b d/c; true'", 123, "/d/c");
}

Test(audit, the_commands_record_has_the_file_that_was_found_inside)
{
    succeeds("mkdir hidden; cp /usr/bin/false hidden/uname");
    succeeds("PATH=$PWD/hidden:$PATH sbx --hide hidden --audit log -- uname");
    only("exec", "path", "bin/uname", true);
}

Test(audit, a_granted_secret_is_no_denial)
{
    write_file("../home/.ssh/known_hosts", "hosts");
    prints("sbx --fail-on-denial --read ~/.ssh/known_hosts -- cat ~/.ssh/known_hosts", "hosts");
}

Test(audit, dropped_records_are_said_in_the_log_and_the_report)
{
    write_file("deep", "d=$(printf %0200d 0)\n"
                       "while [ ${#PWD} -lt 3850 ]; do mkdir $d; cd $d; done\n"
                       "cat $d$d$d; true\n");
    const json_t *report = report_of("--audit log --fail-on-denial -- bash deep");
    cr_assert_str_eq(field(report, "verdict"), "denied");
    cr_assert_gt(number(report, "audit.dropped"), 0);
    cr_assert_str_eq(field(only("dropped", "cause", "too long to follow", false), "count"),
                     field(report, "audit.dropped"));
}

Test(audit, no_secret_appears_in_the_log)
{
    succeeds("export API=opensesame MY_TOKEN=abracadabra; sbx --secret API@example.org --audit log "
             "-e MY_TOKEN -- sh -c 'env touch a-$MY_TOKEN-b' $API");
    assert_lacks(read_file("log"), "opensesame");
    assert_lacks(read_file("log"), "abracadabra");
    only("write", "path", "/a-[secret]-b", true);
}

Test(audit, a_secret_in_lower_case_or_with_a_leading_slash_stays_out_of_the_log)
{
    succeeds("export MY_TOKEN=AbraCadabra MY_KEY=/openSesame KEPT_KEY=$PWD/file\n"
             "sbx --audit log -- touch abracadabra ./$MY_KEY $KEPT_KEY");
    assert_lacks(read_file("log"), "abracadabra");
    assert_lacks(read_file("log"), "openSesame");
    only("write", "path", "/project/file", true);
}

Test(audit, a_newline_in_a_name_stays_text)
{
    succeeds("cp /usr/bin/touch $'a\\n::error::b'");
    struct result result = sh("sbx --audit log --summary -c './a*b ../outside/$(echo a*b) 2>&-'");
    only("exec", "path", "/a\n::error::b", true);
    assert_contains(result.err, "programs run: /bin/sh, ");
    assert_contains(result.err, "\\x0a::error::b");
    assert_contains(result.err, "hosts reached: none\nsbx: refused: write ");
    assert_lacks(result.err, "\n::");
}

Test(audit, a_bad_file_runs_nothing_and_loses_nothing)
{
    write_file("input", "kept");
    succeeds("touch one; ln one two");
    runs_nothing("--audit missing/log", "--audit", "missing");
    runs_nothing("--audit .", "--audit", "not a regular file");
    runs_nothing("--audit -", "--audit", "not a regular file");
    runs_nothing("--audit input --stdin input", "--audit", "is also");
    runs_nothing("--audit out --stdout out", "--audit", "is also");
    runs_nothing("--audit both --report both", "--audit", "is also");
    runs_nothing("--audit one", "--audit", "hard link");
    runs_nothing("--audit log --backend none", "--audit", "isolates");
    holds("input", "kept");
}

Test(audit, a_batch_has_one_log_and_a_job_can_have_its_own)
{
    write_file("log", "old");
    write_file("jobs", "{\"command\": [\"uname\"]}\n"
                       "{\"command\": \"cat ~/.ssh/id; echo >log; true\"}\n"
                       "{\"command\": [\"id\"], \"audit\": \"own\"}\n");
    assert_contains(sh("sbx batch -j2 --audit log --fail-on-denial jobs").out, "\"denied\"");
    cr_assert_str_eq(field(only("exec", "path", "/uname", true), "line"), "1");
    cr_assert_str_eq(field(only("read", "path", "/.ssh/id", false), "line"), "2");
    assert_lacks(read_file("log"), "bin/id");
    assert_contains(read_file("own"), "bin/id");
}

static void offers_no_line(const char *arguments, const char *reason)
{
    const char *said = sh(fmt("sbx --explain-denials %s", arguments)).err;
    assert_contains(said, reason);
    assert_lacks(said, " = ");
}

Test(audit, the_advice_offers_no_secret_hook_or_startup_file)
{
    write_file("../home/.ssh/id_rsa", "secret");
    succeeds("mkdir -p .git/hooks; touch .envrc ~/.bashrc");
    offers_no_line("-- cat ~/.ssh/id_rsa", "a secret");
    offers_no_line("--root system -e LC_ALL=C -- cat ~/.ssh/id_rsa", "a secret");
    offers_no_line("-- touch .git/hooks/pre-commit", "a git hook");
    offers_no_line("-- touch .envrc", "a start-up file");
    offers_no_line("--home readonly -- touch ~/.bashrc", "a start-up file");
}

Test(audit, the_advice_offers_no_hook_that_gits_configuration_names)
{
    need_program("git");
    succeeds("git init -q; git config core.hooksPath checks; git config include.path ../more\n"
             "mkdir checks; touch more");
    offers_no_line("-- touch checks/pre-commit", "a git hook");
    offers_no_line("-- touch more", "a git hook");
    offers_no_line("-w .git -- touch checks/pre-commit", "a git hook");
}

Test(audit, the_advice_offers_no_hook_outside_the_writable_paths)
{
    need_program("git");
    succeeds("git init -q; git config core.hooksPath ../outside/checks\n"
             "git config include.path ../../outside/more; cd ../outside; mkdir checks\n"
             "git init -q --bare bare; git init -q other; mkdir -p bare/hooks other/checks\n"
             "git -C other config core.hooksPath checks");
    offers_no_line("-- touch ../outside/checks/pre-commit", "a git hook");
    offers_no_line("-- touch ../outside/more", "a git hook");
    offers_no_line("-- touch ../outside/bare/hooks/update", "a git hook");
    offers_no_line("-- touch ../outside/bare/config", "a git hook");
    offers_no_line("-- touch ../outside/other/checks/pre-commit", "a git hook");
    exits("sbx learn --ask /bin/true -- touch ../outside/checks/pre-commit", 1, "a git hook");
    assert_contains(sh("sbx --explain-denials -- touch ../outside/other/f").err, "write = ");
}

Test(audit, the_advice_tells_a_survived_refusal_from_the_one_that_broke_the_command)
{
    need_program("git");
    succeeds("git init -q; touch f; git add f");
    offers_no_line("-- git status", "the command survived this");
    const char *said = sh("sbx --explain-denials -c 'git status; touch ../outside/f'").err;
    assert_contains(said, "index.lock (1 time); the command survived this");
    assert_contains(said, "/outside/f (1 time)\n");
    assert_lacks(said, "write = .git");
}

Test(audit, the_advice_names_a_dropped_variable_if_the_command_failed)
{
    exits("PYTHONPATH=lib sbx --explain-denials -- printenv PYTHONPATH", 1,
          "[environment]\nenv_keep = PYTHONPATH\n");
    exits("PYTHONPATH=lib sbx --explain-denials -- true", 0, "nothing was refused");
    prints("PYTHONPATH=lib sbx --env-keep PYTHONPATH -- printenv PYTHONPATH", "lib\n");
}
