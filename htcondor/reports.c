#include "htcondor/reports.h"

#include "htcondor/cedar/ads.h"
#include "negotiator/result/result.h"

#include <string.h>

static void set_numbered(AdBuilder *report, const char *attribute, guint number, const Expr *value)
{
    g_autofree char *text = g_strdup_printf("%s%u", attribute, number);
    const Name *name = name_intern(text, strlen(text));
    ad_builder_take(report, name, value);
    name_unref(name);
}

/* The groups' ads come first, in the tree's order. */
static void roll_up(AdBuilder *report, const GPtrArray *accounts, const GroupTree *groups, const Name *figure)
{
    g_autofree double *totals = g_new0(double, groups->count);
    for (uint32_t i = groups->count; i-- > 0;) {
        totals[i] += literal_number_or(accounts->pdata[i], figure, 0);
        if (groups->groups[i].parent != NULL)
            totals[groups->groups[i].parent->index] += totals[i];
        set_numbered(report, figure->text, i + 1, expr_from_value(quantity_value(totals[i])));
    }
}

const Ad *report_priorities(const GPtrArray *accounts, const GroupTree *groups, bool rolled_up)
{
    AdBuilder *report = ad_builder_new(NULL);
    for (guint i = 0; i < accounts->len; i++) {
        const Name *name;
        const Expr *value;
        for (AdIter iter = {.ad = accounts->pdata[i]}; ad_iter_next(&iter, &name, &value);) {
            if (name_equal(name, NAME("LastUpdate")))
                ad_builder_take(report, name, expr_ref(value));
            else if (!name_equal(name, NAME("MyType")) && !name_equal(name, NAME("NegotiatorName")))
                set_numbered(report, name->text, i + 1, expr_ref(value));
        }
    }
    const Name *const summed[] = {NAME("ResourcesUsed"), NAME("WeightedResourcesUsed"),
                                  NAME("AccumulatedUsage"), NAME("WeightedAccumulatedUsage")};
    for (size_t i = 0; rolled_up && i < G_N_ELEMENTS(summed); i++)
        roll_up(report, accounts, groups, summed[i]);
    ad_builder_set(report, NAME("NumSubmittors"), value_integer(accounts->len));
    return ad_builder_end(report);
}

const Ad *report_resources(const GPtrArray *occupied, const char *submitter)
{
    AdBuilder *report = ad_builder_new(NULL);
    guint count = 0;
    for (guint i = 0; i < occupied->len; i++) {
        const Ad *slot = occupied->pdata[i];
        const char *group = literal_text(slot, NAME("AccountingGroup"));
        if (!g_str_equal(*group != '\0' ? group : literal_text(slot, NAME("RemoteUser")), submitter))
            continue;
        g_autofree char *name =
            g_strconcat(literal_text(slot, NAME("Name")), "@", literal_text(slot, NAME("MyAddress")), NULL);
        set_numbered(report, "Name", ++count, expr_from_string(name));
        set_numbered(report, "StartTime", count,
                     expr_from_integer(literal_integer_or(slot, NAME("EnteredCurrentState"), 0)));
    }
    return ad_builder_end(report);
}
