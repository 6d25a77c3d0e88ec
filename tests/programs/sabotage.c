/* Upsets one system call of one run of sbx, and waits for every process that the run made.
 *
 *   sabotage list LOG COMMAND...          writes "TASK TURN NUMBER" for each call of set-up
 *   sabotage PLACE:ERRNO LOG COMMAND...   fails the call at TASK:TURN:NUMBER, and writes its line
 *   sabotage PLACE:0 LOG COMMAND...       kills the supervisor just before that call
 *   sabotage abi=N LOG COMMAND...         only says that Landlock is of that older version
 *
 * Tasks count from 0 as they appear, and so do a task's turns at each system call: a loop that runs
 * longer in one run than in another then moves no other kind of call. Set-up runs from sbx's main
 * to the first exec after it. The status is the command's, as a shell reports it, or LEFT_BEHIND.
 *
 * strace's `when` counts in all processes alike, so a call of the supervisor's would fail ahead of
 * init's; and under a tracer init could not trace the command. So this listens to seccomp. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANNOT_LISTEN = 98,
    LEFT_BEHIND = 99,
    MAX_TASKS = 64,
    CALL_NUMBERS = 1024,
    PATIENCE_MS = 30000
};

struct saboteur {
    bool listing;
    long task, turn, number, cause; /* the target */
    long abi;
    FILE *log;
    pid_t supervisor;
    bool begun, over;
    char directory[PATH_MAX]; /* that must be gone in the end */
    struct {
        pid_t id;
        int turns[CALL_NUMBERS];
    } tasks[MAX_TASKS];
};

static void must(bool worked, const char *what)
{
    if (!worked) {
        perror(what);
        _exit(CANNOT_LISTEN);
    }
}

/* The child shares the table of descriptors until its exec, since once the filter is on it can make
 * no call to pass the listener on. Root needs no no_new_privs, which would do sbx's work for it. */
static int start(char **command, pid_t *child)
{
    volatile int *listener =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(listener != MAP_FAILED, "mmap");
    *child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, NULL, NULL, NULL, NULL);
    must(*child >= 0, "clone");
    if (*child == 0) {
        struct sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
        struct sock_fprog program = {1, &notify};
        unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
        long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
        if (fd < 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
            fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
        *listener = (int)fd;
        must(fd > 0, "seccomp");
        execvp(command[0], command);
        must(false, command[0]);
    }
    while (*listener == 0)
        sched_yield();
    must(*listener > 0, "no listener");
    return *listener;
}

/* The Landlock back end's stand-in for /tmp has a random name, in a directory that others use. */
static void note_directory(struct saboteur *s, const struct seccomp_notif *call)
{
    bool made = call->data.nr == SYS_mkdirat && (int)call->data.args[0] == AT_FDCWD;
    off_t address = (off_t)call->data.args[made];
#ifdef SYS_mkdir
    made |= call->data.nr == SYS_mkdir;
#endif
    if (!made)
        return;
    char memory[64];
    char path[sizeof s->directory] = "";
    snprintf(memory, sizeof memory, "/proc/%u/mem", call->pid);
    int fd = open(memory, O_RDONLY | O_CLOEXEC);
    /* The CA bundles of a killed run stay until the next run that makes any. */
    if (pread(fd, path, sizeof path - 1, address) > 0 && strstr(path, "/tmp/sbx-") == path &&
        (s->cause != 0 || strstr(path, "/tmp/sbx-ca-") != path))
        memcpy(s->directory, path, sizeof path);
    close(fd);
}

/* Returns the errno for a call, or 0 to let it through. */
static int decide(struct saboteur *s, const struct seccomp_notif *call)
{
    /* The first thing that sbx's main does. Until then, the calls are the loader's. */
    s->begun |= call->data.nr == SYS_fcntl && call->data.args[1] == F_GETFD;
    if (!s->begun || s->over)
        return 0;
    long task = 0;
    while (s->tasks[task].id && s->tasks[task].id != (pid_t)call->pid)
        must(++task < MAX_TASKS, "too many tasks");
    s->tasks[task].id = (pid_t)call->pid;
    long turn = s->tasks[task].turns[(unsigned)call->data.nr % CALL_NUMBERS]++;
    bool hit = !s->listing && task == s->task && call->data.nr == s->number && turn == s->turn;
    if (hit || s->listing)
        fprintf(s->log, "%ld %ld %d\n", task, turn, call->data.nr);
    s->over = hit || call->data.nr == SYS_execve;
    if (hit && s->cause == 0) {
        siginfo_t end;
        must(kill(s->supervisor, SIGKILL) == 0, "kill");
        /* One that is inside vfork dies all the same. */
        must(waitid(P_PID, (id_t)s->supervisor, &end, WEXITED | WNOWAIT) == 0, "waitid");
    }
    return hit ? (int)s->cause : 0;
}

/* Either ioctl fails if the caller has been killed meanwhile. */
static void answer(struct saboteur *s, int listener)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    note_directory(s, &call);
    int cause = decide(s, &call);
    struct seccomp_notif_resp response = {
        .id = call.id,
        .error = -cause,
        .flags = cause ? 0 : (unsigned)SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (s->abi && call.data.nr == SYS_landlock_create_ruleset && call.data.args[0] == 0)
        response = (struct seccomp_notif_resp){.id = call.id, .val = s->abi};
    must(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0 || errno == ENOENT, "answer");
}

int main(int argc, char **argv)
{
    must(argc > 3, "usage");
    struct saboteur s = {.listing = strcmp(argv[1], "list") == 0, .log = fopen(argv[2], "we")};
    s.over = strncmp(argv[1], "abi=", 4) == 0;
    s.abi = s.over ? strtol(argv[1] + 4, NULL, 10) : 0;
    char *at = argv[1];
    long *target[] = {&s.task, &s.turn, &s.number, &s.cause};
    for (size_t i = 0; !s.listing && !s.over && i < sizeof target / sizeof *target; i++)
        *target[i] = strtol(at + (i > 0), &at, 10);
    must(s.log && prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0, "set-up");

    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    int listener = start(argv + 3, &s.supervisor);
    must(sigprocmask(SIG_BLOCK, &children, NULL) == 0, "sigprocmask");
    struct pollfd fds[] = {{.fd = listener, .events = POLLIN},
                           {.fd = signalfd(-1, &children, SFD_CLOEXEC), .events = POLLIN}};
    for (int status = 0;;) {
        struct signalfd_siginfo signal;
        int ending = 0;
        pid_t ended = 0;
        while ((ended = waitpid(-1, &ending, WNOHANG | __WALL)) > 0)
            if (ended == s.supervisor)
                status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
        if (ended < 0)
            return access(s.directory, F_OK) == 0 ? LEFT_BEHIND : status;
        if (poll(fds, 2, PATIENCE_MS) <= 0)
            return LEFT_BEHIND;
        if (fds[0].revents & POLLIN)
            answer(&s, listener);
        if (fds[1].revents)
            must(read(fds[1].fd, &signal, sizeof signal) > 0, "read");
    }
}
