#include "simulator/workload.h"

#include "classad/literal.h"
#include "negotiator/explain/analysis.h"
#include "negotiator/explain/no-offer.h"
#include "simulator/stream.h"
#include "simulator/trace.h"

enum {
    MAX_MACHINES = 1000000,
    /* Monday 1 January 2024 in UTC, for work that has no dates of its own. */
    USUAL_START = 1704067200,
    /* Keeps the random numbers of machine types apart from those of streams. */
    FIRST_TYPE_PLACE = 1 << 30,
};

#define LACKING(error, ...) (g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, __VA_ARGS__), false)

static const char *const type_controls[] = {"MyType", "Count", NULL};

static const struct {
    const char *name, *text;
} causes[SKIP_COUNT] = {
    [SKIP_NO_OWNER] = {"no-owner", "with no Owner"},
    [SKIP_NO_QDATE] = {"no-qdate", "with no usable QDate"},
    [SKIP_NO_RUN_TIME] = {"no-run-time", "with no usable RemoteWallClockTime"},
    [SKIP_NEVER_RAN] = {"never-ran", "that never ran (RemoteWallClockTime is 0)"},
    [SKIP_NO_SLOT_NEEDED] = {"no-slot-needed",
                             "in the scheduler, local or grid universe, which take no slot"},
    [SKIP_PARTIAL] = {"partial-record", "in SWF lines for part of a job (status 2 to 4)"},
    [SKIP_REPEATED] = {"repeated", "with the schedd, id and QDate of another"},
    [SKIP_TOO_LATE] = {"after-the-end", "with a QDate after the end of the run"},
};

const char *skip_cause_name(SkipCause cause)
{
    return causes[cause].name;
}

char *skipped_describe(const Workload *workload, SkipCause cause)
{
    const Skipped *skipped = &workload->skipped[cause];
    return g_strdup_printf("Not replayed: %" G_GUINT64_FORMAT " job%s %s%s%s.", skipped->jobs,
                           skipped->jobs > 1 ? "s" : "", causes[cause].text,
                           skipped->first != NULL ? ", first at " : "", skipped->first ?: "");
}

typedef struct {
    Workload *workload;
    Defaults *defaults;
    const UserMaps *user_maps;
    Evaluator *evaluator;
    Trace *trace;
    AdChecker *checker;
    GPtrArray *slots;
    GPtrArray *trace_slots; /* those in files of jobs, which count if there are no others */
    uint32_t type_count;
    const char *path;
    bool in_scenario;
} Loader;

static bool add_slot(Loader *loader, GPtrArray *slots, const Ad *given, GError **error)
{
    g_autoptr(ConstAd) ad = ad_ref(given);
    if (!defaults_complete_slot(loader->defaults, &ad, error))
        return false;
    g_ptr_array_add(slots, (void *)g_steal_pointer(&ad));
    return true;
}

static const Ad *machine_of_type(const Loader *loader, Draw *draw, int64_t index, int digits)
{
    draw_next(draw, index, 0);
    AdBuilder *builder = draw_builder(draw);
    Value type = draw_value(draw, NAME("Name"));
    g_autofree char *prefix =
        type.type == VALUE_STRING ? g_strdup(type.string) : g_strdup_printf("type%u-", loader->type_count);
    g_autofree char *name = g_strdup_printf("slot1@%s%0*" G_GINT64_FORMAT, prefix, digits, index);
    ad_builder_set_string(builder, NAME("Name"), name);
    ad_builder_set(builder, NAME("Index"), value_integer(index));
    if (ad_builder_lookup(builder, NAME("PartitionableSlot")) == NULL)
        ad_builder_set(builder, NAME("PartitionableSlot"), value_boolean(true));
    return ad_builder_end(builder);
}

static bool add_machine_type(Loader *loader, const Ad *ad, size_t line, GError **error)
{
    g_autoptr(AdTemplate) template =
        ad_template_new(ad, type_controls, loader->user_maps, loader->path, line);
    g_auto(Draw) draw = {0};
    draw_init(&draw, template, loader->workload->seed, FIRST_TYPE_PLACE + loader->type_count++);
    double count = 1;
    if (!draw_number(&draw, NAME("Count"), MAX_MACHINES, &count, error))
        return false;
    if (loader->slots->len + count > MAX_MACHINES)
        return INVALID_INPUT(error, "a scenario has at most %d machines", MAX_MACHINES);
    int digits = g_snprintf(NULL, 0, "%d", MAX((int)count - 1, 0));
    for (int64_t index = 0; index < (int64_t)count; index++) {
        g_autoptr(ConstAd) machine = machine_of_type(loader, &draw, index, digits);
        ad_checker_add(loader->checker, machine, AD_SLOT, loader->path, line);
        if (!add_slot(loader, loader->slots, machine, error))
            return false;
    }
    return true;
}

static bool add_stream(Loader *loader, const Ad *ad, size_t line, GError **error)
{
    AdTemplate *template =
        job_stream_template(ad, loader->user_maps, loader->path, line, loader->defaults, error);
    if (template == NULL)
        return false;
    g_ptr_array_add(loader->workload->streams, template);
    g_autoptr(ConstAd) sample = ad_template_sample(template);
    ad_checker_add(loader->checker, sample, AD_JOB, loader->path, line);
    return true;
}

static bool take_ad(const Ad *taken, size_t line, void *data, GError **error)
{
    Loader *loader = data;
    g_autoptr(ConstAd) ad = taken;
    const char *type = literal_string(ad, NAME("MyType")) ?: "";
    if (g_ascii_strcasecmp(type, "Job") == 0 || (*type == '\0' && !loader->in_scenario)) {
        trace_add(loader->trace, ad, loader->path, line);
        return true;
    }
    if (g_ascii_strcasecmp(type, "JobStream") == 0)
        return add_stream(loader, ad, line, error);
    if (g_ascii_strcasecmp(type, "MachineType") == 0)
        return add_machine_type(loader, ad, line, error);
    if (g_ascii_strcasecmp(type, "Machine") == 0 || g_ascii_strcasecmp(type, "Slot") == 0)
        return add_slot(loader, loader->in_scenario ? loader->slots : loader->trace_slots, ad, error);
    if (!loader->in_scenario)
        return true;
    if (g_ascii_strcasecmp(type, "Accounting") != 0)
        return INVALID_INPUT(error,
                             "each ad of a scenario needs a MyType, in double quotes: \"MachineType\", "
                             "\"JobStream\", \"Machine\", \"Job\" or \"Accounting\"");
    g_ptr_array_add(loader->workload->accounts, (void *)ad_ref(ad));
    return true;
}

static bool read_files(Loader *loader, const WorkloadSources *sources, GError **error)
{
    const char *const *paths = loader->in_scenario ? sources->scenarios : sources->jobs;
    for (const char *const *path = paths; path != NULL && *path != NULL; path++) {
        loader->path = *path;
        if (!sources->read(*path, loader->in_scenario, loader->checker, take_ad, loader, error))
            return false;
    }
    return true;
}

static bool read_time(const Loader *loader, const Ad *slot, const Name *name, int64_t *time, GError **error)
{
    if (ad_lookup(slot, name) == NULL)
        return true;
    double seconds = ad_number(loader->evaluator, slot, name, -1);
    if (!(seconds >= 0 && seconds <= MAX_SECONDS))
        return INVALID_INPUT(error, "%s must be a number of seconds from 0 to %d", name->text, MAX_SECONDS);
    *time = (int64_t)seconds;
    return true;
}

static bool read_times(const Loader *loader, PlannedMachine *machine, GError **error)
{
    if (!read_time(loader, machine->ad, NAME("JoinAfter"), &machine->joins, error) ||
        !read_time(loader, machine->ad, NAME("LeaveAfter"), &machine->leaves, error) ||
        !read_time(loader, machine->ad, NAME("RepeatEvery"), &machine->period, error))
        return false;
    if (machine->leaves <= machine->joins)
        return INVALID_INPUT(error, "LeaveAfter must be more than JoinAfter: both count from the start");
    return machine->period == 0 || machine->period >= machine->leaves - machine->joins ||
           INVALID_INPUT(error, "RepeatEvery must be at least LeaveAfter - JoinAfter");
}

/* With the totals, reservations need not add up a machine's dynamic slots. */
static const Ad *as_advertised(const Loader *loader, const Ad *emptied)
{
    const Name *const stale[] = {NAME("NumDynamicSlots"),  NAME("ClaimedCpus"), NAME("ClaimedGPUs"),
                                 NAME("CurrentRank"),      NAME("JobId"),       NAME("GlobalJobId"),
                                 NAME("ConcurrencyLimits")};
    g_autoptr(ConstAd) vacated = slot_vacated(emptied);
    AdBuilder *builder = ad_builder_new_flat(vacated);
    ad_builder_set_string(builder, NAME("Activity"), "Idle");
    for (size_t i = 0; i < G_N_ELEMENTS(stale); i++)
        ad_builder_remove(builder, stale[i]);
    bool partitionable = ad_boolean(loader->evaluator, vacated, NAME("PartitionableSlot"), false);
    g_autoptr(ConstResourceList) usual = resource_list_get(partitionable ? "Cpus Memory Disk GPUs" : "");
    for (const Resource *resource = usual->items; resource < usual->items + usual->count; resource++)
        if (ad_lookup(vacated, resource->name) != NULL && ad_lookup(vacated, resource->total) == NULL)
            ad_builder_set(builder, resource->total,
                           quantity_value(ad_number(loader->evaluator, vacated, resource->name, 0)));
    return ad_builder_end(builder);
}

static bool plan_machines(const Loader *loader, GError **error)
{
    const GPtrArray *slots = loader->slots->len > 0 ? loader->slots : loader->trace_slots;
    if (slots->len == 0)
        return LACKING(error, "there are no machines: give --slots FILE, or a --scenario with a MachineType");
    g_autoptr(GPtrArray) emptied =
        slots_emptied(loader->evaluator, (const Ad *const *)slots->pdata, slots->len);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *machines = loader->workload->machines;
    for (guint i = 0; i < emptied->len; i++) {
        const char *name = ad_string(loader->evaluator, emptied->pdata[i], NAME("Name"), "");
        if (!g_hash_table_add(names, (void *)name))
            return INVALID_INPUT(error, "two machines are named %s", name);
        PlannedMachine machine = {.ad = as_advertised(loader, emptied->pdata[i]), .leaves = NEVER};
        bool valid = read_times(loader, &machine, error);
        g_array_append_val(machines, machine);
        if (!valid) {
            g_prefix_error(error, "%s: ", name);
            return false;
        }
    }
    return machines->len > 0 || INVALID_INPUT(error, "there are only dynamic slots: give their machines too");
}

static bool check_work(const Workload *workload, GError **error)
{
    for (guint i = 0; workload->end == NEVER && i < workload->streams->len; i++) {
        const AdTemplate *stream = workload->streams->pdata[i];
        if (job_stream_is_endless(stream))
            return LACKING(error, "%s: this stream has no Count or End, so give --duration", stream->origin);
    }
    return true;
}

static void add_all(GPtrArray *ads, const GPtrArray *more)
{
    for (guint i = 0; i < more->len; i++)
        g_ptr_array_add(ads, (void *)ad_ref(more->pdata[i]));
}

static bool load(Loader *loader, const WorkloadSources *sources, GError **error)
{
    Workload *workload = loader->workload;
    add_all(loader->slots, sources->slots);
    add_all(workload->accounts, sources->accounts);
    for (guint i = 0; i < sources->queued->len; i++)
        trace_add(loader->trace, sources->queued->pdata[i], NULL, 0);
    if (!read_files(loader, sources, error))
        return false;
    loader->in_scenario = true;
    if (!read_files(loader, sources, error))
        return false;
    ad_checker_compare(loader->checker, loader->slots, sources->queued);
    sources->checked(loader->checker);

    int64_t first = trace_first_arrival(loader->trace);
    workload->start = sources->start != NULL ? *sources->start : first != NEVER ? first : USUAL_START;
    workload->end = sources->duration > 0 ? workload->start + sources->duration : NEVER;
    trace_finish(loader->trace);
    return plan_machines(loader, error) && check_work(workload, error);
}

Workload *workload_load(const WorkloadSources *sources, const Config *config, GError **error)
{
    g_autoptr(Defaults) defaults = defaults_new(config, error);
    if (defaults == NULL)
        return NULL;
    g_autoptr(Workload) workload = g_new(Workload, 1);
    *workload = (Workload){
        .seed = sources->seed,
        .machines = g_array_new(FALSE, FALSE, sizeof(PlannedMachine)),
        .jobs = g_array_new(FALSE, FALSE, sizeof(PlannedJob)),
        .streams = g_ptr_array_new_with_free_func((GDestroyNotify)ad_template_free),
        .accounts = ad_array_new(),
    };
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(0, config_user_maps(config));
    g_autoptr(Trace) trace = trace_new(workload, defaults);
    g_autoptr(GPtrArray) slots = ad_array_new();
    g_autoptr(GPtrArray) trace_slots = ad_array_new();
    g_autoptr(AdChecker) checker = ad_checker_new();
    Loader loader = {workload, defaults, config_user_maps(config),  evaluator, trace,
                     checker,  slots,    .trace_slots = trace_slots};
    return load(&loader, sources, error) ? g_steal_pointer(&workload) : NULL;
}

void workload_free(Workload *workload)
{
    for (guint i = 0; i < workload->machines->len; i++)
        ad_unref(g_array_index(workload->machines, PlannedMachine, i).ad);
    for (guint i = 0; i < workload->jobs->len; i++)
        ad_unref(g_array_index(workload->jobs, PlannedJob, i).ad);
    for (int i = 0; i < SKIP_COUNT; i++)
        g_free(workload->skipped[i].first);
    g_array_unref(workload->machines);
    g_array_unref(workload->jobs);
    g_ptr_array_unref(workload->streams);
    g_ptr_array_unref(workload->accounts);
    g_free(workload);
}
