#include "negotiator/rules/anchors.h"

#include "negotiator/rules/support.h"

#include <math.h>

/* A match of this attempt, the first of its shape. */
typedef struct {
    const Job *job;
    const Slot *slot;
    bool alone; /* it had no partner to join */
} Placed;

/* Where an anchor may not go, for the sake of one follower. */
typedef struct {
    const Job *anchor, *follower;
    GHashTable *ruled_out; /* of AdGroup */
    /* A domain without room for this many jobs of this size need not be tried. */
    uint32_t needed;
    Size smallest;
    GHashTable *has_room; /* by AdGroup, in this attempt */
} Tie;

struct Anchors {
    const RuleContext *context;
    Affinity *affinity;
    GArray *placed, *ties;
};

static void tie_clear(void *data)
{
    Tie *tie = data;
    g_hash_table_unref(tie->ruled_out);
    g_hash_table_unref(tie->has_room);
}

Anchors *anchors_new(const RuleContext *context, Affinity *affinity)
{
    Anchors *anchors = g_new(Anchors, 1);
    *anchors = (Anchors){context, affinity, g_array_new(FALSE, FALSE, sizeof(Placed)),
                         g_array_new(FALSE, FALSE, sizeof(Tie))};
    g_array_set_clear_func(anchors->ties, tie_clear);
    return anchors;
}

void anchors_free(Anchors *anchors)
{
    g_array_unref(anchors->placed);
    g_array_unref(anchors->ties);
    g_free(anchors);
}

void anchors_forget(Anchors *anchors)
{
    g_array_set_size(anchors->ties, 0);
}

void anchors_begin_attempt(Anchors *anchors)
{
    g_array_set_size(anchors->placed, 0);
    for (guint i = 0; i < anchors->ties->len; i++)
        g_hash_table_remove_all(g_array_index(anchors->ties, Tie, i).has_room);
}

void anchors_record(Anchors *anchors, const Match *match)
{
    for (guint i = anchors->placed->len; i-- > 0;)
        if (g_array_index(anchors->placed, Placed, i).job->shape == match->job->shape)
            return;
    Placed placed = {match->job, match->slot, affinity_starts_alone(anchors->affinity, match->job)};
    g_array_append_val(anchors->placed, placed);
}

/* One that is like the follower, and itself only joined a partner, opened no domain to it. */
static const Placed *anchor_of(const Anchors *anchors, const Job *follower)
{
    for (guint i = 0; i < anchors->placed->len; i++) {
        const Placed *placed = &g_array_index(anchors->placed, Placed, i);
        if (affinity_wants(anchors->affinity, follower, placed->job) &&
            (placed->alone || !affinity_sees_alike(anchors->affinity, follower, placed->job)))
            return placed;
    }
    return NULL;
}

/* The members that are like an anchor that starts alone all end in its domain, unless they want another. */
static void work_out_need(const Anchors *anchors, const Gang *gang, Tie *tie)
{
    uint32_t others = 0;
    tie->smallest = (Size){INFINITY, INFINITY};
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        if (affinity_sees_alike(anchors->affinity, tie->anchor, run->jobs[0]))
            tie->smallest = size_least(tie->smallest, job_size(anchors->context->evaluator, run->jobs[0]));
        else if (affinity_wants(anchors->affinity, tie->anchor, run->jobs[0]))
            return;
        else
            others += run->count;
    }
    tie->needed = gang_shortfall(gang) - MIN(gang_shortfall(gang), others);
}

static Tie *tie_for(Anchors *anchors, const Gang *gang, const Placed *anchor, const Job *follower)
{
    for (guint i = 0; i < anchors->ties->len; i++) {
        Tie *tie = &g_array_index(anchors->ties, Tie, i);
        if (tie->anchor == anchor->job && affinity_sees_alike(anchors->affinity, tie->follower, follower))
            return tie;
    }
    Tie tie = {anchor->job, follower, g_hash_table_new(NULL, NULL), .has_room = g_hash_table_new(NULL, NULL)};
    if (anchor->alone && affinity_sees_alike(anchors->affinity, anchor->job, follower))
        work_out_need(anchors, gang, &tie);
    g_array_append_val(anchors->ties, tie);
    return &g_array_index(anchors->ties, Tie, anchors->ties->len - 1);
}

bool anchors_rule_out(Anchors *anchors, const Gang *gang)
{
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        bool complete = cycle_matched(anchors->context->cycle, run) == run->count;
        const Placed *anchor = complete ? NULL : anchor_of(anchors, run->jobs[0]);
        if (anchor == NULL)
            continue;
        const AdGroup *domain = affinity_domain(anchors->affinity, run->jobs[0], anchor->slot);
        bool is_new =
            g_hash_table_add(tie_for(anchors, gang, anchor, run->jobs[0])->ruled_out, (void *)domain);
        g_assert(is_new);
        return true;
    }
    return false;
}

static bool has_room(const Anchors *anchors, const Tie *tie, const AdGroup *domain)
{
    void *answer = NULL;
    if (!g_hash_table_lookup_extended(tie->has_room, domain, NULL, &answer)) {
        double capacity = slots_capacity(anchors->context, domain->members, tie->smallest, tie->needed);
        answer = GINT_TO_POINTER(capacity >= tie->needed);
        g_hash_table_insert(tie->has_room, (void *)domain, answer);
    }
    return answer != NULL;
}

bool anchors_admit(Anchors *anchors, const Job *job, const Slot *slot)
{
    for (guint i = 0; i < anchors->ties->len; i++) {
        const Tie *tie = &g_array_index(anchors->ties, Tie, i);
        if (tie->anchor != job)
            continue;
        const AdGroup *domain = affinity_domain(anchors->affinity, tie->follower, slot);
        if (domain == NULL || g_hash_table_contains(tie->ruled_out, domain) ||
            !has_room(anchors, tie, domain))
            return false;
    }
    return true;
}
