/* src/base/path.c: paths as text, and on a real file system. */
#include "base/path.h"
#include "base/path_directories.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "support/dice.h"
#include "support/harness.h"

#include <errno.h>
#include <unistd.h>

SUITE(util_path);

static const char *project(void)
{
    return fmt("%s/project", getenv("T"));
}

Test(util_path, join_cleans_but_keeps_dot_dot)
{
    AUTO_ARENA struct arena arena = {0};
    const char *cases[][3] = {{"/a", "b", "/a/b"}, {"/a", "/b", "/b"},
                              {"/", ".", "/"},     {"/a/", ".//b/./", "/a/b"},
                              {"/a", "", "/a"},    {"/a", "../.b", "/a/../.b"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        cr_assert_str_eq(path_join(&arena, cases[i][0], cases[i][1]), cases[i][2]);
}

Test(util_path, parts_and_containment_go_by_whole_steps)
{
    AUTO_ARENA struct arena arena = {0};
    cr_assert_str_eq(path_parent(&arena, "/a/b"), "/a");
    cr_assert_str_eq(path_parent(&arena, "/a"), "/");
    cr_assert_str_eq(path_parent(&arena, "a"), ".");
    cr_assert_str_eq(path_name("/a/b"), "b");
    cr_assert(path_within("/a", "/a") && path_within("/a/b", "/a") && path_within("/a", "/"));
    cr_assert(!path_within("/ab", "/a") && !path_within("/a", "/a/b"));
    cr_assert_str_eq(path_rest("/a/b/c", "/a"), "b/c");
    cr_assert_str_eq(path_rest("/a", "/"), "a");
    cr_assert_str_eq(path_rest("/a", "/a"), "");
}

Test(util_path, what_lies_beneath_a_directory_sorts_right_after_it)
{
    const char *order[] = {"/", "/a", "/a/b", "/a/z", "/a b", "/a-b", "/ab", "/a\xff"};
    for (size_t i = 0; i < COUNT(order); i++)
        for (size_t j = 0; j < COUNT(order); j++) {
            int sign = path_compare(order[i], order[j]);
            cr_assert((sign < 0) == (i < j) && (sign > 0) == (i > j), "%s %s", order[i], order[j]);
        }
}

Test(util_path, resolve_agrees_with_realpath)
{
    succeeds("mkdir -p a/b; touch a/f; ln -s a/b down; ln -s .. a/b/up; ln -s $PWD/a a/b/abs;"
             " ln -s loop loop; ln -s gone a/broken");
    const char *steps[] = {"a", "a", "b", "f", "down", "up", "abs", "loop", "broken", ".", ".."};
    struct dice dice = dice_seeded(21);
    const char *last_dir = NULL;
    for (int round = 0; round < 3000; round++) {
        AUTO_ARENA struct arena arena = {0};
        const char *path = project();
        for (size_t count = 1 + roll(&dice, 4); count > 0; count--)
            path = fmt("%s/%s", path, PICK(&dice, steps));
        char real[PATH_MAX];
        int missing = realpath(path, real) ? 0 : errno;
        struct resolved found = path_resolve(&arena, "/", path);
        if (found.missing != missing || (!missing && !text_equal(found.path, real)))
            cr_assert_fail("%s: errno %d, not %d; %s", path, found.missing, missing, found.path);
        struct resolved again = path_follow(&arena, &last_dir, path);
        if (again.missing != missing || !text_equal(again.path, found.path) ||
            again.links.count != found.links.count ||
            (!missing && again.status.st_ino != found.status.st_ino))
            cr_assert_fail("%s: a trail leads to %s, not %s", path, again.path, found.path);
        last_dir = last_dir ? fmt("%s", last_dir) : NULL; /* past this round's arena */
    }
}

Test(util_path, resolve_stays_inside_its_root_and_names_the_links)
{
    AUTO_ARENA struct arena arena = {0};
    succeeds("mkdir etc; ln -s /etc abs; ln -s ../../../abs climb");
    struct resolved found = path_resolve(&arena, project(), "/climb/passwd");
    cr_assert_str_eq(found.path, "/etc/passwd");
    cr_assert_eq(found.missing, ENOENT);
    cr_assert_eq(found.links.count, 2);
    cr_assert_str_eq(found.links.items[1].path, "/abs");
    cr_assert_str_eq(found.links.items[1].target, "/etc");
    cr_assert_str_eq(path_resolve(&arena, project(), "/../..").path, "/");
}

Test(util_path, a_mount_point_is_beneath_its_directories_but_not_beneath_itself)
{
    AUTO_ARENA struct arena arena = {0};
    strings top = {0};
    strings others = {0};
    cr_assert(path_mounts_beneath(&arena, "/", &top));
    cr_assert(strings_have(&top, "/proc") && !strings_have(&top, "/"));
    cr_assert(path_mounts_beneath(&arena, "/pro", &others) && others.count == 0);
    cr_assert(path_mounts_beneath(&arena, "/proc", &others) && !strings_have(&others, "/proc"));
}

Test(util_path, open_follows_no_link_at_any_step)
{
    succeeds("mkdir a; touch a/f; ln -s a link; ln -s f a/link");
    AUTO_CLOSE int top = open(".", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int beneath = path_open(top, "/a/f", O_RDONLY, 0);
    AUTO_CLOSE int absolute = path_open(AT_FDCWD, fmt("%s/a/f", project()), O_RDONLY, 0);
    cr_assert(beneath >= 0 && absolute >= 0);
    cr_assert_eq(path_open(top, "link/f", O_RDONLY, 0), -1);
    cr_assert_eq(path_open(top, "a/link", O_RDONLY, 0), -1);
    cr_assert(path_open(top, fmt("%0300d/f", 0), O_RDONLY, 0) == -1 && errno == ENAMETOOLONG);
}

Test(util_path, make_directories_makes_parents_and_accepts_what_exists)
{
    cr_assert(path_make_directories("a/b/c", 0755) && path_make_directories("a/b", 0755));
    succeeds("test -d a/b/c && touch f");
    cr_assert(!path_make_directories("f/a", 0755));
}

Test(util_path, remove_tree_takes_any_depth_and_mode_and_follows_no_link)
{
    succeeds("touch $OUTSIDE/kept; mkdir -p t/shut/in t/removed-1/x t/$(printf 'd/%.0s' {1..500});"
             " ln -s $OUTSIDE t/link; ln -s $OUTSIDE t/shut/link; chmod 0 t/shut/in t/shut t");
    cr_assert(path_remove_tree(AT_FDCWD, "t") && path_remove_tree(AT_FDCWD, "t"));
    prints("ls -A; ls $OUTSIDE", "kept\n");
}

Test(util_path, find_program_skips_relative_entries_and_what_cannot_run)
{
    AUTO_ARENA struct arena arena = {0};
    succeeds("mkdir -p a/tool b c; touch tool b/tool c/tool; chmod +x tool c/tool");
    const char *top = project();
    cr_assert_str_eq(path_find_program(&arena, "tool", fmt(".:%s/a:%s/b:%s/c", top, top, top)),
                     fmt("%s/c/tool", top));
    cr_assert_null(path_find_program(&arena, "tool", ":.:c"));
}
