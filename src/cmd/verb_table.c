/* The table of verbs; see verbs.h. */
#include "cmd/verbs.h"

#include "cmd/session/verb.h"

/* These print their own help, so only the table needs their descriptions. */
static const struct verb session = {"session", verb_session,
                                    "open|exec|list|ps|stats|kill|stop|diff|apply|close ...",
                                    "keep a sandbox, and run commands in it"};
static const struct verb isolate = {"isolate", verb_isolate, "--init|--run|--cleanup ...",
                                    "take isolate's command line"};
static const struct verb libsandbox = {"libsandbox", verb_libsandbox, "PATH ... -- COMMAND",
                                       "take libsandbox's command line"};

const struct verb *const verb_table[] = {
    &verb_run,        &verb_explain.verb,
    &verb_check.verb, &verb_init.verb,
    &verb_cache.verb, &verb_completion.verb,
    &verb_trust.verb, &verb_doctor.verb,
    &verb_learn,      &verb_batch.verb,
    &session,         &verb_eval,
    &verb_mcp,        &isolate,
    &libsandbox,      NULL,
};
