/* The answers of haggle why, each at an address of its own. */
#include "classad/job-status.h"
#include "negotiator/pool/slot-names.h"
#include "tools/userprio/userprio.h"
#include "tools/web/account-charts.h"
#include "tools/web/machine-map.h"
#include "tools/web/reason-list.h"
#include "tools/web/routes.h"
#include "tools/web/search.h"
#include "tools/why/verdict.h"
#include "tools/why/why.h"

#include <string.h>

static void write_overview(Page *page)
{
    page_heading(page, NULL, "Why");
    g_autofree char *sentence = queue_summary_sentence(page->reading->queue);
    page_printf(page, "<p class='verdict'>%s</p>\n<section><h2>Ask about a job, a user or a machine</h2>\n",
                sentence);
    page_begin_form(page, "/why", "ask");
    page_printf(page, "<input type='search' id='ask' name='q' required aria-label='Job, user or machine' "
                      "placeholder='Such as 12.0, ana or node7' autocapitalize='off' spellcheck='false'>"
                      "<button class='primary'>Ask why</button></form>\n"
                      "</section><section id='waiting'><h2>Why jobs wait</h2>\n");
    reason_list_of_waiting_jobs(page);
    page_printf(page, "</section>\n");
}

static void explain_many(Inquiry *inquiry, const GPtrArray *jobs)
{
    why_queue(inquiry, jobs, NULL);
    for (guint i = 0; i < jobs->len; i++) {
        if (ad_integer(inquiry->evaluator, jobs->pdata[i], NAME("JobStatus"), 0) == JOB_HELD) {
            g_autoptr(JobVerdict) first_held = verdict_new(inquiry, jobs->pdata[i]);
            verdict_print(first_held);
            return;
        }
    }
}

static void write_jobs(Page *page, const char *name)
{
    Inquiry *inquiry = page->reading->inquiry;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) jobs = inquiry_find_jobs(inquiry, (char **)&name, 1, &error);
    if (jobs == NULL) {
        page_fail(page, STATUS_NOT_FOUND, "Not found", error->message);
        return;
    }
    bool is_one = jobs->len == 1;
    page_heading(page, is_one ? "Job" : "Jobs of",
                 is_one ? inquiry_job_name(inquiry, jobs->pdata[0]).text : name);
    page_printf(page, "<article>\n");
    if (is_one) {
        g_autoptr(JobVerdict) verdict = verdict_new(inquiry, jobs->pdata[0]);
        verdict_print(verdict);
    } else {
        explain_many(inquiry, jobs);
    }
    page_printf(page, "</article>\n");
}

static GPtrArray *jobs_charged_to(const Inquiry *inquiry, const char *name)
{
    const Negotiation *negotiation = inquiry->negotiation;
    GPtrArray *jobs = g_ptr_array_new();
    for (guint i = 0; i < negotiation->jobs->len; i++) {
        const Job *job = negotiation->jobs->pdata[i];
        g_autofree char *worked_out =
            job->submitter == NULL ? pool_job_submitter_name(negotiation->pool, inquiry->evaluator, job->ad)
                                   : NULL;
        if (g_str_equal(job->submitter != NULL ? job->submitter->name : worked_out, name))
            g_ptr_array_add(jobs, job->data);
    }
    return jobs;
}

static void write_standing(Page *page, const char *name, const Account *account)
{
    const CycleResult *result = reading_result(page->reading);
    const SubmitterRecord *record = result->submitters, *end = record + result->submitter_count;
    while (record < end && !g_str_equal(record->name, name))
        record++;
    page_printf(page, "<dl class='figures'>\n");
    if (record < end) {
        page_figure(page, "In use", page_number(page, record->usage_before),
                    page_text(page, "%s after the cycle", page_number(page, record->usage)));
        page_figure(page, "Entitled", page_number(page, record->entitled),
                    page_text(page, "of the pool's %s", page_number(page, result->pool_size)));
        page_figure(page, "Priority", page_number(page, record->priority),
                    page_text(page, "number %u of %u in line", record->place, result->submitter_count));
    } else if (account != NULL) {
        page_figure(page, "Priority", page_number(page, account->priority), "lower is better");
    }
    page_printf(page, "</dl>\n");
}

static void write_user(Page *page, const char *name)
{
    Inquiry *inquiry = page->reading->inquiry;
    const Account *account = ledger_find(inquiry->negotiation->ledger, name);
    g_autoptr(GPtrArray) jobs = jobs_charged_to(inquiry, name);
    if (account == NULL && jobs->len == 0 && pool_find_submitter(inquiry->negotiation->pool, name) == NULL) {
        g_autofree char *hint = userprio_hint(inquiry, name);
        page_fail(page, STATUS_NOT_FOUND, "Not found", page_text(page, "There is no user %s%s", name, hint));
        return;
    }
    page_heading(page, "User", name);
    page_printf(page, "<article>\n");
    if (jobs->len > 0)
        explain_many(inquiry, jobs);
    else
        print_prose(STYLE_BOLD, "%s has no job in the queue.", name);
    page_printf(page, "</article>\n");
    write_standing(page, name, account);
    account_charts_write(page, name);
}

static void write_machine(Page *page, const char *name)
{
    page_heading(page, strchr(name, '@') != NULL ? "Slot" : "Machine", name);
    page_printf(page, "<article>\n");
    g_autoptr(GError) error = NULL;
    if (!why_slot(page->reading->inquiry, (char *)name, false, &error)) {
        page_fail(page, STATUS_NOT_FOUND, "Not found", error->message);
        return;
    }
    page_printf(page, "</article>\n");
    const GPtrArray *machines = page->reading->cores->machines;
    const char *host = slot_name_host(name);
    for (guint i = 0; i < machines->len; i++) {
        const Machine *machine = machines->pdata[i];
        if (g_ascii_strncasecmp(machine->name, host, strlen(host)) != 0 ||
            (machine->name[strlen(host)] ?: '.') != '.')
            continue;
        page_printf(page, "<section>");
        machine_map_write_one(page, machine);
        page_printf(page, "</section>\n");
    }
}

void why_page(Page *page)
{
    static const struct {
        const char *key;
        void (*write)(Page *page, const char *name);
    } questions[] = {
        {"job", write_jobs}, {"user", write_user}, {"machine", write_machine}, {"q", search_write}};
    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++) {
        const char *name = page_parameter(page, questions[i].key);
        if (name != NULL && name[strspn(name, " \t\r\n")] != '\0') {
            questions[i].write(page, name);
            page_warnings(page, "on reading the pool", page->reading->warnings);
            pool_model_print(page->reading->inquiry->negotiation->model);
            return;
        }
    }
    write_overview(page);
}
