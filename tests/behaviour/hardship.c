/* Runs in poor surroundings: a full disk, a closed stream, no descriptors, no home, no current
 * directory and no account. The command runs confined, or sbx says why it cannot. */
#include "base/arena.h"
#include "support/sandbox.h"

#include <stdlib.h>
#include <string.h>

SANDBOX_SUITE(hardship);

static const char *const policies[] = {"", "-p judge", "--allow-host example.test"};

/* Runs a script with a small disk at $T/full, which has no room left. */
static const char *with_full_disk(const char *script)
{
    write_file("../script",
               stop_on_error(fmt("mkdir -p $T/full; mount -t tmpfs -o size=16k none $T/full\n"
                                 "echo old >$T/full/old\n"
                                 "(! cat /dev/zero >$T/full/filler 2>/dev/null)\n%s",
                                 script)));
    return is_root() ? "unshare -m bash $T/script" : "unshare -Urm bash $T/script";
}

Test(hardship, a_report_that_does_not_fit_on_the_disk_is_a_failure)
{
    refused(with_full_disk("sbx --report $T/full/report -- true"), "No space left on device");
    refused("sbx --report-fd 3 -- true 3>/dev/full", "No space left on device");
    refused("echo '{\"command\": \"true\"}' | sbx batch >/dev/full", "No space left on device");
}

Test(hardship, output_that_sbx_cannot_store_is_not_passed_off_as_whole)
{
    refused(with_full_disk("sbx -p judge --stdout $T/full/out -- echo hello"),
            "No space left on device");
    static const char *const verbs[] = {"explain",       "--version",       "--help",
                                        "doctor --json", "completion bash", "explain --format ini"};
    for (size_t i = 0; i < COUNT(verbs); i++)
        refused(fmt("sbx %s >/dev/full", verbs[i]), "No space left on device");
}

Test(hardship, a_full_disk_gets_no_half_written_policy_or_trust_record)
{
    write_file("sbx.ini", "[network]\nnetwork = host\n");
    prints(with_full_disk("XDG_STATE_HOME=$T/full sbx trust || echo $?\n"
                          "cd $T/full; sbx init || echo $?; find . -type f | sort"),
           "125\n125\n./filler\n./old\n");
}

Test(hardship, a_run_needs_no_room_on_the_disk)
{
    prints(with_full_disk("export HOME=$T/full; cd; sbx -q -c 'echo x >/tmp/x; cat old /tmp/x'"),
           "old\nx\n");
}

Test(hardship, a_closed_stream_is_never_taken_by_a_file_of_sbx)
{
    static const char *const closings[] = {"<&-", ">&-", "2>&-", "<&- >&- 2>&-"};
    for (size_t i = 0; i < COUNT(closings); i++)
        for (size_t j = 0; j < COUNT(policies); j++) {
            json_t *report = report_of(fmt("%s -c 'cat && echo out && echo err >&2 && exit 7' %s",
                                           policies[j], closings[i]));
            cr_assert_str_eq(field(report, "exit_code"), "7", "%s", field(report, ""));
        }
}

Test(hardship, with_few_descriptors_the_command_runs_confined_or_not_at_all)
{
    bring_program("confined");
    cr_assert_eq(setenv("ASAN_OPTIONS", "detect_leaks=0", 1), 0); /* that needs descriptors too */
    succeeds(
        "mkdir ~/.ssh $OUTSIDE/deep .git; touch ~/.ssh/key $OUTSIDE/deep/secret.key .git/config");
    for (size_t i = 0; i < COUNT(policies); i++) {
        struct result result = {.status = 125};
        for (int limit = 4; result.status != 0; limit += 1 + limit / 8) {
            cr_assert(limit <= 100, "%s", result.err);
            result = sh(fmt("n=$(readlink /proc/self/ns/*); ulimit -n %d; exec sbx %s "
                            "--hide \"$OUTSIDE/**/*.key\" -- ./confined $T \"$n\"",
                            limit, policies[i]));
            cr_assert(result.status == 0
                          ? strcmp(result.out, "ran\n") == 0
                          : result.status == 125 && strstr(result.err, "Too many open files"),
                      "%s\nstatus %d\n%s%s", result.script, result.status, result.out, result.err);
        }
    }
}

Test(hardship, a_run_needs_no_home_directory)
{
    static const char *const homes[] = {"-u HOME", "HOME=", "HOME=relative", "HOME=$T/gone",
                                        "HOME=/dev/null"};
    for (size_t i = 0; i < COUNT(homes); i++)
        prints(fmt("env %s sbx -c \"touch $OUTSIDE/x; echo ran\" && [ ! -e $OUTSIDE/x ] && "
                   "env %s sbx -p judge -- echo judged",
                   homes[i], homes[i]),
               "ran\njudged\n");
}

Test(hardship, a_deleted_current_directory_is_refused_and_reported)
{
    static const char *const verbs[] = {
        "-- true", "-p judge -- true", "explain", "check", "init", "trust", "batch", "cache clear"};
    for (size_t i = 0; i < COUNT(verbs); i++)
        refused(fmt("mkdir gone; cd gone; rmdir ../gone; sbx %s", verbs[i]), "sbx: ");
    refused("mkdir gone; cd gone; rmdir ../gone; sbx --report $T/report -- true",
            "change to a directory that exists");
    cr_assert_str_eq(field(parse_json(read_file("../report")), "verdict"), "error");
}

Test(hardship, a_user_with_no_account_gets_a_sandbox_and_a_name)
{
    const char *unknown_user = is_root() ? "setpriv --reuid 54321 --regid 54321 --clear-groups"
                                         : "unshare --map-user 54321 --map-group 54321";
    if (is_root())
        succeeds("chown 54321:54321 . $OUTSIDE");
    prints(fmt("env -u HOME %s sbx -c 'id -u; id -un >name; ! touch '$OUTSIDE/x && test -s name",
               unknown_user),
           "54321\n");
    prints(fmt("env -u HOME %s sbx -p judge -- id -u", unknown_user), "54321\n");
    refused(fmt("env -u HOME %s sbx --cache /mnt -- true", unknown_user), "set HOME");
}
