#include "negotiator/rules/blocked-slots.h"

#include "negotiator/rules/support.h"

#include <math.h>

typedef struct {
    Peer *holder; /* whose submitter pays for what is left of the slot, or NULL */
    double taken; /* the weight matched in this cycle */
} Lock;

typedef struct {
    const Slot *slot;
    Lock before;
    bool begins_match;
    guint aversion_count; /* before it */
} LockChange;

/* A call to lockout_charge(). */
typedef struct {
    Peer *holder;
    const GPtrArray *slots;
} Aversion;

/* What is known of an autocluster as a rival. */
typedef struct {
    uint64_t tried_in;   /* the last search for a rival that tried it */
    uint64_t checked_in; /* the era in which `fits_nowhere` was found */
    bool fits_nowhere;
    Size size;
} Rival;

struct Lockout {
    const RuleContext *context;
    Peers *peers;
    Lock *locks; /* by slot */
    GArray *changes, *aversions;
    GPtrArray *one_slot;
    Rival *rivals;        /* by autocluster */
    uint64_t search, era; /* an era lasts until a match is taken back */
    guint last_found;     /* where in its list the last rival was: the next one usually is too */
};

Lockout *lockout_new(const RuleContext *context, Peers *peers)
{
    Lockout *lockout = g_new(Lockout, 1);
    *lockout = (Lockout){
        .context = context,
        .peers = peers,
        .locks = g_new0(Lock, pool_slots(context->pool)->len),
        .changes = g_array_new(FALSE, FALSE, sizeof(LockChange)),
        .aversions = g_array_new(FALSE, FALSE, sizeof(Aversion)),
        .rivals = g_new0(Rival, pool_autocluster_limit(context->pool)),
        .one_slot = g_ptr_array_new(),
        .era = 1,
    };
    g_ptr_array_set_size(lockout->one_slot, 1);
    return lockout;
}

void lockout_free(Lockout *lockout)
{
    g_free(lockout->locks);
    g_array_unref(lockout->changes);
    g_array_unref(lockout->aversions);
    g_ptr_array_unref(lockout->one_slot);
    g_free(lockout->rivals);
    g_free(lockout);
}

static double weight_left(const Slot *slot, const Lock *lock)
{
    return fmax(0, slot->weight - lock->taken);
}

static void change_lock(Lockout *lockout, const Slot *slot, Lock after, bool begins_match)
{
    Lock *lock = &lockout->locks[slot->index];
    g_array_append_vals(lockout->changes, &(LockChange){slot, *lock, begins_match, lockout->aversions->len},
                        1);
    if (lock->holder != NULL)
        cycle_surcharge(lockout->context->cycle, lock->holder->submitter, -weight_left(slot, lock));
    *lock = after;
    if (lock->holder != NULL)
        cycle_surcharge(lockout->context->cycle, lock->holder->submitter, weight_left(slot, lock));
}

void lockout_record(Lockout *lockout, const Match *match)
{
    Lock after = lockout->locks[match->slot->index];
    after.taken += match->kind == OFFER_FREE ? match->cost : 0;
    change_lock(lockout, match->slot, after, true);
}

/* The cycle takes back the charges. */
void lockout_take_back(Lockout *lockout)
{
    lockout->era++;
    for (bool done = false; !done; g_array_set_size(lockout->changes, lockout->changes->len - 1)) {
        const LockChange *change = &g_array_index(lockout->changes, LockChange, lockout->changes->len - 1);
        lockout->locks[change->slot->index] = change->before;
        g_array_set_size(lockout->aversions, change->aversion_count);
        done = change->begins_match;
    }
}

static bool rival_fits(Lockout *lockout, const Job *job, const Slot *slot, Size room)
{
    const RuleContext *context = lockout->context;
    Rival *rival = &lockout->rivals[job->autocluster->index];
    if (rival->tried_in == lockout->search)
        return false;
    if (rival->tried_in == 0)
        rival->size = job_size(context->evaluator, job);
    rival->tried_in = lockout->search;
    bool checked = rival->checked_in == lockout->era;
    if ((checked && rival->fits_nowhere) || size_copies(room, rival->size) < 1)
        return false;
    lockout->one_slot->pdata[0] = (void *)slot;
    if (fits_free_slot(context, job, lockout->one_slot))
        return true;
    if (!checked) {
        rival->checked_in = lockout->era;
        rival->fits_nowhere = !fits_free_slot(context, job, NULL);
    }
    return false;
}

static bool peer_waits_for(Lockout *lockout, const Peer *peer, const Slot *slot, Size room)
{
    const Cycle *cycle = lockout->context->cycle;
    const SubmitterRecord *submitter = cycle_submitter(cycle, peer->submitter);
    if (submitter->matched == submitter->idle || submitter->excluded)
        return false;
    for (guint i = peer->runs->len; i-- > 0;) {
        const JobRun *run = peer->runs->pdata[i];
        if (cycle_matched(cycle, run) < run->count && rival_fits(lockout, run->jobs[0], slot, room))
            return true;
    }
    return false;
}

static bool keeps_someone_off(Lockout *lockout, Peer *holder, const Slot *slot)
{
    if (slot->occupant != NULL || !matcher_is_candidate(lockout->context->matcher, slot) ||
        weight_left(slot, &lockout->locks[slot->index]) <= TOLERANCE)
        return false;
    const GPtrArray *rivals = peer_objects(lockout->peers, holder, WISH_ANTI_AFFINITY);
    Size room = slot->partitionable ? slot_room(lockout->context, slot) : (Size){INFINITY, INFINITY};
    lockout->search++;
    for (guint i = 0; i < rivals->len; i++) {
        guint place = (lockout->last_found + i) % rivals->len;
        if (peer_waits_for(lockout, rivals->pdata[place], slot, room)) {
            lockout->last_found = place;
            return true;
        }
    }
    return false;
}

/* Of the slots that no one pays for; only those in `only`, by Slot.index, if that is not NULL. */
static void lock_slots(Lockout *lockout, const Aversion *aversion, const bool *only)
{
    for (guint i = 0; i < aversion->slots->len; i++) {
        const Slot *slot = aversion->slots->pdata[i];
        const Lock *lock = &lockout->locks[slot->index];
        if (lock->holder == NULL && (only == NULL || only[slot->index]) &&
            keeps_someone_off(lockout, aversion->holder, slot))
            change_lock(lockout, slot, (Lock){aversion->holder, lock->taken}, false);
    }
}

void lockout_charge(Lockout *lockout, Peer *holder, const GPtrArray *slots)
{
    if (holder->submitter == NULL || peer_objects(lockout->peers, holder, WISH_ANTI_AFFINITY)->len == 0)
        return;
    Aversion aversion = {holder, slots};
    g_array_append_val(lockout->aversions, aversion);
    lock_slots(lockout, &aversion, NULL);
}

void lockout_settle(Lockout *lockout)
{
    const GPtrArray *slots = pool_slots(lockout->context->pool);
    g_autofree bool *released = g_new0(bool, slots->len);
    for (guint i = 0; lockout->aversions->len > 0 && i < slots->len; i++) {
        const Lock *lock = &lockout->locks[i];
        released[i] = lock->holder != NULL && !keeps_someone_off(lockout, lock->holder, slots->pdata[i]);
        if (released[i])
            change_lock(lockout, slots->pdata[i], (Lock){NULL, lock->taken}, false);
    }
    /* Another job there may keep someone else off. */
    for (guint i = 0; i < lockout->aversions->len; i++)
        lock_slots(lockout, &g_array_index(lockout->aversions, Aversion, i), released);
}
