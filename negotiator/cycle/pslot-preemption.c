/* ALLOW_PSLOT_PREEMPTION: making room in a partitionable slot by preempting its dynamic slots.
 *
 * Trying a family means changing its slot, asking the plain evaluator and rolling back, so what a family
 * offers a submitter's autocluster is worked out when first needed, and kept until a match changes the
 * family. */
#include "negotiator/cycle/cycle-private.h"
#include "negotiator/pool/resources.h"
#include "negotiator/pool/slot-names.h"
#include "negotiator/pool/submitter-figures.h"
#include "negotiator/rules/support.h"

#include <stdlib.h>

typedef struct {
    const Slot *slot;
    const Slot *parent;
    double current_rank;
    const double *amounts; /* of its family's resources */
    Size size;
} Child;

typedef struct {
    Child *children; /* lowest CurrentRank first */
    uint32_t count;
    const Expr *rank;
    const ResourceList *resources;
    double *amounts; /* backs the children's */
    bool never_by_rank;
    bool costs_cpus; /* a cut costs at least the job's RequestCpus */
    uint64_t changed_at;
} Family;

/* What a family offered when it was last tried. */
typedef struct {
    uint64_t tried_at;
    uint64_t refused_in; /* the question whose request it did not pass */
    bool offers;
    OfferKind kind;
    double cost, ranks[RANK_COUNT];
} Bid;

typedef struct {
    const Autocluster *autocluster;
    const Submitter *submitter;
    bool by_priority;
    Bid *bids;           /* by family */
    uint64_t renewed_at; /* older bids are void */
} Survey;

/* What PREEMPTION_REQUIREMENTS said of a claimant. */
typedef struct {
    uint64_t asked_in;
    bool allowed;
} Verdict;

struct Families {
    Cycle *cycle;
    GArray *children, *families;
    Family **by_slot;   /* by Slot.index, for parents and children */
    uint64_t clock;     /* moves with each change to any slot */
    GPtrArray *victims; /* of the offer last tried */
    GHashTable *surveys;
    Survey *survey; /* for the job being asked about */
    Size job_size;  /* likewise */

    /* By Submitter.index, if PREEMPTION_REQUIREMENTS reads nothing but the two submitters' standing. */
    Verdict *verdicts;
    uint64_t question; /* numbers the requests */
    bool reads_usage;
};

static guint survey_hash(const void *key)
{
    const Survey *survey = key;
    return survey->autocluster->index * 8191 + survey->submitter->index;
}

static gboolean survey_equal(const void *left, const void *right)
{
    const Survey *a = left, *b = right;
    return a->autocluster == b->autocluster && a->submitter == b->submitter &&
           a->by_priority == b->by_priority;
}

static void survey_free(void *data)
{
    Survey *survey = data;
    g_free(survey->bids);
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

static void family_clear(void *data)
{
    Family *family = data;
    resource_list_release(family->resources);
    g_free(family->amounts);
}

static void take_stock(Families *families, Family *family)
{
    Evaluator *evaluator = families->cycle->context.evaluator;
    const Slot *parent = family->children->parent;
    families->by_slot[parent->index] = family;
    family->changed_at = families->clock;
    family->rank = ad_lookup(parent->ad, NAME("Rank"));
    const ResourceList *resources = family->resources = resource_list_of_slot(evaluator, parent->ad);
    double *amount = family->amounts = g_new(double, (size_t)family->count * resources->count);
    for (Child *child = family->children; child < family->children + family->count; child++) {
        families->by_slot[child->slot->index] = family;
        child->amounts = amount;
        /* What the parent is not cut by sets no bound. */
        child->size = (Size){INFINITY, INFINITY};
        for (uint32_t i = 0; i < resources->count; i++, amount++) {
            const Name *name = resources->items[i].name;
            *amount = greater(ad_number(evaluator, child->slot->ad, name, 0), 0);
            if (name_equal(name, NAME("Cpus")))
                child->size.cpus = *amount;
            else if (name_equal(name, NAME("Memory")))
                child->size.memory = *amount;
        }
    }
    const Name *weighing = weighing_attribute(&families->cycle->policy->match, parent->ad);
    family->costs_cpus = weighing != NULL && name_equal(weighing, NAME("Cpus")) &&
                         isfinite(family->children->size.cpus) &&
                         ad_lookup(parent->ad, NAME("ConsumptionCpus")) == NULL;
    family->never_by_rank = family->rank != NULL && expr_kind(family->rank) == EXPR_LITERAL &&
                            rank_or(expr_literal(family->rank), 0) <= family->children->current_rank;
}

Families *families_new(Cycle *cycle)
{
    Evaluator *evaluator = cycle->context.evaluator;
    Families *families = g_new(Families, 1);
    *families = (Families){
        .cycle = cycle,
        .children = g_array_new(FALSE, FALSE, sizeof(Child)),
        .families = g_array_new(FALSE, FALSE, sizeof(Family)),
        .by_slot = g_new0(Family *, pool_slots(cycle->context.pool)->len),
        .clock = 1,
        .victims = g_ptr_array_new(),
        .surveys = g_hash_table_new_full(survey_hash, survey_equal, survey_free, NULL),
    };
    bool reads_ads;
    unsigned figures = figures_read_by(cycle->policy->match.preemption_requirements, &reads_ads);
    families->reads_usage =
        (figures & (FIGURES_OF_SLOT_USAGE | 1 << SUBMITTER_USAGE | 1 << SUBMITTER_GROUP_USAGE)) != 0;
    if (!reads_ads)
        families->verdicts = g_new0(Verdict, cycle->result->submitter_count);

    const GPtrArray *slots = pool_slots(cycle->context.pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL || !slot->candidate || !slot->dynamic)
            continue;
        /* Early preemption is for slots that are taken whole. */
        if (cycle->policy->match.early_preemption &&
            ad_number(evaluator, slot->ad, NAME("RetirementTimeRemaining"), 0) > 0)
            continue;
        Value rank = evaluate_attribute(evaluator, NAME("CurrentRank"), &(Scope){.ad = slot->ad}, NULL);
        Child child = {.slot = slot,
                       .parent = slot_parent(cycle->context.pool, slot->name),
                       .current_rank = rank_or(rank, 0)};
        if (child.parent != NULL && child.parent->candidate)
            g_array_append_val(families->children, child);
    }
    g_array_sort(families->children, compare_children);
    for (guint i = 0; i < families->children->len; i++) {
        Child *child = &g_array_index(families->children, Child, i);
        if (i == 0 || child[-1].parent != child->parent)
            g_array_append_vals(families->families, &(Family){.children = child}, 1);
        g_array_index(families->families, Family, families->families->len - 1).count++;
    }
    g_array_set_clear_func(families->families, family_clear);
    for (guint i = 0; i < families->families->len; i++)
        take_stock(families, &g_array_index(families->families, Family, i));
    return families;
}

void families_free(Families *families)
{
    g_array_unref(families->children);
    g_array_unref(families->families);
    g_hash_table_unref(families->surveys);
    g_free(families->by_slot);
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
    Verdict *verdict = families->verdicts != NULL ? &families->verdicts[slot->claimant->index] : &unshared;
    if (verdict->asked_in != families->question) {
        const Expr *test = matcher_policy(families->cycle->matcher)->preemption_requirements;
        verdict->asked_in = families->question;
        verdict->allowed =
            slot->claimant != job->submitter && value_is_true(ask_slot(families->cycle, test, slot, job));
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

/* Moves the amounts, which are by resource, into the parent. */
static void merge(const Cycle *cycle, const Family *family, double *amounts)
{
    const Slot *parent = family->children->parent;
    for (uint32_t i = 0; i < family->resources->count; i++) {
        const Name *resource = family->resources->items[i].name;
        if (amounts[i] > 0)
            set_amount(cycle, parent, resource, amount_left(cycle, parent, resource) + amounts[i]);
        amounts[i] = 0;
    }
}

/* A slot that fits as it is needs no victim: if the job could not have it, that was for its price. */
static bool fits_already(const Families *families, const Child *child, const Job *job, Size *room,
                         Offer *offer)
{
    *room = slot_room(&families->cycle->context, child->parent);
    Size bound = {isinf(child->size.cpus) ? INFINITY : room->cpus,
                  isinf(child->size.memory) ? INFINITY : room->memory};
    return size_copies(bound, families->job_size) >= 1 &&
           matcher_consider(families->cycle->matcher, job, child->parent, offer) == REFUSAL_NONE;
}

/* Takes in children until the job fits. The last one's PREEMPTION_RANK is the offer's. */
static bool merge_until_fit(Families *families, const Family *family, const Job *job, Offer *offer)
{
    const Cycle *cycle = families->cycle;
    const MatchPolicy *policy = matcher_policy(cycle->matcher);
    const Slot *parent = family->children->parent;
    double rank = rank_or(ask_slot(cycle, family->rank, parent, job), 0);
    double freed[MAX_SLOT_RESOURCES + 1];
    memset(freed, 0, family->resources->count * sizeof *freed);
    Size room = {0};
    for (const Child *child = family->children; child < family->children + family->count; child++) {
        bool by_rank = rank > child->current_rank;
        if (rank < child->current_rank || (!by_rank && !families->survey->by_priority))
            break;
        if ((!by_rank && !may_preempt(families, child->slot, job)) ||
            !matcher_is_candidate(cycle->matcher, child->slot))
            continue;
        if (families->victims->len == 0 && fits_already(families, child, job, &room, offer))
            break;
        g_ptr_array_add(families->victims, (void *)child->slot);
        for (uint32_t i = 0; i < family->resources->count; i++)
            freed[i] += child->amounts[i];
        room = (Size){room.cpus + child->size.cpus, room.memory + child->size.memory};
        if (size_copies(room, families->job_size) < 1)
            continue;
        merge(cycle, family, freed);
        if (matcher_consider_merged(cycle->matcher, job, parent, offer) != REFUSAL_NONE)
            continue;
        offer->merged = (Victims){(const Slot *const *)families->victims->pdata, families->victims->len};
        offer->kind = by_rank ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
        offer->ranks[RANK_KIND] = offer->kind;
        offer->ranks[RANK_PREEMPTION] =
            rank_or(ask_slot(cycle, policy->preemption_rank, child->slot, job), -INFINITY);
        return true;
    }
    return false;
}

static bool is_affordable(const Bid *bid, const Request *request)
{
    return bid->offers && bid->cost <= request->max_cost[bid->kind];
}

/* Renews the bid. With `judge`, returns whether the offer passes the request, which rules decide with the
 * slot as preemption would leave it. */
static bool try_family(Families *families, guint index, const Request *request, bool judge, Offer *offer)
{
    Matcher *matcher = families->cycle->matcher;
    const Family *family = &g_array_index(families->families, Family, index);
    Bid *bid = &families->survey->bids[index];
    g_ptr_array_set_size(families->victims, 0);
    size_t mark = matcher_mark(matcher);
    bid->tried_at = families->clock;
    bid->offers = matcher_is_candidate(matcher, family->children->parent) &&
                  merge_until_fit(families, family, request->job, offer);
    if (bid->offers) {
        bid->kind = offer->kind;
        bid->cost = offer->cost;
        memcpy(bid->ranks, offer->ranks, sizeof bid->ranks);
    }
    bool passes = judge && is_affordable(bid, request) &&
                  (request->admit == NULL || request->admit(offer, request->data) == ADMIT_YES);
    if (matcher_mark(matcher) != mark)
        matcher_rollback(matcher, mark);
    evaluator_reset(families->cycle->context.evaluator);
    return passes;
}

static bool is_void(const Families *families, guint index)
{
    uint64_t tried_at = families->survey->bids[index].tried_at;
    return tried_at < families->survey->renewed_at ||
           tried_at < g_array_index(families->families, Family, index).changed_at;
}

/* Most requests come at the end of a turn, when the submitter can pay for little. */
static bool is_too_dear(const Families *families, guint index, const Request *request)
{
    const Family *family = &g_array_index(families->families, Family, index);
    double least = family->costs_cpus ? families->job_size.cpus : 0;
    return family->never_by_rank && request->max_cost[OFFER_PRIORITY_PREEMPTION] < least;
}

static bool outbids(const Bid *a, const Bid *b)
{
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (a->ranks[level] != b->ranks[level])
            return a->ranks[level] > b->ranks[level];
    return false;
}

static bool first_offer(Families *families, const Request *request, Offer *offer)
{
    for (guint i = 0; i < families->families->len; i++)
        if (!is_too_dear(families, i, request) &&
            (is_void(families, i) || is_affordable(&families->survey->bids[i], request)) &&
            try_family(families, i, request, true, offer))
            return true;
    return false;
}

static bool best_offer(Families *families, const Request *request, Offer *offer)
{
    Bid *bids = families->survey->bids;
    for (;;) {
        Bid *best = NULL;
        for (guint i = 0; i < families->families->len; i++) {
            if (is_too_dear(families, i, request))
                continue;
            if (is_void(families, i))
                try_family(families, i, request, false, offer);
            if (is_affordable(&bids[i], request) && bids[i].refused_in != families->question &&
                (best == NULL || outbids(&bids[i], best)))
                best = &bids[i];
        }
        if (best == NULL)
            return false;
        if (try_family(families, (guint)(best - bids), request, true, offer))
            return true;
        best->refused_in = families->question;
    }
}

static void open_survey(Families *families, const Request *request)
{
    enum {
        MAX_BIDS = 1 << 19
    };
    const Job *job = request->job;
    families->question++;
    bool plain = families->cycle->options.without_shortcuts;
    families->job_size = plain ? (Size){0} : job_size(families->cycle->context.evaluator, job);
    if (plain)
        g_hash_table_remove_all(families->surveys);
    Survey key = {.autocluster = job->autocluster,
                  .submitter = job->submitter,
                  .by_priority = request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0,
                  .renewed_at = families->clock};
    families->survey = g_hash_table_lookup(families->surveys, &key);
    if (families->survey != NULL)
        return;
    if ((size_t)g_hash_table_size(families->surveys) * families->families->len > MAX_BIDS)
        g_hash_table_remove_all(families->surveys);
    key.bids = g_new0(Bid, families->families->len);
    families->survey = g_memdup2(&key, sizeof key);
    g_hash_table_add(families->surveys, families->survey);
}

/* Where PREEMPTION_REQUIREMENTS reads usage, any match may change any bid. An offer is always tried afresh
 * before it is made, and all are before the answer is no. */
static bool look_for(Families *families, const Request *request,
                     bool (*choose)(Families *, const Request *, Offer *), Offer *offer)
{
    /* A schedd sets this in every request, so the jobs in its queue lack it. */
    if (!ad_boolean(families->cycle->context.evaluator, request->job->ad, NAME("WantPslotPreemption"), true))
        return false;
    open_survey(families, request);
    if (choose(families, request, offer))
        return true;
    if (!families->reads_usage || families->survey->renewed_at == families->clock)
        return false;
    families->survey->renewed_at = families->clock;
    families->question++;
    return choose(families, request, offer);
}

bool families_any(Families *families, const Request *request)
{
    Offer unused;
    return look_for(families, request, first_offer, &unused);
}

bool families_find(Families *families, const Request *request, bool found, Offer *best)
{
    Offer offer;
    if (!look_for(families, request, best_offer, &offer) || (found && offer_compare(best, &offer) < 0))
        return false;
    *best = offer;
    best->merged.slots =
        cycle_result_keep(families->cycle->result, offer.merged.slots, offer.merged.count * sizeof(Slot *));
    return true;
}

void families_make_room(Families *families, const Offer *offer)
{
    for (const Portion *portion = offer->cut; portion < offer->cut + offer->cut_count; portion++)
        if (amount_left(families->cycle, offer->slot, portion->name) < portion->amount)
            set_amount(families->cycle, offer->slot, portion->name, portion->amount);
}

static void note_change(Families *families, const Slot *slot)
{
    if (families->by_slot[slot->index] != NULL)
        families->by_slot[slot->index]->changed_at = families->clock;
}

void families_note_match(Families *families, const Match *match)
{
    if (families == NULL)
        return;
    families->clock++;
    note_change(families, match->slot);
    for (uint32_t i = 0; i < match->victim_count; i++)
        note_change(families, match->victims[i]);
}
