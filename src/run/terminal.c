/* The caller's terminal; see terminal.h. */
#include "run/terminal.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "run/open_host_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct terminal terminal_none(void)
{
    return (struct terminal){.fd = -1, .input = pump_make(-1, -1), .output = pump_make(-1, -1)};
}

static bool is_controlling(int fd)
{
    return tcgetsid(fd) == getsid(0);
}

/* A terminal that is not sbx's controlling one has no job control to respect. */
bool terminal_is_foreground(int fd)
{
    return !is_controlling(fd) || tcgetpgrp(fd) == getpgrp();
}

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

bool terminal_open(struct terminal *terminal, const int candidates[3], int standard_output,
                   bool inside[3], struct spec_options *options, struct error *error)
{
    int first = -1;
    *terminal = terminal_none();
    for (int number = 0; number < 3; number++) {
        int fd = candidates[number];
        if (fd < 0 || !isatty(fd))
            continue;
        first = first < 0 ? fd : first;
        inside[number] = hostfile_same(fd, first) || (is_controlling(fd) && is_controlling(first));
    }
    if (first < 0)
        return true;

    /* A new open file description can be read-write and non-blocking, unlike the caller's. */
    if (is_controlling(first))
        terminal->fd = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (terminal->fd < 0)
        terminal->fd = fcntl(first, F_DUPFD_CLOEXEC, 0);
    if (terminal->fd < 0 || tcgetattr(terminal->fd, &options->modes) < 0 ||
        ioctl(terminal->fd, TIOCGWINSZ, &options->window) < 0)
        return fail_errno(error, "cannot read the terminal's settings");
    terminal->is_input = inside[STDIN_FILENO];
    terminal->is_output = inside[STDOUT_FILENO];
    terminal->wanted = terminal->is_input && !is_pipe(standard_output);
    options->has_terminal = true;
    options->foreground = terminal->wanted && terminal_is_foreground(terminal->fd);
    return true;
}

bool terminal_attach(struct terminal *terminal, int master)
{
    terminal->output.from = terminal->input.to = master;
    terminal->output.to = terminal->fd;
    terminal->output.strip_returns = true;
    terminal->input.from = fcntl(terminal->fd, F_DUPFD_CLOEXEC, 0);
    terminal_take(terminal);
    return terminal->input.from >= 0 && io_set_nonblocking(master);
}

bool terminal_take(struct terminal *terminal)
{
    if (terminal->taken || !terminal->wanted || terminal->output.from < 0 ||
        !terminal_is_foreground(terminal->fd) || tcgetattr(terminal->fd, &terminal->saved) < 0)
        return terminal->taken;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    /* The rest of a pipeline still prints to it. */
    if (!terminal->is_output)
        raw.c_oflag = terminal->saved.c_oflag;
    terminal->taken = tcsetattr(terminal->fd, TCSANOW, &raw) == 0;
    terminal->output.strip_returns = !terminal->taken || !terminal->is_output;
    terminal_resize(terminal);
    return terminal->taken;
}

bool terminal_sends_signals(const struct terminal *terminal)
{
    return terminal->fd >= 0 && !terminal->taken && is_controlling(terminal->fd) &&
           terminal_is_foreground(terminal->fd);
}

void terminal_flush(struct arena *arena, struct terminal *terminal)
{
    enum {
        MAX_STEPS = 200
    }; /* another of the command's processes may go on writing */
    for (int i = 0; i < MAX_STEPS; i++) {
        struct pollfd wanted = pump_wants(&terminal->output);
        /* A short silence shows that the command has no more, but a screen may just be slow. */
        nanos timeout = wanted.events == POLLOUT ? SECOND : 20 * MILLISECOND;
        if (!system_poll(&wanted, 1, timeout) || !wanted.revents)
            return;
        pump_step(arena, &terminal->output, false);
    }
}

void terminal_restore(struct terminal *terminal)
{
    if (terminal->taken)
        tcsetattr(terminal->fd, TCSANOW, &terminal->saved); /* fails only after a hangup */
    terminal->taken = false;
    terminal->output.strip_returns = true;
}

void terminal_resize(const struct terminal *terminal)
{
    struct winsize window;
    if (terminal->output.from >= 0 && ioctl(terminal->fd, TIOCGWINSZ, &window) == 0)
        ioctl(terminal->output.from, TIOCSWINSZ, &window);
}

struct pollfd terminal_wants_input(const struct terminal *terminal)
{
    bool polls_input =
        terminal->taken || (terminal->is_input && !terminal->contested && !terminal->wanted);
    return polls_input && terminal->output.from >= 0 ? pump_wants(&terminal->input)
                                                     : (struct pollfd){.fd = -1};
}

bool terminal_step_input(struct arena *arena, struct terminal *terminal)
{
    struct pump *input = &terminal->input;
    if (!terminal->taken) {
        /* A pager or a password prompt changes these; otherwise the line is for the command. */
        struct termios modes;
        terminal->wanted = terminal_is_foreground(terminal->fd) &&
                           tcgetattr(terminal->fd, &modes) == 0 && (modes.c_lflag & ICANON) &&
                           (modes.c_lflag & ECHO);
        terminal->contested = !terminal->wanted;
        return terminal_take(terminal);
    }
    bool reading = input->start == input->end;
    pump_step(arena, input, false);
    if (reading && input->start < input->end) {
        terminal->typed_suspend |=
            memchr(input->bytes, terminal->saved.c_cc[VSUSP], input->end) != NULL;
        terminal->typed_interrupt =
            memchr(input->bytes, terminal->saved.c_cc[VINTR], input->end) != NULL;
    }
    return false;
}

void terminal_close(struct terminal *terminal)
{
    terminal_restore(terminal);
    io_close(&terminal->input.from);
    io_close(&terminal->output.from);
    io_close(&terminal->fd);
}
