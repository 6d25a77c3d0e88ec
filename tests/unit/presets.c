/* src/policy/presets.c: what the build made of policies/. */
#include "policy/presets.h"

#include "base/io.h"
#include "policy/ini.h"
#include "support/harness.h"

#include <fcntl.h>

SUITE(policy_presets);

static void compare(void *context, enum key_id key, const char *item, unsigned line)
{
    const struct preset_item **next = context;
    const struct preset_item *built = (*next)++;
    cr_assert(built->key == key && built->line == line &&
                  (item ? built->text && text_equal(built->text, item) : !built->text),
              "line %u has %s, and the build made %s", line, item, built->text);
}

Test(policy_presets, each_has_the_items_that_the_reader_finds_in_its_file)
{
    AUTO_ARENA struct arena arena = {0};
    strings names = preset_names(&arena);
    succeeds(fmt("set -- \"$TEST_SOURCE\"/policies/*.ini; test $# = %zu", names.count));
    vec_each (name, &names) {
        const char *path = fmt("%s/policies/%s.ini", getenv("TEST_SOURCE"), *name);
        const struct preset_item *next = preset_find(*name)->items;
        struct buffer content = {0};
        struct error error = {0};
        cr_assert(io_read_file(&arena, AT_FDCWD, path, MAX_POLICY_BYTES, &content));
        cr_assert(ini_read(&arena, path, content, compare, NULL, &next, &error), "%s", error.text);
        cr_assert(next->key == KEY_COUNT, "%s has more items than its file", *name);
    }
}
