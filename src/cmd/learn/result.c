/* Prints the lines that were found, and writes them to the policy file; see learn.h. */
#include "cmd/learn/learn.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "plan/trust.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    SHOWN_OUTPUT_LINES = 15
};

static void show_last_output(const struct learner *learner)
{
    const struct outcome *outcome = &learner->last->outcome;
    for (size_t stream = 0; stream < OUTPUT_STREAMS; stream++) {
        const char *text = outcome->output[stream].bytes.data;
        strings lines = text_split(learner->arena, text ? text : "", "\r\n");
        for (size_t i = lines.count > SHOWN_OUTPUT_LINES ? lines.count - SHOWN_OUTPUT_LINES : 0;
             i < lines.count; i++)
            say("| %.500s", lines.items[i]);
    }
}

/* Prints a policy that consists of the lines. With `prefix`, each line of it starts with that. */
static bool print_lines(const struct learner *learner, const policy_lines *lines,
                        const char *prefix)
{
    struct buffer empty = {0};
    struct buffer text = {0};
    buffer_add(learner->arena, &empty, "", 0);
    if (!policy_edit(learner->arena, "the policy", empty, learner->arguments->request.step, lines,
                     &text, learner->error))
        return false;
    for (const char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1)
        printf("%s%.*s\n", *line == '#' || line == end ? "" : prefix, (int)(end - line), line);
    return true;
}

bool result_report_failure(const struct learner *learner)
{
    policy_lines tried = {0};
    policy_lines proposed = {0};
    vec_each (candidate, &learner->candidates) {
        bool is_guess = candidate->rank == RANK_PRESET || candidate->rank == RANK_SAFE_SURVIVED;
        bool repeated = false;
        vec_each (line, &proposed)
            repeated |= line->key == candidate->line.key && !key_get(line->key)->list;
        if (candidate->state == CANDIDATE_ADDED && candidate_applies(learner, candidate) &&
            !is_guess)
            vec_push(learner->arena, &tried, candidate->line);
        else if (candidate->state == CANDIDATE_PROPOSED && !repeated)
            vec_push(learner->arena, &proposed, candidate->line);
    }
    if (learner->options.notify)
        show_last_output(learner);
    vec_each (note, &learner->withheld)
        say("%s", *note);
    say("the command still fails%s, and %s%s", learner->untightened ? " under root = system" : "",
        proposed.count
            ? "nobody answered for the proposed lines; run on a terminal, or pass --ask PROGRAM"
            : "no safe line is left to add",
        learner->writes ? "; nothing was written" : "");
    if (tried.count > 0)
        printf("# Tried, but not enough:\n");
    if (!print_lines(learner, &tried, ""))
        return false;
    if (proposed.count > 0)
        printf("%s# Proposed, but not tried:\n", tried.count ? "\n" : "");
    return print_lines(learner, &proposed, "# ");
}

static bool create_file(const char *path, struct buffer content, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "--write: cannot make %s", path);
    if (io_write_all(fd, content.data, content.length) && fsync(fd) == 0)
        return true;
    error_add(error, true, "--write: cannot write %s", path);
    return unlink(path) < 0 && fail_errno(error, "cannot remove the unfinished %s", path);
}

/* A repository's sbx.ini could be a link to any policy file of the user's. */
static bool replace_file(const struct learner *learner, struct buffer content)
{
    struct arena *arena = learner->arena;
    struct error *error = learner->error;
    const struct buffer *old = &learner->file.content;
    struct resolved found = path_resolve(arena, "/", learner->file.path);
    strings writable_dirs = writable_dirs_of(arena, &learner->last->layers, NULL);
    struct buffer now = {0};
    if (!writable_dirs_check_links(&writable_dirs, &found, NULL, error))
        return false;
    if (access(found.path, W_OK) < 0 ||
        !io_read_file(arena, AT_FDCWD, found.path, MAX_POLICY_BYTES, &now))
        return fail_errno(error, "--write: cannot update %s", found.path);
    if (now.length != old->length || memcmp(now.data, old->data, now.length) != 0)
        return fail(error,
                    "--write: %s changed while the command ran, so it is left as it is; add the "
                    "printed lines to it",
                    found.path);
    if (!io_replace_file(found.path, content.data, content.length, found.status.st_mode & 0777))
        return fail_errno(error, "--write: cannot replace %s", found.path);
    /* An ordinary user can restore only the group, and gets EPERM unless a member of it. */
    return lchown(found.path, geteuid() == 0 ? found.status.st_uid : (uid_t)-1,
                  found.status.st_gid) == 0 ||
           (errno == EPERM && geteuid() != 0) ||
           fail_errno(error, "--write: cannot restore the owner of %s", found.path);
}

bool result_report_success(const struct learner *learner)
{
    struct arena *arena = learner->arena;
    struct policy_request request = learner->arguments->request;
    struct policy_file edited = learner->file;
    policy_lines lines = learner_lines(arena, learner);
    if (lines.count == 0) {
        if (learner->options.notify)
            say("the command passes under the policy as it is");
        return true;
    }
    if (!print_lines(learner, &lines, "") ||
        !policy_edit(arena, edited.path, learner->file.content, request.step, &lines,
                     &edited.content, learner->error) ||
        (learner->writes &&
         !(learner->file_exists ? replace_file(learner, edited.content)
                                : create_file(edited.path, edited.content, learner->error))))
        return false;
    if (!learner->options.notify)
        return true;
    struct policy_layers layers;
    struct policy policy;
    struct error untrusted = {0};
    request.edited = &edited;
    fflush(stdout);
    say("%s %s%s", learner->writes ? "wrote these lines to" : "--write adds these lines to",
        edited.path,
        trust_load(arena, &request, false, &layers, &policy, &untrusted)
            ? ""
            : "; they need trust, so review them and run `sbx trust`");
    return true;
}
