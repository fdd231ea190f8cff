#include "negotiator/driver/schedule.h"

#include "config/range.h"

/* Before the victims of a preemption look for a slot. At once, two submitters could trade one for ever. */
static const double VICTIM_SECONDS = 1;

bool schedule_configure(Schedule *schedule, const Config *config, GError **error)
{
    return config_get_at_least(config, "NEGOTIATOR_CYCLE_DELAY", 0, &schedule->delay, error) &&
           config_get_at_least(config, "NEGOTIATOR_INTERVAL", 0.1, &schedule->interval, error);
}

/* A site that has set only its interval has not asked for cycles every second. */
double schedule_delay_in_htcondor_pool(const Config *config, double delay, double interval)
{
    return config_is_set(config, "NEGOTIATOR_INTERVAL") && !config_is_set(config, "NEGOTIATOR_CYCLE_DELAY")
               ? MIN(interval, HTCONDOR_CYCLE_DELAY)
               : delay;
}

double schedule_due(const Schedule *schedule)
{
    double due = schedule->changed ? schedule->last : schedule->last + schedule->interval;
    if (schedule->wake > 0)
        due = MIN(due, schedule->wake);
    return MAX(due, schedule->last + schedule->delay);
}

void schedule_begin_cycle(Schedule *schedule)
{
    schedule->changed = false;
    schedule->wake = 0;
}

void schedule_wake(Schedule *schedule, double time)
{
    schedule->wake = schedule->wake > 0 ? MIN(schedule->wake, time) : time;
}

void schedule_follow_up(Schedule *schedule, const CycleResult *result, bool preempted, double now,
                        double pool_time)
{
    if (preempted)
        schedule_wake(schedule, now + VICTIM_SECONDS);
    if (result->next_cycle > 0)
        schedule_wake(schedule, now + ((double)MAX(result->next_cycle, result->now + 1) - pool_time));
}

bool schedule_set_running_defaults(Config *config, GError **error)
{
    return config_is_set(config, "RESERVATION_DELAY") ||
           (config_read_text(config, "default", "RESERVATION_DELAY = 3600\n", error) &&
            (config_is_set(config, "RESERVATION_DEBT_DELAY") ||
             config_read_text(config, "default", "RESERVATION_DEBT_DELAY = 0\n", error)));
}
