/* ALLOW_PSLOT_PREEMPTION: making room in a partitionable slot by preempting its dynamic slots.
 *
 * Trying a family means changing its slot, asking the plain evaluator and rolling back, so the families are
 * surveyed once for a submitter's shape, and its further jobs try them again in the order found. */
#include "negotiator/cycle-private.h"
#include "negotiator/match/standing.h"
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
    /* Of its offer in a survey. */
    OfferKind kind;
    double cost, ranks[RANK_COUNT];
} Family;

typedef struct {
    const Shape *shape;
    const Submitter *submitter;
    bool by_priority;
    GArray *families; /* those that had an offer, best first */
    uint32_t moment;
    bool may_grow; /* a later match may give another family an offer */
} Survey;

/* What PREEMPTION_REQUIREMENTS said of an occupant. */
typedef struct {
    uint64_t asked_in;
    bool allowed;
} Verdict;

struct Families {
    Cycle *cycle;
    GArray *children, *families;
    GPtrArray *victims; /* of the offer last tried */
    GHashTable *surveys;
    Survey *survey; /* for the job being asked about */

    /* By Submitter.index, if PREEMPTION_REQUIREMENTS reads nothing but the two submitters' standing. */
    Verdict *verdicts;
    uint64_t question; /* numbers the calls of families_find() */
    bool reads_usage;
};

static guint survey_hash(const void *key)
{
    const Survey *survey = key;
    return survey->shape->index * 8191 + survey->submitter->index;
}

static gboolean survey_equal(const void *left, const void *right)
{
    const Survey *a = left, *b = right;
    return a->shape == b->shape && a->submitter == b->submitter && a->by_priority == b->by_priority;
}

static void survey_free(void *data)
{
    Survey *survey = data;
    g_array_unref(survey->families);
    g_free(survey);
}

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
        .surveys = g_hash_table_new_full(survey_hash, survey_equal, survey_free, NULL),
    };
    bool reads_ads;
    unsigned figures = figures_read_by(cycle->policy->match.preemption_requirements, &reads_ads);
    families->reads_usage =
        (figures & (STANDING_OF_SLOT_LIVE | 1 << SUBMITTER_USAGE | 1 << SUBMITTER_GROUP_USAGE)) != 0;
    if (!reads_ads)
        families->verdicts = g_new0(Verdict, cycle->result->submitter_count);

    const GPtrArray *slots = pool_slots(cycle->context.pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !slot->candidate || !slot->dynamic)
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
    g_hash_table_unref(families->surveys);
    g_free(families->verdicts);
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

static bool may_preempt(Families *families, const Slot *slot, const Job *job)
{
    Verdict unshared = {0};
    Verdict *verdict = families->verdicts != NULL ? &families->verdicts[slot->occupant->index] : &unshared;
    if (verdict->asked_in != families->question) {
        const Expr *test = families->cycle->policy->match.preemption_requirements;
        verdict->asked_in = families->question;
        verdict->allowed =
            slot->occupant != job->submitter && value_is_true(ask_slot(families->cycle, test, slot, job));
    }
    return verdict->allowed;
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
        if (rank < child->current_rank || (!by_rank && !families->survey->by_priority))
            break;
        if ((!by_rank && !may_preempt(families, child->slot, job)) ||
            !matcher_is_candidate(cycle->matcher, child->slot))
            continue;
        /* A slot that fits as it is needs no victim: if the job could not have it, that was for its price. */
        if (families->victims->len == 0 &&
            matcher_consider(cycle->matcher, job, parent, offer) == REFUSAL_NONE) {
            families->survey->may_grow = true;
            break;
        }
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
    Survey *survey = families->survey;
    survey->moment = families->cycle->moment;
    survey->may_grow = families->reads_usage;
    g_array_set_size(survey->families, 0);
    for (guint i = 0; i < families->families->len; i++) {
        Family family = g_array_index(families->families, Family, i);
        Offer offer;
        if (try_family(families, &family, job, NULL, &offer)) {
            family.kind = offer.kind;
            family.cost = offer.cost;
            memcpy(family.ranks, offer.ranks, sizeof family.ranks);
            g_array_append_val(survey->families, family);
        }
    }
    g_array_sort(survey->families, compare_families);
}

static void open_survey(Families *families, const Request *request)
{
    enum {
        MAX_SURVEYS = 256
    };
    const Job *job = request->job;
    Survey key = {.shape = job->shape,
                  .submitter = job->submitter,
                  .by_priority = request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0};
    families->survey = g_hash_table_lookup(families->surveys, &key);
    if (families->survey != NULL)
        return;
    if (g_hash_table_size(families->surveys) == MAX_SURVEYS)
        families_forget(families);
    key.families = g_array_new(FALSE, FALSE, sizeof(Family));
    families->survey = g_memdup2(&key, sizeof key);
    g_hash_table_add(families->surveys, families->survey);
    take_survey(families, job);
}

/* Families that no longer have an offer leave the survey. */
static bool first_in_survey(Families *families, const Request *request, Offer *offer)
{
    GArray *list = families->survey->families;
    for (guint i = 0; i < list->len;) {
        const Family *family = &g_array_index(list, Family, i);
        bool too_dear = family->cost > request->max_cost[family->kind];
        if (!too_dear && try_family(families, family, request->job, request, offer))
            return true;
        if (too_dear || try_family(families, family, request->job, NULL, offer))
            i++;
        else
            g_array_remove_index(list, i);
    }
    return false;
}

bool families_find(Families *families, const Request *request, bool found, Offer *best)
{
    Cycle *cycle = families->cycle;
    const Job *job = request->job;
    if (!ad_boolean(cycle->context.evaluator, job->ad, NAME("WantPslotPreemption"), false))
        return false;
    families->question++;
    open_survey(families, request);
    Offer offer;
    bool fits = first_in_survey(families, request, &offer);
    if (!fits && families->survey->may_grow && families->survey->moment != cycle->moment) {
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
    g_hash_table_remove_all(families->surveys);
}
