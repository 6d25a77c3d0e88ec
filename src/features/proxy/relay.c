/* Relays data in both directions; see relay.h. */
#include "features/proxy/relay.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>

/* A flow gets a pipe for splice(2) only after it has copied BULK_BYTES, and few flows have one at a
 * time, because pipes count against a per-user quota that other processes share. */
enum {
    BULK_BYTES = 256 * 1024,
    MAX_PIPES = 16,
    SPLICE_SIZE = 1024 * 1024
};

static struct flow new_flow(struct peer *from, struct peer *to)
{
    return (struct flow){from, to, {.state = BODY_UNTIL_CLOSE}, .pipe = {-1, -1}};
}

struct relay relay_begin(struct gateway_state *state, struct peer *inside, struct peer *outside,
                         nanos idle_time)
{
    return (struct relay){state, idle_time, new_flow(inside, outside), new_flow(outside, inside),
                          WATCH_EOF};
}

static void release_pipe(struct gateway_state *state, struct flow *flow)
{
    if (flow->pipe[0] >= 0)
        state->pipes--;
    io_close(&flow->pipe[0]);
    io_close(&flow->pipe[1]);
}

void relay_end(struct relay *relay)
{
    release_pipe(relay->state, &relay->out);
    release_pipe(relay->state, &relay->in);
}

static bool acquire_pipe(struct gateway_state *state, struct flow *flow)
{
    if (flow->pipe[0] < 0 && flow->copied >= BULK_BYTES && !flow->from->tls && !flow->to->tls) {
        flow->copied = 0;
        if (++state->pipes > MAX_PIPES || !splice_open(flow->pipe))
            state->pipes--;
    }
    return flow->pipe[0] >= 0;
}

static bool has_output(const struct flow *flow)
{
    return flow->scanned > 0 || flow->piped > 0;
}

bool flow_is_complete(const struct flow *flow)
{
    return flow->body.state == BODY_DONE && !has_output(flow);
}

static bool is_finished(const struct flow *flow)
{
    return flow->status != FLOW_OPEN || flow_is_complete(flow);
}

/* write_some, read_some and step return false if they would block. */
static bool write_some(struct flow *flow)
{
    ssize_t sent = flow->piped > 0
                       ? splice_move(flow->pipe[0], flow->to->fd, flow->piped)
                       : peer_send_some(flow->to, peer_bytes(flow->from), flow->scanned);
    if (sent < 0 && errno == EAGAIN)
        return false;
    if (sent < 0) {
        flow->status = FLOW_WRITE_FAILED;
    } else if (flow->piped > 0) {
        flow->piped -= (size_t)sent;
    } else {
        flow->scanned -= (size_t)sent;
        flow->from->start += (size_t)sent;
        flow->copied += (size_t)sent;
    }
    return true;
}

static bool read_some(struct gateway_state *state, struct flow *flow, enum relay_goal goal)
{
    uint64_t data_length = http_body_data_length(&flow->body);
    ssize_t got = 0;
    if (data_length > 0 && acquire_pipe(state, flow))
        got = splice_move(flow->from->fd, flow->pipe[1],
                          data_length < SPLICE_SIZE ? (size_t)data_length : SPLICE_SIZE);
    if (got > 0) {
        flow->piped = (size_t)got;
        http_body_skip(&flow->body, flow->piped);
        return true;
    }
    /* Also call recv if splice returned nothing: splice stops at TCP's urgent mark; recv does
     * not. */
    if (got == 0 || errno == EAGAIN)
        got = peer_receive(flow->from);
    if (got < 0 && errno == EAGAIN)
        return false;
    if (got == 0 && flow->body.state == BODY_UNTIL_CLOSE) {
        flow->body.state = BODY_DONE;
        if (goal == RELAY_UNTIL_CLOSED && !peer_shutdown(state, flow->to))
            flow->status = FLOW_WRITE_FAILED;
    } else if (got <= 0) {
        flow->status = FLOW_READ_FAILED;
    }
    return true;
}

static bool step(struct gateway_state *state, struct flow *flow, enum relay_goal goal)
{
    if (is_finished(flow))
        return false;
    if (has_output(flow))
        return write_some(flow);
    if (peer_pending(flow->from) == 0)
        return read_some(state, flow, goal);
    flow->scanned = http_body_scan(&flow->body, peer_bytes(flow->from), peer_pending(flow->from));
    if (flow->body.state != BODY_MALFORMED)
        return write_some(flow);
    flow->status = FLOW_READ_FAILED;
    return true;
}

static struct pollfd flow_pollfd(const struct flow *flow)
{
    if (is_finished(flow))
        return (struct pollfd){.fd = -1};
    if (has_output(flow))
        return (struct pollfd){.fd = flow->to->fd, .events = POLLOUT};
    return (struct pollfd){.fd = flow->from->fd, .events = POLLIN};
}

/* A peer that has closed its socket looks like one that has only shut down its sending side and
 * still waits for the answer. A keepalive probe tells them apart: the first answers with a reset.
 */
static void watch_for_reset(struct relay *relay)
{
    relay->watch = tcp_keep_alive(relay->out.from->fd) ? WATCH_RESET : WATCH_NOTHING;
}

/* Polls the inside peer after `out` has finished, so that a silent server cannot keep the
 * connection of a client that has gone. */
static struct pollfd watch_pollfd(struct relay *relay, enum relay_goal goal)
{
    if (relay->watch == WATCH_EOF &&
        (goal == RELAY_UNTIL_CLOSED || relay->out.status != FLOW_OPEN ||
         peer_pending(relay->out.from) > 0))
        watch_for_reset(relay);
    return (struct pollfd){.fd = relay->watch == WATCH_NOTHING ? -1 : relay->out.from->fd,
                           .events = relay->watch == WATCH_EOF ? POLLIN : 0};
}

static void handle_watch(struct relay *relay, enum relay_goal goal, short revents)
{
    struct flow *out = &relay->out;
    if (relay->watch == WATCH_EOF) {
        /* Any bytes belong to the next request, and stay pending. */
        ssize_t got = peer_receive(out->from);
        if (got < 0 && errno != EAGAIN)
            out->status = FLOW_READ_FAILED;
        if (got == 0 && !peer_shutdown(relay->state, out->to))
            out->status = FLOW_WRITE_FAILED;
        if (got == 0)
            watch_for_reset(relay);
    } else if (!(revents & POLLERR)) {
        relay->watch = WATCH_NOTHING; /* macOS reports POLLHUP for a mere end-of-file */
    } else if (goal == RELAY_UNTIL_CLOSED) {
        relay->in.status = FLOW_WRITE_FAILED; /* a reset would discard what was sent outside */
    } else {
        out->status = FLOW_READ_FAILED;
    }
}

static bool await_flows(struct relay *relay, enum relay_goal goal)
{
    bool sent = is_finished(&relay->out);
    /* Ignore the end of the run until all of the command's data has been sent. */
    int supervisor = sent ? relay->state->supervisor : -1;
    struct pollfd waits[] = {sent ? watch_pollfd(relay, goal) : flow_pollfd(&relay->out),
                             flow_pollfd(&relay->in),
                             {.fd = supervisor, .events = POLLIN}};
    nanos deadline = relay->idle_time == NEVER ? NEVER : clock_now() + relay->idle_time;
    while (system_poll(waits, COUNT(waits), clock_until(deadline))) {
        if (waits[2].revents) {
            errno = ECANCELED;
            break;
        }
        if (sent && waits[0].revents)
            handle_watch(relay, goal, waits[0].revents);
        if (waits[0].revents || waits[1].revents)
            return true;
        if (clock_until(deadline) <= 0) {
            char message[100];
            snprintf(message, sizeof message,
                     "closed a proxied connection that was idle for the limit of %g seconds",
                     (double)relay->idle_time / SECOND);
            state_report(relay->state, EVENT_LIMIT, "idle_time", message, NULL);
            errno = ETIMEDOUT;
            break;
        }
    }
    return false;
}

static bool goal_reached(const struct relay *relay, enum relay_goal goal)
{
    if (goal == RELAY_UNTIL_ANSWERED && peer_pending(relay->in.from) > 0)
        return true;
    return is_finished(&relay->in) && (goal != RELAY_UNTIL_CLOSED || is_finished(&relay->out));
}

bool relay_run(struct relay *relay, enum relay_goal goal)
{
    for (;;) {
        if (relay->out.status == FLOW_READ_FAILED || relay->in.status == FLOW_READ_FAILED) {
            errno = ECONNRESET;
            return false;
        }
        if (goal_reached(relay, goal))
            return true;
        bool moved = step(relay->state, &relay->out, goal);
        moved = step(relay->state, &relay->in, goal) || moved;
        if (!moved && !await_flows(relay, goal))
            return false;
    }
}

void relay_tunnel(struct gateway_state *state, struct peer *inside, struct peer *outside,
                  nanos idle_time)
{
    AUTO_RELAY struct relay relay = relay_begin(state, inside, outside, idle_time);
    if (!relay_run(&relay, RELAY_UNTIL_CLOSED) && errno != ECANCELED) {
        tcp_reset_on_close(inside->fd);
        tcp_reset_on_close(outside->fd);
    }
}
