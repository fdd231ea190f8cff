#include "server/actions.h"

#include "collector/privacy.h"
#include "collector/rpc/ad-list.h"
#include "negotiator/ads/requests.h"
#include "server/claim-lifecycle.h"
#include "server/cluster.h"
#include "server/job-queries.h"
#include "server/jobs.h"
#include "server/operand-errors.h"

enum {
    MAX_REASON_BYTES = 1000
};

/* What became of a job. An operand that names several jobs has the last of their outcomes in this order. */
typedef enum {
    OUTCOME_NOT_FOUND,
    OUTCOME_WRONG_STATE,
    OUTCOME_DENIED,
    OUTCOME_OUTSIDE_CONSTRAINT,
    OUTCOME_CHANGED,
} ActOutcome;

typedef struct {
    Session *session;
    Service *service;
    const Haggle__Act *request;
    const Selector *selector;
    const char *reason;
    const Ad *edits;
    bool edits_identity;
    GHashTable *outcomes; /* by operand */
} Act;

/* `claim` is NULL if the job has none. */
typedef bool (*ActionFunc)(const Act *act, const Ad *job, Claim *claim, GError **error);

static bool remove_job(const Act *act, const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    AdBuilder *builder = job_in_status(job, JOB_REMOVED, act->service->now);
    ad_builder_set_string(builder, NAME("RemoveReason"), act->reason);
    if (claim == NULL) {
        queue_retire(act->service->queue, ad_builder_end(builder));
        return true;
    }
    job_put(act->service, builder);
    claim_stop(act->service, claim);
    return true;
}

static bool hold(const Act *act, const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    job_put(act->service, job_hold(act->service, job, act->reason, HOLD_CODE_USER_REQUEST));
    if (claim != NULL)
        claim_stop(act->service, claim);
    return true;
}

static bool release(const Act *act, const Ad *job, G_GNUC_UNUSED Claim *claim, G_GNUC_UNUSED GError **error)
{
    AdBuilder *builder = job_in_status(job, JOB_IDLE, act->service->now);
    ad_builder_set_string(builder, NAME("ReleaseReason"), act->reason);
    ad_builder_set_string(builder, NAME("LastHoldReason"), literal_string(job, NAME("HoldReason")) ?: "");
    ad_builder_remove(builder, NAME("HoldReason"));
    ad_builder_remove(builder, NAME("HoldReasonCode"));
    restart_forget(builder);
    job_put(act->service, builder);
    return true;
}

static bool suspend_or_continue(const Act *act, const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    bool suspend = claim->state == CLAIM_RUN;
    job_put(act->service, job_in_status(job, suspend ? JOB_SUSPENDED : JOB_RUNNING, act->service->now));
    claim_set_state(act->service, claim, suspend ? CLAIM_SUSPEND : CLAIM_RUN);
    return true;
}

static bool evict(const Act *act, G_GNUC_UNUSED const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    g_autofree char *reason = g_strconcat("it was vacated by user ", act->session->user, NULL);
    claim_retire(act->service, claim, reason, 0);
    return true;
}

static bool edit(const Act *act, const Ad *job, G_GNUC_UNUSED Claim *claim, GError **error)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_merge(builder, act->edits);
    g_autoptr(ConstAd) edited = ad_builder_end(builder);
    requests_enforce(&edited);
    if (ad_size(edited) > MAX_JOB_ATTRIBUTES)
        return REFUSE(error, LIMIT, "a job may have at most %d attributes", MAX_JOB_ATTRIBUTES);
    if (act->edits_identity && !job_check_identity(act->session, &edited, error))
        return false;
    job_put(act->service, ad_builder_new(edited));
    return true;
}

static bool add_priority(const Act *act, const Ad *job, G_GNUC_UNUSED Claim *claim, GError **error)
{
    int64_t priority = 0;
    if (__builtin_add_overflow(ad_integer(act->service->evaluator, job, NAME("JobPrio"), 0),
                               act->request->amount, &priority))
        return REFUSE(error, INVALID, "the priority of job %s would be out of range",
                      job_key(job_id(job)).text);
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobPrio"), value_integer(priority));
    job_put(act->service, builder);
    return true;
}

static bool complete(const Act *act, G_GNUC_UNUSED const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    Haggle__Finish ending = HAGGLE__FINISH__INIT;
    ending.code = (int32_t)CLAMP(act->request->amount, G_MININT32, G_MAXINT32);
    claim_finish(act->service, claim, &ending, NULL);
    return true;
}

#define BIT(number) (1U << (number))
#define NOT_REMOVED (~BIT(JOB_REMOVED))
#define ON_SLOT (BIT(CLAIM_RUN) | BIT(CLAIM_SUSPEND))

static const struct {
    ActionFunc perform;
    const char *verb;
    const char *done;      /* for the log and for reasons */
    unsigned statuses;     /* of the jobs that it applies to */
    unsigned claim_states; /* 0 if it needs no claim */
    const char *otherwise; /* what a job is that it does not apply to, in HTCondor's words */
} actions[] = {
    [HAGGLE__ACT__ACTION__REMOVE] = {remove_job, "remove", "removed", NOT_REMOVED, 0,
                                     "already marked for removal"},
    [HAGGLE__ACT__ACTION__HOLD] = {hold, "hold", "held", NOT_REMOVED & ~BIT(JOB_HELD), 0, "already held"},
    [HAGGLE__ACT__ACTION__RELEASE] = {release, "release", "released", BIT(JOB_HELD), 0,
                                      "not held to be released"},
    [HAGGLE__ACT__ACTION__SUSPEND] = {suspend_or_continue, "suspend", "suspended", ~0U, BIT(CLAIM_RUN),
                                      "not running to be suspended"},
    [HAGGLE__ACT__ACTION__CONTINUE] = {suspend_or_continue, "continue", "continued", ~0U, BIT(CLAIM_SUSPEND),
                                       "not running to be continued"},
    [HAGGLE__ACT__ACTION__EVICT] = {evict, "vacate", "evicted", ~0U, ON_SLOT, "not running to be vacated"},
    [HAGGLE__ACT__ACTION__EDIT] = {edit, "edit", "edited", NOT_REMOVED, 0, NULL},
    [HAGGLE__ACT__ACTION__ADD_PRIORITY] = {add_priority, "edit", "changed the priority of", NOT_REMOVED, 0,
                                           NULL},
    [HAGGLE__ACT__ACTION__COMPLETE] = {complete, "finish", "finished", ~0U, ~BIT(CLAIM_WAIT),
                                       "not running to be finished"},
};

static const char *wrong_state(const Act *act, const Ad *job)
{
    Haggle__Act__Action action = act->request->action;
    if (job_status(job) == JOB_REMOVED)
        return actions[HAGGLE__ACT__ACTION__REMOVE].otherwise;
    if (action == HAGGLE__ACT__ACTION__SUSPEND && job_status(job) == JOB_SUSPENDED)
        return "already suspended";
    if (action == HAGGLE__ACT__ACTION__CONTINUE && job_status(job) == JOB_RUNNING)
        return "already running";
    return actions[action].otherwise;
}

static bool applies(const Act *act, const Ad *job, const Claim *claim)
{
    unsigned claim_states = actions[act->request->action].claim_states;
    return (actions[act->request->action].statuses & BIT(job_status(job))) &&
           (claim_states == 0 || (claim != NULL && (claim_states & BIT(claim->state))));
}

static bool read_edits(Act *act, GPtrArray *ads, GError **error)
{
    if (!ad_list_unpack(act->request->edits, ads, error))
        return false;
    if (ads->len != 1)
        return REFUSE(error, INVALID, "an edit takes one ad");
    act->edits = ads->pdata[0];
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = act->edits}; ad_iter_next(&iter, &name, &expr);) {
        if (job_attribute_is_fixed(name))
            return REFUSE(error, DENIED, "%s is set by the pool, and cannot be edited", name->text);
        act->edits_identity |= job_attribute_is_identity(name);
    }
    return true;
}

static ActOutcome outcome_of(const Act *act, const char *operand)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(act->outcomes, operand));
}

static void raise_outcome(const Act *act, const char *operand, ActOutcome outcome)
{
    if (outcome > outcome_of(act, operand))
        g_hash_table_insert(act->outcomes, g_strdup(operand), GINT_TO_POINTER(outcome));
}

/* For each operand that names the job. */
static void note_outcome(const Act *act, const Ad *job, ActOutcome outcome)
{
    const JobId ids[] = {job_id(job), {job_id(job).cluster, -1}};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        if (selector_has_id(act->selector, ids[i]))
            raise_outcome(act, job_key(ids[i]).text, outcome);
    const char *owners[] = {job_owner(job), literal_string(job, NAME("User"))};
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++)
        if (g_hash_table_contains(act->selector->owners, owners[i]))
            raise_outcome(act, owners[i], outcome);
}

static bool is_within_constraint(const Act *act, const Ad *job, bool is_own)
{
    if (is_own)
        return selector_admits(act->selector, job);
    g_autoptr(GPtrArray) censored = ad_array_new();
    g_ptr_array_add(censored, (void *)ad_ref(job));
    jobs_censor(censored, act->session->user);
    return selector_admits(act->selector, censored->pdata[0]);
}

/* Whether the job is to be changed. If not, its outcome is noted. */
static bool is_chosen(const Act *act, const Ad *job)
{
    bool is_own = act->session->is_administrator || g_str_equal(job_owner(job), act->session->user);
    bool allowed = is_own || act->request->action == HAGGLE__ACT__ACTION__COMPLETE;
    if (allowed && is_within_constraint(act, job, is_own))
        return true;
    note_outcome(act, job, allowed ? OUTCOME_OUTSIDE_CONSTRAINT : OUTCOME_DENIED);
    return false;
}

static GPtrArray *choose_jobs(const Act *act, GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_select(act->service, act->selector);
    for (guint i = jobs->len; i-- > 0;)
        if (!is_chosen(act, jobs->pdata[i]))
            g_ptr_array_remove_index_fast(jobs, i);
    jobs_sort(jobs);
    if (act->edits == NULL || jobs->len * ad_size(act->edits) <= MAX_STORED_ATTRIBUTES)
        return g_steal_pointer(&jobs);
    (void)REFUSE(error, LIMIT, "one edit may set %d attributes in all; split it", MAX_STORED_ATTRIBUTES);
    return NULL;
}

static bool act_on(const Act *act, const Ad *job, Claim *claim, uint64_t *count, GError **error)
{
    Haggle__Act__Action action = act->request->action;
    ActOutcome outcome = applies(act, job, claim) ? OUTCOME_CHANGED : OUTCOME_WRONG_STATE;
    if (outcome == OUTCOME_CHANGED && action == HAGGLE__ACT__ACTION__COMPLETE &&
        !session_may_finish(act->session, claim, act->request->partial ? NULL : error)) {
        note_outcome(act, job, OUTCOME_DENIED);
        return act->request->partial;
    }
    note_outcome(act, job, outcome);
    *count += outcome == OUTCOME_CHANGED;
    return outcome != OUTCOME_CHANGED || actions[action].perform(act, job, claim, error);
}

/* `jobs` is what the operand names, such as "job 12.0". */
static void add_denial(const Act *act, GPtrArray *errors, const char *operand, const char *jobs)
{
    bool finishes = act->request->action == HAGGLE__ACT__ACTION__COMPLETE;
    operand_errors_add(errors, operand, "Permission denied to %s %s: %s", actions[act->request->action].verb,
                       jobs, finishes ? "you did not advertise the slot" : "you may change only your own");
}

static void add_job_error(const Act *act, GPtrArray *errors, const char *key, ActOutcome outcome)
{
    g_autofree char *job = g_strconcat("job ", key, NULL);
    if (outcome == OUTCOME_DENIED)
        add_denial(act, errors, key, job);
    else if (outcome == OUTCOME_WRONG_STATE)
        operand_errors_add(errors, key, "Job %s %s", key,
                           wrong_state(act, store_get(act->service->store, STORE_JOBS, key)));
    else
        operand_errors_add(errors, key, "Job %s not found", key);
}

static void add_group_error(const Act *act, GPtrArray *errors, const char *operand, bool is_owner,
                            ActOutcome outcome)
{
    g_autofree char *jobs =
        g_strdup_printf(is_owner ? "all jobs of user \"%s\"" : "all jobs in cluster %s", operand);
    if (outcome == OUTCOME_DENIED)
        add_denial(act, errors, operand, jobs);
    else
        operand_errors_add(errors, operand, "Couldn't find/%s %s", actions[act->request->action].verb, jobs);
}

static bool fail_with_last(const GPtrArray *errors, ActOutcome outcome, GError **error)
{
    static const Haggle__Reply__Status statuses[] = {[OUTCOME_NOT_FOUND] = HAGGLE__REPLY__STATUS__NOT_FOUND,
                                                     [OUTCOME_WRONG_STATE] = HAGGLE__REPLY__STATUS__CONFLICT,
                                                     [OUTCOME_DENIED] = HAGGLE__REPLY__STATUS__DENIED};
    const Haggle__Miss *last = errors->pdata[errors->len - 1];
    g_set_error_literal(error, POOL_ERROR, (int)statuses[outcome], last->error);
    return false;
}

/* Fails on those that a request for all or nothing cannot pass over. */
static bool list_operand_errors(const Act *act, GPtrArray *errors, GError **error)
{
    bool partial = act->request->partial;
    const GArray *ids = act->selector->ids;
    for (guint i = 0; i < ids->len; i++) {
        const JobId *id = &g_array_index(ids, JobId, i);
        StoreKey key = job_key(*id);
        ActOutcome outcome = outcome_of(act, key.text);
        if (outcome > OUTCOME_DENIED || (i > 0 && job_id_compare(id - 1, id) == 0))
            continue;
        if (id->proc >= 0)
            add_job_error(act, errors, key.text, outcome);
        else
            add_group_error(act, errors, key.text, false, outcome);
        if (!partial && (id->proc >= 0 || outcome != OUTCOME_WRONG_STATE))
            return fail_with_last(errors, outcome, error);
    }
    GHashTableIter iter;
    void *owner;
    for (g_hash_table_iter_init(&iter, act->selector->owners); g_hash_table_iter_next(&iter, &owner, NULL);) {
        ActOutcome outcome = outcome_of(act, owner);
        if (outcome <= OUTCOME_DENIED)
            add_group_error(act, errors, owner, true, outcome);
        if (!partial && outcome == OUTCOME_DENIED)
            return fail_with_last(errors, outcome, error);
    }
    return true;
}

/* The jobs were chosen without the lock, so one that has changed since is judged again. */
static bool act_on_all(const Act *act, const GPtrArray *chosen, uint64_t *count, GPtrArray *errors,
                       GError **error)
{
    Service *service = act->service;
    WITH_LOCK(service);
    for (guint i = 0; i < chosen->len; i++) {
        StoreKey key = job_key(job_id(chosen->pdata[i]));
        const Ad *job = store_get(service->store, STORE_JOBS, key.text);
        if (job != NULL && (job == chosen->pdata[i] || is_chosen(act, job)) &&
            !act_on(act, job, claims_of_job(service->claims, key.text), count, error))
            return false;
    }
    return list_operand_errors(act, errors, error) &&
           service_commit(service, act->edits != NULL ? COMMIT_BOUNDED : COMMIT_SYNCED, error);
}

bool answer_act(Session *session, const Haggle__Act *request, Haggle__Reply *reply, GPtrArray *errors,
                GError **error)
{
    if (request->action == HAGGLE__ACT__ACTION__NONE || (size_t)request->action >= G_N_ELEMENTS(actions))
        return REFUSE(error, INVALID, "this server knows no action %d", request->action);
    if (request->action == HAGGLE__ACT__ACTION__COMPLETE &&
        !session_is_machine(session, "finish jobs", error))
        return false;
    if (strlen(request->reason) > MAX_REASON_BYTES)
        return REFUSE(error, LIMIT, "a reason may have at most %d bytes", MAX_REASON_BYTES);
    const char *done = actions[request->action].done;
    g_autofree char *reason = *request->reason != '\0'
                                  ? g_strdup_printf("%s (by user %s)", request->reason, session->user)
                                  : g_strdup_printf("%s by user %s", done, session->user);
    g_autoptr(Selector) selector = session_selector(session, request->selection, error);
    g_autoptr(GPtrArray) edits = ad_array_new();
    g_autoptr(GHashTable) outcomes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Act act = {.session = session,
               .service = session->service,
               .request = request,
               .selector = selector,
               .reason = reason,
               .outcomes = outcomes};
    if (selector == NULL || (request->action == HAGGLE__ACT__ACTION__EDIT && !read_edits(&act, edits, error)))
        return false;
    g_autoptr(GPtrArray) jobs = choose_jobs(&act, error);
    if (jobs == NULL || !act_on_all(&act, jobs, &reply->count, errors, error))
        return false;
    if (request->partial)
        reply_set_operand_errors(reply, errors);
    if (reply->count > 0)
        g_message("%s %s %" G_GUINT64_FORMAT " job%s", session->user, done, reply->count,
                  reply->count == 1 ? "" : "s");
    return true;
}
