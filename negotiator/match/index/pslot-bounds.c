/* A pslot takes in the children that the job may preempt, in a fixed order, so it can only offer itself with
 * the first of those, with the first two, and so on. Each of these steps is a slot like any other, and has a
 * lane in a merged section of the index. The lane is a bound: the job may fit an earlier step, and a rank
 * that no program can tell is infinite. From the first child that may or may not be taken, one lane stands
 * for all the steps that are left, with the room of the last and no known rank.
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
    bool remote_user; /* it may read that */
    double last;      /* its bound for the step last inserted */
} KnobReads;

/* A knob's value, by what it reads. */
typedef struct {
    const void *fixed;
    uint64_t types;
    int64_t values[1 + MOST_CHANGING]; /* the slot's Rank comes first */
    double rank;
} KnownRank;

typedef struct {
    MergeStep step;
    const ChildSlot *last; /* to be taken in */
} ListedStep;

enum {
    /* A pslot has a step for each child, one for none, and one of each kind for those that are not sure. */
    EXTRA_STEPS = 3
};

typedef struct {
    ListedStep *steps; /* the first takes in no child, and has no lane */
    uint32_t step_count, sure_count;
    uint32_t version;
    bool stale;
    bool changed;  /* and not only in its children's permissions */
    bool is_plain; /* its merged states are what its class's programs were folded for */
    bool by_programs, has_steady_requirements;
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
    MatchIndex *index;
    PartialEvaluator *partial; /* the index's */
    BoundedPslot *of_pslots;
    BoundedChild *of_children;
    GArray *stale; /* of uint32_t */

    ClaimClasses *claims;     /* NULL until priority may preempt */
    uint32_t *first_in_class; /* a child, or NOWHERE */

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
    bounds->of_pslots[pslot].version++;
}

static void mark_changed(PslotBounds *bounds, uint32_t pslot)
{
    bounds->of_pslots[pslot].changed = true;
    mark_stale(bounds, pslot);
}

static bool is_resource(const Pslot *pslot, const Name *name)
{
    for (uint32_t i = 0; i < pslot->resources->count; i++)
        if (name_equal(pslot->resources->items[i].name, name))
            return true;
    return false;
}

static bool is_changing(const PslotBounds *bounds, const Pslot *pslot, const Name *name)
{
    return is_resource(pslot, name) || policy_varies(bounds->pslots->matcher->policy, name);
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

static bool is_plain_pslot(const Pslot *pslot)
{
    const Slot *slot = pslot->slot;
    if (slot->slot_class == NULL || slot->claimant != NULL)
        return false;
    for (uint32_t i = 0; i < pslot->resources->count; i++) {
        const Expr *own = ad_lookup(slot->ad, pslot->resources->items[i].name);
        for (uint32_t at = 0; (own == NULL || expr_kind(own) != EXPR_LITERAL) && at < pslot->count; at++)
            if (pslot->children[at].amounts[i] > 0)
                return false;
    }
    return true;
}

/* Those of the slot's expressions that a job may read are among its class's. */
static void follow_what_jobs_read(References *refs, const SlotClass *slot_class)
{
    const Signature *signature = slot_class->signature;
    for (uint32_t i = 0; slot_class->read_by_jobs && i < signature->lookup_count; i++)
        references_add_expr(refs, signature->lookups[i].expr, FOLLOW_BOTH_ADS);
}

static bool has_steady_requirements(PslotBounds *bounds, const Pslot *pslot)
{
    References *refs = &bounds->partial->refs;
    references_start(refs, pslot->slot->ad);
    references_add_attribute(refs, NAME("Requirements"), FOLLOW_BOTH_ADS);
    follow_what_jobs_read(refs, pslot->slot->slot_class);
    bool steady = !references_are_unbounded(refs);
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        steady &= !is_resource(pslot, refs->lookups[i].name);
    return steady;
}

/* The ranks see a RemoteUser that the columns lack (see merged_for_ranks()). This is whether the knob, or
 * with NULL what a job's Rank reads of the slot's expressions, may notice. */
static bool may_read_remote_user(PslotBounds *bounds, const Pslot *pslot, const Expr *knob)
{
    References *refs = &bounds->partial->refs;
    references_start(refs, pslot->slot->ad);
    if (knob != NULL)
        references_add_expr(refs, knob, FOLLOW_BOTH_ADS);
    else
        follow_what_jobs_read(refs, pslot->slot->slot_class);
    bool reads = references_are_unbounded(refs);
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        reads |= name_equal(refs->lookups[i].name, NAME("RemoteUser"));
    return reads;
}

static void examine_pslot(PslotBounds *bounds, const Pslot *pslot, BoundedPslot *bounded)
{
    bounded->is_plain = is_plain_pslot(pslot);
    if (!bounded->is_plain)
        return;
    bounded->has_steady_requirements = has_steady_requirements(bounds, pslot);
    bounded->by_programs = !may_read_remote_user(bounds, pslot, NULL);
    for (RankKnob knob = 0; knob < KNOB_PREEMPTION; knob++) {
        const Expr *expr = rank_knob(bounds->pslots->matcher->policy, knob_level(knob));
        bounded->knobs[knob] = find_knob_reads(bounds, pslot, expr);
        bounded->knobs[knob].remote_user = expr != NULL && may_read_remote_user(bounds, pslot, expr);
    }
}

PslotBounds *pslot_bounds_new(Pslots *pslots, MatchIndex *index)
{
    size_t known = (size_t)1 << g_bit_storage(MIN(MOST_KNOWN_RANKS, pslots->child_count * 2) - 1);
    PslotBounds *bounds = g_new(PslotBounds, 1);
    *bounds = (PslotBounds){
        .pslots = pslots,
        .index = index,
        .partial = &index->partial,
        .of_pslots = g_new0(BoundedPslot, pslots->count),
        .of_children = g_new(BoundedChild, pslots->child_count),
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
        bounded->steps =
            intern_allocate(&index->partial.store, (pslot->count + EXTRA_STEPS) * sizeof(ListedStep));
        examine_pslot(bounds, pslot, bounded);
        note_rank_reads(bounds, i);
        mark_changed(bounds, i);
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
    g_free(bounds->first_in_class);
    g_free(bounds->known);
    g_free(bounds);
}

void pslot_bounds_note_change(PslotBounds *bounds, uint32_t pslot, uint32_t child)
{
    if (child != NOWHERE && !bounds->pslots->children[child].removed)
        bounds->of_children[child].preemption_rank = NAN;
    mark_changed(bounds, pslot);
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
            mark_changed(bounds, place);
        bounded->rank = rank;
        bounded->rank_known = known;
        evaluator_reset(evaluator);
    }
}

static void follow_permission(PslotBounds *bounds, uint32_t number)
{
    const Pslots *pslots = bounds->pslots;
    Permission permission = bounds->claims->permissions[number];
    for (uint32_t at = bounds->first_in_class[number]; at != NOWHERE;
         at = bounds->of_children[at].next_in_class) {
        ChildSlot *child = &pslots->children[at];
        if (child->permission != permission && !child->removed)
            mark_stale(bounds, pslots->pslot_of[child->parent->index]);
        child->permission = permission;
    }
}

static void list_children_by_class(PslotBounds *bounds)
{
    const Pslots *pslots = bounds->pslots;
    const ClaimClasses *claims = bounds->claims;
    bounds->first_in_class = g_new(uint32_t, claims->count);
    for (uint32_t i = 0; i < claims->count; i++)
        bounds->first_in_class[i] = NOWHERE;
    for (uint32_t i = 0; i < pslots->child_count; i++) {
        uint32_t *first = &bounds->first_in_class[claims->class_of[pslots->children[i].slot->index]];
        bounds->of_children[i].next_in_class = *first;
        *first = i;
    }
    for (uint32_t i = 0; i < claims->count; i++)
        follow_permission(bounds, i);
}

static void update_permissions(PslotBounds *bounds, const Job *job)
{
    bounds->claims = matcher_claim_classes(bounds->pslots->matcher);
    claim_classes_ask(bounds->claims, job);
    if (bounds->first_in_class == NULL)
        list_children_by_class(bounds);
    for (uint32_t number; (number = claim_classes_take_changed(bounds->claims)) != NOWHERE;)
        follow_permission(bounds, number);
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

/* Makes it the merged slot in hand, with no lane. */
static MergeStep *set_step(PslotBounds *bounds, ListedStep *listed, const ChildSlot *last)
{
    const MergedSlot *merged = &bounds->pslots->merged;
    const GPtrArray *variables = bounds->pslots->matcher->policy->slot_variables;
    size_t room = merged->pslot->resources->count + (variables != NULL ? variables->len : 0);
    g_assert(merged->state.changed_count <= room);
    MergeStep *step = &listed->step;
    section_remove(&step->ref);
    Override *overrides =
        step->state.changed ?: intern_allocate(&bounds->partial->store, room * sizeof(Override));
    *step = (MergeStep){.state = merged->state};
    step->state.changed =
        memcpy(overrides, merged->state.changed, step->state.changed_count * sizeof(Override));
    listed->last = last;
    return step;
}

/* A plan tests only the resources that it takes some of. */
static bool lacks_none(Matcher *matcher, const Pslot *pslot, const SlotState *state)
{
    for (uint32_t i = 0; i < pslot->resources->count; i++)
        if (!(amount_left(matcher, state, pslot->resources->items[i].name) >= 0))
            return false;
    return true;
}

/* For the merged slot in hand, which has just taken in the child. */
static void insert_sure_step(PslotBounds *bounds, BoundedPslot *bounded, const ChildSlot *child,
                             OfferKind kind, bool tells_before)
{
    uint32_t victims = bounded->sure_count;
    MergeStep *step = set_step(bounds, &bounded->steps[victims], child);
    step->victims = victims;
    step->before = tells_before ? &bounded->steps[victims - 1].step.state : NULL;
    double ranks[KNOB_COUNT] = {[KNOB_PREEMPTION] = preemption_bound(bounds, child)};
    bool by_programs = bounded->by_programs;
    for (RankKnob knob = 0; knob < KNOB_PREEMPTION; knob++) {
        KnobReads *reads = &bounded->knobs[knob];
        if (victims == 1 || reads->fixed == NULL || reads->changing_count > 0)
            reads->last = knob_bound(bounds, bounded, knob_level(knob));
        ranks[knob] = reads->last;
        by_programs &= ranks[knob] != INFINITY || !reads->remote_user;
    }
    index_insert_step(bounds->index, step, kind, ranks, by_programs);
}

/* Follows pslot_offer(), and leaves alone the steps that take in the same children as before. Returns a bit
 * for each kind of offer that the pslot may make past the steps that are sure. */
static unsigned list_sure_steps(PslotBounds *bounds, const Pslot *pslot, BoundedPslot *bounded)
{
    Pslots *pslots = bounds->pslots;
    uint32_t standing = bounded->changed ? 0 : bounded->sure_count;
    bounded->sure_count = 0;
    merge_start(pslots, pslot);
    if (pslots->merged.state.removed)
        return 0;
    if (bounded->changed)
        set_step(bounds, bounded->steps, NULL);
    bool tells_before =
        bounded->has_steady_requirements && lacks_none(pslots->matcher, pslot, &pslots->merged.state);
    double rank = bounded->rank_known ? rank_or(bounded->rank, 0) : INFINITY;
    unsigned unsure = 0;
    for (const ChildSlot *child = pslot->children;
         child < pslot->children + pslot->count && rank >= child->current_rank; child++) {
        OfferKind kind = rank > child->current_rank ? OFFER_RANK_PREEMPTION : OFFER_PRIORITY_PREEMPTION;
        Permission permission = kind == OFFER_RANK_PREEMPTION ? PERMISSION_GIVEN : child->permission;
        if (child->removed || (bounded->rank_known && permission == PERMISSION_REFUSED))
            continue;
        merge_child(&pslots->merged, child);
        if (!bounded->rank_known) {
            unsure = 1U << OFFER_RANK_PREEMPTION | 1U << OFFER_PRIORITY_PREEMPTION;
        } else if (unsure != 0 || !bounded->is_plain || permission == PERMISSION_UNKNOWN) {
            unsure |= 1U << kind;
        } else if (++bounded->sure_count > standing || bounded->steps[bounded->sure_count].last != child) {
            standing = 0;
            insert_sure_step(bounds, bounded, child, kind, tells_before);
        }
    }
    return unsure;
}

static void renew(PslotBounds *bounds, uint32_t place)
{
    static const double unknown[KNOB_COUNT] = {INFINITY, INFINITY, INFINITY};
    BoundedPslot *bounded = &bounds->of_pslots[place];
    unsigned unsure = list_sure_steps(bounds, &bounds->pslots->items[place], bounded);
    uint32_t count = bounded->sure_count;
    for (OfferKind kind = 0; kind < OFFER_FREE; kind++)
        if (unsure >> kind & 1)
            index_insert_step(bounds->index, set_step(bounds, &bounded->steps[++count], NULL), kind, unknown,
                              false);
    for (uint32_t i = count; i < bounded->step_count; i++)
        section_remove(&bounded->steps[i + 1].step.ref);
    bounded->step_count = count;
    bounded->stale = bounded->changed = false;
}

void pslot_bounds_ask(PslotBounds *bounds, const Job *job, bool by_priority)
{
    if (bounds->ranking->len > 0)
        update_ranks(bounds, job);
    if (by_priority)
        update_permissions(bounds, job);
}

void pslot_bounds_renew_lanes(PslotBounds *bounds)
{
    if (bounds->stale->len == 0)
        return;
    for (guint i = 0; i < bounds->stale->len; i++)
        renew(bounds, g_array_index(bounds->stale, uint32_t, i));
    g_array_set_size(bounds->stale, 0);
    INVARIANT(sections_are_sound(bounds->index));
}

const MergeStep *pslot_bounds_step(const PslotBounds *bounds, uint32_t pslot, uint32_t victims)
{
    const BoundedPslot *bounded = &bounds->of_pslots[pslot];
    return !bounded->stale && victims <= bounded->sure_count ? &bounded->steps[victims].step : NULL;
}

uint32_t pslot_bounds_version(const PslotBounds *bounds, uint32_t pslot)
{
    return bounds->of_pslots[pslot].version;
}
