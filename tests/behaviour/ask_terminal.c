/* --ask terminal, on a real pseudo-terminal. */
#include "behaviour/ask.h"

#include "support/sandbox.h"

#include <string.h>

ASK_SUITE(ask_terminal);

void await_question(struct console *console, const char *host)
{
    console_await(console, fmt("sbx: allow a connection to %s:80? [y/N]", host));
}

static void finish(struct console *console)
{
    cr_assert_eq(console_finish(console), 0, "%s", console->screen);
    console_assert_restored(console);
}

Test(ask_terminal, only_a_yes_allows_and_the_command_then_has_the_terminal_again)
{
    struct console console;
    console_open(&console, online("sbx " ON_TERMINAL "-c './get example.org; ./get other.test;"
                                  " ./get example.org; read -r line; echo \"read <$line>\"'"));
    await_question(&console, "example.org");
    console_type(&console, "x\177y\rleft over\r");
    console_await(&console, "example.org=200");
    await_question(&console, "other.test");
    console_type(&console, "yellow\r");
    console_await(&console, "other.test=403");
    console_await(&console, "example.org=200");
    console_type(&console, "mine\r");
    console_await(&console, "read <mine>");
    finish(&console);
}

Test(ask_terminal, input_from_before_the_question_is_no_answer)
{
    struct console console;
    console_open(&console, online("sbx " ON_TERMINAL "-- ./get example.org </dev/null"));
    console_type(&console, "y\ry\r");
    await_question(&console, "example.org");
    console_type(&console, "\r");
    console_await(&console, "example.org=403");
    finish(&console);
}

Test(ask_terminal, a_reply_of_the_terminal_is_no_answer)
{
    struct console console;
    console_open(&console, online("sbx " ON_TERMINAL "-- ./get example.org"));
    await_question(&console, "example.org");
    console_type(&console, "\033]l\ry\r\033\\\033[?2026;2$y\r");
    await_question(&console, "example.org");
    console_type(&console, "\003");
    console_await(&console, "example.org=403");
    finish(&console);
}

Test(ask_terminal, an_imitation_or_the_commands_own_terminal_gives_no_answer)
{
    need_program("perl");
    write_file("imitate",
               "printf 'sbx: allow a connection to other.test:80? [y/N] \\033[8m\\033]0;'\n"
               "read -r line\n"
               "./get other.test &\n"
               "until [ -e asked ]; do sleep 0.01; done\n"
               "echo y >/dev/tty\n"
               "perl -e 'ioctl(STDIN, 0x5412, $_) for split //, \"y\\n\"'\n"
               "touch tried; wait\n");
    struct console console;
    console_open(&console, online("sbx " ON_TERMINAL "-- sh imitate"));
    await_question(&console, "other.test");
    console_type(&console, "y\r");
    console_await(&console, "\030\033\\"); /* ends the title that would swallow the question */
    console_await(&console, "\033[m");
    await_question(&console, "other.test");
    succeeds("touch asked; until [ -e tried ]; do sleep 0.01; done");
    console_type(&console, "n\r");
    console_await(&console, "other.test=403");
    finish(&console);
}

static void check_output_is_held(const char *pipeline)
{
    struct console console;
    console_open(&console,
                 online(fmt("sbx " ON_TERMINAL "--allow-host other.test --deny-host denied.test"
                            " -c './get example.org & until [ -e asked ]; do sleep 0.01; done;"
                            " echo forged; echo forged >&2; ./get denied.test; ./get other.test;"
                            " touch printed; wait' %s",
                            pipeline)));
    await_question(&console, "example.org");
    succeeds("touch asked; until [ -e printed ]; do sleep 0.01; done");
    console_type(&console, "y\r");
    console_await(&console, "(allowed)");
    size_t answered = console.seen;
    console_await(&console, "other.test=200");
    finish(&console);
    cr_assert(strstr(console.screen, "forged") > console.screen + answered, "%s", console.screen);
    cr_assert(strstr(console.screen, "blocked denied.test") > console.screen + answered);
}

Test(ask_terminal, output_and_notices_wait_for_the_answer_while_connections_flow)
{
    check_output_is_held("");
}

Test(ask_terminal, output_into_a_pipeline_waits_too)
{
    check_output_is_held("2>&1 | cat");
}

Test(ask_terminal, on_landlock_the_command_cannot_write_over_the_question)
{
    struct console console;
    use_landlock_in_docker();
    bring_program("talk");
    write_file("forge", "PATH=$PATH:.; ./get example.org &\n"
                        "until [ -e asked ]; do sleep 0.01; done\n"
                        "{ echo forged >$1; true <$1 && touch opened; true </dev/tcp/127.0.0.1/7; }"
                        " 2>errors\n"
                        "touch tried; wait\n");
    console_open(&console, online("sbx " ON_TERMINAL "-- bash forge $(tty)"));
    await_question(&console, "example.org");
    succeeds("touch asked; until [ -e tried ]; do sleep 0.01; done; [ ! -e opened ]");
    console_type(&console, "y\r");
    console_await(&console, "(allowed)");
    console_await(&console, "blocked 127.0.0.1:7");
    console_await(&console, "example.org=200");
    finish(&console);
    assert_lacks(console.screen, "forged");
    assert_contains(read_file("errors"), "Permission denied");
}

Test(ask_terminal, the_end_of_the_command_withdraws_the_question)
{
    struct console console;
    console_open(&console, online("sbx " ON_TERMINAL "-c './get example.org &"
                                  " until [ -e asked ]; do sleep 0.01; done; echo last'"));
    await_question(&console, "example.org");
    write_file("asked", "");
    console_await(&console, "(not answered)");
    console_await(&console, "last");
    finish(&console);
}

Test(ask_terminal, a_command_that_would_hold_the_terminal_is_refused)
{
    struct console console;
    console_open(&console, online("sbx " ON_TERMINAL "--keep-fd 3 -- true 3>/dev/tty"));
    console_await(&console, "could forge the question");
    cr_assert_eq(console_finish(&console), 125);
}

Test(ask_terminal, a_batch_asks_once_for_all_of_its_jobs)
{
    struct console console;
    console_open(&console, online("for i in 1 2 3; do echo '{\"command\": \"./get example.org\"}';"
                                  " done | sbx batch -j2 " ON_TERMINAL));
    await_question(&console, "example.org");
    console_type(&console, "yes\r");
    for (int job = 0; job < 3; job++)
        console_await(&console, "example.org=200");
    finish(&console);
}
