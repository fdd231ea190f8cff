/* What holds: what was looked up for a submitter is used again only while it has the same stamp, and
 * with the same groups, the same ledger and no account deleted. The last order only saves work: it is a
 * permutation of the submitters' indexes, and is sorted again in each cycle. */
#include "negotiator/cycle/roster.h"

#include "classad/invariant.h"
#include "negotiator/pool/tallies.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t stamp;
    const Account *account; /* of just its name; NULL if it had none */
    const Group *group;
} LookedUp;

typedef struct {
    const GroupTree *groups;
    uint64_t accounts_stamp;
    GArray *looked_up; /* by Submitter.index */
    GArray *order;     /* of those indexes */
} Roster;

typedef struct {
    double priority;
    const char *name;
    uint32_t index;
} SortKey;

static void roster_free(void *data)
{
    Roster *roster = data;
    g_array_unref(roster->looked_up);
    g_array_unref(roster->order);
    g_free(roster);
}

static Roster *roster_of(Pool *pool)
{
    Roster *roster = pool_kept(pool, KEPT_ROSTER);
    if (roster != NULL)
        return roster;
    roster = g_new(Roster, 1);
    *roster = (Roster){.looked_up = g_array_new(FALSE, TRUE, sizeof(LookedUp)),
                       .order = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return pool_keep(pool, KEPT_ROSTER, roster, roster_free);
}

/* An account that a user typed may leave out the domain. */
static const Account *find_without_domain(const Ledger *ledger, const char *submitter)
{
    const char *at = strrchr(submitter, '@');
    g_autofree char *bare = at != NULL ? g_strndup(submitter, at - submitter) : NULL;
    return bare != NULL ? ledger_find(ledger, bare) : NULL;
}

static RosterEntry make_entry(Roster *roster, const Ledger *ledger, const Policy *policy,
                              const Submitter *submitter)
{
    LookedUp *known = &g_array_index(roster->looked_up, LookedUp, submitter->index);
    if (known->stamp != submitter_stamp(submitter))
        *known = (LookedUp){submitter_stamp(submitter),
                            .group = group_of_submitter(policy->groups, submitter->name)};
    known->account = known->account ?: ledger_find(ledger, submitter->name);
    INVARIANT(known->account == ledger_find(ledger, submitter->name) &&
              known->group == group_of_submitter(policy->groups, submitter->name));
    const Account *account = known->account ?: find_without_domain(ledger, submitter->name);
    if (account != NULL && !account->is_group)
        return (RosterEntry){submitter, account, known->group, account->priority, account->factor};
    double factor = policy_priority_factor(policy, submitter->name);
    return (RosterEntry){submitter, NULL, known->group, MIN_REAL_PRIORITY * factor, factor};
}

static int compare_keys(const void *left, const void *right)
{
    const SortKey *a = left, *b = right;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void resize_order(GArray *order, uint32_t count)
{
    uint32_t kept = 0;
    for (guint i = 0; i < order->len; i++)
        if (g_array_index(order, uint32_t, i) < count)
            g_array_index(order, uint32_t, kept++) = g_array_index(order, uint32_t, i);
    g_array_set_size(order, count);
    for (; kept < count; kept++)
        g_array_index(order, uint32_t, kept) = kept;
}

RosterEntry *roster_in_order(Pool *pool, const Ledger *ledger, const Policy *policy)
{
    const GPtrArray *submitters = pool_submitters(pool);
    uint32_t count = submitters->len;
    Roster *roster = roster_of(pool);
    if (roster->groups != policy->groups || roster->accounts_stamp != ledger_accounts_stamp(ledger))
        g_array_set_size(roster->looked_up, 0);
    roster->groups = policy->groups;
    roster->accounts_stamp = ledger_accounts_stamp(ledger);
    g_array_set_size(roster->looked_up, count);
    resize_order(roster->order, count);

    g_autofree RosterEntry *by_index = g_new(RosterEntry, count);
    for (uint32_t i = 0; i < count; i++)
        by_index[i] = make_entry(roster, ledger, policy, submitters->pdata[i]);
    uint32_t *order = (uint32_t *)(void *)roster->order->data;
    g_autofree SortKey *keys = g_new(SortKey, count + 1);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = (SortKey){by_index[order[i]].priority, by_index[order[i]].submitter->name, order[i]};
    qsort(keys, count, sizeof *keys, compare_keys);

    RosterEntry *entries = g_new(RosterEntry, count);
    for (uint32_t i = 0; i < count; i++)
        entries[i] = by_index[order[i] = keys[i].index];
    return entries;
}
