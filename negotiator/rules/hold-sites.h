/* Slots that could be held, taken in order of how close each is to having room for a job. */
#pragma once

#include "negotiator/rules/hold-outlook.h"

typedef struct {
    const Slot *slot;
    double free[SITE_RESOURCES]; /* of the resources that closeness goes by */
    Outlook *outlook;            /* NULL until it is needed */
    double distance;
} Site;

typedef struct Sites Sites;

Sites *sites_new(const RuleContext *context);
Sites *sites_copy(const Sites *sites);
void sites_free(Sites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sites, sites_free)

/* Before sites_start(). From now on, a site that lacks something is as far as outlook_seconds() says. */
void sites_go_by_time(Sites *sites, Outlooks *outlooks);
/* Before sites_start(). Passes over a slot that cannot be held. */
void sites_add(Sites *sites, const Slot *slot, bool was_held);

/* Starts again from the closest. For a job like the last one, that costs only what has been taken since. */
void sites_start(Sites *sites, const Job *job);
bool sites_next_has_room(const Sites *sites);
/* NULL once all are taken. Valid until the next call of any of these. */
const Site *sites_next(Sites *sites);
/* Removes for good the one that was just taken. */
void sites_drop(Sites *sites);

bool site_is_closer(const Site *a, const Site *b);

/* Running jobs of the job's own submitter that are at least as large. The end of one makes room by itself,
 * and the start that follows gives up whatever had been held. */
typedef enum {
    OWN_JOBS_NONE,       /* or there is room already */
    OWN_JOBS_BESIDE,     /* the ends of other jobs would make room too */
    OWN_JOBS_IN_THE_WAY, /* they would not */
} OwnJobs;

OwnJobs site_own_jobs(const RuleContext *context, const Slot *slot, const Job *job);
