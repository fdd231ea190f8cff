#include "negotiator/match/fit.h"

#include "classad/quantity.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/resources.h"

#include <string.h>

static void resource_clear(void *element)
{
    SlotResource *resource = element;
    name_unref(resource->name);
    name_unref(resource->request);
    name_unref(resource->consumption);
    name_unref(resource->total);
    name_unref(resource->available);
    expr_unref(resource->usual_amount);
    expr_unref(resource->clause);
}

static GArray *resources_new(const char *list)
{
    GArray *resources = g_array_new(FALSE, FALSE, sizeof(SlotResource));
    g_array_set_clear_func(resources, resource_clear);
    g_autoptr(ConstResourceList) parsed = resource_list_get(list);
    for (const Resource *item = parsed->items; item < parsed->items + parsed->count; item++) {
        SlotResource resource = {
            .name = name_ref(item->name),
            .request = name_ref(item->request),
            .consumption = name_ref(item->consumption),
            .total = name_ref(item->total),
            .available = name_ref(item->available),
            .usual_amount = expr_ref(item->usual_amount),
            .clause = expr_new_binary(OP_LESS_OR_EQUAL, expr_new_reference(item->request),
                                      expr_new_reference(item->name)),
        };
        g_array_append_val(resources, resource);
    }
    return resources;
}

void pairing_init(Pairing *pairing, Evaluator *evaluator, const Scope *job)
{
    *pairing = (Pairing){.evaluator = evaluator, .plain_job = job};
    pairing->overrides = g_array_new(FALSE, FALSE, sizeof(Override));
    pairing->resources_by_list =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

void pairing_clear(Pairing *pairing)
{
    g_array_unref(pairing->overrides);
    runaways_clear(&pairing->runaways);
    g_hash_table_unref(pairing->resources_by_list);
}

static GArray *resources_listed(Pairing *pairing, const char *list)
{
    GArray *resources = g_hash_table_lookup(pairing->resources_by_list, list);
    if (resources == NULL) {
        resources = resources_new(list);
        g_hash_table_insert(pairing->resources_by_list, g_strdup(list), resources);
    }
    return resources;
}

GArray *pairing_resources(Pairing *pairing, const Ad *slot)
{
    bool is_cut = ad_boolean(pairing->evaluator, slot, NAME("PartitionableSlot"), false);
    return resources_listed(
        pairing,
        is_cut ? ad_string(pairing->evaluator, slot, NAME("MachineResources"), "Cpus Memory Disk") : "");
}

static bool has_consumption_policy(const Ad *slot, const GArray *resources)
{
    for (guint i = 0; i < resources->len; i++)
        if (ad_lookup(slot, g_array_index(resources, SlotResource, i).consumption) == NULL)
            return false;
    return true;
}

static uint64_t runaway_key(const Pairing *pairing, const Expr *expr, bool of_job)
{
    return hash_step(expr_hash(expr), (uintptr_t)pairing->plain_job->ad + of_job);
}

bool pairing_gave_up(const Pairing *pairing, const Expr *expr)
{
    return runaways_count(&pairing->runaways, runaway_key(pairing, expr, true)).of_my >= MANY_RUNAWAYS ||
           runaways_count(&pairing->runaways, runaway_key(pairing, expr, false)).of_target >= MANY_RUNAWAYS;
}

static Value evaluate_watched(Pairing *pairing, const Expr *expr, const Scope *my, const Scope *target)
{
    if (pairing_gave_up(pairing, expr))
        return VALUE_OF_ERROR;
    uint64_t key = runaway_key(pairing, expr, my != &pairing->slot);
    return runaways_evaluate(&pairing->runaways, key, pairing->evaluator, expr, my, target);
}

Value pairing_evaluate(Pairing *pairing, const Expr *expr, bool of_job)
{
    return of_job ? evaluate_watched(pairing, expr, &pairing->job, &pairing->slot)
                  : evaluate_watched(pairing, expr, &pairing->slot, &pairing->job);
}

static void work_out_cut(Pairing *pairing, SlotResource *resource)
{
    Override nothing = {resource->request, value_integer(0)};
    Scope job = *pairing->plain_job;
    bool requested = ad_lookup(job.ad, resource->request) != NULL;
    g_autofree Override *overrides = requested ? NULL : g_new(Override, job.override_count + 1);
    if (!requested) {
        overrides[0] = nothing;
        for (size_t i = 0; i < job.override_count; i++)
            overrides[i + 1] = job.overrides[i];
        job = (Scope){job.ad, overrides, job.override_count + 1};
    }
    const Expr *own = ad_lookup(pairing->slot.ad, resource->consumption);
    if (own != NULL || requested)
        resource->wanted =
            evaluate_watched(pairing, own ? own : resource->usual_amount, &pairing->slot, &job);
    else
        resource->wanted = nothing.value;
    resource->offered = evaluate_attribute(pairing->evaluator, resource->name, &pairing->slot, NULL);

    double wanted = 0, offered = 0;
    value_to_number(resource->offered, &offered);
    bool is_number = value_to_number(resource->wanted, &wanted);
    resource->suffices = is_number && amount_fits(wanted, offered);
    if (is_number && requested)
        g_array_append_vals(pairing->overrides, &(Override){resource->request, quantity_value(wanted)}, 1);
}

bool pairing_set_slot(Pairing *pairing, const Ad *slot)
{
    evaluator_reset(pairing->evaluator);
    pairing->slot = (Scope){.ad = slot};
    pairing->resources = pairing_resources(pairing, slot);
    if (pairing->whole_slots && !has_consumption_policy(slot, pairing->resources))
        pairing->resources = resources_listed(pairing, "");
    g_array_set_size(pairing->overrides, 0);
    bool suffices = true;
    for (guint i = 0; i < pairing->resources->len; i++) {
        SlotResource *resource = &g_array_index(pairing->resources, SlotResource, i);
        work_out_cut(pairing, resource);
        suffices &= resource->suffices;
    }
    const Scope *job = pairing->plain_job;
    g_array_append_vals(pairing->overrides, job->overrides, job->override_count);
    pairing->job = (Scope){job->ad, (const Override *)pairing->overrides->data, pairing->overrides->len};
    return suffices;
}

static bool requirements_hold(Pairing *pairing, bool of_job)
{
    const Expr *requirements = ad_lookup(of_job ? pairing->job.ad : pairing->slot.ad, NAME("Requirements"));
    return requirements != NULL && value_is_true(pairing_evaluate(pairing, requirements, of_job));
}

bool pairing_fits(Pairing *pairing, const Ad *slot)
{
    return pairing_set_slot(pairing, slot) && requirements_hold(pairing, true) &&
           requirements_hold(pairing, false);
}
