/* There are two proofs. The slot may be known to refuse each job for good, by a trial or from earlier
 * searches (match/vain-searches.c), which lasts as long as the slot and the submitter's runs. Or a clause of
 * the slot's Requirements may fail for the whole range of the jobs' values, as a pilot's does near the end of
 * its time. That one reads the clock, and so holds for this cycle. */
#include "negotiator/cycle/refused-queues.h"

#include "classad/invariant.h"
#include "negotiator/match/fit.h"
#include "negotiator/match/least-amounts.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/clauses.h"
#include "negotiator/pool/submitter-figures.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/term-ranges.h"

#include <string.h>

enum {
    MOST_NAMES = 32,
    TRIALS_PER_RUN = 2, /* more would cost as much as its search */
};

/* Kept with a submitter. */
typedef struct {
    uint32_t slots_added; /* the oldest gives way */
    struct {
        const Slot *slot; /* may have been freed */
        uint32_t number;
    } slots[MOST_REFUSING_SLOTS];
    uint32_t range_count;
    Range ranges[MOST_NAMES]; /* by place among the names */
} QueueMemo;

struct RefusedQueues {
    const RuleContext *context;
    GPtrArray *names;  /* that slots' clauses compare; the pool keeps them, and they only grow */
    GPtrArray **tests; /* of RangeTest, by slot class; made when needed */
};

RefusedQueues *refused_queues_new(const RuleContext *context)
{
    const PoolClasses *classes = pool_classes(context->pool);
    RefusedQueues *queues = context_new0(context, RefusedQueues, 1);
    *queues = (RefusedQueues){
        .context = context,
        .names = pool_kept(context->pool, KEPT_RANGE_NAMES)
                     ?: pool_keep(context->pool, KEPT_RANGE_NAMES,
                                  g_ptr_array_new_with_free_func((GDestroyNotify)name_unref),
                                  (GDestroyNotify)g_ptr_array_unref),
        .tests = context_new0(context, GPtrArray *, classes->of_slots->len),
    };
    return queues;
}

static gboolean is_same_name(const void *a, const void *b)
{
    return name_equal(a, b);
}

static void add_names(GPtrArray *names, const GPtrArray *more)
{
    for (guint i = 0; i < more->len && names->len < MOST_NAMES; i++) {
        const Name *name = more->pdata[i];
        if (!cycle_may_override(name) && !g_ptr_array_find_with_equal_func(names, name, is_same_name, NULL))
            g_ptr_array_add(names, (void *)name_ref(name));
    }
}

static GPtrArray *tests_new(const RefusedQueues *queues, const Ad *slot)
{
    GPtrArray *tests = context_list(queues->context, (GDestroyNotify)range_test_free);
    g_autoptr(GPtrArray) clauses = g_ptr_array_new();
    clauses_split(slot, clauses);
    for (guint i = 0; i < clauses->len; i++) {
        const Expr *clause = clauses->pdata[i];
        if (expr_kind(clause) != EXPR_BINARY)
            continue;
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        clause_other_names(clause, slot, names);
        if (names->len > 0)
            clause_own_names(clause, slot, names);
        add_names(queues->names, names);
        RangeTest *test =
            range_test_new(clause, queues->names, range_of(value_integer(queues->context->now)));
        if (test != NULL)
            g_ptr_array_add(tests, test);
    }
    return tests;
}

static Range range_in(const Scope *scope, const Name *name)
{
    const Override *override = find_override(scope, name);
    const Expr *expr = ad_lookup(scope->ad, name);
    if (override != NULL)
        return range_of(override->value);
    return expr == NULL                      ? NO_VALUES
           : expr_kind(expr) == EXPR_LITERAL ? range_of(expr_literal(expr))
                                             : ANY_VALUE;
}

/* The first job of a run stands for it, since every slot treats them alike. */
static void add_ranges(QueueMemo *memo, const Submitter *submitter, const GPtrArray *names)
{
    for (; memo->range_count < names->len; memo->range_count++) {
        Range *range = &memo->ranges[memo->range_count];
        *range = NO_VALUES;
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++)
            *range = range_union(*range,
                                 range_in(&(Scope){.ad = run->jobs[0]->ad}, names->pdata[memo->range_count]));
    }
}

static bool ranges_are_refused(const RefusedQueues *queues, const Slot *slot, const Submitter *submitter,
                               QueueMemo *memo)
{
    GPtrArray **tests = &queues->tests[slot->slot_class->index];
    *tests = *tests ?: tests_new(queues, slot->ad);
    if ((*tests)->len == 0)
        return false;
    add_ranges(memo, submitter, queues->names);
    const Scope scope = matcher_slot_scope(queues->context->matcher, slot);
    Range own[MOST_NAMES];
    for (guint i = 0; i < queues->names->len; i++)
        own[i] = range_in(&scope, queues->names->pdata[i]);
    for (guint i = 0; i < (*tests)->len; i++)
        if (range_test_suits((*tests)->pdata[i], slot->ad) &&
            !range_test_may_hold((*tests)->pdata[i], own, memo->ranges))
            return true;
    return false;
}

static bool never_offers(const RuleContext *context, const Slot *slot, QueueCheck *check, QueueMemo *memo)
{
    const Submitter *submitter = check->submitter;
    uint32_t number = matcher_steady_number(context->matcher, slot);
    if (number == 0)
        return false;
    for (uint32_t i = 0; i < MIN(memo->slots_added, MOST_REFUSING_SLOTS); i++)
        if (memo->slots[i].slot == slot && memo->slots[i].number == number)
            return true;
    const Amounts amounts = slot_most_amounts(context->matcher, slot);
    for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++)
        if (amounts_within(job_least_amounts(context->pool, run->autocluster), &amounts) &&
            run->autocluster->job_class->vain_at[false] < number &&
            (++check->trials > TRIALS_PER_RUN * submitter->run_count ||
             !matcher_never_offers(context->matcher, run->jobs[0], slot)))
            return false;
    uint32_t place = memo->slots_added++ % MOST_REFUSING_SLOTS;
    memo->slots[place].slot = slot;
    memo->slots[place].number = number;
    return true;
}

#ifdef CHECK_INVARIANTS
static bool fits_none(Matcher *matcher, const Slot *slot, const Submitter *submitter)
{
    Offer offer;
    for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++)
        if (matcher_fit(matcher, run->jobs[0], slot, &offer) == REFUSAL_NONE)
            return false;
    return true;
}
#endif

bool slot_refuses_queue(RefusedQueues *queues, const Slot *slot, QueueCheck *check)
{
    const Submitter *submitter = check->submitter;
    if (++check->slots > submitter->run_count)
        return false;
    void **memo = submitter_memo(submitter, MEMO_REFUSING_SLOTS);
    *memo = *memo ?: g_new0(QueueMemo, 1);
    bool refuses = never_offers(queues->context, slot, check, *memo) ||
                   ranges_are_refused(queues, slot, submitter, *memo);
    INVARIANT(!refuses || fits_none(queues->context->matcher, slot, submitter));
    return refuses;
}
