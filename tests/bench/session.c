/* usage: session SBX
 * Times /bin/true in an open session against a launch of bwrap with the same mounts, interleaved in
 * a shuffled order. Run it as an ordinary user, from a project directory that has a .git. */
#include "bench/measure.h"

#include <string.h>

enum {
    MAX_WORDS = 48,
    ROUNDS = 1000
};

struct row {
    const char *name;
    const char *argv[MAX_WORDS];
    nanos *samples;
};

static void interleave(struct row *rows, size_t count, size_t rounds)
{
    unsigned short seed[3] = {1, 2, 3};
    for (size_t round = 0; round < rounds; round++) {
        size_t first = (size_t)nrand48(seed);
        bool backwards = nrand48(seed) % 2;
        for (size_t i = 0; i < count; i++) {
            struct row *row = &rows[(first + (backwards ? count - i : i)) % count];
            if (row->samples && (row->samples[round] = measure_run(row->argv, 0)) < 0) {
                free(row->samples);
                row->samples = NULL;
            }
        }
    }
}

static void print_rows(struct row *rows, size_t count, size_t rounds)
{
    printf("runs of /bin/true, %zu rounds\n%-30s %9s %9s %9s\n", rounds, "", "median ms", "p99 ms",
           "of bwrap");
    for (struct row *row = rows; row < rows + count; row++) {
        if (!row->samples) {
            printf("%-30s not installed, or does not run here\n", row->name);
            continue;
        }
        double median = measure_percentile(row->samples, rounds, 50);
        printf("%-30s %9.2f %9.2f", row->name, median,
               measure_percentile(row->samples, rounds, 99));
        if (rows->samples)
            printf(" %9.2f", median / measure_percentile(rows->samples, rounds, 50));
        putchar('\n');
    }
}

static bool run_verb(const char *sbx, const char *verb, const char *name, const char *preset)
{
    return measure_run((const char *[]){sbx, "session", verb, name, preset ? "--idle=1m" : NULL,
                                        "-p", preset, NULL},
                       0) >= 0;
}

int main(int argc, char **argv)
{
    char *project = getcwd(NULL, 0);
    char *git = NULL;
    char *linked = NULL;
    if (argc != 2 || !project || asprintf(&git, "%s/.git", project) < 0 ||
        asprintf(&linked, "%s-static", argv[1]) < 0)
        return fputs("usage: session /PATH/TO/SBX\n", stderr), EXIT_FAILURE;
    const char *sbx = argv[1];
    /* bwrap lacks the overlay on the home directory, which only makes it faster. */
    /* clang-format off */
    struct row rows[] = {
        {"bwrap, default's mounts",
         {"bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/", "/",
          "--ro-bind", "/etc/hosts", "/etc/hosts", "--proc", "/proc", "--dev", "/dev",
          "--tmpfs", "/dev/shm", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--tmpfs", "/run",
          "--bind", project, project, "--ro-bind", git, git, "/bin/true"}},
        {"sbx session exec", {sbx, "session", "exec", "bench", "/bin/true"}},
        {"sbx session exec, static", {linked, "session", "exec", "bench", "/bin/true"}},
        {"sbx session exec, untrusted", {sbx, "session", "exec", "bench-untrusted", "/bin/true"}},
        {"sbx", {sbx, "--", "/bin/true"}},
        {"no sandbox", {"/bin/true"}},
    };
    /* clang-format on */
    size_t count = sizeof rows / sizeof *rows;
    size_t rounds = measure_rounds(ROUNDS);
    bool opened = run_verb(sbx, "open", "bench", "default") &&
                  run_verb(sbx, "open", "bench-untrusted", "untrusted");
    for (size_t i = 0; opened && i < count; i++)
        rows[i].samples = calloc(rounds, sizeof(nanos));
    interleave(rows, count, rounds);
    print_rows(rows, count, rounds);
    bool closed = run_verb(sbx, "close", "bench", NULL);
    return run_verb(sbx, "close", "bench-untrusted", NULL) && closed ? EXIT_SUCCESS : EXIT_FAILURE;
}
