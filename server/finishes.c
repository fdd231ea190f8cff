#include "server/finishes.h"

#include "collector/rpc/ad-list.h"
#include "server/claim-lifecycle.h"
#include "server/cycles.h"

/* How long an end may wait to go to disk with the starts that it makes room for. */
static const double DEFERRAL_SECONDS = 0.005;

/* Appends one ad, or NULL. */
static bool read_usage(const Haggle__Finish *end, GPtrArray *usages, GError **error)
{
    guint before = usages->len;
    if (!ad_list_unpack(end->usage, usages, error))
        return false;
    if ((unsigned)end->outcome > HAGGLE__FINISH__OUTCOME__FAILED || usages->len > before + 1)
        return REFUSE(error, INVALID, "a Finish takes a known outcome and at most one ad");
    g_ptr_array_set_size(usages, (int)before + 1);
    return true;
}

/* Puts nothing if it fails. */
static bool finish_claims(const Session *session, Haggle__Finish *const *ends, const GPtrArray *usages,
                          Haggle__Reply *reply, GError **error)
{
    Service *service = session->service;
    for (guint i = 0; i < usages->len; i++) {
        const Claim *claim = claims_find(service->claims, (int64_t)ends[i]->claim);
        if (claim != NULL && !session_may_finish(session, claim, error))
            return false;
    }
    reply->count = 0;
    for (guint i = 0; i < usages->len; i++) {
        Claim *claim = claims_find(service->claims, (int64_t)ends[i]->claim);
        if (claim == NULL || claim->state == CLAIM_WAIT)
            continue;
        claim_finish(service, claim, ends[i], usages->pdata[i]);
        reply->count++;
    }
    return true;
}

bool answer_finishes(Session *session, Haggle__Finish *const *ends, size_t count, Haggle__Reply *reply,
                     GError **error)
{
    if (!session_is_machine(session, "report the end of a job", error))
        return false;
    g_autoptr(GPtrArray) usages = ad_array_new();
    for (size_t i = 0; i < count; i++)
        if (!read_usage(ends[i], usages, error))
            return false;
    Service *service = session->service;
    WITH_JOINED_LOCK(service);
    if (cycles_are_quick(service->cycles, DEFERRAL_SECONDS)) {
        if (!finish_claims(session, ends, usages, reply, error))
            return false;
        cycles_ask(service->cycles);
        if (service_commit_deferred(service, DEFERRAL_SECONDS))
            return true;
    }
    /* Alone, the ends may fit on a disk that had no room for the starts. */
    return finish_claims(session, ends, usages, reply, error) &&
           service_commit(service, COMMIT_SYNCED, error);
}
