/* Divides the pool down the group tree as quotas, and then moves what is not wanted to those that want more.
 *
 * Parents come before their children in `records`, so quotas are assigned in one pass forwards, and surplus
 * rises in one pass backwards. At each level it is shared by quota, then equally, and what no one takes goes
 * up to the parent. No group is allocated more than it wants, except the root under GROUP_AUTOREGROUP. */
#include "negotiator/cycle/quota.h"

#include "classad/invariant.h"

#include <math.h>

static void divide_among_children(const Policy *policy, GroupRecord *records, GroupRecord *parent)
{
    GroupRecord *children = &records[parent->group->first_child];
    uint32_t count = parent->group->child_count;
    double whole = parent->subtree_quota;
    if (whole <= 0)
        return;

    double fixed = 0, fractions = 0;
    for (uint32_t i = 0; i < count; i++) {
        const Group *child = children[i].group;
        *(child->quota_kind == QUOTA_STATIC ? &fixed : &fractions) += child->configured;
    }
    double shrink = !policy->oversubscription && fixed > whole ? whole / fixed : 1;
    double per_fraction = MAX(0, whole - fixed * shrink) / MAX(1, fractions);

    double given = 0;
    for (uint32_t i = 0; i < count; i++) {
        const Group *child = children[i].group;
        children[i].subtree_quota =
            child->configured * (child->quota_kind == QUOTA_STATIC ? shrink : per_fraction);
        given += children[i].subtree_quota;
    }
    double left = whole - given > TOLERANCE ? whole - given : 0;
    parent->quota = policy->oversubscription && parent->group->parent != NULL ? whole : left;
}

void quotas_assign(const Policy *policy, double pool_size, GroupRecord *records)
{
    records[0].subtree_quota = pool_size;
    for (uint32_t i = 0; i < policy->groups->count; i++) {
        GroupRecord *record = &records[i];
        const Group *group = record->group;
        divide_among_children(policy, records, record);
        if (group->accepts_surplus)
            record->cap = INFINITY;
        else
            record->cap = group->quota_kind == QUOTA_STATIC ? group->configured : record->subtree_quota;
    }
}

typedef struct {
    double want, weight, granted;
} SurplusRequest;

/* A group's request on its parent's spare, and its own submitters' request on the group's. */
typedef struct {
    SurplusRequest subtree, own;
    double spare;
} GroupRequests;

typedef struct {
    GroupRecord *records;
    GroupRequests *requests;
    SurplusRequest **takers; /* scratch */
} Allocation;

/* Shares out `amount`, again and again as takers fill up, and returns what no one took. */
static double fill_requests(SurplusRequest **requests, uint32_t count, double amount, bool equally)
{
    for (bool someone_filled = true; someone_filled && amount > 0;) {
        double total = 0;
        for (uint32_t i = 0; i < count; i++)
            if (requests[i]->want > 0)
                total += equally ? 1 : requests[i]->weight;
        if (total <= 0)
            break;

        double excess = 0;
        someone_filled = false;
        for (uint32_t i = 0; i < count; i++) {
            SurplusRequest *request = requests[i];
            if (request->want <= 0)
                continue;
            double part = amount * (equally ? 1 : request->weight) / total;
            double taken = MIN(part, request->want);
            someone_filled |= part >= request->want;
            excess += part - taken;
            request->want -= taken;
            request->granted += taken;
        }
        amount = excess;
    }
    return amount;
}

/* Shares `amount` between the group and its children that accept surplus; returns the rest. */
static double share_surplus(Allocation *allocation, const Group *group, double amount)
{
    if (amount <= 0)
        return 0;
    SurplusRequest *own = &allocation->requests[group->index].own;
    uint32_t end = group->first_child + group->child_count;
    uint32_t count = 0;
    for (uint32_t i = group->first_child; i < end; i++)
        if (allocation->records[i].group->accepts_surplus)
            allocation->takers[count++] = &allocation->requests[i].subtree;
    allocation->takers[count++] = own;

    amount = fill_requests(allocation->takers, count, amount, false);
    amount = fill_requests(allocation->takers, count, amount, true);

    for (uint32_t i = group->first_child; i < end; i++) {
        SurplusRequest *child = &allocation->requests[i].subtree;
        share_surplus(allocation, allocation->records[i].group, child->granted);
        child->granted = 0;
    }
    return amount;
}

static void allocate_group(Allocation *allocation, GroupRecord *record)
{
    const Group *group = record->group;
    GroupRequests *requests = &allocation->requests[group->index];
    record->allocated = MIN(record->wanted, record->quota);
    record->surplus_given = record->quota - record->allocated;
    requests->own = (SurplusRequest){.want = record->wanted - record->allocated, .weight = record->quota};

    double rest = share_surplus(allocation, group, requests->spare + record->surplus_given);

    requests->subtree = (SurplusRequest){.want = requests->own.want, .weight = record->subtree_quota};
    for (uint32_t i = group->first_child; i < group->first_child + group->child_count; i++)
        if (allocation->records[i].group->accepts_surplus)
            requests->subtree.want += allocation->requests[i].subtree.want;
    if (group->parent != NULL)
        allocation->requests[group->parent->index].spare += rest;
}

void quotas_allocate(const Policy *policy, double pool_size, GroupRecord *records)
{
    uint32_t count = policy->groups->count;
    g_autofree GroupRequests *requests = g_new0(GroupRequests, count);
    g_autofree SurplusRequest **takers = g_new(SurplusRequest *, count);
    Allocation allocation = {records, requests, takers};

    for (uint32_t i = count; i-- > 0;)
        allocate_group(&allocation, &records[i]);
    for (uint32_t i = 0; i < count; i++) {
        records[i].surplus_received = requests[i].own.granted;
        records[i].allocated += requests[i].own.granted;
        INVARIANT(!(records[i].allocated > records[i].wanted + 1e-6 * (1 + fabs(records[i].wanted))));
    }

    GroupRecord *root = &records[0];
    if (root->group->autoregroup) {
        root->wanted += pool_size - root->allocated;
        root->quota = root->allocated = pool_size;
        root->surplus_received = root->surplus_given = 0;
    }
}

/* A group's allocation: the free GPUs of those jobs that it has room for, and the rest by where it comes
 * from. */
typedef struct {
    double gpus;
    SurplusRequest of_quota, of_surplus;
} AllocationParts;

static AllocationParts divide_allocation(const GroupRecord *record, double free_gpus)
{
    double room = record->allocated - record->usage, gpus = 0;
    if (room > 0 && record->gpu_demand > 0)
        gpus = MIN(free_gpus, record->gpu_demand * room / (record->demand - record->usage));
    double own = MIN(record->allocated - gpus, record->quota);
    double more = record->allocated - gpus - own;
    return (AllocationParts){gpus, {.want = own, .weight = record->quota}, {.want = more, .weight = more}};
}

/* The pool without its free GPUs goes to quotas and then to surplus, in proportion to each. */
void quotas_find_attainable(const Policy *policy, double pool_size, double free_gpus, GroupRecord *records)
{
    for (uint32_t i = 0; i < policy->groups->count; i++)
        records[i].attainable = MAX(records[i].allocated, records[i].quota);
    if (free_gpus <= 0)
        return;
    /* Under GROUP_AUTOREGROUP the root is allocated the whole pool, which takes nothing from others. */
    uint32_t first = records[0].group->autoregroup ? 1 : 0, count = policy->groups->count - first;
    g_autofree AllocationParts *parts = g_new(AllocationParts, count);
    g_autofree SurplusRequest **quotas = g_new(SurplusRequest *, count);
    g_autofree SurplusRequest **surpluses = g_new(SurplusRequest *, count);
    for (uint32_t i = 0; i < count; i++) {
        parts[i] = divide_allocation(&records[first + i], free_gpus);
        quotas[i] = &parts[i].of_quota;
        surpluses[i] = &parts[i].of_surplus;
    }
    double rest = fill_requests(quotas, count, pool_size - free_gpus, false);
    fill_requests(surpluses, count, rest, false);
    for (uint32_t i = 0; i < count; i++)
        if (quotas[i]->want + surpluses[i]->want > TOLERANCE)
            records[first + i].attainable = parts[i].gpus + quotas[i]->granted + surpluses[i]->granted;
}
