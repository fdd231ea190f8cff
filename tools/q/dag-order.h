/* The order of q -dag: each DAGMan job, and then its nodes. */
#pragma once

#include "classad/eval.h"

typedef struct {
    const Ad *job;
    int depth; /* how many of the listed DAGs it is within */
} NestedJob;

/* Of NestedJob, which borrow the ads. Jobs keep their order otherwise. */
GArray *jobs_in_dag_order(Evaluator *evaluator, const GPtrArray *jobs);
