#include "tools/listing/cells.h"

#include "classad/job-status.h"
#include "classad/times.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static gboolean wide;
static int columns;

const GOptionEntry listing_options[] = {
    {"wide", 0, 0, G_OPTION_ARG_NONE, &wide, "Do not cut the table to the terminal; -wide:N cuts it to N",
     NULL},
    {"wide:", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &columns, NULL, NULL},
    /* It would otherwise be taken for a start of -watch too. */
    {"w", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &wide, NULL, NULL},
    {"w:", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &columns, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

void listing_print_table(const Table *table)
{
    if (wide)
        table_print_within(table, MAX(columns, 0));
    else
        table_print(table);
}

const char *elapsed_text(int64_t seconds)
{
    static char text[40];
    seconds = MAX(seconds, 0);
    snprintf(text, sizeof text, "%" PRId64 "+%02d:%02d:%02d", seconds / SECONDS_PER_DAY,
             (int)(seconds % SECONDS_PER_DAY / SECONDS_PER_HOUR),
             (int)(seconds % SECONDS_PER_HOUR / SECONDS_PER_MINUTE), (int)(seconds % SECONDS_PER_MINUTE));
    return text;
}

void table_add_elapsed(Table *table, int64_t seconds)
{
    table_add(table, elapsed_text(seconds));
}

const char *date_text(int64_t time)
{
    /* The jobs of a cluster share their dates. */
    static int64_t last_time;
    static char text[48];
    struct tm fields;
    if (time != last_time) {
        last_time = time;
        *text = '\0';
        if (time > 0 && localtime_r(&(time_t){time}, &fields) != NULL)
            snprintf(text, sizeof text, "%2d/%-2d %02d:%02d", fields.tm_mon + 1, fields.tm_mday,
                     fields.tm_hour, fields.tm_min);
    }
    return text;
}

void table_add_date(Table *table, int64_t time)
{
    table_add(table, date_text(time));
}

void table_add_decimal(Table *table, double number, int decimals, const char *absent)
{
    char text[40];
    if (!isnan(number))
        snprintf(text, sizeof text, fabs(number) < 1e18 ? "%.*f" : "%.*e", decimals, number);
    table_add(table, isnan(number) ? absent : text);
}

int job_id_width(Evaluator *evaluator, const GPtrArray *jobs)
{
    int64_t largest = 9999;
    for (guint i = 0; i < jobs->len; i++) {
        int64_t cluster = ad_integer(evaluator, jobs->pdata[i], NAME("ClusterId"), 0);
        largest = MAX(largest, cluster);
    }
    return snprintf(NULL, 0, "%" PRId64, largest);
}

void table_add_job_id(Table *table, Evaluator *evaluator, const Ad *job, int width)
{
    char text[48];
    snprintf(text, sizeof text, "%*" PRId64 ".%-3" PRId64, width,
             ad_integer(evaluator, job, NAME("ClusterId"), 0), ad_integer(evaluator, job, NAME("ProcId"), 0));
    table_add(table, text);
}

const char *job_status_letter(Evaluator *evaluator, const Ad *job)
{
    static const char *const letters[] = {
        [JOB_IDLE] = "I",      [JOB_RUNNING] = "R", [JOB_REMOVED] = "X",
        [JOB_COMPLETED] = "C", [JOB_HELD] = "H",    [JOB_TRANSFERRING_OUTPUT] = " >",
        [JOB_SUSPENDED] = "S",
    };
    int64_t status = ad_integer(evaluator, job, NAME("JobStatus"), 0);
    if (ad_boolean(evaluator, job, NAME("TransferringOutput"), false))
        status = JOB_TRANSFERRING_OUTPUT;
    else if (ad_boolean(evaluator, job, NAME("TransferringInput"), false))
        return "<";
    return status >= JOB_IDLE && status <= JOB_SUSPENDED ? letters[status] : "?";
}

void table_add_job_command(Table *table, Evaluator *evaluator, const Ad *job)
{
    const char *description = ad_string(evaluator, job, NAME("JobDescription"), "");
    if (*description != '\0') {
        table_addf(table, "(%s)", description);
        return;
    }
    const char *path = ad_string(evaluator, job, NAME("Cmd"), ""), *slash = strrchr(path, '/');
    const char *arguments = ad_string(evaluator, job, NAME("Arguments"), "");
    if (*arguments == '\0')
        arguments = ad_string(evaluator, job, NAME("Args"), "");
    g_autofree char *line = g_strconcat(slash != NULL ? slash + 1 : path, " ", arguments, NULL);
    table_add(table, line);
}
