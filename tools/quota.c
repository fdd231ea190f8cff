/* haggle quota: each group's arithmetic. A live pool's last cycle and a cycle on files give the same ads. */
#include "classad/literal.h"
#include "config/suggest.h"
#include "negotiator/result/result-ads.h"
#include "tools/command/command.h"
#include "tools/listing/ad-output.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/source/inquiry.h"

#include <math.h>
#include <string.h>

static const char *name_of(const Ad *group)
{
    return literal_string(group, NAME("Name"));
}

static bool is_root(const Ad *group)
{
    return g_str_equal(name_of(group), ROOT_GROUP_NAME);
}

/* The root, then each group followed by its descendants. */
static int compare_in_tree(const void *left, const void *right)
{
    const Ad *first = *(const Ad *const *)left, *second = *(const Ad *const *)right;
    const char *a = name_of(first), *b = name_of(second);
    if (is_root(first) || is_root(second))
        return is_root(second) - is_root(first);
    while (*a != '\0' && g_ascii_tolower(*a) == g_ascii_tolower(*b))
        a++, b++;
    return (*a == '.' ? 1 : (guchar)g_ascii_tolower(*a)) - (*b == '.' ? 1 : (guchar)g_ascii_tolower(*b));
}

/* In a pool that runs, the use is what is there. What a cycle would add is only foretold. */
static const Ad *ad_with_present_use(const GroupRecord *record)
{
    g_autoptr(ConstAd) after = group_record_ad(record);
    AdBuilder *builder = ad_builder_new(after);
    ad_builder_set(builder, NAME("NextUsage"), quantity_value(record->usage));
    ad_builder_set(builder, NAME("Usage"), quantity_value(record->usage_before));
    ad_builder_set(builder, NAME("SubtreeUsage"), quantity_value(record->subtree_usage_before));
    return ad_builder_end(builder);
}

static GPtrArray *load_groups(AdOutput *output, int64_t *now, const PoolModel **model, GError **error)
{
    if (snapshot_is_live() && !snapshot_is_amended()) {
        GPtrArray *last =
            inquiry_ask_pool(HAGGLE__QUERY__SOURCE__LAST_CYCLE, "MyType == \"Group\"", now, error);
        if (last == NULL || last->len > 0)
            return last;
        g_ptr_array_unref(last);
    }
    Inquiry *inquiry = inquiry_open(EVERY_PART, error);
    if (inquiry == NULL)
        return NULL;
    ad_output_set_user_maps(output, config_user_maps(inquiry->snapshot->config));
    const CycleResult *result = inquiry_run(inquiry, NULL);
    *now = result->now;
    *model = inquiry->negotiation->model;
    GPtrArray *groups = ad_array_new();
    for (uint32_t i = 0; i < result->group_count; i++)
        g_ptr_array_add(groups,
                        (void *)(*model != NULL ? ad_with_present_use : group_record_ad)(&result->groups[i]));
    return groups;
}

static bool lies_within(const char *name, const char *ancestor)
{
    size_t length = strlen(ancestor);
    return g_ascii_strncasecmp(name, ancestor, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static bool keep_named(GPtrArray *groups, char **names, GError **error)
{
    for (char **name = names; *name != NULL; name++) {
        Suggestion suggestion = {.typed = *name};
        for (guint i = 0; i < groups->len; i++)
            suggestion_offer(&suggestion, name_of(groups->pdata[i]));
        if (suggestion.nearest == NULL || g_ascii_strcasecmp(suggestion.nearest, *name) != 0) {
            g_autofree char *hint = suggestion_hint(&suggestion);
            g_set_error(error, REPORT_ERROR, 0, "there is no group %s%s", *name, hint);
            return false;
        }
    }
    for (guint i = groups->len; *names != NULL && i-- > 0;) {
        bool wanted = false;
        for (char **name = names; *name != NULL; name++)
            wanted |= lies_within(name_of(groups->pdata[i]), *name);
        if (!wanted)
            g_ptr_array_remove_index(groups, i);
    }
    return true;
}

static void add_bound(Table *table, const Ad *group)
{
    const char *bound = literal_string(group, NAME("Bound"));
    const char *capped_by = literal_string(group, NAME("CappedBy"));
    if (capped_by != NULL && !g_str_equal(capped_by, name_of(group)))
        table_addf(table, "cap of %s", capped_by);
    else
        table_add(table, bound);
    table_style(table, g_str_equal(bound, "demand") ? STYLE_PLAIN : STYLE_WARNING);
}

static void add_configured(Table *table, const Ad *group)
{
    double configured = literal_number(group, NAME("ConfigQuota"));
    if (is_root(group))
        table_add(table, "");
    else if (literal_integer(group, NAME("DynamicQuota")))
        table_addf(table, "%s%%", amount(100 * configured).text);
    else
        table_add(table, amount(configured).text);
}

typedef struct {
    const char *heading;
    const Name *figure;
    const Name *usually; /* the column is left out while it equals this figure; or NULL */
    const char *legend;
} QuotaColumn;

static bool is_telling(const QuotaColumn *figure, const GPtrArray *groups)
{
    bool telling = figure->usually == NULL;
    for (guint i = 0; !telling && i < groups->len; i++)
        telling = fabs(literal_number(groups->pdata[i], figure->figure) -
                       literal_number(groups->pdata[i], figure->usually)) > TOLERANCE;
    return telling;
}

static void print_table(const GPtrArray *groups, const PoolModel *model)
{
    const QuotaColumn figures[] = {
        {"Scaled", NAME("SubtreeQuota"), NULL, NULL},
        {"Own", NAME("EffectiveQuota"), NULL, NULL},
        {"Demand", NAME("Demand"), NULL, NULL},
        {"Wanted", NAME("Wanted"), NAME("Demand"),
         "Wanted replaces Demand in later rounds, once a group has left part of its allocation unused."},
        {"Gave", NAME("SurplusGiven"), NULL, NULL},
        {"Got", NAME("SurplusReceived"), NULL, NULL},
        {"Alloc", NAME("Allocated"), NULL, NULL},
        {"Used", NAME("Usage"), NULL, NULL},
        {"Next", NAME("NextUsage"), model != NULL ? NULL : NAME("NextUsage"),
         model != NULL && model->whole_slots ? "Used is in use now. Next is what the next cycle charges, "
                                               "with each slot that it matches counted whole."
                                             : "Used is in use now, and Next after the next cycle."},
        {"Swept", NAME("Swept"), NAME("Nothing"),
         model != NULL ? "Swept is the part of Next that comes from slots that the rounds leave over."
                       : "Swept is the part of Used that came from slots that the rounds left over."},
    };
    TableColumn columns[G_N_ELEMENTS(figures) + 3] = {{"Group", ALIGN_LEFT}, {"Config", ALIGN_RIGHT}};
    const QuotaColumn *shown[G_N_ELEMENTS(figures)];
    size_t count = 0;
    for (const QuotaColumn *figure = figures; figure < figures + G_N_ELEMENTS(figures); figure++) {
        if (!is_telling(figure, groups))
            continue;
        columns[count + 2] = (TableColumn){figure->heading, ALIGN_RIGHT};
        shown[count++] = figure;
    }
    columns[count + 2] = (TableColumn){"Bound", ALIGN_PROSE};
    g_autoptr(Table) table = table_new(columns, count + 3);
    for (guint i = 0; i < groups->len; i++) {
        const Ad *group = groups->pdata[i];
        table_add(table, name_of(group));
        add_configured(table, group);
        for (size_t j = 0; j < count; j++)
            table_add(table, amount(literal_number(group, shown[j]->figure)).text);
        add_bound(table, group);
    }
    table_print(table);
    output_text("\n");
    print_prose(STYLE_DIM,
                "In slot weight. Alloc is the lesser of Own quota and Demand, plus the surplus Got.");
    for (size_t j = 0; j < count; j++)
        if (shown[j]->legend != NULL)
            print_prose(STYLE_DIM, "%s", shown[j]->legend);
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), slot_mode_options, ad_output_options,
                                          NULL};
    if (!command_parse(&command_quota, tables, &argc, &argv, error))
        return false;
    int64_t now = 0;
    const PoolModel *model = NULL;
    g_autoptr(AdOutput) output = ad_output_new(error);
    g_autoptr(GPtrArray) groups = output != NULL ? load_groups(output, &now, &model, error) : NULL;
    if (groups == NULL)
        return false;
    if (groups->len == 1)
        output_warning("GROUP_NAMES lists no groups, so the whole pool belongs to %s", ROOT_GROUP_NAME);
    g_ptr_array_sort(groups, compare_in_tree);
    if (!keep_named(groups, argv + 1, error))
        return false;
    g_autoptr(GPtrArray) selected = ad_output_select(output, groups, now, NULL);
    if (ad_output_prints_ads(output))
        ad_output_print(output, selected, now);
    else
        print_table(selected, model);
    (ad_output_prints_ads(output) ? pool_model_note : pool_model_print)(model);
    return true;
}

const Command command_quota = {
    .name = "quota",
    .arguments = "[OPTION...] [GROUP...]",
    .summary = "Show what each group's quota comes to, and what stopped it",
    .example = "haggle quota --slots slots.ads --jobs jobs.ads --config condor_config",
    .run = run,
};
