/* Plans the network: the namespace, and what the gateway carries across it. */
#include "plan/plan.h"

#include "base/system.h"

#include <unistd.h>

/* The policy reader has checked each item, so parsing it again cannot fail. */
static void add_item(struct plan *plan, const struct setting *setting, struct error *error)
{
    struct arena *arena = plan->arena;
    struct network_plan *gateway = &plan->gateway;
    struct host_rule rule;
    struct published_port ports;
    struct passed_listener listener;
    uint16_t port = 0;
    if (setting->key == KEY_ALLOW_HOST && network_parse_host(arena, setting->text, &rule, error))
        vec_push(arena, &gateway->allow, rule);
    if (setting->key == KEY_DENY_HOST && network_parse_host(arena, setting->text, &rule, error))
        vec_push(arena, &gateway->deny, rule);
    if (setting->key == KEY_ALLOW_PORT && network_parse_port(setting->text, &port, error))
        vec_push(arena, &gateway->ports, port);
    if (setting->key == KEY_PUBLISH && network_parse_publish(setting->text, &ports, error))
        vec_push(arena, &gateway->published, ports);
    if (setting->key != KEY_PASS_LISTENER)
        return;
    struct resolved socket = path_resolve(arena, "/", setting->second);
    struct error cause = {0};
    bool via_untrusted_link = false;
    if (!writable_dirs_check_links(&plan->view.writable_dirs, &socket, &via_untrusted_link, &cause))
        setting_error(error, setting, "%s", cause.text);
    else if (network_parse_listener(arena, text_format(arena, "%s=%s", setting->text, socket.path),
                                    &listener, error))
        vec_push(arena, &gateway->listeners, listener);
}

/* Why the network that the plan has cannot carry a key, or NULL. */
static const char *fallback_reason(const struct plan *plan, enum key_id key)
{
    bool of_proxy = key == KEY_ALLOW_HOST || key == KEY_DENY_HOST;
    if (plan->network == NETWORK_HOST)
        return key == KEY_ALLOW_PORT ? NULL
                                     : "network = host goes through no proxy or port of sbx's";
    if (has_mount_namespace(plan) ||
        (plan->backend == BACKEND_SEATBELT && (of_proxy || key == KEY_ALLOW_PORT)))
        return NULL;
    return key == KEY_DENY_HOST ? NULL : "it has no network namespace";
}

bool plan_network(struct plan *plan, struct error *error)
{
    const struct setting *network = policy_get(plan->policy, KEY_NETWORK);
    size_t before = error->count;
    plan->network = (enum network_kind)network->number;
    bool gated = has_mount_namespace(plan) || plan->backend == BACKEND_SEATBELT;

    for (enum key_id key = KEY_ALLOW_HOST; key <= KEY_PASS_LISTENER; key++)
        for (size_t i = 0; key != KEY_ALLOW_SOCKET && i < plan->policy->values[key].count; i++) {
            const struct setting *setting = plan->policy->values[key].items[i];
            plan->enforced[key].mechanism = key <= KEY_DENY_HOST                ? "proxy"
                                            : plan->backend == BACKEND_SEATBELT ? "seatbelt"
                                                                                : "gateway";
            if (plan->network == NETWORK_NONE && key != KEY_DENY_HOST &&
                setting->origin.layer >= network->origin.layer)
                setting_error(error, setting, "network is none (%s); set network = loopback too",
                              origin_text(plan->arena, &network->origin));
            else if (plan->network != NETWORK_NONE && fallback_reason(plan, key))
                plan_add_gap(plan, key, setting, fallback_reason(plan, key));
            else if (plan->network != NETWORK_NONE && plan->network != NETWORK_HOST && gated)
                add_item(plan, setting, error);
        }

    plan->gateway.proxy = plan->network == NETWORK_PROXY && gated;
    plan->enforced[KEY_NETWORK].mechanism = plan->network == NETWORK_HOST ? "none"
                                            : has_mount_namespace(plan)   ? "namespace"
                                            : gated                       ? "seatbelt"
                                                                          : "seccomp";
    if (!has_mount_namespace(plan) && plan->network == NETWORK_LOOPBACK)
        plan_add_gap(plan, KEY_NETWORK, network,
                     "it has no private loopback to give, and allows no network at all");
    if (plan->network == NETWORK_PROXY && !gated)
        plan_add_gap(plan, KEY_NETWORK, network, "it cannot confine the network to a proxy");
    return error->count == before && network_complete(plan->arena, &plan->gateway, environ, error);
}
