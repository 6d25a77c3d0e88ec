/* A real pseudo-terminal that a test types at and reads from, as a person at a keyboard would. */
#pragma once

#include <stddef.h>
#include <sys/types.h>
#include <termios.h>

struct console {
    int master;
    int slave;
    pid_t shell;
    struct termios at_start;
    size_t length;
    size_t seen; /* how much of the screen earlier waits have used up */
    char screen[1 << 16];
};

/* Runs a bash script as the leader of a session on a new terminal of 24 rows and 80 columns. */
void console_open(struct console *console, const char *script);
void console_type(struct console *console, const char *keys);
void console_resize(struct console *console, unsigned short rows, unsigned short columns);

/* Waits for `text` to appear after whatever the last wait found. */
void console_await(struct console *console, const char *text);

/* Asserts that the terminal's modes are those it began with. */
void console_assert_restored(const struct console *console);

/* Waits for the script to end, and returns its status as a shell would report it. */
int console_finish(struct console *console);
