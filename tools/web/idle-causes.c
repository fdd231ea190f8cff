#include "tools/web/idle-causes.h"

enum {
    /* Of a job on a slot, for each of the two sorts of job. */
    MOST_TRIES = 1500000
};

typedef struct {
    const Inquiry *inquiry;
    IdleCauses *causes;
    GPtrArray *open; /* of const Slot: with cores left that no job has fitted so far */
    uint8_t *tried;  /* by autocluster: bit 0 if it was tried as fitting none, bit 1 as fitting some */
    size_t tries[2]; /* likewise */
} CauseSearch;

static void list_open_slots(CauseSearch *search, Matcher *matcher)
{
    const Pool *pool = search->inquiry->negotiation->pool;
    search->tried = g_new0(uint8_t, pool_autocluster_limit(pool));
    for (guint i = 0; i < pool_slots(pool)->len; i++) {
        const Slot *slot = pool_slots(pool)->pdata[i];
        if (slot->claimant != NULL || !matcher_is_candidate(matcher, slot))
            continue;
        const Scope left = matcher_slot_scope(matcher, slot);
        double cores = 1;
        value_to_number(evaluate_attribute(search->inquiry->evaluator, NAME("Cpus"), &left, NULL), &cores);
        if (cores > 0)
            g_ptr_array_add(search->open, (void *)slot);
    }
}

/* Every reason is found at the end of the cycle, so the slots are the same at each call. */
static void observe(const Decision *decision, void *data)
{
    CauseSearch *search = data;
    IdleCauses *causes = search->causes;
    if (decision->wait == NULL)
        return;
    if (!causes->any_waits)
        list_open_slots(search, decision->matcher);
    causes->any_waits = true;
    const Job *job = decision->wait->jobs[0];
    bool may_fit = !obstacle_is_lack_of_offers(&decision->wait->obstacle);
    uint8_t *tried = &search->tried[job->autocluster->index];
    if (*tried & (1U << may_fit))
        return;
    *tried |= 1U << may_fit;
    if ((search->tries[may_fit] += search->open->len) > MOST_TRIES) {
        *(may_fit ? &causes->skipped_fitting : &causes->skipped_unfitting) = true;
        return;
    }
    for (guint i = search->open->len; i-- > 0;) {
        const Slot *slot = search->open->pdata[i];
        IdleCause *cause = &causes->by_slot[slot->index];
        Mismatch mismatch = mismatch_find(decision->matcher, search->inquiry->evaluator, job, slot);
        /* On a static slot it is Requirements that turn away a job that is too large. */
        if (!slot->partitionable &&
            (mismatch.kind == MISMATCH_JOB_REFUSES || mismatch.kind == MISMATCH_SLOT_REFUSES))
            mismatch =
                mismatch_by_requests(mismatch.kind, decision->matcher, search->inquiry->evaluator, job, slot);
        if (mismatch.kind > cause->nearest.kind || mismatch_is_nearer(&mismatch, &cause->nearest))
            *cause = (IdleCause){mismatch, decision->wait->obstacle};
        if (mismatch.kind == MISMATCH_NONE)
            g_ptr_array_remove_index_fast(search->open, i);
    }
}

IdleCauses *idle_causes_find(Inquiry *inquiry)
{
    IdleCauses *causes = g_new0(IdleCauses, 1);
    causes->by_slot = g_new0(IdleCause, inquiry->snapshot->slots->len);
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    CauseSearch search = {inquiry, causes, .open = open};
    inquiry_run(inquiry, &(CycleOptions){.explain = EXPLAIN_AT_END, .observe = observe, .data = &search});
    g_free(search.tried);
    return causes;
}

void idle_causes_free(IdleCauses *causes)
{
    g_free(causes->by_slot);
    g_free(causes);
}

char *obstacle_label(const Obstacle *obstacle)
{
    static const char *const labels[] = {
        [WAIT_NO_SLOT] = "No slot is left",
        [WAIT_CLOSED] = "Its machines are closed",
        [WAIT_CONDITION] = "A condition that can change",
        [WAIT_NO_MACHINE] = "No machine fits",
        [WAIT_AFTER_TURN] = "Starts a cycle later",
        [WAIT_SHARE] = "The user's share",
        [WAIT_GROUP_SHARE] = "The group's share",
        [WAIT_GROUP_CAP] = "The group's cap",
        [WAIT_CEILING] = "The user's ceiling",
        [WAIT_EXCLUDED] = "The user is left out",
        [WAIT_SET_ASIDE] = "Set aside",
    };
    if (obstacle->reason != WAIT_RULE && obstacle->reason != WAIT_WITHHELD)
        return g_strdup(labels[obstacle->reason]);
    char *label = g_strdelimit(g_strdup(obstacle->rule), "-", ' ');
    *label = g_ascii_toupper(*label);
    return label;
}

char *idle_cause_label(const IdleCauses *causes, const Slot *slot)
{
    const IdleCause *cause = &causes->by_slot[slot->index];
    if (!causes->any_waits)
        return g_strdup("No job is waiting");
    if (cause->nearest.kind == MISMATCH_NONE) {
        g_autofree char *obstacle = obstacle_label(&cause->obstacle);
        *obstacle = g_ascii_tolower(*obstacle);
        return g_strconcat("A job fits, but is held back: ", obstacle, NULL);
    }
    if (causes->skipped_fitting)
        return g_strdup("Not examined: too many kinds of job wait");
    if (causes->skipped_unfitting || cause->nearest.kind < MISMATCH_AMOUNT)
        return g_strdup("No waiting job fits");
    if (cause->nearest.kind == MISMATCH_AMOUNT)
        return g_strdup_printf("No waiting job fits: too little %s", cause->nearest.resource->text);
    return g_strdup("Requirements rule out the jobs that would fit");
}
