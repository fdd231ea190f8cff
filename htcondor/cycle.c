/* One cycle of the daemon:
 *  1. The accounts follow the slots, and the claims in flight.
 *  2. The cycle runs without the lock, on a copy of the ledger.
 *  3. Its matches become grants, whose claim ids are saved with the accounts.
 *  4. Only then do the answers go into the request lists, and their jobs out of the pool. */
#include "htcondor/answers.h"
#include "htcondor/cycles.h"
#include "htcondor/for-each.h"
#include "htcondor/slot-ads.h"

#include <math.h>

enum {
    HURRY_SECONDS = 5,
};

static const Pool *prepare(const Cycles *cycles)
{
    driver_take_puts(cycles->negotiator->driver, cycles->setup->policy);
    return driver_prepare(cycles->negotiator->driver, cycles->now);
}

/* Only before the first cycle: from then on, the slots that a collector forgets are remembered here. */
static void look_for_unseen_usage(Cycles *cycles)
{
    Negotiator *negotiator = cycles->negotiator;
    g_mutex_lock(&negotiator->lock);
    unseen_usage_read(cycles->unseen, negotiator->ledger);
    g_mutex_unlock(&negotiator->lock);
    int64_t restart = unseen_usage_is_possible(cycles->unseen) ? collector_recent_start(cycles->setup) : 0;
    unseen_usage_set_end(cycles->unseen, restart > 0 ? restart + (int64_t)cycles->setup->recovery_time : 0);
}

/* Gives a copy of the ledger, so that condor_userprio need not wait for the cycle. */
static Ledger *settle_accounts(Cycles *cycles, CycleFigures *figures)
{
    Negotiator *negotiator = cycles->negotiator;
    const Policy *policy = cycles->setup->policy;
    prepare(cycles);
    if (negotiator->cycles[0] == NULL)
        look_for_unseen_usage(cycles);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    unseen_usage_count(cycles->unseen, cycles->now);
    const Pool *pool = prepare(cycles);
    ledger_observe(negotiator->ledger, policy, pool, cycles->now);
    const IssuedClaim *claim;
    FOR_EACH(issued_claims_table(negotiator->issued), claim)
        if (policy->match.use_slot_weights && issued_claim_counts(claim))
            ledger_charge(negotiator->ledger, policy, claim->submitter, claim->charge - claim->cost, 0,
                          cycles->now);

    g_ptr_array_set_size(negotiator->occupied, 0);
    for (guint i = 0; i < pool_slots(pool)->len; i++) {
        const Slot *slot = pool_slots(pool)->pdata[i];
        figures->slots += slot->data != NULL;
        figures->candidates += slot->candidate;
        if (slot->occupant != NULL && slot->data != NULL)
            g_ptr_array_add(negotiator->occupied, (gpointer)ad_ref(slot->ad));
    }
    return ledger_copy(negotiator->ledger);
}

/* NULL if the grant is not to go out. */
static MatchAnswer *issue_claim(const Cycles *cycles, const Grant *grant, Evaluator *evaluator)
{
    const Match *match = grant->match;
    const CollectorSlot *slot = match->slot->data;
    /* It stays in the plan, so that its jobs wake no further machine. */
    if (grant_claim_id(grant) == NULL && slot->woken_at > 0 &&
        steady_clock() < slot->woken_at + cycles->setup->interval - 1)
        return NULL;
    g_autofree char *limits = job_limits_on(evaluator, match->job->ad, match->slot->ad);
    MatchAnswer *answer = answer_for_grant(grant, cycles->setup->policy, limits);
    if (answer == NULL || answer->digest == NULL)
        return answer;
    IssuedClaim *earlier =
        g_hash_table_lookup(issued_claims_table(cycles->negotiator->issued), answer->digest);
    if (earlier != NULL) {
        g_free(earlier->alias);
        earlier->alias = g_strdup(match->slot->name);
        match_answer_free(answer);
        return NULL;
    }
    const RequestList *list = ((const JobRequest *)match->job->data)->list;
    IssuedClaim claim = {
        answer->digest,
        (char *)match->slot->name,
        (char *)match->submitter->name,
        (char *)submitter_schedd_address(list->submitter),
        (char *)literal_text(list->submitter, NAME("ScheddName")),
        limits,
        cycles->now,
        slot->heard,
        grant->cost,
        grant->charge,
        grant->cpus_left,
        match->job->ad,
        slot->ad,
        .is_unsent = true,
    };
    issued_claims_add(cycles->negotiator->issued, &claim);
    return answer;
}

static bool save(Cycles *cycles)
{
    Negotiator *negotiator = cycles->negotiator;
    unseen_usage_note(cycles->unseen, negotiator->ledger, cycles->now);
    g_autoptr(GError) error = NULL;
    bool saved = state_save(negotiator->setup, negotiator->ledger, negotiator->issued, &error);
    if (!saved && !cycles->cannot_save)
        g_warning("no match goes out until the accounts can be saved: %s", error->message);
    cycles->cannot_save = !saved;
    cycles->saved_at = steady_clock();
    return saved;
}

static void hand_over(const Cycles *cycles, const Grants *grants, const Grant *grant, MatchAnswer *answer)
{
    Negotiator *negotiator = cycles->negotiator;
    g_ptr_array_add(request_list_answers(((JobRequest *)grant->match->job->data)->list)->matches, answer);
    if (grant_claim_id(grant) == NULL) {
        ((CollectorSlot *)grant->match->slot->data)->woken_at = steady_clock();
        return;
    }
    for (uint32_t i = grant->first; i < grant->first + grant->count; i++)
        request_take_job(((const Match *)grants->matches->pdata[i])->job->data, negotiator->driver);
    ledger_charge(negotiator->ledger, cycles->setup->policy, grant->match->submitter->name, grant->charge, 1,
                  cycles->now);
}

/* With the lock held. Gives the number of matches. */
static uint32_t carry_out(Cycles *cycles, const CycleResult *result, const Grants *grants)
{
    Negotiator *negotiator = cycles->negotiator;
    g_autoptr(Evaluator) evaluator =
        evaluator_new_with_maps(cycles->now, config_user_maps(cycles->setup->config));
    g_autofree MatchAnswer **answers = g_new(MatchAnswer *, grants->all->len);
    bool has_claims = false;
    for (guint i = 0; i < grants->all->len; i++) {
        answers[i] = issue_claim(cycles, &g_array_index(grants->all, Grant, i), evaluator);
        has_claims |= answers[i] != NULL;
    }
    cycle_commit(result, cycles->setup->policy, negotiator->ledger);
    bool must_save =
        has_claims || cycles->cannot_save || cycles->is_asked_for ||
        steady_clock() >= cycles->saved_at + MIN(cycles->setup->interval, LONGEST_PAUSE_SECONDS) - 1;
    bool may_send = !must_save || save(cycles);

    uint32_t matches = 0;
    for (guint i = 0; i < grants->all->len; i++) {
        const Grant *grant = &g_array_index(grants->all, Grant, i);
        if (answers[i] != NULL && may_send) {
            hand_over(cycles, grants, grant, answers[i]);
            matches += grant->count;
        } else if (answers[i] != NULL) {
            if (answers[i]->digest != NULL)
                in_flight_note_answer(&cycles->in_flight, answers[i]->digest, false);
            match_answer_free(answers[i]);
        }
    }
    return matches;
}

bool cycles_run_one(Cycles *cycles)
{
    Negotiator *negotiator = cycles->negotiator;
    Duration clock = {0};
    cycles_time_phase(cycles, PHASE_COUNT, &clock);
    double began = clock.seconds;
    CycleFigures figures = {cycles->now, .requests = schedds_figures(cycles->schedds)};
    g_autoptr(Ledger) ledger = settle_accounts(cycles, &figures);
    cycles_time_phase(cycles, PHASE_ACCOUNTS, &clock);

    g_autoptr(CycleResult) result = driver_negotiate(negotiator->driver, ledger, cycles->now, NULL);
    g_auto(Grants) grants =
        grants_for_requests(result, negotiator->driver->pool, cycles->setup, cycles->slots);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    bool in_flux = g_hash_table_size(issued_claims_table(negotiator->issued)) > 0;
    figures.matches = carry_out(cycles, result, &grants);
    Rejections rejections = answers_reject(result, cycles->setup, cycles->slots, in_flux);
    figures.rejections = rejections.waiting;
    cycles_time_phase(cycles, PHASE_MATCHES, &clock);

    if (figures.matches > 0 || rejections.news > 0 || cycles->is_asked_for)
        g_message("Finished Negotiation Cycle: %u matches and %u rejections for %" G_GUINT64_FORMAT
                  " idle jobs on %u slots, in %.3f s",
                  figures.matches, figures.rejections, figures.requests.jobs, figures.slots,
                  clock.seconds - began);
    cycles->is_asked_for = false;
    cycles_publish(cycles, &figures, result);
    g_free(figures.requests.failed);
    cycles->is_amid_batch = grants.deferred > 0 && result->matches[0].batch != BATCH_NONE;
    schedule_follow_up(&negotiator->driver->schedule, result, false, clock.seconds,
                       pool_clock_read(negotiator->clock));
    if (negotiator->setup == cycles->setup) {
        g_clear_pointer(&negotiator->result, cycle_result_free);
        negotiator->result = g_steal_pointer(&result);
    }
    bool has_more = figures.matches > 0 && grants.deferred > 0;
    cycles->hurry_until = has_more ? clock.seconds + HURRY_SECONDS : cycles->hurry_until;
    return has_more || cycles->cannot_save;
}
