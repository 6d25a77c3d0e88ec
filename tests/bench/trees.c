/* usage: trees SBX
 * Measures what -p agent and --changes cost in a tree of 100,000 distinct files in 10,000
 * directories, beside find. Each figure is the median of interleaved runs on a warm cache. The tree
 * is made under $HOME. */
#include "bench/tree.h"

#include <sys/resource.h>

enum {
    DIRECTORIES = 10000,
    FILES = 10
};

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Directory 1234 is d1/d2/d3/d4. */
static void make_project(void)
{
    for (int d = 0; d < DIRECTORIES; d++) {
        char digits[16];
        char path[128] = ".";
        size_t length = 1;
        snprintf(digits, sizeof digits, "%d", d);
        for (const char *digit = digits; *digit; digit++)
            length += (size_t)sprintf(path + length, "/d%c", *digit);
        if (mkdir(path, 0755) < 0)
            err(1, "%s", path);
        for (int f = 0; f < FILES; f++) {
            sprintf(path + length, "/file%d.c", f);
            if (close(creat(path, 0644)) < 0)
                err(1, "%s", path);
        }
    }
}

static nanos children_cpu_time(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_CHILDREN, &usage) < 0)
        err(1, "getrusage");
    return clock_from_timeval(usage.ru_utime) + clock_from_timeval(usage.ru_stime);
}

static void compare(const char *title, const char *const *sbx, const char *peer,
                    const char *const *find, double target)
{
    size_t rounds = measure_rounds(20);
    nanos *samples = calloc(4 * rounds, sizeof *samples);
    if (!samples)
        err(1, "calloc");
    for (size_t round = 0; round < rounds; round++)
        for (size_t side = 0; side < 2; side++) {
            nanos before = children_cpu_time();
            if ((samples[side * rounds + round] = measure_run(side ? find : sbx, 0)) < 0)
                errx(1, "%s failed", side ? peer : title);
            samples[(2 + side) * rounds + round] = children_cpu_time() - before;
        }
    double median[4];
    for (size_t i = 0; i < 4; i++)
        median[i] = measure_percentile(samples + i * rounds, rounds, 50);
    printf("%s: %.1f ms, and %s %.1f ms: %.2f times (target %g; %.2f in CPU time; medians of %zu "
           "runs)\n",
           title, median[0], peer, median[1], median[0] / median[1], target, median[2] / median[3],
           rounds);
    free(samples);
}

static void measure(const char *sbx)
{
    make_project();
    const char *const *agent = ARGV(sbx, "-p", "agent", "--", "true");
    nanos first = measure_run(agent, 0);
    if (first < 0)
        errx(1, "-p agent failed");
    printf("the first -p agent launch on 100,000 files: %.1f ms\n", (double)first / MILLISECOND);
    compare("a repeated one", agent, "find", ARGV("find", "."), 0.25);

    if (close(creat("d9/d8/d7/d6/.env", 0644)) < 0 ||
        measure_run(ARGV(sbx, "--", "cat", "d9/d8/d7/d6/.env"), 0) < 0 ||
        measure_run(ARGV(sbx, "-p", "agent", "--", "cat", "d9/d8/d7/d6/.env"), 1) < 0)
        errx(1, "-p agent did not hide a new .env");

    compare("--changes", ARGV(sbx, "--changes", "--", "touch", "d1/file1.c"), "find -printf %T@",
            ARGV("find", ".", "-printf", "%T@"), 1.5);
    if (measure_run(ARGV(sbx, "cache", "clear"), 0) < 0)
        errx(1, "sbx cache clear failed");
}

int main(int argc, char **argv)
{
    return tree_main(argc, argv, measure);
}
