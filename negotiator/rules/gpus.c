/* Gives each job its GPUs by id, from among those that meet its RequireGPUs.
 *
 * A slot's devices are listed when a job that wants GPUs first considers it. A match only sets their `taken`
 * flags, and take_back() clears just those that it set. A pool has few kinds of device, so an autocluster's
 * RequireGPUs is evaluated once for each. */
#include "negotiator/rules/gpus.h"

#include "classad/invariant.h"
#include "negotiator/pool/references.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

#define DEVICE_PREFIX "GPUs_"

enum {
    KNOWN_KINDS = 12,
    ID_CHUNK_BYTES = 4096,
};

typedef struct {
    const char *id;           /* NULL if the slot only counts its GPUs */
    const Ad *own;            /* its nested ad, borrowed; or NULL */
    const Ad *common;         /* made when needed, if it has none: the properties that the slot gives */
    const Autocluster *asker; /* the last autocluster that it was tested for */
    bool suits, taken;
    bool available; /* to the offer or match in hand */
} Device;

/* What one autocluster's RequireGPUs has said of the kinds of device that it has met. */
typedef struct {
    const Name **read; /* NULL if it may read more than it names */
    uint32_t read_count, known_count;
    struct {
        const Ad *device;
        bool suits;
    } known[KNOWN_KINDS];
} Requirement;

typedef struct {
    const RuleContext *context;
    GHashTable *devices;        /* by slot, a GArray of Device */
    GPtrArray *flips;           /* the changes to `taken`, for flips_undo() */
    Requirement **requirements; /* by autocluster, made when needed */
    GStringChunk *ids;
    const AdLayout *only_available; /* of an ad that has just AvailableGPUs */
    bool any_assigned;              /* some ad had AssignedGPUs when the cycle began */
} Gpus;

static void device_clear(void *data)
{
    ad_unref(((Device *)data)->common);
}

static Device *find_device(GArray *devices, const char *id)
{
    for (guint i = 0; i < devices->len; i++)
        if (g_strcmp0(g_array_index(devices, Device, i).id, id) == 0)
            return &g_array_index(devices, Device, i);
    return NULL;
}

static const Ad *nested_ad(const Expr *expr)
{
    return expr != NULL && expr_kind(expr) == EXPR_AD ? expr_ad(expr) : NULL;
}

static const Ad *properties_by_id(const Slot *slot, const char *id)
{
    g_autofree char *text = device_attribute("GPUs", id);
    const Name *name = name_intern(text, strlen(text));
    const Ad *properties = nested_ad(ad_lookup(slot->ad, name));
    name_unref(name);
    return properties;
}

static void add_available(const Gpus *state, GArray *devices, const Slot *slot, const Expr *item)
{
    Evaluator *evaluator = state->context->evaluator;
    bool is_reference = expr_kind(item) == EXPR_REFERENCE;
    const Ad *own = nested_ad(is_reference ? ad_lookup(slot->ad, expr_name(item)) : item);
    const char *id = own != NULL ? ad_string(evaluator, own, NAME("Id"), NULL) : NULL;
    for (guint i = 0; i < devices->len; i++) {
        Device *device = &g_array_index(devices, Device, i);
        if ((own != NULL && device->own == own) || (id != NULL && g_strcmp0(id, device->id) == 0)) {
            device->own = own;
            device->taken = false;
            return;
        }
    }
    if (id == NULL && is_reference && g_str_has_prefix(expr_name(item)->text, DEVICE_PREFIX))
        id = expr_name(item)->text + strlen(DEVICE_PREFIX);
    if (own != NULL)
        g_array_append_vals(
            devices, &(Device){.id = id != NULL ? g_string_chunk_insert(state->ids, id) : NULL, .own = own},
            1);
}

static void mark_devices(GArray *devices, Evaluator *evaluator, const Ad *ad, const Name *name,
                         void (*mark)(Device *))
{
    if (ad_lookup(ad, name) == NULL)
        return;
    g_auto(GStrv) ids = ad_ids(evaluator, ad, name);
    for (GStrv id = ids; *id != NULL; id++) {
        Device *device = find_device(devices, *id);
        if (device != NULL)
            mark(device);
    }
}

static void mark_running_devices(const Gpus *state, GArray *devices, const Slot *slot, void (*mark)(Device *))
{
    if (!state->any_assigned)
        return;
    Evaluator *evaluator = state->context->evaluator;
    g_autoptr(GArray) jobs = running_jobs_within(state->context->pool, evaluator, slot);
    for (guint i = 0; i < jobs->len; i++) {
        const RunningJob *running = &g_array_index(jobs, RunningJob, i);
        if (!running->slot->partitionable)
            mark_devices(devices, evaluator, running->slot->ad, NAME("AssignedGPUs"), mark);
        if (running->job != NULL)
            mark_devices(devices, evaluator, running->job->ad, NAME("AssignedGPUs"), mark);
    }
}

static void mark_taken(Device *device)
{
    device->taken = true;
}

static void mark_available(Device *device)
{
    device->available = true;
}

/* A victim's devices go to the job that preempts it, and to no other. */
static void find_available(const Gpus *state, GArray *devices, Victims victims)
{
    for (guint i = 0; i < devices->len; i++)
        g_array_index(devices, Device, i).available = !g_array_index(devices, Device, i).taken;
    for (uint32_t i = 0; i < victims.count; i++)
        mark_running_devices(state, devices, victims.slots[i], mark_available);
}

static GArray *list_devices(const Gpus *state, const Slot *slot)
{
    Evaluator *evaluator = state->context->evaluator;
    const Expr *available = ad_lookup(slot->ad, NAME("AvailableGPUs"));
    bool lists_free = available != NULL && expr_kind(available) == EXPR_LIST;
    GArray *devices =
        g_array_sized_new(FALSE, FALSE, sizeof(Device), lists_free ? (guint)expr_child_count(available) : 0);
    g_array_set_clear_func(devices, device_clear);

    g_auto(GStrv) ids = state->any_assigned ? ad_ids(evaluator, slot->ad, NAME("AssignedGPUs")) : NULL;
    for (GStrv id = ids; id != NULL && *id != NULL; id++) {
        Device device = {.own = properties_by_id(slot, *id), .taken = lists_free && slot->partitionable};
        if (find_device(devices, *id) == NULL) {
            device.id = g_string_chunk_insert(state->ids, *id);
            g_array_append_val(devices, device);
        }
    }
    for (size_t i = 0; lists_free && i < expr_child_count(available); i++)
        add_available(state, devices, slot, expr_child(available, i));
    if (slot->partitionable && devices->len > 0) {
        mark_devices(devices, evaluator, slot->ad, NAME("ClaimedGPUs"), mark_taken);
        mark_running_devices(state, devices, slot, mark_taken);
    }
    return devices;
}

static GArray *devices_of(const Gpus *state, const Slot *slot)
{
    GArray *devices = g_hash_table_lookup(state->devices, slot);
    if (devices == NULL) {
        devices = list_devices(state, slot);
        g_hash_table_insert(state->devices, (void *)slot, devices);
    }
    return devices;
}

/* Without a nested ad, a device has what all of the slot's have: GPUs_Capability and the like. */
static const Ad *common_properties(const Slot *slot, const char *id)
{
    AdBuilder *properties = ad_builder_new(NULL);
    const size_t skip = strlen(DEVICE_PREFIX);
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = slot->ad}; ad_iter_next(&iter, &name, &expr);) {
        if (name->length > skip && g_ascii_strncasecmp(name->text, DEVICE_PREFIX, skip) == 0) {
            const Name *property = name_intern(name->text + skip, name->length - skip);
            ad_builder_take(properties, property, expr_ref(expr));
            name_unref(property);
        }
    }
    if (id != NULL)
        ad_builder_set_string(properties, NAME("Id"), id);
    return ad_builder_end(properties);
}

static bool has_requirement(const Job *job)
{
    return job_attribute(job->ad, NAME("RequireGPUs")) != NULL;
}

const Expr *gpus_test(void)
{
    static const Expr *test;
    if (g_once_init_enter(&test))
        g_once_init_leave(&test, expr_parse_trusted("countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)"));
    return test;
}

/* By the clause that submit puts in Requirements, so that the two cannot disagree. */
static bool passes_test(const Gpus *state, const Job *job, const Ad *properties)
{
    const Expr *item = expr_new_ad(ad_ref(properties));
    Ad *as_slot = ad_allocate(ad_layout_ref(state->only_available), NULL);
    as_slot->values[0] = expr_new_list(&item, 1);
    Scope my = {.ad = job->ad}, target = {.ad = as_slot};
    bool passes = value_is_true(evaluate(state->context->evaluator, gpus_test(), &my, &target));
    ad_unref(as_slot);
    return passes;
}

static Requirement *requirement_new(const RuleContext *context, const Job *job)
{
    References refs = {0};
    references_start(&refs, job->ad);
    references_add_attribute(&refs, NAME("RequireGPUs"), FOLLOW_BOTH_ADS);
    const Name **read = context_new0(context, const Name *, refs.lookup_count);
    for (uint32_t i = 0; i < refs.lookup_count; i++)
        read[i] = refs.lookups[i].name;
    bool names_all = !references_are_unbounded(&refs) &&
                     !(refs.traits & (EXPR_READS_RANDOM | EXPR_READS_ANY_NAME)) &&
                     !name_is_among(NAME("AvailableGPUs"), read, refs.lookup_count);
    Requirement *requirement = context_new0(context, Requirement, 1);
    requirement->read = names_all ? read : NULL;
    requirement->read_count = refs.lookup_count;
    references_clear(&refs);
    return requirement;
}

/* As far as the requirement can tell. */
static bool are_of_one_kind(const Requirement *requirement, const Ad *a, const Ad *b)
{
    for (uint32_t i = 0; i < requirement->read_count; i++) {
        const Expr *property = ad_lookup(a, requirement->read[i]);
        if (!expr_equal_or_both_absent(property, ad_lookup(b, requirement->read[i])) ||
            (property != NULL && expr_kind(property) != EXPR_LITERAL))
            return false;
    }
    return true;
}

static bool own_ad_suits(const Gpus *state, const Job *job, const Ad *device)
{
    Requirement **place = &state->requirements[job->autocluster->index];
    Requirement *requirement = *place = *place ?: requirement_new(state->context, job);
    for (uint32_t i = 0; i < requirement->known_count; i++) {
        if (are_of_one_kind(requirement, device, requirement->known[i].device)) {
            INVARIANT(requirement->known[i].suits == passes_test(state, job, device));
            return requirement->known[i].suits;
        }
    }
    bool passes = passes_test(state, job, device);
    if (requirement->read != NULL && requirement->known_count < KNOWN_KINDS) {
        requirement->known[requirement->known_count].device = device;
        requirement->known[requirement->known_count++].suits = passes;
    }
    return passes;
}

static bool suits(const Gpus *state, Device *device, const Job *job, const Slot *slot)
{
    if (device->asker == job->autocluster)
        return device->suits;
    device->asker = job->autocluster;
    if (!has_requirement(job))
        return device->suits = true;
    if (device->own != NULL)
        return device->suits = own_ad_suits(state, job, device->own);
    if (device->common == NULL)
        device->common = common_properties(slot, device->id);
    return device->suits = passes_test(state, job, device->common);
}

static double gpus_wanted(const Gpus *state, const Job *job, const Slot *slot, double cut)
{
    double wanted = cut == WHOLE_SLOT ? 0 : cut;
    Scope my = {.ad = job->ad}, target = {.ad = slot->ad};
    if (cut == WHOLE_SLOT)
        value_to_number(evaluate_attribute(state->context->evaluator, NAME("RequestGPUs"), &my, &target),
                        &wanted);
    return ceil(wanted - TOLERANCE);
}

static uint32_t asks_for_gpus(const Autocluster *autocluster)
{
    const Expr *request = job_attribute(autocluster->ad, NAME("RequestGPUs"));
    return request != NULL && !expr_equal(request, expr_from_integer(0));
}

static void *begin(const RuleContext *context, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const GPtrArray *notes)
{
    if (!pool_any_autocluster(context->pool, asks_for_gpus))
        return NULL;
    Gpus *state = context_new0(context, Gpus, 1);
    *state = (Gpus){context,
                    context_table(context, NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                    context_list(context, NULL),
                    context_new0(context, Requirement *, pool_autocluster_limit(context->pool)),
                    g_string_chunk_new(ID_CHUNK_BYTES),
                    ad_layout_intern((const Name *[]){NAME("AvailableGPUs")}, 1),
                    any_layout_has(NAME("AssignedGPUs"))};
    context_own(context, (void *)state->only_available, (GDestroyNotify)ad_layout_unref);
    context_own(context, state->ids, (GDestroyNotify)g_string_chunk_free);
    return state;
}

static Concern concern(G_GNUC_UNUSED void *state, const Job *job)
{
    if (!asks_for_gpus(job->autocluster))
        return CONCERN_NONE;
    return has_requirement(job) ? CONCERN_OFFER | CONCERN_RECORD : CONCERN_RECORD;
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    const Gpus *state = data;
    const Slot *slot = offer->slot;
    double wanted = gpus_wanted(state, job, slot, cut_amount(offer->cut, offer->cut_count, NAME("GPUs")));
    GArray *devices = devices_of(state, slot);
    if (devices->len == 0) {
        Device unnamed = {0};
        bool suitable = wanted <= 0 || suits(state, &unnamed, job, slot);
        device_clear(&unnamed);
        if (suitable)
            return ADMIT_YES;
    }
    find_available(state, devices, offer->merged);
    uint32_t suitable = 0, free = 0;
    for (guint i = 0; i < devices->len && free < wanted; i++) {
        Device *device = &g_array_index(devices, Device, i);
        free += device->available && suits(state, device, job, slot);
    }
    if (free >= wanted)
        return ADMIT_YES;
    for (guint i = 0; i < devices->len; i++)
        suitable += suits(state, &g_array_index(devices, Device, i), job, slot);
    /* A victim need not name its devices, and if all suit it does not matter which they are. */
    if (offer->kind != OFFER_FREE && suitable == devices->len && suitable >= wanted)
        return ADMIT_YES;
    if (why != NULL)
        obstacle_fill(why, slot->name, suitable - free, suitable, wanted,
                      "the job needs %g GPU%s meeting RequireGPUs, and %s has %u, of which %u free",
                      COUNTED(wanted), slot->name, suitable, free);
    return ADMIT_NEVER;
}

static void record(void *data, Match *match)
{
    const Gpus *state = data;
    g_ptr_array_add(state->flips, NULL);
    GArray *devices = devices_of(state, match->slot);
    if (devices->len == 0)
        return;
    find_available(state, devices, match_victims(match));

    double wanted =
        gpus_wanted(state, match->job, match->slot, cut_amount(match->cut, match->cut_count, NAME("GPUs")));
    g_autoptr(GString) ids = g_string_new("");
    for (guint i = 0, given = 0; i < devices->len && given < wanted; i++) {
        Device *device = &g_array_index(devices, Device, i);
        if (!device->available || !suits(state, device, match->job, match->slot))
            continue;
        if (!device->taken)
            g_ptr_array_add(state->flips, &device->taken);
        device->taken = true;
        given++;
        if (device->id != NULL)
            g_string_append(g_string_append(ids, ids->len > 0 ? "," : ""), device->id);
    }
    if (ids->len > 0)
        match_assign(match, NAME("AssignedGPUs"), expr_from_string(ids->str));
}

static void take_back(void *state, G_GNUC_UNUSED const Match *match)
{
    flips_undo(((Gpus *)state)->flips);
}

const Rule rule_gpus = {
    .name = "gpus",
    .reads = {"MY.RequestGPUs", "MY.RequireGPUs"},
    .begin = begin,
    .concern = concern,
    .admit_offer = admit_offer,
    .record = record,
    .take_back = take_back,
};
