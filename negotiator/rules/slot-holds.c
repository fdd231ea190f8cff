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
#include "negotiator/rules/hold-sites.h"
#include "negotiator/rules/reservation-line.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

enum {
    /* Trying a job on an emptied machine takes microseconds, and a job that fits none tries them all. So a
     * cycle starts no search after this many tries, and a job whose search was long and vain is paused. */
    MAX_TRIES = 4096,
    LONG_SEARCH = 64,
};

struct SlotHolds {
    const RuleContext *context;
    SlotHold **by_slot;

    /* While choosing. */
    const ReservationSettings *settings;
    const GPtrArray *earlier;
    GangTable *gangs;    /* made when needed */
    GHashTable *sites;   /* see sites_in() */
    GHashTable *emptied; /* ads, by slot */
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
    GHashTable *ruled_out;  /* those that were too small */
    Sites *open;            /* under a key: the gang's own copy of all, from which it drops those */
} HoldNeed;

static void hold_free(void *data)
{
    SlotHold *hold = data;
    g_array_unref(hold->resources);
    g_free(hold);
}

/* Those of a domain, or with NULL all. */
static Sites *sites_in(SlotHolds *holds, const AdGroup *domain)
{
    Sites *sites = g_hash_table_lookup(holds->sites, domain);
    if (sites == NULL) {
        g_hash_table_insert(holds->sites, (void *)domain, sites = sites_new(holds->context));
        const GPtrArray *slots = domain != NULL ? domain->members : pool_slots(holds->context->pool);
        for (guint i = 0; i < slots->len; i++)
            sites_add(sites, slots->pdata[i], false);
    }
    return sites;
}

static Sites *earlier_sites(const SlotHolds *holds, const Submitter *submitter)
{
    Evaluator *evaluator = holds->context->evaluator;
    Sites *sites = sites_new(holds->context);
    for (guint i = 0; i < holds->earlier->len; i++) {
        const Ad *note = holds->earlier->pdata[i];
        if (strcmp(ad_string(evaluator, note, NAME("Submitter"), ""), submitter->name) != 0)
            continue;
        const Slot *slot = pool_find_slot(holds->context->pool, ad_string(evaluator, note, NAME("Slot"), ""));
        if (slot != NULL && holds->by_slot[slot->index] == NULL)
            sites_add(sites, slot, true);
    }
    return sites;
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

/* Borrowed. Gangs that fail try the same slots again and again. */
static const Ad *emptied_ad(SlotHolds *holds, const Slot *slot)
{
    const Ad *emptied = g_hash_table_lookup(holds->emptied, slot);
    if (emptied != NULL)
        return emptied;
    ChildSlots children = {.context = holds->context, .slot = slot};
    emptied = slot_emptied(holds->context->evaluator, slot->ad, list_children, &children);
    g_clear_pointer(&children.ads, g_ptr_array_unref);
    g_hash_table_insert(holds->emptied, (void *)slot, (void *)emptied);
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
    const Ad *emptied = emptied_ad(holds, slot);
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

static const AdGroup *domain_for(const SlotHolds *holds, const HoldNeed *need, const Slot *slot)
{
    return need->key != NULL ? ad_index_group_of(pool_slot_index(holds->context->pool), need->key, slot->ad)
                             : NULL;
}

static bool is_ruled_out(const HoldNeed *need, const AdGroup *domain)
{
    return need->key != NULL && (domain == NULL || (*need->domain != NULL && domain != *need->domain) ||
                                 g_hash_table_contains(need->ruled_out, domain));
}

/* Returns false if no more is to be held for this need. */
static bool try_site(SlotHolds *holds, HoldNeed *need, const Slot *slot)
{
    if (holds->by_slot[slot->index] != NULL)
        return true;
    const AdGroup *domain = domain_for(holds, need, slot);
    if (is_ruled_out(need, domain))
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

/* Those that are further than `after`, if it is not NULL. Returns as try_site(). */
static bool try_sites(SlotHolds *holds, HoldNeed *need, Sites *sites, const Site *after)
{
    sites_start(sites, need->run->jobs[0]);
    for (const Site *site; (site = sites_next(sites)) != NULL;)
        if ((after == NULL || site_is_closer(after, site)) && !try_site(holds, need, site->slot))
            return false;
    return true;
}

/* The closest site that fits settles the domain, and the rest must be there. */
static void try_any_domain(SlotHolds *holds, HoldNeed *need)
{
    sites_start(need->open, need->run->jobs[0]);
    for (const Site *site; (site = sites_next(need->open)) != NULL;) {
        if (is_ruled_out(need, domain_for(holds, need, site->slot))) {
            sites_drop(need->open);
        } else if (!try_site(holds, need, site->slot)) {
            return;
        } else if (*need->domain != NULL) {
            try_sites(holds, need, sites_in(holds, *need->domain), site);
            return;
        }
    }
}

static void meet_need(SlotHolds *holds, HoldNeed *need)
{
    g_autoptr(Sites) earlier = earlier_sites(holds, need->reservation->job->submitter);
    if (!try_sites(holds, need, earlier, NULL) && !need->reservation->deferred)
        return;
    if (need->key != NULL && *need->domain == NULL)
        try_any_domain(holds, need);
    else
        try_sites(holds, need, sites_in(holds, *need->domain), NULL);
}

/* Holding part of what a gang needs would only keep cores idle. */
static void hold_for_gang(SlotHolds *holds, Reservation *reservation, const Gang *gang)
{
    const AdGroup *home = NULL;
    if (gang->key != NULL && gang->running->len > 0)
        home = ad_index_group_of(pool_slot_index(holds->context->pool), gang->key,
                                 ((const Slot *)gang->running->pdata[0])->ad);
    g_autoptr(GHashTable) ruled_out = g_hash_table_new(NULL, NULL);
    g_autoptr(Sites) open = gang->key != NULL ? sites_copy(sites_in(holds, NULL)) : NULL;
    for (bool again = true; again;) {
        const AdGroup *domain = home;
        uint32_t missing = gang_shortfall(gang);
        for (guint i = 0; i < gang->runs->len && missing > 0 && !holds->exhausted; i++) {
            const JobRun *run = gang->runs->pdata[i];
            uint32_t jobs = MIN(run->count, missing);
            HoldNeed need = {reservation, run, jobs, gang->key, &domain, ruled_out, open};
            meet_need(holds, &need);
            missing -= jobs - need.jobs;
        }
        if (missing == 0)
            return;
        again = domain != home && !holds->exhausted;
        g_hash_table_add(ruled_out, (void *)domain);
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
    if (defer_if_past_part(holds, reservation, 0) || !cycle_may_start(holds->context->cycle, job, 0))
        return;
    if (gang == NULL)
        hold_for_run(holds, reservation);
    else if (reservation->is_gang && reservation->run == gang->runs->pdata[0])
        hold_for_gang(holds, reservation, gang);
}

/* Lets no submitter pass `part`. One that would, or that has had its share, is excused. */
static void choose_up_to(SlotHolds *holds, ReservationLine *line, double part, GPtrArray *chosen,
                         Windows *paused)
{
    holds->part = part;
    holds->exhausted = false;
    for (Reservation *reservation;
         !holds->exhausted && holds->tries < MAX_TRIES && (reservation = line_first(line)) != NULL;) {
        if (!is_under_share(holds, reservation->job->submitter)) {
            line_excuse_first(line);
            continue;
        }
        if (reservation->holds == NULL)
            reservation->holds = g_ptr_array_new_with_free_func(hold_free);
        uint32_t tries = holds->tries;
        bool had_holds = reservation->holds->len > 0;
        choose_for(holds, reservation);
        if (reservation->holds->len > 0 && !had_holds)
            g_ptr_array_add(chosen, reservation);
        if (reservation->holds->len == 0 && !reservation->deferred && !holds->exhausted &&
            holds->tries - tries > LONG_SEARCH)
            reservation_pause(reservation, paused);
        (reservation->deferred ? line_excuse_first : line_drop_first)(line);
    }
}

SlotHolds *holds_choose(const RuleContext *context, const ReservationSettings *settings,
                        ReservationLine *line, GPtrArray *chosen, const GPtrArray *earlier, Windows *paused)
{
    SlotHolds *holds = context_new0(context, SlotHolds, 1);
    *holds = (SlotHolds){
        .context = context,
        .by_slot = context_new0(context, SlotHold *, pool_slots(context->pool)->len),
        .settings = settings,
        .earlier = earlier,
        .emptied = context_table(context, NULL, NULL, NULL, (GDestroyNotify)ad_unref),
        .sites = context_table(context, NULL, NULL, NULL, (GDestroyNotify)sites_free),
        .promised = context_new0(context, double, pool_submitters(context->pool)->len),
        .held_by = context_new0(context, double, pool_submitters(context->pool)->len),
        .budget = settings->max_fraction * pool_size(context->pool),
        .tester = fit_tester_new(context->evaluator, false),
    };
    context_own(context, holds->tester, (GDestroyNotify)fit_tester_free);
    /* Otherwise one submitter's long queue of old jobs would take the whole budget until it was gone. */
    choose_up_to(holds, line, holds->budget / line_submitter_count(line), chosen, paused);
    line_readmit(line);
    choose_up_to(holds, line, INFINITY, chosen, paused);
    INVARIANT(holds->count <= 1 || !(holds->held > holds->budget + 1e-6 * (1 + holds->budget)));
    g_ptr_array_sort(chosen, reservations_compare);
    return holds;
}

SlotHold *hold_on(const SlotHolds *holds, const Slot *slot)
{
    return holds->by_slot[slot->index];
}
