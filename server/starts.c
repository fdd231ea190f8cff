#include "server/starts.h"

#include "negotiator/driver/claim.h"
#include "negotiator/pool/slot-names.h"
#include "server/claim-lifecycle.h"
#include "server/cluster.h"
#include "server/events.h"
#include "server/jobs.h"

#include <math.h>
#include <string.h>

#define CLAIM_COUNTER "claim"

enum {
    /* In one transaction, unless a gang is larger. */
    STARTS_PER_STEP = 100
};

struct StartPass {
    Service *service;
    const CycleResult *result;
    bool *dropped;
    uint32_t next; /* the first match of the next step */
    GHashTable
        *made_room;       /* the set of Slots whose victims may have left other room than the cycle foresaw */
    GHashTable *foreseen; /* a Slot that only earlier steps have changed, to its ad in the store after them */
    GPtrArray *cut;       /* the Slots that this step found as foreseen */
    GPtrArray *victims;   /* of the match in hand: the claims on its own advertised slot */
    int64_t last_claim;
};

/* Numbers rise with the clock, so that not even a state restored from a backup uses one again. */
static int64_t last_claim_number(const Service *service)
{
    return MAX(store_counter(service->store, CLAIM_COUNTER), service->started * 1000);
}

int64_t starts_take_claim_number(Service *service)
{
    int64_t number = last_claim_number(service) + 1;
    store_set_counter(service->store, CLAIM_COUNTER, number);
    return number;
}

/* NULL if it has ended, or the machine advertised the occupant itself. */
static Claim *claim_on(const Service *service, const Slot *slot)
{
    Claim *claim = claims_find(service->claims, literal_integer(slot->ad, NAME("ClaimNumber")));
    return claim != NULL && g_str_equal(claim->name, slot->name) ? claim : NULL;
}

static bool gather_victims(const StartPass *pass, const Match *match, const AdvertisedSlot *on)
{
    g_ptr_array_set_size(pass->victims, 0);
    for (uint32_t i = 0; i < match->victim_count; i++) {
        Claim *victim = claim_on(pass->service, match->victims[i]);
        if (victim == NULL || victim->base.on != on)
            continue;
        if (!claim_may_be_vacated(victim))
            return false;
        g_ptr_array_add(pass->victims, victim);
    }
    return true;
}

/* Whether the heir must wait for any of them. */
static bool stop_victims(const StartPass *pass, const Match *match, int64_t heir)
{
    Service *service = pass->service;
    bool wait = false;
    for (uint32_t i = 0; i < match->victim_count; i++) {
        Claim *victim = claim_on(service, match->victims[i]);
        if (victim == NULL)
            continue;
        bool in_the_way = g_ptr_array_find(pass->victims, victim, NULL);
        claim_retire(service, victim, VACATED_BY_PREEMPTION, in_the_way ? heir : 0);
        wait |= in_the_way && claim_on(service, match->victims[i]) != NULL;
        service->counts.jobs_preempted++;
    }
    return wait;
}

/* Another slot may be advertised under the name that a number gives. */
static uint32_t free_number(const Service *service, AdvertisedSlot *slot)
{
    for (;;) {
        uint32_t number = advertised_slot_take_number(slot);
        g_autofree char *name = dynamic_slot_name(slot->name, number);
        if (!claims_hold_name(service->claims, name) &&
            store_get(service->store, STORE_ADVERTISED, name) == NULL)
            return number;
    }
}

static void record_rank(AdBuilder *job, const Name *name, double rank)
{
    if (isfinite(rank))
        ad_builder_set(job, name, quantity_value(rank));
    else
        ad_builder_remove(job, name);
}

/* As a schedd does, under their own names and as a record of the match. */
static void pass_on_match_exprs(AdBuilder *job, const Ad *exprs)
{
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = exprs}; exprs != NULL && ad_iter_next(&iter, &name, &expr);) {
        g_autofree char *text = g_strconcat("MATCH_EXP_", name->text, NULL);
        const Name *record = name_intern(text, strlen(text));
        ad_builder_take(job, name, expr_ref(expr));
        ad_builder_take(job, record, expr_ref(expr));
        name_unref(record);
    }
}

/* The job that is to start, with what the match was decided by. */
static const Ad *matched_job(const Service *service, const Match *match, const Ad *stored)
{
    static const char *const kinds[] = {[OFFER_FREE] = "free",
                                        [OFFER_RANK_PREEMPTION] = "rank-preemption",
                                        [OFFER_PRIORITY_PREEMPTION] = "priority-preemption"};
    AdBuilder *job = ad_builder_new(stored);
    if (match->copy) {
        int64_t cluster = match->job->cluster;
        job_set_proc(job, cluster, queue_next_proc(service->queue, cluster), service->now);
    }
    pass_on_match_exprs(job, match->slot->match_exprs);
    ad_builder_set_string(job, NAME("MatchKind"), kinds[match->kind]);
    record_rank(job, NAME("MatchPreJobRank"), match->ranks[RANK_PRE_JOB]);
    record_rank(job, NAME("MatchJobRank"), match->ranks[RANK_JOB]);
    record_rank(job, NAME("MatchPostJobRank"), match->ranks[RANK_POST_JOB]);
    return ad_builder_end(job);
}

/* The slot as the earlier matches and this one's victims leave it; NULL if the match no longer fits it. */
static const Ad *slot_to_claim(const StartPass *pass, const Match *match, AdvertisedSlot *on)
{
    const Slot *seen = match->slot;
    const Ad *stored = store_get(pass->service->store, STORE_SLOTS, seen->name);
    /* A remainder does not show a drain, which the stored slot's State does. */
    if (stored == NULL || !ads_agree_on(stored, seen->ad, NAME("State")))
        return NULL;
    bool makes_room = seen->partitionable && match->victim_count > 0;
    if (makes_room)
        g_hash_table_add(pass->made_room, (void *)seen);
    g_autoptr(ConstAd) slot = seen->partitionable
                                  ? advertised_slot_remainder(on, makes_room ? pass->victims : NULL)
                                  : ad_ref(stored);
    bool as_foreseen = stored == (g_hash_table_lookup(pass->foreseen, seen) ?: seen->data) &&
                       !g_hash_table_contains(pass->made_room, seen);
    if (as_foreseen && seen->partitionable)
        g_ptr_array_add(pass->cut, (void *)seen);
    return as_foreseen || claim_fits(pass->service->evaluator, match, slot) ? g_steal_pointer(&slot) : NULL;
}

static bool start(StartPass *pass, Match match)
{
    Service *service = pass->service;
    const Ad *stored = match.job->data;
    const Claim *occupant = claim_on(service, match.slot);
    AdvertisedSlot *on =
        occupant != NULL ? occupant->base.on : claims_find_slot(service->claims, match.slot->name);
    if (store_get(service->store, STORE_JOBS, job_key(job_id(stored)).text) != stored || on == NULL ||
        !gather_victims(pass, &match, on))
        return false;
    evaluator_reset(service->evaluator);
    g_autoptr(ConstAd) slot = slot_to_claim(pass, &match, on);
    if (slot == NULL)
        return false;
    g_autoptr(ConstAd) job = matched_job(service, &match, stored);
    match.job = &(Job){.ad = job, .cluster = match.job->cluster, .proc = job_id(job).proc};
    uint32_t number = match.slot->partitionable ? free_number(service, on) : 0;
    AdBuilder *claim = claim_new(service->evaluator, &match, slot, number, service->now);
    bool wait = stop_victims(pass, &match, ++pass->last_claim);
    if (match.copy)
        events_note_submits(service, &job, 1);
    claims_open(service, claim, pass->last_claim, on->advertised, job, wait);
    return true;
}

/* Where the match's gang ends. */
static uint32_t end_of_gang(const CycleResult *result, uint32_t match)
{
    uint32_t end = match + 1;
    while (end < result->match_count && result->matches[end].with_previous)
        end++;
    return end;
}

/* False if it has started part of a gang whose rest it had to drop. The whole gang is then marked. */
static bool start_all(StartPass *pass, uint32_t from, uint32_t to)
{
    Service *service = pass->service;
    pass->last_claim = last_claim_number(service);
    g_ptr_array_set_size(pass->cut, 0);
    advertised_slots_begin_cycle(&service->claims->slots);
    bool whole = true;
    for (uint32_t first = from, end; first < to; first = end) {
        end = end_of_gang(pass->result, first);
        uint32_t next = first;
        while (next < end && !pass->dropped[next] && start(pass, pass->result->matches[next]))
            next++;
        if (next < end)
            memset(pass->dropped + first, true, end - first);
        whole &= next == first || next == end;
    }
    if (store_is_changed(service->store))
        store_set_counter(service->store, CLAIM_COUNTER, pass->last_claim);
    return whole;
}

StartPass *starts_begin(Service *service, const CycleResult *result, bool *dropped)
{
    StartPass *pass = g_new(StartPass, 1);
    *pass = (StartPass){.service = service,
                        .result = result,
                        .made_room = g_hash_table_new(NULL, NULL),
                        .foreseen = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ad_unref),
                        .cut = g_ptr_array_new(),
                        .victims = g_ptr_array_new()};
    pass->dropped = dropped;
    return pass;
}

void starts_free(StartPass *pass)
{
    g_hash_table_unref(pass->made_room);
    g_hash_table_unref(pass->foreseen);
    g_ptr_array_unref(pass->cut);
    g_ptr_array_unref(pass->victims);
    g_free(pass);
}

uint32_t starts_make_some(StartPass *pass)
{
    uint32_t from = pass->next;
    while (starts_remain(pass) && pass->next - from < STARTS_PER_STEP)
        pass->next = end_of_gang(pass->result, pass->next);
    while (!start_all(pass, from, pass->next))
        service_rollback(pass->service);
    uint32_t made = 0;
    for (uint32_t i = from; i < pass->next; i++)
        made += !pass->dropped[i];
    return made;
}

void starts_note_commit(StartPass *pass)
{
    for (guint i = 0; starts_remain(pass) && i < pass->cut->len; i++) {
        const Slot *seen = pass->cut->pdata[i];
        const Ad *stored = store_get(pass->service->store, STORE_SLOTS, seen->name);
        if (stored != NULL)
            g_hash_table_insert(pass->foreseen, (void *)seen, (void *)ad_ref(stored));
    }
}

bool starts_remain(const StartPass *pass)
{
    return pass->next < pass->result->match_count;
}

void starts_drop_rest(StartPass *pass)
{
    while (starts_remain(pass))
        pass->dropped[pass->next++] = true;
}
