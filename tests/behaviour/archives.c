/* Which tar archives `root` accepts, and what it makes of their members. */
#include "support/sandbox.h"

static void enter(void)
{
    sandbox_enter();
    need_program("tar");
    succeeds("mkdir base; echo guest >base/marker\n"
             "cp -L --parents /bin/cat $(ldd /bin/cat | grep -o '/[^ ]* ') base\n"
             "tar -C base -cf base.tar .");
}

TestSuite(archives, .init = enter, .fini = harness_leave);

#define RUN " && sbx --root image -- cat /marker"
#define IN_TREE " && cd ~/.cache/sbx/store-1/*/tree && "

Test(archives, each_compression_is_read_and_its_checksum_verified)
{
    static const char *const programs[] = {"gzip", "bzip2", "xz", "zstd"};
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        need_program(programs[i]);
        prints(fmt("%s -1 <base.tar >image" RUN, programs[i]), "guest\n");
        refused("printf abc | dd of=image bs=1 seek=$(($(wc -c <image) - 7)) conv=notrunc" RUN,
                "failed in its sandbox");
    }
}

Test(archives, names_keep_their_bytes_in_each_format_and_locale)
{
    succeeds("cd base; touch $'\\351' $'e\\314\\201' $'\\303\\251' $(printf %0255d 1)");
    static const char *const formats[] = {"gnu", "posix"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        prints(
            fmt("export LC_ALL=C.UTF-8; sbx cache clear --all && tar -H %s -C base -cf image ." RUN
                    IN_TREE "diff -r -x dev -x etc -x proc -x run -x tmp -x var . $T/project/base",
                formats[i]),
            "guest\n");
}

Test(archives, members_keep_their_holes_and_times_and_get_safe_modes)
{
    prints("(cd base && truncate -s 64M hole && mkdir d && touch d/f && chmod 6676 d/f &&"
           " chmod 1777 d && touch -d @5 hole d/f d) && tar -S -C base -cf image ." RUN IN_TREE
           "stat -c '%a %Y' d d/f && stat -c '%s %b %Y' hole",
           "guest\n755 5\n754 5\n67108864 0 5\n");
}

Test(archives, a_member_may_be_beneath_a_relative_link_but_not_beneath_a_file)
{
    const char *add = "cp base.tar image && tar -rf image link &&"
                      " tar -rf image --transform 's|.*|link/new|' base/marker" RUN;
    prints(fmt("ln -s bin link && %s /bin/new", add), "guest\nguest\n");
    refused(fmt("rm link && touch link && %s", add), "Not a directory");
}

Test(archives, a_device_is_refused_unless_it_is_in_dev)
{
    prints("cp base.tar image && tar -C / -rf image dev/null" RUN, "guest\n");
    refused("tar -C /dev -rf image null" RUN, "null");
}

Test(archives, a_missing_libarchive_is_named_and_a_stored_image_does_not_need_it)
{
    const char *run = "sbx --hide $(realpath $(cc -print-file-name=libarchive.so.13))"
                      " --root base.tar -- cat /marker";
    need_program("cc");
    if (sh("ldd $(type -p sbx) | grep -q libc").status != 0)
        skip("the static executable contains libarchive");
    refused(run, "install libarchive");
    succeeds("sbx --root base.tar -- cat /marker");
    prints(run, "guest\n");
}
