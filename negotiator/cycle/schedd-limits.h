/* Which jobs the schedds of an HTCondor pool bring to its negotiator, for a cycle that foretells that one's.
 */
#pragma once

#include "negotiator/result/result.h"

/* The job attribute that gives the job's place in `queues`. Jobs that differ in it must be of different
 * autoclusters. A job without it meets no limit here. */
#define QUEUE_ATTRIBUTE "HaggleQueue"

typedef struct {
    const char *name;
    uint32_t running;
    double max_running; /* MAX_JOBS_RUNNING; INFINITY if it is not known */
} ScheddLoad;

/* One submitter's idle jobs in one schedd. */
typedef struct {
    uint32_t schedd; /* its place in `schedds` */
    bool withheld;
    Obstacle why; /* if so; its texts outlast the cycle's result */
} SubmitterQueue;

typedef struct {
    GArray *schedds; /* of ScheddLoad */
    GArray *queues;  /* of SubmitterQueue */
    /* The names of the submitters that take no share. Unless NULL, it stands in for
     * NEGOTIATOR_SUBMITTER_CONSTRAINT. */
    GHashTable *left_out;
} ScheddLimits;
