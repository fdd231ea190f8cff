#include "negotiator/explain/empty-machines.h"

#include "classad/literal.h"
#include "negotiator/explain/passing.h"
#include "negotiator/match/emptied.h"
#include "negotiator/pool/slot-names.h"

#include <string.h>

/* Which of some slots' ads are cut from which. Most slots state their totals, so each table is made when it
 * is first needed, in one pass. */
typedef struct {
    Evaluator *evaluator;
    const Ad *const *slots;
    size_t count;
    GHashTable *parents;  /* the partitionable slots, by Name and by Machine */
    GHashTable *children; /* by parent: a GPtrArray of its dynamic slots */
} SlotTree;

static void tree_clear(SlotTree *tree)
{
    g_clear_pointer(&tree->parents, g_hash_table_unref);
    g_clear_pointer(&tree->children, g_hash_table_unref);
}

static GHashTable *index_parents(const SlotTree *tree)
{
    Evaluator *evaluator = tree->evaluator;
    GHashTable *parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Name *const keys[] = {NAME("Machine"), NAME("Name")};
    for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
        for (size_t i = 0; i < tree->count; i++)
            if (ad_boolean(evaluator, tree->slots[i], NAME("PartitionableSlot"), false))
                g_hash_table_replace(parents, g_strdup(ad_string(evaluator, tree->slots[i], keys[key], "")),
                                     (void *)tree->slots[i]);
    g_hash_table_remove(parents, "");
    return parents;
}

static const void *find_in_table(void *parents, const char *name)
{
    return g_hash_table_lookup(parents, name);
}

/* Where the name does not tell, any partitionable slot of the machine will do. */
static const Ad *parent_of(SlotTree *tree, const Ad *dynamic)
{
    Evaluator *evaluator = tree->evaluator;
    if (tree->parents == NULL)
        tree->parents = index_parents(tree);
    const char *name = ad_string(evaluator, dynamic, NAME("Name"), "");
    const Ad *parent = look_up_parent(name, find_in_table, tree->parents);
    return parent != NULL
               ? parent
               : g_hash_table_lookup(tree->parents, ad_string(evaluator, dynamic, NAME("Machine"), ""));
}

static bool is_dynamic(const SlotTree *tree, const Ad *slot)
{
    return ad_boolean(tree->evaluator, slot, NAME("DynamicSlot"), false);
}

static const GPtrArray *children_of(const Ad *slot, void *data)
{
    SlotTree *tree = data;
    if (tree->children != NULL)
        return g_hash_table_lookup(tree->children, slot);
    tree->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < tree->count; i++) {
        const Ad *parent = is_dynamic(tree, tree->slots[i]) ? parent_of(tree, tree->slots[i]) : NULL;
        if (parent == NULL)
            continue;
        GPtrArray *children = g_hash_table_lookup(tree->children, parent);
        if (children == NULL)
            g_hash_table_insert(tree->children, (void *)parent, children = g_ptr_array_new());
        g_ptr_array_add(children, (void *)tree->slots[i]);
    }
    return g_hash_table_lookup(tree->children, slot);
}

GPtrArray *slots_emptied(Evaluator *evaluator, const Ad *const *slots, size_t count)
{
    SlotTree tree = {.evaluator = evaluator, .slots = slots, .count = count};
    GPtrArray *emptied = ad_array_new();
    for (size_t i = 0; i < count; i++)
        if (!is_dynamic(&tree, slots[i]))
            g_ptr_array_add(emptied, (void *)slot_emptied(evaluator, slots[i], children_of, &tree));
    tree_clear(&tree);
    return emptied;
}

static bool is_in_state(const Ad *slot, const char *state)
{
    const char *actual = literal_string(slot, NAME("State"));
    return actual != NULL && g_ascii_strcasecmp(actual, state) == 0;
}

static bool is_literally(const Ad *slot, const Name *name, bool truth)
{
    return ad_lookup(slot, name) == expr_from_value(value_boolean(truth));
}

bool slot_ad_is_draining(const Ad *slot)
{
    return is_in_state(slot, "Drained") || is_literally(slot, NAME("Draining"), true);
}

/* A startd that takes no job for now publishes false in place of Requirements, and one that drains may
 * publish the START for filler jobs in place of its own. What it does not publish is taken to accept. */
static void reopen(AdBuilder *builder, const Ad *slot)
{
    bool draining = slot_ad_is_draining(slot), with_owner = is_in_state(slot, "Owner");
    if (!draining && !with_owner && !is_in_state(slot, "Matched") && !is_in_state(slot, "Preempting"))
        return;
    bool shut = is_literally(slot, NAME("Requirements"), false);
    bool by_haggle = ad_lookup(slot, NAME("DrainedBy")) != NULL;
    if (ad_lookup(slot, NAME("Start")) == NULL || (draining && !shut && !by_haggle) ||
        ((draining || with_owner) && is_literally(slot, NAME("Start"), false)))
        ad_builder_set(builder, NAME("Start"), value_boolean(true));
    if (!shut)
        return;
    bool has_limits = ad_lookup(slot, NAME("WithinResourceLimits")) != NULL;
    ad_builder_take(builder, NAME("Requirements"),
                    expr_parse_trusted(has_limits ? "START && WithinResourceLimits" : "START"));
}

const Ad *slot_vacated(const Ad *slot)
{
    const Name *const marks[] = {NAME("RemoteUser"),
                                 NAME("RemoteOwner"),
                                 NAME("AccountingGroup"),
                                 NAME("PreemptingUser"),
                                 NAME("PreemptingAccountingGroup"),
                                 NAME("RetirementTimeRemaining")};
    const struct {
        const Name *name;
        Value value;
    } at_rest[] = {{NAME("Activity"), value_string("Idle", strlen("Idle"))},
                   {NAME("Draining"), value_boolean(false)},
                   {NAME("NumDynamicSlots"), value_integer(0)}};
    AdBuilder *builder = ad_builder_new(slot);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        ad_builder_remove(builder, marks[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(at_rest); i++)
        if (ad_lookup(slot, at_rest[i].name) != NULL)
            ad_builder_set(builder, at_rest[i].name, at_rest[i].value);
    ad_builder_set_string(builder, NAME("State"), "Unclaimed");
    reopen(builder, slot);
    /* A cycle gives slots this, and no recent start adds to it here. */
    const Expr *load = ad_lookup(slot, NAME("LoadAvg"));
    ad_builder_take(builder, NAME("AdjustedLoadAvg"), load != NULL ? expr_ref(load) : expr_from_integer(0));
    return ad_builder_end(builder);
}

const char *slot_closed_because(Evaluator *evaluator, const Slot *slot)
{
    if (slot_ad_is_draining(slot->ad))
        return "is draining";
    if (is_in_state(slot->ad, "Owner"))
        return "is in the Owner state";
    if (slot->shutting_down)
        return "is about to shut down";
    bool in_use = ad_lookup(slot->ad, NAME("RemoteUser")) != NULL || slot->claimant != NULL ||
                  (slot->partitionable && ad_number(evaluator, slot->ad, NAME("Cpus"), 1) <= 0);
    if (slot->candidate || in_use)
        return NULL;
    if (!slot->visible)
        return "is left out by NEGOTIATOR_SLOT_CONSTRAINT as it now stands";
    return is_in_state(slot->ad, "Matched")      ? "is in the Matched state"
           : is_in_state(slot->ad, "Preempting") ? "is in the Preempting state"
                                                 : "is retiring";
}

static bool could_be_visible(Evaluator *evaluator, Passing *passing, const Expr *constraint,
                             const Ad *machine)
{
    g_autoptr(ConstExpr) waived = passing_waive(passing, constraint, machine);
    return value_is_true(
        evaluate(evaluator, waived != NULL ? waived : constraint, &(Scope){.ad = machine}, NULL));
}

EmptyMachines *empty_machines_new(const Pool *pool, const MatchPolicy *policy, int64_t now)
{
    const GPtrArray *slots = pool_slots(pool);
    g_autofree const Ad **ads = g_new(const Ad *, slots->len);
    for (guint i = 0; i < slots->len; i++)
        ads[i] = ((const Slot *)slots->pdata[i])->ad;
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, policy->user_maps);
    g_autoptr(Passing) passing = passing_new(PASSING_IN_KNOBS, NULL, 0);
    SlotTree tree = {.evaluator = evaluator, .slots = ads, .count = slots->len};
    EmptyMachines *empty = g_new(EmptyMachines, 1);
    *empty = (EmptyMachines){ad_array_new(), g_ptr_array_new()};
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->dynamic && parent_of(&tree, slot->ad) != NULL)
            continue;
        g_autoptr(ConstAd) emptied = slot_emptied(evaluator, slot->ad, children_of, &tree);
        g_autoptr(ConstAd) vacated = slot_vacated(emptied);
        if (!slot->visible && !could_be_visible(evaluator, passing, policy->slot_constraint, vacated))
            continue;
        g_ptr_array_add(empty->ads, (void *)g_steal_pointer(&vacated));
        g_ptr_array_add(empty->slots, (void *)slot);
    }
    tree_clear(&tree);
    return empty;
}

void empty_machines_free(EmptyMachines *machines)
{
    g_ptr_array_unref(machines->ads);
    g_ptr_array_unref(machines->slots);
    g_free(machines);
}
