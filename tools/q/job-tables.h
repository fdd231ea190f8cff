/* The tables of condor_q. The jobs come in the order in which to show them. */
#pragma once

#include "classad/eval.h"

typedef enum {
    JOB_VIEW_BATCHES,
    JOB_VIEW_JOBS,
    JOB_VIEW_RUNNING,
    JOB_VIEW_IDLE,
    JOB_VIEW_HELD,
    JOB_VIEW_TOTALS,
} JobView;

typedef struct {
    JobView view;
    const char *source; /* for the banner */
    int64_t now;        /* unless the jobs have a ServerTime */
    bool partial;       /* jobs may have been left out, so those that are absent are not known to be done */
} JobListing;

/* The attributes that the tables read, with spaces between. */
extern const char job_table_attributes[];

void job_tables_print(const GPtrArray *jobs, const JobListing *listing);
