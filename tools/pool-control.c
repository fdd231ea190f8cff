/* The commands that are one small request to the live pool. */
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/output/output.h"

static double patience;
static gboolean cancel, evict, graceful;

static const GOptionEntry ping_options[] = {
    {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &patience, "Keep trying for this long", "SECONDS"},
    G_OPTION_ENTRY_NULL,
};
static const GOptionEntry drain_options[] = {
    {"cancel", 0, 0, G_OPTION_ARG_NONE, &cancel, "Let jobs start there again", NULL},
    {"evict", 0, 0, G_OPTION_ARG_NONE, &evict, "Also stop the running jobs, as preemption does", NULL},
    {"quick", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &evict, NULL, NULL},
    {"fast", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &evict, NULL, NULL},
    {"graceful", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &graceful, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

static bool parse(const Command *command, const GOptionEntry *own, int *argc, char ***argv, GError **error)
{
    return command_parse(command, (const GOptionEntry *[]){live_options, own, NULL}, argc, argv, error);
}

static bool run_ping(int argc, char **argv, GError **error)
{
    g_autoptr(Haggle__Reply) reply =
        parse(&command_ping, ping_options, &argc, &argv, error) ? live_ping(patience, error) : NULL;
    if (reply == NULL)
        return false;
    const Haggle__Identity *identity = reply->identity;
    output_safe_printf("Haggle %s knows you as %s@%s%s\n", identity->server_version, identity->user,
                       identity->domain, identity->administrator ? ", an administrator" : "");
    return true;
}

static bool run_cycle(int argc, char **argv, GError **error)
{
    Haggle__Cycle request = HAGGLE__CYCLE__INIT;
    g_autoptr(Haggle__Reply) reply =
        parse(&command_cycle, NULL, &argc, &argv, error) ? live_call(&request.base, error) : NULL;
    if (reply != NULL)
        output_printf("The cycle made %" G_GUINT64_FORMAT " match%s\n", reply->count,
                      reply->count == 1 ? "" : "es");
    return reply != NULL;
}

static bool run_reconfig(int argc, char **argv, GError **error)
{
    Haggle__Reconfigure request = HAGGLE__RECONFIGURE__INIT;
    g_autoptr(Haggle__Reply) reply =
        parse(&command_reconfig, NULL, &argc, &argv, error) ? live_call(&request.base, error) : NULL;
    if (reply != NULL)
        output_text("The pool has read its configuration again\n");
    return reply != NULL;
}

static bool run_drain(int argc, char **argv, GError **error)
{
    if (!parse(&command_drain, drain_options, &argc, &argv, error))
        return false;
    if (argc < 2)
        return usage_error(error, "name a machine or a slot");
    if (cancel && evict)
        return usage_error(error, "--cancel does not go with --evict");
    for (char **name = argv + 1; *name != NULL; name++) {
        Haggle__Drain request = HAGGLE__DRAIN__INIT;
        request.name = *name;
        request.cancel = cancel;
        request.evict = evict;
        g_autoptr(Haggle__Reply) reply = live_call(&request.base, error);
        if (reply == NULL)
            return false;
        output_safe_printf(cancel ? "Jobs may start on %s again\n" : "Draining %s\n", *name);
    }
    return true;
}

const Command command_ping = {"ping", "[OPTION...]",
                              "See whether the live pool answers, and who it takes you for",
                              "haggle ping --wait 10", run_ping};
const Command command_cycle = {"cycle", "[OPTION...]", "Run a cycle in the live pool now", "haggle cycle",
                               run_cycle};
const Command command_reconfig = {"reconfig", "[OPTION...]",
                                  "Make the live pool read its configuration again", "haggle reconfig",
                                  run_reconfig};
const Command command_drain = {"drain", "[OPTION...] (MACHINE | SLOT)...",
                               "Let no new job start on a machine",
                               "haggle drain node7\nhaggle drain -cancel node7", run_drain};
