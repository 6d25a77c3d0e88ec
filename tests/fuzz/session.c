/* Feeds one input to the decoders of a session's packets and of specs, and what they accept to the
 * code that reads descriptions and commands. */
#include "cmd/session/exec_spec.h"
#include "target.h"
#include <stddef.h>

/* Whatever a client says, a command's limits are no looser than the session's. */
static void check_command(struct arena *arena, struct buffer bytes)
{
    struct spec received;
    struct spec spec = {
        .workdir = "/",
        .options = {.limits = {.timeout = SECOND, .memory_bytes = 1 << 30, .cpu_time = UNLIMITED},
                    .rlimits = {{RLIMIT_NPROC, 9}, {RLIMIT_NOFILE, 64}},
                    .rlimit_count = 2}};
    if (!spec_decode(arena, bytes, &received) ||
        !exec_params_merge(&received, (const int[PACKET_FDS]){7, 8, -1}, &spec))
        return;
    const struct spec_options *options = &spec.options;
    assert(spec.argv.count > 0 && spec.fds.count == PACKET_FDS && options->has_terminal);
    assert(options->limits.timeout >= 0 && options->limits.timeout <= SECOND);
    assert(options->limits.memory_bytes > 0 && options->limits.memory_bytes <= 1 << 30);
    assert(options->rlimit_count <= MAX_RESOURCE_LIMITS && options->rlimits[0].value == 9);
    assert(options->rlimits[1].value > 0 && options->rlimits[1].value <= 64);
}

static void check_description(struct arena *arena, const fields *description)
{
    struct supervisor s = {.arena = arena};
    exec_params_read(description, &s, &(struct run_options){0});
    assert(s.summary->backend);
}

/* Random bytes are seldom a whole spec, so the input also overwrites the start of a valid one. */
static void check_changed_spec(struct arena *arena, const uint8_t *data, size_t size)
{
    struct spec spec = {.workdir = "/", .private_tmp = ""};
    memset(&spec.options.limits, 1, offsetof(struct limits, truncate_output));
    spec.options.has_terminal = true;
    vec_push(arena, &spec.argv, "true");
    for (int number = 0; number < PACKET_FDS; number++)
        vec_push(arena, &spec.fds, (struct fd_mapping){.number = number, .fd = number - 1});
    struct buffer bytes = spec_encode(arena, &spec);
    memcpy(bytes.data, data,
           (size_t)smaller((int64_t)size, offsetof(struct limits, truncate_output)));
    check_command(arena, bytes);
}

/* A packet has one spelling. */
static bool check_packet(struct arena *arena, struct buffer bytes)
{
    struct error error = {0};
    struct packet packet;
    bool accepted = protocol_decode(arena, bytes, &packet, &error);
    check_error(accepted, &error);
    if (!accepted)
        return false;
    struct buffer again = protocol_encode(arena, &packet);
    assert(again.length == bytes.length && memcmp(again.data, bytes.data, bytes.length) == 0);
    check_description(arena, &packet.fields);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    struct packet packet = {.kind = PACKET_ANSWER};
    check_command(&arena, (struct buffer){.data = (char *)data, .length = size});
    check_changed_spec(&arena, data, size);
    check_packet(&arena, (struct buffer){.data = (char *)data, .length = size});
    if (fields_decode(&arena, (const char *)data, size, &packet.fields)) {
        bool accepted = check_packet(&arena, protocol_encode(&arena, &packet));
        assert(accepted);
    }
    return 0;
}
