#include "tools/why/verdict.h"

#include "classad/job-status.h"
#include "negotiator/match/fit.h"
#include "negotiator/pool/slot-names.h"
#include "tools/why/local-job.h"

#include <math.h>
#include <string.h>

enum {
    /* A ranking takes a pass over the slots, and a gang may be tried thousands of times. If it starts after
     * more tries than this, the cycle is run again to rank at the last alone. */
    FEW_TRIES = 4,
};

/* What is noted while the cycle runs, as the slots change under it. */
typedef struct {
    JobVerdict *verdict;
    const Job *job;
    const Pool *pool;
    Evaluator *evaluator;
    GArray *at_matches;   /* of Mismatch, by matches made: the job and the slot that another job took */
    Mismatch *at_wait;    /* by slot: when the job's obstacle stood */
    const Ad *waiting;    /* the job as it then stood */
    GHashTable *left;     /* by the last job of each run: its Mismatch with the slot that this job took */
    uint32_t tries;       /* its own matches so far, but for copies; in a second run, those still to come */
    uint32_t stands_from; /* how many matches there are with its first that stands; 0 if none does */
} CycleNotes;

static void note_ranking(CycleNotes *notes, const Decision *decision)
{
    const GPtrArray *among = decision->request->among;
    g_clear_pointer(&notes->verdict->ranking, g_array_unref);
    notes->verdict->ranking = ranking_new(decision, among != NULL ? among : pool_slots(notes->pool));
}

static void note_those_left(CycleNotes *notes, const Decision *decision)
{
    const GPtrArray *submitters = pool_submitters(notes->pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            const Job *last = run->jobs[run->count - 1];
            Mismatch mismatch =
                mismatch_find(decision->matcher, notes->evaluator, last, decision->offer->slot);
            g_hash_table_insert(notes->left, (void *)last, g_memdup2(&mismatch, sizeof mismatch));
        }
    }
}

static void note_other_match(CycleNotes *notes, const Decision *decision)
{
    /* These are for a job that waits. If its own match is taken back, so is this one. */
    if (notes->stands_from > 0)
        return;
    g_array_set_size(notes->at_matches, decision->matches_made + 1);
    if (decision->request->job->submitter != notes->job->submitter)
        g_array_index(notes->at_matches, Mismatch, decision->matches_made) =
            mismatch_find(decision->matcher, notes->evaluator, notes->job, decision->offer->slot);
}

static void note_wait(CycleNotes *notes, const Decision *decision)
{
    const GPtrArray *slots = pool_slots(notes->pool);
    /* An earlier look may find a slot that others take before the submitter's turn. The end then stands. */
    if (notes->waiting != NULL && decision->wait->obstacle.reason == WAIT_NO_SLOT &&
        matcher_any(decision->matcher, decision->request))
        return;
    for (guint i = 0; i < slots->len; i++)
        notes->at_wait[i] = mismatch_find(decision->matcher, notes->evaluator, notes->job, slots->pdata[i]);
    ad_unref(notes->waiting);
    notes->waiting = scope_freeze(matcher_job_scope(decision->matcher, notes->job));
}

/* The job's place among those of the wait, or -1. */
static int64_t place_in_wait(const Wait *wait, const Job *job)
{
    if (wait->jobs[0]->autocluster != job->autocluster)
        return -1;
    for (uint32_t i = 0; i < wait->count; i++)
        if (wait->jobs[i] == job)
            return i;
    return -1;
}

/* A job that a batch leaves in its place is there by the ranks of the plain cycle. */
static bool is_try(const CycleNotes *notes, const Decision *decision)
{
    return decision->request->job == notes->job && !decision->is_copy && decision->batch != BATCH_KEPT;
}

/* Only the job's last match counts. A ranking needs a gang's state at the time, but the rest can wait for the
 * retelling. */
static void observe(const Decision *decision, void *data)
{
    CycleNotes *notes = data;
    if (decision->is_retold) {
        note_those_left(notes, decision);
        if (decision->is_copy)
            note_ranking(notes, decision);
        return;
    }
    if (decision->offer != NULL && decision->matches_made == 0) {
        const Request free_slot = {.job = notes->job, .max_cost = {-1, -1, [OFFER_FREE] = INFINITY}};
        notes->verdict->had_room = matcher_any(decision->matcher, &free_slot);
    }
    if (decision->offer == NULL) {
        if (place_in_wait(decision->wait, notes->job) >= 0)
            note_wait(notes, decision);
        return;
    }
    if (decision->matches_made < notes->stands_from)
        notes->stands_from = 0;
    if (decision->request->job != notes->job) {
        note_other_match(notes, decision);
        return;
    }
    notes->stands_from = notes->stands_from ?: decision->matches_made + 1;
    if (is_try(notes, decision) && ++notes->tries <= FEW_TRIES)
        note_ranking(notes, decision);
}

static void observe_again(const Decision *decision, void *data)
{
    CycleNotes *notes = data;
    if (is_try(notes, decision) && --notes->tries == 0)
        note_ranking(notes, decision);
}

/* A cycle is a function of its inputs, so the second goes as the first did. The first's result stays. */
static void rank_at_last_try(CycleNotes *notes, Inquiry *inquiry)
{
    CycleResult *first = g_steal_pointer(&inquiry->negotiation->result);
    cycle_result_free(inquiry_run(
        inquiry, &(CycleOptions){.explain = EXPLAIN_NOTHING, .observe = observe_again, .data = notes}));
    inquiry->negotiation->result = first;
    g_assert(notes->tries == 0);
}

static void weigh_offers(JobVerdict *verdict)
{
    const RankedOffer *all = &g_array_index(verdict->ranking, RankedOffer, 0);
    const RankedOffer *favourite = NULL;
    for (const RankedOffer *ranked = all; ranked < all + verdict->ranking->len; ranked++) {
        if (ranked->slot == verdict->match->slot)
            verdict->chosen = ranked;
        else if (ranked->bar == BAR_NONE && verdict->second == NULL)
            verdict->second = ranked;
        if (ranked->bar == BAR_NONE &&
            (favourite == NULL || ranked->ranks[RANK_JOB] > favourite->ranks[RANK_JOB]))
            favourite = ranked;
    }
    if (!verdict_is_by_rank(verdict)) {
        verdict->second = NULL;
        return;
    }
    verdict->forgone = all->bar != BAR_NONE ? all : NULL;
    verdict->overruled = favourite != verdict->chosen ? favourite : NULL;
}

/* The better priorities that are left waiting, each by its first job. */
static void find_overtaken(JobVerdict *verdict, const CycleNotes *notes, const CycleResult *result)
{
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        const SubmitterRecord *rival = wait->submitter;
        bool first = wait == result->waits || wait[-1].submitter != rival;
        const Mismatch *mismatch = g_hash_table_lookup(notes->left, wait->jobs[wait->count - 1]);
        if (!first || mismatch == NULL || rival->priority >= verdict->submitter->priority)
            continue;
        PriorityInversion inversion = {rival,         submitter_waiting(rival), wait,
                                       wait->jobs[0], verdict->match->slot,     *mismatch};
        g_array_append_val(verdict->inversions, inversion);
    }
}

/* The worse priorities that start jobs, by cause, each with its nearest miss. */
static void find_overtakers(JobVerdict *verdict, const CycleNotes *notes, const CycleResult *result)
{
    g_autofree PriorityInversion *by_cause =
        g_new0(PriorityInversion, (size_t)result->submitter_count * MISMATCH_KIND_COUNT);
    for (uint32_t i = 0; i < result->match_count; i++) {
        const Match *match = &result->matches[i];
        if (match->submitter->priority <= verdict->submitter->priority)
            continue;
        const Mismatch *mismatch = &g_array_index(notes->at_matches, Mismatch, i);
        PriorityInversion *inversion =
            &by_cause[(match->submitter->place - 1) * MISMATCH_KIND_COUNT + mismatch->kind];
        if (inversion->count == 0 || mismatch_is_nearer(mismatch, &inversion->mismatch))
            *inversion = (PriorityInversion){match->submitter, inversion->count, verdict->wait,
                                             notes->job,       match->slot,      *mismatch};
        inversion->count++;
    }
    for (size_t i = 0; i < (size_t)result->submitter_count * MISMATCH_KIND_COUNT; i++)
        if (by_cause[i].count > 0)
            g_array_append_val(verdict->inversions, by_cause[i]);
}

static void survey_machines(JobVerdict *verdict, const CycleNotes *notes, Negotiation *negotiation)
{
    const EmptyMachines *machines = verdict->empty_machines = negotiation_empty_machines(negotiation);
    verdict->analysis = analysis_new(notes->evaluator, &(Scope){.ad = notes->waiting},
                                     (const Ad *const *)machines->ads->pdata, machines->ads->len,
                                     inquiry_analysis_mode(verdict->inquiry) | ANALYSIS_WAIVE_PASSING);
    const GArray *fitting = verdict->analysis->fitting;
    for (guint i = 0; i < fitting->len; i++) {
        const Slot *slot = machines->slots->pdata[g_array_index(fitting, uint32_t, i)];
        const Mismatch *mismatch = &notes->at_wait[slot->index];
        verdict->machines[mismatch->kind]++;
        if (mismatch->kind == MISMATCH_AMOUNT &&
            (verdict->nearest_slot == NULL || mismatch_is_nearer(mismatch, &verdict->nearest))) {
            verdict->nearest_slot = slot;
            verdict->nearest = *mismatch;
        }
    }
    for (guint i = 0; i < pool_slots(notes->pool)->len; i++)
        verdict->offers += notes->at_wait[i].kind == MISMATCH_NONE;
}

static const Match *find_leftovers(const JobVerdict *verdict, const Job *job, const CycleResult *result)
{
    Evaluator *evaluator = verdict->inquiry->evaluator;
    g_autoptr(FitTester) tester = fit_tester_new(evaluator, false);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        if (!match->slot->partitionable || match->cut_count > 0 ||
            !ads_agree_on(match->job->ad, job->ad, NAME(QUEUE_ATTRIBUTE)) ||
            match->job->submitter != job->submitter ||
            !fit_tester_fits(tester, &(Scope){.ad = match->job->ad}, match->slot->ad))
            continue;
        AdBuilder *builder = ad_builder_new(match->slot->ad);
        for (const Portion *cut = tester->cut; cut < tester->cut + tester->resources->count; cut++)
            ad_builder_set(builder, cut->name,
                           quantity_left(ad_number(evaluator, match->slot->ad, cut->name, 0) - cut->amount));
        g_autoptr(ConstAd) rest = ad_builder_end(builder);
        if (fit_tester_fits(tester, &(Scope){.ad = job->ad}, rest))
            return match;
    }
    return NULL;
}

/* What a schedd does on its own, between cycles. */
static void find_schedd_starts(JobVerdict *verdict, const Job *job, const CycleResult *result)
{
    WaitReason reason = verdict->wait->obstacle.reason;
    if (reason != WAIT_RULE && reason != WAIT_WITHHELD)
        verdict->leftovers = find_leftovers(verdict, job, result);
    if (reason == WAIT_NO_SLOT && verdict->leftovers == NULL)
        verdict->reuse =
            claim_reuse_find(verdict->inquiry, job, verdict->empty_machines, verdict->analysis->fitting);
}

static void judge_wait(JobVerdict *verdict, const CycleNotes *notes, Negotiation *negotiation)
{
    CycleResult *result = negotiation->result;
    Wait *wait = result->waits;
    for (; place_in_wait(wait, notes->job) < 0; wait++)
        verdict->ahead += wait->submitter->submitter == notes->job->submitter ? wait->count : 0;
    verdict->ahead += place_in_wait(wait, notes->job);
    verdict->fate = FATE_WAITS;
    verdict->wait = wait;
    verdict->submitter = wait->submitter;

    CycleResult this_wait = *result;
    this_wait.waits = wait;
    this_wait.wait_count = 1;
    negotiation_explain_no_offer(negotiation, &this_wait);
    survey_machines(verdict, notes, negotiation);
    if (negotiation->model != NULL)
        find_schedd_starts(verdict, notes->job, result);
    if (wait->obstacle.reason != WAIT_NO_MACHINE)
        find_overtakers(verdict, notes, result);
}

static const Job *job_of_ad(const Negotiation *negotiation, const Ad *ad)
{
    guint i = 0;
    while (((const Job *)negotiation->jobs->pdata[i])->data != ad)
        i++;
    return negotiation->jobs->pdata[i];
}

/* A cycle is a function of its inputs, so an earlier one tells, and others' reasons need not be found. */
static bool is_known_to_wait(const CycleResult *earlier, const Job *job)
{
    for (uint32_t i = 0; earlier != NULL && i < earlier->match_count; i++)
        if (earlier->matches[i].job == job)
            return false;
    return earlier != NULL;
}

static void judge_idle(JobVerdict *verdict, Inquiry *inquiry)
{
    Negotiation *negotiation = inquiry->negotiation;
    negotiation_fill(negotiation, inquiry->snapshot->slots, inquiry->snapshot->jobs);
    pool_prepare(negotiation->pool, inquiry->snapshot->now);
    const Job *job = job_of_ad(negotiation, verdict->ad);
    verdict->fate = FATE_OUTSIDE;
    if (job->submitter == NULL)
        return;

    g_autoptr(GArray) at_matches = g_array_new(FALSE, TRUE, sizeof(Mismatch));
    g_autofree Mismatch *at_wait = g_new0(Mismatch, pool_slots(negotiation->pool)->len);
    g_autoptr(GHashTable) left = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    CycleNotes notes = {verdict,    job,     negotiation->pool, inquiry->evaluator,
                        at_matches, at_wait, .left = left};
    const CycleResult *result = inquiry_run(
        inquiry,
        &(CycleOptions){.observe = observe,
                        .data = &notes,
                        .retold = job,
                        .whose_waits = is_known_to_wait(negotiation->result, job) ? job->submitter : NULL});
    for (uint32_t i = 0; i < result->match_count; i++)
        if (result->matches[i].job == job)
            verdict->match = &result->matches[i];
    if (verdict->match != NULL) {
        verdict->fate = FATE_MATCHED;
        verdict->submitter = verdict->match->submitter;
        if (notes.tries > FEW_TRIES && !verdict->match->copy)
            rank_at_last_try(&notes, inquiry);
        weigh_offers(verdict);
        find_overtaken(verdict, &notes, result);
    } else {
        judge_wait(verdict, &notes, negotiation);
    }
    ad_unref(notes.waiting);
}

/* A live pool records the ranks of a match, but not what came second. Today's best other offer stands in. */
static void judge_started(JobVerdict *verdict, const Inquiry *inquiry)
{
    Evaluator *evaluator = inquiry->evaluator;
    const Ad *ad = verdict->ad;
    verdict->fate = FATE_STARTED;
    verdict->host.name = g_strdup(ad_string(evaluator, ad, NAME("RemoteHost"), NULL));
    const char *kind = ad_string(evaluator, ad, NAME("MatchKind"), NULL);
    if (kind == NULL || verdict->host.name == NULL)
        return;
    RankedOffer *recorded = &verdict->recorded;
    recorded->slot = &verdict->host;
    recorded->kind = g_str_has_prefix(kind, "rank")       ? OFFER_RANK_PREEMPTION
                     : g_str_has_prefix(kind, "priority") ? OFFER_PRIORITY_PREEMPTION
                                                          : OFFER_FREE;
    recorded->ranks[RANK_PRE_JOB] = ad_number(evaluator, ad, NAME("MatchPreJobRank"), -INFINITY);
    recorded->ranks[RANK_JOB] = ad_number(evaluator, ad, NAME("MatchJobRank"), 0);
    recorded->ranks[RANK_POST_JOB] = ad_number(evaluator, ad, NAME("MatchPostJobRank"), -INFINITY);
    recorded->ranks[RANK_KIND] = recorded->kind;
    verdict->chosen = recorded;

    const Snapshot *snapshot = inquiry->snapshot;
    verdict->alone = g_new(Negotiation, 1);
    *verdict->alone =
        (Negotiation){.policy = inquiry->negotiation->policy, .ledger = inquiry->negotiation->ledger};
    verdict->ranking = ranking_alone(verdict->alone, snapshot->slots, snapshot->jobs, ad, snapshot->now);
    for (guint i = verdict->ranking->len; i-- > 0;) {
        const RankedOffer *ranked = &g_array_index(verdict->ranking, RankedOffer, i);
        if (ranked->bar == BAR_NONE &&
            !g_str_equal(slot_name_host(ranked->slot->name), slot_name_host(verdict->host.name)))
            verdict->second = ranked;
    }
}

JobVerdict *verdict_new(Inquiry *inquiry, const Ad *job)
{
    JobVerdict *verdict = g_new(JobVerdict, 1);
    *verdict = (JobVerdict){.inquiry = inquiry,
                            .ad = job,
                            .name = inquiry_job_name(inquiry, job),
                            .inversions = g_array_new(FALSE, FALSE, sizeof(PriorityInversion))};
    int64_t status = ad_integer(inquiry->evaluator, job, NAME("JobStatus"), 0);
    if (status_holds_slot(status) || job_awaits_its_slot(job))
        judge_started(verdict, inquiry);
    else if (status == JOB_HELD)
        verdict->fate = FATE_HELD;
    else if (status_has_ended(status))
        verdict->fate = FATE_ENDED;
    else if (!verdict_judge_local(verdict))
        judge_idle(verdict, inquiry);
    return verdict;
}

void verdict_free(JobVerdict *verdict)
{
    if (verdict == NULL)
        return;
    if (verdict->alone != NULL) {
        verdict->alone->policy = NULL;
        verdict->alone->ledger = NULL;
        negotiation_free(verdict->alone);
    }
    analysis_free(verdict->analysis);
    g_clear_pointer(&verdict->ranking, g_array_unref);
    g_array_unref(verdict->inversions);
    g_free((char *)verdict->host.name);
    g_free(verdict->local_detail);
    g_free(verdict);
}
