/* Looks over a job's line without building its JSON value; see job_outline in job.h. The line may
 * be malformed, in which case parsing it fails later. */
#include "cmd/batch/job.h"

#include <string.h>

/* Returns the position after the string that opens at `at`. */
static size_t skip_string(const struct line *line, size_t at)
{
    for (at++; at < line->length && line->text[at] != '"'; at++)
        at += line->text[at] == '\\';
    return at < line->length ? at + 1 : line->length;
}

/* Takes a field's name with its quotes, and returns whether it is the id's. */
static bool note_name(struct job_outline *outline, const char *quoted, size_t length)
{
    static const char *const scheduling[] = {"after",      "group",  "files",       "keep",
                                             "interactor", "cancel", "cancel_group"};
    char name[16] = "";
    if (length >= 2 && length < sizeof name)
        memcpy(name, quoted + 1, length - 2);
    outline->affects_schedule |= memchr(quoted, '\\', length) != NULL;
    for (size_t i = 0; i < COUNT(scheduling); i++)
        outline->affects_schedule |= text_same_word(name, scheduling[i]);
    return text_same_word(name, "id");
}

struct job_outline job_outline(const struct line *line)
{
    struct job_outline outline = {0};
    const char *value = NULL; /* of the current top-level field; NULL until its colon */
    bool is_id = false;
    for (size_t at = 0, depth = 0, next = 0; at < line->length; at = next) {
        const char *here = line->text + at;
        next = *here == '"' ? skip_string(line, at) : at + 1;
        if (depth == 1 && *here == '"' && !value) {
            is_id = note_name(&outline, here, next - at);
        } else if (depth == 1 && *here == ':') {
            value = here + 1;
        } else if (depth == 1 && value && (*here == ',' || *here == '}')) {
            if (is_id && !outline.id) {
                outline.id = value;
                outline.id_length = (size_t)(here - value);
            }
            value = NULL;
        }
        bool opens = *here == '{' || *here == '[';
        depth += opens;
        depth -= depth > 0 && (*here == '}' || *here == ']');
        outline.containers += opens;
        outline.commas += *here == ',';
    }
    return outline;
}
