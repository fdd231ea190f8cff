/* haggle userprio -since: the hours that each submitter was given, against its target share. A live pool
 * meters both by the hour. Elsewhere the hours come from the jobs' own dates. */
#include "classad/literal.h"
#include "collector/protocol.h"
#include "tools/command.h"
#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/reports/userprio.h"
#include "tools/reports/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    HOUR = 3600,
    MIB_PER_GIB = 1024,
};

typedef enum {
    METER_CPUS,
    METER_GPUS,
    METER_MEMORY,
    METER_WEIGHT,
    METER_TARGET,
    METER_COUNT,
} Meter;

typedef struct {
    GHashTable *seconds; /* by submitter: a double for each meter */
    double totals[METER_COUNT];
    int64_t from, now;
} Delivery;

static void deliver(Delivery *delivery, const char *submitter, Meter meter, double seconds)
{
    if (!(seconds > 0 && isfinite(seconds)))
        return;
    double *meters = g_hash_table_lookup(delivery->seconds, submitter);
    if (meters == NULL)
        g_hash_table_insert(delivery->seconds, g_strdup(submitter), meters = g_new0(double, METER_COUNT));
    meters[meter] += seconds;
    delivery->totals[meter] += seconds;
}

static bool read_meters(Delivery *delivery, int64_t length, GError **error)
{
    const Name *const names[METER_COUNT] = {NAME("CpuSeconds"), NAME("GpuSeconds"), NAME("MemorySeconds"),
                                            NAME("WeightedSeconds"), NAME("EntitledSeconds")};
    Words recent = words_printf("Hour + %d > time() - %" PRId64, HOUR, length);
    g_autoptr(GPtrArray) hours =
        inquiry_ask_pool(HAGGLE__QUERY__SOURCE__USAGE, recent.text, &delivery->now, error);
    if (hours == NULL)
        return false;
    delivery->from = MAX(0, delivery->now - length) / HOUR * HOUR;
    for (guint i = 0; i < hours->len; i++)
        for (Meter meter = 0; meter < METER_COUNT; meter++)
            deliver(delivery, literal_string(hours->pdata[i], NAME("Name")), meter,
                    literal_number(hours->pdata[i], names[meter]));
    return true;
}

enum {
    RUN_START = METER_TARGET,
    RUN_END,
    RUN_FIGURE_COUNT
};

/* A job's ad tells of its latest run alone. */
static void count_runs(Delivery *delivery, const Inquiry *inquiry)
{
    static const char *const sources[RUN_FIGURE_COUNT] = {
        [METER_CPUS] = "CpusProvisioned ?: RequestCpus",
        [METER_GPUS] = "GPUsProvisioned ?: RequestGPUs",
        [METER_MEMORY] = "MemoryProvisioned ?: RequestMemory",
        [METER_WEIGHT] = "MachineAttrSlotWeight0 ?: CpusProvisioned ?: RequestCpus",
        [RUN_START] = "JobCurrentStartDate ?: JobStartDate",
        [RUN_END] = ("member(JobStatus, {2, 6, 7}) ? time() : (CompletionDate ?: 0) > 0 ? CompletionDate : "
                     "(LastVacateTime ?: 0) >= (JobCurrentStartDate ?: JobStartDate) ? LastVacateTime : "
                     "EnteredCurrentStatus")};
    const Expr *exprs[RUN_FIGURE_COUNT];
    for (size_t i = 0; i < RUN_FIGURE_COUNT; i++)
        exprs[i] = expr_parse_trusted(sources[i]);
    const GPtrArray *jobs = inquiry->snapshot->jobs;
    for (guint i = 0; i < jobs->len; i++) {
        double figures[RUN_FIGURE_COUNT] = {0};
        const Scope job = {.ad = jobs->pdata[i]};
        evaluator_reset(inquiry->evaluator);
        value_to_number(evaluate(inquiry->evaluator, exprs[RUN_START], &job, NULL), &figures[RUN_START]);
        if (figures[RUN_START] <= 0)
            continue;
        for (size_t j = 0; j < RUN_FIGURE_COUNT; j++)
            value_to_number(evaluate(inquiry->evaluator, exprs[j], &job, NULL), &figures[j]);
        double seconds =
            fmin(figures[RUN_END], (double)delivery->now) - fmax(figures[RUN_START], (double)delivery->from);
        g_autofree char *submitter = job_submitter_name(inquiry->evaluator, job.ad);
        for (Meter meter = 0; seconds > 0 && meter < METER_TARGET; meter++)
            deliver(delivery, submitter, meter, seconds * figures[meter]);
    }
    for (size_t i = 0; i < RUN_FIGURE_COUNT; i++)
        expr_unref(exprs[i]);
}

static bool read_jobs(Delivery *delivery, int64_t length, GError **error)
{
    bool has_slots = snapshot_given() & SNAPSHOT_SLOTS;
    if (!(snapshot_given() & SNAPSHOT_JOBS))
        return usage_error(error,
                           "-since needs a live pool, or --jobs FILE with the ads of condor_history -long");
    Inquiry *inquiry = inquiry_open(has_slots ? EVERY_PART : EVERY_PART & ~SNAPSHOT_SLOTS, error);
    if (inquiry == NULL)
        return false;
    delivery->now = inquiry->snapshot->now;
    delivery->from = delivery->now - length;
    count_runs(delivery, inquiry);
    const CycleResult *result =
        has_slots ? inquiry_run(inquiry, &(CycleOptions){.explain = EXPLAIN_NOTHING}) : NULL;
    for (uint32_t i = 0; result != NULL && i < result->submitter_count; i++)
        deliver(delivery, result->submitters[i].name, METER_TARGET, result->submitters[i].entitled);
    return true;
}

static const Ad *delivery_ad(const Delivery *delivery, const char *name, const double *meters)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("Name"), name);
    ad_builder_set(builder, NAME("Since"), value_integer(delivery->from));
    const struct {
        const Name *name;
        double unit;
    } figures[METER_COUNT] = {{NAME("CoreHours"), HOUR},
                              {NAME("GpuHours"), HOUR},
                              {NAME("MemoryGiBHours"), (double)HOUR * MIB_PER_GIB},
                              {NAME("Share"), delivery->totals[METER_WEIGHT]},
                              {NAME("TargetShare"), delivery->totals[METER_TARGET]}};
    for (Meter meter = 0; meter < METER_COUNT; meter++)
        if (figures[meter].unit > 0)
            ad_builder_set(builder, figures[meter].name, value_real(meters[meter] / figures[meter].unit));
    return ad_builder_end(builder);
}

static int compare_by_share(const void *left, const void *right)
{
    const Ad *a = *(const Ad *const *)left, *b = *(const Ad *const *)right;
    double first = literal_number(a, NAME("Share")), second = literal_number(b, NAME("Share"));
    return first != second ? (first < second) - (first > second)
                           : strcmp(literal_string(a, NAME("Name")), literal_string(b, NAME("Name")));
}

static void print_table(const Delivery *delivery, const GPtrArray *ads, bool metered)
{
    static const TableColumn columns[] = {{"Submitter", ALIGN_LEFT},  {"Core-hours", ALIGN_RIGHT},
                                          {"GPU-hours", ALIGN_RIGHT}, {"GiB-hours", ALIGN_RIGHT},
                                          {"Share", ALIGN_RIGHT},     {"Target", ALIGN_RIGHT},
                                          {"Over", ALIGN_RIGHT}};
    const Name *const hours[] = {NAME("CoreHours"), NAME("GpuHours"), NAME("MemoryGiBHours")};
    bool has_target = delivery->totals[METER_TARGET] > 0;
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns) - (has_target ? 0 : 2));
    for (guint i = 0; i < ads->len; i++) {
        const Ad *ad = ads->pdata[i];
        double share = 100 * literal_number(ad, NAME("Share")),
               target = 100 * literal_number(ad, NAME("TargetShare"));
        table_add(table, literal_string(ad, NAME("Name")));
        for (size_t j = 0; j < G_N_ELEMENTS(hours); j++)
            table_addf(table, "%.2f", literal_number(ad, hours[j]));
        table_addf(table, "%.1f%%", share);
        if (has_target) {
            table_addf(table, "%.1f%%", target);
            table_addf(table, "%+.1f", round(10 * (share - target)) / 10 + 0.0);
        }
    }
    print_prose(STYLE_BOLD, "In the last %s, the pool delivered %s core-hours.",
                duration_format(delivery->now - delivery->from).text,
                amount(delivery->totals[METER_CPUS] / HOUR).text);
    output_text("\n");
    table_print(table);
    output_text("\n");
    print_prose(STYLE_DIM, "Share is of the slot weight delivered. %s",
                metered      ? "Target is of the weight that the cycles entitled submitters to."
                : has_target ? "Each job counts with its latest run, and Target is the entitlement now."
                             : "Each job counts with its latest run. With --slots there is a target too.");
}

bool userprio_since(const char *duration, const AdOutput *output, GError **error)
{
    int64_t length = 0;
    g_autoptr(GHashTable) seconds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Delivery delivery = {.seconds = seconds};
    bool metered = snapshot_is_live();
    if (!duration_parse(duration, &length, error) ||
        !(metered ? read_meters : read_jobs)(&delivery, length, error))
        return false;

    g_autoptr(GPtrArray) ads = ad_array_new();
    GHashTableIter iter;
    void *name, *meters;
    for (g_hash_table_iter_init(&iter, seconds); g_hash_table_iter_next(&iter, &name, &meters);)
        g_ptr_array_add(ads, (void *)delivery_ad(&delivery, name, meters));
    g_ptr_array_sort(ads, compare_by_share);
    g_autoptr(GPtrArray) selected = ad_output_select(output, ads, delivery.now, NULL);
    if (ad_output_prints_ads(output))
        ad_output_print(output, selected, delivery.now);
    else
        print_table(&delivery, selected, metered);
    return true;
}
