/* The jobs that run within a slot, with their sizes. Choosing machines to hold reads those of every machine
 * in every cycle, and few change in between, so the pool keeps them. */
#pragma once

#include "negotiator/pool/running-jobs.h"

enum {
    SITE_RESOURCES = 3 /* cores, memory and GPUs */
};

typedef struct {
    RunningJob running;
    double amounts[SITE_RESOURCES];
    bool may_have_limit; /* its ad has an AllowedExecuteDuration */
} SizedJob;

/* Those of running_jobs_within(), as SizedJob. Borrowed until the next call. */
const GArray *sized_jobs_within(Pool *pool, Evaluator *evaluator, const Slot *slot);
