/* Receives the gateway's refusals and questions while a command of a session runs; see network.h.
 * Runs in `sbx session exec`, and trusts the server. feature_proxy then shows and reports the
 * refusals as it does in any run. */
#include "cmd/session/network.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "cmd/session/server.h"
#include "features/features.h"

enum {
    MAX_EVENTS_AT_ONCE = 1024 /* more than the socket holds */
};

struct network_client {
    const struct session *session;
    int events;
    int questions;
    int reply; /* for the open question */
    struct asker asker;
};

static void read_events(struct network_client *client, struct supervisor *s)
{
    struct gateway *gateway = supervisor_feature_state(s, &feature_proxy);
    struct pollfd pending = {.fd = client->events, .events = POLLIN};
    struct gateway_event event;
    for (int i = 0; gateway && i < MAX_EVENTS_AT_ONCE; i++) {
        if (!system_poll(&pending, 1, 0) || !pending.revents)
            return;
        if (!io_receive(client->events, &event, sizeof event, NULL, 0)) {
            io_close(&client->events);
            return;
        }
        gateway_record(gateway, s->arena, &event);
    }
}

static size_t wait_for(void *state, struct pollfd *fds, nanos *until)
{
    const struct network_client *client = state;
    fds[0] = (struct pollfd){.fd = client->events, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = client->asker.asking ? client->reply : client->questions,
                             .events = POLLIN};
    fds[2] = ask_wants(&client->asker, until);
    return 3;
}

static void begin_question(struct network_client *client, struct supervisor *s)
{
    char question[MAX_QUESTION_BYTES];
    if ((client->reply = ask_receive(client->questions, question)) < 0) {
        io_close(&client->questions);
        return;
    }
    supervisor_pause_relay(s);
    ask_begin(&client->asker, question, NULL);
}

static void on_event(void *state, struct supervisor *s, const struct pollfd *fds)
{
    struct network_client *client = state;
    if (fds[0].revents)
        read_events(client, s);
    if (!client->asker.asking) {
        if (fds[1].revents && s->started) /* the supervisor takes the terminal at the start */
            begin_question(client, s);
        return;
    }
    enum ask_result result = fds[1].revents ? ASK_FAILED : ask_step(&client->asker);
    if (result == ASK_PENDING)
        return;
    ask_cancel(&client->asker);
    supervisor_resume_relay(s);
    ask_reply(&client->reply, result);
}

/* Withdraws the question before the command's last output is shown. */
static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    (void)message;
    (void)fd;
    if (s->ended)
        ask_cancel(&((struct network_client *)state)->asker);
}

static void close_client(struct network_client *client)
{
    ask_close(&client->asker);
    io_close(&client->reply);
    io_close(&client->questions);
    io_close(&client->events);
}

/* The gateway reports a refusal before it answers the command, so after a flush none is missing. */
static void finish(void *state, struct supervisor *s)
{
    struct network_client *client = state;
    struct error ignored = {0};
    fields answer;
    if (s->reported)
        server_request(client->session, PACKET_FLUSH, NULL, &answer, &ignored);
    read_events(client, s);
    s->outcome->lists_refusals = true;
    close_client(client);
}

static const struct feature hooks = {
    .poll = wait_for, .event = on_event, .message = on_message, .finish = finish};

static bool subscribe(struct network_client *client, bool asks, struct error *error)
{
    const struct session *session = client->session;
    int ends[2] = {-1, -1};
    fields answer;
    if (asks && !io_channel(ends))
        return fail_errno(error, "cannot make a channel to the session's server");
    AUTO_CLOSE int theirs = ends[1];
    client->questions = ends[0];
    client->events = server_connect(session, &(struct packet){.kind = PACKET_WATCH}, &theirs, asks);
    return (client->events >= 0 || fail_errno(error, "cannot reach \"%s\"", session->name)) &&
           protocol_await(session->arena, client->events, &answer, error);
}

bool session_network_watch(const struct session *session, const fields *description,
                           struct supervisor *s, struct error *error)
{
    if (!fields_number(description, "proxy", 0))
        return true;
    struct network_client *client = arena_alloc(s->arena, 1, sizeof *client);
    struct error no_terminal = {0};
    *client = (struct network_client){session, .events = -1, .questions = -1, .reply = -1};
    bool asks = fields_number(description, "asks_terminal", 0) &&
                ask_open(s->arena, ASK_TERMINAL, NULL, &client->asker, &no_terminal);
    if (!subscribe(client, asks, error)) {
        close_client(client);
        return false;
    }
    vec_push(s->arena, &s->active, (struct active_feature){.hooks = &hooks, .state = client});
    return true;
}
