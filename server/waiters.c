#include "server/waiters.h"

#include "collector/privacy.h"
#include "collector/rpc/ad-list.h"
#include "server/event-outbox.h"
#include "server/events.h"
#include "server/job-queries.h"
#include "server/jobs.h"
#include "server/operand-errors.h"

#include <math.h>

enum {
    KEYS_PER_STEP = 4096,
    AWAITED_EVENTS = 1000,
};

typedef enum {
    AWAITED_ACTIVE,
    AWAITED_HELD,   /* at a user's request, so someone means to release it */
    AWAITED_FAILED, /* held by the pool */
    AWAITED_GONE,
} Awaited;

/* Other threads change it, with the lock, and then wake the connection. */
typedef struct {
    Connection *connection;
    const Haggle__Wait *request;
    GHashTable *jobs; /* the Awaited of each that is still in the queue, by key */
    size_t counts[AWAITED_GONE + 1];
    GPtrArray *newly_held; /* of const Ad, yet to be reported */
} Waiter;

static Awaited state_of(Service *service, const Ad *job)
{
    if (job == NULL || job_status(job) == JOB_COMPLETED)
        return AWAITED_GONE;
    if (job_status(job) != JOB_HELD ||
        job_policy_will_release(service->settings->job_policy, service->evaluator, job, service->now))
        return AWAITED_ACTIVE;
    int64_t code = literal_integer(job, NAME("HoldReasonCode"));
    return code == HOLD_CODE_USER_REQUEST || code == HOLD_CODE_SUBMITTED_ON_HOLD ? AWAITED_HELD
                                                                                 : AWAITED_FAILED;
}

/* `job` is the key's ad, or NULL. */
static void follow(Waiter *waiter, const char *key, const Ad *job, Awaited state)
{
    waiter->counts[state]++;
    if (state == AWAITED_GONE)
        g_hash_table_remove(waiter->jobs, key);
    else
        g_hash_table_insert(waiter->jobs, g_strdup(key), GINT_TO_POINTER(state));
    if (waiter->request->reports && (state == AWAITED_HELD || state == AWAITED_FAILED))
        g_ptr_array_add(waiter->newly_held, (void *)ad_ref(job));
}

static bool has_failed(const Waiter *waiter)
{
    return waiter->request->ends_on_failure && waiter->counts[AWAITED_ACTIVE] == 0 &&
           waiter->counts[AWAITED_FAILED] > 0;
}

static bool is_over(const Waiter *waiter)
{
    return g_hash_table_size(waiter->jobs) == 0 || has_failed(waiter);
}

void waiters_announce(Service *service, const StoreChange *change)
{
    for (GList *link = service->waiters.head; link != NULL && change->table == STORE_JOBS;
         link = link->next) {
        Waiter *waiter = link->data;
        void *old;
        if (!g_hash_table_lookup_extended(waiter->jobs, change->key, NULL, &old))
            continue;
        Awaited state = state_of(service, change->after);
        if ((Awaited)GPOINTER_TO_INT(old) == state)
            continue;
        guint unreported = waiter->newly_held->len;
        waiter->counts[GPOINTER_TO_INT(old)]--;
        follow(waiter, change->key, change->after, state);
        if (is_over(waiter) || (unreported == 0 && waiter->newly_held->len > 0))
            connection_wake(waiter->connection);
    }
}

static void list_unknown_ids(Service *service, const Selector *selector, GPtrArray *errors)
{
    WITH_LOCK(service);
    for (guint i = 0; i < selector->ids->len; i++) {
        JobId id = g_array_index(selector->ids, JobId, i);
        int64_t next_proc = queue_next_proc(service->queue, id.cluster);
        bool known =
            next_proc > 0 ? id.proc < next_proc : id.cluster > 0 && id.cluster <= service->last_cluster;
        if (!known)
            operand_errors_add(errors, job_key(id).text, "there has never been a job %s", job_key(id).text);
    }
}

static bool report_operand_errors(const Session *session, const Haggle__Wait *request,
                                  const GPtrArray *errors, GError **error)
{
    if (errors->len == 0)
        return true;
    if (!request->reports)
        return REFUSE(error, NOT_FOUND, "%s", ((const Haggle__Miss *)errors->pdata[0])->error);
    Haggle__Reply reply = HAGGLE__REPLY__INIT;
    reply.more = true;
    reply_set_operand_errors(&reply, errors);
    return connection_reply(session->connection, &reply, error);
}

/* An array of StoreKey. */
static GArray *awaited_keys(const Session *session, const Haggle__Wait *request, GError **error)
{
    g_autoptr(Selector) selector = session_selector(session, request->selection, error);
    if (selector == NULL)
        return NULL;
    g_autoptr(GPtrArray) errors = operand_errors_new();
    list_unknown_ids(session->service, selector, errors);
    g_autoptr(GPtrArray) jobs = jobs_select(session->service, selector);
    if (!report_operand_errors(session, request, errors, error))
        return NULL;
    if (!session->is_administrator && selector->constraint != NULL)
        jobs_censor(jobs, session->user);
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(StoreKey));
    for (guint i = 0; i < jobs->len; i++) {
        StoreKey key = job_key(job_id(jobs->pdata[i]));
        if (selector_admits(selector, jobs->pdata[i]))
            g_array_append_val(keys, key);
    }
    return keys;
}

/* Leaves the lock while it writes. */
static bool report_holds(const Session *session, Waiter *waiter, GError **error)
{
    g_autoptr(GPtrArray) held = waiter->newly_held;
    waiter->newly_held = ad_array_new();
    service_unlock(session->service);

    jobs_sort(held);
    const Name *shown[] = {NAME("ClusterId"), NAME("ProcId"), NAME("HoldReason"), NAME("HoldReasonCode")};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++)
        g_ptr_array_add(names, (void *)shown[i]);
    g_autoptr(Haggle__AdList) list = ad_list_pack_some((const Ad *const *)held->pdata, held->len, names);
    Haggle__Reply reply = HAGGLE__REPLY__INIT;
    reply.more = true;
    reply.ads = list;
    bool sent = connection_reply(session->connection, &reply, error);
    service_lock(session->service);
    return sent;
}

/* False if the client has gone. */
static bool await(const Session *session, Waiter *waiter, double deadline, GError **error)
{
    bool present = true;
    while (present && (waiter->newly_held->len > 0 || (!is_over(waiter) && steady_clock() < deadline)))
        present = waiter->newly_held->len > 0 ? report_holds(session, waiter, error)
                                              : session_sleep(session, deadline - steady_clock(), error);
    return present;
}

bool answer_wait(Session *session, const Haggle__Wait *request, Haggle__Reply *reply, GError **error)
{
    double deadline = request->timeout > 0 ? steady_clock() + request->timeout : INFINITY;
    g_autoptr(GArray) keys = awaited_keys(session, request, error);
    if (keys == NULL)
        return false;
    g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Waiter waiter = {session->connection, request, jobs, .newly_held = ad_array_new()};

    Service *service = session->service;
    WITH_LOCK(service);
    g_queue_push_tail(&service->waiters, &waiter);
    for (guint i = 0; i < keys->len; i++) {
        if (i > 0 && i % KEYS_PER_STEP == 0)
            service_yield(service);
        const char *key = g_array_index(keys, StoreKey, i).text;
        const Ad *job = store_get(service->store, STORE_JOBS, key);
        follow(&waiter, key, job, state_of(service, job));
    }
    bool present = await(session, &waiter, deadline, error);
    g_queue_remove(&service->waiters, &waiter);
    g_ptr_array_unref(waiter.newly_held);
    /* A script may go on to read the jobs' logs. */
    if (present && is_over(&waiter))
        event_outbox_await(service, MAX(events_latest(service) - AWAITED_EVENTS, 0));
    guint left = g_hash_table_size(jobs);
    reply->count = left;
    return present &&
           (!has_failed(&waiter) || REFUSE(error, CONFLICT, "%u job%s held, and will not run until released",
                                           left, left == 1 ? " is" : "s are"));
}
