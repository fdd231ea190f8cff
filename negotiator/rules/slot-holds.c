/* Chooses the slots to hold: for each reservation, those closest to having room that would fit the job if
 * emptied.
 *
 * What holds: a slot has at most one hold; the weight held is within the budget, unless there is a single
 * hold; what is held for a debt is within it; and a gang has holds for all that it needs, or none.
 * count_hold() alone keeps the sums.
 *
 * Cost: a pass over the slots for each run that reserves, and tries on emptied slots, bounded as below. */
#include "negotiator/rules/slot-holds.h"

#include "negotiator/rules/hold-choice-private.h"
#include "negotiator/rules/hold-sites.h"
#include "negotiator/rules/reservation-line.h"
#include "negotiator/rules/support.h"

#include <math.h>

enum {
    MOST_AVOIDED = 8,
};

typedef struct {
    const Ad *note;
    const Submitter *submitter;
} EarlierHold;

/* What one run of a reservation still needs. */
typedef struct {
    Reservation *reservation;
    const JobRun *run;
    uint32_t jobs;
    const Name *key;        /* the gang's, or NULL */
    const AdGroup **domain; /* the value of it that the gang has settled on, if any yet */
    GHashTable *ruled_out;  /* those that were too small */
    Sites *open;            /* under a key: the gang's own copy of all, from which it drops those */
    bool only_ready;        /* it takes only a slot on which a job could start now */
    bool avoids_own_jobs;
    uint32_t avoided; /* sites, for that reason */
} HoldNeed;

/* A debt takes over no machine from a long wait, nor one on which cores have gathered for another debt. */
static bool is_open_to_debts(const SlotHolds *holds, const Slot *slot)
{
    const EarlierHold *earlier = g_hash_table_lookup(holds->earlier, slot);
    return earlier == NULL || (ad_lookup(earlier->note, NAME("ForDebtTo")) != NULL &&
                               ad_number(holds->context->evaluator, earlier->note, NAME("IdleCpus"), 0) == 0);
}

/* Those of a domain, or with NULL all. */
static Sites *sites_in(SlotHolds *holds, const AdGroup *domain)
{
    Sites *sites = g_hash_table_lookup(holds->sites, domain);
    if (sites == NULL) {
        g_hash_table_insert(holds->sites, (void *)domain, sites = sites_new(holds->context));
        const GPtrArray *slots = domain != NULL ? domain->members : pool_slots(holds->context->pool);
        if (holds->outlooks != NULL)
            sites_go_by_time(sites, holds->outlooks);
        for (guint i = 0; i < slots->len; i++)
            if (holds->outlooks == NULL || is_open_to_debts(holds, slots->pdata[i]))
                sites_add(sites, slots->pdata[i], false);
    }
    return sites;
}

static void read_notes(SlotHolds *holds, const GPtrArray *notes)
{
    const RuleContext *context = holds->context;
    EarlierHold *all = context_new0(context, EarlierHold, notes->len);
    for (guint i = 0; i < notes->len; i++) {
        const Ad *note = notes->pdata[i];
        const Slot *slot =
            pool_find_slot(context->pool, ad_string(context->evaluator, note, NAME("Slot"), ""));
        const Submitter *submitter =
            pool_find_submitter(context->pool, ad_string(context->evaluator, note, NAME("Submitter"), ""));
        /* After a start, a debt's machine is chosen anew: it may have none but the creditor's jobs left. */
        if (slot == NULL || submitter == NULL ||
            ad_boolean(context->evaluator, note, NAME("JobStarted"), false))
            continue;
        all[i] = (EarlierHold){note, submitter};
        g_hash_table_insert(holds->earlier, (void *)slot, &all[i]);
        Sites *sites = g_hash_table_lookup(holds->earlier_sites, submitter);
        if (sites == NULL)
            g_hash_table_insert(holds->earlier_sites, (void *)submitter, sites = sites_new(context));
        sites_add(sites, slot, true);
    }
}

const Ad *hold_earlier_note(const SlotHolds *holds, const Slot *slot, const Submitter *submitter)
{
    const EarlierHold *earlier = g_hash_table_lookup(holds->earlier, slot);
    return earlier != NULL && earlier->submitter == submitter ? earlier->note : NULL;
}

static void count_hold(SlotHolds *holds, SlotHold *hold, int sign)
{
    g_assert(holds->by_slot[hold->slot->index] == (sign > 0 ? NULL : hold));
    holds->by_slot[hold->slot->index] = sign > 0 ? hold : NULL;
    holds->held += sign * hold->weight;
    holds->held_by[hold->reservation->job->submitter->index] += sign * hold->weight;
    holds->count += sign;
    holds->promised[hold->reservation->job->submitter->index] += sign * hold->cost;
    hold->reservation->places += sign * hold->jobs;
    if (hold->debt != NULL) {
        creditor_take(holds->creditor, sign * hold->owed_each * hold->jobs);
        hold->debt->held += sign * hold->owed_each * hold->jobs;
    }
}

static bool is_under_share(const SlotHolds *holds, const Submitter *submitter)
{
    const SubmitterRecord *record = cycle_submitter(holds->context->cycle, submitter);
    return submitter_may_reserve(record, holds->promised[submitter->index]);
}

static double room_in_debt(const SlotHolds *holds)
{
    return holds->creditor != NULL ? creditor_room(holds->creditor, holds->within_own_share) : INFINITY;
}

static bool may_hold_more(const SlotHolds *holds, const Submitter *submitter)
{
    return holds->creditor != NULL ? holds_creditor_may_hold_more(holds) : is_under_share(holds, submitter);
}

static bool is_past_limit(const SlotHolds *holds, const SlotHold *hold)
{
    return (holds->count > 0 && holds->held + hold->weight > holds->budget + TOLERANCE) ||
           hold->owed_each * hold->jobs > room_in_debt(holds) + TOLERANCE;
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

static bool passes_over_own_jobs(const SlotHolds *holds, HoldNeed *need, const Slot *slot)
{
    const RuleContext *context = holds->context;
    const Job *job = need->run->jobs[0];
    /* These have no room just because one job has ended. */
    if (need->reservation->is_gang || job_needs_machine_to_itself(context->evaluator, job))
        return false;
    bool runs_any = cycle_submitter(context->cycle, job->submitter)->usage > 0;
    OwnJobs own = runs_any ? site_own_jobs(context, slot, job) : OWN_JOBS_NONE;
    bool avoids = own == OWN_JOBS_BESIDE && need->avoids_own_jobs;
    need->avoided += avoids;
    return avoids || own == OWN_JOBS_IN_THE_WAY;
}

/* Returns false if no more is to be held for this need. */
static bool try_site(SlotHolds *holds, HoldNeed *need, const Slot *slot)
{
    if (holds->by_slot[slot->index] != NULL)
        return true;
    const AdGroup *domain = domain_for(holds, need, slot);
    if (is_ruled_out(need, domain))
        return true;
    const Job *job = need->run->jobs[0];
    holds->tries++;
    if (holds->creditor == NULL && passes_over_own_jobs(holds, need, slot))
        return true;
    const HoldRequest request = {need->reservation,
                                 need->run,
                                 need->jobs,
                                 hold_earlier_note(holds, slot, job->submitter),
                                 holds->creditor != NULL ? holds->creditor->debt : NULL,
                                 lesser(room_in_debt(holds), holds->budget - holds->held)};
    SlotHold *hold = hold_plan(holds->planner, &request, slot);
    if (hold != NULL && need->only_ready && !(hold_has_room(hold) && hold_is_usable(holds->context, hold)))
        g_clear_pointer(&hold, hold_free);
    if (hold == NULL)
        return true;
    /* Room that is there already costs no wait, and a smaller job's hold would spoil it. */
    bool counts_against_part = !need->reservation->is_gang && (hold->needs_empty || !hold_has_room(hold));
    bool may_start =
        !(counts_against_part && defer_if_past_part(holds, need->reservation, hold->weight)) &&
        cycle_may_start(holds->context->cycle, job, holds->promised[job->submitter->index] + hold->cost);
    holds->exhausted = may_start && is_past_limit(holds, hold);
    if (!may_start || holds->exhausted) {
        hold_free(hold);
        return false;
    }
    count_hold(holds, hold, 1);
    g_ptr_array_add(need->reservation->holds, hold);
    *need->domain = domain;
    need->jobs -= hold->jobs;
    return need->jobs > 0 && (need->reservation->is_gang || may_hold_more(holds, job->submitter));
}

/* Those that are further than `after`, if it is not NULL. Returns as try_site(). */
static bool try_sites(SlotHolds *holds, HoldNeed *need, Sites *sites, const Site *after)
{
    sites_start(sites, need->run->jobs[0]);
    uint32_t misses = 0;
    for (const Site *site; need->avoided < MOST_AVOIDED &&
                           (!need->only_ready || (sites_next_has_room(sites) && misses < LONG_SEARCH)) &&
                           (site = sites_next(sites)) != NULL;) {
        uint32_t jobs = need->jobs;
        const SlotHold *hold = holds->by_slot[site->slot->index];
        /* Only a gang that is being placed gives a hold back. */
        if (hold != NULL && hold->reservation != need->reservation)
            sites_drop(sites);
        else if ((after == NULL || site_is_closer(after, site)) && !try_site(holds, need, site->slot))
            return false;
        misses += hold == NULL && need->jobs == jobs;
    }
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

/* Before those that are still emptying, or the machine that a creditor's job has just left would be lost to
 * smaller ones. Returns as try_site(). */
static bool try_ready_sites(SlotHolds *holds, HoldNeed *need, Sites *earlier)
{
    need->only_ready = true;
    bool needs_more =
        try_sites(holds, need, earlier, NULL) && try_sites(holds, need, sites_in(holds, NULL), NULL);
    need->only_ready = false;
    return needs_more;
}

static void try_new_sites(SlotHolds *holds, HoldNeed *need, Sites *sites)
{
    need->avoids_own_jobs = true;
    if (!try_sites(holds, need, sites, NULL) || need->avoided == 0)
        return;
    need->avoids_own_jobs = false;
    need->avoided = 0;
    try_sites(holds, need, sites, NULL);
}

static void meet_need(SlotHolds *holds, HoldNeed *need)
{
    Sites *earlier = g_hash_table_lookup(holds->earlier_sites, need->reservation->job->submitter);
    if (earlier != NULL && holds->creditor != NULL && !need->reservation->is_gang &&
        !try_ready_sites(holds, need, earlier) && !need->reservation->deferred)
        return;
    if (earlier != NULL && !try_sites(holds, need, earlier, NULL) && !need->reservation->deferred)
        return;
    /* Surplus may be gone before a machine has emptied for it, so that waits until the debt is paid. */
    if (holds->creditor == NULL && g_hash_table_contains(holds->for_debts, need->run))
        return;
    if (need->key != NULL && *need->domain == NULL)
        try_any_domain(holds, need);
    else
        try_new_sites(holds, need, sites_in(holds, *need->domain));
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
            HoldNeed need = {reservation, run, jobs, gang->key, &domain, ruled_out, .open = open};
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
    return ad_number(context->evaluator, job->ad, NAME("RequestCpus"), 1) > 1 ||
           job_needs_machine_to_itself(context->evaluator, job) ||
           (matcher_may_offer(context->matcher, OFFER_FREE) && !fits_free_slot(context, job, NULL));
}

static void hold_for_run(SlotHolds *holds, Reservation *reservation)
{
    const RuleContext *context = holds->context;
    const AdGroup *no_domain = NULL;
    HoldNeed need = {.reservation = reservation, .run = reservation->run, .domain = &no_domain};
    double delay = holds->creditor != NULL ? holds->settings->debt_delay : holds->settings->delay;
    /* Only a debt holds a machine for several. */
    double places = pool_slots(context->pool)->len + (holds->creditor != NULL ? pool_size(context->pool) : 0);
    uint32_t most = (uint32_t)fmin(need.run->count, places);
    need.jobs = delay > 0 ? 1 : most;
    while (need.jobs < most &&
           (double)(context->now - job_idle_since(context, need.run->jobs[need.jobs])) >= delay)
        need.jobs++;
    need.jobs -= MIN(need.jobs, reservation->places);
    if (need.jobs > 0)
        meet_need(holds, &need);
}

/* Returns as holds_choose_for(). */
static bool hold_for(SlotHolds *holds, Reservation *reservation)
{
    const RuleContext *context = holds->context;
    const Job *job = reservation->job;
    if (holds->gangs == NULL && ad_lookup(job->ad, NAME("GangName")) != NULL)
        holds->gangs = gang_table_new(context);
    const Gang *gang = holds->gangs != NULL ? gang_of_idle(holds->gangs, job) : NULL;
    reservation->is_gang = gang != NULL && gang_shortfall(gang) > 0;
    if (defer_if_past_part(holds, reservation, 0) || !cycle_may_start(context->cycle, job, 0))
        return true;
    if (gang != NULL) {
        if (reservation->is_gang && reservation->run == gang->runs->pdata[0] && reservation->places == 0)
            hold_for_gang(holds, reservation, gang);
    } else if (!ad_boolean(context->evaluator, job->ad, NAME("OnePerMachine"), false)) {
        if (!could_starve(context, job))
            return false;
        hold_for_run(holds, reservation);
    }
    return true;
}

bool holds_choose_for(SlotHolds *holds, Reservation *reservation)
{
    if (reservation->holds == NULL)
        reservation->holds = g_ptr_array_new_with_free_func(hold_free);
    uint32_t tries = holds->tries;
    bool had_holds = reservation->holds->len > 0;
    bool needs_hold = hold_for(holds, reservation);
    if (reservation->holds->len > 0 && !had_holds)
        g_ptr_array_add(holds->chosen, reservation);
    if (reservation->holds->len == 0 && !reservation->deferred && !holds->exhausted &&
        holds->tries - tries > LONG_SEARCH)
        reservation_pause(reservation, holds->paused);
    return needs_hold;
}

/* Lets no submitter pass `part`. One that would, or that has had its share, is excused. */
static void choose_up_to(SlotHolds *holds, ReservationLine *line, double part)
{
    holds->part = part;
    holds->exhausted = false;
    for (Reservation *reservation;
         !holds->exhausted && holds->tries < MAX_TRIES && (reservation = line_first(line)) != NULL;) {
        const Submitter *submitter = reservation->job->submitter;
        if (!is_under_share(holds, submitter)) {
            line_excuse_first(line);
            continue;
        }
        reservation = g_hash_table_lookup(holds->for_debts, reservation->run) ?: reservation;
        /* It is ahead of its submitter's later ones, which spares each of them a search. */
        if (!holds_choose_for(holds, reservation))
            line_pass_over_small_jobs(line);
        (reservation->deferred ? line_excuse_first : line_drop_first)(line);
    }
}

SlotHolds *holds_choose(const RuleContext *context, const ReservationSettings *settings,
                        const Claimants *claimants, GPtrArray *chosen, const GPtrArray *earlier)
{
    guint submitters = pool_submitters(context->pool)->len;
    SlotHolds *holds = context_new0(context, SlotHolds, 1);
    *holds = (SlotHolds){
        .context = context,
        .by_slot = context_new0(context, SlotHold *, pool_slots(context->pool)->len),
        .earlier = context_table(context, NULL, NULL, NULL, NULL),
        .settings = settings,
        .paused = claimants->paused,
        .chosen = chosen,
        .earlier_sites = context_table(context, NULL, NULL, NULL, (GDestroyNotify)sites_free),
        .sites = context_table(context, NULL, NULL, NULL, (GDestroyNotify)sites_free),
        .promised = context_new0(context, double, submitters),
        .held_by = context_new0(context, double, submitters),
        .for_debts = context_table(context, NULL, NULL, NULL, NULL),
        .budget = settings->max_fraction * pool_size(context->pool),
        .planner = planner_new(context),
    };
    read_notes(holds, earlier);
    if (claimants->creditors != NULL)
        holds_choose_for_debts(holds, claimants->creditors);
    ReservationLine *line = claimants->line;
    if (line != NULL) {
        /* Otherwise one submitter's long queue of old jobs would take the whole budget until it was gone. */
        choose_up_to(holds, line, holds->budget / line_submitter_count(line));
        line_readmit(line);
        choose_up_to(holds, line, INFINITY);
    }
    INVARIANT(holds->count <= 1 || !(holds->held > holds->budget + 1e-6 * (1 + holds->budget)));
    g_ptr_array_sort(chosen, reservations_compare);
    return holds;
}

SlotHold *hold_on(const SlotHolds *holds, const Slot *slot)
{
    return holds->by_slot[slot->index];
}
