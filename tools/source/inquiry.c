#include "tools/source/inquiry.h"

#include "config/suggest.h"
#include "tools/source/nearest-job.h"
#include "tools/source/operands.h"
#include "tools/source/snapshot-live.h"

#include <string.h>

G_DEFINE_QUARK(haggle_report_error, report_error)

Inquiry *inquiry_open(SnapshotParts parts, GError **error)
{
    static Inquiry inquiry;
    parts |= parts & SNAPSHOT_SLOTS ? SNAPSHOT_DAEMONS : 0;
    const Snapshot *snapshot = inquiry.snapshot = snapshot_load_until_exit(parts, NULL, error);
    if (snapshot == NULL)
        return NULL;
    inquiry.negotiation = negotiation_of_snapshot(snapshot, snapshot->config, error);
    if (inquiry.negotiation == NULL)
        return NULL;
    inquiry.evaluator = evaluator_new_with_maps(snapshot->now, config_user_maps(snapshot->config));
    return &inquiry;
}

CycleResult *inquiry_run(Inquiry *inquiry, const CycleOptions *options)
{
    const Snapshot *snapshot = inquiry->snapshot;
    negotiation_run(inquiry->negotiation, snapshot->slots, snapshot->jobs, snapshot->now, options);
    return inquiry->negotiation->result;
}

AnalysisMode inquiry_analysis_mode(const Inquiry *inquiry)
{
    return inquiry->negotiation->policy->match.whole_slots ? ANALYSIS_WHOLE_SLOTS : ANALYSIS_PLAIN;
}

char *job_schedd(Evaluator *evaluator, const Ad *job)
{
    const char *global_id = ad_string(evaluator, job, NAME("GlobalJobId"), "");
    const char *end = strchr(global_id, '#');
    return end != NULL ? g_strndup(global_id, end - global_id) : NULL;
}

static bool shares_its_id(const GPtrArray *jobs, const Ad *job)
{
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *other = jobs->pdata[i];
        if (ads_agree_on(job, other, NAME("ClusterId")) && ads_agree_on(job, other, NAME("ProcId")) &&
            !ads_agree_on(job, other, NAME("GlobalJobId")))
            return true;
    }
    return false;
}

Phrase inquiry_job_name(const Inquiry *inquiry, const Ad *job)
{
    Phrase id = job_ad_name(inquiry->evaluator, job);
    g_autofree char *schedd = job_schedd(inquiry->evaluator, job);
    return schedd != NULL && shares_its_id(inquiry->snapshot->jobs, job)
               ? phrase_printf("%.*s#%s", MAX_SCHEDD_NAME, schedd, id.text)
               : id;
}

static unsigned pool_timeout;

void inquiry_set_pool_timeout(unsigned seconds)
{
    pool_timeout = seconds;
}

GPtrArray *inquiry_ask_pool(int source, const char *constraint, int64_t *now, GError **error)
{
    const LiveFilter filter = {.constraint = constraint, .timeout = pool_timeout};
    return live_query(snapshot_home(), source, &filter, now, error);
}

static bool holds_of(Evaluator *evaluator, const Expr *condition, const Ad *ad)
{
    evaluator_reset(evaluator);
    return value_is_true(evaluate(evaluator, condition, &(Scope){.ad = ad}, NULL));
}

static bool report_no_job(const Inquiry *inquiry, const char *word, GError **error)
{
    g_autofree char *message = no_such_job_message(inquiry->snapshot->jobs, word);
    g_set_error_literal(error, REPORT_ERROR, 0, message);
    return false;
}

static bool add_from_history(const Inquiry *inquiry, const char *word, const Expr *named, GError **error)
{
    if (!snapshot_is_live() || !g_ascii_isdigit(*word))
        return report_no_job(inquiry, word, error);
    g_autoptr(GString) constraint = g_string_new(NULL);
    expr_print(constraint, named, SYNTAX_EXACT);
    g_autoptr(GPtrArray) gone =
        inquiry_ask_pool(HAGGLE__QUERY__SOURCE__HISTORY, constraint->str, NULL, error);
    if (gone == NULL) {
        g_prefix_error(error, "job %s is not in the queue, and the history cannot be read: ", word);
        return false;
    }
    if (gone->len == 0)
        return report_no_job(inquiry, word, error);
    g_ptr_array_extend_and_steal(inquiry->snapshot->jobs, g_steal_pointer(&gone));
    return true;
}

static bool any_meets(Evaluator *evaluator, const Expr *condition, const GPtrArray *ads)
{
    for (guint i = 0; i < ads->len; i++)
        if (holds_of(evaluator, condition, ads->pdata[i]))
            return true;
    return false;
}

GPtrArray *inquiry_find_jobs(Inquiry *inquiry, char **words, size_t count, GError **error)
{
    const GPtrArray *jobs = inquiry->snapshot->jobs;
    g_autoptr(ConstExpr) any = jobs_named(words, count, error);
    if (any == NULL)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        g_autoptr(ConstExpr) named = jobs_named(&words[i], 1, NULL);
        if (!any_meets(inquiry->evaluator, named, jobs) && !add_from_history(inquiry, words[i], named, error))
            return NULL;
    }
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < jobs->len; i++)
        if (holds_of(inquiry->evaluator, any, jobs->pdata[i]))
            g_ptr_array_add(found, jobs->pdata[i]);
    return found;
}

static int compare_slots(const void *left, const void *right)
{
    return strverscmp((*(const Slot *const *)left)->name, (*(const Slot *const *)right)->name);
}

GPtrArray *inquiry_find_slots(Inquiry *inquiry, char *word, GError **error)
{
    const GPtrArray *slots = pool_slots(inquiry->negotiation->pool);
    g_autoptr(ConstExpr) named = slots_named(&word, 1);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (guint i = 0; i < slots->len; i++)
        if (holds_of(inquiry->evaluator, named, ((const Slot *)slots->pdata[i])->ad))
            g_ptr_array_add(found, slots->pdata[i]);
    g_ptr_array_sort(found, compare_slots);
    if (found->len > 0)
        return g_steal_pointer(&found);

    /* A name that was typed without its domain is compared with names that have none. */
    const Name *name = strchr(word, '@') != NULL ? NAME("Name") : NAME("Machine");
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    Suggestion suggestion = {.typed = word};
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        const char *text = ad_string(inquiry->evaluator, slot->ad, name, slot->name);
        size_t length = strchr(word, '.') != NULL ? strlen(text) : strcspn(text, ".");
        suggestion_offer(&suggestion, g_string_chunk_insert_len(texts, text, (gssize)length));
    }
    g_autofree char *hint = suggestion_hint(&suggestion);
    g_set_error(error, REPORT_ERROR, 0, "there is no slot or machine %s%s", word, hint);
    return NULL;
}
