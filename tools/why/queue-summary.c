#include "tools/why/queue-summary.h"

#include "classad/job-status.h"
#include "tools/why/verdict.h"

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

QueueSummary *queue_summary_new(const Inquiry *inquiry, const GPtrArray *jobs)
{
    /* A verdict may point into the cycle's own waits. */
    CycleResult result = *inquiry->negotiation->result;
    QueueSummary *summary = g_new(QueueSummary, 1);
    *summary = (QueueSummary){.inquiry = inquiry,
                              .chosen = jobs != NULL ? g_hash_table_new(NULL, NULL) : NULL,
                              .rows = g_ptr_array_new_with_free_func(g_free),
                              .total = (jobs ? jobs : inquiry->snapshot->jobs)->len,
                              .waits = g_memdup2(result.waits, result.wait_count * sizeof(Wait))};
    for (guint i = 0; jobs != NULL && i < jobs->len; i++)
        g_hash_table_add(summary->chosen, jobs->pdata[i]);
    result.waits = summary->waits;
    drop_other_waits(summary, &result);
    negotiation_explain_no_offer(inquiry->negotiation, &result);
    count_jobs(summary, inquiry, &result);
    return summary;
}

void queue_summary_free(QueueSummary *summary)
{
    g_clear_pointer(&summary->chosen, g_hash_table_unref);
    g_ptr_array_unref(summary->rows);
    g_free(summary->waits);
    g_free(summary);
}

char *reason_row_meaning(const ReasonRow *row)
{
    const Obstacle *obstacle = &row->wait->obstacle;
    GString *text = g_string_new(NULL);
    obstacle_tell(obstacle, text);
    return g_string_free(text, FALSE);
}

char *queue_summary_sentence(const QueueSummary *summary)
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
