#include "negotiator/rules/gang-leaders.h"

#include "negotiator/rules/support.h"

#include <math.h>

/* Each search passes over all that is ruled out. Past this many, the domains that are left are listed once,
 * and the leader is confined to each in turn. */
enum {
    MANY_RULED_OUT = 16
};

/* A match of this attempt, the first of its autocluster. */
typedef struct {
    const Job *job;
    const Slot *slot;
    bool alone; /* it had no partner to join */
} Placed;

/* Where a leader may not go, for the sake of one follower. */
typedef struct {
    const Job *leader, *follower;
    GHashTable *ruled_out; /* of AdGroup */
    /* A domain without room for this many jobs of this size need not be tried. */
    uint32_t needed;
    Size smallest;
    GHashTable *has_room; /* by AdGroup, in this attempt */
    GPtrArray *left;      /* of AdGroup, the best last; NULL until they are listed */
} LeaderLimit;

struct GangLeaders {
    const RuleContext *context;
    Affinity *affinity;
    GArray *placed, *limits;
};

static void limit_clear(void *data)
{
    LeaderLimit *limit = data;
    g_hash_table_unref(limit->ruled_out);
    g_hash_table_unref(limit->has_room);
    g_clear_pointer(&limit->left, g_ptr_array_unref);
}

GangLeaders *leaders_new(const RuleContext *context, Affinity *affinity)
{
    GangLeaders *leaders = context_new0(context, GangLeaders, 1);
    *leaders = (GangLeaders){context, affinity, context_array(context, sizeof(Placed)),
                             context_array(context, sizeof(LeaderLimit))};
    g_array_set_clear_func(leaders->limits, limit_clear);
    return leaders;
}

void leaders_forget(GangLeaders *leaders)
{
    g_array_set_size(leaders->limits, 0);
}

void leaders_begin_attempt(GangLeaders *leaders)
{
    g_array_set_size(leaders->placed, 0);
    for (guint i = 0; i < leaders->limits->len; i++)
        g_hash_table_remove_all(g_array_index(leaders->limits, LeaderLimit, i).has_room);
}

void leaders_record(GangLeaders *leaders, const Match *match)
{
    for (guint i = leaders->placed->len; i-- > 0;)
        if (g_array_index(leaders->placed, Placed, i).job->autocluster == match->job->autocluster)
            return;
    Placed placed = {match->job, match->slot, affinity_starts_alone(leaders->affinity, match->job)};
    g_array_append_val(leaders->placed, placed);
}

/* One that is like the follower, and itself only joined a partner, opened no domain to it. */
static const Placed *leader_of(const GangLeaders *leaders, const Job *follower)
{
    for (guint i = 0; i < leaders->placed->len; i++) {
        const Placed *placed = &g_array_index(leaders->placed, Placed, i);
        if (affinity_wants(leaders->affinity, follower, placed->job) &&
            (placed->alone || !affinity_sees_alike(leaders->affinity, follower, placed->job)))
            return placed;
    }
    return NULL;
}

/* The members that are like a leader that starts alone all end in its domain, unless they want another. */
static void work_out_need(const GangLeaders *leaders, const Gang *gang, LeaderLimit *limit)
{
    uint32_t others = 0;
    limit->smallest = (Size){INFINITY, INFINITY};
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        if (affinity_sees_alike(leaders->affinity, limit->leader, run->jobs[0]))
            limit->smallest =
                size_least(limit->smallest, job_size(leaders->context->evaluator, run->jobs[0]));
        else if (affinity_wants(leaders->affinity, limit->leader, run->jobs[0]))
            return;
        else
            others += run->count;
    }
    limit->needed = gang_shortfall(gang) - MIN(gang_shortfall(gang), others);
}

static LeaderLimit *limit_for(GangLeaders *leaders, const Gang *gang, const Placed *leader,
                              const Job *follower)
{
    for (guint i = 0; i < leaders->limits->len; i++) {
        LeaderLimit *limit = &g_array_index(leaders->limits, LeaderLimit, i);
        if (limit->leader == leader->job && affinity_sees_alike(leaders->affinity, limit->follower, follower))
            return limit;
    }
    LeaderLimit limit = {leader->job, follower, g_hash_table_new(NULL, NULL),
                         .has_room = g_hash_table_new(NULL, NULL)};
    if (leader->alone && affinity_sees_alike(leaders->affinity, leader->job, follower))
        work_out_need(leaders, gang, &limit);
    g_array_append_val(leaders->limits, limit);
    return &g_array_index(leaders->limits, LeaderLimit, leaders->limits->len - 1);
}

static LeaderLimit *listed_limit(const GangLeaders *leaders, const Job *leader)
{
    for (guint i = 0; i < leaders->limits->len; i++) {
        LeaderLimit *limit = &g_array_index(leaders->limits, LeaderLimit, i);
        if (limit->leader == leader && limit->left != NULL)
            return limit;
    }
    return NULL;
}

static const AdGroup *next_domain(const LeaderLimit *limit)
{
    return limit->left->len > 0 ? limit->left->pdata[limit->left->len - 1] : NULL;
}

static int compare_offers(const void *a, const void *b)
{
    return offer_compare(a, b);
}

/* A slot that makes no offer comes last, since a rollback or a preemption may yet make room. */
static void list_domains(const GangLeaders *leaders, LeaderLimit *limit)
{
    const RuleContext *context = leaders->context;
    const GPtrArray *slots = pool_slots(context->pool);
    g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    for (guint i = 0; i < slots->len; i++) {
        Offer offer;
        if (matcher_consider(context->matcher, limit->leader, slots->pdata[i], &offer) != REFUSAL_NONE)
            offer.ranks[RANK_PRE_JOB] = -INFINITY;
        g_array_append_val(offers, offer);
    }
    g_array_sort(offers, compare_offers);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) best_first = g_ptr_array_new();
    for (guint i = 0; i < offers->len; i++) {
        const Slot *slot = g_array_index(offers, Offer, i).slot;
        void *domain = (void *)affinity_domain(leaders->affinity, limit->follower, slot);
        if (domain != NULL && !g_hash_table_contains(limit->ruled_out, domain) &&
            g_hash_table_add(listed, domain))
            g_ptr_array_add(best_first, domain);
    }
    limit->left = g_ptr_array_sized_new(best_first->len);
    for (guint i = best_first->len; i-- > 0;)
        g_ptr_array_add(limit->left, best_first->pdata[i]);
}

static bool is_placed(const GangLeaders *leaders, const Job *job)
{
    for (guint i = 0; i < leaders->placed->len; i++)
        if (g_array_index(leaders->placed, Placed, i).job == job)
            return true;
    return false;
}

/* It stands in for a member like it, which has found no domain. */
static bool is_substitute(const GangLeaders *leaders, const Placed *leader)
{
    for (guint i = 0; leader->alone && i < leaders->limits->len; i++) {
        const Job *earlier = g_array_index(leaders->limits, LeaderLimit, i).leader;
        if (affinity_sees_alike(leaders->affinity, earlier, leader->job) && !is_placed(leaders, earlier))
            return true;
    }
    return false;
}

static void rule_out(GangLeaders *leaders, const Gang *gang, const Placed *leader, const Job *follower)
{
    LeaderLimit *limit = limit_for(leaders, gang, leader, follower);
    const AdGroup *domain = affinity_domain(leaders->affinity, follower, leader->slot);
    bool is_new = g_hash_table_add(limit->ruled_out, (void *)domain);
    g_assert(is_new);
    /* One that must itself follow another cannot be sent just anywhere. */
    bool is_free = leader->alone || job_attribute(leader->job->ad, NAME("Affinity")) == NULL;
    if (limit->left != NULL)
        g_ptr_array_remove_index(limit->left, limit->left->len - 1);
    else if (is_free && g_hash_table_size(limit->ruled_out) == MANY_RULED_OUT &&
             !listed_limit(leaders, leader->job))
        list_domains(leaders, limit);
}

bool leaders_rule_out(GangLeaders *leaders, const Gang *gang)
{
    for (guint i = 0; i < leaders->limits->len; i++) {
        const LeaderLimit *limit = &g_array_index(leaders->limits, LeaderLimit, i);
        if (limit->left != NULL && limit->left->len > 0 && !is_placed(leaders, limit->leader)) {
            g_ptr_array_remove_index(limit->left, limit->left->len - 1);
            return true;
        }
    }
    bool needs_all = gang_shortfall(gang) == gang->idle;
    for (guint i = 0; i < gang->runs->len; i++) {
        const JobRun *run = gang->runs->pdata[i];
        bool complete = cycle_matched(leaders->context->cycle, run) == run->count;
        const Placed *leader = complete ? NULL : leader_of(leaders, run->jobs[0]);
        if (leader != NULL && !(needs_all && is_substitute(leaders, leader))) {
            rule_out(leaders, gang, leader, run->jobs[0]);
            return true;
        }
    }
    return false;
}

const GPtrArray *leaders_confine(const GangLeaders *leaders, const Job *job)
{
    const LeaderLimit *limit = listed_limit(leaders, job);
    return limit != NULL && next_domain(limit) != NULL ? next_domain(limit)->members : NULL;
}

static bool has_room(const GangLeaders *leaders, const LeaderLimit *limit, const AdGroup *domain)
{
    void *answer = NULL;
    if (!g_hash_table_lookup_extended(limit->has_room, domain, NULL, &answer)) {
        double capacity = slots_capacity(leaders->context, domain->members, limit->smallest, limit->needed);
        answer = GINT_TO_POINTER(capacity >= limit->needed);
        g_hash_table_insert(limit->has_room, (void *)domain, answer);
    }
    return answer != NULL;
}

bool leaders_admit(GangLeaders *leaders, const Job *job, const Slot *slot)
{
    for (guint i = 0; i < leaders->limits->len; i++) {
        const LeaderLimit *limit = &g_array_index(leaders->limits, LeaderLimit, i);
        if (limit->leader != job)
            continue;
        const AdGroup *domain = affinity_domain(leaders->affinity, limit->follower, slot);
        if (domain == NULL || (limit->left != NULL && domain != next_domain(limit)) ||
            g_hash_table_contains(limit->ruled_out, domain) || !has_room(leaders, limit, domain))
            return false;
    }
    return true;
}
