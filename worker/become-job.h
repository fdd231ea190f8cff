/* The steps between vfork() and exec(). */
#pragma once

#include "worker/launch.h"

/* What a child of the starter does for a job. Only a job with a transfer has the first and the last. */
typedef enum {
    STEP_COPY_INPUT,
    STEP_RUN_COMMAND,
    STEP_COPY_OUTPUT,
} JobStep;

/* What the child needs beyond the launch, worked out for it beforehand. */
typedef struct {
    const Launch *launch;
    JobStep step;
    GPid starter;
    char *cgroup_members;  /* the file to write to; NULL without a cgroup */
    const char *oom_score; /* NULL to keep the starter's */
    GStrv commands;        /* the paths to try, in order */
} ChildPlan;

ChildPlan child_plan_make(const Launch *launch, JobStep step, const char *cgroup);
void child_plan_clear(ChildPlan *plan);

/* The texts are constants or belong to the plan, so they mean the same to the starter. */
typedef struct {
    HoldCode code;
    const char *action, *object; /* "cannot ACTION OBJECT" */
    int cause;                   /* an errno; 0 if the object is not the folder that it should be */
    size_t unseen;               /* the length of the shortest start of `object` that is out of reach, or 0 */
    bool copied_all;             /* of the output that there was */
    char words[700];             /* of a failed copy, in place of `action` and `object` */
} ChildFailure;

/* Returns only if it fails. A copy that succeeds exits. */
ChildFailure become_job(const ChildPlan *plan);
void child_failure_explain(const ChildFailure *failure, GError **error);
