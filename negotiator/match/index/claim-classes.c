/* PREEMPTION_REQUIREMENTS is split into its largest parts that read the slot alone. What is left reads only
 * those parts, the claimant's usage and attributes of the job. So slots that agree in the parts and the
 * claimant are a class, and the whole expression is evaluated on one of them. The answer is then kept by the
 * values that it rests on, which recur as usage rises and falls. */
#include "negotiator/match/index/claim-classes.h"

#include "negotiator/pool/hash.h"

enum {
    MOST_KNOWN_PERMISSIONS = 1 << 15,
    /* With many more classes than this, asking each costs more than it saves. */
    CLASSES_PER_SUBMITTER = 16,
    SPARE_CLASSES = 64,
};

typedef struct {
    const Slot *sample;
    uint32_t parts; /* a number that stands for their values */
} ClaimClass;

typedef struct KnownPermission {
    uint32_t parts, job_reads;
    double usage, group_usage;
    Permission permission;
} KnownPermission;

typedef struct {
    const Expr *expr;
    bool is_clause; /* the whole is true only if this is */
} Part;

typedef struct {
    ClaimClasses *claims;
    const Ad *model;   /* the slot by which it is split */
    GArray *parts;     /* of Part */
    GPtrArray *absent; /* of const Name: the split holds for the slots that lack these */
    uint32_t distinct_parts;
} Split;

/* Whether it may read something that a match changes, or that differs from one evaluation to the next. */
static bool is_unsteady(PartialEvaluator *partial, const Expr *expr, const Ad *ad)
{
    References *refs = &partial->refs;
    references_start(refs, ad);
    references_add_expr(refs, expr, FOLLOW_PLAIN);
    bool unsteady = references_are_unbounded(refs) || (refs->traits & EXPR_READS_RANDOM);
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++)
        unsteady |= (figure_bit(lookup->name) & FIGURES_OF_SLOT_USAGE) ||
                    policy_varies(partial->matcher->policy, lookup->name);
    return unsteady;
}

static bool reads_slot_alone(const Split *split, const Expr *expr)
{
    PartialEvaluator *partial = &split->claims->partial;
    if (is_unsteady(partial, expr, split->model))
        return false;
    for (uint32_t i = 0; i < partial->refs.target_count; i++) {
        const Name *name = partial->refs.targets[i].name;
        if (!name->is_clock && !(figure_bit(name) & FIGURES_OF_SLOT) &&
            partial_side_has(partial, SIDE_JOB, name))
            return false;
    }
    return true;
}

static bool split_reference(Split *split, const Expr *expr, ReferenceKind kind)
{
    ClaimClasses *claims = split->claims;
    const Name *name = expr_name(expr);
    if (expr_kind(expr) == EXPR_SELECT)
        g_ptr_array_add(split->absent, (void *)expr_name(expr_child(expr, 0)));
    if (kind != REFERS_TARGET && (figure_bit(name) & FIGURES_OF_SLOT_USAGE)) {
        claims->usage_figures |= figure_bit(name);
        return true;
    }
    if (kind == REFERS_MY || policy_varies(claims->partial.matcher->policy, name))
        return false;
    if (kind == REFERS_UNSCOPED)
        g_ptr_array_add(split->absent, (void *)name);
    job_reads_add(&claims->job_reads, name);
    return true;
}

/* False if it cannot be split. */
static bool split_expr(Split *split, const Expr *expr, bool is_clause)
{
    expr = without_parentheses(expr);
    if (expr_traits(expr) == 0)
        return true;
    if (reads_slot_alone(split, expr)) {
        g_array_append_vals(split->parts, &(Part){expr, is_clause}, 1);
        return true;
    }
    ReferenceKind reference = reference_kind(expr, split->model);
    if (reference != REFERS_ELSEWHERE)
        return split_reference(split, expr, reference);
    ExprKind kind = expr_kind(expr);
    bool splits = kind == EXPR_UNARY || kind == EXPR_BINARY || is_conditional(expr) ||
                  (kind == EXPR_CALL && (expr_call_is_strict(expr) || is_call_of_is_undefined(expr)));
    for (size_t i = 0; splits && i < expr_child_count(expr); i++)
        splits = split_expr(split, expr_child(expr, i),
                            is_clause && kind == EXPR_BINARY && expr_operator(expr) == OP_AND);
    return splits;
}

/* `key` has room for a word, and two for each part. */
static uint32_t classify(Split *split, const Slot *slot, uintptr_t *key)
{
    ClaimClasses *claims = split->claims;
    PartialEvaluator *partial = &claims->partial;
    Matcher *matcher = partial->matcher;
    /* A cut changes what the parts read. */
    if (slot->partitionable || (matcher->set_aside != NULL && set_aside_has_slot(matcher->set_aside, slot)))
        return CLAIMS_UNKNOWN;
    for (guint i = 0; i < split->absent->len; i++)
        if (ad_lookup(slot->ad, split->absent->pdata[i]) != NULL)
            return CLAIMS_UNKNOWN;
    bool has_variables = matcher->policy->slot_variables != NULL && matcher->policy->slot_variables->len > 0;
    size_t length = 0;
    key[length++] = (uintptr_t)split->parts;
    PartialScope own = {.side = SIDE_SLOT};
    if (split->parts->len > 0)
        own.scope = slot_scope(matcher, &(SlotState){.slot = slot}, FIGURES_OF_SLOT);
    for (guint i = 0; i < split->parts->len; i++) {
        const Part *part = &g_array_index(split->parts, Part, i);
        Atom atom = partial_evaluate_alone(partial, part->expr, &own, false);
        if (atom.type == LANE_UNRESOLVED || (has_variables && is_unsteady(partial, part->expr, slot->ad)))
            return CLAIMS_UNKNOWN;
        if (part->is_clause && atom.type == LANE_BOOLEAN && atom.cell.number == 0)
            return CLAIMS_SAFE;
        key[length++] = atom.type;
        key[length++] = atom.cell.bits;
    }
    uint32_t *parts = intern_record(&partial->store, key, length, sizeof *parts);
    if (*parts == 0)
        *parts = ++split->distinct_parts;
    const uintptr_t class_key[] = {(uintptr_t)parts, (uintptr_t)slot->claimant};
    uint32_t *number = intern_record(&partial->store, class_key, G_N_ELEMENTS(class_key), sizeof *number);
    if (*number == 0) {
        *number = claims->classes->len;
        g_array_append_vals(claims->classes, &(ClaimClass){slot, *parts}, 1);
    }
    return *number;
}

static bool is_claimed(const Slot *slot)
{
    return slot->candidate && slot->occupant != NULL;
}

/* False if classes are of no use. */
static bool classify_slots(ClaimClasses *claims)
{
    Matcher *matcher = claims->partial.matcher;
    const GPtrArray *slots = pool_slots(matcher->pool);
    guint first = 0;
    while (first < slots->len && !is_claimed(slots->pdata[first]))
        first++;
    if (first == slots->len || matcher->policy->preemption_requirements == NULL)
        return false;
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_autoptr(GPtrArray) absent = g_ptr_array_new();
    Split split = {claims, ((const Slot *)slots->pdata[first])->ad, parts, absent, 0};
    if (!split_expr(&split, matcher->policy->preemption_requirements, true))
        return false;
    g_autofree uintptr_t *key = g_new(uintptr_t, 1 + 2 * parts->len);
    size_t most = SPARE_CLASSES + (size_t)CLASSES_PER_SUBMITTER * pool_submitters(matcher->pool)->len;
    for (guint i = first; i < slots->len && claims->classes->len <= most; i++) {
        if (is_claimed(slots->pdata[i])) {
            claims->class_of[i] = classify(&split, slots->pdata[i], key);
            claims->any_unknown |= claims->class_of[i] == CLAIMS_UNKNOWN;
        }
    }
    return claims->classes->len <= most;
}

ClaimClasses *matcher_claim_classes(Matcher *matcher)
{
    if (matcher->claims != NULL)
        return matcher->claims;
    size_t slot_count = pool_slots(matcher->pool)->len;
    ClaimClasses *claims = matcher->claims = g_new0(ClaimClasses, 1);
    partial_init(&claims->partial, matcher);
    claims->class_of = g_new0(uint32_t, slot_count);
    claims->classes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ClaimClass)), FIRST_CLAIM_CLASS);
    if (!classify_slots(claims)) {
        for (size_t i = 0; i < slot_count; i++)
            claims->class_of[i] = CLAIMS_UNKNOWN;
        g_array_set_size(claims->classes, FIRST_CLAIM_CLASS);
        claims->any_unknown = true;
    }
    claims->count = claims->classes->len;
    claims->permissions = g_new0(Permission, claims->count);
    claims->permissions[CLAIMS_SAFE] = PERMISSION_REFUSED;
    size_t wanted = MIN(MOST_KNOWN_PERMISSIONS, (size_t)claims->count * claims->count * 4);
    claims->known_mask = ((size_t)1 << g_bit_storage(wanted - 1)) - 1;
    claims->known = g_new0(KnownPermission, claims->known_mask + 1);
    return claims;
}

void claim_classes_free(ClaimClasses *claims)
{
    partial_clear(&claims->partial);
    job_reads_clear(&claims->job_reads);
    g_array_unref(claims->classes);
    g_free(claims->class_of);
    g_free(claims->permissions);
    g_free(claims->known);
    g_free(claims);
}

static Permission find_permission(ClaimClasses *claims, const ClaimClass *claim_class, const Job *job)
{
    Matcher *matcher = claims->partial.matcher;
    const Submitter *claimant = claim_class->sample->claimant;
    if (claimant == job->submitter)
        return PERMISSION_REFUSED;
    if (claims->asked.job_reads == 0)
        return PERMISSION_UNKNOWN;
    KnownPermission key = {.parts = claim_class->parts, .job_reads = claims->asked.job_reads};
    /* One job's answers are neighbours. */
    size_t place = (size_t)key.job_reads * claims->count + key.parts;
    if (claims->usage_figures != 0) {
        SubmitterFigures figures = {0};
        matcher->figures_of(claimant, &figures, matcher->figures_data);
        key.usage = claims->usage_figures & 1 << REMOTE_USAGE ? figures.usage : 0;
        /* NaN would equal nothing, so "no group" is a usage that none has. */
        if (claims->usage_figures & 1 << REMOTE_GROUP_USAGE)
            key.group_usage = figures.group != NULL ? figures.group_usage : -INFINITY;
        const LaneCell cells[] = {{.number = key.usage}, {.number = key.group_usage}};
        place += hash_step(hash_step(0, cells[0].bits >> 32), cells[1].bits >> 32);
    }
    KnownPermission *known = &claims->known[place & claims->known_mask];
    if (known->parts == key.parts && known->job_reads == key.job_reads && known->usage == key.usage &&
        known->group_usage == key.group_usage)
        return known->permission;
    const Scope my = slot_scope(matcher, &(SlotState){.slot = claim_class->sample}, FIGURES_OF_SLOT);
    const Scope target = job_scope(matcher, job, claims->job_reads.figures);
    bool given =
        value_is_true(evaluate(matcher->evaluator, matcher->policy->preemption_requirements, &my, &target));
    evaluator_reset(matcher->evaluator);
    key.permission = given ? PERMISSION_GIVEN : PERMISSION_REFUSED;
    *known = key;
    return key.permission;
}

static uint64_t usage_changes(const ClaimClasses *claims)
{
    return claims->usage_figures != 0 ? claims->partial.matcher->figure_changes : 0;
}

bool claim_classes_go_by_submitter(const ClaimClasses *claims)
{
    return !claims->job_reads.reads_ad;
}

bool claim_classes_are_current(ClaimClasses *claims, const Job *job)
{
    return claims->asked.submitter == job->submitter &&
           claims->asked.figure_changes == usage_changes(claims) &&
           claims->asked.job_reads == job_reads_id(&claims->job_reads, &claims->partial, job);
}

void claim_classes_ask(ClaimClasses *claims, const Job *job)
{
    if (claim_classes_are_current(claims, job))
        return;
    claims->asked.submitter = job->submitter;
    claims->asked.job_reads = job_reads_id(&claims->job_reads, &claims->partial, job);
    claims->asked.figure_changes = usage_changes(claims);
    claims->any_open = claims->any_unknown;
    for (uint32_t i = FIRST_CLAIM_CLASS; i < claims->count; i++) {
        Permission permission = find_permission(claims, &g_array_index(claims->classes, ClaimClass, i), job);
        claims->version += permission != claims->permissions[i];
        claims->permissions[i] = permission;
        claims->any_open |= permission != PERMISSION_REFUSED;
    }
}
