/* What a run asks of the audit, and what the audit leaves in the outcome; see sbx-audit(7). */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct audit_options {
    const char *file; /* of --audit, or NULL */
    bool shared;      /* all jobs of a batch append to the file, so it is not emptied */
    uint64_t line;    /* of the job in a batch, or 0 */
    bool fail_on_denial;
    bool lists_paths; /* fill in the paths of struct audit_result */
};

/* Each list is in the order of first use, without repeats. The command chose the texts. */
struct audit_result {
    bool known; /* the run was audited */
    uint64_t records;
    uint64_t dropped;   /* calls that could not be read, and records that could not be written */
    const char *denial; /* with --fail-on-denial, why the verdict cannot be `ok`; or NULL */

    strings programs; /* absolute, as they were named to execve(2) */
    strings hosts;    /* each HOST:PORT outside the sandbox that the policy let it connect to */

    /* With `lists_paths`. They are real paths as the command saw them, apart from those in /proc.
     */
    strings read;    /* existing files and directories that it opened, executed or entered */
    strings written; /* names that it created, changed or removed */
    strings links;   /* the symbolic links on the way to those */
};

static inline bool audit_is_wanted(const struct audit_options *options)
{
    return options->file || options->fail_on_denial || options->lists_paths;
}
