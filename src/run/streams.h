/* The descriptors that the command gets, and the pumps behind those that pass through sbx. Runs in
 * the supervisor. */
#pragma once

#include "run/options.h"
#include "run/output_spool.h"
#include "run/terminal.h"

struct supervisor;

struct streams {
    int ends[3];    /* the caller's side of each standard stream, or -1 */
    VEC(int) owned; /* to close at the end */
    VEC(int) inner; /* the command's ends of pipes, to close once init has them */
    struct pump pumps[OUTPUT_STREAMS];
    struct spool spools[OUTPUT_STREAMS]; /* in place of a pump's pipe, for a regular file */
    struct byte_limit output;
    struct pump feed; /* an input file, where no mount can keep it read-only */
    int fed;          /* the command's end of that pipe, or -1 */
    struct terminal terminal;
    nanos opened_at; /* the waits for FIFOs share one timeout, which starts here */
};

/* Before planning: opens the input, and tells the plan of files that must stay read-only. */
bool streams_open_inputs(const struct supervisor *s, struct plan_request *request);

/* Refuses a --stdout or --stderr that the run reads. `policy` may be NULL. */
bool streams_check_outputs(struct arena *arena, const struct policy_layers *layers,
                           const struct policy *policy, const struct run_options *options,
                           struct error *error);

/* Once the policy is known to be good: opens and empties the output files. */
bool streams_open_outputs(const struct supervisor *s);

/* For each launch: fills in the spec's descriptors. */
bool streams_connect(const struct supervisor *s);
void streams_launched(struct streams *streams);

void streams_step_feed(struct arena *arena, struct streams *streams);

void streams_close(struct streams *streams);
