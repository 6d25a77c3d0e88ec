/* Reads one input as what another process wrote: a command's $GITHUB_OUTPUT, the reports of an
 * earlier batch, or a record from `git ls-tree`. */
#include "cmd/batch/job_scheduler.h"
#include "cmd/ci_job.h"
#include "group.h"
#include "run/outcome.h"

/* Its entry points run git. */
#include "cmd/git_commit.c" // NOLINT(bugprone-suspicious-include)

/* What the runner's file gets when `name` is forwarded. */
static struct buffer forwarded(struct arena *arena, struct buffer written, const char *name)
{
    const char *real = put_file(arena, "real", bytes_of(""));
    struct ci_job job = {.directory =
                             path_parent(arena, put_file(arena, "private/GITHUB_OUTPUT", written))};
    struct outcome outcome = {.verdict = VERDICT_OK, .spec = &(struct spec){0}};
    strings names = {0};
    strings_add(arena, &job.variables, "GITHUB_OUTPUT");
    strings_add(arena, &names, name);
    bool set = setenv("GITHUB_OUTPUT", real, 1) == 0;
    assert(set);
    github_files_finish(arena, &job, &names, &outcome);
    check_error(outcome.verdict == VERDICT_OK, &outcome.error);
    return get_file(arena, real);
}

/* Forwarding one output never sets another, and what it writes is valid. */
static void check_github_output(struct arena *arena, struct buffer input)
{
    struct buffer once = forwarded(arena, input, "a");
    assert(forwarded(arena, once, "b").length == 0);
    assert(once.length == 0 || forwarded(arena, once, "a").length > 0);
}

static bool load_reports(const char *path, json_t **ids)
{
    struct resume_file file = {fopen(path, "a+e"), "reports", json_object()};
    struct error error = {0};
    assert(file.file);
    bool accepted = resume_file_load(&file, &error);
    check_error(accepted, &error);
    *ids = json_incref(file.ids);
    resume_file_close(&file);
    return accepted;
}

/* A refused file is unchanged. An accepted one keeps each whole line, and needs no more mending. */
static void check_resume_file(struct arena *arena, struct buffer input)
{
    const char *path = put_file(arena, "reports", input);
    json_auto_t *ids = NULL;
    json_auto_t *again = NULL;
    bool accepted = load_reports(path, &ids);
    struct buffer mended = get_file(arena, path);
    const char *last = memrchr(input.data, '\n', input.length);
    size_t whole = last ? (size_t)(last - input.data) + 1 : 0;
    assert(mended.length >= whole && memcmp(mended.data, input.data, whole) == 0);
    assert(accepted || same_bytes(mended, input));
    bool likewise = load_reports(path, &again);
    assert(likewise == accepted && json_equal(ids, again));
    assert(same_bytes(mended, get_file(arena, path)));
}

static void check_tree_entry(struct arena *arena, struct buffer input)
{
    struct git_entry entry = parse_entry(arena, input.data);
    assert(text_ends(input.data, entry.name) && (!entry.id || !strpbrk(entry.id, " \t")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct parser parsers[] = {
        {'g', check_github_output}, {'r', check_resume_file}, {'t', check_tree_entry}};
    return choose_parser(parsers, COUNT(parsers), data, size);
}
