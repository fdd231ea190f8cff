#include "tools/status/slot-tables.h"

#include "tools/listing/cells.h"
#include "tools/output/output.h"

#include <math.h>
#include <string.h>

#define MB_PER_GB 1024.0
#define RECENT_MINUTES 20.0

const char slot_table_attributes[] =
    "Name Machine OpSys OpSysAndVer OpSysShortName Arch State Activity LoadAvg CondorLoadAvg Memory Cpus "
    "GPUs EnteredCurrentActivity MyCurrentTime LastHeardFrom RemoteUser ClientMachine PartitionableSlot "
    "DynamicSlot BackfillSlot TotalSlotCpus TotalSlotGPUs TotalSlotMemory TotalLoadAvg TotalCpus "
    "RecentJobStarts ChildState ChildActivity ChildMemory KeyboardIdle EnteredCurrentState";

/* The columns of the totals, after the first. */
static const struct {
    const char *state, *heading;
    char letter;
} states[] = {
    {"Owner", "Owner", 'O'},       {"Claimed", "Claimed", 'C'},       {"Unclaimed", "Unclaimed", 'U'},
    {"Matched", "Matched", 'M'},   {"Preempting", "Preempting", 'P'}, {"Drained", " Drain", 'D'},
    {"Backfill", "Backfill", 'F'}, {"BackfillIdle", "BkIdle", 'U'},
};
enum {
    STATE_COUNT = G_N_ELEMENTS(states)
};

typedef struct {
    size_t slots;
    size_t in_state[STATE_COUNT];
} StateCounts;

typedef struct {
    Evaluator *evaluator;
    GTree *by_platform; /* of StateCounts */
    GString *platform;
} SlotListing;

static size_t state_index(const char *state)
{
    size_t i = 0;
    while (i < STATE_COUNT && g_ascii_strcasecmp(state, states[i].state) != 0)
        i++;
    return i;
}

static const char *text_of(const SlotListing *listing, const Ad *slot, const Name *name)
{
    return ad_string(listing->evaluator, slot, name, "-");
}

static const char *state_of(const SlotListing *listing, const Ad *slot)
{
    const char *state = text_of(listing, slot, NAME("State"));
    if (!ad_boolean(listing->evaluator, slot, NAME("BackfillSlot"), false))
        return state;
    return strcmp(state, "Unclaimed") == 0 ? "BackfillIdle"
           : strcmp(state, "Claimed") == 0 ? "Backfill"
                                           : state;
}

static StateCounts *platform_tally(SlotListing *listing, const char *architecture, const char *system)
{
    g_string_append(g_string_append_c(g_string_assign(listing->platform, architecture), '/'), system);
    StateCounts *counts = g_tree_lookup(listing->by_platform, listing->platform->str);
    if (counts == NULL)
        g_tree_insert(listing->by_platform, g_strdup(listing->platform->str),
                      counts = g_new0(StateCounts, 1));
    return counts;
}

static void tally_add(StateCounts *counts, size_t state)
{
    counts->slots++;
    if (state < STATE_COUNT)
        counts->in_state[state]++;
}

static void print_tally(const char *label, int width, const StateCounts *counts)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int used = (int)terminal_append(line, label);
    output_printf("%*s%s %5zu", MAX(width - used, 0), "", line->str, counts->slots);
    for (size_t i = 0; i < STATE_COUNT; i++)
        output_printf(" %*zu", (int)strlen(states[i].heading), counts->in_state[i]);
    output_text("\n");
}

static void print_totals(GTree *by_platform)
{
    enum {
        NARROWEST = 14,
        WIDEST = 60
    };
    size_t widest = NARROWEST;
    for (GTreeNode *node = g_tree_node_first(by_platform); node != NULL; node = g_tree_node_next(node))
        widest = MAX(widest, strnlen(g_tree_node_key(node), WIDEST));
    int width = (int)widest;
    output_printf("\n%*s Total", width, "");
    for (size_t i = 0; i < STATE_COUNT; i++)
        output_printf(" %s", states[i].heading);
    output_text("\n\n");
    StateCounts sum = {0};
    for (GTreeNode *node = g_tree_node_first(by_platform); node != NULL; node = g_tree_node_next(node)) {
        const StateCounts *counts = g_tree_node_value(node);
        print_tally(g_tree_node_key(node), width, counts);
        sum.slots += counts->slots;
        for (size_t i = 0; i < STATE_COUNT; i++)
            sum.in_state[i] += counts->in_state[i];
    }
    output_text("\n");
    print_tally("Total", width, &sum);
}

static void add_time_since(Table *table, Evaluator *evaluator, const Ad *slot, const Name *start, int64_t now)
{
    double since = ad_number(evaluator, slot, start, NAN);
    double heard = ad_number(evaluator, slot, NAME("LastHeardFrom"), (double)now);
    Value elapsed = value_truncated(ad_number(evaluator, slot, NAME("MyCurrentTime"), heard) - since);
    if (elapsed.type == VALUE_INTEGER)
        table_add_elapsed(table, elapsed.integer);
    else
        table_add(table, "-");
}

static void add_slot_row(Table *table, const SlotListing *listing, const Ad *slot, SlotView view, int64_t now)
{
    Evaluator *evaluator = listing->evaluator;
    table_add(table, text_of(listing, slot, NAME("Name")));
    table_add(table, text_of(listing, slot, NAME("OpSys")));
    table_add(table, text_of(listing, slot, NAME("Arch")));
    if (view == SLOT_VIEW_SLOTS) {
        table_add(table, text_of(listing, slot, NAME("State")));
        table_add(table, text_of(listing, slot, NAME("Activity")));
    }
    double load = ad_number(evaluator, slot, NAME("LoadAvg"), NAN);
    table_add_decimal(table, ad_number(evaluator, slot, NAME("CondorLoadAvg"), load), 3, "-");
    if (view == SLOT_VIEW_SLOTS) {
        int64_t memory = ad_integer(evaluator, slot, NAME("Memory"), -1);
        if (memory >= 0)
            table_add_integer(table, memory);
        else
            table_add(table, "-");
        add_time_since(table, evaluator, slot, NAME("EnteredCurrentActivity"), now);
    } else {
        table_add(table, text_of(listing, slot, NAME("RemoteUser")));
        table_add(table, text_of(listing, slot, NAME("ClientMachine")));
    }
}

static void add_state_row(Table *table, const SlotListing *listing, const Ad *slot, int64_t now)
{
    Evaluator *evaluator = listing->evaluator;
    table_add(table, text_of(listing, slot, NAME("Name")));
    table_add_decimal(table, ad_number(evaluator, slot, NAME("Cpus"), NAN), 0, "-");
    table_add_decimal(table, ad_number(evaluator, slot, NAME("Memory"), NAN), 0, "-");
    table_add_decimal(table, ad_number(evaluator, slot, NAME("LoadAvg"), NAN), 3, "-");
    int64_t idle = ad_integer(evaluator, slot, NAME("KeyboardIdle"), -1);
    table_add(table, idle >= 0 ? elapsed_text(idle) : "-");
    table_add(table, text_of(listing, slot, NAME("State")));
    add_time_since(table, evaluator, slot, NAME("EnteredCurrentState"), now);
    table_add(table, text_of(listing, slot, NAME("Activity")));
    add_time_since(table, evaluator, slot, NAME("EnteredCurrentActivity"), now);
}

static Table *list_slots(SlotListing *listing, const GPtrArray *slots, SlotView view, bool with_rows,
                         int64_t now)
{
    static const TableColumn slot_columns[] = {
        {"Name              ", ALIGN_LEFT},
        {"OpSys     ", ALIGN_LEFT},
        {"Arch  ", ALIGN_LEFT},
        {"State    ", ALIGN_LEFT},
        {"Activity", ALIGN_LEFT},
        {"LoadAv", ALIGN_RIGHT},
        {"Mem ", ALIGN_RIGHT},
        {" ActvtyTime", ALIGN_RIGHT},
    };
    static const TableColumn claim_columns[] = {
        {"Name              ", ALIGN_LEFT},
        {"OpSys      ", ALIGN_LEFT},
        {"Arch  ", ALIGN_LEFT},
        {"LoadAv", ALIGN_RIGHT},
        {"RemoteUser          ", ALIGN_LEFT},
        {"ClientMachine", ALIGN_LEFT},
    };
    static const TableColumn state_columns[] = {
        {"Name              ", ALIGN_LEFT},
        {"Cpu", ALIGN_RIGHT},
        {"Mem", ALIGN_RIGHT},
        {"LoadAv", ALIGN_RIGHT},
        {"KbdIdle", ALIGN_RIGHT},
        {"State", ALIGN_LEFT},
        {"StateTime", ALIGN_RIGHT},
        {"Activ", ALIGN_LEFT},
        {"ActvtyTime", ALIGN_RIGHT},
    };
    Table *table = view == SLOT_VIEW_STATES  ? table_new(state_columns, G_N_ELEMENTS(state_columns))
                   : view == SLOT_VIEW_SLOTS ? table_new(slot_columns, G_N_ELEMENTS(slot_columns))
                                             : table_new(claim_columns, G_N_ELEMENTS(claim_columns));
    for (guint i = 0; i < slots->len; i++) {
        const Ad *slot = slots->pdata[i];
        if (with_rows && view == SLOT_VIEW_STATES)
            add_state_row(table, listing, slot, now);
        else if (with_rows)
            add_slot_row(table, listing, slot, view, now);
        StateCounts *counts = platform_tally(listing, text_of(listing, slot, NAME("Arch")),
                                             text_of(listing, slot, NAME("OpSys")));
        tally_add(counts, state_index(state_of(listing, slot)));
        evaluator_reset(listing->evaluator);
    }
    return table;
}

/* The slots of one machine, added up. A figure that no slot gives is NaN. */
typedef struct {
    StateCounts *counts;
    size_t slots;
    bool partitionable, lists_children;
    double cpus, gpus, memory, free_cpus, free_gpus, free_memory, job_starts, largest_memory;
    char code[3];
} MachineTotals;

static void add_figure(double *sum, double figure)
{
    if (!isnan(figure))
        *sum = isnan(*sum) ? figure : *sum + figure;
}

static void machine_note_state(MachineTotals *machine, const char *state, const char *activity)
{
    size_t index = state_index(state);
    tally_add(machine->counts, index);
    char code[] = {index < STATE_COUNT ? states[index].letter : '#',
                   strcmp(activity, "Benchmarking") == 0 ? 'e' : g_ascii_tolower(*activity)};
    for (size_t i = 0; i < sizeof code; i++)
        machine->code[i] = machine->code[i] == '\0' || machine->code[i] == code[i] ? code[i] : '*';
}

static Value item_of(Evaluator *evaluator, const Ad *slot, const Name *name, size_t index)
{
    Scope scope = {.ad = slot};
    Value list = evaluate_attribute(evaluator, name, &scope, NULL);
    bool exists = list.type == VALUE_LIST && index < value_list_length(list);
    return exists ? evaluate_item(evaluator, list, index, &scope, NULL) : VALUE_OF_UNDEFINED;
}

static void machine_add_children(MachineTotals *machine, Evaluator *evaluator, const Ad *slot)
{
    Value state;
    for (size_t i = 0; (state = item_of(evaluator, slot, NAME("ChildState"), i)).type == VALUE_STRING; i++) {
        Value activity = item_of(evaluator, slot, NAME("ChildActivity"), i);
        double memory = NAN;
        value_to_number(item_of(evaluator, slot, NAME("ChildMemory"), i), &memory);
        machine_note_state(machine, state.string, activity.type == VALUE_STRING ? activity.string : "-");
        machine->largest_memory = fmax(machine->largest_memory, memory);
        machine->slots++;
    }
}

static void machine_add_slot(MachineTotals *machine, const SlotListing *listing, const Ad *slot)
{
    Evaluator *evaluator = listing->evaluator;
    bool partitionable = ad_boolean(evaluator, slot, NAME("PartitionableSlot"), false);
    if (machine->lists_children && ad_boolean(evaluator, slot, NAME("DynamicSlot"), false))
        return;
    double cpus = ad_number(evaluator, slot, NAME("Cpus"), 0),
           memory = ad_number(evaluator, slot, NAME("Memory"), NAN);
    /* Where a partitionable slot does not list its children, their own ads make up its totals. */
    bool has_totals = !partitionable || machine->lists_children;
    double gpus = ad_number(evaluator, slot, NAME("GPUs"), NAN);
    add_figure(&machine->cpus, has_totals ? ad_number(evaluator, slot, NAME("TotalSlotCpus"), cpus) : cpus);
    add_figure(&machine->gpus, has_totals ? ad_number(evaluator, slot, NAME("TotalSlotGPUs"), gpus) : gpus);
    add_figure(&machine->memory,
               has_totals ? ad_number(evaluator, slot, NAME("TotalSlotMemory"), memory) : memory);
    add_figure(&machine->job_starts, ad_number(evaluator, slot, NAME("RecentJobStarts"), NAN));
    const char *state = state_of(listing, slot);
    if (partitionable ||
        !g_strv_contains((const char *const[]){"Claimed", "Matched", "Preempting", NULL}, state)) {
        add_figure(&machine->free_cpus, cpus);
        add_figure(&machine->free_gpus, gpus);
        add_figure(&machine->free_memory, memory);
    }
    if (!partitionable || (cpus > 0 && memory != 0))
        machine_note_state(machine, state, text_of(listing, slot, NAME("Activity")));
    if (partitionable) {
        machine->partitionable = true;
        machine_add_children(machine, evaluator, slot);
    } else {
        machine->largest_memory = fmax(machine->largest_memory, memory);
        machine->slots++;
    }
}

static StateCounts *machine_tally(SlotListing *listing, const Ad *slot)
{
    const char *architecture = text_of(listing, slot, NAME("Arch")),
               *system = text_of(listing, slot, NAME("OpSys"));
    const Name *release = strcmp(system, "WINDOWS") == 0 ? NAME("OpSysShortName") : NAME("OpSysAndVer");
    if (strcmp(architecture, "X86_64") == 0 || strcmp(architecture, "X86") == 0)
        architecture = strcmp(architecture, "X86") == 0 ? "x86" : "x64";
    return platform_tally(listing, architecture, ad_string(listing->evaluator, slot, release, system));
}

static void add_machine_row(Table *table, SlotListing *listing, const GPtrArray *slots, bool shows_gpus)
{
    Evaluator *evaluator = listing->evaluator;
    const Ad *first = slots->pdata[0];
    MachineTotals machine = {machine_tally(listing, first), .gpus = NAN, .memory = NAN, .job_starts = NAN,
                             .largest_memory = NAN};
    for (guint i = 0; i < slots->len; i++)
        machine.lists_children |= ad_lookup(slots->pdata[i], NAME("ChildState")) != NULL;
    for (guint i = 0; i < slots->len; i++)
        machine_add_slot(&machine, listing, slots->pdata[i]);
    double load = ad_number(evaluator, first, NAME("TotalLoadAvg"), NAN) /
                  ad_number(evaluator, first, NAME("TotalCpus"), NAN);
    table_add(table, text_of(listing, first, NAME("Machine")));
    table_add(table, listing->platform->str);
    table_addf(table, "%zu%c", machine.slots, machine.partitionable ? ' ' : 'S');
    table_add_decimal(table, machine.cpus, 0, "");
    table_add_decimal(table, machine.gpus, 0, "");
    table_add_decimal(table, machine.memory / MB_PER_GB, 2, "-");
    table_add_decimal(table, machine.free_cpus, 0, "");
    table_add_decimal(table, machine.free_memory / MB_PER_GB, 2, "");
    table_add_decimal(table, load, 2, "-");
    table_add(table, *machine.code != '\0' ? machine.code : "-");
    table_add_decimal(table, machine.job_starts / RECENT_MINUTES, 2, "_");
    table_add_decimal(table, machine.largest_memory / MB_PER_GB, 2, "*");
    if (shows_gpus)
        table_add_decimal(table, machine.gpus > 0 ? machine.free_gpus : NAN, 0, "");
}

static Table *list_machines(SlotListing *listing, const GPtrArray *slots)
{
    static const TableColumn columns[] = {
        {"Machine", ALIGN_LEFT}, {"Platform", ALIGN_LEFT},  {"Slots", ALIGN_RIGHT},
        {"Cpus", ALIGN_RIGHT},   {"Gpus", ALIGN_RIGHT},     {" TotalGb", ALIGN_RIGHT},
        {"FreCpu", ALIGN_RIGHT}, {" FreeGb ", ALIGN_RIGHT}, {"CpuLoad", ALIGN_RIGHT},
        {"ST", ALIGN_LEFT},      {"Jobs/Min", ALIGN_RIGHT}, {"MaxSlotGb", ALIGN_RIGHT},
        {"FreGpu", ALIGN_RIGHT}, /* last, so that HTCondor's columns keep their places; only if there are GPUs
                                  */
    };
    g_autoptr(GPtrArray) machines = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    bool shows_gpus = false;
    for (guint i = 0; i < slots->len; i++) {
        shows_gpus = shows_gpus || ad_number(listing->evaluator, slots->pdata[i], NAME("GPUs"), 0) > 0 ||
                     ad_number(listing->evaluator, slots->pdata[i], NAME("TotalSlotGPUs"), 0) > 0;
        const char *name = text_of(listing, slots->pdata[i], NAME("Machine"));
        GPtrArray *machine = g_hash_table_lookup(by_name, name);
        if (machine == NULL) {
            g_ptr_array_add(machines, machine = g_ptr_array_new());
            g_hash_table_insert(by_name, (gpointer)name, machine);
        }
        g_ptr_array_add(machine, slots->pdata[i]);
    }
    Table *table = table_new(columns, G_N_ELEMENTS(columns) - !shows_gpus);
    for (guint i = 0; i < machines->len; i++) {
        add_machine_row(table, listing, machines->pdata[i], shows_gpus);
        evaluator_reset(listing->evaluator);
    }
    return table;
}

static int compare_platforms(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    return strcmp(a, b);
}

void slot_tables_print(const GPtrArray *slots, SlotView view, bool totals_only, int64_t now)
{
    if (slots->len == 0)
        return;
    g_autoptr(Evaluator) evaluator = evaluator_new(now);
    g_autoptr(GTree) by_platform = g_tree_new_full(compare_platforms, NULL, g_free, g_free);
    g_autoptr(GString) platform = g_string_new(NULL);
    SlotListing listing = {evaluator, by_platform, platform};
    g_autoptr(Table) table = view == SLOT_VIEW_MACHINES
                                 ? list_machines(&listing, slots)
                                 : list_slots(&listing, slots, view, !totals_only, now);
    table_set_layout(table, LAYOUT_CONDOR_STATUS);
    if (!totals_only)
        listing_print_table(table);
    print_totals(by_platform);
}
