/* Machines as they would be with no job on them. */
#include "negotiator/explain/analysis.h"
#include "negotiator/explain/pairing.h"
#include "negotiator/result.h"

#include <string.h>

/* A device with properties is a nested ad, such as GPUs_CUDA0, and AvailableGPUs lists the free ones. */
static void free_devices(AdBuilder *emptied, const Ad *slot, const SlotResource *resource)
{
    g_autofree char *prefix = g_strconcat(resource->name->text, "_", NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = slot}; ad_iter_next(&iter, &name, &expr);)
        if (expr_kind(expr) == EXPR_AD && g_ascii_strncasecmp(name->text, prefix, strlen(prefix)) == 0)
            g_ptr_array_add(devices, (void *)expr_new_reference(name));
    if (devices->len > 0)
        ad_builder_take(emptied, resource->available,
                        expr_new_list((const Expr *const *)devices->pdata, devices->len));
}

/* slot1_7@host is cut from slot1@host. */
static GHashTable *dynamic_slots_by_parent(Evaluator *evaluator, const Ad *const *slots, size_t count)
{
    GHashTable *families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < count; i++) {
        if (!ad_boolean(evaluator, slots[i], NAME("DynamicSlot"), false))
            continue;
        const char *name = ad_string(evaluator, slots[i], NAME("Name"), ""), *at = strchrnul(name, '@');
        const char *number = memrchr(name, '_', at - name);
        g_autofree char *parent = g_strdup_printf("%.*s%s", (int)((number ? number : at) - name), name, at);
        GPtrArray *family = g_hash_table_lookup(families, parent);
        if (family == NULL)
            g_hash_table_insert(families, g_steal_pointer(&parent), family = g_ptr_array_new());
        g_ptr_array_add(family, (void *)slots[i]);
    }
    return families;
}

typedef struct {
    Pairing pairing;
    const Ad *const *slots;
    size_t count;
    GHashTable *families; /* made when first needed */
} Machines;

static const GPtrArray *family_among(const Ad *slot, void *data)
{
    Machines *machines = data;
    Evaluator *evaluator = machines->pairing.evaluator;
    if (machines->families == NULL)
        machines->families = dynamic_slots_by_parent(evaluator, machines->slots, machines->count);
    return g_hash_table_lookup(machines->families, ad_string(evaluator, slot, NAME("Name"), ""));
}

/* For a slot that states no total. NULL if nothing is cut from it. */
static const Expr *add_up_family(Evaluator *evaluator, const Ad *slot, const GPtrArray *family,
                                 const Name *resource)
{
    if (family == NULL)
        return NULL;
    double total = ad_number(evaluator, slot, resource, 0);
    for (guint i = 0; i < family->len; i++)
        total += ad_number(evaluator, family->pdata[i], resource, 0);
    return expr_from_value(quantity_value(total));
}

const Ad *slot_emptied(Pairing *pairing, const Ad *slot, FamilyFunc family, void *data)
{
    const GArray *resources = pairing_resources(pairing, slot);
    AdBuilder *emptied = ad_builder_new(slot);
    for (guint i = 0; i < resources->len; i++) {
        const SlotResource *resource = &g_array_index(resources, SlotResource, i);
        const Expr *stated = ad_lookup(slot, resource->total), *left = ad_lookup(slot, resource->name);
        g_autoptr(ConstExpr) total =
            stated != NULL ? expr_ref(stated)
                           : add_up_family(pairing->evaluator, slot, family(slot, data), resource->name);
        if (total == NULL || (left != NULL && expr_equal(total, left)))
            continue;
        ad_builder_take(emptied, resource->name, g_steal_pointer(&total));
        if (ad_lookup(slot, resource->available) != NULL)
            free_devices(emptied, slot, resource);
    }
    return ad_builder_end(emptied);
}

GPtrArray *slots_emptied(Evaluator *evaluator, const Ad *const *slots, size_t count)
{
    Machines machines = {.slots = slots, .count = count};
    pairing_init(&machines.pairing, evaluator, NULL);
    GPtrArray *emptied = ad_array_new();
    for (size_t i = 0; i < count; i++)
        if (!ad_boolean(evaluator, slots[i], NAME("DynamicSlot"), false))
            g_ptr_array_add(emptied,
                            (void *)slot_emptied(&machines.pairing, slots[i], family_among, &machines));
    pairing_clear(&machines.pairing);
    g_clear_pointer(&machines.families, g_hash_table_unref);
    return emptied;
}
