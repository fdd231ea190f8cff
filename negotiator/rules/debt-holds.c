/* Which of the creditors' jobs hold slots: each one's in queue order, since that is the order in which they
 * would use what is owed, until the holds and the one-core jobs among them add up to the debt. */
#include "negotiator/rules/hold-choice-private.h"
#include "negotiator/rules/reservation-line.h"
#include "negotiator/rules/support.h"

#include <math.h>

enum {
    /* A creditor's queue is followed only past this many runs that can hold nothing. */
    MAX_VAIN_RUNS = 32,
    /* The matching offers each held slot to each run that holds another, so a run counts as some tries too.
     */
    TRIES_PER_RUN = 4,
    /* Seconds for which a job may not have been through a cycle yet. */
    NEW_JOB_AGE = 60,
};

/* How far a creditor's queue has been followed. */
typedef struct {
    Creditor *creditor;
    double first_cpus; /* that its first job asks for */
    uint32_t run, vain_runs;
    Reservation *reservation; /* of that run, if it has been made */
    bool small_jobs_fit;
} QueuePlace;

bool holds_creditor_may_hold_more(const SlotHolds *holds)
{
    return creditor_room(holds->creditor, holds->within_own_share) > TOLERANCE &&
           holds->tries < holds->most_tries;
}

/* Holds would only keep others from the slots that they rank best, in a pool that may have room for all. */
static bool may_simply_start(const SlotHolds *holds, const Job *job, int64_t since)
{
    const RuleContext *context = holds->context;
    return context->now - since <= NEW_JOB_AGE &&
           !g_hash_table_contains(holds->earlier_sites, job->submitter) && !job_is_small(context, job) &&
           matcher_may_offer(context->matcher, OFFER_FREE) && fits_free_slot(context, job, NULL);
}

/* Returns false if the run is to be taken up again when more may be held. */
static bool choose_for_run(SlotHolds *holds, QueuePlace *place)
{
    const RuleContext *context = holds->context;
    const JobRun *run = &place->creditor->record->submitter->runs[place->run];
    if (place->small_jobs_fit && job_is_small(context, run->jobs[0])) {
        creditor_take(place->creditor, run->count);
        return true;
    }
    if (place->reservation == NULL) {
        int64_t since = job_idle_since(context, run->jobs[0]);
        if ((double)(context->now - since) < holds->settings->debt_delay ||
            run_is_paused(run, holds->paused)) {
            place->vain_runs++;
            return true;
        }
        if (may_simply_start(holds, run->jobs[0], since)) {
            place->vain_runs = MAX_VAIN_RUNS;
            return true;
        }
        place->reservation = context_own(context, reservation_new(run, since), reservation_free);
    }
    Reservation *reservation = place->reservation;
    holds->exhausted = false;
    if (!holds_choose_for(holds, reservation)) {
        place->small_jobs_fit = true;
        creditor_take(place->creditor, run->count);
        return true;
    }
    if (reservation->holds->len == 0)
        place->vain_runs++;
    else if (g_hash_table_insert(holds->for_debts, (void *)run, reservation))
        holds->tries += TRIES_PER_RUN;
    /* In the end, a job that is larger than what is left of the debt lets smaller ones go ahead. */
    return !holds->within_own_share ||
           (!reservation->deferred && !holds->exhausted && holds_creditor_may_hold_more(holds));
}

static void choose_for_creditor(SlotHolds *holds, QueuePlace *place)
{
    holds->creditor = place->creditor;
    while (place->run < place->creditor->record->submitter->run_count && place->vain_runs < MAX_VAIN_RUNS &&
           holds_creditor_may_hold_more(holds) && choose_for_run(holds, place)) {
        place->run++;
        place->reservation = NULL;
    }
    holds->creditor = NULL;
}

/* An empty machine is dear to get back once smaller jobs have split it, so the largest job chooses first. */
static int compare_places(const void *left, const void *right)
{
    const QueuePlace *a = left, *b = right;
    if (a->first_cpus != b->first_cpus)
        return a->first_cpus > b->first_cpus ? -1 : 1;
    return (a->creditor > b->creditor) - (a->creditor < b->creditor);
}

/* Each creditor first has its own share of its group's debt, and an equal part of the tries and any budget.
 */
void holds_choose_for_debts(SlotHolds *holds, GArray *creditors)
{
    const RuleContext *context = holds->context;
    g_autofree QueuePlace *places = g_new0(QueuePlace, creditors->len);
    for (guint i = 0; i < creditors->len; i++) {
        places[i].creditor = &g_array_index(creditors, Creditor, i);
        const Job *first = places[i].creditor->record->submitter->runs[0].jobs[0];
        places[i].first_cpus = fmax(0, ad_number(context->evaluator, first->ad, NAME("RequestCpus"), 1));
    }
    qsort(places, creditors->len, sizeof *places, compare_places);

    double budget = holds->budget;
    if (!holds->settings->fraction_bounds_debts)
        holds->budget = INFINITY;
    holds->outlooks = outlooks_new(context, holds->settings, creditors);
    for (int pass = 0; pass < 2; pass++) {
        holds->within_own_share = pass == 0;
        holds->part = pass == 0 ? holds->budget / creditors->len : INFINITY;
        for (guint i = 0; i < creditors->len; i++) {
            holds->most_tries =
                MIN(MAX_TRIES, holds->tries + (pass == 0 ? MAX_TRIES / creditors->len + 1 : MAX_TRIES));
            choose_for_creditor(holds, &places[i]);
        }
    }
    /* The long waits order the sites in their own way, and have their own limits. */
    holds->outlooks = NULL;
    g_hash_table_remove_all(holds->sites);
    holds->tries = 0;
    holds->budget = budget;
    if (!holds->settings->fraction_bounds_debts)
        holds->held = holds->count = 0;
}
