/* Connects to a session's server; see server.h. Runs in the verbs, outside the sandbox. */
#include "cmd/session/server.h"

#include "base/io.h"

#include <errno.h>

int server_connect(const struct session *session, const struct packet *first, const int *fds,
                   size_t fd_count)
{
    AUTO_CLOSE int fd = session_connect(session->directory);
    /* Ignore EPIPE: the server may have sent an error before closing. */
    return fd >= 0 && (protocol_send(fd, first, fds, fd_count) || errno == EPIPE) ? io_take(&fd)
                                                                                  : -1;
}

bool server_request(const struct session *session, enum packet_kind kind, const struct packet *more,
                    fields *answer, struct error *error)
{
    AUTO_CLOSE int server = server_connect(session, &(struct packet){.kind = kind}, NULL, 0);
    *answer = (fields){0};
    if (server < 0 && (errno == ECONNREFUSED || errno == ENOENT))
        return true;
    if (server < 0 || (more && !protocol_send(server, more, NULL, 0) && errno != EPIPE))
        return fail_errno(error, "cannot reach \"%s\"", session->name);
    return protocol_await(session->arena, server, answer, error);
}
