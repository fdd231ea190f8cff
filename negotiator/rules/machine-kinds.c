/* Each machine's id is the sum of a hash for each of `attributes`. Outside these functions its `kind` is the
 * place of that id, and `present` counts the different ids, of which there are at most MAX_KINDS. */
#include "negotiator/rules/machine-kinds.h"

#include "classad/quantity.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/prefetch.h"
#include "negotiator/pool/slot-names.h"
#include "negotiator/rules/note-lists.h"

#include <string.h>

enum {
    SIGNIFICANT_BITS = 5,
    ID_TABLE_SIZE = 512,
};

/* So that a note holds an id as a plain integer. */
static const uint64_t ID_MASK = (UINT64_C(1) << 60) - 1;
static const double MOST_OF_A_RESOURCE = 1e12;

typedef struct {
    const Name *name;
    double unread; /* for how many seconds */
} KindAttribute;

static inline double rough(double amount)
{
    amount = amount > 0 ? lesser(amount, MOST_OF_A_RESOURCE) : 0;
    int64_t whole = (int64_t)amount + ((double)(int64_t)amount < amount);
    guint dropped = g_bit_storage((gulong)whole >> SIGNIFICANT_BITS) - (whole >> SIGNIFICANT_BITS == 0);
    return (double)(whole >> dropped << dropped);
}

RoughSize rough_size(double cpus, double memory, double gpus)
{
    return (RoughSize){rough(cpus), rough(memory), rough(gpus)};
}

static inline double amount_in(Evaluator *evaluator, const Slot *slot, const Expr *expr)
{
    double amount = 0;
    value_to_number(value_in_ad(evaluator, slot->ad, expr), &amount);
    return amount;
}

/* What a dynamic slot shares with its parent. That is quicker than finding the parent by name. */
static void *parent_key(const Slot *slot)
{
    const Expr *machine = ad_lookup(slot->ad, NAME("Machine")), *id = ad_lookup(slot->ad, NAME("SlotID"));
    uint64_t host = machine != NULL ? expr_hash(machine) : g_str_hash(slot_name_host(slot->name));
    return GSIZE_TO_POINTER(hash_step(host, expr_hash(id ?: expr_from_integer(1))));
}

const SortedMachine *machine_kinds_parent(MachineKinds *kinds, const RuleContext *context,
                                          const Slot *dynamic)
{
    if (kinds->parents == NULL) {
        kinds->parents = context_table(context, NULL, NULL, NULL, NULL);
        for (SortedMachine *at = kinds->machines; at < kinds->machines + kinds->machine_count; at++) {
            const SortedMachine *rival = g_hash_table_lookup(kinds->parents, parent_key(at->slot));
            if (at->slot->partitionable &&
                (rival == NULL || slots_compare_names(&at->slot, &rival->slot) < 0))
                g_hash_table_insert(kinds->parents, parent_key(at->slot), at);
        }
    }
    return g_hash_table_lookup(kinds->parents, parent_key(dynamic));
}

static RoughSize size_left(Evaluator *evaluator, const Slot *slot)
{
    return (RoughSize){amount_in(evaluator, slot, ad_lookup(slot->ad, NAME("Cpus"))),
                       amount_in(evaluator, slot, ad_lookup(slot->ad, NAME("Memory"))),
                       amount_in(evaluator, slot, ad_lookup(slot->ad, NAME("GPUs")))};
}

/* Returns whether it has the resource, and states no total. */
static bool take_total(Evaluator *evaluator, const Slot *slot, const Name *left, const Name *total,
                       double *amount)
{
    const Expr *stated = ad_lookup(slot->ad, total);
    *amount = stated != NULL ? amount_in(evaluator, slot, stated) : *amount;
    return stated == NULL && ad_lookup(slot->ad, left) != NULL;
}

static bool take_totals(Evaluator *evaluator, SortedMachine *machine)
{
    const Slot *slot = machine->slot;
    bool lacks = take_total(evaluator, slot, NAME("Cpus"), NAME("TotalSlotCpus"), &machine->size.cpus);
    lacks |= take_total(evaluator, slot, NAME("Memory"), NAME("TotalSlotMemory"), &machine->size.memory);
    return take_total(evaluator, slot, NAME("GPUs"), NAME("TotalSlotGPUs"), &machine->size.gpus) || lacks;
}

static void add_children(MachineKinds *kinds, const RuleContext *context)
{
    const GPtrArray *slots = pool_slots(context->pool);
    for (guint i = 0; i < slots->len; i++) {
        prefetch_slots_after(slots, i);
        const Slot *slot = slots->pdata[i];
        const SortedMachine *parent = slot->dynamic ? machine_kinds_parent(kinds, context, slot) : NULL;
        if (parent == NULL)
            continue;
        RoughSize *sum = &kinds->machines[parent - kinds->machines].size,
                  cut = size_left(context->evaluator, slot);
        *sum = (RoughSize){sum->cpus + cut.cpus, sum->memory + cut.memory, sum->gpus + cut.gpus};
    }
}

/* A partitionable slot that states no total has what is left of it and what its dynamic slots hold. Sizes are
 * rounded last. */
static void list_machines(MachineKinds *kinds, const RuleContext *context)
{
    const GPtrArray *slots = pool_slots(context->pool);
    kinds->machines = context_own(context, g_new(SortedMachine, slots->len), g_free);
    bool any_lacks_total = false;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->dynamic || !slot->visible)
            continue;
        SortedMachine *machine = &kinds->machines[kinds->machine_count++];
        *machine = (SortedMachine){.slot = slot, .size = size_left(context->evaluator, slot)};
        any_lacks_total |= slot->partitionable && take_totals(context->evaluator, machine);
    }
    if (any_lacks_total)
        add_children(kinds, context);
    for (SortedMachine *at = kinds->machines; at < kinds->machines + kinds->machine_count; at++) {
        if (any_lacks_total && at->slot->partitionable)
            take_totals(context->evaluator, at);
        at->size = rough_size(at->size.cpus, at->size.memory, at->size.gpus);
    }
    kinds->trial_ids = context_own(context, g_new(uint64_t, kinds->machine_count), g_free);
}

static uint64_t hash_of_model(const Ad *device)
{
    const Name *const own[] = {NAME("Id"), NAME("DeviceUuid"), NAME("DevicePciBusId")};
    uint64_t hash = 0;
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = device}; ad_iter_next(&iter, &name, &expr);)
        if (!name_is_among(name, own, G_N_ELEMENTS(own)))
            hash += hash_step(name->hash, expr_hash(expr));
    return hash;
}

/* AvailableGPUs names the free devices, each differently. What counts is which model the machine has. */
static uint64_t hash_of_devices(const SortedMachine *machine)
{
    uint64_t hash = 0;
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = machine->slot->ad};
         machine->size.gpus > 0 && ad_iter_next(&iter, &name, &expr);)
        if (expr_kind(expr) == EXPR_AD && g_str_has_prefix(name->key->text, "gpus_"))
            hash = MAX(hash, hash_of_model(expr_ad(expr)));
    return hash;
}

/* `total` is the attribute that stands for this one in an empty partitionable slot, if it has that. */
static uint64_t hash_of_value(const SortedMachine *machine, const Name *name, const Name *total)
{
    if (name_equal(name, NAME("Cpus")))
        return (uint64_t)machine->size.cpus;
    if (name_equal(name, NAME("Memory")))
        return (uint64_t)machine->size.memory;
    if (name_equal(name, NAME("GPUs")))
        return (uint64_t)machine->size.gpus;
    if (name_equal(name, NAME("AvailableGPUs")))
        return hash_of_devices(machine);
    const Expr *expr = machine->slot->partitionable ? ad_lookup(machine->slot->ad, total) : NULL;
    expr = expr ?: ad_lookup(machine->slot->ad, name);
    return expr != NULL ? expr_hash(expr) : 0;
}

/* A set of at most MAX_KINDS ids, in the order in which they were added. All zeroes is an empty one. */
typedef struct {
    uint64_t ids[MAX_KINDS];
    uint32_t count;
    uint8_t places[ID_TABLE_SIZE]; /* each plus one */
} IdSet;

/* Returns its place; NOWHERE if it is new and the set is full. */
static inline uint32_t id_set_add(IdSet *set, uint64_t id)
{
    size_t bucket = id % ID_TABLE_SIZE;
    for (; set->places[bucket] != 0; bucket = (bucket + 1) % ID_TABLE_SIZE)
        if (set->ids[set->places[bucket] - 1] == id)
            return set->places[bucket] - 1;
    if (set->count == MAX_KINDS)
        return NOWHERE;
    set->ids[set->count++] = id;
    set->places[bucket] = (uint8_t)set->count;
    return set->count - 1;
}

/* Sets trial_ids to the ids with one more attribute, and returns how many differ. With `gives_up`, it stops
 * once those are too many. Too many are NOWHERE. */
static uint32_t try_attribute(MachineKinds *kinds, const Name *name, bool gives_up)
{
    g_autofree char *text = g_strconcat("TotalSlot", name->text, NULL);
    const Name *total = name_intern(text, strlen(text));
    IdSet seen = {0};
    bool too_many = false;
    for (uint32_t i = 0; i < kinds->machine_count && !(too_many && gives_up); i++) {
        const SortedMachine *machine = &kinds->machines[i];
        kinds->trial_ids[i] =
            (machine->id + hash_step(name->hash, hash_of_value(machine, name, total))) & ID_MASK;
        too_many |= id_set_add(&seen, kinds->trial_ids[i]) == NOWHERE;
    }
    name_unref(total);
    return too_many ? NOWHERE : seen.count;
}

static void adopt_trial(MachineKinds *kinds, KindAttribute attribute, uint32_t present)
{
    for (uint32_t i = 0; i < kinds->machine_count; i++)
        kinds->machines[i].id = kinds->trial_ids[i];
    kinds->present = present;
    name_ref(attribute.name);
    g_array_append_val(kinds->attributes, attribute);
}

/* Only if it tells more machines apart, and not too many. */
static bool adopt_attribute(MachineKinds *kinds, KindAttribute attribute)
{
    uint32_t present = try_attribute(kinds, attribute.name, true);
    if (present == NOWHERE || present <= kinds->present)
        return false;
    adopt_trial(kinds, attribute, present);
    return true;
}

static int compare_kinds(const void *left, const void *right)
{
    uint64_t a = ((const MachineKind *)left)->id, b = ((const MachineKind *)right)->id;
    return (a > b) - (a < b);
}

/* Makes the kinds anew from the machines' ids, and from those that `ids` has at first, which are the former
 * kinds' or none. A machine's `kind` is its former one, or NOWHERE. */
static void renumber(MachineKinds *kinds, IdSet *ids)
{
    KindSet all = kind_bit(kinds->count) - 1;
    for (uint32_t place = 0; place < MAX_KINDS; place++)
        kinds->kinds[place].origins = place < ids->count ? kind_bit(place) : 0;
    for (const SortedMachine *machine = kinds->machines; machine < kinds->machines + kinds->machine_count;
         machine++) {
        uint32_t place = id_set_add(ids, machine->id);
        g_assert(place != NOWHERE);
        kinds->kinds[place].origins |= machine->kind != NOWHERE ? kind_bit(machine->kind) : 0;
    }
    kinds->count = ids->count;
    for (uint32_t place = 0; place < kinds->count; place++)
        kinds->kinds[place] = (MachineKind){ids->ids[place], kinds->kinds[place].origins ?: all};
    qsort(kinds->kinds, kinds->count, sizeof(MachineKind), compare_kinds);

    IdSet sorted = {0};
    for (uint32_t place = 0; place < kinds->count; place++)
        id_set_add(&sorted, kinds->kinds[place].id);
    for (SortedMachine *machine = kinds->machines; machine < kinds->machines + kinds->machine_count;
         machine++)
        machine->kind = id_set_add(&sorted, machine->id);
}

static void clear_attribute(void *attribute)
{
    name_unref(((KindAttribute *)attribute)->name);
}

static void start_over(MachineKinds *kinds, const RuleContext *context)
{
    kinds->attributes = context_array(context, sizeof(KindAttribute));
    g_array_set_clear_func(kinds->attributes, clear_attribute);
    kinds->present = 1;
    for (uint32_t i = 0; i < kinds->machine_count; i++)
        kinds->machines[i].id = 0;
}

/* Returns for how long the least recently read has gone unread. */
static double load_attributes(MachineKinds *kinds, const Expr *list, double elapsed)
{
    double longest = 0;
    for (size_t i = 0; i + 1 < MIN(list_length(list), 2 * (size_t)MAX_KINDS); i += 2) {
        Value text = list_literal(list, i);
        if (text.type != VALUE_STRING)
            continue;
        KindAttribute attribute = {name_intern(text.string, text.length),
                                   (double)list_integer(list, i + 1) + elapsed};
        adopt_trial(kinds, attribute, try_attribute(kinds, attribute.name, false));
        name_unref(attribute.name);
        longest = greater(longest, attribute.unread);
    }
    return longest;
}

MachineKinds *machine_kinds_new(const RuleContext *context, const Ad *note, double elapsed, double lifetime,
                                bool *changed)
{
    MachineKinds *kinds = context_new0(context, MachineKinds, 1);
    list_machines(kinds, context);
    start_over(kinds, context);
    bool has_expired = load_attributes(kinds, note_list(note, NAME("Attributes")), elapsed) > lifetime;

    const Expr *stored = note_list(note, NAME("Kinds"));
    IdSet ids = {0};
    for (size_t i = 0; i < list_length(stored); i++)
        id_set_add(&ids, (uint64_t)list_integer(stored, i));
    for (kinds->count = 0; kinds->count < ids.count; kinds->count++)
        kinds->kinds[kinds->count].id = ids.ids[kinds->count];
    IdSet with_new = ids;
    bool too_many = false;
    for (SortedMachine *machine = kinds->machines; machine < kinds->machines + kinds->machine_count;
         machine++) {
        uint32_t place = id_set_add(&with_new, machine->id);
        machine->kind = place < ids.count ? place : NOWHERE;
        too_many |= place == NOWHERE;
    }

    *changed = has_expired || too_many || with_new.count > ids.count;
    if (has_expired || too_many) {
        const GArray *former = kinds->attributes;
        start_over(kinds, context);
        for (guint i = 0; i < former->len; i++)
            if (g_array_index(former, KindAttribute, i).unread <= lifetime)
                adopt_attribute(kinds, g_array_index(former, KindAttribute, i));
        ids = (IdSet){0};
    }
    if (*changed)
        renumber(kinds, &ids);
    return kinds;
}

void machine_kinds_save(const MachineKinds *kinds, AdBuilder *note)
{
    g_autoptr(GPtrArray) items = g_ptr_array_sized_new(MAX_KINDS);
    for (guint i = 0; i < kinds->attributes->len; i++) {
        const KindAttribute *attribute = &g_array_index(kinds->attributes, KindAttribute, i);
        g_ptr_array_add(items, (void *)expr_from_string(attribute->name->key->text));
        g_ptr_array_add(items, (void *)expr_from_value(value_truncated(attribute->unread)));
    }
    note_take_list(note, NAME("Attributes"), items);
    for (uint32_t place = 0; place < kinds->count; place++)
        g_ptr_array_add(items, (void *)expr_from_integer((int64_t)kinds->kinds[place].id));
    note_take_list(note, NAME("Kinds"), items);
}

static KindAttribute *find_attribute(const MachineKinds *kinds, const Name *name)
{
    for (guint i = 0; i < kinds->attributes->len; i++)
        if (name_equal(g_array_index(kinds->attributes, KindAttribute, i).name, name))
            return &g_array_index(kinds->attributes, KindAttribute, i);
    return NULL;
}

bool machine_kinds_refine(MachineKinds *kinds, const GPtrArray *names)
{
    bool changed = false;
    for (guint i = 0; i < names->len; i++) {
        KindAttribute *known = find_attribute(kinds, names->pdata[i]);
        if (known != NULL)
            known->unread = 0;
        else if (any_layout_has(names->pdata[i]) && kinds->attributes->len < MAX_KINDS)
            changed |= adopt_attribute(kinds, (KindAttribute){names->pdata[i], 0});
    }
    if (changed)
        renumber(kinds, &(IdSet){0});
    return changed;
}

KindSet machine_kinds_follow(const MachineKinds *kinds, KindSet set)
{
    KindSet now = 0;
    for (uint32_t place = 0; place < kinds->count; place++)
        if (kinds->kinds[place].origins != 0 && (kinds->kinds[place].origins & ~set) == 0)
            now |= kind_bit(place);
    return now;
}
