#include "worker/resources.h"

#include "classad/literal.h"
#include "classad/quantity.h"
#include "config/range.h"
#include "worker/nvml.h"

#include <math.h>
#include <string.h>

#define PREFIX "MACHINE_RESOURCE_"

enum {
    MAX_COUNTED_GPUS = 1024
};

static const Name *joined(const char *prefix, const char *resource)
{
    g_autofree char *text = g_strconcat(prefix, resource, NULL);
    return name_permanent(text);
}

static bool blame(const Config *config, const char *knob, const char *problem, GError **error)
{
    g_autofree char *origin = config_origin(config, knob);
    g_set_error(error, CONFIG_ERROR, CONFIG_ERROR_INVALID, "%s: %s %s", origin, knob, problem);
    return false;
}

static void set_totals(AdBuilder *slot, const char *resource)
{
    const Expr *amount = ad_builder_lookup(slot, joined("", resource));
    ad_builder_take(slot, joined("Total", resource), expr_ref(amount));
    ad_builder_take(slot, joined("TotalSlot", resource), expr_ref(amount));
}

static void set_ids(AdBuilder *slot, const char *resource, GStrv ids)
{
    g_autofree char *list = g_strjoinv(",", ids);
    ad_builder_set_string(slot, joined("Assigned", resource), list);
}

static bool merge_properties(AdBuilder *device, const Config *config, const char *knob, GError **error)
{
    g_autoptr(ConstExpr) properties = NULL;
    if (!config_get_expr(config, knob, &properties, error))
        return false;
    if (properties != NULL && expr_kind(properties) != EXPR_AD)
        return blame(config, knob, "must be an ad, such as [Capability = 8.0]", error);
    if (properties != NULL)
        ad_builder_merge(device, expr_ad(properties));
    return true;
}

/* Each GPU has a nested ad, which AvailableGPUs refers to and RequireGPUs is matched against. `found` has
 * what the driver says of each, or is NULL. */
static bool describe_gpus(AdBuilder *slot, const Config *config, GStrv ids, const GPtrArray *found,
                          GError **error)
{
    g_autoptr(GPtrArray) references = g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref);
    for (GStrv id = ids; *id != NULL; id++) {
        g_autofree char *word = g_strdelimit(g_strdup(*id), "-/:", '_');
        g_autofree char *knob = g_strconcat("GPU_PROPERTIES_", word, NULL);
        g_autoptr(AdBuilder) device = ad_builder_new(NULL);
        ad_builder_set_string(device, NAME("Id"), *id);
        if (found != NULL)
            ad_builder_merge(device, found->pdata[id - ids]);
        if (!merge_properties(device, config, "GPU_PROPERTIES", error) ||
            !merge_properties(device, config, knob, error))
            return false;
        ad_builder_take(slot, joined("GPUs_", word), expr_new_ad(ad_builder_end(g_steal_pointer(&device))));
        g_ptr_array_add(references, (void *)expr_new_reference(joined("GPUs_", word)));
    }
    size_t count = 0;
    g_autofree void **items = g_ptr_array_steal(references, &count);
    ad_builder_take(slot, NAME("AvailableGPUs"), expr_new_list((const Expr *const *)items, count));
    return true;
}

static GStrv number_gpus(int count)
{
    GStrv ids = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        ids[i] = g_strdup_printf("CUDA%d", i);
    return ids;
}

static bool has_repeat(GStrv ids)
{
    for (GStrv id = ids; *id != NULL; id++)
        if (g_strv_contains((const char *const *)id + 1, *id))
            return true;
    return false;
}

/* The knob is an amount, or a list of ids. */
static bool describe_resource(AdBuilder *slot, const Config *config, const char *resource, GError **error)
{
    g_autofree char *knob = g_strconcat(PREFIX, resource, NULL);
    g_autofree char *text = NULL;
    if (!config_get_string(config, knob, &text, error))
        return false;
    bool is_gpus = strcmp(resource, "GPUs") == 0;
    double amount = 0;
    g_auto(GStrv) ids = NULL;
    if (!config_get_number(config, knob, &amount, NULL)) {
        ids = macro_split_list(g_strdelimit(text, "\"", ' '));
        amount = g_strv_length(ids);
    } else if (!config_get_at_least(config, knob, 0, &amount, error)) {
        return false;
    } else if (is_gpus) {
        if (amount > MAX_COUNTED_GPUS || amount != floor(amount))
            return blame(config, knob, "must be a list of ids, or a whole number up to 1024", error);
        ids = number_gpus((int)amount);
    }
    ad_builder_set(slot, joined("", resource), quantity_value(amount));
    if (ids == NULL || *ids == NULL)
        return true;
    if (has_repeat(ids))
        return blame(config, knob, "lists an id twice", error);
    set_ids(slot, resource, ids);
    return !is_gpus || describe_gpus(slot, config, ids, NULL, error);
}

static bool describe_found_gpus(AdBuilder *slot, const Config *config, GString *names, GError **error)
{
    g_autoptr(GPtrArray) found = nvml_find_gpus();
    if (found->len == 0)
        return true;
    g_auto(GStrv) ids = g_new0(char *, found->len + 1);
    for (guint i = 0; i < found->len; i++)
        ids[i] = g_strdup(literal_text(found->pdata[i], NAME("Id")));
    ad_builder_set(slot, NAME("GPUs"), value_integer(found->len));
    set_ids(slot, "GPUs", ids);
    set_totals(slot, "GPUs");
    g_string_append(names, " GPUs");
    const Expr *version = ad_lookup(found->pdata[0], NAME("MaxSupportedVersion"));
    if (version != NULL)
        ad_builder_take(slot, NAME("CUDAMaxSupportedVersion"), expr_ref(version));
    return describe_gpus(slot, config, ids, found, error);
}

/* The resource that a knob declares, or NULL. */
static const char *declared_by(const char *knob)
{
    if (g_ascii_strncasecmp(knob, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    const char *resource = knob + strlen(PREFIX);
    if (*resource == '\0' || g_ascii_strcasecmp(resource, "NAMES") == 0 ||
        g_ascii_strncasecmp(resource, "INVENTORY_", strlen("INVENTORY_")) == 0)
        return NULL;
    return g_ascii_strcasecmp(resource, "GPUs") == 0 ? "GPUs" : resource;
}

bool resources_describe(AdBuilder *slot, const Config *config, GError **error)
{
    g_autoptr(GString) names = g_string_new("Cpus Memory Disk");
    set_totals(slot, "Cpus");
    set_totals(slot, "Memory");
    set_totals(slot, "Disk");
    g_auto(GStrv) knobs = config_names(config);
    for (GStrv knob = knobs; *knob != NULL; knob++) {
        const char *resource = declared_by(*knob);
        if (resource == NULL)
            continue;
        if (ad_builder_lookup(slot, joined("", resource)) != NULL)
            return blame(config, *knob, "names an attribute that the slot has already", error);
        if (!describe_resource(slot, config, resource, error))
            return false;
        set_totals(slot, resource);
        g_string_append_printf(names, " %s", resource);
    }
    if (ad_builder_lookup(slot, NAME("GPUs")) == NULL && !describe_found_gpus(slot, config, names, error))
        return false;
    ad_builder_set_string(slot, NAME("MachineResources"), names->str);
    return true;
}
