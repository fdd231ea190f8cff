/* A job that got no offer is tried twice more, on ever kinder machines:
 *
 *   1. empty, but only the open ones, with their load, the clock and the submitter's usage as they are;
 *   2. empty, open or not, with the passing conditions of both sides waived.
 *
 * The first that takes it gives the reason, and "never" is said only if neither does. Each is a pool of its
 * own with one job for each submitter and autocluster, so the work is that of the index, not of jobs times
 * slots.
 */
#include "negotiator/explain/no-offer.h"

#include "negotiator/explain/analysis.h"
#include "negotiator/explain/passing.h"

#include <math.h>

/* A submitter's waiting jobs of one autocluster. They have one obstacle, which is worked out for the first.
 */
typedef struct {
    const SubmitterRecord *submitter;
    const Ad *ad;
    Obstacle obstacle;
    const Job *job; /* in the pool being tried */
} Sample;

typedef struct {
    const Ad *ad;
    const Slot *slot;
    const char *closure;
} Machine;

typedef struct {
    CycleResult *result;
    const Policy *policy;
    MatchPolicy match; /* with no constraint or rank */
    Evaluator *evaluator;
    EmptyMachines *empty;
    Machine *machines; /* by place in `empty` */
    const Sample *asking;
} Trial;

static SubmitterFigures standing_of(const Trial *trial, const SubmitterRecord *record)
{
    return submitter_figures(trial->result, record, record->group);
}

/* No slot has an occupant, so this is always about the job being tried. */
static void tell_figures(G_GNUC_UNUSED const Submitter *submitter, SubmitterFigures *standing, void *data)
{
    const Trial *trial = data;
    *standing = standing_of(trial, trial->asking->submitter);
}

static Request any_free_offer(Trial *trial, const Sample *sample)
{
    trial->asking = sample;
    return (Request){.job = sample->job, .max_cost = {-1, -1, [OFFER_FREE] = INFINITY}};
}

/* Keeps the samples that no open machine takes. */
static void try_open_machines(Trial *trial, GPtrArray *samples)
{
    g_autoptr(Pool) pool = pool_new(&trial->match);
    for (guint i = 0; i < trial->empty->ads->len; i++)
        if (trial->machines[i].closure == NULL)
            pool_add_slot(pool, trial->machines[i].ad, NULL);
    for (guint i = 0; i < samples->len; i++) {
        Sample *sample = samples->pdata[i];
        sample->job = pool_add_job(pool, sample->ad, NULL);
    }
    pool_prepare(pool, trial->result->now);
    g_autoptr(Matcher) matcher = matcher_new(pool, trial->result->now, tell_figures, trial);
    guint kept = 0;
    for (guint i = 0; i < samples->len; i++) {
        Sample *sample = samples->pdata[i];
        const Request request = any_free_offer(trial, sample);
        if (sample->obstacle.reason != WAIT_NO_SLOT || !matcher_any(matcher, &request))
            samples->pdata[kept++] = sample;
    }
    g_ptr_array_set_size(samples, (int)kept);
}

static Admission admit_open(Offer *offer, G_GNUC_UNUSED void *data)
{
    return ((const Machine *)offer->slot->data)->closure == NULL ? ADMIT_YES : ADMIT_NEVER;
}

/* What is left of a partitionable slot that is matched whole shrinks as others use it. */
static Admission admit_within_limit(Offer *offer, void *obstacle)
{
    bool may_shrink = offer->slot->partitionable && offer->cut_count == 0;
    return may_shrink || offer->cost <= ((const Obstacle *)obstacle)->limit + TOLERANCE ? ADMIT_YES
                                                                                        : ADMIT_NO;
}

static Obstacle name_passing_cause(Trial *trial, const Sample *sample, const Machine *machine)
{
    const SubmitterFigures standing = standing_of(trial, sample->submitter);
    Override figures[SUBMITTER_FIGURE_COUNT];
    const Scope job = {sample->ad, figures, figure_overrides(&standing, FIGURES_OF_JOB, figures)};
    g_autoptr(Analysis) analysis =
        analysis_new(trial->evaluator, &job, &machine->ad, 1,
                     trial->match.whole_slots ? ANALYSIS_WHOLE_SLOTS : ANALYSIS_PLAIN);
    g_autoptr(GString) text = g_string_new(machine->slot->name);
    if (machine->closure != NULL)
        g_string_append_printf(text, " %s", machine->closure);
    if (analysis->fit_count == 0) {
        g_string_append(text, machine->closure != NULL ? ", and would refuse the job at "
                                                       : " would take the job but for ");
        analysis_describe_condition(analysis, trial->evaluator, &job, machine->ad, text);
    }
    return (Obstacle){.reason = machine->closure != NULL ? WAIT_CLOSED : WAIT_CONDITION,
                      .subject = cycle_result_keep_text(trial->result, machine->slot->name),
                      .text = cycle_result_keep_text(trial->result, text->str)};
}

static void judge_waived(Trial *trial, Matcher *matcher, Sample *sample)
{
    Request request = any_free_offer(trial, sample);
    if (sample->obstacle.reason != WAIT_NO_SLOT) {
        request.admit = admit_within_limit;
        request.data = &sample->obstacle;
        sample->obstacle.permanent = !matcher_any(matcher, &request);
        return;
    }
    Offer offer, on_open;
    if (!matcher_find(matcher, &request, &offer)) {
        sample->obstacle.reason = WAIT_NO_MACHINE;
        return;
    }
    request.admit = admit_open;
    if (admit_open(&offer, NULL) != ADMIT_YES && matcher_find(matcher, &request, &on_open))
        offer = on_open;
    sample->obstacle = name_passing_cause(trial, sample, offer.slot->data);
}

/* Without its Rank, which would only choose the slot to name. */
static const Job *add_waived_job(Pool *pool, Passing *passing, const Ad *ad)
{
    g_autoptr(ConstAd) waived = passing_waive_ad(passing, ad);
    AdBuilder *builder = ad_builder_new(waived);
    ad_builder_remove(builder, NAME("Rank"));
    g_autoptr(ConstAd) unranked = ad_builder_end(builder);
    return pool_add_job(pool, unranked, NULL);
}

static void try_waived(Trial *trial, const GPtrArray *samples)
{
    const GPtrArray *machines = trial->empty->ads;
    g_autoptr(Pool) pool = pool_new(&trial->match);
    g_autoptr(Passing) of_jobs =
        passing_new(PASSING_IN_JOBS, (const Ad *const *)machines->pdata, machines->len);
    g_autofree const Ad **jobs = g_new(const Ad *, samples->len);
    for (guint i = 0; i < samples->len; i++) {
        Sample *sample = samples->pdata[i];
        jobs[i] = sample->ad;
        sample->job = add_waived_job(pool, of_jobs, sample->ad);
    }
    g_autoptr(Passing) of_machines = passing_new(PASSING_IN_MACHINES, jobs, samples->len);
    for (guint i = 0; i < machines->len; i++) {
        g_autoptr(ConstAd) waived = passing_waive_ad(of_machines, machines->pdata[i]);
        pool_add_slot(pool, waived, &trial->machines[i]);
    }
    pool_prepare(pool, trial->result->now);
    g_autoptr(Matcher) matcher = matcher_new(pool, trial->result->now, tell_figures, trial);
    for (guint i = 0; i < samples->len; i++)
        judge_waived(trial, matcher, samples->pdata[i]);
}

static void judge(Trial *trial, const Pool *pool, GPtrArray *samples)
{
    g_autoptr(Evaluator) evaluator = trial->evaluator =
        evaluator_new_with_maps(trial->result->now, trial->match.user_maps);
    g_autoptr(EmptyMachines) empty = trial->empty =
        empty_machines_new(pool, &trial->policy->match, trial->result->now);
    g_autofree Machine *machines = trial->machines = g_new(Machine, empty->ads->len);
    for (guint i = 0; i < empty->ads->len; i++) {
        const Slot *slot = empty->slots->pdata[i];
        machines[i] = (Machine){empty->ads->pdata[i], slot, slot_closed_because(evaluator, slot)};
    }
    try_open_machines(trial, samples);
    if (samples->len > 0)
        try_waived(trial, samples);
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
    return obstacle->reason == WAIT_NO_SLOT || (hard && obstacle->needed > obstacle->limit + TOLERANCE);
}

void result_explain_no_offer(CycleResult *result, const Pool *pool, const Policy *policy)
{
    g_autoptr(GPtrArray) samples = g_ptr_array_new();
    g_autofree Sample *storage = g_new(Sample, result->wait_count);
    g_autofree Sample **by_wait = g_new0(Sample *, result->wait_count);
    g_autofree Sample **by_autocluster = g_new0(Sample *, pool_autocluster_limit(pool));
    for (uint32_t i = 0; i < result->wait_count; i++) {
        const Wait *wait = &result->waits[i];
        if (!is_in_doubt(&wait->obstacle, policy))
            continue;
        Sample **sample = &by_autocluster[wait->jobs[0]->autocluster->index];
        if (*sample == NULL || (*sample)->submitter != wait->submitter ||
            (*sample)->obstacle.reason != wait->obstacle.reason) {
            *sample = &storage[samples->len];
            **sample = (Sample){wait->submitter, wait->jobs[0]->ad, wait->obstacle, NULL};
            g_ptr_array_add(samples, *sample);
        }
        by_wait[i] = *sample;
    }
    if (samples->len == 0)
        return;
    Trial trial = {.result = result, .policy = policy, .match = policy->match};
    trial.match.slot_constraint = trial.match.job_constraint = NULL;
    trial.match.shutdown_threshold = 0;
    trial.match.pre_job_rank = trial.match.post_job_rank = NULL;
    judge(&trial, pool, samples);
    for (uint32_t i = 0; i < result->wait_count; i++)
        if (by_wait[i] != NULL)
            result->waits[i].obstacle = by_wait[i]->obstacle;
}
