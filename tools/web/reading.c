#include "tools/web/reading.h"

#include "tools/output/output.h"
#include "tools/source/secrets.h"
#include "tools/web/idle-causes.h"

static void warn_if_environment_counts(const Pool *pool)
{
    g_autoptr(GPtrArray) names = pool_significant_names(pool);
    for (guint i = 0; i < names->len; i++) {
        const Name *name = names->pdata[i];
        if (name_may_hold_environment(name)) {
            output_warning("the slots or the knobs read jobs' %s, which these pages hide, so they may give a "
                           "wrong answer; "
                           "haggle why gives the right one",
                           name->text);
            return;
        }
    }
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
    warn_if_environment_counts(inquiry->negotiation->pool);
    for (char *line; (line = g_async_queue_try_pop(reading.new_warnings)) != NULL;)
        g_ptr_array_add(reading.warnings, line);
    return &reading;
}
