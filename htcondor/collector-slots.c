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

struct Offers {
    GPtrArray *slots; /* of SlotOffer */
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
    return cedar_ad_integer(slot, NAME("LastHeardFrom"), 0);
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

static SlotOffer *offer_new(const Setup *setup, const Ad *ad, const Ad *secrets)
{
    SlotOffer *offer = g_new0(SlotOffer, 1);
    AdBuilder *builder = ad_builder_new(ad);
    /* The schedd copies these from the match to the job. */
    if (setup->policy->match.match_exprs != NULL)
        ad_builder_merge(builder, setup->policy->match.match_exprs);
    offer->ad = ad_builder_end(builder);
    offer->heard = last_heard(ad);
    if (secrets != NULL) {
        offer->secrets = ad_ref(secrets);
        offer->claim_ids = claim_ids_in(secrets);
    }
    if (offer->claim_ids != NULL && g_strv_length(offer->claim_ids) > 1)
        drop_empty_and_repeated(offer->claim_ids);
    return offer;
}

static void offer_free(gpointer data)
{
    SlotOffer *offer = data;
    ad_unref(offer->ad);
    ad_unref(offer->secrets);
    g_strfreev(offer->claim_ids);
    g_free(offer);
}

static Offers *pair_up(const Setup *setup, const GPtrArray *slots, const GPtrArray *privates)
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
    Offers *offers = g_new(Offers, 1);
    offers->slots = g_ptr_array_new_full(slots->len, offer_free);
    for (guint i = 0; i < slots->len; i++) {
        const Ad *ad = slots->pdata[i];
        if (*literal_text(ad, NAME("Name")) != '\0' && g_hash_table_lookup(latest, ad) == ad)
            g_ptr_array_add(offers->slots, offer_new(setup, ad, g_hash_table_lookup(secrets, ad)));
    }
    return offers;
}

Offers *offers_fetch(const Setup *setup, bool for_matching, bool with_claim_ids, GError **error)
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

void offers_free(Offers *offers)
{
    g_ptr_array_unref(offers->slots);
    g_free(offers);
}

bool offer_is_offline(const SlotOffer *offer)
{
    return cedar_ad_number(offer->ad, NAME("Offline"), false) != 0;
}

static bool needs_claim_id(const SlotOffer *offer)
{
    return !offer_is_offline(offer) && cedar_ad_number(offer->ad, NAME("WantClaiming"), true) != 0;
}

static bool is_cut(const Ad *slot, bool whole_slots)
{
    return cedar_ad_number(slot, NAME("PartitionableSlot"), false) != 0 &&
           (!whole_slots || ad_lookup(slot, NAME("ConsumptionCpus")) != NULL);
}

/* The cycle cuts the ids like any other resource, and so stops when they run out. */
static void add_claims_resource(AdBuilder *builder, const SlotOffer *offer)
{
    const char *resources = literal_text(offer->ad, NAME("MachineResources"));
    g_autofree char *more = g_strconcat(*resources != '\0' ? resources : "Cpus Memory Disk", " Claims", NULL);
    ad_builder_set_string(builder, NAME("MachineResources"), more);
    ad_builder_set(builder, NAME("Claims"), value_integer(g_strv_length(offer->claim_ids)));
    ad_builder_set(builder, NAME("ConsumptionClaims"), value_integer(1));
}

static const Ad *ad_for_matching(const SlotOffer *offer, bool whole_slots)
{
    AdBuilder *builder = ad_builder_new(offer->ad);
    bool claimable = offer->claim_ids != NULL && *offer->claim_ids != NULL;
    if (ad_lookup(offer->ad, NAME("Requirements")) == NULL || (needs_claim_id(offer) && !claimable) ||
        offer->times_matched > 0) {
        ad_builder_set(builder, NAME("Requirements"), value_boolean(false));
        ad_builder_remove(builder, NAME("NegotiatorRequirements"));
    }
    if (claimable && needs_claim_id(offer) && is_cut(offer->ad, whole_slots))
        add_claims_resource(builder, offer);
    return ad_builder_end(builder);
}

void offers_fill_pool(Offers *offers, Pool *pool, bool whole_slots)
{
    for (guint i = 0; i < offers->slots->len; i++) {
        SlotOffer *offer = offers->slots->pdata[i];
        g_autoptr(ConstAd) ad = ad_for_matching(offer, whole_slots);
        offer->slot = pool_add_slot(pool, ad, offer);
    }
}

/* A part of the slot that is out of the cycle, and is the handout's submitter's if there is one. */
static void add_held_part(Pool *pool, SlotOffer *offer, guint number, double weight, const Handout *handout)
{
    AdBuilder *builder = ad_builder_new(offer->ad);
    g_autofree char *name = g_strdup_printf("%s#%u", literal_text(offer->ad, NAME("Name")), number);
    ad_builder_set_string(builder, NAME("Name"), name);
    ad_builder_set_string(builder, NAME("State"), "Matched");
    ad_builder_set(builder, NAME("SlotWeight"), quantity_value(weight));
    ad_builder_remove(builder, NAME("PartitionableSlot"));
    ad_builder_remove(builder, NAME("PreemptingConcurrencyLimits"));
    if (handout != NULL) {
        ad_builder_set_string(builder, NAME("RemoteUser"), handout->submitter);
        ad_builder_remove(builder, NAME("AccountingGroup"));
        ad_builder_set_string(builder, NAME("ConcurrencyLimits"), handout->limits);
    }
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    pool_add_slot(pool, ad, offer);
}

GPtrArray *offers_apply_handouts(Offers *offers, Pool *pool, Handouts *handouts, double grace, int64_t now)
{
    GPtrArray *all = g_ptr_array_new();
    for (guint i = 0; i < offers->slots->len; i++) {
        SlotOffer *offer = offers->slots->pdata[i];
        const char *name = literal_text(offer->ad, NAME("Name"));
        const GPtrArray *held = handouts_review(handouts, name, offer->claim_ids, offer->heard, grace, now);
        if (held == NULL)
            continue;
        double left = offer->slot->weight;
        pool_remove_slot(pool, g_steal_pointer(&offer->slot));
        for (guint k = 0; k < held->len; k++) {
            const Handout *handout = held->pdata[k];
            add_held_part(pool, offer, k, handout->cost, handout);
            left -= handout->cost;
            g_ptr_array_add(all, held->pdata[k]);
        }
        if (left > TOLERANCE)
            add_held_part(pool, offer, held->len, left, NULL);
    }
    handouts_expire(handouts, now);
    return all;
}

bool offer_take_claim_id(SlotOffer *offer, const char **claim_id)
{
    *claim_id = NULL;
    if (needs_claim_id(offer) &&
        (offer->claim_ids == NULL || (*claim_id = offer->claim_ids[offer->times_matched]) == NULL))
        return false;
    offer->times_matched++;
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

const char *offer_child_claim_id(const SlotOffer *offer, const char *child)
{
    const Expr *names = ad_lookup(offer->ad, NAME("ChildName"));
    const char *name;
    for (size_t i = 0; offer->secrets != NULL && (name = text_item(names, i)) != NULL; i++)
        if (g_str_equal(name, child))
            return text_item(ad_lookup(offer->secrets, NAME("ChildClaimIds")), i);
    return NULL;
}
