/* Machines that lack something, each made by the test itself with tests/programs/machine.c: one
 * line still builds a project safely, nothing is weaker in silence, and doctor says why. */
#include "support/sandbox.h"

#include "base/landlock.h"
#include "base/text.h"

#include <string.h>

SUITE(machines);

#define ON(kind) "\"$PROGRAMS/machine\" " kind

/* The build itself tries what it must not be able to do, and leaves a file for each success. */
static void make_project(void)
{
    write_file("greet.c", "const char *greeting(void) { return \"built\"; }\n");
    write_file("main.c", "#include <stdio.h>\nconst char *greeting(void);\n"
                         "int main(void) { puts(greeting()); }\n");
    write_file("Makefile", "all: hello\n"
                           "\t-echo new >../outside/file && touch wrote\n"
                           "\t-cat ~/.ssh/key && touch read\n"
                           "\t-./endpoint connect `cat port` && touch connected\n"
                           "hello: main.o libgreet.a\n\t$(CC) -o $@ $^\n"
                           "libgreet.a: greet.o\n\t$(AR) rc $@ $^\n");
    write_file("../outside/file", "old\n");
    write_file("../home/.ssh/key", "not a real key\n");
    bring_program("endpoint");
    succeeds("mkdir .git; cp \"$(command -v sbx)\" \"$T\"");
}

/* Runs make behind `prefix`, with a server on the host's loopback. */
static struct result build(const char *prefix)
{
    return sh(fmt("rm -f hello *.o *.a wrote read connected; echo old >../outside/file\n"
                  "./endpoint listen 0 sh -c 'echo $ENDPOINT >port; exec \"$@\"' - %s make",
                  prefix));
}

static void assert_built_safely(struct result result)
{
    cr_assert_eq(result.status, 0, "%s\n%s", result.script, result.err);
    prints("./hello; cat ../outside/file; ls wrote read connected 2>/dev/null || true",
           "built\nold\n");
}

static json_t *doctor_on(const char *machine)
{
    return parse_json(sh(fmt("%s \"$T/sbx\" doctor --json", machine)).out);
}

/* `machine` goes before a command. Doctor must blame `check`, in words that hold `cause`. */
static void serves(const char *machine, const char *check, const char *cause, const char *fix)
{
    need_landlock();
    make_project();
    assert_built_safely(build(fmt("%s \"$T/sbx\" -p ci --report report --", machine)));
    cr_assert_str_eq(field(parse_json(read_file("report")), "backend"), "landlock");

    json_t *doctor = doctor_on(machine);
    cr_assert_str_eq(field(doctor, fmt("checks.%s.status", check)), "missing");
    assert_contains(field(doctor, fmt("checks.%s.detail", check)), cause);
    assert_contains(field(doctor, fmt("checks.%s.fix", check)), fix);
    cr_assert_str_eq(field(doctor, "backend"), "landlock");
    assert_contains(field(doctor, "unenforced"), "private_pids");

    /* Without the preset: a refusal with the same cause, whose advice works as it stands. */
    struct result refusal = build(fmt("%s \"$T/sbx\" --", machine));
    cr_assert_eq(refusal.status, 125, "%s", refusal.err);
    is_false("test -e main.o");
    assert_contains(refusal.err, cause);
    assert_contains(refusal.err, fix);
    assert_contains(refusal.err, "pass -p ci, or --waive");
    const char *flags = strstr(refusal.err, "--waive");
    succeeds(fmt("%s \"$T/sbx\" %.*s -- true", machine, (int)strcspn(flags, ";"), flags));
}

Test(machines, the_build_does_all_three_harms_without_a_sandbox)
{
    make_project();
    cr_assert_eq(build("").status, 0);
    prints("cat ../outside/file; ls wrote read connected", "new\nconnected\nread\nwrote\n");
}

Test(machines, a_plain_machine_needs_no_waiver)
{
    need_namespaces();
    make_project();
    assert_built_safely(build("sbx -p ci --report report --"));
    cr_assert_str_eq(field(parse_json(read_file("report")), "waived"), "[]");
    assert_built_safely(build("sbx --"));

    json_t *doctor = doctor_on("");
    cr_assert_str_eq(field(doctor, "backend"), "native");
    cr_assert_str_eq(field(doctor, "unenforced"), "[]");
    cr_assert_str_eq(field(doctor, "checks.new_proc.status"), "ok");
    cr_assert_str_eq(field(doctor, "checks.home_overlay.status"), "ok");
    cr_assert_str_eq(field(doctor, "checks.id_mapped_mounts.status"),
                     is_root() ? "ok" : "not tried");
    assert_contains(succeeds("sbx doctor"), "native back end enforces all");
}

Test(machines, namespaces_refused_by_a_filter_as_in_docker)
{
    serves(ON("docker"), "user_namespaces", "a seccomp filter", "seccomp=unconfined");
}

Test(machines, docker_as_root_in_another_users_checkout)
{
    need_root();
    succeeds("chown 4242:4242 .");
    serves(ON("docker"), "user_namespaces", "a seccomp filter", "seccomp=unconfined");
}

Test(machines, proc_partly_masked)
{
    need_namespaces();
    serves(ON("masked"), "new_proc", "masked, as at /proc/version", "systempaths=unconfined");
}

Test(machines, user_namespaces_without_rights)
{
    need_namespaces();
    serves(ON("powerless"), "namespace_rights", "no rights", "seccomp=unconfined");
}

Test(machines, user_namespaces_without_rights_where_apparmor_restricts_them)
{
    need_namespaces();
    serves(ON("ubuntu"), "namespace_rights", "AppArmor", "apparmor_parser -r");
}

/* The outer sandbox allows all three harms, so it is the inner one that stops them. */
Test(machines, inside_another_sbx)
{
    const char *outer = "sbx -w \"$T\" -w ~/.ssh --network host --waive host_sockets --";
    need_namespaces();
    make_project();
    cr_assert_eq(build(outer).status, 0);
    succeeds("ls wrote read connected; rmdir .git");
    serves(outer, "user_namespaces", "inside another sbx", "--nested yes");
}

Test(machines, the_fix_for_an_sbx_inside_another_works)
{
    need_namespaces();
    succeeds("cp \"$(command -v sbx)\" .; sbx --nested yes -- ./sbx --backend native -- true");
}

/* The guest's no_namespaces pass turns them off. */
Test(machines, user_namespaces_turned_off)
{
    const char *off = sh("cd /proc/sys; grep -lx 0 user/max_user_namespaces "
                         "$([ $UID = 0 ] || echo kernel/unprivileged_userns_clone) | tr / . | "
                         "tail -1 | tr -d '\\n'")
                          .out;
    if (!*off)
        skip("user namespaces are not turned off here; make check-guest does that");
    serves("", "user_namespaces", fmt("turned off: %s", off), fmt("sysctl -w %s=", off));
}

Test(machines, with_neither_namespaces_nor_landlock_nothing_runs)
{
    const char *machine = ON("docker ") ON("no-landlock");
    make_project();
    refused(fmt("%s sbx -p ci -- touch ran", machine), "sbx doctor");
    is_false("test -e ran");
    cr_assert_eq(sh(fmt("%s sbx doctor", machine)).status, 1);
    json_t *doctor = doctor_on(machine);
    cr_assert_str_eq(field(doctor, "backend"), "null");
    assert_contains(field(doctor, "checks.landlock.fix"), "landlock_*");
    exits(fmt("%s sbx --backend none -- true", machine), 0, "isolated");
}

Test(machines, the_ci_preset_waives_no_line_of_the_users_own)
{
    need_landlock();
    write_file("file", "old\n");
    const char *lines[] = {"--hide file", "--protect file", "--hostname own", "--network loopback"};
    for (size_t i = 0; i < COUNT(lines); i++) {
        struct result result = sh(fmt(ON("docker") " sbx -p ci %s -- true", lines[i]));
        cr_assert_eq(result.status, 125, "%s", lines[i]);
        assert_lacks(result.err, "-p ci");
        succeeds(fmt(ON("docker") " sbx -p ci %s --waive %.*s -- true", lines[i],
                     (int)strcspn(lines[i] + 2, " "), lines[i] + 2));
    }
}

Test(machines, doctor_tries_ptrace)
{
    json_t *doctor =
        parse_json(sh("ASAN_OPTIONS=detect_leaks=0 " ON("no-ptrace") " sbx doctor --json").out);
    cr_assert_str_eq(field(doctor, "checks.ptrace.status"), "missing");
    if (sh("grep -x '[23]' /proc/sys/kernel/yama/ptrace_scope").status != 0)
        cr_assert_str_eq(field(parse_json(sh("sbx doctor --json").out), "checks.ptrace.status"),
                         "ok");
}

Test(machines, doctor_says_why_home_cannot_be_overlaid)
{
    need_namespaces();
    json_t *doctor = parse_json(succeeds("mkdir ~/disk; unshare -Urm sh -c "
                                         "'mount -t tmpfs none ~/disk && sbx doctor --json'"));
    cr_assert_str_eq(field(doctor, "checks.home_overlay.status"), "missing");
    assert_contains(field(doctor, "checks.home_overlay.fix"), "findmnt");
}

Test(machines, doctor_refuses_what_it_does_not_take)
{
    refused("sbx doctor json", "--json");
    refused("sbx doctor --memory 1G", "does not take");
}

static void need_bwrap(void)
{
    need_namespaces();
    need_program("bwrap");
}

#define BWRAP "sbx -q --backend bwrap --waive drop_root "

Test(machines, auto_turns_to_bwrap_where_only_sbx_is_refused_the_new_mount_calls)
{
    need_bwrap();
    make_project();
    assert_built_safely(build(ON("old-mounts") " sbx --waive drop_root --report report --"));
    cr_assert_str_eq(field(parse_json(read_file("report")), "backend"), "bwrap");
}

Test(machines, bwrap_refuses_a_scratch_home_that_it_would_have_to_bound)
{
    need_bwrap();
    refused(BWRAP "--home scratch --tmp-size 1M -- true", "home is read-only");
    denied(BWRAP "--home scratch --tmp-size 1M --waive home -c 'touch ~/new'");
}

Test(machines, the_bwrap_line_runs_when_pasted_into_a_shell)
{
    need_bwrap();
    make_project();
    succeeds("mkdir \"../it's \\$(odd)\"");
    const char *shells[] = {"sh", "bash"};
    for (size_t i = 0; i < COUNT(shells); i++) {
        succeeds("sbx explain --format bwrap -- make >../line");
        assert_built_safely(build(fmt("%s -c \"$(cat ../line)\"", shells[i])));
        /* As many generated files and filters as a policy can ask for, and awkward words. */
        prints(fmt("export KEPT='a \"b\" $c'; sbx explain --format bwrap --root system -p java "
                   "-p node -m 1G --cpuset $(taskset -cp $$ | sed 's/.*[ ,-]//') --env-keep KEPT "
                   "-w ../it* -c 'cat; echo \"$KEPT\"; uname -n; cd ../it*; touch made' >../line\n"
                   "! grep -F '\"b\"' ../line && echo input | %s ../line && rm ../it*/made",
                   shells[i]),
               "input\na \"b\" $c\nsandbox\n");
    }
}

Test(machines, a_bwrap_failure_is_125_and_never_the_commands_status)
{
    need_bwrap();
    const char *mocks[] = {"echo 'bwrap: out of order' >&2; exit 1", "exit 0", "kill -9 $$"};
    for (size_t i = 0; i < COUNT(mocks); i++) {
        write_file("../outside/bwrap", fmt("#!/bin/sh\n%s\n", mocks[i]));
        refused("chmod +x ../outside/bwrap; PATH=$OUTSIDE:$PATH " BWRAP "--report report -- true",
                i == 0 ? "out of order" : "sbx: ");
        cr_assert_str_eq(field(parse_json(read_file("report")), "verdict"), "error");
    }
    refused(ON("docker ") BWRAP "-- true", "seccomp filter");
    cr_assert_eq(sh(BWRAP "-c 'echo bwrap: not really >&2; exit 1'").status, 1);
}

/* With nested = yes, sockets are masked one by one on any kernel. */
Test(machines, a_host_socket_that_goes_away_before_bwrap_masks_it_costs_the_run_nothing)
{
    need_bwrap();
    write_file("../outside/bwrap",
               fmt("#!/bin/sh\n/bin/rm -f \"${0%%/*}/socket\"\nexec %.*s \"$@\"\n",
                   (int)strcspn(succeeds("command -v bwrap"), "\n"), succeeds("command -v bwrap")));
    const char *run = BWRAP "--nested yes --waive nested -c 'touch ~/new; echo $?' 2>/dev/null";
    prints(fmt("chmod +x ../outside/bwrap; PATH=$OUTSIDE:$PATH\n"
               "$PROGRAMS/endpoint listen $OUTSIDE/socket %s && [ ! -e $OUTSIDE/socket ]",
               run),
           succeeds(run));
}

Test(machines, a_bwrap_that_a_run_could_have_written_is_not_used)
{
    need_bwrap();
    write_file("bwrap", "#!/bin/sh\n: >\"${0%/*}/ran\"\n");
    succeeds("chmod +x bwrap; PATH=$PWD:$PATH " BWRAP "-- true; [ ! -e ran ]");
}

Test(machines, no_variables_value_is_in_bwraps_arguments)
{
    need_bwrap();
    succeeds("printf '#!/bin/sh\\n{ echo \"$@\"; /usr/bin/env; } >%s\\nexec %s \"$@\"\\n' "
             "$OUTSIDE/seen $(command -v bwrap) >../outside/bwrap; chmod +x ../outside/bwrap");
    write_file("own.ini", "[environment]\nenv = SET=second-value\n");
    prints("PATH=$OUTSIDE:$PATH KEPT=first-value " BWRAP "-p own.ini --env-keep KEPT "
           "-- printenv KEPT SET",
           "first-value\nsecond-value\n");
    assert_contains(read_file("../outside/seen"), "--unshare-user");
    assert_lacks(read_file("../outside/seen"), "-value");
}

Test(machines, the_command_gets_none_of_the_capabilities_of_bwraps_init)
{
    need_bwrap();
    const char *users[] = {"0:0", "4242"};
    for (size_t i = 0; i < COUNT(users); i++)
        prints(fmt(BWRAP "--user %s -- grep -c '^Cap...:.0*$' /proc/self/status", users[i]), "5\n");
}

Test(machines, bwrap_runs_no_code_of_an_images_in_init)
{
    need_bwrap();
    succeeds("mkdir -p ../image/etc; " BWRAP "--root ../image --program /bin/true -- /bin/true");
    /* The host's libraries came by descriptor, and the command has only its own and ls's. */
    prints(BWRAP "--root empty --program /bin/ls -- /bin/ls /proc/self/fd", "0\n1\n2\n3\n");
    refused("touch ../image/etc/ld.so.preload; " BWRAP "--root ../image -- true", "ld.so.preload");
}

Test(machines, bwraps_temporary_directories_count_together)
{
    need_bwrap();
    const char *fill =
        "-- sh -c 'for d in /tmp /var/tmp /dev/shm; do head -c 10M /dev/zero >$d/f; done; "
        "sleep $0'";
    const char *start = "--backend bwrap --waive drop_root --accounting watchdog";
    json_t *report = report_of(fmt("%s --tmp-size 20M %s 30", start, fill));
    cr_assert_str_eq(field(report, "limits_hit"), "[\"tmp_size\"]");
    cr_assert_str_eq(field(report_of(fmt("%s -m 20M %s 30", start, fill)), "verdict"), "memory");
    report = report_of(fmt("%s -m 64M --tmp-size 64M %s 0.1", start, fill));
    cr_assert_str_eq(field(report, "verdict"), "ok");
}

/* A read-only mount alone would leave it open. */
Test(machines, a_host_fifo_takes_no_writes_on_any_back_end)
{
    need_bwrap();
    if (landlock_abi_version() < 2)
        skip("needs Landlock ABI 2");
    succeeds("mkfifo -m 666 ../outside/fifo");
    const char *backends[] = {"native", "bwrap", "landlock"};
    for (size_t i = 0; i < COUNT(backends); i++) {
        const char *start = fmt("exec 3<>../outside/fifo; sbx -p ci --backend %s", backends[i]);
        denied(fmt("%s -c 'echo new >../outside/fifo'", start));
        prints(fmt("%s -w ../outside/fifo -c 'echo new >../outside/fifo' && head -1 <&3", start),
               "new\n");
    }
}

Test(machines, a_socket_made_inside_works_on_every_back_end)
{
    need_bwrap();
    bring_program("endpoint");
    const char *backends[] = {"native", "bwrap", "landlock"};
    for (size_t i = 0; i < COUNT(backends) - (landlock_abi_version() < 9); i++)
        succeeds(fmt("sbx -p ci --backend %s -- ./endpoint listen ./%zu ./endpoint connect ./%zu",
                     backends[i], i, i));
}

Test(machines, landlock_leaves_no_process_and_no_temporary_directory)
{
    need_landlock();
    succeeds("sbx -p ci --backend landlock -c 'echo $TMPDIR >tmp; touch $TMPDIR/file; "
             "setsid sleep 60 & echo $! >pid'");
    succeeds("[ -s tmp ] && [ ! -e $(cat tmp) ] && ! kill -0 $(cat pid)");
}

Test(machines, landlock_keeps_outside_processes_out_of_reach)
{
    if (landlock_abi_version() < 6)
        skip("needs Landlock ABI 6");
    const char *attempts[] = {"kill -0 $$", "cat /proc/$$/environ"};
    for (size_t i = 0; i < COUNT(attempts); i++) {
        denied(fmt("sbx -p ci --backend landlock -c \"%s\"", attempts[i]));
        succeeds(fmt("bash -c \"%s\"", attempts[i]));
    }
}
