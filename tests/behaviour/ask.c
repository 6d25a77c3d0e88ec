/* --ask PROGRAM, in runs and batches. */
#include "behaviour/ask.h"

ASK_SUITE(ask);
ASK_SUITE(slow_ask);

static void write_answer(const char *script)
{
    write_file("../outside/answer",
               fmt("#!/bin/sh\necho \"$*\" >>\"$OUTSIDE/asked\"\n%s\n", script));
}

void ask_enter(void)
{
    internet_enter();
    write_file("get", "#!/bin/sh\n"
                      "status=$(printf 'GET http://%s/ HTTP/1.1\\r\\n\\r\\n' \"$1\" | talk |"
                      " sed -n '1s/^[^ ]* \\([0-9]*\\).*/\\1/p')\n"
                      "echo \"$1=$status\"\n");
    write_file("direct", "#!/bin/bash\n"
                         "{ printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3; sed -n '/^[0-9]/{p;q}' <&3; }"
                         " 3<>/dev/tcp/$1/80 | grep . || echo unreachable\n");
    write_file("../outside/asked", "");
    write_answer("case $1 in *example.org | local*) ;; *) exit 1 ;; esac");
    succeeds("chmod +x get direct ../outside/answer");
}

static void was_asked(const char *questions)
{
    cr_assert_str_eq(read_file("../outside/asked"), questions);
}

Test(ask, the_programs_status_decides_and_each_target_is_asked_about_once)
{
    prints(online("sbx " BY_PROGRAM "--report ../report -c 'for h in example.org other.test"
                  " Example.ORG. other.test example.org:8000; do ./get $h; done'"),
           "example.org=200\nother.test=403\nExample.ORG.=200\nother.test=403\n"
           "example.org:8000=200\n");
    was_asked("example.org 80\nother.test 80\nexample.org 8000\n");
    assert_contains(field(parse_json(read_file("../report")), "blocked"), "\"other.test:80\"");
    assert_lacks(read_file("../report"), "example.org");
}

Test(ask, the_proxy_is_implied_in_a_run_a_batch_and_a_session)
{
    write_file("../jobs", "{\"command\": \"./get example.org\"}\n");
    prints(online("ask='--ask ../outside/answer'; sbx $ask -- ./get example.org\n"
                  "sbx batch $ask ../jobs | grep -o example.org=200\n"
                  "sbx session open s --idle 1m $ask; trap 'sbx session close s' EXIT\n"
                  "sbx session stop s; sbx session exec s -- ./get example.org"),
           "example.org=200\nexample.org=200\nexample.org=200\n");
}

Test(ask, a_client_that_ignores_the_proxy_is_held_too)
{
    write_answer("test $1 != other.test");
    prints(online("sbx " BY_PROGRAM "-c 'for h in example.org other.test 203.0.113.2; do"
                  " ./direct $h; done'"),
           "203.0.113.1\nunreachable\n203.0.113.2\n");
    was_asked("example.org 80\nother.test 80\n203.0.113.2 80\n");
}

Test(ask, the_landlock_back_end_asks_too)
{
    need_landlock();
    prints(online("sbx -p ci --backend landlock " BY_PROGRAM
                  "-c './get example.org; ./get other.test'"),
           "example.org=200\nother.test=403\n");
}

Test(ask, what_a_rule_decides_is_not_asked_about)
{
    prints(online("sbx " BY_PROGRAM "--allow-host other.test --deny-host example.org"
                  " -c './get other.test; ./get example.org'"),
           "other.test=200\nexample.org=403\n");
    was_asked("");
}

Test(ask, a_yes_never_opens_a_local_address)
{
    write_answer("");
    prints(online("sbx " BY_PROGRAM "-c 'for h in 127.0.0.1 10.0.0.1 localhost local.test"
                  " private.test 203.0.113.4; do ./get $h; done'"),
           "127.0.0.1=403\n10.0.0.1=403\nlocalhost=403\nlocal.test=403\nprivate.test=403\n"
           "203.0.113.4=200\n");
    was_asked("local.test 80\nprivate.test 80\n203.0.113.4 80\n");
}

Test(ask, a_name_that_could_be_an_option_or_is_malformed_never_reaches_the_program)
{
    prints(online("sbx " BY_PROGRAM "-c './get --help.example.org; ./get \"a;b.example.org\"'"),
           "--help.example.org=403\na;b.example.org=400\n");
    was_asked("");
}

Test(ask, a_name_is_looked_up_only_after_the_yes)
{
    write_answer("echo '203.0.113.4 late.test' >>\"$T/hosts\"");
    prints(online("sbx " BY_PROGRAM "-- ./get late.test"), "late.test=200\n");
}

Test(ask, other_connections_flow_while_several_wait_for_one_answer)
{
    write_answer("until [ -e \"$T/project/flowed\" ]; do sleep 0.01; done");
    prints(online("sbx " BY_PROGRAM "--allow-host other.test -c 'for i in 1 2 3; do"
                  " ./get example.org & done; until [ -e open ]; do sleep 0.01; done;"
                  " ./get other.test; touch flowed; wait' &\n"
                  "await example.org ../outside/asked; touch open; wait $!"),
           "other.test=200\nexample.org=200\nexample.org=200\nexample.org=200\n");
    was_asked("example.org 80\n");
}

Test(ask, questions_are_capped)
{
    struct result result = sh(online(
        "for i in $(seq 64); do printf 'GET http://h%s.test/ HTTP/1.1\\r\\n\\r\\n' $i >r$i; done\n"
        "sbx " BY_PROGRAM "-c 'for r in r*; do talk <$r >/dev/null; done; ./get example.org'\n"
        "wc -l <../outside/asked"));
    cr_assert_str_eq(result.out, "example.org=403\n64\n", "%s", result.err);
    assert_contains(result.err, "past the limit of 64 questions");
}

Test(ask, the_end_of_the_run_ends_the_program)
{
    write_answer("echo $$ >\"$T/project/pid\"; exec sleep 600");
    denied_with(online("sbx " BY_PROGRAM "-c './get example.org &"
                       " until [ -s pid ]; do sleep 0.01; done'; kill -0 $(cat pid)"),
                "No such process");
}

Test(ask, the_program_never_comes_from_a_writable_directory)
{
    need_namespaces();
    succeeds("cp ../outside/answer mine; ln -s ../outside/answer link;"
             " ln -s \"$PWD/mine\" ../outside/link");
    const char *const paths[] = {"./mine", "./link", "../outside/link",
                                 "../outside/answer --write ../outside"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        refused(fmt("sbx --network proxy --ask %s -- touch ran", paths[i]), "writable directory");
    refused("PATH=$PWD:$PATH sbx --network proxy --ask mine -- touch ran", "no program \"mine\"");
    is_false("test -e ran");
    succeeds("PATH=$OUTSIDE:$PATH sbx --network proxy --ask answer -- true");
}

Test(ask, the_program_finds_no_tool_or_module_of_the_commands)
{
    write_answer("echo \"$PWD $PATH\" >\"$OUTSIDE/where\"; echo noise; ! read -r line");
    prints(
        online("echo input | PATH=$PWD/bin:.:$PATH sbx " BY_PROGRAM "-c './get example.org; cat'"),
        "example.org=200\ninput\n");
    cr_assert_eq(read_file("../outside/where")[1], ' ');
    assert_lacks(read_file("../outside/where"), "project");
    assert_lacks(read_file("../outside/where"), ".:");
}

Test(ask, bad_uses_are_refused)
{
    need_namespaces();
    refused("sbx --network loopback --ask ../outside/answer -- true", "add --network proxy");
    refused("sbx -p judge --ask ../outside/answer -- true", "network is none");
    refused("sbx --network proxy --ask ../outside/missing -- true", NO_SUCH_FILE);
    refused("sbx --network proxy --ask ../outside -- true", "not a regular file");
    refused("setsid -w sbx " ON_TERMINAL "-- true", "no terminal");
    refused("setsid -w sbx batch " ON_TERMINAL, "no terminal");
    write_file("../policy.ini", "[network]\nask = terminal\n");
    refused("sbx -p ../policy.ini -- true", "ask");
}

Test(ask, each_job_of_a_batch_that_has_a_proxy_is_asked_for)
{
    write_file("../jobs", "{\"command\": \"./get example.org; ./get other.test\"}\n"
                          "{\"command\": \"echo offline\", \"network\": \"none\"}\n");
    const char *reports = succeeds(online("sbx batch " BY_PROGRAM "../jobs"));
    assert_contains(reports, "example.org=200\\nother.test=403\\n");
    assert_contains(reports, "offline\\n");
}

Test(slow_ask, no_answer_within_a_minute_is_a_refusal, .timeout = 200)
{
    write_answer("exec sleep 600");
    struct console console;
    console_open(&console, online("sbx " BY_PROGRAM "-c './get example.org; ./get example.org' &\n"
                                  "for i in 1 2; do sleep 20; echo waited; done; wait $!"));
    console_await(&console, "waited");
    console_await(&console, "waited");
    console_await(&console, "no answer about example.org:80 came within a minute");
    console_await(&console, "example.org=403");
    console_await(&console, "example.org=403");
    cr_assert_eq(console_finish(&console), 0);
    was_asked("example.org 80\n");
}
