/* haggle reservations: what is held for large jobs, and what that has cost. */
#include "negotiator/rules/reservations.h"
#include "tools/command/command.h"
#include "tools/output/duration.h"
#include "tools/output/json.h"
#include "tools/output/output.h"
#include "tools/output/table.h"
#include "tools/source/negotiation.h"
#include "tools/source/snapshot.h"

static const SnapshotParts parts = SNAPSHOT_SLOTS | SNAPSHOT_JOBS | SNAPSHOT_ACCOUNTS | SNAPSHOT_CONFIG;

typedef struct {
    const char *slot, *job, *submitter;
    int64_t jobs, waited, held;
    double idle_cpus, idle_core_hours;
} HeldSlot;

static GArray *list_rows(Evaluator *evaluator, const Ledger *ledger, int64_t now)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(HeldSlot));
    const GPtrArray *notes = ledger_notes(ledger, RESERVATION_RULE);
    for (guint i = 0; notes != NULL && i < notes->len; i++) {
        const Ad *note = notes->pdata[i];
        HeldSlot row = {
            .slot = ad_string(evaluator, note, NAME("Slot"), NULL),
            .job = ad_string(evaluator, note, NAME("JobId"), ""),
            .submitter = ad_string(evaluator, note, NAME("Submitter"), ""),
            .jobs = ad_integer(evaluator, note, NAME("Jobs"), 0),
            .waited = now - ad_integer(evaluator, note, NAME("WaitingSince"), now),
            .held = now - CLAMP(ad_integer(evaluator, note, NAME("HeldSince"), now), 0, now),
            .idle_cpus = ad_number(evaluator, note, NAME("IdleCpus"), 0),
            .idle_core_hours = reservation_note_idle_core_hours(evaluator, note, now),
        };
        if (row.slot != NULL)
            g_array_append_val(rows, row);
    }
    return rows;
}

static void print_json(const GArray *rows, double idle_core_hours)
{
    g_autoptr(Json) json = json_new();
    json_begin_object(json, NULL);
    json_begin_array(json, "reservations");
    for (guint i = 0; i < rows->len; i++) {
        const HeldSlot *row = &g_array_index(rows, HeldSlot, i);
        json_begin_object(json, NULL);
        json_string(json, "slot", row->slot);
        json_string(json, "job", row->job);
        json_string(json, "submitter", row->submitter);
        json_integer(json, "jobs", row->jobs);
        json_integer(json, "waited_seconds", row->waited);
        json_integer(json, "held_seconds", row->held);
        json_real(json, "idle_cpus", row->idle_cpus);
        json_real(json, "idle_core_hours", row->idle_core_hours);
        json_end_object(json);
    }
    json_end_array(json);
    json_real(json, "idle_core_hours", idle_core_hours);
    json_end_object(json);
}

static void print_table(const GArray *rows, double idle_core_hours)
{
    static const TableColumn columns[] = {
        {"Slot", ALIGN_LEFT},        {"For job", ALIGN_LEFT},          {"Submitter", ALIGN_LEFT},
        {"Jobs", ALIGN_RIGHT},       {"Waited", ALIGN_RIGHT},          {"Held", ALIGN_RIGHT},
        {"Idle cores", ALIGN_RIGHT}, {"Idle core-hours", ALIGN_RIGHT},
    };
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < rows->len; i++) {
        const HeldSlot *row = &g_array_index(rows, HeldSlot, i);
        table_add(table, row->slot);
        table_add(table, row->job);
        table_add(table, row->submitter);
        table_add_integer(table, row->jobs);
        table_add(table, duration_format(row->waited).text);
        table_add(table, duration_format(row->held).text);
        table_addf(table, "%g", row->idle_cpus);
        table_addf(table, "%.2f", row->idle_core_hours);
    }
    if (rows->len > 0)
        table_print(table);
    output_printf("%sReservations have cost %.2f idle core-hours in all.\n",
                  rows->len > 0 ? "\n" : "Nothing is held. ", idle_core_hours);
}

static bool run(int argc, char **argv, GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {snapshot_options(parts), entries, NULL};
    if (!command_parse(&command_reservations, tables, &argc, &argv, error))
        return false;
    const Snapshot *snapshot = snapshot_load_until_exit(parts, NULL, error);
    g_autoptr(Negotiation) negotiation =
        snapshot != NULL ? negotiation_new(snapshot->config, snapshot->accounts, error) : NULL;
    if (negotiation == NULL)
        return false;
    negotiation_run(negotiation, snapshot->slots, snapshot->jobs, snapshot->now,
                    &(CycleOptions){.explain = EXPLAIN_NOTHING});
    cycle_commit(negotiation->result, negotiation->policy, negotiation->ledger);

    g_autoptr(Evaluator) evaluator = evaluator_new(snapshot->now);
    g_autoptr(GArray) rows = list_rows(evaluator, negotiation->ledger, snapshot->now);
    (json ? print_json : print_table)(rows, reservation_idle_core_hours(negotiation->ledger, snapshot->now));
    return true;
}

const Command command_reservations = {
    .name = "reservations",
    .arguments = "[OPTION...]",
    .summary = "Show the machines that are held for large jobs, and the cost",
    .example = "haggle reservations",
    .run = run,
};
