/* Adds a cycle's jobs to the demand. Finding a job's shape means trying it on a machine of each kind, so a
 * cycle spends only so much on that, in proportion to its own work. If there are more job classes than that
 * allows, it takes a sample, in which each stands for those that are left out. */
#pragma once

#include "negotiator/rules/demand.h"

typedef struct DemandSample DemandSample;

/* Counts the idle jobs as waiting. The first time, the running jobs whose ads the pool has count as just
 * started. The context owns the result, and need have no cycle or matcher. */
DemandSample *demand_sample_new(const RuleContext *context, Demand *demand);
/* In finish(): adds the jobs that the cycle has started. */
void demand_sample_count_starts(const DemandSample *sample);
