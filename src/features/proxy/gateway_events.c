/* Records the gateway's events as refusals and notices; see gateway_control.h. */
#include "features/proxy/gateway_control.h"

#include "base/text.h"

enum {
    MAX_LISTED = 100 /* entries of `blocked`; one extra entry counts the rest */
};

static const char *make_printable(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (char *at = text; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return text;
}

static bool increment_if_listed(struct gateway *gateway, const struct network_refusal *refusal)
{
    vec_each (known, &gateway->blocked)
        if (text_equal(known->target, refusal->target) && text_equal(known->kind, refusal->kind)) {
            known->count++;
            return true;
        }
    return false;
}

void gateway_record(struct gateway *gateway, struct arena *arena, struct gateway_event *event)
{
    struct network_refusal refusal = {event->kind == EVENT_LIMIT ? "network_limit" : "network",
                                      make_printable(event->target, sizeof event->target),
                                      make_printable(event->message, sizeof event->message), 1,
                                      make_printable(event->allow, sizeof event->allow)};
    if (event->kind == EVENT_CONNECT) {
        make_printable(event->method, sizeof event->method);
        if (gateway->on_connect)
            gateway->on_connect(gateway->context, event);
        return;
    }
    if (event->kind == EVENT_BUNDLES) {
        gateway->has_bundles = true;
        return;
    }
    if (event->kind == EVENT_NOTICE) {
        if (gateway->notices.count < MAX_LISTED && !strings_have(&gateway->notices, refusal.notice))
            vec_push(arena, &gateway->notices, text_copy(arena, refusal.notice));
        return;
    }
    if (event->kind == EVENT_FAILED) {
        if (!gateway->failure)
            gateway->failure = text_copy(arena, refusal.notice);
        return;
    }
    if (increment_if_listed(gateway, &refusal))
        return;
    if (gateway->blocked.count >= MAX_LISTED) {
        refusal = (struct network_refusal){"network", "(others)",
                                           "blocked more targets, which are not listed", 1, ""};
        if (increment_if_listed(gateway, &refusal))
            return;
    }
    refusal.target = text_copy(arena, refusal.target);
    refusal.notice = text_copy(arena, refusal.notice);
    refusal.allow = *refusal.allow ? text_copy(arena, refusal.allow) : NULL;
    vec_push(arena, &gateway->blocked, refusal);
}

const char *gateway_next_notice(struct gateway *gateway)
{
    if (gateway->notices_shown < gateway->notices.count)
        return gateway->notices.items[gateway->notices_shown++];
    if (gateway->shown == gateway->blocked.count)
        return NULL;
    return gateway->blocked.items[gateway->shown++].notice;
}
