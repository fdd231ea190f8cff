/* Jobs of one cluster, counted, for the views that do not show each. The first one's ad stands for them. */
#pragma once

#include "classad/ad.h"
#include "classad/job-status.h"

enum {
    JOB_STATUS_COUNT = JOB_SUSPENDED + 1
};

typedef struct {
    int64_t last_proc;
    uint32_t in_status[JOB_STATUS_COUNT]; /* at 0, those whose status is not known */
} JobTally;

static inline JobTally tally_of_job(int64_t proc, size_t status)
{
    JobTally tally = {.last_proc = proc};
    tally.in_status[status] = 1;
    return tally;
}

static inline uint32_t tally_jobs(const JobTally *tally)
{
    uint32_t jobs = 0;
    for (size_t status = 0; status < JOB_STATUS_COUNT; status++)
        jobs += tally->in_status[status];
    return jobs;
}

static inline void tally_add(JobTally *tally, const JobTally *later)
{
    tally->last_proc = later->last_proc;
    for (size_t status = 0; status < JOB_STATUS_COUNT; status++)
        tally->in_status[status] += later->in_status[status];
}

/* A batch counts a DAG's jobs by attributes of their own, so such a job stands only for itself. */
static inline bool job_may_be_of_dag(const Ad *job)
{
    return ad_lookup(job, NAME("DAGManJobId")) != NULL || ad_lookup(job, NAME("DAG_NodesTotal")) != NULL;
}
