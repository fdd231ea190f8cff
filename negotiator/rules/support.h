/* What several rules have in common. */
#pragma once

#include "classad/invariant.h"
#include "negotiator/rules/cycle-services.h"
#include "negotiator/rules/rules.h"

/* NULL if the attribute is absent, or is written as `undefined`. */
const Expr *job_attribute(const Ad *job, const Name *name);
/* Whether any idle job has the attribute. */
bool any_autocluster_has(const Pool *pool, const Name *name);

/* Evaluates in the job. False if the value depends on the other ad, or on chance. */
bool evaluate_alone(Evaluator *evaluator, const Expr *expr, const Ad *job, Value *value);
/* Also gives what evaluator_take_reads() says of it. */
bool evaluate_alone_noting(Evaluator *evaluator, const Expr *expr, const Ad *job, Value *value,
                           ExprTraits *reads);

/* Whether a rule may use what the pool has kept for it. The reference engine works all out afresh. */
static inline bool rules_may_keep(const RuleContext *context)
{
    return context->policy->match.engine != ENGINE_REFERENCE;
}

/* Fills in a refusal. The text lasts until this thread's next call. */
void obstacle_fill(Obstacle *why, const char *subject, double used, double limit, double needed,
                   const char *format, ...) G_GNUC_PRINTF(6, 7);

/* The arguments for "%g job%s". */
#define COUNTED(number) (double)(number), (number) == 1 ? "" : "s"

/* Stands for a slot that is taken whole. */
#define WHOLE_SLOT (-1.0)
/* How much of a resource a cut takes, or WHOLE_SLOT if there is no cut. */
double cut_amount(const Portion *cut, uint32_t count, const Name *resource);

static inline Victims match_victims(const Match *match)
{
    return (Victims){match->victims, match->victim_count};
}

/* In record(): gives the job an attribute, taking over the reference to the expression. */
void match_assign(Match *match, const Name *name, const Expr *expr);

/* Undoes one match in a log that has, for each match, a NULL and then the address of each bool it set. */
void flips_undo(GPtrArray *flips);

/* Whether any free slot makes the job an offer, whatever the limits and rules. `among` may be NULL. */
bool fits_free_slot(const RuleContext *context, const Job *job, const GPtrArray *among);

/* A new array of those slots that could make an offer in this cycle. Most dynamic slots cannot. */
GPtrArray *slots_that_may_offer(const GPtrArray *slots);

/* How much of a resource the slot has left now; 0 if that is no number. */
double slot_amount(const RuleContext *context, const Slot *slot, const Name *resource);

/* The two resources that quick estimates go by. */
typedef struct {
    double cpus, memory;
} Size;

static inline Size size_least(Size a, Size b)
{
    return (Size){MIN(a.cpus, b.cpus), MIN(a.memory, b.memory)};
}

/* The least that the job takes from a partitionable slot; 0 where that depends on the slot. */
Size job_size(Evaluator *evaluator, const Job *job);
/* What the slot has left now. INFINITY where a consumption policy, not the request, sets the cut. */
Size slot_room(const RuleContext *context, const Slot *slot);
/* No more than this many jobs of that size fit in the room. */
double size_copies(Size room, Size job);

typedef struct {
    const Slot *slot;
    Size left;
    bool whole; /* it takes one job, of any size */
} SlotRoom;

/* A new array of SlotRoom, for those of the slots that a job could still start on. It takes no account
 * of ALLOW_PSLOT_PREEMPTION. */
GArray *slots_rooms(const RuleContext *context, const GPtrArray *slots);

static inline double room_copies(const SlotRoom *room, Size job)
{
    return room->whole ? 1 : size_copies(room->left, job);
}

/* No more than this many jobs of that size can still start there. These stop counting at `enough`, and
 * only the second takes account of that knob. */
double rooms_capacity(const GArray *rooms, Size job, double enough);
double slots_capacity(const RuleContext *context, const GPtrArray *slots, Size job, double enough);

/* A rule's own record for each value of a slot attribute, such as each Machine, made when first needed.
 * The key is borrowed, and the context owns the records. */
typedef struct {
    Pool *pool;
    const Name *key;
    void *(*make)(const AdGroup *group, void *data);
    void *data;
    void **by_slot;
    GPtrArray *records;
} Domains;

void domains_init(Domains *domains, const RuleContext *context, const Name *key,
                  void *(*make)(const AdGroup *, void *), GDestroyNotify free_record, void *data);
void *domains_load(Domains *domains, const Slot *slot);

/* NULL if the slot has no such attribute. */
static inline void *domain_of(Domains *domains, const Slot *slot)
{
    void *record = domains->by_slot[slot->index];
    return record != NULL ? record : domains_load(domains, slot);
}
