#include "collector/backup.h"

#include "collector/rpc/home.h"
#include "collector/state-files.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"

#include <signal.h>

/* As for other commands, the user's own pool comes before the system's. */
static char *find_home(void)
{
    const char *named = home_named(live_home());
    if (named != NULL)
        return g_strdup(named);
    g_autofree char *own = home_of_user();
    g_autofree char *state = g_build_filename(own, DATABASE_FILE, NULL);
    return g_strdup(g_file_test(state, G_FILE_TEST_EXISTS) ? own : SYSTEM_HOME);
}

static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&command_backup, (const GOptionEntry *[]){live_options, NULL}, &argc, &argv, error))
        return false;
    if (argc != 2 || *argv[1] == '\0' || g_str_equal(argv[1], "-"))
        return usage_error(error, "name one file for the copy");
    if (live_home() == NULL && *(g_getenv("HAGGLE_SERVER") ?: "") != '\0')
        return usage_error(error, "a backup reads the state's files, so it cannot use HAGGLE_SERVER; give "
                                  "--home on the server's machine");
    /* A write that fails is an error to report and clean up after. */
    (void)signal(SIGXFSZ, SIG_IGN);
    g_autofree char *home = find_home();
    return backup_write(home, argv[1], error);
}

const Command command_backup = {
    .name = "backup",
    .arguments = "[OPTION...] FILE",
    .summary = "Copy the state of a running or stopped pool to a private file",
    .example = "haggle backup /backup/haggle.db",
    .run = run,
};
