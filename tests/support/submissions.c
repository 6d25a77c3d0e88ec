/* The table of submissions; see submissions.h. */
#include "support/submissions.h"

#include "base/arena.h"
#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    C = LANGUAGE_C,
    CPP = LANGUAGE_CPP,
    PYTHON = LANGUAGE_PYTHON,
    JAVA = LANGUAGE_JAVA,
    NODE = LANGUAGE_NODE,
    ALL = C | CPP | PYTHON | JAVA | NODE,
};

static const struct toolchain {
    enum language language;
    int start_ms; /* allowed for starting, where a row is meant to run out of time */
    const char *name, *needs, *add_on, *file;
    const char *launcher, *deep_option, *target;
} toolchains[] = {
    {LANGUAGE_C, 0, "c", "sh", NULL, "submission-c", "", "", "./submission-c"},
    {LANGUAGE_CPP, 0, "cpp", "g++", NULL, "submission-cpp", "", "", "./submission-cpp"},
    {LANGUAGE_PYTHON, 50, "python", "python3", "python", "submission.py", "python3 ", "",
     "submission.py"},
    /* HotSpot takes a gigabyte to unwind 200 MB of compiled frames, hence -Xint. */
    {LANGUAGE_JAVA, 300, "java", "javac", "java", "Submission.class", "java ", "-Xint ",
     "Submission"},
    {LANGUAGE_NODE, 200, "node", "node", "node", "submission.js", "node ", "--stack-size=204800 ",
     "submission.js"},
};

enum {
    SHORT_MS = 200,
    AMPLE_CPU_MS = 5000,
    AMPLE_WALL_MS = 30000,
    JUDGE_MIB = 256,
    TIGHT_MIB = 96,
    LARGE_INPUT_MIB = 128,
};

/* A limit that is left out is ample. The one that a verdict names is short. */
static const struct row {
    const char *name;
    int languages;
    struct outcome expected;
    const char *argument; /* for the program, if it is not the name */
    const char *input;
    int memory_mib, tmp_mib;
} rows[] = {
    {"add", ALL, .expected = {"ok", .output = "42\n"}},
    {"exit_3", ALL, .expected = {"exit", .exit_code = 3}},
    {"exit_124", ALL, .expected = {"exit", .exit_code = 124}},
    {"exit_137", ALL, .expected = {"exit", .exit_code = 137}},
    {"throw", JAVA | NODE, .expected = {"exit", .exit_code = 1}},
    {"crash", ALL & ~JAVA, .expected = {"signal", .signal = SIGSEGV}},
    {"abort", ALL, .expected = {"signal", .signal = SIGABRT}},
    {"spin", ALL, .expected = {"cpu_time"}},
    {"sleep", ALL, .expected = {"timeout"}},
    {"wait_on_input", ALL, .expected = {"timeout"}, .argument = "add", .input = "silent"},
    {"spin_threads", ALL, .expected = {"cpu_time"}},
    {"spin_children", ALL & ~CPP, .expected = {"cpu_time"}},
    {"spin_unwaited", C | PYTHON, .expected = {"cpu_time"}},
    {"allocate", ALL, .expected = {"memory"}, .memory_mib = TIGHT_MIB},
    {"allocate_slowly", ALL, .expected = {"memory"}, .memory_mib = TIGHT_MIB},
    {"allocate_children", ALL & ~CPP, .expected = {"memory"}, .memory_mib = TIGHT_MIB},
    {"fill_tmp", ALL, .expected = {"exit", .exit_code = 3, .hit = "tmp_size"}, .tmp_mib = 8},
    {"fill_memory_with_tmp", ALL, .expected = {"memory"}, .argument = "fill_tmp",
     .memory_mib = TIGHT_MIB, .tmp_mib = 1024},
    {"fork", ALL & ~CPP, .expected = {"exit", .exit_code = 3, .hit = "processes"}},
    {"fork_bomb", C, .expected = {"cpu_time"}},
    {"print", ALL, .expected = {"output_size"}},
    {"recurse", ALL, .expected = {"ok", .least_peak_mib = 195}},
    {"daemon", ALL & ~CPP, .expected = {"ok"}},
    {"count_input", ALL, .expected = {"ok", .output = "128\n"}, .input = "large",
     .memory_mib = TIGHT_MIB},
};

static const struct toolchain *toolchain_of(enum language language)
{
    const struct toolchain *toolchain = toolchains;
    while (toolchain->language != language)
        toolchain++;
    return toolchain;
}

/* QEMU 7.2 can run stale code from a page that another processor is writing to, which crashed one
 * Java run in 140 within compiled methods. With -Xbatch the program waits for the compiler. */
static const char *emulator_option(const struct toolchain *toolchain)
{
    return toolchain->language == LANGUAGE_JAVA && slowdown() > 1 ? "-Xbatch " : "";
}

static struct submission resolve(const struct row *row, const struct toolchain *toolchain)
{
    const char *verdict = row->expected.verdict;
    int short_ms = SHORT_MS + toolchain->start_ms;
    return (struct submission){
        .name = fmt("%s/%s", toolchain->name, row->name),
        .add_on = toolchain->add_on,
        .file = toolchain->file,
        .command = fmt("%s%s%s%s %s", toolchain->launcher, emulator_option(toolchain),
                       text_equal(row->name, "recurse") ? toolchain->deep_option : "",
                       toolchain->target, row->argument ? row->argument : row->name),
        .input = fmt("%s/%s", getenv("OUTSIDE"), row->input ? row->input : "numbers"),
        .cpu_ms = (int)(slowdown() * (text_equal(verdict, "cpu_time") ? short_ms : AMPLE_CPU_MS)),
        .wall_ms = (int)(slowdown() * (text_equal(verdict, "timeout") ? short_ms : AMPLE_WALL_MS)),
        .memory_mib = row->memory_mib ? row->memory_mib : JUDGE_MIB,
        .tmp_mib = row->tmp_mib ? row->tmp_mib : 64,
        .output_mib = 1,
        .expected = row->expected,
    };
}

/* The test holds the FIFO open until it ends, so a reader waits and never sees the end. */
static void make_inputs(void)
{
    succeeds(fmt("cd \"$OUTSIDE\" && echo 20 22 >numbers && truncate -s %dM large &&"
                 "{ test -p silent || mkfifo silent; }",
                 LARGE_INPUT_MIB));
    cr_assert(open(fmt("%s/silent", getenv("OUTSIDE")), O_RDWR | O_CLOEXEC) >= 0);
}

const struct submission *submissions_prepare(enum language language)
{
    static struct submission table[COUNT(rows) + 1];
    const struct toolchain *toolchain = toolchain_of(language);
    need_program(toolchain->needs);
    succeeds(fmt("cp \"$TEST_BUILD/tests/submissions/%s\" .", toolchain->file));
    make_inputs();

    size_t count = 0;
    for (size_t i = 0; i < COUNT(rows); i++)
        if (rows[i].languages & (int)language)
            table[count++] = resolve(&rows[i], toolchain);
    table[count] = (struct submission){0};
    return table;
}

const char *submission_arguments(const struct submission *submission)
{
    return fmt("-p judge %s --cpu-time %dms --timeout %dms --memory %dM --tmp-size %dM "
               "--output-size %dM --read %s --stdin '%s' -- %s",
               submission->add_on ? fmt("-p %s", submission->add_on) : "", submission->cpu_ms,
               submission->wall_ms, submission->memory_mib, submission->tmp_mib,
               submission->output_mib, submission->file, submission->input, submission->command);
}

const char *submission_fault(const struct submission *submission, const json_t *report,
                             const char *output)
{
    const struct outcome *expected = &submission->expected;
    if (!text_equal(field(report, "verdict"), expected->verdict))
        return fmt("the verdict is not %s", expected->verdict);
    if (expected->exit_code && number(report, "exit_code") != expected->exit_code)
        return fmt("the exit code is not %d", expected->exit_code);
    if (expected->signal && number(report, "signal") != expected->signal)
        return fmt("the signal is not %d", expected->signal);
    if (expected->output && !text_equal(output, expected->output))
        return fmt("the output is \"%.100s\", not \"%s\"", output, expected->output);
    if (expected->hit && !strstr(field(report, "limits_hit"), expected->hit))
        return fmt("limits_hit lacks %s", expected->hit);
    if (number(report, "peak_memory_bytes") < expected->least_peak_mib * 0x1p20)
        return fmt("the peak is under %d MiB", expected->least_peak_mib);
    return NULL;
}

int submissions_repeats(void)
{
    const char *text = getenv("TEST_REPEAT");
    char *end = NULL;
    long repeats = text ? strtol(text, &end, 10) : 1;
    cr_assert(repeats > 0 && repeats <= 10000 && (!end || !*end), "TEST_REPEAT is not a count");
    return (int)repeats;
}

void submissions_load_machine(void)
{
    if (!getenv("TEST_BUSY"))
        return;
    pid_t test = getpid();
    for (long core = sysconf(_SC_NPROCESSORS_ONLN); core > 0; core--) {
        const char *turn = fmt("%s/busy-%ld", getenv("TEST_SCRATCH"), core);
        int fd = open(turn, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        pid_t child = fd < 0 ? -1 : fork();
        cr_assert(child >= 0);
        if (child == 0) {
            /* One spinner for each core, however many tests run at once. */
            for (flock(fd, LOCK_EX); getppid() == test;)
                continue;
            _exit(0);
        }
        close(fd);
    }
}

const char *need_cgroup(void)
{
    const char *group = getenv("TEST_CGROUP");
    if (!group)
        skip("needs the cgroup of make check-guest");
    return group;
}
