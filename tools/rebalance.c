/* haggle rebalance: the running jobs that should move, and with --apply their eviction. */
#include "negotiator/rebalance/rebalance.h"
#include "collector/rpc/client.h"
#include "tools/command/command.h"
#include "tools/output/output.h"
#include "tools/output/rows.h"
#include "tools/source/inquiry.h"

typedef struct {
    Evaluator *evaluator;
    const GArray *moves;
    uint32_t movable;
    bool applied;
} PlannedMoves;

static void add_row(Rows *rows, const PlannedMoves *plan, const Move *move)
{
    Phrase id = job_ad_name(plan->evaluator, move->job);
    const char *owner = ad_string(plan->evaluator, move->job, NAME("Owner"), NULL);
    const char *slot = ad_string(plan->evaluator, move->job, NAME("RemoteHost"), NULL);
    const char *reason = move_reason_name(move->reason), *destination = move->destination;
    g_autofree char *why = g_strdup_printf("%s: %s", reason, move->detail);
    const RowField fields[] = {
        {"job", {"Job", ALIGN_LEFT}, .value = value_cstring(id.text)},
        {"owner", {"Owner", ALIGN_LEFT}, .value = value_cstring(owner)},
        {"slot", {"Slot", ALIGN_LEFT}, .value = value_cstring(slot)},
        {"reason", .value = value_cstring(reason)},
        {"detail", .value = value_cstring(move->detail)},
        {"destination",
         {"Fits on", ALIGN_LEFT},
         value_cstring(destination),
         .text = destination ?: "nowhere"},
        {"evicted", .value = value_boolean(plan->applied && destination != NULL)},
        {NULL, {"Why", ALIGN_PROSE}, .text = why},
    };
    rows_add(rows, fields, G_N_ELEMENTS(fields));
}

static void print_plan(const PlannedMoves *plan, bool as_json)
{
    g_autoptr(Json) json = as_json ? json_new_object() : NULL;
    Rows rows = rows_begin(json, "moves");
    for (guint i = 0; i < plan->moves->len; i++)
        add_row(&rows, plan, &g_array_index(plan->moves, Move, i));
    rows_end(&rows, NULL);
    if (as_json)
        return;
    if (plan->moves->len == 0)
        output_text("No running job needs to move.\n");
    else if (plan->applied)
        output_printf("\nEvicted %u of %u.\n", plan->movable, plan->moves->len);
    else
        output_printf("\n%u of %u fit elsewhere.%s\n", plan->movable, plan->moves->len,
                      plan->movable > 0 ? " Nothing has changed: --apply evicts those." : "");
}

static bool evict(const PlannedMoves *plan, const char *home, GError **error)
{
    g_autofree Haggle__Selection__Id *ids = g_new(Haggle__Selection__Id, plan->movable);
    g_autofree Haggle__Selection__Id **list = g_new(Haggle__Selection__Id *, plan->movable);
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    selection.ids = list;
    for (guint i = 0; i < plan->moves->len; i++) {
        const Move *move = &g_array_index(plan->moves, Move, i);
        if (move->destination == NULL)
            continue;
        Haggle__Selection__Id *id = list[selection.n_ids] = &ids[selection.n_ids];
        haggle__selection__id__init(id);
        id->cluster = ad_integer(plan->evaluator, move->job, NAME("ClusterId"), 0);
        id->proc = ad_integer(plan->evaluator, move->job, NAME("ProcId"), 0);
        selection.n_ids++;
    }
    /* An empty selection would mean every job. */
    if (selection.n_ids == 0)
        return true;
    Haggle__Act request = HAGGLE__ACT__INIT;
    request.action = HAGGLE__ACT__ACTION__EVICT;
    request.selection = &selection;
    request.partial = true;
    g_autoptr(Client) client = client_connect(home, error);
    g_autoptr(Haggle__Reply) reply = client != NULL ? client_call(client, &request.base, error) : NULL;
    return reply != NULL;
}

static bool run(int argc, char **argv, GError **error)
{
    gboolean apply = FALSE, json = FALSE;
    const GOptionEntry entries[] = {
        {"apply", 0, 0, G_OPTION_ARG_NONE, &apply, "Evict the listed jobs that fit elsewhere", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry *const tables[] = {snapshot_options(EVERY_PART), entries, NULL};
    if (!command_parse(&command_rebalance, tables, &argc, &argv, error))
        return false;
    const Snapshot *snapshot = snapshot_load_until_exit(EVERY_PART, NULL, error);
    if (snapshot == NULL)
        return false;
    if (apply && (~snapshot->live & (SNAPSHOT_SLOTS | SNAPSHOT_JOBS)) != 0)
        return usage_error(error, "--apply needs the slots and jobs of a live Haggle pool");
    g_autoptr(Negotiation) negotiation = negotiation_new(snapshot->config, snapshot->accounts, error);
    if (negotiation == NULL)
        return false;
    negotiation->policy->match.preemption = false;

    g_autoptr(GArray) moves = rebalance_plan(snapshot->slots, snapshot->jobs, negotiation->ledger,
                                             negotiation->policy, snapshot->now);
    g_autoptr(Evaluator) evaluator =
        evaluator_new_with_maps(snapshot->now, config_user_maps(snapshot->config));
    PlannedMoves plan = {.evaluator = evaluator, .moves = moves, .applied = apply};
    for (guint i = 0; i < moves->len; i++)
        plan.movable += g_array_index(moves, Move, i).destination != NULL;
    if (apply && !evict(&plan, snapshot->home, error))
        return false;
    print_plan(&plan, json);
    return true;
}

const Command command_rebalance = {
    .name = "rebalance",
    .arguments = "[OPTION...]",
    .summary = "List the running jobs that should move, or evict them",
    .example = "haggle rebalance --apply",
    .run = run,
};
