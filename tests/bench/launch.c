/* usage: launch SBX
 * Times launches of /bin/true under sbx and its peers, interleaved in a shuffled order. Run it as
 * an ordinary user, from a project directory that has a .git; SBX-static and the floors are looked
 * for beside SBX. $BENCH_EARLIER may name another build of sbx to compare. */
#include "bench/measure.h"

#include <limits.h>
#include <string.h>

enum {
    MAX_WORDS = 96,
    ROUNDS = 1000,
    IDLE_ROUNDS = 10,
    CPU_LAUNCHES = 500
};

#define BWRAP "bwrap --unshare-all --die-with-parent --new-session "
#define PRIVATE "--proc /proc --dev /dev --tmpfs /dev/shm --tmpfs /tmp --tmpfs /var/tmp "
#define PROJECT "--bind PROJECT PROJECT --ro-bind PROJECT/.git PROJECT/.git "
#define HOST "--ro-bind / / --ro-bind /etc/hosts /etc/hosts " PRIVATE "--tmpfs /run "

struct row {
    const char *name;
    const char *line;
    int baseline; /* the row that it is a share of */
    int floor;    /* likewise, or 0 */
    const char *argv[MAX_WORDS];
    const char *const *files; /* to open as descriptors 3 and up, or NULL */
    nanos *samples;
    double median;
};

enum {
    BWRAP_DEFAULT,
    BWRAP_JUDGE,
    BWRAP_PRINTED,
    FLOOR,
    FLOOR_STATIC,
    BWRAP_PLAIN,
    SBX_JUDGE
};

static struct row rows[] = {
    [BWRAP_DEFAULT] = {"bwrap, default's mounts",
                       BWRAP HOST "--overlay-src HOME --tmp-overlay HOME " PROJECT},
    [BWRAP_JUDGE] =
        {"bwrap, judge's mounts",
         BWRAP "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib "
               "--symlink usr/lib64 /lib64 --ro-bind-try /etc/alternatives /etc/alternatives "
               "--ro-bind /etc/ld.so.cache /etc/ld.so.cache --ro-bind /etc/passwd /etc/passwd "
               "--ro-bind /etc/group /etc/group --ro-bind /etc/hosts /etc/hosts "
               "--ro-bind-try /etc/nsswitch.conf /etc/nsswitch.conf " PRIVATE "--tmpfs PROJECT",
         BWRAP_JUDGE},
    [BWRAP_PRINTED] = {"bwrap, as sbx calls it", "", BWRAP_DEFAULT},
    [FLOOR] = {"floor", "BIN/floor"},
    [FLOOR_STATIC] = {"floor, static", "BIN/floor-static"},
    [BWRAP_PLAIN] = {"plain bwrap", PLAIN_BWRAP},
    [SBX_JUDGE] = {"sbx -p judge", "SBX -p judge --", BWRAP_JUDGE, FLOOR},
    {"sbx -p judge, static", "SBX-static -p judge --", BWRAP_JUDGE, FLOOR_STATIC},
    {"sbx", "SBX --", BWRAP_DEFAULT, FLOOR},
    {"sbx, static", "SBX-static --", BWRAP_DEFAULT, FLOOR_STATIC},
    {"earlier sbx -p judge", "EARLIER -p judge --", BWRAP_JUDGE, FLOOR},
    {"earlier sbx", "EARLIER --", BWRAP_DEFAULT, FLOOR},
    {"floor of Landlock", "BIN/floor_landlock"},
    {"sbx --backend landlock", "SBX -p ci --backend landlock --"},
    {"the same, static", "SBX-static -p ci --backend landlock --"},
    {"sbx --backend bwrap", "SBX --backend bwrap --", BWRAP_PRINTED},
    {"sbx --backend none", "SBX --backend none --"},
    {"no sandbox", ""},
    {"firejail", "firejail --quiet --noprofile --net=none --seccomp --caps.drop=all --nonewprivs "
                 "--private-dev --private-tmp --ipc-namespace --hostname=sandbox"},
    {"nsjail", "nsjail -Mo -q --chroot / -T /tmp -T /var/tmp -T /run -B PROJECT --"},
    {"isolate", "isolate -s -b 999 -p --run --", BWRAP_JUDGE},
};

enum {
    ROWS = sizeof rows / sizeof *rows
};

static char *substitute(char *word, const char *name, const char *value)
{
    char *made = word;
    if (strncmp(word, name, strlen(name)) == 0 &&
        asprintf(&made, "%s%s", value, word + strlen(name)) < 0)
        exit(EXIT_FAILURE);
    return made;
}

/* The shell command that sbx prints pipes some files in. Called in bwrap's place, this program
 * keeps those and the arguments, so that they can be replayed with no shell. */
static int record(char **argv)
{
    FILE *words = fopen("bwrap.words", "we");
    for (argv++; words && *argv && strcmp(*argv, "--") != 0; argv++)
        fprintf(words, "%s\n", *argv);
    return words && fclose(words) == 0 && system("cat <&3 >bwrap.3 && cat <&4 >bwrap.4") == 0
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static size_t replay(struct row *row, const char *sbx)
{
    static const char *const files[] = {"bwrap.3", "bwrap.4", NULL};
    const char *script = "\"$0\" explain --backend bwrap --format bwrap -- /bin/true |"
                         "sed \"/^env -i/s| [^ ]*bwrap | $1 --record |\" | sh";
    const char *self = realpath("/proc/self/exe", NULL);
    FILE *words = measure_run((const char *[]){"sh", "-c", script, sbx, self, NULL}, 0) < 0
                      ? NULL
                      : fopen("bwrap.words", "re");
    size_t count = 0;
    row->argv[count++] = words ? "bwrap" : "false";
    for (char line[PATH_MAX]; words && count < MAX_WORDS - 2 && fgets(line, sizeof line, words);)
        row->argv[count++] = strndup(line, strcspn(line, "\n"));
    row->files = files;
    if (words)
        fclose(words);
    return count;
}

/* Splits a row's line, and tries it. */
static bool prepare(struct row *row, const char *sbx)
{
    char *bin = strndup(sbx, (size_t)(strrchr(sbx, '/') - sbx));
    size_t count = row == &rows[BWRAP_PRINTED] ? replay(row, sbx) : 0;
    for (char *word = strtok(strdup(row->line), " "); word; word = strtok(NULL, " ")) {
        word = substitute(substitute(word, "SBX", sbx), "BIN", bin);
        if (getenv("BENCH_EARLIER"))
            word = substitute(word, "EARLIER", getenv("BENCH_EARLIER"));
        row->argv[count++] =
            substitute(substitute(word, "HOME", getenv("HOME")), "PROJECT", getcwd(NULL, 0));
    }
    row->argv[count++] = "/bin/true";
    row->argv[count] = NULL;
    return measure_run_with(row->argv, row->files, 0) >= 0;
}

static nanos launch(const struct row *row)
{
    nanos time = measure_run_with(row->argv, row->files, 0);
    if (time < 0) {
        fprintf(stderr, "launch: %s failed\n", row->name);
        exit(EXIT_FAILURE);
    }
    return time;
}

static void interleave(size_t rounds)
{
    unsigned short seed[3] = {1, 2, 3};
    size_t order[ROWS];
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < ROWS; i++) {
            size_t other = (size_t)nrand48(seed) % (i + 1);
            order[i] = other < i ? order[other] : i;
            order[other] = i;
        }
        for (size_t i = 0; i < ROWS; i++)
            if (rows[order[i]].samples)
                rows[order[i]].samples[round] = launch(&rows[order[i]]);
    }
}

/* What all processors have spent on anything but idling, in milliseconds. */
static double machine_busy(void)
{
    char line[256] = "";
    FILE *stat = fopen("/proc/stat", "re");
    if (!stat || !fgets(line, sizeof line, stat) || fclose(stat) != 0)
        exit(EXIT_FAILURE);
    char *at = line + strlen("cpu");
    double ticks = 0;
    for (int field = 0; field < 7; field++) {
        double value = strtod(at, &at);
        ticks += field == 3 || field == 4 ? 0 : value; /* idle and iowait */
    }
    return ticks * 1000 / (double)sysconf(_SC_CLK_TCK);
}

/* With a pause at the end, so that teardown which was left to the kernel is counted. */
static double machine_cpu_per_launch(const struct row *row)
{
    size_t launches = measure_rounds(CPU_LAUNCHES);
    double before = machine_busy();
    for (size_t i = 0; i < launches; i++)
        launch(row);
    usleep(500000);
    return (machine_busy() - before) / (double)launches;
}

static void print_share(const struct row *row, int of)
{
    if (rows[of].samples)
        printf(" %9.2f", row->median / rows[of].median);
    else
        printf(" %9s", "-");
}

static void measure_after_idling(void)
{
    size_t rounds = measure_rounds(IDLE_ROUNDS);
    struct row *pair[] = {&rows[SBX_JUDGE], &rows[BWRAP_JUDGE]};
    if (!pair[0]->samples || !pair[1]->samples)
        return;
    for (size_t i = 0; i < 2 * rounds; i++) {
        sleep(2);
        pair[i % 2]->samples[i / 2] = launch(pair[i % 2]);
    }
    double ours = measure_percentile(pair[0]->samples, rounds, 50);
    double theirs = measure_percentile(pair[1]->samples, rounds, 50);
    printf("after two idle seconds (%zu rounds): sbx -p judge %.2f ms, bwrap %.2f ms, share %.2f\n",
           rounds, ours, theirs, ours / theirs);
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "--record") == 0)
        return record(argv + 1);
    if (argc != 2 || !strchr(argv[1], '/') || !getenv("HOME"))
        return fputs("usage: launch /PATH/TO/SBX\n", stderr), EXIT_FAILURE;
    size_t rounds = measure_rounds(ROUNDS);
    bool boxed = measure_run((const char *[]){"isolate", "-b", "999", "--init", NULL}, 0) >= 0;
    if (!prepare(&rows[BWRAP_DEFAULT], argv[1])) {
        puts("this bwrap has no overlays, so its row lacks the one on the home directory");
        rows[BWRAP_DEFAULT].line = BWRAP HOST PROJECT;
    }
    for (struct row *row = rows; row < rows + ROWS; row++)
        row->samples = prepare(row, argv[1]) ? calloc(rounds, sizeof(nanos)) : NULL;
    interleave(rounds);

    printf("launches of /bin/true, %zu rounds\n%-26s %9s %9s %9s %9s %9s %9s\n", rounds, "",
           "median ms", "p99 ms", "CPU ms", "of plain", "of bwrap", "of floor");
    for (struct row *row = rows; row < rows + ROWS; row++)
        row->median = row->samples ? measure_percentile(row->samples, rounds, 50) : 0;
    for (struct row *row = rows; row < rows + ROWS; row++) {
        if (!row->samples) {
            printf("%-26s not installed, or does not run here\n", row->name);
            continue;
        }
        printf("%-26s %9.2f %9.2f %9.2f", row->name, row->median,
               measure_percentile(row->samples, rounds, 99),
               getenv("BENCH_WALL_ONLY") ? 0 : machine_cpu_per_launch(row));
        print_share(row, BWRAP_PLAIN);
        print_share(row, row->baseline);
        if (row->floor)
            print_share(row, row->floor);
        putchar('\n');
    }
    if (!getenv("BENCH_WALL_ONLY"))
        measure_after_idling();
    if (boxed)
        measure_run((const char *[]){"isolate", "-b", "999", "--cleanup", NULL}, 0);
    return EXIT_SUCCESS;
}
