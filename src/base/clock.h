/* Time, always in nanoseconds. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

typedef int64_t nanos;

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

/* How far the time stamps of files can lag behind the clock. */
#define LONGEST_TICK (10 * MILLISECOND)

static inline nanos clock_from_timespec(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Returns 0 for a clock that is gone, such as a reaped process's. */
static inline nanos clock_read(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? clock_from_timespec(now) : 0;
}

static inline nanos clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline nanos clock_from_timeval(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

/* How long until a deadline on the monotonic clock. */
static inline nanos clock_until(nanos deadline)
{
    return deadline == NEVER ? NEVER : deadline - clock_now();
}

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
