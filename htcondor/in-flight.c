/* While a claim is in flight its slot is closed, and a stand-in slot and job count for it, towards shares,
 * quotas, limits and rules. The ads that show a claim come one by one, so the pool keeps the machine as it
 * was until they have all come, and then takes them in place of the stand-in. That way a claim counts once,
 * and the pool's size does not dip: either would give a group's share away as surplus.
 *
 * A claim is over in one of two ways:
 * - It was used. The slot has another id, and the ads of its dynamic slots have all come.
 * - It was dropped. The slot keeps the id, but so would a stale ad, so the schedd is asked.
 * A startd does not send a lost ad again for minutes, and loses some whenever the collector restarts. So the
 * slot opens again after a short wait, and the stand-in stays for as long as such an ad is missing.
 * Whatever cannot be known is settled by time, and that is the time of the last look at the collector, so
 * that it stands still while the collector does not answer. */
#include "htcondor/in-flight.h"

#include "classad/job-status.h"
#include "htcondor/for-each.h"
#include "htcondor/pace.h"
#include "htcondor/slot-ads.h"
#include "negotiator/driver/pool-clock.h"
#include "negotiator/pool/slot-names.h"

#include <math.h>

enum {
    /* A startd sends its ads within a second of a change. */
    UPDATE_SECONDS = 3,
    /* The least time that a schedd gets to use an id before a fresh ad can show that it has not. */
    GRACE_SECONDS = 5,
    /* That a schedd which cannot be asked gets to take its leftovers. */
    SLOW_CLAIMS_SECONDS = 15,
    /* Above the number of any real dynamic slot. */
    FIRST_STAND_IN = 1 << 30,
};

AdBuilder *stand_in_new(const Ad *like, const char *name, double weight, const char *schedd_name)
{
    AdBuilder *slot = ad_builder_new(like);
    const Name *const others[] = {NAME("PartitionableSlot"),
                                  NAME("AccountingGroup"),
                                  NAME("Activity"),
                                  NAME("PreemptingUser"),
                                  NAME("JobId"),
                                  NAME("PreemptingAccountingGroup"),
                                  NAME("PreemptingConcurrencyLimits")};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        ad_builder_remove(slot, others[i]);
    ad_builder_set_string(slot, NAME("Name"), name);
    ad_builder_set_string(slot, NAME("State"), "Matched");
    ad_builder_set_string(slot, NAME("RemoteScheddName"), schedd_name);
    ad_builder_set(slot, NAME("DynamicSlot"), value_boolean(true));
    ad_builder_set(slot, NAME("SlotWeight"), quantity_value(weight));
    ad_builder_set(slot, NAME(STAND_IN_WEIGHT), quantity_value(weight));
    return slot;
}

static void put_stand_ins(InFlight *in_flight, IssuedClaim *claim, const CollectorSlot *slot)
{
    g_autofree char *name = dynamic_slot_name(claim->slot, FIRST_STAND_IN | in_flight->stand_ins++);
    AdBuilder *builder = stand_in_new(slot != NULL ? slot->ad : NULL, name, claim->cost, claim->schedd_name);
    ad_builder_set_string(builder, NAME("RemoteUser"), claim->submitter);
    ad_builder_set_string(builder, NAME("ConcurrencyLimits"), claim->limits);
    g_autoptr(ConstAd) stand_in = ad_builder_end(builder);
    driver_put(in_flight->driver, ENTRY_SLOT, claim->digest, stand_in, NULL);
    claim->is_in_pool = true;
    if (claim->job == NULL)
        return;
    builder = ad_builder_new(claim->job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_RUNNING));
    bool is_cut = slot == NULL || literal_number(slot->ad, NAME("PartitionableSlot")) != 0;
    ad_builder_set_string(builder, NAME("RemoteHost"), is_cut ? name : claim->slot);
    g_autoptr(ConstAd) job = ad_builder_end(builder);
    driver_put(in_flight->driver, ENTRY_JOB, claim->digest, job, NULL);
}

static ScheddWord ask_schedd(const InFlight *in_flight, const IssuedClaim *claim, double since,
                             const GPtrArray **slots)
{
    g_autofree char *tag = issued_claim_tag(claim->digest);
    return steady_clock() >= since ? schedds_hold_match(in_flight->schedds, claim->schedd, tag, since, slots)
                                   : SCHEDD_HAS_NOT_SAID;
}

/* The slot has more cores left than were granted. The schedd may have run out of jobs, or may still be at it.
 */
static bool has_stopped_short(const InFlight *in_flight, IssuedClaim *claim, const CollectorSlot *slot)
{
    const GPtrArray *names = NULL;
    ScheddWord word =
        ask_schedd(in_flight, claim, fmax(claim->used_at, claim->held_at) + UPDATE_SECONDS, &names);
    if (word == SCHEDD_CANNOT_SAY)
        return collector_slots_as_of(in_flight->slots) >= claim->used_at + SLOW_CLAIMS_SECONDS;
    if (word != SCHEDD_SAYS_YES)
        return word == SCHEDD_SAYS_NO;
    g_autoptr(GHashTable) children = slot_ad_children(slot->ad);
    bool are_all_shown = true;
    for (guint i = 0; i < names->len; i++)
        are_all_shown &= children != NULL ? g_hash_table_contains(children, names->pdata[i])
                                          : !g_str_equal(names->pdata[i], claim->slot);
    claim->held_at = steady_clock();
    return are_all_shown;
}

static bool is_shown(const InFlight *in_flight, IssuedClaim *claim, const CollectorSlot *slot)
{
    double as_of = collector_slots_as_of(in_flight->slots);
    claim->used_at = claim->used_at > 0 ? claim->used_at : as_of;
    if (as_of >= claim->used_at + LONGEST_PAUSE_SECONDS)
        return true;
    if (claim->cpus_left >= 0 && literal_number(slot->ad, NAME("Cpus")) > claim->cpus_left + TOLERANCE)
        return has_stopped_short(in_flight, claim, slot);
    return collector_slots_have_children(in_flight->slots, slot) || as_of >= claim->used_at + UPDATE_SECONDS;
}

/* One from before a restart cannot tell its slots from older ones, and unseen-usage.c counts it. */
static GPtrArray *find_unseen(const InFlight *in_flight, const IssuedClaim *claim, const CollectorSlot *slot)
{
    double until = claim->used_at + collector_slots_recovery_time(in_flight->slots);
    return slot != NULL && claim->offered != NULL && collector_slots_as_of(in_flight->slots) < until
               ? collector_slots_unseen_children(in_flight->slots, slot, claim->offered)
               : g_ptr_array_new();
}

static void review_unseen(const InFlight *in_flight, const IssuedClaim *claim, const CollectorSlot *slot)
{
    if (claim->unseen->len == 0)
        return;
    g_autoptr(GPtrArray) still = find_unseen(in_flight, claim, slot);
    for (guint i = claim->unseen->len; i-- > 0;)
        if (!g_ptr_array_find_with_equal_func(still, claim->unseen->pdata[i], g_str_equal, NULL))
            g_ptr_array_remove_index_fast(claim->unseen, i);
}

static bool is_job_listed(const InFlight *in_flight, const IssuedClaim *claim)
{
    return collector_slots_as_of(in_flight->slots) >= claim->used_at + 2 * LONGEST_PAUSE_SECONDS ||
           !schedds_lack_running_job(in_flight->schedds, claim->schedd, claim->job, claim->used_at);
}

static bool is_dropped(const InFlight *in_flight, IssuedClaim *claim, const CollectorSlot *slot)
{
    const GPtrArray *names = NULL;
    ScheddWord word = ask_schedd(in_flight, claim, claim->held_at + UPDATE_SECONDS, &names);
    if (word == SCHEDD_SAYS_YES && slot != NULL)
        claim->held_at = steady_clock();
    if (word == SCHEDD_SAYS_NO)
        return true;
    /* The first test holds even if the collector's clock runs ahead of this one. */
    bool is_fresh = slot != NULL && slot->heard != claim->heard && slot->heard >= claim->time + GRACE_SECONDS;
    return (word == SCHEDD_CANNOT_SAY && is_fresh) ||
           collector_slots_as_of(in_flight->slots) >= claim->held_at + LONGEST_PAUSE_SECONDS;
}

/* `digests` gets those of the ids of each slot that is in `hashed`. */
static bool shows_id(const CollectorSlot *slot, const IssuedClaim *claim, GHashTable *hashed,
                     GHashTable *digests)
{
    if (g_hash_table_add(hashed, (gpointer)slot))
        for (char **id = slot->claim_ids; *id != NULL; id++)
            g_hash_table_add(digests, issued_claim_digest(*id));
    return g_hash_table_contains(digests, claim->digest);
}

static void take_out_of_pool(const InFlight *in_flight, const char *digest)
{
    driver_put(in_flight->driver, ENTRY_SLOT, digest, NULL, NULL);
    driver_put(in_flight->driver, ENTRY_JOB, digest, NULL, NULL);
}

/* Takes up what the collector and the schedd now say of it. False if the schedd has dropped it. */
static bool follow_claim(const InFlight *in_flight, IssuedClaim *claim, const CollectorSlot *slot,
                         GHashTable *hashed, GHashTable *digests)
{
    if (claim->is_unsent)
        return true;
    if (claim->is_shown) {
        review_unseen(in_flight, claim, slot);
        return true;
    }
    if (slot == NULL || slot->claim_ids == NULL ||
        (!slot->disowned && shows_id(slot, claim, hashed, digests)))
        return !is_dropped(in_flight, claim, slot);
    claim->is_shown = is_shown(in_flight, claim, slot);
    if (claim->is_shown)
        claim->unseen = find_unseen(in_flight, claim, slot);
    return true;
}

/* Keeps in the pool those that it still needs. False if that is neither. */
static bool update_stand_ins(InFlight *in_flight, IssuedClaim *claim, const CollectorSlot *slot)
{
    bool needs_slot = issued_claim_counts(claim);
    bool needs_job = !claim->is_shown || !is_job_listed(in_flight, claim);
    if (!needs_slot)
        driver_put(in_flight->driver, ENTRY_SLOT, claim->digest, NULL, NULL);
    else if (!claim->is_in_pool)
        put_stand_ins(in_flight, claim, slot);
    if (!needs_job)
        driver_put(in_flight->driver, ENTRY_JOB, claim->digest, NULL, NULL);
    return needs_slot || needs_job;
}

bool in_flight_review(InFlight *in_flight)
{
    g_autoptr(GHashTable) closed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) hashed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool changed = false;
    IssuedClaim *claim;
    FOR_EACH(issued_claims_table(in_flight->issued), claim) {
        const CollectorSlot *slot = collector_slots_find(in_flight->slots, claim->slot);
        bool was_shown = claim->is_shown, counted = issued_claim_counts(claim);
        bool is_held = follow_claim(in_flight, claim, slot, hashed, digests);
        if (!is_held) {
            schedds_note_unused(in_flight->schedds, claim->schedd, claim->submitter);
            take_out_of_pool(in_flight, claim->digest);
        }
        if (claim->is_shown != was_shown || issued_claim_counts(claim) != counted) {
            g_hash_table_add(shown, g_strdup(claim->slot));
            changed = true;
        }
        if (!is_held || !update_stand_ins(in_flight, claim, slot)) {
            g_hash_table_iter_remove(iter);
            changed = true;
        } else if (!claim->is_shown) {
            g_hash_table_add(closed, claim->slot);
            g_hash_table_add(closed, claim->alias ?: claim->slot);
        }
    }
    return collector_slots_update_pool(in_flight->slots, closed, shown) || changed;
}

void in_flight_note_answer(InFlight *in_flight, const char *digest, bool sent)
{
    GHashTable *claims = issued_claims_table(in_flight->issued);
    IssuedClaim *claim = g_hash_table_lookup(claims, digest);
    g_assert(claim != NULL && claim->is_unsent);
    claim->is_unsent = false;
    claim->held_at = steady_clock();
    if (!sent) {
        take_out_of_pool(in_flight, digest);
        g_hash_table_remove(claims, digest);
    }
}
