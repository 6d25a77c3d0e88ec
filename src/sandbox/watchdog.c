/* Measures the tree and holds it to its limits; see watchdog.h. */
#include "sandbox/watchdog.h"

#include "base/io.h"
#include "base/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHORTEST_WAIT MILLISECOND
#define LONGEST_WAIT (50 * MILLISECOND)
#define SHARE_WAIT (20 * MILLISECOND)

enum {
    /* Twice what one core was measured to gain without huge pages. */
    BYTES_PER_NANOSECOND = 2,
    /* Far from a limit, a look is followed by a wait this many times as long; near it, by less. */
    FAR_REST = 120,
    EXACT_REST = 500,
    NEAR_REST = 3,
    NOTABLE_BYTES = 2 << 20,
};

/* The number after `label` in one of the cgroup's files, or -1. */
static int64_t group_number(const struct meter *meter, const char *file, const char *label)
{
    char text[1024] = "\n";
    const char *found = NULL;
    if (!io_read_small(meter->cgroup, file, text + 1, sizeof text - 1) ||
        !(found = strstr(text, label)))
        return -1;
    return strtoll(found + strlen(label), NULL, 10);
}

static bool watches_memory(const struct meter *meter)
{
    return meter->options->limits.memory_bytes != UNLIMITED &&
           !(meter->options->controllers & CONTROL_MEMORY);
}

static bool watches_processes(const struct meter *meter)
{
    return meter->options->limits.processes != UNLIMITED && !meter->tree->traced &&
           !(meter->options->controllers & CONTROL_PIDS);
}

static int64_t memory_limit(const struct meter *meter)
{
    const struct limits *limits = &meter->options->limits;
    return watches_memory(meter) && limits->swap_bytes != UNLIMITED
               ? limits->memory_bytes + limits->swap_bytes
               : UNLIMITED;
}

/* What the temporary directories hold. Also notes whether one is full. */
static int64_t tmp_bytes(const struct meter *meter, bool *full)
{
    int64_t used = -meter->tmp_before;
    vec_each (fd, &meter->tmp_dirs) {
        struct statvfs space;
        if (fstatvfs(*fd, &space) < 0)
            continue;
        used += (int64_t)((space.f_blocks - space.f_bfree) * space.f_frsize);
        *full |=
            meter->options->limits.tmp_bytes != UNLIMITED && (!space.f_bfree || !space.f_ffree);
    }
    return larger(used, 0); /* a session's command can remove what an earlier one wrote */
}

bool meter_open(struct arena *arena, const struct task *task, struct tree *tree,
                struct init_fds fds, struct meter *meter, struct error *error)
{
    const struct limits *limits = &task->options.limits;
    *meter = (struct meter){.options = &task->options,
                            .tree = tree,
                            .cgroup = fds.cgroup,
                            .next_cpu = NEVER,
                            .next_memory = NEVER,
                            .next_share = NEVER};
    bool shares = limits->millicpus != UNLIMITED && !(task->options.controllers & CONTROL_CPU);
    bool samples =
        watches_memory(meter) || watches_processes(meter) || limits->tmp_bytes != UNLIMITED;
    if (!shares && !samples && limits->cpu_time == UNLIMITED)
        return true;

    if (fds.scratch >= 0)
        vec_push(arena, &meter->tmp_dirs, fds.scratch);
    vec_each (path, &task->tmp_dirs) {
        int fd = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            return fail_errno(error, "cannot watch %s", *path);
        vec_push(arena, &meter->tmp_dirs, fd);
    }
    bool full = false;
    meter->tmp_before = tmp_bytes(meter, &full);
    meter->machine_shared = usage_machine_shared_bytes();
    meter->cores = system_cpu_count();

    /* Most runs are over before the first look, and so pay for none. */
    nanos now = meter->looked_at = meter->share_at = clock_now();
    meter->looked_cores = 1;
    meter->next_exact = now + 2 * LONGEST_WAIT;
    if (limits->cpu_time != UNLIMITED)
        meter->next_cpu = now + smaller(limits->cpu_time / meter->cores, LONGEST_WAIT);
    if (samples)
        meter->next_memory =
            now + smaller(memory_limit(meter) / BYTES_PER_NANOSECOND / meter->cores, SHARE_WAIT);
    if (shares && limits->millicpus < meter->cores * 1000)
        meter->next_share = now + SHARE_WAIT;
    return true;
}

static bool read_cpu(struct meter *meter)
{
    nanos cpu = 0;
    if (meter->cgroup >= 0)
        cpu = group_number(meter, "cpu.stat", "\nusage_usec ") * MICROSECOND;
    else if (!usage_of_cpu(meter->tree, &cpu))
        cpu = -1;
    if (cpu < 0)
        meter->blinded = "the command's CPU time could not be read, so it was ended";
    meter->cpu = larger(meter->cpu, cpu);
    return cpu >= 0;
}

static bool check_cpu(struct meter *meter, nanos setup_cpu, bool hit[LIMIT_COUNT])
{
    nanos began = clock_now();
    if (!read_cpu(meter))
        return false;
    nanos left = meter->options->limits.cpu_time - (meter->cpu - setup_cpu);
    nanos now = clock_now();
    nanos wait = left / meter->cores;
    /* A sample must also catch the processes that nobody will wait for, while they live. */
    if (meter->cgroup < 0 && !meter->tree->traced)
        wait = smaller(wait, larger(LONGEST_WAIT, FAR_REST * (now - began)));
    meter->next_cpu = now + larger(wait, SHORTEST_WAIT);
    hit[LIMIT_CPU_TIME] = left < 0;
    return left >= 0;
}

/* Stops the tree while it has used more than its share. */
static bool check_share(struct meter *meter)
{
    if (!read_cpu(meter))
        return false;
    nanos now = clock_now();
    nanos earned = (now - meter->share_at) / 1000 * meter->options->limits.millicpus;
    meter->share_owed = larger(meter->share_owed + meter->cpu - meter->share_cpu - earned, 0);
    meter->share_at = now;
    meter->share_cpu = meter->cpu;
    meter->next_share = now + SHARE_WAIT;

    bool over = meter->share_owed > SHARE_WAIT / 2;
    if (over || meter->throttled)
        tree_signal(meter->tree, over ? SIGSTOP : SIGCONT);
    meter->throttled = over;
    return true;
}

/* Forked processes can add up to far more than they hold, and telling how much is costly. But the
 * same processes gain memory only by faulting it in. Returns the most that they can have gained
 * since the last exact look, or -1 if that is not known to be little. */
static int64_t gain_since_exact(const struct meter *meter, struct activity *now)
{
    const struct activity *then = &meter->exact_activity;
    if (!then->members || !usage_of_activity(meter->tree, now) || now->members != then->members)
        return -1;
    int64_t pages = larger(now->faults - then->faults, now->resident_pages - then->resident_pages);
    int64_t gain = pages * getpagesize();
    return gain <= meter->private_bytes / 8 + NOTABLE_BYTES ? larger(gain, 0) : -1;
}

static int64_t look_exactly(struct meter *meter, int64_t tmp, int64_t machine, struct usage *usage)
{
    nanos began = clock_now();
    if (usage->processes <= 1 || !usage_of_activity(meter->tree, &meter->exact_activity))
        meter->exact_activity = (struct activity){0};
    if (!usage_of_memory(meter->tree, true, usage))
        return -1;
    nanos now = clock_now();
    meter->next_exact = now + larger(2 * LONGEST_WAIT, EXACT_REST * (now - began));
    meter->shared_bytes = usage->shared_bytes;
    meter->private_bytes = usage->private_bytes;
    meter->machine_shared = machine;
    int64_t used = usage->private_bytes + usage->shared_bytes + tmp;
    meter->peak_bytes = larger(meter->peak_bytes, used);
    return used;
}

/* The cheap look counts shared pages again in each process and misses memory files, so it only
 * says when an exact one is needed. Returns the bytes in use, or -1. */
static int64_t measure_memory(struct meter *meter, int64_t tmp, struct usage *usage)
{
    nanos began = clock_now();
    int64_t machine = usage_machine_shared_bytes() - tmp;
    int64_t others = tmp + meter->shared_bytes + larger(machine - meter->machine_shared, 0);
    bool due = began >= meter->next_exact || (machine - meter->machine_shared > NOTABLE_BYTES &&
                                              meter->next_exact - began < 2 * LONGEST_WAIT);
    struct activity activity;
    int64_t gain = due ? -1 : gain_since_exact(meter, &activity);
    if (gain >= 0 && meter->private_bytes + gain + others <= memory_limit(meter)) {
        usage->threads = activity.threads;
        return meter->private_bytes + gain + others;
    }

    meter->exact_activity.members = 0;
    if (!usage_of_memory(meter->tree, false, usage))
        return -1;
    meter->mapped_bytes = larger(meter->mapped_bytes, usage->mapped_bytes);
    int64_t bound = usage->private_bytes + others;
    if (usage->processes <= 1)
        meter->peak_bytes = larger(meter->peak_bytes, usage->private_bytes + tmp);
    /* The peak of several processes is known only from exact looks, so growth earns one. */
    bool grown =
        usage->processes > 1 &&
        usage->private_bytes > meter->summed_bytes + meter->summed_bytes / 8 + NOTABLE_BYTES;
    if (!watches_memory(meter) || (bound <= memory_limit(meter) && !due && !grown))
        return smaller(bound, memory_limit(meter));
    meter->summed_bytes = larger(meter->summed_bytes, usage->private_bytes);
    return look_exactly(meter, tmp, machine, usage);
}

static bool check_memory(struct meter *meter, bool hit[LIMIT_COUNT])
{
    const struct limits *limits = &meter->options->limits;
    nanos began = clock_now();
    struct usage usage = {0};
    int64_t tmp = tmp_bytes(meter, &hit[LIMIT_TMP_SIZE]);
    int64_t used = 0;
    if ((watches_memory(meter) || watches_processes(meter)) &&
        (used = measure_memory(meter, tmp, &usage)) < 0) {
        meter->blinded = "the command's memory could not be read, so it was ended";
        return false;
    }

    int64_t gain = (began - meter->looked_at) * BYTES_PER_NANOSECOND * meter->looked_cores;
    meter->unseen_bytes = larger(meter->unseen_bytes, meter->looked_bytes + gain);
    meter->looked_at = began;
    meter->looked_bytes = used;
    meter->looked_cores = smaller(meter->cores, usage.threads);

    int64_t limit = memory_limit(meter);
    nanos cost = clock_now() - began;
    double spare = (double)(limit - used) / (double)limit;
    nanos reach =
        (limit - used) / BYTES_PER_NANOSECOND / larger(smaller(meter->cores, usage.threads + 1), 1);
    nanos rest = (nanos)((double)cost * ((double)NEAR_REST + (double)FAR_REST * spare * spare));
    meter->next_memory = began + cost +
                         larger(larger(smaller(reach, LONGEST_WAIT), SHORTEST_WAIT),
                                smaller(rest, larger(2 * reach, NEAR_REST * cost)));

    /* Where no call can be made to fail at these two limits, passing one ends the run. */
    bool counted = watches_processes(meter);
    bool too_many = counted && !meter->options->fork_fails && usage.threads > limits->processes;
    bool too_large = meter->tmp_dirs.count > 1 && tmp - getpagesize() > limits->tmp_bytes;
    hit[LIMIT_PROCESSES] |= too_many || (counted && usage.threads >= larger(limits->processes, 2));
    hit[LIMIT_TMP_SIZE] |= too_large;
    hit[LIMIT_MEMORY] |= used > limit;
    return !hit[LIMIT_MEMORY] && !too_many && !too_large;
}

/* A tracer knows the count at every moment. */
static bool check_followed(const struct meter *meter, bool hit[LIMIT_COUNT])
{
    int64_t limit = meter->options->limits.processes;
    int64_t most = (int64_t)meter->tree->most_followed;
    hit[LIMIT_PROCESSES] |= most >= larger(limit, 2);
    return meter->options->fork_fails || most <= limit;
}

bool meter_check(struct meter *meter, nanos setup_cpu, bool hit[LIMIT_COUNT])
{
    nanos now = clock_now();
    bool within = (now < meter->next_memory || check_memory(meter, hit)) &&
                  (now < meter->next_cpu || check_cpu(meter, setup_cpu, hit)) &&
                  (now < meter->next_share || check_share(meter)) && check_followed(meter, hit);
    meter->next_check = smaller(smaller(meter->next_cpu, meter->next_memory), meter->next_share);
    return within;
}

void meter_note_exit(struct meter *meter, const struct rusage *usage)
{
    int64_t mark = usage->ru_maxrss * usage_maxrss_unit();
    int64_t faulted = (usage->ru_minflt + usage->ru_majflt) * getpagesize();
    meter->largest_bytes = larger(meter->largest_bytes, mark);
    meter->touched_bytes =
        larger(meter->touched_bytes, smaller(mark - meter->mapped_bytes, faulted));
    meter->exits_user += clock_from_timeval(usage->ru_utime);
    meter->exits_system += clock_from_timeval(usage->ru_stime);
}

void meter_last_look(struct meter *meter, bool hit[LIMIT_COUNT])
{
    check_followed(meter, hit);
    /* Segments outlive the tree. A tree that is past a limit gets no more time to run. */
    if (meter->tree->empty)
        meter->next_exact = 0;
    if (meter->next_memory != NEVER && !hit[LIMIT_MEMORY] && !hit[LIMIT_CPU_TIME])
        check_memory(meter, hit);
    /* What the dying spend on freeing their memory is teardown. */
    if (meter->tree->traced || (meter->cgroup >= 0 && !meter->tree->empty))
        meter->cpu_final = read_cpu(meter);
}

void meter_kill_group(const struct meter *meter)
{
    /* Before Linux 5.14 there is no such file, and the signals that follow do the work alone. */
    if (meter->cgroup >= 0)
        io_write_small(meter->cgroup, "cgroup.kill", "1");
}

static void total_cpu(const struct meter *meter, const struct rusage *reaped, nanos setup_cpu,
                      struct ending *ending)
{
    nanos user = meter->exits_user;
    nanos system = meter->exits_system;
    nanos cpu = clock_from_timeval(reaped->ru_utime) + clock_from_timeval(reaped->ru_stime);
    if (meter->cgroup >= 0) {
        cpu = group_number(meter, "cpu.stat", "\nusage_usec ") * MICROSECOND;
        user = group_number(meter, "cpu.stat", "\nuser_usec ");
        system = group_number(meter, "cpu.stat", "\nsystem_usec ");
    }
    cpu = larger((meter->cpu_final ? meter->cpu : larger(cpu, meter->cpu)) - setup_cpu, 0);
    ending->system =
        system > 0 ? (nanos)((double)cpu * (double)system / (double)(user + system)) : 0;
    ending->user = cpu - ending->system;
    ending->hit[LIMIT_CPU_TIME] |= cpu > meter->options->limits.cpu_time;
}

void meter_total(const struct meter *meter, nanos setup_cpu, struct ending *ending)
{
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped); /* it cannot fail with these arguments */
    total_cpu(meter, &reaped, setup_cpu, ending);
    ending->largest_bytes = meter->largest_bytes;
    ending->voluntary_switches = reaped.ru_nvcsw;
    ending->forced_switches = reaped.ru_nivcsw;

    bool *hit = ending->hit;
    int64_t tmp = tmp_bytes(meter, &hit[LIMIT_TMP_SIZE]);
    ending->peak_bytes = larger(larger(meter->peak_bytes, meter->largest_bytes), tmp);
    /* A spike between two looks still shows in a process's high-water mark. So do mapped files,
     * so the mark counts only as far as the tree had the time to gain that much unseen. */
    hit[LIMIT_MEMORY] |=
        larger(smaller(meter->touched_bytes, meter->unseen_bytes), tmp) > memory_limit(meter);
    if (meter->options->controllers & CONTROL_MEMORY) {
        int64_t peak = group_number(meter, "memory.peak", "\n");
        ending->peak_bytes = peak >= 0 ? peak : ending->peak_bytes;
        hit[LIMIT_MEMORY] |= group_number(meter, "memory.events", "\noom ") > 0;
    }
    if (meter->options->controllers & CONTROL_PIDS)
        hit[LIMIT_PROCESSES] |= group_number(meter, "pids.events", "\nmax ") > 0;
}
