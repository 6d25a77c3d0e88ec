/* The structure of src/ that sbx-internals(7) describes. */
#include "base/text.h"
#include "support/sandbox.h"

SUITE(structure);

/* Each folder may include its own headers, and those of the folders that follow it here. */
#define CORE "base spec sandbox "
#define PLANNER "base spec seccomp policy plan "
#define RUN CORE PLANNER "backend run "
#define FEATURES                                                                                   \
    "features features/audit features/git features/overlay features/packages features/proxy "      \
    "features/scratch_home "

static const char *const folders[] = {
    "base",
    "spec base",
    "sandbox base spec",
    "seccomp base spec",
    "policy base spec seccomp",
    "plan " PLANNER,
    "backend " CORE PLANNER,
    "run " RUN,
    "features " RUN,
    "features/audit features " RUN,
    "features/git features " RUN,
    "features/overlay features " RUN,
    "features/packages features " RUN,
    "features/proxy features " RUN,
    "features/scratch_home features " RUN,
    "cmd cmd/batch cmd/compat cmd/session " FEATURES RUN,
    "cmd/batch cmd " FEATURES RUN,
    "cmd/compat cmd " FEATURES RUN,
    "cmd/eval cmd cmd/batch cmd/session " FEATURES RUN,
    "cmd/mcp cmd cmd/batch cmd/session " PLANNER,
    "cmd/learn cmd " FEATURES RUN,
    "cmd/session cmd " FEATURES RUN,
    "packaging base seccomp features/packages features/proxy",
};

Test(structure, each_folder_includes_only_what_it_may)
{
    AUTO_ARENA struct arena arena = {0};
    size_t checked = 0;
    prints("cd \"$SOURCE/src\"; find * -path python -prune -o -type d -print | wc -l",
           fmt("%zu\n", COUNT(folders)));
    for (size_t i = 0; i < COUNT(folders); i++) {
        strings allowed = text_split(&arena, folders[i], " ");
        const char *script =
            fmt("cd \"$SOURCE/src/%s\" && sed -n 's,^#include \"\\(.*\\)/[^/]*\".*,\\1,p' *.[ch]",
                allowed.items[0]);
        strings included = text_split(&arena, succeeds(script), "\n");
        vec_each (folder, &included)
            cr_expect(strings_have(&allowed, *folder), "%s includes %s", allowed.items[0], *folder);
        checked += included.count;
        assert_contains(succeeds("cat \"$SOURCE/man/sbx-internals.7\""),
                        fmt("Pa %s/\n", allowed.items[0]));
    }
    cr_assert_gt(checked, COUNT(folders));
}

Test(structure, no_code_outside_backend_names_a_back_end)
{
    const char *search =
        "cd \"$SOURCE/src\" && grep -rliE 'backend_(native|bwrap|landlock|seatbelt|none)|"
        "\\b(bwrap|seatbelt)_[a-z]' . | cut -d/ -f2 | sort -u";
    prints(search, "backend\n");
}

Test(structure, the_core_runs_a_command_with_nothing_above_it_linked_in)
{
    need_namespaces();
    prints("$PROGRAMS/core_alone \"$PWD\" sh -c 'echo $PPID; uname -n; echo made >\"$0\"' "
           "\"$PWD/file\"",
           "1\nalone\n");
    holds("file", "made\n");
    exits("$PROGRAMS/core_alone \"$PWD\" touch \"$OUTSIDE/file\"", 1, "Read-only file system");
}
