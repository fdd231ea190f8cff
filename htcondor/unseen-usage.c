/* Usage is noted for each schedd: the weight of each submitter's claims, and the number of claims under each
 * list of concurrency limits. Two things bound what is unseen of each amount, and neither is ever too little:
 * - what was noted, less the claims from that time that have been seen since;
 * - once the schedd has listed its running jobs, those of them whose slots are not seen.
 * The first alone would keep claims that ended while the collector was down. The second alone would have
 * nothing of a schedd that has not advertised yet, and would count jobs that run in other pools. */
#include "htcondor/unseen-usage.h"

#include "htcondor/for-each.h"

#include <math.h>
#include <string.h>

#define USAGE_NOTES "usage"

typedef struct {
    char *schedd;
    const Name *kind; /* Submitter or Limits */
    char *subject;
    double amount;
} Usage;

struct UnseenUsage {
    const InFlight *in_flight;
    GHashTable *noted; /* a set of Usage, less what has been seen */
    GHashTable *seen;  /* the names of those slots */
    int64_t noted_at, until;
    GPtrArray *entries; /* of DriverEntry: the stand-in slots */
};

static guint usage_hash(gconstpointer data)
{
    const Usage *usage = data;
    return g_str_hash(usage->schedd) * 31 + g_str_hash(usage->subject);
}

static gboolean usage_equal(gconstpointer left, gconstpointer right)
{
    const Usage *a = left, *b = right;
    return name_equal(a->kind, b->kind) && g_str_equal(a->subject, b->subject) &&
           g_str_equal(a->schedd, b->schedd);
}

static void usage_free(gpointer data)
{
    Usage *usage = data;
    g_free(usage->schedd);
    g_free(usage->subject);
    g_free(usage);
}

static GHashTable *usage_table_new(void)
{
    return g_hash_table_new_full(usage_hash, usage_equal, usage_free, NULL);
}

static void add_usage(GHashTable *table, const char *schedd, const Name *kind, const char *subject,
                      double amount)
{
    if (*subject == '\0')
        return;
    Usage *usage = g_hash_table_lookup(table, &(Usage){(char *)schedd, kind, (char *)subject, 0});
    if (usage == NULL) {
        usage = g_memdup2(&(Usage){g_strdup(schedd), kind, g_strdup(subject), 0}, sizeof *usage);
        g_hash_table_add(table, usage);
    }
    usage->amount += amount;
}

/* `sign` is 1 to add it, and -1 to take it off. */
static void add_claim(GHashTable *table, const char *schedd, const char *submitter, double weight,
                      const char *limits, int sign)
{
    add_usage(table, schedd, NAME("Submitter"), submitter, sign * weight);
    g_autofree char *lower = *limits != '\0' ? g_ascii_strdown(limits, -1) : NULL;
    add_usage(table, schedd, NAME("Limits"), lower ?: "", sign);
}

static void add_slot(GHashTable *table, const Slot *slot, int sign)
{
    const char *limits = literal_string(slot->ad, NAME("ConcurrencyLimits"))
                             ?: literal_text(slot->ad, NAME("PreemptingConcurrencyLimits"));
    add_claim(table, literal_text(slot->ad, NAME("RemoteScheddName")),
              slot->occupant != NULL ? slot->occupant->name : "", slot_charge(slot), limits, sign);
}

UnseenUsage *unseen_usage_new(const InFlight *in_flight)
{
    UnseenUsage *unseen = g_new(UnseenUsage, 1);
    *unseen = (UnseenUsage){in_flight, usage_table_new(),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .entries = g_ptr_array_new()};
    return unseen;
}

void unseen_usage_read(UnseenUsage *unseen, const Ledger *ledger)
{
    const GPtrArray *notes = ledger_notes(ledger, USAGE_NOTES);
    const Name *const kinds[] = {NAME("Submitter"), NAME("Limits")};
    for (guint i = 0; notes != NULL && i < notes->len; i++) {
        const Ad *note = notes->pdata[i];
        unseen->noted_at = literal_integer(note, NAME("Updated"));
        for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++)
            add_usage(unseen->noted, literal_text(note, NAME("Schedd")), kinds[k],
                      literal_text(note, kinds[k]), literal_number(note, NAME("Amount")));
    }
}

bool unseen_usage_is_possible(const UnseenUsage *unseen)
{
    return g_hash_table_size(unseen->noted) > 0;
}

void unseen_usage_set_end(UnseenUsage *unseen, int64_t until)
{
    unseen->until = until;
}

static void take_off_seen(const UnseenUsage *unseen, const Pool *pool)
{
    const GPtrArray *slots = pool_slots(pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->data != NULL && slot->occupant != NULL &&
            literal_integer(slot->ad, NAME("EnteredCurrentState")) <= unseen->noted_at &&
            g_hash_table_add(unseen->seen, g_strdup(slot->name)))
            add_slot(unseen->noted, slot, -1);
    }
}

/* A job's limits may be an expression, whose value only its slot shows. Those are added up as these. */
#define ANY_LIMITS "*"

static GHashTable *running_on_unseen_slots(Pool *pool)
{
    GHashTable *running = usage_table_new();
    const GPtrArray *jobs = pool_other_jobs(pool);
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = ((const Job *)jobs->pdata[i])->ad;
        const Slot *slot = pool_find_slot(pool, literal_text(job, NAME("RemoteHost")));
        if (slot != NULL && slot->occupant != NULL)
            continue;
        const char *id = literal_text(job, NAME("GlobalJobId"));
        g_autofree char *schedd = g_strndup(id, strcspn(id, "#"));
        Value limits = ad_literal(job, NAME("ConcurrencyLimits"));
        add_claim(running, schedd, literal_text(job, NAME("HaggleSubmitter")),
                  literal_number_or(job, NAME("MachineAttrSlotWeight0"), INFINITY),
                  limits.type == VALUE_ERROR ? ANY_LIMITS : literal_text(job, NAME("ConcurrencyLimits")), 1);
    }
    return running;
}

static double amount_in(GHashTable *table, const Usage *like, const char *subject)
{
    const Usage *usage = g_hash_table_lookup(table, &(Usage){like->schedd, like->kind, (char *)subject, 0});
    return usage != NULL ? usage->amount : 0;
}

static void put_stand_in(const UnseenUsage *unseen, const Usage *usage, double weight, const Name *name)
{
    g_autofree char *slot = g_strdup_printf("unseen%u", unseen->entries->len);
    AdBuilder *builder = stand_in_new(NULL, slot, weight, usage->schedd);
    ad_builder_set_string(builder, name, usage->subject);
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    DriverEntry *entry = NULL;
    driver_put_at(unseen->in_flight->driver, ENTRY_SLOT, &entry, ad, NULL);
    g_ptr_array_add(unseen->entries, entry);
}

/* Such a claim may yet turn into a job on a slot that is not seen. */
static bool has_noted_claims(const UnseenUsage *unseen)
{
    const IssuedClaim *claim;
    FOR_EACH(issued_claims_table(unseen->in_flight->issued), claim)
        if (claim->time <= unseen->noted_at)
            return true;
    return false;
}

void unseen_usage_count(UnseenUsage *unseen, int64_t now)
{
    const InFlight *in_flight = unseen->in_flight;
    for (guint i = 0; i < unseen->entries->len; i++)
        driver_put_at(in_flight->driver, ENTRY_SLOT, (DriverEntry **)&unseen->entries->pdata[i], NULL, NULL);
    g_ptr_array_set_size(unseen->entries, 0);
    if (unseen_usage_is_possible(unseen) && now < unseen->until) {
        take_off_seen(unseen, in_flight->driver->pool);
        g_autoptr(GHashTable) running = running_on_unseen_slots(in_flight->driver->pool);
        const Usage *usage;
        FOR_EACH(unseen->noted, usage) {
            double amount = usage->amount;
            if (amount > TOLERANCE && schedds_have_all_running(in_flight->schedds, usage->schedd))
                amount = fmin(amount, amount_in(running, usage, usage->subject) +
                                          amount_in(running, usage, ANY_LIMITS));
            bool is_limits = name_equal(usage->kind, NAME("Limits"));
            if (!is_limits && amount > TOLERANCE)
                put_stand_in(unseen, usage, amount, NAME("RemoteUser"));
            /* A pending claim holds its limits without being anybody's usage. */
            for (int k = 0; is_limits && k < amount; k++)
                put_stand_in(unseen, usage, 1, NAME("PreemptingConcurrencyLimits"));
        }
    }
    if (unseen->entries->len == 0 && (now >= unseen->until || !has_noted_claims(unseen))) {
        g_hash_table_remove_all(unseen->noted);
        g_hash_table_remove_all(unseen->seen);
    }
    schedds_want_all_running(in_flight->schedds, unseen_usage_is_possible(unseen));
}

void unseen_usage_note(const UnseenUsage *unseen, Ledger *ledger, int64_t now)
{
    g_autoptr(GHashTable) all = usage_table_new();
    const GPtrArray *slots = pool_slots(unseen->in_flight->driver->pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant != NULL || slot->data == NULL)
            add_slot(all, slot, 1);
    }
    const IssuedClaim *claim;
    FOR_EACH(issued_claims_table(unseen->in_flight->issued), claim)
        if (!claim->is_in_pool && issued_claim_counts(claim))
            add_claim(all, claim->schedd_name, claim->submitter, claim->cost, claim->limits, 1);
    g_autoptr(GPtrArray) notes = ad_array_new();
    const Usage *usage;
    FOR_EACH(all, usage) {
        g_autofree char *name =
            g_strjoin("/", USAGE_NOTES, usage->schedd, usage->kind->text, usage->subject, NULL);
        AdBuilder *note = ledger_note_new(USAGE_NOTES, name);
        ad_builder_set_string(note, NAME("Schedd"), usage->schedd);
        ad_builder_set_string(note, usage->kind, usage->subject);
        ad_builder_set(note, NAME("Amount"), quantity_value(usage->amount));
        ad_builder_set(note, NAME("Updated"), value_integer(now));
        g_ptr_array_add(notes, (gpointer)ad_builder_end(note));
    }
    ledger_set_notes(ledger, USAGE_NOTES, notes);
}
