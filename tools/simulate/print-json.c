#include "tools/output/json.h"
#include "tools/simulate/answer.h"
#include "tools/simulate/sheets.h"

static void write_count(Json *json, const char *key, uint64_t count)
{
    json_integer(json, key, (int64_t)count);
}

static void write_waits(Json *json, const JobStats *stats)
{
    json_begin_object(json, "wait_seconds");
    json_real(json, "mean", stats_mean_wait(stats));
    json_integer(json, "p50", stats->waits.p50);
    json_integer(json, "p90", stats->waits.p90);
    json_integer(json, "p99", stats->waits.p99);
    json_integer(json, "max", stats->waits.max);
    json_end_object(json);
}

static void write_figures(Json *json, const JobStats *stats)
{
    json_real(json, "core_hours", hours_of(stats->core_seconds));
    json_begin_object(json, "jobs");
    write_count(json, "submitted", stats->submitted);
    write_count(json, "started", stats->started);
    write_count(json, "completed", stats->completed);
    write_count(json, "running", stats->running);
    write_count(json, "waiting", stats->waiting);
    json_end_object(json);
    write_waits(json, stats);
    write_count(json, "preemptions", stats->preemptions);
    write_count(json, "evictions", stats->evictions);
    json_real(json, "lost_core_hours", hours_of(stats->lost_core_seconds));
}

static void write_change(Json *json, const JobStats *before, const JobStats *stats)
{
    json_begin_object(json, "change");
    json_real(json, "core_hours", hours_of(stats->core_seconds - before->core_seconds));
    json_real(json, "mean_wait_seconds", stats_mean_wait(stats) - stats_mean_wait(before));
    json_string(json, "verdict", change_name(change_between(before, stats)));
    json_end_object(json);
}

static void write_parties(Json *json, const char *key, const Outcome *outcome, OutcomeList list,
                          const Outcome *first)
{
    g_autoptr(GHashTable) earlier = outcome_index(first, list);
    json_begin_array(json, key);
    for (guint i = 0; i < outcome->lists[list]->len && (list != LIST_GROUPS || outcome_has_groups(outcome));
         i++) {
        const JobStats *stats = outcome->lists[list]->pdata[i];
        json_begin_object(json, NULL);
        json_string(json, "name", stats->name);
        write_figures(json, stats);
        json_real(json, "share", stats->share);
        json_real(json, "target_share", stats->target_share);
        if (list == LIST_SUBMITTERS) {
            json_string(json, "group",
                        ((const JobStats *)outcome->lists[LIST_GROUPS]->pdata[stats->group])->name);
            json_real(json, "priority", stats->priority);
            json_real(json, "real_priority", stats->real_priority);
        }
        const JobStats *before = outcome != first ? g_hash_table_lookup(earlier, stats->name) : NULL;
        if (before != NULL)
            write_change(json, before, stats);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_sizes(Json *json, const GPtrArray *sizes)
{
    json_begin_array(json, "job_sizes");
    for (guint i = 0; i < sizes->len; i++) {
        const JobStats *size = sizes->pdata[i];
        json_begin_object(json, NULL);
        json_string(json, "cores", size->name);
        write_count(json, "submitted", size->submitted);
        write_count(json, "started", size->started);
        write_waits(json, size);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_amounts(Json *json, const Outcome *outcome)
{
    json_begin_object(json, "utilisation");
    for (guint i = 0; i < outcome->lists[LIST_RESOURCES]->len; i++) {
        const Amount *resource = outcome->lists[LIST_RESOURCES]->pdata[i];
        json_real(json, resource->name, fraction_of(resource->used, resource->offered));
    }
    json_end_object(json);
    json_begin_object(json, "idle_core_hours");
    for (guint i = 0; i < outcome->lists[LIST_REASONS]->len; i++) {
        const Amount *reason = outcome->lists[LIST_REASONS]->pdata[i];
        json_real(json, reason->name, hours_of(reason->used));
    }
    json_end_object(json);
}

static void write_outcome(Json *json, const Outcome *outcome, const Outcome *first)
{
    const Totals *totals = &outcome->totals;
    json_string(json, "config", outcome->label);
    json_integer(json, "start", totals->start);
    json_integer(json, "end", totals->end);
    json_boolean(json, "interrupted", totals->interrupted);
    write_count(json, "cycles", totals->cycles);
    write_figures(json, &totals->all);
    if (outcome != first)
        write_change(json, &first->totals.all, &totals->all);
    write_count(json, "fit_no_machine", totals->fit_no_machine);
    write_count(json, "cut_short", totals->cut_short);
    write_amounts(json, outcome);
    json_real(json, "reservation_idle_core_hours", totals->reserved_idle_core_hours);
    write_parties(json, "submitters", outcome, LIST_SUBMITTERS, first);
    write_parties(json, "groups", outcome, LIST_GROUPS, first);
    write_sizes(json, outcome->lists[LIST_SIZES]);
}

static void write_skipped(Json *json, const Workload *workload)
{
    json_begin_array(json, "not_replayed");
    for (int cause = 0; cause < SKIP_COUNT; cause++) {
        if (workload->skipped[cause].jobs == 0)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "cause", skip_cause_name(cause));
        write_count(json, "jobs", workload->skipped[cause].jobs);
        json_string(json, "first", workload->skipped[cause].first);
        json_end_object(json);
    }
    json_end_array(json);
}

void results_print_json(const Workload *workload, const GPtrArray *outcomes)
{
    g_autoptr(Json) json = json_new_object();
    if (outcomes->len == 1) {
        write_outcome(json, outcomes->pdata[0], outcomes->pdata[0]);
    } else {
        int best = best_outcome(outcomes);
        if (best >= 0)
            json_integer(json, "best", best);
        json_begin_array(json, "runs");
        for (guint i = 0; i < outcomes->len; i++) {
            json_begin_object(json, NULL);
            write_outcome(json, outcomes->pdata[i], outcomes->pdata[0]);
            json_end_object(json);
        }
        json_end_array(json);
    }
    write_skipped(json, workload);
}
