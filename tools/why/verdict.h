/* What the next cycle does with one job, and the evidence, gathered by watching that cycle. */
#pragma once

#include "negotiator/explain/analysis.h"
#include "negotiator/explain/empty-machines.h"
#include "tools/output/phrases.h"
#include "tools/ranking/ranked-offers.h"
#include "tools/source/inquiry.h"
#include "tools/why/claim-reuse.h"
#include "tools/why/mismatch.h"

typedef enum {
    FATE_MATCHED,
    FATE_WAITS,
    FATE_STARTED, /* it has a slot already */
    FATE_HELD,
    FATE_ENDED,
    FATE_OUTSIDE,        /* idle, but not the negotiator's to match */
    FATE_STARTS_LOCALLY, /* these two are of the scheduler and local universes */
    FATE_WAITS_LOCALLY,
} JobFate;

/* Jobs of a worse priority that start while a job of a better one waits, for one cause. */
typedef struct {
    const SubmitterRecord *rival; /* the submitter who is not the one asked about */
    uint32_t count;               /* of the rival's jobs that start, or that wait */
    const Wait *wait;             /* of the better priority */
    const Job *waiting;           /* one of that */
    const Slot *slot;             /* that the worse priority takes */
    Mismatch mismatch;            /* of the two, at that moment */
} PriorityInversion;

typedef struct {
    const Inquiry *inquiry;
    const Ad *ad;
    Phrase name;
    JobFate fate;
    const SubmitterRecord *submitter; /* if it is matched or waits */
    GArray *inversions;               /* of PriorityInversion, by the rival's place in line */

    /* If it is matched; or has started, and its ad has the ranks of that match. */
    const Match *match;
    GArray *ranking;              /* of RankedOffer: at the match; for a job that has started, now */
    const RankedOffer *chosen;    /* or NULL */
    const RankedOffer *second;    /* the best other offer that it could have taken, or NULL */
    const RankedOffer *forgone;   /* the best offer of all, if that was barred */
    const RankedOffer *overruled; /* the one that its own Rank prefers, if that is another */

    /* If it waits. */
    const Wait *wait;
    uint32_t ahead;     /* its submitter's waiting jobs before it */
    bool had_room;      /* a free slot fitted it when the cycle began */
    Analysis *analysis; /* on the emptied machines, with passing conditions waived */
    /* When the obstacle stood: how the machines that fit it when empty stood, and the offers of all slots. */
    uint32_t machines[MISMATCH_KIND_COUNT], offers;
    const Slot *nearest_slot; /* of those with too little left, or NULL */
    Mismatch nearest;
    /* In an HTCondor pool: a whole slot that its submitter gets, on the rest of which the schedd may start
     * it. */
    const Match *leftovers;
    ClaimReuse reuse;

    char *local_detail; /* the machine of a job that starts locally, or why it waits */

    /* Private. */
    const EmptyMachines *empty_machines;
    Negotiation *alone;
    Slot host;
    RankedOffer recorded;
} JobVerdict;

/* `job` is one of the snapshot's. The verdict is valid until the inquiry's next cycle. */
JobVerdict *verdict_new(Inquiry *inquiry, const Ad *job);
void verdict_free(JobVerdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobVerdict, verdict_free)

/* Of a job that is matched: whether its ranking chose the slot, as it did unless a batch was rearranged. */
static inline bool verdict_is_by_rank(const JobVerdict *verdict)
{
    return verdict->match->batch == BATCH_NONE ||
           (verdict->match->batch == BATCH_KEPT && !verdict->match->copy);
}

/* A stable word: that of obstacle_name() for a job that waits. */
const char *verdict_reason(const JobVerdict *verdict);
/* The answer in one sentence. The caller frees it. */
char *verdict_sentence(const JobVerdict *verdict);
/* Why the job of the better priority did not take the slot. The caller frees it. */
char *inversion_cause(const JobVerdict *verdict, const PriorityInversion *inversion);
/* What follows "Job 1.0" to say that this holds it, such as "waits at a ceiling: the submitter's ...". */
void obstacle_tell(const Obstacle *obstacle, GString *out);
/* If the submitter's name has a group that GROUP_NAMES lacks, a sentence that says so; else NULL. The caller
 * frees it. */
char *verdict_unlisted_group(const JobVerdict *verdict);

void verdict_print(const JobVerdict *verdict);
void verdict_print_json(const JobVerdict *verdict, Json *json, const char *key);
