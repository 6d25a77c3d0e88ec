/* A known load for the tests of limits; it runs inside a sandbox. Its arguments are steps, done in
 * order, each a word and a number:
 *
 *   burn MS       use CPU until the process's own clock shows MS more
 *   slowed N      use CPU until the run has lasted N times the process's CPU time, or that is 3 s
 *   nap MS        sleep
 *   private MIB   fill memory; `shared`, `memfd` and `segment` fill other kinds. The last two
 *                 are unmapped afterwards, so they are in no process's resident set
 *   mapped MIB    fill a memfd through a mapping, and keep both
 *   kib KIB       fill private memory, in smaller units
 *   free 0        unmap the last `private`, `kib` or `shared` memory
 *   input 0       map standard input and read every page; `free` unmaps that too
 *   pipes MIB     hold so much in pipes; `sockets` and `backlog` hold it in socket pairs and in
 *                 connections that are never accepted. Each asks for larger buffers first
 *   dropped MIB   fill shared memory, and drop each MiB from the resident set at once
 *   undumpable 0  call prctl(PR_SET_DUMPABLE, 0)
 *   rewrite 0     write again to the last `private` or `shared` memory
 *   reserve MIB   map memory and leave it untouched
 *   children N    N children do the remaining steps, and the parent waits for them all
 *   unwaited N    the same with SIGCHLD ignored, so that their times are added to nobody's
 *   orphans N     the same, but each child's own parent exits at once
 *   daemon 0      a child does the remaining steps; at its first nap, the parent prints its
 *                 own age in seconds and exits
 *   waves N       N times over, start eight children that soon exit, and wait for them
 *   vfork MS      a child borrows the process's memory for so long, as it does before an exec
 *   thread 0      a second thread does the remaining steps, and the first exits
 *   forks N       start up to N sleeping children, and print how many started
 *   threads N     the same with threads
 *   clock 0       print the process's CPU time, in seconds
 *   exec 0        run the remaining arguments as a command */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void must(bool worked, const char *what)
{
    if (!worked) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    must(clock_gettime(clock, &now) == 0, "clock_gettime");
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void burn(size_t milliseconds)
{
    double end = seconds(CLOCK_PROCESS_CPUTIME_ID) + (double)milliseconds / 1e3;
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void burn_until_slowed(size_t factor, double began)
{
    double used = 0;
    while ((used = seconds(CLOCK_PROCESS_CPUTIME_ID)) < 3 &&
           seconds(CLOCK_MONOTONIC) - began < (double)factor * used)
        burn(1);
}

static char *map(size_t mebibytes, int sharing)
{
    char *start = mmap(NULL, mebibytes << 20, PROT_READ | PROT_WRITE,
                       sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    must(start != MAP_FAILED, "mmap");
    return start;
}

static void fill_memfd(size_t mebibytes)
{
    static char block[1 << 16];
    int fd = memfd_create("load", 0);
    must(fd >= 0, "memfd_create");
    for (size_t i = 0; i < mebibytes * 16; i++)
        must(write(fd, block, sizeof block) == sizeof block, "memfd");
}

static void fill_mapped_memfd(size_t mebibytes)
{
    int fd = memfd_create("load", 0);
    must(ftruncate(fd, (off_t)(mebibytes << 20)) == 0, "memfd");
    void *start = mmap(NULL, mebibytes << 20, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(start != MAP_FAILED, "mmap");
    memset(start, 1, mebibytes << 20);
}

static void fill_segments(size_t mebibytes)
{
    for (size_t i = 0; i < mebibytes; i++) {
        void *start = shmat(shmget(IPC_PRIVATE, 1 << 20, 0600), NULL, 0);
        must(start != (void *)-1, "segment");
        must(shmdt(memset(start, 1, 1 << 20)) == 0, "shmdt");
    }
}

static char *map_input(size_t *size)
{
    *size = (size_t)lseek(STDIN_FILENO, 0, SEEK_END);
    char *start = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    must(start != MAP_FAILED, "mmap");
    for (size_t at = 0; at < *size; at += 4096)
        (void)*(volatile char *)(start + at);
    return start;
}

/* Each of these three returns a descriptor to write to, whose data outlives it. */
static int open_pipe(void)
{
    int ends[2];
    must(pipe2(ends, O_NONBLOCK) == 0, "pipe");
    fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
    return ends[1];
}

static int open_socket_pair(void)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "socketpair");
    return ends[1];
}

static int open_connection(void)
{
    static const struct sockaddr_un name = {AF_UNIX, "\0load"};
    const struct sockaddr *address = (const struct sockaddr *)&name;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (bind(fd, address, sizeof name) == 0)
        return listen(fd, 4096) == 0 ? open_connection() : -1;
    must(connect(fd, address, sizeof name) == 0, "connect");
    return fd;
}

static void fill_buffers(size_t mebibytes, int (*open_buffer)(void))
{
    static char block[1 << 12];
    for (size_t held = 0; held < mebibytes << 20;) {
        int fd = open_buffer();
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){4 << 20}, sizeof(int));
        while (held < mebibytes << 20 && write(fd, block, sizeof block) > 0)
            held += sizeof block;
        must(close(fd) == 0, "close");
    }
}

/* Returns in each child. The parent exits once they are all gone, which the pipe tells it. */
static void branch(size_t count, bool orphaned)
{
    int alive[2];
    must(pipe(alive) == 0, "pipe");
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        must(child >= 0, "fork");
        if (child == 0 && orphaned && fork() != 0)
            _exit(0);
        if (child == 0)
            return;
    }
    char byte;
    must(close(alive[1]) == 0 && read(alive[0], &byte, 1) == 0, "read");
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}

/* Returns, in a child, a descriptor whose closing lets the parent go on. */
static int detach(double began)
{
    int ready[2];
    must(pipe(ready) == 0, "pipe");
    pid_t child = fork();
    must(child >= 0, "fork");
    if (child == 0)
        return ready[1];
    char byte;
    must(close(ready[1]) == 0 && read(ready[0], &byte, 1) == 0, "read");
    printf("%f\n", seconds(CLOCK_MONOTONIC) - began);
    exit(0);
}

static void wave(void)
{
    for (useconds_t i = 0; i < 8; i++) {
        pid_t child = fork();
        must(child >= 0, "fork");
        if (child == 0)
            _exit(usleep((8 - i) * 1000));
    }
    while (wait(NULL) > 0)
        continue;
}

/* In parts, so that one stall of the machine cannot use up the time that a watchdog has to look. */
static int nap(void *milliseconds)
{
    const size_t parts = 10;
    for (size_t i = 0; i < parts; i++)
        usleep((useconds_t)(*(size_t *)milliseconds * 1000 / parts));
    return 0;
}

static void lend_memory(size_t milliseconds)
{
    _Alignas(16) static char stack[1 << 16];
    must(clone(nap, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &milliseconds) > 0 &&
             wait(NULL) > 0,
         "vfork");
}

static void *doze(void *unused)
{
    sleep(600);
    return unused;
}

static bool start_process(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(doze(NULL) != NULL);
    return child > 0;
}

static bool start_thread(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, doze, NULL) == 0;
}

static void count_started(size_t most, bool (*start)(void))
{
    size_t started = 0;
    while (started < most && start())
        started++;
    printf("%zu\n", started);
}

static void *take_steps(void *words)
{
    double began = seconds(CLOCK_MONOTONIC);
    int ready = -1;
    char *filled = NULL;
    size_t filled_size = 0;
    for (char **word = words; word[0] && word[1]; word += 2) {
        const char *step = word[0];
        size_t n = strtoul(word[1], NULL, 10);
        if (!strcmp(step, "burn")) {
            burn(n);
        } else if (!strcmp(step, "slowed")) {
            burn_until_slowed(n, began);
        } else if (!strcmp(step, "nap")) {
            close(ready);
            nap(&n);
        } else if (!strcmp(step, "private") || !strcmp(step, "shared")) {
            filled_size = n << 20;
            filled = memset(map(n, *step == 'p' ? MAP_PRIVATE : MAP_SHARED), 1, filled_size);
        } else if (!strcmp(step, "kib")) {
            filled_size = n << 10;
            filled = memset(map(n / 1024 + 1, MAP_PRIVATE), 1, filled_size);
        } else if (!strcmp(step, "input")) {
            filled = map_input(&filled_size);
        } else if (!strcmp(step, "free")) {
            must(munmap(filled, filled_size) == 0, "munmap");
        } else if (!strcmp(step, "pipes")) {
            fill_buffers(n, open_pipe);
        } else if (!strcmp(step, "sockets") || !strcmp(step, "backlog")) {
            fill_buffers(n, *step == 's' ? open_socket_pair : open_connection);
        } else if (!strcmp(step, "dropped")) {
            for (char *at = map(n, MAP_SHARED); n-- > 0; at += 1 << 20)
                must(madvise(memset(at, 1, 1 << 20), 1 << 20, MADV_DONTNEED) == 0, "madvise");
        } else if (!strcmp(step, "undumpable")) {
            must(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
        } else if (!strcmp(step, "rewrite") && filled) {
            memset(filled, 2, filled_size);
        } else if (!strcmp(step, "memfd")) {
            fill_memfd(n);
        } else if (!strcmp(step, "mapped")) {
            fill_mapped_memfd(n);
        } else if (!strcmp(step, "segment")) {
            fill_segments(n);
        } else if (!strcmp(step, "reserve")) {
            map(n, MAP_PRIVATE);
        } else if (!strcmp(step, "children") || !strcmp(step, "orphans")) {
            branch(n, *step == 'o');
        } else if (!strcmp(step, "unwaited")) {
            signal(SIGCHLD, SIG_IGN);
            branch(n, false);
        } else if (!strcmp(step, "daemon")) {
            ready = detach(began);
        } else if (!strcmp(step, "forks") || !strcmp(step, "threads")) {
            count_started(n, *step == 'f' ? start_process : start_thread);
        } else if (!strcmp(step, "waves")) {
            while (n-- > 0)
                wave();
        } else if (!strcmp(step, "vfork")) {
            lend_memory(n);
        } else if (!strcmp(step, "thread")) {
            pthread_t thread;
            must(pthread_create(&thread, NULL, take_steps, word + 2) == 0, "thread");
            pthread_exit(NULL);
        } else if (!strcmp(step, "clock")) {
            printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
        } else {
            must(!strcmp(step, "exec") && execvp(word[2], word + 2) == 0, step);
        }
    }
    exit(0);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    take_steps(argv + (argc > 0));
}
