/* What a session's client and its holder send each other, and the fields that its record shares.
 * The two may be different builds, so each packet names its version, and names stand for keys.
 *
 * A client opens a connection with one packet. The server answers PACKET_EXEC with PACKET_ANSWER
 * and a spec. The client sends a spec back (exec_params.h), and from then on is the supervisor of
 * that command's init (spec/message.h). */
#pragma once

#include "base/fields.h"
#include "spec/message.h"

enum {
    WIRE_VERSION = 3,
    MAX_PACKET_BYTES = 16 << 20,
    PACKET_FDS = 3
};

enum packet_kind {
    PACKET_REFUSAL, /* with "error" */
    PACKET_ANSWER,
    PACKET_EXEC,
    PACKET_PS,
    PACKET_STATS,
    PACKET_KILL,  /* then, to the keeper, a second one with "pid" if it is for one process */
    PACKET_DRAIN, /* with outputs to read and drop */
    PACKET_KINDS
};

struct packet {
    enum packet_kind kind;
    fields fields;
};

struct buffer protocol_encode(struct arena *arena, const struct packet *packet);
bool protocol_decode(struct arena *arena, struct buffer bytes, struct packet *packet,
                     struct error *error);

/* On failure to send, the cause is in errno. `fds` has PACKET_FDS places, or is NULL. Those that
 * were received are the caller's to close, even after a failure. */
bool protocol_send(int socket, const struct packet *packet, const int *fds, size_t fd_count);
bool protocol_receive(struct arena *arena, int socket, struct packet *packet, int *fds,
                      struct error *error);

void protocol_refuse(int socket, const struct error *error);

/* Receives PACKET_ANSWER, and makes an error of anything else. */
bool protocol_await(struct arena *arena, int socket, fields *answer, struct error *error);
