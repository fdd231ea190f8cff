/* PREEMPTION_REQUIREMENTS is split into its largest parts that read the slot alone. What is left reads only
 * those parts, the claimant's usage and attributes of the job. So slots that agree in the parts and the
 * claimant are a class, and the whole expression is evaluated on one of them. The answer is then kept by the
 * values that it rests on, which recur as usage rises and falls.
 *
 * Often one part is only compared with a value of the job, as in `RemoteUserPrio > SubmitterUserPrio * 1.2`.
 * The classes that agree in all the others are then a series. In the order of that part their answer changes
 * at most once, so a binary search finds it for all. The claimant's usage can order a series too, which is
 * then sorted again when usage has changed. */
#include "negotiator/match/index/claim-classes.h"

#include "classad/invariant.h"
#include "negotiator/pool/hash.h"

enum {
    MOST_KNOWN_PERMISSIONS = 1 << 15,
    /* With many more classes than this, asking each costs more than it saves. */
    CLASSES_PER_SUBMITTER = 16,
    SPARE_CLASSES = 64,
    WORK_PER_EVALUATION = 16,
};

typedef struct {
    const Slot *sample;
    uint32_t parts; /* a number that stands for their values */
    bool was_open;

    /* Unless usage is read and does not order the series. */
    uint32_t series;
    double compared;
    uint32_t next_of_claimant; /* a class, or 0 */
    uint32_t place;            /* in ClaimClasses.in_order */
} ClaimClass;

/* A stretch of ClaimClasses.in_order, and its answers but for the job's own submitter's classes. */
typedef struct {
    uint32_t start, border, end;
    Permission before_border, from_border;
} Series;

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
    uint32_t compared; /* the part that orders a series, or NOWHERE */
    uint32_t usage_reads;
    bool compares_usage; /* the claimant's own, as it is */
    bool has_variables;  /* some slot may read one of the policy's slot_variables */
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
        split->usage_reads++;
        return true;
    }
    if (kind == REFERS_MY || policy_varies(claims->partial.matcher->policy, name))
        return false;
    if (kind == REFERS_UNSCOPED)
        g_ptr_array_add(split->absent, (void *)name);
    job_reads_add(&claims->job_reads, name);
    return true;
}

static bool is_claimant_usage(const Split *split, const Expr *expr)
{
    expr = without_parentheses(expr);
    ReferenceKind kind = reference_kind(expr, split->model);
    return (kind == REFERS_MY || kind == REFERS_UNSCOPED) && figure_bit(expr_name(expr)) == 1 << REMOTE_USAGE;
}

/* For an expression that has just been split, and whose parts start at `first`. */
static void note_comparison(Split *split, const Expr *expr, guint first)
{
    if (expr_kind(expr) != EXPR_BINARY || expr_operator(expr) < OP_LESS ||
        expr_operator(expr) > OP_GREATER_OR_EQUAL)
        return;
    split->compares_usage |=
        is_claimant_usage(split, expr_child(expr, 0)) || is_claimant_usage(split, expr_child(expr, 1));
    if (split->compared != NOWHERE || split->parts->len != first + 1)
        return;
    const Expr *part = g_array_index(split->parts, Part, first).expr;
    if (part == without_parentheses(expr_child(expr, 0)) || part == without_parentheses(expr_child(expr, 1)))
        split->compared = first;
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
    guint first = split->parts->len;
    for (size_t i = 0; splits && i < expr_child_count(expr); i++)
        splits = split_expr(split, expr_child(expr, i),
                            is_clause && kind == EXPR_BINARY && expr_operator(expr) == OP_AND);
    note_comparison(split, expr, first);
    return splits;
}

/* `key` has a word, and then the type and value of each part. */
static void join_series(const Split *split, ClaimClass *claim_class, uintptr_t *key, size_t length)
{
    ClaimClasses *claims = split->claims;
    key[0] = (uintptr_t)claims->series;
    if (split->compared != NOWHERE && !claims->ordered_by_usage) {
        uintptr_t *part = &key[1 + 2 * split->compared];
        double number = (LaneCell){.bits = part[1]}.number;
        if ((part[0] == LANE_INTEGER || part[0] == LANE_REAL) && !isnan(number)) {
            claim_class->compared = number;
            part[1] = 0;
        }
    }
    uint32_t *count = intern_record(&claims->partial.store, key, length, sizeof *count);
    if (*count == 0)
        *count = g_array_set_size(claims->series, claims->series->len + 1)->len;
    claim_class->series = *count - 1;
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
    size_t length = 0;
    key[length++] = (uintptr_t)split->parts;
    PartialScope own = {.side = SIDE_SLOT};
    if (split->parts->len > 0)
        own.scope = slot_scope(matcher, &(SlotState){.slot = slot}, FIGURES_OF_SLOT);
    for (guint i = 0; i < split->parts->len; i++) {
        const Part *part = &g_array_index(split->parts, Part, i);
        Atom atom = partial_evaluate_alone(partial, part->expr, &own, false);
        if (atom.type == LANE_UNRESOLVED ||
            (split->has_variables && is_unsteady(partial, part->expr, slot->ad)))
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
        ClaimClass claim_class = {.sample = slot, .parts = *parts};
        join_series(split, &claim_class, key, length);
        g_array_append_val(claims->classes, claim_class);
    }
    return *number;
}

static bool is_claimed(const Slot *slot)
{
    return slot->candidate && slot->occupant != NULL;
}

static bool reads_any_variable(const Matcher *matcher)
{
    const GPtrArray *variables = matcher->policy->slot_variables;
    for (guint i = 0; variables != NULL && i < variables->len; i++)
        if (pool_reads_variable(matcher->pool, variables->pdata[i]))
            return true;
    return false;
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
    Split split = {claims,
                   ((const Slot *)slots->pdata[first])->ad,
                   parts,
                   absent,
                   .compared = NOWHERE,
                   .has_variables = reads_any_variable(matcher)};
    if (!split_expr(&split, matcher->policy->preemption_requirements, true))
        return false;
    claims->ordered_by_usage = split.compares_usage && split.usage_reads == 1;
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

static ClaimClass *class_at(const ClaimClasses *claims, uint32_t number)
{
    return &g_array_index(claims->classes, ClaimClass, number);
}

static int compare_in_series(const void *left, const void *right, void *claims)
{
    const ClaimClass *a = class_at(claims, *(const uint32_t *)left),
                     *b = class_at(claims, *(const uint32_t *)right);
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->compared > b->compared) - (a->compared < b->compared);
}

static void order_classes(ClaimClasses *claims)
{
    claims->in_order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    claims->first_of_claimant = g_new0(uint32_t, pool_submitters(claims->partial.matcher->pool)->len);
    for (uint32_t number = FIRST_CLAIM_CLASS; number < claims->count; number++) {
        uint32_t *first = &claims->first_of_claimant[class_at(claims, number)->sample->claimant->index];
        class_at(claims, number)->next_of_claimant = *first;
        *first = number;
        g_array_append_val(claims->in_order, number);
    }
    g_array_sort_with_data(claims->in_order, compare_in_series, claims);
    for (uint32_t place = 0; place < claims->in_order->len; place++) {
        ClaimClass *claim_class = class_at(claims, g_array_index(claims->in_order, uint32_t, place));
        Series *series = &g_array_index(claims->series, Series, claim_class->series);
        claim_class->place = place;
        if (series->end == 0)
            *series = (Series){place, place, place, PERMISSION_REFUSED, PERMISSION_REFUSED};
        series->end = place + 1;
    }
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
    claims->series = g_array_new(FALSE, TRUE, sizeof(Series));
    if (!classify_slots(claims)) {
        g_array_set_size(claims->series, 0);
        for (size_t i = 0; i < slot_count; i++)
            claims->class_of[i] = CLAIMS_UNKNOWN;
        g_array_set_size(claims->classes, FIRST_CLAIM_CLASS);
        claims->any_unknown = true;
    }
    claims->count = claims->classes->len;
    claims->permissions = g_new0(Permission, claims->count);
    for (uint32_t number = CLAIMS_SAFE; number < claims->count; number++)
        claims->permissions[number] = PERMISSION_REFUSED;
    claims->ever_open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    claims->changed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    claims->is_changed = g_new0(bool, claims->count);
    order_classes(claims);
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
    g_array_unref(claims->series);
    g_array_unref(claims->in_order);
    g_array_unref(claims->changed);
    g_array_unref(claims->ever_open);
    g_free(claims->is_changed);
    g_free(claims->first_of_claimant);
    g_free(claims->class_of);
    g_free(claims->permissions);
    g_free(claims->known);
    g_free(claims);
}

/* Whoever the claimant is. */
static Permission find_permission(ClaimClasses *claims, const ClaimClass *claim_class, const Job *job)
{
    Matcher *matcher = claims->partial.matcher;
    const Submitter *claimant = claim_class->sample->claimant;
    claims->work++;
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
    claims->work += WORK_PER_EVALUATION;
    const Scope my = slot_scope(matcher, &(SlotState){.slot = claim_class->sample}, FIGURES_OF_SLOT);
    const Scope target = job_scope(matcher, job, claims->job_reads.figures);
    bool given =
        value_is_true(evaluate(matcher->evaluator, matcher->policy->preemption_requirements, &my, &target));
    evaluator_reset(matcher->evaluator);
    key.permission = given ? PERMISSION_GIVEN : PERMISSION_REFUSED;
    *known = key;
    return key.permission;
}

/* Nobody preempts their own jobs by priority. */
static bool is_own(const ClaimClasses *claims, uint32_t number)
{
    return class_at(claims, number)->sample->claimant == claims->asked.submitter;
}

static void set_permission(ClaimClasses *claims, uint32_t number, Permission permission)
{
    if (permission == claims->permissions[number])
        return;
    claims->open_count -= claims->permissions[number] != PERMISSION_REFUSED;
    claims->open_count += permission != PERMISSION_REFUSED;
    claims->permissions[number] = permission;
    claims->version++;
    if (!class_at(claims, number)->was_open)
        g_array_append_val(claims->ever_open, number);
    class_at(claims, number)->was_open = true;
    if (!claims->is_changed[number])
        g_array_append_val(claims->changed, number);
    claims->is_changed[number] = true;
}

static Permission permission_in_series(const Series *series, uint32_t place)
{
    return place < series->border ? series->before_border : series->from_border;
}

static void follow_series(ClaimClasses *claims, uint32_t number)
{
    const ClaimClass *claim_class = class_at(claims, number);
    const Series *series = &g_array_index(claims->series, Series, claim_class->series);
    set_permission(claims, number,
                   is_own(claims, number) ? PERMISSION_REFUSED
                                          : permission_in_series(series, claim_class->place));
}

static Permission permission_at(ClaimClasses *claims, uint32_t place, const Job *job)
{
    return find_permission(claims, class_at(claims, g_array_index(claims->in_order, uint32_t, place)), job);
}

static void ask_series(ClaimClasses *claims, Series *series, const Job *job)
{
    const Series old = *series;
    series->before_border = permission_at(claims, series->start, job);
    series->from_border = permission_at(claims, series->end - 1, job);
    series->border = series->end - 1;
    for (uint32_t low = series->start;
         series->before_border != series->from_border && low + 1 < series->border;) {
        uint32_t middle = (low + series->border) / 2;
        if (permission_at(claims, middle, job) == series->from_border)
            series->border = middle;
        else
            low = middle;
    }
    /* Between these, all change or none does. */
    const uint32_t ends[] = {series->start, MIN(old.border, series->border), MAX(old.border, series->border),
                             series->end};
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(ends); i++)
        if (permission_in_series(&old, ends[i]) != permission_in_series(series, ends[i]))
            for (uint32_t place = ends[i]; place < ends[i + 1]; place++)
                follow_series(claims, g_array_index(claims->in_order, uint32_t, place));
}

/* Accepts NULL. */
static void review_own_classes(ClaimClasses *claims, const Submitter *claimant)
{
    for (uint32_t number = claimant != NULL ? claims->first_of_claimant[claimant->index] : 0; number != 0;
         number = class_at(claims, number)->next_of_claimant)
        follow_series(claims, number);
}

/* Few claimants' usage changes at a time, so it is an insertion sort. Each place keeps its series' answer,
 * and a class that moves gets that of its new place. */
static void order_by_usage(ClaimClasses *claims)
{
    Matcher *matcher = claims->partial.matcher;
    uint32_t *in_order = (uint32_t *)(void *)claims->in_order->data;
    claims->work += claims->count;
    for (uint32_t end = 0; end < claims->in_order->len; end++) {
        uint32_t number = in_order[end], place = end;
        SubmitterFigures figures = {0};
        matcher->figures_of(class_at(claims, number)->sample->claimant, &figures, matcher->figures_data);
        class_at(claims, number)->compared = figures.usage;
        for (; place > 0 && compare_in_series(&in_order[place - 1], &number, claims) > 0; place--)
            in_order[place] = in_order[place - 1];
        in_order[place] = number;
    }
    for (uint32_t place = 0; place < claims->in_order->len; place++) {
        if (class_at(claims, in_order[place])->place == place)
            continue;
        class_at(claims, in_order[place])->place = place;
        follow_series(claims, in_order[place]);
    }
}

#ifdef CHECK_INVARIANTS
static bool permissions_are_current(ClaimClasses *claims, const Job *job)
{
    size_t work = claims->work;
    for (uint32_t i = FIRST_CLAIM_CLASS; i < claims->count; i++)
        g_assert(
            claims->permissions[i] ==
            (is_own(claims, i) ? PERMISSION_REFUSED : find_permission(claims, class_at(claims, i), job)));
    claims->work = work;
    return true;
}
#endif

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
    const Submitter *last = claims->asked.submitter;
    claims->asked.submitter = job->submitter;
    claims->asked.job_reads = job_reads_id(&claims->job_reads, &claims->partial, job);
    if (claims->ordered_by_usage && (last == NULL || claims->asked.figure_changes != usage_changes(claims)))
        order_by_usage(claims);
    claims->asked.figure_changes = usage_changes(claims);
    if (claims->usage_figures != 0 && !claims->ordered_by_usage) {
        for (uint32_t i = FIRST_CLAIM_CLASS; i < claims->count; i++)
            set_permission(claims, i,
                           is_own(claims, i) ? PERMISSION_REFUSED
                                             : find_permission(claims, class_at(claims, i), job));
    } else {
        for (guint i = 0; i < claims->series->len; i++)
            ask_series(claims, &g_array_index(claims->series, Series, i), job);
        review_own_classes(claims, last);
        review_own_classes(claims, job->submitter);
        INVARIANT(permissions_are_current(claims, job));
    }
    claims->any_open = claims->any_unknown || claims->open_count > 0;
}

uint32_t claim_classes_take_changed(ClaimClasses *claims)
{
    if (claims->changed->len == 0)
        return NOWHERE;
    uint32_t number = g_array_index(claims->changed, uint32_t, claims->changed->len - 1);
    g_array_set_size(claims->changed, claims->changed->len - 1);
    claims->is_changed[number] = false;
    return number;
}
