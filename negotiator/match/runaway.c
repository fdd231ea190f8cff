#include "negotiator/match/runaway.h"

#include "classad/limits.h"

enum {
    REDUCED_STEPS = LIMIT_STEPS / 100,
    /* Past this many under all keys, each key has only its first at the full price. */
    MOST_AT_FULL_PRICE = 4 * MANY_RUNAWAYS,
};

typedef struct {
    uint64_t key; /* first, as the table's key */
    RunawayCount count;
} RunawayEntry;

void runaways_clear(Runaways *runaways)
{
    g_clear_pointer(&runaways->counts, g_hash_table_unref);
    runaways->at_full_price = 0;
}

static RunawayEntry *find_entry(const Runaways *runaways, uint64_t key)
{
    return runaways->counts != NULL ? g_hash_table_lookup(runaways->counts, &key) : NULL;
}

RunawayCount runaways_count(const Runaways *runaways, uint64_t key)
{
    const RunawayEntry *entry = find_entry(runaways, key);
    return entry != NULL ? entry->count : (RunawayCount){0};
}

Value runaways_evaluate(Runaways *runaways, uint64_t key, Evaluator *evaluator, const Expr *expr,
                        const Scope *my, const Scope *target)
{
    RunawayEntry *entry = find_entry(runaways, key);
    bool reduced = entry != NULL && (entry->count.of_my + entry->count.of_target >= MANY_RUNAWAYS ||
                                     runaways->at_full_price >= MOST_AT_FULL_PRICE);
    Value value = evaluate_within(evaluator, expr, my, target, reduced ? REDUCED_STEPS : LIMIT_STEPS);
    if (!evaluator_ran_away(evaluator))
        return value;
    if (runaways->counts == NULL)
        runaways->counts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (entry == NULL) {
        entry = g_memdup2(&(RunawayEntry){.key = key}, sizeof *entry);
        g_hash_table_add(runaways->counts, entry);
    }
    ++*(evaluator_blames_target(evaluator) ? &entry->count.of_target : &entry->count.of_my);
    runaways->at_full_price += !reduced;
    return value;
}
