#include "simulator/trace.h"

#include "classad/formats/assembler.h"
#include "classad/job-status.h"
#include "classad/literal.h"
#include "negotiator/ads/requests.h"

#include <math.h>

/* Far beyond any real date, so that a time plus any span fits. */
#define LAST_DATE 1e12
/* In 1973. Beside later dates, a QDate of 0 means that it is not known. */
#define FIRST_REAL_DATE 100000000
#define NO_ID (-1)

/* What a job gathers by running, and what names its files. A new job has none of the former, and matching
 * reads none of the latter. Without them the jobs of a cluster are alike, and cost little memory. */
static const char DROPPED[] =
    "^(ClusterId|ProcId|QDate|SubmitOffset|JobStatus|Entered.*|CompletionDate|Exit(Code|Status|Signal|"
    "BySignal)"
    "|Last(Remote|Job|Match|Public|Rej|Suspension|Vacate|Hold|Release).*|Remote(Host|Hosts|Pool|SlotID"
    "|WallClockTime|UserCpu|SysCpu)|Cumulative.*|Committed.*|Activation.*|Bytes(Sent|Recvd)|(Recent)?Block"
    "(Read|Write).*|(Recent)?Stats.*|Job(Current|Start|LastStart|Finished).*|JobRunCount|ShadowBday|MATCH_.*"
    "|MachineAttr.*|Match(Kind|.*Rank)|.*Provisioned|.*_RAW|Assigned.*|CpusUsage|(Hold|Release|Remove|Vacate)"
    "Reason.*|Transfer(In|Out)(put)?(Started|Finished|Queued|Stats)|ToE|TerminationPending|StartdPrincipal"
    "|PublicClaimId|ServerTime|FirstJobMatchDate|Args|Arguments|Env|Environment|In|Out|Err|UserLog"
    "|TransferOutputRemaps)$";
static const char ZEROED[] = "^Num(Job.*|Shadow.*|Restarts|Holds|SystemHolds|Vacates|Ckpts)$";

typedef enum {
    KEEP,
    DROP,
    ZERO,
    KEEP_SCHEDD,
} Treatment;

typedef struct {
    Treatment treatment;
    Spelling spelling;
} TraceAttribute;

struct Trace {
    Workload *workload;
    Defaults *defaults;
    Evaluator *evaluator;
    AdDraft draft;
    Assembler *assembler;
    GRegex *dropped, *zeroed;
    GHashTable *attributes; /* by Name */
    GHashTable *schedds;    /* "name#" to that as an Expr */
    GArray *undated;        /* of guint: the jobs whose `queued` counts from an unknown time */
    int64_t first_offset;   /* among those */
    int64_t first_date;     /* among the others, 0 aside */
    Skipped at_zero;        /* the jobs with a QDate of 0 */
    /* Neighbours are often alike, and then share one ad. */
    const Ad *last_stripped, *last_completed;
};

Trace *trace_new(Workload *workload, Defaults *defaults)
{
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){
        .workload = workload,
        .defaults = defaults,
        .evaluator = evaluator_new(0),
        .dropped = g_regex_new(DROPPED, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL),
        .zeroed = g_regex_new(ZEROED, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL),
        .attributes = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)name_unref, g_free),
        .schedds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)expr_unref),
        .undated = g_array_new(FALSE, FALSE, sizeof(guint)),
        .first_offset = NEVER,
        .first_date = NEVER,
    };
    trace->assembler = assembler_new(&trace->draft);
    return trace;
}

void trace_free(Trace *trace)
{
    assembler_free(trace->assembler);
    evaluator_free(trace->evaluator);
    g_regex_unref(trace->dropped);
    g_regex_unref(trace->zeroed);
    g_hash_table_unref(trace->attributes);
    g_hash_table_unref(trace->schedds);
    g_array_unref(trace->undated);
    g_free(trace->at_zero.first);
    ad_unref(trace->last_stripped);
    ad_unref(trace->last_completed);
    g_free(trace);
}

static const TraceAttribute *attribute_of(Trace *trace, const Name *name)
{
    TraceAttribute *attribute = g_hash_table_lookup(trace->attributes, name);
    if (attribute != NULL)
        return attribute;
    attribute = g_new(TraceAttribute, 1);
    attribute->spelling = assembler_spelling(trace->assembler, name->text, name->length);
    attribute->treatment = name_equal(name, NAME("GlobalJobId"))                ? KEEP_SCHEDD
                           : g_regex_match(trace->dropped, name->text, 0, NULL) ? DROP
                           : g_regex_match(trace->zeroed, name->text, 0, NULL)  ? ZERO
                                                                                : KEEP;
    g_hash_table_insert(trace->attributes, (void *)name_ref(name), attribute);
    return attribute;
}

static const Expr *schedd_of(Trace *trace, const Ad *record)
{
    const char *id = ad_string(trace->evaluator, record, NAME("GlobalJobId"), "");
    g_autofree char *prefix = g_strndup(id, strcspn(id, "#") + 1);
    const Expr *schedd = g_hash_table_lookup(trace->schedds, prefix);
    if (schedd == NULL) {
        schedd = expr_from_string(prefix);
        g_hash_table_insert(trace->schedds, g_steal_pointer(&prefix), (void *)schedd);
    }
    return schedd;
}

/* Borrowed until the next call. NULL if it has no owner. */
static const Ad *as_submitted(Trace *trace, const Ad *record)
{
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = record}; ad_iter_next(&iter, &name, &expr);) {
        const TraceAttribute *attribute = attribute_of(trace, name);
        if (attribute->treatment == KEEP_SCHEDD)
            expr = schedd_of(trace, record);
        if (attribute->treatment != DROP)
            draft_set(&trace->draft, attribute->spelling,
                      attribute->treatment == ZERO ? expr_from_integer(0) : expr);
    }
    const Ad *stripped = assembler_finish(trace->assembler);
    if (trace->last_stripped == NULL || !ad_equal(stripped, trace->last_stripped)) {
        ad_unref(trace->last_completed);
        trace->last_completed = ad_ref(stripped);
        if (!defaults_complete_job(trace->defaults, &trace->last_completed, NULL))
            g_clear_pointer(&trace->last_completed, ad_unref);
        else
            requests_enforce(&trace->last_completed);
    }
    ad_unref(trace->last_stripped);
    trace->last_stripped = stripped;
    return trace->last_completed;
}

static int64_t id_of(const Trace *trace, const Ad *record, const Name *name)
{
    int64_t id = ad_integer(trace->evaluator, record, name, NO_ID);
    return id >= 0 && id <= INT32_MAX ? id : NO_ID;
}

/* SKIP_COUNT if the job is planned. */
static SkipCause plan(Trace *trace, const Ad *record)
{
    Evaluator *evaluator = trace->evaluator;
    bool dated = ad_lookup(record, NAME("QDate")) != NULL;
    double queued = ad_number(evaluator, record, dated ? NAME("QDate") : NAME("SubmitOffset"), -1);
    double seconds = ad_number(evaluator, record, NAME("RemoteWallClockTime"), -1);
    if (!universe_needs_slot(ad_integer(evaluator, record, NAME("JobUniverse"), 0)))
        return SKIP_NO_SLOT_NEEDED;
    if (ad_boolean(evaluator, record, NAME("SwfPartial"), false))
        return SKIP_PARTIAL;
    if (!(queued >= 0 && queued <= LAST_DATE))
        return SKIP_NO_QDATE;
    if (!(seconds >= 0 && seconds <= MAX_SECONDS))
        return SKIP_NO_RUN_TIME;
    if (seconds == 0 && ad_integer(evaluator, record, NAME("JobStatus"), 0) != JOB_COMPLETED)
        return SKIP_NEVER_RAN;
    const Ad *ad = as_submitted(trace, record);
    if (ad == NULL)
        return SKIP_NO_OWNER;

    Workload *workload = trace->workload;
    PlannedJob job = {ad_ref(ad), (int64_t)queued, id_of(trace, record, NAME("ClusterId")),
                      (int32_t)id_of(trace, record, NAME("ProcId")), (int32_t)round(seconds)};
    if (!dated) {
        trace->first_offset = MIN(trace->first_offset, job.queued);
        g_array_append_val(trace->undated, workload->jobs->len);
    } else if (job.queued > 0) {
        trace->first_date = MIN(trace->first_date, job.queued);
    }
    workload->last_cluster = MAX(workload->last_cluster, job.cluster);
    g_array_append_val(workload->jobs, job);
    return SKIP_COUNT;
}

static void count_job(Skipped *skipped, const char *path, size_t line)
{
    if (skipped->jobs++ == 0 && path != NULL)
        skipped->first = g_strdup_printf("%s:%zu", path, line);
}

void trace_add(Trace *trace, const Ad *record, const char *path, size_t line)
{
    SkipCause cause = plan(trace, record);
    if (cause != SKIP_COUNT)
        count_job(&trace->workload->skipped[cause], path, line);
    else if (ad_integer(trace->evaluator, record, NAME("QDate"), -1) == 0)
        count_job(&trace->at_zero, path, line);
    evaluator_reset(trace->evaluator);
}

static bool zero_is_unknown(const Trace *trace)
{
    return trace->first_date != NEVER && trace->first_date >= FIRST_REAL_DATE;
}

int64_t trace_first_arrival(const Trace *trace)
{
    return trace->at_zero.jobs > 0 && !zero_is_unknown(trace) ? 0 : trace->first_date;
}

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_texts(const PlannedJob *a, const PlannedJob *b, const Name *name)
{
    return g_strcmp0(literal_string(a->ad, name), literal_string(b->ad, name));
}

static int compare_identities(const PlannedJob *a, const PlannedJob *b)
{
    return compare_numbers(a->queued, b->queued)     ?: compare_numbers(a->cluster, b->cluster)
           ?: compare_numbers(a->proc, b->proc)      ?: compare_texts(a, b, NAME("GlobalJobId"))
           ?: compare_texts(a, b, NAME("User"));
}

static int64_t content_hash(const Ad *ad)
{
    uint64_t sum = 0;
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &expr);)
        sum += expr_hash(expr) * (name->hash | 1);
    return (int64_t)sum;
}

/* Of two records of one job, the later has run for longer, and comes first. */
static int compare_jobs(const void *left, const void *right)
{
    const PlannedJob *a = left, *b = right;
    return compare_identities(a, b) ?: compare_numbers(b->run_seconds, a->run_seconds)
           ?: a->ad == b->ad        ? 0
                                    : compare_numbers(content_hash(a->ad), content_hash(b->ad));
}

void trace_finish(Trace *trace)
{
    Workload *workload = trace->workload;
    PlannedJob *jobs = (PlannedJob *)(void *)workload->jobs->data;
    for (guint i = 0; i < trace->undated->len; i++)
        jobs[g_array_index(trace->undated, guint, i)].queued += workload->start - trace->first_offset;
    g_array_sort(workload->jobs, compare_jobs);

    Skipped *undated = &workload->skipped[SKIP_NO_QDATE];
    if (zero_is_unknown(trace) && undated->first == NULL)
        undated->first = g_steal_pointer(&trace->at_zero.first);
    guint kept = 0;
    for (guint i = 0; i < workload->jobs->len; i++) {
        PlannedJob job = jobs[i];
        bool has_ids = job.cluster != NO_ID && job.proc != NO_ID;
        bool repeated = has_ids && kept > 0 && compare_identities(&jobs[kept - 1], &job) == 0;
        bool is_undated = job.queued == 0 && zero_is_unknown(trace);
        if (is_undated || repeated || job.queued >= workload->end) {
            workload->skipped[is_undated ? SKIP_NO_QDATE : repeated ? SKIP_REPEATED : SKIP_TOO_LATE].jobs++;
            ad_unref(job.ad);
            continue;
        }
        if (job.cluster == NO_ID)
            job.cluster = ++workload->last_cluster;
        if (job.proc == NO_ID)
            job.proc = kept > 0 && jobs[kept - 1].cluster == job.cluster ? jobs[kept - 1].proc + 1 : 0;
        jobs[kept++] = job;
    }
    g_array_set_size(workload->jobs, kept);
}
