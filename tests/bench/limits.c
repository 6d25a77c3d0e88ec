/* usage: limits SBX
 * Measures how closely sbx -p judge holds a program to its limits, how true its figures are, and
 * what the watchdog costs. The load is this program again, as `limits LOAD NUMBER`. */
#include "bench/measure.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#define MIB 0x1p20
#define TREE_LIFE (WATCHED_SECONDS * SECOND + 300 * MILLISECOND)
#define REPORT "limits-report.json"

enum {
    MAX_WORDS = 16,
    MAX_ROUNDS = 100,
    TREE_PROCESSES = 50,
    SHARED_MIB = 16,
    WATCHED_SECONDS = 6,
};

static void must(bool worked, const char *what)
{
    if (!worked) {
        fprintf(stderr, "limits: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* The loads. Each prints one number: its size before it filled memory, or else its CPU time. */

/* It reads its clock rarely, since that also brings the kernel's count of it up to date. */
static void spin(nanos until)
{
    while (clock_read(CLOCK_PROCESS_CPUTIME_ID) < until)
        for (volatile int i = 0; i < (until == NEVER ? INT_MAX : 100000); i++)
            continue;
}

static void fill(size_t mebibytes, int flags)
{
    size_t size = mebibytes << 20;
    if (size == 0)
        return;
    volatile char *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    must(start != MAP_FAILED, "map memory");
    for (size_t at = 0, page = (size_t)getpagesize(); at < size; at += page)
        start[at] = 1;
}

static void grow_tree(size_t shared_mebibytes)
{
    fill(shared_mebibytes, 0);
    for (int i = 1; i < TREE_PROCESSES; i++) {
        pid_t child = fork();
        must(child >= 0, "fork");
        if (child == 0)
            _exit(pause());
    }
}

/* Resident, less the pages of mapped files, which the peak leaves out. */
static double anonymous_mebibytes(void)
{
    char line[256];
    char *next = NULL;
    FILE *sizes = fopen("/proc/self/statm", "re");
    must(sizes && fgets(line, sizeof line, sizes) && fclose(sizes) == 0, "read /proc/self/statm");
    double resident = strtod(line + strcspn(line, " "), &next);
    return (resident - strtod(next, NULL)) * getpagesize() / MIB;
}

static int be_load(const char *load, size_t number)
{
    bool populates = strcmp(load, "populate") == 0;
    if (populates || strcmp(load, "fill") == 0) {
        printf("%f\n", anonymous_mebibytes());
        fill(number, populates ? MAP_POPULATE : 0);
        return EXIT_SUCCESS;
    }
    if (strcmp(load, "spin") == 0)
        spin(number ? (nanos)number * MILLISECOND : NEVER);
    else
        grow_tree(number);
    printf("%f\n", (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
    must(fflush(stdout) == 0, "print");
    if (strcmp(load, "tree") == 0)
        usleep(TREE_LIFE / MICROSECOND);
    else if (strcmp(load, "busy-tree") == 0)
        spin(clock_read(CLOCK_PROCESS_CPUTIME_ID) + TREE_LIFE);
    return EXIT_SUCCESS;
}

/* Running sbx */

struct run {
    pid_t sbx;
    FILE *output;
    char printed[64];
    char report[8192];
};

static struct run start(const char *sbx, const char *option, const char *load, int number)
{
    char self[PATH_MAX] = "";
    char digits[16];
    int ends[2];
    must(readlink("/proc/self/exe", self, sizeof self - 1) > 0 && pipe2(ends, O_CLOEXEC) == 0,
         "prepare a run");
    snprintf(digits, sizeof digits, "%d", number);
    const char *argv[MAX_WORDS] = {sbx,  "-p",   "judge", "--quiet", "--report", REPORT, "--read",
                                   self, option, "--",    self,      load,       digits};
    struct run run = {.sbx = fork()};
    if (run.sbx == 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
        execv(sbx, (char *const *)argv);
    must(run.sbx > 0 && close(ends[1]) == 0 && (run.output = fdopen(ends[0], "r")), "start sbx");
    return run;
}

static const char *field(const struct run *run, const char *quoted_name)
{
    const char *found = strstr(run->report, quoted_name);
    must(found != NULL, "find a field of the report");
    found += strlen(quoted_name);
    return found + strspn(found, ": \"");
}

static void finish(struct run *run, const char *verdict)
{
    run->printed[fread(run->printed, 1, sizeof run->printed - 1, run->output)] = '\0';
    must(fclose(run->output) == 0 && waitpid(run->sbx, NULL, 0) == run->sbx, "wait for sbx");
    FILE *report = fopen(REPORT, "re");
    must(report && fread(run->report, 1, sizeof run->report - 1, report) > 0 &&
             fclose(report) == 0 && unlink(REPORT) == 0,
         "read the report");
    if (strncmp(field(run, "\"verdict\""), verdict, strlen(verdict)) != 0) {
        fprintf(stderr, "limits: expected the verdict %s in %s\n", verdict, run->report);
        exit(EXIT_FAILURE);
    }
}

static struct run judge(const char *sbx, const char *option, const char *load, int number,
                        const char *verdict)
{
    struct run run = start(sbx, option, load, number);
    finish(&run, verdict);
    return run;
}

/* The figures. Samples are in millionths of the unit that is printed. */

static size_t rounds_of(size_t usual)
{
    return (size_t)smaller((int64_t)measure_rounds(usual - 1), MAX_ROUNDS);
}

static void print_row(const char *name, int number, const char *unit, nanos *samples, size_t count)
{
    char label[64];
    snprintf(label, sizeof label, "%s %d %s", name, number, unit);
    printf("  %-44s %7zu %9.2f %9.2f %9.2f\n", label, count, measure_percentile(samples, count, 0),
           measure_percentile(samples, count, 50), measure_percentile(samples, count, 100));
}

static nanos cpu_beyond(const struct run *run, double seconds)
{
    return (nanos)((strtod(field(run, "\"cpu_seconds\""), NULL) - seconds) * SECOND);
}

static nanos peak_beyond(const struct run *run, double mebibytes)
{
    return (nanos)((strtod(field(run, "\"peak_memory_bytes\""), NULL) / MIB - mebibytes) * 1e6);
}

static void measure_cpu_overshoot(const char *sbx)
{
    nanos samples[MAX_ROUNDS];
    size_t rounds = rounds_of(4);
    puts("CPU time used past cpu_time, ms (target: 10)");
    for (size_t i = 0; i < rounds; i++) {
        struct run run = judge(sbx, "--cpu-time=1s", "spin", 0, "cpu_time");
        samples[i] = cpu_beyond(&run, 1);
    }
    print_row("spinning, with a limit of", 1, "s", samples, rounds);
}

static void measure_cpu_error(const char *sbx, int milliseconds)
{
    nanos samples[MAX_ROUNDS];
    size_t rounds = rounds_of(5);
    for (size_t i = 0; i < rounds; i++) {
        struct run run = judge(sbx, "--cpu-time=2s", "spin", milliseconds, "ok");
        samples[i] = cpu_beyond(&run, strtod(run.printed, NULL));
    }
    print_row("spinning for", milliseconds, "ms", samples, rounds);
}

static void measure_peak_error(const char *sbx, int mebibytes)
{
    nanos samples[MAX_ROUNDS];
    size_t rounds = rounds_of(3);
    for (size_t i = 0; i < rounds; i++) {
        struct run run = judge(sbx, "--memory=1G", "fill", mebibytes, "ok");
        samples[i] = peak_beyond(&run, mebibytes + strtod(run.printed, NULL));
    }
    print_row("filling", mebibytes, "MiB", samples, rounds);
}

static void measure_memory_overshoot(const char *sbx, const char *load, int mebibytes)
{
    nanos samples[MAX_ROUNDS];
    size_t rounds = rounds_of(5);
    char option[32];
    snprintf(option, sizeof option, "--memory=%dM", mebibytes);
    for (size_t i = 0; i < rounds; i++) {
        struct run run = judge(sbx, option, load, 1024, "memory");
        samples[i] = peak_beyond(&run, mebibytes);
    }
    print_row(*load == 'f' ? "page by page, with a limit of" : "MAP_POPULATE, with a limit of",
              mebibytes, "MiB", samples, rounds);
}

/* Of the supervisor and its children. Init is one of those, and the command is not. */
static nanos sbx_cpu(pid_t sbx)
{
    char path[64];
    char line[256];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", sbx, sbx);
    FILE *children = fopen(path, "re");
    must(children && fgets(line, sizeof line, children) && fclose(children) == 0, "find init");
    nanos cpu = 0;
    char *at = line;
    for (pid_t pid = sbx; pid > 0; pid = (pid_t)strtol(at, &at, 10)) {
        clockid_t clock = 0;
        must(clock_getcpuclockid(pid, &clock) == 0, "read the clock of sbx");
        cpu += clock_read(clock);
    }
    return cpu;
}

static void measure_watchdog(const char *sbx, const char *load, int shared_mebibytes)
{
    struct run run = start(sbx, "--cpu-time=10s", load, shared_mebibytes);
    must(fgets(run.printed, sizeof run.printed, run.output) != NULL, "hear from the tree");
    nanos began = clock_now();
    nanos before = sbx_cpu(run.sbx);
    sleep(WATCHED_SECONDS);
    nanos share =
        (nanos)(100e6 * (double)(sbx_cpu(run.sbx) - before) / (double)(clock_now() - began));
    finish(&run, "ok");
    print_row(*load == 't' ? "all asleep, sharing" : "one spinning, sharing", shared_mebibytes,
              "MiB", &share, 1);
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return be_load(argv[1], strtoul(argv[2], NULL, 10));
    if (argc != 2 || !strchr(argv[1], '/'))
        return fputs("usage: limits /PATH/TO/SBX\n", stderr), EXIT_FAILURE;
    const char *sbx = argv[1];
    struct run run = judge(sbx, "--cpu-time=2s", "fill", 0, "ok");
    const char *mechanism = field(&run, "\"memory\"");
    printf("limits under -p judge, by %-20.*s %7s %9s %9s %9s\n", (int)strcspn(mechanism, "\""),
           mechanism, "rounds", "least", "median", "most");

    measure_cpu_overshoot(sbx);
    puts("reported CPU time less the program's own clock, ms (target: 2, or 2%)");
    measure_cpu_error(sbx, 10);
    measure_cpu_error(sbx, 300);
    puts("reported peak less the allocation and the program itself, MiB (target: 1, or 2%)");
    measure_peak_error(sbx, 0);
    for (int mebibytes = 4; mebibytes <= 256; mebibytes *= 4)
        measure_peak_error(sbx, mebibytes);
    puts("memory taken past the limit, MiB");
    measure_memory_overshoot(sbx, "fill", 32);
    measure_memory_overshoot(sbx, "fill", 256);
    measure_memory_overshoot(sbx, "populate", 256);
    printf("sbx's share of a core with %d processes, %% (target: 2)\n", TREE_PROCESSES);
    measure_watchdog(sbx, "tree", 0);
    measure_watchdog(sbx, "tree", SHARED_MIB);
    measure_watchdog(sbx, "busy-tree", 0);
    measure_watchdog(sbx, "busy-tree", SHARED_MIB);
    return EXIT_SUCCESS;
}
