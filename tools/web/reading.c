#include "tools/web/reading.h"

#include "tools/output/output.h"
#include "tools/web/idle-causes.h"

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
    for (char *line; (line = g_async_queue_try_pop(reading.new_warnings)) != NULL;)
        g_ptr_array_add(reading.warnings, line);
    return &reading;
}
