/* sbx eval: a sandboxed Python interpreter behind JSON Lines. */
#include "cmd/eval/server.h"
#include "cmd/verbs.h"
#include "features/features.h"
#include "features/packages/imports.h"
#include "features/packages/package_cache.h"
#include "plan/trust.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHORTEST_GRACE SECOND

enum {
    OWN_SESSION
};

static const struct run_option own_options[] = {
    [OWN_SESSION] = {"session", 0, "NAME", "keep the interpreter in an open session"}, {0}};

struct eval {
    struct arena arena;
    struct arguments arguments;
    struct policy_layers layers;
    struct policy policy;
    struct eval_server server;
    strings imported;    /* for pip = imports: the modules that have been provided for */
    strings own_modules; /* likewise, those that came in a request's files */
    bool has_state;      /* code has run */
};

static void refuse_options(const struct arguments *arguments, struct error *error)
{
    unsigned allowed = 1U << OPTION_QUIET;
    bool in_session = arguments->verb_values[OWN_SESSION];
    if (!in_session)
        allowed |= 1U << OPTION_POLICY | 1U << OPTION_STEP | 1U << OPTION_VERBOSE;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (arguments->values[id] && !(allowed >> id & 1))
            error_add(error, false, "eval%s does not take --%s", in_session ? " --session" : "",
                      arguments_option(id)->name);
    if (arguments->words.count > 0 && !arguments->separated)
        error_add(
            error, false,
            "eval reads requests such as {\"code\": \"1 + 1\"} from standard input; to choose "
            "the interpreter, name it after --");
}

static struct eval_limits limits_of(const struct policy *policy)
{
    nanos grace = policy_number(policy, KEY_GRACE);
    return (struct eval_limits){
        .timeout = policy_number(policy, KEY_TIMEOUT),
        .cpu_time = policy_number(policy, KEY_CPU_TIME),
        .grace = grace == UNLIMITED ? SHORTEST_GRACE : larger(grace, SHORTEST_GRACE),
        .memory_bytes = policy_number(policy, KEY_MEMORY),
        .output_bytes = policy_number(policy, KEY_OUTPUT_SIZE),
        .truncate_output = policy_number(policy, KEY_OUTPUT_OVERFLOW) == OVERFLOW_TRUNCATE};
}

static bool applies_to_each_request(enum key_id key)
{
    return key == KEY_TIMEOUT || key == KEY_CPU_TIME || key == KEY_OUTPUT_SIZE ||
           key == KEY_OUTPUT_OVERFLOW || key == KEY_GRACE;
}

/* Debian's matplotlib does not start without these, and root = system has little of /etc. */
static void add_plot_settings(struct eval *e, struct policy_request *added)
{
    static const char *const paths[] = {"/etc/matplotlibrc", "/etc/fonts"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        bool shown =
            policy_number(&e->policy, KEY_ROOT) == ROOT_SYSTEM && access(paths[i], F_OK) == 0;
        vec_each (hidden, &e->policy.values[KEY_HIDE])
            shown &= !path_within(paths[i], (*hidden)->text) &&
                     !strings_have(&(*hidden)->matches, paths[i]);
        if (shown)
            vec_push(&e->arena, &added->overrides,
                     (struct override){KEY_READ, paths[i], "sbx eval"});
    }
}

/* Prepares the packages, as if the interpreter ran a script that imports `modules`. Packages cannot
 * be added to a running sandbox, so it is ended if they change. */
static bool provide_packages(struct eval *e, const strings *modules, struct error *error)
{
    struct eval_server *server = &e->server;
    struct run_options options = server->config.options;
    struct outcome outcome = {0};
    options.argv = (strings){0};
    const char *python = server->config.options.argv.items[0];
    strings_add(&e->arena, &options.argv,
                text_starts(path_name(python), "python") ? python : "python3", "-c",
                text_format(&e->arena, "import %s", text_join(&e->arena, modules, ",")));
    const struct policy *provided =
        packages_provide(&e->arena, &server->config.runner, &e->policy, &options, &outcome);
    if (!provided) {
        server->stop_signal = outcome.stop_signal;
        return fail_with(error, NULL, &outcome.error);
    }
    const char *tree = provided->layers->dependencies.made[DEPENDENCY_PIP].tree;
    const struct policy *before = server->config.policy;
    const char *old_tree = before ? before->layers->dependencies.made[DEPENDENCY_PIP].tree : NULL;
    if (server->interpreter.supervisor && tree && !(old_tree && text_equal(tree, old_tree))) {
        server_close_interpreter(server);
        if (e->has_state)
            server->reset = "a new interpreter was started, with the packages that this imports";
    }
    server->config.policy = provided;
    return true;
}

static bool provide_imports(struct eval *e, struct eval_input *request)
{
    if (!e->server.config.policy || !policy_lists(&e->policy, KEY_PIP, "imports"))
        return true;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(request->object, "files"), name, value)
    {
        const char *module = text_slice(&request->arena, name, strcspn(name, "./"));
        if (text_ends(name, ".py") && !strings_have(&e->own_modules, module))
            vec_push(&e->arena, &e->own_modules, text_copy(&e->arena, module));
    }
    const json_t *code = json_object_get(request->object, "code");
    strings found =
        imports_scan(&request->arena, json_string_value(code), json_string_length(code));
    strings modules = {0};
    vec_each (module, &e->imported)
        vec_push(&request->arena, &modules, *module);
    vec_each (module, &found)
        if (!imports_is_standard(*module) && !strings_have(&e->imported, *module) &&
            !strings_have(&e->own_modules, *module))
            vec_push(&request->arena, &modules, *module);
    if (modules.count > e->imported.count && !provide_packages(e, &modules, &request->error))
        return false;
    for (size_t i = e->imported.count; i < modules.count; i++)
        vec_push(&e->arena, &e->imported, text_copy(&e->arena, modules.items[i]));
    return true;
}

/* The run lasts for many requests, so its own limits on time and output are removed.
 * server_evaluate applies them to each request. */
static bool configure_run(struct eval *e, struct error *error)
{
    static const struct override lifted[] = {{KEY_TIMEOUT, "unlimited", "sbx eval"},
                                             {KEY_CPU_TIME, "unlimited", "sbx eval"},
                                             {KEY_OUTPUT_SIZE, "unlimited", "sbx eval"},
                                             {KEY_GRACE, "0", "sbx eval"}};
    struct policy_request *request = &e->arguments.request;
    struct policy_request added = {0};
    const char *named = getenv("SBX_POLICY");
    if (request->policies.count == 0 && !(named && *named))
        vec_push(&e->arena, &request->policies, "untrusted");
    if (!trust_load(&e->arena, request, false, &e->layers, &e->policy, error))
        return false;
    e->server.limits = limits_of(&e->policy);
    for (size_t i = 0; i < COUNT(lifted); i++)
        vec_push(&e->arena, &added.overrides, lifted[i]);
    add_plot_settings(e, &added);
    if (!layers_add(&e->arena, &added, &e->layers, error))
        return false;
    policy_merge(&e->arena, &e->layers, 0, 0, &e->policy);
    if (!backend_preferred(&e->policy)->isolates)
        say("the back end is none: nothing is isolated");
    return provide_packages(e, &e->imported, error);
}

/* `session exec` gets the other keys, and refuses those that a command cannot set. */
static bool configure_session(struct eval *e, const char *name, struct error *error)
{
    strings *argv = &e->server.config.session_exec;
    /* Truncation at the session's output_size would drop the marker that ends each request. */
    strings_add(&e->arena, argv, "exec", name, "--output-overflow", "stop");
    vec_each (override, &e->arguments.request.overrides)
        if (!applies_to_each_request(override->key))
            strings_add(&e->arena, argv, key_flag(&e->arena, override->key), override->text);
    if (!layers_locate(&e->arena, &e->layers, error) ||
        !layers_add(&e->arena, &e->arguments.request, &e->layers, error))
        return false;
    /* policy_merge needs the default preset, which these layers lack. */
    vec_each (setting, &e->layers.stack)
        vec_push(&e->arena, &e->policy.values[(*setting)->key], *setting);
    e->server.limits = limits_of(&e->policy);
    return true;
}

static void answer(struct eval *e, struct eval_input *input)
{
    struct eval_server *server = &e->server;
    struct eval_reply reply = {0};
    struct error *error = &input->error;
    if (input->kind == INPUT_ANSWER)
        error_add(error, false, "it answers a call, but none is waiting");
    if (error->count > 0 || !provide_imports(e, input)) {
        reply.message =
            text_format(&input->arena, "line %" PRIu64 ": %s", input->line, error->text);
        server_reply(server, input, &reply);
        return;
    }
    const char *reset = server->reset;
    server->reset = NULL;
    reply.restarted = reset != NULL;
    if (server->interpreter.supervisor || server_start_interpreter(server, error))
        server_evaluate(server, input, &reply);
    else
        reply.message = error->text;
    e->has_state = true;
    if (!reply.message)
        reply.message = reset;
    server_reply(server, input, &reply);
}

static void serve(struct eval *e)
{
    struct eval_server *server = &e->server;
    while (server_await_input(server)) {
        struct eval_input input = server->next;
        server->has_next = false;
        if (input.kind != INPUT_CANCEL) {
            bool is_late = input.kind == INPUT_ANSWER && server->answer_may_follow;
            server->answer_may_follow = false;
            if (!is_late)
                answer(e, &input);
        }
        eval_input_release(&input);
    }
}

static bool configure(struct eval *e, struct error *error)
{
    struct interpreter_config *config = &e->server.config;
    const char *session = e->arguments.verb_values[OWN_SESSION];
    refuse_options(&e->arguments, error);
    if (error->count > 0 || !arguments_for_run(&e->arena, &e->arguments, &config->options, error) ||
        !runner_open(&e->arena, all_features, &config->runner, error))
        return false;
    config->options.argv = interpreter_command(&e->arena, &e->arguments.words);
    return session ? configure_session(e, session, error) : configure_run(e, error);
}

static int eval_main(int argc, char **argv)
{
    struct eval e = {0};
    struct eval_server *server = &e.server;
    int status = 0;
    if (arguments_parse(&e.arena, argc, argv, own_options, false, &e.arguments, &server->fatal) &&
        e.arguments.values[OPTION_HELP]) {
        arena_release(&e.arena);
        return help_print(&verb_eval, own_options, true);
    }
    struct error error = {0};
    if (server->fatal.count == 0 && configure(&e, &error) &&
        server_start_interpreter(server, &error))
        serve(&e);
    server_close_interpreter(server);
    if (server->stop_signal)
        status = 128 + server->stop_signal;
    else if (server->fatal.count > 0 || error.count > 0)
        status = verbs_fail(server->fatal.count > 0 ? &server->fatal : &error);
    if (server->has_next)
        server_drop_next(server);
    lines_close(&server->input);
    arena_release(&e.arena);
    return status;
}

const struct verb verb_eval = {"eval", eval_main, "[OPTION...] [-- PYTHON]",
                               "evaluate Python code in a sandbox, over JSON Lines"};
