#include "negotiator/explain/analysis.h"

#include "config/suggest.h"
#include "negotiator/explain/clauses.h"
#include "negotiator/explain/conflict.h"
#include "negotiator/explain/nearest.h"
#include "negotiator/explain/pairing.h"

typedef struct {
    Clause clause; /* first, so that the two are freed as one */
    uint32_t number;
    const Ad *owner;    /* an ad that has it */
    uint32_t last_slot; /* plus one; a slot may spell a clause twice */
    NearestSearch search;
    const SlotResource *resource; /* on the present slot */
} Tally;

typedef struct {
    Analysis *analysis;
    Pairing pairing;
    uint32_t slot;
    uint32_t job_clause_count;
    GHashTable *tallies[CLAUSE_SLOT + 1]; /* by side, then by expression */
    GPtrArray *conjuncts;
    GArray *failed;           /* of uint32_t: the numbers of the clauses that the present slot fails */
    GHashTable *failure_sets; /* the distinct values of that, as GBytes */
} Survey;

static void clause_free(void *data)
{
    Clause *clause = data;
    expr_unref(clause->expr);
    expr_unref(clause->nearest.value);
    expr_unref(clause->nearest.wanted);
    expr_unref(clause->nearest.utmost);
    if (clause->instead != NULL)
        name_unref(clause->instead);
    if (clause->missing != NULL)
        name_unref(clause->missing);
    g_free(clause);
}

static Tally *tally_of(Survey *survey, ClauseSide side, const Expr *expr, const Ad *owner)
{
    Tally *tally = g_hash_table_lookup(survey->tallies[side], expr);
    if (tally != NULL)
        return tally;
    tally = g_new(Tally, 1);
    *tally = (Tally){.clause = {.side = side, .expr = expr_ref(expr)}, .owner = owner};
    tally->number = survey->analysis->clauses->len;
    nearest_begin(&tally->search, &tally->clause, owner);
    g_ptr_array_add(survey->analysis->clauses, tally);
    g_hash_table_insert(survey->tallies[side], (void *)expr, tally);
    return tally;
}

static Value evaluate_on_side(Survey *survey, const Tally *tally, const Expr *expr)
{
    return pairing_evaluate(&survey->pairing, expr, tally->clause.side == CLAUSE_JOB);
}

static bool record(Survey *survey, Tally *tally, Value outcome)
{
    bool passed = value_is_true(outcome);
    if (tally->last_slot == survey->slot + 1)
        return passed;
    tally->last_slot = survey->slot + 1;
    tally->clause.applies++;
    tally->clause.passed += passed;
    tally->clause.undefined += outcome.type == VALUE_UNDEFINED || outcome.type == VALUE_ERROR;
    if (!passed)
        g_array_append_val(survey->failed, tally->number);
    return passed;
}

static bool try_job_clauses(Survey *survey)
{
    bool passed = true;
    for (uint32_t i = 0; i < survey->job_clause_count; i++) {
        Tally *tally = survey->analysis->clauses->pdata[i];
        passed &= record(survey, tally, evaluate_on_side(survey, tally, tally->clause.expr));
    }
    return passed;
}

static void try_resources(Survey *survey)
{
    const GArray *resources = survey->pairing.resources;
    for (guint i = 0; i < resources->len; i++) {
        const SlotResource *resource = &g_array_index(resources, SlotResource, i);
        Tally *tally = tally_of(survey, CLAUSE_RESOURCE, resource->clause, survey->pairing.slot.ad);
        tally->resource = resource;
        bool unknown = resource->wanted.type == VALUE_UNDEFINED || resource->wanted.type == VALUE_ERROR;
        record(survey, tally, unknown ? resource->wanted : value_boolean(resource->suffices));
    }
}

static bool try_slot_clauses(Survey *survey)
{
    const Ad *slot = survey->pairing.slot.ad;
    clauses_split(slot, survey->conjuncts);
    bool passed = true;
    for (guint i = 0; i < survey->conjuncts->len; i++) {
        Tally *tally = tally_of(survey, CLAUSE_SLOT, survey->conjuncts->pdata[i], slot);
        passed &= record(survey, tally, evaluate_on_side(survey, tally, tally->clause.expr));
    }
    return passed;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void learn_from_failures(Survey *survey)
{
    GArray *failed = survey->failed;
    for (guint i = 0; i < failed->len; i++) {
        Tally *tally = survey->analysis->clauses->pdata[g_array_index(failed, uint32_t, i)];
        tally->clause.alone += failed->len == 1;
        if (tally->search.wanted == NULL)
            continue;
        const SlotResource *resource = tally->resource;
        nearest_offer(&tally->search, survey->slot, failed->len,
                      resource ? resource->offered
                               : evaluate_on_side(survey, tally, tally->clause.nearest.offered),
                      resource ? resource->wanted : evaluate_on_side(survey, tally, tally->search.wanted));
    }
    if (survey->analysis->fit_count == 0) {
        g_array_sort(failed, compare_numbers);
        g_hash_table_add(survey->failure_sets, g_bytes_new(failed->data, failed->len * sizeof(uint32_t)));
    }
}

static void try_slot(Survey *survey, const Ad *slot)
{
    pairing_set_slot(&survey->pairing, slot);
    g_array_set_size(survey->failed, 0);
    survey->analysis->job_accepts += try_job_clauses(survey);
    try_resources(survey);
    survey->analysis->slot_accepts += try_slot_clauses(survey);
    survey->analysis->fit_count += survey->failed->len == 0;
    learn_from_failures(survey);
    if (survey->failed->len > 0)
        return;
    g_array_append_val(survey->analysis->fitting, survey->slot);
    const Expr *rank = ad_lookup(survey->pairing.job.ad, NAME("Rank"));
    if (rank != NULL) {
        pairing_evaluate(&survey->pairing, rank, true);
        survey->analysis->rank_given_up = pairing_gave_up(&survey->pairing, rank);
    }
}

static void find_conflict(Survey *survey)
{
    g_autoptr(GPtrArray) sets = g_ptr_array_new();
    GHashTableIter iter;
    void *set = NULL;
    for (g_hash_table_iter_init(&iter, survey->failure_sets); g_hash_table_iter_next(&iter, &set, NULL);)
        g_ptr_array_add(sets, set);
    GPtrArray *clauses = survey->analysis->clauses;
    g_autoptr(GArray) numbers = conflict_find(sets, clauses->len);
    for (guint i = 0; i < numbers->len; i++)
        g_ptr_array_add(survey->analysis->conflict, clauses->pdata[g_array_index(numbers, uint32_t, i)]);
}

static bool any_has(const Ad *const *ads, size_t count, const Name *name)
{
    for (size_t i = 0; i < count; i++)
        if (ad_lookup(ads[i], name) != NULL)
            return true;
    return false;
}

static const Name *similar_name(const Ad *ad, const Name *typed)
{
    Suggestion suggestion = {.typed = typed->text};
    const Name *name = NULL, *similar = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &expr);) {
        suggestion_offer(&suggestion, name->text);
        if (suggestion.nearest == name->text)
            similar = name;
    }
    return similar != NULL ? name_ref(similar) : NULL;
}

static void find_missing(Tally *tally, const Ad *const *others, size_t count)
{
    Clause *clause = &tally->clause;
    if (count == 0 || clause->side == CLAUSE_RESOURCE || clause->undefined < clause->applies)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    clause_other_names(clause->expr, tally->owner, names);
    for (guint i = 0; i < names->len && clause->missing == NULL; i++) {
        if (any_has(others, count, names->pdata[i]))
            continue;
        clause->missing = name_ref(names->pdata[i]);
        /* GPUs is one letter from Cpus, and no slip for it. */
        if (!g_str_has_suffix(clause->missing->key->text, "gpus"))
            clause->instead = similar_name(others[0], clause->missing);
    }
}

static void survey_clear(Survey *survey)
{
    pairing_clear(&survey->pairing);
    for (size_t i = 0; i < G_N_ELEMENTS(survey->tallies); i++)
        g_hash_table_unref(survey->tallies[i]);
    g_ptr_array_unref(survey->conjuncts);
    g_array_unref(survey->failed);
    g_hash_table_unref(survey->failure_sets);
}

static void survey_init(Survey *survey, Analysis *analysis, Evaluator *evaluator, const Scope *job)
{
    *survey = (Survey){.analysis = analysis, .conjuncts = g_ptr_array_new()};
    pairing_init(&survey->pairing, evaluator, job);
    for (size_t i = 0; i < G_N_ELEMENTS(survey->tallies); i++)
        survey->tallies[i] = g_hash_table_new(expr_table_hash, expr_table_equal);
    survey->failed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    survey->failure_sets =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    clauses_split(job->ad, survey->conjuncts);
    for (guint i = 0; i < survey->conjuncts->len; i++)
        tally_of(survey, CLAUSE_JOB, survey->conjuncts->pdata[i], job->ad);
    survey->job_clause_count = analysis->clauses->len;
}

Analysis *analysis_new(Evaluator *evaluator, const Scope *job, const Ad *const *slots, size_t count)
{
    Analysis *analysis = g_new(Analysis, 1);
    *analysis = (Analysis){.slot_count = (uint32_t)count, .conflict = g_ptr_array_new()};
    analysis->clauses = g_ptr_array_new_with_free_func(clause_free);
    analysis->fitting = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Survey survey;
    survey_init(&survey, analysis, evaluator, job);
    for (; survey.slot < count; survey.slot++)
        try_slot(&survey, slots[survey.slot]);
    if (count > 0 && analysis->fit_count == 0)
        find_conflict(&survey);
    for (guint i = 0; i < analysis->clauses->len; i++) {
        Clause *clause = analysis->clauses->pdata[i];
        clause->given_up = pairing_gave_up(&survey.pairing, clause->expr);
        bool of_job = i < survey.job_clause_count;
        find_missing((Tally *)clause, of_job ? slots : &job->ad, of_job ? count : 1);
    }
    survey_clear(&survey);
    return analysis;
}

void analysis_free(Analysis *analysis)
{
    if (analysis == NULL)
        return;
    g_ptr_array_unref(analysis->clauses);
    g_ptr_array_unref(analysis->conflict);
    g_array_unref(analysis->fitting);
    g_free(analysis);
}

gssize analysis_first_fit(Evaluator *evaluator, const Scope *job, const Ad *const *slots, size_t count)
{
    g_auto(Pairing) pairing;
    pairing_init(&pairing, evaluator, job);
    for (size_t i = 0; i < count; i++)
        if (pairing_fits(&pairing, slots[i]))
            return (gssize)i;
    return -1;
}
