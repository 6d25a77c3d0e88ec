/* The packets between a session's clients and its server. The two may be different builds, so each
 * packet has a version, and policy keys are sent by name.
 *
 * A client opens a connection with one packet. The server answers PACKET_EXEC with PACKET_ANSWER
 * and a spec. The client sends a spec back (exec_spec.h), and from then on is the supervisor of
 * that command's init (spec/init_messages.h). */
#pragma once

#include "base/name_value_list.h"
#include "spec/init_messages.h"

enum {
    WIRE_VERSION = 4,
    MAX_PACKET_BYTES = 16 << 20,
    PACKET_FDS = 3
};

enum packet_kind {
    PACKET_REFUSAL, /* with "error" */
    PACKET_ANSWER,
    PACKET_EXEC,
    PACKET_PS,
    PACKET_STATS,
    PACKET_KILL,    /* followed by a second packet, for PID 1, with "pid" and "signal", or 0 */
    PACKET_DRAIN,   /* with output descriptors whose data is to be discarded */
    PACKET_ALLOW,   /* with an "item" for each host */
    PACKET_PUBLISH, /* with one "item" */
    PACKET_WATCH,   /* see network.h; the gateway's events follow the answer */
    PACKET_FLUSH,   /* answered once the gateway's pending events have been sent to the watchers */
    PACKET_OBSERVE, /* see observer.h */
    PACKET_KINDS
};

struct packet {
    enum packet_kind kind;
    fields fields;
};

struct buffer protocol_encode(struct arena *arena, const struct packet *packet);
bool protocol_decode(struct arena *arena, struct buffer bytes, struct packet *packet,
                     struct error *error);

/* protocol_send sets errno on failure. To receive, `fds` has PACKET_FDS elements or is NULL. The
 * caller must close the received descriptors, even after a failure. */
bool protocol_send(int socket, const struct packet *packet, const int *fds, size_t fd_count);
bool protocol_receive(struct arena *arena, int socket, struct packet *packet, int *fds,
                      struct error *error);

void protocol_refuse(int socket, const struct error *error);

/* Receives PACKET_ANSWER. Any other packet is an error. */
bool protocol_await(struct arena *arena, int socket, fields *answer, struct error *error);
