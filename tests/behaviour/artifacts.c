/* --artifacts: what comes back in the report, and what does not. */
#include "support/sandbox.h"

#include <unistd.h>

SUITE(artifacts);
SANDBOX_SUITE(artifacts_inside);

/* The report of a script that starts in $SBX_ARTIFACTS. */
static json_t *leaving(const char *options, const char *script)
{
    write_file("script", script);
    json_t *report = report_of(fmt("--artifacts --stdout \"$T/out\" %s "
                                   "-- bash -ec \"cd \\$SBX_ARTIFACTS; $(cat script)\"",
                                   options));
    cr_assert(json_is_array(json_object_get(report, "artifacts")), "%s", field(report, ""));
    return report;
}

static const char *names(const json_t *report)
{
    const char *all = "";
    for (size_t i = 0; i < json_array_size(json_object_get(report, "artifacts")); i++)
        all = fmt("%s%s;", all, field(report, fmt("artifacts.%zu.name", i)));
    return all;
}

static void comes_back(const char *options)
{
    json_t *report = leaving(options, "test -z \"$(ls -A)\"; printf %s $PWD; printf hi >a.txt");
    cr_assert_str_eq(field(report, "verdict"), "ok");
    cr_assert_str_eq(field(report, "artifacts"),
                     "[{\"name\":\"a.txt\",\"mime\":\"text/plain\",\"base64\":\"aGk=\"}]");
    cr_assert_str_eq(field(report, "warnings"), "[]");
    cr_assert_neq(access(read_file("../out"), F_OK), 0, "the directory is left on the host");
}

static void fills_tmp(const char *options)
{
    const char *script = "head -c 700K /dev/zero >/tmp/a; head -c 700K /dev/zero >b";
    cr_assert_str_eq(field(leaving(fmt("%s --tmp-size 2M", options), script), "limits_hit"), "[]");
    cr_assert_str_eq(field(leaving(fmt("%s --tmp-size 1M", options), script), "limits_hit"),
                     "[\"tmp_size\"]");
}

Test(artifacts_inside, come_back_under_every_kind_of_root_and_count_towards_tmp_size)
{
    comes_back("");
    comes_back("-p judge --processes 8");
    comes_back("-p untrusted");
    comes_back("--readonly --write /tmp --env SBX_ARTIFACTS=/tmp");
    fills_tmp("");
}

Test(artifacts_inside, come_back_from_bubblewrap_and_count_towards_tmp_size)
{
    need_program("bwrap");
    comes_back("--backend bwrap --waive drop_root");
    fills_tmp("--backend bwrap --waive drop_root");
}

Test(artifacts, come_back_from_landlock)
{
    if (sh("sbx -p ci --backend landlock -- true").status != 0)
        skip("this kernel has no Landlock");
    comes_back("-p ci --backend landlock");
}

Test(artifacts, come_back_with_no_back_end_unless_the_directory_was_removed)
{
    comes_back("--backend none");
    assert_contains(field(leaving("--backend none", "rmdir $PWD; ln -s /etc $PWD"), "warnings"),
                    "the run removed $SBX_ARTIFACTS");
}

Test(artifacts, need_a_report_and_cost_nothing_unless_asked_for)
{
    runs_nothing("--artifacts", "--artifacts", "--report");
    json_t *report = report_of("--backend none -c 'test -z \"$SBX_ARTIFACTS\"'");
    cr_assert_str_eq(field(report, "verdict"), "ok");
    cr_assert_str_eq(field(report, "artifacts"), "(absent)");
}

Test(artifacts_inside, have_their_types_and_exact_bytes_whatever_the_verdict)
{
    static const char *const expected[][3] = {
        {"-a \"b\\ é", "text/plain", "w6k="},        {"blob", "application/octet-stream", "AP8="},
        {"empty.json", "application/json", ""},      {"figures/1.PNG", "image/png", "iVBORw=="},
        {"nul", "application/octet-stream", "YQA="}, {"table.html", "text/html", "PHA+"},
    };
    json_t *report = leaving("", "printf '<p>' >table.html; printf '\\0\\377' >blob; >empty.json\n"
                                 "mkdir figures none; printf '\\211PNG' >figures/1.PNG\n"
                                 "printf 'a\\0' >nul; printf é >'-a \"b\\ é'; kill -KILL $$");
    size_t count = sizeof expected / sizeof *expected;
    cr_assert_str_eq(field(report, "verdict"), "signal");
    cr_assert_eq(json_array_size(json_object_get(report, "artifacts")), count);
    for (size_t i = 0; i < count; i++) {
        cr_expect_str_eq(field(report, fmt("artifacts.%zu.name", i)), expected[i][0]);
        cr_expect_str_eq(field(report, fmt("artifacts.%zu.mime", i)), expected[i][1]);
        cr_expect_str_eq(field(report, fmt("artifacts.%zu.base64", i)), expected[i][2]);
    }
}

Test(artifacts_inside, what_is_not_a_plain_file_with_a_plain_name_is_left_out_and_named)
{
    static const char *const cases[][2] = {
        {"ln -s \"$OUTSIDE/secret\" a", "a was left out: it is a symbolic link"},
        {"ln -s \"$OUTSIDE\" a", "a was left out: it is a symbolic link"},
        {"mkfifo a", "a was left out: it is not a regular file"},
        {">a; ln a b", "a was left out: it is a hard link"},
        {"truncate -s 1T a", "a was left out: a report holds at most 16 MiB"},
        {">$'a\\e[2J\\n'", "a\\x1b[2J\\x0a was left out: its name is not printable"},
        {"mkdir $'\\xff'; >$'\\xff/a'", "\\xff was left out: its name is not printable"},
        {"mkdir -p $(seq -s/ 500); >$(seq -s/ 500)/a", "1/2/3/4/5/6/7/8/9 was left out"},
    };
    write_file("../outside/secret", "secret");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        json_t *report =
            leaving("--env OUTSIDE --hide ../outside/secret", fmt("%s; >plain", cases[i][0]));
        cr_expect_str_eq(names(report), "plain;", "%s", cases[i][0]);
        assert_contains(field(report, "warnings.0"), cases[i][1]);
    }
}

Test(artifacts_inside, one_that_its_owner_cannot_read_comes_back_only_for_root)
{
    json_t *report = leaving("", ">a; chmod 0 a");
    cr_assert_str_eq(names(report), is_root() ? "a;" : "");
    assert_contains(field(report, "warnings"), is_root() ? "[]" : "a was left out: Permission");
}

Test(artifacts_inside, sixteen_mebibytes_fit_and_no_byte_more)
{
    json_t *report = parse_json(
        succeeds("sbx --artifacts --report ../big -c 'cd $SBX_ARTIFACTS; truncate -s 16777215 a;"
                 " echo 1 >b; echo >c' && tr -s A <../big # the zeros are slow to parse"));
    cr_assert_str_eq(names(report), "a;c;");
    assert_contains(field(report, "warnings"), "b was left out");
}

Test(artifacts_inside, very_many_give_a_bounded_report_that_says_so)
{
    json_t *report = leaving("", "touch {100..399}");
    cr_assert_str_eq(field(report, "artifacts.255.name"), "355");
    cr_assert_str_eq(field(report, "artifacts.256"), "(absent)");
    assert_contains(field(report, "warnings.0"), "356 was left out: a report holds at most 256");
    assert_contains(field(report, "warnings.10"), "besides those: 34");
    report = leaving("", "touch {1..5000}");
    assert_contains(field(report, "warnings.11"), "only 4096 of the entries");
}

Test(artifacts_inside, each_job_of_a_batch_has_its_own)
{
    write_file("jobs", "{\"command\": \"echo 1 >$SBX_ARTIFACTS/a\", \"artifacts\": true}\n"
                       "{\"command\": \"echo 2 >$SBX_ARTIFACTS/b\", \"artifacts\": true}\n"
                       "{\"command\": \"test -z $SBX_ARTIFACTS\"}\n");
    succeeds("sbx batch -j1 jobs >reports");
    cr_assert_str_eq(names(parse_json(succeeds("sed -n 1p reports"))), "a;");
    cr_assert_str_eq(names(parse_json(succeeds("sed -n 2p reports"))), "b;");
    json_t *last = parse_json(succeeds("sed -n 3p reports"));
    cr_assert_str_eq(field(last, "verdict"), "ok");
    cr_assert_str_eq(field(last, "artifacts"), "(absent)");
}
