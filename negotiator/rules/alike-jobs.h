/* The classes of jobs that a rule's expressions cannot tell apart. Jobs that differ only in their memory are
 * each an autocluster, but to a limit on starts for each rack they are all one. */
#pragma once

#include "negotiator/rules/context.h"

typedef struct AlikeJobs AlikeJobs;

typedef struct {
    Bar bar;
    void *record; /* for the rule; NULL at first */
} AlikeClass;

/* The expressions are borrowed, and are evaluated in a job, with a slot as the target. Of the condition, all
 * that counts is whether it is true. Either may be NULL. */
AlikeJobs *alike_jobs_new(const RuleContext *context, const Expr *condition, const Expr *value);
AlikeClass *alike_jobs_class(AlikeJobs *alike, const Job *job);
/* The expressions have made the rule refuse this offer to one job of the class. Bars it to them all, unless
 * the slot's own attributes may read more of a job. */
void alike_jobs_bar(const AlikeJobs *alike, AlikeClass *of_job, const Offer *offer);
