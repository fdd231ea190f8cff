#include "tools/web/machine-map.h"

#include <string.h>

enum {
    MOST_TILES = 256,
    MOST_LABELLED_TILES = 48,
    LONGEST_LABEL = 18,
    LONGEST_NAME = 60,
    OWNER_COLOURS = 8,
    /* A tile's parts are each coloured owner, the other owners, and then each IdleState. */
    PART_OTHERS = OWNER_COLOURS,
    PART_IDLE,
    PART_COUNT = PART_IDLE + IDLE_STATES,
};

typedef struct {
    const char *name;
    double cores;
    int part;
} Owner;

typedef struct {
    Page *page;
    Machine *const *machines;
    guint count;
    bool by_group;
    uint32_t deepest; /* a group below this depth counts as its ancestor */
    const char *only;
    GPtrArray *owners;         /* of Owner, the largest first */
    GHashTable *owner_of_user; /* by Submitter */
    const char *names[PART_COUNT];
} MachineMap;

typedef struct {
    double parts[PART_COUNT], used, total;
    guint draining; /* machines */
} TileCores;

static int compare_by_cores(const void *left, const void *right)
{
    const Owner *a = *(const Owner *const *)left, *b = *(const Owner *const *)right;
    return (a->cores < b->cores) - (a->cores > b->cores) ?: strcmp(a->name, b->name);
}

static Owner *owner_of(MachineMap *map, GHashTable *by_name, const Submitter *user)
{
    Owner *owner = g_hash_table_lookup(map->owner_of_user, user);
    if (owner != NULL)
        return owner;
    const GroupTree *groups = map->page->reading->inquiry->negotiation->policy->groups;
    const Group *group = group_of_submitter(groups, user->name);
    while (group->depth > map->deepest)
        group = group->parent;
    const char *name = map->by_group ? group->name : user->name;
    if ((owner = g_hash_table_lookup(by_name, name)) == NULL) {
        owner = g_memdup2(&(Owner){name, .part = PART_OTHERS}, sizeof(Owner));
        g_hash_table_insert(by_name, (void *)name, owner);
        g_ptr_array_add(map->owners, owner);
    }
    g_hash_table_insert(map->owner_of_user, (void *)user, owner);
    return owner;
}

/* Among the largest, colours go by name, so that two who trade places keep theirs. */
static void assign_colours(MachineMap *map)
{
    Owner **owners = (Owner **)map->owners->pdata;
    guint coloured = MIN(map->owners->len, OWNER_COLOURS);
    for (guint i = 0; i < map->owners->len; i++) {
        if (map->only != NULL ? !g_str_equal(owners[i]->name, map->only) : i >= coloured)
            continue;
        owners[i]->part = 0;
        for (guint j = 0; i < coloured && j < coloured; j++)
            owners[i]->part += strcmp(owners[j]->name, owners[i]->name) < 0;
        map->names[owners[i]->part] = owners[i]->name;
    }
}

/* The greatest at which the colours suffice, or else the top. */
static uint32_t depth_to_colour(const GroupTree *tree)
{
    uint32_t depth = 1, count = tree->groups->child_count;
    for (const Group *group = tree->groups + 1; group < tree->groups + tree->count && count <= OWNER_COLOURS;
         group++) {
        depth = group->depth;
        count += MAX(group->child_count, 1) - 1;
    }
    return depth;
}

static void map_open(MachineMap *map)
{
    static const char *const states[] = {
        [IDLE_FREE] = "Free", [IDLE_HELD] = "Held", [IDLE_DRAINING] = "Draining", [IDLE_CLOSED] = "Closed"};
    memcpy(&map->names[PART_IDLE], states, sizeof states);
    map->names[PART_OTHERS] = map->by_group ? "Other groups" : "Other users";
    map->deepest = depth_to_colour(map->page->reading->inquiry->negotiation->policy->groups);
    map->owners = g_ptr_array_new_with_free_func(g_free);
    map->owner_of_user = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < map->count; i++) {
        const GArray *occupancies = map->machines[i]->occupancies;
        for (guint j = 0; j < occupancies->len; j++) {
            const Occupancy *occupancy = &g_array_index(occupancies, Occupancy, j);
            owner_of(map, by_name, occupancy->user)->cores += occupancy->cores;
        }
    }
    g_ptr_array_sort(map->owners, compare_by_cores);
    assign_colours(map);
}

static void map_clear(MachineMap *map)
{
    g_clear_pointer(&map->owners, g_ptr_array_unref);
    g_clear_pointer(&map->owner_of_user, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MachineMap, map_clear)

static TileCores sum_cores(const MachineMap *map, guint first, guint count)
{
    TileCores sum = {0};
    for (guint i = first; i < first + count; i++) {
        const Machine *machine = map->machines[i];
        for (guint j = 0; j < machine->occupancies->len; j++) {
            const Occupancy *occupancy = &g_array_index(machine->occupancies, Occupancy, j);
            const Owner *owner = g_hash_table_lookup(map->owner_of_user, occupancy->user);
            sum.parts[owner->part] += occupancy->cores;
        }
        for (IdleState state = 0; state < IDLE_STATES; state++)
            sum.parts[PART_IDLE + state] += machine->idle[state];
        sum.used += machine->used;
        sum.draining += machine->is_draining;
    }
    for (int part = 0; part < PART_COUNT; part++)
        sum.total += sum.parts[part];
    return sum;
}

static const char *class_of(int part)
{
    static const char *const classes[PART_COUNT] = {"c0", "c1",     "c2",   "c3",   "c4",       "c5",    "c6",
                                                    "c7", "others", "free", "held", "draining", "closed"};
    return classes[part];
}

static void draw_parts(Page *page, const TileCores *cores)
{
    page_printf(page, "<svg aria-hidden='true'>");
    double from = 0;
    for (int part = 0; part < PART_COUNT && cores->total > 0; from += cores->parts[part++])
        page_bar(page, class_of(part), from / cores->total, (from + cores->parts[part]) / cores->total);
    page_printf(page, "</svg>");
}

/* In words, for those who cannot tell the colours apart. Only the largest owner is named. */
static const char *describe(const MachineMap *map, const TileCores *cores)
{
    Page *page = map->page;
    if (cores->total == 0)
        return "No cores";
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s of %s in use", page_number(page, cores->used), page_number(page, cores->total));
    for (int part = PART_IDLE + IDLE_HELD; part < PART_COUNT; part++)
        if (cores->parts[part] > 0)
            g_string_append_printf(text, ", %s %s", page_number(page, cores->parts[part]), class_of(part));
    if (cores->draining > 0 && cores->parts[PART_IDLE + IDLE_DRAINING] == 0)
        g_string_append(text, ", draining");
    int largest = 0;
    for (int part = 1; part < PART_OTHERS; part++)
        largest = cores->parts[part] > cores->parts[largest] ? part : largest;
    if (cores->parts[largest] > 0)
        g_string_append_printf(text, "\n%.*s: %s", (int)MIN(strcspn(map->names[largest], "@"), LONGEST_NAME),
                               map->names[largest], page_number(page, cores->parts[largest]));
    return page_text(page, "%s", text->str);
}

static const char *map_address(const MachineMap *map, bool by_group, const char *first, const char *last,
                               const char *only)
{
    return page_address(map->page, "/", "by", by_group ? "group" : "user", "first", first, "last", last,
                        "only", only, NULL);
}

/* Names tend to differ at their ends, so the domain goes first, and then the middle. */
static const char *tile_label(Page *page, const char *name)
{
    int host = (int)strcspn(name, "."), half = LONGEST_LABEL / 2 - 1;
    if (strlen(name) <= LONGEST_LABEL || !g_str_is_ascii(name) || g_hostname_is_ip_address(name))
        return name;
    return host <= LONGEST_LABEL ? page_text(page, "%.*s", host, name)
                                 : page_text(page, "%.*s…%.*s", half, name, half, name + host - half);
}

static void write_tile(const MachineMap *map, guint first, guint count)
{
    Page *page = map->page;
    const char *name = map->machines[first]->name, *last = map->machines[first + count - 1]->name;
    const TileCores cores = sum_cores(map, first, count);
    const char *address = count == 1 ? page_address(page, "/why", "machine", name, NULL)
                                     : map_address(map, map->by_group, name, last, map->only);
    const char *class = cores.draining == count ? "tile drains" : "tile";
    if (map->count <= MOST_LABELLED_TILES) {
        page_printf(page, "<a class='%s' href='%s' title='%s'><b>%s</b>", class, address, name,
                    tile_label(page, name));
        draw_parts(page, &cores);
        page_printf(page, "<span>%s</span></a>\n", describe(map, &cores));
        return;
    }
    page_printf(page, "<a class='%s' href='%s' title='%s%s: %s'>", class, address, name,
                count > 1 ? page_text(page, " and %u more", count - 1) : "", describe(map, &cores));
    draw_parts(page, &cores);
    page_printf(page, "</a>\n");
}

static void write_legend_entry(const MachineMap *map, int part, double cores, const char *address)
{
    Page *page = map->page;
    page_printf(page, "<li><svg aria-hidden='true'>");
    page_bar(page, class_of(part), 0, 1);
    if (address != NULL)
        page_printf(page, "</svg><a href='%s'>%s</a>", address, map->names[part]);
    else
        page_printf(page, "</svg><span>%s</span>", map->names[part]);
    page_printf(page, " <b>%s</b></li>\n", page_number(page, cores));
}

static void write_legend(const MachineMap *map, bool is_of_one_machine)
{
    Page *page = map->page;
    const char *first = page_parameter(page, "first"), *last = page_parameter(page, "last");
    const TileCores all = sum_cores(map, 0, map->count);
    page_printf(page, "<ul class='legend' aria-label='Cores'>\n");
    for (guint i = 0; i < map->owners->len; i++) {
        const Owner *owner = map->owners->pdata[i];
        if (owner->part != PART_OTHERS)
            write_legend_entry(map, owner->part, owner->cores,
                               is_of_one_machine ? page_address(page, "/why", "user", owner->name, NULL)
                                                 : map_address(map, map->by_group, first, last,
                                                               map->only != NULL ? NULL : owner->name));
    }
    for (int part = PART_OTHERS; part < PART_COUNT; part++)
        if (all.parts[part] > 0 ||
            (!is_of_one_machine && part != PART_OTHERS && part != PART_IDLE + IDLE_CLOSED))
            write_legend_entry(map, part, all.parts[part], NULL);
    page_printf(page, "</ul>\n");
}

static void choose_machines(MachineMap *map, const char *first, const char *last)
{
    while (first != NULL && map->count > 0 && machine_names_compare(map->machines[0]->name, first) < 0) {
        map->machines++;
        map->count--;
    }
    while (last != NULL && map->count > 0 &&
           machine_names_compare(map->machines[map->count - 1]->name, last) > 0)
        map->count--;
}

static void write_caption(const MachineMap *map, guint per_tile)
{
    Page *page = map->page;
    guint all = page->reading->cores->machines->len;
    page_printf(page, "<p class='note'>%s%s. ",
                map->count < all ? page_text(page, "%s of ", page_number(page, map->count)) : "",
                page_counted(page, all, "machine"));
    if (per_tile > 1)
        page_printf(page, "Each tile is up to %u of them, and opens a closer view. ", per_tile);
    if (map->only == NULL && map->owners->len > 1)
        page_printf(page, "Choose a name to see only its cores. ");
    if (map->count < all || map->only != NULL)
        page_printf(page, "<a href='%s'>Show all</a>", map_address(map, map->by_group, NULL, NULL, NULL));
    page_printf(page, "</p>\n");
}

void machine_map_write(Page *page)
{
    const GPtrArray *all = page->reading->cores->machines;
    bool has_groups = reading_result(page->reading)->group_count > 1;
    const char *first = page_parameter(page, "first"), *last = page_parameter(page, "last");
    g_auto(MachineMap) map = {page, (Machine *const *)all->pdata, all->len,
                              has_groups && g_strcmp0(page_parameter(page, "by"), "user") != 0,
                              .only = page_parameter(page, "only")};
    page_printf(page, "<div class='head'><h2>Machines</h2>");
    if (has_groups) {
        page_printf(page, "<nav class='tabs' aria-label='Colours'>");
        page_tab(page, "By group", map_address(&map, true, first, last, NULL), map.by_group);
        page_tab(page, "By user", map_address(&map, false, first, last, NULL), !map.by_group);
        page_printf(page, "</nav>");
    }
    page_printf(page, "</div>\n");
    if (all->len == 0) {
        page_empty(page, "The pool has no machines.");
        return;
    }
    choose_machines(&map, first, last);
    map_open(&map);
    write_legend(&map, false);
    guint per_tile = (map.count + MOST_TILES - 1) / MOST_TILES;
    page_printf(page, "<div class='map %s' role='group' aria-label='Machines'>\n",
                map.count <= MOST_LABELLED_TILES ? "labelled" : "dense");
    for (guint i = 0; i < map.count; i += per_tile)
        write_tile(&map, i, MIN(per_tile, map.count - i));
    page_printf(page, "</div>\n");
    write_caption(&map, per_tile);
}

void machine_map_write_one(Page *page, const Machine *machine)
{
    g_auto(MachineMap) map = {page, (Machine *const *)&machine, .count = 1};
    map_open(&map);
    const TileCores cores = sum_cores(&map, 0, 1);
    page_printf(page, "<h2>%s of %s in use%s</h2>\n<div class='wide'>", page_number(page, cores.used),
                page_counted(page, cores.total, "core"), machine->is_draining ? ", and draining" : "");
    draw_parts(page, &cores);
    page_printf(page, "</div>\n");
    write_legend(&map, true);
}
