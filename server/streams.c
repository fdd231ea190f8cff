#include "server/streams.h"

#include "collector/rpc/ad-list.h"
#include "server/claims.h"

#include <math.h>

/* A subscriber's claims that have changed. Other threads add their keys, with the lock, and then wake the
 * connection. */
typedef struct {
    Connection *connection;
    GHashTable *keys;
} KeyWatch;

void streams_announce(GHashTable *subscribers, const StoreChange *change)
{
    if (change->table != STORE_CLAIMS)
        return;
    const Ad *claim = change->after != NULL ? change->after : change->before;
    const KeyWatch *watch = g_hash_table_lookup(subscribers, literal_string(claim, NAME("Machine")));
    if (watch != NULL && claim_state(claim) != CLAIM_WAIT &&
        g_hash_table_add(watch->keys, g_strdup(change->key)) && g_hash_table_size(watch->keys) == 1)
        connection_wake(watch->connection);
}

/* A claim as it stood under the lock. */
typedef struct {
    Haggle__Claim message;
    const Ad *ads[2]; /* the slot and the job */
    char *signal;
} ClaimNotice;

static void notice_free(void *data)
{
    ClaimNotice *notice = data;
    g_clear_pointer(&notice->message.ads, ad_list_free);
    ad_unref(notice->ads[0]);
    ad_unref(notice->ads[1]);
    g_free(notice->signal);
    g_free(notice);
}

/* NULL if the job names none. */
static const char *stop_signal(const Ad *job)
{
    return literal_string(job, job_status(job) == JOB_REMOVED ? NAME("RemoveKillSig") : NAME("HoldKillSig"));
}

static void add_notice(const Session *session, int64_t number, GPtrArray *notices)
{
    Service *service = session->service;
    Claim *claim = claims_find(service->claims, number);
    if (claim != NULL &&
        (claim->state == CLAIM_WAIT || !session_speaks_for(session, claim->base.on->advertised)))
        return;
    ClaimNotice *notice = g_new(ClaimNotice, 1);
    *notice = (ClaimNotice){.message = HAGGLE__CLAIM__INIT};
    notice->message.id = number;
    notice->message.state = claim != NULL ? (Haggle__Claim__State)claim->state : HAGGLE__CLAIM__STATE__ENDED;
    if (claim != NULL)
        notice->ads[0] = ad_ref(slot_claim_claimed_ad(&claim->base));
    if (claim != NULL && claim->state != CLAIM_STOP)
        notice->ads[1] = ad_ref(store_get(service->store, STORE_JOBS, claim->job));
    if (claim != NULL && claim->state == CLAIM_STOP)
        notice->signal = g_strdup(stop_signal(store_get(service->store, STORE_JOBS, claim->job)));
    if (notice->signal != NULL)
        notice->message.signal = notice->signal;
    g_ptr_array_add(notices, notice);
}

static int compare_notices(const void *a, const void *b)
{
    uint64_t first = (*(ClaimNotice *const *)a)->message.id, second = (*(ClaimNotice *const *)b)->message.id;
    return (first > second) - (first < second);
}

/* Leaves the lock while it writes. */
static bool send_notices(const Session *session, const KeyWatch *watch, GError **error)
{
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(notice_free);
    GHashTableIter iter;
    void *key;
    for (g_hash_table_iter_init(&iter, watch->keys); g_hash_table_iter_next(&iter, &key, NULL);)
        add_notice(session, g_ascii_strtoll(key, NULL, 10), notices);
    g_hash_table_remove_all(watch->keys);
    service_unlock(session->service);

    g_ptr_array_sort(notices, compare_notices);
    for (guint i = 0; i < notices->len; i++) {
        ClaimNotice *notice = notices->pdata[i];
        if (notice->ads[0] != NULL)
            notice->message.ads = ad_list_pack(notice->ads, notice->ads[1] != NULL ? 2 : 1);
    }
    Haggle__Reply reply = HAGGLE__REPLY__INIT;
    reply.more = true;
    reply.claims = (Haggle__Claim **)notices->pdata;
    reply.n_claims = notices->len;
    bool sent = connection_reply(session->connection, &reply, error);
    service_lock(session->service);
    return sent;
}

/* A reconfiguration may have struck the machine off the list. */
static bool still_listed(Session *session, GError **error)
{
    session_renew(session, session->service->settings);
    return session_is_machine(session, "subscribe to claims", error);
}

bool answer_subscribe(Session *session, const Haggle__Subscribe *request, GError **error)
{
    Service *service = session->service;
    GHashTable *subscribers = service->subscribers;
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    KeyWatch watch = {session->connection, keys};
    WITH_LOCK(service);
    if (!still_listed(session, error))
        return false;
    for (size_t i = 0; i < request->n_machines; i++)
        if (g_hash_table_contains(subscribers, request->machines[i]))
            return REFUSE(error, CONFLICT, "another executor already serves %s", request->machines[i]);
    for (size_t i = 0; i < request->n_machines; i++) {
        if (!g_hash_table_insert(subscribers, request->machines[i], &watch))
            continue;
        for (GList *link = claims_on_machine(service->claims, request->machines[i]); link != NULL;
             link = link->next)
            g_hash_table_add(keys, g_strdup(store_key(((Claim *)link->data)->number).text));
    }
    for (bool open = send_notices(session, &watch, error); open;)
        open = g_hash_table_size(keys) == 0
                   ? session_sleep(session, INFINITY, error)
                   : still_listed(session, error) && send_notices(session, &watch, error);
    for (size_t i = 0; i < request->n_machines; i++)
        g_hash_table_remove(subscribers, request->machines[i]);
    return false;
}
