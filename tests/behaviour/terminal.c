/* A command on a real terminal. What a test waits for is spelt so that the echo of its own typing
 * cannot match. */
#include "support/console.h"
#include "support/sandbox.h"

#include "base/arena.h"

#include <string.h>
#include <unistd.h>

SANDBOX_SUITE(terminal);

/* A job that says when it runs, and then answers each line. */
#define ANSWERER "sh -c 'echo up$((1+1)); exec sed -u s/^/got:/'"

static void enter(struct console *console, const char *keys, const char *answer)
{
    console_type(console, keys);
    console_await(console, answer);
}

/* Suspends, resumes and interrupts a job of the interactive shell that shows `prompt`. */
static void control_a_job(const char *shell, const char *prompt, const char *job)
{
    struct console console;
    console_open(&console, shell);
    console_await(&console, prompt);
    enter(&console, fmt("%s\r", job), "up2");
    enter(&console, "one\r", "got:one");
    enter(&console, "\032", "Stopped");
    console_await(&console, prompt);
    enter(&console, "echo shell$((1+2))\r", "shell3");
    console_await(&console, prompt);
    enter(&console, "fg\r", "s/^/got:/");
    enter(&console, "two\n", "got:two");
    enter(&console, "\003", prompt);
    enter(&console, "echo status=$?\r", "status=130");
    console_await(&console, prompt);
    console_type(&console, "exit 7\r");
    cr_assert_eq(console_finish(&console), 7, "%s", console.screen);
    assert_lacks(console.screen, "no job control");
    console_assert_restored(&console);
}

Test(terminal, an_interactive_shell_inside_has_job_control)
{
    control_a_job("sbx -e 'PS1=inside> ' -- bash --norc -i", "inside> ", ANSWERER);
}

Test(terminal, sbx_is_a_job_of_the_callers_shell)
{
    control_a_job("PS1='outside> ' bash --norc -i", "outside> ", "sbx -- " ANSWERER);
}

Test(terminal, the_command_has_a_private_one)
{
    struct console console;
    console_open(&console, "stat -Lc %d /dev/stdin >outer; sbx -c 'test -t 0 && test -t 1 &&"
                           " test -t 2 && tty && echo hello >/dev/tty && echo again >/dev/stdout &&"
                           " stat -Lc %d /dev/stdin >inner'");
    cr_assert_eq(console_finish(&console), 0, "%s", console.screen);
    assert_contains(console.screen, "hello\r\nagain\r\n");
    cr_assert_str_neq(read_file("inner"), read_file("outer"));
}

Test(terminal, its_size_follows_the_callers)
{
    struct console console;
    console_open(&console, "sbx -c 'trap \"stty size; exit\" WINCH; stty size;"
                           " while :; do sleep 0.02; done'");
    console_await(&console, "24 80");
    console_resize(&console, 50, 132);
    console_await(&console, "50 132");
    cr_assert_eq(console_finish(&console), 0);
}

Test(terminal, it_is_restored_on_every_exit)
{
    const struct {
        const char *script;
        int status;
    } ends[] = {
        {"sbx -- stty raw -echo", 0},
        {"sbx -c 'stty raw; kill -KILL $$'", 137},
        {"sbx -t 200ms -c 'stty raw; sleep 600'", 124},
        {"sbx -- no-such-command", 127},
        {"sbx -C /proc/nowhere -- true", 125},
        {"sbx -c 'stty raw; touch ready; sleep 600' </dev/tty &" UNTIL_READY "kill $!; wait $!",
         143},
    };
    for (size_t i = 0; i < COUNT(ends); i++) {
        struct console console;
        console_open(&console, ends[i].script);
        cr_assert_eq(console_finish(&console), ends[i].status, "%s\n%s", ends[i].script,
                     console.screen);
        console_assert_restored(&console);
    }
}

Test(terminal, redirected_streams_stay_separate)
{
    struct console console;
    console_open(&console, "sbx -c 'echo filed; echo shown1 >&2; test ! -t 1' >out &&"
                           " sbx -c 'echo shown2; echo filed >&2; test ! -t 2' 2>err &&"
                           " echo shown3 | sbx -c 'test ! -t 0 && test -t 1 && cat'");
    cr_assert_eq(console_finish(&console), 0, "%s", console.screen);
    cr_assert_str_eq(console.screen, "shown1\r\nshown2\r\nshown3\r\n");
    holds("out err", "filed\nfiled\n");
}

Test(terminal, all_output_arrives_before_sbx_ends)
{
    struct console console;
    console_open(&console, "sbx -- seq 5000; echo end");
    cr_assert_eq(console_finish(&console), 0);
    assert_contains(console.screen, "4999\r\n5000\r\nend\r\n");
}

Test(terminal, ctrl_d_ends_the_input)
{
    struct console console;
    console_open(&console, "sbx -- " ANSWERER);
    console_await(&console, "up2");
    enter(&console, "one\r\004", "got:one");
    cr_assert_eq(console_finish(&console), 0);
}

Test(terminal, ctrl_c_works_with_input_redirected)
{
    struct console console;
    console_open(&console, "trap : INT; sbx -c 'echo up; exec sleep 100' </dev/null");
    console_await(&console, "up");
    console_type(&console, "\003");
    cr_assert_eq(console_finish(&console), 130);
    console_assert_restored(&console);
}

Test(terminal, a_background_job_runs_to_its_end)
{
    struct console console;
    console_open(&console, "set -m; sbx -- echo hello & wait $!");
    cr_assert_eq(console_finish(&console), 0, "%s", console.screen);
    assert_contains(console.screen, "hello");
}

Test(terminal, a_pager_works)
{
    need_program("less");
    struct console console;
    console_open(&console, "seq -f line%g 500 | sbx -- less");
    console_await(&console, "line23");
    enter(&console, "G", "line500");
    console_type(&console, "q");
    cr_assert_eq(console_finish(&console), 0);
    console_assert_restored(&console);
}

/* Whether the caller's shell finds a line of input after `command`, though nobody typed one. */
static bool types_for_the_caller(const char *command)
{
    struct console console;
    console_open(&console,
                 fmt("%s || exit; echo over; read -r line; echo \"read:$line\"", command));
    console_await(&console, "over");
    console_type(&console, "honest\r");
    cr_assert_eq(console_finish(&console), 0);
    return !strstr(console.screen, "read:honest");
}

Test(terminal, the_command_cannot_type_into_the_callers)
{
    bring_program("try_call");
    if (!types_for_the_caller("./try_call type"))
        skip("this kernel has TIOCSTI turned off");
    cr_assert(!types_for_the_caller("sbx -- ./try_call type"));
    cr_assert(!types_for_the_caller("sbx -- ./try_call type_high"));
    cr_assert(!types_for_the_caller("sbx --seccomp none -- ./try_call type"));
    cr_assert(!types_for_the_caller("sbx --seccomp none -- ./try_call type >/dev/null 2>&1"));
}

Test(terminal, ctrl_c_in_a_pipeline_leaves_the_command_time_to_clean_up)
{
    struct console console;
    console_open(&console, "trap : INT; sbx --grace 0 -c 'trap \"sleep 0.2; exit 7\" INT; echo up;"
                           " while :; do sleep 0.01; done' </dev/null");
    console_await(&console, "up");
    console_type(&console, "\003");
    cr_assert_eq(console_finish(&console), 7);
}

Test(terminal, what_a_command_prints_before_it_stops_comes_before_the_prompt)
{
    struct console console;
    console_open(&console, "set -m; sbx -c 'seq 3000; kill -TSTP $$' || echo stopped; fg");
    usleep(300000); /* a slow screen */
    cr_assert_eq(console_finish(&console), 0, "%s", console.screen);
    assert_contains(console.screen, "stopped");
    assert_lacks(strstr(console.screen, "stopped"), "2999");
}
