#include "server/queries.h"

#include "collector/privacy.h"
#include "negotiator/cycle/cycle.h"
#include "server/accounts.h"
#include "server/advertised.h"
#include "server/cycles.h"
#include "server/job-queries.h"

enum {
    ADS_PER_REPLY = 8192
};

static GPtrArray *account_ads(Service *service)
{
    service_lock(service);
    g_autoptr(Settings) settings = settings_ref(service->settings);
    g_autoptr(CycleRecord) last = cycles_last(service->cycles);
    g_autoptr(Ledger) ledger = accounts_ledger(service);
    service_unlock(service);
    return accounting_ads(ledger, settings->policy,
                          last != NULL && last->settings == settings ? last->result : NULL);
}

static GPtrArray *last_cycle_ads(Service *service)
{
    g_autoptr(CycleRecord) last = cycles_last(service_lock(service)->cycles);
    service_unlock(service);
    GPtrArray *ads = ad_array_new();
    if (last != NULL)
        cycle_record_ads(last, ads);
    return ads;
}

/* NULL for a source that is unknown. */
static GPtrArray *stored_ads(Service *service, const Haggle__Query *query, const Selector *selector)
{
    WITH_LOCK(service);
    switch (query->source) {
    case HAGGLE__QUERY__SOURCE__SLOTS:
        return store_ads(service->store, STORE_SLOTS);
    case HAGGLE__QUERY__SOURCE__HISTORY:
        return queue_history(service->queue, selector);
    case HAGGLE__QUERY__SOURCE__ADVERTISED:
        return store_ads(service->store, type_is_slot(query->type) ? STORE_ADVERTISED : STORE_OTHER_ADS);
    case HAGGLE__QUERY__SOURCE__RULE_MEMORY:
        return store_ads(service->store, STORE_NOTES);
    case HAGGLE__QUERY__SOURCE__USAGE:
        accounts_meter(service);
        return store_ads(service->store, STORE_USAGE);
    case HAGGLE__QUERY__SOURCE__NEGOTIATOR: {
        GPtrArray *ads = ad_array_new();
        g_autoptr(CycleRecord) last = cycles_last(service->cycles);
        g_ptr_array_add(ads, (void *)negotiator_ad(service, last));
        return ads;
    }
    default:
        return NULL;
    }
}

static GPtrArray *source_ads(const Session *session, const Haggle__Query *query, const Selector *selector)
{
    if (query->source == HAGGLE__QUERY__SOURCE__ACCOUNTS)
        return account_ads(session->service);
    if (query->source == HAGGLE__QUERY__SOURCE__LAST_CYCLE)
        return last_cycle_ads(session->service);
    GPtrArray *ads = stored_ads(session->service, query, selector);
    if (query->source == HAGGLE__QUERY__SOURCE__HISTORY && !session->is_administrator)
        jobs_censor(ads, session->user);
    return ads;
}

/* The ads are borrowed. */
static GPtrArray *filter(const GPtrArray *ads, const Haggle__Query *query, const Selector *selector)
{
    bool by_type = query->source == HAGGLE__QUERY__SOURCE__ADVERTISED && !type_is_slot(query->type);
    GPtrArray *kept = g_ptr_array_new();
    for (guint i = 0; i < ads->len && (query->limit == 0 || kept->len < query->limit); i++)
        if ((!by_type ||
             g_ascii_strcasecmp(literal_string(ads->pdata[i], NAME("MyType")), query->type) == 0) &&
            selector_admits(selector, ads->pdata[i]))
            g_ptr_array_add(kept, ads->pdata[i]);
    return kept;
}

bool answer_query(Session *session, const Haggle__Query *request, Haggle__Reply *reply, GError **error)
{
    g_autoptr(Selector) selector = session_selector(session, request->selection, error);
    if (selector == NULL)
        return false;
    if (request->source == HAGGLE__QUERY__SOURCE__JOBS)
        return answer_job_query(session, request, selector, reply, error);
    g_autoptr(GPtrArray) all = source_ads(session, request, selector);
    if (all == NULL)
        return REFUSE(error, INVALID, "this server knows no source %d", request->source);
    g_autoptr(GPtrArray) ads = filter(all, request, selector);
    for (guint sent = 0; sent < ads->len; sent += ADS_PER_REPLY) {
        GPtrArray some = {ads->pdata + sent, MIN(ads->len - sent, ADS_PER_REPLY)};
        if (!session_send_ads(session, request, &some, (Haggle__Reply)HAGGLE__REPLY__INIT, error))
            return false;
    }
    reply->count = ads->len;
    return true;
}
