/* There are two ways in which a slot can have too little of a resource, and Amounts has a place for each:
 * - The slot cuts it in the usual way, which is the job's request rounded up, and has less left.
 * - The job's Requirements have the clause `TARGET.Memory >= RequestMemory`, or its like, and the slot has
 * less. What is not known is -INFINITY for a job and INFINITY for a slot. Each is rounded the same way. */
#include "negotiator/match/least-amounts.h"

#include "classad/invariant.h"
#include "negotiator/match/matcher-private.h"
#include "negotiator/match/risks.h"
#include "negotiator/pool/clauses.h"

#include <math.h>

/* More than the tolerances of a cut add up to. */
static const double MARGIN = 1000 * TOLERANCE;

static size_t when_cut(Measure measure)
{
    return measure;
}

static size_t when_required(Measure measure)
{
    return MEASURE_COUNT + measure;
}

const Name *measure_name(Measure measure)
{
    return measure == MEASURE_CPUS     ? NAME("Cpus")
           : measure == MEASURE_MEMORY ? NAME("Memory")
           : measure == MEASURE_DISK   ? NAME("Disk")
                                       : NAME("GPUs");
}

const Name *measure_request(Measure measure)
{
    return measure == MEASURE_CPUS     ? NAME("RequestCpus")
           : measure == MEASURE_MEMORY ? NAME("RequestMemory")
           : measure == MEASURE_DISK   ? NAME("RequestDisk")
                                       : NAME("RequestGPUs");
}

/* Rounding keeps the order of amounts, so one that suffices still seems to. */
static float as_float(double amount)
{
    return (float)CLAMP(amount, -FLT_MAX, FLT_MAX);
}

/* NULL unless all the jobs of the class have it alike. */
static const Expr *shared_attribute(const Signature *signature, const Name *name)
{
    for (uint32_t i = 0; i < signature->lookup_count; i++)
        if (name_equal(signature->lookups[i].name, name))
            return signature->lookups[i].expr;
    return NULL;
}

/* Whether it has one value for every slot and in every cycle. */
static bool is_constant(const Expr *request, const Ad *job)
{
    References refs = {0};
    references_start(&refs, job);
    references_add_expr(&refs, request, FOLLOW_PLAIN);
    bool constant = refs.target_count == 0 && (refs.traits & ~EXPR_READS_NAMES) == 0;
    for (const Lookup *lookup = refs.lookups; lookup < refs.lookups + refs.lookup_count; lookup++)
        constant &= lookup->expr != NULL && !cycle_may_override(lookup->name);
    references_clear(&refs);
    return constant;
}

static float least_request(Pool *pool, const Signature *signature, Measure measure)
{
    const Expr *request = shared_attribute(signature, measure_request(measure));
    Value value = value_in_ad(pool_evaluator(pool), signature->ad, request);
    double amount = NAN;
    if (value.type == VALUE_INTEGER || value.type == VALUE_REAL)
        value_to_number(value, &amount);
    return amount > MARGIN ? as_float(amount - MARGIN) : -INFINITY;
}

/* NULL unless the expression is just an attribute of that side. */
static const Name *attribute_of(const Expr *expr, const Ad *job, bool of_slot)
{
    bool of_other = false;
    const Name *name = clause_attribute(expr, job, &of_other);
    return of_other == of_slot && reference_kind(without_parentheses(expr), job) != REFERS_ELSEWHERE ? name
                                                                                                     : NULL;
}

static void note_clause(const Expr *clause, const Ad *job, JobForm *form)
{
    Operator op = expr_kind(clause) == EXPR_BINARY ? expr_operator(clause) : OP_AND;
    if (op != OP_GREATER_OR_EQUAL && op != OP_LESS_OR_EQUAL)
        return;
    const Name *more = attribute_of(expr_child(clause, op == OP_LESS_OR_EQUAL), job, true);
    const Name *less = attribute_of(expr_child(clause, op != OP_LESS_OR_EQUAL), job, false);
    if (more == NULL || less == NULL)
        return;
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (name_equal(more, measure_name(measure)) && name_equal(less, measure_request(measure)))
            form->required_requests |= 1U << measure;
}

static void read_requests(JobClass *job_class, JobForm *form)
{
    const Signature *signature = job_class->signature;
    form->has_requests = true;
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        const Expr *request = shared_attribute(signature, measure_request(measure));
        if (request != NULL &&
            (expr_kind(request) == EXPR_LITERAL ||
             (job_class_risks(job_class) == RISKS_KNOWN && is_constant(request, signature->ad))))
            form->constant_requests |= 1U << measure;
    }
    g_autoptr(GPtrArray) clauses = g_ptr_array_sized_new(16);
    clauses_split(signature->ad, clauses);
    for (guint i = 0; i < clauses->len; i++)
        note_clause(clauses->pdata[i], signature->ad, form);
}

#ifdef CHECK_INVARIANTS
static bool has_requests_of(JobClass *job_class, const JobForm *form)
{
    JobForm fresh = {0};
    read_requests(job_class, &fresh);
    return fresh.constant_requests == form->constant_requests &&
           fresh.required_requests == form->required_requests;
}
#endif

const Amounts *job_least_amounts(Pool *pool, Autocluster *autocluster)
{
    Amounts *least = &autocluster->least;
    if (autocluster->least_is_known)
        return least;
    autocluster->least_is_known = true;
    JobClass *job_class = autocluster->job_class;
    JobForm unshared = {0};
    JobForm *form =
        job_class->form != NULL && job_class_risks(job_class) == RISKS_KNOWN ? job_class->form : &unshared;
    if (!form->has_requests)
        read_requests(job_class, form);
    INVARIANT(has_requests_of(job_class, form));
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        float amount = form->constant_requests >> measure & 1
                           ? least_request(pool, job_class->signature, measure)
                           : -INFINITY;
        least->of[when_cut(measure)] = amount;
        least->of[when_required(measure)] = form->required_requests >> measure & 1 ? amount : -INFINITY;
    }
    return least;
}

static float most_left(const Scope *slot, const Name *name)
{
    const Override *override = find_override(slot, name);
    const Expr *expr = override == NULL ? ad_lookup(slot->ad, name) : NULL;
    if (expr != NULL && expr_kind(expr) != EXPR_LITERAL)
        return INFINITY;
    double left = 0;
    if (override != NULL || expr != NULL)
        value_to_number(override != NULL ? override->value : expr_literal(expr), &left);
    return isnan(left) ? INFINITY : as_float(left);
}

Amounts slot_most_amounts(Matcher *matcher, const Slot *slot)
{
    const SlotState state = matcher_state(matcher, slot);
    const Scope scope = slot_scope(matcher, &state, 0);
    const ResourceList *resources = slot->slot_class->resources;
    Amounts most;
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        const Name *name = measure_name(measure);
        most.of[when_cut(measure)] = INFINITY;
        most.of[when_required(measure)] = most_left(&scope, name);
        for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
            const Resource *resource = &resources->items[i];
            if (!name_equal(resource->name, name))
                continue;
            /* Requirements read the request as what the slot's own policy cuts. */
            if (!cuts_as_usual(resource, slot->ad))
                most.of[when_required(measure)] = INFINITY;
            most.of[when_cut(measure)] = most.of[when_required(measure)];
        }
    }
    return most;
}

void amounts_limit_cut(Amounts *amounts, Measure measure, double most)
{
    float *cut = &amounts->of[when_cut(measure)];
    if (!isinf(*cut) && most < *cut)
        *cut = as_float(most);
}
