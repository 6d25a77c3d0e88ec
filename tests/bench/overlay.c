/* usage: overlay SBX
 * Measures whether the size of a tree shows in an overlay's start-up, or in the cost of listing one
 * change. Each figure is the median wall-clock time of interleaved runs on a warm cache. The trees
 * are made under $HOME. */
#include "bench/tree.h"

enum {
    TREES = 2
};

static const char *const trees[TREES] = {"small", "large"};

static void compare(const char *title, const char *const *argv)
{
    size_t rounds = measure_rounds(300);
    nanos *times = calloc(TREES * rounds, sizeof *times);
    if (!times)
        err(1, "calloc");
    for (size_t round = 0; round < rounds; round++)
        for (size_t t = 0; t < TREES; t++)
            if (chdir(trees[t]) < 0 || (times[t * rounds + round] = measure_run(argv, 0)) < 0 ||
                chdir("..") < 0)
                errx(1, "%s failed in the %s tree", title, trees[t]);
    double small = measure_percentile(times, rounds, 50);
    double large = measure_percentile(times + rounds, rounds, 50);
    printf("%s: %.2f ms on 100 files and %.2f ms on 100,000: %.2f times (target 1.2; medians of "
           "%zu runs)\n",
           title, small, large, large / small, rounds);
    free(times);
}

static void measure(const char *sbx)
{
    make_tree(trees[0], 1);
    make_tree(trees[1], 1000);
    compare("an overlay's start-up",
            (const char *const[]){sbx, "--overlay", ".", "--", "true", NULL});
    compare("with one change listed", (const char *const[]){sbx, "--overlay", ".", "--all-changes",
                                                            "--", "touch", "d0/new", NULL});
}

int main(int argc, char **argv)
{
    return tree_main(argc, argv, measure);
}
