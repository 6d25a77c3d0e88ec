/* Sends and receives packets; see protocol.h. Runs in clients, the server and PID 1, and checks
 * every length. */
#include "cmd/session/protocol.h"

#include "base/io.h"

#include <errno.h>
#include <string.h>

/* `magic` and `version` must keep their place in every version. */
struct head {
    char magic[4];
    uint32_t version;
    uint32_t message_bytes; /* which differs between a 32-bit and a 64-bit build */
    uint32_t kind;
    uint32_t length; /* of the fields that follow */
};

static const struct head own = {{'s', 'b', 'x', 'S'}, WIRE_VERSION, sizeof(struct message), 0, 0};

struct buffer protocol_encode(struct arena *arena, const struct packet *packet)
{
    struct buffer bytes = {0};
    struct head head = own;
    buffer_add(arena, &bytes, &head, sizeof head);
    fields_encode(arena, &packet->fields, &bytes);
    head.kind = packet->kind;
    head.length = (uint32_t)(bytes.length - sizeof head);
    memcpy(bytes.data, &head, sizeof head);
    return bytes;
}

static bool fail_malformed(struct error *error)
{
    return fail(error, "the session's socket gave something other than a packet of sbx's");
}

static bool check_head(const struct head *head, struct error *error)
{
    if (memcmp(head->magic, own.magic, sizeof own.magic) != 0)
        return fail_malformed(error);
    if (head->version != own.version || head->message_bytes != own.message_bytes)
        return fail(error, "another version of sbx holds this session; use that one, or run "
                           "`sbx session stop` with this one");
    return (head->kind < PACKET_KINDS && head->length <= MAX_PACKET_BYTES) || fail_malformed(error);
}

bool protocol_decode(struct arena *arena, struct buffer bytes, struct packet *packet,
                     struct error *error)
{
    struct head head;
    if (bytes.length < sizeof head)
        return fail_malformed(error);
    memcpy(&head, bytes.data, sizeof head);
    if (!check_head(&head, error))
        return false;
    packet->kind = (enum packet_kind)head.kind;
    return (head.length == bytes.length - sizeof head &&
            fields_decode(arena, bytes.data + sizeof head, head.length, &packet->fields)) ||
           fail_malformed(error);
}

bool protocol_send(int socket, const struct packet *packet, const int *fds, size_t fd_count)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer bytes = protocol_encode(&arena, packet);
    errno = E2BIG;
    return bytes.length <= MAX_PACKET_BYTES &&
           io_send(socket, bytes.data, bytes.length, fds, fd_count);
}

static bool fail_receive(struct error *error)
{
    return errno == EPIPE || errno == ECONNRESET
               ? fail(error, "the session ended before it answered")
               : fail_errno(error, "cannot hear from the session");
}

bool protocol_receive(struct arena *arena, int socket, struct packet *packet, int *fds,
                      struct error *error)
{
    struct head head;
    if (!io_receive(socket, &head, sizeof head, fds, fds ? PACKET_FDS : 0))
        return fail_receive(error);
    if (!check_head(&head, error))
        return false;
    struct buffer bytes = {.length = sizeof head + head.length};
    bytes.data = memcpy(arena_alloc(arena, bytes.length, 1), &head, sizeof head);
    return io_receive(socket, bytes.data + sizeof head, head.length, NULL, 0)
               ? protocol_decode(arena, bytes, packet, error)
               : fail_receive(error);
}

void protocol_refuse(int socket, const struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct packet refusal = {.kind = PACKET_REFUSAL};
    strings lines = text_split(&arena, error->text, "\n");
    fields_add_all(&arena, &refusal.fields, "error", &lines);
    protocol_send(socket, &refusal, NULL, 0); /* fails only if the client has disconnected */
}

bool protocol_await(struct arena *arena, int socket, fields *answer, struct error *error)
{
    struct packet packet;
    if (!protocol_receive(arena, socket, &packet, NULL, error))
        return false;
    *answer = packet.fields;
    if (packet.kind == PACKET_ANSWER)
        return true;
    strings lines = fields_all(arena, answer, "error");
    vec_each (line, &lines)
        error_add(error, false, "%s", *line);
    return lines.count == 0 && fail_malformed(error);
}
