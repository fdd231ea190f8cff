/* A slot and a job each come to a vector of Amounts, and the job cannot fit unless the slot's is at least the
 * job's in every place. Of the slots' vectors only the largest are kept, which are few.
 *
 * They hold until the matcher changes. They are measured again once the vain searches since then have cost
 * more than that pass over the slots will, so a cycle in which jobs find their slots never pays for it. */
#include "negotiator/cycle/room.h"

#include "negotiator/match/least-amounts.h"
#include "negotiator/pool/classes.h"

enum {
    MAX_LARGEST = 16,
    SLOTS_PER_VAIN_SEARCH = 16,
};

/* Each slot's vector is within one of these. */
typedef struct {
    Amounts items[MAX_LARGEST];
    uint32_t count;
} Largest;

struct FreeRoom {
    Cycle *cycle;
    bool is_measured;
    uint64_t version; /* the matcher's, when it was measured */
    uint32_t vain_searches;
    Largest left;
    Largest spare; /* less what the rules withhold */
};

FreeRoom *room_new(Cycle *cycle)
{
    if (cycle->options.without_shortcuts || cycle->policy->match.engine == ENGINE_REFERENCE)
        return NULL;
    FreeRoom *room = context_new0(&cycle->context, FreeRoom, 1);
    room->cycle = cycle;
    return room;
}

static bool largest_hold(const Largest *largest, const Amounts *amounts)
{
    for (uint32_t i = 0; i < largest->count; i++)
        if (amounts_within(amounts, &largest->items[i]))
            return true;
    return false;
}

static void largest_add(Largest *largest, Amounts amounts)
{
    if (largest_hold(largest, &amounts))
        return;
    if (largest->count == MAX_LARGEST)
        for (size_t i = 0; i < G_N_ELEMENTS(amounts.of); i++)
            amounts.of[i] = fmaxf(amounts.of[i], largest->items[MAX_LARGEST - 1].of[i]);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < largest->count; i++)
        if (!amounts_within(&largest->items[i], &amounts))
            largest->items[kept++] = largest->items[i];
    largest->items[kept] = amounts;
    largest->count = kept + 1;
}

static void add_slot(FreeRoom *room, const Slot *slot)
{
    Amounts amounts = slot_most_amounts(room->cycle->matcher, slot);
    largest_add(&room->left, amounts);
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double spare = rules_spare(room->cycle, slot, measure_name(measure));
        if (spare < 0)
            return;
        amounts_limit_cut(&amounts, measure, spare);
    }
    largest_add(&room->spare, amounts);
}

static bool is_current(const FreeRoom *room)
{
    return room->is_measured && room->version == matcher_version(room->cycle->matcher);
}

void room_note_vain_search(FreeRoom *room)
{
    if (room == NULL || is_current(room))
        return;
    const GPtrArray *slots = pool_classes(room->cycle->context.pool)->offering;
    if (++room->vain_searches <= slots->len / SLOTS_PER_VAIN_SEARCH)
        return;
    Matcher *matcher = room->cycle->matcher;
    room->left.count = room->spare.count = room->vain_searches = 0;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL && matcher_is_candidate(matcher, slot))
            add_slot(room, slot);
    }
    room->is_measured = true;
    room->version = matcher_version(matcher);
}

bool room_rules_out(FreeRoom *room, Autocluster *autocluster, bool gets_only_spare)
{
    return room != NULL && is_current(room) &&
           !largest_hold(gets_only_spare ? &room->spare : &room->left,
                         job_least_amounts(room->cycle->context.pool, autocluster));
}
