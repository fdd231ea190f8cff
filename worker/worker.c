#include "classad/eval.h"
#include "collector/rpc/home.h"
#include "config/range.h"
#include "config/unfollowed.h"
#include "negotiator/ads/ad-checker.h"
#include "tools/command/command.h"
#include "tools/command/config-options.h"
#include "tools/command/connect.h"
#include "tools/command/log.h"
#include "worker/cgroup.h"
#include "worker/cleaner.h"
#include "worker/job-tag.h"
#include "worker/link.h"
#include "worker/machine.h"
#include "worker/starter.h"
#include "worker/system.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_TRIES = 100,
    LOCK_PAUSE_MICROSECONDS = 20000,
};

static char *machine_name;
static gboolean beside_server;

static const GOptionEntry options[] = {
    {"name", 0, 0, G_OPTION_ARG_STRING, &machine_name, "Offer the machine under this name", "NAME"},
    {"beside-server", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &beside_server, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

static void settings_clear(WorkerSettings *settings)
{
    ad_unref(settings->machine);
    g_free(settings->cgroup);
    g_free(settings->scratch_base);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkerSettings, settings_clear)

static bool choose_cgroup(const Config *config, char **cgroup, GError **error)
{
    if (!config_get_string(config, "WORKER_CGROUP", cgroup, error))
        return false;
    if (*cgroup == NULL || g_ascii_strcasecmp(*cgroup, "none") == 0)
        g_clear_pointer(cgroup, g_free);
    else if (g_ascii_strcasecmp(*cgroup, "auto") == 0) {
        g_free(*cgroup);
        *cgroup = cgroup_find_base();
    } else if (access(*cgroup, W_OK) != 0)
        return system_failure(error, "cannot use WORKER_CGROUP %s", *cgroup);
    g_message("limiting jobs' memory %s%s", *cgroup ? "with cgroups in " : "by measuring it", *cgroup ?: "");
    return true;
}

static bool choose_scratch_base(const Config *config, char **base, GError **error)
{
    g_autofree char *named = NULL;
    if (config_is_set(config, "EXECUTE") && !config_get_string(config, "EXECUTE", &named, error))
        return false;
    *base = g_canonicalize_filename(named != NULL ? named : "/var/tmp", NULL);
    return (g_mkdir_with_parents(*base, 0755) == 0 && access(*base, W_OK | X_OK) == 0) ||
           system_failure(error, "set EXECUTE to a place for jobs' scratch folders: cannot use %s", *base);
}

static void warn_of_passed_over(const Config *config)
{
    for (const char *const *warning = config_warnings(config); *warning != NULL; warning++)
        g_warning("%s", *warning);
    config_log_unfollowed(config);
}

static void warn_of_wrong_attributes(const Ad *machine, const char *source)
{
    g_autoptr(AdChecker) checker = ad_checker_new();
    ad_checker_add(checker, machine, AD_SLOT, source, 0);
    g_auto(GStrv) warnings = ad_checker_warnings(checker);
    for (char **warning = warnings; *warning != NULL; warning++)
        g_warning("%s", *warning);
}

static bool settings_load(WorkerSettings *settings, GError **error)
{
    ConfigSources sources = config_options_given();
    g_autoptr(Config) config = config_load(&sources, error);
    if (config == NULL)
        return false;
    warn_of_passed_over(config);
    settings->names_domain = config_is_set(config, "FILESYSTEM_DOMAIN");
    settings->beside_server = beside_server;
    settings->machine = machine_describe(config, machine_name, error);
    if (settings->machine != NULL)
        warn_of_wrong_attributes(settings->machine, sources.path ?: "--set");
    return settings->machine != NULL &&
           config_get_at_least(config, "UPDATE_INTERVAL", 0.01, &settings->update_interval, error) &&
           choose_scratch_base(config, &settings->scratch_base, error) &&
           choose_cgroup(config, &settings->cgroup, error);
}

/* In the pool's folder if that is the worker's user's, else among that user's own files. */
static char *choose_folder(void)
{
    g_autofree char *own = home_of_user();
    const char *home = home_named(live_home());
    struct stat status;
    if (home == NULL || (stat(home, &status) == 0 && status.st_uid != geteuid()))
        home = own;
    g_autofree char *name = g_uri_escape_string(machine_name, NULL, TRUE);
    return g_strdup_printf("%s/worker-%s", home, name);
}

/* The lock lasts as long as the process. A worker that was just killed gets a moment to go. */
static bool take_folder(const char *folder, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    if (g_mkdir_with_parents(parent, 0755) != 0 || g_mkdir_with_parents(folder, 0700) != 0)
        return system_failure(error, "cannot make %s", folder);
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return system_failure(error, "cannot open %s", folder);
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0)
            return true;
        g_usleep(LOCK_PAUSE_MICROSECONDS);
    }
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST, "another worker is running %s from %s", machine_name,
                folder);
    return false;
}

static gboolean on_stop(void *link)
{
    g_message("stopping");
    link_stop(link);
    return G_SOURCE_CONTINUE;
}

static gboolean on_reconfigure(void *link)
{
    g_auto(WorkerSettings) settings = {0};
    g_autoptr(GError) error = NULL;
    if (settings_load(&settings, &error))
        link_configure(link, &settings);
    else
        g_warning("keeping the old configuration: %s", error->message);
    return G_SOURCE_CONTINUE;
}

static bool work(GError **error)
{
    log_start();
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    /* Jobs inherit this, and must be able to enter the folders that the worker makes. */
    umask(022);
    /* Each job takes two descriptors. */
    system_raise_file_limit();
    g_auto(WorkerSettings) settings = {0};
    if (!settings_load(&settings, error))
        return false;
    /* Claims belong to the name, so it outlasts any change of configuration. */
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_free(machine_name);
    machine_name = g_strdup(ad_string(evaluator, settings.machine, NAME("Machine"), ""));

    g_autofree char *folder = choose_folder();
    g_autoptr(Link) link =
        take_folder(folder, error) ? link_new(live_home(), folder, &settings, error) : NULL;
    if (link == NULL)
        return false;
    if (job_tag_new() == 0)
        g_warning(
            "the hard limit on file locks is low, so a job's processes cannot be found if its starter dies");
    cleaner_start(folder);
    g_unix_signal_add(SIGTERM, on_stop, link);
    g_unix_signal_add(SIGINT, on_stop, link);
    g_unix_signal_add(SIGHUP, on_reconfigure, link);
    return link_run(link, error);
}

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
    return command_parse(&command_worker, tables, &argc, &argv, error) && work(error);
}

const Command command_worker = {
    .name = "worker",
    .arguments = "[OPTION...]",
    .summary = "Offer this machine to the live pool, and run its jobs",
    .example = "haggle worker --set MACHINE_RESOURCE_GPUs=2",
    .run = run,
};
