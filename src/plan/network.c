/* Plans the network namespace and the gateway's rules. Runs in the supervisor. */
#include "plan/plan.h"

#include "base/os_compat.h"

#include <sys/utsname.h>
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
    if (setting->key == KEY_ALLOW_REQUEST)
        plan_add_request(plan, setting, error);
    if (setting->key == KEY_SECRET)
        plan_add_secret(plan, setting, error);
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
    if (!writable_dirs_check_links(&plan->view.writable_dirs, &socket, NULL, &cause))
        setting_error(error, setting, "%s", cause.text);
    else if (network_parse_listener(arena, text_format(arena, "%s=%s", setting->text, socket.path),
                                    &listener, error))
        vec_push(arena, &gateway->listeners, listener);
}

/* A back end without namespaces leaves the command the host's name. */
static const char *hostname_inside(const struct plan *plan)
{
    struct utsname system;
    if (plan->backend->mounts)
        return policy_get(plan->policy, KEY_HOSTNAME)->text;
    return uname(&system) == 0 ? text_copy(plan->arena, system.nodename) : NULL;
}

bool plan_network(struct plan *plan, struct error *error)
{
    const struct setting *network = policy_get(plan->policy, KEY_NETWORK);
    size_t before = error->count;
    plan->network = (enum network_kind)network->number;
    bool gated = backend_mechanism(plan->backend, KEY_ALLOW_HOST)->name;

    for (enum key_id key = KEY_ALLOW_HOST; key <= KEY_PASS_LISTENER; key++)
        for (size_t i = 0; key != KEY_ALLOW_SOCKET && i < plan->policy->values[key].count; i++) {
            const struct setting *setting = plan->policy->values[key].items[i];
            if (plan->network == NETWORK_NONE && key != KEY_DENY_HOST &&
                setting->origin.layer >= network->origin.layer)
                setting_error(error, setting, "network is none (%s); set network = loopback too",
                              origin_text(plan->arena, &network->origin));
            else if (plan->network == NETWORK_HOST && key != KEY_ALLOW_PORT)
                plan_add_gap(plan, key, setting,
                             "network = host goes through no proxy or port of sbx's");
            else if (plan->network == NETWORK_NONE || plan->network == NETWORK_HOST)
                plan->enforced[key].unused = key <= KEY_DENY_HOST ? "proxy" : "gateway";
            else if (gated && backend_mechanism(plan->backend, key)->name)
                add_item(plan, setting, error);
        }

    plan->gateway.proxy = plan->network == NETWORK_PROXY && gated;
    plan->gateway.hostname = plan->gateway.proxy ? hostname_inside(plan) : NULL;
    plan->gateway.asks = plan->request->asks && plan->gateway.proxy;
    plan->gateway.changeable = plan->request->overlay_state != NULL;
    if (plan->request->asks && plan->network != NETWORK_PROXY)
        error_add(error, false,
                  "--ask needs the proxy, but network is %s (%s); add --network proxy",
                  network->text, origin_text(plan->arena, &network->origin));
    if (plan->network == NETWORK_HOST)
        plan->enforced[KEY_NETWORK].mechanism = "none";
    if (!plan->backend->mounts && plan->network == NETWORK_LOOPBACK)
        plan_add_gap(plan, KEY_NETWORK, network,
                     "it has no private loopback to give, and allows no network at all");
    if (plan->network == NETWORK_PROXY && !gated)
        plan_add_gap(plan, KEY_NETWORK, network, "it cannot confine the network to a proxy");
    plan->gateway.reports_connections =
        plan->request->audited || plan->request->overlay_state; /* any exec may ask for an audit */
    return error->count == before && network_complete(plan->arena, &plan->gateway, environ, error);
}
