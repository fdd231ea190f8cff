/* The life of a claim in the model: a match gives it to a schedd, which may take the slot's leftovers too,
 * runs one job after another on it, and lets it go. Each start is a Match for match_start(), though most come
 * from no cycle. */
#include "classad/literal.h"
#include "negotiator/rules/support.h"
#include "simulator/daemons-private.h"

#include <math.h>

enum {
    DEFAULT_WORKLIFE = 1200,
};

/* As the startd does, takes anything but a number that is not negative for no limit. */
static int64_t worklife_end(const Simulation *simulation, const Ad *slot)
{
    const Name *worklife = NAME("CLAIM_WORKLIFE");
    double seconds = ad_lookup(slot, worklife) != NULL ? ad_number(simulation->evaluator, slot, worklife, -1)
                                                       : DEFAULT_WORKLIFE;
    return seconds >= 0 ? simulation->now + whole_seconds(seconds) : NEVER;
}

static void open_claim(const Daemons *daemons, const Match *match, bool is_for_one_job)
{
    Simulation *simulation = daemons->simulation;
    SimJob *job = match->job->data;
    match_start(simulation, match);
    defrag_note_claims(daemons->defrag, job->claim.on, job->measured.cores);
    job->claim_expires =
        is_for_one_job ? simulation->now : worklife_end(simulation, slot_claim_claimed_ad(&job->claim));
}

static void offer_leftovers(Daemons *daemons, const Match *match, double stop_below)
{
    Leftovers leftovers = {match->slot->data, queue_of_job(daemons, match->job->ad), stop_below};
    if (daemons->knobs.leftovers)
        g_array_append_val(daemons->leftovers, leftovers);
}

/* HTCondor's negotiator matches a partitionable slot whole, unless that has a consumption policy, and the
 * startd cuts out what the job needs. */
static void take_from_htcondor(Daemons *daemons, const Match *match)
{
    Match made = *match;
    if (match->slot->partitionable && match->cut_count == 0) {
        FitTester *tester = daemons->tester;
        if (!fit_tester_cut(tester, &(Scope){.ad = match->job->ad}, match->slot->ad) &&
            match->victim_count == 0)
            return;
        made.cut = tester->cut;
        made.cut_count = tester->resources->count;
        offer_leftovers(daemons, match, 0);
    }
    open_claim(daemons, &made, false);
}

static const IdleJobs *idle_jobs(const Match *match, void *daemons)
{
    return queue_idle_jobs(daemons, queue_of_job(daemons, match->job->ad));
}

static SlotClaiming claiming(const Slot *slot, void *data)
{
    Evaluator *evaluator = ((const Daemons *)data)->simulation->evaluator;
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot->ad);
    bool lists_ids = slot->partitionable && has_consumption_policy(slot->ad, resources);
    return (SlotClaiming){true, lists_ids ? UINT32_MAX : 0, ad_number(evaluator, slot->ad, NAME("Cpus"), 0)};
}

static double cpus_of_others(const Match *match, G_GNUC_UNUSED void *daemons)
{
    double cpus = 0;
    for (const GList *link = ((AdvertisedSlot *)match->slot->data)->claims.head; link != NULL;
         link = link->next) {
        const SimJob *job = CONTAINER_OF(link->data, SimJob, claim);
        if (job->ad == NULL || !g_str_equal(job_metrics_submitter(&job->measured), match->submitter->name))
            cpus += literal_number(job->claim.ad, NAME("Cpus"));
    }
    return cpus;
}

static void take_from_haggle(Daemons *daemons, const CycleResult *result)
{
    GrantSource source = {daemons->simulation->driver->pool,
                          daemons->simulation->policy,
                          daemons->counts_starts,
                          idle_jobs,
                          claiming,
                          cpus_of_others,
                          daemons};
    g_auto(Grants) grants = grants_make(result, &source);
    for (guint i = 0; i < grants.all->len; i++) {
        const Grant *grant = &g_array_index(grants.all, Grant, i);
        if (grant->match->slot->partitionable && isfinite(grant->stop_below))
            offer_leftovers(daemons, grant->match, grant->stop_below);
        open_claim(daemons, grant->match, grant->is_for_one_job);
    }
    daemons->matches_go_on = grants.all->len < result->match_count;
}

void daemons_take_matches(Daemons *daemons, const CycleResult *result)
{
    if (daemons->knobs.is_haggle)
        take_from_haggle(daemons, result);
    for (uint32_t i = 0; !daemons->knobs.is_haggle && i < result->match_count; i++)
        take_from_htcondor(daemons, &result->matches[i]);
}

/* A start that a schedd makes by itself, of a job from queue_find_job(). */
typedef struct {
    Slot slot;
    SubmitterRecord submitter;
    Match match;
} OwnMatch;

static const Match *own_match(OwnMatch *own, const Daemons *daemons, const Job *job, AdvertisedSlot *on,
                              const Ad *ad)
{
    const FitTester *tester = daemons->tester;
    own->slot = (Slot){ad, on, literal_text(ad, NAME("Name")), daemons->simulation->policy->match.match_exprs,
                       .partitionable = tester->resources->count > 0};
    own->submitter = (SubmitterRecord){.name = job->submitter->name};
    own->match =
        (Match){job, &own->slot, &own->submitter, .cut = tester->cut, .cut_count = tester->resources->count};
    return &own->match;
}

/* False once the schedd is done with them. */
static bool take_leftovers_once(Daemons *daemons, const Leftovers *leftovers)
{
    Simulation *simulation = daemons->simulation;
    g_autoptr(ConstAd) remainder = advertised_slot_remainder(leftovers->slot, NULL);
    double cpus = ad_number(simulation->evaluator, remainder, NAME("Cpus"), 0);
    if (cpus <= 0 || cpus < leftovers->stop_below - TOLERANCE)
        return false;
    g_autoptr(ConstAd) seen = slot_ad_for_matching(&simulation->policy->match, remainder);
    const Job *job = queue_find_job(daemons, leftovers->queue, seen);
    OwnMatch own;
    if (job != NULL)
        open_claim(daemons, own_match(&own, daemons, job, leftovers->slot, seen), false);
    return job != NULL;
}

/* A schedd talks to all its startds at once, so they take turns. */
static void take_leftovers(Daemons *daemons)
{
    while (daemons->leftovers->len > 0) {
        Leftovers *all = &g_array_index(daemons->leftovers, Leftovers, 0);
        guint kept = 0;
        for (guint i = 0; i < daemons->leftovers->len; i++)
            if (take_leftovers_once(daemons, &all[i]))
                all[kept++] = all[i];
        g_array_set_size(daemons->leftovers, kept);
    }
}

void daemons_after_cycle(Daemons *daemons)
{
    take_leftovers(daemons);
    Schedule *schedule = &daemons->simulation->driver->schedule;
    if (!daemons->knobs.is_haggle)
        schedule->wake = 0;
    /* Then the next cycle comes in a second, whatever the delay. */
    if (daemons->matches_go_on) {
        schedule->last += 1 - schedule->delay;
        schedule->changed = true;
    }
}

/* From a job's end to the negotiator's seeing its cores free takes the real daemons a second and a half. */
static void release(Daemons *daemons, AdvertisedSlot *on, const Ad *claim)
{
    Simulation *simulation = daemons->simulation;
    SimJob *ended = g_new(SimJob, 1);
    *ended = (SimJob){.link.data = ended};
    g_queue_push_tail_link(&simulation->jobs, &ended->link);
    slot_claim_open(&ended->claim, on, claim);
    AdBuilder *shown = ad_builder_new(slot_claim_claimed_ad(&ended->claim));
    ad_builder_set_string(shown, NAME("State"), "Preempting");
    slot_claim_show(&ended->claim, ad_builder_end(shown));
    event_queue_plan(&simulation->events, &ended->event, EVENT_CLAIM_ENDS,
                     simulation->now + 1 + (int64_t)(daemons->claims_ended++ % 2));
}

void daemons_finish_job(Daemons *daemons, SimJob *job)
{
    Simulation *simulation = daemons->simulation;
    const SimQueue *queue = queue_of_job(daemons, job->ad);
    AdvertisedSlot *on = job->claim.on;
    int64_t expires = job->claim_expires;
    g_autoptr(ConstAd) claim = ad_ref(job->claim.ad);
    g_autoptr(ConstAd) claimed = ad_ref(slot_claim_claimed_ad(&job->claim));
    sim_job_finish(simulation, job);

    bool is_reusable = simulation->now < MIN(expires, simulation->workload->end) && !slot_is_draining(on);
    const Job *next = is_reusable ? queue_find_job(daemons, queue, claimed) : NULL;
    if (next == NULL) {
        release(daemons, on, claim);
        return;
    }
    OwnMatch own;
    ((SimJob *)next->data)->claim_expires = expires;
    match_start(simulation, own_match(&own, daemons, next, on, claimed));
}

void daemons_end_claim(Daemons *daemons, SimJob *ended)
{
    const AdvertisedSlot *on = ended->claim.on;
    sim_job_free(daemons->simulation, ended);
    defrag_note_claims(daemons->defrag, on, 0);
}
