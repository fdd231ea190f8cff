#include "tools/q/job-tables.h"

#include "classad/job-status.h"
#include "tools/listing/cells.h"
#include "tools/output/output.h"
#include "tools/q/dag-order.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#define KB_PER_MB 1024.0
#define MAX_INDENT 20

const char job_table_attributes[] =
    "ClusterId ProcId GlobalJobId Owner QDate JobStatus JobPrio JobUniverse JobBatchName JobDescription "
    "Cmd Args Arguments MemoryUsage ImageSize ServerTime ShadowBday JobCurrentStartDate "
    "LastRemoteWallClockTime RemoteHost LastRemoteHost NumJobStarts RequestCpus RequestMemory "
    "EnteredCurrentStatus HoldReason TransferringInput TransferringOutput TotalSubmitProcs DAGManJobId "
    "DAGNodeName DAG_NodesTotal DAG_NodesDone JobCoolDownExpiration";
const char batch_table_attributes[] =
    "ClusterId ProcId GlobalJobId Owner QDate JobStatus JobUniverse JobBatchName "
    "TotalSubmitProcs DAGManJobId DAG_NodesTotal DAG_NodesDone";
const char *const job_name_attributes[] = {"ClusterId", "ProcId", "Owner", "User", NULL};

/* 0 for a status that is not known. */
static size_t status_of(Evaluator *evaluator, const Ad *job)
{
    int64_t status = ad_integer(evaluator, job, NAME("JobStatus"), 0);
    return status >= JOB_IDLE && status <= JOB_SUSPENDED ? (size_t)status : 0;
}

static int64_t amount_of(Evaluator *evaluator, const Ad *job, const Name *name)
{
    int64_t amount = ad_integer(evaluator, job, name, 0);
    return CLAMP(amount, 0, INT64_C(1) << 40);
}

/* Of the current run, or else the last. */
static void add_run_time(Table *table, Evaluator *evaluator, const Ad *job, int64_t now)
{
    size_t status = status_of(evaluator, job);
    bool waits = status == JOB_IDLE || status == JOB_HELD;
    int64_t seconds = waits ? amount_of(evaluator, job, NAME("LastRemoteWallClockTime")) : 0;
    if (status_holds_slot(status)) {
        int64_t start = amount_of(evaluator, job, NAME("ShadowBday"));
        start = start > 0 ? start : amount_of(evaluator, job, NAME("JobCurrentStartDate"));
        seconds = start > 0 && now > start ? now - start : 0;
    }
    table_add_elapsed(table, seconds);
}

static bool job_is_cooling_down(Evaluator *evaluator, const Ad *job, int64_t now)
{
    return ad_integer(evaluator, job, NAME("JobCoolDownExpiration"), now) > now &&
           status_of(evaluator, job) == JOB_IDLE;
}

static void add_job_cells(Table *table, Evaluator *evaluator, const Ad *job, int64_t now)
{
    double image = ad_number(evaluator, job, NAME("ImageSize"), 0) / KB_PER_MB;
    table_add(table, job_is_cooling_down(evaluator, job, now) ? "Ic" : job_status_letter(evaluator, job));
    table_add_integer(table, ad_integer(evaluator, job, NAME("JobPrio"), 0));
    table_add_decimal(table, ad_number(evaluator, job, NAME("MemoryUsage"), image), 1, "");
    table_add_job_command(table, evaluator, job);
}

static void add_idle_cells(Table *table, Evaluator *evaluator, const Ad *job)
{
    static const char *const universes[] = {
        [1] = "Standard", [5] = "Vanilla",   [7] = "Scheduler", [9] = "Grid",
        [10] = "Java",    [11] = "Parallel", [12] = "Local",    [13] = "VM"};
    uint64_t universe = ad_integer(evaluator, job, NAME("JobUniverse"), UNIVERSE_VANILLA);
    table_add(table, universe < G_N_ELEMENTS(universes) ? universes[universe] : NULL);
    table_add_decimal(table, ad_number(evaluator, job, NAME("RequestCpus"), NAN), 0, "");
    table_add_decimal(table, ad_number(evaluator, job, NAME("RequestMemory"), NAN), 0, "");
    table_add_integer(table, ad_integer(evaluator, job, NAME("NumJobStarts"), 0));
    table_add(table, ad_string(evaluator, job, NAME("LastRemoteHost"), ""));
}

static Table *job_table_new(JobView view, bool by_dag)
{
#define FIRST_COLUMNS                \
    {" ID     ", ALIGN_LEFT},        \
    {                                \
        "OWNER         ", ALIGN_LEFT \
    }
#define TIME_COLUMNS                \
    {"  SUBMITTED", ALIGN_RIGHT},   \
    {                               \
        "    RUN_TIME", ALIGN_RIGHT \
    }
    static const TableColumn columns[][8] = {
        [JOB_VIEW_JOBS] = {FIRST_COLUMNS,
                           TIME_COLUMNS,
                           {"ST", ALIGN_LEFT},
                           {"PRI", ALIGN_LEFT},
                           {"SIZE", ALIGN_RIGHT},
                           {"CMD", ALIGN_LEFT}},
        [JOB_VIEW_RUNNING] = {FIRST_COLUMNS, TIME_COLUMNS, {"HOST(S)", ALIGN_LEFT}},
        [JOB_VIEW_IDLE] = {FIRST_COLUMNS,
                           {"UNIVERSE ", ALIGN_LEFT},
                           {"CPUS", ALIGN_RIGHT},
                           {"MEMORY", ALIGN_RIGHT},
                           {"STARTS", ALIGN_RIGHT},
                           {"LAST_HOST", ALIGN_LEFT}},
        [JOB_VIEW_HELD] = {FIRST_COLUMNS, {"HELD_SINCE ", ALIGN_RIGHT}, {"HOLD_REASON", ALIGN_PROSE}},
    };
    size_t count = 0;
    while (count < G_N_ELEMENTS(columns[view]) && columns[view][count].heading != NULL)
        count++;
    g_autofree TableColumn *shown = g_memdup2(columns[view], sizeof columns[view]);
    if (by_dag)
        shown[1].heading = "OWNER/NODENAME";
    return table_new(shown, count);
}

static Table *list_jobs(Evaluator *evaluator, const GPtrArray *jobs, const JobListing *listing)
{
    JobView view = listing->view;
    int64_t now = listing->now;
    Table *table = job_table_new(view, listing->by_dag);
    g_autoptr(GArray) nested = listing->by_dag ? jobs_in_dag_order(evaluator, jobs) : NULL;
    int id_width = job_id_width(evaluator, jobs);
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = nested != NULL ? g_array_index(nested, NestedJob, i).job : jobs->pdata[i];
        table_add_job_id(table, evaluator, job, id_width);
        const char *node = nested != NULL ? ad_string(evaluator, job, NAME("DAGNodeName"), NULL) : NULL;
        if (node != NULL)
            table_addf(table, "%*s|-%s", MIN(g_array_index(nested, NestedJob, i).depth, MAX_INDENT), "",
                       node);
        else
            table_add(table, ad_string(evaluator, job, NAME("Owner"), ""));
        if (view == JOB_VIEW_HELD) {
            table_add_date(table, amount_of(evaluator, job, NAME("EnteredCurrentStatus")));
            table_add(table, ad_string(evaluator, job, NAME("HoldReason"), ""));
        } else if (view == JOB_VIEW_IDLE) {
            add_idle_cells(table, evaluator, job);
        } else {
            table_add_date(table, amount_of(evaluator, job, NAME("QDate")));
            add_run_time(table, evaluator, job, ad_integer(evaluator, job, NAME("ServerTime"), now));
            if (view == JOB_VIEW_JOBS)
                add_job_cells(table, evaluator, job, ad_integer(evaluator, job, NAME("ServerTime"), now));
            else
                table_add(table, ad_string(evaluator, job, NAME("RemoteHost"), ""));
        }
        evaluator_reset(evaluator);
    }
    return table;
}

typedef struct {
    int64_t cluster, proc;
} BatchJobId;

/* The jobs of one owner and schedd that share a JobBatchName, a DAG or else a cluster. */
typedef struct {
    const Ad *first;
    char *name;
    BatchJobId lowest, highest;
    int64_t jobs, in_status[JOB_STATUS_COUNT];
    int64_t total, done;
    bool total_unknown;
} JobBatch;

typedef struct {
    Evaluator *evaluator;
    GPtrArray *batches;
    GHashTable *by_key;
    GHashTable *clusters; /* those seen, as schedd#cluster */
    GString *key, *last_key;
    JobBatch *last;
} Batching;

static void batch_free(gpointer batch)
{
    g_free(((JobBatch *)batch)->name);
    g_free(batch);
}

static bool runs_dag(Evaluator *evaluator, const Ad *job)
{
    return ad_integer(evaluator, job, NAME("JobUniverse"), 0) == UNIVERSE_SCHEDULER &&
           ad_lookup(job, NAME("DAG_NodesTotal")) != NULL;
}

static char *batch_name(Evaluator *evaluator, const Ad *job, int64_t cluster)
{
    const char *name = ad_string(evaluator, job, NAME("JobBatchName"), NULL);
    if (name != NULL)
        return g_strdup(name);
    int64_t dag = ad_integer(evaluator, job, NAME("DAGManJobId"), runs_dag(evaluator, job) ? cluster : 0);
    return g_strdup_printf("%s: %" PRId64, dag > 0 ? "DAG" : "ID", dag > 0 ? dag : cluster);
}

/* A cluster's size counts once, unless its DAG counts it. */
static void count_cluster(JobBatch *batch, Evaluator *evaluator, const Ad *job)
{
    bool dag = runs_dag(evaluator, job);
    if (!dag && ad_lookup(job, NAME("DAGManJobId")) != NULL)
        return;
    int64_t total = amount_of(evaluator, job, dag ? NAME("DAG_NodesTotal") : NAME("TotalSubmitProcs"));
    batch->total_unknown |= total == 0;
    batch->total += total;
    batch->done += dag ? amount_of(evaluator, job, NAME("DAG_NodesDone")) : total;
}

static JobBatch *batch_of(Batching *batching, const Ad *job, int64_t cluster)
{
    Evaluator *evaluator = batching->evaluator;
    const char *global_id = ad_string(evaluator, job, NAME("GlobalJobId"), "");
    int schedd_length = (int)strcspn(global_id, "#");
    GString *key = g_string_truncate(batching->key, 0);
    g_string_append_len(g_string_append_len(key, (char *)&cluster, sizeof cluster), global_id, schedd_length);
    if (g_string_equal(key, batching->last_key))
        return batching->last;
    g_string_append_len(g_string_truncate(batching->last_key, 0), key->str, (gssize)key->len);

    g_autofree char *name = batch_name(evaluator, job, cluster);
    g_string_printf(key, "%.*s#%s#%s", schedd_length, global_id, ad_string(evaluator, job, NAME("Owner"), ""),
                    name);
    JobBatch *batch = g_hash_table_lookup(batching->by_key, key->str);
    if (batch == NULL) {
        batch = g_memdup2(&(JobBatch){.first = job, .name = g_steal_pointer(&name)}, sizeof(JobBatch));
        g_ptr_array_add(batching->batches, batch);
        g_hash_table_insert(batching->by_key, g_strdup(key->str), batch);
    }
    if (g_hash_table_add(batching->clusters,
                         g_strdup_printf("%.*s#%" PRId64, schedd_length, global_id, cluster)))
        count_cluster(batch, evaluator, job);
    return batching->last = batch;
}

static bool id_precedes(BatchJobId a, BatchJobId b)
{
    return a.cluster < b.cluster || (a.cluster == b.cluster && a.proc < b.proc);
}

/* `tally` is NULL if the job stands only for itself. */
static void batch_add(Batching *batching, const Ad *job, const JobTally *tally)
{
    Evaluator *evaluator = batching->evaluator;
    BatchJobId id = {ad_integer(evaluator, job, NAME("ClusterId"), 0),
                     ad_integer(evaluator, job, NAME("ProcId"), 0)};
    JobTally counts = tally != NULL ? *tally : tally_of_job(id.proc, status_of(evaluator, job));
    BatchJobId last = {id.cluster, counts.last_proc};
    JobBatch *batch = batch_of(batching, job, id.cluster);
    if (batch->jobs == 0 || (!runs_dag(evaluator, job) && id_precedes(id, batch->lowest)))
        batch->lowest = id;
    if (batch->jobs == 0 || (!runs_dag(evaluator, job) && id_precedes(batch->highest, last)))
        batch->highest = last;
    if (runs_dag(evaluator, job))
        return;
    batch->jobs += tally_jobs(&counts);
    for (size_t status = 0; status < JOB_STATUS_COUNT; status++)
        batch->in_status[status] += counts.in_status[status];
    batch->done -= ad_lookup(job, NAME("DAGManJobId")) == NULL ? tally_jobs(&counts) : 0;
}

static void add_count(Table *table, int64_t count)
{
    if (count > 0)
        table_add_integer(table, count);
    else
        table_add(table, "_");
}

static void add_batch_row(Table *table, Evaluator *evaluator, const JobBatch *batch, bool shows_held,
                          bool partial)
{
    table_add(table, ad_string(evaluator, batch->first, NAME("Owner"), ""));
    table_add(table, batch->name);
    table_add_date(table, amount_of(evaluator, batch->first, NAME("QDate")));
    add_count(table, batch->total_unknown || partial ? 0 : batch->done);
    add_count(table, batch->in_status[JOB_RUNNING] + batch->in_status[JOB_TRANSFERRING_OUTPUT]);
    add_count(table, batch->in_status[JOB_IDLE] + batch->in_status[JOB_SUSPENDED]);
    if (shows_held)
        add_count(table, batch->in_status[JOB_HELD]);
    add_count(table, batch->total_unknown ? 0 : batch->total);
    BatchJobId low = batch->lowest, high = batch->highest;
    if (low.cluster != high.cluster)
        table_addf(table, "%" PRId64 ".%" PRId64 " ... %" PRId64 ".%" PRId64, low.cluster, low.proc,
                   high.cluster, high.proc);
    else if (low.proc != high.proc)
        table_addf(table, "%" PRId64 ".%" PRId64 "-%" PRId64, low.cluster, low.proc, high.proc);
    else
        table_addf(table, "%" PRId64 ".%" PRId64, low.cluster, low.proc);
}

static Table *list_batches(Evaluator *evaluator, const JobSummary *summary, bool partial)
{
    const GArray *tallies = summary->tallies;
    bool shows_held = summary->totals.in_status[JOB_HELD] > 0 || summary->jobs->len == 0;
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func(batch_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) clusters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) last_key = g_string_new(NULL);
    Batching batching = {evaluator, batches, by_key, clusters, key, last_key, NULL};
    for (guint i = 0; i < summary->jobs->len; i++)
        batch_add(&batching, summary->jobs->pdata[i],
                  i < tallies->len ? &g_array_index(tallies, JobTally, i) : NULL);

    enum {
        HOLD_COLUMN = 6
    };
    TableColumn columns[] = {
        {"OWNER", ALIGN_LEFT},   {"BATCH_NAME", ALIGN_LEFT}, {"   SUBMITTED", ALIGN_RIGHT},
        {"  DONE", ALIGN_RIGHT}, {"  RUN ", ALIGN_RIGHT},    {"  IDLE", ALIGN_RIGHT},
        {"  HOLD", ALIGN_RIGHT}, {" TOTAL", ALIGN_RIGHT},    {"JOB_IDS", ALIGN_LEFT},
    };
    if (!shows_held)
        memmove(&columns[HOLD_COLUMN], &columns[HOLD_COLUMN + 1],
                sizeof columns - (HOLD_COLUMN + 1) * sizeof *columns);
    Table *table = table_new(columns, G_N_ELEMENTS(columns) - !shows_held);
    for (guint i = 0; i < batches->len; i++)
        add_batch_row(table, evaluator, batches->pdata[i], shows_held, partial);
    return table;
}

void job_tables_print_banner(const char *source, int64_t now)
{
    char when[64] = "";
    struct tm fields;
    if (localtime_r(&(time_t){now}, &fields) != NULL)
        strftime(when, sizeof when, "%m/%d/%y %H:%M:%S", &fields);
    output_safe_printf("\n\n-- %s @ %s\n", source, when);
}

JobSummary *job_summary_new(GPtrArray *jobs)
{
    JobSummary *summary = g_new(JobSummary, 1);
    *summary = (JobSummary){.jobs = jobs, .tallies = g_array_new(FALSE, FALSE, sizeof(JobTally))};
    return summary;
}

JobSummary *job_summary_count(GPtrArray *jobs, int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    JobSummary *summary = job_summary_new(jobs);
    for (guint i = 0; i < jobs->len; i++) {
        summary->totals.in_status[status_of(evaluator, jobs->pdata[i])]++;
        int64_t time = amount_of(evaluator, jobs->pdata[i], NAME("ServerTime"));
        summary->server_time = MAX(summary->server_time, time);
        summary->cooling_down += job_is_cooling_down(evaluator, jobs->pdata[i], time > 0 ? time : now);
    }
    return summary;
}

void job_summary_free(JobSummary *summary)
{
    g_ptr_array_unref(summary->jobs);
    g_array_unref(summary->tallies);
    g_free(summary);
}

void job_tables_print(const JobSummary *summary, const JobListing *listing)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(listing->now);
    size_t cooling = summary->cooling_down;
    job_tables_print_banner(listing->source, summary->server_time > 0 ? summary->server_time : listing->now);
    if (cooling > 0)
        output_printf("-- %zu idle job%s cooling down before a restart; `haggle why` tells for how long\n",
                      cooling, cooling == 1 ? " is" : "s are");
    if (listing->view != JOB_VIEW_TOTALS) {
        g_autoptr(Table) table = listing->view == JOB_VIEW_BATCHES
                                     ? list_batches(evaluator, summary, listing->partial)
                                     : list_jobs(evaluator, summary->jobs, listing);
        table_set_layout(table, LAYOUT_CONDOR_Q);
        listing_print_table(table);
        if (listing->view == JOB_VIEW_RUNNING || listing->view == JOB_VIEW_IDLE)
            return;
        output_text("\n");
    }
    job_tables_print_totals(&summary->totals);
}

void job_tables_print_totals(const JobTally *totals)
{
    const uint32_t *counts = totals->in_status;
    output_printf("Total for query: %u jobs; %u completed, %u removed, %u idle, %u running, %u held, "
                  "%u suspended\n\n",
                  tally_jobs(totals), counts[JOB_COMPLETED], counts[JOB_REMOVED], counts[JOB_IDLE],
                  counts[JOB_RUNNING] + counts[JOB_TRANSFERRING_OUTPUT], counts[JOB_HELD],
                  counts[JOB_SUSPENDED]);
}
