/* What a session's client and its holder send each other, and the fields that its record shares.
 * The two may be different builds, so each packet names its version, and names stand for keys.
 *
 * A client opens a connection with one packet. The server answers PACKET_EXEC with PACKET_ANSWER
 * and a spec. The client sends a spec back (exec_params.h), and from then on is the supervisor of
 * that command's init (spec/message.h). */
#pragma once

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

/* A name may come many times. Values are bytes other than NUL. */
struct field {
    const char *name;
    const char *value;
};

typedef VEC(struct field) fields;

void fields_add(struct arena *arena, fields *list, const char *name, const char *value);
void fields_add_number(struct arena *arena, fields *list, const char *name, int64_t value);
void fields_add_all(struct arena *arena, fields *list, const char *name, const strings *values);

/* The last value of a name, or `otherwise`. */
const char *fields_get(const fields *list, const char *name, const char *otherwise);
int64_t fields_number(const fields *list, const char *name, int64_t otherwise);
strings fields_all(struct arena *arena, const fields *list, const char *name);

/* Each field is NAME=VALUE and a NUL. Decoding trusts nothing. */
void fields_encode(struct arena *arena, const fields *list, struct buffer *bytes);
bool fields_decode(struct arena *arena, const char *bytes, size_t length, fields *list);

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
