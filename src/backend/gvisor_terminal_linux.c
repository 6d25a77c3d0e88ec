/* Relays between gVisor's terminal and the host's; see gvisor.h. Runs in the guest init.
 *
 * Debian 12's gVisor sends no signals for a terminal, cannot open /dev/tty, and lets read(2) go on
 * waiting after Ctrl-D. This file makes up for all three. */
#include "backend/gvisor.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* How often an end of file is offered, and how long it may delay the keys that follow it. */
#define EOF_INTERVAL (50 * MILLISECOND)
#define EOF_PATIENCE SECOND

enum {
    STOP_MILLISECONDS = 50, /* that an interrupted thread may take to stop */
    RESTART_SYSCALL = 512   /* the kernel's ERESTARTSYS */
};

static bool provide_dev_tty(int replica)
{
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
    const char *name = ttyname(replica);
    return fd >= 0 || (name && unlink("/dev/tty") == 0 && symlink(name, "/dev/tty") == 0);
}

bool gvisor_terminal_open(struct guest_terminal *terminal, int host, int master, int replica)
{
    terminal->replica = replica;
    terminal->keys.from = terminal->screen.to = host;
    terminal->keys.to = terminal->screen.from = master;
    return io_set_nonblocking(master) && io_set_nonblocking(host) && provide_dev_tty(replica);
}

static void signal_foreground(const struct guest_terminal *terminal, int signo)
{
    pid_t group = tcgetpgrp(terminal->replica);
    if (group > 1)
        kill(-group, signo);
}

void gvisor_terminal_resize(const struct guest_terminal *terminal, struct winsize window)
{
    if (ioctl(terminal->replica, TIOCSWINSZ, &window) == 0)
        signal_foreground(terminal, SIGWINCH);
}

static void relay_drop(struct terminal_relay *relay, size_t count)
{
    relay->length -= count;
    memmove(relay->bytes, relay->bytes + count, relay->length);
}

static void relay_read(struct terminal_relay *relay)
{
    ssize_t count =
        read(relay->from, relay->bytes + relay->length, sizeof relay->bytes - relay->length);
    if (count > 0)
        relay->length += (size_t)count;
    else if (count == 0 || errno != EAGAIN)
        relay->from = -1;
}

/* Writes at most `most` bytes. Returns the last one written, or -1. */
static int relay_write(struct terminal_relay *relay, size_t most)
{
    ssize_t count = write(relay->to, relay->bytes, most);
    if (count <= 0) {
        if (count == 0 || errno != EAGAIN)
            *relay = (struct terminal_relay){.from = -1};
        return -1;
    }
    int last = relay->bytes[count - 1];
    relay_drop(relay, (size_t)count);
    return last;
}

static struct pollfd relay_wants(const struct terminal_relay *relay)
{
    return relay->length > 0 ? (struct pollfd){relay->to, POLLOUT, 0}
                             : (struct pollfd){relay->from, POLLIN, 0};
}

static void relay_step(struct terminal_relay *relay)
{
    if (relay->length > 0)
        relay_write(relay, relay->length);
    else
        relay_read(relay);
}

#ifdef __x86_64__
/* WNOWAIT leaves the stop for init's loop, which resumes the thread. The wait is bounded, because
 * the thread may just have begun a call that waits for another tracee. */
static bool interrupt(pid_t thread)
{
    siginfo_t info = {0};
    if (ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) < 0)
        return false;
    for (int i = 0; i < STOP_MILLISECONDS && !info.si_pid; i++)
        if (!system_poll(NULL, 0, MILLISECOND) ||
            waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) < 0)
            return false;
    return info.si_pid != 0;
}

/* If the thread is waiting in read(2) on the terminal, makes that call return 0. */
static bool end_read(struct arena *arena, pid_t thread, int replica)
{
    char status[256];
    struct user_regs_struct call;
    struct pollfd unread = {replica, POLLIN, 0};
    if (!io_read_small(AT_FDCWD, text_format(arena, "/proc/%d/status", thread), status,
                       sizeof status) ||
        !strstr(status, "\nState:\tS") || !interrupt(thread) ||
        ptrace(PTRACE_GETREGS, thread, NULL, &call) < 0 ||
        (call.orig_rax != SYS_read && call.orig_rax != SYS_readv) ||
        (long long)call.rax != -RESTART_SYSCALL)
        return false;
    struct stat ours;
    struct stat theirs;
    call.rax = 0;
    return fstat(replica, &ours) == 0 &&
           stat(text_format(arena, "/proc/%d/fd/%d", thread, (int)call.rdi), &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino &&
           system_poll(&unread, 1, 0) && !unread.revents &&
           ptrace(PTRACE_SETREGS, thread, NULL, &call) == 0;
}

static bool deliver_eof(const struct guest_terminal *terminal, const struct process_tree *tree)
{
    AUTO_ARENA struct arena arena = {0};
    pid_t foreground = tcgetpgrp(terminal->replica);
    vec_each (thread, &tree->tracees)
        if (getpgid(*thread) == foreground && end_read(&arena, *thread, terminal->replica))
            return true;
    return false;
}
#else
static bool deliver_eof(const struct guest_terminal *terminal, const struct process_tree *tree)
{
    (void)terminal;
    (void)tree;
    return false;
}
#endif

static bool is_key(const struct termios *modes, int index, int key)
{
    return key == modes->c_cc[index] && key != _POSIX_VDISABLE;
}

/* As on Linux, a signal key discards the keys that are waiting before it. */
static void take_signal_keys(struct guest_terminal *terminal, const struct termios *modes)
{
    struct terminal_relay *keys = &terminal->keys;
    size_t kept = 0;
    if (!(modes->c_lflag & ISIG))
        return;
    for (size_t i = 0; i < keys->length; i++) {
        cc_t key = keys->bytes[i];
        int signo = is_key(modes, VINTR, key)   ? SIGINT
                    : is_key(modes, VQUIT, key) ? SIGQUIT
                    : is_key(modes, VSUSP, key) ? SIGTSTP
                                                : 0;
        if (!signo) {
            keys->bytes[kept++] = key;
            continue;
        }
        signal_foreground(terminal, signo);
        kept = modes->c_lflag & NOFLSH ? kept : 0;
    }
    keys->length = kept;
}

/* Whether the next key is an end of file. Within a line, gVisor handles the key correctly. */
static bool is_at_eof(const struct guest_terminal *terminal, const struct termios *modes)
{
    return terminal->keys.length > 0 && (modes->c_lflag & ICANON) && !terminal->in_line &&
           is_key(modes, VEOF, terminal->keys.bytes[0]);
}

/* An end of file stays at the head of the keys until a thread reads it. */
static void offer_eof(struct guest_terminal *terminal, const struct process_tree *tree)
{
    nanos now = clock_now();
    terminal->eof_at = terminal->eof_at ? terminal->eof_at : now;
    if (now < terminal->next_offer)
        return;
    terminal->next_offer = now + EOF_INTERVAL;
    if (deliver_eof(terminal, tree) ||
        (terminal->keys.length > 1 && now - terminal->eof_at >= EOF_PATIENCE)) {
        relay_drop(&terminal->keys, 1);
        terminal->eof_at = 0;
    }
}

/* Stops before the next end-of-file key, which may need offer_eof. */
static void write_keys(struct guest_terminal *terminal, const struct termios *modes)
{
    struct terminal_relay *keys = &terminal->keys;
    size_t count = 1;
    while (count < keys->length && !is_key(modes, VEOF, keys->bytes[count]))
        count++;
    int last = relay_write(keys, count);
    if (last >= 0)
        terminal->in_line = (modes->c_lflag & ICANON) && last != '\n' &&
                            !(last == '\r' && (modes->c_iflag & ICRNL)) &&
                            !is_key(modes, VEOF, last);
}

nanos gvisor_terminal_wants(const struct guest_terminal *terminal, struct pollfd fds[2])
{
    const struct terminal_relay *keys = &terminal->keys;
    fds[0] = relay_wants(keys);
    fds[1] = relay_wants(&terminal->screen);
    if (!terminal->eof_at)
        return NEVER;
    /* Go on reading, so that Ctrl-C is seen. */
    fds[0] = (struct pollfd){keys->length < sizeof keys->bytes ? keys->from : -1, POLLIN, 0};
    return clock_until(terminal->next_offer);
}

void gvisor_terminal_step(struct guest_terminal *terminal, const struct pollfd fds[2],
                          const struct process_tree *tree)
{
    struct termios modes;
    if (fds[1].revents)
        relay_step(&terminal->screen);
    if (!fds[0].revents && !terminal->eof_at)
        return;
    if (tcgetattr(terminal->replica, &modes) < 0)
        modes = (struct termios){0};
    /* gVisor's poll adds POLLERR and POLLHUP to `events`. */
    if (fds[0].revents && (fds[0].events & POLLIN)) {
        relay_read(&terminal->keys);
        take_signal_keys(terminal, &modes);
    }
    if (tree->traced && is_at_eof(terminal, &modes)) {
        offer_eof(terminal, tree);
        return;
    }
    terminal->eof_at = 0;
    if (terminal->keys.length > 0)
        write_keys(terminal, &modes);
}

void gvisor_terminal_flush(struct guest_terminal *terminal)
{
    for (struct pollfd wanted; (wanted = relay_wants(&terminal->screen)).fd >= 0;) {
        if (!system_poll(&wanted, 1, wanted.events == POLLOUT ? NEVER : 0) || !wanted.revents)
            break;
        relay_step(&terminal->screen);
    }
}
