/* FIFOs that are named as a run's streams or report. */
#include "base/arena.h"
#include "behaviour/session.h"

SESSION_SUITE(named_fifos);

#define FIFO "$OUTSIDE/fifo"
/* Waits until the last background process has forked the child that opens a FIFO. */
#define UNTIL_WAITING UNTIL("grep -q . /proc/$!/task/$!/children")

static const char *const streams[] = {"stdin", "stdout", "stderr", "report"};

static void check_timeouts(const char *sbx)
{
    succeeds("mkfifo " FIFO);
    for (size_t i = 0; i < COUNT(streams); i++)
        exits(fmt("%s -t 50ms --%s " FIFO " -- touch ran", sbx, streams[i]), 124,
              "no process opened the FIFO");
    exits(fmt("%s -t 50ms --report report --stdin " FIFO " -- touch ran", sbx), 124, "for writing");
    json_t *report = parse_json(read_file("report"));
    cr_assert_str_eq(field(report, "verdict"), "timeout");
    cr_assert_str_eq(field(report, "limits_hit"), "[\"timeout\"]");
    cr_assert_str_eq(field(report, "wall_seconds"), "null");
    succeeds(fmt("%s -- test ! -e ran", sbx));
}

Test(named_fifos, a_run_times_out_without_a_peer)
{
    check_timeouts("sbx");
    exits("sbx -p judge -t 50ms --stdin " FIFO " -- cat", 124, "timeout limit of 50ms");
}

Test(named_fifos, a_sessions_command_times_out_without_a_peer)
{
    open_session("");
    check_timeouts(EXEC);
}

Test(named_fifos, a_job_times_out_without_a_peer_and_the_batch_goes_on)
{
    succeeds("mkfifo " FIFO);
    for (size_t i = 0; i < COUNT(streams); i++) {
        write_file("jobs", fmt("{\"command\": \"true\", \"timeout\": \"50ms\", "
                               "\"%s\": \"../outside/fifo\"}\n{\"command\": \"true\"}\n",
                               streams[i]));
        prints("sbx batch -q -j 1 jobs >log || true; grep -o 'verdict\": \"[a-z]*' log | cut -c12-",
               "timeout\nok\n");
    }
}

Test(named_fifos, a_signal_cancels_the_wait)
{
    succeeds("mkfifo " FIFO);
    for (size_t i = 0; i < COUNT(streams); i++)
        prints(fmt("for signal in INT TERM; do\n"
                   "env --default-signal=INT sbx --%s " FIFO " -- touch ran &" UNTIL_WAITING
                   "kill -$signal $!; wait $! || echo $?; done; test ! -e ran",
                   streams[i]),
               "130\n143\n");
}

Test(named_fifos, a_stopped_batch_reports_a_waiting_job_as_cancelled)
{
    write_file("jobs", "{\"command\": \"cat\", \"stdin\": \"../outside/fifo\", "
                       "\"stdout\": \"../outside/unread\"}\n");
    prints("mkfifo " FIFO " $OUTSIDE/unread; sbx batch -q jobs >log &\n"
           ": >" FIFO "; kill -TERM $!; wait $! || echo $?",
           "125\n");
    cr_assert_str_eq(field(parse_json(read_file("log")), "verdict"), "cancelled");
}

Test(named_fifos, a_late_peer_gets_every_byte_and_no_early_end_of_file)
{
    succeeds("mkfifo " FIFO " $OUTSIDE/back");
    prints("sbx -t 60s --stdin " FIFO " -- cat &" UNTIL_WAITING
           "sleep 0.1; { sleep 0.1; echo late; } >" FIFO "; wait $!",
           "late\n");
    prints("sbx -t 60s --report " FIFO " -- true &" UNTIL_WAITING "sleep 0.1; grep -c verdict " FIFO
           "; wait $!",
           "1\n");
    /* The command speaks first, so it must start before the peer has written anything. */
    prints("sbx -t 60s --stdin " FIFO " --stdout $OUTSIDE/back -c 'echo ask; cat' &" UNTIL_WAITING
           "exec 3>" FIFO "; sleep 0.1; exec 4<$OUTSIDE/back\n"
           "read -r word <&4; echo \"$word again\" >&3; exec 3>&-; cat <&4; wait $!",
           "ask again\n");
}

Test(named_fifos, killing_sbx_leaves_no_process_waiting)
{
    prints("mkfifo " FIFO "; { sbx --stdin " FIFO " -- cat &" UNTIL_WAITING
           "kill -KILL $!; } | cat; echo closed",
           "closed\n");
}
