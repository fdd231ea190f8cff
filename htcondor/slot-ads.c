#include "htcondor/slot-ads.h"

#include <string.h>

#define IDENTIFYING_NAMES "Name MyAddress StartdIpAddr LastHeardFrom"
#define ACCOUNTING_NAMES                                                                    \
    IDENTIFYING_NAMES                                                                       \
    " MyType Machine State Activity EnteredCurrentState PartitionableSlot DynamicSlot "     \
    "SlotID Cpus Memory GPUs SlotWeight RemoteUser RemoteOwner AccountingGroup JobId "      \
    "JobStart RemoteScheddName ConcurrencyLimits PreemptingUser PreemptingAccountingGroup " \
    "PreemptingConcurrencyLimits"
#define PRIVATE_NAMES IDENTIFYING_NAMES " UpdateSequenceNumber NumDynamicSlots Capability ClaimId ClaimIdList"
#define IS_CLAIMED "TARGET.State =?= \"Claimed\" && TARGET.PartitionableSlot =!= true"
#define IS_DYNAMIC "TARGET.DynamicSlot =?= true"
/* With such a Rank, no job can preempt by it. */
#define HAS_NO_PREFERENCE                                                                    \
    "member(unparse(TARGET.Rank), {\"0\", \"0.0\"}) =?= true && ((TARGET.PreemptingRank ?: " \
    "TARGET.CurrentRank) >= 0) =?= true"

enum {
    /* So many that a reservation never takes the ids for what a job needs most of. */
    TOTAL_CLAIMS = 1000000,
};

/* A price goes by which jobs a machine could run, so then a busy static slot's attributes matter too. */
static bool ranks_read_prices(const MatchPolicy *policy)
{
    g_autoptr(GPtrArray) read = g_ptr_array_new();
    add_names_in(policy->pre_job_rank, read);
    add_names_in(policy->post_job_rank, read);
    return name_is_among(NAME("ScarcityPrice"), (const Name *const *)read->pdata, read->len);
}

/* A slot that cannot be matched only counts as usage and as a neighbour, and a few attributes say that. The
 * collector adds those that they refer to. */
static const Expr *slot_projection(const Setup *setup)
{
    const Policy *policy = setup->policy;
    if (policy->match.preemption &&
        (policy->pslot_preemption || policy_may_preempt_by_priority(&policy->match)))
        return NULL;
    g_autoptr(GString) names = g_string_new(ACCOUNTING_NAMES);
    g_autoptr(GPtrArray) read = g_ptr_array_new();
    add_names_in(policy->match.slot_weight, read);
    add_names_in(policy->match.pool_size_constraint, read);
    for (guint i = 0; i < read->len; i++)
        g_string_append_printf(names, " %s", ((const Name *)read->pdata[i])->text);
    g_autofree char *keys = config_expand(setup->config, "AFFINITY_KEYS", NULL);
    g_string_append_printf(names, " %s", keys != NULL ? keys : "");
    g_autofree char *is_brief =
        g_strconcat(IS_CLAIMED, policy->match.preemption ? " && " HAS_NO_PREFERENCE : "",
                    ranks_read_prices(&policy->match) ? " && " IS_DYNAMIC : "", NULL);
    const Expr *choice[] = {expr_parse_trusted(is_brief), expr_from_string(names->str), expr_from_string("")};
    return expr_new_call(NAME("ifThenElse"), choice, G_N_ELEMENTS(choice));
}

SlotQueries slot_queries_new(const Setup *setup)
{
    const Expr *constraint = setup->slot_constraint != NULL ? expr_ref(setup->slot_constraint) : NULL;
    const char *secrets = setup->policy->pslot_preemption ? PRIVATE_NAMES " ChildClaimIds" : PRIVATE_NAMES;
    return (SlotQueries){
        {.command = CEDAR_QUERY_SLOTS, constraint, slot_projection(setup)},
        {.command = CEDAR_QUERY_PRIVATE_SLOTS, NULL, expr_from_string(secrets), AD_WITH_SECRETS},
        {.command = CEDAR_QUERY_SLOTS, constraint, expr_from_string(IDENTIFYING_NAMES)},
    };
}

void slot_queries_clear(SlotQueries *queries)
{
    expr_unref(queries->slots.constraint);
    expr_unref(queries->slots.projection);
    expr_unref(queries->secrets.projection);
    expr_unref(queries->names.projection);
}

bool slot_queries_equal(const SlotQueries *a, const SlotQueries *b)
{
    return expr_equal_or_both_absent(a->slots.constraint, b->slots.constraint) &&
           expr_equal_or_both_absent(a->slots.projection, b->slots.projection) &&
           expr_equal_or_both_absent(a->secrets.projection, b->secrets.projection);
}

const char *slot_ad_address(const Ad *slot)
{
    const char *address = literal_text(slot, NAME("MyAddress"));
    return *address != '\0' ? address : literal_text(slot, NAME("StartdIpAddr"));
}

const char *slot_ad_occupant(const Ad *slot)
{
    return literal_string(slot, NAME("AccountingGroup")) ?: literal_string(slot, NAME("RemoteUser"));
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

GStrv slot_ad_claim_ids(const Ad *secrets)
{
    const char *list = literal_text(secrets, NAME("ClaimIdList"));
    list = *list != '\0' ? list : literal_text(secrets, NAME("ClaimId"));
    /* An id may have commas in it, but no spaces. */
    g_auto(GStrv) ids = g_strsplit(*list != '\0' ? list : literal_text(secrets, NAME("Capability")), " ", 0);
    if (g_strv_length(ids) > 1)
        drop_empty_and_repeated(ids);
    return *ids != NULL ? g_steal_pointer(&ids) : NULL;
}

static Value list_item(const Expr *list, size_t index)
{
    if (list == NULL || expr_kind(list) != EXPR_LIST || index >= expr_child_count(list))
        return VALUE_OF_UNDEFINED;
    const Expr *item = expr_child(list, index);
    return expr_kind(item) == EXPR_LITERAL ? expr_literal(item) : VALUE_OF_UNDEFINED;
}

static const char *text_item(const Expr *list, size_t index)
{
    Value item = list_item(list, index);
    return item.type == VALUE_STRING ? item.string : NULL;
}

GHashTable *slot_ad_children(const Ad *parent)
{
    const Expr *names = ad_lookup(parent, NAME("ChildName"));
    if (names == NULL || expr_kind(names) != EXPR_LIST)
        return NULL;
    GHashTable *children = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (size_t i = 0; i < expr_child_count(names); i++) {
        Value entered = list_item(ad_lookup(parent, NAME("ChildEnteredCurrentState")), i);
        int64_t time = entered.type == VALUE_INTEGER ? entered.integer : 0;
        g_hash_table_insert(children, (char *)(text_item(names, i) ?: ""), g_memdup2(&time, sizeof time));
    }
    return children;
}

const char *collector_slot_child_claim_id(const CollectorSlot *slot, const char *child)
{
    const Expr *names = ad_lookup(slot->ad, NAME("ChildName"));
    const char *name;
    for (size_t i = 0; slot->secrets != NULL && (name = text_item(names, i)) != NULL; i++)
        if (g_str_equal(name, child))
            return text_item(ad_lookup(slot->secrets, NAME("ChildClaimIds")), i);
    return NULL;
}

bool collector_slot_is_offline(const CollectorSlot *slot)
{
    return literal_number(slot->ad, NAME("Offline")) != 0;
}

bool collector_slot_needs_claim_id(const CollectorSlot *slot)
{
    return !collector_slot_is_offline(slot) && literal_number_or(slot->ad, NAME("WantClaiming"), true) != 0;
}

bool collector_slot_has_id_list(const CollectorSlot *slot)
{
    return slot->secrets != NULL && *literal_text(slot->secrets, NAME("ClaimIdList")) != '\0';
}

/* The cycle cuts the ids like any other resource, and so stops when they run out. */
static void add_claims_resource(AdBuilder *builder, const Ad *slot, guint count)
{
    const char *resources = literal_text(slot, NAME("MachineResources"));
    g_autofree char *more = g_strconcat(*resources != '\0' ? resources : "Cpus Memory Disk", " Claims", NULL);
    ad_builder_set_string(builder, NAME("MachineResources"), more);
    ad_builder_set(builder, NAME("Claims"), value_integer(count));
    ad_builder_set(builder, NAME("TotalSlotClaims"), value_integer(TOTAL_CLAIMS));
    ad_builder_set(builder, NAME("ConsumptionClaims"), value_integer(1));
}

/* Otherwise each cycle until the victim has gone would preempt another for the same submitter. */
static void charge_preemptor(AdBuilder *builder, const Ad *slot)
{
    const char *user = literal_string(slot, NAME("PreemptingUser"));
    const char *group = literal_string(slot, NAME("PreemptingAccountingGroup"));
    if (user == NULL)
        return;
    ad_builder_set_string(builder, NAME("RemoteUser"), user);
    ad_builder_take(builder, NAME("AccountingGroup"), group != NULL ? expr_from_string(group) : NULL);
}

const Ad *slot_ad_for_pool(const CollectorSlot *slot, const Setup *setup)
{
    AdBuilder *builder = ad_builder_new(slot->counted);
    charge_preemptor(builder, slot->counted);
    ip_versions_require(builder, slot->ip_versions);
    bool needs_id = collector_slot_needs_claim_id(slot);
    bool is_partitionable = literal_number(slot->ad, NAME("PartitionableSlot")) != 0;
    /* Its claim id may be that of a later job than the ad shows. */
    bool is_behind = !slot->closed && (slot->counted != slot->ad || slot->disowned);
    if (ad_lookup(slot->ad, NAME("Requirements")) == NULL || (needs_id && slot->claim_ids == NULL) ||
        slot->forgotten || is_behind) {
        ad_builder_set(builder, NAME("Requirements"), value_boolean(false));
        ad_builder_remove(builder, NAME("NegotiatorRequirements"));
    } else if (slot->closed) {
        ad_builder_set_string(builder, NAME("State"), "Matched");
    } else if (needs_id && is_partitionable && (collector_slot_has_id_list(slot) || setup->counts_starts)) {
        add_claims_resource(builder, slot->ad, g_strv_length(slot->claim_ids));
    }
    return ad_builder_end(builder);
}
