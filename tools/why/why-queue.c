/* haggle why, for many jobs: the queue by reason. */
#include "classad/job-status.h"
#include "negotiator/explain/no-offer.h"
#include "tools/output/output.h"
#include "tools/output/rows.h"
#include "tools/why/verdict.h"
#include "tools/why/why.h"

enum {
    MAX_ROWS = 30
};

/* The jobs that wait for one reason. */
typedef struct {
    const Wait *wait; /* the first */
    const Job *job;
    const SubmitterRecord *last_submitter;
    uint32_t jobs, submitters;
} ReasonRow;

typedef struct {
    const Inquiry *inquiry;
    GHashTable *chosen; /* of const Ad; NULL for all */
    GPtrArray *rows;    /* of ReasonRow, the largest first */
    const Ad *first_waiting;
    uint32_t total, matched, waiting, running, held;
} QueueSummary;

static bool is_chosen(const QueueSummary *summary, const Job *job)
{
    return summary->chosen == NULL || g_hash_table_contains(summary->chosen, job->data);
}

/* What holds the other jobs is not worth finding. */
static void drop_other_waits(const QueueSummary *summary, CycleResult *result)
{
    uint32_t kept = 0;
    for (uint32_t place = 0; place < result->wait_count; place++) {
        const Wait *wait = &result->waits[place];
        bool any = false;
        for (uint32_t i = 0; !any && i < wait->count; i++)
            any = is_chosen(summary, wait->jobs[i]);
        if (any)
            result->waits[kept++] = *wait;
    }
    result->wait_count = kept;
}

/* A rule that speaks for itself may name a different slot or gang for each job, so those are summed. */
static char *row_key(const Obstacle *obstacle)
{
    bool names_a_bound = obstacle->text == NULL && obstacle->reason != WAIT_AFTER_TURN;
    const char *subject = names_a_bound && obstacle->subject != NULL ? obstacle->subject : "";
    return g_strdup_printf("%d %d %s %s", obstacle->permanent, obstacle->reason, obstacle_name(obstacle),
                           subject);
}

static void count_wait(QueueSummary *summary, GHashTable *by_key, const Wait *wait)
{
    ReasonRow *row = NULL;
    for (uint32_t i = 0; i < wait->count; i++) {
        if (!is_chosen(summary, wait->jobs[i]))
            continue;
        if (row == NULL) {
            g_autofree char *key = row_key(&wait->obstacle);
            row = g_hash_table_lookup(by_key, key);
            if (row == NULL) {
                row = g_memdup2(&(ReasonRow){.wait = wait, .job = wait->jobs[i]}, sizeof(ReasonRow));
                g_ptr_array_add(summary->rows, row);
                g_hash_table_insert(by_key, g_steal_pointer(&key), row);
            }
            row->submitters += row->last_submitter != wait->submitter;
            row->last_submitter = wait->submitter;
        }
        if (summary->waiting++ == 0)
            summary->first_waiting = wait->jobs[i]->data;
        row->jobs++;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const ReasonRow *a = *(const ReasonRow *const *)left, *b = *(const ReasonRow *const *)right;
    return (a->jobs < b->jobs) - (a->jobs > b->jobs);
}

static void count_jobs(QueueSummary *summary, const Inquiry *inquiry, const CycleResult *result)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < result->wait_count; i++)
        count_wait(summary, by_key, &result->waits[i]);
    g_ptr_array_sort(summary->rows, compare_rows);
    for (uint32_t i = 0; i < result->match_count; i++)
        summary->matched += !result->matches[i].copy && is_chosen(summary, result->matches[i].job);

    const GPtrArray *others = pool_other_jobs(inquiry->negotiation->pool);
    for (guint i = 0; i < others->len; i++) {
        const Job *job = others->pdata[i];
        if (!is_chosen(summary, job))
            continue;
        int64_t status = ad_integer(inquiry->evaluator, job->ad, NAME("JobStatus"), 0);
        summary->held += status == JOB_HELD;
        summary->running += status_holds_slot(status);
    }
}

static char *row_meaning(const ReasonRow *row)
{
    const Obstacle *obstacle = &row->wait->obstacle;
    GString *text = g_string_new(NULL);
    obstacle_tell(obstacle, text);
    return g_string_free(text, FALSE);
}

static char *summary_sentence(const QueueSummary *summary)
{
    if (summary->total == 0)
        return g_strdup(summary->chosen != NULL ? "No job meets the constraint." : "The queue is empty.");
    const struct {
        uint32_t count;
        const char *one, *many;
    } parts[] = {
        {summary->matched, "starts in the next cycle", "start in the next cycle"},
        {summary->waiting, "waits", "wait"},
        {summary->running, "is running", "are running"},
        {summary->held, "is held", "are held"},
        {summary->total - summary->matched - summary->waiting - summary->running - summary->held,
         "has ended or is not negotiated", "have ended or are not negotiated"},
    };
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Of %s, ", counted(summary->total, "job").text);
    uint32_t told = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i].count == 0)
            continue;
        const char *joint = told == 0 ? "" : told + parts[i].count == summary->total ? " and " : ", ";
        g_string_append_printf(text, "%s%u %s", joint, parts[i].count,
                               parts[i].count == 1 ? parts[i].one : parts[i].many);
        told += parts[i].count;
    }
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static void add_row(Rows *rows, const Inquiry *inquiry, const ReasonRow *row)
{
    const Obstacle *obstacle = &row->wait->obstacle;
    bool never = obstacle_means_never(obstacle);
    g_autofree char *meaning = row_meaning(row), *schedd = job_schedd(inquiry->evaluator, row->job->ad);
    /* The full name takes a pass over the queue, and only the table, which is short, shows it. */
    Phrase id = job_name(row->job);
    Phrase name = rows->json == NULL ? inquiry_job_name(inquiry, row->job->data) : id;
    const RowField fields[] = {
        {"reason", .value = value_cstring(obstacle_name(obstacle))},
        {"subject", .value = value_cstring(obstacle->text == NULL ? obstacle->subject : NULL)},
        {"can_never_run", .value = value_boolean(never)},
        {"jobs", {"Jobs", ALIGN_RIGHT}, .value = value_integer(row->jobs)},
        {"submitters", {"Users", ALIGN_RIGHT}, .value = value_integer(row->submitters)},
        {NULL, {"Reason", ALIGN_LEFT}, .text = obstacle_name(obstacle), never ? STYLE_BAD : STYLE_PLAIN},
        {"first", {"First", ALIGN_RIGHT}, value_cstring(id.text), .text = name.text},
        {schedd != NULL ? "schedd" : NULL, .value = value_cstring(schedd)},
        {"detail", {"That job", ALIGN_PROSE}, .value = value_cstring(meaning)},
    };
    rows_add(rows, fields, G_N_ELEMENTS(fields));
}

static void print_summary(const QueueSummary *summary, Json *json)
{
    g_autofree char *sentence = summary_sentence(summary);
    if (json != NULL) {
        json_begin_object(json, NULL);
        json_string(json, "sentence", sentence);
        pool_model_print_json(summary->inquiry->negotiation->model, json);
        json_integer(json, "jobs", summary->total);
        json_integer(json, "matched", summary->matched);
        json_integer(json, "waiting", summary->waiting);
        json_integer(json, "running", summary->running);
        json_integer(json, "held", summary->held);
    } else {
        print_prose(STYLE_BOLD, "%s", sentence);
        output_text(summary->rows->len > 0 ? "\n" : "");
    }
    Rows rows = rows_begin(json, "reasons");
    for (guint i = 0; i < summary->rows->len && (json != NULL || i < MAX_ROWS); i++)
        add_row(&rows, summary->inquiry, summary->rows->pdata[i]);
    if (rows_end(&rows, NULL))
        print_rest(summary->rows->len, MAX_ROWS, "reason");
}

/* For the first job that finds no slot. */
static void print_claim_reuse(const QueueSummary *summary, Json *json)
{
    const Inquiry *inquiry = summary->inquiry;
    const Job *job = NULL;
    for (guint i = 0; job == NULL && i < summary->rows->len; i++) {
        const ReasonRow *row = summary->rows->pdata[i];
        job = row->wait->obstacle.reason == WAIT_NO_SLOT ? row->job : NULL;
    }
    if (job == NULL)
        return;
    g_autoptr(EmptyMachines) machines = empty_machines_new(
        inquiry->negotiation->pool, &inquiry->negotiation->policy->match, inquiry->snapshot->now);
    g_autoptr(Analysis) analysis =
        analysis_new(inquiry->evaluator, &(Scope){.ad = job->ad}, (const Ad *const *)machines->ads->pdata,
                     machines->ads->len, inquiry_analysis_mode(inquiry) | ANALYSIS_WAIVE_PASSING);
    const ClaimReuse reuse = claim_reuse_find(inquiry, job, machines, analysis->fitting);
    if (json != NULL) {
        claim_reuse_print_json(&reuse, json);
    } else if (reuse.claims > 0) {
        g_autoptr(GString) text = g_string_new(NULL);
        claim_reuse_describe(&reuse, text);
        print_heading("Job %s finds no slot. %s.", inquiry_job_name(inquiry, job->data).text, text->str);
    }
}

static bool has_copy(const CycleResult *result, const Ad *job)
{
    for (uint32_t i = 0; i < result->match_count; i++)
        if (result->matches[i].job->data == job)
            return true;
    return false;
}

/* The first of the jobs that waits is most often just the first. Its verdict then takes no cycle of its own.
 * NULL if there is no such verdict. */
static JobVerdict *run_cycle(Inquiry *inquiry, const GPtrArray *jobs)
{
    for (guint i = 0; jobs != NULL && i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (ad_integer(inquiry->evaluator, job, NAME("JobStatus"), 0) != JOB_IDLE || job_awaits_its_slot(job))
            continue;
        JobVerdict *verdict = verdict_new(inquiry, job);
        if (verdict->fate == FATE_WAITS || verdict->fate == FATE_MATCHED)
            return verdict;
        verdict_free(verdict);
        break;
    }
    inquiry_run(inquiry, NULL);
    return NULL;
}

void why_queue(Inquiry *inquiry, const GPtrArray *jobs, Json *json)
{
    g_autoptr(GHashTable) chosen = jobs != NULL ? g_hash_table_new(NULL, NULL) : NULL;
    for (guint i = 0; jobs != NULL && i < jobs->len; i++)
        g_hash_table_add(chosen, jobs->pdata[i]);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    QueueSummary summary = {.inquiry = inquiry,
                            .chosen = chosen,
                            .rows = rows,
                            .total = (jobs ? jobs : inquiry->snapshot->jobs)->len};
    g_autoptr(JobVerdict) verdict = run_cycle(inquiry, jobs);
    /* The verdict points into the cycle's own waits. */
    CycleResult copy = *inquiry->negotiation->result, *result = &copy;
    g_autofree Wait *waits = g_memdup2(copy.waits, copy.wait_count * sizeof(Wait));
    copy.waits = waits;
    drop_other_waits(&summary, result);
    result_explain_no_offer(result, inquiry->negotiation->pool, inquiry->negotiation->policy);
    count_jobs(&summary, inquiry, result);
    print_summary(&summary, json);
    if (jobs == NULL && inquiry->negotiation->model != NULL)
        print_claim_reuse(&summary, json);
    if (jobs != NULL && summary.first_waiting != NULL) {
        if (verdict == NULL || verdict->ad != summary.first_waiting) {
            bool only_waits = !has_copy(result, summary.first_waiting);
            verdict_free(verdict);
            verdict = (only_waits ? verdict_of_waiting : verdict_new)(inquiry, summary.first_waiting);
        }
        if (json != NULL) {
            verdict_print_json(verdict, json, "first_waiting");
        } else {
            output_text("\n");
            verdict_print(verdict);
        }
    } else if (json == NULL && rows->len > 0) {
        print_heading("For the evidence on one job: haggle why %s",
                      inquiry_job_name(inquiry, ((ReasonRow *)*rows->pdata)->job->data).text);
    }
    if (json != NULL)
        json_end_object(json);
}
