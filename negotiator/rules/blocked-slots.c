/* Data: each slot has at most one payer, and the sum of the surcharges made here is the weight left in the
 * slots that have one. change_block() alone keeps that so, and logs each change. The changes of one match
 * start at an entry with `begins_match`, and are undone together.
 *
 * A rival is a waiting job that the payer's AntiAffinity keeps off a slot that it fits. Looking for one costs
 * at most a search of that slot for each autocluster, and one that fits nowhere is not tried again until a
 * rollback. A term with a guard is true of few peers, which are listed. For others, the peers are searched in
 * a tree until one is found, unless that has already cost as much as a list. */
#include "negotiator/rules/blocked-slots.h"

#include <math.h>

typedef struct {
    JobPeer *payer; /* whose submitter pays for what is left of the slot, or NULL */
    double taken;   /* the weight matched in this cycle */
} SlotBlock;

typedef struct {
    const Slot *slot;
    SlotBlock before;
    bool begins_match;
    guint domain_count; /* before it */
} BlockChange;

/* A call to blocked_charge(). */
typedef struct {
    JobPeer *payer;
    const GPtrArray *slots;
} BlockedDomain;

/* What is known of an autocluster as a rival. */
typedef struct {
    uint64_t tried_in;   /* the last search for a rival that tried it */
    uint64_t checked_in; /* the epoch in which `fits_nowhere` was found */
    bool fits_nowhere;
    Size size;
} Rival;

struct BlockedSlots {
    const RuleContext *context;
    Peers *peers;
    SlotBlock *blocks; /* by slot */
    GArray *changes, *domains;
    GPtrArray *one_slot;
    Rival *rivals;          /* by autocluster */
    uint64_t search, epoch; /* an epoch lasts until a match is taken back */
    guint last_found;       /* where in its list the last rival was: the next one usually is too */
};

BlockedSlots *blocked_new(const RuleContext *context, Peers *peers)
{
    BlockedSlots *blocked = context_new0(context, BlockedSlots, 1);
    *blocked = (BlockedSlots){
        .context = context,
        .peers = peers,
        .blocks = context_new0(context, SlotBlock, pool_slots(context->pool)->len),
        .changes = context_array(context, sizeof(BlockChange)),
        .domains = context_array(context, sizeof(BlockedDomain)),
        .rivals = context_new0(context, Rival, pool_autocluster_limit(context->pool)),
        .one_slot = context_list(context, NULL),
        .epoch = 1,
    };
    g_ptr_array_set_size(blocked->one_slot, 1);
    return blocked;
}

static double weight_left(const Slot *slot, const SlotBlock *block)
{
    return fmax(0, slot->weight - block->taken);
}

static void change_block(BlockedSlots *blocked, const Slot *slot, SlotBlock after, bool begins_match)
{
    SlotBlock *block = &blocked->blocks[slot->index];
    g_array_append_vals(blocked->changes, &(BlockChange){slot, *block, begins_match, blocked->domains->len},
                        1);
    if (block->payer != NULL)
        cycle_surcharge(blocked->context->cycle, block->payer->submitter, -weight_left(slot, block));
    *block = after;
    if (block->payer != NULL)
        cycle_surcharge(blocked->context->cycle, block->payer->submitter, weight_left(slot, block));
}

void blocked_record(BlockedSlots *blocked, const Match *match)
{
    SlotBlock after = blocked->blocks[match->slot->index];
    after.taken += match->kind == OFFER_FREE ? match->cost : 0;
    change_block(blocked, match->slot, after, true);
}

/* The cycle takes back the charges. */
void blocked_take_back(BlockedSlots *blocked)
{
    g_assert(blocked->changes->len > 0);
    blocked->epoch++;
    for (bool done = false; !done; g_array_set_size(blocked->changes, blocked->changes->len - 1)) {
        const BlockChange *change = &g_array_index(blocked->changes, BlockChange, blocked->changes->len - 1);
        blocked->blocks[change->slot->index] = change->before;
        g_array_set_size(blocked->domains, change->domain_count);
        done = change->begins_match;
    }
}

static bool rival_fits(BlockedSlots *blocked, const Job *job, const Slot *slot, Size room)
{
    const RuleContext *context = blocked->context;
    Rival *rival = &blocked->rivals[job->autocluster->index];
    if (rival->tried_in == blocked->search)
        return false;
    if (rival->tried_in == 0)
        rival->size = job_size(context->evaluator, job);
    rival->tried_in = blocked->search;
    bool checked = rival->checked_in == blocked->epoch;
    if ((checked && rival->fits_nowhere) || size_copies(room, rival->size) < 1)
        return false;
    blocked->one_slot->pdata[0] = (void *)slot;
    if (fits_free_slot(context, job, blocked->one_slot))
        return true;
    if (!checked) {
        rival->checked_in = blocked->epoch;
        rival->fits_nowhere = !fits_free_slot(context, job, NULL);
    }
    return false;
}

static bool peer_waits_for(BlockedSlots *blocked, const JobPeer *peer, const Slot *slot, Size room)
{
    const Cycle *cycle = blocked->context->cycle;
    const SubmitterRecord *submitter = cycle_submitter(cycle, peer->submitter);
    if (submitter->matched == submitter->idle || submitter->excluded)
        return false;
    for (const PeerRun *one = peer->runs; one != NULL; one = one->earlier) {
        const JobRun *run = one->run;
        if (cycle_matched(cycle, run) < run->count && rival_fits(blocked, run->jobs[0], slot, room))
            return true;
    }
    return false;
}

static bool has_listed_rivals(const BlockedSlots *blocked, const JobPeer *payer)
{
    return payer->terms[ANTI_AFFINITY].guard >= 0 || payer->now.asked_in_vain >= peers_count(blocked->peers);
}

typedef struct {
    BlockedSlots *blocked;
    JobPeer *payer;
    const Slot *slot;
    Size room;
} RivalSearch;

static bool is_rival(JobPeer *peer, void *data)
{
    const RivalSearch *search = data;
    if (peer->submitter == search->payer->submitter)
        return false;
    if (peer_selects(search->blocked->peers, search->payer, ANTI_AFFINITY, peer))
        return peer_waits_for(search->blocked, peer, search->slot, search->room);
    search->payer->now.asked_in_vain++;
    return false;
}

static bool keeps_someone_off(BlockedSlots *blocked, JobPeer *payer, const Slot *slot)
{
    if (slot->occupant != NULL || !matcher_is_candidate(blocked->context->matcher, slot) ||
        weight_left(slot, &blocked->blocks[slot->index]) <= TOLERANCE)
        return false;
    Size room = slot->partitionable ? slot_room(blocked->context, slot) : (Size){INFINITY, INFINITY};
    blocked->search++;
    if (!has_listed_rivals(blocked, payer))
        return peers_any_idle(blocked->peers, payer, room, is_rival,
                              &(RivalSearch){blocked, payer, slot, room});
    const GPtrArray *rivals = peer_objects(blocked->peers, payer, ANTI_AFFINITY);
    for (guint i = 0; i < rivals->len; i++) {
        guint place = (blocked->last_found + i) % rivals->len;
        if (peer_waits_for(blocked, rivals->pdata[place], slot, room)) {
            blocked->last_found = place;
            return true;
        }
    }
    return false;
}

/* Of the slots that no one pays for; only those in `only`, by Slot.index, if that is not NULL. */
static void block_slots(BlockedSlots *blocked, const BlockedDomain *domain, const bool *only)
{
    for (guint i = 0; i < domain->slots->len; i++) {
        const Slot *slot = domain->slots->pdata[i];
        const SlotBlock *block = &blocked->blocks[slot->index];
        if (block->payer == NULL && (only == NULL || only[slot->index]) &&
            keeps_someone_off(blocked, domain->payer, slot))
            change_block(blocked, slot, (SlotBlock){domain->payer, block->taken}, false);
    }
}

bool blocked_may_charge(const BlockedSlots *blocked, JobPeer *payer)
{
    return payer->submitter != NULL && payer->terms[ANTI_AFFINITY].expr != NULL &&
           (!has_listed_rivals(blocked, payer) ||
            peer_objects(blocked->peers, payer, ANTI_AFFINITY)->len > 0);
}

void blocked_charge(BlockedSlots *blocked, JobPeer *payer, const GPtrArray *slots)
{
    if (!blocked_may_charge(blocked, payer))
        return;
    BlockedDomain domain = {payer, slots};
    g_array_append_val(blocked->domains, domain);
    block_slots(blocked, &domain, NULL);
}

void blocked_settle(BlockedSlots *blocked)
{
    const GPtrArray *slots = pool_slots(blocked->context->pool);
    g_autofree bool *released = g_new0(bool, slots->len);
    for (guint i = 0; blocked->domains->len > 0 && i < slots->len; i++) {
        const SlotBlock *block = &blocked->blocks[i];
        released[i] = block->payer != NULL && !keeps_someone_off(blocked, block->payer, slots->pdata[i]);
        if (released[i])
            change_block(blocked, slots->pdata[i], (SlotBlock){NULL, block->taken}, false);
    }
    /* Another job there may keep someone else off. */
    for (guint i = 0; i < blocked->domains->len; i++)
        block_slots(blocked, &g_array_index(blocked->domains, BlockedDomain, i), released);
}
