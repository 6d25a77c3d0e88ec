/* Short forms for the behaviour tests; see sandbox.h. Runs in a test's process. */
#include "support/sandbox.h"

#include <unistd.h>

void sandbox_enter(void)
{
    harness_enter();
    need_namespaces();
}

void bring_program(const char *name)
{
    succeeds(fmt("cp \"$PROGRAMS/%s\" .", name));
}

const char *policy_of(const char *options)
{
    return succeeds(fmt("sbx explain --format ini %s | sed '/^#/d'", options));
}

void same_policy(const char *options, const char *other_options)
{
    const char *one = policy_of(options);
    const char *other = policy_of(other_options);
    cr_assert_str_eq(one, other, "%s gives\n%s\nbut %s gives\n%s", options, one, other_options,
                     other);
}

const char *explained(const char *options, const char *key_field)
{
    json_t *document = parse_json(succeeds(fmt("sbx explain --format json %s", options)));
    return field(document, fmt("keys.%s", key_field));
}

void runs_nothing(const char *options, const char *part, const char *other_part)
{
    struct result result = sh(fmt("sbx %s -- touch ran", options));
    cr_assert_eq(result.status, 125, "sbx %.200s: status %d\n%s", options, result.status,
                 result.err);
    assert_contains(result.err, "sbx: ");
    assert_contains(result.err, part);
    assert_contains(result.err, other_part);
    cr_assert_str_empty(result.out);
    cr_assert_neq(access("ran", F_OK), 0, "sbx %.200s ran the command", options);
}

void holds(const char *path, const char *text)
{
    prints(fmt("cat %s", path), text);
}
