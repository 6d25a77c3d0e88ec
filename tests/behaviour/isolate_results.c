/* sbx isolate gives ordinary programs the results that isolate gives them. */
#include "behaviour/isolate.h"

ISOLATE_SUITE(isolate_results);

#define SHARED "-d /d=\"$PWD/d\""
#define EXITED(code) "exitcode:" #code " status:RE message:Exited with error status " #code " "

Test(isolate_results, a_child_that_passes_fsize_does_not_decide_the_result)
{
    /* With -t, init traces every process and so sees the child's SIGXFSZ. */
    const char *limits[] = {"-p -f 1", "-p -f 1 -t 10"};
    for (size_t i = 0; i < COUNT(limits); i++) {
        const char *shell = fmt("%s --run -- /bin/sh -c", limits[i]);
        ends(fmt("%s 'head -c 5000 /dev/zero >f; echo after $?' >out", shell), 0, "exitcode:0 ");
        holds("out", "after 153\n");
        ends(fmt("%s 'yes; sleep 0.7' >out", shell), 0, "exitcode:0 ");
        ends(fmt("%s 'trap \"\" XFSZ; yes; exit 7' >out", shell), 1, EXITED(7));
        ends(fmt("%s 'exec yes >f'", shell), 1,
             "exitsig:25 status:SG message:Caught fatal signal 25 ");
    }
}

Test(isolate_results, passing_cg_mem_kills_the_largest_process_and_the_others_go_on)
{
    const char *limits[] = {"-p --cg-mem 32000", "-p --cg-mem 32000 -t 20"};
    for (size_t i = 0; i < COUNT(limits); i++) {
        const char *shell = fmt("%s --run -- /bin/sh -c", limits[i]);
        ends(fmt("%s './load private 8; echo $?' >out", shell), 0, "exitcode:0 ");
        holds("out", "0\n");
        ends(fmt("%s 'for i in 1 2; do ./load private 64 nap 60000; echo $?; done' >out", shell), 0,
             "cg-oom-killed:1 exitcode:0 ");
        holds("out", "137\n137\n");
        ends(fmt("%s 'exec ./load private 64 nap 60000'", shell), 1,
             "cg-oom-killed:1 exitsig:9 status:SG message:Caught fatal signal 9 ");
    }
}

Test(isolate_results, syscalls_4_keeps_a_box_from_seeing_the_locks_of_others)
{
    const char *probe = "flock -n -E 9 /d/file true";
    succeeds("mkdir d; touch d/file");
    exits(fmt("flock d/file isolate -p " SHARED " --run -- /usr/bin/%s", probe), 1,
          "Exited with error status 9");
    exits(fmt("flock d/file isolate -p --syscalls 4 " SHARED " --run -- /usr/bin/%s", probe), 1,
          "Function not implemented");
}

Test(isolate_results, locks_work_unless_syscalls_includes_4)
{
    need_program("gcc");
    write_file("locks.c",
               "#define _GNU_SOURCE\n#include <errno.h>\n#include <fcntl.h>\n#include <stdio.h>\n"
               "int main(void) {\n"
               "  int fd = open(\"own\", O_RDWR | O_CREAT, 0600), dir = open(\".\", O_RDONLY);\n"
               "  int commands[] = {F_SETLK, F_SETLKW, F_OFD_SETLK, F_OFD_SETLKW, F_GETLK};\n"
               "  for (int i = 0; i < 5; i++)\n"
               "    putchar(fcntl(fd, commands[i], &(struct flock){F_RDLCK}) && errno == EPERM ? "
               "'n' : 'y');\n"
               "  putchar(fcntl(fd, F_SETLEASE, F_WRLCK) && errno == EPERM ? 'n' : 'y');\n"
               "  putchar(fcntl(dir, F_NOTIFY, DN_RENAME) && errno == EPERM ? 'n' : 'y');\n"
               "}\n");
    succeeds("gcc -o \"$BOX/locks\" locks.c");
    prints("isolate -s --run ./locks", "yyyyyyy");
    prints("isolate -s --syscalls=27 --run ./locks", "yyyyyyy");
    prints("isolate -s --syscalls=4 --run ./locks", "nnnnynn");
    prints("isolate -s --syscalls=65535 --run ./locks", "nnnnynn");
}

Test(isolate_results, a_file_that_others_may_only_write_cannot_be_executed)
{
    const char *script = in_box(SHARED ":rw", "cat /bin/true >/d/output; /d/output");
    succeeds("mkdir d; touch d/output");
    const char *directory_modes[] = {"755", "777"};
    for (size_t i = 0; i < COUNT(directory_modes); i++) {
        exits(fmt("chmod %s d; chmod 722 d/output; %s", directory_modes[i], script), 1,
              "/d/output: Permission denied");
        succeeds(fmt("cmp d/output /bin/true; chmod 777 d/output; %s", script));
    }
    exits(fmt("chmod 755 d; chmod 622 d/output; %s",
              in_box(SHARED ":rw", "chmod +x /d/output; /d/output")),
          1, "/d/output: Permission denied");
}

Test(isolate_results, a_program_may_set_its_personality_and_lower_its_priority)
{
    need_program("setarch");
    prints(in_box("", "setarch -R nice -n 19 nice 2>&1"), "19\n");
}

Test(isolate_results, a_missing_program_is_reported_in_the_words_of_isolate)
{
    prints("isolate -s --run ./absent 2>&1 || echo $?",
           "execve(\"./absent\"): No such file or directory\n1\n");
}

#define LIMITED "isolate " LIMITS
#define LIMITS "-s -p --cg --cg-mem=128000 -d /etc:noexec -E PATH=/usr/bin:/bin --run -- "

/* Runs the command directly as CMS does, and from a script as Judge0 does. */
static void fits(const char *command, const char *output)
{
    prints(fmt(LIMITED "%s 2>&1", command), output);
    prints(fmt("echo '%s' >\"$BOX/run\"; " LIMITED "/bin/bash run 2>&1", command), output);
}

Test(isolate_results, java_collects_its_garbage_within_cg_mem)
{
    need_program("/usr/bin/javac");
    write_file("Main.java", "class Main { static byte[] kept, dropped;\n"
                            "  public static void main(String[] words) {\n"
                            "    kept = new byte[Integer.parseInt(words[0]) << 20];\n"
                            "    for (int i = 0; i < 3000; i++) dropped = new byte[200000];\n"
                            "    System.out.println(System.getenv(\"PATH\"));\n"
                            "    System.out.println(System.getProperty(\"java.home\")); } }\n");
    succeeds("/usr/bin/javac -J-XX:TieredStopAtLevel=1 -d \"$BOX\" Main.java");
    const char *output = fmt("/usr/bin:/bin\n%s", succeeds("java=$(realpath /usr/bin/java)\n"
                                                           "echo \"${java%/bin/java}\""));
    /* One array of more than half the limit needs a heap that is not capped below the limit. */
    fits("/usr/bin/java Main 70", output);
    prints(LIMITED "/bin/sh -c 'java -XX:+UseParallelGC Main 0' 2>&1", output);
    prints("echo -Xmx16m -XX:+UseG1GC >\"$BOX/options\"; " LIMITED
           "/usr/bin/java @options Main 0 2>&1",
           output);
    exits(LIMITED "/usr/bin/java -Xmx16m Main 70", 1, "OutOfMemoryError");
    exits("isolate -M meta " LIMITS "/usr/bin/java Main 200", 1, "");
    assert_contains(fate_in("meta"), "cg-oom-killed:1 ");
}

Test(isolate_results, node_collects_its_garbage_within_cg_mem)
{
    need_program("/usr/bin/node");
    write_file("main.js", "const kept = [];\n"
                          "for (let i = 0; i < 600; i++)\n"
                          "  kept[i % 50] = new Array(100000).fill(i);\n"
                          "console.log(Object.keys(process.env).filter(n => /NODE/.test(n)));\n");
    succeeds("cp main.js \"$BOX\"");
    fits("/usr/bin/node main.js", "[]\n");
}

Test(isolate_results, a_script_cannot_have_a_runtime_mounted_that_it_could_not_see)
{
    succeeds("mkdir -p d/bin; cp /bin/echo d/bin/java\n"
             "echo \"$PWD/d/bin/java ran; ls /dev/.runtimes\" >\"$BOX/run\"");
    assert_contains(succeeds("isolate -s -p --cg-mem=128000 -d \"$PWD/d\" --run /bin/sh run"),
                    "-XX:+UseSerialGC ran\n0\n");
    exits("isolate -s -p --cg-mem=128000 --run /bin/sh run", 1, "'/dev/.runtimes': No such file");
}

Test(isolate_results, libsandbox_accepts_four_command_lines_that_the_original_refuses)
{
    const char *starts[] = {"\"$T/root\" --cgroup .hidden", "\"$T/root\" --cgroup sub/group",
                            "\"$T/root\" --mem_limit 64000000", "/tmp"};
    for (size_t i = 0; i < COUNT(starts); i++)
        prints(fmt("sbx libsandbox %s --add_elf_file /bin/echo /echo -- /echo ran 2>&1", starts[i]),
               "ran\n");
    exits("sbx libsandbox /usr -- /bin/true", 1, "/usr is a system directory");
}
