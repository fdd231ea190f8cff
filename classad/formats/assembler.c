/* Data. Each name has one AdField, which holds its value in the ad being read. Up to BASE_COUNT recent
 * whole ads are kept as bases, each with its last delta (an ad that holds only what differs from the base)
 * and a sketch. A new ad becomes a delta on the current base, else on the one with the nearest sketch,
 * else a base itself, in place of the one that was used longest ago.
 *
 * What holds. Whichever is chosen, the ad has exactly the draft's attributes: the choice affects only
 * memory. A delta holds at most half as many attributes as its ad. Between ads, the current base and its
 * last delta keep the fields' values alive, so equal pointers mean equal values. A field whose `mark`
 * equals the latest `clock` is in the list that is being made.
 *
 * Cost. An ad in the order of the last one costs what has changed on its base; any other, its attributes,
 * and 8 KiB of sketches if it needs another base. One thread uses an assembler at a time. */
#include "classad/formats/assembler.h"

#include "classad/arena.h"
#include "classad/invariant.h"

#include <string.h>

enum {
    BASE_COUNT = 64,
    SKETCH_BYTES = 128,
    /* A delta this many times larger than it need be, or than those before it, calls for another base. */
    JUMP = 3,
    NAME_OVERHEAD_BYTES = 200,
};

/* A layout, and the field of each of its positions. */
typedef struct {
    uint64_t fingerprint;
    const AdLayout *layout;
    AdField *fields[];
} FieldLayout;

/* A byte for the value of each of a sample of fields, so that similar ads have similar sketches. */
typedef struct {
    uint8_t bytes[SKETCH_BYTES];
} Sketch;

/* All deltas on a base hold whatever has differed in any of them so far, so that they share a layout. */
typedef struct {
    const Ad *ad;
    const FieldLayout *form;
    const Ad *last_delta; /* NULL at first, like delta_form */
    const FieldLayout *delta_form;
    uint64_t last_use;
    Sketch sketch;
} RecentBase;

typedef struct {
    NameText key;
    Spelling spelling;
} SpellingEntry;

struct Assembler {
    AdDraft *draft;
    Arena arena;
    size_t bytes;
    GHashTable *spellings; /* of SpellingEntry */
    GHashTable *fields;    /* by a name's key */
    GHashTable *forms;     /* by fingerprint */
    GPtrArray *layouts;    /* the references of the forms */
    const AdField *probes[SKETCH_BYTES];
    AdField **changed; /* scratch, as long as the draft */
    size_t capacity;
    uint64_t clock; /* for marks and last_use */
    RecentBase *bases[BASE_COUNT];
    size_t base_count;
    RecentBase *current;
};

static void spelling_release(gpointer entry)
{
    name_unref(((SpellingEntry *)entry)->spelling.name);
}

static void layout_release(gpointer layout)
{
    ad_layout_unref(layout);
}

Assembler *assembler_new(AdDraft *draft)
{
    Assembler *assembler = g_new0(Assembler, 1);
    assembler->draft = draft;
    assembler->spellings = g_hash_table_new_full(name_text_hash, name_text_equal, spelling_release, NULL);
    assembler->fields = g_hash_table_new(NULL, NULL);
    assembler->forms = g_hash_table_new(g_int64_hash, g_int64_equal);
    assembler->layouts = g_ptr_array_new_with_free_func(layout_release);
    return assembler;
}

void assembler_free(Assembler *assembler)
{
    for (size_t i = 0; i < assembler->base_count; i++) {
        ad_unref(assembler->bases[i]->ad);
        ad_unref(assembler->bases[i]->last_delta);
    }
    g_hash_table_unref(assembler->spellings);
    g_hash_table_unref(assembler->fields);
    g_hash_table_unref(assembler->forms);
    g_ptr_array_unref(assembler->layouts);
    arena_clear(&assembler->arena);
    g_free(assembler->changed);
    g_free(assembler->draft->fields);
    g_free(assembler->draft->touched);
    *assembler->draft = (AdDraft){0};
    g_free(assembler);
}

size_t assembler_bytes(const Assembler *assembler)
{
    return assembler->bytes;
}

static void *allocate(Assembler *assembler, size_t size)
{
    assembler->bytes += size;
    return memset(arena_allocate(&assembler->arena, size), 0, size);
}

static AdField *field_of(Assembler *assembler, const Name *name)
{
    AdField *field = g_hash_table_lookup(assembler->fields, name->key);
    if (field != NULL)
        return field;
    if (g_hash_table_size(assembler->fields) == assembler->capacity) {
        assembler->capacity = MAX(2 * assembler->capacity, 256);
        assembler->draft->fields = g_renew(AdField *, assembler->draft->fields, assembler->capacity);
        assembler->draft->touched = g_renew(AdField *, assembler->draft->touched, assembler->capacity);
        assembler->changed = g_renew(AdField *, assembler->changed, assembler->capacity);
    }
    field = allocate(assembler, sizeof(AdField));
    field->identifies =
        g_strv_contains((const char *const[]){"name", "owner", "clusterid", "procid", NULL}, name->key->text);
    g_hash_table_insert(assembler->fields, (gpointer)name->key, field);
    if (assembler->probes[name->hash % SKETCH_BYTES] == NULL)
        assembler->probes[name->hash % SKETCH_BYTES] = field;
    return field;
}

Spelling assembler_spelling(Assembler *assembler, const char *text, size_t length)
{
    SpellingEntry *entry = g_hash_table_lookup(assembler->spellings, &(NameText){text, length});
    if (entry == NULL) {
        const Name *name = name_intern(text, length);
        entry = allocate(assembler, sizeof(SpellingEntry));
        *entry = (SpellingEntry){{name->text, length}, {name, field_of(assembler, name)}};
        g_hash_table_add(assembler->spellings, entry);
        assembler->bytes += NAME_OVERHEAD_BYTES + 2 * length;
    }
    return entry->spelling;
}

void draft_depart(AdDraft *draft)
{
    AdField **fields = draft->fields;
    for (size_t i = draft->count, end = draft->inherited; i < end; i++)
        fields[i]->value = NULL;
    draft->inherited = 0;
}

void draft_drop(AdDraft *draft)
{
    draft->inherited = MAX(draft->inherited, draft->count);
    draft->count = draft->touched_count = 0;
    draft_depart(draft);
}

static uint64_t scramble(const void *pointer)
{
    uint64_t product = (uintptr_t)pointer * UINT64_C(0x9E3779B97F4A7C15);
    return (product ^ product >> 32) * UINT64_C(0x9FB21C651E98DF25);
}

static const FieldLayout *form_new(Assembler *assembler, uint64_t fingerprint, AdField *const *fields,
                                   size_t count)
{
    g_autofree const Name **names = g_new(const Name *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = fields[i]->name;
    FieldLayout *form = allocate(assembler, sizeof(FieldLayout) + count * sizeof(AdField *));
    form->fingerprint = fingerprint;
    form->layout = ad_layout_intern(names, count);
    for (size_t i = 0; i < count; i++)
        form->fields[ad_layout_find(form->layout, names[i])] = fields[i];
    g_ptr_array_add(assembler->layouts, (gpointer)form->layout);
    g_hash_table_add(assembler->forms, form);
    return form;
}

static bool form_is_marked(const FieldLayout *form, uint64_t mark)
{
    for (size_t i = 0; i < form->layout->count; i++)
        if (form->fields[i]->mark != mark || form->fields[i]->name != form->layout->names[i])
            return false;
    return true;
}

static const FieldLayout *form_of(Assembler *assembler, AdField *const *fields, size_t count)
{
    uint64_t fingerprint = 0, mark = ++assembler->clock;
    for (size_t i = 0; i < count; i++) {
        fingerprint += scramble(fields[i]->name);
        fields[i]->mark = mark;
    }
    const FieldLayout *form = g_hash_table_lookup(assembler->forms, &fingerprint);
    if (form != NULL && form->layout->count == count && form_is_marked(form, mark))
        return form;
    return form_new(assembler, fingerprint, fields, count);
}

static const Ad *ad_from_form(const FieldLayout *form, const Ad *base)
{
    Ad *ad = ad_allocate(ad_layout_ref(form->layout), base);
    for (uint32_t i = 0; i < ad->count; i++) {
        const Expr *value = form->fields[i]->value;
        ad->values[i] = value != NULL ? expr_ref(value) : NULL;
    }
    return ad;
}

/* The fields that a delta of the draft would hold are the first `count` of the assembler's `changed`. */
typedef struct {
    size_t count;
    size_t unlike_last; /* how many of them differ from the base's last delta */
    bool respelled;
} DeltaSize;

static DeltaSize inherit_changes(Assembler *assembler, const RecentBase *base, uint64_t mark)
{
    DeltaSize difference = {.count = base->last_delta != NULL ? base->last_delta->count : 0};
    for (size_t i = 0; i < difference.count; i++) {
        AdField *field = assembler->changed[i] = base->delta_form->fields[i];
        field->mark = mark;
        difference.unlike_last += field->value != base->last_delta->values[i];
        difference.respelled |= field->name != base->delta_form->layout->names[i];
    }
    return difference;
}

static bool is_addition(const AdField *field, const RecentBase *base)
{
    return field->value != NULL && ad_layout_find(base->ad->layout, field->name) < 0;
}

/* Appends to the changes those of the draft's `missing` fields that the base lacks and that are not there. */
static size_t list_additions(Assembler *assembler, const RecentBase *base, size_t count, size_t missing,
                             uint64_t mark)
{
    for (size_t i = 0; i < count && missing > 0; i++)
        missing -= is_addition(assembler->changed[i], base);
    for (AdField **field = assembler->draft->fields; missing > 0; field++) {
        if ((*field)->mark != mark && is_addition(*field, base)) {
            assembler->changed[count++] = *field;
            missing--;
        }
    }
    return count;
}

/* For a draft in the order of the last ad, which is the base or its last delta. */
static size_t list_touched(Assembler *assembler, size_t count, uint64_t mark)
{
    const AdDraft *draft = assembler->draft;
    for (size_t i = 0; i < draft->touched_count; i++)
        if (draft->touched[i]->mark != mark)
            assembler->changed[count++] = draft->touched[i];
    return count;
}

/* Gives up once there are more than `most`. */
static size_t list_differences(Assembler *assembler, const RecentBase *base, size_t count, size_t most,
                               uint64_t mark)
{
    size_t missing = assembler->draft->count;
    const Ad *ad = base->ad;
    const Name *const *names = ad->layout->names;
    AdField *const *fields = base->form->fields;
    for (uint32_t i = 0, end = ad->count; i < end; i++) {
        AdField *field = fields[i];
        missing -= field->value != NULL;
        if (G_UNLIKELY((field->value != ad->values[i] || field->name != names[i]) && field->mark != mark)) {
            field->mark = mark;
            assembler->changed[count++] = field;
            if (count > most)
                return count;
        }
    }
    return list_additions(assembler, base, count, missing, mark);
}

/* False if the base is a poor one for the draft. */
static bool compare(Assembler *assembler, const RecentBase *base, DeltaSize *difference)
{
    uint64_t mark = ++assembler->clock;
    *difference = inherit_changes(assembler, base, mark);
    size_t inherited = difference->count, half = assembler->draft->count / 2;
    size_t most = inherited > 0 ? MIN(half, JUMP * (inherited + 1)) : half;
    difference->count = base == assembler->current && assembler->draft->inherited > 0
                            ? list_touched(assembler, inherited, mark)
                            : list_differences(assembler, base, inherited, most, mark);
    difference->unlike_last += difference->count - inherited;
    return difference->count <= most && difference->count <= JUMP * (difference->unlike_last + 2);
}

/* NULL if the base is a poor one for the draft. */
static const Ad *delta_on(Assembler *assembler, RecentBase *base)
{
    DeltaSize difference;
    if (base == NULL || !compare(assembler, base, &difference))
        return NULL;
    assembler->current = base;
    base->last_use = assembler->clock;
    if (difference.count == 0)
        return ad_ref(base->ad);
    if (base->last_delta == NULL || difference.count != base->last_delta->count || difference.respelled)
        base->delta_form = form_of(assembler, assembler->changed, difference.count);
    ad_unref(base->last_delta);
    base->last_delta = ad_from_form(base->delta_form, base->ad);
    return ad_ref(base->last_delta);
}

static Sketch sketch_of(const Assembler *assembler)
{
    Sketch sketch;
    for (size_t i = 0; i < SKETCH_BYTES; i++)
        sketch.bytes[i] = assembler->probes[i] != NULL ? scramble(assembler->probes[i]->value) >> 56 : 0;
    return sketch;
}

static RecentBase *nearest_base(const Assembler *assembler, const Sketch *sketch)
{
    RecentBase *nearest = NULL;
    uint8_t least = UINT8_MAX;
    for (size_t i = 0; i < assembler->base_count; i++) {
        RecentBase *base = assembler->bases[i];
        uint8_t distance = 0;
        for (size_t j = 0; j < SKETCH_BYTES; j++)
            distance += base->sketch.bytes[j] != sketch->bytes[j];
        if (distance < least ||
            (nearest != NULL && distance == least && base->last_use > nearest->last_use)) {
            least = distance;
            nearest = base;
        }
    }
    return nearest;
}

static RecentBase *vacate_base(Assembler *assembler)
{
    if (assembler->base_count < BASE_COUNT)
        return assembler->bases[assembler->base_count++] = allocate(assembler, sizeof(RecentBase));
    RecentBase *oldest = assembler->bases[0];
    for (size_t i = 1; i < BASE_COUNT; i++)
        if (assembler->bases[i]->last_use < oldest->last_use)
            oldest = assembler->bases[i];
    ad_unref(oldest->ad);
    ad_unref(oldest->last_delta);
    return oldest;
}

static const Ad *on_another_base(Assembler *assembler)
{
    Sketch sketch = sketch_of(assembler);
    RecentBase *nearest = nearest_base(assembler, &sketch);
    const Ad *delta = nearest != assembler->current ? delta_on(assembler, nearest) : NULL;
    if (delta != NULL)
        return delta;
    const FieldLayout *form = form_of(assembler, assembler->draft->fields, assembler->draft->count);
    RecentBase *base = assembler->current = vacate_base(assembler);
    *base = (RecentBase){
        .ad = ad_from_form(form, NULL), .form = form, .last_use = assembler->clock, .sketch = sketch};
    return ad_ref(base->ad);
}

#ifdef CHECK_INVARIANTS
static bool is_ad_of_draft(const Ad *ad, const AdDraft *draft)
{
    for (size_t i = 0; i < draft->count; i++)
        if (ad_lookup(ad, draft->fields[i]->name) != draft->fields[i]->value)
            return false;
    return ad_size(ad) == draft->count;
}
#endif

const Ad *assembler_finish(Assembler *assembler)
{
    AdDraft *draft = assembler->draft;
    if (draft->count < draft->inherited)
        draft_depart(draft);
    const Ad *ad = delta_on(assembler, assembler->current);
    if (ad == NULL)
        ad = on_another_base(assembler);
    INVARIANT(is_ad_of_draft(ad, draft));
    /* The current base or its last delta keeps these values alive. */
    draft->inherited = draft->count;
    draft->count = draft->touched_count = 0;
    return ad;
}
