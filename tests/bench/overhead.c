/* usage: overhead SBX
 * Measures how much longer a program takes under sbx -p judge than outside. The program is this one
 * again, as `overhead load NAME`. It times itself, so the launch is left out, and prints the time
 * on standard error. Its standard output is a regular file in both cases. */
#include "bench/measure.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

#define TIME_FILE "overhead-time"
#define OUTPUT_FILE "overhead-output"

enum {
    MAX_ROUNDS = 101
};

static void must(bool worked, const char *what)
{
    if (!worked) {
        fprintf(stderr, "overhead: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void call_getppid(void)
{
    syscall(SYS_getppid);
}

static void fork_and_wait(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    must(child > 0 && waitpid(child, NULL, 0) == child, "fork");
}

static void *return_at_once(void *argument)
{
    return argument;
}

static void start_and_join(void)
{
    pthread_t thread;
    must(pthread_create(&thread, NULL, return_at_once, NULL) == 0 &&
             pthread_join(thread, NULL) == 0,
         "start a thread");
}

static void write_line(void)
{
    must(write(STDOUT_FILENO, "1234567\n", 8) == 8, "write");
}

static void write_block(void)
{
    static const char block[4096];
    must(write(STDOUT_FILENO, block, sizeof block) == sizeof block, "write");
}

static const struct load {
    const char *name;
    void (*step)(void);
    int steps;
} loads[] = {
    {"system calls (getppid)", call_getppid, 1000000},
    {"forks, each waited for", fork_and_wait, 500},
    {"threads, each joined", start_and_join, 2000},
    {"writes of 8 bytes", write_line, 200000},
    {"writes of 4 KiB", write_block, 8192},
};

static int be_load(const char *name)
{
    const struct load *load = loads;
    while (strcmp(load->name, name) != 0)
        load++;
    nanos began = clock_now();
    for (int i = 0; i < load->steps; i++)
        load->step();
    return fprintf(stderr, "%lld\n", (long long)(clock_now() - began)) < 0;
}

static nanos time_of(const char *const *argv)
{
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int status = 0;
    int flags = O_WRONLY | O_CREAT | O_TRUNC;
    must(posix_spawn_file_actions_init(&actions) == 0 &&
             posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, OUTPUT_FILE, flags, 0600) ==
                 0 &&
             posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, TIME_FILE, flags, 0600) ==
                 0 &&
             posix_spawn(&pid, argv[0], &actions, NULL, (char *const *)argv, environ) == 0 &&
             waitpid(pid, &status, 0) == pid && status == 0,
         "run a load; see " TIME_FILE);
    posix_spawn_file_actions_destroy(&actions);
    char line[64];
    FILE *file = fopen(TIME_FILE, "re");
    must(file && fgets(line, sizeof line, file) && fclose(file) == 0 && unlink(TIME_FILE) == 0 &&
             unlink(OUTPUT_FILE) == 0,
         "read the time");
    return strtoll(line, NULL, 10);
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return be_load(argv[2]);
    char self[PATH_MAX] = "";
    must(argc == 2 && readlink("/proc/self/exe", self, sizeof self - 1) > 0, "start");
    size_t rounds = (size_t)smaller((int64_t)measure_rounds(20), MAX_ROUNDS);
    printf("Programs under judge, in ms (medians of %zu, interleaved)\n  %-34s %9s %9s %7s\n",
           rounds, "", "outside", "inside", "ratio");
    for (size_t i = 0; i < sizeof loads / sizeof *loads; i++) {
        const char *inside[] = {argv[1], "-p", "judge", "--quiet",     "--read", self,
                                "--",    self, "load",  loads[i].name, NULL};
        nanos samples[2][MAX_ROUNDS];
        for (size_t round = 0; round < rounds; round++) {
            samples[0][round] = time_of(inside + 7);
            samples[1][round] = time_of(inside);
        }
        double outside_ms = measure_percentile(samples[0], rounds, 50);
        double inside_ms = measure_percentile(samples[1], rounds, 50);
        printf("  %7d %-26s %9.1f %9.1f %7.2f\n", loads[i].steps, loads[i].name, outside_ms,
               inside_ms, inside_ms / outside_ms);
    }
    return EXIT_SUCCESS;
}
