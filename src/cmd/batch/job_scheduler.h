/* The front's one poll loop: lines in, jobs to the workers, reports out, and signals. */
#pragma once

#include "cmd/batch/progress.h"
#include "cmd/batch/report_queue.h"
#include "cmd/batch/resume_file.h"

struct dispatch {
    struct lines lines;
    struct pool pool;
    struct resume_file resume_file;
    struct report_queue report_queue;
    struct progress progress;
    int signals;
    bool to_screen; /* the reports go to a terminal */
    bool journal_failed;
    struct error error; /* what stopped the batch, other than a signal */
};

/* Returns when the input has ended or the batch was stopped, and every report is out. */
void dispatch_run(struct arena *arena, struct dispatch *dispatch);
