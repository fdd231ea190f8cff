#include "negotiator/rules/gang-leaders.h"

#include "negotiator/rules/support.h"

#include <math.h>

/* Each search passes over all that is ruled out. Past this many, the domains that are left are listed once,
 * and the anchor is confined to each in turn. */
enum {
    MANY_RULED_OUT = 16
};

/* A match of this attempt, the first of its autocluster. */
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
    GPtrArray *left;      /* of AdGroup, the best last; NULL until they are listed */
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
    g_clear_pointer(&tie->left, g_ptr_array_unref);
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
        if (g_array_index(anchors->placed, Placed, i).job->autocluster == match->job->autocluster)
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

static Tie *listed_tie(const Anchors *anchors, const Job *anchor)
{
    for (guint i = 0; i < anchors->ties->len; i++) {
        Tie *tie = &g_array_index(anchors->ties, Tie, i);
        if (tie->anchor == anchor && tie->left != NULL)
            return tie;
    }
    return NULL;
}

static const AdGroup *next_domain(const Tie *tie)
{
    return tie->left->len > 0 ? tie->left->pdata[tie->left->len - 1] : NULL;
}

static int compare_offers(const void *a, const void *b)
{
    return offer_compare(a, b);
}

/* A slot that makes no offer comes last, since a rollback or a preemption may yet make room. */
static void list_domains(const Anchors *anchors, Tie *tie)
{
    const RuleContext *context = anchors->context;
    const GPtrArray *slots = pool_slots(context->pool);
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    for (guint i = 0; i < slots->len; i++) {
        Offer offer;
        if (matcher_consider(context->matcher, tie->anchor, slots->pdata[i], &offer) != REFUSAL_NONE)
            offer.ranks[RANK_PRE_JOB] = -INFINITY;
        g_array_append_val(offers, offer);
    }
    g_array_sort(offers, compare_offers);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) best_first = g_ptr_array_new();
    for (guint i = 0; i < offers->len; i++) {
        const Slot *slot = g_array_index(offers, Offer, i).slot;
        void *domain = (void *)affinity_domain(anchors->affinity, tie->follower, slot);
        if (domain != NULL && !g_hash_table_contains(tie->ruled_out, domain) &&
            g_hash_table_add(listed, domain))
            g_ptr_array_add(best_first, domain);
    }
    tie->left = g_ptr_array_sized_new(best_first->len);
    for (guint i = best_first->len; i-- > 0;)
        g_ptr_array_add(tie->left, best_first->pdata[i]);
}

static bool is_placed(const Anchors *anchors, const Job *job)
{
    for (guint i = 0; i < anchors->placed->len; i++)
        if (g_array_index(anchors->placed, Placed, i).job == job)
            return true;
    return false;
}

/* It stands in for a member like it, which has found no domain. */
static bool is_substitute(const Anchors *anchors, const Placed *anchor)
{
    for (guint i = 0; anchor->alone && i < anchors->ties->len; i++) {
        const Job *earlier = g_array_index(anchors->ties, Tie, i).anchor;
        if (affinity_sees_alike(anchors->affinity, earlier, anchor->job) && !is_placed(anchors, earlier))
            return true;
    }
    return false;
}

static void rule_out(Anchors *anchors, const Gang *gang, const Placed *anchor, const Job *follower)
{
    Tie *tie = tie_for(anchors, gang, anchor, follower);
    const AdGroup *domain = affinity_domain(anchors->affinity, follower, anchor->slot);
    bool is_new = g_hash_table_add(tie->ruled_out, (void *)domain);
    g_assert(is_new);
    /* One that must itself follow another cannot be sent just anywhere. */
    bool is_free = anchor->alone || job_attribute(anchor->job->ad, NAME("Affinity")) == NULL;
    if (tie->left != NULL)
        g_ptr_array_remove_index(tie->left, tie->left->len - 1);
    else if (is_free && g_hash_table_size(tie->ruled_out) == MANY_RULED_OUT &&
             !listed_tie(anchors, anchor->job))
        list_domains(anchors, tie);
}

bool anchors_rule_out(Anchors *anchors, const Gang *gang)
{
    for (guint i = 0; i < anchors->ties->len; i++) {
        const Tie *tie = &g_array_index(anchors->ties, Tie, i);
        if (tie->left != NULL && tie->left->len > 0 && !is_placed(anchors, tie->anchor)) {
            g_ptr_array_remove_index(tie->left, tie->left->len - 1);
            return true;
        }
    }
    bool needs_all = gang_shortfall(gang) == gang->idle;
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        bool complete = cycle_matched(anchors->context->cycle, run) == run->count;
        const Placed *anchor = complete ? NULL : anchor_of(anchors, run->jobs[0]);
        if (anchor != NULL && !(needs_all && is_substitute(anchors, anchor))) {
            rule_out(anchors, gang, anchor, run->jobs[0]);
            return true;
        }
    }
    return false;
}

const GPtrArray *anchors_confine(const Anchors *anchors, const Job *job)
{
    const Tie *tie = listed_tie(anchors, job);
    return tie != NULL && next_domain(tie) != NULL ? next_domain(tie)->members : NULL;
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
        if (domain == NULL || (tie->left != NULL && domain != next_domain(tie)) ||
            g_hash_table_contains(tie->ruled_out, domain) || !has_room(anchors, tie, domain))
            return false;
    }
    return true;
}
