/* haggle why */
#include "tools/why/why.h"

#include "tools/command/command.h"
#include "tools/listing/fields.h"
#include "tools/output/output.h"
#include "tools/source/job-selection.h"
#include "tools/why/verdict.h"

#include <string.h>

static gboolean as_json;
static char *slot, **constraints;

static const GOptionEntry options[] = {
    {"slot", 0, 0, G_OPTION_ARG_STRING, &slot, "Say why this slot or machine stands idle", "NAME"},
    {"constraint", 0, 0, G_OPTION_ARG_STRING_ARRAY, &constraints, "Only jobs for which this is true", "EXPR"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
    G_OPTION_ENTRY_NULL,
};

static bool keep_constrained(const Inquiry *inquiry, GPtrArray *jobs, GError **error)
{
    for (char **source = constraints; source != NULL && *source != NULL; source++) {
        g_autoptr(ConstExpr) constraint = option_expression("-constraint", *source, error);
        if (constraint == NULL)
            return false;
        guint kept = 0;
        for (guint i = 0; i < jobs->len; i++)
            if (value_is_true(evaluate(inquiry->evaluator, constraint, &(Scope){.ad = jobs->pdata[i]}, NULL)))
                jobs->pdata[kept++] = jobs->pdata[i];
        g_ptr_array_set_size(jobs, (int)kept);
    }
    return true;
}

static bool are_job_ids(char **words, int count)
{
    JobId id;
    for (int i = 0; i < count; i++) {
        const char *after_schedd = strchr(words[i], '#');
        if (!job_id_parse(after_schedd != NULL ? after_schedd + 1 : words[i], &id) || id.proc < 0)
            return false;
    }
    return count > 0;
}

static void explain_each(Inquiry *inquiry, const GPtrArray *jobs, Json *json)
{
    if (json != NULL && jobs->len != 1)
        json_begin_array(json, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        g_autoptr(JobVerdict) verdict = verdict_new(inquiry, jobs->pdata[i]);
        if (json != NULL) {
            verdict_print_json(verdict, json, NULL);
        } else {
            output_text(i > 0 ? "\n" : "");
            verdict_print(verdict);
        }
    }
    if (json != NULL && jobs->len != 1)
        json_end_array(json);
}

static bool explain_jobs(Inquiry *inquiry, char **words, int count, GError **error)
{
    g_autoptr(GPtrArray) jobs =
        count > 0 ? inquiry_find_jobs(inquiry, words, count, error) : g_ptr_array_new();
    if (count == 0)
        g_ptr_array_extend(jobs, inquiry->snapshot->jobs, NULL, NULL);
    if (jobs == NULL || !keep_constrained(inquiry, jobs, error))
        return false;
    g_autoptr(Json) json = as_json ? json_new() : NULL;
    if (count == 0 && constraints == NULL)
        why_queue(inquiry, NULL, json);
    else if (jobs->len > 0 && (are_job_ids(words, count) || (jobs->len == 1 && json == NULL)))
        explain_each(inquiry, jobs, json);
    else
        why_queue(inquiry, jobs, json);
    return true;
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), options, slot_mode_options, NULL};
    if (!command_parse(&command_why, tables, &argc, &argv, error))
        return false;
    if (slot != NULL && (argc > 1 || constraints != NULL))
        return usage_error(error, "ask about a slot or about jobs, not both");
    Inquiry *inquiry = inquiry_open(EVERY_PART, error);
    if (inquiry == NULL)
        return false;
    PoolModel *model = inquiry->negotiation->model;
    if (model != NULL)
        pool_model_require_negotiator(model);
    bool told = slot != NULL ? why_slot(inquiry, slot, as_json, error)
                             : explain_jobs(inquiry, argv + 1, argc - 1, error);
    if (told && !as_json)
        pool_model_print(model);
    return told;
}

const Command command_why = {
    .name = "why",
    .arguments = "[OPTION...] [[SCHEDD#]CLUSTER.PROC | CLUSTER | OWNER]...",
    .summary = "Say why a job waits or starts where it does, or why a slot stands idle",
    .example = "haggle why 12.0 --slots slots.ads --jobs jobs.ads --userprio userprio.ads",
    .run = run,
};
