/* How presets, files, variables and flags combine into one policy. */
#include "support/sandbox.h"

#include <stdlib.h>

SUITE(layers);

static void timeout_is(const char *options, const char *time, const char *origin)
{
    const char *expected = explained(fmt("--timeout %s", time), "timeout.value");
    cr_assert_str_eq(explained(options, "timeout.value"), expected, "%s", options);
    assert_contains(explained(options, "timeout.origin"), origin);
}

Test(layers, a_later_file_wins_and_a_flag_wins_wherever_it_stands)
{
    write_file("a.ini", "[limits]\ntimeout = 11\n");
    write_file("b.ini", "[limits]\n\ntimeout = 22\n");
    timeout_is("-p a.ini -p b.ini", "22", "b.ini:3");
    timeout_is("-p b.ini --policy a.ini", "11", "a.ini:2");
    timeout_is("--timeout 33 -p a.ini", "33", "--timeout");
    timeout_is("-p a.ini --timeout unlimited", "unlimited", "--timeout");
}

Test(layers, the_default_preset_is_built_in_and_comes_first)
{
    same_policy("", "-p default");
    cr_assert_str_eq(explained("", "network.value"), "loopback");
    write_file("a.ini", "[network]\nnetwork = none\n");
    cr_assert_str_eq(explained("-p a.ini -p default", "network.value"), "none");
}

Test(layers, extends_is_read_before_the_files_own_keys)
{
    write_file("conf/base.ini", "[limits]\ntimeout = 11\n[sandbox]\nhostname = base\n");
    write_file("conf/top.ini", "[limits]\ntimeout = 22\n[sandbox]\nextends = base.ini\n");
    timeout_is("-p conf/top.ini", "22", "top.ini:2");
    cr_assert_str_eq(explained("-p conf/top.ini", "hostname.value"), "base");
    assert_contains(explained("-p conf/top.ini", "hostname.origin"), "base.ini:4");
}

Test(layers, two_files_may_extend_the_same_one)
{
    write_file("base.ini", "[limits]\ntimeout = 11\n");
    write_file("a.ini", "[sandbox]\nextends = base.ini\n");
    write_file("b.ini", "[sandbox]\nextends = base.ini, default\n");
    write_file("top.ini", "[sandbox]\nextends = a.ini, b.ini\n");
    timeout_is("-p top.ini", "11", "base.ini:2");
}

Test(layers, a_variable_lies_between_files_and_flags)
{
    write_file("a.ini", "[limits]\ntimeout = 50\n");
    cr_assert_eq(setenv("SBX_TIMEOUT", "20", 1), 0);
    timeout_is("-p a.ini", "20", "SBX_TIMEOUT");
    timeout_is("-p a.ini --timeout 90", "90", "--timeout");
}

Test(layers, a_variable_cannot_loosen_a_limit)
{
    write_file("a.ini", "[limits]\ntimeout = 50\n");
    cr_assert_eq(setenv("SBX_TIMEOUT", "500", 1), 0);
    timeout_is("-p a.ini", "50", "a.ini:2");
    cr_assert_eq(setenv("SBX_TIMEOUT", "unlimited", 1), 0);
    timeout_is("-p a.ini", "50", "a.ini:2");
}

Test(layers, a_wrong_variable_is_named)
{
    refused("SBX_TIMEOUT=soon sbx -- true", "SBX_TIMEOUT");
    refused("SBX_BACKEND=none sbx -- true", "SBX_BACKEND");
}

Test(layers, sbx_policy_stands_for_p_when_there_is_none)
{
    write_file("a.ini", "[limits]\ntimeout = 11\n");
    write_file("b.ini", "[sandbox]\nhostname = b\n");
    cr_assert_eq(setenv("SBX_POLICY", "a.ini", 1), 0);
    timeout_is("", "11", "a.ini:2");
    assert_lacks(explained("-p b.ini", "timeout.origin"), "a.ini");
}

Test(layers, lists_add_up_and_an_empty_key_clears_them)
{
    write_file("a.ini", "[environment]\nenv_keep = FIRST\n");
    write_file("b.ini", "[environment]\nenv_keep = SECOND\n");
    write_file("clear.ini", "[environment]\nenv_keep =\nenv_keep = THIRD\n");
    const char *both = explained("-p a.ini -p b.ini", "env_keep.value");
    assert_contains(both, "FIRST");
    assert_contains(both, "SECOND");
    const char *cleared = explained("-p a.ini -p clear.ini", "env_keep.value");
    assert_lacks(cleared, "FIRST");
    assert_contains(cleared, "THIRD");
}

Test(layers, clearing_keeps_what_the_default_hides_and_protects)
{
    succeeds("mkdir ~/.ssh .git vault");
    write_file("a.ini", "[filesystem]\nhide = vault\n");
    write_file("clear.ini", "[filesystem]\nhide =\nprotect =\n");
    const char *text = succeeds("sbx explain -p a.ini -p clear.ini ~/.ssh .git vault");
    assert_contains(text, ".ssh: hidden");
    assert_contains(text, ".git: read-only");
    assert_contains(text, "vault: writable");
}

Test(layers, a_path_in_a_flag_is_never_split_or_expanded)
{
    succeeds("mkdir a b a,b '${HOME}'");
    const char *text = succeeds("sbx explain -r a,b -r '${HOME}' a b a,b '${HOME}'");
    assert_contains(text, "a: writable");
    assert_contains(text, "a,b: read-only");
    assert_contains(text, "${HOME}: read-only");
}
