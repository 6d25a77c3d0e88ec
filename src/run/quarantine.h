/* Deals with protected names that did not exist at launch, and so could not be mounted read-only.
 * Runs in the supervisor. */
#pragma once

#include "run/options.h"

/* A file in sbx's state directory that lists the names to quarantine, in case sbx is killed before
 * it can do so. The supervisor holds a lock on it for as long as the run lasts. */
struct quarantine_record {
    const char *path; /* NULL if there is none */
    int fd;
};

/* Before the launch. Writes nothing if the plan has no such names, or there is nowhere to write. */
struct quarantine_record quarantine_begin(const struct plan *plan);

/* After a run: renames new files that git would obey, and warns of other new protected names. */
void quarantine_finish(const struct plan *plan, struct outcome *outcome);

/* After quarantine_finish, or if nothing ran. */
void quarantine_forget(struct quarantine_record *record);

/* Before planning, which would take their files for the user's own: does the renaming for earlier
 * runs whose sbx was killed. */
void quarantine_recover(struct arena *arena, const struct policy *policy,
                        const struct run_options *options, struct outcome *outcome);
