/* The result for people: the shares, the matches, and why the rest wait. */
#include "negotiator/result/result-ads.h"
#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/output/table.h"

#include <inttypes.h>
#include <math.h>

static Table *record_table_new(RecordFields fields)
{
    TableColumn columns[MAX_RECORD_FIELDS];
    size_t count = 0;
    for (const RecordField *field = fields.items; field < fields.items + MAX_RECORD_FIELDS; field++)
        if (field->heading != NULL)
            columns[count++] =
                (TableColumn){field->heading, field->value.type == VALUE_STRING ? ALIGN_LEFT : ALIGN_RIGHT};
    return table_new(columns, count);
}

static void add_record(Table *table, RecordFields fields)
{
    for (const RecordField *field = fields.items; field < fields.items + MAX_RECORD_FIELDS; field++) {
        if (field->heading == NULL)
            continue;
        if (field->value.type == VALUE_STRING)
            table_add(table, field->value.string);
        else if (field->value.type == VALUE_INTEGER)
            table_add_integer(table, field->value.integer);
        else if (g_str_equal(field->heading, "Priority"))
            table_addf(table, field->value.real < 1e9 ? "%.2f" : "%.3g", field->value.real);
        else
            table_addf(table, "%.12g", round(field->value.real * 100) / 100 + 0.0);
    }
}

static void print_groups(const CycleResult *result)
{
    g_autoptr(Table) table = record_table_new(group_fields(result->groups));
    for (const GroupRecord *group = result->groups; group < result->groups + result->group_count; group++)
        if (group->demand > 0 || group->usage_before > 0 || group->waiting > 0)
            add_record(table, group_fields(group));
    table_print_section(table, "Groups, in slot weight");
}

static void print_submitters(const CycleResult *result)
{
    g_autoptr(Table) table = record_table_new(submitter_fields(result->submitters));
    for (uint32_t i = 0; i < result->submitter_count; i++)
        add_record(table, submitter_fields(&result->submitters[i]));
    table_print_section(table, "Submitters, in slot weight and jobs");
}

static bool takes_the_same(const Match *a, const Match *b)
{
    bool same = a->cut_count == b->cut_count && a->victim_count == 0 && b->victim_count == 0;
    for (uint32_t i = 0; same && i < a->cut_count; i++)
        same = a->cut[i].name == b->cut[i].name && a->cut[i].amount == b->cut[i].amount;
    return same;
}

static void describe_take(GString *out, const Match *match)
{
    for (const Portion *portion = match->cut; portion < match->cut + match->cut_count; portion++)
        if (portion->amount > 0)
            g_string_append_printf(out, "%s%.12g %s", out->len > 0 ? ", " : "", portion->amount,
                                   portion->name->text);
    if (match->cut_count == 0)
        g_string_append(out, "the whole slot");
    if (match->preempted == NULL)
        return;
    g_string_append_printf(out, ", preempting %s", match->preempted->name);
    if (match->victim_count > 1)
        g_string_append_printf(out, " (%u slots in all)", match->victim_count);
    g_string_append(out, match->kind == OFFER_RANK_PREEMPTION ? " by rank" : " by priority");
}

static void print_matches(const CycleResult *result)
{
    static const TableColumn columns[] = {
        {"Job", ALIGN_RIGHT}, {"Submitter", ALIGN_LEFT}, {"Slot", ALIGN_LEFT}, {"Takes", ALIGN_PROSE}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GString) id = g_string_new(NULL);
    g_autoptr(GString) take = g_string_new(NULL);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        job_id_append(g_string_truncate(id, 0), match->job);
        if (match == result->matches || !takes_the_same(match, match - 1))
            describe_take(g_string_truncate(take, 0), match);
        table_add(table, id->str);
        table_add(table, match->submitter->name);
        table_add(table, match->slot->name);
        table_add(table, take->str);
    }
    table_print_section(table, "Matches");
}

/* A submitter's jobs that wait for one reason. */
typedef struct {
    const Wait *first;
    const char *reason;
    uint32_t count;
} WaitGroup;

static void add_rows(Table *table, const Wait *waits, const Wait *end)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_reason = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    /* Many waits have one obstacle, and some obstacles have one text. */
    g_autoptr(GHashTable) by_obstacle = g_hash_table_new(obstacle_hash, obstacles_equal);
    for (const Wait *wait = waits; wait < end; wait++) {
        WaitGroup *row = g_hash_table_lookup(by_obstacle, &wait->obstacle);
        if (row == NULL) {
            obstacle_describe(&wait->obstacle, g_string_truncate(text, 0));
            row = g_hash_table_lookup(by_reason, text->str);
            if (row == NULL) {
                char *reason = g_strdup(text->str);
                row = g_memdup2(&(WaitGroup){wait, reason, 0}, sizeof(WaitGroup));
                g_ptr_array_add(rows, row);
                g_hash_table_insert(by_reason, reason, row);
            }
            g_hash_table_insert(by_obstacle, (void *)&wait->obstacle, row);
        }
        row->count += wait->count;
    }
    for (guint i = 0; i < rows->len; i++) {
        const WaitGroup *row = rows->pdata[i];
        job_id_append(g_string_truncate(text, 0), row->first->jobs[0]);
        table_add_integer(table, row->count);
        table_add(table, text->str);
        table_add(table, row->first->submitter->name);
        table_add(table, row->reason);
    }
}

static void print_waits(const CycleResult *result)
{
    static const TableColumn columns[] = {
        {"Jobs", ALIGN_RIGHT}, {"First", ALIGN_RIGHT}, {"Submitter", ALIGN_LEFT}, {"Reason", ALIGN_PROSE}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    const Wait *end = result->waits + result->wait_count;
    for (const Wait *first = result->waits, *next = first; first < end; first = next) {
        while (next < end && next->submitter == first->submitter)
            next++;
        add_rows(table, first, next);
    }
    table_print_section(table, "Waiting");
}

static void print_batch(const CycleResult *result)
{
    uint32_t moved = 0, added = 0;
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        moved += match->batch == BATCH_MOVED;
        added += match->batch == BATCH_ADDED;
    }
    if (added > 0)
        output_printf("NEGOTIATOR_OPTIMIZE_BATCH moves %s, and starts %u more.\n", counted(moved, "job").text,
                      added);
}

void result_print_table(const CycleResult *result)
{
    uint64_t waiting = 0;
    double usage = 0;
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        waiting += submitter_waiting(&result->submitters[i]);
        usage += result->submitters[i].usage;
    }
    if (result->group_count > 1 && result->submitter_count > 0)
        print_groups(result);
    if (result->submitter_count > 0)
        print_submitters(result);
    if (result->match_count > 0)
        print_matches(result);
    if (result->wait_count > 0)
        print_waits(result);
    print_batch(result);
    output_printf("%u matched, %" PRIu64 " waiting. Slot weight in use: %.10g of %.10g.\n",
                  result->match_count, waiting, usage > TOLERANCE ? usage : 0, result->pool_size);
}
