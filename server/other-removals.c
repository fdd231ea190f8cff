/* Cost. For each such job that is removed, one walk over its owner's jobs, outside the lock. */
#include "server/other-removals.h"

#include "server/bulk.h"
#include "server/events.h"
#include "server/job-queries.h"
#include "server/job-steps.h"

#include <math.h>

enum {
    REMOVALS_PER_STEP = 250
};

static const char *constraint_of(const Ad *job)
{
    return literal_text(job, NAME("OtherJobRemoveRequirements"));
}

bool job_removes_others(const Ad *job)
{
    return *constraint_of(job) != '\0';
}

bool other_removals_check(const Ad *job, GError **error)
{
    const Name *name = NAME("OtherJobRemoveRequirements");
    if (ad_lookup(job, name) != NULL && literal_string(job, name) == NULL)
        return REFUSE(error, INVALID, "OtherJobRemoveRequirements must be a constraint in double quotes");
    if (!job_removes_others(job))
        return true;
    g_autoptr(GError) fault = NULL;
    const char *text = constraint_of(job);
    g_autoptr(ConstExpr) constraint = expr_parse(text, strlen(text), SYNTAX_NEW, NULL, &fault);
    return constraint != NULL || REFUSE(error, INVALID, "OtherJobRemoveRequirements: %s", fault->message);
}

void other_removals_index(GHashTable *removers, const StoreChange *change)
{
    if (change->table != STORE_JOBS)
        return;
    const Ad *job = change->after;
    g_hash_table_remove(removers, change->before);
    if (job != NULL && job_status(job) == JOB_REMOVED && job_removes_others(job) &&
        ad_lookup(job, NAME("RemoteHost")) == NULL)
        g_hash_table_add(removers, (void *)job);
}

/* Takes the lock itself. */
static GPtrArray *find_others(Service *service, const Ad *remover)
{
    char *owner = (char *)job_owner(remover);
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    selection.owners = &owner;
    selection.n_owners = 1;
    selection.constraint = (char *)constraint_of(remover);
    g_autoptr(GError) error = NULL;
    g_autoptr(Selector) selector = selector_new(&selection, &error);
    GPtrArray *others = ad_array_new();
    if (selector == NULL) {
        g_warning("the OtherJobRemoveRequirements of job %s removes nothing: %s",
                  job_key(job_id(remover)).text, error->message);
        return others;
    }
    g_autoptr(GPtrArray) owned = jobs_select(service, selector);
    for (guint i = 0; i < owned->len; i++)
        if (g_str_equal(job_owner(owned->pdata[i]), owner) && selector_admits(selector, owned->pdata[i]))
            g_ptr_array_add(others, (void *)ad_ref(owned->pdata[i]));
    return others;
}

static bool remove_others(Service *service, const Ad *remover)
{
    service_unlock(service);
    g_autoptr(GPtrArray) others = find_others(service, remover);
    service_lock(service);
    StoreKey own = job_key(job_id(remover));
    g_autofree char *reason =
        g_strdup_printf("removed with job %s, by its OtherJobRemoveRequirements", own.text);
    for (guint i = 0; i < others->len; i++) {
        StoreKey key = job_key(job_id(others->pdata[i]));
        const Ad *job = store_get(service->store, STORE_JOBS, key.text);
        if (job != NULL && job_status(job) != JOB_REMOVED)
            job_remove(service, job, claims_of_job(service->claims, key.text), reason);
        if ((i + 1) % REMOVALS_PER_STEP == 0 && !bulk_try_step(service))
            return false;
    }
    const Ad *last = store_get(service->store, STORE_JOBS, own.text);
    event_note_removal(service, last);
    queue_retire(service->queue, ad_ref(last));
    return bulk_try_step(service);
}

double other_removals_carry_out(Service *service)
{
    GHashTableIter iter;
    void *job;
    for (g_hash_table_iter_init(&iter, service->removers); g_hash_table_iter_next(&iter, &job, NULL);
         g_hash_table_iter_init(&iter, service->removers)) {
        g_autoptr(ConstAd) remover = ad_ref(job);
        if (!remove_others(service, remover))
            return BULK_RETRY_SECONDS;
    }
    return INFINITY;
}
