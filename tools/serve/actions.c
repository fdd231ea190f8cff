#include "tools/serve/actions.h"

#include "collector/ad-list.h"
#include "collector/cluster.h"
#include "collector/privacy.h"
#include "tools/serve/jobs.h"
#include "tools/serve/tenure.h"

enum {
    MAX_REASON_BYTES = 1000
};

typedef struct {
    Session *session;
    Service *service;
    const Haggle__Act *request;
    const Selector *selector;
    const char *reason;
    const Ad *edits;
    bool edits_identity;
} Act;

/* `claim` is NULL if the job has none. */
typedef bool (*Deed)(const Act *act, const Ad *job, Claim *claim, GError **error);

static bool remove_job(const Act *act, const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    AdBuilder *builder = job_change_status(act->service, job, JOB_REMOVED);
    ad_builder_set_string(builder, NAME("RemoveReason"), act->reason);
    if (claim == NULL) {
        queue_retire(act->service->queue, ad_builder_end(builder));
        return true;
    }
    job_put(act->service, builder);
    claim_stop(act->service, claim, CLAIM_STOP, 0);
    return true;
}

static bool hold(const Act *act, const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    job_put(act->service, job_hold(act->service, job, act->reason, HOLD_CODE_USER_REQUEST));
    if (claim != NULL)
        claim_stop(act->service, claim, CLAIM_STOP, 0);
    return true;
}

static bool release(const Act *act, const Ad *job, G_GNUC_UNUSED Claim *claim, G_GNUC_UNUSED GError **error)
{
    AdBuilder *builder = job_change_status(act->service, job, JOB_IDLE);
    ad_builder_set_string(builder, NAME("ReleaseReason"), act->reason);
    ad_builder_set_string(builder, NAME("LastHoldReason"), literal_string(job, NAME("HoldReason")) ?: "");
    ad_builder_remove(builder, NAME("HoldReason"));
    ad_builder_remove(builder, NAME("HoldReasonCode"));
    job_put(act->service, builder);
    return true;
}

static bool suspend_or_continue(const Act *act, const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    bool suspend = claim->state == CLAIM_RUN;
    job_put(act->service, job_change_status(act->service, job, suspend ? JOB_SUSPENDED : JOB_RUNNING));
    claim_set_state(act->service, claim, suspend ? CLAIM_SUSPEND : CLAIM_RUN);
    return true;
}

static bool evict(const Act *act, G_GNUC_UNUSED const Ad *job, Claim *claim, G_GNUC_UNUSED GError **error)
{
    claim_stop(act->service, claim, CLAIM_RETIRE, 0);
    return true;
}

static bool edit(const Act *act, const Ad *job, G_GNUC_UNUSED Claim *claim, GError **error)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_merge(builder, act->edits);
    g_autoptr(ConstAd) edited = ad_builder_end(builder);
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

static bool complete(const Act *act, G_GNUC_UNUSED const Ad *job, Claim *claim, GError **error)
{
    if (!session_may_finish(act->session, claim, error))
        return false;
    Haggle__Finish ending = HAGGLE__FINISH__INIT;
    ending.code = (int32_t)CLAMP(act->request->amount, G_MININT32, G_MAXINT32);
    claim_finish(act->service, claim, &ending, NULL);
    return true;
}

#define BIT(number) (1U << (number))
#define NOT_REMOVED (~BIT(JOB_REMOVED))
#define ON_SLOT (BIT(CLAIM_RUN) | BIT(CLAIM_SUSPEND))

static const struct {
    Deed deed;
    const char *done;      /* for the log and for reasons */
    unsigned statuses;     /* of the jobs that it applies to */
    unsigned claim_states; /* 0 if it needs no claim */
    const char *otherwise; /* what a job is that it does not apply to */
} actions[] = {
    [HAGGLE__ACT__ACTION__REMOVE] = {remove_job, "removed", NOT_REMOVED, 0, "is already being removed"},
    [HAGGLE__ACT__ACTION__HOLD] = {hold, "held", NOT_REMOVED & ~BIT(JOB_HELD), 0,
                                   "is already held or removed"},
    [HAGGLE__ACT__ACTION__RELEASE] = {release, "released", BIT(JOB_HELD), 0, "is not held"},
    [HAGGLE__ACT__ACTION__SUSPEND] = {suspend_or_continue, "suspended", ~0U, BIT(CLAIM_RUN),
                                      "is not running"},
    [HAGGLE__ACT__ACTION__CONTINUE] = {suspend_or_continue, "continued", ~0U, BIT(CLAIM_SUSPEND),
                                       "is not suspended"},
    [HAGGLE__ACT__ACTION__EVICT] = {evict, "evicted", ~0U, ON_SLOT, "is not running"},
    [HAGGLE__ACT__ACTION__EDIT] = {edit, "edited", NOT_REMOVED, 0, "is being removed"},
    [HAGGLE__ACT__ACTION__ADD_PRIORITY] = {add_priority, "changed the priority of", NOT_REMOVED, 0,
                                           "is being removed"},
    [HAGGLE__ACT__ACTION__COMPLETE] = {complete, "finished", ~0U, ~BIT(CLAIM_WAIT), "is not running"},
};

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

static GPtrArray *named_jobs(const Act *act, GError **error)
{
    WITH_LOCK(act->service);
    for (guint i = 0; i < act->selector->ids->len; i++) {
        JobId id = g_array_index(act->selector->ids, JobId, i);
        if (!queue_has(act->service->queue, id)) {
            (void)REFUSE(error, NOT_FOUND, "there is no %s %s in the queue", id.proc < 0 ? "cluster" : "job",
                         job_key(id).text);
            return NULL;
        }
    }
    return queue_select(act->service->queue, act->selector);
}

/* Whether the job is to be changed. An error is set if that fails the request. */
static bool is_chosen(const Act *act, const Ad *job, GError **error)
{
    const Session *session = act->session;
    if (session->is_administrator || g_str_equal(job_owner(job), session->user))
        return selector_admits(act->selector, job);
    if (act->request->action == HAGGLE__ACT__ACTION__COMPLETE) {
        g_autoptr(GPtrArray) censored = ad_array_new();
        g_ptr_array_add(censored, (void *)ad_ref(job));
        jobs_censor(censored, session->user);
        return selector_admits(act->selector, censored->pdata[0]);
    }
    if (act->selector->ids->len == 0 && g_hash_table_size(act->selector->owners) == 0)
        return false;
    return REFUSE(error, DENIED, "job %s is %s's, and you may change only your own",
                  job_key(job_id(job)).text, job_owner(job));
}

static bool keep_chosen(const Act *act, GPtrArray *jobs, GError **error)
{
    GError *failure = NULL;
    for (guint i = jobs->len; i-- > 0 && failure == NULL;)
        if (!is_chosen(act, jobs->pdata[i], &failure))
            g_ptr_array_remove_index_fast(jobs, i);
    if (failure != NULL) {
        g_propagate_error(error, failure);
        return false;
    }
    jobs_sort(jobs);
    return act->edits == NULL || jobs->len * ad_size(act->edits) <= MAX_STORED_ATTRIBUTES ||
           REFUSE(error, LIMIT, "one edit may set %d attributes in all; split it", MAX_STORED_ATTRIBUTES);
}

/* The jobs were chosen without the lock, so one that has changed since is judged again. */
static bool act_on(const Act *act, const GPtrArray *chosen, uint64_t *count, GError **error)
{
    Service *service = act->service;
    WITH_LOCK(service);
    for (guint i = 0; i < chosen->len; i++) {
        JobId id = job_id(chosen->pdata[i]);
        StoreKey key = job_key(id);
        const Ad *job = store_get(service->store, STORE_JOBS, key.text);
        if (job == NULL || (job != chosen->pdata[i] && !is_chosen(act, job, NULL)))
            continue;
        Claim *claim = claims_of_job(service->claims, key.text);
        if (!applies(act, job, claim)) {
            if (selector_has_id(act->selector, id))
                return REFUSE(error, CONFLICT, "job %s %s", key.text,
                              actions[act->request->action].otherwise);
        } else if (actions[act->request->action].deed(act, job, claim, error)) {
            ++*count;
        } else {
            return false;
        }
    }
    return service_commit(service, act->edits != NULL ? COMMIT_BOUNDED : COMMIT_SYNCED, error);
}

bool answer_act(Session *session, const Haggle__Act *request, Haggle__Reply *reply, GError **error)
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
    g_autoptr(Selector) selector = selector_new(request->selection, error);
    g_autoptr(GPtrArray) edits = ad_array_new();
    Act act = {.session = session,
               .service = session->service,
               .request = request,
               .selector = selector,
               .reason = reason};
    if (selector == NULL || (request->action == HAGGLE__ACT__ACTION__EDIT && !read_edits(&act, edits, error)))
        return false;
    g_autoptr(GPtrArray) jobs = named_jobs(&act, error);
    if (jobs == NULL || !keep_chosen(&act, jobs, error) || !act_on(&act, jobs, &reply->count, error))
        return false;
    if (reply->count > 0)
        g_message("%s %s %" G_GUINT64_FORMAT " job%s", session->user, done, reply->count,
                  reply->count == 1 ? "" : "s");
    return true;
}
