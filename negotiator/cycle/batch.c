/* The solver only proposes. An attempt rolls the cycle back, has the packing improved, and matches the same
 * jobs in the same order on the proposed slots. Then the submitters take turns again, as in any cycle but
 * with no preemption, and a job looks first at the places that were proposed for it. So Requirements, shares,
 * limits and rules are all decided by the code that decides them otherwise.
 *
 * What holds: the standing matches begin with the plain cycle's jobs, in its order. They are replaced only by
 * a longer list that begins with their jobs, none with a lower Rank or other victims. An attempt that does
 * not lead to one is undone, figures and all.
 *
 * Further attempts take up what rounding lost, what a limit kept from the jobs that were planned for, and, in
 * a large pool, other slots. All of them share one allowance of work. */
#include "negotiator/cycle/batch.h"

#include "negotiator/match/least-amounts.h"
#include "negotiator/pool/classes.h"

static const double WORK = 6e8;

enum {
    MAX_ATTEMPTS = 6
};

/* All that turns change besides the matches. */
typedef struct {
    SubmitterState *states;
    SubmitterRecord *submitters;
    GroupRecord *groups;
    uint32_t rounds;
    PieList line;
} Figures;

static Figures figures_save(const Cycle *cycle)
{
    const CycleResult *result = cycle->result;
    return (Figures){
        g_memdup2(cycle->submitters, result->submitter_count * sizeof(SubmitterState)),
        g_memdup2(result->submitters, result->submitter_count * sizeof(SubmitterRecord)),
        g_memdup2(result->groups, result->group_count * sizeof(GroupRecord)),
        result->rounds,
        {g_memdup2(cycle->line.entries, cycle->line.count * sizeof(PieEntry)), cycle->line.count},
    };
}

static void figures_clear(Figures *figures)
{
    g_free(figures->states);
    g_free(figures->submitters);
    g_free(figures->groups);
    g_free(figures->line.entries);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Figures, figures_clear)

static void restore_group(GroupRecord *record, const GroupRecord *saved)
{
    const GroupRecord now = *record;
    *record = *saved;
    record->usage = now.usage;
    record->subtree_usage = now.subtree_usage;
}

/* The matches must be those that stood when they were saved. Usage stays as the undo log has it, since a rule
 * may charge for the same matches differently when they are made again. */
static void figures_restore(Cycle *cycle, const Figures *figures)
{
    CycleResult *result = cycle->result;
    memcpy(cycle->submitters, figures->states, result->submitter_count * sizeof(SubmitterState));
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        SubmitterRecord saved = figures->submitters[i];
        saved.usage = result->submitters[i].usage;
        saved.surcharge = result->submitters[i].surcharge;
        result->submitters[i] = saved;
    }
    for (uint32_t i = 0; i < result->group_count; i++)
        restore_group(&result->groups[i], &figures->groups[i]);
    result->rounds = figures->rounds;
}

static void save_matches(Batch *batch)
{
    const Cycle *cycle = batch->cycle;
    g_array_set_size(batch->standing, cycle->log.matches_made);
    for (uint32_t i = 0; i < cycle->log.matches_made; i++) {
        SavedMatch *saved = &g_array_index(batch->standing, SavedMatch, i);
        *saved = (SavedMatch){g_array_index(cycle->log.matches, Match, i), cycle_run_matched_by(cycle, i)};
        saved->match.assigned = NULL;
    }
}

/* Everyone is back in line, and each group wants what it did at the start. */
static void reopen_turns(Cycle *cycle, const Figures *start)
{
    cycle->line.count = start->line.count;
    memcpy(cycle->line.entries, start->line.entries, start->line.count * sizeof(PieEntry));
    for (uint32_t i = 0; i < cycle->result->group_count; i++) {
        GroupRecord *record = &cycle->result->groups[i];
        double swept = record->swept;
        restore_group(record, &start->groups[i]);
        record->swept = swept;
    }
}

static void start_more(Cycle *cycle, BatchPlan *plan, const Figures *start, const Figures *before)
{
    bool may_offer[OFFER_KIND_COUNT];
    memcpy(may_offer, cycle->may_offer, sizeof may_offer);
    cycle->may_offer[OFFER_RANK_PREEMPTION] = cycle->may_offer[OFFER_PRIORITY_PREEMPTION] = false;
    cycle->plan = plan;
    uint32_t first = cycle->log.matches_made;
    reopen_turns(cycle, start);
    cycle_match_jobs(cycle);
    cycle->plan = NULL;
    memcpy(cycle->may_offer, may_offer, sizeof may_offer);

    for (uint32_t i = first; i < cycle->log.matches_made; i++)
        g_array_index(cycle->log.matches, Match, i).batch = BATCH_ADDED;
    for (uint32_t i = 0; i < cycle->result->group_count; i++) {
        cycle->result->groups[i].place = before->groups[i].place;
        cycle->result->groups[i].sort_key = before->groups[i].sort_key;
    }
}

static bool any_may_move(const Batch *batch)
{
    for (guint i = 0; i < batch->standing->len; i++)
        if (batch_may_move(batch, &g_array_index(batch->standing, SavedMatch, i).match))
            return true;
    return false;
}

static bool any_core_is_left(const Cycle *cycle)
{
    const GPtrArray *slots = pool_classes(cycle->context.pool)->offering;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL && matcher_is_candidate(cycle->matcher, slot) &&
            slot_most_amounts(cycle->matcher, slot).of[MEASURE_CPUS] > 0)
            return true;
    }
    return false;
}

/* Returns whether another could do better. */
static bool attempt(Batch *batch, const Figures *start)
{
    Cycle *cycle = batch->cycle;
    batch->work -= (double)WORK_PER_REPLAY * batch->standing->len;
    if (batch->work <= 0 || !any_may_move(batch) || !any_core_is_left(cycle))
        return false;
    g_autoptr(GArray) waiting = batch_list_waiting(cycle);
    if (waiting->len == 0)
        return false;

    g_auto(Figures) before = figures_save(cycle);
    cycle_rollback(cycle, 0);
    g_autoptr(BatchModel) model = batch_model_new(batch, waiting);
    bool may_do_better = model->is_partial;
    if (packing_improve(&model->packing, &batch->work)) {
        g_autoptr(BatchPlan) plan = batch_plan_new(batch, model);
        if (batch_plan_carry_out(plan, batch))
            start_more(cycle, plan, start, &before);
        else
            may_do_better = true;
        if (cycle->log.matches_made > batch->standing->len) {
            save_matches(batch);
            return true;
        }
        cycle_rollback(cycle, 0);
    }
    batch_restore(batch);
    figures_restore(cycle, &before);
    return may_do_better;
}

/* The observer has heard of the plain cycle alone. */
static void tell_observer(const Batch *batch)
{
    g_auto(Figures) figures = figures_save(batch->cycle);
    g_array_set_size(batch->cycle->log.to_retell, 0);
    cycle_rollback(batch->cycle, 0);
    batch_restore(batch);
    figures_restore(batch->cycle, &figures);
}

void batch_match_jobs(Cycle *cycle)
{
    if (cycle->log.undo == NULL)
        match_log_allow_undo(&cycle->log);
    g_auto(Figures) start = figures_save(cycle);
    cycle_match_jobs(cycle);
    uint32_t plain_count = cycle->log.matches_made;
    if (plain_count == 0)
        return;

    const RuleContext *context = &cycle->context;
    Batch batch = {
        .cycle = cycle,
        .standing = context_array(context, sizeof(SavedMatch)),
        .fixed_slots = context_new0(context, bool, pool_slots(context->pool)->len),
        .fixed_autoclusters = context_new0(context, bool, pool_autocluster_limit(context->pool)),
        .work = WORK,
    };
    save_matches(&batch);
    const CycleOptions options = cycle->options;
    cycle->options.observe = NULL;
    cycle->options.retold = NULL;
    GArray *to_retell = cycle->log.to_retell;
    cycle->log.to_retell = context_array(context, sizeof(RetoldMatch));
    while (attempt(&batch, &start) && ++batch.attempt < MAX_ATTEMPTS)
        continue;
    cycle->log.to_retell = to_retell;
    cycle->options = options;
    if (cycle->log.matches_made > plain_count && options.observe != NULL)
        tell_observer(&batch);
}
