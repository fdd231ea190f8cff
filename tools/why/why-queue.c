/* haggle why, for many jobs: the queue by reason. */
#include "classad/job-status.h"
#include "tools/output/output.h"
#include "tools/output/rows.h"
#include "tools/why/queue-summary.h"
#include "tools/why/verdict.h"
#include "tools/why/why.h"

enum {
    MAX_ROWS = 30
};

static void add_row(Rows *rows, const Inquiry *inquiry, const ReasonRow *row)
{
    const Obstacle *obstacle = &row->wait->obstacle;
    bool never = obstacle_means_never(obstacle);
    g_autofree char *meaning = reason_row_meaning(row),
                    *schedd = job_schedd(inquiry->evaluator, row->job->ad);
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
    g_autofree char *sentence = queue_summary_sentence(summary);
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
    const EmptyMachines *machines = negotiation_empty_machines(inquiry->negotiation);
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
    g_autoptr(JobVerdict) verdict = inquiry->negotiation->result == NULL ? run_cycle(inquiry, jobs) : NULL;
    g_autoptr(QueueSummary) summary = queue_summary_new(inquiry, jobs);
    print_summary(summary, json);
    if (jobs == NULL && inquiry->negotiation->model != NULL)
        print_claim_reuse(summary, json);
    if (jobs != NULL && summary->first_waiting != NULL) {
        if (verdict == NULL || verdict->ad != summary->first_waiting) {
            verdict_free(verdict);
            verdict = verdict_new(inquiry, summary->first_waiting);
        }
        if (json != NULL) {
            verdict_print_json(verdict, json, "first_waiting");
        } else {
            output_text("\n");
            verdict_print(verdict);
        }
    } else if (json == NULL && summary->rows->len > 0) {
        print_heading("For the evidence on one job: haggle why %s",
                      inquiry_job_name(inquiry, ((ReasonRow *)*summary->rows->pdata)->job->data).text);
    }
    if (json != NULL)
        json_end_object(json);
}
