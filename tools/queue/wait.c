#include "tools/command.h"
#include "tools/connect.h"
#include "tools/output/output.h"
#include "tools/queue/choice.h"

/* How long a server may take to come back. */
static const double RESTART_SECONDS = 300;

static double timeout = -1;

static const GOptionEntry options[] = {
    {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &timeout, "Give up after this long", "SECONDS"},
    {"timeout", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_DOUBLE, &timeout, NULL, "SECONDS"},
    G_OPTION_ENTRY_NULL,
};

static double seconds_left(GTimer *timer)
{
    return MAX(timeout - g_timer_elapsed(timer, NULL), 1e-6);
}

static Haggle__Reply *wait_across_restarts(Haggle__Selection *selection, GError **error)
{
    g_autoptr(GTimer) timer = g_timer_new();
    Haggle__Wait request = HAGGLE__WAIT__INIT;
    request.selection = selection;
    for (;;) {
        request.timeout = timeout >= 0 ? seconds_left(timer) : 0;
        g_autoptr(GError) failure = NULL;
        Haggle__Reply *reply = live_call(&request.base, &failure);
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
    if (!command_parse(&command_wait, (const GOptionEntry *[]){options, choice_options, live_options, NULL},
                       &argc, &argv, error))
        return false;
    g_autoptr(Choice) choice = choice_new(argv + 1, argc - 1, error);
    g_autoptr(Haggle__Reply) ping = choice != NULL ? live_ping(0, error) : NULL;
    if (ping == NULL)
        return false;
    Haggle__Selection selection = choice->selection;
    if (argc == 1 && !ping->identity->administrator) {
        selection.owners = &ping->identity->user;
        selection.n_owners = 1;
    }
    g_autoptr(Haggle__Reply) reply = wait_across_restarts(&selection, error);
    if (reply == NULL) {
        choice_suggest(choice, *error);
        return false;
    }
    if (reply->count > 0)
        return REFUSE(error, CONFLICT, "the time expired with %" G_GUINT64_FORMAT " job%s still in the queue",
                      reply->count, reply->count == 1 ? "" : "s");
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
