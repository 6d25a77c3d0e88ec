/* usage: audit SBX
 * Measures what --audit adds to a run: reading many small files, and a build of sbx itself from the
 * copy of its source in $BENCH_SOURCE. */
#include "bench/measure.h"

enum {
    FILES = 100000,
    FILES_PER_DIRECTORY = 1000,
    MAX_ROUNDS = 21
};

static void must(bool worked, const char *what)
{
    if (!worked) {
        fprintf(stderr, "audit: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void shell(const char *script)
{
    must(measure_run((const char *[]){"sh", "-ec", script, NULL}, 0) >= 0, script);
}

static void make_files(void)
{
    char script[256];
    snprintf(script, sizeof script,
             "for d in $(seq %d); do mkdir -p audit/files/$d; "
             "seq %d | split -l 1 -a 3 - audit/files/$d/; done",
             FILES / FILES_PER_DIRECTORY, FILES_PER_DIRECTORY);
    shell(script);
}

static void compare(const char *sbx, const char *title, const char *script, size_t usual_rounds)
{
    const char *plain[] = {sbx, "-c", script, NULL};
    const char *audited[] = {sbx, "--audit", "audit/log", "-c", script, NULL};
    size_t rounds = (size_t)smaller((int64_t)measure_rounds(usual_rounds), MAX_ROUNDS);
    nanos samples[2][MAX_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        samples[0][round] = measure_run(plain, 0);
        samples[1][round] = measure_run(audited, 0);
        must(samples[0][round] >= 0 && samples[1][round] >= 0, title);
    }
    double plain_ms = measure_percentile(samples[0], rounds, 50);
    double audited_ms = measure_percentile(samples[1], rounds, 50);
    printf("  %-34s %9.0f %9.0f %7.2f\n", title, plain_ms, audited_ms, audited_ms / plain_ms);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    must(argc == 2, "start");
    printf("The audit, in ms (medians, interleaved)\n  %-34s %9s %9s %7s\n", "", "sbx", "--audit",
           "ratio");
    make_files();
    compare(argv[1], "read 100,000 small files", "find audit/files -type f -exec cat {} +", 6);
    if (getenv("BENCH_SOURCE")) {
        shell("cp -R \"$BENCH_SOURCE\" audit/source; cd audit/source; ./configure");
        compare(argv[1], "build sbx", "make -C audit/source -B -j\"$(nproc)\"", 2);
    }
    shell("rm -r audit");
    return EXIT_SUCCESS;
}
