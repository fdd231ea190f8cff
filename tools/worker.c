/* haggle worker */
#include "worker/worker.h"
#include "tools/command/command.h"
#include "tools/command/config-options.h"
#include "tools/command/connect.h"
#include "tools/command/log.h"
#include "worker/cleaner.h"
#include "worker/starter.h"

static char *machine_name;
static gboolean beside_server;

static const GOptionEntry options[] = {
    {"name", 0, 0, G_OPTION_ARG_STRING, &machine_name, "Offer the machine under this name", "NAME"},
    {"beside-server", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &beside_server, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

static bool run(int argc, char **argv, GError **error)
{
    /* How the worker calls itself. */
    if (argc >= 3 && strcmp(argv[1], "--starter") == 0)
        return starter_run(argv[2], argv[3], error);
    if (argc == 3 && strcmp(argv[1], "--cleaner") == 0) {
        cleaner_run(argv[2]);
        return true;
    }
    const GOptionEntry *tables[] = {config_options, options, live_options, NULL};
    if (!command_parse(&command_worker, tables, &argc, &argv, error))
        return false;
    log_start();
    return worker_run(&(WorkerOptions){config_options_given(), live_home(), machine_name, beside_server},
                      error);
}

const Command command_worker = {
    .name = "worker",
    .arguments = "[OPTION...]",
    .summary = "Offer this machine to the live pool, and run its jobs",
    .example = "haggle worker --set MACHINE_RESOURCE_GPUs=2",
    .run = run,
};
