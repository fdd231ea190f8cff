#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"
#include "negotiator/pool/submitter-figures.h"

#include <string.h>

static guint attr_hash(gconstpointer key)
{
    const TargetRef *target = key;
    return (guint)hash_step(hash_step(0, (uintptr_t)target->name), (uintptr_t)target->guard);
}

static gboolean attr_equal(gconstpointer left, gconstpointer right)
{
    const TargetRef *a = left;
    const TargetRef *b = right;
    return a->name == b->name && a->guard == b->guard;
}

static void attr_free(gpointer data)
{
    SignificantAttr *attr = data;
    name_unref(attr->target.name);
    name_unref(attr->target.guard);
    g_free(attr);
}

void significant_init(SignificantAttrs *significant)
{
    *significant =
        (SignificantAttrs){.attrs = g_ptr_array_new(),
                           .changed = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)name_unref, NULL),
                           .unusual = g_ptr_array_new(),
                           .index = g_hash_table_new_full(attr_hash, attr_equal, attr_free, NULL)};
}

void significant_clear(SignificantAttrs *significant)
{
    g_ptr_array_unref(significant->attrs);
    g_ptr_array_unref(significant->unusual);
    g_hash_table_unref(significant->index);
    g_hash_table_unref(significant->changed);
}

SignificantAttr *significant_use(SignificantAttrs *significant, TargetRef target)
{
    SignificantAttr *attr = g_hash_table_lookup(significant->index, &target);
    if (attr == NULL) {
        attr = g_new0(SignificantAttr, 1);
        attr->target.name = target.name != NULL ? name_ref(target.name) : NULL;
        attr->target.guard = target.guard != NULL ? name_ref(target.guard) : NULL;
        g_hash_table_add(significant->index, attr);
        g_ptr_array_add(significant->attrs, attr);
    }
    attr->users++;
    return attr;
}

bool significant_has(const SignificantAttrs *significant, const Name *name)
{
    for (guint i = 0; i < significant->unusual->len; i++)
        if (((const TargetRef *)significant->unusual->pdata[i])->name == name->key)
            return true;
    return g_hash_table_contains(significant->index, &(TargetRef){.name = name->key});
}

static void summarise(SignificantAttrs *significant)
{
    g_ptr_array_set_size(significant->unusual, 0);
    significant->figures = 0;
    for (guint i = 0; i < significant->attrs->len; i++) {
        TargetRef *attr = significant->attrs->pdata[i];
        if (attr->name == NULL || attr->guard != NULL)
            g_ptr_array_add(significant->unusual, attr);
        else
            significant->figures |= figure_bit(attr->name);
    }
}

/* Every job has the figures, whatever its ad says. */
static void note_change(SignificantAttrs *significant, const SignificantAttr *attr)
{
    const Name *name = attr->target.name;
    g_hash_table_add(significant->changed,
                     name != NULL && figure_bit(name) == 0 ? (void *)name_ref(name) : NULL);
}

bool significant_settle(SignificantAttrs *significant)
{
    GPtrArray *attrs = significant->attrs;
    guint old = significant->settled;
    g_hash_table_remove_all(significant->changed);
    if (significant->may_have_lost) {
        guint kept = 0;
        for (guint i = 0; i < attrs->len; i++) {
            SignificantAttr *attr = attrs->pdata[i];
            if (attr->users > 0) {
                attrs->pdata[kept++] = attr;
                continue;
            }
            old -= i < significant->settled;
            note_change(significant, attr);
            g_hash_table_remove(significant->index, attr);
        }
        g_ptr_array_set_size(attrs, (gint)kept);
    }
    for (guint i = old; i < attrs->len; i++)
        note_change(significant, attrs->pdata[i]);
    bool changed = old != significant->settled || old != attrs->len;
    significant->first_new = old;
    significant->settled = attrs->len;
    significant->may_have_lost = false;
    if (changed)
        summarise(significant);
    return changed;
}

bool significant_change_touches(const SignificantAttrs *significant, const AdLayout *layout)
{
    for (uint32_t i = 0; i < layout->count; i++)
        if (g_hash_table_contains(significant->changed, layout->names[i]->key))
            return true;
    return g_hash_table_contains(significant->changed, NULL);
}

/* There can be far more of them than an ad has attributes: each GPU's ad has a name of its own. */
bool significant_outnumber(const SignificantAttrs *significant, const Ad *ad)
{
    return significant->settled > 2 * (ad->count + (ad->base != NULL ? ad->base->count : 0));
}

void significant_visit(const SignificantAttrs *significant, const Ad *ad,
                       void (*visit)(const TargetRef *attr, void *data), void *data)
{
    bool many = significant_outnumber(significant, ad);
    const GPtrArray *listed = many ? significant->unusual : significant->attrs;
    for (guint i = 0; i < (many ? listed->len : significant->settled); i++)
        visit(listed->pdata[i], data);
    for (; many && ad != NULL; ad = ad->base) {
        for (uint32_t i = 0; i < ad->count; i++) {
            const SignificantAttr *attr =
                g_hash_table_lookup(significant->index, &(TargetRef){.name = ad->layout->names[i]->key});
            if (attr != NULL)
                visit(&attr->target, data);
        }
    }
}

static guint signature_hash(gconstpointer key)
{
    const Signature *signature = key;
    return (guint)hash_step(signature->hash, signature->variant);
}

static gboolean signature_equal(gconstpointer left, gconstpointer right)
{
    const Signature *a = left;
    const Signature *b = right;
    if (a->hash != b->hash || a->variant != b->variant || a->lookup_count != b->lookup_count)
        return FALSE;
    for (uint32_t i = 0; i < a->lookup_count; i++)
        if (a->lookups[i].name != b->lookups[i].name ||
            !lookups_agree(a->lookups[i].expr, b->lookups[i].expr, a->any_literal))
            return FALSE;
    return TRUE;
}

SignatureTable signature_table(SignatureMemory *memory, SignificantAttrs *significant, bool any_literal,
                               size_t record_size)
{
    return (SignatureTable){g_hash_table_new(signature_hash, signature_equal),
                            g_ptr_array_new(),
                            record_size,
                            memory,
                            significant,
                            any_literal,
                            g_array_new(FALSE, FALSE, sizeof(Lookup))};
}

void signature_table_clear(SignatureTable *table)
{
    g_assert(table->records->len == 0);
    g_ptr_array_unref(table->records);
    g_hash_table_unref(table->signatures);
    g_array_unref(table->scratch);
}

/* Absent attributes are left out: which ones they are follows from those that are present. */
static Signature make_key(SignatureTable *table, const RefSet *set, uint64_t variant)
{
    if (table->scratch->len < set->lookup_count)
        g_array_set_size(table->scratch, set->lookup_count);
    Signature key = {.lookups = (Lookup *)(void *)table->scratch->data,
                     .any_literal = table->any_literal,
                     .variant = variant};
    for (uint32_t i = 0; i < set->lookup_count; i++) {
        Lookup lookup = set->lookups[i];
        if (lookup.expr == NULL)
            continue;
        key.hash += hash_step(lookup.name->hash,
                              table->any_literal ? hash_unless_literal(lookup.expr) : expr_hash(lookup.expr));
        key.lookups[key.lookup_count++] = lookup;
    }
    return key;
}

/* In steps of SIGNATURE_SIZE_STEP. */
static size_t size_of(const SignatureTable *table, uint32_t lookup_count, uint32_t attr_count)
{
    size_t bytes = sizeof(Signature) + lookup_count * sizeof(Lookup) +
                   attr_count * sizeof(SignificantAttr *) + table->record_size;
    return (bytes + SIGNATURE_SIZE_STEP - 1) / SIGNATURE_SIZE_STEP;
}

static Signature *allocate(SignatureMemory *memory, size_t size)
{
    if (size >= SIGNATURE_SIZES)
        return g_malloc(size * SIGNATURE_SIZE_STEP);
    return region_reuse(&memory->region, &memory->unused[size], size * SIGNATURE_SIZE_STEP);
}

static void deallocate(SignatureMemory *memory, Signature *signature, size_t size)
{
    if (size >= SIGNATURE_SIZES)
        g_free(signature);
    else
        region_return(&memory->unused[size], signature);
}

static Signature *signature_new(SignatureTable *table, const Signature *key, const RefSet *set)
{
    Signature *signature = allocate(table->memory, size_of(table, key->lookup_count, set->target_count));
    *signature = *key;
    signature->ad = ad_ref(set->ad);
    signature->traits = set->traits;
    signature->figures = set->figures;
    signature->whole = set->whole;
    signature->lookups = (Lookup *)(signature + 1);
    for (uint32_t i = 0; i < key->lookup_count; i++)
        signature->lookups[i] = key->lookups[i];

    signature->attrs = (SignificantAttr **)(signature->lookups + key->lookup_count);
    signature->attr_count = set->target_count;
    for (uint32_t i = 0; i < set->target_count; i++) {
        if (set->attrs[i] == NULL)
            set->attrs[i] = significant_use(table->significant, set->targets[i]);
        else
            set->attrs[i]->users++;
        signature->attrs[i] = set->attrs[i];
        signature->reads_any_target |= set->targets[i].name == NULL;
    }
    signature->record = memset(signature->attrs + set->target_count, 0, table->record_size);
    list_add(table->records, signature->record, 0);
    g_hash_table_add(table->signatures, signature);
    return signature;
}

Signature *signature_acquire(SignatureTable *table, const RefSet *set, uint64_t variant)
{
    Signature key = make_key(table, set, variant);
    Signature *signature = g_hash_table_lookup(table->signatures, &key);
    if (signature == NULL)
        signature = signature_new(table, &key, set);
    signature->users++;
    return signature;
}

void signature_release(SignatureTable *table, Signature *signature)
{
    if (signature == NULL || --signature->users > 0)
        return;
    list_remove(table->records, signature->record, 0);
    g_hash_table_remove(table->signatures, signature);
    for (uint32_t i = 0; i < signature->attr_count; i++)
        if (--signature->attrs[i]->users == 0)
            table->significant->may_have_lost = true;
    ad_unref(signature->ad);
    deallocate(table->memory, signature, size_of(table, signature->lookup_count, signature->attr_count));
}

bool signature_targets(const Signature *signature, const Name *name)
{
    for (uint32_t i = 0; i < signature->attr_count; i++)
        if (signature->attrs[i]->target.name == name->key)
            return true;
    return false;
}
