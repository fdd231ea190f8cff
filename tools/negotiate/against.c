/* Two configurations' cycles on one snapshot, side by side. */
#include "tools/negotiate/print.h"
#include "tools/output/json.h"
#include "tools/output/output.h"
#include "tools/output/table.h"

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
    KeyedRows submitters, groups, moves;
} CycleComparison;

static void move_free(void *data)
{
    ComparedJob *move = data;
    for (int side = 0; side < SIDES; side++)
        g_string_free(move->slots[side], TRUE);
    g_free(move);
}

static void difference_clear(CycleComparison *difference)
{
    KeyedRows *listings[] = {&difference->submitters, &difference->groups, &difference->moves};
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++) {
        g_ptr_array_unref(listings[i]->rows);
        g_hash_table_unref(listings[i]->by_key);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CycleComparison, difference_clear)

static void *listing_add(KeyedRows *listing, const void *key, void *row)
{
    g_ptr_array_add(listing->rows, row);
    g_hash_table_insert(listing->by_key, (void *)key, row);
    return row;
}

static ComparedUsage *holding_of(KeyedRows *listing, const char *name)
{
    return g_hash_table_lookup(listing->by_key, name)
               ?: listing_add(listing, name,
                              g_memdup2(&(ComparedUsage){name, .usage = {NAN, NAN}}, sizeof(ComparedUsage)));
}

static void add_side(CycleComparison *difference, const CycleResult *result, int side)
{
    for (uint32_t i = 0; result->group_count > 1 && i < result->group_count; i++) {
        const GroupRecord *record = &result->groups[i];
        holding_of(&difference->groups, record->group->name)->usage[side] = record->usage;
    }
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        ComparedUsage *holding = holding_of(&difference->submitters, record->name);
        holding->usage[side] = record->usage;
        holding->started[side] = submitter_started(record);
        if (result->group_count > 1)
            holding_of(&difference->groups, record->group->name)->started[side] += submitter_started(record);
    }
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        ComparedJob *move = g_hash_table_lookup(difference->moves.by_key, match->job->data);
        if (move == NULL) {
            ComparedJob first = {
                match->job, match->submitter->name, {g_string_new(NULL), g_string_new(NULL)}};
            move = listing_add(&difference->moves, match->job->data, g_memdup2(&first, sizeof first));
        }
        g_string_append_printf(move->slots[side], "%s%s", move->slots[side]->len > 0 ? "," : "",
                               match->slot->name);
    }
}

static double change_of(const ComparedUsage *holding)
{
    double change = (isnan(holding->usage[1]) ? 0 : holding->usage[1]) -
                    (isnan(holding->usage[0]) ? 0 : holding->usage[0]);
    return fabs(change) > TOLERANCE ? change : 0;
}

static int compare_gains(const void *left, const void *right)
{
    double a = change_of(*(const ComparedUsage *const *)left),
           b = change_of(*(const ComparedUsage *const *)right);
    return (a < b) - (a > b);
}

static CycleComparison difference_of(const CycleResult *result, const CycleResult *other)
{
    CycleComparison difference = {
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)},
        {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)},
        {g_ptr_array_new_with_free_func(move_free), g_hash_table_new(NULL, NULL)},
    };
    add_side(&difference, result, 0);
    add_side(&difference, other, 1);
    g_ptr_array_sort(difference.submitters.rows, compare_gains);
    g_ptr_array_sort(difference.groups.rows, compare_gains);
    return difference;
}

static bool differs(const ComparedJob *move)
{
    return !g_string_equal(move->slots[0], move->slots[1]);
}

static const char *slots_or(const ComparedJob *move, int side, const char *none)
{
    return move->slots[side]->len > 0 ? move->slots[side]->str : none;
}

static void print_holdings(const char *title, const char *heading, const GPtrArray *holdings)
{
    const TableColumn columns[] = {{heading, ALIGN_LEFT},      {"Started A", ALIGN_RIGHT},
                                   {"Started B", ALIGN_RIGHT}, {"Has A", ALIGN_RIGHT},
                                   {"Has B", ALIGN_RIGHT},     {"Change", ALIGN_RIGHT},
                                   {"Under B", ALIGN_LEFT}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < holdings->len; i++) {
        const ComparedUsage *holding = holdings->pdata[i];
        double change = change_of(holding);
        table_add(table, holding->name);
        for (int side = 0; side < SIDES; side++)
            table_add_integer(table, holding->started[side]);
        for (int side = 0; side < SIDES; side++)
            isnan(holding->usage[side]) ? table_add(table, "-")
                                        : table_addf(table, "%.10g", holding->usage[side]);
        bool on_both = !isnan(holding->usage[0] + holding->usage[1]);
        on_both ? table_addf(table, "%+.10g", change) : table_add(table, "-");
        table_add(table, !on_both ? "-" : change > 0 ? "gains" : change < 0 ? "loses" : "same");
        if (on_both && change != 0)
            table_style(table, change > 0 ? STYLE_GOOD : STYLE_BAD);
    }
    if (holdings->len > 0)
        table_print_section(table, title);
}

void results_compare_table(const CycleResult *result, const CycleResult *other, const char *other_name)
{
    g_auto(CycleComparison) difference = difference_of(result, other);
    print_holdings("Groups, in jobs and slot weight", "Group", difference.groups.rows);
    print_holdings("Submitters, in jobs and slot weight", "Submitter", difference.submitters.rows);
    static const TableColumn columns[] = {
        {"Job", ALIGN_RIGHT}, {"Submitter", ALIGN_LEFT}, {"Slot A", ALIGN_LEFT}, {"Slot B", ALIGN_LEFT}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GString) id = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < difference.moves.rows->len; i++) {
        const ComparedJob *move = difference.moves.rows->pdata[i];
        if (!differs(move))
            continue;
        count++;
        job_id_append(g_string_truncate(id, 0), move->job);
        table_add(table, id->str);
        table_add(table, move->submitter);
        for (int side = 0; side < SIDES; side++)
            table_add(table, slots_or(move, side, "waits"));
    }
    if (count > 0)
        table_print_section(table, "Jobs that fare differently");
    output_safe_printf(
        "A, the configuration in use, matches %u. B, %s, matches %u. Jobs that fare differently: %u.\n",
        result->match_count, other_name, other->match_count, count);
}

void results_compare_tsv(const CycleResult *result, const CycleResult *other,
                         G_GNUC_UNUSED const char *other_name)
{
    g_auto(CycleComparison) difference = difference_of(result, other);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < difference.moves.rows->len; i++) {
        const ComparedJob *move = difference.moves.rows->pdata[i];
        if (!differs(move))
            continue;
        job_id_append(lines, move->job);
        const char *fields[] = {move->submitter, slots_or(move, 0, "-"), slots_or(move, 1, "-")};
        for (size_t j = 0; j < G_N_ELEMENTS(fields); j++)
            terminal_append(g_string_append_c(lines, '\t'), fields[j]);
        g_string_append_c(lines, '\n');
    }
    output_drain(lines);
}

static void write_holdings(Json *json, const char *key, const GPtrArray *holdings)
{
    json_begin_array(json, key);
    for (guint i = 0; i < holdings->len; i++) {
        const ComparedUsage *holding = holdings->pdata[i];
        json_begin_object(json, NULL);
        json_string(json, "name", holding->name);
        json_integer(json, "started", holding->started[0]);
        json_integer(json, "started_against", holding->started[1]);
        json_real(json, "usage", holding->usage[0]);
        json_real(json, "usage_against", holding->usage[1]);
        json_real(json, "change", change_of(holding));
        json_end_object(json);
    }
    json_end_array(json);
}

void results_compare_json(const CycleResult *result, const CycleResult *other, const char *other_name)
{
    g_auto(CycleComparison) difference = difference_of(result, other);
    g_autoptr(Json) json = json_new();
    g_autoptr(GString) id = g_string_new(NULL);
    json_begin_object(json, NULL);
    json_string(json, "against", other_name);
    write_holdings(json, "submitters", difference.submitters.rows);
    write_holdings(json, "groups", difference.groups.rows);
    json_begin_array(json, "jobs");
    for (guint i = 0; i < difference.moves.rows->len; i++) {
        const ComparedJob *move = difference.moves.rows->pdata[i];
        if (!differs(move))
            continue;
        job_id_append(g_string_truncate(id, 0), move->job);
        json_begin_object(json, NULL);
        json_string(json, "job", id->str);
        json_string(json, "submitter", move->submitter);
        json_string(json, "slot", slots_or(move, 0, NULL));
        json_string(json, "slot_against", slots_or(move, 1, NULL));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
