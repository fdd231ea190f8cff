#include "collector/rpc/ad-list.h"

#include "classad/formats/reader.h"

enum {
    /* A longer list has enough to share within itself, and would only flush a cache. */
    FEW_ADS = 1024,
    /* Within one ad, spelling an expression this short again costs less than finding it. */
    SHORT_TEXT = 64,
};

/* A list with the storage that it points into. */
typedef struct {
    Haggle__AdList list;
    GStringChunk *text;
    GPtrArray *names, *expressions, *bases, *ads;
} OwnedList;

typedef struct {
    OwnedList *owned;
    GHashTable *positions; /* a name, expression or base, to 1 plus its position */
    GString *scratch;
    const GPtrArray *wanted; /* NULL for every attribute */
    bool for_disk;
} Packer;

static uint32_t remember(Packer *packer, const void *item, GPtrArray *array, void *packed, bool may_recur)
{
    g_ptr_array_add(array, packed);
    if (may_recur)
        g_hash_table_insert(packer->positions, (void *)item, GUINT_TO_POINTER(array->len));
    return array->len;
}

static uint32_t recall(const Packer *packer, const void *item)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(packer->positions, item));
}

static uint32_t pack_name(Packer *packer, const Name *name)
{
    /* One ad has each name once, and outlasts its encoding. */
    if (packer->for_disk)
        return remember(packer, name, packer->owned->names, (void *)name->text, false) - 1;
    uint32_t number = recall(packer, name);
    if (number == 0) {
        /* Other protobuf libraries refuse a whole message for one string that is not UTF-8. */
        g_autofree char *valid =
            g_utf8_validate(name->text, -1, NULL) ? NULL : g_utf8_make_valid(name->text, -1);
        number = remember(packer, name, packer->owned->names,
                          g_string_chunk_insert(packer->owned->text, valid ?: name->text), true);
    }
    return number - 1;
}

static uint32_t pack_expression(Packer *packer, const Expr *expr)
{
    uint32_t number = recall(packer, expr);
    if (number == 0) {
        expr_print(g_string_truncate(packer->scratch, 0), expr, SYNTAX_EXACT);
        number = remember(packer, expr, packer->owned->expressions,
                          g_string_chunk_insert(packer->owned->text, packer->scratch->str),
                          !packer->for_disk || packer->scratch->len > SHORT_TEXT);
    }
    return number - 1;
}

/* One allocation: the entry, then its pairs, then its hidden names. */
static Haggle__AdList__Entry *pack_entry(Packer *packer, const Ad *ad)
{
    const GPtrArray *wanted = packer->wanted;
    size_t count = wanted != NULL ? wanted->len : ad->count;
    size_t room = MIN(count, ad->count);
    Haggle__AdList__Entry *entry = g_malloc(sizeof *entry + 3 * sizeof(uint32_t) * room);
    haggle__ad_list__entry__init(entry);
    entry->attributes = (uint32_t *)(entry + 1);
    entry->hidden = entry->attributes + 2 * room;
    for (size_t i = 0; i < count; i++) {
        int position = wanted != NULL ? ad_layout_find(ad->layout, wanted->pdata[i]) : (int)i;
        if (position < 0)
            continue;
        uint32_t name = pack_name(packer, ad_layout_name(ad->layout, position));
        if (ad->values[position] == NULL) {
            entry->hidden[entry->n_hidden++] = name;
        } else {
            entry->attributes[entry->n_attributes++] = name;
            entry->attributes[entry->n_attributes++] = pack_expression(packer, ad->values[position]);
        }
    }
    return entry;
}

static uint32_t pack_base(Packer *packer, const Ad *base)
{
    uint32_t number = recall(packer, base);
    return number != 0 ? number
                       : remember(packer, base, packer->owned->bases, pack_entry(packer, base), true);
}

static Packer packer_new(size_t count, const GPtrArray *wanted, bool for_disk)
{
    OwnedList *owned = g_new(OwnedList, 1);
    *owned = (OwnedList){.list = HAGGLE__AD_LIST__INIT,
                         .text = g_string_chunk_new(1024),
                         .names = g_ptr_array_new(),
                         .expressions = g_ptr_array_new(),
                         .bases = g_ptr_array_new_with_free_func(g_free),
                         .ads = g_ptr_array_new_full(count, g_free)};
    return (Packer){owned, g_hash_table_new(NULL, NULL), g_string_new(NULL), wanted, for_disk};
}

/* Leaves the list. */
static void packer_clear(Packer *packer)
{
    g_hash_table_unref(packer->positions);
    g_string_free(packer->scratch, TRUE);
}

static Haggle__AdList *pack(Packer *packer, const Ad *const *ads, size_t count)
{
    OwnedList *owned = packer->owned;
    for (size_t i = 0; i < count; i++) {
        Haggle__AdList__Entry *entry = pack_entry(packer, ads[i]);
        entry->parent = !packer->for_disk && ads[i]->base != NULL ? pack_base(packer, ads[i]->base) : 0;
        g_ptr_array_add(owned->ads, entry);
    }
    Haggle__AdList *list = &owned->list;
    list->names = (char **)owned->names->pdata;
    list->n_names = owned->names->len;
    list->expressions = (char **)owned->expressions->pdata;
    list->n_expressions = owned->expressions->len;
    list->bases = (Haggle__AdList__Entry **)owned->bases->pdata;
    list->n_bases = owned->bases->len;
    list->ads = (Haggle__AdList__Entry **)owned->ads->pdata;
    list->n_ads = owned->ads->len;
    return list;
}

Haggle__AdList *ad_list_pack(const Ad *const *ads, size_t count)
{
    return ad_list_pack_some(ads, count, NULL);
}

Haggle__AdList *ad_list_pack_some(const Ad *const *ads, size_t count, const GPtrArray *names)
{
    Packer packer = packer_new(count, names, false);
    Haggle__AdList *list = pack(&packer, ads, count);
    packer_clear(&packer);
    return list;
}

struct AdEncoder {
    Packer packer;
    GByteArray *bytes;
};

AdEncoder *ad_encoder_new(void)
{
    AdEncoder *encoder = g_new(AdEncoder, 1);
    *encoder = (AdEncoder){packer_new(1, NULL, true), g_byte_array_new()};
    return encoder;
}

void ad_encoder_free(AdEncoder *encoder)
{
    packer_clear(&encoder->packer);
    ad_list_free(&encoder->packer.owned->list);
    g_byte_array_unref(encoder->bytes);
    g_free(encoder);
}

const GByteArray *ad_encode(AdEncoder *encoder, const Ad *ad)
{
    const Haggle__AdList *list = pack(&encoder->packer, &ad, 1);
    g_byte_array_set_size(encoder->bytes, haggle__ad_list__get_packed_size(list));
    haggle__ad_list__pack(list, encoder->bytes->data);
    OwnedList *owned = encoder->packer.owned;
    g_string_chunk_clear(owned->text);
    g_ptr_array_set_size(owned->names, 0);
    g_ptr_array_set_size(owned->expressions, 0);
    g_ptr_array_set_size(owned->ads, 0);
    g_hash_table_remove_all(encoder->packer.positions);
    return encoder->bytes;
}

void ad_list_free(Haggle__AdList *list)
{
    OwnedList *owned = (OwnedList *)list;
    g_string_chunk_free(owned->text);
    g_ptr_array_unref(owned->names);
    g_ptr_array_unref(owned->expressions);
    g_ptr_array_unref(owned->bases);
    g_ptr_array_unref(owned->ads);
    g_free(owned);
}

typedef struct {
    GPtrArray *names, *expressions, *bases;
    const Ad *implied_base; /* of the entries that name none */
    ExprCache *cache;
} Unpacker;

static bool unpack_dictionary(const Unpacker *unpacker, const Haggle__AdList *list, GError **error)
{
    for (size_t i = 0; i < list->n_names; i++) {
        if (*list->names[i] == '\0')
            return REFUSE(error, INVALID, "an attribute has no name");
        g_ptr_array_add(unpacker->names, (void *)name_intern(list->names[i], strlen(list->names[i])));
    }
    for (size_t i = 0; i < list->n_expressions; i++) {
        const Expr *expr = expr_cache_parse(unpacker->cache, list->expressions[i], error);
        if (expr == NULL) {
            g_prefix_error(error, "expression %zu of the ad list: ", i);
            return false;
        }
        g_ptr_array_add(unpacker->expressions, (void *)expr);
    }
    return true;
}

static bool entry_is_sound(const Unpacker *unpacker, const Haggle__AdList__Entry *entry, size_t base_count)
{
    bool sound = entry->parent <= base_count && entry->n_attributes % 2 == 0;
    for (size_t i = 0; sound && i < entry->n_attributes; i += 2)
        sound = entry->attributes[i] < unpacker->names->len &&
                entry->attributes[i + 1] < unpacker->expressions->len;
    for (size_t i = 0; sound && i < entry->n_hidden; i++)
        sound = entry->hidden[i] < unpacker->names->len;
    return sound;
}

static bool unpack_entries(const Unpacker *unpacker, Haggle__AdList__Entry *const *entries, size_t count,
                           GPtrArray *ads, GError **error)
{
    size_t base_count = unpacker->bases->len;
    for (size_t i = 0; i < count; i++) {
        const Haggle__AdList__Entry *entry = entries[i];
        if (!entry_is_sound(unpacker, entry, base_count))
            return REFUSE(error, INVALID, "an ad refers to a part that its list does not have");
        AdBuilder *builder = ad_builder_new(entry->parent != 0 ? unpacker->bases->pdata[entry->parent - 1]
                                                               : unpacker->implied_base);
        for (size_t j = 0; j < entry->n_attributes; j += 2)
            ad_builder_take(builder, unpacker->names->pdata[entry->attributes[j]],
                            expr_ref(unpacker->expressions->pdata[entry->attributes[j + 1]]));
        for (size_t j = 0; j < entry->n_hidden; j++)
            ad_builder_remove(builder, unpacker->names->pdata[entry->hidden[j]]);
        g_ptr_array_add(ads, (void *)ad_builder_end(builder));
    }
    return true;
}

static bool unpack(const Haggle__AdList *list, const Ad *implied_base, ExprCache *cache, GPtrArray *ads,
                   GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_full(list->n_names, (GDestroyNotify)name_unref);
    g_autoptr(GPtrArray) expressions = g_ptr_array_new_full(list->n_expressions, (GDestroyNotify)expr_unref);
    g_autoptr(GPtrArray) bases = ad_array_new();
    Unpacker unpacker = {names, expressions, bases, implied_base, cache};
    return unpack_dictionary(&unpacker, list, error) &&
           unpack_entries(&unpacker, list->bases, list->n_bases, bases, error) &&
           unpack_entries(&unpacker, list->ads, list->n_ads, ads, error);
}

bool ad_list_unpack(const Haggle__AdList *list, GPtrArray *ads, GError **error)
{
    return ad_list_unpack_cached(list, NULL, ads, error);
}

bool ad_list_unpack_cached(const Haggle__AdList *list, ExprCache *cache, GPtrArray *ads, GError **error)
{
    if (list == NULL)
        return true;
    return unpack(list, NULL, list->n_ads <= FEW_ADS ? cache : NULL, ads, error) &&
           (*list->text == '\0' ||
            ads_read_text("the request", list->text, strlen(list->text), ads_collect, ads, error));
}

static bool is_named(const Haggle__AdList *list, uint32_t number, const char *name)
{
    return number < list->n_names && g_ascii_strcasecmp(list->names[number], name) == 0;
}

/* Whether the entry decides the attribute. *text stays as it is if it hides that. */
static bool peek_in_entry(const Haggle__AdList *list, const Haggle__AdList__Entry *entry, const char *name,
                          const char **text)
{
    for (size_t i = 0; i < entry->n_hidden; i++)
        if (is_named(list, entry->hidden[i], name))
            return true;
    for (size_t i = 0; i + 1 < entry->n_attributes; i += 2) {
        if (is_named(list, entry->attributes[i], name) && entry->attributes[i + 1] < list->n_expressions) {
            *text = list->expressions[entry->attributes[i + 1]];
            return true;
        }
    }
    return false;
}

char *ad_list_peek_text(const Haggle__AdList *list, size_t position, const char *name)
{
    const Haggle__AdList__Entry *entry = list->ads[position];
    const char *text = "undefined";
    if (!peek_in_entry(list, entry, name, &text) && entry->parent > 0 && entry->parent <= list->n_bases)
        peek_in_entry(list, list->bases[entry->parent - 1], name, &text);
    g_autoptr(ConstExpr) expr = expr_parse(text, strlen(text), SYNTAX_NEW, NULL, NULL);
    Value value = expr != NULL && expr_kind(expr) == EXPR_LITERAL ? expr_literal(expr) : VALUE_OF_ERROR;
    return g_strdup(value.type == VALUE_STRING ? value.string : "");
}

const Ad *ad_decode(const void *bytes, size_t length, const Ad *base, GError **error)
{
    Haggle__AdList *list = haggle__ad_list__unpack(NULL, length, bytes);
    g_autoptr(GPtrArray) ads = ad_array_new();
    bool decoded = list != NULL && list->n_ads == 1
                       ? unpack(list, base, NULL, ads, error)
                       : REFUSE(error, INVALID, "the bytes are not those of an ad");
    haggle__ad_list__free_unpacked(list, NULL);
    if (!decoded)
        return NULL;
    /* A builder with no changes gives the base itself, and not an ad that stands on it. */
    return ads->pdata[0] == base ? ad_allocate(ad_layout_intern(NULL, 0), base) : ad_ref(ads->pdata[0]);
}
