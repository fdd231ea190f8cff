/* haggle status */
#include "tools/command/command.h"
#include "tools/listing/ad-output.h"
#include "tools/listing/cells.h"
#include "tools/source/inquiry.h"
#include "tools/source/operands.h"
#include "tools/status/slot-tables.h"
#include "tools/status/submitters.h"

static gboolean compact, totals_only, claimed, available, any_type, negotiator, states, submitters,
    is_default;

static const GOptionEntry options[] = {
    {"compact", 0, 0, G_OPTION_ARG_NONE, &compact, "One line for each machine", NULL},
    {"total", 0, 0, G_OPTION_ARG_NONE, &totals_only, "Only the totals", NULL},
    {"claimed", 0, 0, G_OPTION_ARG_NONE, &claimed, "Only claimed slots, with their users", NULL},
    {"run", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &claimed, NULL, NULL},
    {"avail", 0, 0, G_OPTION_ARG_NONE, &available, "Only unclaimed slots with something left", NULL},
    {"state", 0, 0, G_OPTION_ARG_NONE, &states, "How long each slot has had its state and activity", NULL},
    {"submitters", 0, 0, G_OPTION_ARG_NONE, &submitters, "Each submitter's running, idle and held jobs",
     NULL},
    {"totals", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &totals_only, NULL, NULL},
    {"startd", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    {"any", 0, 0, G_OPTION_ARG_NONE, &any_type,
     "Take the file's ads of every type, for -af, -long and the like", NULL},
    {"negotiator", 0, 0, G_OPTION_ARG_NONE, &negotiator,
     "The live pool's Negotiator ad, for -af, -long and the like", NULL},
    G_OPTION_ENTRY_NULL,
};

static AdOrder slot_order(Evaluator *evaluator, const Ad *slot)
{
    return (AdOrder){.texts = {ad_string(evaluator, slot, NAME("Machine"), ""),
                               ad_string(evaluator, slot, NAME("Name"), "")}};
}

static bool print_negotiator(AdOutput *output, GError **error)
{
    if (!snapshot_is_live())
        return usage_error(error, "-negotiator is for Haggle's own live pool");
    int64_t now = 0;
    g_autoptr(GPtrArray) ads = inquiry_ask_pool(HAGGLE__QUERY__SOURCE__NEGOTIATOR, NULL, &now, error);
    if (ads == NULL)
        return false;
    g_autoptr(GPtrArray) chosen = ad_output_select(output, ads, now, NULL);
    ad_output_print(output, chosen, now);
    return true;
}

static bool run(int argc, char **argv, GError **error)
{
    const GOptionEntry *const tables[] = {snapshot_options(SNAPSHOT_SLOTS), options, ad_output_options,
                                          listing_options, NULL};
    if (!command_parse(&command_status, tables, &argc, &argv, error))
        return false;
    g_autoptr(AdOutput) output = ad_output_new(error);
    if (output == NULL)
        return false;
    bool prints_ads = ad_output_prints_ads(output);
    if ((any_type || negotiator) && !prints_ads)
        return usage_error(error, "%s goes with -af, -format, -long, -json or -xml",
                           any_type ? "-any" : "-negotiator");
    if (negotiator)
        return print_negotiator(output, error);
    if (argc > 1)
        ad_output_require(output, slots_named(argv + 1, argc - 1));
    if (submitters)
        return submitters_print(output, totals_only, error);
    if (claimed)
        ad_output_require(output, expr_parse_trusted("State == \"Claimed\""));
    if (available)
        ad_output_require(output,
                          expr_parse_trusted("State == \"Unclaimed\" && Cpus > 0 && (Memory ?: 1) > 0"));
    if (compact && prints_ads)
        ad_output_require(output, expr_parse_trusted("DynamicSlot =!= true"));

    SnapshotParts parts =
        SNAPSHOT_SLOTS | (prints_ads ? SNAPSHOT_AS_WRITTEN : 0) | (any_type ? SNAPSHOT_ANY_TYPE : 0);
    const Snapshot *snapshot = snapshot_load_until_exit(
        parts,
        ad_output_filter(output, prints_ads && !ad_output_wants_summary(output) ? "Name Machine"
                                                                                : slot_table_attributes),
        error);
    if (snapshot == NULL)
        return false;
    g_autoptr(GPtrArray) slots = ad_output_select(output, snapshot->slots, snapshot->now, slot_order);
    if (prints_ads)
        ad_output_print(output, slots, snapshot->now);
    if (!prints_ads || ad_output_wants_summary(output))
        slot_tables_print(slots,
                          compact   ? SLOT_VIEW_MACHINES
                          : states  ? SLOT_VIEW_STATES
                          : claimed ? SLOT_VIEW_CLAIMS
                                    : SLOT_VIEW_SLOTS,
                          totals_only || prints_ads, snapshot->now);
    return true;
}

const Command command_status = {
    .name = "status",
    .arguments = "[OPTION...] [MACHINE | SLOT]...",
    .summary = "List slots, as condor_status does",
    .example = "haggle status --slots slots.ads -constraint 'GPUs > 0' -af Name GPUs",
    .run = run,
};
