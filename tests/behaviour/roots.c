/* The `root` key, and `program`, which puts one executable into an empty root. */
#include "support/sandbox.h"

SANDBOX_SUITE(roots);

/* Builds outside/bin/hello, which needs libouter, which needs libinner, each found by $ORIGIN. */
static void build_hello(void)
{
    write_file("inner.c", "int inner(void) { return 42; }\n");
    write_file("outer.c", "int inner(void);\nint outer(void) { return inner(); }\n");
    write_file("hello.c",
               "#include <stdio.h>\n#include <unistd.h>\nint outer(void);\n"
               "int main(void) { printf(\"%d %d\\n\", outer(), access(\"/bin/sh\", 0)); }\n");
    succeeds("mkdir $OUTSIDE/{bin,lib}; L=$OUTSIDE/lib\n"
             "cc -shared -fPIC -o $L/libinner.so inner.c\n"
             "cc -shared -fPIC -o $L/libouter.so outer.c -L$L -linner -Wl,-rpath,'$ORIGIN'\n"
             "cc -o $OUTSIDE/bin/hello hello.c -L$L -louter -Wl,-rpath,'$ORIGIN/../lib'");
}

Test(roots, host_shows_everything_and_system_only_programs)
{
    write_file("../outside/f", "text\n");
    prints("sbx --root host -- cat $OUTSIDE/f", "text\n");
    denied_with("sbx --root system -- cat $OUTSIDE/f", NO_SUCH_FILE);
    is_false("sbx --root system -c 'test -e /etc/shadow || test -e /var/lib'");
    prints("sbx --root system -r $OUTSIDE -- cat $OUTSIDE/f", "text\n");
}

Test(roots, system_can_compile_and_resolve_names)
{
    write_file("a.c", "int main(void) { return 7; }\n");
    exits("sbx --root system -c 'whoami && getent hosts localhost && cc a.c && ./a.out'", 7, "");
}

Test(roots, the_top_directory_is_read_only_whatever_the_root)
{
    denied("sbx --root system -- mkdir /new");
    succeeds("sbx --root system -- mkdir /tmp/new");
}

Test(roots, empty_has_no_programs_until_they_are_named)
{
    exits("sbx --root empty -- /bin/echo hello", 127, "echo");
    prints("sbx --root empty --program /bin/echo -- /bin/echo hello", "hello\n");
}

Test(roots, program_brings_its_interpreter_and_libraries_and_no_more)
{
    build_hello();
    prints("sbx --root empty --program $OUTSIDE/bin/hello -- $OUTSIDE/bin/hello", "42 -1\n");
    prints("sbx -- $OUTSIDE/bin/hello", "42 0\n");
}

Test(roots, program_executes_nothing_on_the_host)
{
    need_program("strace");
    if (sh("strace -o /dev/null true").status != 0)
        skip("ptrace is not allowed here");
    build_hello();
    prints("ASAN_OPTIONS=detect_leaks=0 strace -f -e trace=execve,execveat -o $T/trace"
           " sbx --root empty --program $OUTSIDE/bin/hello -- $OUTSIDE/bin/hello",
           "42 -1\n");
    prints("grep -c 'execve[at]*(' $T/trace", "2\n"); /* sbx, and hello inside */
}

Test(roots, program_brings_a_scripts_interpreter)
{
    write_file("script", "#!/bin/sh\necho hello\n");
    prints("chmod +x script; sbx --root empty --program script -- ./script", "hello\n");
}

Test(roots, a_missing_library_is_named)
{
    build_hello();
    succeeds("rm $OUTSIDE/lib/libinner.so");
    runs_nothing("--root empty --program $OUTSIDE/bin/hello", "libinner.so", "");
}

Test(roots, a_cut_off_executable_is_refused)
{
    for (int size = 5; size < 1000; size *= 3) {
        succeeds(fmt("head -c %d /bin/true >cut; chmod +x cut", size));
        runs_nothing("--root empty --program cut", "cut", "");
    }
}

Test(roots, a_directory_serves_as_the_root_and_stays_unchanged)
{
    succeeds("R=$OUTSIDE/root; mkdir $R; echo guest >$R/marker\n"
             "cp -L --parents /bin/sh /bin/cat $(ldd /bin/sh /bin/cat | grep -o '/[^ ]* ' | sort "
             "-u) $R");
    const char *before = succeeds("find $OUTSIDE | sort");
    prints("sbx --root $OUTSIDE/root -c 'cat /marker >copy && echo >/dev/null && cat copy'",
           "guest\n");
    denied("sbx --root $OUTSIDE/root -c 'echo x >/marker'");
    is_false("sbx --root $OUTSIDE/root -c 'test -e /usr/bin/env'");
    prints("find $OUTSIDE | sort", before);
    runs_nothing("--root $OUTSIDE/nowhere", "nowhere", "");
}

/* As with systemd-resolved, where neither link leads to the place that the other does. */
Test(roots, the_hosts_resolver_is_where_a_roots_own_link_leads_even_if_the_hosts_is_a_link_too)
{
    const char *host = fmt("%s sh -c 'mount --bind $OUTSIDE/etc /etc &&"
                           " exec setpriv --inh-caps=-all --ambient-caps=-all \"$@\"' sh",
                           is_root() ? "unshare -mn" : "unshare -Ucmn --keep-caps");
    succeeds("cd $OUTSIDE; mkdir -p etc root/etc; echo host >stub; ln -s $PWD/stub "
             "etc/resolv.conf\n"
             "cp -L --parents /bin/cat $(ldd /bin/cat | grep -o '/[^ ]* ') root\n"
             "cp /etc/ld.so.cache etc; cp -r root bare; ln -s ../run/dns/resolv.conf root/etc");
    if (sh(fmt("%s true", host)).status != 0)
        skip("nothing can be mounted on /etc here");
    const char *run = fmt("%s sbx -C / --root", host);
    const char *const roots[] = {"$OUTSIDE/root", "$OUTSIDE/bare", "system"};
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        prints(fmt("%s %s --network host -- cat /etc/resolv.conf", run, roots[i]), "host\n");
        denied_with(fmt("%s %s --network none -- cat /etc/resolv.conf", run, roots[i]),
                    NO_SUCH_FILE);
    }
    denied_with(fmt("%s empty --program /bin/cat --network host -- /bin/cat /etc/resolv.conf", run),
                NO_SUCH_FILE);
    denied_with(
        fmt("rm $OUTSIDE/stub; %s $OUTSIDE/root --network host -- cat /etc/resolv.conf", run),
        NO_SUCH_FILE);
}

Test(roots, a_granted_path_that_is_a_link_works_by_both_names)
{
    write_file("../outside/store/pkg/f", "text\n");
    prints("ln -s store/pkg $OUTSIDE/current;"
           " sbx --root system -r $OUTSIDE/current -- cat $OUTSIDE/{current,store/pkg}/f",
           "text\ntext\n");
}
