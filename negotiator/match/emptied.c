#include "negotiator/match/emptied.h"

#include "classad/literal.h"
#include "negotiator/pool/resources.h"

#include <string.h>

/* A device with properties is a nested ad, such as GPUs_CUDA0, and AvailableGPUs lists the free ones. */
static void free_devices(AdBuilder *emptied, const Ad *slot, const Resource *resource)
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

static Value with_children(Evaluator *evaluator, const Ad *slot, const Ad *const *children, size_t count,
                           const Resource *resource)
{
    double held = 0;
    for (size_t i = 0; i < count; i++)
        held += ad_number(evaluator, children[i], resource->name, 0);
    return quantity_value(held + ad_number(evaluator, slot, resource->name, 0));
}

/* For a slot that states no total: with what its children hold, or else with its ChildCpus and the like.
 * NULL if nothing is cut from it. */
static const Expr *added_up(Evaluator *evaluator, const Ad *slot, const GPtrArray *children,
                            const Resource *resource)
{
    if (children != NULL)
        return expr_from_value(
            with_children(evaluator, slot, (const Ad *const *)children->pdata, children->len, resource));
    const Expr *list = ad_lookup(slot, resource->children);
    if (list == NULL)
        return NULL;
    g_autoptr(ConstExpr) sum = expr_new_call(NAME("sum"), (const Expr *[]){expr_ref(list)}, 1);
    double held = 0;
    value_to_number(evaluate(evaluator, sum, &(Scope){.ad = slot}, NULL), &held);
    return expr_from_value(quantity_value(held + ad_number(evaluator, slot, resource->name, 0)));
}

const Ad *slot_emptied(Evaluator *evaluator, const Ad *slot, ChildSlotsFunc children, void *data)
{
    if (!ad_boolean(evaluator, slot, NAME("PartitionableSlot"), false))
        return ad_ref(slot);
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot);
    AdBuilder *emptied = ad_builder_new(slot);
    for (const Resource *resource = resources->items; resource < resources->items + resources->count;
         resource++) {
        const Expr *stated = ad_lookup(slot, resource->total), *left = ad_lookup(slot, resource->name);
        g_autoptr(ConstExpr) total =
            stated != NULL ? expr_ref(stated) : added_up(evaluator, slot, children(slot, data), resource);
        if (total == NULL || (left != NULL && expr_equal(total, left)))
            continue;
        ad_builder_take(emptied, resource->name, g_steal_pointer(&total));
        if (ad_lookup(slot, resource->available) != NULL)
            free_devices(emptied, slot, resource);
    }
    return ad_builder_end(emptied);
}

static void release_ids(AdBuilder *builder, Evaluator *evaluator, const Ad *slot, const Ad *child,
                        const Resource *resource)
{
    if (literal_string(slot, resource->claimed) == NULL)
        return;
    g_auto(GStrv) taken = ad_ids(evaluator, slot, resource->claimed);
    g_auto(GStrv) own = ad_ids(evaluator, child, resource->assigned);
    g_autoptr(GString) left = g_string_new("");
    for (GStrv id = taken; *id != NULL; id++)
        if (!g_strv_contains((const char *const *)own, *id))
            g_string_append(g_string_append(left, left->len > 0 ? "," : ""), *id);
    ad_builder_set_string(builder, resource->claimed, left->str);
}

static gboolean refers_to(const void *item, const void *name)
{
    return expr_kind(item) == EXPR_REFERENCE && name_equal(expr_name(item), name);
}

/* Lists the child's devices in AvailableGPUs again, each once. A parent keeps all its devices' nested ads. */
static void release_devices(AdBuilder *builder, Evaluator *evaluator, const Ad *slot, const Ad *child,
                            const Resource *resource)
{
    const Expr *list = ad_lookup(slot, resource->available);
    if (list == NULL || expr_kind(list) != EXPR_LIST)
        return;
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    for (size_t i = 0; i < expr_child_count(list); i++)
        g_ptr_array_add(devices, (void *)expr_ref(expr_child(list, i)));
    g_auto(GStrv) own = ad_ids(evaluator, child, resource->assigned);
    for (GStrv id = own; *id != NULL; id++) {
        g_autofree char *text = device_attribute(resource->name->text, *id);
        const Name *name = name_intern(text, strlen(text));
        if (ad_lookup(slot, name) != NULL &&
            !g_ptr_array_find_with_equal_func(devices, name, refers_to, NULL))
            g_ptr_array_add(devices, (void *)expr_new_reference(name));
        name_unref(name);
    }
    ad_builder_take(builder, resource->available,
                    expr_new_list((const Expr *const *)devices->pdata, devices->len));
}

const Ad *slot_without_child(Evaluator *evaluator, const Ad *slot, const Ad *child)
{
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot);
    AdBuilder *builder = ad_builder_new(slot);
    for (const Resource *resource = resources->items; resource < resources->items + resources->count;
         resource++) {
        ad_builder_set(builder, resource->name, with_children(evaluator, slot, &child, 1, resource));
        release_ids(builder, evaluator, slot, child, resource);
        release_devices(builder, evaluator, slot, child, resource);
    }
    double children = ad_number(evaluator, slot, NAME("NumDynamicSlots"), 0);
    ad_builder_set(builder, NAME("NumDynamicSlots"), quantity_left(children - 1));
    return ad_builder_end(builder);
}
