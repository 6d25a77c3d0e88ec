/* The verbs list, ps and stats; see verb.h. They run outside the sandbox. A process can set
 * its command line to anything, so that is escaped. */
#include "cmd/session/verb.h"

#include "base/json.h"
#include "cmd/session/server.h"
#include "features/overlay/session_layers.h"
#include "run/report.h"

#include <string.h>

static double seconds(const fields *list, const char *name)
{
    int64_t milliseconds = fields_number(list, name, 0) / MILLISECOND;
    return (double)milliseconds / 1000;
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "-";
}

/* A session whose record cannot be read is still listed, so that the user can close it. */
static json_t *describe(struct session *session)
{
    struct error ignored = {0};
    fields record = {0};
    pid_t server = 0;
    bool held = session_has_server(session, &server);
    bool known = session_read_record(session, &record, &ignored);
    return json_pack("{s:s, s:s, s:o, s:o, s:o}", "name", session->name, "state",
                     held ? "running" : "stopped", "holder",
                     server > 0 ? json_integer(server) : json_null(), "opened_at",
                     known ? report_time(fields_number(&record, "opened_at", 0)) : json_null(),
                     "directory", json_text(known ? fields_get(&record, "directory", NULL) : NULL));
}

bool session_list(struct session *session, const struct arguments *arguments, struct error *error)
{
    strings names = {0};
    if (!session_names(session->arena, &names, error))
        return false;
    json_auto_t *all = json_array();
    vec_each (name, &names) {
        AUTO_SESSION struct session listed = NO_SESSION;
        if (session_find(session->arena, *name, &listed, error)) /* or it has just been closed */
            json_array_append_new(all, describe(&listed));
    }
    if (arguments->verb_values[VALUE_JSON])
        return session_print_json(session->arena, json_pack("{s:O}", "sessions", all));
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *one = json_array_get(all, i);
        if (i == 0)
            printf("%-16s %-8s %-24s %s\n", "NAME", "STATE", "OPENED", "DIRECTORY");
        printf("%-16s %-8s %-24s %s\n", text_of(one, "name"), text_of(one, "state"),
               text_of(one, "opened_at"),
               text_printable(session->arena, text_of(one, "directory")));
    }
    return true;
}

/* Removes the fields of the first process from `rest`, and returns them. */
static fields next_process(fields *rest)
{
    fields one = {rest->items, 1, 0};
    while (one.count < rest->count && !text_equal(one.items[one.count].name, "pid"))
        one.count++;
    rest->items += one.count;
    rest->count -= one.count;
    return one;
}

static json_t *integer(const fields *list, const char *name)
{
    return json_integer(fields_number(list, name, 0));
}

bool session_ps(struct session *session, const struct arguments *arguments, struct error *error)
{
    fields rest;
    if (!server_request(session, PACKET_PS, NULL, &rest, error))
        return false;
    if (!arguments->values[OPTION_QUIET] && !session_has_server(session, &(pid_t){0}))
        say("the session has stopped; the next exec starts it again");
    bool json = arguments->verb_values[VALUE_JSON] != NULL;
    json_auto_t *all = json_array();
    if (!json)
        printf("%7s %7s %9s %9s %8s %s\n", "PID", "PARENT", "AGE", "CPU", "MEMORY", "COMMAND");
    while (rest.count > 0) {
        fields one = next_process(&rest);
        strings words = fields_all(session->arena, &one, "argument");
        if (json)
            json_array_append_new(
                all,
                json_pack("{s:o, s:o, s:o, s:f, s:f, s:o, s:o}", "pid", integer(&one, "pid"),
                          "parent", integer(&one, "parent"), "threads", integer(&one, "threads"),
                          "wall_seconds", seconds(&one, "age"), "cpu_seconds", seconds(&one, "cpu"),
                          "memory_bytes", integer(&one, "memory"), "command", json_texts(&words)));
        else
            printf("%7s %7s %8.1fs %8.2fs %8s %s\n", fields_get(&one, "pid", "-"),
                   fields_get(&one, "parent", "-"), seconds(&one, "age"), seconds(&one, "cpu"),
                   report_size(session->arena, fields_number(&one, "memory", 0)),
                   text_printable(session->arena, text_join(session->arena, &words, " ")));
    }
    return json ? session_print_json(session->arena, json_pack("{s:O}", "processes", all)) : true;
}

static void print_members(struct arena *arena, json_t *object)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value)
    {
        const char *unit = text_ends(name, "_bytes")     ? "_bytes"
                           : text_ends(name, "_seconds") ? "_seconds"
                                                         : "";
        const char *text = json_is_real(value) ? text_format(arena, "%.3fs", json_real_value(value))
                           : !json_is_integer(value) ? text_of(object, name)
                           : *unit                   ? report_size(arena, json_integer_value(value))
                                   : text_format(arena, "%lld", json_integer_value(value));
        printf("%-10.*s %s\n", (int)(strlen(name) - strlen(unit)), name,
               text_printable(arena, text));
    }
}

bool session_stats(struct session *session, const struct arguments *arguments, struct error *error)
{
    fields sums;
    int64_t stored = 0;
    if (!server_request(session, PACKET_STATS, NULL, &sums, error) ||
        !overlay_state_bytes(session_overlay_state(session), &stored, error))
        return false;
    bool live = sums.count > 0;
    json_auto_t *stats = describe(session);
    json_object_update_new(
        stats, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:I}", "commands",
                         live ? integer(&sums, "commands") : json_null(), "running",
                         integer(&sums, "running"), "processes", integer(&sums, "processes"),
                         "cpu_seconds", live ? json_real(seconds(&sums, "cpu")) : json_null(),
                         "memory_bytes", integer(&sums, "memory"), "tmp_bytes",
                         integer(&sums, "tmp"), "overlay_bytes", (json_int_t)stored));
    if (arguments->verb_values[VALUE_JSON])
        return session_print_json(session->arena, json_incref(stats));
    print_members(session->arena, stats);
    return true;
}
