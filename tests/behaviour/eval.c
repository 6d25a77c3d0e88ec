/* sbx eval, with the system's Python. */
#include "support/sandbox.h"

#include <stdlib.h>
#include <string.h>

static void enter(void)
{
    sandbox_enter();
    need_program("/usr/bin/python3");
}

TestSuite(eval, .init = enter, .fini = harness_leave);
TestSuite(slow_eval, .init = enter, .fini = harness_leave);

/* In these lines ` stands for ", so that JSON needs no escapes. */
#define CODE(text) "{`code`: `" text "`}\n"
#define WITH(fields, text) "{`code`: `" text "`, " fields "}\n"
#define DOUBLE "`functions`: [`double`]"
/* A loaded machine must not kill an interpreter that is slow to see its interrupt. */
#define PATIENT "--grace 30s "

/* Lines of script for a conversation: `ask CODE [FIELDS]` prints the next line of output. */
#define CONVERSE(options)                                                                          \
    "mkfifo $T/in $T/out; sbx eval " options " <$T/in >$T/out & pid=$!\n"                          \
    "exec 3>$T/in 4<$T/out\n"                                                                      \
    "send() { printf '{\"code\": \"%s\"%s}\\n' \"$1\" \"${2:+, $2}\" >&3; }\n"                     \
    "ask() { send \"$@\"; head -1 <&4; }\n"                                                        \
    "tree() { for child in $(pgrep -P $1); do echo $child; tree $child; done; }\n"                 \
    "gone() { for p; do while grep -qs '^State:.[^Z]' /proc/$p/status; do sleep .01; done; done; " \
    "}\n"

static void write_requests(const char *lines)
{
    char *text = strdup(lines);
    cr_assert_not_null(text);
    for (char *at = text; (at = strchr(at, '`'));)
        *at = '"';
    write_file("../requests.jsonl", text);
    free(text);
}

/* An object from each line's index to the line, so that field(replies, "0.result") works. */
static json_t *numbered(const char *output)
{
    const char *text = "";
    for (size_t i = 0; *output; i++, output += strcspn(output, "\n") + 1)
        text = fmt("%s%s\"%zu\": %.*s", text, i ? ", " : "", i, (int)strcspn(output, "\n"), output);
    return parse_json(fmt("{%s}", text));
}

static json_t *replies_to(const char *options, const char *lines)
{
    write_requests(lines);
    return numbered(succeeds(fmt("sbx eval %s <$T/requests.jsonl", options)));
}

#define has(path, expected)                                                                        \
    cr_assert_str_eq(field(replies, path), expected, "%s is %s in %.3000s", path,                  \
                     field(replies, path), json_dumps(replies, 0))
#define mentions(path, part) assert_contains(field(replies, path), part)

Test(eval, code_gets_inputs_calls_the_host_and_keeps_its_state)
{
    json_t *replies = replies_to(
        "",
        WITH("`id`: `a`, `inputs`: {`n`: 20}, " DOUBLE,
             "x = double(n, k=[1])\\nx + "
             "1") "{`return`: 40}\n" WITH("`id`: 7",
                                          "import os, sys; print(x); os.system('echo child >&2'); "
                                          "sys.stdin.read()") CODE("double(1)") CODE("x, {1}")
            CODE("{'a': (None, True)}") CODE("y = 1"));
    has("0.call", "double");
    has("0.args", "[20]");
    has("0.kwargs", "{\"k\":[1]}");
    has("1.id", "a");
    has("1.verdict", "ok");
    has("1.result", "41");
    has("1.error", "null");
    has("1.restarted", "false");
    cr_assert_gt(number(replies, "1.wall_seconds"), 0);
    cr_assert_gt(number(replies, "1.peak_memory_bytes"), 1 << 20);
    has("2.id", "7");
    has("2.stdout", "40\n");
    has("2.stderr", "child\n");
    has("2.result", "");
    has("3.error.type", "NameError");
    has("4.result_repr", "(40, {1})");
    has("5.result", "{\"a\":[null,true]}");
    has("6.result", "null");
}

Test(eval, numbers_keep_their_digits_and_text_stays_text)
{
    write_requests(WITH("`inputs`: {`n`: 18446744073709551617}", "[n + 1, 0.1 + 0.2, '\\\\x1b']"));
    assert_contains(succeeds("sbx eval <$T/requests.jsonl"),
                    "\"result\": [18446744073709551618,0.30000000000000004,\"\\u001b\"],");
}

Test(eval, an_exception_has_its_type_and_line_and_a_syntax_error_runs_nothing)
{
    json_t *replies = replies_to(
        "",
        CODE("x = 1\\ndef f():\\n    1 / 0\\nf()") CODE("x = 2\\n1 +") CODE("x = 3\\nyield") CODE(
            "raise SystemExit(4)") CODE("x")
            WITH(DOUBLE, "double()") "{`error`: {`type`: `KeyError`, `message`: `no`}}\n" WITH(
                DOUBLE,
                "double()") "{`error`: `down`}\n" WITH(DOUBLE,
                                                       "double()") "nonsense\n" WITH(DOUBLE,
                                                                                     "double()"));
    has("0.verdict", "exit");
    has("0.error.type", "ZeroDivisionError");
    has("0.error.line", "3");
    mentions("0.error.traceback", "    1 / 0\n");
    assert_lacks(field(replies, "0.error.traceback"), "sbx");
    has("1.error.type", "SyntaxError");
    has("1.error.line", "2");
    has("2.error.line", "2");
    has("3.error.type", "SystemExit");
    has("4.result", "1");
    has("6.error.type", "KeyError");
    has("8.error.message", "down");
    mentions("10.error.message", "answer is invalid");
    mentions("12.error.message", "did not answer");
}

Test(eval, a_request_sets_files_variables_and_the_recursion_limit)
{
    json_t *replies = replies_to(
        "", WITH("`files`: {`m.py`: `N = 5`, `d/b`: {`base64`: `aGk=`}}, `env`: {`A`: `b`}",
                 "import m, os; m.N, open('d/b').read(), os.getenv('A')")
                CODE("def f(n): return n and f(n - 1)\\nos.getenv('A'), f(200)")
                    WITH("`recursion_limit`: 50", "f(50)") WITH("`recursion_limit`: 50", "f(200)")
                        CODE("f(200)") CODE("class H:\\n  def _repr_html_(s): return 'hi'\\n  def "
                                            "_repr_png_(s): return b'p'\\nH()"));
    has("0.result", "[5,\"hi\",\"b\"]");
    has("1.result", "[null,0]");
    has("2.result", "0");
    has("3.error.type", "RecursionError");
    has("4.result", "0");
    has("5.outputs", "[{\"mime\":\"text/html\",\"base64\":\"aGk=\"},"
                     "{\"mime\":\"image/png\",\"base64\":\"cA==\"}]");
    succeeds("test ! -e m.py");
}

Test(eval, a_closed_standard_output_is_open_again_for_the_next_request)
{
    json_t *replies = replies_to("", CODE("import os, sys; os.close(1); sys.stderr.close()")
                                         CODE("print('out'); print('err', file=sys.stderr)"));
    has("1.stdout", "out\n");
    has("1.stderr", "err\n");
    has("1.restarted", "false");
}

Test(eval, code_behaves_as_in_a_script_and_can_read_its_own_source)
{
    json_t *replies = replies_to(
        "", CODE("\\ufeffdef f():\\r\\n  return 1") CODE("import inspect; inspect.getsource(f)")
                CODE("exit()") CODE("import sys; sys.stdin.read()") CODE("__builtins__.abs(-1)"));
    has("1.result", "def f():\n  return 1\n");
    has("3.result", "");
    has("4.result", "1");
}

Test(eval, a_value_outlasts_the_failure_of_its_html)
{
    json_t *replies = replies_to("", CODE("class L(list):\\n  def _repr_html_(s): 1 / 0\\nL([7])"));
    has("0.result", "[7]");
    mentions("0.stderr", "_repr_html_ failed: ZeroDivisionError");
}

Test(eval, text_that_is_too_large_is_refused_before_copies_of_it_pass_the_memory_limit)
{
    json_t *replies = replies_to("", CODE("x = 'a' * (1 << 20); [x] * 200") CODE("len(x)"));
    has("0.error.type", "TooLargeError");
    has("1.result", "1048576");
}

Test(eval, the_policy_is_untrusted_unless_another_is_named)
{
    write_file("data", "secret");
    json_t *replies = replies_to("", CODE("open('data').read()"));
    has("0.error.type", "FileNotFoundError");
    replies = replies_to("-p default -- /usr/bin/python3", CODE("open('data').read()"));
    has("0.result", "secret");
    refused("sbx eval -- absent-python", "cannot start the Python interpreter absent-python");
    refused("sbx eval 1+1", "from standard input");
    refused("sbx eval --report r", "does not take --report");
}

Test(eval, a_bad_request_fails_alone_with_its_cause)
{
    static const char *const cases[][2] = {
        {"{`code`\n", "line 2: it is not valid JSON"},
        {"[1]\n", "expected an object"},
        {"{}\n", "needs code"},
        {"{`code`: 1}\n", "code: expected a string"},
        {"{`return`: 1}\n", "none is waiting"},
        {WITH("`timout`: 1", "x = 2"), "did you mean \"timeout\""},
        {WITH("`timeout`: 11", "x = 2"), "more than the policy's 10s"},
        {WITH("`timeout`: -1", "x = 2"), "timeout: "},
        {WITH("`memory`: `1G`", "x = 2"), "more than the policy's 128M"},
        {WITH("`files`: {`../a`: ``}", "x = 2"), "files: \"../a\""},
        {WITH("`functions`: [`a b`]", "x = 2"), "Python names"},
        {WITH("`env`: {`A`: 1}", "x = 2"), "env: \"A\""},
    };
    size_t count = sizeof cases / sizeof *cases;
    const char *lines = "\xef\xbb\xbf{`code`: `x = 1`}\r\n";
    for (size_t i = 0; i < count; i++)
        lines = fmt("%s%s", lines, cases[i][0]);
    json_t *replies = replies_to("", fmt("%s\n{`code`: `x`}", lines));
    for (size_t i = 0; i < count; i++) {
        has(fmt("%zu.verdict", i + 1), "error");
        mentions(fmt("%zu.message", i + 1), cases[i][1]);
    }
    has(fmt("%zu.result", count + 1), "1");
}

Test(eval, what_is_too_large_or_cannot_be_serialised_fails_alone)
{
    write_requests(CODE("x = 1; 'a' * (17 << 20)") CODE("[0] * 1000001")
                       CODE("class B:\\n  def __repr__(s): raise OSError\\nB()")
                           CODE("a = []; a.append(a); a") CODE("float('nan')")
                               CODE("print('a' * 5000); x"));
    json_t *replies = numbered(succeeds(
        "{ head -c 17M /dev/zero; echo; cat $T/requests.jsonl; } | sbx eval --output-size 1K"));
    mentions("0.message", "longer than 16 MiB");
    has("1.error.type", "TooLargeError");
    has("2.error.type", "TooLargeError");
    has("3.error.type", "OSError");
    has("4.result_repr", "[[...]]");
    has("5.result_repr", "nan");
    has("6.result", "1");
    has("6.stdout_truncated", "true");
    cr_assert_eq(strlen(field(replies, "6.stdout")), 1024);
}

static void assert_limits_apply(const char *options)
{
    json_t *replies = replies_to(
        fmt(PATIENT "--output-size 1M --output-overflow stop %s", options),
        CODE("import os, time; x = 1") WITH("`timeout`: 0.05", "time.sleep(99)")
            WITH("`cpu_time`: `30ms`", "os.system('while :; do :; done')")
                CODE("while True: print('a' * 5000)")
                    WITH("`id`: 1", "time.sleep(99)") "{`cancel`: 1}\n" WITH("`memory`: `64M`", "x")
                        WITH("`memory`: `24M`", "len(b'a' * (40 << 20))") CODE("x"));
    has("1.verdict", "timeout");
    has("2.verdict", "cpu_time");
    has("3.verdict", "output_size");
    has("4.verdict", "cancelled");
    has("5.result", "1");
    has("5.restarted", "false");
    has("6.verdict", "memory");
    has("6.restarted", "true");
    has("7.error.type", "NameError");
}

Test(eval, a_limit_interrupts_the_code_and_keeps_the_state)
{
    assert_limits_apply("");
}

Test(eval, limits_apply_on_bwrap)
{
    need_program("bwrap");
    assert_limits_apply("--backend bwrap --waive drop_root");
}

Test(eval, limits_apply_on_landlock)
{
    need_landlock();
    assert_limits_apply("-p ci --backend landlock -- /usr/bin/python3");
}

Test(eval, limits_apply_in_a_session_whose_files_it_shares)
{
    succeeds("sbx session open s --overlay . --idle 1m; sbx session exec s -c 'echo made >file'");
    assert_limits_apply("--session s -- /usr/bin/python3");
    json_t *replies = numbered(succeeds(
        CONVERSE("--session s -- /usr/bin/python3") "trap 'sbx session close s --discard' EXIT\n"
                                                    "ask \"open('file').read()\"; sbx session stop "
                                                    "s; gone $(tree $pid); ask 2\n"
                                                    "exec 3>&-; wait $pid"));
    has("0.result", "made\n");
    has("1.result", "2");
    has("1.restarted", "true");
    refused("sbx eval --session s", "\"s\"");
}

Test(eval, code_that_ignores_the_interrupt_is_killed)
{
    json_t *replies = replies_to("", CODE("import signal; _ = signal.signal(2, signal.SIG_IGN)")
                                         WITH("`timeout`: 0.01", "while True: pass")
                                             CODE("b'a' * (300 << 20)") CODE("2"));
    has("1.verdict", "timeout");
    has("1.restarted", "true");
    has("2.verdict", "memory");
    has("2.restarted", "true");
    has("3.result", "2");
}

Test(eval, code_that_breaks_the_protocol_gets_an_honest_reply_and_the_next_request_works)
{
    static const char *const cases[][3] = {
        {"os._exit(0)", "exit", "exited with status 0"},
        {"os.kill(os.getpid(), 9)", "signal", ""},
        {"os.closerange(0, 99)", "exit", "exited with status 70"},
        {"while True: os.write(3, b'a' * 65536)", "error", "longer than 16 MiB"},
        {"while True: os.write(3, b'{}\\\\n')", "error", "does not belong to this request"},
        {"double.__closure__[1].cell_contents.offered.append('other')\\n"
         "double.__closure__[1].cell_contents.host_function('other')()",
         "error", "not offered"},
    };
    size_t count = sizeof cases / sizeof *cases;
    const char *lines = "";
    for (size_t i = 0; i < count; i++)
        lines = fmt("%s" WITH(DOUBLE, "import os; print('before')\\n%s"), lines, cases[i][0]);
    json_t *replies = replies_to(
        "", fmt("%s" CODE("import os; p = os.fork(); p and os.wait(); p > 0") CODE("2"), lines));
    for (size_t i = 0; i < count; i++) {
        has(fmt("%zu.verdict", i), cases[i][1]);
        mentions(fmt("%zu.message", i), cases[i][2]);
        has(fmt("%zu.stdout", i), "before\n");
        has(fmt("%zu.restarted", i), "true");
    }
    has(fmt("%zu.result", count), "true");
    has(fmt("%zu.result", count + 1), "2");
    has(fmt("%zu.restarted", count + 1), "false");
}

Test(eval, the_sandbox_is_stopped_between_requests_and_during_a_call)
{
    need_program("pgrep");
    json_t *replies = numbered(
        succeeds(CONVERSE("--grace 30s") "stopped() { for p in $(tree $pid | tail -2); do\n"
                                         "  until grep -q '^State:.[tT]' /proc/$p/status; do "
                                         "sleep .01; done; done; }\n"
                                         "ask \"import subprocess; p = subprocess.Popen(['sleep', "
                                         "'99'])\"; stopped\n"
                                         "kill -CONT $(tree $pid | tail -2); stopped\n"
                                         "ask 'f()' '\"functions\": [\"f\"]'; stopped; echo "
                                         "'{\"cancel\": true}' >&3; head -1 <&4\n"
                                         "echo '{\"return\": 1}' >&3; ask 'p.terminate(); "
                                         "p.wait()'; exec 3>&-; wait $pid"));
    has("2.verdict", "cancelled");
    has("3.result", "-15");
}

static void assert_no_sandbox_is_left(const char *action, int status)
{
    need_program("pgrep");
    prints(fmt("%sask \"import os; os.system('setsid sleep 999 &')\" >$T/reply\n"
               "all=$(tree $pid); test $(wc -w <<<$all) -ge 4\n"
               "%s; wait $pid || echo -n $?; gone $all; rm $T/in $T/out",
               CONVERSE("--timeout 1h"), action),
           status ? fmt("%d", status) : "");
}

Test(eval, end_of_input_a_signal_or_a_death_leaves_no_sandbox)
{
    assert_no_sandbox_is_left("exec 3>&-", 0);
    assert_no_sandbox_is_left("kill $pid", 143);
    assert_no_sandbox_is_left("kill -9 $pid", 137);
    assert_no_sandbox_is_left("send 'while True: pass'; exec 3>&- 4<&-", 141);
}

Test(eval, a_file_that_is_left_open_is_flushed_at_the_end_of_the_input)
{
    replies_to(PATIENT "-p default -- /usr/bin/python3",
               CODE("f = open('kept', 'w'); f.write('work')\\ndef g(): pass"));
    holds("kept", "work");
}

static void need_module(const char *name)
{
    if (sh(fmt("test -d /usr/lib/python3/dist-packages/%s", name)).status != 0)
        skip(fmt("python3-%s is not installed", name));
}

Test(eval, numpy_gives_a_value_and_matplotlib_gives_a_png)
{
    need_module("matplotlib");
    json_t *replies = replies_to(
        "--timeout 5m --cpu-time 5m",
        CODE("import numpy as np; a = np.arange(4); {'sum': a.sum(), 'twice': a * 2}")
            CODE("import matplotlib.pyplot as plt; plt.plot(a); plt.show(); plt.plot(-a)")
                CODE("np.array(['2020-01-01'], 'datetime64[ns]')"));
    mentions("2.result_repr", "2020-01-01");
    has("0.result", "{\"sum\":6,\"twice\":[0,2,4,6]}");
    has("1.stderr", "");
    const json_t *outputs = json_object_get(json_object_get(replies, "1"), "outputs");
    cr_assert_eq(json_array_size(outputs), 2);
    for (size_t i = 0; i < 2; i++) {
        cr_assert_str_eq(field(json_array_get(outputs, i), "mime"), "image/png");
        write_file("plot", field(json_array_get(outputs, i), "base64"));
        prints("base64 -d plot | head -c 4 | tail -c 3", "PNG");
    }
    has("2.outputs", "[]");
}

Test(slow_eval, type_check_runs_mypy_first)
{
    need_module("mypy");
    json_t *replies =
        replies_to("--timeout 5m --cpu-time 5m",
                   CODE("x = 1") WITH("`type_check`: true, `inputs`: {`n`: 2}", "x = 5\\nn + 'a'")
                       WITH("`type_check`: true, `inputs`: {`n`: 2}", "y: int = x + n\\ny"));
    has("1.error.type", "TypeCheckError");
    has("1.error.line", "2");
    mentions("1.error.message", "Unsupported operand");
    has("2.result", "3");
}

Test(eval, the_state_outlasts_odd_exceptions_and_changes_to_standard_output)
{
    json_t *replies = replies_to(
        "", CODE("x = 7\\nclass E(Exception):\\n def __getattr__(self, name): return {}[name]\\n"
                 "raise E('odd')")
                CODE("import os; os.set_blocking(1, False); os.write(1, bytes(1 << 17))")
                    CODE("import sys; del sys.stdout") CODE("x"));
    has("0.error.message", "odd");
    has("1.verdict", "ok");
    has("2.verdict", "ok");
    has("3.result", "7");
}

Test(eval, an_input_that_is_too_deep_for_python_fails_alone)
{
    json_t *replies =
        replies_to("", fmt(CODE("x = 7") WITH("`inputs`: {`y`: %s}", "1") CODE("x"),
                           succeeds("printf '[%.0s' {1..2000}; printf ']%.0s' {1..2000}")));
    has("1.restarted", "false");
    has("2.result", "7");
}
