/* Writes the JSON Lines of --audit; see audit_log.h. */
#include "features/audit/audit_log.h"

#include "base/io.h"
#include "base/json.h"
#include "base/os_compat.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOG_VERSION = 1,
    MAX_LOG_BYTES = 256 << 20,
    MIN_GUESSED_SECRET_LENGTH = 8 /* so that a value such as "true" is not hidden everywhere */
};

static bool is_secret_name(const char *name)
{
    static const char *const words[] = {"TOKEN", "SECRET", "PASSWORD",  "PASSWD",
                                        "_KEY",  "APIKEY", "CREDENTIAL"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasestr(name, words[i]))
            return !text_starts(name, "GIT_CONFIG_KEY_");
    return false;
}

/* A key in Base64 can start with a slash too, so the first component must exist. */
static bool is_path(struct arena *arena, const char *value)
{
    return *value == '/' &&
           access(text_slice(arena, value, 1 + strcspn(value + 1, "/")), F_OK) == 0;
}

static void add_secrets(struct arena *arena, strings *secrets, const char *const *environment)
{
    for (; environment && *environment; environment++) {
        const char *value = strchr(*environment, '=');
        if (value && strlen(value + 1) >= MIN_GUESSED_SECRET_LENGTH &&
            is_secret_name(text_slice(arena, *environment, (size_t)(value - *environment))) &&
            !is_path(arena, value + 1))
            vec_push(arena, secrets, value + 1);
    }
}

static strings find_secrets(const struct plan *plan)
{
    struct arena *arena = plan->arena;
    strings secrets = {0};
    vec_each (setting, &plan->policy->values[KEY_SECRET]) {
        const char *item = (*setting)->text;
        const char *value = getenv(text_slice(arena, item, strcspn(item, "@")));
        if (value && *value)
            vec_push(arena, &secrets, value);
    }
    add_secrets(arena, &secrets, (const char *const *)environ);
    add_secrets(arena, &secrets, plan->spec.environment.items);
    return secrets;
}

bool audit_log_open(struct audit_log *log, const struct plan *plan,
                    const struct audit_options *options, struct report_file *file,
                    struct error *error)
{
    *log = (struct audit_log){.file = file, .line = options->line, .secrets = find_secrets(plan)};
    if (!file->path || !(plan->backend->grants_only || plan->spec.options.in_session))
        return true;
    bool writable = false;
    /* A session's mounts were made before the file was named, so none of them protects it. */
    vec_each (mount, &plan->mounts)
        writable |= plan->spec.options.in_session && mount->kind == MOUNT_WRITE && mount->source &&
                    path_within(file->path, mount->source);
    vec_each (grant, &plan->spec.landlock_rules)
        writable |= plan->backend->grants_only && grant->rights & RIGHT_WRITE && *grant->path &&
                    path_within(file->path, grant->path);
    if (writable && options->shared)
        return fail(error,
                    "--audit: the %s back end cannot keep the jobs from writing to %s; choose a "
                    "file outside their writable directories",
                    plan->backend->name, options->file);
    return !writable ||
           ((log->spool = tmpfile()) && fcntl(fileno(log->spool), F_SETFD, FD_CLOEXEC) == 0) ||
           fail_errno(error, "--audit: cannot make a temporary file");
}

const char *audit_log_redact(struct arena *arena, const struct audit_log *log, const char *text)
{
    /* All matches are marked first, since one secret may overlap another. Case is ignored,
     * because a host name arrives in lower case. */
    size_t length = text ? strlen(text) : 0;
    bool *hidden = NULL;
    vec_each (secret, &log->secrets)
        for (const char *at = text; at && (at = strcasestr(at, *secret)); at++) {
            hidden = hidden ? hidden : arena_alloc(arena, length, sizeof *hidden);
            memset(hidden + (at - text), true, strlen(*secret));
        }
    struct buffer redacted = {0};
    for (size_t i = 0; hidden && i < length; i++)
        if (!hidden[i])
            buffer_add(arena, &redacted, text + i, 1);
        else if (i == 0 || !hidden[i - 1])
            buffer_format(arena, &redacted, "[secret]");
    return hidden ? redacted.data : text;
}

json_t *audit_log_text(struct arena *arena, const struct audit_log *log, const char *text)
{
    return json_text(audit_log_redact(arena, log, text));
}

void audit_log_drop(struct audit_log *log, const char *cause)
{
    if (log->dropped++ == 0)
        log->drop_cause = cause;
}

/* One write(2) for each record, so that the records of a batch's jobs do not mix. */
static bool append(struct audit_log *log, const char *event, const struct process *process,
                   bool allowed, json_t *fields)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *record =
        json_pack("{s:i, s:o, s:s, s:o, s:b, s:o, s:o, s:o*}", "version", LOG_VERSION, "time",
                  report_time(clock_read(CLOCK_REALTIME)), "event", event, "pid",
                  process->pid ? json_integer(process->pid) : json_null(), "allowed", allowed,
                  "parent", process->pid ? json_integer(process->parent) : json_null(), "program",
                  audit_log_text(&arena, log, process->program), "line",
                  log->line ? json_integer((json_int_t)log->line) : NULL);
    if (json_object_update(record, fields) < 0)
        return false;
    const char *text = json_line(&arena, record);
    log->bytes += strlen(text);
    return io_write_all(log->spool ? fileno(log->spool) : log->file->fd, text, strlen(text));
}

void audit_log_write(struct audit_log *log, const char *event, const struct process *process,
                     bool allowed, json_t *fields)
{
    bool wanted = log->file->path != NULL;
    if (log->bytes >= MAX_LOG_BYTES)
        audit_log_drop(log, "the log reached its limit of 256 MiB");
    else if (wanted && (log->failed = log->failed || !append(log, event, process, allowed, fields)))
        audit_log_drop(log, "the log could not be written");
    else
        log->records++;
    json_decref(fields);
}

/* Replaces whatever the command has left under the file's name. */
static bool copy_spool(struct audit_log *log, FILE *spool, struct error *error)
{
    char block[1 << 16];
    ssize_t length = 0;
    if (!report_file_write(log->file, "", error))
        return false;
    for (off_t at = 0; (length = pread(fileno(spool), block, sizeof block, at)) > 0; at += length)
        if (!io_write_all(log->file->fd, block, (size_t)length))
            return false;
    return length == 0;
}

bool audit_log_close(struct audit_log *log, struct error *error)
{
    AUTO_FCLOSE FILE *spool = log->spool;
    bool written = !log->failed;
    if (log->dropped && log->file->path) {
        json_auto_t *fields =
            json_pack("{s:I, s:s}", "count", (json_int_t)log->dropped, "cause", log->drop_cause);
        written &= append(log, "dropped", &(struct process){0}, false, fields);
    }
    log->spool = NULL;
    if (spool && !copy_spool(log, spool, &(struct error){0}))
        return fail_errno(error, "--audit: cannot write %s", log->file->path);
    return written ||
           fail(error, "--audit: cannot write all of %s; is its disk full?", log->file->path);
}
