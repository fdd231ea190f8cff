#include "worker/hardware.h"

#include "config/range.h"
#include "worker/system.h"

#include <hwloc.h>
#include <math.h>
#include <sys/statvfs.h>

static void set_amount(AdBuilder *slot, const Name *name, double amount)
{
    ad_builder_set(slot, name, value_integer((int64_t)fmin(amount, 0x1p62)));
}

/* The first `count` threads, core by core. */
static const Expr *list_cores(hwloc_topology_t topology, int count)
{
    g_autoptr(GString) text = g_string_new("{{");
    hwloc_obj_t previous = NULL;
    for (int i = 0; i < count; i++) {
        hwloc_obj_t thread = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, i);
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
        if (i > 0)
            g_string_append(text, core != NULL && core == previous ? "," : "},{");
        g_string_append_printf(text, "%u", thread->os_index);
        previous = core;
    }
    return expr_parse_trusted(g_string_append(text, "}}")->str);
}

static bool describe_cpus(AdBuilder *slot, hwloc_topology_t topology, const Config *config, GError **error)
{
    int threads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    double cpus = threads;
    bool pin = true;
    if (!config_get_at_least(config, "NUM_CPUS", 1, &cpus, error) ||
        !config_get_boolean(config, "ASSIGN_CPU_AFFINITY", &pin, error))
        return false;
    set_amount(slot, NAME("DetectedCpus"), threads);
    set_amount(slot, NAME("Cpus"), cpus);
    /* CPUs beyond the real ones have no thread to be pinned to. */
    if (pin && cpus <= threads)
        ad_builder_take(slot, NAME("CpuTopology"), list_cores(topology, (int)cpus));
    return true;
}

static bool describe_memory(AdBuilder *slot, hwloc_topology_t topology, const Config *config, GError **error)
{
    double detected = (double)(hwloc_get_root_obj(topology)->total_memory >> 20);
    double memory = detected;
    double reserved = 0;
    if (!config_get_at_least(config, "MEMORY", 1, &memory, error) ||
        !config_get_at_least(config, "RESERVED_MEMORY", 0, &reserved, error))
        return false;
    set_amount(slot, NAME("DetectedMemory"), detected);
    set_amount(slot, NAME("Memory"), fmax(0, memory - reserved));
    return true;
}

/* Jobs write in their own folders, so the figure is only a guide: the roomiest of the usual places. */
static bool describe_disk(AdBuilder *slot, const Config *config, GError **error)
{
    const char *places[] = {"/", "/home", "/var/tmp"};
    double kibibytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        struct statvfs disk;
        if (statvfs(places[i], &disk) == 0)
            kibibytes = fmax(kibibytes, (double)disk.f_blocks * (double)disk.f_frsize / 1024);
    }
    double mebibytes = kibibytes / 1024;
    if (!config_get_at_least(config, "DISK", 0, &mebibytes, error))
        return false;
    set_amount(slot, NAME("Disk"), mebibytes * 1024);
    return true;
}

bool hardware_describe(AdBuilder *slot, const Config *config, GError **error)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0)
        return system_failure(error, "cannot start hwloc");
    bool loaded =
        hwloc_topology_load(topology) == 0 || system_failure(error, "cannot read the machine's layout");
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (loaded && hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_PROCESS) == 0)
        loaded = hwloc_topology_restrict(topology, allowed, 0) == 0 ||
                 system_failure(error, "cannot tell which CPUs the worker may use");
    bool described = loaded && describe_cpus(slot, topology, config, error) &&
                     describe_memory(slot, topology, config, error) && describe_disk(slot, config, error);
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);
    return described;
}
