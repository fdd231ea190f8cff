/* The job queue and its history: indexes over the store's two tables.
 *
 * Every job has a literal ClusterId, ProcId, JobStatus, Owner and User. */
#pragma once

#include "classad/job-status.h"
#include "classad/literal.h"
#include "collector/selector.h"
#include "collector/store.h"
#include "server/job-index.h"

/* "cluster.proc", or the cluster alone for a whole one. */
StoreKey job_key(JobId id);

static inline JobStatus job_status(const Ad *job)
{
    return (JobStatus)literal_integer(job, NAME("JobStatus"));
}

/* See materialize.h. */
static inline bool job_is_pending(const Ad *job)
{
    return value_is_true(ad_literal(job, NAME("JobMaterializePending")));
}

static inline const char *job_owner(const Ad *job)
{
    return literal_string(job, NAME("Owner"));
}

typedef struct JobQueue JobQueue;

JobQueue *queue_new(Store *store);
void queue_free(JobQueue *queue);
/* For the store's observer. */
void queue_index(JobQueue *queue, const StoreChange *change);

JobIndex *queue_job_index(const JobQueue *queue);
/* Those that are arriving count too. */
size_t queue_count_of_owner(const JobQueue *queue, const char *owner);
size_t queue_count_in_status(const JobQueue *queue, JobStatus status);
/* For a cluster in the queue, a ProcId above those in it and in the history; otherwise 0. */
int64_t queue_next_proc(const JobQueue *queue, int64_t cluster);
void jobs_sort(GPtrArray *jobs);

/* Takes the job out of the queue, and over the reference to its last ad. */
void queue_retire(JobQueue *queue, const Ad *job);
/* Before a commit: puts the retired jobs in the history, which keeps the latest `limit`. */
void queue_file_history(JobQueue *queue, size_t limit);
/* After a rollback. */
void queue_forget_retired(JobQueue *queue);
/* A new ad_array_new(), latest first. */
GPtrArray *queue_history(const JobQueue *queue, const Selector *selector);
