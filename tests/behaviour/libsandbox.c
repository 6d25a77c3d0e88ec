/* sbx libsandbox. isolate_callers.c has its callers' sequences. */
#include "base/arena.h"
#include "support/internet.h"
#include "support/sandbox.h"

#include <stdlib.h>
#include <string.h>

SANDBOX_SUITE(libsandbox);
ONLINE_SUITE(libsandbox_network);

#define SANDBOX "sbx libsandbox \"$T/root\" "
#define LOAD SANDBOX "--add_elf_file \"$PROGRAMS/load\" /load "

/* A script that runs `shell`, which has no single quote, with a few programs. */
static const char *inside(const char *options, const char *shell)
{
    return fmt(SANDBOX "$(for p in bash cat head id ls readlink sleep; do echo --add_elf_file "
                       "/bin/$p /bin/$p; done) "
                       "%s -- /bin/bash -c '%s'",
               options, shell);
}

static double usage_of(const char *name)
{
    return strtod(succeeds(fmt("sed -n 's/^%s\\t//p' usage", name)), NULL);
}

Test(libsandbox, called_as_sandbox_it_prints_nothing_of_its_own_and_makes_no_root)
{
    write_file("sbx.ini", "not a policy");
    prints("ln -s \"$(command -v sbx)\" sandbox\n"
           "SBX_MEMORY=bad ./sandbox \"$T/root\" --add_elf_file /bin/echo /app/say -- /app/say "
           "--env hi 2>&1\n"
           "[ ! -e \"$T/root\" ]",
           "--env hi\n");
}

Test(libsandbox, the_command_is_nobody_in_a_root_of_its_own)
{
    prints(inside("",
                  "id -u; id -g; echo $HOSTNAME $PWD; ls -A; >/tmp/a && ls /tmp; "
                  "for d in null zero full random urandom; do [ -c /dev/$d ] || echo no $d; done; "
                  "[ -e /proc/self/status ] && [ ! -e /home ] && [ ! -e /etc/passwd ]"),
           "65534\n65534\nsandbox /root\na\n");
    exits(inside("", ">new"), 1, "Read-only file system");
    prints(inside("--uid 1234 --exec_dir /tmp", "id -u; id -g; pwd"), "1234\n1234\n/tmp\n");
    /* On the host, this is usually a link. */
    prints(inside("--mount_dir . /var/run/app --exec_dir /var/run/app", "pwd"), "/var/run/app\n");
}

Test(libsandbox, the_environment_is_only_what_env_gives)
{
    prints(SANDBOX
           "--add_elf_file /usr/bin/env /env --env A=1 --env 'B=x y=z' --env C= --env A=2 -- /env",
           "A=2\nB=x y=z\nC=\n");
}

Test(libsandbox, a_file_is_read_only_and_a_directory_writable)
{
    succeeds("mkdir d; echo data >'a:b'; chmod 600 a:b");
    const char *options = "--add_file a:b /etc/deep/file --mount_dir d /root";
    succeeds(inside(options, "cat /etc/deep/file >copy"));
    holds("d/copy", "data\n");
    exits(inside(options, ">/etc/deep/file"), 1, "Read-only file system");
    exits(SANDBOX "--add_file /bin/true /true -- /true", 1, "with --add_elf_file");
}

Test(libsandbox, a_library_that_origin_leads_to_goes_along_with_its_program)
{
    need_program("gcc");
    succeeds(
        "mkdir bin lib; gcc -shared -o lib/libseven.so -xc - <<<'int seven(void) { return 7; }'\n"
        "gcc -o bin/p -xc - -Llib -lseven '-Wl,-rpath,$ORIGIN/../lib' "
        "<<<'int seven(void); int main(void) { return seven(); }'");
    exits(SANDBOX "--add_elf_file bin/p /p -- /p", 7, "");
    exits(SANDBOX "--add_elf_file bin/p /opt/app/p -- /opt/app/p", 7, "");
}

Test(libsandbox, a_system_directory_is_not_the_commands_own)
{
    prints(
        inside("--mount_dir /etc /etc",
               "[ -r /etc/passwd ] && [ ! -w /etc/passwd ] && [ ! -r /etc/shadow ] && echo closed"),
        "closed\n");
}

Test(libsandbox, the_status_is_the_commands)
{
    exits(inside("", "exit 7"), 7, "");
    exits(inside("", "kill -11 $$"), 139, "");
    exits(SANDBOX "--add_elf_file /bin/true /bin/true --env PATH=/bin -- true", 1,
          "cannot execute true");
}

Test(libsandbox, bad_input_is_named_and_exits_with_1)
{
    static const char *const cases[][2] = {
        {"--bogus", "unknown option --bogus"},
        {"--add_file x", "--add_file needs SRC DST"},
        {"--add_file absent /a", "cannot use absent"},
        {"--add_file . /a", "not a regular file"},
        {"--add_elf_file /etc/passwd /a", "ELF"},
        {"--mount_dir /etc/passwd /a", "not a directory"},
        {"--mount_dir . /a/../b", "without .."},
        {"--mount_dir . /proc", "not supported"},
        {"--env A", "NAME=VALUE"},
        {"--mem_limit 1G", "--mem_limit: \"1G\""},
        {"--cpuset x", "--cpuset"},
        {"--cpu_max '1 0'", "--cpu_max"},
        {"--uid 4294967295", "--uid"},
        {"--cgroup ../up", "--cgroup"},
        {"--stop_grace soon", "--stop_grace"},
        {"--stop_fifo /etc/passwd", "not a FIFO"},
        {"--exec_dir /absent", "/absent in the sandbox"},
        {"--add_file /etc/passwd /dev/null", "not supported"},
        {"--save_usage_stat absent/usage", "--save_usage_stat"},
        {"--no_new_net --pass_listener 127.0.0.1:80=/s", "leave out --no_new_net"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        exits(fmt(LOAD "%s -- /load", cases[i][0]), 1, cases[i][1]);
    exits("sbx libsandbox root -- /load", 1, "absolute path");
    exits("sbx libsandbox /usr/ -- /load", 1, "system directory");
    exits("sbx libsandbox / -- /load", 1, "system directory");
    exits(LOAD "--", 1, "no command");
}

Test(libsandbox, the_usage_file_has_microseconds_and_bytes_and_cannot_be_forged)
{
    succeeds(LOAD "--cgroup absent --save_usage_stat usage -- /load private 20 burn 50");
    prints("sed 's/[0-9]*$//' usage", "cpu_user\t\ncpu_system\t\nmemory\t\n");
    double cpu = usage_of("cpu_user") + usage_of("cpu_system");
    cr_assert(cpu >= 45e3 && cpu < 5e6, "%f", cpu);
    cr_assert(usage_of("memory") >= 20e6 && usage_of("memory") < 200e6);
    exits(inside("--mount_dir . /d --save_usage_stat usage", "echo forged >/d/usage"), 1,
          "Read-only");
    assert_lacks(read_file("usage"), "forged");
}

Test(libsandbox, a_failed_set_up_empties_the_usage_file_but_follows_no_link_to_it)
{
    write_file("usage", "stale");
    exits(LOAD "--add_file absent /a --save_usage_stat usage -- /load", 1, "cannot use absent");
    holds("usage", "");
    write_file("../outside/victim", "safe\n");
    exits("ln -s \"$OUTSIDE\" dir; " LOAD
          "--add_file absent /a --mount_dir . /d --save_usage_stat dir/victim -- /load",
          1, "symbolic link");
    holds("\"$OUTSIDE/victim\"", "safe\n");
}

Test(libsandbox, passing_the_memory_limit_ends_every_process)
{
    succeeds(LOAD "--mem_limit 200000000 --no_swap --oom_group -- /load children 3 private 16");
    exits(LOAD "--mem_limit 32000000 --no_swap --oom_group --save_usage_stat usage -- "
               "/load children 3 private 16 nap 60000",
          137, "");
    cr_assert_geq(usage_of("memory"), 31e6);
}

Test(libsandbox, processors_are_limited)
{
    const char *cpu = succeeds(
        "printf %s $(sed -n 's/^Cpus_allowed_list:\\t\\([0-9]*\\).*/\\1/p' /proc/self/status)");
    assert_contains(succeeds(inside(fmt("--cpuset %s", cpu), "cat /proc/self/status")),
                    fmt("Cpus_allowed_list:\t%s\n", cpu));
    const char *milliseconds =
        succeeds("start=$(date +%s%3N); " LOAD "--cpu_max '10000 50000' -- /load burn 150\n"
                 "echo $(($(date +%s%3N) - start))");
    cr_assert_geq(strtod(milliseconds, NULL), 350);
    succeeds(LOAD "--cpu_max 'max 100000' -- /load");
}

Test(libsandbox, a_write_past_a_size_fails_and_the_command_goes_on)
{
    const char *write = "head -c 100000 /dev/zero 2>&1 >/tmp/a; echo $?";
    prints(inside("--tmp_size 200000 --fsize_max 200000", write), "0\n");
    assert_contains(succeeds(inside("--tmp_size 65536", write)), "No space left on device\n1\n");
    assert_contains(succeeds(inside("--fsize_max 65536", write)), "File too large\n1\n");
}

static const char *stopped(const char *options, const char *trap)
{
    return fmt("rm -f ready stop; mkfifo stop; %s &" UNTIL_READY
               ": >stop; sleep 0.05; kill -0 $! && echo alive\n"
               "echo >stop; wait $! || echo $?",
               inside(fmt("--mount_dir . /d --stop_fifo stop %s", options),
                      fmt("trap \"%s\" TERM; >/d/ready; while :; do sleep 0.01; done", trap)));
}

Test(libsandbox, a_byte_on_the_stop_fifo_but_not_its_end_stops_the_command)
{
    prints(stopped("", "exit 5"), "alive\n5\n");
    prints(stopped("--stop_grace 0.1", ""), "alive\n137\n");
}

Test(libsandbox, no_new_net_shares_the_hosts_network)
{
    const char *which = "readlink /proc/self/ns/net";
    prints(inside("--no_new_net", which), succeeds(which));
    cr_assert_str_neq(succeeds(inside("", which)), succeeds(which));
}

Test(libsandbox_network, a_listener_inside_is_handed_to_the_hosts_socket)
{
    assert_contains(
        succeeds(online("printf 'GET / HTTP/1.1\\r\\n\\r\\n' | " SANDBOX
                        "--add_elf_file \"$PROGRAMS/talk\" /talk "
                        "--pass_listener 127.0.0.5:80=../outside/taker -- /talk 127.0.0.5 80")),
        "\r\n\r\n127.0.0.5\n");
    assert_contains(served(), "(listener)");
}

Test(libsandbox, help_that_cannot_be_written_says_why)
{
    assert_contains(succeeds("sbx libsandbox --help"), "--add_file");
    exits("sbx libsandbox --help >/dev/full", 1, "cannot write to standard output");
}
