/* The queue's jobs in the order of their ids, by cluster and by user, and how many have each status. */
#pragma once

#include "collector/job-tally.h"
#include "server/job-scope.h"

typedef struct JobIndex JobIndex;

JobIndex *job_index_new(void);
void job_index_free(JobIndex *index);
/* Follows a put. Either ad may be NULL, and `after` is borrowed until it is the `before` of another. */
void job_index_put(JobIndex *index, const Ad *before, const Ad *after);
/* Just before that: where the job's entry in the cycles' driver is kept. A table of the driver's own would
 * grow at the same put as the store's, and the two together would hold the lock for too long. */
struct DriverEntry **job_index_driver_entry(JobIndex *index, JobId id);

size_t job_index_count_in_status(const JobIndex *index, JobStatus status);
/* A ProcId above all that the cluster has had; 0 if it has no job. */
int64_t job_index_proc_limit(const JobIndex *index, int64_t cluster);
/* Tells of a job that has left the queue, so that its ProcId is not given out again. */
void job_index_note_used(JobIndex *index, JobId id);

/* Goes through a scope's jobs, some at a time. The index may change in between: a job that stays in the scope
 * throughout is met exactly once. */
typedef struct {
    const JobScope *scope;
    JobId next;
    bool is_over;
} JobWalk;

/* Appends at most `most` jobs to an ad_array_new(), at a cost in proportion to `most`. They may include jobs
 * that share a cluster with the scope's. With `tallies` it appends a JobTally for each too, and if the scope
 * is exact, a cluster's first job may stand for all of it. */
void job_index_walk(const JobIndex *index, JobWalk *walk, size_t most, GPtrArray *jobs, GArray *tallies);

/* Adds the scope's jobs to `totals`, if their number is known without a walk. */
bool job_index_count(const JobIndex *index, const JobScope *scope, JobTally *totals);

/* These append to an ad_array_new(). */
void job_index_cooling_down(const JobIndex *index, int64_t now, GPtrArray *jobs);
/* Up to `reach` jobs on each side of the id, in no stated order. */
void job_index_around(const JobIndex *index, JobId id, guint reach, GPtrArray *jobs);
/* For each user who has jobs, an ad with Owner and User. */
void job_index_users(const JobIndex *index, GPtrArray *ads);
