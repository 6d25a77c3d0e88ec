/* The examples of sbx-batch(1), read from the page. Its hosts are an sshd that the test starts on
 * the loopback, with keys and a configuration of its own. */
#include "behaviour/batch.h"

SANDBOX_SUITE(batch_spread);

/* The literal display that follows a subsection's heading. */
static const char *example(const char *heading)
{
    const char *text =
        succeeds(fmt("sed -n '/^.Ss %s$/,/^.Ed/p' \"$SOURCE/man/sbx-batch.1\" |"
                     "sed -e '1,/^.Bd/d' -e '$d' -e 's/\\\\&//g' -e 's/\\\\e/\\\\/g'",
                     heading));
    cr_assert_str_not_empty(text);
    return text;
}

static void make_jobs(void)
{
    succeeds("for n in $(seq 12); do echo '{\"id\": '$n', \"command\": \"printf '$n'\"}'; done "
             ">jobs.jsonl");
}

static void assert_each_job_once(const char *files)
{
    json_t *reports = reports_in(succeeds(fmt("sort -k2n %s", files)));
    same(column(reports, "stdout"), "1 2 3 4 5 6 7 8 9 10 11 12");
}

Test(batch_spread, the_manuals_file_of_jobs_runs)
{
    write_file("solution", "#!/bin/sh\nexec cat\n");
    write_file("tests/1.in", "one\n");
    succeeds(fmt("chmod +x solution\n%s", example("A file of jobs")));
    same(column(reports_in(read_file("reports.jsonl")), "verdict"), "ok ok");
    holds("out/1.txt", "one\n");
}

Test(batch_spread, the_manuals_co_process_runs)
{
    same(column(reports_in(succeeds(example("A co-process"))), "stdout"), "42\n");
}

/* Slurm is not run: the script gets the two variables that sbatch(1) says a task has. */
Test(batch_spread, the_manuals_job_array_covers_each_job_once)
{
    make_jobs();
    write_file("array.sh", example("A Slurm job array"));
    succeeds("for n in 0 1 2 3 0; do SLURM_ARRAY_TASK_ID=$n SLURM_CPUS_PER_TASK=2 sh array.sh ||"
             " exit; done");
    assert_each_job_once("reports-*.jsonl");
}

/* Root's sshd wants a directory under /run, which it gets in a mount namespace of its own. */
static const char serve[] =
    "cd \"$T\"; ssh-keygen -q -t ed25519 -N '' -f host; ssh-keygen -q -t ed25519 -N '' -f user\n"
    "port=$(\"$PROGRAMS/endpoint\" listen 0 printenv ENDPOINT)\n"
    "cat >sshd_config <<END\n"
    "ListenAddress 127.0.0.1:$port\nHostKey $T/host\nAuthorizedKeysFile $T/user.pub\n"
    "PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\n"
    "PermitUserRC no\nDisableForwarding yes\nSetEnv PATH=$PATH HOME=$HOME\n"
    "ForceCommand PATH=$PATH; cd $T/project && eval \"\\$SSH_ORIGINAL_COMMAND\"\nEND\n"
    "cat >ssh_config <<END\n"
    "HostName 127.0.0.1\nPort $port\nIdentityFile $T/user\nIdentitiesOnly yes\nBatchMode yes\n"
    "IdentityAgent none\nUserKnownHostsFile $T/known\nHostKeyAlias test\n"
    "KexAlgorithms curve25519-sha256\nEND\n"
    "echo \"test $(cat host.pub)\" >known\n"
    "sshd=\"$(command -v sshd) -D -f $T/sshd_config -E $T/sshd.log\"\n"
    "if [ $UID = 0 ]; then\n"
    "  unshare -m sh -c \"mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec $sshd\" "
    "&\n"
    "else $sshd & fi\n"
    "trap \"kill $!; cat $T/sshd.log >&2\" EXIT" UNTIL(
        "grep -qs listening sshd.log") "cd project\n"
                                       "export PARALLEL_SSH=\"ssh -F $T/ssh_config\" "
                                       "PARALLEL=--will-cite\n";

Test(batch_spread, gnu_parallel_spreads_a_batch_over_ssh)
{
    need_program("parallel");
    need_program("sshd");
    need_program("ssh");
    if (sh("getent passwd $UID | grep -q 'sh$'").status != 0)
        skip("this user has no login shell");
    if (is_root() && sh("unshare -m true").status != 0)
        skip("root cannot make a mount namespace here");
    make_jobs();
    /* Smaller pieces than the page's, so that both hosts get some. */
    write_file("spread.sh", example("GNU parallel"));
    struct result result = sh(fmt("%ssed 's/-N 1000/-N 4/' spread.sh | sh", serve));
    cr_assert_eq(result.status, 0, "%s", result.err);
    assert_contains(result.err, "Accepted publickey");
    assert_contains(result.err, "sbx: 4 jobs: 4 ok");
    assert_each_job_once("reports.jsonl");
}
