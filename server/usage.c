#include "server/usage.h"

#include "classad/literal.h"

typedef struct {
    int64_t hour;
    char *submitter;
    double seconds[USAGE_KIND_COUNT];
} HourSum;

struct HourlyUsage {
    GHashTable *sums;
    int64_t trimmed; /* the hour before which nothing is left */
};

static guint sum_hash(const void *sum)
{
    return g_str_hash(((const HourSum *)sum)->submitter) + (guint)((const HourSum *)sum)->hour;
}

static gboolean sum_equal(const void *a, const void *b)
{
    const HourSum *first = a, *second = b;
    return first->hour == second->hour && g_str_equal(first->submitter, second->submitter);
}

static void sum_free(void *sum)
{
    g_free(((HourSum *)sum)->submitter);
    g_free(sum);
}

HourlyUsage *usage_new(void)
{
    HourlyUsage *usage = g_new0(HourlyUsage, 1);
    usage->sums = g_hash_table_new_full(sum_hash, sum_equal, sum_free, NULL);
    return usage;
}

void usage_free(HourlyUsage *usage)
{
    g_hash_table_unref(usage->sums);
    g_free(usage);
}

static HourSum *sum_for(HourlyUsage *usage, const char *submitter, int64_t hour)
{
    HourSum wanted = {.hour = hour, .submitter = (char *)submitter};
    HourSum *sum = g_hash_table_lookup(usage->sums, &wanted);
    if (sum == NULL) {
        wanted.submitter = g_strdup(submitter);
        g_hash_table_add(usage->sums, sum = g_memdup2(&wanted, sizeof wanted));
    }
    return sum;
}

void usage_add(HourlyUsage *usage, const char *submitter, const double amounts[USAGE_KIND_COUNT],
               int64_t from, int64_t to)
{
    for (int64_t hour = from - from % HOUR; from < to; from = hour += HOUR) {
        HourSum *sum = sum_for(usage, submitter, hour);
        for (int kind = 0; kind < USAGE_KIND_COUNT; kind++)
            sum->seconds[kind] += amounts[kind] * (double)(MIN(to, hour + HOUR) - from);
    }
}

const Name *usage_attribute(UsageKind kind)
{
    const Name *names[] = {
        [USAGE_WEIGHT] = NAME("WeightedSeconds"),   [USAGE_CPUS] = NAME("CpuSeconds"),
        [USAGE_GPUS] = NAME("GpuSeconds"),          [USAGE_MEMORY] = NAME("MemorySeconds"),
        [USAGE_ENTITLED] = NAME("EntitledSeconds"), [USAGE_WAITING] = NAME("WaitingSeconds")};
    return names[kind];
}

static gboolean flush_sum(void *data, G_GNUC_UNUSED void *value, void *store)
{
    const HourSum *sum = data;
    g_autofree char *key = g_strconcat(store_key(sum->hour).text, " ", sum->submitter, NULL);
    const Ad *old = store_get(store, STORE_USAGE, key);
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("Name"), sum->submitter);
    ad_builder_set(builder, NAME("Hour"), value_integer(sum->hour));
    for (int kind = 0; kind < USAGE_KIND_COUNT; kind++)
        ad_builder_set(
            builder, usage_attribute(kind),
            value_real(sum->seconds[kind] + (old != NULL ? literal_number(old, usage_attribute(kind)) : 0)));
    store_take(store, STORE_USAGE, key, ad_builder_end(builder));
    return TRUE;
}

void usage_flush(HourlyUsage *usage, Store *store)
{
    g_hash_table_foreach_remove(usage->sums, flush_sum, store);
}

void usage_trim(HourlyUsage *usage, Store *store, int64_t before)
{
    before -= before % HOUR;
    if (before == usage->trimmed)
        return;
    usage->trimmed = before;
    g_autoptr(GPtrArray) keys = store_keys(store, STORE_USAGE);
    for (guint i = 0; i < keys->len; i++)
        if (literal_integer(store_get(store, STORE_USAGE, keys->pdata[i]), NAME("Hour")) < before)
            store_put(store, STORE_USAGE, keys->pdata[i], NULL);
}

void usage_step(Store *store, ClockStep step, int64_t now)
{
    HourlyUsage *moved = usage_new();
    g_autoptr(GPtrArray) keys = store_keys(store, STORE_USAGE);
    for (guint i = 0; i < keys->len; i++) {
        const Ad *ad = store_get(store, STORE_USAGE, keys->pdata[i]);
        int64_t hour = literal_integer(ad, NAME("Hour"));
        int64_t middle = MIN(clock_step_time(step, hour) + HOUR / 2, now);
        if (middle - middle % HOUR == hour)
            continue;
        HourSum *sum = sum_for(moved, literal_text(ad, NAME("Name")), middle - middle % HOUR);
        for (int kind = 0; kind < USAGE_KIND_COUNT; kind++)
            sum->seconds[kind] += literal_number(ad, usage_attribute(kind));
        store_put(store, STORE_USAGE, keys->pdata[i], NULL);
    }
    usage_flush(moved, store);
    usage_free(moved);
}
