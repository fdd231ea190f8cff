#include "tools/submit/unmatchable-warning.h"

#include "negotiator/driver/local-universes.h"
#include "negotiator/explain/analysis.h"
#include "negotiator/explain/empty-machines.h"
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
    const SubmitSession *session;
    Evaluator *evaluator;
    GPtrArray *slots;
    GPtrArray *local_hosts; /* NULL until a job needs them */
    uint32_t asked_for;
    size_t trials;
    const Ad *job;       /* being tried */
    GPtrArray *names;    /* that trials have read of jobs */
    bool needs_figures;  /* one was a Submitter* attribute, which only a cycle knows */
    GHashTable *reasons; /* that have been given */
} SlotProbe;

static void on_lookup(const Scope *scope, const Name *name, void *data)
{
    SlotProbe *probe = data;
    if (name == NULL || scope->ad != probe->job || g_ptr_array_find(probe->names, name->key, NULL))
        return;
    g_ptr_array_add(probe->names, (void *)name_ref(name->key));
    probe->needs_figures |= g_str_has_prefix(name->key->text, "submitter");
}

/* Jobs that are alike in all that trials have read need only one trial. */
static void *signature_of(const SlotProbe *probe, const Ad *job)
{
    uint64_t signature = (uintptr_t)job->layout * 31 + (job->base != NULL ? (uintptr_t)job->base->layout : 0);
    for (guint i = 0; i < probe->names->len; i++) {
        const Expr *expr = ad_lookup(job, probe->names->pdata[i]);
        signature = signature * 31 + (expr != NULL ? expr_hash(expr) : 0);
    }
    return GSIZE_TO_POINTER(signature);
}

static bool fetch_more(SlotProbe *probe)
{
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = HAGGLE__QUERY__SOURCE__ADVERTISED;
    query.limit = probe->asked_for = MAX(FIRST_FETCH, probe->asked_for * FETCH_GROWTH);
    if (query.limit > FIRST_FETCH * FETCH_GROWTH)
        query.limit = probe->asked_for = G_MAXUINT32;
    g_ptr_array_set_size(probe->slots, 0);
    if (!client_query(probe->session->client, &query, probe->slots, NULL, NULL))
        return false;
    for (guint i = 0; i < probe->slots->len; i++) {
        g_autoptr(ConstAd) slot = probe->slots->pdata[i];
        defaults_complete_slot(probe->session->defaults, &slot, NULL);
        probe->slots->pdata[i] = (void *)slot_vacated(slot);
    }
    return true;
}

/* True also if that cannot be told. */
static bool may_fit(SlotProbe *probe, const Scope *job)
{
    GPtrArray *slots = probe->slots;
    for (;;) {
        gssize fit = analysis_first_fit(probe->evaluator, job, (const Ad *const *)slots->pdata, slots->len);
        probe->trials += fit >= 0 ? (size_t)fit + 1 : slots->len;
        if (fit >= 0) {
            /* The next job probably fits there too. */
            void *slot = slots->pdata[fit];
            slots->pdata[fit] = slots->pdata[0];
            slots->pdata[0] = slot;
            return true;
        }
        if (slots->len < probe->asked_for)
            return probe->needs_figures;
        if (!fetch_more(probe)) {
            probe->trials = MAX_TRIALS;
            return true;
        }
    }
}

/* They take local jobs whatever their START says. */
static const GPtrArray *local_hosts(SlotProbe *probe)
{
    if (probe->local_hosts != NULL)
        return probe->local_hosts;
    GPtrArray *hosts = probe->local_hosts = ad_array_new();
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    selection.constraint = "MY.LocalJobRequirements =!= undefined";
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = HAGGLE__QUERY__SOURCE__ADVERTISED;
    query.selection = &selection;
    client_query(probe->session->client, &query, hosts, NULL, NULL);
    for (guint i = 0; i < hosts->len; i++) {
        g_autoptr(ConstAd) host = hosts->pdata[i];
        AdBuilder *open = ad_builder_new(host);
        ad_builder_set(open, NAME("Requirements"), value_boolean(true));
        hosts->pdata[i] = (void *)ad_builder_end(open);
    }
    return hosts;
}

static void try_job(SlotProbe *probe, const SubmissionIter *iter)
{
    g_autoptr(ConstAd) queued =
        submit_session_preview(probe->session, iter->job, iter->cluster, iter->proc, NULL);
    Scope job = {.ad = probe->job = queued};
    if (queued == NULL || (!job_is_local(queued) && may_fit(probe, &job)))
        return;
    const GPtrArray *slots = job_is_local(queued) ? local_hosts(probe) : probe->slots;
    if (job_is_local(queued) &&
        (slots->len == 0 ||
         analysis_first_fit(probe->evaluator, &job, (const Ad *const *)slots->pdata, slots->len) >= 0))
        return;
    g_autoptr(Analysis) analysis = analysis_new(probe->evaluator, &job, (const Ad *const *)slots->pdata,
                                                slots->len, ANALYSIS_WAIVE_PASSING);
    probe->trials += slots->len;
    if (analysis->conflict->len == 0)
        return;
    g_autoptr(GString) reason = g_string_new(NULL);
    analysis_describe_conflict(analysis, reason);
    if (!g_hash_table_add(probe->reasons, g_strdup(reason->str)))
        return;
    output_warning("warning: %s run job %" PRId64 ".%" PRId64 "%s: %s",
                   job_is_local(queued) ? "the server's machine cannot" : "no machine in the pool can",
                   iter->cluster, iter->proc, iter->submission->jobs->len > 1 ? " or those like it" : "",
                   reason->str);
}

void warn_of_unmatchable_jobs(const SubmitSession *session, const Submission *submission)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(session->now, config_user_maps(session->config));
    g_autoptr(GPtrArray) slots = ad_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    SlotProbe probe = {
        .session = session, .evaluator = evaluator, .slots = slots, .names = names, .reasons = reasons};
    g_ptr_array_add(names, (void *)name_ref(NAME("JobUniverse")->key));
    if (!fetch_more(&probe) || slots->len == 0)
        return;
    evaluator_observe(evaluator, on_lookup, &probe);
    SubmissionIter iter = {.submission = submission};
    while (g_hash_table_size(reasons) < MAX_WARNINGS && probe.trials < MAX_TRIALS && submission_next(&iter)) {
        if (g_hash_table_contains(tried, signature_of(&probe, iter.job)))
            continue;
        try_job(&probe, &iter);
        g_hash_table_add(tried, signature_of(&probe, iter.job));
    }
    g_clear_pointer(&probe.local_hosts, g_ptr_array_unref);
}
