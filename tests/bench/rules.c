/* usage: rules SBX
 * Measures what patterns and long lists of rules add to a launch. Each figure is the median
 * wall-clock time of interleaved runs on a warm cache. Its tree is made under $HOME. */
#include "bench/tree.h"

#include <sys/stat.h>

enum {
    DIRECTORIES = 1000,
    ROUNDS = 7
};

enum subject {
    PLAIN,
    PATTERN,
    FIND,
    HIDE_100,
    HIDE_1000,
    PROTECT_100,
    PROTECT_1000,
    SUBJECTS
};

static nanos time_of(const char *const *argv)
{
    nanos time = measure_run(argv, 0);
    if (time < 0)
        errx(1, "%s %s %s failed", argv[0], argv[1], argv[2]);
    return time;
}

/* One directory in a hundred has a .env. */
static void enter_project(void)
{
    make_tree("project", DIRECTORIES);
    if (chdir("project") < 0)
        err(1, "project");
    for (int d = 0; d < DIRECTORIES; d += 100) {
        char path[64];
        snprintf(path, sizeof path, "d%d/.env", d);
        if (close(creat(path, 0644)) < 0)
            err(1, "%s", path);
    }
}

static void write_policy(const char *name, const char *key, int count)
{
    FILE *file = fopen(name, "we");
    if (!file)
        err(1, "%s", name);
    fputs("[filesystem]\n", file);
    for (int d = 0; d < count; d++)
        fprintf(file, "%s = d%d/f1\n", key, d);
    if (fclose(file) != 0)
        err(1, "%s", name);
}

static void print_growth(const char *key, double plain, double few, double many)
{
    printf("%s: 1,000 rules take %.1f ms and 100 take %.1f ms: %.1f times (target 12); "
           "%.1f times without the plain launch\n",
           key, many, few, many / few, (many - plain) / (few - plain));
}

static void measure(const char *sbx)
{
    const char *const commands[SUBJECTS][8] = {
        [PLAIN] = {sbx, "--", "true"},
        [PATTERN] = {sbx, "--hide", "**/.env", "--", "true"},
        [FIND] = {"find", ".", "-name", ".env"},
        [HIDE_100] = {sbx, "-p", "hide-100.ini", "--", "true"},
        [HIDE_1000] = {sbx, "-p", "hide-1000.ini", "--", "true"},
        [PROTECT_100] = {sbx, "-p", "protect-100.ini", "--", "true"},
        [PROTECT_1000] = {sbx, "-p", "protect-1000.ini", "--", "true"},
    };
    enter_project();
    for (enum subject s = HIDE_100; s < SUBJECTS; s++)
        write_policy(commands[s][2], s < PROTECT_100 ? "hide" : "protect",
                     s == HIDE_100 || s == PROTECT_100 ? 100 : 1000);

    nanos times[SUBJECTS][ROUNDS];
    double median[SUBJECTS];
    for (int round = 0; round < ROUNDS; round++)
        for (enum subject s = 0; s < SUBJECTS; s++)
            times[s][round] = time_of(commands[s]);
    for (enum subject s = 0; s < SUBJECTS; s++)
        median[s] = measure_percentile(times[s], ROUNDS, 50);
    double added = median[PATTERN] - median[PLAIN];
    printf("a plain launch takes %.1f ms (medians of %d runs)\n", median[PLAIN], ROUNDS);
    printf("hide = **/.env on 100,000 files adds %.1f ms and find takes %.1f ms: %.2f times "
           "(target 1.2)\n",
           added, median[FIND], added / median[FIND]);
    print_growth("hide", median[PLAIN], median[HIDE_100], median[HIDE_1000]);
    print_growth("protect", median[PLAIN], median[PROTECT_100], median[PROTECT_1000]);
}

int main(int argc, char **argv)
{
    return tree_main(argc, argv, measure);
}
