/* What one job of a batch can see of another, and that a batch changes no verdict. */
#include "behaviour/batch.h"

#include "support/submissions.h"

#include <sys/xattr.h>

SANDBOX_SUITE(batch_isolation);

#define TRACES                                                                                     \
    "trace /tmp/trace /var/tmp/trace /dev/shm/trace process shmget semget msgget shm_open "        \
    "mq_open unix listener counters "

/* The second job finds its own traces, which shows that the third would. From the second on,
 * jobs start from the same root template. */
static void leaves_no_trace(const char *network, const char *traces)
{
    bring_program("traces");
    json_t *reports = batch(fmt("-p judge --seccomp default --network %s", network),
                            "{`command`: [`./traces`, `find`]}\n"
                            "{`command`: [`./traces`, `leave`, `find`]}\n"
                            "{`command`: [`./traces`, `find`]}\n"
                            "{`command`: [`./traces`, `strand`, `find`]}\n"
                            "{`command`: [`./traces`, `find`]}\n",
                            0);
    same(column(reports, "stderr"), "    ");
    same(column(reports, "verdict"), "ok ok ok ok ok");
    same(column(reports, "stdout"), fmt(" %s  unix  ", traces));
}

Test(batch_isolation, with_no_network_a_job_finds_no_trace_of_the_one_before)
{
    leaves_no_trace("none", TRACES);
}

Test(batch_isolation, with_a_loopback_a_job_finds_no_trace_of_the_one_before)
{
    leaves_no_trace("loopback", TRACES "connection ");
}

#define SURVEY                                                                                     \
    "{`command`: `ls -lAn --time-style=+ / /dev /etc; id; touch /new /etc/hosts /usr/new`"

/* The first job has a root of its own, the second makes the template, and the third copies that. */
Test(batch_isolation, a_root_that_is_made_once_shows_the_same_and_stays_read_only)
{
    json_t *reports = batch("-p judge", SURVEY "}\n" SURVEY "}\n" SURVEY "}\n", 0);
    for (int job = 0; job < 3; job++) {
        const char *said = field(reports, fmt("%d.stderr", job));
        write_file(fmt("%d.out", job), field(reports, fmt("%d.stdout", job)));
        write_file("said", said);
        prints("grep -c 'Read-only file system' said", "3\n");
        succeeds(fmt("grep -v ' proc$' %d.out >%d && grep -q urandom %d && diff 0 %d", job, job,
                     job, job));
    }
}

#define LIST "{`command`: `ls -d /one/* /two/*; cat /etc/hosts | tail -1; touch /tmp/x`"

Test(batch_isolation, a_job_with_other_mounts_gets_nothing_of_the_root_before_it)
{
    succeeds("mkdir a b && touch a/a b/b");
    json_t *reports =
        batch("-p judge",
              LIST ", `mount`: `a:/one`}\n" LIST ", `mount`: `a:/one`}\n" LIST
                   ", `mount`: `b:/one`}\n" LIST ", `mount`: `b:/two`}\n" LIST
                   ", `mount`: `b:/two`}\n" LIST ", `mount`: `b:/two`, `hostname`: `x`}\n",
              0);
    same(column(reports, "verdict"), "ok ok ok ok ok ok");
    same(column(reports, "stdout"),
         "/one/a\n127.0.0.1 sandbox\n /one/a\n127.0.0.1 sandbox\n /one/b\n127.0.0.1 sandbox\n "
         "/two/b\n127.0.0.1 sandbox\n /two/b\n127.0.0.1 sandbox\n /two/b\n127.0.0.1 x\n");
}

Test(batch_isolation, a_network_namespace_is_used_again_only_while_it_is_untouched)
{
    if (is_root() && sh("unshare -n true").status != 0)
        skip("root cannot make a network namespace here");
    bring_program("traces");
    json_t *reports = batch("-p judge --seccomp default",
                            "{`command`: [`./traces`, `network`]}\n"
                            "{`command`: [`./traces`, `network`], `network`: `loopback`}\n"
                            "{`command`: [`./traces`, `network`], `nested`: true}\n"
                            "{`command`: [`./traces`, `leave`, `network`]}\n"
                            "{`command`: [`./traces`, `network`]}\n",
                            0);
    const char *first = field(reports, "0.stdout");
    same(column(reports, "verdict"), "ok ok ok ok ok");
    cr_assert_str_neq(field(reports, "1.stdout"), first);
    cr_assert_str_neq(field(reports, "2.stdout"), first);
    same(field(reports, "3.stdout"), first);
    cr_assert_str_neq(field(reports, "4.stdout"), first);
}

Test(batch_isolation, among_jobs_with_no_network_another_gets_the_one_that_it_asks_for)
{
    bring_program("endpoint");
    write_jobs("template", "{`command`: [`./endpoint`, `connect`, PORT]}\n"
                           "{`command`: [`./endpoint`, `connect`, PORT], `network`: `host`}\n"
                           "{`command`: [`./endpoint`, `connect`, PORT], `network`: `loopback`}\n"
                           "{`command`: [`./endpoint`, `connect`, PORT], `network`: `loopback`,"
                           " `allow_port`: PORT}\n"
                           "{`command`: [`./endpoint`, `connect`, PORT]}\n");
    json_t *reports = reports_in(succeeds(
        "./endpoint listen 0 sh -c 'sed s/PORT/$ENDPOINT/g template | sbx batch -p judge'"));
    same(column(reports, "verdict"), "exit ok exit ok exit");
}

Test(batch_isolation, with_no_network_the_hosts_sockets_stay_out_of_reach)
{
    bring_program("endpoint");
#define CONNECT "{`command`: [`./endpoint`, `connect`, `../outside/socket`]"
    write_jobs("jobs", CONNECT "}\n" CONNECT ", `allow_socket`: `../outside/socket`}\n");
    json_t *reports =
        reports_in(succeeds("./endpoint listen \"$OUTSIDE/socket\" sbx batch --network none jobs"));
    same(column(reports, "verdict"), "exit ok");
}

/* The outer sbx refuses namespaces, as a container does. */
Test(batch_isolation, where_no_network_namespace_can_be_made_the_jobs_still_run)
{
    if (sh("sbx -p ci --backend landlock -- true").status != 0)
        skip("this kernel has no Landlock");
    write_jobs("jobs", "{`command`: `true`}\n{`command`: `exit 1`}\n{`command`: `true`}\n");
    json_t *reports = reports_in(succeeds("cp \"$(command -v sbx)\" . && cat jobs | sbx -- ./sbx "
                                          "batch -p ci -j2 --keep-order --network none | cat"));
    same(column(reports, "verdict"), "ok exit ok");
    same(column(reports, "backend"), "landlock landlock landlock");
}

Test(batch_isolation, a_job_has_the_ids_and_the_rights_that_a_single_run_has)
{
#define LOOK "id -u; id -G; stat -c %u:%g . /usr; grep ^Cap /proc/self/status; cat locked"
    succeeds("echo secret >locked; chmod 0 locked");
    json_t *reports =
        batch("--network none", "{`command`: `" LOOK "`}\n{`command`: `true`, `stdout`: `locked`}",
              is_root() ? 0 : 125);
    succeeds("chmod 600 locked; echo secret >locked; chmod 0 locked");
    same(field(reports, "0.stdout"), sh("sbx --network none -c '" LOOK "'").out);
    same(field(reports, "1.verdict"), is_root() ? "ok" : "error");
}

Test(batch_isolation, a_checked_in_policy_needs_trust_as_it_does_for_a_single_run)
{
    write_file("sbx.ini", "[filesystem]\nwrite = ../outside\n[network]\nnetwork = none\n");
    write_jobs("jobs", "{`command`: `touch ../outside/made`}\n");
    refused("sbx batch jobs", "is not trusted");
    succeeds("test ! -e ../outside/made && sbx trust && sbx batch jobs && rm ../outside/made");
}

/* This is what `systemd-run --user --scope -p Delegate=yes` gives. */
Test(batch_isolation, alone_in_a_delegated_group_a_batch_gives_each_job_a_cgroup)
{
    const char *group = succeeds(fmt("mktemp -d %s/batch.XXXXXX | tr -d '\\n'", need_cgroup()));
    if (is_root())
        cr_assert_eq(setxattr(group, "trusted.delegate", "1", 1, 0), 0);
    write_jobs("jobs", "{`command`: `true`}\n{`command`: `true`}\n{`command`: `true`}\n");
    json_t *reports = reports_in(succeeds(
        fmt("(echo $BASHPID >%s/cgroup.procs && exec sbx batch -p judge -j2 jobs) && rmdir %s",
            group, group)));
    same(column(reports, "enforced.memory"), "cgroup cgroup cgroup");
}

static const char *job_of(const struct submission *s)
{
    AUTO_ARENA struct arena arena = {0};
    strings words = text_split(&arena, s->command, " ");
    return fmt("{`command`: [`%s`], `policy`: %s, `cpu_time`: `%dms`, `timeout`: `%dms`, "
               "`memory`: `%dM`, `tmp_size`: `%dM`, `output_size`: `%dM`, `read`: `%s`, "
               "`stdin`: `%s`}\n",
               text_join(&arena, &words, "`, `"), s->add_on ? fmt("`%s`", s->add_on) : "null",
               s->cpu_ms, s->wall_ms, s->memory_mib, s->tmp_mib, s->output_mib, s->file, s->input);
}

/* The verdicts suite holds single runs to the same table. */
static void gives_the_tables_verdicts(enum language language)
{
    const struct submission *table = submissions_prepare(language);
    const char *lines = "";
    size_t count = 0;
    for (; table[count].name; count++)
        lines = fmt("%s%s", lines, job_of(&table[count]));
    json_t *reports = batch("-p judge -j2 --keep-order", lines, 0);
    cr_assert_eq(json_array_size(reports), count);
    for (size_t i = 0; i < count; i++) {
        const json_t *report = json_array_get(reports, i);
        const char *fault = submission_fault(&table[i], report, field(report, "stdout"));
        cr_expect_null(fault, "%s: %s\n%.1000s", table[i].name, fault, field(report, ""));
    }
}

Test(batch_isolation, submissions_in_c_get_the_verdicts_of_the_table)
{
    gives_the_tables_verdicts(LANGUAGE_C);
}

Test(batch_isolation, submissions_in_cpp_get_the_verdicts_of_the_table)
{
    gives_the_tables_verdicts(LANGUAGE_CPP);
}

Test(batch_isolation, submissions_in_python_get_the_verdicts_of_the_table)
{
    gives_the_tables_verdicts(LANGUAGE_PYTHON);
}

Test(batch_isolation, submissions_in_java_get_the_verdicts_of_the_table)
{
    gives_the_tables_verdicts(LANGUAGE_JAVA);
}

Test(batch_isolation, submissions_in_node_get_the_verdicts_of_the_table)
{
    gives_the_tables_verdicts(LANGUAGE_NODE);
}

Test(batch_isolation, a_job_cannot_write_a_later_jobs_policy)
{
    write_file("p.ini", "[limits]\ntimeout = 1m\n");
    succeeds("sleep 0.02"); /* a file's clock may lag by a tick */
    const char *later = "{`command`: `true`, `policy`: `./p.ini`}\n";
    same(column(batch("", fmt("{`command`: `true`}\n%s", later), 0), "verdict"), "ok ok");
    same(
        column(batch("", fmt("{`command`: `sleep 0.02; echo >p.ini`}\n%s", later), 125), "verdict"),
        "ok error");
}

Test(batch_isolation, a_job_cannot_reach_the_fifo_or_the_link_that_jobs_come_by)
{
    write_file("../job", "{\"command\": \"ln -sfn other link || test ! -w fifo\"}\n");
    write_file("../probe", "{\"command\": \"test -w fifo\"}\n");
    succeeds("mkfifo fifo; ln -s ../job link");
    assert_contains(succeeds("cat ../probe >fifo & sbx batch fifo"), "\"exit_code\": 1");
    assert_contains(succeeds("sbx batch ../probe"), "\"exit_code\": 0");
    prints("sbx batch link >/dev/null; readlink link", "../job\n");
    prints("sbx batch ../job >/dev/null; readlink link", "other\n");
}

Test(batch_isolation, waivers_are_announced_once)
{
    write_file("../jobs", "{\"command\": \"true\"}\n{\"command\": \"true\"}\n");
    prints("sbx batch --network host --deny-host example.org --waive deny_host ../jobs 2>&1 "
           ">/dev/null | grep -c waived",
           "1\n");
}
