/* Why the cores that the next cycle leaves on each open slot stand idle. */
#pragma once

#include "tools/source/inquiry.h"
#include "tools/why/mismatch.h"

typedef struct {
    Mismatch nearest;  /* of all the waiting jobs that were tried */
    Obstacle obstacle; /* of a job that fits, if one does */
} IdleCause;

typedef struct {
    IdleCause *by_slot;
    bool any_waits;
    /* Whether the limit on work left jobs untried: those that fit no slot, or those that may fit one. */
    bool skipped_unfitting, skipped_fitting;
} IdleCauses;

/* Runs the inquiry's cycle, and is valid until its next. */
IdleCauses *idle_causes_find(Inquiry *inquiry);
void idle_causes_free(IdleCauses *causes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IdleCauses, idle_causes_free)

/* A few words. The caller frees them. */
char *idle_cause_label(const IdleCauses *causes, const Slot *slot);
/* The same for what holds a job. */
char *obstacle_label(const Obstacle *obstacle);
