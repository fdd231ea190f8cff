/* ALLOW_PSLOT_PREEMPTION: making room in a partitionable slot by preempting its dynamic slots.
 *
 * Trying a family means changing its slot, asking the plain evaluator and rolling back, so the families are
 * surveyed once for a submitter's shape, and its further jobs try them again in the order found. */
#include "negotiator/cycle-private.h"
#include "negotiator/rules/tenants.h"

#include <stdlib.h>

typedef struct {
    const Slot *slot;
    const Slot *parent;
    double current_rank;
} Child;

typedef struct {
    const Child *children; /* lowest CurrentRank first */
    uint32_t count;
    double ranks[RANK_COUNT]; /* of its offer in the survey */
} Family;

struct Families {
    Cycle *cycle;
    GArray *children, *families;
    GPtrArray *victims; /* of the offer last tried */

    /* The families that had an offer, best first, and what they were surveyed for. */
    GArray *survey;
    const Shape *shape;
    const Submitter *submitter;
    bool by_priority;
    uint32_t moment;
};

static int compare_children(const void *left, const void *right)
{
    const Child *a = left, *b = right;
    if (a->parent != b->parent)
        return strcmp(a->parent->name, b->parent->name);
    if (a->current_rank != b->current_rank)
        return a->current_rank < b->current_rank ? -1 : 1;
    return strcmp(a->slot->name, b->slot->name);
}

static double rank_or(Value value, double fallback)
{
    double rank = NAN;
    value_to_number(value, &rank);
    return isnan(rank) ? fallback : rank;
}

Families *families_new(Cycle *cycle)
{
    Evaluator *evaluator = cycle->context.evaluator;
    Families *families = g_new(Families, 1);
    *families = (Families){
        .cycle = cycle,
        .children = g_array_new(FALSE, FALSE, sizeof(Child)),
        .families = g_array_new(FALSE, FALSE, sizeof(Family)),
        .victims = g_ptr_array_new(),
        .survey = g_array_new(FALSE, FALSE, sizeof(Family)),
    };
    const GPtrArray *slots = pool_slots(cycle->context.pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !slot->candidate ||
            !ad_boolean(evaluator, slot->ad, NAME("DynamicSlot"), false))
            continue;
        Value rank = evaluate_attribute(evaluator, NAME("CurrentRank"), &(Scope){.ad = slot->ad}, NULL);
        Child child = {slot, slot_parent(cycle->context.pool, slot->name), rank_or(rank, 0)};
        if (child.parent != NULL && child.parent->candidate)
            g_array_append_val(families->children, child);
    }
    g_array_sort(families->children, compare_children);
    for (guint i = 0; i < families->children->len; i++) {
        const Child *child = &g_array_index(families->children, Child, i);
        if (i == 0 || child[-1].parent != child->parent)
            g_array_append_vals(families->families, &(Family){.children = child}, 1);
        g_array_index(families->families, Family, families->families->len - 1).count++;
    }
    return families;
}

void families_free(Families *families)
{
    g_array_unref(families->children);
    g_array_unref(families->families);
    g_array_unref(families->survey);
    g_ptr_array_unref(families->victims);
    g_free(families);
}

static Value ask_slot(const Cycle *cycle, const Expr *expr, const Slot *slot, const Job *job)
{
    if (expr == NULL)
        return VALUE_OF_UNDEFINED;
    if (expr_kind(expr) == EXPR_LITERAL)
        return expr_literal(expr);
    const Scope my = matcher_slot_scope(cycle->matcher, slot),
                target = matcher_job_scope(cycle->matcher, job);
    return evaluate(cycle->context.evaluator, expr, &my, &target);
}

static double amount_left(const Cycle *cycle, const Slot *slot, const Name *resource)
{
    const Scope scope = matcher_slot_scope(cycle->matcher, slot);
    return rank_or(evaluate_attribute(cycle->context.evaluator, resource, &scope, NULL), 0);
}

static void set_amount(const Cycle *cycle, const Slot *slot, const Name *resource, double amount)
{
    matcher_set(cycle->matcher, slot, resource, quantity_value(amount));
}

static void merge_child(const Cycle *cycle, const Child *child)
{
    Evaluator *evaluator = cycle->context.evaluator;
    g_auto(GStrv) resources =
        macro_split_list(ad_string(evaluator, child->parent->ad, NAME("MachineResources"), ""));
    for (char **word = resources; *word != NULL; word++) {
        const Name *resource = name_intern(*word, strlen(*word));
        double amount = ad_number(evaluator, child->slot->ad, resource, 0);
        if (amount > 0 && !name_equal(resource, NAME("Swap")))
            set_amount(cycle, child->parent, resource, amount_left(cycle, child->parent, resource) + amount);
        name_unref(resource);
    }
}

/* Takes in children until the job fits. The last one's PREEMPTION_RANK is the offer's. */
static bool merge_until_fit(Families *families, const Family *family, const Job *job, Offer *offer)
{
    const Cycle *cycle = families->cycle;
    const MatchPolicy *policy = &cycle->policy->match;
    const Slot *parent = family->children->parent;
    double rank = rank_or(ask_slot(cycle, ad_lookup(parent->ad, NAME("Rank")), parent, job), 0);
    for (const Child *child = family->children; child < family->children + family->count; child++) {
        bool by_rank = rank > child->current_rank;
        if (rank < child->current_rank || (!by_rank && !families->by_priority))
            break;
        if (!matcher_is_candidate(cycle->matcher, child->slot))
            continue;
        if (!by_rank && (child->slot->occupant == job->submitter ||
                         !value_is_true(ask_slot(cycle, policy->preemption_requirements, child->slot, job))))
            continue;
        /* A slot that fits as it is needs no victim: if the job could not have it, that was for its price. */
        if (families->victims->len == 0 &&
            matcher_consider(cycle->matcher, job, parent, offer) == REFUSAL_NONE)
            break;
        g_ptr_array_add(families->victims, (void *)child->slot);
        merge_child(cycle, child);
        if (matcher_consider(cycle->matcher, job, parent, offer) != REFUSAL_NONE)
            continue;
        offer->kind = by_rank ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
        offer->ranks[RANK_KIND] = offer->kind;
        offer->ranks[RANK_PREEMPTION] =
            rank_or(ask_slot(cycle, policy->preemption_rank, child->slot, job), -INFINITY);
        return true;
    }
    return false;
}

/* With a request, the offer must also pass it, which rules judge with the slot as preemption would leave it.
 */
static bool try_family(Families *families, const Family *family, const Job *job, const Request *request,
                       Offer *offer)
{
    Matcher *matcher = families->cycle->matcher;
    g_ptr_array_set_size(families->victims, 0);
    if (!matcher_is_candidate(matcher, family->children->parent))
        return false;
    size_t mark = matcher_mark(matcher);
    bool fits = merge_until_fit(families, family, job, offer);
    if (fits && request != NULL)
        fits = offer->cost <= request->max_cost[offer->kind] &&
               (request->admit == NULL || request->admit(offer, request->data) == ADMIT_YES);
    if (matcher_mark(matcher) != mark)
        matcher_rollback(matcher, mark);
    evaluator_reset(families->cycle->context.evaluator);
    return fits;
}

static int compare_families(const void *left, const void *right)
{
    const Family *a = left, *b = right;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (a->ranks[level] != b->ranks[level])
            return a->ranks[level] > b->ranks[level] ? -1 : 1;
    return (a->children > b->children) - (a->children < b->children);
}

static void take_survey(Families *families, const Job *job)
{
    families->shape = job->shape;
    families->submitter = job->submitter;
    families->moment = families->cycle->moment;
    g_array_set_size(families->survey, 0);
    for (guint i = 0; i < families->families->len; i++) {
        Family family = g_array_index(families->families, Family, i);
        Offer offer;
        if (try_family(families, &family, job, NULL, &offer)) {
            memcpy(family.ranks, offer.ranks, sizeof family.ranks);
            g_array_append_val(families->survey, family);
        }
    }
    g_array_sort(families->survey, compare_families);
}

/* Families that no longer have an offer leave the survey. */
static bool first_in_survey(Families *families, const Request *request, Offer *offer)
{
    for (guint i = 0; i < families->survey->len;) {
        const Family *family = &g_array_index(families->survey, Family, i);
        if (try_family(families, family, request->job, request, offer))
            return true;
        if (try_family(families, family, request->job, NULL, offer))
            i++;
        else
            g_array_remove_index(families->survey, i);
    }
    return false;
}

bool families_find(Families *families, const Request *request, bool found, Offer *best)
{
    Cycle *cycle = families->cycle;
    const Job *job = request->job;
    if (!ad_boolean(cycle->context.evaluator, job->ad, NAME("WantPslotPreemption"), false))
        return false;
    bool by_priority = request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0;
    if (families->shape != job->shape || families->submitter != job->submitter ||
        families->by_priority != by_priority) {
        families->by_priority = by_priority;
        take_survey(families, job);
    }
    Offer offer;
    bool fits = first_in_survey(families, request, &offer);
    if (!fits && families->moment != cycle->moment) {
        take_survey(families, job);
        fits = first_in_survey(families, request, &offer);
    }
    if (!fits || (found && offer_compare(best, &offer) < 0))
        return false;
    *best = offer;
    g_ptr_array_set_size(cycle->victims, 0);
    g_ptr_array_extend(cycle->victims, families->victims, NULL, NULL);
    return true;
}

void families_make_room(Families *families, const Offer *offer)
{
    for (const Portion *portion = offer->cut; portion < offer->cut + offer->cut_count; portion++)
        if (amount_left(families->cycle, offer->slot, portion->name) < portion->amount)
            set_amount(families->cycle, offer->slot, portion->name, portion->amount);
}

void families_forget(Families *families)
{
    families->shape = NULL;
}
