/* Turns the records of jobs that have run into jobs to be submitted again. */
#pragma once

#include "simulator/workload.h"

typedef struct Trace Trace;

/* It fills the workload's jobs and counts what it skips. Both arguments must outlast it. */
Trace *trace_new(Workload *workload, Defaults *defaults);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* `path` is NULL for an ad that came from no file. */
void trace_add(Trace *trace, const Ad *record, const char *path, size_t line);

/* The earliest QDate, or NEVER. */
int64_t trace_first_arrival(const Trace *trace);
/* Once the workload has its start and end: puts the jobs in an order that does not depend on the records'. */
void trace_finish(Trace *trace);
