#include "worker/worker.h"

#include "classad/eval.h"
#include "collector/rpc/home.h"
#include "config/range.h"
#include "config/unfollowed.h"
#include "negotiator/ads/ad-checker.h"
#include "worker/cgroup.h"
#include "worker/cleaner.h"
#include "worker/job-tag.h"
#include "worker/link.h"
#include "worker/machine.h"
#include "worker/system.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_TRIES = 100,
    LOCK_PAUSE_MICROSECONDS = 20000,
};

static WorkerOptions given;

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
    g_autoptr(Config) config = config_load(&given.sources, error);
    if (config == NULL)
        return false;
    warn_of_passed_over(config);
    settings->names_domain = config_is_set(config, "FILESYSTEM_DOMAIN");
    settings->beside_server = given.beside_server;
    settings->machine = machine_describe(config, given.name, error);
    if (settings->machine != NULL)
        warn_of_wrong_attributes(settings->machine, given.sources.path ?: "--set");
    return settings->machine != NULL &&
           config_get_at_least(config, "UPDATE_INTERVAL", 0.01, &settings->update_interval, error) &&
           choose_scratch_base(config, &settings->scratch_base, error) &&
           choose_cgroup(config, &settings->cgroup, error);
}

/* In the pool's folder if that is the worker's user's, else among that user's own files. */
static char *choose_folder(void)
{
    g_autofree char *own = home_of_user();
    const char *home = home_named(given.home);
    struct stat status;
    if (home == NULL || (stat(home, &status) == 0 && status.st_uid != geteuid()))
        home = own;
    g_autofree char *name = g_uri_escape_string(given.name, NULL, TRUE);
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
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST, "another worker is running %s from %s", given.name,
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

bool worker_run(const WorkerOptions *options, GError **error)
{
    given = *options;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    /* Jobs inherit this, and must be able to enter the folders that the worker makes. */
    umask(022);
    /* Each starter takes two descriptors. */
    system_raise_file_limit();
    g_auto(WorkerSettings) settings = {0};
    if (!settings_load(&settings, error))
        return false;
    /* Claims belong to the name, so it outlasts any change of configuration. */
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autofree char *name = g_strdup(ad_string(evaluator, settings.machine, NAME("Machine"), ""));
    given.name = name;

    g_autofree char *folder = choose_folder();
    g_autoptr(Link) link = take_folder(folder, error) ? link_new(given.home, folder, &settings, error) : NULL;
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
