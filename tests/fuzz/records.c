/* Reads one input as a record that sbx keeps for a policy, a session, a layer or a job. A damaged
 * one is refused with a reason, and a sound one reads back the same once it is written. */
#include "base/path_directories.h"
#include "cmd/session/checkpoint_dir.h"
#include "cmd/session/job_files.h"
#include "cmd/session/network.h"
#include "cmd/session/observer.h"
#include "features/overlay/baseline.h"
#include "group.h"
#include "plan/sbx_state_dirs.h"
#include "plan/trust.h"

/* The digest covers a path with a random name, so no input approves the policy. */
static void check_trust(struct arena *arena, struct buffer input)
{
    const char *path =
        put_file(arena, "project/sbx.ini", bytes_of("[network]\nnetwork = host\n[step test]\n"));
    struct policy_request request = {.checked_in = path, .step = input.length % 2 ? "test" : NULL};
    struct policy_layers layers;
    struct policy policy;
    struct error error = {0};
    put_file(arena, text_format(arena, ".local/state/sbx/trust/%s.json", state_name(arena, path)),
             input);
    bool trusted = trust_load(arena, &request, false, &layers, &policy, &error);
    check_error(false, &error);
    assert(!trusted && strstr(error.text, "widen the sandbox"));
    bool listed = trust_list(arena, &layers, &(strings){0}, &error);
    assert(listed);
}

static void check_layer(struct arena *arena, struct buffer input)
{
    const char *path = put_file(arena, "layer/record", input);
    struct error error = {0};
    struct layer layer;
    struct layer again;
    bool accepted = layer_read(arena, path_parent(arena, path), &layer, &error);
    check_error(accepted, &error);
    if (!accepted)
        return;
    accepted =
        layer_write(arena, &layer, &error) && layer_read(arena, layer.directory, &again, &error);
    assert(accepted && again.since == layer.since && text_equal(again.tree, layer.tree) &&
           text_equal(again.staging_name, layer.staging_name));
    for (size_t i = 0; i < LAYER_LISTS; i++)
        vec_each (item, &layer.lists[i])
            assert(strings_sorted_have(&again.lists[i], *item));
    protected_paths_forbids(&again, &(struct change){.path = "a/b"});
}

/* The files `contents`, `copied` and `directories` of a layer. */
static void check_baseline(struct arena *arena, struct buffer input)
{
    const char *path = put_file(arena, "layer/contents", take_part(arena, &input));
    put_file(arena, "layer/copied", take_part(arena, &input));
    put_file(arena, "layer/directories", input);
    struct layer layer = {.directory = path_parent(arena, path), .since = 1};
    struct error error = {0};
    check_error(directories_read(arena, &layer, &error), &error);
    strings copied = copied_read(arena, &layer);
    struct baseline baseline = baseline_read(arena, &layer, layer.since);
    vec_each (file, &baseline.files) {
        assert(baseline_find(&baseline.files, file->path));
        assert(!copied_has(&copied, file) || copied_has_content(&copied, file));
        vec_push(arena, &layer.lists[LAYER_CONFLICTS], file->path);
    }
    /* What is known of the paths in conflict is written again. */
    layer.tree = path_join(arena, scratch(), "empty");
    strings_sort(&layer.lists[LAYER_CONFLICTS]);
    bool written = path_make_directories(layer.tree, S_IRWXU) && baseline_write(&layer, 1, &error);
    assert(written && baseline_read(arena, &layer, 1).files.count == baseline.files.count);
}

/* The input is at once the record of a session, of its network, of a checkpoint and of a job. */
static void check_session(struct arena *arena, struct buffer input)
{
    struct session session = {arena, "s", scratch(), open_scratch(), -1};
    struct session forked = {arena, "t", path_join(arena, scratch(), "checkpoints"), -1, -1};
    AUTO_JOB struct job job = {"j1", file_holding(input.data, input.length), -1};
    struct error errors[4] = {0};
    struct checkpoint checkpoint;
    fields record;
    put_file(arena, "record", input);
    put_file(arena, "network", input);
    put_file(arena, "checkpoints/c/record", input);
    check_error(session_read_record(&session, &record, &errors[0]), &errors[0]);
    if (errors[0].count == 0) {
        struct buffer again = {0};
        fields_encode(arena, &record, &again);
        assert(same_bytes(again, input));
    }
    check_error(session_network_inherit(&session, &forked, &errors[1]), &errors[1]);
    check_error(checkpoint_find(&session, "c", &checkpoint, &errors[2]), &errors[2]);
    check_error(job_read_record(arena, &job, &record, &errors[3]), &errors[3]);
    io_close(&session.directory);
}

/* What is appended to a job's log is read from where the log ended. */
static void check_job_log(struct arena *arena, struct buffer input)
{
    AUTO_JOB struct job job = {"j1", -1, file_holding(input.data, input.length)};
    struct error error = {0};
    struct log_part part;
    check_error(job_read_log(arena, &job, (int64_t)input.length / 2, &part, &error), &error);
    if (error.count > 0)
        return;
    bool accepted = job_append_log(&job, input.data, input.length) &&
                    job_read_log(arena, &job, part.end, &part, &error);
    assert(accepted && same_bytes(part.bytes, input));
}

static struct buffer repacked(struct arena *arena, struct buffer bytes)
{
    struct outcome outcome = {0};
    struct buffer packed = {0};
    fields results;
    if (fields_decode(arena, bytes.data, bytes.length, &results))
        observer_unpack(arena, &results, &outcome);
    results = observer_pack(arena, &outcome);
    fields_encode(arena, &results, &packed);
    return packed;
}

static void check_observer(struct arena *arena, struct buffer input)
{
    struct buffer once = repacked(arena, input);
    assert(same_bytes(once, repacked(arena, once)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct parser parsers[] = {{'t', check_trust},    {'l', check_layer},
                                            {'b', check_baseline}, {'s', check_session},
                                            {'j', check_job_log},  {'o', check_observer}};
    return choose_parser(parsers, COUNT(parsers), data, size);
}
