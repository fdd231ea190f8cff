#include "htcondor/self-monitor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double self_monitor_busy_for(const SelfMonitor *monitor, double now)
{
    return monitor->is_busy ? now - monitor->busy_since : 0;
}

static MonitorSample take_sample(const SelfMonitor *monitor, double now)
{
    return (MonitorSample){now, monitor->busy_before + self_monitor_busy_for(monitor, now),
                           (double)clock() / CLOCKS_PER_SEC};
}

SelfMonitor self_monitor_start(double now)
{
    SelfMonitor monitor = {.began = now, .busy_since = now, .is_busy = true};
    for (int i = 0; i < MONITOR_SAMPLES; i++)
        monitor.samples[i] = take_sample(&monitor, now);
    return monitor;
}

void self_monitor_set_busy(SelfMonitor *monitor, bool is_busy, double now)
{
    monitor->busy_before += self_monitor_busy_for(monitor, now);
    monitor->busy_since = now;
    monitor->is_busy = is_busy;
    if (now - monitor->samples[0].time >= MONITOR_SAMPLE_SECONDS) {
        memmove(monitor->samples + 1, monitor->samples, (MONITOR_SAMPLES - 1) * sizeof *monitor->samples);
        monitor->samples[0] = take_sample(monitor, now);
    }
}

static void publish_memory(AdBuilder *ad)
{
    g_autofree char *pages = NULL;
    if (!g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
        return;
    char *resident = NULL;
    int64_t kib = sysconf(_SC_PAGESIZE) / 1024;
    ad_builder_set(ad, NAME("MonitorSelfImageSize"),
                   value_integer(kib * g_ascii_strtoll(pages, &resident, 10)));
    ad_builder_set(ad, NAME("MonitorSelfResidentSetSize"),
                   value_integer(kib * g_ascii_strtoll(resident, NULL, 10)));
}

static int count_sockets(void)
{
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    int count = 0;
    struct stat status;
    for (const char *number; descriptors != NULL && (number = g_dir_read_name(descriptors)) != NULL;)
        count += fstat((int)strtol(number, NULL, 10), &status) == 0 && S_ISSOCK(status.st_mode);
    return count;
}

static double rate(double amount, double seconds)
{
    return seconds > 0 ? amount / seconds : 0;
}

void self_monitor_publish(const SelfMonitor *monitor, double now, AdBuilder *ad)
{
    MonitorSample present = take_sample(monitor, now);
    /* The latest sample may be only an instant old. */
    const MonitorSample *last = &monitor->samples[1], *oldest = &monitor->samples[MONITOR_SAMPLES - 1];
    ad_builder_set(ad, NAME("DaemonCoreDutyCycle"),
                   value_real(MIN(rate(present.busy, now - monitor->began), 1)));
    ad_builder_set(ad, NAME("RecentDaemonCoreDutyCycle"),
                   value_real(MIN(rate(present.busy - oldest->busy, now - oldest->time), 1)));
    ad_builder_set(ad, NAME("MonitorSelfTime"), value_integer(time(NULL)));
    ad_builder_set(ad, NAME("MonitorSelfAge"), value_integer((int64_t)(now - monitor->began)));
    ad_builder_set(ad, NAME("MonitorSelfCPUUsage"),
                   value_real(100 * rate(present.cpu - last->cpu, now - last->time)));
    ad_builder_set(ad, NAME("MonitorSelfRegisteredSocketCount"), value_integer(count_sockets()));
    publish_memory(ad);
}
