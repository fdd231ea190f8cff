/* The result for people: the shares, the matches, and why the rest wait. */
#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/output/table.h"

#include <inttypes.h>
#include <math.h>

static void add_weight(Table *table, double weight)
{
    table_addf(table, "%.12g", round(weight * 100) / 100 + 0.0);
}

static void print_groups(const CycleResult *result)
{
    static const TableColumn columns[] = {
        {"Group", ALIGN_LEFT}, {"Quota", ALIGN_RIGHT}, {"Demand", ALIGN_RIGHT},  {"Allocated", ALIGN_RIGHT},
        {"Had", ALIGN_RIGHT},  {"Has", ALIGN_RIGHT},   {"Waiting", ALIGN_RIGHT}, {"Bound by", ALIGN_LEFT},
    };
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (const GroupRecord *record = result->groups; record < result->groups + result->group_count;
         record++) {
        if (record->demand <= 0 && record->usage_before <= 0 && record->waiting == 0)
            continue;
        table_add(table, record->group->name);
        const double weights[] = {record->quota, record->demand, record->first_allocated,
                                  record->usage_before, record->usage};
        for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
            add_weight(table, weights[i]);
        table_add_integer(table, record->waiting);
        table_add(table, group_bound_name(record->bound));
    }
    table_print_section(table, "Groups, in slot weight");
}

static void print_submitters(const CycleResult *result)
{
    static const TableColumn columns[] = {
        {"Submitter", ALIGN_LEFT}, {"Priority", ALIGN_RIGHT}, {"Had", ALIGN_RIGHT},
        {"Entitled", ALIGN_RIGHT}, {"Got", ALIGN_RIGHT},      {"Lost", ALIGN_RIGHT},
        {"Started", ALIGN_RIGHT},  {"Waiting", ALIGN_RIGHT},
    };
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        table_add(table, record->name);
        table_addf(table, record->priority < 1e9 ? "%.2f" : "%.3g", record->priority);
        const double weights[] = {record->usage_before, record->entitled, record->gained, record->lost};
        for (size_t j = 0; j < G_N_ELEMENTS(weights); j++)
            add_weight(table, weights[j]);
        table_add_integer(table, submitter_started(record));
        table_add_integer(table, submitter_waiting(record));
    }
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
} Row;

static void add_rows(Table *table, const Wait *waits, const Wait *end)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_reason = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Wait *wait = waits; wait < end; wait++) {
        obstacle_describe(&wait->obstacle, g_string_truncate(text, 0));
        Row *row = g_hash_table_lookup(by_reason, text->str);
        if (row == NULL) {
            char *reason = g_strdup(text->str);
            row = g_memdup2(&(Row){wait, reason, 0}, sizeof(Row));
            g_ptr_array_add(rows, row);
            g_hash_table_insert(by_reason, reason, row);
        }
        row->count += wait->count;
    }
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = rows->pdata[i];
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
    output_printf("%u matched, %" PRIu64 " waiting. Slot weight in use: %.10g of %.10g.\n",
                  result->match_count, waiting, usage > TOLERANCE ? usage : 0, result->pool_size);
}
