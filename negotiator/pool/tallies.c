#include "negotiator/pool/tallies.h"

#include "negotiator/pool/pool-private.h"

static void count_bits(Tally *tally, const Autocluster *autocluster, int sign)
{
    for (uint32_t bits = tally->test(autocluster); bits != 0; bits &= bits - 1) {
        uint32_t *count = &tally->counts[__builtin_ctz(bits)];
        *count += sign;
        tally->bits = *count > 0 ? tally->bits | (bits & -bits) : tally->bits & ~(bits & -bits);
    }
}

static Tally count_afresh(const Pool *pool, AutoclusterTest test)
{
    const GPtrArray *autoclusters = pool_autoclusters(pool);
    Tally tally = {.test = test};
    for (guint i = 0; i < autoclusters->len; i++)
        count_bits(&tally, autoclusters->pdata[i], 1);
    return tally;
}

uint32_t pool_any_autocluster(const Pool *pool, AutoclusterTest test)
{
    for (guint i = 0; i < pool->tallies->len; i++) {
        const Tally *tally = &g_array_index(pool->tallies, Tally, i);
        if (tally->test == test) {
            INVARIANT(tally->bits == count_afresh(pool, test).bits);
            return tally->bits;
        }
    }
    Tally tally = count_afresh(pool, test);
    g_array_append_val(pool->tallies, tally);
    return tally.bits;
}

GHashTable *pool_job_layouts(const Pool *pool)
{
    return g_hash_table_size(pool->jobs.layouts) < MAX_JOB_LAYOUTS ? pool->jobs.layouts : NULL;
}

void **submitter_memo(const Submitter *submitter, SubmitterMemo which)
{
    return &((SubmitterEntry *)submitter)->memos[which];
}

uint64_t submitter_stamp(const Submitter *submitter)
{
    return ((const SubmitterEntry *)submitter)->stamp;
}

uint64_t pool_edits(const Pool *pool)
{
    return pool->edits;
}

void *pool_kept(const Pool *pool, PoolKept which)
{
    return pool->kept[which].data;
}

void *pool_keep(Pool *pool, PoolKept which, void *data, GDestroyNotify free_data)
{
    if (pool->kept[which].data != NULL)
        pool->kept[which].free_data(pool->kept[which].data);
    pool->kept[which].free_data = free_data;
    return pool->kept[which].data = data;
}

void tallies_count(Pool *pool, const Autocluster *autocluster, int sign)
{
    for (guint i = 0; i < pool->tallies->len; i++)
        count_bits(&g_array_index(pool->tallies, Tally, i), autocluster, sign);
}
