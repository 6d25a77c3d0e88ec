/* That sbx sets the modes of its own files, whatever the caller's umask. */
#include "behaviour/apply.h"

APPLY_SUITE(umasks);

/* Runs a script under umask 777. What it leaves under home must be open to its owner, except for
 * the work directories of overlayfs. */
static void leaves_usable_state(const char *script, const char *output)
{
    prints(scripted(fmt("umask 777; %s", script)), output);
    prints("find ~ -path '*/work/work' -prune -o "
           "\\( -type d ! -perm -700 -o ! -type d ! -perm -400 \\) -print",
           "");
}

Test(umasks, a_session_works_and_its_commands_keep_the_callers)
{
    write_file("file", "old\n");
    leaves_usable_state("begin; inside 'umask; echo new >file'; sbx session diff s | grep -x +new\n"
                        "sbx session apply s; cat file; inside true",
                        "0777\n+new\nnew\n");
    succeeds("sbx session close s");
}

Test(umasks, trust_is_recorded)
{
    write_file("sbx.ini", "[network]\nnetwork = host\n");
    leaves_usable_state("sbx trust >/dev/null; sbx -- echo ran", "ran\n");
}

Test(umasks, a_cache_is_kept)
{
    leaves_usable_state("sbx --cache ~/.tool -c 'umask; umask 22; echo kept >~/.tool/file'\n"
                        "sbx --cache ~/.tool -- cat ~/.tool/file",
                        "0777\nkept\n");
}

Test(umasks, a_box_of_isolate_is_made)
{
    succeeds("ln -s \"$(command -v sbx)\" isolate");
    leaves_usable_state("./isolate --init >/dev/null; ./isolate --run -- /bin/echo ran", "ran\n");
}

Test(umasks, an_image_is_unpacked)
{
    need_program("tar");
    succeeds("mkdir base; cp -L --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]* ') base\n"
             "tar -C base -cf ../outside/base.tar .");
    leaves_usable_state("sbx -q --root ../outside/base.tar -c umask", "0777\n");
}

Test(umasks, the_private_temporary_directory_of_landlock_can_be_written)
{
    need_landlock();
    leaves_usable_state("sbx -q -p ci --backend landlock -c 'stat -c %a $TMPDIR'", "700\n");
}
