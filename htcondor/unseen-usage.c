/* The notes are the pool's size, each submitter's usage, and the number of slots under each list of
 * concurrency limits. What is unseen of each is what was noted, less the claims from that time that are seen
 * again. Claims that have ended meanwhile are never seen, so no submitter's is taken to be more than the pool
 * still lacks. */
#include "htcondor/unseen-usage.h"

#include "htcondor/in-flight.h"

#define USAGE_NOTES "usage"
#define SIZE_NOTE "usage-size"

static const Ad *size_note(const Ledger *ledger)
{
    const GPtrArray *notes = ledger_notes(ledger, USAGE_NOTES);
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        if (g_str_equal(literal_text(notes->pdata[i], NAME("Name")), SIZE_NOTE))
            return notes->pdata[i];
    return NULL;
}

static double missing_weight(const Ledger *ledger, const Pool *pool)
{
    const Ad *size = size_note(ledger);
    return size != NULL ? literal_number(size, NAME("Amount")) - pool_size(pool) : 0;
}

bool unseen_usage_is_possible(const Ledger *ledger, const Pool *pool)
{
    return missing_weight(ledger, pool) > TOLERANCE && ledger_notes(ledger, USAGE_NOTES)->len > 1;
}

static GHashTable *amounts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static double *amount_of(GHashTable *amounts, const char *key)
{
    double *amount = g_hash_table_lookup(amounts, key);
    if (amount == NULL)
        g_hash_table_insert(amounts, (char *)key, amount = g_new0(double, 1));
    return amount;
}

static void put_stand_in(const UnseenUsage *unseen, CycleDriver *driver, double weight, const Name *name,
                         const char *value)
{
    g_autofree char *slot = g_strdup_printf("unseen%u", unseen->entries->len);
    AdBuilder *builder = stand_in_new(NULL, slot, weight);
    ad_builder_set_string(builder, name, value);
    /* Later than any note, so that it is not taken for a claim that is seen. */
    ad_builder_set(builder, NAME("EnteredCurrentState"), value_integer(INT64_MAX));
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    DriverEntry *entry = NULL;
    driver_put_at(driver, ENTRY_SLOT, &entry, ad, NULL);
    g_ptr_array_add(unseen->entries, entry);
}

void unseen_usage_count(UnseenUsage *unseen, CycleDriver *driver, const Ledger *ledger, int64_t now)
{
    for (guint i = 0; i < unseen->entries->len; i++)
        driver_put_at(driver, ENTRY_SLOT, (DriverEntry **)&unseen->entries->pdata[i], NULL, NULL);
    g_ptr_array_set_size(unseen->entries, 0);
    if (now >= unseen->until || !unseen_usage_is_possible(ledger, driver->pool)) {
        unseen->until = 0;
        return;
    }
    int64_t noted = literal_integer(size_note(ledger), NAME("Updated"));
    g_autoptr(GHashTable) usage = amounts_new(), holders = amounts_new();
    const GPtrArray *slots = pool_slots(driver->pool), *notes = ledger_notes(ledger, USAGE_NOTES);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant != NULL && literal_integer(slot->ad, NAME("EnteredCurrentState")) <= noted) {
            *amount_of(usage, slot->occupant->name) += slot_charge(slot);
            *amount_of(holders, literal_text(slot->ad, NAME("ConcurrencyLimits"))) += 1;
        }
    }
    double missing = missing_weight(ledger, driver->pool);
    for (guint i = 0; i < notes->len; i++) {
        const char *submitter = literal_string(notes->pdata[i], NAME("Submitter"));
        const char *limits = literal_string(notes->pdata[i], NAME("Limits"));
        double amount = literal_number(notes->pdata[i], NAME("Amount"));
        if (submitter != NULL && (amount -= *amount_of(usage, submitter)) > TOLERANCE)
            put_stand_in(unseen, driver, MIN(amount, missing), NAME("RemoteUser"), submitter);
        /* A pending claim holds its limits without being anybody's usage. */
        for (int k = 0; limits != NULL && k < amount - *amount_of(holders, limits); k++)
            put_stand_in(unseen, driver, 1, NAME("PreemptingConcurrencyLimits"), limits);
    }
}

static void add_note(GPtrArray *notes, const Name *kind, const char *subject, double amount)
{
    g_autofree char *name = g_strconcat("usage/", kind->text, "/", subject, NULL);
    AdBuilder *note = ledger_note_new(USAGE_NOTES, name);
    ad_builder_set_string(note, kind, subject);
    ad_builder_set(note, NAME("Amount"), quantity_value(amount));
    g_ptr_array_add(notes, (gpointer)ad_builder_end(note));
}

void unseen_usage_note(const UnseenUsage *unseen, Ledger *ledger, const Pool *pool, int64_t now)
{
    if (unseen->until != 0)
        return;
    g_autoptr(GPtrArray) notes = ad_array_new();
    AdBuilder *size = ledger_note_new(USAGE_NOTES, SIZE_NOTE);
    ad_builder_set(size, NAME("Amount"), quantity_value(pool_size(pool)));
    ad_builder_set(size, NAME("Updated"), value_integer(now));
    g_ptr_array_add(notes, (gpointer)ad_builder_end(size));
    const GPtrArray *submitters = pool_submitters(pool), *slots = pool_limit_holders(pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        if (submitter->usage > 0)
            add_note(notes, NAME("Submitter"), submitter->name, submitter->usage);
    }
    g_autoptr(GHashTable) holders = amounts_new();
    for (guint i = 0; i < slots->len; i++)
        *amount_of(holders, literal_text(((const Slot *)slots->pdata[i])->ad, NAME("ConcurrencyLimits"))) +=
            1;
    GHashTableIter iter;
    gpointer limits, count;
    for (g_hash_table_iter_init(&iter, holders); g_hash_table_iter_next(&iter, &limits, &count);)
        if (*(const char *)limits != '\0')
            add_note(notes, NAME("Limits"), limits, *(const double *)count);
    ledger_set_notes(ledger, USAGE_NOTES, notes);
}
