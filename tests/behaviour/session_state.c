/* A session's state on disk, and the descriptors that its commands and its server have. */
#include "session.h"

SESSION_SUITE(session_state);

Test(session_state, a_session_of_release_a015e3d_still_lists_diffs_runs_applies_and_closes)
{
    succeeds("echo old >changed && echo gone >removed && "
             "bash \"$SOURCE/tests/compat/write_a015e3d_session.sh\"");
    json_t *stats = parse_json(succeeds("sbx session stats s --json"));
    cr_assert_str_eq(fmt("%s\n", field(stats, "directory")), succeeds("pwd -P"));
    succeeds("sbx session list | grep '^s  *stopped'");
    prints("sbx session diff s | grep '^[-+][a-z]'", "+hi\n-old\n+new\n-gone\n");
    refused("sbx session close s", "3 unapplied changes");
    prints(EXEC "-c 'cat added changed; echo $A; test ! -e removed'", "hi\nnew\nb\n");
    prints("cat changed removed", "old\ngone\n");
    prints("sbx session apply s && cat added changed && test ! -e removed", "hi\nnew\n");
    succeeds("sbx session close s && test ! -e " SESSION_DIRECTORY);
}

Test(session_state, a_session_restarts_on_a_disk_that_has_no_room_for_its_spools)
{
    write_file("script", "set -e\n"
                         "export XDG_STATE_HOME=$OUTSIDE\n"
                         "mount -t tmpfs -o nr_inodes=64,mode=700 none \"$OUTSIDE\"\n"
                         "sbx session open s --idle 1m\n"
                         "trap 'sbx session close s' EXIT\n"
                         "sbx session stop s\n"
                         "rmdir \"$OUTSIDE/sbx/sessions/s/spools\"\n"
                         /* The server holds that directory's inode until it has exited. */
                         "in_use() { echo $(($(stat -f -c '%c - %d' \"$OUTSIDE\"))); }\n"
                         "until [ $(in_use) = $(find \"$OUTSIDE\" | wc -l) ]; do sleep 0.01; done\n"
                         "seq -f \"$OUTSIDE/%g\" 64 | xargs touch 2>/dev/null || true\n"
                         "sbx session exec s -q -- true\n"
                         "test ! -e \"$OUTSIDE/sbx/sessions/s/spools\"\n"
                         "sbx session exec s -c 'test -p /dev/stdout && echo pipe' >out 2>&1\n");
    succeeds(is_root() ? "unshare -m sh script" : "unshare -Urm sh script");
    holds("out", "pipe\n");
}

Test(session_state, outputs_are_pipes_while_background_processes_hold_too_many_files)
{
    open_session("");
    succeeds("for i in $(seq 64); do " EXEC
             "-c 'sleep 600 & test -f /dev/stdout' >out 2>err || exit; done");
    prints(EXEC "-c 'test -p /dev/stdout && echo pipe' >out && cat out", "pipe\n");
    succeeds("sbx session kill s");
    succeeds(fmt(UNTIL("! ls -l /proc/%s/fd | grep -q '/#.*deleted'"), holder_pid()));
    succeeds(EXEC "-- test -f /dev/stdout >out");
}

Test(session_state, exec_explains_that_a_process_substitution_is_closed_inside)
{
    open_session("");
    exits(EXEC "-- cat <(echo hi)", 1, "is closed inside");
    prints(EXEC "--stdin <(echo hi) -- cat", "hi\n");
}
