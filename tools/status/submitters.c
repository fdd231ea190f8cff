#include "tools/status/submitters.h"

#include "classad/job-status.h"
#include "collector/job-tally.h"
#include "tools/listing/cells.h"
#include "tools/output/output.h"

#include <string.h>

static const char *const count_names[] = {"RunningJobs", "IdleJobs", "HeldJobs"};
enum {
    COUNTS = G_N_ELEMENTS(count_names)
};

/* "NAME#SCHEDD" */
static char *submitter_key(Evaluator *evaluator, const Ad *job)
{
    const char *user = ad_string(evaluator, job, NAME("User"), ""),
               *group = ad_string(evaluator, job, NAME("AccountingGroup"), NULL),
               *id = ad_string(evaluator, job, NAME("GlobalJobId"), "");
    return g_strdup_printf("%s%s#%.*s", group ?: "", group != NULL ? user + strcspn(user, "@") : user,
                           (int)strcspn(id, "#"), id);
}

static const Ad *submitter_ad(const char *key, const JobTally *tally)
{
    const char *schedd = strrchr(key, '#') + 1;
    g_autofree char *name = g_strndup(key, schedd - 1 - key);
    const uint32_t *in = tally->in_status;
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("MyType"), "Submitter");
    ad_builder_set_string(ad, NAME("Name"), name);
    ad_builder_set_string(ad, NAME("Machine"), schedd);
    ad_builder_set_string(ad, NAME("ScheddName"), schedd);
    ad_builder_set(ad, NAME("RunningJobs"),
                   value_integer(in[JOB_RUNNING] + in[JOB_TRANSFERRING_OUTPUT] + in[JOB_SUSPENDED]));
    ad_builder_set(ad, NAME("IdleJobs"), value_integer(in[JOB_IDLE]));
    ad_builder_set(ad, NAME("HeldJobs"), value_integer(in[JOB_HELD]));
    return ad_builder_end(ad);
}

static GPtrArray *submitters_of(Evaluator *evaluator, const GPtrArray *jobs)
{
    g_autoptr(GHashTable) tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < jobs->len; i++) {
        g_autofree char *key = submitter_key(evaluator, jobs->pdata[i]);
        JobTally *tally = g_hash_table_lookup(tallies, key);
        if (tally == NULL)
            g_hash_table_insert(tallies, g_steal_pointer(&key), tally = g_new0(JobTally, 1));
        uint64_t status = ad_integer(evaluator, jobs->pdata[i], NAME("JobStatus"), 0);
        tally->in_status[status < JOB_STATUS_COUNT ? status : 0]++;
        evaluator_reset(evaluator);
    }
    GPtrArray *ads = ad_array_new();
    GHashTableIter iter;
    void *key, *tally;
    for (g_hash_table_iter_init(&iter, tallies); g_hash_table_iter_next(&iter, &key, &tally);)
        g_ptr_array_add(ads, (void *)submitter_ad(key, tally));
    return ads;
}

static AdOrder submitter_order(Evaluator *evaluator, const Ad *ad)
{
    return (AdOrder){
        .texts = {ad_string(evaluator, ad, NAME("Name"), ""), ad_string(evaluator, ad, NAME("Machine"), "")}};
}

static void print_table(Evaluator *evaluator, const GPtrArray *submitters, bool totals_only)
{
    const TableColumn columns[] = {{"Name", ALIGN_LEFT},
                                   {"Machine", ALIGN_LEFT},
                                   {count_names[0], ALIGN_RIGHT},
                                   {count_names[1], ALIGN_RIGHT},
                                   {count_names[2], ALIGN_RIGHT}};
    const Name *names[COUNTS] = {NAME("RunningJobs"), NAME("IdleJobs"), NAME("HeldJobs")};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    int64_t sums[COUNTS] = {0};
    for (guint i = 0; i < submitters->len; i++) {
        const Ad *ad = submitters->pdata[i];
        table_add(table, ad_string(evaluator, ad, NAME("Name"), ""));
        table_add(table, ad_string(evaluator, ad, NAME("Machine"), ""));
        for (size_t k = 0; k < COUNTS; k++) {
            int64_t count = ad_integer(evaluator, ad, names[k], 0);
            table_add_integer(table, count);
            sums[k] += count;
        }
    }
    table_set_layout(table, LAYOUT_CONDOR_STATUS);
    if (!totals_only)
        listing_print_table(table);
    output_printf("\n%15s %11s %10s %10s\n\n%15s %11" G_GINT64_FORMAT " %10" G_GINT64_FORMAT
                  " %10" G_GINT64_FORMAT "\n",
                  "", count_names[0], count_names[1], count_names[2], "Total", sums[0], sums[1], sums[2]);
}

bool submitters_print(AdOutput *output, bool totals_only, GError **error)
{
    static const char *const read[] = {"ClusterId", "ProcId",          "GlobalJobId", "Owner",
                                       "User",      "AccountingGroup", "JobStatus",   NULL};
    const Snapshot *snapshot =
        snapshot_load_until_exit(SNAPSHOT_JOBS, &(LiveFilter){.projection = read}, error);
    if (snapshot == NULL)
        return false;
    g_autoptr(Evaluator) evaluator = evaluator_new(snapshot->now);
    g_autoptr(GPtrArray) all = submitters_of(evaluator, snapshot->jobs);
    g_autoptr(GPtrArray) chosen = ad_output_select(output, all, snapshot->now, submitter_order);
    if (ad_output_prints_ads(output))
        ad_output_print(output, chosen, snapshot->now);
    else if (chosen->len > 0)
        print_table(evaluator, chosen, totals_only);
    return true;
}
