/* sbx mcp, spoken to line by line. mcp_sdk.c has the tests with a real client. */
#include "base/text.h"
#include "behaviour/session.h"

#include <string.h>

SESSION_SUITE(mcp);

#define RPC "{\"jsonrpc\": \"2.0\", "
#define META "\"io.modelcontextprotocol/"

/* Starts the server as $server. `send LINE` writes to it, `ask LINE` also prints its next line,
 * `call ID TOOL ARGUMENTS` prints a request, and `finish` ends its input and waits for it. */
static const char *with_server(const char *options, const char *script)
{
    return fmt("rm -f ../in ../out; mkfifo ../in ../out\n"
               "sbx mcp %s <../in >../out 2>../log & server=$!\n"
               "exec 7>../in 8<../out\n"
               "send() { printf '%%s\\n' \"$1\" >&7; }\n"
               "ask() { send \"$1\"; head -n 1 <&8; }\n"
               "call() { printf '" RPC "\"id\": %%s, \"method\": \"tools/call\", \"params\": "
               "{\"name\": \"%%s\", \"arguments\": %%s}}' \"$@\"; }\n"
               "finish() { exec 7>&-; wait $server; }\n"
               "name() { sbx session list | tail -n 1 | cut -d' ' -f1; }\n"
               "%s",
               options, script);
}

/* The lines that a script printed, as an array. */
static json_t *replies(const char *options, const char *script)
{
    AUTO_ARENA struct arena arena = {0};
    strings lines =
        text_split(&arena, succeeds(with_server(options, fmt("%s\nfinish", script))), "\n");
    return parse_json(fmt("[%s]", text_join(&arena, &lines, ",")));
}

static const char *at(const json_t *all, size_t index, const char *path)
{
    return field(json_array_get(all, index), path);
}

#define ASK(line) "ask '" line "'\n"
#define CALL(tool, arguments) "ask \"$(call 1 " tool " '" arguments "')\"\n"
#define PING ASK(RPC "\"id\": \"p\", \"method\": \"ping\"}")
#define INITIALIZE(version)                                                                        \
    ASK(RPC "\"id\": 1, \"method\": \"initialize\", \"params\": {\"protocolVersion\": \"" version  \
            "\"}}")
#define DISCOVER(version, more)                                                                    \
    ASK(RPC "\"id\": 1, \"method\": \"server/discover\", \"params\": {\"_meta\": {" META           \
            "protocolVersion\": \"" version "\"" more "}}}")
#define CAPABILITIES ", " META "clientCapabilities\": {}"
#define CANCEL                                                                                     \
    "send '" RPC "\"method\": \"notifications/cancelled\", \"params\": {\"requestId\": 5}}'\n"
#define RESULT "result.structuredContent."

Test(mcp, versions_are_negotiated_with_and_without_a_handshake)
{
    json_t *all = replies(
        "", INITIALIZE("2025-06-18") INITIALIZE("1999-01-01") DISCOVER("2026-07-28", CAPABILITIES)
                DISCOVER("2099-01-01", CAPABILITIES) DISCOVER("2026-07-28", ""));
    cr_assert_str_eq(at(all, 0, "result.protocolVersion"), "2025-06-18");
    cr_assert_str_eq(at(all, 1, "result.protocolVersion"), "2025-11-25");
    cr_assert_str_eq(at(all, 2, "result.resultType"), "complete");
    assert_contains(at(all, 2, "result.supportedVersions"), "2026-07-28");
    cr_assert_str_eq(at(all, 3, "error.code"), "-32022");
    cr_assert_str_eq(at(all, 3, "error.data.requested"), "2099-01-01");
    cr_assert_str_eq(at(all, 4, "error.code"), "-32602");
}

Test(mcp, a_bad_line_fails_alone_with_its_cause)
{
    static const struct {
        const char *script, *id, *code, *cause;
    } cases[] = {
        {ASK("{nonsense"), "(absent)", "-32700", "line 1"},
        {ASK("[]"), "(absent)", "-32600", "batches"},
        {ASK("{\"id\": 3, \"method\": \"ping\"}"), "3", "-32600", "jsonrpc"},
        {ASK(RPC "\"id\": null, \"method\": \"ping\"}"), "(absent)", "-32600", "id must"},
        {ASK(RPC "\"id\": 3, \"method\": \"nope\"}"), "3", "-32601", "nope"},
        {ASK(RPC "\"method\": \"\\ud800\", \"id\": 3}"), "3", "-32700", "Unicode"},
        {CALL("apply", "{}"), "1", "-32602", "no tool \"apply\""},
        {CALL("diff", "[]"), "1", "-32602", "an object"},
        {"head -c 17M /dev/zero >&7; ask ''\n", "(absent)", "-32600", "16 MiB"},
    };
    const char *script = "";
    for (size_t i = 0; i < COUNT(cases); i++)
        script = fmt("%s%s", script, cases[i].script);
    json_t *all =
        replies("", fmt("%ssend ''; send '" RPC "\"method\": \"unknown\"}'\n"
                        "ask $'\\xef\\xbb\\xbf" RPC "\"id\": 9, \"method\": \"ping\"}\\r'",
                        script));
    for (size_t i = 0; i < COUNT(cases); i++) {
        cr_assert_str_eq(at(all, i, "id"), cases[i].id);
        cr_assert_str_eq(at(all, i, "error.code"), cases[i].code);
        assert_contains(at(all, i, "error.message"), cases[i].cause);
    }
    cr_assert_str_eq(at(all, COUNT(cases), "id"), "9");
    cr_assert_str_eq(at(all, COUNT(cases), "result"), "{}");
}

Test(mcp, wrong_arguments_are_explained_to_the_model_and_none_becomes_an_option)
{
    static const char *const cases[][2] = {
        {CALL("run_command", "{}"), "needs the argument"},
        {CALL("run_command", "{\"command\": \"a\\u0000b\"}"), "no NUL"},
        {CALL("run_command", "{\"command\": \"true\", \"write\": \"/\"}"), "has no argument"},
        {CALL("run_command", "{\"command\": \"true\", \"timeout\": 900}"), "timeout"},
        {CALL("kill_process", "{\"pid\": -1}"), "whole number"},
        {CALL("checkpoint", "{\"label\": \"--help\"}"), "--help"},
        {CALL("restore", "{\"label\": \"missing\"}"), "missing"},
        {CALL("read_file", "{\"path\": \"/dev/zero\"}"), "not a regular file"},
        {CALL("write_file", "{\"path\": \"f\", \"content\": \"?\", \"encoding\": \"base64\"}"),
         "base64"},
    };
    const char *script = "";
    for (size_t i = 0; i < COUNT(cases); i++)
        script = fmt("%s%s", script, cases[i][0]);
    json_t *all = replies("--timeout 5m", script);
    for (size_t i = 0; i < COUNT(cases); i++) {
        cr_assert_str_eq(at(all, i, "result.isError"), "true", "%s", cases[i][0]);
        assert_contains(at(all, i, "result.content"), cases[i][1]);
    }
}

Test(mcp, long_output_loses_its_middle_and_says_so)
{
    json_t *all = replies("", CALL("run_command", "{\"command\": \"seq 1000000\"}"));
    const char *output = at(all, 0, RESULT "stdout");
    cr_assert(text_starts(output, "1\n2\n") && text_ends(output, "\n999999\n1000000\n"));
    assert_contains(output, " of 6888896 bytes were cut from the middle]");
    cr_assert_lt(strlen(output), 33000);
    cr_assert_str_eq(at(all, 0, RESULT "truncated"), "true");
}

Test(mcp, file_tools_obey_the_policy_even_through_a_link)
{
    succeeds("echo key >.env; ln -s .env link; seq 5 >plain; ln -s \"$OUTSIDE/file\" out");
    json_t *all =
        replies("", CALL("read_file", "{\"path\": \"plain\", \"start_line\": 2, \"line_count\": 2}")
                        CALL("read_file", "{\"path\": \"link\"}")
                            CALL("write_file", "{\"path\": \"out\", \"content\": \"x\"}"));
    cr_assert_str_eq(at(all, 0, RESULT "content"), "2\n3\n");
    cr_assert_str_eq(at(all, 1, "result.isError"), "true");
    assert_contains(at(all, 1, "result.content"), "ask the user");
    assert_contains(at(all, 2, "result.content"), "read-only");
    is_false("test -e \"$OUTSIDE/file\"");
}

Test(mcp, a_binary_file_with_an_odd_name_is_written_exactly_and_read_as_an_image)
{
    json_t *all = replies("", CALL("write_file", "{\"path\": \"-d/$(x) y\", \"content\": "
                                                 "\"iVBORw0KGgoA/w==\", \"encoding\": \"base64\"}")
                                  CALL("read_file", "{\"path\": \"-d/$(x) y\"}"));
    cr_assert_str_eq(at(all, 0, RESULT "bytes"), "10");
    assert_contains(at(all, 1, "result.content"), "image/png");
    assert_contains(at(all, 1, "result.content"), "\"iVBORw0KGgoA/w==\"");
}

Test(mcp, a_tilde_is_the_home_directory_and_a_refused_path_makes_no_directory)
{
    json_t *all =
        replies("--env HOME=/tmp/home",
                CALL("write_file", "{\"path\": \"~/a\", \"content\": \"x\"}")
                    CALL("read_file", "{\"path\": \"~/a\", \"encoding\": \"UTF8\"}")
                        CALL("write_file", "{\"path\": \"d/\", \"content\": \"x\"}")
                            CALL("run_command", "{\"command\": \"cat /tmp/home/a; ls -d ?\"}"));
    cr_assert_str_eq(at(all, 1, RESULT "content"), "x");
    assert_contains(at(all, 2, "result.content"), "d/ names a directory");
    cr_assert_str_eq(at(all, 3, RESULT "stdout"), "x");
}

Test(mcp, the_model_is_told_why_a_read_or_a_command_gives_nothing)
{
    need_program("git");
    succeeds("git init -q; printf 'a\\0b' >binary; echo one >short");
    json_t *all = replies(
        "", CALL("read_file", "{\"path\": \"binary\"}")
                CALL("read_file", "{\"path\": \"short\", \"start_line\": 2}")
                    CALL("run_command",
                         "{\"command\": \"git add short\"}") "ask \"$(call 1 run_command "
                                                             "\"{\\\"command\\\": \\\"$(printf "
                                                             "%131072s :)\\\"}\")\"");
    assert_contains(at(all, 0, "result.content"), "binary, with 3 bytes; set encoding to base64");
    assert_contains(at(all, 1, "result.content"), "ends before start_line");
    assert_contains(at(all, 2, RESULT "refusals"), "leave commits to the user");
    assert_contains(at(all, 3, "result.content"), "shorter than 128 KiB");
}

Test(mcp, python_keeps_its_state_through_a_cancellation_and_recovers_from_an_exit)
{
    need_program("python3");
    json_t *all = replies(
        "",
        CALL(
            "run_python",
            "{\"code\": \"x = 2 ** 100\"}") "send \"$(call 5 run_python '{\"code\": \"import os, "
                                            "time; os.mkdir(d); time.sleep(700)\", "
                                            "\"inputs\": {\"d\": \"/tmp/ready\"}}')\"" UNTIL(
                                                "sbx session exec $(name) -q -- test -e /tmp/ready")
                                                CANCEL CALL("run_python", "{\"code\": \"x\"}")
                                                    CALL("run_python", "{\"code\": \"1 / 0\"}")
                                                        CALL("run_python",
                                                             "{\"code\": \"os._exit(3)\"}")
                                                            CALL("run_python",
                                                                 "{\"code\": \"1 / 3\"}"));
    cr_assert_str_eq(at(all, 1, RESULT "result_repr"), "1267650600228229401496703205376");
    cr_assert_str_eq(at(all, 2, RESULT "error.type"), "ZeroDivisionError");
    cr_assert_str_eq(at(all, 3, RESULT "restarted"), "true");
    cr_assert_eq(number(json_array_get(all, 4), RESULT "result"), 1.0 / 3);
}

Test(mcp, a_session_without_changes_is_closed)
{
    replies("", CALL("run_command", "{\"command\": \"sleep 700 &\"}"));
    assert_lacks(succeeds("sbx session list"), "mcp-");
}

Test(mcp, a_session_with_changes_is_stopped_and_named_for_the_user_to_apply)
{
    replies("", CALL("write_file", "{\"path\": \"made\", \"content\": \"text\"}"));
    is_false("test -e made");
    assert_contains(succeeds("sbx session list"), "stopped");
    succeeds("$(grep -o 'sbx session apply [a-z0-9-]*' ../log)");
    holds("made", "text");
}

Test(mcp, a_signal_ends_the_running_calls_and_the_session)
{
    static const char *const signals[][2] = {{"TERM", "143"}, {"KILL", "137"}};
    for (size_t i = 0; i < COUNT(signals); i++)
        succeeds(with_server(
            "",
            fmt(PING "send \"$(call 5 run_command '{\"command\": \"sleep 700\"}')\"" UNTIL(
                    "sbx session ps $(name) | grep -q 'sleep 700'") "kill -%s $server; wait "
                                                                    "$server || test $? = %s\n"
                                                                    "cat <&8; test -z \"$(sbx "
                                                                    "session list | grep mcp-)\"",
                signals[i][0], signals[i][1])));
}

Test(mcp, an_open_session_can_be_served_and_stays_open)
{
    open_session("");
    replies("--session s", CALL("write_file", "{\"path\": \"/tmp/note\", \"content\": \"kept\"}"));
    prints(EXEC "-- cat /tmp/note", "kept");
    refused("sbx mcp --session missing", "missing");
    refused("sbx mcp --session s --network host", "does not take --network");
}

Test(mcp, a_named_policy_replaces_the_defaults_and_sbx_says_so)
{
    write_file("policy.ini", "[environment]\nenv = WORD=set\n");
    replies("-p /dev/fd/3 3<policy.ini",
            CALL("run_command", "{\"command\": \"echo $WORD >made\"}"));
    holds("made", "set\n");
    assert_contains(succeeds("cat ../log"), "reach the host at once");
}

Test(mcp, the_defaults_yield_to_a_stricter_project_policy)
{
    const char *script = CALL("run_command", "{\"command\": \"printenv http_proxy\"}")
        CALL("write_file", "{\"path\": \"made\", \"content\": \"\"}");
    json_t *usual = replies("", script);
    write_file("sbx.ini", "[network]\nnetwork = none\n[filesystem]\nreadonly = yes\n");
    json_t *strict = replies("", script);
    cr_assert_str_eq(at(usual, 0, RESULT "exit_code"), "0");
    cr_assert_str_eq(at(usual, 1, "result.isError"), "false");
    cr_assert_str_eq(at(strict, 0, RESULT "exit_code"), "1");
    assert_contains(at(strict, 1, "result.content"), "Read-only file system");
}

Test(mcp, a_bad_command_line_leaves_no_session)
{
    refused("sbx mcp --memory lots", "lots");
    refused("sbx mcp -- cat", "takes no command");
    assert_lacks(succeeds("sbx session list"), "mcp-");
}

Test(mcp, errors_advise_only_what_the_model_can_do)
{
    static const char *const cases[][2] = {
        {CALL("checkpoint", "{\"label\": \"one\"}"), "choose another label"},
        {CALL("restore", "{\"label\": \"three\"}"), "the latest are: two, one"},
        {CALL("diff", "{\"since\": \"three\"}"), "the latest are: two, one"},
        {CALL("kill_process", "{\"pid\": 9999}"), "list_processes"},
    };
    const char *script =
        CALL("checkpoint", "{\"label\": \"one\"}") CALL("checkpoint", "{\"label\": \"two\"}");
    for (size_t i = 0; i < COUNT(cases); i++)
        script = fmt("%s%s", script, cases[i][0]);
    json_t *all = replies("", script);
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *content = at(all, 2 + i, "result.content");
        cr_assert_str_eq(at(all, 2 + i, "result.isError"), "true");
        assert_contains(content, cases[i][1]);
        cr_assert(!strstr(content, "--") && !strstr(content, "sbx session"), "%s", content);
    }
    assert_contains(at(replies("--readonly", CALL("diff", "{}")), 0, "result.content"),
                    "ask the user");
}

Test(mcp, the_server_works_and_closes_its_session_after_an_upgrade_of_sbx)
{
    const char *script = with_server(
        "", PING "cp ../copy/sbx ../copy/new; mv ../copy/new ../copy/sbx\n" CALL(
                "run_command", "{\"command\": \"expr 6 + 36\"}") "finish; sbx session list\n");
    const char *output = succeeds(fmt(
        "mkdir ../copy; cp \"$(command -v sbx)\" ../copy; PATH=$PWD/../copy:$PATH\n%s", script));
    assert_contains(output, "\"stdout\":\"42\\n\"");
    cr_assert_null(strstr(output, "mcp-"), "%s", output);
}

Test(mcp, a_file_that_passes_a_limit_is_an_error_that_names_the_limit)
{
    write_file("long", succeeds("seq 2000"));
    json_t *all = replies(
        "--output-size 1K --output-overflow truncate --file-size 4K",
        CALL("read_file", "{\"path\": \"long\"}")
            CALL("read_file",
                 "{\"path\": \"long\", \"line_count\": 2}") "ask \"$(call 1 write_file \"$(printf "
                                                            "'{\"path\": \"new\", \"content\": "
                                                            "\"%05000d\"}')\")\"\n");
    cr_assert_str_eq(at(all, 0, "result.isError"), "true");
    assert_contains(at(all, 0, "result.content"), "output_size");
    cr_assert_str_eq(at(all, 1, RESULT "content"), "1\n2\n");
    assert_contains(at(all, 2, "result.content"), "file_size");
    assert_contains(at(all, 2, "result.content"), "only part");
}
