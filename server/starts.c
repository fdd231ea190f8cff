#include "server/starts.h"

#include "negotiator/live/claim.h"
#include "negotiator/pool/slot-names.h"
#include "server/claim-lifecycle.h"
#include "server/cluster.h"
#include "server/jobs.h"
#include "server/mirror.h"
#include "server/slots.h"

#include <math.h>
#include <string.h>

#define CLAIM_COUNTER "claim"

/* A matched slot, as the earlier matches have left it. */
typedef struct {
    const Ad *ad;
    bool as_foreseen; /* by the cycle */
    uint32_t last_number;
} Cutting;

typedef struct {
    Service *service;
    GHashTable *cuttings; /* by Slot */
    GPtrArray *victims;   /* of the match in hand: the claims on its own advertised slot */
    int64_t last_claim;
} Starter;

static void cutting_free(void *cutting)
{
    ad_unref(((Cutting *)cutting)->ad);
    g_free(cutting);
}

static void replace_ad(Cutting *cutting, const Ad *ad)
{
    ad_unref(cutting->ad);
    cutting->ad = ad;
}

static Cutting *cutting_of(const Starter *starter, const Slot *slot)
{
    Cutting *cutting = g_hash_table_lookup(starter->cuttings, slot);
    const Reflection *reflection = slot->data;
    const Ad *ad = cutting == NULL ? store_get(starter->service->store, STORE_SLOTS, reflection->key) : NULL;
    if (ad != NULL) {
        cutting =
            g_memdup2(&(Cutting){.ad = ad_ref(ad), .as_foreseen = ad == reflection->stored}, sizeof *cutting);
        g_hash_table_insert(starter->cuttings, (void *)slot, cutting);
    }
    return cutting;
}

/* NULL if it has ended, or the machine advertised the occupant itself. */
static Claim *claim_on(const Service *service, const Slot *slot)
{
    Claim *claim = claims_find(service->claims, literal_integer(slot->ad, NAME("ClaimNumber")));
    return claim != NULL && g_str_equal(claim->name, slot->name) ? claim : NULL;
}

static bool gather_victims(const Starter *starter, const Match *match, const char *advertised)
{
    g_ptr_array_set_size(starter->victims, 0);
    for (uint32_t i = 0; i < match->victim_count; i++) {
        Claim *victim = claim_on(starter->service, match->victims[i]);
        if (victim == NULL || !g_str_equal(victim->advertised, advertised))
            continue;
        if (victim->state >= CLAIM_RETIRE)
            return false;
        g_ptr_array_add(starter->victims, victim);
    }
    return true;
}

/* Whether the heir must wait for any of them. */
static bool stop_victims(const Starter *starter, const Match *match, int64_t heir)
{
    Service *service = starter->service;
    bool wait = false;
    for (uint32_t i = 0; i < match->victim_count; i++) {
        Claim *victim = claim_on(service, match->victims[i]);
        if (victim == NULL)
            continue;
        bool in_the_way = g_ptr_array_find(starter->victims, victim, NULL);
        claim_retire(service, victim, VACATED_BY_PREEMPTION, in_the_way ? heir : 0);
        wait |= in_the_way && claim_on(service, match->victims[i]) != NULL;
        service->counts.jobs_preempted++;
    }
    return wait;
}

static uint32_t free_number(const Service *service, const char *advertised, Cutting *cutting)
{
    for (;;) {
        g_autofree char *name = dynamic_slot_name(advertised, ++cutting->last_number);
        if (!claims_hold_name(service->claims, name) &&
            store_get(service->store, STORE_ADVERTISED, name) == NULL)
            return cutting->last_number;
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

static const Claim *open_claim(Starter *starter, Match match, Cutting *cutting, const Ad *advertised,
                               const Ad *stored)
{
    Service *service = starter->service;
    g_autoptr(ConstAd) ad = matched_job(service, &match, stored);
    match.job = &(Job){.ad = ad, .cluster = match.job->cluster, .proc = job_id(ad).proc};
    uint32_t number = match.slot->partitionable ? free_number(service, match.slot->name, cutting) : 0;
    AdBuilder *claim = claim_new(service->evaluator, &match, cutting->ad, number, service->now);
    bool wait = stop_victims(starter, &match, ++starter->last_claim);
    return claims_open(service, claim, starter->last_claim, advertised, ad, wait);
}

static bool start(Starter *starter, const Match *match)
{
    Service *service = starter->service;
    const Reflection *job = match->job->data;
    Cutting *cutting = cutting_of(starter, match->slot);
    const Claim *occupant = claim_on(service, match->slot);
    const Ad *advertised = store_get(service->store, STORE_ADVERTISED,
                                     occupant != NULL ? occupant->advertised : match->slot->name);
    if (store_get(service->store, STORE_JOBS, job->key) != job->stored || cutting == NULL ||
        advertised == NULL)
        return false;
    const char *advertised_name = literal_string(advertised, NAME("Name"));
    if (!gather_victims(starter, match, advertised_name))
        return false;

    bool makes_room = match->slot->partitionable && match->victim_count > 0;
    if (makes_room && !ads_agree_on(cutting->ad, match->slot->ad, NAME("State")))
        return false;
    if (makes_room) {
        cutting->as_foreseen = false;
        replace_ad(cutting, slots_remainder(service, advertised_name, starter->victims));
    }
    bool fits = cutting->as_foreseen || claim_fits(service->evaluator, match, cutting->ad);
    const Claim *claim = fits ? open_claim(starter, *match, cutting, advertised, job->stored) : NULL;
    if (makes_room)
        replace_ad(cutting, slots_remainder(service, advertised_name, NULL));
    else if (fits && match->slot->partitionable)
        replace_ad(cutting, claim_remainder(service->evaluator, cutting->ad, &claim->ad, 1));
    evaluator_reset(service->evaluator);
    return fits;
}

/* False if it has started part of a gang whose rest it had to drop. The whole gang is then marked. */
static bool start_all(Service *service, const CycleResult *result, bool *dropped)
{
    g_autoptr(GHashTable) cuttings = g_hash_table_new_full(NULL, NULL, NULL, cutting_free);
    g_autoptr(GPtrArray) victims = g_ptr_array_new();
    /* Numbers rise with the clock, so that not even a state restored from a backup uses one again. */
    Starter starter = {service, cuttings, victims,
                       MAX(store_counter(service->store, CLAIM_COUNTER), service->started * 1000)};
    bool whole = true;
    for (uint32_t first = 0, end; first < result->match_count; first = end) {
        for (end = first + 1; end < result->match_count && result->matches[end].with_previous;)
            end++;
        uint32_t next = first;
        while (next < end && !dropped[next] && start(&starter, &result->matches[next]))
            next++;
        if (next < end)
            memset(dropped + first, true, end - first);
        whole &= next == first || next == end;
    }
    if (store_is_changed(service->store))
        store_set_counter(service->store, CLAIM_COUNTER, starter.last_claim);
    return whole;
}

uint32_t starts_make(Service *service, const CycleResult *result, bool *dropped)
{
    while (!start_all(service, result, dropped))
        service_rollback(service);
    uint32_t made = 0;
    for (uint32_t i = 0; i < result->match_count; i++)
        made += !dropped[i];
    return made;
}
