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

/* The rows of the queue's summary that have one label, such as those of each group at its cap. */
typedef struct {
    char *label;
    const ReasonRow *largest;
    uint32_t jobs, rows;
} LabelledJobs;

static void labelled_jobs_clear(void *labelled)
{
    g_free(((LabelledJobs *)labelled)->label);
}

static int compare_by_jobs(const void *left, const void *right)
{
    const LabelledJobs *a = left, *b = right;
    return (a->jobs < b->jobs) - (a->jobs > b->jobs);
}

static GArray *sum_by_label(const GPtrArray *rows)
{
    GArray *sums = g_array_new(false, false, sizeof(LabelledJobs));
    g_array_set_clear_func(sums, labelled_jobs_clear);
    for (guint i = 0; i < rows->len; i++) {
        const ReasonRow *row = rows->pdata[i];
        g_autofree char *label = obstacle_label(&row->wait->obstacle);
        guint place = 0;
        while (place < sums->len && !g_str_equal(g_array_index(sums, LabelledJobs, place).label, label))
            place++;
        if (place == sums->len)
            g_array_append_vals(sums, &(LabelledJobs){g_steal_pointer(&label), .largest = row}, 1);
        g_array_index(sums, LabelledJobs, place).jobs += row->jobs;
        g_array_index(sums, LabelledJobs, place).rows++;
    }
    g_array_sort(sums, compare_by_jobs);
    return sums;
}

void reason_list_of_waiting_jobs(Page *page)
{
    const QueueSummary *queue = page->reading->queue;
    if (queue->rows->len == 0) {
        page_empty(page, queue->total == 0 ? "The queue is empty." : "No job is left waiting.");
        return;
    }
    g_autoptr(GArray) sums = sum_by_label(queue->rows);
    page_printf(page, "<ul class='reasons'>\n");
    for (guint i = 0; i < sums->len; i++) {
        const LabelledJobs *sum = &g_array_index(sums, LabelledJobs, i);
        const ReasonRow *row = sum->largest;
        begin_reason(page, sum->label, sum->jobs, queue->waiting,
                     sum->rows == 1 && obstacle_means_never(&row->wait->obstacle));
        if (sum->rows == 1)
            page_printf(page, "From %s. Job ", page_counted(page, row->submitters, "user"));
        else
            page_printf(page, "Of %s, the largest has %s. Job ", page_counted(page, sum->rows, "case"),
                        page_counted(page, row->jobs, "job"));
        page_link(page, "job", inquiry_job_name(queue->inquiry, row->job->data).text);
        g_autofree char *meaning = reason_row_meaning(row);
        report_markup_append(page, page_text(page, " %s.", meaning));
        page_printf(page, "</p></li>\n");
    }
    page_printf(page, "</ul>\n");
}
