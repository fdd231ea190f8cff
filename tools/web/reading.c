#include "tools/web/reading.h"

#include "tools/output/output.h"
#include "tools/source/secrets.h"
#include "tools/web/idle-causes.h"

static bool reads_own_environment(const Expr *expr)
{
    const Name *name = expr_own_attribute(expr);
    if (name != NULL)
        return name_may_hold_environment(name);
    for (size_t i = 0; i < expr_child_count(expr); i++)
        if (reads_own_environment(expr_child(expr, i)))
            return true;
    return false;
}

static bool environment_counts(const Negotiation *negotiation)
{
    g_autoptr(GPtrArray) names = pool_significant_names(negotiation->pool);
    for (guint i = 0; i < names->len; i++)
        if (name_may_hold_environment(names->pdata[i]))
            return true;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const Name *const own[] = {NAME("Requirements"), NAME("Rank")};
    for (guint i = 0; i < negotiation->jobs->len; i++) {
        const Job *job = negotiation->jobs->pdata[i];
        if (job->autocluster == NULL || !g_hash_table_add(seen, job->autocluster))
            continue;
        for (size_t j = 0; j < G_N_ELEMENTS(own); j++) {
            const Expr *expr = ad_lookup(job->ad, own[j]);
            if (expr != NULL && reads_own_environment(expr))
                return true;
        }
    }
    return false;
}

Reading *reading_new(const History *seen, GError **error)
{
    static Reading reading;
    reading = (Reading){.seen = seen, .new_warnings = g_async_queue_new(), .warnings = g_ptr_array_new()};
    output_divert_warnings(reading.new_warnings);
    Inquiry *inquiry = reading.inquiry = inquiry_open(EVERY_PART | SNAPSHOT_WITHOUT_SECRETS, error);
    if (inquiry == NULL)
        return NULL;
    if (inquiry->negotiation->model != NULL)
        pool_model_require_negotiator(inquiry->negotiation->model);
    if (snapshot_in_files() & SNAPSHOT_JOBS)
        reading.past = delivery_of_jobs(inquiry, PAST_SECONDS);
    g_autoptr(IdleCauses) causes = idle_causes_find(inquiry);
    reading.cores = core_use_new(inquiry, causes);
    negotiation_explain_no_offer(inquiry->negotiation, inquiry_run(inquiry, NULL));
    negotiation_empty_machines(inquiry->negotiation);
    reading.queue = queue_summary_new(inquiry, NULL);
    if (environment_counts(inquiry->negotiation))
        output_warning("matching here reads jobs' environments, which these pages hide, so they may give a "
                       "wrong answer; haggle why gives the right one");
    for (char *line; (line = g_async_queue_try_pop(reading.new_warnings)) != NULL;)
        g_ptr_array_add(reading.warnings, line);
    return &reading;
}
