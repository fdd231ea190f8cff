#include "tools/web/what-if-result.h"

#include "tools/config/check/check.h"
#include "tools/negotiate/comparison.h"

#include <math.h>

enum {
    MOST_ACCOUNTS = 12, /* that gain, and that lose */
    MOST_JOBS = 100,
};

static Negotiation *negotiate(const Snapshot *snapshot, GError **error)
{
    Negotiation *negotiation = negotiation_of_snapshot(snapshot, snapshot->config, error);
    if (negotiation != NULL)
        negotiation_run(negotiation, snapshot->slots, snapshot->jobs, snapshot->now,
                        &(CycleOptions){.explain = EXPLAIN_NOTHING});
    return negotiation;
}

/* Of those that were changed: such as that one is undefined everywhere. */
static void warn_of_expressions(const Snapshot *snapshot, const WhatIfForm *form, GAsyncQueue *warnings)
{
    g_autoptr(GArray) findings = g_array_new(false, false, sizeof(KeptFinding));
    ConfigCheck check = {snapshot->config,   snapshot->slots, snapshot->jobs,
                         snapshot->accounts, snapshot->now,   .findings = findings};
    for (const Field *field = form->expressions; field < form->expressions + EXPRESSION_FIELDS; field++) {
        if (!field_is_changed(field))
            continue;
        check_scopes_of(&check, field->key);
        if (g_str_has_suffix(field->key, "_RANK"))
            check_rank(&check, field->key);
        else
            check_attributes_exist(&check, field->key);
    }
    for (guint i = 0; i < findings->len; i++) {
        const KeptFinding *finding = &g_array_index(findings, KeptFinding, i);
        if (finding->severity != SEVERITY_NOTE)
            g_async_queue_push(warnings, g_strdup_printf("%s. %s", finding->problem, finding->remedy ?: ""));
    }
}

static void write_warnings(Page *page)
{
    const Reading *reading = page->reading;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (char *line; (line = g_async_queue_try_pop(reading->new_warnings)) != NULL;)
        if (!g_ptr_array_find_with_equal_func(reading->warnings, line, g_str_equal, NULL))
            g_ptr_array_add(lines, line);
    page_warnings(page, "about this change", lines);
}

static void write_verdict(Page *page, const GPtrArray *jobs, const CycleResult *now, const CycleResult *tried)
{
    uint32_t before = now->match_count, after = tried->match_count;
    guint start = 0, wait = 0, move = 0;
    for (guint i = 0; i < jobs->len; i++) {
        const ComparedJob *job = jobs->pdata[i];
        if (compared_job_differs(job))
            ++*(job->slots[0]->len == 0 ? &start : job->slots[1]->len == 0 ? &wait : &move);
    }
    if (start + wait + move == 0) {
        page_printf(
            page,
            "<p class='verdict'>Nothing would change in the next cycle, which starts %s either way.</p>\n",
            page_counted(page, before, "job"));
        return;
    }
    page_printf(page, "<p class='verdict'>The next cycle would start %s, %s.</p>\n<dl class='figures'>\n",
                page_counted(page, after, "job"),
                before == after ? "as many as now"
                                : page_text(page, "against %s now", page_number(page, before)));
    page_figure(page, "Start", page_number(page, start), "that now wait");
    page_figure(page, "Wait", page_number(page, wait), "that now start");
    page_figure(page, "Move", page_number(page, move), "to another slot");
    uint32_t victims[] = {cycle_result_victim_count(now), cycle_result_victim_count(tried)};
    if (victims[0] + victims[1] > 0)
        page_figure(page, "Evicted", page_number(page, victims[1]),
                    page_text(page, "against %s now", page_number(page, victims[0])));
    page_printf(page, "</dl>\n");
}

static void write_account(Page *page, const ComparedUsage *account, bool is_user, double largest)
{
    double change = compared_usage_change(account), reach = 0.5 + change / largest / 2;
    page_printf(page, "<tr><th>");
    if (is_user)
        page_link(page, "user", account->name);
    else
        page_printf(page, "%s", account->name);
    page_printf(page, "</th><td class='n %s'>%s %s</td><td class='bars'><svg aria-hidden='true'>",
                change > 0 ? "good" : "bad", change > 0 ? "gains" : "loses", page_number(page, fabs(change)));
    page_bar(page, change > 0 ? "good" : "bad", fmin(0.5, reach), fmax(0.5, reach));
    page_bar(page, "due", 0.497, 0.503);
    page_printf(page, "</svg></td>");
    /* fmax() makes 0 of the NAN of a side that lacks the account. */
    page_number_cells(page, 3, (double[]){fmax(0, account->usage[0]), fmax(0, account->usage[1])}, SIDES);
    page_printf(page, "</tr>\n");
}

/* The accounts are in order of gain. */
static void write_accounts(Page *page, const GPtrArray *accounts, bool are_users)
{
    guint gain = 0, lose = 0;
    double largest = 0;
    for (guint i = 0; i < accounts->len; i++) {
        double change = compared_usage_change(accounts->pdata[i]);
        gain += change > 0;
        lose += change < 0;
        largest = fmax(largest, fabs(change));
    }
    if (gain + lose == 0) {
        if (are_users)
            page_empty(page, "No one gains or loses.");
        return;
    }
    page_begin_table(page, "accounts", are_users ? "User" : "Group, with its subgroups", "#Slot weight", "",
                     "#As it is", "#As tried", NULL);
    for (guint i = 0; i < accounts->len; i++)
        if (i < MIN(gain, MOST_ACCOUNTS) || i >= accounts->len - MIN(lose, MOST_ACCOUNTS))
            write_account(page, accounts->pdata[i], are_users, largest);
    page_end_table(page);
    print_rest(gain + lose, MIN(gain, MOST_ACCOUNTS) + MIN(lose, MOST_ACCOUNTS),
               are_users ? "user" : "group");
}

static void write_jobs(Page *page, const GPtrArray *jobs)
{
    guint count = 0;
    for (guint i = 0; i < jobs->len; i++) {
        const ComparedJob *job = jobs->pdata[i];
        if (!compared_job_differs(job) || ++count > MOST_JOBS)
            continue;
        if (count == 1) {
            page_printf(page, "<section id='moves'><h2>Jobs that fare differently</h2>\n");
            page_begin_table(page, "moves", "Job", "User", "As it is", "As tried", NULL);
        }
        /* The short name takes a pass over the queue. */
        g_autofree char *schedd = job_schedd(page->reading->inquiry->evaluator, job->job->ad);
        Phrase id = job_name(job->job);
        page_printf(page,
                    "<tr><th><a href='%s'>%s</a></th><td>%s</td>"
                    "<td data-label='As it is'>%.200s</td><td data-label='As tried'>%.200s</td></tr>\n",
                    page_address(page, "/why", "job",
                                 schedd != NULL ? page_text(page, "%s#%s", schedd, id.text) : id.text, NULL),
                    id.text, job->submitter, compared_job_slots_or(job, 0, "waits"),
                    compared_job_slots_or(job, 1, "waits"));
    }
    if (count == 0)
        return;
    page_end_table(page);
    print_rest(count, MOST_JOBS, "job");
    page_printf(page, "</section>\n");
}

static void write_lines(Page *page, const GPtrArray *lines)
{
    page_printf(page, "<section><div class='head'><h2>To make it so</h2><button type='button' id='copy' "
                      "hidden>Copy</button></div>"
                      "<pre id='lines'>");
    for (guint i = 0; i < lines->len; i++)
        page_printf(page, "%s\n", (const char *)lines->pdata[i]);
    page_printf(page,
                "</pre><p class='note'>Paste this at the end of the configuration file that is read last, "
                "such as the last in <code>config.d</code>, and run "
                "<code>%s</code>.</p></section>\n",
                snapshot_is_live() && !snapshot_is_htcondor() ? "haggle reconfig" : "condor_reconfig");
}

void what_if_result_write(Page *page, const WhatIfForm *form)
{
    const Inquiry *inquiry = page->reading->inquiry;
    const Snapshot *snapshot = inquiry->snapshot;
    /* Where no negotiator runs, the reading's cycle starts nothing. */
    const PoolModel *model = inquiry->negotiation->model;
    g_autoptr(GError) error = NULL;
    const Negotiation *before = model != NULL && model->negotiator == NEGOTIATOR_NONE
                                    ? negotiate(snapshot, &error)
                                    : inquiry->negotiation;
    const Negotiation *after =
        before != NULL &&
                config_apply_settings(snapshot->config, (const char *const *)form->lines->pdata, &error)
            ? negotiate(snapshot, &error)
            : NULL;
    if (after == NULL) {
        page->status = STATUS_BAD_REQUEST;
        page_printf(page, "<p class='verdict failed'>That cannot be tried: %s</p>\n", error->message);
        return;
    }
    g_auto(CycleComparison) comparison = compare_cycles(before->result, after->result, GROUP_WITH_SUBGROUPS);
    write_verdict(page, comparison.jobs.rows, before->result, after->result);
    warn_of_expressions(snapshot, form, page->reading->new_warnings);
    write_warnings(page);
    page_printf(page, "<section id='gains'><h2>Who gains and who loses</h2>\n");
    write_accounts(page, comparison.groups.rows, false);
    write_accounts(page, comparison.submitters.rows, true);
    page_printf(page, "</section>\n");
    write_lines(page, form->lines);
    write_jobs(page, comparison.jobs.rows);
    pool_model_print(after->model);
}
