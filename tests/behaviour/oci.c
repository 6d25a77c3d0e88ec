/* Seccomp profiles in the JSON form of OCI and Docker. */
#include "support/sandbox.h"

#include "base/arena.h"
#include "base/text.h"

SANDBOX_SUITE(oci);

/* Apostrophes stand for double quotes. */
static void write_profile(const char *text)
{
    write_file("profile.in", text);
    succeeds("tr \\' \\\" <profile.in >profile.json");
}

static void write_rule(const char *rule)
{
    write_profile(fmt("{'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [{%s}]}", rule));
}

static void answers(const char *options, const char *call, const char *expected)
{
    prints(fmt("cp -n $PROGRAMS/try_call . 2>/dev/null; : %s\n"
               "sbx --seccomp ./profile.json %s -- ./try_call %s",
               succeeds("tr -cd '[:alnum:] _' <profile.json"), options, call),
           fmt("%s\n", expected));
}

#define REFUSE "'names': ['getpriority'], 'action': 'SCMP_ACT_ERRNO'"

Test(oci, a_rule_returns_its_errno_or_kills)
{
    write_rule(REFUSE);
    answers("", "getpriority", "EPERM");
    answers("", "getppid", "ok");
    answers("--allow-syscall getpriority", "getpriority", "ok");
    write_rule(REFUSE ", 'errnoRet': 13, 'errno': 'EACCES', 'args': null, 'comment': ''");
    answers("", "getpriority", "EACCES");
    write_rule("'name': 'getpriority', 'action': 'SCMP_ACT_KILL_PROCESS'");
    cr_assert_eq(sh("sbx --seccomp ./profile.json -- ./try_call getpriority").status, 128 + 31);
}

/* try_call passes 0 for every argument of getpriority. */
Test(oci, every_operator_decides_on_an_argument)
{
    const char *cases[][3] = {
        {"EQ", "0", "1"},  {"NE", "1", "0"},          {"LT", "1", "0"},
        {"GE", "0", "1"},  {"EQ", "0", "4294967296"}, {"MASKED_EQ", "6", "6, 'valueTwo': 2"},
        {"GT", NULL, "0"}, {"LE", "0", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (size_t side = 1; side <= 2; side++) {
            if (!cases[i][side])
                continue;
            write_rule(fmt(REFUSE ", 'args': [{'index': 1, 'op': 'SCMP_CMP_%s', 'value': %s}]",
                           cases[i][0], cases[i][side]));
            answers("", "getpriority", side == 1 ? "EPERM" : "ok");
        }
}

Test(oci, conditions_all_hold_unless_they_are_on_one_argument)
{
    for (int index = 0; index <= 1; index++) {
        write_rule(fmt(REFUSE ", 'args': [{'index': 0, 'op': 'SCMP_CMP_EQ', 'value': 0},"
                              "{'index': %d, 'op': 'SCMP_CMP_EQ', 'value': 5}]",
                       index));
        answers("", "getpriority", index == 0 ? "EPERM" : "ok");
    }
}

Test(oci, includes_and_excludes_go_by_architecture_kernel_and_capability)
{
    const char *scopes[][2] = {
        {"'arches': ['amd64', 'arm64', 'riscv64']", "'arches': ['s390x']"},
        {"'minKernel': '4.8'", "'minKernel': '100.0'"},
        {"'caps': ['CAP_NET_BIND_SERVICE']", "'caps': ['CAP_SYS_ADMIN']"},
    };
    const char *options = "--capabilities net_bind_service";
    for (size_t i = 0; i < COUNT(scopes); i++)
        for (size_t fails = 0; fails <= 1; fails++) {
            write_rule(fmt(REFUSE ", 'includes': {%s}, 'excludes': {}", scopes[i][fails]));
            answers(options, "getpriority", fails ? "ok" : "EPERM");
            write_rule(fmt(REFUSE ", 'excludes': {%s}", scopes[i][fails]));
            answers(options, "getpriority", fails ? "EPERM" : "ok");
        }
}

Test(oci, an_allow_list_refuses_the_rest_and_gives_newer_calls_enosys)
{
    const char *names = succeeds("echo '#include <sys/syscall.h>' | cc -E -dM - | sed -n "
                                 "'s/^#define SYS_\\([^ ]*\\) .*/\\1/p'"
                                 " | grep -vx getpriority | sed \"s/.*/'&',/\"");
    write_profile(fmt("{'defaultAction': 'SCMP_ACT_ERRNO', 'defaultErrnoRet': 13,"
                      " 'architectures': ['SCMP_ARCH_X86_64', 'SCMP_ARCH_X86'], 'syscalls':"
                      " [{'action': 'SCMP_ACT_ALLOW', 'names': [%s 'of_a_later_kernel']}]}",
                      names));
    answers("", "getppid", "ok");
    answers("", "getpriority", "EACCES");
    answers("", "future", "ENOSYS");
    answers("", "foreign", "ENOSYS");
}

Test(oci, a_byte_order_mark_and_crlf_change_nothing)
{
    write_profile("\xef\xbb\xbf{'defaultAction': 'SCMP_ACT_ALLOW',\r\n'syscalls': [{" REFUSE
                  "}]}\r\n");
    answers("", "getpriority", "EPERM");
}

Test(oci, a_misspelt_denial_is_refused_where_the_default_only_logs)
{
    write_profile("{'defaultAction': 'SCMP_ACT_LOG', 'syscalls': [{'names': ['getprioritee'], "
                  "'action': 'SCMP_ACT_ERRNO'}]}");
    runs_nothing("--seccomp ./profile.json", "profile.json", "would stay allowed");
}

Test(oci, a_profile_that_could_be_misread_runs_nothing)
{
    const char *cases[][2] = {
        {"'names': ['getprioritee'], 'action': 'SCMP_ACT_ERRNO'", "would stay allowed"},
        {"'names': ['read'], 'action': 'SCMP_ACT_NOTIFY'", "is not one of"},
        {"'names': 'read', 'action': 'SCMP_ACT_ERRNO'", "must be a list"},
        {REFUSE ", 'arg': []", "arg"},
        {REFUSE ", 'errnoRet': 5000", "errno"},
        {REFUSE ", 'errno': 'EACCES'", "errnoRet"},
        {REFUSE ", 'action': 'SCMP_ACT_ALLOW'", "duplicate"},
        {REFUSE ", 'args': [{'index': 6, 'op': 'SCMP_CMP_EQ', 'value': 0}]", "index"},
        {REFUSE ",", "not a JSON profile"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_rule(cases[i][0]);
        runs_nothing("--seccomp ./profile.json", "profile.json", cases[i][1]);
    }
}
