/* Guards that hold whatever the profile, the order of layers or the text of a policy. */
#include "support/sandbox.h"

#include "base/text.h"

SANDBOX_SUITE(guards);

Test(guards, no_profile_lets_the_command_change_init)
{
    const char *options[] = {"", "--seccomp none", "--seccomp ./open.json",
                             "--allow-syscall prlimit64",
                             "--seccomp none --backend bwrap --waive drop_root"};
    const char *changes[] = {"prlimit --nofile=5:5 --pid", "renice -n 19 -p", "taskset -p 1",
                             "chrt --idle -p 0", "ionice -c 3 -p"};
    need_program("bwrap");
    write_file("open.json", "{\"defaultAction\": \"SCMP_ACT_ALLOW\"}");
    for (size_t i = 0; i < COUNT(options); i++)
        for (size_t j = 0; j < COUNT(changes); j++)
            exits(fmt("sbx %s -c 'sleep 9 & %s $! || exit 9; %s 1'", options[i], changes[j],
                      changes[j]),
                  1, "Operation not permitted");
    succeeds("sbx --seccomp none -- prlimit --pid 1 --nofile");
}

Test(guards, a_32_bit_call_cannot_change_init_either)
{
    bring_program("try_call");
    if (!text_equal(sh("./try_call foreign").out, "ok\n"))
        skip("this machine has no 32-bit x86 entry");
    /* prlimit64 with a bad pointer: EFAULT (14) if the call gets past the filter. */
    write_file("limit.c", "#include <stdlib.h>\nint main(int n, char **words) { int r = 340;\n"
                          "__asm__ volatile(\"int $0x80\" : \"+a\"(r) : \"b\"(atoi(words[1])),"
                          " \"c\"(7), \"d\"(1), \"S\"(0)); return -r; }\n");
    prints("cc -o limit limit.c &&"
           " sbx --readonly --seccomp none -c './limit 0; echo $?; ./limit 1; echo $?'",
           "14\n1\n");
}

Test(guards, a_later_loopback_cancels_the_hosts_of_earlier_layers)
{
    write_file("hosts.ini", "[network]\nallow_host = a.test\n");
    write_file("proxy.ini", "[network]\nnetwork = proxy\nallow_host = a.test\n");
    write_file("both.ini", "[network]\nallow_host = a.test\nnetwork = loopback\n");
    same_policy("-p hosts.ini --network loopback", "");
    same_policy("-p proxy.ini --network loopback", "");
    same_policy("-p hosts.ini --network loopback --allow-host b.test", "--allow-host b.test");
    same_policy("-p both.ini", "-p hosts.ini");
    same_policy("-p hosts.ini -p judge --network loopback",
                "-p judge --network loopback --allow-host a.test");
    succeeds("sbx -p hosts.ini -- printenv HTTP_PROXY");
    exits("cp hosts.ini sbx.ini; sbx trust; sbx --network loopback -- printenv HTTP_PROXY", 1, "");
}

Test(guards, hosts_that_another_file_could_bring_back_need_trust)
{
    write_file("sbx.ini", "[network]\nallow_host = a.test\n");
    write_file("sub/sbx.ini", "[network]\nnetwork = none\n");
    refused("mkdir .git; cd sub; sbx --network loopback -- true", "allow_host = a.test");
}

Test(guards, invisible_characters_reach_the_terminal_escaped)
{
    const char *cases[][3] = {
        {"\xe2\x80\xae", "\\xe2\\x80\\xae", "\\u202E"}, // NOLINT(misc-misleading-bidirectional)
        {"\xe2\x81\xa6", "\\xe2\\x81\\xa6", "\\u2066"}, // NOLINT(misc-misleading-bidirectional)
        {"\xe2\x80\x8b", "\\xe2\\x80\\x8b", "\\u200B"},
        {"\xd8\x9c", "\\xd8\\x9c", "\\u061C"},
        {"\xf3\xa0\x81\x81", "\\xf3\\xa0\\x81\\x81", "\\uDB40\\uDC41"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *escaped = fmt("é%sz", cases[i][1]);
        write_file(fmt("../outside/é%sz", cases[i][0]), "");
        write_file("sbx.ini", fmt("[filesystem]\nwrite = ../outside/é%sz\n", cases[i][0]));
        refused("sbx -- true", escaped);
        assert_contains(succeeds("sbx trust"), escaped);
        assert_contains(succeeds("sbx explain"), escaped);
        assert_contains(succeeds("sbx explain --format json"), fmt("é%sz", cases[i][2]));
    }
}

Test(guards, explain_escapes_a_policy_or_a_script_for_a_terminal_only)
{
    const char *formats[] = {"ini", "bwrap --waive drop_root"};
    need_program("script");
    need_program("bwrap");
    write_file("p.ini", "[environment]\nenv = A=b\xe2\x80\x8bz\n");
    for (size_t i = 0; i < COUNT(formats); i++) {
        const char *command = fmt("sbx explain -p p.ini --format %s", formats[i]);
        assert_contains(succeeds(fmt("script -qec '%s' /dev/null", command)), "b\\xe2\\x80\\x8bz");
        assert_contains(succeeds(command), "b\xe2\x80\x8bz");
    }
}
