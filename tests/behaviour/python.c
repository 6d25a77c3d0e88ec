/* The Python package in src/python/. Most of its tests are in tests/python/. */
#include "base/text.h"
#include "policy/keys.h"
#include "support/harness.h"

SUITE(python);

#define PYTHON "PYTHONPATH=\"$SOURCE/src/python:$SOURCE/tests/python\" python3 -B "

static void passes(const char *module)
{
    need_program("python3");
    need_namespaces();
    struct result result = sh(fmt(PYTHON "-W error -m unittest %s", module));
    cr_assert_eq(result.status, 0, "%s", result.err);
    assert_lacks(result.err, "Ran 0 tests");
    assert_lacks(result.err, "Exception ignored");
}

Test(python, runs_and_batches)
{
    passes("test_run");
}

Test(python, sessions)
{
    passes("test_session");
}

Test(python, interpreters)
{
    passes("test_interpreter");
}

Test(python, asyncio)
{
    passes("test_aio");
}

Test(python, no_sandbox_outlives_its_owner)
{
    passes("test_lifetime");
}

Test(python, the_keyword_arguments_are_the_keys)
{
    const char *table = "";
    need_program("python3");
    for (enum key_id id = 0; id < KEY_COUNT; id++) {
        const struct key *key = key_get(id);
        table =
            fmt("%s%s list=%d switch=%d\n", table, key->name, key->list, key->type == TYPE_SWITCH);
    }
    write_file("table", table);
    write_file("keys.py", "from sbx._options import Keys, is_list\n"
                          "for name, hint in Keys.__annotations__.items():\n"
                          "    print(f'{name} list={is_list(name):d} "
                          "switch={hint == bool | None:d}')\n");
    prints(PYTHON "keys.py | sort >keywords; sort table | diff - keywords >&2", "");
}

Test(python, the_package_has_the_version_of_the_executable)
{
    assert_contains(succeeds("cat \"$SOURCE/src/python/pyproject.toml\""),
                    "\nversion = \"" SBX_VERSION "\"\n");
}
