/* The pool at a glance: its machines, and why cores stand idle and jobs wait. */
#include "tools/web/machine-map.h"
#include "tools/web/reason-list.h"
#include "tools/web/routes.h"

#include <math.h>

static void write_figures(Page *page)
{
    const CoreUse *cores = page->reading->cores;
    const QueueSummary *queue = page->reading->queue;
    double total = cores->used + cores->idle;
    uint32_t victims = cycle_result_victim_count(reading_result(page->reading));
    guint with_idle_cores = 0;
    for (guint i = 0; i < cores->machines->len; i++)
        with_idle_cores += ((const Machine *)cores->machines->pdata[i])->has_idle_cores;
    page_printf(page, "<dl class='figures'>\n");
    page_figure(
        page, "In use", total > 0 ? page_text(page, "%g%%", floor(100 * cores->used / total)) : "–",
        page_text(page, "%s of %s", page_number(page, cores->used), page_counted(page, total, "core")));
    page_figure(page, "Idle cores", page_number(page, cores->idle),
                page_text(page, "on %s of %s", page_number(page, with_idle_cores),
                          page_counted(page, cores->machines->len, "machine")));
    page_figure(page, "Jobs starting", page_number(page, queue->matched),
                victims > 0 ? page_text(page, "in the next cycle, evicting %s", page_number(page, victims))
                            : "in the next cycle");
    page_figure(page, "Jobs waiting", page_number(page, queue->waiting),
                page_text(page, "%s running, %s on hold", page_number(page, queue->running),
                          page_number(page, queue->held)));
    page_printf(page, "</dl>\n");
}

void pool_page(Page *page)
{
    page_heading(page, NULL, "Pool");
    page_warnings(page, "on reading the pool", page->reading->warnings);
    write_figures(page);
    page_printf(page, "<div class='columns'><section>\n");
    machine_map_write(page);
    page_printf(page, "</section><div><section id='idle'><h2>Why cores are idle</h2>\n");
    reason_list_of_idle_cores(page);
    page_printf(page, "</section><section id='waiting'><h2>Why jobs wait</h2>\n");
    reason_list_of_waiting_jobs(page);
    page_printf(page, "</section></div></div>\n");
    pool_model_print(page->reading->inquiry->negotiation->model);
}
