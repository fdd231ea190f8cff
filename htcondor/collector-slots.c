/* A slot's public ad is paired, by name and address, with the private ad that has its claim ids. The pool
 * gets a copy that is changed so that a cycle cannot match it more often than it has ids. A slot with an id
 * still out is replaced by parts that take no job, but count towards the pool's size and their submitters'
 * usage. Each step costs one pass over the slots. */
#include "htcondor/collector-slots.h"

#include <string.h>

#define ACCOUNTING_NAMES                                                                           \
    "MyType Name Machine MyAddress StartdIpAddr LastHeardFrom State Activity EnteredCurrentState " \
    "PartitionableSlot DynamicSlot SlotID Cpus SlotWeight RemoteUser RemoteOwner AccountingGroup " \
    "ConcurrencyLimits PreemptingUser PreemptingAccountingGroup PreemptingConcurrencyLimits"
#define PRIVATE_NAMES "Name MyAddress StartdIpAddr Capability ClaimId ClaimIdList"
#define IS_CLAIMED "TARGET.State =?= \"Claimed\" && TARGET.PartitionableSlot =!= true"
/* With such a Rank, no job can preempt by it. */
#define HAS_NO_PREFERENCE                                                                    \
    "member(unparse(TARGET.Rank), {\"0\", \"0.0\"}) =?= true && ((TARGET.PreemptingRank ?: " \
    "TARGET.CurrentRank) >= 0) =?= true"

struct CollectorSlots {
    GPtrArray *slots; /* of CollectorSlot */
};

static bool can_preempt_by_priority(const Policy *policy)
{
    return policy->pslot_preemption || policy_may_preempt_by_priority(&policy->match);
}

/* A slot that cannot be matched only counts as usage, and a few attributes say that. The collector adds
 * those that they refer to. */
static const Expr *slot_projection(const Policy *policy, bool for_matching)
{
    g_autoptr(GString) names = g_string_new(ACCOUNTING_NAMES);
    g_autoptr(GPtrArray) read = g_ptr_array_new();
    add_names_in(policy->match.slot_weight, read);
    add_names_in(policy->match.pool_size_constraint, read);
    for (guint i = 0; i < read->len; i++)
        g_string_append_printf(names, " %s", ((const Name *)read->pdata[i])->text);
    if (!for_matching)
        return expr_from_string(names->str);
    if (policy->match.preemption && can_preempt_by_priority(policy))
        return NULL;
    const Expr *choice[] = {
        expr_parse_trusted(policy->match.preemption ? IS_CLAIMED " && " HAS_NO_PREFERENCE : IS_CLAIMED),
        expr_from_string(names->str), expr_from_string("")};
    return expr_new_call(NAME("ifThenElse"), choice, G_N_ELEMENTS(choice));
}

static const char *startd_address(const Ad *ad)
{
    const char *address = literal_text(ad, NAME("MyAddress"));
    return *address != '\0' ? address : literal_text(ad, NAME("StartdIpAddr"));
}

static guint hash_slot(gconstpointer ad)
{
    return g_str_hash(literal_text(ad, NAME("Name")));
}

static gboolean same_name(gconstpointer a, gconstpointer b)
{
    return g_str_equal(literal_text(a, NAME("Name")), literal_text(b, NAME("Name")));
}

static gboolean same_slot(gconstpointer a, gconstpointer b)
{
    return same_name(a, b) && g_str_equal(startd_address(a), startd_address(b));
}

static int64_t last_heard(const Ad *slot)
{
    return literal_integer_or(slot, NAME("LastHeardFrom"), 0);
}

static GStrv claim_ids_in(const Ad *secrets)
{
    const char *list = literal_text(secrets, NAME("ClaimIdList"));
    const char *id = literal_text(secrets, NAME("ClaimId"));
    id = *id != '\0' ? id : literal_text(secrets, NAME("Capability"));
    /* An id may have commas in it, but no spaces. */
    return *list != '\0' || *id != '\0' ? g_strsplit(*list != '\0' ? list + strspn(list, " ") : id, " ", 0)
                                        : NULL;
}

static void drop_empty_and_repeated(GStrv ids)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    char **kept = ids;
    for (char **id = ids; *id != NULL; id++) {
        if (**id == '\0' || g_hash_table_contains(seen, *id)) {
            g_free(*id);
        } else {
            g_hash_table_add(seen, *id);
            *kept++ = *id;
        }
    }
    *kept = NULL;
}

static CollectorSlot *collector_slot_new(const Setup *setup, const Ad *ad, const Ad *secrets)
{
    CollectorSlot *listed = g_new0(CollectorSlot, 1);
    AdBuilder *builder = ad_builder_new(ad);
    /* The schedd copies these from the match to the job. */
    if (setup->policy->match.match_exprs != NULL)
        ad_builder_merge(builder, setup->policy->match.match_exprs);
    listed->ad = ad_builder_end(builder);
    listed->heard = last_heard(ad);
    if (secrets != NULL) {
        listed->secrets = ad_ref(secrets);
        listed->claim_ids = claim_ids_in(secrets);
    }
    if (listed->claim_ids != NULL && g_strv_length(listed->claim_ids) > 1)
        drop_empty_and_repeated(listed->claim_ids);
    return listed;
}

static void collector_slot_free(gpointer data)
{
    CollectorSlot *listed = data;
    ad_unref(listed->ad);
    ad_unref(listed->secrets);
    g_strfreev(listed->claim_ids);
    g_free(listed);
}

static CollectorSlots *pair_up(const Setup *setup, const GPtrArray *slots, const GPtrArray *privates)
{
    g_autoptr(GHashTable) secrets = g_hash_table_new(hash_slot, same_slot);
    for (guint i = 0; i < privates->len; i++)
        g_hash_table_add(secrets, privates->pdata[i]);
    /* A startd that came back at another address leaves its old ads behind. */
    g_autoptr(GHashTable) latest = g_hash_table_new(hash_slot, same_name);
    for (guint i = 0; i < slots->len; i++) {
        const Ad *rival = g_hash_table_lookup(latest, slots->pdata[i]);
        if (rival == NULL || last_heard(rival) < last_heard(slots->pdata[i]))
            g_hash_table_add(latest, slots->pdata[i]);
    }
    CollectorSlots *fetched = g_new(CollectorSlots, 1);
    fetched->slots = g_ptr_array_new_full(slots->len, collector_slot_free);
    for (guint i = 0; i < slots->len; i++) {
        const Ad *ad = slots->pdata[i];
        if (*literal_text(ad, NAME("Name")) != '\0' && g_hash_table_lookup(latest, ad) == ad)
            g_ptr_array_add(fetched->slots, collector_slot_new(setup, ad, g_hash_table_lookup(secrets, ad)));
    }
    return fetched;
}

CollectorSlots *collector_slots_fetch(const Setup *setup, bool for_matching, bool with_claim_ids,
                                      GError **error)
{
    g_autoptr(ConstExpr) wanted_secrets =
        expr_from_string(setup->policy->pslot_preemption ? PRIVATE_NAMES " ChildClaimIds" : PRIVATE_NAMES);
    g_autoptr(ConstExpr) wanted = slot_projection(setup->policy, for_matching);
    AdQuery private_query = {CEDAR_QUERY_PRIVATE_SLOTS, NULL, wanted_secrets, AD_WITH_SECRETS};
    AdQuery public_query = {CEDAR_QUERY_SLOTS, setup->slot_constraint, wanted, AD_PUBLIC};
    g_autoptr(GPtrArray) privates = ad_array_new(), slots = ad_array_new();
    /* In the other order, a slot that is claimed meanwhile would look free, with an id that preempts. */
    if ((with_claim_ids && !setup_query(setup, &private_query, privates, error)) ||
        !setup_query(setup, &public_query, slots, error))
        return NULL;
    return pair_up(setup, slots, privates);
}

void collector_slots_free(CollectorSlots *fetched)
{
    g_ptr_array_unref(fetched->slots);
    g_free(fetched);
}

bool collector_slot_is_offline(const CollectorSlot *listed)
{
    return literal_number_or(listed->ad, NAME("Offline"), false) != 0;
}

static bool needs_claim_id(const CollectorSlot *listed)
{
    return !collector_slot_is_offline(listed) &&
           literal_number_or(listed->ad, NAME("WantClaiming"), true) != 0;
}

static bool is_cut(const Ad *slot, bool whole_slots)
{
    return literal_number_or(slot, NAME("PartitionableSlot"), false) != 0 &&
           (!whole_slots || ad_lookup(slot, NAME("ConsumptionCpus")) != NULL);
}

/* The cycle cuts the ids like any other resource, and so stops when they run out. */
static void add_claims_resource(AdBuilder *builder, const CollectorSlot *listed)
{
    const char *resources = literal_text(listed->ad, NAME("MachineResources"));
    g_autofree char *more = g_strconcat(*resources != '\0' ? resources : "Cpus Memory Disk", " Claims", NULL);
    ad_builder_set_string(builder, NAME("MachineResources"), more);
    ad_builder_set(builder, NAME("Claims"), value_integer(g_strv_length(listed->claim_ids)));
    ad_builder_set(builder, NAME("ConsumptionClaims"), value_integer(1));
}

static const Ad *ad_for_matching(const CollectorSlot *listed, bool whole_slots)
{
    AdBuilder *builder = ad_builder_new(listed->ad);
    bool claimable = listed->claim_ids != NULL && *listed->claim_ids != NULL;
    if (ad_lookup(listed->ad, NAME("Requirements")) == NULL || (needs_claim_id(listed) && !claimable) ||
        listed->times_matched > 0) {
        ad_builder_set(builder, NAME("Requirements"), value_boolean(false));
        ad_builder_remove(builder, NAME("NegotiatorRequirements"));
    }
    if (claimable && needs_claim_id(listed) && is_cut(listed->ad, whole_slots))
        add_claims_resource(builder, listed);
    return ad_builder_end(builder);
}

void collector_slots_fill_pool(CollectorSlots *fetched, CycleDriver *driver, bool whole_slots)
{
    driver_remove_all(driver, ENTRY_SLOT);
    for (guint i = 0; i < fetched->slots->len; i++) {
        CollectorSlot *listed = fetched->slots->pdata[i];
        g_autoptr(ConstAd) ad = ad_for_matching(listed, whole_slots);
        listed->entry = NULL;
        driver_put_at(driver, ENTRY_SLOT, &listed->entry, ad, listed);
    }
}

/* A part of the slot that is out of the cycle, and is the issued claim's submitter's if there is one. */
static void add_held_part(CycleDriver *driver, CollectorSlot *listed, guint number, double weight,
                          const IssuedClaim *claim)
{
    AdBuilder *builder = ad_builder_new(listed->ad);
    g_autofree char *name = g_strdup_printf("%s#%u", literal_text(listed->ad, NAME("Name")), number);
    ad_builder_set_string(builder, NAME("Name"), name);
    ad_builder_set_string(builder, NAME("State"), "Matched");
    ad_builder_set(builder, NAME("SlotWeight"), quantity_value(weight));
    ad_builder_remove(builder, NAME("PartitionableSlot"));
    ad_builder_remove(builder, NAME("PreemptingConcurrencyLimits"));
    if (claim != NULL) {
        ad_builder_set_string(builder, NAME("RemoteUser"), claim->submitter);
        ad_builder_remove(builder, NAME("AccountingGroup"));
        ad_builder_set_string(builder, NAME("ConcurrencyLimits"), claim->limits);
    }
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    driver_put(driver, ENTRY_SLOT, NULL, ad, listed);
}

GPtrArray *collector_slots_apply_issued(CollectorSlots *fetched, CycleDriver *driver, IssuedClaims *issued,
                                        double grace, int64_t now)
{
    GPtrArray *all = g_ptr_array_new();
    for (guint i = 0; i < fetched->slots->len; i++) {
        CollectorSlot *listed = fetched->slots->pdata[i];
        const char *name = literal_text(listed->ad, NAME("Name"));
        const GPtrArray *held =
            issued_claims_review(issued, name, listed->claim_ids, listed->heard, grace, now);
        if (held == NULL)
            continue;
        double left = ((const Slot *)driver_entry_member(listed->entry))->weight;
        driver_put_at(driver, ENTRY_SLOT, &listed->entry, NULL, NULL);
        for (guint k = 0; k < held->len; k++) {
            const IssuedClaim *claim = held->pdata[k];
            add_held_part(driver, listed, k, claim->cost, claim);
            left -= claim->cost;
            g_ptr_array_add(all, held->pdata[k]);
        }
        if (left > TOLERANCE)
            add_held_part(driver, listed, held->len, left, NULL);
    }
    issued_claims_expire(issued, now);
    return all;
}

bool collector_slot_take_claim_id(CollectorSlot *listed, const char **claim_id)
{
    *claim_id = NULL;
    if (needs_claim_id(listed) &&
        (listed->claim_ids == NULL || (*claim_id = listed->claim_ids[listed->times_matched]) == NULL))
        return false;
    listed->times_matched++;
    return true;
}

static const char *text_item(const Expr *list, size_t index)
{
    if (list == NULL || expr_kind(list) != EXPR_LIST || index >= expr_child_count(list))
        return NULL;
    const Expr *item = expr_child(list, index);
    return expr_kind(item) == EXPR_LITERAL && expr_literal(item).type == VALUE_STRING
               ? expr_literal(item).string
               : NULL;
}

const char *collector_slot_child_claim_id(const CollectorSlot *listed, const char *child)
{
    const Expr *names = ad_lookup(listed->ad, NAME("ChildName"));
    const char *name;
    for (size_t i = 0; listed->secrets != NULL && (name = text_item(names, i)) != NULL; i++)
        if (g_str_equal(name, child))
            return text_item(ad_lookup(listed->secrets, NAME("ChildClaimIds")), i);
    return NULL;
}
