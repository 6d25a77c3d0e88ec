/* sbx learn: what its files share. All of it runs in the supervisor. The command is not trusted,
 * and chooses the paths and hosts that lines are made from. */
#pragma once

#include "cmd/arguments.h"
#include "cmd/learn/policy_edit.h"
#include "features/audit/sensitive_paths.h"
#include "run/ask.h"
#include "run/run.h"

/* In the order in which they are tried. */
enum candidate_rank {
    RANK_SAFE,          /* needs no question, and its refusal broke a process */
    RANK_SAFE_SURVIVED, /* needs no question */
    RANK_PRESET,
    RANK_ASKED, /* needs a question, and its refusal broke a process */
    RANK_ASKED_VARIABLE,
    RANK_ASKED_SURVIVED,
    RANKS
};

enum candidate_state {
    CANDIDATE_NEW,
    CANDIDATE_ADDED,    /* part of the policy for as long as the command needs it */
    CANDIDATE_FIXED,    /* part of the policy because of --tighten */
    CANDIDATE_PROPOSED, /* nobody answered its question */
    CANDIDATE_DROPPED   /* declined, not needed, replaced by --tighten or invalid */
};

struct candidate {
    struct policy_line line;
    enum candidate_rank rank;
    enum candidate_state state;
    unsigned seen_in;  /* the last trial that called for it */
    unsigned added_in; /* the trial after which it was added */
};

/* One run of the command. */
struct trial {
    struct arena arena; /* holds the rest */
    struct policy_layers layers;
    struct policy policy;
    struct outcome outcome;
    const struct plan *plan; /* NULL unless the command started */
    hidden_paths hidden;
    const char *copies; /* the directory for copies of writable files, or NULL */
};

struct learner {
    struct arena *arena;
    const struct arguments *arguments;
    struct run_options options;
    struct runner runner;
    struct asker asker;      /* closed if there is nobody to ask */
    struct policy_file file; /* the file that gets the lines, as it was read */
    bool file_exists;
    bool writes;      /* --write was given */
    bool step_is_new; /* no file has the step of --step */

    VEC(struct candidate) candidates;
    strings withheld; /* why some refusals got no line */
    unsigned trials;
    struct trial *last;
    struct trial *untightened; /* the passing trial that --tighten started from, or NULL */
    struct error *error;
    int stop_signal; /* that cancelled the search, or 0 */
};

enum trial_result {
    TRIAL_PASSED,
    TRIAL_FAILED,
    TRIAL_REFUSED, /* sbx could not run that policy; the outcome says why */
    TRIAL_STOP     /* the learner has an error or a stop signal */
};

enum observation {
    OBSERVE_NOTHING,
    OBSERVE_ACCESS /* refusals, and the programs, paths and hosts that were used */
};

/* trial.c */

/* Whether a candidate is part of the policy now. One that another supersedes keeps its state, and
 * so applies again if the other is dropped. */
bool candidate_applies(const struct learner *learner, const struct candidate *candidate);

/* The lines of the candidates that apply. */
policy_lines learner_lines(struct arena *arena, const struct learner *learner);

/* Runs the command under those lines with its changes discarded, and replaces `learner->last`. */
enum trial_result trial_run(struct learner *learner, enum observation observation);
void trial_free(struct trial *trial);

/* candidates.c */

/* Adds or updates the candidates for the last trial's refusals and programs. */
void candidates_collect(struct learner *learner);

/* Whether a real directory holds too much to be granted as a whole. */
bool directory_is_broad(struct trial *trial, const char *path);

/* Why no line may grant that access to a real path, or NULL. */
const char *path_withheld_reason(struct trial *trial, const char *path, bool writes);

/* A real path in policy syntax. */
const char *path_in_policy(const struct learner *learner, const char *path);

/* search.c */

/* Adds candidates until the command passes or none is left. */
enum trial_result search_add(struct learner *learner);

/* After a pass, drops added lines until the command needs each of the rest. */
enum trial_result search_minimize(struct learner *learner);

/* tighten.c */

/* After a pass, narrows the policy to what the command used. */
enum trial_result tighten(struct learner *learner);

/* result.c */

/* Prints the lines, and merges them into the file for --write. False sets `learner->error`. */
bool result_report_success(const struct learner *learner);
/* Prints why the command still fails, and the lines that were tried or proposed. */
bool result_report_failure(const struct learner *learner);
