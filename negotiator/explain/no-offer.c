/* A job that got no offer is tried twice more, on machines that refuse less each time:
 *
 *   1. empty, but only the open ones, with their load, the clock and the submitter's usage as they are;
 *   2. empty, open or not, with the passing conditions of both sides waived.
 *
 * The first that takes it gives the reason, and "never" is said only if neither does. Each is a pool of its
 * own with one job for each submitter and autocluster, so the work is that of the index, not of jobs times
 * slots. Adding a job to a pool costs more than searching for it, so those are left out that are larger than
 * every machine, or that fit the machine that the last job did, or the first of their cluster or their form.
 */
#include "negotiator/explain/no-offer.h"

#include "negotiator/explain/analysis.h"
#include "negotiator/explain/passing.h"
#include "negotiator/match/fit.h"
#include "negotiator/match/least-amounts.h"
#include "negotiator/pool/classes.h"

#include <math.h>

enum {
    MOST_SPLITS = 4
};

/* A submitter's waiting jobs of one autocluster. They have one obstacle, which is worked out for the first.
 */
typedef struct SampleJob {
    const SubmitterRecord *submitter;
    const Ad *ad;
    Autocluster *autocluster; /* in the cycle's pool */
    Obstacle obstacle;
    int64_t cluster;
    const Job *job; /* in the pool being tried; NULL if it is left out */
    bool fits;      /* some open machine */
    bool is_searched_first;
    struct SampleJob *next_like; /* to be tried on the machine of the first like it */
    const Slot *machine;         /* that it fits, if it is searched first */
} SampleJob;

typedef struct {
    const Ad *ad;
    const Slot *slot;
    const char *closed_because; /* NULL if it is open */
} TriedMachine;

typedef struct {
    CycleResult *result;
    const Policy *policy;
    MatchPolicy match; /* with no constraint or rank */
    Evaluator *evaluator;
    ConditionNamer *namer;
    const EmptyMachines *empty;
    TriedMachine *machines;  /* by place in `empty` */
    const SampleJob *asking; /* whom the matcher is searching for */
} NoOfferCheck;

static SubmitterFigures figures_of(const NoOfferCheck *check, const SubmitterRecord *record)
{
    return submitter_figures(check->result, record, record->group);
}

/* No slot has an occupant, so this is always about the job being tried. */
static void tell_figures(G_GNUC_UNUSED const Submitter *submitter, SubmitterFigures *figures, void *data)
{
    const NoOfferCheck *check = data;
    *figures = figures_of(check, check->asking->submitter);
}

static Request any_free_offer(NoOfferCheck *check, const SampleJob *sample)
{
    check->asking = sample;
    return (Request){.job = sample->job, .max_cost = {-1, -1, [OFFER_FREE] = INFINITY}};
}

/* Prepares the pool, which has no jobs yet. */
static Amounts most_that_any_has(NoOfferCheck *check, Pool *pool)
{
    pool_prepare(pool, check->result->now);
    g_autoptr(Matcher) matcher = matcher_new(pool, check->result->now, tell_figures, check);
    const GPtrArray *slots = pool_classes(pool)->offering;
    Amounts most = {0};
    for (guint i = 0; i < slots->len; i++) {
        const Amounts amounts = slot_most_amounts(matcher, slots->pdata[i]);
        amounts_widen(&most, &amounts);
    }
    return most;
}

static bool is_too_large(Pool *pool, const SampleJob *sample, const Amounts *most)
{
    return pool_policy(pool)->engine == ENGINE_INDEXED &&
           !amounts_within(job_least_amounts(pool, sample->autocluster), most);
}

/* Tries jobs on a likely machine by the plain evaluator. */
typedef struct {
    int64_t credit; /* it stops once it has failed much more often than not */
    Runaways runaways;
} Guess;

static bool guess_fits(NoOfferCheck *check, Guess *guess, const SampleJob *sample, const Slot *machine)
{
    if (guess->credit <= 0 || guess->runaways.counts != NULL || machine == NULL)
        return false;
    const SubmitterFigures of_submitter = figures_of(check, sample->submitter);
    Override figures[SUBMITTER_FIGURE_COUNT];
    const JobAndSlot pair = {check->evaluator,
                             {sample->ad, figures, figure_overrides(&of_submitter, FIGURES_OF_JOB, figures)},
                             {.ad = machine->ad},
                             &guess->runaways};
    Offer offer;
    offer.cut_count = 0;
    evaluator_take_reads(check->evaluator);
    bool fits = fit_check(&pair, machine->slot_class->resources, &offer) == REFUSAL_NONE &&
                !(evaluator_take_reads(check->evaluator) & EXPR_READS_RANDOM);
    evaluator_reset(check->evaluator);
    guess->credit += fits ? 1 : -2;
    return fits;
}

/* Tries each job on one machine, and moves to the next machine when that fails. */
static void guess_in_turn(NoOfferCheck *check, Guess guess, const GPtrArray *machines,
                          const GPtrArray *samples)
{
    for (guint i = 0, place = 0; i < samples->len && machines->len > 0; i++) {
        SampleJob *sample = samples->pdata[i];
        sample->fits = guess_fits(check, &guess, sample, machines->pdata[place]);
        place = (place + !sample->fits) % machines->len;
    }
    runaways_clear(&guess.runaways);
}

static Admission note_machine(Offer *offer, void *sample)
{
    ((SampleJob *)sample)->machine = offer->slot;
    return ADMIT_YES;
}

static void search_open_machines(NoOfferCheck *check, Pool *pool, const GPtrArray *samples)
{
    if (samples->len == 0)
        return;
    for (guint i = 0; i < samples->len; i++) {
        SampleJob *sample = samples->pdata[i];
        sample->job = pool_add_job(pool, sample->ad, NULL);
    }
    pool_prepare(pool, check->result->now);
    g_autoptr(Matcher) matcher = matcher_new(pool, check->result->now, tell_figures, check);
    for (guint i = 0; i < samples->len; i++) {
        SampleJob *sample = samples->pdata[i];
        Request request = any_free_offer(check, sample);
        request.admit = sample->is_searched_first ? note_machine : NULL;
        request.data = sample;
        sample->fits = matcher_any(matcher, &request);
    }
}

static void drop_settled(GPtrArray *samples, bool searched_too)
{
    guint kept = 0;
    for (guint i = 0; i < samples->len; i++) {
        SampleJob *sample = samples->pdata[i];
        if (!sample->fits && !(searched_too && sample->job != NULL))
            samples->pdata[kept++] = sample;
    }
    g_ptr_array_set_size(samples, (int)kept);
}

static void *cluster_of(const SampleJob *sample)
{
    return GSIZE_TO_POINTER(sample->cluster);
}

static void *form_of(const SampleJob *sample)
{
    JobClass *job_class = sample->autocluster->job_class;
    return job_class->form ?: (void *)job_class;
}

/* Searches for the first job with each key, and tries the others on the machine that it gets. */
static void guess_from_firsts(NoOfferCheck *check, Guess guess, Pool *pool, GPtrArray *samples,
                              void *(*key_of)(const SampleJob *sample))
{
    /* A further search builds a further index of the machines. */
    if (samples->len <= pool_classes(pool)->offering->len)
        return;
    g_autoptr(GPtrArray) firsts = g_ptr_array_new();
    g_autoptr(GHashTable) last_by_key = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < samples->len; i++) {
        SampleJob *sample = samples->pdata[i], *last = g_hash_table_lookup(last_by_key, key_of(sample));
        g_hash_table_insert(last_by_key, key_of(sample), sample);
        sample->is_searched_first = last == NULL;
        sample->next_like = NULL;
        if (last != NULL)
            last->next_like = sample;
        else
            g_ptr_array_add(firsts, sample);
    }
    search_open_machines(check, pool, firsts);
    for (guint i = 0; i < firsts->len; i++) {
        const SampleJob *first = firsts->pdata[i];
        for (SampleJob *sample = first->next_like; sample != NULL; sample = sample->next_like)
            sample->fits = guess_fits(check, &guess, sample, first->machine);
    }
    runaways_clear(&guess.runaways);
    drop_settled(samples, true);
}

/* Keeps the samples that no open machine takes. */
static void try_open_machines(NoOfferCheck *check, GPtrArray *samples)
{
    enum {
        FIRST_CREDIT = 256
    };
    g_autoptr(Pool) pool = pool_new(&check->match);
    for (guint i = 0; i < check->empty->ads->len; i++)
        if (check->machines[i].closed_because == NULL)
            pool_add_slot(pool, check->machines[i].ad, NULL);
    const Amounts most = most_that_any_has(check, pool);
    g_autoptr(GPtrArray) in_question = g_ptr_array_new();
    for (guint i = 0; i < samples->len; i++) {
        SampleJob *sample = samples->pdata[i];
        if (sample->obstacle.reason == WAIT_NO_SLOT && !is_too_large(pool, sample, &most))
            g_ptr_array_add(in_question, sample);
    }
    /* Only a matcher knows what is set aside. */
    if (check->match.engine == ENGINE_INDEXED && check->result->warnings == NULL) {
        const Guess guess = {.credit = FIRST_CREDIT};
        guess_in_turn(check, guess, pool_classes(pool)->offering, in_question);
        drop_settled(in_question, true);
        guess_from_firsts(check, guess, pool, in_question, cluster_of);
        guess_from_firsts(check, guess, pool, in_question, form_of);
    }
    search_open_machines(check, pool, in_question);
    drop_settled(samples, false);
}

static Admission admit_open(Offer *offer, G_GNUC_UNUSED void *data)
{
    return ((const TriedMachine *)offer->slot->data)->closed_because == NULL ? ADMIT_YES : ADMIT_NEVER;
}

static Admission admit_within_limit(Offer *offer, void *obstacle)
{
    return offer->cost <= ((const Obstacle *)obstacle)->limit + TOLERANCE ? ADMIT_YES : ADMIT_NO;
}

static Obstacle name_passing_cause(NoOfferCheck *check, const SampleJob *sample, const TriedMachine *machine)
{
    const SubmitterFigures of_submitter = figures_of(check, sample->submitter);
    Override figures[SUBMITTER_FIGURE_COUNT];
    const Scope job = {sample->ad, figures, figure_overrides(&of_submitter, FIGURES_OF_JOB, figures)};
    g_autoptr(GString) text = g_string_new(machine->slot->name);
    if (machine->closed_because != NULL)
        g_string_append_printf(text, " %s", machine->closed_because);
    condition_namer_describe(check->namer, &job, machine->ad,
                             machine->closed_because != NULL ? ", and would refuse the job at "
                                                             : " would take the job but for ",
                             text);
    return (Obstacle){.reason = machine->closed_because != NULL ? WAIT_CLOSED : WAIT_CONDITION,
                      .subject = cycle_result_keep_text(check->result, machine->slot->name),
                      .text = cycle_result_keep_text(check->result, text->str)};
}

static void judge_waived(NoOfferCheck *check, Matcher *matcher, SampleJob *sample)
{
    Request request = any_free_offer(check, sample);
    if (sample->obstacle.reason != WAIT_NO_SLOT) {
        request.admit = admit_within_limit;
        request.data = &sample->obstacle;
        sample->obstacle.permanent = sample->job == NULL || !matcher_any(matcher, &request);
        return;
    }
    Offer offer, on_open;
    if (sample->job == NULL || !matcher_find(matcher, &request, &offer)) {
        sample->obstacle.reason = WAIT_NO_MACHINE;
        return;
    }
    request.admit = admit_open;
    if (admit_open(&offer, NULL) != ADMIT_YES && matcher_find(matcher, &request, &on_open))
        offer = on_open;
    sample->obstacle = name_passing_cause(check, sample, offer.slot->data);
}

/* Without its Rank, which would only choose the slot to name. */
static const Job *add_waived_job(Pool *pool, Passing *passing, const Ad *ad)
{
    g_autoptr(ConstAd) waived = passing_waive_ad(passing, ad);
    const Expr *rank = ad_lookup(waived, NAME("Rank"));
    if (rank == NULL || expr_traits(rank) == 0)
        return pool_add_job(pool, waived, NULL);
    AdBuilder *builder = ad_builder_new(waived);
    ad_builder_remove(builder, NAME("Rank"));
    g_autoptr(ConstAd) unranked = ad_builder_end(builder);
    return pool_add_job(pool, unranked, NULL);
}

/* One job whose request reads the clock must not waive a machine's clause for the rest, so they are tried
 * apart. Each split costs a pool of the machines, hence the limit. */
static void try_waived(NoOfferCheck *check, const GPtrArray *samples, int splits_left)
{
    const GPtrArray *machines = check->empty->ads;
    g_autoptr(Pool) pool = pool_new(&check->match);
    g_autofree const Ad **jobs = g_new(const Ad *, samples->len);
    for (guint i = 0; i < samples->len; i++)
        jobs[i] = ((const SampleJob *)samples->pdata[i])->ad;
    g_autoptr(Passing) of_machines = passing_new(PASSING_IN_MACHINES, jobs, samples->len);
    for (guint i = 0; i < machines->len; i++) {
        g_autoptr(ConstAd) waived = passing_waive_ad(of_machines, machines->pdata[i]);
        pool_add_slot(pool, waived, &check->machines[i]);
    }
    g_autofree bool *is_passing = g_new(bool, samples->len);
    if (splits_left > 0 && passing_tells_others_apart(of_machines, is_passing)) {
        for (int side = 0; side <= 1; side++) {
            g_autoptr(GPtrArray) some = g_ptr_array_new();
            for (guint i = 0; i < samples->len; i++)
                if (is_passing[i] == side)
                    g_ptr_array_add(some, samples->pdata[i]);
            try_waived(check, some, splits_left - 1);
        }
        return;
    }
    const Amounts most = most_that_any_has(check, pool);
    g_autoptr(Passing) of_jobs =
        passing_new(PASSING_IN_JOBS, (const Ad *const *)machines->pdata, machines->len);
    for (guint i = 0; i < samples->len; i++) {
        SampleJob *sample = samples->pdata[i];
        sample->job = is_too_large(pool, sample, &most) ? NULL : add_waived_job(pool, of_jobs, sample->ad);
    }
    pool_prepare(pool, check->result->now);
    g_autoptr(Matcher) matcher = matcher_new(pool, check->result->now, tell_figures, check);
    for (guint i = 0; i < samples->len; i++)
        judge_waived(check, matcher, samples->pdata[i]);
}

static void judge(NoOfferCheck *check, GPtrArray *samples)
{
    g_autoptr(Evaluator) evaluator = check->evaluator =
        evaluator_new_with_maps(check->result->now, check->match.user_maps);
    g_autoptr(ConditionNamer) namer = condition_namer_new(evaluator, check->match.whole_slots);
    check->namer = namer;
    const EmptyMachines *empty = check->empty;
    g_autofree TriedMachine *machines = check->machines = g_new(TriedMachine, empty->ads->len);
    for (guint i = 0; i < empty->ads->len; i++) {
        const Slot *slot = empty->slots->pdata[i];
        machines[i] = (TriedMachine){empty->ads->pdata[i], slot, slot_closed_because(evaluator, slot)};
    }
    try_open_machines(check, samples);
    if (samples->len > 0)
        try_waived(check, samples, MOST_SPLITS);
}

/* Quotas follow the pool's size, which a constraint may have cut for a while. */
static bool cap_may_grow(const Obstacle *obstacle, const MatchPolicy *policy)
{
    return obstacle->limit > 0 && (policy->slot_constraint != NULL || policy->pool_size_constraint != NULL);
}

/* Where a group's own pie ignores its cap, a job that is larger may still start there. */
static bool is_in_doubt(const Obstacle *obstacle, const Policy *policy)
{
    bool hard =
        obstacle->reason == WAIT_CEILING || (obstacle->reason == WAIT_GROUP_CAP && policy->strict_quota &&
                                             !cap_may_grow(obstacle, &policy->match));
    /* With whole slots, a match may pass any limit but one of 0. */
    hard &= !policy->match.whole_slots || obstacle->limit <= TOLERANCE;
    return obstacle->reason == WAIT_NO_SLOT || (hard && obstacle->needed > obstacle->limit + TOLERANCE);
}

void result_explain_no_offer_keeping(CycleResult *result, const Pool *pool, const Policy *policy,
                                     EmptyMachines **kept)
{
    if (result->no_offer_is_explained)
        return;
    result->no_offer_is_explained = true;
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    g_autofree SampleJob *storage = g_new(SampleJob, result->wait_count);
    g_autofree SampleJob **by_wait = g_new0(SampleJob *, result->wait_count);
    g_autofree SampleJob **by_autocluster = g_new0(SampleJob *, pool_autocluster_limit(pool));
    for (uint32_t i = 0; i < result->wait_count; i++) {
        const Wait *wait = &result->waits[i];
        if (!is_in_doubt(&wait->obstacle, policy))
            continue;
        SampleJob **sample = &by_autocluster[wait->jobs[0]->autocluster->index];
        if (*sample == NULL || (*sample)->submitter != wait->submitter ||
            (*sample)->obstacle.reason != wait->obstacle.reason) {
            *sample = &storage[samples->len];
            **sample = (SampleJob){wait->submitter, wait->jobs[0]->ad, wait->jobs[0]->autocluster,
                                   wait->obstacle, .cluster = wait->jobs[0]->cluster};
            g_ptr_array_add(samples, *sample);
        }
        by_wait[i] = *sample;
    }
    if (samples->len == 0)
        return;
    *kept = *kept ?: empty_machines_new(pool, &policy->match, result->now);
    NoOfferCheck check = {.result = result, .policy = policy, .match = policy->match, .empty = *kept};
    check.match.slot_constraint = check.match.job_constraint = NULL;
    check.match.shutdown_threshold = 0;
    check.match.pre_job_rank = check.match.post_job_rank = NULL;
    judge(&check, samples);
    for (uint32_t i = 0; i < result->wait_count; i++)
        if (by_wait[i] != NULL)
            result->waits[i].obstacle = by_wait[i]->obstacle;
}

void result_explain_no_offer(CycleResult *result, const Pool *pool, const Policy *policy)
{
    g_autoptr(EmptyMachines) machines = NULL;
    result_explain_no_offer_keeping(result, pool, policy, &machines);
}
