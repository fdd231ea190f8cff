/* haggle reservations: what is held for large jobs and for debts, and what that has cost. */
#include "negotiator/rules/reservations.h"
#include "tools/command/command.h"
#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/output/rows.h"
#include "tools/source/inquiry.h"

static void add_row(Rows *rows, Evaluator *evaluator, const Ad *note, int64_t now)
{
    const char *slot = ad_string(evaluator, note, NAME("Slot"), NULL);
    if (slot == NULL)
        return;
    const char *job = ad_string(evaluator, note, NAME("JobId"), "");
    const char *submitter = ad_string(evaluator, note, NAME("Submitter"), "");
    int64_t jobs = ad_integer(evaluator, note, NAME("Jobs"), 0);
    int64_t waited = now - ad_integer(evaluator, note, NAME("WaitingSince"), now);
    int64_t held = now - CLAMP(ad_integer(evaluator, note, NAME("HeldSince"), now), 0, now);
    double cpus = ad_number(evaluator, note, NAME("IdleCpus"), 0);
    double hours = reservation_note_idle_core_hours(evaluator, note, now);
    const char *owed_to = ad_string(evaluator, note, NAME("ForDebtTo"), NULL);
    DurationText waited_text = duration_format(waited), held_text = duration_format(held);
    Phrase cpus_text = phrase_printf("%g", cpus), hours_text = phrase_printf("%.2f", hours);
    const RowField fields[] = {
        {"slot", {"Slot", ALIGN_LEFT}, .value = value_cstring(slot)},
        {"job", {"For job", ALIGN_LEFT}, .value = value_cstring(job)},
        {"submitter", {"Submitter", ALIGN_LEFT}, .value = value_cstring(submitter)},
        {"owed_to", {"Owed to", ALIGN_LEFT}, .value = value_cstring(owed_to)},
        {"jobs", {"Jobs", ALIGN_RIGHT}, .value = value_integer(jobs)},
        {"waited_seconds", {"Waited", ALIGN_RIGHT}, value_integer(waited), .text = waited_text.text},
        {"held_seconds", {"Held", ALIGN_RIGHT}, value_integer(held), .text = held_text.text},
        {"idle_cpus", {"Idle cores", ALIGN_RIGHT}, value_real(cpus), .text = cpus_text.text},
        {"idle_core_hours", {"Idle core-hours", ALIGN_RIGHT}, value_real(hours), .text = hours_text.text},
    };
    rows_add(rows, fields, G_N_ELEMENTS(fields));
}

static void add_debt(Rows *rows, Evaluator *evaluator, const Ad *note)
{
    const char *name = ad_string(evaluator, note, NAME("OwedTo"), NULL);
    if (name == NULL)
        return;
    const char *promise = ad_string(evaluator, note, NAME("Promise"), "");
    double owed = ad_number(evaluator, note, NAME("Owed"), 0),
           held = ad_number(evaluator, note, NAME("Held"), 0);
    Phrase owed_text = phrase_printf("%g", owed), held_text = phrase_printf("%g", held);
    const RowField fields[] = {
        {"owed_to", {"Owed to", ALIGN_LEFT}, .value = value_cstring(name)},
        {"promise", {"Under its", ALIGN_LEFT}, .value = value_cstring(promise)},
        {"owed", {"By", ALIGN_RIGHT}, value_real(owed), .text = owed_text.text},
        {"reserved", {"Reserved", ALIGN_RIGHT}, value_real(held), .text = held_text.text},
    };
    rows_add(rows, fields, G_N_ELEMENTS(fields));
}

static void print_reservations(const Inquiry *inquiry, Json *json)
{
    const Ledger *ledger = inquiry->negotiation->ledger;
    const GPtrArray *notes = ledger_notes(ledger, RESERVATION_RULE);
    Rows rows = rows_begin(json, "reservations");
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        add_row(&rows, inquiry->evaluator, notes->pdata[i], inquiry->snapshot->now);
    bool any = rows_end(&rows, NULL);
    Rows debts = rows_begin(json, "debts");
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        add_debt(&debts, inquiry->evaluator, notes->pdata[i]);
    if (any && json == NULL)
        output_text("\n");
    rows_end(&debts, "Debts, in slot weight");
    double hours = reservation_idle_core_hours(ledger, inquiry->snapshot->now);
    if (json != NULL)
        json_real(json, "idle_core_hours", hours);
    else
        output_printf("%sReservations have cost %.2f idle core-hours in all.\n",
                      any ? "" : "Nothing is held. ", hours);
}

static bool run(int argc, char **argv, GError **error)
{
    gboolean as_json = FALSE;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), entries, NULL};
    if (!command_parse(&command_reservations, tables, &argc, &argv, error))
        return false;
    Inquiry *inquiry = inquiry_open(EVERY_PART, error);
    if (inquiry == NULL)
        return false;
    CycleResult *result = inquiry_run(inquiry, &(CycleOptions){.explain = EXPLAIN_NOTHING});
    cycle_commit(result, inquiry->negotiation->policy, inquiry->negotiation->ledger);
    g_autoptr(Json) json = as_json ? json_new_object() : NULL;
    print_reservations(inquiry, json);
    return true;
}

const Command command_reservations = {
    .name = "reservations",
    .arguments = "[OPTION...]",
    .summary = "Show the machines that are held for large jobs, and the cost",
    .example = "haggle reservations",
    .run = run,
};
