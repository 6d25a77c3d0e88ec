/* Sessions with an image as the root, and with packages from tests/support/packages.py. */
#include "session.h"

#include <stdlib.h>

SESSION_SUITE(session_supplies);

static const char *served(const char *installer, const char *script)
{
    need_program("python3");
    need_program(installer);
    cr_assert_eq(setenv("SCRIPT", script, 1), 0);
    return "python3 \"$SOURCE/tests/support/packages.py\" bash -e -c \"$SCRIPT\"";
}

Test(session_supplies, an_image_is_the_root_after_a_restart_and_its_removal_is_named)
{
    need_program("tar");
    succeeds(
        "mkdir $OUTSIDE/base; cd $OUTSIDE; echo guest >base/marker\n"
        "cp -L --parents /bin/{sh,cat} $(ldd /bin/{sh,cat} | grep -o '/[^ ]* ' | sort -u) base\n"
        "tar -C base -cf base.tar .");
    open_session("--root $OUTSIDE/base.tar --overlay .");
    prints(EXEC "-c 'cat /marker >copy' && ls && sbx session apply s && " EXEC
                "-- cat /marker copy",
           "guest\nguest\n");
    succeeds("sbx cache clear --all && sbx --root $OUTSIDE/base.tar -- cat /marker");
    refused(EXEC "-- cat /marker", "\"root\" were cleared from the cache");
    prints("sbx session stop s && sbx cache clear --all && " EXEC "-- cat /marker", "guest\n");
}

Test(session_supplies, node_packages_are_there_read_only_and_the_session_stays_offline)
{
    prints(served("npm",
                  "sbx session open s --idle 5m --npm greet@1\n"
                  "reach=\"exec 3<>/dev/tcp/127.0.0.1/${REGISTRY##*:}\"; bash -c \"$reach\"\n" EXEC
                  "-- bash -c \"! ($reach) && ! touch /node_modules/new\"\n" EXEC
                  "-- node -p 'require(\"greet\")'"),
           "hello 1.0.0\n");
}

Test(session_supplies, open_says_what_it_waits_for_and_an_interruption_leaves_nothing)
{
    prints(served("pip3",
                  "touch $T/stall; sbx session open s --idle 5m --pip greet 2>said &" UNTIL(
                      "grep -qs preparing said") "kill $!; wait $! || echo $?\n"
                                                 "cat said; find ~/.local/state/sbx/sessions "
                                                 "~/.cache/sbx/store-1/.work -mindepth 1"),
           "125\nsbx: preparing pip = greet\nsbx: interrupted before the session had started\n");
}

Test(session_supplies, pip_auto_is_not_ignored_in_silence)
{
    need_program("python3");
    need_program("pip3");
    exits("sbx session open s --idle 5m --pip auto", 0, "pip = auto installs nothing");
}
