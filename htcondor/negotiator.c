#include "htcondor/negotiator.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

Setup *negotiator_setup(Negotiator *negotiator)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    return setup_ref(negotiator->setup);
}

void negotiator_reconfigure(Negotiator *negotiator)
{
    static GMutex one_at_a_time;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) turn = g_mutex_locker_new(&one_at_a_time);
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_load(&negotiator->sources, &error);
    Setup *setup = config != NULL ? setup_new(&config, negotiator->sources.local_name, &error) : NULL;
    if (setup == NULL) {
        g_warning("the configuration stays as it was: %s", error->message);
        return;
    }
    negotiator_open_log(negotiator, setup);
    setup_log_warnings(setup);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    g_clear_pointer(&negotiator->result, cycle_result_free);
    security_inherit_sessions(setup->security, negotiator->setup->security);
    setup_unref(negotiator->setup);
    negotiator->setup = setup;
    ledger_apply_policy(negotiator->ledger, setup->policy);
    g_cond_broadcast(&negotiator->changed);
    g_message("Reconfigured");
}

int64_t negotiator_follow_clock(Negotiator *negotiator)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    PoolClock clock = pool_clock_take();
    ClockStep step = clock_step_by(pool_clock_step(negotiator->clock, clock));
    if (step.seconds != 0) {
        negotiator->clock = clock;
        clock_step_ledger(step, &negotiator->ledger, negotiator->setup->policy);
        issued_claims_step(negotiator->issued, step);
        g_warning("the clock was set by %+" G_GINT64_FORMAT " s; the accounts' times move with it",
                  step.seconds);
    }
    return (int64_t)pool_clock_read(negotiator->clock);
}

void negotiator_ask_for_cycle(Negotiator *negotiator)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    negotiator->driver->schedule.changed = negotiator->cycle_asked_for = true;
    g_cond_broadcast(&negotiator->changed);
}

bool negotiator_wait(Negotiator *negotiator, double until)
{
    gint64 end = (gint64)(until * G_USEC_PER_SEC);
    return g_get_monotonic_time() < end && g_cond_wait_until(&negotiator->changed, &negotiator->lock, end);
}

int log_file_open(const char *path, double max_size)
{
    GStatBuf status;
    if (path == NULL)
        return -1;
    if (max_size > 0 && g_stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (double)status.st_size > max_size) {
        g_autofree char *old = g_strconcat(path, ".old", NULL);
        g_rename(path, old);
    }
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
}

void negotiator_open_log(const Negotiator *negotiator, const Setup *setup)
{
    int log = negotiator->log_to_terminal ? -1 : log_file_open(setup->log_file, setup->max_log_size);
    if (log >= 0) {
        dup2(log, STDERR_FILENO);
        close(log);
    }
}
