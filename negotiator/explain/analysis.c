/* One pass over the slots, which evaluates every clause on each and keeps only counts.
 *
 * Clauses that are spelled alike are counted together, whichever slot has them. The job's are numbered first,
 * from 0, so that the search for a conflict prefers them. Until a slot fits, the distinct sets of clauses
 * that slots fail are kept for that search; most pools have few, however many slots they have. */
#include "negotiator/explain/analysis.h"

#include "config/suggest.h"
#include "negotiator/explain/conflict.h"
#include "negotiator/explain/nearest.h"
#include "negotiator/explain/passing.h"
#include "negotiator/match/fit.h"
#include "negotiator/pool/clauses.h"

/* A clause, with what counting needs of it. */
typedef struct {
    Clause clause; /* first, so that the two are freed as one */
    uint32_t number;
    const Ad *owner;    /* an ad that has it */
    uint32_t last_slot; /* plus one; a slot may spell a clause twice */
    NearestSearch search;
    uint32_t resource;  /* for CLAUSE_RESOURCE: its place among the present slot's */
    const Expr *waived; /* of a job's clause that has a passing condition */
} CountedClause;

typedef struct {
    Analysis *analysis;
    const Scope *job;
    FitTester *tester;
    Passing *of_job, *of_slots; /* NULL unless passing conditions are waived */
    uint32_t slot;
    uint32_t job_clause_count;
    GHashTable *by_expr[CLAUSE_SLOT + 1]; /* by side, then by expression */
    GPtrArray *conjuncts;
    GArray *failed;           /* of uint32_t: the numbers of the clauses that the present slot fails */
    GHashTable *failure_sets; /* the distinct values of that, as GBytes */
} Analyser;

static void clause_free(void *data)
{
    Clause *clause = data;
    expr_unref(((CountedClause *)data)->waived);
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

static CountedClause *find_clause(Analyser *analyser, ClauseSide side, const Expr *expr, const Ad *owner)
{
    CountedClause *counted = g_hash_table_lookup(analyser->by_expr[side], expr);
    if (counted != NULL)
        return counted;
    counted = g_new(CountedClause, 1);
    *counted = (CountedClause){.clause = {.side = side, .expr = expr_ref(expr)}, .owner = owner};
    counted->number = analyser->analysis->clauses->len;
    nearest_begin(&counted->search, &counted->clause, owner);
    g_ptr_array_add(analyser->analysis->clauses, counted);
    g_hash_table_insert(analyser->by_expr[side], (void *)expr, counted);
    return counted;
}

static Value evaluate_on_side(Analyser *analyser, const CountedClause *counted, const Expr *expr)
{
    return fit_tester_evaluate(analyser->tester, expr, counted->clause.side == CLAUSE_JOB);
}

static bool has_no_value(Value value)
{
    return value.type == VALUE_UNDEFINED || value.type == VALUE_ERROR;
}

static bool is_waived(Analyser *analyser, const CountedClause *counted)
{
    const Ad *job = analyser->job->ad, *slot = analyser->tester->pair.slot.ad;
    if (analyser->of_job == NULL)
        return false;
    if (counted->clause.side == CLAUSE_RESOURCE)
        return passing_is_read(analyser->of_job,
                               ad_lookup(job, analyser->tester->resources->items[counted->resource].request),
                               job, NULL);
    g_autoptr(ConstExpr) of_slot = counted->clause.side == CLAUSE_SLOT
                                       ? passing_waive(analyser->of_slots, counted->clause.expr, slot)
                                       : NULL;
    const Expr *waived = of_slot != NULL ? of_slot : counted->waived;
    return waived != NULL && value_is_true(evaluate_on_side(analyser, counted, waived));
}

static bool record(Analyser *analyser, CountedClause *counted, Value outcome)
{
    bool passed = value_is_true(outcome), waived = !passed && is_waived(analyser, counted);
    if (counted->last_slot == analyser->slot + 1)
        return passed || waived;
    counted->last_slot = analyser->slot + 1;
    counted->clause.applies++;
    counted->clause.passed += passed;
    counted->clause.waived += waived;
    counted->clause.undefined += has_no_value(outcome);
    if (!passed && !waived)
        g_array_append_val(analyser->failed, counted->number);
    return passed || waived;
}

static bool try_job_clauses(Analyser *analyser)
{
    bool passed = true;
    for (uint32_t i = 0; i < analyser->job_clause_count; i++) {
        CountedClause *counted = analyser->analysis->clauses->pdata[i];
        passed &= record(analyser, counted, evaluate_on_side(analyser, counted, counted->clause.expr));
    }
    return passed;
}

static void try_resources(Analyser *analyser)
{
    const FitTester *tester = analyser->tester;
    for (uint32_t i = 0; i < tester->resources->count; i++) {
        const CutStep *step = &tester->steps[i];
        CountedClause *counted =
            find_clause(analyser, CLAUSE_RESOURCE, tester->resources->items[i].clause, tester->pair.slot.ad);
        counted->resource = i;
        record(analyser, counted, has_no_value(step->wanted) ? step->wanted : value_boolean(step->suffices));
    }
}

static bool try_slot_clauses(Analyser *analyser)
{
    const Ad *slot = analyser->tester->pair.slot.ad;
    clauses_split(slot, analyser->conjuncts);
    bool passed = true;
    for (guint i = 0; i < analyser->conjuncts->len; i++) {
        CountedClause *counted = find_clause(analyser, CLAUSE_SLOT, analyser->conjuncts->pdata[i], slot);
        passed &= record(analyser, counted, evaluate_on_side(analyser, counted, counted->clause.expr));
    }
    return passed;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void learn_from_failures(Analyser *analyser)
{
    GArray *failed = analyser->failed;
    for (guint i = 0; i < failed->len; i++) {
        CountedClause *counted = analyser->analysis->clauses->pdata[g_array_index(failed, uint32_t, i)];
        counted->clause.alone += failed->len == 1;
        if (counted->search.wanted == NULL)
            continue;
        const CutStep *step =
            counted->clause.side == CLAUSE_RESOURCE ? &analyser->tester->steps[counted->resource] : NULL;
        nearest_offer(&counted->search, analyser->slot, failed->len,
                      step != NULL ? step->offered
                                   : evaluate_on_side(analyser, counted, counted->clause.nearest.offered),
                      step != NULL ? step->wanted
                                   : evaluate_on_side(analyser, counted, counted->search.wanted));
    }
    if (analyser->analysis->fit_count == 0) {
        g_array_sort(failed, compare_numbers);
        g_hash_table_add(analyser->failure_sets, g_bytes_new(failed->data, failed->len * sizeof(uint32_t)));
    }
}

static void try_slot(Analyser *analyser, const Ad *slot)
{
    fit_tester_cut(analyser->tester, analyser->job, slot);
    g_array_set_size(analyser->failed, 0);
    analyser->analysis->job_accepts += try_job_clauses(analyser);
    try_resources(analyser);
    analyser->analysis->slot_accepts += try_slot_clauses(analyser);
    analyser->analysis->fit_count += analyser->failed->len == 0;
    learn_from_failures(analyser);
    if (analyser->failed->len == 0)
        g_array_append_val(analyser->analysis->fitting, analyser->slot);
}

static void find_conflict(Analyser *analyser)
{
    g_autoptr(GPtrArray) sets = g_ptr_array_new();
    GHashTableIter iter;
    void *set = NULL;
    for (g_hash_table_iter_init(&iter, analyser->failure_sets); g_hash_table_iter_next(&iter, &set, NULL);)
        g_ptr_array_add(sets, set);
    GPtrArray *clauses = analyser->analysis->clauses;
    g_autoptr(GArray) numbers = conflict_find(sets, clauses->len);
    for (guint i = 0; i < numbers->len; i++)
        g_ptr_array_add(analyser->analysis->conflict, clauses->pdata[g_array_index(numbers, uint32_t, i)]);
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

static void find_missing(CountedClause *counted, const Ad *const *others, size_t count)
{
    Clause *clause = &counted->clause;
    if (count == 0 || clause->side == CLAUSE_RESOURCE || clause->undefined < clause->applies)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    clause_other_names(clause->expr, counted->owner, names);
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
static bool find_unknown(Analyser *analyser, CountedClause *counted, const Ad *const *slots, size_t count)
{
    Clause *clause = &counted->clause;
    const Scope *job = analyser->job;
    if (count == 0 || clause->undefined < clause->applies)
        return false;
    g_autoptr(GPtrArray) read = g_ptr_array_new();
    g_autoptr(GPtrArray) absent = g_ptr_array_new();
    if (clause->side == CLAUSE_SLOT)
        clause_other_names(clause->expr, counted->owner, read);
    else
        clause_own_names(clause->expr, job->ad, read);
    for (guint i = 0; i < read->len; i++) {
        const Expr *expr = ad_lookup(job->ad, read->pdata[i]);
        if (expr == NULL ||
            !has_no_value(evaluate(analyser->tester->pair.evaluator, expr, job, &(Scope){.ad = slots[0]})))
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

static void analyser_clear(Analyser *analyser)
{
    g_clear_pointer(&analyser->of_job, passing_free);
    g_clear_pointer(&analyser->of_slots, passing_free);
    fit_tester_free(analyser->tester);
    for (size_t i = 0; i < G_N_ELEMENTS(analyser->by_expr); i++)
        g_hash_table_unref(analyser->by_expr[i]);
    g_ptr_array_unref(analyser->conjuncts);
    g_array_unref(analyser->failed);
    g_hash_table_unref(analyser->failure_sets);
}

static void analyser_init(Analyser *analyser, Analysis *analysis, FitTester *tester, const Scope *job)
{
    *analyser =
        (Analyser){.analysis = analysis, .job = job, .tester = tester, .conjuncts = g_ptr_array_new()};
    for (size_t i = 0; i < G_N_ELEMENTS(analyser->by_expr); i++)
        analyser->by_expr[i] = g_hash_table_new(expr_table_hash, expr_table_equal);
    analyser->failed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    analyser->failure_sets =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    clauses_split(job->ad, analyser->conjuncts);
    for (guint i = 0; i < analyser->conjuncts->len; i++)
        find_clause(analyser, CLAUSE_JOB, analyser->conjuncts->pdata[i], job->ad);
    analyser->job_clause_count = analysis->clauses->len;
}

static void waive_passing(Analyser *analyser, const Scope *job, const Ad *const *slots, size_t count)
{
    analyser->of_job = passing_new(PASSING_IN_JOBS, slots, count);
    analyser->of_slots = passing_new(PASSING_IN_MACHINES, &job->ad, 1);
    for (uint32_t i = 0; i < analyser->job_clause_count; i++) {
        CountedClause *counted = analyser->analysis->clauses->pdata[i];
        counted->waived = passing_waive(analyser->of_job, counted->clause.expr, job->ad);
    }
}

Analysis *analysis_new(Evaluator *evaluator, const Scope *job, const Ad *const *slots, size_t count,
                       AnalysisMode mode)
{
    Analysis *analysis = g_new(Analysis, 1);
    *analysis = (Analysis){.slot_count = (uint32_t)count, .conflict = g_ptr_array_new()};
    analysis->clauses = g_ptr_array_new_with_free_func(clause_free);
    analysis->fitting = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Analyser analyser;
    analyser_init(&analyser, analysis, fit_tester_new(evaluator, (mode & ANALYSIS_WHOLE_SLOTS) != 0), job);
    if (mode & ANALYSIS_WAIVE_PASSING)
        waive_passing(&analyser, job, slots, count);
    for (; analyser.slot < count; analyser.slot++)
        try_slot(&analyser, slots[analyser.slot]);
    g_assert(analysis->fit_count == analysis->fitting->len);
    g_assert(analysis->fit_count <= MIN(analysis->job_accepts, analysis->slot_accepts));
    if (count > 0 && analysis->fit_count == 0)
        find_conflict(&analyser);
    for (guint i = 0; i < analysis->clauses->len; i++) {
        Clause *clause = analysis->clauses->pdata[i];
        clause->given_up = fit_tester_gave_up(analyser.tester, clause->expr);
        bool of_job = i < analyser.job_clause_count;
        if (clause->given_up || !find_unknown(&analyser, (CountedClause *)clause, slots, count))
            find_missing((CountedClause *)clause, of_job ? slots : &job->ad, of_job ? count : 1);
    }
    analyser_clear(&analyser);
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
    g_autoptr(FitTester) tester = fit_tester_new(evaluator, false);
    for (size_t i = 0; i < count; i++)
        if (fit_tester_fits(tester, job, slots[i]))
            return (gssize)i;
    return -1;
}
