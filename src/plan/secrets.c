/* Plans `secret` and `allow_request`: the gateway's rules, and the placeholders that the command
 * gets in place of the values. Runs in the supervisor. No value is ever copied into the plan. */
#include "plan/plan.h"

#include "base/name_value_list.h"
#include "base/os_compat.h"
#include "policy/network_decision.h"
#include "policy/request_rules.h"
#include "policy/secret_mask.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
    MAX_SECRET_BYTES = 16 * 1024
};

static bool check_value(const struct setting *setting, const char *name, struct error *error)
{
    const char *value = getenv(name);
    if (!value || !*value)
        return fail_setting(error, setting, "%s is %s; export it before running sbx", name,
                            value ? "empty" : "not set");
    if (strlen(value) > MAX_SECRET_BYTES)
        return fail_setting(error, setting, "%s is over the limit of %d KiB", name,
                            MAX_SECRET_BYTES / 1024);
    for (; *value; value++)
        if (iscntrl((unsigned char)*value))
            return fail_setting(error, setting,
                                "%s holds a line break or another control character, which an HTTP "
                                "header cannot; remove it",
                                name);
    return true;
}

static const char *find_placeholder(const struct network_plan *gateway, const char *name)
{
    vec_each (secret, &gateway->secrets)
        if (text_equal(secret->name, name))
            return secret->placeholder;
    return NULL;
}

static bool choose_placeholder(struct plan *plan, struct secret_rule *secret, struct error *error)
{
    unsigned long long noise[2];
    secret->placeholder = find_placeholder(&plan->gateway, secret->name);
    if (secret->placeholder)
        return true;
    if (getentropy(noise, sizeof noise) < 0)
        return fail_errno(error, "cannot make a placeholder for %s", secret->name);
    secret->placeholder =
        text_format(plan->arena, PLACEHOLDER_PREFIX "%016llx%016llx", noise[0], noise[1]);
    return true;
}

static bool is_narrowed(const struct network_plan *gateway, const struct host_rule *host)
{
    struct endpoint target = endpoint_from_bytes(AF_INET6, &host->cidr.base, 0);
    if (host->kind == RULE_NAME && !endpoint_parse_host(host->name, strlen(host->name), &target))
        return true;
    target.port = host->port;
    vec_each (request, &gateway->requests)
        if (access_rule_allows(&request->host, &target))
            return true;
    return false;
}

void plan_add_request(struct plan *plan, const struct setting *setting, struct error *error)
{
    struct request_rule request;
    if (!request_rule_parse(plan->arena, setting->text, &request, error))
        return;
    request.host.requests_only = true;
    vec_push(plan->arena, &plan->gateway.requests, request);
    vec_push(plan->arena, &plan->gateway.allow, request.host);
}

void plan_add_secret(struct plan *plan, const struct setting *setting, struct error *error)
{
    struct secret_rule secret;
    if (!secret_rule_parse(plan->arena, setting->text, &secret, error) ||
        !check_value(setting, secret.name, error) || !choose_placeholder(plan, &secret, error))
        return;
    vec_push(plan->arena, &plan->gateway.secrets, secret);
    if (!is_narrowed(&plan->gateway, &secret.host))
        vec_push(plan->arena, &plan->gateway.allow, secret.host);
}

/* Each secret's name and placeholder. A secret that a later layer cancels must not become readable
 * through env_inherit or env_keep, so this goes through every layer. Only `env` passes it then. */
static fields list_placeholders(const struct plan *plan)
{
    fields all = {0};
    vec_each (setting, &plan->policy->layers->stack) {
        struct secret_rule secret;
        if ((*setting)->key != KEY_SECRET || (*setting)->clears ||
            !secret_rule_parse(plan->arena, (*setting)->text, &secret, &(struct error){0}))
            continue;
        const char *placeholder = find_placeholder(&plan->gateway, secret.name);
        if (placeholder || !policy_lists(plan->policy, KEY_ENV, secret.name))
            fields_add(plan->arena, &all, secret.name,
                       placeholder ? placeholder : PLACEHOLDER_PREFIX "unused");
    }
    return all;
}

/* The arguments are the caller's to choose, so they are passed as they are. */
static void check_arguments(struct plan *plan, const char *name)
{
    const strings *argv = &plan->request->argv;
    replacements mask = {0};
    secret_add_mask(plan->arena, &mask, getenv(name), "");
    for (size_t i = 0; i < argv->count; i++) {
        if (secret_mask(plan->arena, argv->items[i], &mask) == argv->items[i])
            continue;
        const char *notice = text_format(
            plan->arena,
            "an argument of the command holds the value of the secret %s, so the command can read "
            "it; let a shell inside expand the variable, as in -c '... $%s'",
            name, name);
        if (!strings_have(&plan->view.notices, notice))
            vec_push(plan->arena, &plan->view.notices, notice);
    }
}

void plan_mask_secrets(struct plan *plan)
{
    fields placeholders = list_placeholders(plan);
    replacements masks = {0};
    vec_each (secret, &placeholders)
        secret_add_mask(plan->arena, &masks, getenv(secret->name), secret->value);
    /* For copies under other names, as when GH_TOKEN repeats GITHUB_TOKEN. */
    vec_each (variable, &plan->variables)
        variable->value = secret_mask(plan->arena, variable->value, &masks);
    vec_each (secret, &placeholders) {
        plan_set_variable(plan, text_format(plan->arena, "%s=%s", secret->name, secret->value));
        check_arguments(plan, secret->name);
    }
}
