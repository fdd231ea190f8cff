#include "tools/userprio/delivery.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "collector/rpc/protocol.h"
#include "server/usage.h"
#include "tools/command/command.h"
#include "tools/output/duration.h"

#include <inttypes.h>
#include <math.h>

enum {
    SLICES_OF_FILES = 256,
};

static void recipient_free(void *recipient)
{
    g_free(((Recipient *)recipient)->demands);
    g_free(recipient);
}

void delivery_free(Delivery *delivery)
{
    g_hash_table_unref(delivery->recipients);
    g_ptr_array_unref(delivery->blind_spots);
    g_free(delivery);
}

static Recipient *recipient_of(Delivery *delivery, const char *submitter)
{
    Recipient *recipient = g_hash_table_lookup(delivery->recipients, submitter);
    if (recipient == NULL) {
        recipient = g_new(Recipient, 1);
        *recipient = (Recipient){.demands = g_new0(SliceDemand, delivery->slice_count)};
        g_hash_table_insert(delivery->recipients, g_strdup(submitter), recipient);
    }
    return recipient;
}

static double usable(double amount)
{
    return amount > 0 && isfinite(amount) ? amount : 0;
}

static void deliver(Delivery *delivery, Recipient *recipient, DeliveryMeter meter, double seconds)
{
    recipient->seconds[meter] += usable(seconds);
    delivery->totals[meter] += usable(seconds);
}

static size_t slice_at(const Delivery *delivery, double time)
{
    double slice = floor((time - delivery->slices_from) / delivery->slice_seconds);
    return (size_t)CLAMP(slice, 0, (double)delivery->slice_count - 1);
}

static void set_targets(Delivery *delivery)
{
    g_autoptr(GList) recipients = g_hash_table_get_values(delivery->recipients);
    g_autofree SliceDemand **demands = g_new(SliceDemand *, g_hash_table_size(delivery->recipients) + 1);
    for (size_t slice = 0; slice < delivery->slice_count; slice++) {
        size_t count = 0;
        for (const GList *link = recipients; link != NULL; link = link->next) {
            SliceDemand *demand = &((Recipient *)link->data)->demands[slice];
            if (demand->used + demand->waited > 0)
                demands[count++] = demand;
        }
        demands_set_targets(demands, count);
        for (const GList *link = recipients; link != NULL; link = link->next)
            deliver(delivery, link->data, METER_TARGET, ((Recipient *)link->data)->demands[slice].target);
    }
}

G_GNUC_PRINTF(2, 3) static void add_blind_spot(Delivery *delivery, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(delivery->blind_spots, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void note_late_start(Delivery *delivery, const char *source, double first)
{
    int64_t unseen = (int64_t)first - delivery->from;
    if (first >= (double)delivery->now)
        add_blind_spot(delivery, "%s no use in this period.", source);
    else if (unseen >= MAX(HOUR, (delivery->now - delivery->from) / SLICES_OF_FILES))
        add_blind_spot(delivery, "%s no use in the first %s of the period.", source,
                       duration_format(unseen).text);
}

static bool read_meters(Delivery *delivery, int64_t length, GError **error)
{
    static const UsageKind kinds[METER_TARGET] = {USAGE_CPUS, USAGE_GPUS, USAGE_MEMORY, USAGE_WEIGHT};
    Phrase recent = phrase_printf("Hour + %d > time() - %" PRId64, HOUR, length);
    g_autoptr(GPtrArray) hours =
        inquiry_ask_pool(HAGGLE__QUERY__SOURCE__USAGE, recent.text, &delivery->now, error);
    if (hours == NULL)
        return false;
    delivery->from = MAX(0, delivery->now - length) / HOUR * HOUR;
    delivery->slices_from = (double)delivery->now;
    for (guint i = 0; i < hours->len; i++)
        delivery->slices_from = fmin(delivery->slices_from, literal_number(hours->pdata[i], NAME("Hour")));
    delivery->slice_seconds = HOUR;
    delivery->slice_count = (size_t)(((double)delivery->now - delivery->slices_from) / HOUR) + 1;
    bool waits_unknown = false;
    for (guint i = 0; i < hours->len; i++) {
        const Ad *hour = hours->pdata[i];
        Recipient *recipient = recipient_of(delivery, literal_string(hour, NAME("Name")));
        for (DeliveryMeter meter = 0; meter < METER_TARGET; meter++)
            deliver(delivery, recipient, meter, literal_number(hour, usage_attribute(kinds[meter])));
        SliceDemand *demand = &recipient->demands[slice_at(delivery, literal_number(hour, NAME("Hour")))];
        demand->used += usable(literal_number(hour, usage_attribute(USAGE_WEIGHT)));
        demand->waited += usable(literal_number(hour, usage_attribute(USAGE_WAITING)));
        demand->entitled += usable(literal_number(hour, usage_attribute(USAGE_ENTITLED)));
        waits_unknown |= ad_lookup(hour, usage_attribute(USAGE_WAITING)) == NULL;
    }
    if (delivery->slices_from > (double)delivery->from)
        note_late_start(delivery, "The pool, which keeps USAGE_HISTORY_DAYS of records, has",
                        delivery->slices_from);
    if (waits_unknown)
        add_blind_spot(delivery,
                       "Some hours have no record of waiting jobs, so their targets equal their use.");
    set_targets(delivery);
    return true;
}

typedef enum {
    RUN_START = METER_TARGET,
    RUN_END,
    RUN_COUNT,
    WAIT_START,
    WAIT_END,
    FIGURE_COUNT
} JobFigure;

/* A job's ad tells of its latest run, and of the wait before it or since. */
static const char *const figure_sources[FIGURE_COUNT] = {
    [METER_CPUS] = "CpusProvisioned ?: RequestCpus",
    [METER_GPUS] = "GPUsProvisioned ?: RequestGPUs",
    [METER_MEMORY] = "MemoryProvisioned ?: RequestMemory",
    [METER_WEIGHT] = "MachineAttrSlotWeight0 ?: CpusProvisioned ?: RequestCpus",
    [RUN_START] = "JobCurrentStartDate ?: JobStartDate",
    [RUN_END] = ("member(JobStatus, {2, 6, 7}) ? time() : (CompletionDate ?: 0) > 0 ? CompletionDate : "
                 "(LastVacateTime ?: 0) >= (JobCurrentStartDate ?: JobStartDate) ? LastVacateTime : "
                 "EnteredCurrentStatus"),
    [RUN_COUNT] = "NumJobStarts",
    [WAIT_START] = ("JobStatus == 1 ? max({EnteredCurrentStatus ?: QDate ?: 0, DeferralTime ?: 0}) : "
                    "(NumJobStarts ?: 1) > 1 ? LastVacateTime : (NumHolds ?: 0) > 0 ? 0 : "
                    "max({QDate ?: 0, DeferralTime ?: 0})"),
    [WAIT_END] = "JobStatus == 1 ? time() : JobCurrentStartDate ?: JobStartDate",
};

/* Adds to one figure of each Demand that the time spans, and returns the seconds within the period. */
static double spread(const Delivery *delivery, Recipient *recipient, size_t offset, double weight,
                     double from, double to)
{
    if (!(from > 0))
        return 0;
    from = fmax(from, (double)delivery->from);
    to = fmin(to, (double)delivery->now);
    for (size_t i = slice_at(delivery, from), last = slice_at(delivery, to); from < to && i <= last; i++) {
        double start = delivery->slices_from + (double)i * delivery->slice_seconds;
        double seconds = fmin(to, start + delivery->slice_seconds) - fmax(from, start);
        G_STRUCT_MEMBER(double, &recipient->demands[i], offset) += usable(weight * seconds);
    }
    return usable(to - from);
}

static const Ad *as_idle(const Ad *job)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_IDLE));
    ad_builder_remove(builder, NAME("MatchKind"));
    return ad_builder_end(builder);
}

/* Returns an idle job of each submitter. */
static GPtrArray *count_runs(Delivery *delivery, const Inquiry *inquiry)
{
    const Expr *exprs[FIGURE_COUNT];
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        exprs[i] = expr_parse_trusted(figure_sources[i]);
    GPtrArray *one_each = ad_array_new();
    const GPtrArray *jobs = inquiry->snapshot->jobs;
    double first_run = INFINITY;
    uint32_t rerun = 0, undated = 0, ended = 0;
    for (guint i = 0; i < jobs->len; i++) {
        double figures[FIGURE_COUNT] = {0};
        const Scope job = {.ad = jobs->pdata[i]};
        evaluator_reset(inquiry->evaluator);
        for (size_t j = 0; j < FIGURE_COUNT; j++)
            value_to_number(evaluate(inquiry->evaluator, exprs[j], &job, NULL), &figures[j]);
        g_autofree char *submitter = job_submitter_name(inquiry->evaluator, job.ad);
        if (!g_hash_table_contains(delivery->recipients, submitter))
            g_ptr_array_add(one_each, (void *)as_idle(job.ad));
        Recipient *recipient = recipient_of(delivery, submitter);
        double weight = figures[METER_WEIGHT];
        spread(delivery, recipient, offsetof(SliceDemand, waited), weight, figures[WAIT_START],
               figures[WAIT_END]);
        double seconds = spread(delivery, recipient, offsetof(SliceDemand, used), weight, figures[RUN_START],
                                figures[RUN_END]);
        for (DeliveryMeter meter = 0; meter < METER_TARGET; meter++)
            deliver(delivery, recipient, meter, seconds * figures[meter]);
        int64_t status = literal_integer(job.ad, NAME("JobStatus"));
        first_run = seconds > 0 ? fmin(first_run, figures[RUN_START]) : first_run;
        rerun += seconds > 0 && figures[RUN_COUNT] > 1;
        undated += (seconds > 0 || status == JOB_IDLE) && !(figures[WAIT_START] > 0);
        ended += status_has_ended(status);
    }
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        expr_unref(exprs[i]);

    if (ended == 0)
        add_blind_spot(
            delivery,
            "Jobs that have left the queue are not counted: add the ads of condor_history -long to --jobs.");
    if (ended == jobs->len && ended > 0)
        add_blind_spot(
            delivery,
            "Jobs that are still in the queue are not counted: add the ads of condor_q -long to --jobs.");
    note_late_start(delivery, "The jobs show", fmin(first_run, (double)delivery->now));
    if (rerun > 0)
        add_blind_spot(delivery, "Of %s that ran more than once, only the latest run is counted.",
                       counted(rerun, "job").text);
    if (undated > 0)
        add_blind_spot(delivery, "The wait of %s is not known, and does not count towards a target.",
                       counted(undated, "job").text);
    return one_each;
}

/* By a cycle in which all who were there in the period take part. */
static void entitle(Delivery *delivery, Inquiry *inquiry, GPtrArray *one_each)
{
    const Snapshot *snapshot = inquiry->snapshot;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    g_ptr_array_extend(jobs, snapshot->jobs, NULL, NULL);
    g_ptr_array_extend(jobs, one_each, NULL, NULL);
    negotiation_run(inquiry->negotiation, snapshot->slots, jobs, snapshot->now,
                    &(CycleOptions){.explain = EXPLAIN_NOTHING});
    const CycleResult *result = inquiry->negotiation->result;
    for (uint32_t i = 0; i < result->submitter_count; i++) {
        const SubmitterRecord *record = &result->submitters[i];
        SliceDemand *demands = recipient_of(delivery, record->name)->demands;
        double most = submitter_most_due(result, record) * delivery->slice_seconds;
        for (SliceDemand *demand = demands; demand < demands + delivery->slice_count; demand++) {
            demand->entitled = record->entitled;
            demand->waited = fmin(demand->waited, usable(most - demand->used));
        }
    }
    negotiation_empty(inquiry->negotiation);
}

static Delivery *delivery_new(void)
{
    Delivery *delivery = g_new(Delivery, 1);
    *delivery =
        (Delivery){.recipients = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, recipient_free),
                   .blind_spots = g_ptr_array_new_with_free_func(g_free)};
    return delivery;
}

Delivery *delivery_of_jobs(Inquiry *inquiry, int64_t length)
{
    Delivery *delivery = delivery_new();
    delivery->user_maps = config_user_maps(inquiry->snapshot->config);
    delivery->now = inquiry->snapshot->now;
    delivery->from = delivery->now - length;
    delivery->slices_from = (double)delivery->from;
    delivery->slice_count = SLICES_OF_FILES;
    delivery->slice_seconds = (double)MAX(length, 1) / SLICES_OF_FILES;
    g_autoptr(GPtrArray) one_each = count_runs(delivery, inquiry);
    if (!(snapshot_given() & SNAPSHOT_SLOTS)) {
        add_blind_spot(delivery, "Without --slots there are no targets.");
        return delivery;
    }
    /* Targets divide the use that there was. */
    if (delivery->totals[METER_WEIGHT] > 0) {
        entitle(delivery, inquiry, one_each);
        set_targets(delivery);
    }
    add_blind_spot(delivery, "Targets go by the slots, quotas and priorities as they are now.");
    return delivery;
}

Delivery *delivery_read(int64_t length, GError **error)
{
    if (snapshot_is_live()) {
        g_autoptr(Delivery) delivery = delivery_new();
        return read_meters(delivery, length, error) ? g_steal_pointer(&delivery) : NULL;
    }
    if (!(snapshot_given() & SNAPSHOT_JOBS)) {
        usage_error(error, "-since needs a live pool, or --jobs FILE with the ads of condor_history -long");
        return NULL;
    }
    Inquiry *inquiry =
        inquiry_open(snapshot_given() & SNAPSHOT_SLOTS ? EVERY_PART : EVERY_PART & ~SNAPSHOT_SLOTS, error);
    return inquiry != NULL ? delivery_of_jobs(inquiry, length) : NULL;
}
