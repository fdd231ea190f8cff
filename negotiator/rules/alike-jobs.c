#include "negotiator/rules/alike-jobs.h"

#include "negotiator/pool/hash.h"
#include "negotiator/pool/references.h"
#include "negotiator/rules/support.h"

typedef struct {
    AlikeClass shown;
    const Autocluster *only; /* set if the lookups do not settle what the expressions give */
    bool fails;              /* the condition does, on any slot */
    uint64_t met;            /* a bit for each of its clauses that holds on any slot */
    uint32_t lookup_count;
    Lookup *lookups; /* for the rest; a name that the slot may be asked for is among them too */
} ClassKey;

struct AlikeJobs {
    const RuleContext *context;
    GPtrArray *clauses; /* of the condition */
    const Expr *value;
    References refs;
    GHashTable *classes; /* of ClassKey */
};

static guint hash_class(const void *data)
{
    const ClassKey *key = data;
    uint64_t hash = (uintptr_t)key->only + key->met;
    for (uint32_t i = 0; i < key->lookup_count; i++)
        hash = hash_step(hash, key->lookups[i].expr != NULL ? expr_hash(key->lookups[i].expr) : 0);
    return (guint)hash;
}

static gboolean equal_classes(const void *left, const void *right)
{
    const ClassKey *a = left, *b = right;
    if (a->only != b->only || a->fails != b->fails || a->met != b->met || a->lookup_count != b->lookup_count)
        return FALSE;
    for (uint32_t i = 0; i < a->lookup_count; i++)
        if (a->lookups[i].name != b->lookups[i].name ||
            !expr_equal_or_both_absent(a->lookups[i].expr, b->lookups[i].expr))
            return FALSE;
    return TRUE;
}

static void class_free(void *key)
{
    g_free(((ClassKey *)key)->lookups);
    g_free(key);
}

static void add_clauses(GPtrArray *clauses, const Expr *expr)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) == EXPR_BINARY && expr_operator(expr) == OP_AND) {
        add_clauses(clauses, expr_child(expr, 0));
        add_clauses(clauses, expr_child(expr, 1));
    } else {
        g_ptr_array_add(clauses, (void *)expr);
    }
}

AlikeJobs *alike_jobs_new(const RuleContext *context, const Expr *condition, const Expr *value)
{
    AlikeJobs *alike = context_new0(context, AlikeJobs, 1);
    alike->context = context;
    alike->value = value;
    alike->clauses = context_list(context, NULL);
    context_own(context, &alike->refs, (GDestroyNotify)references_clear);
    alike->classes = context_table(context, hash_class, equal_classes, class_free, NULL);
    if (condition != NULL)
        add_clauses(alike->clauses, condition);
    return alike;
}

/* Its lookups last until the next call. */
static ClassKey key_of(AlikeJobs *alike, const Job *job)
{
    References *refs = &alike->refs;
    references_start(refs, job->ad);
    references_add_expr(refs, alike->value, FOLLOW_PLAIN);
    uint64_t met = 0;
    for (guint i = 0; i < alike->clauses->len; i++) {
        const Expr *clause = alike->clauses->pdata[i];
        Value value;
        if (i >= CHAR_BIT * sizeof met || !evaluate_alone(alike->context->evaluator, clause, job->ad, &value))
            references_add_expr(refs, clause, FOLLOW_PLAIN);
        else if (value_is_true(value))
            met |= (uint64_t)1 << i;
        else
            return (ClassKey){.fails = true};
    }
    if (references_are_unbounded(refs) || (refs->traits & EXPR_READS_RANDOM))
        return (ClassKey){.only = job->autocluster};
    return (ClassKey){.met = met, .lookup_count = refs->lookup_count, .lookups = refs->lookups};
}

AlikeClass *alike_jobs_class(AlikeJobs *alike, const Job *job)
{
    ClassKey wanted = key_of(alike, job);
    ClassKey *key = g_hash_table_lookup(alike->classes, &wanted);
    if (key == NULL) {
        key = g_memdup2(&wanted, sizeof wanted);
        key->lookups = g_memdup2(wanted.lookups, wanted.lookup_count * sizeof(Lookup));
        g_hash_table_add(alike->classes, key);
    }
    return &key->shown;
}

void alike_jobs_bar(const AlikeJobs *alike, AlikeClass *of_job, const Offer *offer)
{
    const ClassKey *key = (const ClassKey *)of_job;
    for (uint32_t i = 0; i < key->lookup_count; i++) {
        const Expr *of_slot = ad_lookup(offer->slot->ad, key->lookups[i].name);
        if ((of_slot != NULL && expr_traits(of_slot) != 0) || figure_bit(key->lookups[i].name) != 0)
            return;
    }
    matcher_bar(alike->context->matcher, &of_job->bar, offer);
}
