/* sbx mcp: opens a session, serves it over the Model Context Protocol, and closes it. */
#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/mcp/child.h"
#include "cmd/mcp/server.h"
#include "cmd/session/session_dir.h"
#include "cmd/verbs.h"
#include "plan/trust.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OWN_SESSION
};

static const struct run_option own_options[] = {
    [OWN_SESSION] = {"session", 0, "NAME", "serve an open session, and leave it open"}, {0}};

enum {
    NAME_DIGITS = 8
};

struct mcp {
    struct arena arena;
    struct arguments arguments;
    struct error error;
    const char *session;
    bool has_overlay; /* the default one */
    int signals;
};

static bool check_arguments(const struct arguments *arguments, struct error *error)
{
    bool attached = arguments->verb_values[OWN_SESSION];
    unsigned allowed = 1U << OPTION_QUIET;
    if (!attached)
        allowed |=
            1U << OPTION_POLICY | 1U << OPTION_STEP | 1U << OPTION_ASK | 1U << OPTION_VERBOSE;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && !(allowed >> id & 1))
            error_add(error, false, "mcp%s does not take --%s", attached ? " --session" : "",
                      arguments_option(id)->name);
    if (attached && arguments->request.overrides.count > 0)
        error_add(error, false, "mcp --session does not take %s; give it to `sbx session open`",
                  arguments->request.overrides.items[0].name);
    if (arguments->words.count > 0)
        error_add(error, false,
                  "mcp takes no command; to put another MCP server in a sandbox, run `sbx -- %s`",
                  arguments->words.items[0]);
    return error->count == 0;
}

static bool has_flag(const struct arguments *arguments, enum key_id key)
{
    vec_each (override, &arguments->request.overrides)
        if (override->key == key)
            return true;
    return false;
}

static bool uses_defaults(const struct arguments *arguments)
{
    const char *named = getenv("SBX_POLICY");
    return arguments->request.policies.count == 0 && !(named && *named);
}

/* Runs a verb of `sbx session`, and passes its messages on. */
static bool run_session_verb(struct mcp *m, const char *verb, const strings *options, int cancel)
{
    struct child child = {0};
    strings_add(&m->arena, &child.argv, "session", verb, m->session);
    vec_each (option, options)
        vec_push(&m->arena, &child.argv, *option);
    if (!child_run(&m->arena, &child, cancel, &m->error))
        return false;
    io_write_all(STDERR_FILENO, child.err.kept.data, child.err.kept.length);
    return child.status == 0;
}

static bool chooses_network(const struct policy_layers *layers)
{
    vec_each (setting, &layers->stack)
        if ((*setting)->key == KEY_NETWORK && (*setting)->origin.kind != FROM_PRESET)
            return true;
    return false;
}

/* A flag would override the user's choice of network, wherever that was made. The proxy allows no
 * host by itself, but it names those that it refuses, and `session allow` needs it. */
static bool add_defaults(struct mcp *m, strings *options)
{
    struct policy_request request = m->arguments.request;
    struct policy_layers layers;
    struct policy policy;
    vec_push(&m->arena, &request.policies, "agent");
    if (!trust_load(&m->arena, &request, false, &layers, &policy, &m->error))
        return false;
    strings_add(&m->arena, options, "-p", "agent");
    m->has_overlay = !policy_says_yes(&policy, KEY_READONLY);
    if (m->has_overlay)
        strings_add(&m->arena, options, "--overlay", ".");
    if (!chooses_network(&layers))
        strings_add(&m->arena, options, "--network", "proxy");
    return true;
}

static bool open_session(struct mcp *m, char **argv)
{
    strings options = {0};
    const char *unique = system_unique_name(&m->arena);
    m->session = text_format(&m->arena, "mcp-%s", unique + strlen(unique) - NAME_DIGITS);
    if (uses_defaults(&m->arguments)) {
        if (!add_defaults(m, &options))
            return false;
    } else if (!has_flag(&m->arguments, KEY_OVERLAY) && !m->arguments.values[OPTION_QUIET]) {
        say("a named policy replaces the default --overlay . too, so the writes that it allows "
            "reach the host at once, unless it has an overlay");
    }
    strings_add_all(&m->arena, &options, (const char *const *)argv + 1);
    return run_session_verb(m, "open", &options, m->signals);
}

/* `session close` refuses a session that has unapplied changes. */
static void end_session(struct mcp *m)
{
    const strings none = {0};
    if (run_session_verb(m, "stop", &none, -1) && !run_session_verb(m, "close", &none, -1))
        say("the session was kept; to make its changes on the host, run `sbx session apply %s`",
            m->session);
    error_print(&m->error);
}

/* Forks a process that ends the session when `*pipe_writer` is closed, which also happens if the
 * server is killed. */
static pid_t start_cleanup(struct mcp *m, int *pipe_writer)
{
    int ends[2];
    if (!io_pipe(ends))
        return -1;
    AUTO_CLOSE int watched = ends[0];
    *pipe_writer = ends[1];
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    char byte;
    io_close(pipe_writer);
    if (setsid() < 0)
        say("warning: a signal to the process group may leave the session running");
    while (read(watched, &byte, 1) < 0 && errno == EINTR)
        continue;
    end_session(m);
    _exit(0);
}

/* These do not name the session, because a client may get them from an earlier server process. */
static const char *instructions(struct mcp *m)
{
    return text_format(
        &m->arena,
        "These tools act in one sandbox, an sbx session whose NAME process_stats gives. No tool "
        "can widen its policy: a refusal says what to ask the user for. %s. When you have "
        "finished, "
        "tell the user to review the changes with `sbx session diff NAME` and to apply them with "
        "`sbx session apply NAME`.",
        m->has_overlay
            ? "Your changes to the project do not reach the user's files yet"
            : "Changes that the diff tool does not show may reach the user's files at once");
}

static bool serve_own_session(struct mcp *m, char **argv)
{
    int pipe_writer = -1;
    if (!open_session(m, argv))
        return false;
    pid_t cleanup = start_cleanup(m, &pipe_writer);
    if (cleanup < 0) {
        io_close(&pipe_writer);
        say("cannot start the process that closes the session: %s", strerror(errno));
        end_session(m);
        return false;
    }
    if (!m->arguments.values[OPTION_QUIET])
        say("serving the session %s", m->session);
    bool served = mcp_serve(m->session, instructions(m), m->signals, &m->error);
    io_close(&pipe_writer);
    child_wait(cleanup);
    return served;
}

static bool serve_open_session(struct mcp *m)
{
    AUTO_SESSION struct session session = NO_SESSION;
    m->session = m->arguments.verb_values[OWN_SESSION];
    return session_find(&m->arena, m->session, &session, &m->error) &&
           mcp_serve(m->session, instructions(m), m->signals, &m->error);
}

/* SIGPIPE is blocked and not ignored, because children would inherit that. */
static bool watch_signals(struct mcp *m)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    if (sigprocmask(SIG_BLOCK, &signals, NULL) != 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return fail_errno(&m->error, "cannot set up signals");
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    m->signals = system_watch_signals(&signals);
    return m->signals >= 0 || fail_errno(&m->error, "cannot watch signals");
}

static int serve(struct mcp *m, int argc, char **argv)
{
    if (!arguments_parse(&m->arena, argc, argv, own_options, true, &m->arguments, &m->error))
        return verbs_fail(&m->error);
    if (m->arguments.values[OPTION_HELP])
        return help_print(&verb_mcp, own_options, true);
    if (!check_arguments(&m->arguments, &m->error) || !watch_signals(m) ||
        !(m->arguments.verb_values[OWN_SESSION] ? serve_open_session(m)
                                                : serve_own_session(m, argv)))
        return verbs_fail(&m->error);
    int signo = system_next_signal(m->signals);
    return signo ? 128 + signo : 0;
}

static int mcp_main(int argc, char **argv)
{
    struct mcp m = {.signals = -1};
    int status = serve(&m, argc, argv);
    io_close(&m.signals);
    arena_release(&m.arena);
    return status;
}

const struct verb verb_mcp = {"mcp", mcp_main, "[OPTION...]",
                              "give a model a sandbox, as a Model Context Protocol server"};
