/* Feeds one input to the decoder of a session's packets, as a whole packet and as the fields of
 * one, and what that accepts to the readers of terms and of commands. */
#include "cmd/session/exec_params.h"
#include "target.h"

/* Whatever a client says, a command's limits are no looser than the session's. */
static void check_command(struct arena *arena, const fields *command)
{
    struct spec spec = {.workdir = "/",
                        .options = {.limits = {.timeout = SECOND, .memory_bytes = 1 << 30},
                                    .rlimits = {{RLIMIT_NPROC, 9}, {RLIMIT_NOFILE, 64}},
                                    .rlimit_count = 2}};
    if (!exec_params_read_command(arena, command, (const int[PACKET_FDS]){7, 8, -1}, &spec))
        return;
    const struct spec_options *options = &spec.options;
    assert(spec.argv.count > 0 && spec.fds.count == PACKET_FDS && options->has_terminal);
    assert(options->limits.timeout >= 0 && options->limits.timeout <= SECOND);
    assert(options->limits.memory_bytes > 0 && options->limits.memory_bytes <= 1 << 30);
    assert(options->rlimit_count <= MAX_RESOURCE_LIMITS && options->rlimits[0].value == 9);
    assert(options->rlimits[1].value > 0 && options->rlimits[1].value <= 64);
}

static void check_terms(struct arena *arena, const fields *terms)
{
    struct policy_layers layers = {.cwd = "/", .project = "/"};
    struct error error = {0};
    struct plan plan;
    check_error(
        exec_params_adopt(arena, terms, &(struct policy_request){0}, &layers, &plan, &error),
        &error);
}

/* A packet has one spelling. */
static bool check_packet(struct arena *arena, struct buffer bytes)
{
    struct error error = {0};
    struct packet packet;
    bool accepted = wire_decode(arena, bytes, &packet, &error);
    check_error(accepted, &error);
    if (!accepted)
        return false;
    struct buffer again = wire_encode(arena, &packet);
    assert(again.length == bytes.length && memcmp(again.data, bytes.data, bytes.length) == 0);
    check_command(arena, &packet.fields);
    check_terms(arena, &packet.fields);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    struct packet packet = {.kind = PACKET_COMMAND};
    check_packet(&arena, (struct buffer){.data = (char *)data, .length = size});
    if (fields_decode(&arena, (const char *)data, size, &packet.fields)) {
        bool accepted = check_packet(&arena, wire_encode(&arena, &packet));
        assert(accepted);
    }
    return 0;
}
