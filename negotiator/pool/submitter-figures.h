/* The attributes that a job and an occupied slot have only while they are matched. */
#pragma once

#include "classad/eval.h"

/* What the Submitter* attributes of a job, or the Remote* ones of a slot, say. Only the two usage
 * figures and the negotiating group may change during a cycle. */
typedef struct {
    double priority;
    double usage;
    double floor;
    const char *group; /* NULL leaves the attributes about groups undefined */
    double group_quota;
    double group_usage;
    const char *negotiating_group;
    bool autoregroup;
} SubmitterFigures;

typedef enum {
    SUBMITTER_PRIORITY,
    SUBMITTER_USAGE,
    SUBMITTER_GROUP,
    SUBMITTER_GROUP_QUOTA,
    SUBMITTER_GROUP_USAGE,
    SUBMITTER_NEGOTIATING_GROUP,
    SUBMITTER_AUTOREGROUP,
    SUBMITTOR_PRIORITY, /* the old name of the first */
    REMOTE_PRIORITY,
    REMOTE_USAGE,
    REMOTE_GROUP,
    REMOTE_GROUP_QUOTA,
    REMOTE_GROUP_USAGE,
    REMOTE_FLOOR,
    SUBMITTER_FIGURE_COUNT,
} SubmitterFigure;

/* Sets of figures. */
enum {
    FIGURES_OF_JOB = (1 << REMOTE_PRIORITY) - 1,
    FIGURES_OF_SLOT = (1 << SUBMITTER_FIGURE_COUNT) - 1 - FIGURES_OF_JOB,
    FIGURES_OF_SLOT_USAGE = 1 << REMOTE_USAGE | 1 << REMOTE_GROUP_USAGE,
};

/* The set that holds just this name's figure, or 0. */
unsigned figure_bit(const Name *name);
/* Whether a job's attribute may read otherwise in a cycle than in its ad: the cycle sets the figures, and a
 * cut changes the requests. */
bool cycle_may_override(const Name *name);

/* Writes an override for each figure in the set, and returns their number. */
size_t figure_overrides(const SubmitterFigures *values, unsigned figures, Override *out);
