#include "tools/output/progress.h"

#include "tools/output/terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum {
    DELAY_MICROSECONDS = 500000,
    INTERVAL_MICROSECONDS = 100000,
    AMOUNT_COLUMNS = 12,
    ADS_PER_REPORT = 256,
};

static GMutex lock;
static int64_t next_draw;
static bool is_shown;

static void draw(const char *task, uint64_t done, uint64_t total)
{
    size_t columns = terminal_columns(STDERR_FILENO);
    if (columns <= AMOUNT_COLUMNS)
        return;
    columns -= AMOUNT_COLUMNS;
    g_autoptr(GString) label = g_string_new(NULL);
    terminal_append(label, task);
    g_autofree char *amount = total > 0 ? g_strdup_printf("%.0f%%", 100.0 * (double)done / (double)total)
                                        : g_strdup_printf("%" PRIu64, done);
    fprintf(stderr, ERASE_LINE "%.*s: %s", (int)terminal_fit(label->str, &columns), label->str, amount);
    is_shown = true;
}

void progress_show(const char *task, uint64_t done, uint64_t total)
{
    int64_t now = g_get_monotonic_time();
    g_mutex_lock(&lock);
    if (next_draw == 0)
        next_draw = now + DELAY_MICROSECONDS;
    if (now >= next_draw) {
        draw(task, done, total);
        next_draw = now + INTERVAL_MICROSECONDS;
    }
    g_mutex_unlock(&lock);
}

void progress_clear(void)
{
    g_mutex_lock(&lock);
    if (is_shown)
        fputs(ERASE_LINE, stderr);
    is_shown = false;
    g_mutex_unlock(&lock);
}

typedef struct {
    const char *task;
    AdSink sink;
    void *data;
    uint64_t count;
} CountingSink;

static bool count_ad(const Ad *ad, size_t line, void *data, GError **error)
{
    CountingSink *counting = data;
    if (counting->count++ % ADS_PER_REPORT == 0)
        progress_show(counting->task, counting->count, 0);
    return counting->sink(ad, line, counting->data, error);
}

bool progress_read_ads(const char *path, AdSink sink, void *data, GError **error)
{
    g_autofree char *task =
        g_strconcat("Ads read from ", g_str_equal(path, "-") ? "standard input" : path, NULL);
    bool is_read = ads_read_file(path, count_ad, &(CountingSink){task, sink, data, 0}, error);
    progress_clear();
    return is_read;
}
