/* Asks a question on the caller's terminal; see ask.h. The command has written to that terminal, so
 * neither the state of the screen nor the input that is on its way can be trusted. */
#include "run/ask.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "run/terminal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The question appears only after this long without input. That discards keys that were meant for
 * the command, and the terminal's replies to the command's escape sequences. */
#define QUIET_TIME (400 * MILLISECOND)

enum {
    CONTROL_C = 3,
    CONTROL_D = 4,
    DELETE = 127
};

/* Undoes what could hide or disguise the question. */
static const char reset_screen[] =
    "\030\033\\"                 /* CAN and ST end an unfinished escape sequence or string */
    "\033[4i\033[?2026l"         /* leave the printer controller and synchronized output modes */
    "\033(B\017"                 /* the ASCII character set */
    "\033[m\033[?7h"             /* no attributes, such as concealed; wrap long lines */
    "\0337\033[?69l\033[r\0338"; /* no margins, with the cursor where it was */

/* Black on yellow as direct colours, because the command can redefine the palette. */
#define HIGHLIGHT "\033[38;2;0;0;0m\033[48;2;255;215;0m"

int prompt_open_terminal(void)
{
    const int flags = O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int fd = open("/dev/tty", flags);
    const char *name = fd < 0 ? ttyname(STDIN_FILENO) : NULL;
    return name ? open(name, flags) : fd;
}

static bool show(int terminal, const char *text)
{
    for (size_t left = strlen(text); left > 0;) {
        struct pollfd room = {.fd = terminal, .events = POLLOUT};
        ssize_t written = write(terminal, text, left);
        if (written < 0 && (errno != EAGAIN || !system_poll(&room, 1, SECOND) || !room.revents))
            return false;
        text += written > 0 ? written : 0;
        left -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Redrawn after each key, in case another program on the terminal has written over it. */
static bool show_question(const struct prompt *prompt, int terminal, const char *question)
{
    AUTO_ARENA struct arena arena = {0};
    return show(terminal,
                text_format(&arena, "%s\r\033[J" HIGHLIGHT "sbx: %s [y/N]\033[m %s", reset_screen,
                            text_printable(&arena, question), prompt->typed));
}

/* Keeps two sbx processes from asking at once. Every terminal is the same inode as /dev/tty, so the
 * session's id selects the byte. Returns false only if another process has the lock. */
static bool lock_terminal(int terminal, short type)
{
    struct flock byte = {.l_type = type, .l_start = getsid(0), .l_len = 1};
    return fcntl(terminal, F_SETLK, &byte) == 0 || (errno != EAGAIN && errno != EACCES);
}

static enum ask_result settle(struct prompt *prompt)
{
    prompt->stage = PROMPT_SETTLING;
    prompt->quiet_at = clock_now() + QUIET_TIME;
    memset(prompt->typed, 0, sizeof prompt->typed);
    return ASK_PENDING;
}

static enum ask_result take_terminal(struct prompt *prompt, int terminal)
{
    if (!terminal_is_foreground(terminal) || !lock_terminal(terminal, F_WRLCK))
        return ASK_PENDING;
    if (tcgetattr(terminal, &prompt->saved) < 0)
        return ASK_FAILED;
    struct termios raw = prompt->saved;
    cfmakeraw(&raw);
    raw.c_oflag = prompt->saved.c_oflag;
    settle(prompt);
    return tcsetattr(terminal, TCSANOW, &raw) == 0 && show(terminal, reset_screen) &&
                   show(terminal, "\r\n\033[J" HIGHLIGHT "sbx: input is paused\033[m")
               ? ASK_PENDING
               : ASK_FAILED;
}

/* Only a line of "y" or "yes" allows. A terminal's reply starts with a control character, and may
 * go on with anything, so such a character discards the line and all that follows closely. */
static enum ask_result take_keys(struct prompt *prompt, const char *keys, size_t count)
{
    for (const char *key = keys; key < keys + count; key++) {
        size_t length = strlen(prompt->typed);
        if (*key == '\r' || *key == '\n')
            return text_same_word(prompt->typed, "y") || text_same_word(prompt->typed, "yes")
                       ? ASK_YES
                       : ASK_NO;
        if (*key == CONTROL_C || *key == CONTROL_D)
            return ASK_NO;
        if (*key == DELETE || *key == '\b')
            prompt->typed[length - (length > 0)] = '\0';
        else if (*key < ' ' || *key > '~')
            return settle(prompt);
        else if (length < sizeof prompt->typed - 1)
            prompt->typed[length] = *key;
    }
    return ASK_PENDING;
}

enum ask_result prompt_step(struct prompt *prompt, int terminal, const char *question)
{
    char keys[4096];
    if (prompt->stage == PROMPT_WAITING)
        return take_terminal(prompt, terminal);
    ssize_t got = read(terminal, keys, sizeof keys);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        return ASK_FAILED;
    if (prompt->stage == PROMPT_SETTLING && got > 0)
        return settle(prompt);
    if (got < 0 && (prompt->stage == PROMPT_SHOWN || clock_now() < prompt->quiet_at))
        return ASK_PENDING;
    prompt->stage = PROMPT_SHOWN;
    enum ask_result result = got > 0 ? take_keys(prompt, keys, (size_t)got) : ASK_PENDING;
    if (result != ASK_PENDING || prompt->stage != PROMPT_SHOWN)
        return result;
    return show_question(prompt, terminal, question) ? ASK_PENDING : ASK_FAILED;
}

/* These calls fail only after a hangup. */
void prompt_end(struct prompt *prompt, int terminal, enum ask_result result)
{
    if (prompt->stage != PROMPT_WAITING) {
        tcflush(terminal, TCIFLUSH);
        tcsetattr(terminal, TCSANOW, &prompt->saved);
        show(terminal, result == ASK_YES  ? " (allowed)\r\n"
                       : result == ASK_NO ? " (refused)\r\n"
                                          : " (not answered)\r\n");
    }
    lock_terminal(terminal, F_UNLCK);
}
