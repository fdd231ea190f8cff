/* A slot and a job each come to a vector of Amounts, and the job cannot fit unless the slot's is at least the
 * job's in every place. Of the slots' vectors only the largest for their cost are kept, which are few.
 *
 * A match only takes from what is left, and its undoing adds that one slot again. What the rules spare holds
 * only until the matcher changes. The slots are measured afresh once the vain searches since the last time
 * have cost more than that pass will, so a cycle in which jobs find their slots never pays for it. Each pass
 * that spares few searches doubles the wait for the next. */
#include "negotiator/cycle/room.h"

#include "negotiator/cycle/refused-queues.h"
#include "negotiator/match/index/claim-classes.h"
#include "negotiator/match/least-amounts.h"
#include "negotiator/match/set-aside.h"
#include "negotiator/pool/prefetch.h"
#include "negotiator/pool/tallies.h"

enum {
    MAX_LARGEST = 16,
    MAX_SMALLEST = 32,
    SLOTS_PER_VAIN_SEARCH = 4,
    CLAIM_CLASSES_PER_RUN = 4,
};

/* What a slot has, and the least that an offer of it costs. */
typedef struct {
    Amounts amounts;
    double cost;
} Capacity;

/* Each slot's is within one of these. Those with most cores come first, since most of a full pool has none.
 */
typedef struct {
    Capacity items[MAX_LARGEST];
    uint32_t count;
} Largest;

/* Of the free slots, or of the occupied ones. */
typedef struct {
    bool is_measured;
    uint64_t version;               /* the matcher's, when it was measured */
    uint64_t vain_searches, spared; /* since then */
    unsigned doublings;             /* of the wait for the next pass */
    Largest left;
    Largest spare; /* for free slots: less what the rules withhold */
} Survey;

/* The free slots that have cores left, one by one, if they are few. */
typedef struct {
    struct {
        const Slot *slot;
        Capacity left, spare;
    } items[MOST_REFUSING_SLOTS];
    uint32_t count;
    Largest others;
    RefusedQueues *queues; /* made when needed */
} FewSlots;

/* Of the occupied slots that PREEMPTION_REQUIREMENTS may grant to the job last asked about. */
typedef struct {
    ClaimClasses *claims; /* NULL until the slots are measured */
    Largest *by_class;
    bool is_gathered;
    uint64_t version; /* of the permissions, when it was */
    Largest largest;
} Permitted;

struct PoolRoom {
    Cycle *cycle;
    Survey surveys[2]; /* by whether the slots are occupied */
    FewSlots few;
    Permitted permitted;
};

PoolRoom *room_new(Cycle *cycle)
{
    if (cycle->options.without_shortcuts || cycle->policy->match.engine == ENGINE_REFERENCE)
        return NULL;
    PoolRoom *room = context_new0(&cycle->context, PoolRoom, 1);
    room->cycle = cycle;
    return room;
}

static bool is_within(const Capacity *a, const Capacity *b)
{
    return a->cost >= b->cost && amounts_within(&a->amounts, &b->amounts);
}

static float cores(const Capacity *capacity)
{
    return capacity->amounts.of[MEASURE_CPUS];
}

static bool largest_hold(const Largest *largest, const Capacity *capacity)
{
    for (uint32_t i = 0; i < largest->count && cores(&largest->items[i]) >= cores(capacity); i++)
        if (is_within(capacity, &largest->items[i]))
            return true;
    return false;
}

/* How much is lost if one stands for both: the parts by which they differ, added up. */
static double distance(const Capacity *a, const Capacity *b)
{
    double sum = a->cost != b->cost;
    for (size_t i = 0; i < G_N_ELEMENTS(a->amounts.of); i++) {
        double less = MIN(a->amounts.of[i], b->amounts.of[i]), more = MAX(a->amounts.of[i], b->amounts.of[i]);
        sum += less == more ? 0 : less > 0 ? 1 - less / more : 1;
    }
    return sum;
}

static void widen_to_nearest(const Largest *largest, Capacity *capacity)
{
    const Capacity *nearest = largest->items;
    double least = INFINITY;
    for (const Capacity *item = largest->items; item < largest->items + largest->count; item++) {
        double apart = distance(item, capacity);
        nearest = apart < least ? item : nearest;
        least = lesser(apart, least);
    }
    capacity->cost = lesser(capacity->cost, nearest->cost);
    amounts_widen(&capacity->amounts, &nearest->amounts);
}

static void largest_add(Largest *largest, Capacity capacity)
{
    if (largest_hold(largest, &capacity))
        return;
    if (largest->count == MAX_LARGEST)
        widen_to_nearest(largest, &capacity);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < largest->count; i++)
        if (!is_within(&largest->items[i], &capacity))
            largest->items[kept++] = largest->items[i];
    largest->count = kept + 1;
    for (; kept > 0 && cores(&largest->items[kept - 1]) < cores(&capacity); kept--)
        largest->items[kept] = largest->items[kept - 1];
    largest->items[kept] = capacity;
}

static Capacity capacity_of(const PoolRoom *room, const Slot *slot)
{
    return (Capacity){slot_most_amounts(room->cycle->matcher, slot),
                      slot->slot_class->resources == NULL ? slot->weight : 0};
}

/* Its cost is infinite if the rules admit no offer. */
static Capacity spare_of(const PoolRoom *room, const Slot *slot, Capacity capacity)
{
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double spare = rules_spare(room->cycle, slot, measure_name(measure));
        if (spare < 0)
            return (Capacity){.cost = INFINITY};
        amounts_limit_cut(&capacity.amounts, measure, spare);
    }
    return capacity;
}

static void add_free_slot(PoolRoom *room, const Slot *slot, Capacity left)
{
    const Capacity spare = spare_of(room, slot, left);
    if (!isinf(spare.cost))
        largest_add(&room->surveys[false].spare, spare);
    FewSlots *few = &room->few;
    if (cores(&left) > 0 && few->count < G_N_ELEMENTS(few->items))
        few->items[few->count++] = (typeof(*few->items)){slot, left, spare};
    else
        largest_add(&few->others, left);
}

static bool is_current(const PoolRoom *room, const Survey *survey)
{
    return survey->is_measured && survey->version == matcher_version(room->cycle->matcher);
}

/* A victim comes back with no word of it, so occupied slots count even while they are taken. */
static void measure(PoolRoom *room, bool occupied)
{
    Survey *survey = &room->surveys[occupied];
    Matcher *matcher = room->cycle->matcher;
    const GPtrArray *slots = pool_classes(room->cycle->context.pool)->offering;
    survey->left.count = survey->spare.count = 0;
    if (!occupied)
        room->few.count = room->few.others.count = 0;
    for (guint i = 0; i < slots->len; i++) {
        prefetch_slots_after(slots, i);
        const Slot *slot = slots->pdata[i];
        if ((slot->occupant != NULL) != occupied || (!occupied && !matcher_is_candidate(matcher, slot)) ||
            matcher_sets_slot_aside(matcher, slot))
            continue;
        const Capacity capacity = capacity_of(room, slot);
        largest_add(&survey->left, capacity);
        if (!occupied)
            add_free_slot(room, slot, capacity);
    }
    survey->is_measured = true;
    survey->version = matcher_version(matcher);
}

void room_note_vain_search(PoolRoom *room, bool occupied)
{
    if (room == NULL)
        return;
    Survey *survey = &room->surveys[occupied];
    /* A second pass over the occupied slots would find the same. */
    if (is_current(room, survey) || (occupied && survey->is_measured))
        return;
    uint64_t price = pool_classes(room->cycle->context.pool)->offering->len / SLOTS_PER_VAIN_SEARCH;
    if (++survey->vain_searches <= price << survey->doublings)
        return;
    survey->doublings = survey->is_measured && survey->spared < price ? survey->doublings + 1 : 0;
    survey->vain_searches = survey->spared = 0;
    measure(room, occupied);
}

static void add_to_claim_class(PoolRoom *room, const Slot *slot)
{
    Permitted *permitted = &room->permitted;
    largest_add(&permitted->by_class[permitted->claims->class_of[slot->index]], capacity_of(room, slot));
    permitted->is_gathered = false;
}

static void measure_claim_classes(PoolRoom *room)
{
    Permitted *permitted = &room->permitted;
    permitted->claims = matcher_claim_classes(room->cycle->matcher);
    permitted->by_class = context_new0(&room->cycle->context, Largest, permitted->claims->count);
    const GPtrArray *slots = pool_classes(room->cycle->context.pool)->offering;
    for (guint i = 0; i < slots->len; i++)
        if (((const Slot *)slots->pdata[i])->occupant != NULL)
            add_to_claim_class(room, slots->pdata[i]);
}

static void gather_permitted(Permitted *permitted, const Job *job)
{
    ClaimClasses *claims = permitted->claims;
    claim_classes_ask(claims, job);
    permitted->largest.count = 0;
    for (uint32_t number = 0; number < claims->count; number++) {
        const Largest *of_class = &permitted->by_class[number];
        for (uint32_t i = 0; claims->permissions[number] != PERMISSION_REFUSED && i < of_class->count; i++)
            largest_add(&permitted->largest, of_class->items[i]);
    }
    permitted->is_gathered = true;
    permitted->version = claims->version;
}

static bool is_gathered_for(const Permitted *permitted, const Job *job)
{
    return permitted->is_gathered && permitted->version == permitted->claims->version &&
           claim_classes_are_current(permitted->claims, job);
}

void room_note_undoing(PoolRoom *room, const Slot *slot)
{
    Survey *survey = room != NULL ? &room->surveys[slot->occupant != NULL] : NULL;
    if (survey != NULL && survey->is_measured && (slot->occupant == NULL || slot->partitionable))
        largest_add(&survey->left, capacity_of(room, slot));
    if (survey != NULL && survey->is_measured && slot->occupant == NULL)
        largest_add(&room->few.others, capacity_of(room, slot));
    if (room != NULL && room->permitted.claims != NULL && slot->occupant != NULL && slot->partitionable)
        add_to_claim_class(room, slot);
}

static bool rules_out(PoolRoom *room, Survey *survey, const Largest *largest, Autocluster *autocluster,
                      double max_cost)
{
    if (!survey->is_measured)
        return false;
    const Capacity needed = {*job_least_amounts(room->cycle->context.pool, autocluster), max_cost};
    bool too_large = !largest_hold(largest, &needed);
    survey->spared += too_large;
    return too_large;
}

static const Largest *free_largest(const PoolRoom *room, bool gets_only_spare)
{
    const Survey *survey = &room->surveys[false];
    return gets_only_spare && is_current(room, survey) ? &survey->spare : &survey->left;
}

bool room_rules_out_free(PoolRoom *room, Autocluster *autocluster, double max_cost, bool gets_only_spare)
{
    if (room == NULL)
        return false;
    return rules_out(room, &room->surveys[false], free_largest(room, gets_only_spare), autocluster, max_cost);
}

/* Each of a submitter's jobs needs at least one of these. */
typedef struct {
    uint32_t count;
    Amounts items[MAX_SMALLEST];
} Smallest;

static void smallest_add(Smallest *smallest, Amounts amounts)
{
    for (uint32_t i = 0; i < smallest->count; i++)
        if (amounts_within(&smallest->items[i], &amounts))
            return;
    for (size_t i = 0; smallest->count == MAX_SMALLEST && i < G_N_ELEMENTS(amounts.of); i++)
        amounts.of[i] = MIN(amounts.of[i], smallest->items[MAX_SMALLEST - 1].of[i]);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < smallest->count; i++)
        if (!amounts_within(&amounts, &smallest->items[i]))
            smallest->items[kept++] = smallest->items[i];
    smallest->items[kept] = amounts;
    smallest->count = kept + 1;
}

static const Smallest *smallest_jobs(Pool *pool, const Submitter *submitter)
{
    void **memo = submitter_memo(submitter, MEMO_SMALLEST_JOBS);
    if (*memo == NULL) {
        *memo = g_new0(Smallest, 1);
        for (uint32_t i = 0; i < submitter->run_count; i++) {
            if (!submitter->runs[i].autocluster->least_is_known)
                prefetch_classes_after(&submitter->runs[i], submitter->runs + submitter->run_count);
            smallest_add(*memo, *job_least_amounts(pool, submitter->runs[i].autocluster));
        }
    }
    return *memo;
}

static bool holds_any(const Largest *largest, const Smallest *smallest)
{
    for (uint32_t i = 0; i < smallest->count; i++)
        if (largest_hold(largest, &(Capacity){smallest->items[i], INFINITY}))
            return true;
    return false;
}

static bool rules_out_all(PoolRoom *room, Survey *survey, const Largest *largest, const Submitter *submitter)
{
    if (holds_any(largest, smallest_jobs(room->cycle->context.pool, submitter)))
        return false;
    survey->spared += submitter->run_count;
    return true;
}

static bool has_room_for_any(const Capacity *capacity, const Smallest *smallest)
{
    for (uint32_t i = 0; !isinf(capacity->cost) && i < smallest->count; i++)
        if (amounts_within(&smallest->items[i], &capacity->amounts))
            return true;
    return false;
}

static bool few_slots_refuse_all(PoolRoom *room, const Submitter *submitter, bool gets_only_spare)
{
    FewSlots *few = &room->few;
    const Smallest *smallest = smallest_jobs(room->cycle->context.pool, submitter);
    if (holds_any(&few->others, smallest))
        return false;
    few->queues = few->queues ?: refused_queues_new(&room->cycle->context);
    bool by_spare = gets_only_spare && is_current(room, &room->surveys[false]);
    QueueCheck check = {.submitter = submitter};
    for (uint32_t i = 0; i < few->count; i++) {
        const Slot *slot = few->items[i].slot;
        if (has_room_for_any(by_spare ? &few->items[i].spare : &few->items[i].left, smallest) &&
            matcher_is_candidate(room->cycle->matcher, slot) &&
            has_room_for_any((Capacity[]){capacity_of(room, slot)}, smallest) &&
            !slot_refuses_queue(few->queues, slot, &check))
            return false;
    }
    room->surveys[false].spared += submitter->run_count;
    return true;
}

bool room_rules_out_all_free(PoolRoom *room, const Submitter *submitter, bool gets_only_spare)
{
    return room != NULL && room->surveys[false].is_measured && submitter->run_count > 0 &&
           (rules_out_all(room, &room->surveys[false], free_largest(room, gets_only_spare), submitter) ||
            few_slots_refuse_all(room, submitter, gets_only_spare));
}

bool room_rules_out_occupied(PoolRoom *room, const Request *request)
{
    const double *max_cost = request->max_cost;
    return room != NULL &&
           rules_out(room, &room->surveys[true], &room->surveys[true].left, request->job->autocluster,
                     greater(max_cost[OFFER_RANK_PREEMPTION], max_cost[OFFER_PRIORITY_PREEMPTION]));
}

bool room_rules_out_permitted(PoolRoom *room, const Job *job, double max_cost)
{
    return room != NULL && is_gathered_for(&room->permitted, job) &&
           rules_out(room, &room->surveys[true], &room->permitted.largest, job->autocluster, max_cost);
}

/* Gathering costs a step for each claim class, which only a long enough queue repays. */
bool room_rules_out_all_permitted(PoolRoom *room, const Submitter *submitter)
{
    if (room == NULL || !room->surveys[true].is_measured)
        return false;
    Permitted *permitted = &room->permitted;
    if (permitted->claims == NULL)
        measure_claim_classes(room);
    if (!claim_classes_go_by_submitter(permitted->claims) ||
        submitter->run_count <= permitted->claims->count / CLAIM_CLASSES_PER_RUN)
        return false;
    const Job *any = submitter->runs[0].jobs[0];
    if (!is_gathered_for(permitted, any))
        gather_permitted(permitted, any);
    return rules_out_all(room, &room->surveys[true], &permitted->largest, submitter);
}
