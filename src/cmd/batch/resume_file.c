/* Reads and appends to the file of --resume; see job_scheduler.h. */
#include "cmd/batch/job_scheduler.h"

#include "base/io.h"
#include "run/open_host_file.h"
#include "run/report.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* An fcntl lock is not inherited, so it ends with the main process even if a worker lives on. */
bool resume_file_open(struct arena *arena, const struct batch *batch, const char *name,
                      struct resume_file *resume_file, struct error *error)
{
    strings writable_dirs = writable_dirs_of(arena, &batch->layers, &batch->policy);
    AUTO_CLOSE int fd =
        hostfile_open(arena, batch->layers.cwd, &writable_dirs, "--resume", name, O_RDWR, error);
    if (fd < 0)
        return false;
    if (!hostfile_is_regular(fd))
        return fail(error, "--resume: %s is not a regular file", name);
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET}) < 0)
        return errno == EAGAIN || errno == EACCES
                   ? fail(error, "--resume: another batch is using %s; give each its own", name)
                   : fail_errno(error, "--resume: cannot lock %s", name);
    if (fcntl(fd, F_SETFL, O_APPEND) < 0 || !(resume_file->file = fdopen(fd, "r")))
        return fail_errno(error, "--resume: cannot open %s", name);
    io_take(&fd);
    resume_file->name = name;
    resume_file->ids = json_object();
    return true;
}

static const char *verdict_of(const json_t *report, const char *field)
{
    return json_string_value(json_object_get(report, field));
}

/* What `after` and `group` go by. A verdict of a later version counts as an ordinary failure. */
static enum verdict result_of(const json_t *report)
{
    const char *name = verdict_of(report, "verdict");
    const char *interactors = verdict_of(json_object_get(report, "interactor"), "verdict");
    if (verdict_of(report, "skipped_for"))
        name = verdict_of(report, "skipped_for");
    else if (interactors && text_equal(name, report_verdict_name(VERDICT_OK)))
        name = interactors;
    for (size_t verdict = 0; verdict < VERDICTS; verdict++)
        if (text_equal(name, report_verdict_name((enum verdict)verdict)))
            return (enum verdict)verdict;
    return VERDICT_EXIT;
}

/* Returns whether the line is a report, or blank. */
static bool note_report(struct resume_file *resume_file, const char *text, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    size_t mark = text_bom_length(text, length);
    json_auto_t *report = json_loadb(text + mark, length - mark, JSON_ALLOW_NUL, NULL);
    if (!verdict_of(report, "verdict"))
        return mark + strspn(text + mark, " \t\r\n") == length;
    enum verdict result = result_of(report);
    if (job_id(report) && result != VERDICT_ERROR && result != VERDICT_CANCELLED)
        json_object_set_new(resume_file->ids, job_key(&arena, job_id(report)),
                            json_integer(-(json_int_t)result));
    return true;
}

/* Only an unfinished line that starts like a report is ever removed. */
static bool is_truncated(const char *text, size_t length)
{
    json_auto_t *whole = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
    static const char *const openings[] = {"{\"id\": ", "{\"line\": "};
    bool begun = false;
    for (size_t i = 0; i < COUNT(openings); i++)
        begun |= text_starts(text, openings[i]) || text_starts(openings[i], text);
    return begun && !whole && text[length - 1] != '\n';
}

bool resume_file_load(struct resume_file *resume_file, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    bool ends_line = true;
    if (!resume_file->file)
        return true;
    for (size_t number = 1;; number++) {
        ssize_t length = getline(&text, &capacity, resume_file->file);
        if (length < 0)
            break;
        if (note_report(resume_file, text, (size_t)length)) {
            kept += length;
            ends_line = text[length - 1] == '\n';
        } else if (is_truncated(text, (size_t)length)) {
            return ftruncate(fileno(resume_file->file), kept) == 0 ||
                   fail_errno(error, "--resume: cannot mend %s", resume_file->name);
        } else {
            return fail(error,
                        "--resume: %s:%zu: this is not a report; name a file of reports, or a new "
                        "one",
                        resume_file->name, number);
        }
    }
    if (!feof(resume_file->file))
        return fail_errno(error, "--resume: cannot read %s", resume_file->name);
    return ends_line || resume_file_add(resume_file, "\n", 1, error);
}

bool resume_file_claim(struct resume_file *resume_file, const char *id, uint64_t line,
                       enum verdict *result, struct error *error)
{
    if (!resume_file->file)
        return true;
    if (!id)
        return fail(error, "--resume knows a job by its id; add one, a string or a number");
    json_int_t known = json_integer_value(json_object_get(resume_file->ids, id));
    if (known > 0)
        return fail(error,
                    "line %" JSON_INTEGER_FORMAT " has the same id; --resume needs each once",
                    known);
    if (known < 0)
        *result = (enum verdict)(-known);
    json_object_set_new(resume_file->ids, id, json_integer((json_int_t)line));
    return true;
}

bool resume_file_add(const struct resume_file *resume_file, const char *report, size_t length,
                     struct error *error)
{
    return !resume_file->file || io_write_all(fileno(resume_file->file), report, length) ||
           fail_errno(error, "--resume: cannot write to %s", resume_file->name);
}

void resume_file_close(struct resume_file *resume_file)
{
    io_close_file(&resume_file->file);
    json_decref(resume_file->ids);
    resume_file->ids = NULL;
}
