/* The file of --resume; see journal.h. */
#include "cmd/batch/journal.h"

#include "base/io.h"
#include "base/json.h"
#include "cmd/batch/job.h"
#include "run/hostfile.h"
#include "run/report.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A record lock is not inherited, so it ends with the front even while a worker is still dying. */
bool journal_open(struct arena *arena, const struct batch *batch, const char *name,
                  struct journal *journal, struct error *error)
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
    if (fcntl(fd, F_SETFL, O_APPEND) < 0 || !(journal->file = fdopen(fd, "r")))
        return fail_errno(error, "--resume: cannot open %s", name);
    io_take(&fd);
    journal->name = name;
    journal->ids = json_object();
    return true;
}

int journal_fd(const struct journal *journal)
{
    return journal->file ? fileno(journal->file) : -1;
}

/* Returns whether the line is a report, or blank. */
static bool note_report(struct journal *journal, const char *text, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    size_t mark = text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    json_auto_t *report = json_loadb(text + mark, length - mark, JSON_ALLOW_NUL, NULL);
    const char *verdict = json_string_value(json_object_get(report, "verdict"));
    if (verdict && job_id(report) && !text_equal(verdict, report_verdict_name(VERDICT_ERROR)) &&
        !text_equal(verdict, report_verdict_name(VERDICT_CANCELLED)))
        json_object_set_new(journal->ids, json_line(&arena, job_id(report)), json_true());
    return verdict || mark + strspn(text + mark, " \t\r\n") == length;
}

/* Only what begins like a report and then breaks off is ever removed. */
static bool is_torn(const char *text, size_t length)
{
    json_auto_t *whole = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
    static const char *const openings[] = {"{\"id\": ", "{\"line\": "};
    bool begun = false;
    for (size_t i = 0; i < COUNT(openings); i++)
        begun |= text_starts(text, openings[i]) || text_starts(openings[i], text);
    return begun && !whole && text[length - 1] != '\n';
}

bool journal_load(struct journal *journal, struct error *error)
{
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    bool ends_line = true;
    if (!journal->file)
        return true;
    for (size_t number = 1;; number++) {
        ssize_t length = getline(&text, &capacity, journal->file);
        if (length < 0)
            break;
        if (note_report(journal, text, (size_t)length)) {
            kept += length;
            ends_line = text[length - 1] == '\n';
        } else if (is_torn(text, (size_t)length)) {
            return ftruncate(journal_fd(journal), kept) == 0 ||
                   fail_errno(error, "--resume: cannot mend %s", journal->name);
        } else {
            return fail(error,
                        "--resume: %s:%zu: this is not a report; name a file of reports, or a new "
                        "one",
                        journal->name, number);
        }
    }
    if (!feof(journal->file))
        return fail_errno(error, "--resume: cannot read %s", journal->name);
    return ends_line || journal_add(journal, "\n", 1, error);
}

bool journal_has(struct journal *journal, const struct line *line, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *object = journal->file ? job_parse(line, error) : NULL;
    if (!object)
        return false;
    if (!job_id(object))
        return fail(error, "--resume knows a job by its id; add one, a string or a number");
    const char *id = json_line(&arena, job_id(object));
    const json_t *known = json_object_get(journal->ids, id);
    bool finished = json_is_true(known);
    if (json_is_integer(known))
        return fail(error,
                    "line %" JSON_INTEGER_FORMAT " has the same id; --resume needs each once",
                    json_integer_value(known));
    json_object_set_new(journal->ids, id, json_integer((json_int_t)line->number));
    return finished;
}

bool journal_add(const struct journal *journal, const char *report, size_t length,
                 struct error *error)
{
    return !journal->file || io_write_all(journal_fd(journal), report, length) ||
           fail_errno(error, "--resume: cannot write to %s", journal->name);
}

void journal_close(struct journal *journal)
{
    io_close_file(&journal->file);
    json_decref(journal->ids);
    journal->ids = NULL;
}
