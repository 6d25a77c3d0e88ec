/* A real pseudo-terminal for tests; see console.h. Runs in a test's process, whose end hangs the
 * terminal up. */
#include "support/console.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "support/harness.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 30
};

static _Noreturn void exec_on_terminal(int slave, const char *script)
{
    sigset_t none;
    sigemptyset(&none);
    for (int signo = 1; signo < NSIG; signo++)
        signal(signo, SIG_DFL);
    if (sigprocmask(SIG_SETMASK, &none, NULL) == 0 && setsid() >= 0 &&
        ioctl(slave, TIOCSCTTY, 0) == 0 && dup2(slave, 0) == 0 && dup2(slave, 1) == 1 &&
        dup2(slave, 2) == 2 && io_close_others(NULL, 0))
        execlp("bash", "bash", "-c", fmt("%s\nexit", stop_on_error(script)), NULL);
    _exit(EXIT_FAILURE);
}

void console_open(struct console *console, const char *script)
{
    *console = (struct console){.master = posix_openpt(O_RDWR | O_NOCTTY)};
    cr_assert(console->master >= 0 && !grantpt(console->master) && !unlockpt(console->master));
    console->slave = open(ptsname(console->master), O_RDWR | O_NOCTTY);
    cr_assert(console->slave >= 0 && tcgetattr(console->slave, &console->at_start) == 0);
    console_resize(console, 24, 80);
    console->shell = fork();
    cr_assert(console->shell >= 0);
    if (console->shell == 0)
        exec_on_terminal(console->slave, script);
}

void console_type(struct console *console, const char *keys)
{
    cr_assert(io_write_all(console->master, keys, strlen(keys)));
}

void console_resize(struct console *console, unsigned short rows, unsigned short columns)
{
    struct winsize size = {.ws_row = rows, .ws_col = columns};
    cr_assert_eq(ioctl(console->master, TIOCSWINSZ, &size), 0);
}

static bool read_screen(struct console *console)
{
    struct pollfd readable = {.fd = console->master, .events = POLLIN};
    cr_assert(system_poll(&readable, 1, 10 * MILLISECOND));
    if (!readable.revents)
        return false;
    size_t room = sizeof console->screen - 1 - console->length;
    cr_assert(room > 0, "the screen is full:\n%.4000s", console->screen);
    ssize_t got = read(console->master, console->screen + console->length, room);
    console->length += got > 0 ? (size_t)got : 0;
    return got > 0;
}

static nanos deadline(void)
{
    return clock_now() + (nanos)(PATIENCE_SECONDS * slowdown()) * SECOND;
}

void console_await(struct console *console, const char *text)
{
    for (nanos end = deadline(); clock_now() < end; read_screen(console)) {
        const char *found = memmem(console->screen + console->seen, console->length - console->seen,
                                   text, strlen(text));
        if (found) {
            console->seen = (size_t)(found - console->screen) + strlen(text);
            return;
        }
    }
    cr_assert_fail("\"%s\" never appeared after byte %zu of:\n%.4000s", text, console->seen,
                   console->screen);
}

void console_assert_restored(const struct console *console)
{
    const struct termios *before = &console->at_start;
    struct termios now;
    cr_assert_eq(tcgetattr(console->slave, &now), 0);
    cr_assert(now.c_iflag == before->c_iflag && now.c_oflag == before->c_oflag &&
                  now.c_lflag == before->c_lflag && now.c_cflag == before->c_cflag &&
                  memcmp(now.c_cc, before->c_cc, sizeof now.c_cc) == 0,
              "the terminal's modes changed:\n%.4000s", console->screen);
    cr_assert_eq(fcntl(console->slave, F_GETFL) & O_NONBLOCK, 0, "left non-blocking");
}

int console_finish(struct console *console)
{
    int status = 0;
    for (nanos end = deadline(); waitpid(console->shell, &status, WNOHANG) != console->shell;) {
        cr_assert(clock_now() < end, "the script never ended:\n%.4000s", console->screen);
        read_screen(console);
    }
    while (read_screen(console))
        continue;
    assert_lacks(console->screen, "Sanitizer");
    assert_lacks(console->screen, "runtime error:");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
