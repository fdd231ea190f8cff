#include "negotiator/pool/tallies.h"

#include "negotiator/pool/pool-private.h"

static uint32_t count_passing(const Pool *pool, AutoclusterTest test)
{
    const GPtrArray *autoclusters = pool_autoclusters(pool);
    uint32_t count = 0;
    for (guint i = 0; i < autoclusters->len; i++)
        count += test(autoclusters->pdata[i]);
    return count;
}

bool pool_any_autocluster(const Pool *pool, AutoclusterTest test)
{
    for (guint i = 0; i < pool->tallies->len; i++) {
        const Tally *tally = &g_array_index(pool->tallies, Tally, i);
        if (tally->test == test) {
            INVARIANT(tally->count == count_passing(pool, test));
            return tally->count > 0;
        }
    }
    Tally tally = {test, count_passing(pool, test)};
    g_array_append_val(pool->tallies, tally);
    return tally.count > 0;
}

void tallies_count(Pool *pool, const Autocluster *autocluster, int sign)
{
    for (guint i = 0; i < pool->tallies->len; i++) {
        Tally *tally = &g_array_index(pool->tallies, Tally, i);
        tally->count += sign * tally->test(autocluster);
    }
}
