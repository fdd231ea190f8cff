/* A pslot takes in the children that the job may preempt, in a fixed order, so it can only offer itself with
 * the first of those, with the first two, and so on. Each of these steps has a bound: its room, and its ranks
 * as far as they are the same for all jobs. A rank that the job has a say in is infinite. Steps past the one
 * that has room for the largest job share its bound.
 *
 * There is one set of bounds, for the job last asked about. They rest on the job only through each child's
 * permission (claim-classes.h) and the pslot's Rank. Submitters come in order of priority, so from one to the
 * next few of those change, and only the pslots where one does are worked out again. */
#include "negotiator/match/index/pslot-bounds.h"

#include "negotiator/match/index/claim-classes.h"
#include "negotiator/pool/hash.h"

#include <string.h>

enum {
    MOST_CHANGING = 4,
    MOST_KNOWN_RANKS = 1 << 13,
};

/* What NEGOTIATOR_PRE_JOB_RANK or NEGOTIATOR_POST_JOB_RANK reads of one pslot. */
typedef struct {
    const void *fixed; /* stands for all but the following; NULL if it cannot be told */
    const Name *changing[MOST_CHANGING];
    uint32_t changing_count;
} KnobReads;

/* A knob's value, by what it reads. */
typedef struct {
    const void *fixed;
    uint64_t types;
    int64_t values[1 + MOST_CHANGING]; /* the slot's Rank comes first */
    double rank;
} KnownRank;

typedef struct {
    BoundNode *nodes; /* room for one for each child */
    uint32_t node_count;
    uint32_t version;
    bool stale;
    bool rank_known;
    Value rank; /* of the job */
    KnobReads knobs[2];
} BoundedPslot;

typedef struct {
    double preemption_rank; /* NaN until it is needed */
    uint32_t next_in_class;
} BoundedChild;

struct PslotBounds {
    Pslots *pslots;
    PartialEvaluator *partial;
    RoundedRoom largest;
    BoundedPslot *of_pslots;
    BoundedChild *of_children;
    BoundNode *nodes, *trees[2]; /* by OfferKind */
    Bound *steps;                /* scratch */
    GArray *stale;               /* of uint32_t */
    uint64_t insertions;

    ClaimClasses *claims;     /* NULL until priority may preempt */
    uint32_t *first_in_class; /* a child, or NOWHERE */
    Permission *permissions;  /* by class, as the children have them */
    uint64_t claims_version;

    GArray *ranking; /* of uint32_t: the pslots whose Rank reads nothing but `rank_reads` and fixed values */
    JobReads rank_reads;
    uint32_t ranked_for; /* an id of those; NOWHERE at first */

    KnownRank *known;
    size_t known_mask;
};

static void mark_stale(PslotBounds *bounds, uint32_t pslot)
{
    if (!bounds->of_pslots[pslot].stale)
        g_array_append_val(bounds->stale, pslot);
    bounds->of_pslots[pslot].stale = true;
}

static bool is_changing(const PslotBounds *bounds, const Pslot *pslot, const Name *name)
{
    for (uint32_t i = 0; i < pslot->resources->count; i++)
        if (name_equal(pslot->resources->items[i].name, name))
            return true;
    return policy_varies(bounds->pslots->matcher->policy, name);
}

/* NULL unless all that it may read is listed. */
static const References *follow(PslotBounds *bounds, const Pslot *pslot, const Expr *expr, ReferenceMode mode)
{
    References *refs = &bounds->partial->refs;
    references_start(refs, pslot->slot->ad);
    references_add_expr(refs, expr, mode);
    bool listed = !references_are_unbounded(refs) && !(refs->traits & EXPR_READS_RANDOM);
    return listed && pslot->slot->claimant == NULL ? refs : NULL;
}

static KnobReads find_knob_reads(PslotBounds *bounds, const Pslot *pslot, const Expr *knob)
{
    KnobReads reads = {0};
    const References *refs = follow(bounds, pslot, knob, FOLLOW_BOTH_ADS);
    if (refs == NULL)
        return reads;
    g_autofree uintptr_t *key = g_new(uintptr_t, 2 + 2 * refs->lookup_count);
    size_t length = 0;
    key[length++] = (uintptr_t)bounds;
    key[length++] = (uintptr_t)knob;
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++) {
        key[length++] = (uintptr_t)lookup->name;
        if (!is_changing(bounds, pslot, lookup->name)) {
            key[length++] =
                lookup->expr != NULL ? (uintptr_t)partial_canonical(bounds->partial, lookup->expr) : 0;
            continue;
        }
        if (reads.changing_count == MOST_CHANGING || (lookup->expr != NULL && expr_traits(lookup->expr) != 0))
            return reads;
        key[length++] = (uintptr_t)bounds;
        reads.changing[reads.changing_count++] = lookup->name;
    }
    reads.fixed = intern_record(&bounds->partial->store, key, length, 1);
    return reads;
}

static void note_rank_reads(PslotBounds *bounds, uint32_t place)
{
    const Pslot *pslot = &bounds->pslots->items[place];
    BoundedPslot *bounded = &bounds->of_pslots[place];
    if (pslot->rank == NULL || expr_kind(pslot->rank) == EXPR_LITERAL) {
        bounded->rank = value_in_ad(NULL, NULL, pslot->rank);
        bounded->rank_known = true;
        return;
    }
    const References *refs = follow(bounds, pslot, pslot->rank, FOLLOW_PLAIN);
    if (refs == NULL)
        return;
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++)
        if (is_changing(bounds, pslot, lookup->name) || name_equal(lookup->name, NAME("RemoteUser")))
            return;
    for (uint32_t i = 0; i < refs->target_count; i++)
        job_reads_add(&bounds->rank_reads, refs->targets[i].name);
    g_array_append_val(bounds->ranking, place);
}

PslotBounds *pslot_bounds_new(Pslots *pslots, PartialEvaluator *partial, RoundedRoom largest)
{
    const MatchPolicy *policy = pslots->matcher->policy;
    size_t known = (size_t)1 << g_bit_storage(MIN(MOST_KNOWN_RANKS, pslots->child_count * 2) - 1);
    PslotBounds *bounds = g_new(PslotBounds, 1);
    *bounds = (PslotBounds){
        .pslots = pslots,
        .partial = partial,
        .largest = largest,
        .of_pslots = g_new0(BoundedPslot, pslots->count),
        .of_children = g_new(BoundedChild, pslots->child_count),
        .nodes = g_new(BoundNode, pslots->child_count),
        .steps = g_new(Bound, pslots->child_count),
        .stale = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .ranking = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .ranked_for = NOWHERE,
        .known = g_new0(KnownRank, known),
        .known_mask = known - 1,
    };
    for (uint32_t i = 0; i < pslots->child_count; i++) {
        bounds->of_children[i] = (BoundedChild){NAN, NOWHERE};
        pslots->children[i].permission = PERMISSION_REFUSED;
    }
    for (uint32_t i = 0; i < pslots->count; i++) {
        const Pslot *pslot = &pslots->items[i];
        BoundedPslot *bounded = &bounds->of_pslots[i];
        bounded->nodes = &bounds->nodes[pslot->children - pslots->children];
        bounded->knobs[0] = find_knob_reads(bounds, pslot, policy->pre_job_rank);
        bounded->knobs[1] = find_knob_reads(bounds, pslot, policy->post_job_rank);
        note_rank_reads(bounds, i);
        mark_stale(bounds, i);
    }
    return bounds;
}

void pslot_bounds_free(PslotBounds *bounds)
{
    job_reads_clear(&bounds->rank_reads);
    g_array_unref(bounds->stale);
    g_array_unref(bounds->ranking);
    g_free(bounds->of_pslots);
    g_free(bounds->of_children);
    g_free(bounds->nodes);
    g_free(bounds->steps);
    g_free(bounds->first_in_class);
    g_free(bounds->permissions);
    g_free(bounds->known);
    g_free(bounds);
}

void pslot_bounds_note_change(PslotBounds *bounds, uint32_t pslot, uint32_t child)
{
    if (child != NOWHERE && !bounds->pslots->children[child].removed)
        bounds->of_children[child].preemption_rank = NAN;
    mark_stale(bounds, pslot);
}

/* Whether the value is all in its type and its `integer`. */
static bool is_plain(Value value)
{
    return value.type <= VALUE_REAL;
}

static void update_ranks(PslotBounds *bounds, const Job *job)
{
    uint32_t id = job_reads_id(&bounds->rank_reads, bounds->partial, job);
    if (id == bounds->ranked_for)
        return;
    bounds->ranked_for = id;
    Evaluator *evaluator = bounds->pslots->matcher->evaluator;
    for (guint i = 0; i < bounds->ranking->len; i++) {
        uint32_t place = g_array_index(bounds->ranking, uint32_t, i);
        BoundedPslot *bounded = &bounds->of_pslots[place];
        Value rank =
            id != 0 ? pslot_rank(bounds->pslots, &bounds->pslots->items[place], job) : VALUE_OF_ERROR;
        bool known = id != 0 && is_plain(rank) && !evaluator_aborted(evaluator);
        if (known != bounded->rank_known ||
            (known && (rank.type != bounded->rank.type || rank.integer != bounded->rank.integer)))
            mark_stale(bounds, place);
        bounded->rank = rank;
        bounded->rank_known = known;
        evaluator_reset(evaluator);
    }
}

static void list_children_by_class(PslotBounds *bounds)
{
    const Pslots *pslots = bounds->pslots;
    ClaimClasses *claims = bounds->claims = matcher_claim_classes(pslots->matcher);
    bounds->claims_version = UINT64_MAX;
    bounds->first_in_class = g_new(uint32_t, claims->count);
    bounds->permissions = g_new(Permission, claims->count);
    for (uint32_t i = 0; i < claims->count; i++) {
        bounds->first_in_class[i] = NOWHERE;
        bounds->permissions[i] = PERMISSION_REFUSED;
    }
    for (uint32_t i = 0; i < pslots->child_count; i++) {
        uint32_t *first = &bounds->first_in_class[claims->class_of[pslots->children[i].slot->index]];
        bounds->of_children[i].next_in_class = *first;
        *first = i;
    }
}

static void update_permissions(PslotBounds *bounds, const Job *job)
{
    if (bounds->claims == NULL)
        list_children_by_class(bounds);
    const Pslots *pslots = bounds->pslots;
    ClaimClasses *claims = bounds->claims;
    claim_classes_ask(claims, job);
    if (claims->version == bounds->claims_version)
        return;
    bounds->claims_version = claims->version;
    for (uint32_t i = 0; i < claims->count; i++) {
        if (bounds->permissions[i] == claims->permissions[i])
            continue;
        bounds->permissions[i] = claims->permissions[i];
        for (uint32_t at = bounds->first_in_class[i]; at != NOWHERE;
             at = bounds->of_children[at].next_in_class) {
            ChildSlot *child = &pslots->children[at];
            child->permission = claims->permissions[i];
            if (!child->removed)
                mark_stale(bounds, pslots->pslot_of[child->parent->index]);
        }
    }
}

/* Infinite if the job has a say. With `exchange`, a knob that gives no number is tried with MY the job. */
static double rank_for_all_jobs(PslotBounds *bounds, const Expr *knob, Scope scope, bool exchange)
{
    const PartialScope own = {.scope = scope, .side = SIDE_SLOT};
    double rank = -INFINITY;
    Atom atom = partial_evaluate_alone(bounds->partial, knob, &own, false);
    if (atom.type != LANE_UNRESOLVED && !atom_rank(atom, &rank) && exchange) {
        atom = partial_evaluate_alone(bounds->partial, knob, &own, true);
        atom_rank(atom, &rank);
    }
    return atom.type != LANE_UNRESOLVED ? rank : INFINITY;
}

/* False if the knob's value cannot be kept. */
static bool make_key(Evaluator *evaluator, const KnobReads *reads, const Scope *slot, Value rank,
                     KnownRank *key)
{
    *key =
        (KnownRank){.fixed = reads->fixed, .types = rank.type, .values = {is_plain(rank) ? rank.integer : 0}};
    bool plain = reads->fixed != NULL;
    for (uint32_t i = 0; plain && i < reads->changing_count; i++) {
        Value value = amount_free_in(evaluator, slot, reads->changing[i]);
        plain = is_plain(value);
        key->types = key->types << 8 | value.type;
        key->values[1 + i] = plain ? value.integer : 0;
    }
    return plain;
}

/* Of the merged slot in hand. */
static double knob_bound(PslotBounds *bounds, const BoundedPslot *bounded, RankLevel level)
{
    Matcher *matcher = bounds->pslots->matcher;
    const MergedSlot *merged = &bounds->pslots->merged;
    const Expr *knob = rank_knob(matcher->policy, level);
    if (knob == NULL)
        return 0;
    SlotState state = merged_for_ranks(merged);
    if (state.slot->claimant != NULL)
        return INFINITY;
    if (merged->pslot->rank != NULL)
        state.changed[state.changed_count++] = (Override){NAME("Rank"), bounded->rank};
    const Scope scope = {state.slot->ad, state.changed, state.changed_count};
    KnownRank key;
    if (!make_key(matcher->evaluator, &bounded->knobs[level == RANK_POST_JOB], &scope, bounded->rank, &key))
        return rank_for_all_jobs(bounds, knob, scope, true);
    uint64_t hash = (uintptr_t)key.fixed;
    for (size_t i = 0; i < G_N_ELEMENTS(key.values); i++)
        hash = hash_step(hash, (uint64_t)key.values[i]);
    KnownRank *known = &bounds->known[hash & bounds->known_mask];
    if (known->fixed != key.fixed || known->types != key.types ||
        memcmp(known->values, key.values, sizeof key.values) != 0) {
        key.rank = rank_for_all_jobs(bounds, knob, scope, true);
        *known = key;
    }
    return known->rank;
}

static double preemption_bound(PslotBounds *bounds, const ChildSlot *child)
{
    Matcher *matcher = bounds->pslots->matcher;
    const Expr *knob = matcher->policy->preemption_rank;
    double *rank = &bounds->of_children[child - bounds->pslots->children].preemption_rank;
    if (isnan(*rank))
        *rank = knob == NULL
                    ? -INFINITY
                    : rank_for_all_jobs(bounds, knob, matcher_slot_scope(matcher, child->slot), false);
    return *rank;
}

/* The bound for the merged slot in hand, which has just taken in the child. `before` may be NULL. */
static void rank_step(PslotBounds *bounds, const BoundedPslot *bounded, const ChildSlot *child,
                      const Bound *before, Bound *step)
{
    const KnobReads *post = &bounded->knobs[1];
    bool post_is_fixed = before != NULL && post->fixed != NULL && post->changing_count == 0;
    step->ranks[RANK_PRE_JOB] = knob_bound(bounds, bounded, RANK_PRE_JOB);
    step->ranks[RANK_POST_JOB] =
        post_is_fixed ? before->ranks[RANK_POST_JOB] : knob_bound(bounds, bounded, RANK_POST_JOB);
    step->ranks[RANK_KIND] = step->kind;
    step->ranks[RANK_PREEMPTION] = preemption_bound(bounds, child);
}

/* Whether the step adds to a resource of which some job asks more than the last has. */
static bool any_job_needs(const PslotBounds *bounds, const Bound *last, const Bound *step)
{
    bool needs = false;
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++)
        needs |= last->room.of[resource] < MIN(step->room.of[resource], bounds->largest.of[resource]);
    return needs;
}

/* Adds it after the `count` so far, or widens the last to stand for it too. Returns their new number. */
static uint32_t add_step(PslotBounds *bounds, uint32_t count, const Bound *step)
{
    Bound *last = &bounds->steps[MAX(count, 1) - 1];
    int order = count > 0 ? compare_ranks(step->ranks, last->ranks) : 0;
    if (count == 0 || last->kind != step->kind || (order != 0 && any_job_needs(bounds, last, step))) {
        bounds->steps[count] = *step;
        return count + 1;
    }
    if (order < 0)
        *last = *step;
    last->room = step->room;
    return count;
}

/* Follows pslot_offer(). Once it is not sure which children are taken, it counts all that may be. */
static uint32_t list_steps(PslotBounds *bounds, uint32_t place)
{
    Pslots *pslots = bounds->pslots;
    const Pslot *pslot = &pslots->items[place];
    const BoundedPslot *bounded = &bounds->of_pslots[place];
    double rank = bounded->rank_known ? rank_or(bounded->rank, 0) : INFINITY;
    bool sure = bounded->rank_known;
    uint32_t count = 0;
    for (const ChildSlot *child = pslot->children;
         child < pslot->children + pslot->count && rank >= child->current_rank; child++) {
        bool by_rank = rank > child->current_rank || !bounded->rank_known;
        if (child->removed || (!by_rank && child->permission == PERMISSION_REFUSED))
            continue;
        if (count == 0)
            merge_start(pslots, pslot);
        if (pslots->merged.state.removed)
            break;
        merge_child(&pslots->merged, child);
        Bound step = {.ranks = {INFINITY, 0, INFINITY, INFINITY, INFINITY},
                      .pslot = place,
                      .kind = by_rank ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION};
        const Room room = merged_room(&pslots->merged);
        for (Measure resource = 0; resource < MEASURE_COUNT; resource++)
            step.room.of[resource] = round_amount(room.of[resource]);
        sure &= by_rank || child->permission == PERMISSION_GIVEN;
        if (sure)
            rank_step(bounds, bounded, child, count > 0 ? &bounds->steps[count - 1] : NULL, &step);
        count = add_step(bounds, count, &step);
    }
    return count;
}

static bool bounds_are_equal(const Bound *a, const Bound *b)
{
    return a->kind == b->kind && compare_ranks(a->ranks, b->ranks) == 0 && room_covers(&a->room, &b->room) &&
           room_covers(&b->room, &a->room);
}

static void renew(PslotBounds *bounds, uint32_t place)
{
    BoundedPslot *bounded = &bounds->of_pslots[place];
    uint32_t count = list_steps(bounds, place);
    for (uint32_t i = 0; i < MAX(count, bounded->node_count); i++) {
        BoundNode *node = &bounded->nodes[i];
        if (i < count && i < bounded->node_count && bounds_are_equal(&node->bound, &bounds->steps[i]))
            continue;
        if (i < bounded->node_count)
            bound_tree_remove(&bounds->trees[node->bound.kind], node);
        if (i < count) {
            node->bound = bounds->steps[i];
            uint32_t random = (uint32_t)hash_step(hash_step(0, ++bounds->insertions), 0);
            bound_tree_insert(&bounds->trees[node->bound.kind], node, random);
        }
    }
    bounded->node_count = count;
    bounded->stale = false;
    bounded->version++;
}

void pslot_bounds_update(PslotBounds *bounds, const Job *job, bool by_priority)
{
    if (bounds->ranking->len > 0)
        update_ranks(bounds, job);
    if (by_priority)
        update_permissions(bounds, job);
    if (bounds->stale->len == 0)
        return;
    for (guint i = 0; i < bounds->stale->len; i++)
        renew(bounds, g_array_index(bounds->stale, uint32_t, i));
    g_array_set_size(bounds->stale, 0);
}

const BoundNode *pslot_bounds_tree(const PslotBounds *bounds, OfferKind kind)
{
    return bounds->trees[kind];
}

uint32_t pslot_bounds_version(const PslotBounds *bounds, uint32_t pslot)
{
    return bounds->of_pslots[pslot].version;
}
