/* Measures the process tree and enforces its limits, from the run's cgroup if there is one and
 * otherwise by sampling. Runs in init. With no limit set, it does nothing until the end. */
#pragma once

#include "sandbox/init.h"
#include "sandbox/resource_usage.h"

struct watchdog {
    const struct spec_options *options;
    struct process_tree *tree;
    int cgroup;
    VEC(int) tmp_dirs;
    int64_t tmp_before; /* what set-up put there */
    int64_t cores;

    nanos next_check; /* the earliest of the three below */
    nanos next_cpu;
    nanos next_memory;
    nanos next_quota;
    nanos next_exact;         /* 0 demands an exact sample, with no cheap one before it */
    const char *sample_error; /* why the run was ended unmeasured, or NULL */

    nanos cpu;          /* the highest reading */
    bool cpu_final;     /* later CPU time is not charged to the command */
    nanos quota_at;     /* when `quota_excess` was last brought up to date */
    nanos quota_cpu;    /* and the CPU time then */
    nanos quota_excess; /* CPU time used beyond the `cpus` quota */
    bool throttled;
    bool caller_throttles; /* the caller stops the processes while `throttled` is set */

    int64_t peak_bytes;             /* the verdict is `memory` exactly when this passes the limit */
    int64_t used_bytes;             /* at the last sample */
    int64_t mapped_bytes;           /* the largest that any sample has seen */
    int64_t summed_bytes;           /* the largest cheap sample that led to an exact one */
    int64_t shared_bytes;           /* at the last exact sample */
    int64_t private_bytes;          /* likewise */
    struct activity exact_activity; /* likewise; zeroed unless there were several processes */
    int64_t machine_shared;         /* likewise */
    int64_t largest_bytes;          /* the largest ru_maxrss of an exited process */
    int64_t exiting_bytes;          /* the largest resident size that was sampled at an exit */
    pid_t oom_victim;               /* the last process that kill_largest killed, or 0 */
    nanos opened_at;
    nanos exit_cost;  /* init's CPU time for the samples at exits */
    nanos exits_user; /* summed over each exit; only their ratio is used */
    nanos exits_system;
};

bool watchdog_open(struct arena *arena, const struct spec *spec, struct process_tree *tree,
                   struct init_fds fds, struct watchdog *watchdog, struct error *error);

/* The part of a sample's `buffer_bytes` that counts as memory. */
int64_t watchdog_buffer_charge(const struct watchdog *watchdog, const struct usage *usage);

/* Takes the samples that are due, and marks limits in `hit`. Returns false if the run must end now.
 * `setup_cpu` is what the command's process used before its exec. */
bool watchdog_check(struct watchdog *watchdog, nanos setup_cpu, bool hit[LIMIT_COUNT]);

/* Takes an exact sample while a process is stopped at its exit. */
void watchdog_sample_exit(struct watchdog *watchdog, bool is_command, bool hit[LIMIT_COUNT]);

/* Takes the usage of a process that has been reaped. */
void watchdog_note_exit(struct watchdog *watchdog, const struct rusage *usage);

/* Called before the remaining processes are killed. */
void watchdog_last_sample(struct watchdog *watchdog, bool hit[LIMIT_COUNT]);

void watchdog_kill_cgroup(const struct watchdog *watchdog);

/* Fills in the usage so far, and marks the limits that it exceeds. */
void watchdog_total(const struct watchdog *watchdog, nanos setup_cpu, struct exit_info *exit_info);
