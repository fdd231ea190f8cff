#include "negotiator/pool/signature.h"

#include "negotiator/pool/hash.h"
#include "negotiator/pool/submitter-figures.h"

static guint word_hash(gconstpointer key)
{
    const TargetRef *mention = key;
    return (guint)hash_step(hash_step(0, (uintptr_t)mention->name), (uintptr_t)mention->guard);
}

static gboolean word_equal(gconstpointer left, gconstpointer right)
{
    const TargetRef *a = left;
    const TargetRef *b = right;
    return a->name == b->name && a->guard == b->guard;
}

static void word_free(gpointer data)
{
    Word *word = data;
    name_unref(word->mention.name);
    name_unref(word->mention.guard);
    g_free(word);
}

void vocabulary_init(Vocabulary *vocabulary)
{
    *vocabulary = (Vocabulary){.words = g_ptr_array_new(),
                               .unusual = g_ptr_array_new(),
                               .index = g_hash_table_new_full(word_hash, word_equal, word_free, NULL)};
}

void vocabulary_clear(Vocabulary *vocabulary)
{
    g_ptr_array_unref(vocabulary->words);
    g_ptr_array_unref(vocabulary->unusual);
    g_hash_table_unref(vocabulary->index);
}

Word *vocabulary_use(Vocabulary *vocabulary, TargetRef mention)
{
    Word *word = g_hash_table_lookup(vocabulary->index, &mention);
    if (word == NULL) {
        word = g_new0(Word, 1);
        word->mention.name = mention.name != NULL ? name_ref(mention.name) : NULL;
        word->mention.guard = mention.guard != NULL ? name_ref(mention.guard) : NULL;
        g_hash_table_add(vocabulary->index, word);
        g_ptr_array_add(vocabulary->words, word);
    }
    word->users++;
    return word;
}

static void summarise(Vocabulary *vocabulary)
{
    g_ptr_array_set_size(vocabulary->unusual, 0);
    vocabulary->standing = 0;
    for (guint i = 0; i < vocabulary->words->len; i++) {
        TargetRef *word = vocabulary->words->pdata[i];
        if (word->name == NULL || word->guard != NULL)
            g_ptr_array_add(vocabulary->unusual, word);
        else
            vocabulary->standing |= figure_bit(word->name);
    }
}

bool vocabulary_settle(Vocabulary *vocabulary, guint *first_new)
{
    GPtrArray *words = vocabulary->words;
    guint old = vocabulary->settled;
    if (vocabulary->may_have_lost) {
        guint kept = 0;
        for (guint i = 0; i < words->len; i++) {
            Word *word = words->pdata[i];
            if (word->users > 0) {
                words->pdata[kept++] = word;
                continue;
            }
            old -= i < vocabulary->settled;
            g_hash_table_remove(vocabulary->index, word);
        }
        g_ptr_array_set_size(words, (gint)kept);
    }
    bool changed = old != vocabulary->settled || old != words->len;
    if (first_new != NULL)
        *first_new = old;
    vocabulary->settled = words->len;
    vocabulary->may_have_lost = false;
    if (changed)
        summarise(vocabulary);
    return changed;
}

/* There can be far more words than an ad has attributes: each GPU's ad has a name of its own. */
void vocabulary_visit(const Vocabulary *vocabulary, const Ad *ad,
                      void (*visit)(const TargetRef *word, void *data), void *data)
{
    bool many = vocabulary->settled > 2 * (ad->count + (ad->base != NULL ? ad->base->count : 0));
    const GPtrArray *listed = many ? vocabulary->unusual : vocabulary->words;
    for (guint i = 0; i < (many ? listed->len : vocabulary->settled); i++)
        visit(listed->pdata[i], data);
    for (; many && ad != NULL; ad = ad->base) {
        for (uint32_t i = 0; i < ad->count; i++) {
            const Word *word =
                g_hash_table_lookup(vocabulary->index, &(TargetRef){.name = ad->layout->names[i]->key});
            if (word != NULL)
                visit(&word->mention, data);
        }
    }
}

static guint closure_hash(gconstpointer key)
{
    const Closure *closure = key;
    return (guint)hash_step(closure->hash, closure->variant);
}

static gboolean closure_equal(gconstpointer left, gconstpointer right)
{
    const Closure *a = left;
    const Closure *b = right;
    if (a->hash != b->hash || a->variant != b->variant || a->lookup_count != b->lookup_count)
        return FALSE;
    for (uint32_t i = 0; i < a->lookup_count; i++)
        if (a->lookups[i].name != b->lookups[i].name ||
            !lookups_agree(a->lookups[i].expr, b->lookups[i].expr, a->any_literal))
            return FALSE;
    return TRUE;
}

void closure_table_init(ClosureTable *table, Vocabulary *vocabulary, bool any_literal)
{
    *table = (ClosureTable){g_hash_table_new(closure_hash, closure_equal), vocabulary, any_literal,
                            g_array_new(FALSE, FALSE, sizeof(Lookup))};
}

void closure_table_clear(ClosureTable *table)
{
    g_hash_table_unref(table->closures);
    g_array_unref(table->scratch);
}

/* Absent attributes are left out: which ones they are follows from those that are present. */
static Closure make_key(ClosureTable *table, const Findings *findings, uint64_t variant)
{
    if (table->scratch->len < findings->lookup_count)
        g_array_set_size(table->scratch, findings->lookup_count);
    Closure key = {.lookups = (Lookup *)(void *)table->scratch->data,
                   .any_literal = table->any_literal,
                   .variant = variant};
    for (uint32_t i = 0; i < findings->lookup_count; i++) {
        Lookup lookup = findings->lookups[i];
        if (lookup.expr == NULL)
            continue;
        key.hash += hash_step(lookup.name->hash,
                              table->any_literal ? hash_unless_literal(lookup.expr) : expr_hash(lookup.expr));
        key.lookups[key.lookup_count++] = lookup;
    }
    return key;
}

static Closure *closure_new(ClosureTable *table, const Closure *key, const Findings *findings)
{
    Closure *closure = g_malloc(sizeof *closure + key->lookup_count * sizeof(Lookup) +
                                findings->target_count * sizeof(Word *));
    *closure = *key;
    closure->ad = ad_ref(findings->ad);
    closure->traits = findings->traits;
    closure->standing = findings->standing;
    closure->whole = findings->whole;
    closure->lookups = (Lookup *)(closure + 1);
    for (uint32_t i = 0; i < key->lookup_count; i++)
        closure->lookups[i] = key->lookups[i];

    closure->words = (Word **)(closure->lookups + key->lookup_count);
    closure->word_count = findings->target_count;
    for (uint32_t i = 0; i < findings->target_count; i++) {
        if (findings->words[i] == NULL)
            findings->words[i] = vocabulary_use(table->vocabulary, findings->targets[i]);
        else
            findings->words[i]->users++;
        closure->words[i] = findings->words[i];
        closure->reads_any_target |= findings->targets[i].name == NULL;
    }
    g_hash_table_add(table->closures, closure);
    return closure;
}

Closure *closure_acquire(ClosureTable *table, const Findings *findings, uint64_t variant)
{
    Closure key = make_key(table, findings, variant);
    Closure *closure = g_hash_table_lookup(table->closures, &key);
    if (closure == NULL)
        closure = closure_new(table, &key, findings);
    closure->users++;
    return closure;
}

void closure_release(ClosureTable *table, Closure *closure)
{
    if (closure == NULL || --closure->users > 0)
        return;
    g_hash_table_remove(table->closures, closure);
    for (uint32_t i = 0; i < closure->word_count; i++)
        if (--closure->words[i]->users == 0)
            table->vocabulary->may_have_lost = true;
    ad_unref(closure->ad);
    g_free(closure);
}
