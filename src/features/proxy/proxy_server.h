/* Serves one client of the proxy. The first byte distinguishes SOCKS5 from HTTP (CONNECT or plain).
 * Runs in the gateway. The client is the command, and is not trusted. */
#pragma once

#include "features/proxy/peer_buffer.h"
#include "policy/network_decision.h"

/* `server` must have a descriptor of -1. It holds each request's outgoing connection in turn. */
void proxy_serve(struct gateway_state *state, struct peer *client, struct peer *server);

/* Serves a client that believes it is connected to `target`, and so expects no reply from a proxy.
 * The rules decide as they do for CONNECT. If they refuse, or the target cannot be reached, closing
 * the client resets its connection. `server` must have a descriptor of -1. */
void proxy_serve_target(struct gateway_state *state, struct peer *client, struct peer *server,
                        const struct endpoint *target);

struct proxy_connection {
    struct gateway_state *state;
    struct arena arena; /* released before each long wait, to save memory */
    struct peer *client;
    struct peer *server;
    bool upgrading;     /* the current request asks the server to switch protocols */
    bool reuses_server; /* `server` has answered a request, and can take another */
    const struct http_request *request; /* that proxy_connect reports with its target, or NULL */
};

/* The error response for a request. A zeroed struct means success. */
struct proxy_error {
    enum http_status status;
    const char *message;
};

/* Connects `proxy->server`, whose descriptor must be -1, to the target, or to the upstream proxy
 * that upstream_for selects. With `tunnel`, the upstream proxy has also accepted a CONNECT to the
 * target. Checks the name, resolves it once, and connects only to an allowed address. All of the
 * proxy's outgoing connections are made here. */
struct proxy_error proxy_connect(struct proxy_connection *proxy, const struct endpoint *target,
                                 bool tunnel);

/* Reports to the supervisor that the rules refused the target `name`, and returns the 403 error. */
struct proxy_error proxy_refuse(struct proxy_connection *proxy, const char *name,
                                struct access_refusal refusal);
/* Tells the supervisor, for the audit log, how the rules judged a target. `proxy->request` adds its
 * method and its path, without the query. */
void proxy_report_connection(struct proxy_connection *proxy, const char *name, bool allowed);

/* Waits for the first byte of a request, skipping empty lines after the previous body. */
bool proxy_await_request(const struct gateway_state *state, struct peer *client);

/* Reads a request's head, or answers with an error and returns false. `target` is that of the
 * tunnel that the request is sent in, or NULL. */
bool proxy_read_request(struct proxy_connection *proxy, const struct endpoint *target,
                        struct http_request *request);

/* Sends the request to `proxy->server`, and the response to the client. Returns whether another
 * request may follow. It releases the arena. */
bool proxy_forward(struct proxy_connection *proxy, const struct http_request *request);

/* Sends an error response. Always returns false, to end the connection. */
bool proxy_send_error(struct proxy_connection *proxy, struct proxy_error refusal);

/* Applies allow_request and the secrets to a request, if its target has any. */
struct proxy_error proxy_inspect(struct proxy_connection *proxy, struct http_request *request);

/* Serves the requests in a tunnel to such a target, once proxy_connect has succeeded. */
void proxy_inspect_tunnel(struct proxy_connection *proxy, const struct endpoint *target);

/* Reads the next response head from the server. `name` identifies the server in error messages. */
struct proxy_error proxy_read_response(struct proxy_connection *proxy, const char *name,
                                       const char *method, struct http_response *response);

/* Builds the error "cannot ACTION NAME: ..." from errno. */
struct proxy_error proxy_error_from_errno(struct proxy_connection *proxy, const char *action,
                                          const char *name);

enum {
    SOCKS_VERSION = 5
};

/* SOCKS5 reply codes, for both the greeting and the request. */
enum socks_reply {
    SOCKS_SUCCESS = 0,
    SOCKS_FAILURE = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_UNREACHABLE = 4,
    SOCKS_BAD_COMMAND = 7,
    SOCKS_BAD_ADDRESS_TYPE = 8,
    SOCKS_NO_METHOD = 0xff
};

struct socks_message {
    size_t length; /* 0 if the message is incomplete; the other members are then unset */
    enum socks_reply reply;
    struct endpoint target; /* valid for a request whose reply is SOCKS_SUCCESS */
};

/* Pure functions that parse a SOCKS5 client's untrusted greeting and request (RFC 1928). */
struct socks_message socks_parse_greeting(const uint8_t *bytes, size_t length);
struct socks_message socks_parse_request(const uint8_t *bytes, size_t length);
