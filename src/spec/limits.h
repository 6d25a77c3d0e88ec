/* The limits on a command's resources. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <sys/resource.h>

#define UNLIMITED INT64_MAX

/* In the order in which they decide a verdict. The last two never decide one. */
enum limit_id {
    LIMIT_MEMORY,
    LIMIT_CPU_TIME,
    LIMIT_TIMEOUT,
    LIMIT_OUTPUT_SIZE,
    LIMIT_FILE_SIZE,
    LIMIT_PROCESSES,
    LIMIT_TMP_SIZE,
    LIMIT_COUNT,
};

enum {
    MAX_CPUS = 1024,
    MAX_RESOURCE_LIMITS = RLIM_NLIMITS /* so that each resource fits */
};

struct cpu_list {
    bool has[MAX_CPUS];
};

/* Each number is UNLIMITED unless the policy sets it. */
struct limits {
    nanos timeout;
    nanos cpu_time;
    nanos grace;
    int64_t memory_bytes;
    int64_t swap_bytes;
    int64_t tmp_bytes;
    int64_t output_bytes;
    int64_t file_bytes;
    int64_t millicpus;
    int64_t processes;
    bool truncate_output;
    bool pinned; /* to `cpus` */
    struct cpu_list cpus;
};

/* The controllers of the run's cgroup that enforce a limit. */
enum controller {
    CONTROL_MEMORY = 1,
    CONTROL_CPU = 2,
    CONTROL_CPUSET = 4,
    CONTROL_PIDS = 8
};

/* The first argument of setrlimit(2): an enum in glibc, and an int elsewhere. */
#ifdef __GLIBC__
typedef __rlimit_resource_t resource_id;
#else
typedef int resource_id;
#endif

struct resource_limit {
    resource_id resource;
    int64_t value;
};
