#include "tools/web/reason-list.h"

#include "tools/web/report-markup.h"

/* Leaves the example's paragraph open. */
static void begin_reason(Page *page, const char *label, double count, double total, bool is_bad)
{
    page_printf(page, "<li><span>%s</span> <b>%s</b><svg aria-hidden='true'>", label,
                page_number(page, count));
    page_bar(page, is_bad ? "bad" : "use", 0, count / total);
    page_printf(page, "</svg><p>");
}

void reason_list_of_idle_cores(Page *page)
{
    const CoreUse *cores = page->reading->cores;
    if (cores->reasons->len == 0) {
        page_empty(page, cores->used > 0 ? "Every core is in use." : "There are no cores.");
        return;
    }
    page_printf(page, "<ul class='reasons'>\n");
    for (guint i = 0; i < cores->reasons->len; i++) {
        const IdleReason *reason = cores->reasons->pdata[i];
        begin_reason(page, reason->label, reason->cores, cores->idle, false);
        page_printf(page, "%s on ", page_number(page, reason->example_cores));
        page_link(page, "machine", reason->example->name);
        page_printf(page, "</p></li>\n");
    }
    page_printf(page, "</ul>\n");
}

void reason_list_of_waiting_jobs(Page *page, size_t most)
{
    const QueueSummary *queue = page->reading->queue;
    if (queue->rows->len == 0) {
        page_empty(page, queue->total == 0 ? "The queue is empty." : "No job is left waiting.");
        return;
    }
    page_printf(page, "<ul class='reasons'>\n");
    for (guint i = 0; i < MIN(queue->rows->len, most); i++) {
        const ReasonRow *row = queue->rows->pdata[i];
        const Obstacle *obstacle = &row->wait->obstacle;
        g_autofree char *label = obstacle_label(obstacle), *meaning = reason_row_meaning(row);
        begin_reason(page, label, row->jobs, queue->waiting, obstacle_means_never(obstacle));
        page_printf(page, "From %s. Job ", page_counted(page, row->submitters, "user"));
        page_link(page, "job", inquiry_job_name(queue->inquiry, row->job->data).text);
        report_markup_append(page, page_text(page, " %s.", meaning));
        page_printf(page, "</p></li>\n");
    }
    page_printf(page, "</ul>\n");
    print_rest(queue->rows->len, most, "reason");
}
