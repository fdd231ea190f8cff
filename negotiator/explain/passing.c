/* Whether an expression can change follows from what it refers to, never from a value. So the answers are
 * kept: for each name, whether it is passing on the other side, which costs a pass over those ads; and for
 * each condition, its waived form for the last few ads that differ in more than their literals. Most ads then
 * cost a few lookups. */
#include "negotiator/explain/passing.h"

#include "negotiator/pool/clauses.h"
#include "negotiator/pool/measured.h"
#include "negotiator/pool/submitter-figures.h"

#include <string.h>

/* References may be circular, or multiply. Past this many, what is left is waived whole. */
enum {
    MAX_OPENED = 64,
    MAX_KNOWN_WAIVERS = 16,
};

/* The result of waiving one condition. It holds for any ad that differs from this one only in its literals.
 */
typedef struct {
    const Ad *ad;
    const Ad *latest;   /* that it held for; the next is likely to have the very same expressions */
    const Expr *waived; /* may be NULL */
    Lookup *lookups;
    uint32_t lookup_count;
} KnownWaiver;

struct Passing {
    PassingPlace place;
    GHashTable *known; /* by condition: a GPtrArray of KnownWaiver */
    const Ad *const *others;
    size_t other_count;
    GHashTable *of_others; /* by Name: whether it is passing in any of them */
    GHashTable *by_name;   /* by Name: whether a startd measures it */
    References refs, other_refs;
};

static GHashTable *name_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)name_unref, NULL);
}

Passing *passing_new(PassingPlace place, const Ad *const *others, size_t count)
{
    Passing *passing = g_new(Passing, 1);
    *passing = (Passing){.place = place,
                         .others = others,
                         .other_count = count,
                         .of_others = name_table_new(),
                         .by_name = name_table_new()};
    passing->known = g_hash_table_new_full(expr_table_hash, expr_table_equal, (GDestroyNotify)expr_unref,
                                           (GDestroyNotify)g_ptr_array_unref);
    return passing;
}

void passing_free(Passing *passing)
{
    g_hash_table_unref(passing->known);
    g_hash_table_unref(passing->of_others);
    g_hash_table_unref(passing->by_name);
    references_clear(&passing->refs);
    references_clear(&passing->other_refs);
    g_free(passing);
}

void passing_set_others(Passing *passing, const Ad *const *others, size_t count)
{
    passing->others = others;
    passing->other_count = count;
    g_hash_table_remove_all(passing->known);
    g_hash_table_remove_all(passing->of_others);
}

static bool recall(GHashTable *table, const Name *name, bool *answer)
{
    void *known = NULL;
    bool found = g_hash_table_lookup_extended(table, name->key, NULL, &known);
    *answer = known != NULL;
    return found;
}

static bool remember(GHashTable *table, const Name *name, bool answer)
{
    g_hash_table_insert(table, (void *)name_ref(name->key), GINT_TO_POINTER(answer));
    return answer;
}

static bool is_measured(Passing *passing, const Name *name)
{
    bool answer = false;
    if (recall(passing->by_name, name, &answer))
        return answer;
    return remember(passing->by_name, name, slot_attribute_is_measured(name));
}

/* These are in no ad until they are read. */
static bool is_supplied(const Name *name)
{
    return name->is_clock || name_equal(name, NAME("ScarcityPrice")) ||
           ((figure_bit(name) & FIGURES_OF_JOB) != 0 && !name_equal(name, NAME("SubmitterGroup")));
}

/* Within the ad alone. */
static bool finds_passing(Passing *passing, const References *refs, GPtrArray *names)
{
    bool found = (refs->traits & (EXPR_READS_CLOCK | EXPR_READS_RANDOM)) != 0;
    for (const Lookup *lookup = refs->lookups; lookup < refs->lookups + refs->lookup_count; lookup++) {
        if (!is_supplied(lookup->name) && (lookup->expr == NULL || !is_measured(passing, lookup->name)))
            continue;
        found = true;
        if (names != NULL)
            g_ptr_array_add(names, (void *)lookup->name);
    }
    return found;
}

/* `by_name` is is_measured(), which is the same for all the ads. */
static bool is_passing_in(Passing *passing, const Ad *other, const Name *name, bool by_name)
{
    const Expr *expr = ad_lookup(other, name);
    if (expr == NULL || (!by_name && expr_traits(expr) == 0))
        return false;
    references_start(&passing->other_refs, other);
    references_add_attribute(&passing->other_refs, name, FOLLOW_PLAIN);
    return finds_passing(passing, &passing->other_refs, NULL);
}

static bool is_passing_in_others(Passing *passing, const Name *name)
{
    bool found = false;
    if (recall(passing->of_others, name, &found))
        return found;
    bool by_name = is_measured(passing, name);
    for (size_t i = 0; i < passing->other_count && !found; i++)
        found = is_passing_in(passing, passing->others[i], name, by_name);
    return remember(passing->of_others, name, found);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const Name *)a)->text, ((const Name *)b)->text);
}

bool passing_tells_others_apart(Passing *passing, bool *is_passing)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(passing->of_others), compare_names);
    for (const GList *name = names; name != NULL; name = name->next) {
        if (!is_passing_in_others(passing, name->data))
            continue;
        bool by_name = is_measured(passing, name->data);
        size_t count = 0;
        for (size_t i = 0; i < passing->other_count; i++)
            count += is_passing[i] = is_passing_in(passing, passing->others[i], name->data, by_name);
        if (count < passing->other_count)
            return true;
    }
    return false;
}

bool passing_is_read(Passing *passing, const Expr *expr, const Ad *ad, GPtrArray *names)
{
    if (expr == NULL || expr_traits(expr) == 0)
        return false;
    References *refs = &passing->refs;
    references_start(refs, ad);
    references_add_expr(refs, expr, FOLLOW_PLAIN);
    bool found = finds_passing(passing, refs, names);
    for (const TargetRef *read = refs->targets; read < refs->targets + refs->target_count; read++) {
        if (read->name != NULL && !is_passing_in_others(passing, read->name))
            continue;
        found = true;
        if (names != NULL && read->name != NULL && !g_ptr_array_find(names, read->name, NULL))
            g_ptr_array_add(names, (void *)read->name);
    }
    return found;
}

/* One walk down a condition, and into the attributes that it names. */
typedef struct {
    Passing *passing;
    const Ad *ad;
    unsigned opened;
} WaiverWalk;

static const Expr *waive(WaiverWalk *walk, const Expr *expr, bool wanted);

static const Expr *waive_or_keep(WaiverWalk *walk, const Expr *expr, bool wanted)
{
    const Expr *waived = waive(walk, expr, wanted);
    return waived != NULL ? waived : expr_ref(expr);
}

static const Expr *waive_both(WaiverWalk *walk, const Expr *expr, bool wanted)
{
    const Expr *left = waive(walk, expr_child(expr, 0), wanted);
    const Expr *right = waive(walk, expr_child(expr, 1), wanted);
    if (left == NULL && right == NULL)
        return NULL;
    return expr_new_binary(expr_operator(expr), left != NULL ? left : expr_ref(expr_child(expr, 0)),
                           right != NULL ? right : expr_ref(expr_child(expr, 1)));
}

/* `wanted` is the truth of this part that helps the whole: false under an odd number of negations. */
static const Expr *waive(WaiverWalk *walk, const Expr *expr, bool wanted)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) == EXPR_BINARY && (expr_operator(expr) == OP_AND || expr_operator(expr) == OP_OR))
        return waive_both(walk, expr, wanted);
    if (!passing_is_read(walk->passing, expr, walk->ad, NULL))
        return NULL;
    if (expr_kind(expr) == EXPR_UNARY && expr_operator(expr) == OP_NOT)
        return expr_new_unary(OP_NOT, waive_or_keep(walk, expr_child(expr, 0), !wanted));
    if (is_conditional(expr) && !passing_is_read(walk->passing, expr_child(expr, 0), walk->ad, NULL)) {
        const Expr *parts[] = {expr_ref(expr_child(expr, 0)),
                               waive_or_keep(walk, expr_child(expr, 1), wanted),
                               waive_or_keep(walk, expr_child(expr, 2), wanted)};
        return expr_new(EXPR_CONDITIONAL, NULL, parts, G_N_ELEMENTS(parts));
    }
    bool of_other = false;
    const Name *name = clause_attribute(expr, walk->ad, &of_other);
    const Expr *named = name != NULL && !of_other ? ad_lookup(walk->ad, name) : NULL;
    const Expr *opened = named != NULL && walk->opened++ < MAX_OPENED ? waive(walk, named, wanted) : NULL;
    return opened != NULL ? opened : expr_from_value(value_boolean(wanted));
}

/* The clauses of a machine's Requirements, each waived whole if it reads the machine alone. */
static const Expr *waive_clauses(WaiverWalk *walk, const Expr *condition)
{
    const Expr *expr = without_parentheses(condition);
    if (expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_AND) {
        const Expr *left = waive_clauses(walk, expr_child(expr, 0));
        return expr_new_binary(OP_AND, left, waive_clauses(walk, expr_child(expr, 1)));
    }
    bool of_other = false;
    const Name *name = clause_attribute(expr, walk->ad, &of_other);
    const Expr *named = name != NULL && !of_other ? ad_lookup(walk->ad, name) : NULL;
    if (named != NULL && expr_traits(named) == 0 && name_equal(name, NAME("START")))
        return expr_ref(expr);
    if (named != NULL && expr_traits(named) != 0 && walk->opened++ < MAX_OPENED)
        return waive_clauses(walk, named);
    References *refs = &walk->passing->refs;
    references_start(refs, walk->ad);
    references_add_expr(refs, expr, FOLLOW_PLAIN);
    bool shuts_out_all = refs->lookup_count > 0 && refs->target_count == 0;
    return shuts_out_all ? expr_from_value(value_boolean(true)) : waive_or_keep(walk, expr, true);
}

static void known_waiver_free(void *data)
{
    KnownWaiver *known = data;
    ad_unref(known->ad);
    ad_unref(known->latest);
    expr_unref(known->waived);
    g_free(known->lookups);
    g_free(known);
}

/* The attribute in which one ad differed goes first, since the next is likely to differ there too. */
static bool holds_for(KnownWaiver *known, const Ad *ad)
{
    for (Lookup *lookup = known->lookups; lookup < known->lookups + known->lookup_count; lookup++) {
        const Expr *then = ad_lookup(known->latest, lookup->name), *now = ad_lookup(ad, lookup->name);
        if (then == now || (then != NULL && now != NULL &&
                            (expr_traits(then) + expr_traits(now) == 0 || expr_equal(then, now))))
            continue;
        Lookup differing = *lookup;
        *lookup = known->lookups[0];
        known->lookups[0] = differing;
        return false;
    }
    ad_unref(known->latest);
    known->latest = ad_ref(ad);
    return true;
}

static const KnownWaiver *find_waiver(Passing *passing, const Expr *condition, const Ad *ad)
{
    GPtrArray *all = g_hash_table_lookup(passing->known, condition);
    if (all == NULL) {
        all = g_ptr_array_new_with_free_func(known_waiver_free);
        g_hash_table_insert(passing->known, (void *)expr_ref(condition), all);
    }
    for (guint i = all->len; i-- > 0;)
        if (holds_for(all->pdata[i], ad))
            return all->pdata[i];
    if (all->len == MAX_KNOWN_WAIVERS)
        g_ptr_array_remove_index(all, 0);
    bool is_read = passing_is_read(passing, condition, ad, NULL);
    const References *refs = &passing->refs;
    KnownWaiver *known = g_new(KnownWaiver, 1);
    *known = (KnownWaiver){ad_ref(ad), ad_ref(ad), NULL,
                           g_memdup2(refs->lookups, refs->lookup_count * sizeof(Lookup)), refs->lookup_count};
    if (passing->place == PASSING_IN_MACHINES)
        known->waived = waive_clauses(&(WaiverWalk){passing, ad, 0}, condition);
    else if (is_read)
        known->waived = waive(&(WaiverWalk){passing, ad, 0}, condition, true);
    g_ptr_array_add(all, known);
    return known;
}

const Expr *passing_waive(Passing *passing, const Expr *condition, const Ad *ad)
{
    if (condition == NULL || expr_traits(condition) == 0)
        return NULL;
    const Expr *waived = find_waiver(passing, condition, ad)->waived;
    return waived != NULL ? expr_ref(waived) : NULL;
}

const Ad *passing_waive_ad(Passing *passing, const Ad *ad)
{
    const Expr *requirements = passing_waive(passing, ad_lookup(ad, NAME("Requirements")), ad);
    AdBuilder *builder = NULL;
    if (requirements != NULL)
        ad_builder_take(builder = ad_builder_new(ad), NAME("Requirements"), requirements);
    const Name *const requests[] = {NAME("RequestCpus"), NAME("RequestMemory"), NAME("RequestDisk"),
                                    NAME("RequestGPUs")};
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        if (!passing_is_read(passing, ad_lookup(ad, requests[i]), ad, NULL))
            continue;
        if (builder == NULL)
            builder = ad_builder_new(ad);
        ad_builder_set(builder, requests[i], value_integer(0));
    }
    return builder != NULL ? ad_builder_end(builder) : ad_ref(ad);
}
