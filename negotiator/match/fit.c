#include "negotiator/match/fit.h"

#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"

#include <math.h>

static void finish_scope(RequestScope *changed, const Scope *job, size_t count)
{
    g_assert(job->override_count <= SUBMITTER_FIGURE_COUNT);
    for (size_t i = 0; i < job->override_count; i++)
        changed->overrides[count++] = job->overrides[i];
    changed->scope = (Scope){job->ad, changed->overrides, count};
}

void request_scope_for_cut(RequestScope *changed, const Scope *job, const ResourceList *resources)
{
    size_t count = 0;
    for (uint32_t i = 0; i < resources->count; i++)
        if (ad_lookup(job->ad, resources->items[i].request) == NULL)
            changed->overrides[count++] = (Override){resources->items[i].request, value_integer(0)};
    finish_scope(changed, job, count);
}

void request_scope_after_cut(RequestScope *changed, const Scope *job, const ResourceList *resources,
                             const Portion *cut)
{
    size_t count = 0;
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++)
        if (!isnan(cut[i].amount) && ad_lookup(job->ad, resources->items[i].request) != NULL)
            changed->overrides[count++] =
                (Override){resources->items[i].request, quantity_value(cut[i].amount)};
    finish_scope(changed, job, count);
}

const Expr *amount_expr(const Resource *resource, const Ad *slot)
{
    const Expr *own = ad_lookup(slot, resource->consumption);
    return own != NULL ? own : resource->usual_amount;
}

bool hides_job_from_cut(const Ad *slot)
{
    return ad_lookup(slot, NAME("TARGET")) != NULL;
}

bool cuts_as_usual(const Resource *resource, const Ad *slot)
{
    return ad_lookup(slot, resource->consumption) == NULL && !hides_job_from_cut(slot);
}

Value amount_free_in(Evaluator *evaluator, const Scope *slot, const Name *resource)
{
    const Override *override = find_override(slot, resource);
    if (override != NULL)
        return override->value;
    return value_in_ad(evaluator, slot->ad, ad_lookup(slot->ad, resource));
}

static uint64_t runaway_key(const JobAndSlot *pair, const Expr *expr, bool of_job)
{
    return hash_step(expr_hash(expr), (uintptr_t)pair->job.ad + of_job);
}

static bool gave_up(const JobAndSlot *pair, const Expr *expr)
{
    return runaways_count(pair->runaways, runaway_key(pair, expr, true)).of_my >= MANY_RUNAWAYS ||
           runaways_count(pair->runaways, runaway_key(pair, expr, false)).of_target >= MANY_RUNAWAYS;
}

/* `job` stands in for the pair's. */
static inline Value evaluate_on_side(const JobAndSlot *pair, const Scope *job, const Expr *expr, bool of_job)
{
    const Scope *my = of_job ? job : &pair->slot, *target = of_job ? &pair->slot : job;
    if (pair->runaways == NULL)
        return evaluate(pair->evaluator, expr, my, target);
    if (gave_up(pair, expr))
        return VALUE_OF_ERROR;
    return runaways_evaluate(pair->runaways, runaway_key(pair, expr, of_job), pair->evaluator, expr, my,
                             target);
}

static inline CutStep cut_resource(const JobAndSlot *pair, const RequestScope *for_cut,
                                   const Resource *resource, Portion *portion)
{
    CutStep step;
    step.wanted = evaluate_on_side(pair, &for_cut->scope, amount_expr(resource, pair->slot.ad), false);
    step.offered = amount_free_in(pair->evaluator, &pair->slot, resource->name);
    double offered = 0;
    *portion = (Portion){resource->name, NAN};
    value_to_number(step.wanted, &portion->amount);
    value_to_number(step.offered, &offered);
    step.suffices = amount_fits(portion->amount, offered);
    return step;
}

static inline bool accepts(const JobAndSlot *pair, const RequestScope *after_cut, bool of_job)
{
    const Expr *requirements = ad_lookup(of_job ? pair->job.ad : pair->slot.ad, NAME("Requirements"));
    return requirements != NULL &&
           value_is_true(evaluate_on_side(pair, &after_cut->scope, requirements, of_job));
}

Refusal fit_check_requirements(const JobAndSlot *pair, const ResourceList *resources, const Portion *cut)
{
    RequestScope after_cut;
    request_scope_after_cut(&after_cut, &pair->job, resources, cut);
    if (!accepts(pair, &after_cut, true))
        return REFUSAL_JOB_REQUIREMENTS;
    return accepts(pair, &after_cut, false) ? REFUSAL_NONE : REFUSAL_SLOT_REQUIREMENTS;
}

Refusal fit_check(const JobAndSlot *pair, const ResourceList *resources, Offer *offer)
{
    if (resources != NULL) {
        if (resources->count > MAX_SLOT_RESOURCES)
            return REFUSAL_CUT;
        RequestScope for_cut;
        request_scope_for_cut(&for_cut, &pair->job, resources);
        for (uint32_t i = 0; i < resources->count; i++)
            if (!cut_resource(pair, &for_cut, &resources->items[i], &offer->cut[offer->cut_count++]).suffices)
                return REFUSAL_CUT;
    }
    return fit_check_requirements(pair, resources, offer->cut);
}

FitTester *fit_tester_new(Evaluator *evaluator, bool whole_slots)
{
    FitTester *tester = g_new0(FitTester, 1);
    tester->pair = (JobAndSlot){.evaluator = evaluator, .runaways = &tester->runaways};
    tester->whole_slots = whole_slots;
    tester->held_lists = resource_list_set_new();
    return tester;
}

void fit_tester_free(FitTester *tester)
{
    runaways_clear(&tester->runaways);
    g_hash_table_unref(tester->held_lists);
    g_free(tester);
}

static const ResourceList *resources_to_cut(FitTester *tester, const Ad *slot)
{
    static const ResourceList none;
    if (!ad_boolean(tester->pair.evaluator, slot, NAME("PartitionableSlot"), false))
        return &none;
    const ResourceList *list = resource_list_of_slot(tester->pair.evaluator, slot);
    g_hash_table_add(tester->held_lists, (void *)list);
    return !tester->whole_slots || has_consumption_policy(slot, list) ? list : &none;
}

bool fit_tester_cut(FitTester *tester, const Scope *job, const Ad *slot)
{
    evaluator_reset(tester->pair.evaluator);
    tester->pair.job = *job;
    tester->pair.slot = (Scope){.ad = slot};
    const ResourceList *resources = tester->resources = resources_to_cut(tester, slot);
    RequestScope for_cut;
    request_scope_for_cut(&for_cut, job, resources);
    bool suffices = true;
    for (uint32_t i = 0; i < resources->count; i++) {
        tester->steps[i] = cut_resource(&tester->pair, &for_cut, &resources->items[i], &tester->cut[i]);
        /* A slot that lists too many cannot be cut. */
        if (i == MAX_SLOT_RESOURCES)
            tester->steps[i] = (CutStep){VALUE_OF_ERROR, VALUE_OF_ERROR, false};
        suffices &= tester->steps[i].suffices;
    }
    request_scope_after_cut(&tester->after_cut, job, resources, tester->cut);
    return suffices;
}

bool fit_tester_fits(FitTester *tester, const Scope *job, const Ad *slot)
{
    return fit_tester_cut(tester, job, slot) &&
           fit_check_requirements(&tester->pair, tester->resources, tester->cut) == REFUSAL_NONE;
}

Value fit_tester_evaluate(const FitTester *tester, const Expr *expr, bool of_job)
{
    return evaluate_on_side(&tester->pair, &tester->after_cut.scope, expr, of_job);
}

bool fit_tester_gave_up(const FitTester *tester, const Expr *expr)
{
    return gave_up(&tester->pair, expr);
}
