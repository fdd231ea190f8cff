#include "tools/submit/unmatchable-warning.h"

#include "negotiator/explain/analysis.h"
#include "negotiator/match/emptied.h"
#include "tools/output/output.h"

#include <inttypes.h>

enum {
    /* Most jobs fit one of the first few slots, so more are fetched only as needed. */
    FIRST_FETCH = 16,
    FETCH_GROWTH = 32,
    MAX_TRIALS = 300000,
    MAX_WARNINGS = 3,
};

typedef struct {
    const Sender *sender;
    Evaluator *evaluator;
    GPtrArray *slots;
    uint32_t asked_for;
    size_t trials;
    const Ad *job;       /* being tried */
    GPtrArray *names;    /* that trials have read of jobs */
    bool needs_standing; /* one was a Submitter* attribute, which only a cycle knows */
    GHashTable *reasons; /* that have been given */
} Prospects;

static void on_lookup(const Scope *scope, const Name *name, void *data)
{
    Prospects *prospects = data;
    if (name == NULL || scope->ad != prospects->job || g_ptr_array_find(prospects->names, name->key, NULL))
        return;
    g_ptr_array_add(prospects->names, (void *)name_ref(name->key));
    prospects->needs_standing |= g_str_has_prefix(name->key->text, "submitter");
}

/* Jobs that are alike in all that trials have read need only one trial. */
static void *signature_of(const Prospects *prospects, const Ad *job)
{
    uint64_t signature = (uintptr_t)job->layout * 31 + (job->base != NULL ? (uintptr_t)job->base->layout : 0);
    for (guint i = 0; i < prospects->names->len; i++) {
        const Expr *expr = ad_lookup(job, prospects->names->pdata[i]);
        signature = signature * 31 + (expr != NULL ? expr_hash(expr) : 0);
    }
    return GSIZE_TO_POINTER(signature);
}

static bool fetch_more(Prospects *prospects)
{
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = HAGGLE__QUERY__SOURCE__ADVERTISED;
    query.limit = prospects->asked_for = MAX(FIRST_FETCH, prospects->asked_for * FETCH_GROWTH);
    if (query.limit > FIRST_FETCH * FETCH_GROWTH)
        query.limit = prospects->asked_for = G_MAXUINT32;
    g_ptr_array_set_size(prospects->slots, 0);
    if (!client_query(prospects->sender->client, &query, prospects->slots, NULL, NULL))
        return false;
    for (guint i = 0; i < prospects->slots->len; i++) {
        g_autoptr(ConstAd) slot = prospects->slots->pdata[i];
        defaults_complete_slot(prospects->sender->defaults, &slot, NULL);
        prospects->slots->pdata[i] = (void *)slot_vacated(slot);
    }
    return true;
}

/* True also if that cannot be told. */
static bool may_fit(Prospects *prospects, const Scope *job)
{
    GPtrArray *slots = prospects->slots;
    for (;;) {
        gssize fit =
            analysis_first_fit(prospects->evaluator, job, (const Ad *const *)slots->pdata, slots->len);
        prospects->trials += fit >= 0 ? (size_t)fit + 1 : slots->len;
        if (fit >= 0) {
            /* The next job probably fits there too. */
            void *slot = slots->pdata[fit];
            slots->pdata[fit] = slots->pdata[0];
            slots->pdata[0] = slot;
            return true;
        }
        if (slots->len < prospects->asked_for)
            return prospects->needs_standing;
        if (!fetch_more(prospects)) {
            prospects->trials = MAX_TRIALS;
            return true;
        }
    }
}

static void try_job(Prospects *prospects, const SubmissionIter *iter)
{
    g_autoptr(ConstAd) queued = sender_preview(prospects->sender, iter->job, iter->cluster, iter->proc, NULL);
    Scope job = {.ad = prospects->job = queued};
    if (queued == NULL || may_fit(prospects, &job))
        return;
    const GPtrArray *slots = prospects->slots;
    g_autoptr(Analysis) analysis = analysis_new(prospects->evaluator, &job, (const Ad *const *)slots->pdata,
                                                slots->len, ANALYSIS_WAIVE_PASSING);
    prospects->trials += slots->len;
    if (analysis->conflict->len == 0)
        return;
    g_autoptr(GString) reason = g_string_new(NULL);
    analysis_describe_conflict(analysis, reason);
    if (!g_hash_table_add(prospects->reasons, g_strdup(reason->str)))
        return;
    output_warning("warning: no machine in the pool can run job %" PRId64 ".%" PRId64 "%s: %s", iter->cluster,
                   iter->proc, iter->submission->jobs->len > 1 ? " or those like it" : "", reason->str);
}

void warn_of_unmatchable_jobs(const Sender *sender, const Submission *submission)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(sender->now, config_user_maps(sender->config));
    g_autoptr(GPtrArray) slots = ad_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Prospects prospects = {
        .sender = sender, .evaluator = evaluator, .slots = slots, .names = names, .reasons = reasons};
    if (!fetch_more(&prospects) || slots->len == 0)
        return;
    evaluator_observe(evaluator, on_lookup, &prospects);
    SubmissionIter iter = {.submission = submission};
    while (g_hash_table_size(reasons) < MAX_WARNINGS && prospects.trials < MAX_TRIALS &&
           submission_next(&iter)) {
        if (g_hash_table_contains(tried, signature_of(&prospects, iter.job)))
            continue;
        try_job(&prospects, &iter);
        g_hash_table_add(tried, signature_of(&prospects, iter.job));
    }
}
