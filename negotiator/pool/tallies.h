/* What the pool keeps of the idle jobs, so that a cycle need not pass over them all. */
#pragma once

#include "negotiator/pool/pool.h"

/* A set of bits, or just true or false. It must be the same for as long as the autocluster lasts. */
typedef uint32_t (*AutoclusterTest)(const Autocluster *autocluster);

/* The bits that the test gives for any autocluster. The first call costs a pass, and from then on the pool
 * counts those that come and go. */
uint32_t pool_any_autocluster(const Pool *pool, AutoclusterTest test);

/* A set that has at least the layouts of the idle jobs' ads, and of their bases. NULL if they are too many.
 */
GHashTable *pool_job_layouts(const Pool *pool);

typedef enum {
    MEMO_SMALLEST_JOBS,
    MEMO_RUNS_BY_WAIT,
    MEMO_REFUSING_SLOTS,
    MEMO_IDLE_PEERS,
    MEMO_COUNT,
} SubmitterMemo;

/* Where a cycle may keep what follows from the submitter's runs, for later cycles. It is NULL at first, and
 * is freed with g_free() when they change. */
void **submitter_memo(const Submitter *submitter, SubmitterMemo which);

/* For what is kept elsewhere: it changes whenever the memos are freed. No other submitter of the pool ever
 * has the same, and none has 0. */
uint64_t submitter_stamp(const Submitter *submitter);

/* What rules and the matcher keep for later cycles. Each brings its own up to date, and bounds its size. */
typedef enum {
    KEPT_PEERS,
    KEPT_RANGE_NAMES,
    KEPT_LIMITS,
    KEPT_VAIN_SEARCHES,
    KEPT_PRICES,
    KEPT_GANGS,
    KEPT_ROSTER,
    KEPT_SIZED_JOBS,
    KEPT_COUNT,
} PoolKept;

/* Rises whenever a slot or job comes or goes, or the time may have changed its place in the pool. */
uint64_t pool_edits(const Pool *pool);
/* NULL at first. */
void *pool_kept(const Pool *pool, PoolKept which);
/* Frees what was kept. Returns `data`, which may be NULL. */
void *pool_keep(Pool *pool, PoolKept which, void *data, GDestroyNotify free_data);
