/* Two configurations' cycles on one snapshot, side by side. */
#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/output/rows.h"

#include <math.h>

enum {
    SIDES = 2,
};

/* A submitter or a group. Its usage is NAN on a side that lacks it. */
typedef struct {
    const char *name;
    double usage[SIDES];
    uint32_t started[SIDES];
} ComparedUsage;

/* A job whose slots differ. A OnePerMachine job may have several. */
typedef struct {
    const Job *job;
    const char *submitter;
    GString *slots[SIDES];
} ComparedJob;

/* Rows in the order in which they were first asked for. */
typedef struct {
    GPtrArray *rows;
    GHashTable *by_key;
} KeyedRows;

typedef struct {
    KeyedRows submitters, groups, jobs;
} CycleComparison;

static void compared_job_free(void *data)
{
    ComparedJob *row = data;
    for (int side = 0; side < SIDES; side++)
        g_string_free(row->slots[side], TRUE);
    g_free(row);
}

static void comparison_clear(CycleComparison *comparison)
{
    KeyedRows *lists[] = {&comparison->submitters, &comparison->groups, &comparison->jobs};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_ptr_array_unref(lists[i]->rows);
        g_hash_table_unref(lists[i]->by_key);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CycleComparison, comparison_clear)

static void *keyed_rows_add(KeyedRows *keyed, const void *key, void *row)
{
    g_ptr_array_add(keyed->rows, row);
    g_hash_table_insert(keyed->by_key, (void *)key, row);
    return row;
}

static ComparedUsage *usage_of(KeyedRows *keyed, const char *name)
{
    return g_hash_table_lookup(keyed->by_key, name)
               ?: keyed_rows_add(
                      keyed, name,
                      g_memdup2(&(ComparedUsage){name, .usage = {NAN, NAN}}, sizeof(ComparedUsage)));
}

static void add_side(CycleComparison *comparison, const CycleResult *result, int side)
{
    for (uint32_t i = 0; result->group_count > 1 && i < result->group_count; i++) {
        const GroupRecord *record = &result->groups[i];
        usage_of(&comparison->groups, record->group->name)->usage[side] = record->usage;
    }
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        ComparedUsage *compared = usage_of(&comparison->submitters, record->name);
        compared->usage[side] = record->usage;
        compared->started[side] = submitter_started(record);
        if (result->group_count > 1)
            usage_of(&comparison->groups, record->group->name)->started[side] += submitter_started(record);
    }
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        ComparedJob *row = g_hash_table_lookup(comparison->jobs.by_key, match->job->data);
        if (row == NULL) {
            ComparedJob first = {
                match->job, match->submitter->name, {g_string_new(NULL), g_string_new(NULL)}};
            row = keyed_rows_add(&comparison->jobs, match->job->data, g_memdup2(&first, sizeof first));
        }
        g_string_append_printf(row->slots[side], "%s%s", row->slots[side]->len > 0 ? "," : "",
                               match->slot->name);
    }
}

static double change_of(const ComparedUsage *compared)
{
    double change = (isnan(compared->usage[1]) ? 0 : compared->usage[1]) -
                    (isnan(compared->usage[0]) ? 0 : compared->usage[0]);
    return fabs(change) > TOLERANCE ? change : 0;
}

static int compare_gains(const void *left, const void *right)
{
    double a = change_of(*(const ComparedUsage *const *)left),
           b = change_of(*(const ComparedUsage *const *)right);
    return (a < b) - (a > b);
}

static CycleComparison compare_cycles(const CycleResult *result, const CycleResult *other)
{
    CycleComparison comparison = {
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)},
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)},
        {g_ptr_array_new_with_free_func(compared_job_free), g_hash_table_new(NULL, NULL)},
    };
    add_side(&comparison, result, 0);
    add_side(&comparison, other, 1);
    g_ptr_array_sort(comparison.submitters.rows, compare_gains);
    g_ptr_array_sort(comparison.groups.rows, compare_gains);
    return comparison;
}

static bool differs(const ComparedJob *row)
{
    return !g_string_equal(row->slots[0], row->slots[1]);
}

static const char *slots_or(const ComparedJob *row, int side, const char *none)
{
    return row->slots[side]->len > 0 ? row->slots[side]->str : none;
}

static Phrase usage_text(double usage)
{
    return isnan(usage) ? phrase_printf("-") : phrase_printf("%.10g", usage);
}

static void add_usage_row(Rows *rows, const char *heading, const ComparedUsage *compared)
{
    const double *usage = compared->usage;
    bool on_both = !isnan(usage[0] + usage[1]);
    double change = change_of(compared);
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
        if (!differs(row))
            continue;
        count++;
        job_id_append(g_string_truncate(id, 0), row->job);
        const char *a = slots_or(row, 0, NULL), *b = slots_or(row, 1, NULL);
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
    g_auto(CycleComparison) comparison = compare_cycles(result, other);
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
    g_auto(CycleComparison) comparison = compare_cycles(result, other);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < comparison.jobs.rows->len; i++) {
        const ComparedJob *row = comparison.jobs.rows->pdata[i];
        if (!differs(row))
            continue;
        job_id_append(lines, row->job);
        const char *fields[] = {row->submitter, slots_or(row, 0, "-"), slots_or(row, 1, "-")};
        for (size_t j = 0; j < G_N_ELEMENTS(fields); j++)
            terminal_append(g_string_append_c(lines, '\t'), fields[j]);
        g_string_append_c(lines, '\n');
    }
    output_drain(lines);
}

void results_compare_json(const CycleResult *result, const CycleResult *other, const char *other_name)
{
    g_auto(CycleComparison) comparison = compare_cycles(result, other);
    g_autoptr(Json) json = json_new_object();
    json_string(json, "against", other_name);
    print_usage(json, "submitters", "Submitter", comparison.submitters.rows);
    print_usage(json, "groups", "Group", comparison.groups.rows);
    print_jobs(json, comparison.jobs.rows);
}
