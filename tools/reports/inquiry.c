#include "tools/reports/inquiry.h"

#include "collector/client.h"
#include "collector/queue.h"
#include "config/suggest.h"
#include "tools/listing/operands.h"
#include "tools/queue/choice.h"

#include <math.h>
#include <string.h>

G_DEFINE_QUARK(haggle_report_error, report_error)

static gboolean whole_slots;

const GOptionEntry inquiry_options[] = {
    {"whole-slots", 0, 0, G_OPTION_ARG_NONE, &whole_slots, "As for haggle negotiate", NULL},
    G_OPTION_ENTRY_NULL,
};

Inquiry *inquiry_open(SnapshotParts parts, GError **error)
{
    static Inquiry inquiry;
    const Snapshot *snapshot = inquiry.snapshot = snapshot_load_until_exit(parts, NULL, error);
    if (snapshot == NULL)
        return NULL;
    inquiry.negotiation = negotiation_new(snapshot->config, snapshot->accounts, error);
    if (inquiry.negotiation == NULL)
        return NULL;
    inquiry.negotiation->policy->match.whole_slots = whole_slots;
    inquiry.evaluator = evaluator_new(snapshot->now);
    return &inquiry;
}

CycleResult *inquiry_run(Inquiry *inquiry, const CycleOptions *options)
{
    const Snapshot *snapshot = inquiry->snapshot;
    negotiation_run(inquiry->negotiation, snapshot->slots, snapshot->jobs, snapshot->now, options);
    return inquiry->negotiation->result;
}

GPtrArray *inquiry_ask_pool(int source, const char *constraint, int64_t *now, GError **error)
{
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = source;
    query.selection = &selection;
    if (constraint != NULL)
        selection.constraint = (char *)constraint;
    g_autoptr(Client) client = client_connect(snapshot_home(), error);
    g_autoptr(GPtrArray) ads = ad_array_new();
    return client != NULL && client_query(client, &query, ads, now, error) ? g_steal_pointer(&ads) : NULL;
}

static bool holds_of(Evaluator *evaluator, const Expr *condition, const Ad *ad)
{
    evaluator_reset(evaluator);
    return value_is_true(evaluate(evaluator, condition, &(Scope){.ad = ad}, NULL));
}

static JobId id_of(Evaluator *evaluator, const Ad *job)
{
    return (JobId){ad_integer(evaluator, job, NAME("ClusterId"), 0),
                   ad_integer(evaluator, job, NAME("ProcId"), 0)};
}

/* Another job of the cluster; else one that is a slip of the fingers away; else the closest in number. */
static char *nearest_id(const Inquiry *inquiry, JobId typed)
{
    const GPtrArray *jobs = inquiry->snapshot->jobs;
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    StoreKey typed_text = job_key(typed);
    Suggestion slip = {.typed = typed_text.text};
    JobId closest = {0};
    double least[2] = {INFINITY, INFINITY};
    for (guint i = 0; i < jobs->len; i++) {
        JobId id = id_of(inquiry->evaluator, jobs->pdata[i]);
        id.proc = typed.proc < 0 ? -1 : id.proc;
        double gap[2] = {fabs((double)id.cluster - (double)typed.cluster),
                         fabs((double)id.proc - (double)typed.proc)};
        if (gap[0] < least[0] || (gap[0] == least[0] && gap[1] < least[1])) {
            memcpy(least, gap, sizeof gap);
            closest = id;
        }
        if (id.proc == typed.proc)
            suggestion_offer(&slip, g_string_chunk_insert(texts, job_key(id).text));
    }
    StoreKey closest_text = job_key(closest);
    if (jobs->len > 0 && (least[0] <= 1 || slip.nearest == NULL))
        slip.nearest = closest_text.text;
    return suggestion_hint(&slip);
}

static char *nearest_text(const Inquiry *inquiry, const GPtrArray *ads, const Name *name, const char *typed)
{
    Suggestion suggestion = {.typed = typed};
    for (guint i = 0; i < ads->len; i++)
        suggestion_offer(&suggestion, ad_string(inquiry->evaluator, ads->pdata[i], name, ""));
    return suggestion_hint(&suggestion);
}

static void report_no_job(const Inquiry *inquiry, const char *word, GError **error)
{
    JobId id;
    bool is_id = job_id_parse(word, &id);
    const Name *owner = strchr(word, '@') != NULL ? NAME("User") : NAME("Owner");
    g_autofree char *hint =
        is_id ? nearest_id(inquiry, id) : nearest_text(inquiry, inquiry->snapshot->jobs, owner, word);
    const char *what = !is_id ? "job of" : id.proc < 0 ? "cluster" : "job";
    g_set_error(error, REPORT_ERROR, 0, "there is no %s %s%s", what, word, hint);
}

static bool add_from_history(const Inquiry *inquiry, const char *word, const Expr *named)
{
    if (!snapshot_is_live() || !g_ascii_isdigit(*word))
        return false;
    g_autoptr(GString) constraint = g_string_new(NULL);
    expr_print(constraint, named, SYNTAX_EXACT);
    g_autoptr(GPtrArray) gone = inquiry_ask_pool(HAGGLE__QUERY__SOURCE__HISTORY, constraint->str, NULL, NULL);
    if (gone == NULL || gone->len == 0)
        return false;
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
        if (!any_meets(inquiry->evaluator, named, jobs) && !add_from_history(inquiry, words[i], named)) {
            report_no_job(inquiry, words[i], error);
            return NULL;
        }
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
