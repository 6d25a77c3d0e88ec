/* --annotate github: workflow annotations and a table in the step summary; see ci_job.h. */
#include "cmd/ci_job.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "run/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REFUSALS = 100, /* with MAX_DETAIL, well within the 1 MiB of a step summary */
    MAX_DETAIL = 500
};

struct annotation {
    const char *level; /* the workflow command */
    const char *kind;
    const char *detail; /* any bytes */
};

typedef VEC(struct annotation) annotations;

bool github_annotations_begin(struct arena *arena, const struct arguments *arguments, bool will_run,
                              struct run_options *options, struct ci_job *job, struct error *error)
{
    const char *service = arguments->values[OPTION_ANNOTATE];
    if (!service)
        return true;
    if (!text_same_word(service, "github"))
        return fail(error, "--annotate: \"%s\" is not supported; write --annotate github", service);
    job->channel = options->report_fd == STDOUT_FILENO ? STDERR_FILENO : STDOUT_FILENO;
    const char *token = text_format(arena, "sbx-%s", system_unique_name(arena));
    const char *line = text_format(arena, "::stop-commands::%s\n", token);
    if (!io_write_all(job->channel, line, strlen(line)))
        return fail_errno(error, "--annotate: cannot write a workflow command");
    job->token = token;

    /* Given the runner's own pipe, the command could reopen it and read the token back. */
    options->relays_output = true;
    options->explain_denials = true;
    /* The runner reads the two streams separately, so a line on the other one could reach it before
     * commands are stopped, or after they are resumed. */
    if (!will_run || job->channel == STDERR_FILENO)
        return true;
    if (options->report_fd == STDERR_FILENO)
        return fail(error, "--annotate joins standard error to standard output; write the report "
                           "elsewhere");
    return dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 ||
           fail_errno(error, "--annotate: cannot join standard error to standard output");
}

static void add(struct arena *arena, annotations *all, const char *level, const char *kind,
                const char *detail)
{
    vec_push(arena, all, (struct annotation){level, kind, detail});
}

static void add_refusal(struct arena *arena, const struct outcome *outcome,
                        const struct refusal *refusal, annotations *all)
{
    /* A dropped variable is only a possible cause of a failure. */
    bool failed = outcome->verdict == VERDICT_DENIED
                      ? refusal->violation
                      : !refusal->survived && !text_equal(refusal->kind, "variable");
    add(arena, all, failed ? "error" : "warning", "refused",
        text_format(arena, "%s %s (%" PRIu64 " time%s%s%s)", refusal->kind, refusal->target,
                    refusal->count, refusal->count == 1 ? "" : "s", refusal->program ? ", by " : "",
                    refusal->program ? refusal->program : ""));
}

/* Those that count for --fail-on-denial come first, so that many harmless ones cannot hide them. */
static void find_refusals(struct arena *arena, const struct outcome *outcome, annotations *all)
{
    size_t end = all->count + MAX_REFUSALS;
    for (int pass = 0; pass < 2; pass++)
        vec_each (refusal, &outcome->refusals)
            if (refusal->violation == (pass == 0) && all->count < end)
                add_refusal(arena, outcome, refusal, all);
    if (outcome->refusals.count > MAX_REFUSALS)
        add(arena, all, "warning", "refused",
            text_format(arena, "%zu more, which --report lists",
                        outcome->refusals.count - MAX_REFUSALS));
}

static void find_limits(struct arena *arena, const struct outcome *outcome, annotations *all)
{
    for (enum limit_id limit = 0; outcome->measured && limit < LIMIT_COUNT; limit++) {
        bool decided = limit <= LIMIT_FILE_SIZE &&
                       outcome->verdict == (enum verdict)(VERDICT_MEMORY + (unsigned)limit);
        if (decided)
            add(arena, all, "error", "limit", outcome->message);
        else if (outcome->exit_info.hit[limit])
            add(arena, all, "warning", "limit",
                text_format(arena, "%s was reached", key_get(outcome_limit_key(limit))->name));
    }
}

static annotations find_all(struct arena *arena, const struct outcome *outcome)
{
    annotations all = {0};
    strings errors = text_split(arena, outcome->error.text, "\n");
    if (errors.count > 0)
        add(arena, &all, "error", "error", text_join(arena, &errors, " "));
    if (outcome->verdict == VERDICT_DENIED)
        add(arena, &all, "error", "denied", outcome->message);
    find_limits(arena, outcome, &all);
    find_refusals(arena, outcome, &all);
    for (enum key_id item = 0; outcome->summary && item < ITEM_COUNT; item++)
        if (outcome->summary->enforced[item].waived)
            add(arena, &all, "notice", "waived",
                text_format(arena, "%s is waived: %s", key_get(item)->name,
                            outcome->summary->enforced[item].gap));
    vec_each (warning, &outcome->warnings)
        add(arena, &all, "warning", "warning", *warning);
    return all;
}

/* One line of bounded length, with no control character. */
static const char *one_line(struct arena *arena, const char *text)
{
    bool cut = strlen(text) > MAX_DETAIL;
    return text_printable(arena, cut ? text_format(arena, "%.*s...", MAX_DETAIL, text) : text);
}

/* The runner decodes %0A and the like in a message. The "::" that ends the command comes before the
 * message, so a later one is text. */
static void format_command(struct arena *arena, const struct annotation *annotation,
                           struct buffer *text)
{
    buffer_format(arena, text, "::%s title=sbx %s::", annotation->level, annotation->kind);
    for (const char *at = one_line(arena, annotation->detail); *at; at++)
        buffer_add(arena, text, *at == '%' ? "%25" : at, *at == '%' ? 3 : 1);
    buffer_add(arena, text, "\n", 1);
}

/* Escapes what GitHub's Markdown gives a meaning to. An underscore within a word has none. */
static const char *markdown_text(struct arena *arena, const char *bytes)
{
    struct buffer text = {0};
    const char *line = one_line(arena, bytes);
    buffer_add(arena, &text, "", 0);
    for (const char *at = line; *at; at++) {
        bool in_word = *at == '_' && at > line && isalnum((unsigned char)at[-1]) &&
                       isalnum((unsigned char)at[1]);
        if (strchr("<>&", *at))
            buffer_format(arena, &text, "&%s;", *at == '<' ? "lt" : *at == '>' ? "gt" : "amp");
        else
            buffer_format(arena, &text, "%s%c", strchr("\\`*_[]|~#$", *at) && !in_word ? "\\" : "",
                          *at);
    }
    return text.data;
}

static struct buffer summary_of(struct arena *arena, const char *step,
                                const struct outcome *outcome, const annotations *all)
{
    struct buffer text = {0};
    buffer_format(arena, &text, "\n### sbx%s%s: %s\n\n", step ? ", step " : "",
                  step ? markdown_text(arena, step) : "", report_verdict_name(outcome->verdict));
    buffer_format(arena, &text, "%s\n",
                  all->count ? "| Event | Detail |\n|---|---|"
                             : "No refusal, waiver or exceeded limit was recorded.");
    vec_each (annotation, all)
        buffer_format(arena, &text, "| %s | %s |\n", annotation->kind,
                      markdown_text(arena, annotation->detail));
    return text;
}

void github_annotations_finish(struct arena *arena, const struct ci_job *job,
                               const struct arguments *arguments, const struct outcome *outcome)
{
    if (!job->token)
        return;
    annotations all = find_all(arena, outcome);
    struct buffer text = {0};
    struct error error = {0};
    const char *summary = getenv("GITHUB_STEP_SUMMARY");
    /* The command's last line may have no newline. */
    buffer_format(arena, &text, "\n::%s::\n", job->token);
    vec_each (annotation, &all)
        format_command(arena, annotation, &text);
    if (!io_write_all(job->channel, text.data, text.length))
        error_add(&error, true, "cannot write the annotations");
    if (summary && *summary)
        github_file_append("GITHUB_STEP_SUMMARY",
                           summary_of(arena, arguments->request.step, outcome, &all), &error);
    error_print(&error);
}
