/* The table of verbs; see verb_table.h. */
#include "cmd/verb_table.h"

#include "cmd/batch/verb.h"
#include "cmd/compat/verbs.h"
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
    &verb_run,        &verb_explain, &verb_check,  &verb_init,  &verb_cache,
    &verb_completion, &verb_trust,   &verb_doctor, &verb_batch, &session,
    &isolate,         &libsandbox,   NULL,
};
