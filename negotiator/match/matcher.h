/* Which slot for this job: the slots as one cycle finds and changes them, and the search over them.
 * The matcher knows nothing of shares or rules; they speak through the request. It changes
 * nothing that the pool's users can see: matches go to the matcher's own copy of each slot's state. It does
 * borrow the pool's evaluator, and fills the two memos that pool/classes.h sets apart for it. */
#pragma once

#include "negotiator/pool/pool.h"
#include "negotiator/pool/resources.h"
#include "negotiator/pool/submitter-figures.h"

/* In rising order of preference. */
typedef enum {
    OFFER_PRIORITY_PREEMPTION,
    OFFER_RANK_PREEMPTION,
    OFFER_FREE,
    OFFER_KIND_COUNT,
} OfferKind;

/* What offers are compared by, in order, higher first. The slot's name breaks a tie. */
typedef enum {
    RANK_PRE_JOB,
    RANK_JOB,
    RANK_POST_JOB,
    RANK_KIND,
    RANK_PREEMPTION,
    RANK_COUNT,
} RankLevel;

typedef struct {
    const Name *name; /* Cpus, Memory, GPUs...; borrowed from the pool */
    double amount;
} Portion;

/* Slots whose jobs must stop. */
typedef struct {
    const Slot *const *slots;
    uint32_t count;
} Victims;

typedef struct {
    const Slot *slot;
    Victims merged; /* the dynamic slots that are preempted to make room in it, if any */
    OfferKind kind;
    double cost;
    double ranks[RANK_COUNT]; /* -INFINITY where a knob gives no number */
    uint32_t cut_count;       /* 0 if the slot is taken whole */
    Portion cut[MAX_SLOT_RESOURCES];
} Offer;

/* Borrowed from the offer. */
static inline Victims offer_victims(const Offer *offer)
{
    return offer->merged.count > 0 ? offer->merged : (Victims){&offer->slot, offer->kind != OFFER_FREE};
}

typedef void (*SubmitterFiguresFunc)(const Submitter *submitter, SubmitterFigures *figures, void *data);

typedef enum {
    ADMIT_YES,
    ADMIT_NO,
    ADMIT_NEVER, /* nor, by this function, for a job of this autocluster, until the slot changes or a rollback
                  */
} Admission;

/* For speed alone: offers that an admit function is known to refuse to a whole class of jobs, whatever each
 * asks for. Its owner says what the class is, fills it with matcher_bar(), and names it in the requests of
 * those jobs. All zeroes is an empty one, and its fields are private. */
typedef struct {
    uint32_t refusals;
    struct BarredLanes *lanes;
} Bar;

enum {
    MAX_BARS = 8
};

typedef struct {
    const Job *job;
    /* Offers of a kind that cost more are passed over; a negative bound turns the kind off. The caller
     * adds any tolerance. */
    double max_cost[OFFER_KIND_COUNT];
    /* Optional. Has the last word on offers, which it sees in no stated order, so it must not depend on
     * which it saw before. It may raise the cut or the cost, but not change the ranks. */
    Admission (*admit)(Offer *offer, void *data);
    void *data;
    /* Optional, of const Slot: no other slot will do. */
    const GPtrArray *among;
    /* Offers that `admit` would refuse, and need not be shown. */
    const Bar *bars[MAX_BARS];
    uint32_t bar_count;
} Request;

static inline void request_add_bar(Request *request, const Bar *bar)
{
    if (request->bar_count < MAX_BARS)
        request->bars[request->bar_count++] = bar;
}

typedef struct Matcher Matcher;

/* The pool is prepared for `now`, and does not change while the matcher lives. */
Matcher *matcher_new(Pool *pool, int64_t now, SubmitterFiguresFunc figures_of, void *data);
void matcher_free(Matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)
/* From now on the figures name this group as the one whose pie is being sliced. With NULL, as at first, they
 * stay as figures_of() gives them. Borrows the name. */
void matcher_set_negotiating_group(Matcher *matcher, const char *name);
/* To be called whenever figures_of() has come to give another usage for anyone. */
void matcher_note_usage(Matcher *matcher);

/* A sentence, as char *, for each job, slot or knob that is set aside (see set-aside.h); NULL if there is
 * none. They hold users' text, unescaped. A reference to the array keeps them beyond the matcher. */
GPtrArray *matcher_warnings(const Matcher *matcher);
/* A clause that says why the job may get no offer on that account, or NULL. */
const char *matcher_why_set_aside(const Matcher *matcher, const Job *job);
/* Words that name one slot that is set aside from the job, and its fault; or NULL. */
const char *matcher_slot_set_aside(const Matcher *matcher, const Job *job);
/* The pool's, less any knob that is set aside. */
const MatchPolicy *matcher_policy(const Matcher *matcher);

/* The most preferred offer that the request allows. Asking again in vain is cheap. */
bool matcher_find(Matcher *matcher, const Request *request, Offer *best);
/* Whether there is any such offer; cheaper, because nothing is ranked. */
bool matcher_any(Matcher *matcher, const Request *request);
/* False only if no slot could make any job an offer of this kind. Constant time. */
bool matcher_may_offer(const Matcher *matcher, OfferKind kind);
/* Whether a match on one slot can change nothing in what another offers this job. */
bool matcher_offers_are_independent(const Matcher *matcher, const Job *job);

/* No occupied slot offers the job of the last search a higher pre-job rank. It may be infinite. */
double matcher_highest_occupied_rank(Matcher *matcher);

/* Makes the cut, or removes the slot from the cycle if the offer has none. */
void matcher_take(Matcher *matcher, const Offer *offer);
/* Changes a resource of a partitionable slot, or one of the policy's slot_variables, to a number. */
void matcher_set(Matcher *matcher, const Slot *slot, const Name *name, Value value);

/* Bars this kind of offer by this slot, with these victims, until the slot changes or a rollback undoes the
 * call. An admit function may call it. */
void matcher_bar(Matcher *matcher, Bar *bar, const Offer *offer);

/* The undo log. A rollback undoes each take, set and bar since the mark. */
size_t matcher_mark(const Matcher *matcher);
void matcher_rollback(Matcher *matcher, size_t mark);
/* Promises that no mark so far will be rolled back to, so that the log may start again. */
void matcher_forget(Matcher *matcher);
/* It rises whenever a slot changes, or changes back. */
uint64_t matcher_version(const Matcher *matcher);
/* The slot's number in vain-searches.c, or 0 unless its offers follow from its ad and the job's alone. No
 * later slot at the same address has it. */
uint32_t matcher_steady_number(const Matcher *matcher, const Slot *slot);
/* For a free slot that has such a number: whether it makes the job no offer, now or in any later cycle. */
bool matcher_never_offers(Matcher *matcher, const Job *job, const Slot *slot);

bool matcher_is_candidate(const Matcher *matcher, const Slot *slot);
/* The slot as it now stands, and the job with its Submitter* attributes. Each is valid until the next
 * call to the matcher about a slot, or a job. */
Scope matcher_slot_scope(Matcher *matcher, const Slot *slot);
Scope matcher_job_scope(Matcher *matcher, const Job *job);
/* The attribute that is a slot's whole weight, or NULL. If it is a resource, what is cut of it is the cost.
 */
const Name *weighing_attribute(const MatchPolicy *policy, const Ad *slot);
/* Works out the cost again after a change to the cut. */
void matcher_price(Matcher *matcher, Offer *offer);

/* The first step at which a slot fails a job. */
typedef enum {
    REFUSAL_NONE,
    REFUSAL_NOT_CANDIDATE,
    REFUSAL_CUT,
    REFUSAL_JOB_REQUIREMENTS,
    REFUSAL_SLOT_REQUIREMENTS,
    REFUSAL_OCCUPIED,
} Refusal;

/* What one slot offers one job, by the plain evaluator. Fills the offer as far as it got. */
Refusal matcher_consider(Matcher *matcher, const Job *job, const Slot *slot, Offer *offer);
/* The same without the ranks. */
Refusal matcher_fit(Matcher *matcher, const Job *job, const Slot *slot, Offer *offer);
/* Negative if a is preferred. */
int offer_compare(const Offer *a, const Offer *b);
