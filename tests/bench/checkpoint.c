/* usage: checkpoint SBX
 * Measures a checkpoint and a fork of a session with 10 changes, on trees of two sizes and against
 * cp -a, and a command after 200 checkpoints. Each figure is the median wall-clock time of
 * interleaved runs on a warm cache. The trees are made under $HOME. */
#include "bench/tree.h"

enum {
    TREES = 2,
    COPIES = 3,
    CHECKPOINTS = 200
};

/* Each tree has a session of the same name. */
static const char *const trees[TREES] = {"small", "large"};

static nanos timed(const char *const *argv)
{
    nanos time = measure_run(argv, 0);
    if (time < 0)
        errx(1, "%s %s %s failed", argv[0], argv[1], argv[2]);
    return time;
}

#define RUN(...) timed((const char *const[]){__VA_ARGS__, NULL})

static nanos *new_samples(size_t count)
{
    nanos *samples = calloc(count, sizeof *samples);
    if (!samples)
        err(1, "calloc");
    return samples;
}

static void edit_ten_files(const char *sbx, const char *name)
{
    RUN(sbx, "session", "exec", name, "-c", "for f in d0/f?; do echo line >>$f; done");
}

/* All ten files are new to each checkpoint, so it shares none with the last. */
static void compare(const char *sbx, bool forks, double copy)
{
    const char *verb = forks ? "fork" : "checkpoint";
    size_t rounds = measure_rounds(100);
    nanos *times = new_samples(TREES * rounds);
    for (size_t round = 0; round < rounds; round++)
        for (size_t t = 0; t < TREES; t++) {
            edit_ten_files(sbx, trees[t]);
            times[t * rounds + round] = RUN(sbx, "session", verb, trees[t], "measured");
            if (forks)
                RUN(sbx, "session", "close", "measured", "--discard");
            else
                RUN(sbx, "session", verb, trees[t], "measured", "--remove");
        }
    double small = measure_percentile(times, rounds, 50);
    double large = measure_percentile(times + rounds, rounds, 50);
    printf("a %s with 10 changes: %.2f ms on 100 files and %.2f ms on 100,000: %.2f times (target "
           "1.5), and %.4f of cp -a (target 0.1; medians of %zu runs)\n",
           verb, small, large, large / small, large / copy, rounds);
    free(times);
}

static void compare_commands(const char *sbx)
{
    const char *const names[] = {"plain", "small"};
    size_t rounds = measure_rounds(500);
    nanos *times = new_samples(2 * rounds);
    RUN(sbx, "session", "fork", "small", "plain");
    for (int i = 0; i < CHECKPOINTS; i++) {
        char label[16];
        snprintf(label, sizeof label, "c%d", i);
        edit_ten_files(sbx, "small");
        RUN(sbx, "session", "checkpoint", "small", label);
    }
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < 2; i++)
            times[i * rounds + round] = RUN(sbx, "session", "exec", names[i], "--", "ls", "-lR");
    double none = measure_percentile(times, rounds, 50);
    double many = measure_percentile(times + rounds, rounds, 50);
    printf(
        "ls -lR of 100 files: %.2f ms with no checkpoint and %.2f ms after %d: %.2f times (target "
        "1.5; medians of %zu runs)\n",
        none, many, CHECKPOINTS, many / none, rounds);
    RUN(sbx, "session", "close", "plain", "--discard");
    free(times);
}

static void measure(const char *sbx)
{
    nanos copies[COPIES];
    char state[PATH_MAX];
    if (mkdir("state", 0700) < 0 || !realpath("state", state) ||
        setenv("XDG_STATE_HOME", state, 1) < 0)
        err(1, "state");
    make_tree(trees[0], 1);
    make_tree(trees[1], 1000);
    for (size_t i = 0; i < COPIES; i++) {
        copies[i] = RUN("cp", "-a", "large", "copy");
        RUN("rm", "-r", "copy");
    }
    double copy = measure_percentile(copies, COPIES, 50);
    printf("cp -a of 100,000 files: %.0f ms\n", copy);
    for (size_t t = 0; t < TREES; t++) {
        if (chdir(trees[t]) < 0)
            err(1, "%s", trees[t]);
        RUN(sbx, "session", "open", trees[t], "--overlay", ".", "--idle", "5m");
        if (chdir("..") < 0)
            err(1, "..");
    }
    compare(sbx, false, copy);
    compare(sbx, true, copy);
    compare_commands(sbx);
    for (size_t t = 0; t < TREES; t++)
        RUN(sbx, "session", "close", trees[t], "--discard");
}

int main(int argc, char **argv)
{
    return tree_main(argc, argv, measure);
}
