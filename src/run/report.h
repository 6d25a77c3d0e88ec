/* Renders an outcome: as the JSON report of sbx-report(5), and as lines for a person. */
#pragma once

#include "run/outcome.h"

#include <jansson.h>

json_t *report_json(struct arena *arena, const struct outcome *outcome);

const char *report_verdict_name(enum verdict verdict);

/* The verdict, the times and the peak memory. */
const char *report_summary(struct arena *arena, const struct outcome *outcome);

/* A size, rounded for a person: "1.5M". */
const char *report_size(struct arena *arena, int64_t bytes);

/* "2026-01-02T03:04:05.678Z", from nanoseconds since the epoch. */
json_t *report_time(nanos time);
