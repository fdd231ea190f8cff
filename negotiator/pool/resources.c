#include "negotiator/pool/resources.h"

#include <string.h>

const char *resource_list_text(Evaluator *evaluator, const Ad *slot)
{
    return ad_string(evaluator, slot, NAME("MachineResources"), "Cpus Memory Disk");
}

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

ResourceList *resource_list_parse(const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, ", \t", -1);
    size_t room = MIN(g_strv_length(words), MAX_SLOT_RESOURCES + 1);
    ResourceList *list = g_malloc0(sizeof *list + room * sizeof(Resource));
    for (char **word = words; *word != NULL && list->count < room; word++) {
        if (!is_wanted(list, *word))
            continue;
        const Name *name = prefixed("", *word);
        const Name *request = prefixed("Request", *word);
        list->items[list->count++] =
            (Resource){name, request, prefixed("Consumption", *word), usual_amount(name, request)};
    }
    return list;
}

void resource_list_free(ResourceList *list)
{
    for (uint32_t i = 0; list != NULL && i < list->count; i++) {
        name_unref(list->items[i].name);
        name_unref(list->items[i].request);
        name_unref(list->items[i].consumption);
        expr_unref(list->items[i].usual_amount);
    }
    g_free(list);
}
