/* Starts the session's server; see server.h. */
#include "cmd/session/server.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/session/checkpoint_dir.h"
#include "features/features.h"
#include "features/overlay/session_layers.h"
#include "features/packages/package_cache.h"
#include "plan/trust.h"
#include "run/run.h"
#include "run/supervisor.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_SCRIPT                                                                                  \
    "installs nothing for a session, which opens with no script; name the packages with --pip"

#define NOTES_INTERVAL (100 * MILLISECOND)

const struct run_option *server_options(void)
{
    static const struct run_option options[] = {
        [OPEN_IDLE] = {"idle", 0, "TIME", "close the session after so long without a command"},
        [OPEN_JSON] = {"json", 0, NULL, "print one JSON object"},
        {0},
    };
    return options;
}

/* Only variables that affect the policy are recorded. Others may hold secrets. */
static bool is_recorded(const char *variable)
{
    return text_starts(variable, "SBX_") || text_starts(variable, "HOME=");
}

bool server_describe(struct arena *arena, char **argv, fields *record, struct error *error)
{
    struct policy_layers layers = {0};
    if (!layers_locate(arena, &layers, error))
        return false;
    fields_add_number(arena, record, "opened_at", clock_read(CLOCK_REALTIME));
    fields_add(arena, record, "directory", layers.cwd);
    for (; *argv; argv++)
        fields_add(arena, record, "argument", *argv);
    for (char **entry = environ; *entry; entry++)
        if (is_recorded(*entry))
            fields_add(arena, record, "variable", *entry);
    return true;
}

static bool restore_invocation(struct arena *arena, const fields *record,
                               struct arguments *arguments, struct error *error)
{
    strings variables = fields_all(arena, record, "variable");
    strings words = fields_all(arena, record, "argument");
    const char *directory = fields_get(record, "directory", "");
    if (fields_get(record, "stream", NULL))
        return fail(error, "its policy came from a stream, which cannot be read again; close the "
                           "session and open it again");
    for (char **entry = environ; *entry; entry++)
        if (!is_recorded(*entry))
            vec_push(arena, &variables, *entry);
    if (variables.count > 0)
        environ = (char **)variables.items;
    return (chdir(directory) == 0 ||
            fail_errno(error, "cannot enter %s, where the session was opened", directory)) &&
           (words.count > 0 || fail(error, "the session's record is damaged; close it")) &&
           arguments_parse(arena, (int)words.count, (char **)words.items, server_options(), true,
                           arguments, error);
}

/* Presets count by name only, because a new release may add hidden paths to one. */
static const char *digest_policy(struct arena *arena, const struct policy_layers *layers)
{
    struct buffer all = {0};
    char digest[DIGEST_SIZE];
    buffer_format(arena, &all, "%s\n", layers->project);
    vec_each (item, &layers->stack) {
        const struct setting *setting = *item;
        const char *text = setting->clears ? "" : setting->text;
        if (setting->origin.kind != FROM_PRESET)
            buffer_format(arena, &all, "%s %zu %s %d %s\n", key_get(setting->key)->name,
                          strlen(text), text, setting->writable,
                          setting->second ? setting->second : "");
        else if (item == layers->stack.items || item[-1]->origin.name != setting->origin.name)
            buffer_format(arena, &all, "preset %s\n", setting->origin.name);
    }
    system_digest(all.data, all.length, digest);
    return text_copy(arena, digest);
}

/* Records the policy's digest at the first start. A restart must have the same one. */
static bool check_or_record_policy(const struct session *session, fields record,
                                   const struct policy_layers *layers, struct error *error)
{
    const char *digest = digest_policy(session->arena, layers);
    const char *recorded = fields_get(&record, "policy", NULL);
    if (recorded)
        return text_equal(recorded, digest) ||
               fail(error, "its policy has changed since it was opened; undo that, or close the "
                           "session and open it again");
    fields_add(session->arena, &record, "policy", digest);
    vec_each (file, &layers->files)
        if (file->is_stream)
            fields_add(session->arena, &record, "stream", file->path);
    return session_write_record(session, &record, error);
}

/* Closes all of the caller's descriptors: a script that reads its output would never see EOF. */
static bool detach(struct session_server *server, struct error *error)
{
    struct session *session = server->session;
    const int own[] = {session->directory, session->lock, server->ready};
    if (!io_close_others(own, COUNT(own)))
        return fail_errno(error, "cannot close descriptors");
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int notes = session_open_file(session, "notes", O_WRONLY | O_APPEND);
    if (nothing < 0 || notes < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(nothing, STDOUT_FILENO) < 0 || dup2(notes, STDERR_FILENO) < 0 || setsid() < 0)
        return fail_errno(error, "cannot move the session's server to the background");
    /* Later commands must not inherit the signals that the caller's shell ignored. */
    const int ignorable[] = {SIGHUP, SIGINT, SIGQUIT};
    for (size_t i = 0; i < COUNT(ignorable); i++)
        if (signal(ignorable[i], SIG_DFL) == SIG_ERR)
            return fail_errno(error, "cannot reset a signal");
    return true;
}

static bool init_server(struct session_server *server, const struct arguments *arguments,
                        struct error *error)
{
    const char *idle = arguments->verb_values[OPEN_IDLE];
    struct error cause = {0};
    if (idle && !units_parse(TYPE_TIME, idle, MILLISECOND, &server->idle, &cause))
        return fail_with(error, "--idle", &cause);
    server->config.shared = mmap(NULL, sizeof(struct session_shared), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANON, -1, 0);
    return server->config.shared != MAP_FAILED || fail_errno(error, "cannot share memory");
}

static void print_messages(const struct outcome *outcome)
{
    vec_each (notice, &outcome->notices)
        say("%s", *notice);
    vec_each (warning, &outcome->warnings)
        say("warning: %s", *warning);
    error_print(&outcome->error);
}

/* An idle session with unapplied changes or checkpoints is only stopped. */
static void close_idle(struct session_server *server)
{
    struct error error = {0};
    size_t changes = 0;
    checkpoint_list checkpoints;
    if (session_try_lock(server->session) &&
        checkpoint_read_all(server->session, &checkpoints, &error) && checkpoints.count == 0 &&
        overlay_state_count_changes(server->overlay_state, &changes, &error) && changes == 0)
        session_remove(server->session, &error);
    error_print(&error);
}

static _Noreturn void become_server(struct session *session, const fields *record, int ready)
{
    struct arena *arena = session->arena;
    struct session_server server = {.session = session,
                                    .overlay_check_at = NEVER,
                                    .overlay_state = session_overlay_state(session),
                                    .idle = UNLIMITED,
                                    .listener = -1,
                                    .config.spools = -1,
                                    .ready = ready};
    struct outcome outcome = {0};
    struct error *error = &outcome.error;
    struct arguments arguments;
    struct run_options options;
    struct policy_layers layers;
    struct policy policy;
    struct runner runner;
    if (restore_invocation(arena, record, &arguments, error) &&
        init_server(&server, &arguments, error) &&
        trust_load(arena, &arguments.request, false, &layers, &policy, error) &&
        detach(&server, error) && runner_open(arena, all_features, &runner, error) &&
        session_register_server(session, &server.config.presence, error) &&
        check_or_record_policy(session, *record, &layers, error) &&
        arguments_for_run(arena, &arguments, &options, error)) {
        options.argv = (strings){0};
        options.streams[STDERR_FILENO] = STDOUT_FILENO;
        options.own_feature = &session_server_feature;
        options.own_state = &server;
        options.ask_delegate = -1; /* until a client with a terminal connects */
        options.overlay_state = server.overlay_state;
        if (options.notify && dependency_reads_script(&policy))
            options.notify(policy_lists(&policy, KEY_PIP, "auto") ? "pip = auto " NO_SCRIPT
                                                                  : "pip = imports " NO_SCRIPT);
        const struct policy *prepared =
            packages_provide(arena, &runner, &policy, &options, &outcome);
        if (prepared)
            run(arena, &runner, prepared, &options, &outcome);
    }
    if (server.ready >= 0) {
        protocol_refuse(server.ready,
                        error->count ? error : &(struct error){.text = "it was stopped"});
        _exit(EXIT_SBX_FAILED);
    }
    print_messages(&outcome);
    if (server.idled)
        close_idle(&server);
    _exit(0);
}

/* Preparing an image or packages can take minutes, and the server has left the terminal, so print
 * its notes and watch for Ctrl-C here. */
static bool await_start(const struct session *session, int ready, bool quiet, struct error *error)
{
    fields answer;
    AUTO_CLOSE int signals = supervisor_watch_signals();
    struct pollfd fds[] = {{.fd = ready, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (!fds[0].revents) {
        if (signals < 0 || !system_poll(fds, COUNT(fds), NOTES_INTERVAL))
            return fail_errno(error, "cannot wait for the session's server");
        if (!quiet)
            session_print_notes(session);
        for (int signo; (signo = system_next_signal(signals));)
            if (supervisor_stops_on(signo))
                return fail(error, "interrupted before the session had started");
    }
    return protocol_await(session->arena, ready, &answer, error);
}

bool server_start(struct session *session, const fields *record, bool quiet, struct error *error)
{
    int ready[2];
    if (!io_channel(ready))
        return fail_errno(error, "cannot make a channel to the session's server");
    pid_t pid = fork();
    if (pid == 0)
        become_server(session, record, ready[1]);
    AUTO_CLOSE int own_end = ready[0];
    io_close(&ready[1]);
    if (pid < 0)
        return fail_errno(error, "cannot start the session's server");
    if (await_start(session, own_end, quiet, error))
        return true;
    kill(pid, SIGTERM);
    waitpid(pid, NULL, 0);
    return false;
}
