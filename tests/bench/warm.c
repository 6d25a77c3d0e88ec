/* usage: warm SBX
 * Times jobs of a waiting batch, from the write of the line to the read of the report, interleaved
 * with launches of plain bwrap. Each comes after 40 ms of idling. */
#include "bench/measure.h"

#include <err.h>
#include <string.h>

enum {
    ROUNDS = 200,
    PROGRAMS = 1000,
    IDLE_MICROSECONDS = 40000
};

enum subject {
    BWRAP,
    UNSANDBOXED,
    HOST_FILES,
    KEPT_FILE,
    NO_FILES,
    COLD,
    SUBJECTS
};

/* In a job's line, ### stands for the number of the round. */
static const struct {
    const char *name;
    const char *line;
} subjects[] = {
    [BWRAP] = {"plain bwrap", PLAIN_BWRAP " /bin/true"},
    [UNSANDBOXED] = {"no sandbox", "/bin/true"},
    [HOST_FILES] = {"its own program and stdin on the host",
                    "{\"command\": [\"./program###\"], \"stdin\": \"input###\"}\n"},
    [KEPT_FILE] = {"a kept program, and input in the line",
                   "{\"command\": [\"./p\"], \"input\": \"###\", \"files\": {\"p\": {\"from\": "
                   "\"built\", \"path\": \"p\"}}}\n"},
    [NO_FILES] = {"/bin/true", "{\"command\": [\"/bin/true\"]}\n"},
    [COLD] = {"/bin/true, where the sandbox does not fit",
              "{\"command\": [\"/bin/true\"], \"hostname\": \"other\"}\n"},
};

struct batch {
    pid_t pid;
    int jobs;
    FILE *reports;
};

static struct batch start_batch(const char *sbx)
{
    int in[2];
    int out[2];
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0)
        err(1, "pipe");
    pid_t pid = fork();
    if (pid == 0 && dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0)
        execl(sbx, sbx, "batch", "-q", "-p", "judge", NULL);
    if (pid <= 0)
        err(1, "%s", sbx);
    close(in[0]);
    close(out[1]);
    return (struct batch){pid, in[1], fdopen(out[0], "r")};
}

static nanos time_job(const struct batch *batch, const char *line, size_t round)
{
    char report[8192] = "";
    char text[256];
    char number[4];
    snprintf(text, sizeof text, "%s", line);
    snprintf(number, sizeof number, "%03zu", round % PROGRAMS);
    for (char *at; (at = strstr(text, "###"));)
        memcpy(at, number, sizeof number - 1);
    nanos began = clock_now();
    bool answered = write(batch->jobs, text, strlen(text)) > 0 && batch->reports &&
                    fgets(report, sizeof report, batch->reports);
    nanos time = clock_now() - began;
    if (!answered || !strstr(report, "\"verdict\": \"ok\""))
        errx(1, "a job failed: %s", report);
    return time;
}

static nanos time_command(const char *line)
{
    char words[256];
    const char *argv[32] = {0};
    snprintf(words, sizeof words, "%s", line);
    size_t count = 0;
    for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
        argv[count++] = word;
    nanos time = count > 0 ? measure_run(argv, 0) : -1;
    if (time < 0)
        errx(1, "%s failed", line);
    return time;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "give the path of sbx");
    size_t rounds = measure_rounds(ROUNDS);
    char script[128];
    snprintf(script, sizeof script,
             "for i in $(seq -f %%03g 0 %zu); do cp /bin/true program$i; echo $i >input$i; done",
             rounds);
    nanos *samples = calloc(SUBJECTS * rounds, sizeof *samples);
    if (!samples || system(script) != 0)
        errx(1, "cannot make the jobs' files");
    struct batch batch = start_batch(argv[1]);
    time_job(&batch, "{\"id\": \"built\", \"command\": \"cp /bin/true p\", \"keep\": \"p\"}\n", 0);
    for (size_t round = 0; round < rounds; round++)
        for (enum subject s = 0; s < SUBJECTS; s++) {
            usleep(IDLE_MICROSECONDS);
            samples[s * rounds + round] = s < HOST_FILES
                                              ? time_command(subjects[s].line)
                                              : time_job(&batch, subjects[s].line, round);
        }
    printf("jobs of a waiting sbx batch -p judge, %zu rounds\n%-44s %9s %9s\n", rounds, "",
           "median ms", "of plain");
    for (enum subject s = 0; s < SUBJECTS; s++) {
        double median = measure_percentile(samples + s * rounds, rounds, 50);
        printf("%-44s %9.2f %9.2f\n", subjects[s].name, median,
               median / measure_percentile(samples, rounds, 50));
    }
    free(samples);
    close(batch.jobs);
    return waitpid(batch.pid, NULL, 0) < 0 || system("rm program* input*") != 0;
}
