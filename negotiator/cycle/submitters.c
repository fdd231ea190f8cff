/* Who takes part in a cycle, and in what order. */
#include "negotiator/cycle/cycle-private.h"
#include "negotiator/cycle/roster.h"

#include <stdlib.h>

/* The constraint sees what a schedd's Submitter ad would say. */
static bool meets_constraint(const Cycle *cycle, const Submitter *submitter)
{
    const ScheddLimits *limits = cycle->options.schedd_limits;
    if (limits != NULL && limits->left_out != NULL)
        return !g_hash_table_contains(limits->left_out, submitter->name);
    const Expr *constraint = cycle->policy->submitter_constraint;
    if (constraint == NULL)
        return true;
    Evaluator *evaluator = cycle->context.evaluator;
    const char *global_id = NULL;
    if (submitter->run_count > 0)
        global_id = ad_string(evaluator, submitter->runs[0].jobs[0]->ad, NAME("GlobalJobId"), NULL);
    g_autofree char *schedd = global_id != NULL ? g_strndup(global_id, strcspn(global_id, "#")) : NULL;
    const Override figures[] = {
        {NAME("MyType"), value_cstring("Submitter")},
        {NAME("Name"), value_cstring(submitter->name)},
        {NAME("ScheddName"), value_cstring(schedd)},
        {NAME("IdleJobs"), value_integer(submitter->demand_count)},
        {NAME("RunningJobs"), value_integer(submitter->slot_count)},
        {NAME("WeightedIdleJobs"), value_real(submitter->demand_cpus)},
        {NAME("WeightedRunningJobs"), value_real(submitter->usage)},
    };
    const Scope scope = {.overrides = figures, .override_count = G_N_ELEMENTS(figures)};
    return value_is_true(evaluate(evaluator, constraint, &scope, NULL));
}

static SubmitterRecord make_record(const Cycle *cycle, const RosterEntry *entry)
{
    const Submitter *submitter = entry->submitter;
    const Account *account = entry->account;
    return (SubmitterRecord){
        .name = cycle_result_keep_text(cycle->result, submitter->name),
        .submitter = submitter,
        .group = entry->group,
        .priority = entry->priority,
        .factor = entry->factor,
        .ceiling = account != NULL && account->ceiling >= 0 ? account->ceiling : INFINITY,
        .floor = account != NULL ? account->floor : 0,
        .usage_before = submitter->usage,
        .usage = submitter->usage,
        .idle_weight =
            submitter->demand_cpus + (cycle->gpu_demands != NULL ? cycle->gpu_demands[submitter->index] : 0),
        .idle = submitter->idle_count,
        .excluded = !meets_constraint(cycle, submitter),
    };
}

static void add_to_groups(Cycle *cycle, const SubmitterRecord *record)
{
    const Submitter *submitter = record->submitter;
    GroupRecord *own = group_record(cycle, record->group);
    own->usage = own->usage_before += submitter->usage;
    for (const Group *group = record->group; group != NULL; group = group->parent) {
        GroupRecord *above = group_record(cycle, group);
        above->subtree_usage = above->subtree_usage_before += submitter->usage;
    }
    if (record->excluded)
        return;
    if (cycle->policy->weighted_demand) {
        own->demand += submitter->usage + record->idle_weight;
        own->gpu_demand += record->idle_weight - submitter->demand_cpus;
    } else {
        own->demand += (double)submitter->slot_count + submitter->demand_count;
    }
    own->wanted = own->demand;
}

static int compare_entries(const void *left, const void *right)
{
    const PieEntry *a = left, *b = right;
    if (a->state->record->priority == b->state->record->priority && a->highest != b->highest)
        return a->highest > b->highest ? -1 : 1;
    return (a->state > b->state) - (a->state < b->state);
}

/* PreJobPrio1 and 2 come before JobPrio in the queue, so the lower entry's runs may be the earlier ones. */
static void join_entries(PieEntry *entry, const PieEntry *lower)
{
    entry->first_run = MIN(entry->first_run, lower->first_run);
    entry->end_run = MAX(entry->end_run, lower->end_run);
    entry->lowest = lower->lowest;
}

/* With USE_GLOBAL_JOB_PRIOS, submitters of equal priority take turns by JobPrio: each has an entry for each
 * stretch of its jobs that no other's come between. */
static void interleave_by_job_priority(Cycle *cycle, size_t run_count)
{
    PieList *line = &cycle->line;
    PieEntry *entries = context_new0(&cycle->context, PieEntry, run_count + line->count + 1);
    uint32_t count = 0;
    for (uint32_t i = 0; i < line->count; i++) {
        SubmitterState *state = line->entries[i].state;
        const Submitter *submitter = state->record->submitter;
        if (submitter->run_count == 0)
            entries[count++] = (PieEntry){.state = state, .highest = INT64_MIN, .lowest = INT64_MIN};
        for (uint32_t run = 0; run < submitter->run_count; run++) {
            int64_t priority = submitter->runs[run].jobs[0]->priority;
            if (run == 0 || entries[count - 1].highest != priority)
                entries[count++] = (PieEntry){state, run, run, priority, priority};
            entries[count - 1].end_run++;
        }
    }
    qsort(entries, count, sizeof(PieEntry), compare_entries);

    *line = (PieList){.entries = entries};
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && entries[line->count - 1].state == entries[i].state)
            join_entries(&entries[line->count - 1], &entries[i]);
        else
            entries[line->count++] = entries[i];
    }
}

static void make_line(Cycle *cycle, size_t run_count)
{
    PieList *line = &cycle->line;
    line->entries = context_new0(&cycle->context, PieEntry, cycle->result->submitter_count + 1);
    for (uint32_t i = 0; i < cycle->result->submitter_count; i++) {
        const SubmitterRecord *record = cycle->submitters[i].record;
        if (takes_part(record))
            line->entries[line->count++] =
                (PieEntry){&cycle->submitters[i], 0, record->submitter->run_count, INT64_MAX, INT64_MIN};
        cycle->any_floor |= record->floor > 0;
    }
    if (cycle->policy->global_job_priorities)
        interleave_by_job_priority(cycle, run_count);
}

void cycle_line_up(Cycle *cycle, const Ledger *ledger)
{
    CycleResult *result = cycle->result;
    const GPtrArray *submitters = pool_submitters(cycle->context.pool);
    uint32_t count = submitters->len;
    size_t run_count = 0;
    result->submitter_count = count;
    result->submitters = g_new(SubmitterRecord, count + 1);
    for (uint32_t i = 0; i < count; i++)
        run_count += ((const Submitter *)submitters->pdata[i])->run_count;
    g_autofree RosterEntry *roster = roster_in_order(cycle->context.pool, ledger, cycle->policy);

    cycle->submitters = context_new0(&cycle->context, SubmitterState, count);
    cycle->by_submitter = context_new0(&cycle->context, SubmitterState *, count);
    uint32_t *matched = context_new0(&cycle->context, uint32_t, run_count + 1);
    for (uint32_t i = 0; i < count; i++) {
        SubmitterRecord *record = &result->submitters[i];
        *record = make_record(cycle, &roster[i]);
        record->place = i + 1;
        cycle->submitters[i] =
            (SubmitterState){.record = record, .inverse_priority = 1 / record->priority, .matched = matched};
        cycle->by_submitter[record->submitter->index] = &cycle->submitters[i];
        matched += record->submitter->run_count;
        add_to_groups(cycle, record);
    }
    make_line(cycle, run_count);
}
