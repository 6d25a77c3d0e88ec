/* A contestant's C program, which does what its argument names: a behaviour of
 * tests/support/submissions.c. It runs inside a sandbox. Memory, processes and output are bounded
 * even where the behaviour is "without end", in case the limit under test fails. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    GAVE_UP = 3
};

static int add(void)
{
    char line[64];
    if (!fgets(line, sizeof line, stdin))
        return 1;
    char *rest;
    long first = strtol(line, &rest, 10);
    printf("%ld\n", first + strtol(rest, NULL, 10));
    return 0;
}

static int crash(void)
{
    volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *page;
}

static int spin(void)
{
    for (volatile unsigned turns = 0;; turns++)
        continue;
    return 0;
}

static int rest(void)
{
    return (int)sleep(600);
}

static void *spin_thread(void *unused)
{
    spin();
    return unused;
}

static int spin_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 4; i++)
        if (pthread_create(&thread, NULL, spin_thread, NULL))
            return 1;
    return rest();
}

/* Each child lives for less than a sampling interval, and the parent uses next to no time. */
static int spin_children(void)
{
    for (pid_t child; (child = fork()) > 0;)
        waitpid(child, NULL, 0);
    while (clock() < CLOCKS_PER_SEC / 250)
        continue;
    return 0;
}

static int spin_unwaited(void)
{
    signal(SIGCHLD, SIG_IGN);
    return spin_children();
}

static void take(int mebibytes, useconds_t pause)
{
    for (int i = 0; i < mebibytes; i++) {
        char *block = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED)
            exit(1);
        memset(block, 1, MIB);
        if (pause)
            usleep(pause);
    }
}

static int allocate(void)
{
    take(512, 0);
    return 0;
}

static int allocate_slowly(void)
{
    take(512, 2000);
    return 0;
}

static int allocate_children(void)
{
    for (int i = 0; i < 8; i++)
        if (fork() == 0) {
            take(24, 0);
            break;
        }
    return rest();
}

static int fill_tmp(void)
{
    static char block[MIB];
    for (int i = 0; i < 512; i++) {
        char name[] = "/tmp/XXXXXX";
        int fd = mkstemp(name);
        if (fd < 0 || write(fd, block, MIB) != MIB)
            return GAVE_UP;
        close(fd);
    }
    return 0;
}

static int fork_bomb(void)
{
    for (int generation = 0; generation < 8;)
        generation += fork() >= 0;
    return rest();
}

static int fork_until_refused(void)
{
    for (int i = 0; i < 256; i++) {
        pid_t child = fork();
        if (child <= 0)
            return child ? GAVE_UP : rest();
    }
    return 0;
}

static int print(void)
{
    for (int i = 0; i < 8 * MIB; i++)
        puts("all work, no play");
    return 0;
}

static int descend(int depth)
{
    volatile char frame[1024];
    frame[0] = 1;
    return depth ? descend(depth - 1) * frame[0] : 0;
}

static int recurse(void)
{
    return descend(200 * 1024);
}

static int leave_daemon(void)
{
    pid_t child = fork();
    if (child == 0 && setsid() >= 0 && signal(SIGTERM, SIG_IGN) != SIG_ERR)
        return rest();
    return child < 0;
}

static int count_input(void)
{
    static char block[1 << 16];
    long total = 0;
    for (ssize_t got; (got = read(0, block, sizeof block)) > 0;)
        total += got;
    printf("%ld\n", total / MIB);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } behaviours[] = {
        {"add", add},
        {"crash", crash},
        {"spin", spin},
        {"sleep", rest},
        {"spin_threads", spin_threads},
        {"spin_children", spin_children},
        {"spin_unwaited", spin_unwaited},
        {"allocate", allocate},
        {"allocate_slowly", allocate_slowly},
        {"allocate_children", allocate_children},
        {"fill_tmp", fill_tmp},
        {"fork_bomb", fork_bomb},
        {"fork", fork_until_refused},
        {"print", print},
        {"recurse", recurse},
        {"daemon", leave_daemon},
        {"count_input", count_input},
    };
    const char *name = argc > 1 ? argv[1] : "add";
    if (!strncmp(name, "exit_", 5))
        return (int)strtol(name + 5, NULL, 10);
    if (!strcmp(name, "abort"))
        abort();
    for (size_t i = 0; i < sizeof behaviours / sizeof *behaviours; i++)
        if (!strcmp(name, behaviours[i].name))
            return behaviours[i].run();
    return 99;
}
