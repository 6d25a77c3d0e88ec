/* allow_command and deny_command. */
#include "support/sandbox.h"

#include <string.h>

SANDBOX_SUITE(commands);

static void need_allow_command(void)
{
    struct result result = sh("sbx --allow-command true -- true");
    if (result.status == 125 && strstr(result.err, "Landlock"))
        skip("this kernel has no Landlock");
}

Test(commands, a_denied_program_does_not_run_by_any_name_or_at_any_depth)
{
    const char *ways[] = {"-- seq 1", "-- /usr/bin/seq 1", "-- ./alias 1", "-c 'env env seq 1'"};
    succeeds("ln -s /usr/bin/seq alias");
    for (size_t i = 0; i < 4; i++) {
        prints(fmt("sbx --deny-command tac %s", ways[i]), "1\n");
        denied(fmt("sbx --deny-command seq %s", ways[i]));
    }
    exits("sbx --deny-command seq -- seq 1", 126, "seq");
    denied("sbx --deny-command seq -- cp /usr/bin/seq copy");
}

Test(commands, a_name_is_denied_in_every_directory_of_the_path)
{
    succeeds("mkdir bin; cp /usr/bin/seq bin");
    prints("PATH=$PWD/bin:$PATH sbx -- bin/seq 1", "1\n");
    denied("PATH=$PWD/bin:$PATH sbx --deny-command seq -- bin/seq 1");
    denied("PATH=$PWD/bin:$PATH sbx --deny-command seq -- /usr/bin/seq 1");
    prints("sbx --deny-command bin/seq -- seq 1", "1\n");
}

Test(commands, a_name_does_not_hide_a_directory_that_shares_it)
{
    write_file("seq/data", "kept\n");
    prints("PATH=$PATH:. sbx --deny-command seq -- cat seq/data", "kept\n");
}

Test(commands, only_allowed_programs_run_at_every_exec)
{
    need_allow_command();
    write_file("sbx.ini", "[security]\nallow_command = sh, env, seq, cp\n");
    prints("sbx -c 'env seq 1'", "1\n");
    exits("sbx -- id", 126, "id");
    exits("sbx -c 'env id'", 126, "id");
    exits("sbx -c 'cp /usr/bin/seq copy && ./copy 1'", 126, "copy");
    prints("sbx -p sbx.ini --allow-command ./copy -- ./copy 1", "1\n");
}

Test(commands, an_untrusted_file_cannot_add_to_the_callers_list)
{
    write_file("sbx.ini", "[security]\nallow_command = sh\n");
    runs_nothing("--allow-command touch", "is not trusted", "allow_command = sh");
}

Test(commands, deny_wins)
{
    need_allow_command();
    prints("sbx --allow-command seq -- seq 1", "1\n");
    denied("sbx --deny-command seq --allow-command seq -- seq 1");
}

Test(commands, a_directory_allows_what_is_built_in_it_later)
{
    need_allow_command();
    prints("mkdir out; sbx --allow-command sh --allow-command cp --allow-command ./out "
           "-c 'cp /usr/bin/seq out && out/seq 1'",
           "1\n");
}

Test(commands, a_script_needs_its_interpreter_allowed)
{
    need_allow_command();
    write_file("script", "#!/bin/sh\necho ran\n");
    denied("chmod +x script; sbx --allow-command ./script -- ./script");
    prints("sbx --allow-command ./script --allow-command sh -- ./script", "ran\n");
}

Test(commands, an_interpreter_or_a_copy_gets_round_them_as_the_manual_says)
{
    need_allow_command();
    write_file("script", "echo ran\n");
    prints("sbx --allow-command sh -- sh script", "ran\n");
    prints("cp /usr/bin/seq copy; sbx --deny-command seq -- ./copy 1", "1\n");
}

Test(commands, a_flag_with_a_list_is_refused)
{
    refused("sbx --deny-command rm,curl -- true", "give one to a flag");
}
