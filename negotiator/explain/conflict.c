/* Each slot fails a set of clauses, and a conflict takes a clause from every such set. The search tries
 * conflicts of one clause, then of two, and so on, so the first that it finds is the smallest. That is
 * exponential; past a budget, a greedy pass gives one that may be larger but has no clause to spare. */
#include "negotiator/explain/conflict.h"

#include "classad/invariant.h"

#include <stdbool.h>

/* How many times the exact search may look at a set. */
enum {
    SEARCH_BUDGET = 5000000
};

typedef struct {
    const uint32_t *clauses;
    size_t count;
} FailureSet;

typedef struct {
    FailureSet *sets; /* shortest first */
    size_t set_count;
    bool *chosen; /* by clause */
    long budget;
} ConflictSearch;

static int compare_sets(const void *left, const void *right)
{
    const FailureSet *a = left, *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    for (size_t i = 0; i < a->count; i++)
        if (a->clauses[i] != b->clauses[i])
            return a->clauses[i] < b->clauses[i] ? -1 : 1;
    return 0;
}

static size_t count_hits(const ConflictSearch *search, const FailureSet *set)
{
    size_t hits = 0;
    for (size_t i = 0; i < set->count; i++)
        hits += search->chosen[set->clauses[i]];
    return hits;
}

static size_t next_unhit(ConflictSearch *search, size_t from)
{
    for (; from < search->set_count && count_hits(search, &search->sets[from]) > 0; from++)
        search->budget--;
    return from;
}

/* Some clause of the first set that is not yet hit must be in the answer. */
static bool choose_at_most(ConflictSearch *search, size_t from, size_t more)
{
    size_t unhit = next_unhit(search, from);
    if (unhit == search->set_count)
        return true;
    const FailureSet *set = &search->sets[unhit];
    for (size_t i = 0; more > 0 && i < set->count && search->budget-- > 0; i++) {
        search->chosen[set->clauses[i]] = true;
        if (choose_at_most(search, unhit + 1, more - 1))
            return true;
        search->chosen[set->clauses[i]] = false;
    }
    return false;
}

/* Takes a clause for each set that needs one, then gives back those that later ones made needless. */
static void choose_greedily(ConflictSearch *search, uint32_t clause_count)
{
    for (size_t i = 0; (i = next_unhit(search, i)) < search->set_count;)
        search->chosen[search->sets[i].clauses[0]] = true;
    g_autofree GSList **sets_with = g_new0(GSList *, clause_count);
    for (FailureSet *set = search->sets; set < search->sets + search->set_count; set++)
        for (size_t i = 0; i < set->count; i++)
            if (search->chosen[set->clauses[i]])
                sets_with[set->clauses[i]] = g_slist_prepend(sets_with[set->clauses[i]], set);
    for (uint32_t clause = clause_count; clause-- > 0;) {
        GSList *needing = sets_with[clause];
        while (needing != NULL && count_hits(search, needing->data) > 1)
            needing = needing->next;
        search->chosen[clause] = needing != NULL;
        g_slist_free(sets_with[clause]);
    }
}

GArray *conflict_find(GPtrArray *failures, uint32_t clause_count)
{
    g_autofree FailureSet *sets = g_new(FailureSet, failures->len);
    for (guint i = 0; i < failures->len; i++) {
        sets[i].clauses = g_bytes_get_data(failures->pdata[i], &sets[i].count);
        sets[i].count /= sizeof(uint32_t);
        g_assert(sets[i].count > 0);
    }
    qsort(sets, failures->len, sizeof *sets, compare_sets);
    g_autofree bool *chosen = g_new0(bool, clause_count);
    ConflictSearch search = {sets, failures->len, chosen, SEARCH_BUDGET};
    bool found = false;
    for (size_t size = 1; !found && search.budget > 0; size++)
        found = choose_at_most(&search, 0, size);
    if (!found)
        choose_greedily(&search, clause_count);
    INVARIANT(next_unhit(&search, 0) == search.set_count);

    GArray *conflict = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t clause = 0; clause < clause_count; clause++)
        if (chosen[clause])
            g_array_append_val(conflict, clause);
    return conflict;
}
