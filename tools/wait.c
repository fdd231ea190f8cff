#include "server/queue.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/output/output.h"
#include "tools/source/job-outcomes.h"
#include "tools/source/job-selection.h"

/* How long a server may take to come back. */
static const double RESTART_SECONDS = 300;

enum {
    MAX_HOLDS_SHOWN = 10
};

static double timeout = -1;
static gboolean through_holds, requires_success;

static const GOptionEntry options[] = {
    {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &timeout, "Give up after this long", "SECONDS"},
    {"timeout", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_DOUBLE, &timeout, NULL, "SECONDS"},
    {"through-holds", 0, 0, G_OPTION_ARG_NONE, &through_holds,
     "Go on waiting for jobs that failed and were held", NULL},
    {"require-success", 0, 0, G_OPTION_ARG_NONE, &requires_success,
     "Fail if a job was removed, killed or exited with an error", NULL},
    G_OPTION_ENTRY_NULL,
};

static double seconds_left(GTimer *timer)
{
    return MAX(timeout - g_timer_elapsed(timer, NULL), 1e-6);
}

/* What the server has told on the way. */
typedef struct {
    size_t holds;
    bool missed;
} Reports;

static bool tell(const Haggle__Reply *reply, Reports *reports, GError **error)
{
    for (size_t i = 0; i < reply->n_misses && !reports->missed; i++)
        output_warning("%s", reply->misses[i]->error);
    reports->missed |= reply->n_misses > 0;
    g_autoptr(GPtrArray) held = ad_array_new();
    if (!ad_list_unpack(reply->ads, held, error))
        return false;
    for (guint i = 0; i < held->len; i++, reports->holds++) {
        if (reports->holds < MAX_HOLDS_SHOWN)
            output_warning("job %s is held: %s", job_key(job_id(held->pdata[i])).text,
                           literal_text(held->pdata[i], NAME("HoldReason")));
        else if (reports->holds == MAX_HOLDS_SHOWN)
            output_warning("more jobs are held; `haggle q -hold` lists them");
    }
    return true;
}

/* Gives the last reply. */
static Haggle__Reply *wait_once(const Haggle__Wait *request, Reports *reports, GError **error)
{
    g_autoptr(Client) client = client_connect(live_home(), error);
    Haggle__Reply *reply = client != NULL ? client_call(client, &request->base, error) : NULL;
    while (reply != NULL && reply->more) {
        g_autoptr(Haggle__Reply) report = reply;
        reply = tell(report, reports, error) ? client_receive(client, error) : NULL;
    }
    return reply;
}

static Haggle__Reply *wait_across_restarts(Haggle__Selection *selection, Reports *reports, GError **error)
{
    g_autoptr(GTimer) timer = g_timer_new();
    Haggle__Wait request = HAGGLE__WAIT__INIT;
    request.selection = selection;
    request.reports = true;
    request.ends_on_failure = !through_holds;
    for (;;) {
        request.timeout = timeout >= 0 ? seconds_left(timer) : 0;
        g_autoptr(GError) failure = NULL;
        Haggle__Reply *reply = wait_once(&request, reports, &failure);
        if (reply != NULL)
            return reply;
        if (failure->domain == POOL_ERROR) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        g_autoptr(Haggle__Reply) back =
            live_ping(timeout >= 0 ? seconds_left(timer) : RESTART_SECONDS, error);
        if (back == NULL)
            return NULL;
    }
}

static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&command_wait,
                       (const GOptionEntry *[]){options, job_selection_options, live_options, NULL}, &argc,
                       &argv, error))
        return false;
    g_autoptr(JobSelection) named = job_selection_new(argv + 1, argc - 1, error);
    /* It judges jobs that have already ended too, and nobody means all that they ever ran. */
    if (requires_success && named != NULL && named->selection.n_ids == 0 &&
        *named->selection.constraint == '\0')
        return usage_error(error, "--require-success needs a job, a cluster or -constraint");
    g_autoptr(Haggle__Reply) ping = named != NULL ? live_ping(0, error) : NULL;
    if (ping == NULL)
        return false;
    Haggle__Selection selection = named->selection;
    if (argc == 1 && !ping->identity->administrator) {
        selection.owners = &ping->identity->user;
        selection.n_owners = 1;
    }
    Reports reports = {0};
    g_autoptr(Haggle__Reply) reply = wait_across_restarts(&selection, &reports, error);
    if (reply == NULL)
        return false;
    if (reply->count > 0)
        return REFUSE(error, CONFLICT, "the time expired with %" G_GUINT64_FORMAT " job%s still in the queue",
                      reply->count, reply->count == 1 ? "" : "s");
    if (reports.missed || (requires_success && !jobs_succeeded(&selection, error)))
        return false;
    output_text("All jobs done.\n");
    return true;
}

const Command command_wait = {
    .name = "wait",
    .arguments = "[OPTION...] [JOB | CLUSTER | OWNER]...",
    .summary = "Wait until jobs, by default all yours, have left the queue",
    .example = "haggle wait 12 -wait 600",
    .run = run,
};
