/* usage: batch SBX
 * Counts the jobs a second of sbx batch and of bwrap under xargs, two at a time, each job being
 * /bin/true. Then it runs a batch ten times as long, and looks at what that holds and leaves. */
#include "bench/measure.h"

#include <glob.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    JOBS = 10000
};

#define BWRAP                                                                                      \
    "bwrap --unshare-all --die-with-parent --new-session "                                         \
    "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 "       \
    "/lib64 "                                                                                      \
    "--ro-bind-try /etc/alternatives /etc/alternatives --ro-bind /etc/ld.so.cache "                \
    "/etc/ld.so.cache "                                                                            \
    "--proc /proc --dev /dev --tmpfs /dev/shm --tmpfs /tmp --tmpfs /var/tmp --tmpfs \"$PWD\""

struct figures {
    double seconds;
    long resident_kib; /* of the front and its workers, after the last report */
    long descriptors;
};

static void must(bool done, const char *what)
{
    if (!done) {
        fprintf(stderr, "batch: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static long count_paths(const char *pattern)
{
    glob_t found = {0};
    long count = glob(pattern, 0, NULL, &found) == 0 ? (long)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void read_text(const char *path, char *text, size_t size)
{
    FILE *file = fopen(path, "re");
    must(file, path);
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
}

static void add_process(long pid, struct figures *figures)
{
    char path[64];
    char text[8192];
    snprintf(path, sizeof path, "/proc/%ld/status", pid);
    read_text(path, text, sizeof text);
    const char *resident = strstr(text, "VmRSS:");
    must(resident, "reading VmRSS");
    figures->resident_kib += strtol(resident + strlen("VmRSS:"), NULL, 10);
    snprintf(path, sizeof path, "/proc/%ld/fd/*", pid);
    figures->descriptors += count_paths(path);
}

/* Returns how many there are, and adds them up if `figures` is not NULL. */
static long add_children(pid_t parent, struct figures *figures)
{
    char path[64];
    char text[4096];
    long count = 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, parent);
    read_text(path, text, sizeof text);
    for (char *word = strtok(text, " \n"); word; word = strtok(NULL, " \n"), count++)
        if (figures)
            add_process(strtol(word, NULL, 10), figures);
    return count;
}

static pid_t feed(int fd, size_t jobs)
{
    pid_t pid = fork();
    must(pid >= 0, "fork");
    if (pid > 0)
        return pid;
    FILE *lines = fdopen(fd, "w");
    for (size_t i = 0; lines && i < jobs; i++)
        fprintf(lines, "{\"id\": %zu, \"command\": [\"/bin/true\"]}\n", i);
    _exit(lines && fclose(lines) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* The input stays open until the last report, so that sbx is still there to be looked at. */
static struct figures run_batch(const char *sbx, const char *network, size_t jobs)
{
    struct figures figures = {0};
    int in[2];
    int out[2];
    must(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0, "pipe");
    nanos began = clock_now();
    pid_t pid = fork();
    must(pid >= 0, "fork");
    if (pid == 0) {
        if (dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0)
            execl(sbx, sbx, "batch", "-q", "-p", "judge", "-j2", "--network", network, NULL);
        _exit(EXIT_FAILURE);
    }
    close(in[0]);
    close(out[1]);
    pid_t feeder = feed(in[1], jobs);
    FILE *reports = fdopen(out[0], "r");
    char line[8192];
    for (size_t i = 0; i < jobs; i++)
        must(reports && fgets(line, sizeof line, reports) && strstr(line, "\"verdict\": \"ok\""),
             "a job");
    add_process(pid, &figures);
    add_children(pid, &figures);
    close(in[1]);
    int status = 0;
    must(waitpid(feeder, NULL, 0) == feeder && waitpid(pid, &status, 0) == pid && status == 0,
         "sbx batch");
    figures.seconds = (double)(clock_now() - began) / SECOND;
    fclose(reports);
    return figures;
}

/* In seconds; negative if it does not run here. xargs adds a number, which /bin/true ignores. */
static double run_bwrap(const char *line, size_t jobs)
{
    char script[1024];
    snprintf(script, sizeof script, "seq %zu | xargs -P2 -n1 %s /bin/true", jobs, line);
    return (double)measure_run((const char *[]){"sh", "-c", script, NULL}, 0) / SECOND;
}

static long count_lines(const char *command)
{
    long count = 0;
    FILE *output = popen(command, "re");
    must(output, command);
    for (int byte; (byte = getc(output)) != EOF;)
        count += byte == '\n';
    pclose(output);
    return count;
}

static void print_rate(const char *name, size_t jobs, double seconds, double bwrap)
{
    printf("%-44s %9.0f", name, (double)jobs / seconds);
    if (bwrap > 0)
        printf(" %9.2f", bwrap / seconds);
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: batch /PATH/TO/SBX\n", stderr), EXIT_FAILURE;
    const char *list_mounts = "cat /proc/self/mountinfo";
    const char *list_groups = "find /sys/fs/cgroup -name 'sbx-*' 2>/dev/null";
    size_t jobs = measure_rounds(JOBS);
    printf("%zu jobs of /bin/true\n%-44s %9s %9s\n", jobs, "", "jobs/s", "of plain");
    long mounts = count_lines(list_mounts);
    long groups = count_lines(list_groups);

    /* Half of bwrap's jobs come before sbx's and half after, in case the machine's speed drifts. */
    double same = run_bwrap(BWRAP, jobs);
    double bwrap = run_bwrap(PLAIN_BWRAP, jobs / 2);
    struct figures few = run_batch(argv[1], "none", jobs);
    struct figures looped = run_batch(argv[1], "loopback", jobs);
    bwrap += run_bwrap(PLAIN_BWRAP, jobs - jobs / 2);
    if (bwrap > 0) {
        print_rate("plain bwrap under xargs -P2", jobs, bwrap, bwrap);
        print_rate("the same, with judge's mounts", jobs, same, bwrap);
    } else {
        puts("bwrap is not installed, or does not run here");
    }
    print_rate("sbx batch -p judge -j2", jobs, few.seconds, bwrap);
    print_rate("the same, with a private loopback", jobs, looped.seconds, bwrap);

    /* From here on, any process that sbx leaves becomes a child of this one. */
    must(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "prctl");
    struct figures many = run_batch(argv[1], "none", 10 * jobs);
    printf("%zu jobs against %zu: %.2f times as long; %ld KiB resident against %ld; %ld "
           "descriptors against %ld\n",
           10 * jobs, jobs, many.seconds / few.seconds, many.resident_kib, few.resident_kib,
           many.descriptors, few.descriptors);
    long processes = add_children(getpid(), NULL);
    printf("left behind: %ld processes, %ld mounts, %ld cgroups\n", processes,
           count_lines(list_mounts) - mounts, count_lines(list_groups) - groups);
    return EXIT_SUCCESS;
}
