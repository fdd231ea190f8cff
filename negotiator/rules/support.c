#include "negotiator/rules/support.h"

#include <math.h>

const Expr *job_attribute(const Ad *job, const Name *name)
{
    const Expr *expr = ad_lookup(job, name);
    bool is_undefined =
        expr != NULL && expr_kind(expr) == EXPR_LITERAL && expr_literal(expr).type == VALUE_UNDEFINED;
    return is_undefined ? NULL : expr;
}

bool any_autocluster_has(const Pool *pool, const Name *name)
{
    if (!any_layout_has(name))
        return false;
    const GPtrArray *autoclusters = pool_autoclusters(pool);
    for (guint i = 0; i < autoclusters->len; i++)
        if (ad_lookup(((const Autocluster *)autoclusters->pdata[i])->ad, name) != NULL)
            return true;
    return false;
}

/* Stands in for the other ad, to learn whether an expression reads it. */
typedef struct {
    Scope scope;
    bool read;
} Probe;

static void notice_lookup(const Scope *scope, const Name *name, void *data)
{
    Probe *probe = data;
    probe->read |= scope == &probe->scope && (name == NULL || name_scope(name) == SCOPE_NAME_NONE);
}

bool evaluate_alone_noting(Evaluator *evaluator, const Expr *expr, const Ad *job, Value *value,
                           ExprTraits *reads)
{
    *reads = 0;
    if (expr_kind(expr) == EXPR_LITERAL) {
        *value = expr_literal(expr);
        return true;
    }
    Probe probe = {0};
    evaluator_reset(evaluator);
    evaluator_take_reads(evaluator);
    evaluator_observe(evaluator, notice_lookup, &probe);
    *value = evaluate(evaluator, expr, &(Scope){.ad = job}, &probe.scope);
    evaluator_observe(evaluator, NULL, NULL);
    *reads = evaluator_take_reads(evaluator);
    return !probe.read && !(*reads & EXPR_READS_RANDOM);
}

bool evaluate_alone(Evaluator *evaluator, const Expr *expr, const Ad *job, Value *value)
{
    ExprTraits reads;
    return evaluate_alone_noting(evaluator, expr, job, value, &reads);
}

void obstacle_fill(Obstacle *why, const char *subject, double used, double limit, double needed,
                   const char *format, ...)
{
    static GPrivate last_text = G_PRIVATE_INIT(g_free);
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_private_replace(&last_text, text);
    *why = (Obstacle){.subject = subject, .used = used, .limit = limit, .needed = needed, .text = text};
}

double cut_amount(const Portion *cut, uint32_t count, const Name *resource)
{
    for (uint32_t i = 0; i < count; i++)
        if (name_equal(cut[i].name, resource))
            return cut[i].amount;
    return count == 0 ? WHOLE_SLOT : 0;
}

void match_assign(Match *match, const Name *name, const Expr *expr)
{
    g_autoptr(ConstAd) earlier = match->assigned;
    AdBuilder *builder = ad_builder_new(earlier);
    ad_builder_take(builder, name, expr);
    match->assigned = ad_builder_end(builder);
}

void flips_undo(GPtrArray *flips)
{
    g_assert(flips->len > 0);
    for (bool *flag; (flag = g_ptr_array_remove_index(flips, flips->len - 1)) != NULL;)
        *flag = false;
}

bool fits_free_slot(const RuleContext *context, const Job *job, const GPtrArray *among)
{
    Request request = {.job = job, .among = among};
    for (OfferKind kind = 0; kind < OFFER_KIND_COUNT; kind++)
        request.max_cost[kind] = kind == OFFER_FREE ? INFINITY : -1;
    return matcher_any(context->matcher, &request);
}

GPtrArray *slots_that_may_offer(const GPtrArray *slots)
{
    GPtrArray *kept = g_ptr_array_new();
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->slot_class != NULL)
            g_ptr_array_add(kept, (void *)slot);
    }
    return kept;
}

double slot_amount(const RuleContext *context, const Slot *slot, const Name *resource)
{
    Scope scope = matcher_slot_scope(context->matcher, slot);
    double amount = 0;
    value_to_number(evaluate_attribute(context->evaluator, resource, &scope, NULL), &amount);
    return isnan(amount) ? 0 : amount;
}

static double literal_request(Evaluator *evaluator, const Job *job, const Name *name)
{
    const Expr *request = ad_lookup(job->ad, name);
    return request != NULL && expr_kind(request) == EXPR_LITERAL ? ad_number(evaluator, job->ad, name, 0) : 0;
}

Size job_size(Evaluator *evaluator, const Job *job)
{
    return (Size){literal_request(evaluator, job, NAME("RequestCpus")),
                  literal_request(evaluator, job, NAME("RequestMemory"))};
}

static double amount_left(Evaluator *evaluator, const Scope *slot, const Name *name, const Name *policy)
{
    double left = INFINITY;
    if (ad_lookup(slot->ad, policy) == NULL)
        value_to_number(evaluate_attribute(evaluator, name, slot, NULL), &left);
    return left;
}

Size slot_room(const RuleContext *context, const Slot *slot)
{
    Scope scope = matcher_slot_scope(context->matcher, slot);
    return (Size){amount_left(context->evaluator, &scope, NAME("Cpus"), NAME("ConsumptionCpus")),
                  amount_left(context->evaluator, &scope, NAME("Memory"), NAME("ConsumptionMemory"))};
}

double size_copies(Size room, Size job)
{
    double by_cpus = job.cpus > 0 ? room.cpus / job.cpus : INFINITY;
    double by_memory = job.memory > 0 ? room.memory / job.memory : INFINITY;
    return floor(MIN(by_cpus, by_memory) + TOLERANCE);
}

GArray *slots_rooms(const RuleContext *context, const GPtrArray *slots)
{
    const Size unbounded = {INFINITY, INFINITY};
    GArray *rooms = g_array_new(FALSE, FALSE, sizeof(SlotRoom));
    bool may_preempt = matcher_may_offer(context->matcher, OFFER_RANK_PREEMPTION) ||
                       matcher_may_offer(context->matcher, OFFER_PRIORITY_PREEMPTION);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if ((slot->occupant != NULL && !may_preempt) || !matcher_is_candidate(context->matcher, slot))
            continue;
        SlotRoom room = {slot, slot->partitionable ? slot_room(context, slot) : unbounded,
                         !slot->partitionable};
        room.left = (Size){fmax(0, room.left.cpus), fmax(0, room.left.memory)};
        g_array_append_val(rooms, room);
    }
    return rooms;
}

double rooms_capacity(const GArray *rooms, Size job, double enough)
{
    double copies = 0;
    for (guint i = 0; i < rooms->len && copies < enough; i++)
        copies += room_copies(&g_array_index(rooms, SlotRoom, i), job);
    return copies;
}

double slots_capacity(const RuleContext *context, const GPtrArray *slots, Size job, double enough)
{
    if (context->policy->pslot_preemption)
        return INFINITY;
    g_autoptr(GArray) rooms = slots_rooms(context, slots);
    return rooms_capacity(rooms, job, enough);
}

void domains_init(Domains *domains, const RuleContext *context, const Name *key,
                  void *(*make)(const AdGroup *, void *), GDestroyNotify free_record, void *data)
{
    *domains = (Domains){.pool = context->pool, .key = key, .make = make, .data = data};
    domains->by_slot = context_new0(context, void *, pool_slots(context->pool)->len);
    domains->records = context_list(context, free_record);
}

void *domains_load(Domains *domains, const Slot *slot)
{
    const AdGroup *group = ad_index_group_of(pool_slot_index(domains->pool), domains->key, slot->ad);
    if (group == NULL)
        return NULL;
    void *record = domains->make(group, domains->data);
    g_ptr_array_add(domains->records, record);
    for (guint i = 0; i < group->members->len; i++)
        domains->by_slot[((const Slot *)group->members->pdata[i])->index] = record;
    return record;
}
