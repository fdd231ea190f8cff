/* The domains of a GangKey, such as the racks, and how many of a gang's members each can have room for.
 *
 * Both bounds are taken between attempts, where every match stands for good, and so hold from then on. */
#pragma once

#include "negotiator/rules/gang-members.h"
#include "negotiator/rules/support.h"

/* What is known of a domain before a gang tries it. */
typedef enum {
    PROSPECT_OPEN,
    PROSPECT_TOO_FEW_PLACES, /* for the smallest member; a failed attempt there teaches later gangs so */
    PROSPECT_TOO_LITTLE, /* the requests add up to more, a rule admits fewer, or the survey has learnt it */
} Prospect;

typedef struct {
    const AdGroup *group;
    uint64_t tried_in; /* for the rule */
    uint64_t surveyed_in;
    Prospect prospect; /* in that survey */

    /* Private. */
    GPtrArray *offering; /* made when needed */
    GArray *capacities;  /* learnt from failures, so that later gangs need not try; may be NULL */
    GArray *rooms;       /* of SlotRoom; NULL once a slot has changed */
} GangDomain;

typedef struct {
    Domains domains; /* of GangDomain */
    bool may_survey; /* not before a gang has failed, so most cycles look at no domain that they do not use */

    /* Private. */
    const RuleContext *context;
    GArray *sizes; /* each that some domain has a capacity for */
    bool has_failed, loaded;
    GHashTable *needs;
} GangKey;

/* The gangs that need as many places, and that the same domains are known to be too small for. */
typedef struct {
    Size size; /* no larger than their smallest members */
    uint32_t members;
    Bar too_small;

    /* Private. */
    GPtrArray *open;         /* the other domains, and maybe more; made when needed */
    double most_passed_over; /* negative until it is asked for */
} GangNeed;

/* What a gang's idle members ask for. */
typedef struct {
    Size smallest;
    const Job *only_job; /* that stands for all, if they are one run */
    bool differ;
    GArray *sums; /* if they do, of Size: at each count from 0, the least that so many members take */
} GangDemand;

GangKey *gang_key_new(const RuleContext *context, const Name *name);
/* Those of its slots that could make an offer. */
const GPtrArray *gang_domain_slots(GangDomain *domain);
/* Matches that stand have changed these slots. */
void gang_key_note_changes(GangKey *key, const GPtrArray *slots);

void gang_demand_measure(GangDemand *demand, const RuleContext *context, const Gang *gang);

/* As the key's knowledge now stands. */
GangNeed *gang_need(GangKey *key, Size smallest, uint32_t members);
bool domain_is_too_small(const GangDomain *domain, Size smallest, uint32_t members);
void gang_key_note_failure(GangKey *key);
/* After an attempt in the domain has failed and been rolled back. */
void gang_key_learn(GangKey *key, GangDomain *domain, Size smallest, uint32_t members);
/* The most places in any domain that is known to be too small; 0 if none is. Once all is learnt. */
double gang_key_most_passed_over(GangKey *key, GangNeed *need);

/* No more than this many jobs of the job's run could now start in the domain, one after another. It goes by
 * the slots' offers, and so knows of Requirements and of who may be preempted. */
double gang_domain_places(const GangKey *key, GangDomain *domain, const Job *job);

typedef struct {
    uint32_t worth_trying; /* no fewer than the domains that a member may take, less those with too little */
    uint32_t most_in_rest; /* members that could start in a domain whose prospect is not open */
} DomainSurvey;

typedef enum {
    SURVEY_ALL_OPEN,
    SURVEY_CLOSELY,
    SURVEY_AND_LEARN, /* that a domain has too few places, with no attempt there to tell how many would do */
} SurveyDepth;

/* Gives each domain that is not known to be too small its prospect, under this stamp. */
DomainSurvey gang_key_survey(GangKey *key, GangNeed *need, const GangDemand *demand, SurveyDepth depth,
                             uint64_t stamp);

/* The whole pool as one domain. */
typedef struct PoolDomain PoolDomain;

PoolDomain *pool_domain_new(const RuleContext *context);
/* Before an attempt: whether it would likely cost more than the next call. */
bool pool_domain_is_worth_asking(PoolDomain *pool, const Gang *gang);
/* No more than this many members could start. */
uint32_t pool_domain_most_members(PoolDomain *pool, const Gang *gang, const GangDemand *demand);
