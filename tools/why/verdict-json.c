/* A verdict and its evidence, for programs. */
#include "tools/why/verdict.h"

static void print_expr(Json *json, const char *key, const Expr *expr)
{
    g_autoptr(GString) text = g_string_new(NULL);
    expr_print(text, expr, SYNTAX_NEW);
    json_string(json, key, g_strchug(text->str));
}

static void print_clause(Json *json, const Analysis *analysis, const Clause *clause)
{
    static const char *const sides[] = {
        [CLAUSE_JOB] = "job", [CLAUSE_RESOURCE] = "request", [CLAUSE_SLOT] = "machine"};
    json_begin_object(json, NULL);
    json_string(json, "side", sides[clause->side]);
    print_expr(json, "clause", clause->expr);
    json_integer(json, "applies", clause->applies);
    json_integer(json, "passed", clause->passed);
    json_integer(json, "can_change", clause->waived);
    json_integer(json, "undefined", clause->undefined);
    json_integer(json, "sole_obstacle", clause->alone);
    json_boolean(json, "conflicts", g_ptr_array_find(analysis->conflict, clause, NULL));
    if (clause->nearest.value != NULL)
        print_expr(json, "nearest", clause->nearest.value);
    g_autoptr(GString) remedy = g_string_new(NULL);
    if (clause_describe_remedy(clause, remedy))
        json_string(json, "remedy", remedy->str);
    json_end_object(json);
}

static void print_requirements(Json *json, const Analysis *analysis)
{
    json_begin_object(json, "requirements");
    json_integer(json, "machines", analysis->slot_count);
    json_integer(json, "job_accepts", analysis->job_accepts);
    json_integer(json, "machine_accepts", analysis->slot_accepts);
    json_integer(json, "fit", analysis->fit_count);
    json_begin_array(json, "clauses");
    for (guint i = 0; i < analysis->clauses->len; i++)
        print_clause(json, analysis, analysis->clauses->pdata[i]);
    json_end_array(json);
    json_end_object(json);
}

static void print_mismatch(Json *json, const Slot *slot, const Mismatch *mismatch)
{
    json_string(json, "slot", slot->name);
    json_string(json, "cause", mismatch_name(mismatch->kind));
    if (mismatch->kind != MISMATCH_AMOUNT)
        return;
    json_string(json, "resource", mismatch->resource->text);
    json_real(json, "left", mismatch->left);
    json_real(json, "needed", mismatch->needed);
}

static void print_wait(Json *json, const JobVerdict *verdict)
{
    const Obstacle *obstacle = &verdict->wait->obstacle;
    json_boolean(json, "can_never_run", obstacle_means_never(obstacle));
    obstacle_print_figures(json, obstacle);
    json_integer(json, "jobs_ahead", verdict->ahead);
    if (verdict->leftovers != NULL)
        json_string(json, "may_start_on_leftovers_of", verdict->leftovers->slot->name);
    claim_reuse_print_json(&verdict->reuse, json);
    json_begin_object(json, "machines");
    for (MismatchKind kind = 0; kind < MISMATCH_KIND_COUNT; kind++)
        json_integer(json, mismatch_name(kind), verdict->machines[kind]);
    json_end_object(json);
    if (verdict->nearest_slot != NULL) {
        json_begin_object(json, "nearest");
        print_mismatch(json, verdict->nearest_slot, &verdict->nearest);
        json_end_object(json);
    }
    print_requirements(json, verdict->analysis);
}

static void print_ranking(Json *json, const JobVerdict *verdict)
{
    ranked_offer_print_json(json, "chosen", verdict->chosen);
    if (verdict->second != NULL) {
        ranked_offer_print_json(json, verdict->match != NULL ? "second" : "best_other_now", verdict->second);
        json_string(json, "decided_by", rank_key(ranking_decider(verdict->chosen, verdict->second)));
    }
    if (verdict->forgone != NULL)
        ranked_offer_print_json(json, "forgone", verdict->forgone);
    if (verdict->overruled != NULL)
        ranked_offer_print_json(json, "own_favourite", verdict->overruled);
    if (verdict->match == NULL)
        return;
    json_integer(json, "offers", verdict->ranking->len);
    match_print_batch_json(json, verdict->match);
    json_string(json, "preempted", verdict->match->preempted ? verdict->match->preempted->name : NULL);
}

static void print_submitter(Json *json, const JobVerdict *verdict)
{
    const SubmitterRecord *record = verdict->submitter;
    json_begin_object(json, "submitter");
    json_string(json, "name", record->name);
    json_string(json, "group", record->group->name);
    json_integer(json, "place", record->place);
    const struct {
        const char *key;
        double number;
    } figures[] = {{"priority", record->priority},
                   {"entitled", record->entitled},
                   {"had", record->usage_before},
                   {"got", record->gained},
                   {"ceiling", record->ceiling}};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        json_real(json, figures[i].key, figures[i].number);
    json_end_object(json);

    json_begin_array(json, verdict->fate == FATE_WAITS ? "overtaken_by" : "overtakes");
    for (guint i = 0; i < verdict->inversions->len; i++) {
        const PriorityInversion *inversion = &g_array_index(verdict->inversions, PriorityInversion, i);
        g_autofree char *cause = inversion_cause(verdict, inversion);
        json_begin_object(json, NULL);
        json_string(json, "submitter", inversion->rival->name);
        json_real(json, "priority", inversion->rival->priority);
        json_integer(json, "jobs", inversion->count);
        print_mismatch(json, inversion->slot, &inversion->mismatch);
        json_string(json, "detail", cause);
        json_end_object(json);
    }
    json_end_array(json);
}

void verdict_print_json(const JobVerdict *verdict, Json *json, const char *key)
{
    g_autofree char *sentence = verdict_sentence(verdict);
    json_begin_object(json, key);
    json_string(json, "job", job_ad_name(verdict->inquiry->evaluator, verdict->ad).text);
    g_autofree char *schedd = job_schedd(verdict->inquiry->evaluator, verdict->ad);
    if (schedd != NULL)
        json_string(json, "schedd", schedd);
    json_string(json, "reason", verdict_reason(verdict));
    json_string(json, "sentence", sentence);
    pool_model_print_json(verdict->inquiry->negotiation->model, json);
    if (verdict->chosen != NULL)
        print_ranking(json, verdict);
    if (verdict->submitter != NULL)
        print_submitter(json, verdict);
    if (verdict->wait != NULL)
        print_wait(json, verdict);
    json_end_object(json);
}
