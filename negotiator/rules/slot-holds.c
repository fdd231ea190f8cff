/* Chooses the slots to hold: for each reservation, those closest to having room that would fit the job if
 * emptied.
 *
 * What holds: a slot has at most one hold; the weight held is within the budget, unless there is a single
 * hold; and a gang has holds for all that it needs, or none. count_hold() alone keeps the sums.
 *
 * Cost: a pass over the slots for each run that reserves, and tries on emptied slots, bounded as below. */
#include "negotiator/rules/slot-holds.h"

#include "negotiator/match/emptied.h"
#include "negotiator/match/fit.h"
#include "negotiator/rules/gang-members.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

enum {
    /* Trying a job on an emptied machine takes microseconds, and a job that fits none tries them all. So a
     * cycle starts no search after this many tries, and a job whose search was long and vain is paused. */
    MAX_TRIES = 4096,
    LONG_SEARCH = 64,
    MEASURES = 3,
};

/* A slot that could be held, with what it has free of the resources that closeness goes by. */
typedef struct {
    const Slot *slot;
    double free[MEASURES];
    double distance;
} Site;

struct SlotHolds {
    const RuleContext *context;
    SlotHold **by_slot;

    /* While choosing. */
    const ReservationSettings *settings;
    const GPtrArray *earlier;
    GangTable *gangs; /* made when needed, as is the next */
    GArray *sites;
    FitTester *tester;
    double *promised, *held_by; /* by submitter */
    double budget, held;
    double part; /* of the budget, for one submitter */
    uint32_t count, tries;
    bool exhausted; /* a machine fitted, but was more than may be held */
};

/* What one run of a reservation still needs. */
typedef struct {
    Reservation *reservation;
    const JobRun *run;
    uint32_t jobs;
    const Name *key;        /* the gang's, or NULL */
    const AdGroup **domain; /* the value of it that the gang has settled on, if any yet */
    GPtrArray *ruled_out;   /* those that were too small */
} HoldNeed;

static void hold_free(void *data)
{
    SlotHold *hold = data;
    g_array_unref(hold->resources);
    g_free(hold);
}

static void measure(Evaluator *evaluator, const Ad *ad, bool request, double amounts[MEASURES])
{
    amounts[0] = ad_number(evaluator, ad, request ? NAME("RequestCpus") : NAME("Cpus"), request);
    amounts[1] =
        ad_number(evaluator, ad, request ? NAME("RequestMemory") : NAME("Memory"), request ? 0 : INFINITY);
    amounts[2] = ad_number(evaluator, ad, request ? NAME("RequestGPUs") : NAME("GPUs"), 0);
}

/* A machine's ad is out of date while it is Matched. That is no time to choose it, and no reason to give it
 * up. */
static void add_site(const SlotHolds *holds, GArray *sites, const Slot *slot, bool was_held)
{
    Evaluator *evaluator = holds->context->evaluator;
    bool is_open = slot->candidate || slot->occupant != NULL ||
                   (was_held && slot->partitionable &&
                    g_ascii_strcasecmp(ad_string(evaluator, slot->ad, NAME("State"), ""), "Matched") == 0);
    if (!slot->visible || !is_open || (!slot->partitionable && slot->dynamic))
        return;
    Site site = {.slot = slot};
    if (slot->occupant == NULL)
        measure(evaluator, slot->ad, false, site.free);
    g_array_append_val(sites, site);
}

static GArray *all_sites(SlotHolds *holds)
{
    if (holds->sites == NULL) {
        holds->sites = context_array(holds->context, sizeof(Site));
        const GPtrArray *slots = pool_slots(holds->context->pool);
        for (guint i = 0; i < slots->len; i++)
            add_site(holds, holds->sites, slots->pdata[i], false);
    }
    return holds->sites;
}

static GArray *earlier_sites(const SlotHolds *holds, const Submitter *submitter)
{
    Evaluator *evaluator = holds->context->evaluator;
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(Site));
    for (guint i = 0; holds->earlier != NULL && i < holds->earlier->len; i++) {
        const Ad *note = holds->earlier->pdata[i];
        if (strcmp(ad_string(evaluator, note, NAME("Submitter"), ""), submitter->name) != 0)
            continue;
        const Slot *slot = pool_find_slot(holds->context->pool, ad_string(evaluator, note, NAME("Slot"), ""));
        if (slot != NULL && holds->by_slot[slot->index] == NULL)
            add_site(holds, sites, slot, true);
    }
    return sites;
}

static bool is_closer(const Site *a, const Site *b)
{
    return a->distance != b->distance ? a->distance < b->distance : strcmp(a->slot->name, b->slot->name) < 0;
}

static void sift_down(Site *heap, guint count, guint at)
{
    for (guint child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_closer(&heap[child + 1], &heap[child]);
        if (!is_closer(&heap[child], &heap[at]))
            return;
        Site parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

/* A heap, since the first few nearly always do. A site is as far as the largest fraction of any request that
 * it lacks. */
static void order_sites(const SlotHolds *holds, GArray *sites, const Job *job)
{
    double wanted[MEASURES];
    measure(holds->context->evaluator, job->ad, true, wanted);
    Site *heap = (Site *)sites->data;
    for (Site *site = heap; site < heap + sites->len; site++) {
        site->distance = -INFINITY;
        for (int i = 0; i < MEASURES; i++)
            if (wanted[i] > 0)
                site->distance = fmax(site->distance, 1 - site->free[i] / wanted[i]);
    }
    for (guint i = sites->len / 2; i-- > 0;)
        sift_down(heap, sites->len, i);
}

typedef struct {
    const RuleContext *context;
    const Slot *slot;
    GPtrArray *ads; /* made when needed */
} ChildSlots;

static const GPtrArray *list_children(G_GNUC_UNUSED const Ad *slot, void *data)
{
    ChildSlots *children = data;
    if (children->ads != NULL)
        return children->ads;
    children->ads = g_ptr_array_new();
    g_autoptr(GArray) jobs =
        running_jobs_within(children->context->pool, children->context->evaluator, children->slot);
    for (guint i = 0; i < jobs->len; i++)
        if (g_array_index(jobs, RunningJob, i).slot != children->slot)
            g_ptr_array_add(children->ads, (void *)g_array_index(jobs, RunningJob, i).slot->ad);
    return children->ads;
}

static const Ad *emptied_ad(SlotHolds *holds, const Slot *slot)
{
    ChildSlots children = {.context = holds->context, .slot = slot};
    const Ad *emptied = slot_emptied(holds->context->evaluator, slot->ad, list_children, &children);
    g_clear_pointer(&children.ads, g_ptr_array_unref);
    return emptied;
}

static double emptied_weight(const SlotHolds *holds, const Slot *slot, const Ad *emptied)
{
    const MatchPolicy *policy = &holds->context->policy->match;
    return slot->partitionable ? slot_weight(policy, holds->context->evaluator, &(Scope){.ad = emptied}, true)
                               : slot->weight;
}

/* Free resources alone may not be enough for these. */
static bool needs_machine_to_itself(Evaluator *evaluator, const Job *job)
{
    return job_attribute(job->ad, NAME("AntiAffinity")) != NULL ||
           g_ascii_strcasecmp(ad_string(evaluator, job->ad, NAME("CpuPlacement"), "any"), "any") != 0;
}

/* NULL if the job would not fit. A gang packs each machine; other jobs each wait for one of their own. */
static SlotHold *plan_hold(SlotHolds *holds, const HoldNeed *need, const Slot *slot)
{
    Evaluator *evaluator = holds->context->evaluator;
    const Job *job = need->run->jobs[0];
    holds->tries++;
    const Scope scope = matcher_job_scope(holds->context->matcher, job);
    g_autoptr(ConstAd) emptied = emptied_ad(holds, slot);
    if (!fit_tester_fits(holds->tester, &scope, emptied))
        return NULL;

    SlotHold *hold = g_new(SlotHold, 1);
    *hold = (SlotHold){.reservation = need->reservation, .slot = slot, .run = need->run};
    hold->resources = g_array_new(FALSE, FALSE, sizeof(HeldResource));
    double largest_part = 0, cpus_part = 1;
    for (guint i = 0; i < holds->tester->resources->count; i++) {
        const Resource *resource = &holds->tester->resources->items[i];
        HeldResource held = {resource->name, resource->request, 0,
                             ad_number(evaluator, slot->ad, resource->name, 0)};
        double total = 0;
        value_to_number(holds->tester->steps[i].wanted, &held.each);
        value_to_number(holds->tester->steps[i].offered, &total);
        if (held.each <= 0)
            continue;
        g_array_append_val(hold->resources, held);
        largest_part = fmax(largest_part, held.each / total);
        cpus_part = name_equal(resource->name, NAME("Cpus")) ? held.each / total : cpus_part;
    }
    bool is_cut = largest_part > 0 && !holds->context->policy->match.whole_slots;
    bool packs = is_cut && need->reservation->is_gang && job_attribute(job->ad, NAME("AntiAffinity")) == NULL;
    hold->whole = !is_cut || needs_machine_to_itself(evaluator, job);
    hold->first_jobs = hold->jobs =
        packs ? (uint32_t)fmin(need->jobs, floor(1 / largest_part + TOLERANCE)) : 1;
    double weight = emptied_weight(holds, slot, emptied);
    hold->weight = hold->whole ? weight : weight * largest_part * hold->jobs;
    hold->cost = is_cut ? weight * cpus_part * hold->jobs : weight;
    return hold;
}

static void count_hold(SlotHolds *holds, SlotHold *hold, int sign)
{
    g_assert(holds->by_slot[hold->slot->index] == (sign > 0 ? NULL : hold));
    holds->by_slot[hold->slot->index] = sign > 0 ? hold : NULL;
    holds->held += sign * hold->weight;
    holds->held_by[hold->reservation->job->submitter->index] += sign * hold->weight;
    holds->count += sign;
    holds->promised[hold->reservation->job->submitter->index] += sign * hold->cost;
}

static bool is_under_share(const SlotHolds *holds, const Submitter *submitter)
{
    const SubmitterRecord *record = cycle_submitter(holds->context->cycle, submitter);
    return submitter_may_reserve(record, holds->promised[submitter->index]);
}

/* A submitter's first hold may be larger than its part. Once one is deferred, so are its later ones, which
 * spares each of them a search. */
static bool defer_if_past_part(SlotHolds *holds, Reservation *reservation, double more)
{
    double *held = &holds->held_by[reservation->job->submitter->index];
    reservation->deferred = *held > TOLERANCE && *held + more > holds->part + TOLERANCE;
    if (reservation->deferred)
        *held = INFINITY;
    return reservation->deferred;
}

bool hold_has_room(const SlotHold *hold)
{
    for (guint i = 0; i < hold->resources->len; i++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, i);
        if (resource->free < hold->first_jobs * resource->each - TOLERANCE)
            return false;
    }
    return hold->slot->occupant == NULL && hold->slot->candidate;
}

/* Returns false if no more is to be held for this need. */
static bool try_site(SlotHolds *holds, HoldNeed *need, const Slot *slot)
{
    const AdGroup *domain =
        need->key != NULL ? ad_index_group_of(pool_slot_index(holds->context->pool), need->key, slot->ad)
                          : NULL;
    if (holds->by_slot[slot->index] != NULL ||
        (need->key != NULL && (domain == NULL || (*need->domain != NULL && domain != *need->domain) ||
                               g_ptr_array_find(need->ruled_out, domain, NULL))))
        return true;
    SlotHold *hold = plan_hold(holds, need, slot);
    if (hold == NULL)
        return true;
    const Job *job = need->run->jobs[0];
    /* Room that is there already costs no wait, and a smaller job's hold would spoil it. */
    bool counts_against_part = !need->reservation->is_gang && (hold->whole || !hold_has_room(hold));
    bool may_start =
        !(counts_against_part && defer_if_past_part(holds, need->reservation, hold->weight)) &&
        cycle_may_start(holds->context->cycle, job, holds->promised[job->submitter->index] + hold->cost);
    holds->exhausted =
        may_start && holds->count > 0 && holds->held + hold->weight > holds->budget + TOLERANCE;
    if (!may_start || holds->exhausted) {
        hold_free(hold);
        return false;
    }
    count_hold(holds, hold, 1);
    g_ptr_array_add(need->reservation->holds, hold);
    *need->domain = domain;
    need->jobs -= hold->jobs;
    return need->jobs > 0 && (need->reservation->is_gang || is_under_share(holds, job->submitter));
}

static bool try_sites(SlotHolds *holds, HoldNeed *need, GArray *sites)
{
    order_sites(holds, sites, need->run->jobs[0]);
    Site *heap = (Site *)sites->data;
    for (guint left = sites->len; left > 0;) {
        Site closest = heap[0];
        heap[0] = heap[--left];
        heap[left] = closest;
        sift_down(heap, left, 0);
        if (!try_site(holds, need, closest.slot))
            return false;
    }
    return true;
}

static void meet_need(SlotHolds *holds, HoldNeed *need)
{
    g_autoptr(GArray) earlier = earlier_sites(holds, need->reservation->job->submitter);
    if (try_sites(holds, need, earlier) || need->reservation->deferred)
        try_sites(holds, need, all_sites(holds));
}

/* Holding part of what a gang needs would only keep cores idle. */
static void hold_for_gang(SlotHolds *holds, Reservation *reservation, const Gang *gang)
{
    const AdGroup *home = NULL;
    if (gang->key != NULL && gang->running->len > 0)
        home = ad_index_group_of(pool_slot_index(holds->context->pool), gang->key,
                                 ((const Slot *)gang->running->pdata[0])->ad);
    g_autoptr(GPtrArray) ruled_out = g_ptr_array_new();
    for (bool again = true; again;) {
        const AdGroup *domain = home;
        uint32_t missing = gang_shortfall(gang);
        for (guint i = 0; i < gang->runs->len && missing > 0 && !holds->exhausted; i++) {
            const JobRun *run = gang->runs->pdata[i];
            uint32_t jobs = MIN(run->count, missing);
            HoldNeed need = {reservation, run, jobs, gang->key, &domain, ruled_out};
            meet_need(holds, &need);
            missing -= jobs - need.jobs;
        }
        if (missing == 0)
            return;
        again = domain != home && !holds->exhausted;
        g_ptr_array_add(ruled_out, (void *)domain);
        for (guint i = 0; i < reservation->holds->len; i++)
            count_hold(holds, reservation->holds->pdata[i], -1);
        g_ptr_array_set_size(reservation->holds, 0);
    }
    /* One that is too large on its own must not stand in the way of those behind it. */
    holds->exhausted &= holds->count > 0;
}

/* Fair share gives a one-core job the next core that comes free, unless it lacks something else there. */
static bool could_starve(const RuleContext *context, const Job *job)
{
    if (ad_boolean(context->evaluator, job->ad, NAME("OnePerMachine"), false))
        return false;
    return ad_number(context->evaluator, job->ad, NAME("RequestCpus"), 1) > 1 ||
           needs_machine_to_itself(context->evaluator, job) ||
           (matcher_may_offer(context->matcher, OFFER_FREE) && !fits_free_slot(context, job, NULL));
}

static void hold_for_run(SlotHolds *holds, Reservation *reservation)
{
    const RuleContext *context = holds->context;
    if (!could_starve(context, reservation->job))
        return;
    const AdGroup *no_domain = NULL;
    HoldNeed need = {.reservation = reservation, .run = reservation->run, .jobs = 1, .domain = &no_domain};
    uint32_t most = MIN(need.run->count, pool_slots(context->pool)->len);
    while (need.jobs < most && (double)(context->now - job_idle_since(context, need.run->jobs[need.jobs])) >=
                                   holds->settings->delay)
        need.jobs++;
    need.jobs -= reservation->holds->len;
    if (need.jobs > 0)
        meet_need(holds, &need);
}

static void choose_for(SlotHolds *holds, Reservation *reservation)
{
    const Job *job = reservation->job;
    if (holds->gangs == NULL && ad_lookup(job->ad, NAME("GangName")) != NULL)
        holds->gangs = gang_table_new(holds->context);
    const Gang *gang = holds->gangs != NULL ? gang_of_idle(holds->gangs, job) : NULL;
    reservation->is_gang = gang != NULL && gang_shortfall(gang) > 0;
    if (defer_if_past_part(holds, reservation, 0) || !is_under_share(holds, job->submitter) ||
        !cycle_may_start(holds->context->cycle, job, 0))
        return;
    if (gang == NULL)
        hold_for_run(holds, reservation);
    else if (reservation->is_gang && reservation->run == gang->runs->pdata[0])
        hold_for_gang(holds, reservation, gang);
}

static guint count_submitters(const GPtrArray *reservations)
{
    g_autoptr(GHashTable) submitters = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < reservations->len; i++)
        g_hash_table_add(submitters, (void *)((const Reservation *)reservations->pdata[i])->job->submitter);
    return g_hash_table_size(submitters);
}

/* Takes up the reservations that are new or deferred, and lets no submitter pass `part`. */
static void choose_up_to(SlotHolds *holds, GPtrArray *reservations, double part, Windows *paused)
{
    holds->part = part;
    holds->exhausted = false;
    for (guint i = 0; i < reservations->len && !holds->exhausted && holds->tries < MAX_TRIES; i++) {
        Reservation *reservation = reservations->pdata[i];
        if (reservation->holds != NULL && !reservation->deferred)
            continue;
        if (reservation->holds == NULL)
            reservation->holds = g_ptr_array_new_with_free_func(hold_free);
        uint32_t tries = holds->tries;
        choose_for(holds, reservation);
        if (reservation->holds->len == 0 && !reservation->deferred && !holds->exhausted &&
            holds->tries - tries > LONG_SEARCH)
            reservation_pause(reservation, paused);
    }
}

SlotHolds *holds_choose(const RuleContext *context, const ReservationSettings *settings,
                        GPtrArray *reservations, const GPtrArray *earlier, Windows *paused)
{
    SlotHolds *holds = context_new0(context, SlotHolds, 1);
    *holds = (SlotHolds){
        .context = context,
        .by_slot = context_new0(context, SlotHold *, pool_slots(context->pool)->len),
        .settings = settings,
        .earlier = earlier,
        .promised = context_new0(context, double, pool_submitters(context->pool)->len),
        .held_by = context_new0(context, double, pool_submitters(context->pool)->len),
        .budget = settings->max_fraction * pool_size(context->pool),
        .tester = fit_tester_new(context->evaluator, false),
    };
    context_own(context, holds->tester, (GDestroyNotify)fit_tester_free);
    /* Otherwise one submitter's long queue of old jobs would take the whole budget until it was gone. */
    choose_up_to(holds, reservations, holds->budget / count_submitters(reservations), paused);
    choose_up_to(holds, reservations, INFINITY, paused);
    INVARIANT(holds->count <= 1 || !(holds->held > holds->budget + 1e-6 * (1 + holds->budget)));
    for (guint i = reservations->len; i-- > 0;) {
        const GPtrArray *chosen = ((const Reservation *)reservations->pdata[i])->holds;
        if (chosen == NULL || chosen->len == 0)
            g_ptr_array_remove_index(reservations, i);
    }
    return holds;
}

SlotHold *hold_on(const SlotHolds *holds, const Slot *slot)
{
    return holds->by_slot[slot->index];
}
