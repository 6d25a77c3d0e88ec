/* Asks a question through a program or another process, and dispatches to the terminal; see ask.h.
 */
#include "run/ask.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "plan/writable_dirs.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* How often to look for what poll(2) cannot report: a child's exit, or a change of the terminal's
 * foreground process group. */
#define CHECK_INTERVAL (10 * MILLISECOND)

static bool is_writable(const strings *writable_dirs, const struct resolved *found)
{
    vec_each (link, &found->links)
        if (writable_dirs_contain(writable_dirs, link->path))
            return true;
    return writable_dirs_contain(writable_dirs, found->path);
}

/* A script finds its interpreter and its tools on the PATH, so the command must not be able to add
 * a file to any directory there. */
static const char *trusted_search_path(struct arena *arena, const strings *writable_dirs)
{
    strings all = text_split(arena, getenv("PATH") ? getenv("PATH") : "", ":");
    strings kept = {0};
    vec_each (directory, &all) {
        struct resolved found = path_resolve(arena, "/", *directory);
        if (**directory == '/' && !is_writable(writable_dirs, &found))
            vec_push(arena, &kept, *directory);
    }
    return kept.count > 0 ? text_join(arena, &kept, ":") : "/usr/bin:/bin";
}

static bool find_program(struct arena *arena, const char *name, const strings *writable_dirs,
                         struct asker *asker, struct error *error)
{
    char cwd[PATH_MAX] = "/";
    asker->search_path = trusted_search_path(arena, writable_dirs);
    if (!text_equal(path_name(name), name)) {
        if (*name != '/' && !getcwd(cwd, sizeof cwd))
            return fail_errno(error, "--ask: cannot find the current directory");
        asker->program = path_join(arena, cwd, name);
    } else if (!(asker->program = path_find_program(arena, name, asker->search_path))) {
        return fail(error,
                    "--ask: no program \"%s\" is on the PATH outside the writable directories; "
                    "give its path, or write --ask " ASK_TERMINAL,
                    name);
    }
    struct resolved found = path_resolve(arena, "/", asker->program);
    if (is_writable(writable_dirs, &found))
        return fail(error,
                    "--ask: %s is in or leads through a writable directory, where a command could "
                    "replace it; move it outside the project and the paths that the policy writes",
                    asker->program);
    if (access(found.path, X_OK) < 0)
        return fail_errno(error, "--ask: cannot run %s", asker->program);
    return S_ISREG(found.status.st_mode) ||
           fail(error, "--ask: %s is not a regular file; name a program", asker->program);
}

bool ask_open(struct arena *arena, const char *how, const strings *writable_dirs,
              struct asker *asker, struct error *error)
{
    *asker = (struct asker){.kind = ASKER_PROGRAM, .delegate = -1, .fd = -1};
    if (!text_equal(how, ASK_TERMINAL))
        return find_program(arena, how, writable_dirs, asker, error);
    asker->kind = ASKER_TERMINAL;
    return (asker->fd = prompt_open_terminal()) >= 0 ||
           fail(error, "--ask terminal: sbx has no terminal to ask on; use --ask PROGRAM");
}

struct asker ask_through(int delegate)
{
    return (struct asker){.kind = ASKER_DELEGATE, .delegate = delegate, .fd = -1};
}

/* The program starts in /, because interpreters load code from the current directory. Its own
 * session lets sbx kill all of its processes, and keeps it from reading the relayed terminal. */
static _Noreturn void exec_program(const struct asker *asker, const strings *arguments)
{
    struct arena arena = {0};
    strings argv = {0};
    sigset_t none;
    sigemptyset(&none);
    vec_push(&arena, &argv, asker->program);
    vec_each (argument, arguments)
        vec_push(&arena, &argv, *argument);
    int null = open("/dev/null", O_RDONLY);
    if (null >= 0 && setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 && io_close_others(NULL, 0) && chdir("/") == 0 &&
        setenv("PATH", asker->search_path, 1) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execv(asker->program, (char **)argv.items);
    struct error error = {0};
    error_add(&error, true, "--ask: cannot run %s", asker->program);
    error_print(&error);
    _exit(EXIT_SBX_FAILED);
}

static int send_to_delegate(const struct asker *asker)
{
    int ends[2];
    if (asker->delegate < 0 || !io_channel(ends))
        return -1;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    return io_send(asker->delegate, asker->question, sizeof asker->question, &theirs, 1)
               ? io_take(&ours)
               : -1;
}

void ask_begin(struct asker *asker, const char *question, const strings *arguments)
{
    asker->asking = true;
    asker->deadline = clock_now() + ASK_TIME;
    asker->prompt = (struct prompt){0};
    snprintf(asker->question, sizeof asker->question, "%s", question);
    if (asker->kind == ASKER_DELEGATE)
        asker->fd = send_to_delegate(asker);
    else if (asker->kind == ASKER_PROGRAM && (asker->child = fork()) == 0)
        exec_program(asker, arguments);
}

struct pollfd ask_wants(const struct asker *asker, nanos *until)
{
    if (!asker->asking)
        return (struct pollfd){.fd = -1};
    bool reads =
        asker->fd >= 0 && (asker->kind == ASKER_DELEGATE || asker->prompt.stage == PROMPT_SHOWN);
    *until = smaller(*until, reads ? asker->deadline : clock_now() + CHECK_INTERVAL);
    return (struct pollfd){.fd = reads ? asker->fd : -1, .events = POLLIN};
}

static enum ask_result step_program(struct asker *asker)
{
    int status = 0;
    pid_t ended = asker->child > 0 ? waitpid(asker->child, &status, WNOHANG) : -1;
    if (ended == 0)
        return ASK_PENDING;
    asker->child = 0;
    return ended < 0 ? ASK_FAILED : status == 0 ? ASK_YES : ASK_NO;
}

static enum ask_result step_delegate(const struct asker *asker)
{
    struct pollfd reply = {.fd = asker->fd, .events = POLLIN};
    uint8_t result = ASK_FAILED;
    if (asker->fd >= 0 && system_poll(&reply, 1, 0) && !reply.revents)
        return ASK_PENDING;
    return reply.revents && read(asker->fd, &result, 1) == 1 ? (enum ask_result)result : ASK_FAILED;
}

static void end_question(struct asker *asker, enum ask_result result)
{
    if (!asker->asking)
        return;
    asker->asking = false;
    if (asker->kind == ASKER_TERMINAL)
        prompt_end(&asker->prompt, asker->fd, result);
    if (asker->kind == ASKER_DELEGATE)
        io_close(&asker->fd);
    /* The child has no process group of its own until it has called setsid. */
    if (asker->child > 0 && (kill(-asker->child, SIGKILL) == 0 || kill(asker->child, SIGKILL) == 0))
        waitpid(asker->child, NULL, 0);
    asker->child = 0;
}

enum ask_result ask_step(struct asker *asker)
{
    enum ask_result result = clock_now() >= asker->deadline ? ASK_TIMED_OUT
                             : asker->kind == ASKER_PROGRAM ? step_program(asker)
                             : asker->kind == ASKER_DELEGATE
                                 ? step_delegate(asker)
                                 : prompt_step(&asker->prompt, asker->fd, asker->question);
    if (result != ASK_PENDING)
        end_question(asker, result);
    return result;
}

void ask_cancel(struct asker *asker)
{
    end_question(asker, ASK_FAILED);
}

enum ask_result ask_wait(struct asker *asker, int signals, int cancel)
{
    enum ask_result result = ASK_PENDING;
    while ((result = ask_step(asker)) == ASK_PENDING) {
        nanos until = NEVER;
        struct pollfd fds[] = {ask_wants(asker, &until),
                               {.fd = signals, .events = POLLIN},
                               {.fd = cancel, .events = POLLIN}};
        if (!system_poll(fds, COUNT(fds), clock_until(until)) || fds[1].revents || fds[2].revents) {
            ask_cancel(asker);
            return ASK_FAILED;
        }
    }
    return result;
}

void ask_close(struct asker *asker)
{
    ask_cancel(asker);
    if (asker->kind != ASKER_CLOSED)
        io_close(&asker->fd);
    asker->kind = ASKER_CLOSED;
}

int ask_receive(int channel, char question[MAX_QUESTION_BYTES])
{
    AUTO_CLOSE int reply = -1;
    bool received = io_receive(channel, question, MAX_QUESTION_BYTES, &reply, 1);
    question[MAX_QUESTION_BYTES - 1] = '\0';
    return received ? io_take(&reply) : -1;
}

void ask_reply(int *reply, enum ask_result result)
{
    io_send(*reply, &(uint8_t){(uint8_t)result}, 1, NULL, 0); /* fails if it was withdrawn */
    io_close(reply);
}
