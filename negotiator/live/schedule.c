#include "negotiator/live/schedule.h"

#include "config/range.h"

bool schedule_configure(Schedule *schedule, const Config *config, GError **error)
{
    return config_get_at_least(config, "NEGOTIATOR_CYCLE_DELAY", 0, &schedule->delay, error) &&
           config_get_at_least(config, "NEGOTIATOR_INTERVAL", 0.1, &schedule->interval, error);
}

double schedule_due(const Schedule *schedule)
{
    double due = schedule->changed ? schedule->last : schedule->last + schedule->interval;
    if (schedule->wake > 0)
        due = MIN(due, schedule->wake);
    return MAX(due, schedule->last + schedule->delay);
}

bool schedule_set_running_defaults(Config *config, GError **error)
{
    return config_is_set(config, "RESERVATION_DELAY") ||
           config_read_text(config, "default", "RESERVATION_DELAY = 3600\n", error);
}
