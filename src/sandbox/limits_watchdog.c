/* Measures the process tree and enforces its limits; see limits_watchdog.h. Trusts only the kernel.
 */
#include "sandbox/limits_watchdog.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHORTEST_WAIT MILLISECOND
#define LONGEST_WAIT (50 * MILLISECOND)
#define EXIT_BUDGET (50 * MILLISECOND)
#define QUOTA_PERIOD (20 * MILLISECOND)

enum {
    /* Twice what one core was measured to gain without huge pages. */
    BYTES_PER_NANOSECOND = 2,
    /* The wait after a sample, as a multiple of the time that the sample took. */
    FAR_WAIT_FACTOR = 120,
    EXACT_WAIT_FACTOR = 500,
    NEAR_WAIT_FACTOR = 3,
    NOTABLE_BYTES = 2 << 20,
    /* How far ru_maxrss may be off, since each CPU adds its page counts in batches. */
    MAXRSS_ERROR_BYTES = 512 << 10,
    /* The pages of a cached file that the kernel maps in one fault. */
    FAULT_AROUND_PAGES = 16,
};

/* The number after `label` in one of the cgroup's files, or -1. */
static int64_t cgroup_number(const struct watchdog *watchdog, const char *file, const char *label)
{
    char text[1024] = "\n";
    const char *found = NULL;
    if (!io_read_small(watchdog->cgroup, file, text + 1, sizeof text - 1) ||
        !(found = strstr(text, label)))
        return -1;
    return strtoll(found + strlen(label), NULL, 10);
}

static bool watches_memory(const struct watchdog *watchdog)
{
    return watchdog->options->limits.memory_bytes != UNLIMITED &&
           !(watchdog->options->controllers & CONTROL_MEMORY);
}

static bool watches_processes(const struct watchdog *watchdog)
{
    return watchdog->options->limits.processes != UNLIMITED && !watchdog->tree->traced &&
           !(watchdog->options->controllers & CONTROL_PIDS);
}

/* The limit on memory plus swap that sampling enforces, or UNLIMITED. */
static int64_t memory_limit(const struct watchdog *watchdog)
{
    const struct limits *limits = &watchdog->options->limits;
    return watches_memory(watchdog) && limits->swap_bytes != UNLIMITED
               ? limits->memory_bytes + limits->swap_bytes
               : UNLIMITED;
}

/* Returns the bytes in the temporary directories, and notes whether one is full. */
static int64_t tmp_bytes(const struct watchdog *watchdog, bool *full)
{
    int64_t used = -watchdog->tmp_before;
    vec_each (fd, &watchdog->tmp_dirs) {
        struct statvfs space;
        if (fstatvfs(*fd, &space) < 0)
            continue;
        used += (int64_t)((space.f_blocks - space.f_bfree) * space.f_frsize);
        *full |=
            watchdog->options->limits.tmp_bytes != UNLIMITED && (!space.f_bfree || !space.f_ffree);
    }
    return larger(used, 0); /* the command can remove files that it did not write */
}

bool watchdog_open(struct arena *arena, const struct spec *spec, struct process_tree *tree,
                   struct init_fds fds, struct watchdog *watchdog, struct error *error)
{
    const struct limits *limits = &spec->options.limits;
    *watchdog = (struct watchdog){.options = &spec->options,
                                  .tree = tree,
                                  .cgroup = fds.cgroup,
                                  .next_cpu = NEVER,
                                  .next_memory = NEVER,
                                  .next_quota = NEVER};
    bool has_quota = limits->millicpus != UNLIMITED && !(spec->options.controllers & CONTROL_CPU);
    bool samples =
        watches_memory(watchdog) || watches_processes(watchdog) || limits->tmp_bytes != UNLIMITED;
    if (!has_quota && !samples && limits->cpu_time == UNLIMITED)
        return true;

    if (fds.scratch >= 0)
        vec_push(arena, &watchdog->tmp_dirs, fds.scratch);
    vec_each (path, &spec->tmp_dirs) {
        int fd = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            return fail_errno(error, "cannot watch %s", *path);
        vec_push(arena, &watchdog->tmp_dirs, fd);
    }
    bool full = false;
    watchdog->tmp_before = tmp_bytes(watchdog, &full) + spec->options.placed_bytes;
    watchdog->machine_shared = usage_machine_shared_bytes();
    watchdog->cores = system_cpu_count();

    /* Most runs end before the first sample is due. */
    nanos now = watchdog->opened_at = watchdog->quota_at = clock_now();
    watchdog->next_exact = now + 2 * LONGEST_WAIT;
    if (limits->cpu_time != UNLIMITED)
        watchdog->next_cpu = now + smaller(limits->cpu_time / watchdog->cores, LONGEST_WAIT);
    if (samples)
        watchdog->next_memory =
            now +
            smaller(memory_limit(watchdog) / BYTES_PER_NANOSECOND / watchdog->cores, QUOTA_PERIOD);
    if (has_quota && limits->millicpus < watchdog->cores * 1000)
        watchdog->next_quota = now + QUOTA_PERIOD;
    return true;
}

static bool read_cpu(struct watchdog *watchdog)
{
    nanos cpu = 0;
    if (watchdog->cgroup >= 0)
        cpu = cgroup_number(watchdog, "cpu.stat", "\nusage_usec ") * MICROSECOND;
    else if (!usage_of_cpu(watchdog->tree, &cpu))
        cpu = -1;
    if (cpu < 0)
        watchdog->sample_error = "the command's CPU time could not be read, so it was ended";
    watchdog->cpu = larger(watchdog->cpu, cpu);
    return cpu >= 0;
}

static bool check_cpu(struct watchdog *watchdog, nanos setup_cpu, bool hit[LIMIT_COUNT])
{
    nanos began = clock_now();
    if (!read_cpu(watchdog))
        return false;
    nanos left = watchdog->options->limits.cpu_time - (watchdog->cpu - setup_cpu);
    nanos now = clock_now();
    nanos wait = left / watchdog->cores;
    /* Sample often enough to see, while they live, processes that nobody will wait for. */
    if (watchdog->cgroup < 0 && !watchdog->tree->traced)
        wait = smaller(wait, larger(LONGEST_WAIT, FAR_WAIT_FACTOR * (now - began)));
    watchdog->next_cpu = now + larger(wait, SHORTEST_WAIT);
    hit[LIMIT_CPU_TIME] = left < 0;
    return left >= 0;
}

/* Keeps the processes stopped while they have used more CPU time than `cpus` allows. */
static bool check_quota(struct watchdog *watchdog)
{
    if (!read_cpu(watchdog))
        return false;
    nanos now = clock_now();
    nanos earned = (now - watchdog->quota_at) / 1000 * watchdog->options->limits.millicpus;
    watchdog->quota_excess =
        larger(watchdog->quota_excess + watchdog->cpu - watchdog->quota_cpu - earned, 0);
    watchdog->quota_at = now;
    watchdog->quota_cpu = watchdog->cpu;
    watchdog->next_quota = now + QUOTA_PERIOD;

    bool over = watchdog->quota_excess > QUOTA_PERIOD / 2;
    if ((over || watchdog->throttled) && !watchdog->caller_throttles)
        process_tree_signal(watchdog->tree, over ? SIGSTOP : SIGCONT);
    watchdog->throttled = over;
    return true;
}

/* The RSS of forked processes can add up to far more than they use, and PSS is slow to read. But an
 * unchanged set of processes gains memory only by page faults. Returns the most that it can have
 * gained since the last exact sample, or -1 if that may be much. */
static int64_t gain_since_exact(const struct watchdog *watchdog, struct activity *now)
{
    const struct activity *then = &watchdog->exact_activity;
    /* Filling a pipe or a socket takes no fault, so this does not serve where those count. */
    if (!then->members || watchdog->options->trace_forks ||
        !usage_of_activity(watchdog->tree, now) || now->members != then->members)
        return -1;
    int64_t pages = larger(now->faults - then->faults, now->resident_pages - then->resident_pages);
    int64_t gain = pages * getpagesize();
    return gain <= watchdog->private_bytes / 8 + NOTABLE_BYTES ? larger(gain, 0) : -1;
}

/* The kernel does not tell how full its buffers are, so they count at their capacity. Half of the
 * limit is allowed for them, which leaves ordinary programs uncharged. */
int64_t watchdog_buffer_charge(const struct watchdog *watchdog, const struct usage *usage)
{
    return larger(usage->buffer_bytes - memory_limit(watchdog) / 2, 0);
}

static bool read_usage(struct watchdog *watchdog, bool exact, struct usage *usage)
{
    if (!usage_of_memory(watchdog->tree, exact, usage))
        return false;
    watchdog->mapped_bytes = larger(watchdog->mapped_bytes, usage->mapped_bytes);
    watchdog->exiting_bytes = larger(watchdog->exiting_bytes, usage->exiting_bytes);
    return true;
}

static int64_t sample_exactly(struct watchdog *watchdog, int64_t tmp, int64_t machine,
                              struct usage *usage)
{
    nanos began = clock_now();
    if (usage->processes <= 1 || !usage_of_activity(watchdog->tree, &watchdog->exact_activity))
        watchdog->exact_activity = (struct activity){0};
    if (!read_usage(watchdog, true, usage))
        return -1;
    nanos now = clock_now();
    watchdog->next_exact = now + larger(2 * LONGEST_WAIT, EXACT_WAIT_FACTOR * (now - began));
    watchdog->shared_bytes = usage->shared_bytes;
    watchdog->private_bytes = usage->private_bytes;
    watchdog->machine_shared = machine;
    int64_t used =
        usage->private_bytes + usage->shared_bytes + tmp + watchdog_buffer_charge(watchdog, usage);
    watchdog->peak_bytes = larger(watchdog->peak_bytes, used);
    return used;
}

/* A cheap sample counts shared pages once per process and misses memfds, so it only decides when an
 * exact one is needed. Returns the bytes in use, or -1. */
static int64_t measure_memory(struct watchdog *watchdog, int64_t tmp, struct usage *usage)
{
    nanos began = clock_now();
    int64_t machine = usage_machine_shared_bytes() - tmp;
    if (watchdog->next_exact == 0 && watches_memory(watchdog))
        return sample_exactly(watchdog, tmp, machine, usage);

    int64_t others = tmp + watchdog->shared_bytes + larger(machine - watchdog->machine_shared, 0);
    bool due =
        began >= watchdog->next_exact || (machine - watchdog->machine_shared > NOTABLE_BYTES &&
                                          watchdog->next_exact - began < 2 * LONGEST_WAIT);
    struct activity activity;
    int64_t gain = due ? -1 : gain_since_exact(watchdog, &activity);
    if (gain >= 0 && watchdog->private_bytes + gain + others <= memory_limit(watchdog)) {
        usage->threads = activity.threads;
        return watchdog->private_bytes + gain + others;
    }

    watchdog->exact_activity.members = 0;
    if (!read_usage(watchdog, false, usage))
        return -1;
    int64_t bound = usage->private_bytes + others + watchdog_buffer_charge(watchdog, usage);
    if (usage->processes <= 1 && bound <= memory_limit(watchdog))
        watchdog->peak_bytes = larger(watchdog->peak_bytes, usage->private_bytes + tmp);
    /* Only an exact sample gives the peak of several processes, so growth triggers one. */
    bool grown =
        usage->processes > 1 &&
        usage->private_bytes > watchdog->summed_bytes + watchdog->summed_bytes / 8 + NOTABLE_BYTES;
    if (!watches_memory(watchdog) || (bound <= memory_limit(watchdog) && !due && !grown))
        return smaller(bound, memory_limit(watchdog));
    watchdog->summed_bytes = larger(watchdog->summed_bytes, usage->private_bytes);
    return sample_exactly(watchdog, tmp, machine, usage);
}

/* Acts as the OOM killer does without memory.oom.group. Returns false if the run must end instead:
 * the rest is still over the limit, or a process is exiting and so may have its status already. */
static bool kill_largest(struct watchdog *watchdog, const struct usage *usage, int64_t excess)
{
    if (!watchdog->options->compat.oom_kills_one || !usage->largest ||
        usage->largest_bytes < excess ||
        (watchdog->tree->exiting && usage->largest != watchdog->oom_victim))
        return false;
    watchdog->oom_victim = usage->largest;
    return kill(usage->largest, SIGKILL) == 0 || errno == ESRCH;
}

static bool check_memory(struct watchdog *watchdog, bool hit[LIMIT_COUNT])
{
    const struct limits *limits = &watchdog->options->limits;
    nanos began = clock_now();
    struct usage usage = {0};
    int64_t tmp = tmp_bytes(watchdog, &hit[LIMIT_TMP_SIZE]);
    int64_t used = 0;
    if ((watches_memory(watchdog) || watches_processes(watchdog)) &&
        (used = measure_memory(watchdog, tmp, &usage)) < 0) {
        watchdog->sample_error = "the command's memory could not be read, so it was ended";
        return false;
    }

    watchdog->used_bytes = used;
    int64_t limit = memory_limit(watchdog);
    nanos cost = clock_now() - began;
    double spare = (double)(limit - used) / (double)limit;
    nanos reach = (limit - used) / BYTES_PER_NANOSECOND /
                  larger(smaller(watchdog->cores, usage.threads + 1), 1);
    nanos rest = (nanos)((double)cost *
                         ((double)NEAR_WAIT_FACTOR + (double)FAR_WAIT_FACTOR * spare * spare));
    watchdog->next_memory = began + cost +
                            larger(larger(smaller(reach, LONGEST_WAIT), SHORTEST_WAIT),
                                   smaller(rest, larger(2 * reach, NEAR_WAIT_FACTOR * cost)));

    /* Where no system call can be made to fail at these two limits, passing one ends the run. */
    bool counted = watches_processes(watchdog);
    bool too_many = counted && !watchdog->options->fork_fails && usage.threads > limits->processes;
    bool too_large = watchdog->tmp_dirs.count > 1 && tmp - getpagesize() > limits->tmp_bytes;
    hit[LIMIT_PROCESSES] |= too_many || (counted && usage.threads >= larger(limits->processes, 2));
    hit[LIMIT_TMP_SIZE] |= too_large;
    hit[LIMIT_MEMORY] |= used > limit && !kill_largest(watchdog, &usage, used - limit);
    return !hit[LIMIT_MEMORY] && !too_many && !too_large;
}

/* With ptrace, the number of processes is always known. */
static bool check_tracees(const struct watchdog *watchdog, bool hit[LIMIT_COUNT])
{
    int64_t limit = watchdog->options->limits.processes;
    int64_t most = (int64_t)watchdog->tree->max_tracees;
    hit[LIMIT_PROCESSES] |= most >= larger(limit, 2);
    return watchdog->options->fork_fails || most <= limit;
}

bool watchdog_check(struct watchdog *watchdog, nanos setup_cpu, bool hit[LIMIT_COUNT])
{
    nanos now = clock_now();
    bool within = (now < watchdog->next_memory || check_memory(watchdog, hit)) &&
                  (now < watchdog->next_cpu || check_cpu(watchdog, setup_cpu, hit)) &&
                  (now < watchdog->next_quota || check_quota(watchdog)) &&
                  check_tracees(watchdog, hit);
    watchdog->next_check =
        smaller(smaller(watchdog->next_cpu, watchdog->next_memory), watchdog->next_quota);
    return within;
}

/* The exits of a program that forks all the time are sampled only within a tenth of its time. */
void watchdog_sample_exit(struct watchdog *watchdog, bool is_command, bool hit[LIMIT_COUNT])
{
    if (!is_command && watchdog->exit_cost > EXIT_BUDGET + (clock_now() - watchdog->opened_at) / 10)
        return;
    nanos began = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    watchdog->next_exact = 0;
    check_memory(watchdog, hit);
    watchdog->exit_cost += clock_read(CLOCK_PROCESS_CPUTIME_ID) - began;
}

/* A peak between two samples shows only in ru_maxrss, which includes mapped files. Returns the part
 * that is anonymous memory, with its page tables. That is at most what remains without the files
 * that samples saw, and at most a page for each fault that the files do not account for. */
static int64_t anonymous_peak(const struct watchdog *watchdog, const struct rusage *usage)
{
    int64_t mark = usage->ru_maxrss * RU_MAXRSS_UNIT;
    int64_t faulted = (usage->ru_minflt + usage->ru_majflt) * getpagesize();
    int64_t bytes = smaller(mark + MAXRSS_ERROR_BYTES - watchdog->mapped_bytes,
                            faulted - larger(mark - faulted, 0) / (FAULT_AROUND_PAGES - 1));
    return bytes + bytes / getpagesize() * (int64_t)sizeof(void *);
}

void watchdog_note_exit(struct watchdog *watchdog, const struct rusage *usage)
{
    int64_t mark = usage->ru_maxrss * RU_MAXRSS_UNIT;
    watchdog->largest_bytes = larger(watchdog->largest_bytes, mark);
    /* A process that was at its largest when it exited has been measured exactly. */
    if (mark > watchdog->exiting_bytes + MAXRSS_ERROR_BYTES)
        watchdog->peak_bytes = larger(watchdog->peak_bytes, anonymous_peak(watchdog, usage));
    watchdog->exits_user += clock_from_timeval(usage->ru_utime);
    watchdog->exits_system += clock_from_timeval(usage->ru_stime);
}

void watchdog_last_sample(struct watchdog *watchdog, bool hit[LIMIT_COUNT])
{
    check_tracees(watchdog, hit);
    /* System V segments outlive the tree. Past a limit, no time is spent on another sample. */
    if (watchdog->tree->empty)
        watchdog->next_exact = 0;
    if (watchdog->next_memory != NEVER && !hit[LIMIT_MEMORY] && !hit[LIMIT_CPU_TIME])
        check_memory(watchdog, hit);
    /* The time that killed processes take to free their memory is not charged. */
    if (watchdog->tree->traced || (watchdog->cgroup >= 0 && !watchdog->tree->empty))
        watchdog->cpu_final = read_cpu(watchdog);
}

void watchdog_kill_cgroup(const struct watchdog *watchdog)
{
    /* Before Linux 5.14 there is no such file, and the signals that follow do the work alone. */
    if (watchdog->cgroup >= 0)
        io_write_small(watchdog->cgroup, "cgroup.kill", "1");
}

static void total_cpu(const struct watchdog *watchdog, const struct rusage *reaped, nanos setup_cpu,
                      struct exit_info *exit_info)
{
    nanos user = watchdog->exits_user;
    nanos system = watchdog->exits_system;
    nanos cpu = clock_from_timeval(reaped->ru_utime) + clock_from_timeval(reaped->ru_stime);
    if (watchdog->cgroup >= 0) {
        cpu = cgroup_number(watchdog, "cpu.stat", "\nusage_usec ") * MICROSECOND;
        user = cgroup_number(watchdog, "cpu.stat", "\nuser_usec ");
        system = cgroup_number(watchdog, "cpu.stat", "\nsystem_usec ");
    }
    cpu = larger((watchdog->cpu_final ? watchdog->cpu : larger(cpu, watchdog->cpu)) - setup_cpu, 0);
    exit_info->system =
        system > 0 ? (nanos)((double)cpu * (double)system / (double)(user + system)) : 0;
    exit_info->user = cpu - exit_info->system;
    exit_info->hit[LIMIT_CPU_TIME] |= cpu > watchdog->options->limits.cpu_time;
}

void watchdog_total(const struct watchdog *watchdog, nanos setup_cpu, struct exit_info *exit_info)
{
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped); /* it cannot fail with these arguments */
    total_cpu(watchdog, &reaped, setup_cpu, exit_info);
    exit_info->largest_bytes = watchdog->largest_bytes;
    exit_info->voluntary_switches = reaped.ru_nvcsw;
    exit_info->forced_switches = reaped.ru_nivcsw;

    bool *hit = exit_info->hit;
    int64_t tmp = tmp_bytes(watchdog, &hit[LIMIT_TMP_SIZE]);
    exit_info->peak_bytes = larger(larger(exit_info->peak_bytes, watchdog->peak_bytes), tmp);
    if (!watches_memory(watchdog))
        exit_info->peak_bytes = larger(exit_info->peak_bytes, watchdog->largest_bytes);
    exit_info->outlived_oom = watchdog->oom_victim && !hit[LIMIT_MEMORY];
    hit[LIMIT_MEMORY] |= exit_info->peak_bytes > memory_limit(watchdog);
    if (watchdog->options->controllers & CONTROL_MEMORY) {
        int64_t peak = cgroup_number(watchdog, "memory.peak", "\n");
        exit_info->peak_bytes = peak >= 0 ? peak : exit_info->peak_bytes;
        /* Only the group whose limit was reached counts "oom", and that may be a session's. */
        const char *event = watchdog->options->in_session ? "\noom_kill " : "\noom ";
        hit[LIMIT_MEMORY] |= cgroup_number(watchdog, "memory.events", event) > 0;
        exit_info->outlived_oom = watchdog->options->compat.oom_kills_one && hit[LIMIT_MEMORY];
    }
    if (watchdog->options->controllers & CONTROL_PIDS)
        hit[LIMIT_PROCESSES] |= cgroup_number(watchdog, "pids.events", "\nmax ") > 0;
}
