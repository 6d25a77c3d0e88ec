/* usage: gvisor SBX
 * Compares a launch on the gvisor back end with one by `runsc do` alone. */
#include "bench/measure.h"

enum {
    MAX_ROUNDS = 41,
    ROWS = 3
};

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    const char *const names[ROWS] = {"runsc do", "sbx, default policy", "sbx -p judge"};
    const char *const *const commands[ROWS] = {
        (const char *[]){"runsc", "--rootless", "--ignore-cgroups", "--network=none", "do",
                         "/bin/true", NULL},
        (const char *[]){argv[1], "--backend", "gvisor", "--", "/bin/true", NULL},
        (const char *[]){argv[1], "--backend", "gvisor", "-p", "judge", "--", "/bin/true", NULL}};
    if (measure_run((const char *[]){"runsc", "--version", NULL}, 0) < 0) {
        puts("gvisor: skipped, since runsc is not installed");
        return EXIT_SUCCESS;
    }
    nanos times[ROWS][MAX_ROUNDS];
    size_t rounds = (size_t)smaller((int64_t)measure_rounds(MAX_ROUNDS - 1), MAX_ROUNDS);
    for (size_t round = 0; round < rounds; round++)
        for (size_t row = 0; row < ROWS; row++)
            if ((times[row][round] = measure_run(commands[row], 0)) < 0) {
                fprintf(stderr, "%s failed\n", names[row]);
                return EXIT_FAILURE;
            }
    printf("gvisor: launching /bin/true, median of %zu, interleaved\n", rounds);
    double alone = measure_percentile(times[0], rounds, 50);
    for (size_t row = 0; row < ROWS; row++) {
        double median = measure_percentile(times[row], rounds, 50);
        printf("  %-20s %7.1f ms  %.2f times\n", names[row], median, median / alone);
    }
    return EXIT_SUCCESS;
}
