#include "server/action-kinds.h"

#include "negotiator/ads/requests.h"
#include "server/claim-lifecycle.h"
#include "server/cluster.h"
#include "server/events.h"
#include "server/job-steps.h"
#include "server/jobs.h"
#include "server/local-jobs.h"
#include "server/other-removals.h"

/* HTCondor logs one when a user holds or removes a job, and none when a policy does. */
static void note_eviction(const Act *act, const Ad *job)
{
    if (status_holds_slot(job_status(job)))
        event_note_eviction(act->service, job);
}

static void remove_job(const Act *act, const Ad *job, Claim *claim)
{
    note_eviction(act, job);
    job_remove(act->service, job, claim, act->reason);
}

static void force_removal(const Act *act, const Ad *job, Claim *claim)
{
    Haggle__Finish ending = HAGGLE__FINISH__INIT;
    ending.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
    if (claim != NULL)
        claim_finish(act->service, claim, &ending, NULL);
    else
        job_retire_removed(act->service, ad_ref(job));
}

static void hold(const Act *act, const Ad *job, Claim *claim)
{
    note_eviction(act, job);
    job_put_on_hold(act->service, job, claim, act->reason, HOLD_CODE_USER_REQUEST, 0);
}

static void release(const Act *act, const Ad *job, G_GNUC_UNUSED Claim *claim)
{
    job_release(act->service, job, act->reason);
}

static void suspend_or_continue(const Act *act, const Ad *job, Claim *claim)
{
    bool suspend = claim->state == CLAIM_RUN;
    claim_note_beginning(act->service, claim);
    job_set_suspended(act->service, job, suspend);
    event_note_suspension(act->service, job, suspend);
    claim_set_state(act->service, claim, suspend ? CLAIM_SUSPEND : CLAIM_RUN);
}

static void evict(const Act *act, G_GNUC_UNUSED const Ad *job, Claim *claim)
{
    g_autofree char *reason = g_strconcat("it was vacated by user ", act->session->user, NULL);
    claim_retire(act->service, claim, reason, 0);
}

static const Ad *edited(const Act *act, const Ad *job, GError **error)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_merge(builder, act->edits);
    g_autoptr(ConstAd) result = ad_builder_end(builder);
    requests_enforce(&result);
    if ((job_is_local(job) || job_is_local(result)) && !ads_agree_on(job, result, NAME("JobUniverse"))) {
        (void)REFUSE(error, DENIED, "no job can be moved into or out of the scheduler or local universe");
        return NULL;
    }
    g_autoptr(Evaluator) evaluator =
        ad_lookup(act->edits, NAME("JobUniverse")) != NULL ? evaluator_new(time(NULL)) : NULL;
    if ((evaluator != NULL && !local_jobs_check_universe(evaluator, result, error)) ||
        (ad_lookup(act->edits, NAME("OtherJobRemoveRequirements")) != NULL &&
         !other_removals_check(result, error)))
        return NULL;
    bool allowed = (ad_size(result) <= MAX_JOB_ATTRIBUTES ||
                    REFUSE(error, LIMIT, "a job may have at most %d attributes", MAX_JOB_ATTRIBUTES)) &&
                   (!act->edits_identity || job_check_identity(act->session, &result, error));
    return allowed ? g_steal_pointer(&result) : NULL;
}

static const Ad *with_priority_added(const Act *act, const Ad *job, GError **error)
{
    Evaluator *evaluator = act->selector->evaluator;
    evaluator_reset(evaluator);
    int64_t priority = 0;
    if (__builtin_add_overflow(ad_integer(evaluator, job, NAME("JobPrio"), 0), act->request->amount,
                               &priority)) {
        (void)REFUSE(error, INVALID, "the priority of job %s would be out of range",
                     job_key(job_id(job)).text);
        return NULL;
    }
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobPrio"), value_integer(priority));
    return ad_builder_end(builder);
}

static void complete(const Act *act, G_GNUC_UNUSED const Ad *job, Claim *claim)
{
    Haggle__Finish ending = HAGGLE__FINISH__INIT;
    ending.code = (int32_t)CLAMP(act->request->amount, G_MININT32, G_MAXINT32);
    claim_finish(act->service, claim, &ending, NULL);
}

#define BIT(number) (1U << (number))
#define NOT_REMOVED (~BIT(JOB_REMOVED))
#define ON_SLOT (BIT(CLAIM_RUN) | BIT(CLAIM_SUSPEND))

static const ActionKind kinds[] = {
    [HAGGLE__ACT__ACTION__REMOVE] = {remove_job, "remove", "removed", NOT_REMOVED, 0,
                                     .otherwise = "already marked for removal"},
    [HAGGLE__ACT__ACTION__HOLD] = {hold, "hold", "held", NOT_REMOVED & ~BIT(JOB_HELD) & ~BIT(JOB_COMPLETED),
                                   0, .otherwise = "already held"},
    [HAGGLE__ACT__ACTION__RELEASE] = {release, "release", "released", BIT(JOB_HELD), 0,
                                      .otherwise = "not held to be released"},
    [HAGGLE__ACT__ACTION__SUSPEND] = {suspend_or_continue, "suspend", "suspended", ~0U, BIT(CLAIM_RUN),
                                      .otherwise = "not running to be suspended"},
    [HAGGLE__ACT__ACTION__CONTINUE] = {suspend_or_continue, "continue", "continued", ~0U, BIT(CLAIM_SUSPEND),
                                       .otherwise = "not running to be continued"},
    [HAGGLE__ACT__ACTION__EVICT] = {evict, "vacate", "evicted", ~0U, ON_SLOT,
                                    .otherwise = "not running to be vacated"},
    [HAGGLE__ACT__ACTION__EDIT] = {NULL, "edit", "edited", NOT_REMOVED, .rewrite = edited},
    [HAGGLE__ACT__ACTION__ADD_PRIORITY] = {NULL, "edit", "changed the priority of", NOT_REMOVED,
                                           .rewrite = with_priority_added},
    [HAGGLE__ACT__ACTION__COMPLETE] = {complete, "finish", "finished", ~0U, ~BIT(CLAIM_WAIT),
                                       .otherwise = "not running to be finished"},
    [HAGGLE__ACT__ACTION__FORCE_REMOVE] = {force_removal, "force out", "forced out", BIT(JOB_REMOVED), 0,
                                           .otherwise = "not marked for removal"},
};

const ActionKind *action_kind(Haggle__Act__Action action)
{
    return action != HAGGLE__ACT__ACTION__NONE && (size_t)action < G_N_ELEMENTS(kinds) ? &kinds[action]
                                                                                       : NULL;
}

const char *action_wrong_state(const Act *act, const Ad *job)
{
    Haggle__Act__Action action = act->request->action;
    if (job_status(job) == JOB_REMOVED)
        return kinds[HAGGLE__ACT__ACTION__REMOVE].otherwise;
    if (job_status(job) == JOB_COMPLETED)
        return "already completed";
    if (action == HAGGLE__ACT__ACTION__SUSPEND && job_status(job) == JOB_SUSPENDED)
        return "already suspended";
    if (action == HAGGLE__ACT__ACTION__CONTINUE && job_status(job) == JOB_RUNNING)
        return "already running";
    return kinds[action].otherwise;
}

/* Every job that has a claim has a RemoteHost. */
bool action_may_apply(const ActionKind *kind, const Ad *job)
{
    return (kind->statuses & BIT(job_status(job))) &&
           (kind->claim_states == 0 || ad_lookup(job, NAME("RemoteHost")) != NULL);
}

bool action_applies(const ActionKind *kind, const Ad *job, const Claim *claim)
{
    return action_may_apply(kind, job) &&
           (kind->claim_states == 0 || (claim != NULL && (kind->claim_states & BIT(claim->state))));
}
