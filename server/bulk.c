#include "server/bulk.h"

#include "collector/database.h"

enum {
    MAX_BYTES_AT_ONCE = 4 << 20,
    /* A step takes a few milliseconds, as one command may wait for the lock several times. */
    JOBS_PER_STEP = 250,
    BYTES_PER_STEP = 1 << 20,
    /* With a job that has a claim, its slot and its account change too. */
    CLAIM_WEIGHT = 5,
    /* What the encoding adds to an attribute's name and text. */
    BYTES_PER_ATTRIBUTE = 6,
};

/* Encoding the ad would take several times as long. */
bool change_size_add(ChangeSize *size, const Ad *ad, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t row = 0;
    for (uint32_t i = 0; i < ad->count; i++) {
        g_string_truncate(text, 0);
        if (ad->values[i] != NULL)
            expr_print(text, ad->values[i], SYNTAX_EXACT);
        row += strlen(ad_layout_name(ad->layout, i)->text) + text->len + BYTES_PER_ATTRIBUTE;
        if (!database_check_size(row, size->bytes + row, error))
            return false;
    }
    size->bytes += row;
    return true;
}

bool change_is_bulk(ChangeSize size)
{
    return size.weight > MAX_JOBS_AT_ONCE || (size.jobs > 1 && size.bytes > MAX_BYTES_AT_ONCE);
}

guint change_step(ChangeSize size)
{
    size_t jobs = size.jobs * BYTES_PER_STEP / MAX(size.bytes, 1);
    return CLAMP(jobs, 1, JOBS_PER_STEP);
}

guint change_weight(const Ad *job)
{
    return ad_lookup(job, NAME("RemoteHost")) != NULL ? CLAIM_WEIGHT : 1;
}

Service *bulk_begin(Service *service)
{
    ticket_lock(&service->bulk_lock);
    g_atomic_int_inc(&service->bulk_marks);
    return service;
}

void bulk_end(Service *service)
{
    g_atomic_int_inc(&service->bulk_marks);
    ticket_unlock(&service->bulk_lock);
}

void bulk_end_step(Service *service)
{
    service_commit(service, COMMIT_PROMISED, NULL);
    service_yield(service);
}

bool bulk_try_step(Service *service)
{
    if (!service_commit(service, COMMIT_SYNCED, NULL))
        return false;
    service_yield(service);
    return true;
}

guint bulk_mark(Service *service)
{
    return g_atomic_int_get(&service->bulk_marks);
}

bool bulk_came_between(Service *service, guint mark)
{
    return bulk_mark(service) != mark + 1;
}
