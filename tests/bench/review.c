/* usage: review SBX
 * Times `session diff` of 20,000 edited files against `diff -ru` of two plain copies of the same
 * trees. Each figure is the median wall-clock time of interleaved runs on a warm cache. */
#include "bench/tree.h"

/* Each file has 100 lines, of which one is edited. */
static const char prepare[] =
    "fill='BEGIN { for (f = 0; f < 20000; f++) { name = \"d\" int(f / 100) \"/f\" f;"
    " for (n = 0; n < 100; n++) print \"line\", n, \"of file\", f, (n == 50 ? word : \"\") >name;"
    " close(name) } }';"
    "mkdir old new; for tree in old new; do"
    " (cd $tree; seq -f d%g 0 199 | xargs mkdir; awk -v word=$tree \"$fill\"); done; cd old;"
    "\"$0\" session open bench-review --idle 5m --overlay .;"
    "\"$0\" session exec bench-review -- awk -v word=new \"$fill\";"
    "[ $(\"$0\" session diff bench-review | grep -c '^+line') = 20000 ]";

static void measure(const char *sbx)
{
    /* Both write to a file: GNU diff can skip its work when the output is /dev/null. */
    const char *const ours[] = {"sh", "-c", "exec \"$0\" session diff bench-review >patch", sbx,
                                NULL};
    const char *const theirs[] = {"sh", "-c", "exec diff -ru old new >patch", NULL};
    size_t rounds = measure_rounds(6);
    nanos *times = calloc(2 * rounds, sizeof *times);
    bool ran = times && measure_run((const char *const[]){"sh", "-ec", prepare, sbx, NULL}, 0) >= 0;
    for (size_t round = 0; ran && round < rounds; round++)
        ran = (times[round] = measure_run(ours, 0)) >= 0 &&
              (times[rounds + round] = measure_run(theirs, 1)) >= 0;
    measure_run((const char *const[]){sbx, "session", "close", "bench-review", "--discard", NULL},
                0);
    if (!ran)
        errx(1, "the diff of 20,000 files could not be measured");
    double session = measure_percentile(times, rounds, 50);
    double plain = measure_percentile(times + rounds, rounds, 50);
    printf("session diff of 20,000 edited files: %.0f ms, and diff -ru %.0f ms: %.2f times "
           "(target 3; medians of %zu runs)\n",
           session, plain, session / plain, rounds);
    free(times);
}

int main(int argc, char **argv)
{
    return tree_main(argc, argv, measure);
}
