/* Making a list's names costs microseconds, and a pool spells MachineResources in very few ways, so the
 * process keeps one list for each text. Users choose the texts, so those that no one holds are dropped
 * whenever the table has doubled. A count of users rises only under the lock, which makes that safe. */
#include "negotiator/pool/resources.h"

#include "config/macros.h"

#include <string.h>

enum {
    FEW_LISTS = 64,
    /* A longer list counts towards the evaluator's limits. */
    MOST_PLAIN_DEVICES = 64,
};

G_LOCK_DEFINE_STATIC(lists);
static GHashTable *lists; /* by text */
static guint sweep_at = FEW_LISTS;

static const Name *prefixed(const char *prefix, const char *resource)
{
    g_autofree char *text = g_strconcat(prefix, resource, NULL);
    return name_intern(text, strlen(text));
}

static const Expr *usual_amount(const Name *name, const Name *request)
{
    const Expr *asked = expr_new_select(expr_new_reference(NAME("TARGET")), request);
    int quantum = 0;
    if (name_equal(name, NAME("Cpus")))
        quantum = 1;
    else if (name_equal(name, NAME("Memory")))
        quantum = 128;
    else if (name_equal(name, NAME("Disk")))
        quantum = 1024;
    else
        return expr_new_binary(OP_ELVIS, asked, expr_from_integer(0));
    const Expr *step = expr_from_integer(quantum);
    return expr_new_call(NAME("quantize"), (const Expr *[]){asked, expr_new_list(&step, 1)}, 2);
}

static bool is_wanted(const ResourceList *list, const char *word)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (g_ascii_strcasecmp(list->items[i].name->text, word) == 0)
            return false;
    return *word != '\0' && g_ascii_strcasecmp(word, "Swap") != 0;
}

static Resource resource_named(const char *word)
{
    Resource resource = {
        .name = prefixed("", word),
        .request = prefixed("Request", word),
        .consumption = prefixed("Consumption", word),
        .total = prefixed("TotalSlot", word),
        .children = prefixed("Child", word),
        .assigned = prefixed("Assigned", word),
        .claimed = prefixed("Claimed", word),
        .available = prefixed("Available", word),
    };
    resource.usual_amount = usual_amount(resource.name, resource.request);
    resource.clause = expr_new_binary(OP_LESS_OR_EQUAL, expr_new_reference(resource.request),
                                      expr_new_reference(resource.name));
    return resource;
}

static ResourceList *parse_list(const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, ", \t", -1);
    size_t room = MIN(g_strv_length(words), MAX_LISTED_RESOURCES);
    ResourceList *list = g_malloc0(sizeof *list + room * sizeof(Resource));
    for (char **word = words; *word != NULL && list->count < room; word++)
        if (is_wanted(list, *word))
            list->items[list->count++] = resource_named(*word);
    return list;
}

static gboolean free_if_unused(void *text, void *value, G_GNUC_UNUSED void *data)
{
    ResourceList *list = value;
    if (g_atomic_int_get(&list->users) > 0)
        return FALSE;
    for (const Resource *item = list->items; item < list->items + list->count; item++) {
        const Name *const names[] = {item->name,     item->request,  item->consumption, item->total,
                                     item->children, item->assigned, item->claimed,     item->available};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            name_unref(names[i]);
        expr_unref(item->usual_amount);
        expr_unref(item->clause);
    }
    g_free(list);
    g_free(text);
    return TRUE;
}

const ResourceList *resource_list_get(const char *text)
{
    G_LOCK(lists);
    if (lists == NULL)
        lists = g_hash_table_new(g_str_hash, g_str_equal);
    ResourceList *list = g_hash_table_lookup(lists, text);
    if (list == NULL) {
        if (g_hash_table_size(lists) >= sweep_at) {
            g_hash_table_foreach_remove(lists, free_if_unused, NULL);
            sweep_at = MAX(FEW_LISTS, 2 * g_hash_table_size(lists));
        }
        list = parse_list(text);
        g_hash_table_insert(lists, g_strdup(text), list);
    }
    g_atomic_int_inc(&list->users);
    G_UNLOCK(lists);
    return list;
}

const ResourceList *resource_list_of_slot(Evaluator *evaluator, const Ad *slot)
{
    return resource_list_get(ad_string(evaluator, slot, NAME("MachineResources"), "Cpus Memory Disk"));
}

void resource_list_release(const ResourceList *list)
{
    if (list == NULL)
        return;
    gint users = g_atomic_int_add(&((ResourceList *)list)->users, -1);
    g_assert(users > 0);
}

GHashTable *resource_list_set_new(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)resource_list_release, NULL);
}

GStrv ad_ids(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    Value ids = evaluate_attribute(evaluator, name, &(Scope){.ad = ad}, NULL);
    if (ids.type == VALUE_STRING)
        return macro_split_list(ids.string);
    g_autoptr(GString) text = g_string_new("");
    if (ids.type == VALUE_LIST || ids.type == VALUE_INTEGER)
        value_print(text, ids, SYNTAX_NEW);
    return macro_split_list(g_strdelimit(text->str, "{}\"", ' '));
}

char *device_attribute(const char *resource, const char *id)
{
    return g_strdelimit(g_strconcat(resource, "_", id, NULL), "-/:", '_');
}

const Ad *device_of(const Ad *slot, const Expr *item)
{
    if (expr_kind(item) == EXPR_REFERENCE)
        item = ad_lookup(slot, expr_name(item));
    return item != NULL && expr_kind(item) == EXPR_AD && expr_traits(item) == 0 && expr_depth(item) == 1
               ? expr_ad(item)
               : NULL;
}

bool lists_plain_devices(const Ad *slot)
{
    const Expr *list = ad_lookup(slot, NAME("AvailableGPUs"));
    if (list == NULL || expr_kind(list) != EXPR_LIST || expr_child_count(list) > MOST_PLAIN_DEVICES)
        return false;
    for (size_t i = 0; i < expr_child_count(list); i++) {
        const Expr *item = expr_child(list, i);
        if (expr_kind(item) != EXPR_REFERENCE || !is_device_name(expr_name(item)) ||
            device_of(slot, item) == NULL)
            return false;
    }
    return true;
}

bool has_device_name(const Ad *ad)
{
    for (; ad != NULL; ad = ad->base) {
        size_t first = ad_layout_count_before(ad->layout, NAME("GPUs_"));
        if (first < ad->count && is_device_name(ad_layout_name(ad->layout, first)))
            return true;
    }
    return false;
}
