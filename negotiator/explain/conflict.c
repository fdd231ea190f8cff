#include "negotiator/explain/conflict.h"

#include <stdbool.h>

/* Looks at sets of failures. The exact search is exponential, and stops after this many. */
enum {
    SEARCH_BUDGET = 5000000
};

typedef struct {
    const uint32_t *clauses;
    size_t count;
} Failures;

typedef struct {
    Failures *sets; /* shortest first */
    size_t set_count;
    bool *chosen; /* by clause */
    long budget;
} Search;

static int compare_sets(const void *left, const void *right)
{
    const Failures *a = left, *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    for (size_t i = 0; i < a->count; i++)
        if (a->clauses[i] != b->clauses[i])
            return a->clauses[i] < b->clauses[i] ? -1 : 1;
    return 0;
}

static size_t count_hits(const Search *search, const Failures *set)
{
    size_t hits = 0;
    for (size_t i = 0; i < set->count; i++)
        hits += search->chosen[set->clauses[i]];
    return hits;
}

static size_t next_unhit(Search *search, size_t from)
{
    for (; from < search->set_count && count_hits(search, &search->sets[from]) > 0; from++)
        search->budget--;
    return from;
}

/* Some clause of the first set that is not yet hit must be in the answer. */
static bool choose_at_most(Search *search, size_t from, size_t more)
{
    size_t unhit = next_unhit(search, from);
    if (unhit == search->set_count)
        return true;
    const Failures *set = &search->sets[unhit];
    for (size_t i = 0; more > 0 && i < set->count && search->budget-- > 0; i++) {
        search->chosen[set->clauses[i]] = true;
        if (choose_at_most(search, unhit + 1, more - 1))
            return true;
        search->chosen[set->clauses[i]] = false;
    }
    return false;
}

/* Takes a clause for each set that needs one, then gives back those that later ones made needless. */
static void choose_greedily(Search *search, uint32_t clause_count)
{
    for (size_t i = 0; (i = next_unhit(search, i)) < search->set_count;)
        search->chosen[search->sets[i].clauses[0]] = true;
    g_autofree GSList **sets_with = g_new0(GSList *, clause_count);
    for (Failures *set = search->sets; set < search->sets + search->set_count; set++)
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
    g_autofree Failures *sets = g_new(Failures, failures->len);
    for (guint i = 0; i < failures->len; i++) {
        sets[i].clauses = g_bytes_get_data(failures->pdata[i], &sets[i].count);
        sets[i].count /= sizeof(uint32_t);
    }
    qsort(sets, failures->len, sizeof *sets, compare_sets);
    g_autofree bool *chosen = g_new0(bool, clause_count);
    Search search = {sets, failures->len, chosen, SEARCH_BUDGET};
    bool found = false;
    for (size_t size = 1; !found && search.budget > 0; size++)
        found = choose_at_most(&search, 0, size);
    if (!found)
        choose_greedily(&search, clause_count);

    GArray *conflict = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t clause = 0; clause < clause_count; clause++)
        if (chosen[clause])
            g_array_append_val(conflict, clause);
    return conflict;
}
