/* The live pool's figures in Prometheus's text format, or as its Negotiator ad. */
#include "classad/literal.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/listing/ad-output.h"
#include "tools/output/output.h"
#include "tools/output/terminal.h"

/* Rows of one name are neighbours, and the first has the help. A name that ends in _total is a counter. */
typedef struct {
    const char *name, *labels, *attribute, *help;
} Metric;

static const Metric pool_metrics[] = {
    {"jobs", "status=\"idle\"", "TotalIdleJobs", "Jobs in the queue."},
    {"jobs", "status=\"running\"", "TotalRunningJobs", NULL},
    {"jobs", "status=\"suspended\"", "TotalSuspendedJobs", NULL},
    {"jobs", "status=\"held\"", "TotalHeldJobs", NULL},
    {"jobs", "status=\"removed\"", "TotalRemovedJobs", NULL},
    {"slots", NULL, "TotalSlots", "Slots, dynamic ones included."},
    {"claims", NULL, "TotalClaims", "Jobs that hold a slot."},
    {"pool_weight", NULL, "LastNegotiationCyclePoolSize0", "The weight of all slots."},
    {"jobs_submitted_total", NULL, "JobsSubmitted", "Jobs queued."},
    {"jobs_started_total", NULL, "JobsStarted", "Jobs started."},
    {"jobs_completed_total", NULL, "JobsCompleted", "Jobs that ended of their own accord."},
    {"jobs_preempted_total", NULL, "JobsPreempted", "Jobs stopped for another."},
    {"ad_updates_total", NULL, "UpdatesTotal", "Ads advertised."},
    {"ads_expired_total", NULL, "AdsExpired", "Ads that were not renewed in time."},
    {"failed_writes_total", NULL, "FailedWrites", "Changes that could not be written to the disk."},
    {"cycles_total", NULL, "Cycles", "Cycles run."},
    {"cycle_seconds_total", NULL, "CycleSeconds", "Time spent finding matches."},
    {"last_cycle_seconds", NULL, "LastNegotiationCycleDuration0",
     "Time that the last cycle took to find its matches."},
    {"last_cycle_matches", NULL, "LastNegotiationCycleMatches0", "Matches of the last cycle."},
    {"last_cycle_timestamp_seconds", NULL, "LastNegotiationCycleTime0", "When the last cycle began."},
    {"start_time_seconds", NULL, "DaemonStartTime", "When the server started."},
};

static const Metric submitter_metrics[] = {
    {"submitter_priority", NULL, "Priority", "Effective priority; lower is better."},
    {"submitter_weight", NULL, "WeightedResourcesUsed", "The slot weight in use."},
    {"submitter_usage_seconds_total", NULL, "WeightedAccumulatedUsage", "Slot weight times seconds."},
};

static const Metric group_metrics[] = {
    {"group_quota", NULL, "EffectiveQuota", "The group's own quota."},
    {"group_demand", NULL, "Requested", "What the group's jobs hold and ask for."},
    {"group_weight", NULL, "WeightedResourcesUsed", "The slot weight that the group's own submitters use."},
};

static void print_heading(const Metric *metric)
{
    if (metric->help != NULL)
        output_printf("# HELP haggle_%s %s\n# TYPE haggle_%s %s\n", metric->name, metric->help, metric->name,
                      g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
}

static void print_sample(const Metric *metric, const char *labels, const Ad *ad)
{
    double number = 0;
    if (!value_to_number(ad_literal(ad, name_permanent(metric->attribute)), &number))
        return;
    if (labels != NULL)
        output_safe_printf("haggle_%s{%s} %.15g\n", metric->name, labels, number);
    else
        output_printf("haggle_%s %.15g\n", metric->name, number);
}

/* Control characters become visible escapes, whose backslashes are then escaped like any other. */
static char *label_new(const char *key, const char *value)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    terminal_append(safe, value);
    g_string_replace(safe, "\\", "\\\\", 0);
    g_string_replace(safe, "\"", "\\\"", 0);
    return g_strdup_printf("%s=\"%s\"", key, safe->str);
}

static void print_accounts(const Metric *metrics, size_t count, const GPtrArray *accounts, bool groups)
{
    for (const Metric *metric = metrics; metric < metrics + count; metric++) {
        print_heading(metric);
        for (guint i = 0; i < accounts->len; i++) {
            const Ad *account = accounts->pdata[i];
            if (literal_integer(account, NAME("IsAccountingGroup")) != groups)
                continue;
            g_autofree char *label =
                label_new(groups ? "group" : "submitter", literal_string(account, NAME("Name")));
            print_sample(metric, label, account);
        }
    }
}

static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&command_metrics, (const GOptionEntry *[]){live_options, ad_output_options, NULL},
                       &argc, &argv, error))
        return false;
    int64_t now = 0;
    g_autoptr(AdOutput) output = ad_output_new(error);
    g_autoptr(GPtrArray) negotiator =
        output != NULL ? live_query(live_home(), HAGGLE__QUERY__SOURCE__NEGOTIATOR, NULL, &now, error) : NULL;
    if (negotiator == NULL)
        return false;
    if (ad_output_prints_ads(output)) {
        g_autoptr(GPtrArray) chosen = ad_output_select(output, negotiator, now, NULL);
        ad_output_print(output, chosen, now);
        return true;
    }
    g_autoptr(GPtrArray) accounts =
        live_query(live_home(), HAGGLE__QUERY__SOURCE__ACCOUNTS, NULL, NULL, error);
    if (accounts == NULL)
        return false;
    for (const Metric *metric = pool_metrics; metric < pool_metrics + G_N_ELEMENTS(pool_metrics); metric++) {
        print_heading(metric);
        print_sample(metric, metric->labels, negotiator->pdata[0]);
    }
    print_accounts(submitter_metrics, G_N_ELEMENTS(submitter_metrics), accounts, false);
    print_accounts(group_metrics, G_N_ELEMENTS(group_metrics), accounts, true);
    return true;
}

const Command command_metrics = {
    .name = "metrics",
    .arguments = "[OPTION...]",
    .summary = "Print the live pool's figures for Prometheus, or with -long its Negotiator ad",
    .example = "haggle metrics > haggle.prom\nhaggle metrics -af LastNegotiationCycleDuration0",
    .run = run,
};
