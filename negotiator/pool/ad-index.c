#include "negotiator/pool/ad-index.h"

#include "negotiator/pool/prefetch.h"

#include <string.h>

/* Users choose some of the attributes, so the ones that are kept up to date are bounded. */
enum {
    MAX_KEPT_COLUMNS = 32,
    ITEMS_AT_ONCE = 32,
};

typedef struct {
    const Name *name;
    AdKeyFunc key;      /* NULL if the column only counts */
    GHashTable *groups; /* of AdGroup, by value */
    uint32_t count;
} AttrColumn;

struct AdIndex {
    const GPtrArray *items;
    GPtrArray *columns;
    Evaluator *evaluator;
    GString *scratch;
    uint64_t last_stamp;
};

const char *value_key(Value value, GString *scratch)
{
    if (value.type == VALUE_STRING)
        return value.string;
    if (value.type == VALUE_UNDEFINED || value.type == VALUE_ERROR)
        return NULL;
    value_print(g_string_truncate(scratch, 0), value, SYNTAX_NEW);
    return scratch->str;
}

const char *ad_key(Evaluator *evaluator, const Ad *ad, const Name *name, GString *scratch)
{
    const Expr *expr = ad_lookup(ad, name);
    if (expr == NULL)
        return NULL;
    if (expr_kind(expr) == EXPR_LITERAL)
        return value_key(expr_literal(expr), scratch);
    return value_key(evaluate_attribute(evaluator, name, &(Scope){.ad = ad}, NULL), scratch);
}

guint text_hash_folded(const void *text)
{
    guint hash = 0;
    for (const unsigned char *c = text; *c != '\0'; c++)
        hash = hash * 131 + (*c | 0x20U);
    return hash;
}

gboolean text_equal_folded(const void *a, const void *b)
{
    return strcmp(a, b) == 0 || g_ascii_strcasecmp(a, b) == 0;
}

static void group_free(void *data)
{
    AdGroup *group = data;
    g_ptr_array_unref(group->members);
    g_free(group);
}

static void column_free(void *data)
{
    AttrColumn *column = data;
    name_unref(column->name);
    g_clear_pointer(&column->groups, g_hash_table_unref);
    g_free(column);
}

AdIndex *ad_index_new(const GPtrArray *items, const UserMaps *maps)
{
    AdIndex *index = g_new(AdIndex, 1);
    *index = (AdIndex){items, g_ptr_array_new_with_free_func(column_free), evaluator_new_with_maps(0, maps),
                       .scratch = g_string_new("")};
    return index;
}

void ad_index_free(AdIndex *index)
{
    g_ptr_array_unref(index->columns);
    evaluator_free(index->evaluator);
    g_string_free(index->scratch, TRUE);
    g_free(index);
}

static const Ad *ad_of(const void *item)
{
    return *(const Ad *const *)item;
}

/* The clock and the seed are fixed, so that an ad is always sought where it was filed. */
static const char *key_of(AdIndex *index, const AttrColumn *column, const Ad *ad)
{
    evaluator_reset(index->evaluator);
    evaluator_seed(index->evaluator, 0);
    return column->key(index->evaluator, ad, column->name, index->scratch);
}

/* Returns the item's group, if it has one. That is often `likely`, which may be NULL. */
static AdGroup *column_add(AdIndex *index, AttrColumn *column, void *item, AdGroup *likely)
{
    if (column->key == NULL) {
        column->count += ad_lookup(ad_of(item), column->name) != NULL;
        return NULL;
    }
    const char *value = key_of(index, column, ad_of(item));
    if (value == NULL)
        return NULL;
    AdGroup *group = likely != NULL && strcmp(likely->value, value) == 0
                         ? likely
                         : g_hash_table_lookup(column->groups, value);
    if (group == NULL) {
        size_t size = strlen(value) + 1;
        group = g_malloc(sizeof(AdGroup) + size);
        group->members = g_ptr_array_new();
        memcpy(group->value, value, size);
        g_hash_table_insert(column->groups, group->value, group);
    }
    g_ptr_array_add(group->members, item);
    group->stamp = ++index->last_stamp;
    return group;
}

static void column_remove(AdIndex *index, AttrColumn *column, void *item)
{
    if (column->key == NULL) {
        column->count -= ad_lookup(ad_of(item), column->name) != NULL;
        return;
    }
    const char *value = key_of(index, column, ad_of(item));
    if (value == NULL)
        return;
    AdGroup *group = g_hash_table_lookup(column->groups, value);
    g_ptr_array_remove_fast(group->members, item);
    group->stamp = ++index->last_stamp;
    if (group->members->len == 0)
        g_hash_table_remove(column->groups, value);
}

void ad_index_forget(AdIndex *index)
{
    g_ptr_array_set_size(index->columns, 0);
}

void ad_index_add(AdIndex *index, void *item)
{
    for (guint i = 0; i < index->columns->len; i++)
        column_add(index, index->columns->pdata[i], item, NULL);
}

void ad_index_remove(AdIndex *index, void *item)
{
    if (index->columns->len > MAX_KEPT_COLUMNS)
        ad_index_forget(index);
    for (guint i = 0; i < index->columns->len; i++)
        column_remove(index, index->columns->pdata[i], item);
}

static const AttrColumn *column_for(AdIndex *index, const Name *name, AdKeyFunc key)
{
    for (guint i = 0; i < index->columns->len; i++) {
        const AttrColumn *column = index->columns->pdata[i];
        if (column->key == key && name_equal(column->name, name))
            return column;
    }
    AttrColumn *column = g_new(AttrColumn, 1);
    *column = (AttrColumn){.name = name_ref(name), .key = key};
    if (key != NULL)
        column->groups = g_hash_table_new_full(text_hash_folded, text_equal_folded, NULL, group_free);
    const GPtrArray *items = index->items;
    AdGroup *last = NULL;
    for (guint i = 0; i < items->len; i++) {
        for (guint ahead = i; i % ITEMS_AT_ONCE == 0 && ahead < MIN(i + ITEMS_AT_ONCE, items->len); ahead++)
            prefetch_attribute(ad_of(items->pdata[ahead]), name);
        __builtin_prefetch(ad_of(items->pdata[MIN(i + ITEMS_AT_ONCE, items->len - 1)]));
        last = column_add(index, column, items->pdata[i], last);
    }
    g_ptr_array_add(index->columns, column);
    return column;
}

uint32_t ad_index_count(AdIndex *index, const Name *name)
{
    return any_layout_has(name) ? column_for(index, name, NULL)->count : 0;
}

const AdGroup *ad_index_find(AdIndex *index, const Name *name, AdKeyFunc key, const char *value)
{
    return g_hash_table_lookup(column_for(index, name, key)->groups, value);
}

const AdGroup *ad_index_group_of(AdIndex *index, const Name *name, const Ad *ad)
{
    const AttrColumn *column = column_for(index, name, ad_key);
    const char *value = key_of(index, column, ad);
    return value != NULL ? g_hash_table_lookup(column->groups, value) : NULL;
}
