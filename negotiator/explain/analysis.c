#include "negotiator/explain/analysis.h"

#include "config/suggest.h"
#include "negotiator/explain/conflict.h"
#include "negotiator/explain/nearest.h"
#include "negotiator/explain/passing.h"
#include "negotiator/match/fit.h"
#include "negotiator/pool/clauses.h"

typedef struct {
    Clause clause; /* first, so that the two are freed as one */
    uint32_t number;
    const Ad *owner;    /* an ad that has it */
    uint32_t last_slot; /* plus one; a slot may spell a clause twice */
    NearestSearch search;
    const SlotResource *resource; /* on the present slot */
    const Expr *waived;           /* of a job's clause that has a passing condition */
} Tally;

typedef struct {
    Analysis *analysis;
    Pairing pairing;
    Passing *of_job, *of_slots; /* NULL unless passing conditions are waived */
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
    expr_unref(((Tally *)data)->waived);
    expr_unref(clause->expr);
    expr_unref(clause->nearest.value);
    expr_unref(clause->nearest.wanted);
    expr_unref(clause->nearest.utmost);
    const Name *const names[] = {clause->instead, clause->missing, clause->unknown};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i] != NULL)
            name_unref(names[i]);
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

static bool has_no_value(Value value)
{
    return value.type == VALUE_UNDEFINED || value.type == VALUE_ERROR;
}

static bool is_waived(Survey *survey, const Tally *tally)
{
    const Ad *job = survey->pairing.job.ad, *slot = survey->pairing.slot.ad;
    if (survey->of_job == NULL)
        return false;
    if (tally->clause.side == CLAUSE_RESOURCE)
        return passing_is_read(survey->of_job, ad_lookup(job, tally->resource->request), job, NULL);
    g_autoptr(ConstExpr) of_slot =
        tally->clause.side == CLAUSE_SLOT ? passing_waive(survey->of_slots, tally->clause.expr, slot) : NULL;
    const Expr *waived = of_slot != NULL ? of_slot : tally->waived;
    return waived != NULL && value_is_true(evaluate_on_side(survey, tally, waived));
}

static bool record(Survey *survey, Tally *tally, Value outcome)
{
    bool passed = value_is_true(outcome), waived = !passed && is_waived(survey, tally);
    if (tally->last_slot == survey->slot + 1)
        return passed || waived;
    tally->last_slot = survey->slot + 1;
    tally->clause.applies++;
    tally->clause.passed += passed;
    tally->clause.waived += waived;
    tally->clause.undefined += has_no_value(outcome);
    if (!passed && !waived)
        g_array_append_val(survey->failed, tally->number);
    return passed || waived;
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
        record(survey, tally,
               has_no_value(resource->wanted) ? resource->wanted : value_boolean(resource->suffices));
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

/* An unscoped name that neither side has is no fault of the slots if the job computes an attribute from it.
 */
static bool find_unknown(Survey *survey, Tally *tally, const Ad *const *slots, size_t count)
{
    Clause *clause = &tally->clause;
    const Scope *job = survey->pairing.plain_job;
    if (count == 0 || clause->undefined < clause->applies)
        return false;
    g_autoptr(GPtrArray) read = g_ptr_array_new();
    g_autoptr(GPtrArray) absent = g_ptr_array_new();
    if (clause->side == CLAUSE_SLOT)
        clause_other_names(clause->expr, tally->owner, read);
    else
        clause_own_names(clause->expr, job->ad, read);
    for (guint i = 0; i < read->len; i++) {
        const Expr *expr = ad_lookup(job->ad, read->pdata[i]);
        if (expr == NULL ||
            !has_no_value(evaluate(survey->pairing.evaluator, expr, job, &(Scope){.ad = slots[0]})))
            continue;
        clause_absent_names(expr, job->ad, absent);
        for (guint j = 0; j < absent->len && clause->missing == NULL; j++)
            if (!any_has(slots, count, absent->pdata[j]))
                clause->missing = name_ref(absent->pdata[j]);
        g_ptr_array_set_size(absent, 0);
        clause_other_names(expr, job->ad, absent);
        if (clause->missing != NULL || absent->len == 0) {
            clause->unknown = name_ref(read->pdata[i]);
            return true;
        }
        g_ptr_array_set_size(absent, 0);
    }
    return false;
}

static void survey_clear(Survey *survey)
{
    g_clear_pointer(&survey->of_job, passing_free);
    g_clear_pointer(&survey->of_slots, passing_free);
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

static void waive_passing(Survey *survey, const Scope *job, const Ad *const *slots, size_t count)
{
    survey->of_job = passing_new(PASSING_IN_JOBS, slots, count);
    survey->of_slots = passing_new(PASSING_IN_MACHINES, &job->ad, 1);
    for (uint32_t i = 0; i < survey->job_clause_count; i++) {
        Tally *tally = survey->analysis->clauses->pdata[i];
        tally->waived = passing_waive(survey->of_job, tally->clause.expr, job->ad);
    }
}

Analysis *analysis_new(Evaluator *evaluator, const Scope *job, const Ad *const *slots, size_t count,
                       AnalysisMode mode)
{
    Analysis *analysis = g_new(Analysis, 1);
    *analysis = (Analysis){.slot_count = (uint32_t)count, .conflict = g_ptr_array_new()};
    analysis->clauses = g_ptr_array_new_with_free_func(clause_free);
    analysis->fitting = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Survey survey;
    survey_init(&survey, analysis, evaluator, job);
    survey.pairing.whole_slots = (mode & ANALYSIS_WHOLE_SLOTS) != 0;
    if (mode & ANALYSIS_WAIVE_PASSING)
        waive_passing(&survey, job, slots, count);
    for (; survey.slot < count; survey.slot++)
        try_slot(&survey, slots[survey.slot]);
    if (count > 0 && analysis->fit_count == 0)
        find_conflict(&survey);
    for (guint i = 0; i < analysis->clauses->len; i++) {
        Clause *clause = analysis->clauses->pdata[i];
        clause->given_up = pairing_gave_up(&survey.pairing, clause->expr);
        bool of_job = i < survey.job_clause_count;
        if (clause->given_up || !find_unknown(&survey, (Tally *)clause, slots, count))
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
