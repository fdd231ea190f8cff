/* Two configurations' cycles on one snapshot, side by side. */
#include "tools/negotiate/comparison.h"
#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/output/rows.h"

#include <math.h>

static Phrase usage_text(double usage)
{
    return isnan(usage) ? phrase_printf("-") : phrase_printf("%.10g", usage);
}

static void add_usage_row(Rows *rows, const char *heading, const ComparedUsage *compared)
{
    const double *usage = compared->usage;
    bool on_both = !isnan(usage[0] + usage[1]);
    double change = compared_usage_change(compared);
    Phrase usage_a = usage_text(usage[0]), usage_b = usage_text(usage[1]);
    Phrase change_text = phrase_printf("%+.10g", change);
    const char *outcome = !on_both ? "-" : change > 0 ? "gains" : change < 0 ? "loses" : "same";
    Style style = !on_both || change == 0 ? STYLE_PLAIN : change > 0 ? STYLE_GOOD : STYLE_BAD;
    const RowField fields[] = {
        {"name", {heading, ALIGN_LEFT}, .value = value_cstring(compared->name)},
        {"started", {"Started A", ALIGN_RIGHT}, .value = value_integer(compared->started[0])},
        {"started_against", {"Started B", ALIGN_RIGHT}, .value = value_integer(compared->started[1])},
        {"usage", {"Has A", ALIGN_RIGHT}, value_real(usage[0]), .text = usage_a.text},
        {"usage_against", {"Has B", ALIGN_RIGHT}, value_real(usage[1]), .text = usage_b.text},
        {"change", {"Change", ALIGN_RIGHT}, value_real(change), .text = on_both ? change_text.text : "-"},
        {NULL, {"Under B", ALIGN_LEFT}, .text = outcome, .style = style},
    };
    rows_add(rows, fields, G_N_ELEMENTS(fields));
}

static void print_usage(Json *json, const char *key, const char *heading, const GPtrArray *usages)
{
    Rows rows = rows_begin(json, key);
    for (guint i = 0; i < usages->len; i++)
        add_usage_row(&rows, heading, usages->pdata[i]);
    rows_end(&rows, phrase_printf("%ss, in jobs and slot weight", heading).text);
}

/* Gives how many fare differently. */
static guint print_jobs(Json *json, const GPtrArray *jobs)
{
    Rows rows = rows_begin(json, "jobs");
    g_autoptr(GString) id = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < jobs->len; i++) {
        const ComparedJob *row = jobs->pdata[i];
        if (!compared_job_differs(row))
            continue;
        count++;
        job_id_append(g_string_truncate(id, 0), row->job);
        const char *a = compared_job_slots_or(row, 0, NULL), *b = compared_job_slots_or(row, 1, NULL);
        const RowField fields[] = {
            {"job", {"Job", ALIGN_RIGHT}, .value = value_cstring(id->str)},
            {"submitter", {"Submitter", ALIGN_LEFT}, .value = value_cstring(row->submitter)},
            {"slot", {"Slot A", ALIGN_LEFT}, value_cstring(a), .text = a ?: "waits"},
            {"slot_against", {"Slot B", ALIGN_LEFT}, value_cstring(b), .text = b ?: "waits"},
        };
        rows_add(&rows, fields, G_N_ELEMENTS(fields));
    }
    rows_end(&rows, "Jobs that fare differently");
    return count;
}

void results_compare_table(const CycleResult *result, const CycleResult *other, const char *other_name)
{
    g_auto(CycleComparison) comparison = compare_cycles(result, other, GROUP_ALONE);
    print_usage(NULL, NULL, "Group", comparison.groups.rows);
    print_usage(NULL, NULL, "Submitter", comparison.submitters.rows);
    guint count = print_jobs(NULL, comparison.jobs.rows);
    output_safe_printf(
        "A, the configuration in use, matches %u. B, %s, matches %u. Jobs that fare differently: %u.\n",
        result->match_count, other_name, other->match_count, count);
}

void results_compare_tsv(const CycleResult *result, const CycleResult *other,
                         G_GNUC_UNUSED const char *other_name)
{
    g_auto(CycleComparison) comparison = compare_cycles(result, other, GROUP_ALONE);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < comparison.jobs.rows->len; i++) {
        const ComparedJob *row = comparison.jobs.rows->pdata[i];
        if (!compared_job_differs(row))
            continue;
        job_id_append(lines, row->job);
        const char *fields[] = {row->submitter, compared_job_slots_or(row, 0, "-"),
                                compared_job_slots_or(row, 1, "-")};
        for (size_t j = 0; j < G_N_ELEMENTS(fields); j++)
            terminal_append(g_string_append_c(lines, '\t'), fields[j]);
        g_string_append_c(lines, '\n');
    }
    output_drain(lines);
}

void results_compare_json(const CycleResult *result, const CycleResult *other, const char *other_name)
{
    g_auto(CycleComparison) comparison = compare_cycles(result, other, GROUP_ALONE);
    g_autoptr(Json) json = json_new_object();
    json_string(json, "against", other_name);
    print_usage(json, "submitters", "Submitter", comparison.submitters.rows);
    print_usage(json, "groups", "Group", comparison.groups.rows);
    print_jobs(json, comparison.jobs.rows);
}
