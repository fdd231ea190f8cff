#include "tools/source/secrets.h"

#include "classad/literal.h"

#include <string.h>

bool name_may_hold_environment(const Name *name)
{
    const Name *const names[] = {NAME("Environment"), NAME("Env"), NAME("OrigEnvironment"), NAME("OrigEnv")};
    return name_is_among(name, names, G_N_ELEMENTS(names));
}

static bool may_hold_secret(const Name *name)
{
    return name_may_hold_environment(name) || strstr(name->key->text, "claimid") != NULL ||
           name_equal(name, NAME("Capability")) || name_equal(name, NAME("TransferKey"));
}

/* Matching may use these names for other things: a GPU's Capability is a number, and a site may label its
 * machines with Environment = "test". */
static bool is_secret(const Ad *ad, const Name *name, bool is_slot)
{
    Value value = ad_literal(ad, name);
    double number = 0;
    if (value.type == VALUE_UNDEFINED || value_to_number(value, &number))
        return false;
    return !(is_slot && name_may_hold_environment(name) && value.type == VALUE_STRING &&
             strchr(value.string, '=') == NULL);
}

/* Of const Name. Ads share few layouts, so each is examined once. */
static const GPtrArray *suspect_names(GHashTable *by_layout, const Ad *ad)
{
    GPtrArray *names = g_hash_table_lookup(by_layout, ad->layout);
    if (names != NULL)
        return names;
    g_hash_table_insert(by_layout, (void *)ad->layout, names = g_ptr_array_new());
    for (size_t i = 0; i < ad->count; i++)
        if (may_hold_secret(ad_layout_name(ad->layout, i)))
            g_ptr_array_add(names, (void *)ad_layout_name(ad->layout, i));
    return names;
}

static void drop_secrets(GPtrArray *ads, bool are_slots)
{
    g_autoptr(GHashTable) by_layout =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    /* They keep the table's layouts alive. */
    g_autoptr(GPtrArray) replaced = ad_array_new();
    for (guint i = 0; i < ads->len; i++) {
        const Ad *ad = ads->pdata[i];
        AdBuilder *builder = NULL;
        for (const Ad *part = ad; part != NULL; part = part->base) {
            const GPtrArray *names = suspect_names(by_layout, part);
            for (guint j = 0; j < names->len; j++)
                if (is_secret(ad, names->pdata[j], are_slots))
                    ad_builder_remove(builder = builder ?: ad_builder_new(ad), names->pdata[j]);
        }
        if (builder != NULL) {
            g_ptr_array_add(replaced, (void *)ad);
            ads->pdata[i] = (void *)ad_builder_end(builder);
        }
    }
}

void slots_drop_secrets(GPtrArray *slots)
{
    drop_secrets(slots, true);
}

void jobs_drop_secrets(GPtrArray *jobs)
{
    drop_secrets(jobs, false);
}
