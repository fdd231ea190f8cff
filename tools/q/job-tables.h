/* The tables of condor_q. The jobs come in the order in which to show them. */
#pragma once

#include "classad/eval.h"
#include "collector/job-tally.h"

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
    bool by_dag;        /* in a table of jobs, nodes go by their names, under their DAG */
} JobListing;

typedef struct {
    GPtrArray *jobs; /* of const Ad */
    GArray *tallies; /* for a table of batches: the JobTally that each ad stands for, or none if only for
                        itself */
    JobTally totals;
    size_t cooling_down;
    int64_t server_time; /* the latest ServerTime, or 0 */
} JobSummary;

/* Both take over the array. The first counts nothing yet. */
JobSummary *job_summary_new(GPtrArray *jobs);
JobSummary *job_summary_count(GPtrArray *jobs, int64_t now);
void job_summary_free(JobSummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobSummary, job_summary_free)

/* The attributes that the tables read, and those that the table of batches does, with spaces between. */
extern const char job_table_attributes[], batch_table_attributes[];
/* Those by which a user names jobs, NULL-terminated. */
extern const char *const job_name_attributes[];

void job_tables_print(const JobSummary *summary, const JobListing *listing);
/* Its first and its last lines, for a table of the user's own. */
void job_tables_print_banner(const char *source, int64_t now);
void job_tables_print_totals(const JobTally *totals);
