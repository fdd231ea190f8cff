/* A startd sends a slot's private ad with each update, and it is small. So each look asks for the private ads
 * of the last few seconds, and for public ones only if some of those are new. In the other order, a slot that
 * is claimed meanwhile would look free, with an id that preempts.
 *
 * That shows no slot that has gone or has no private ad. A partitionable slot says which dynamic slots it
 * still has, and a listing of all names, every so often, finds the rest.
 *
 * A look costs a pass over the collector's ads there, and here only what has changed. */
#include "htcondor/collector-slots.h"

#include "htcondor/for-each.h"
#include "htcondor/pace.h"
#include "htcondor/slot-ads.h"
#include "negotiator/driver/pool-clock.h"
#include "negotiator/pool/slot-names.h"

#include <math.h>
#include <string.h>

enum {
    LISTING_SECONDS = 5,
    /* For whole seconds, and for ads that another collector has stamped and forwarded. */
    MARGIN_SECONDS = 3,
};

struct CollectorSlots {
    CycleDriver *driver;
    Setup *setup;
    SlotQueries queries;
    GHashTable *by_name;                /* of CollectorSlot */
    GHashTable *secrets;                /* private ads, by name and address */
    GHashTable *children;               /* by the parent's name, a set of CollectorSlot */
    GHashTable *closed;                 /* a set of CollectorSlot, as are the next two */
    GHashTable *behind;                 /* kept in the pool as they were */
    GHashTable *outdated;               /* in the pool */
    bool lost_any;                      /* since the pool was updated */
    double as_of, listed_at;            /* 0 until all have been fetched */
    double covered_until, last_seconds; /* no private ad from before is missing; how long that query took */
    Pace news, routine;
    double quiet_seconds, busy_seconds, listing_seconds; /* that the last look of each kind took */
    guint counts[IP_VERSIONS_COUNT];
};

static guint hash_slot(gconstpointer ad)
{
    return g_str_hash(literal_text(ad, NAME("Name")));
}

static gboolean same_name(gconstpointer a, gconstpointer b)
{
    return g_str_equal(literal_text(a, NAME("Name")), literal_text(b, NAME("Name")));
}

static gboolean same_slot(gconstpointer a, gconstpointer b)
{
    return same_name(a, b) && g_str_equal(slot_ad_address(a), slot_ad_address(b));
}

static int64_t last_heard(const Ad *slot)
{
    return literal_integer_or(slot, NAME("LastHeardFrom"), 0);
}

static const char *name_of(const CollectorSlot *slot)
{
    return literal_text(slot->ad, NAME("Name"));
}

CollectorSlots *collector_slots_new(CycleDriver *driver)
{
    CollectorSlots *slots = g_new(CollectorSlots, 1);
    *slots = (CollectorSlots){
        driver,
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .secrets = g_hash_table_new_full(hash_slot, same_slot, (GDestroyNotify)ad_unref, NULL),
        .children =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref),
        .closed = g_hash_table_new(NULL, NULL),
        .behind = g_hash_table_new(NULL, NULL),
        .outdated = g_hash_table_new(NULL, NULL),
    };
    return slots;
}

CollectorSlot *collector_slots_find(const CollectorSlots *slots, const char *name)
{
    return g_hash_table_lookup(slots->by_name, name);
}

guint collector_slots_count(const CollectorSlots *slots, IpVersions versions)
{
    return slots->counts[versions];
}

static void note_kinship(const CollectorSlots *slots, CollectorSlot *slot, bool is_there)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    const char *parent = parent_slot_name(name_of(slot), scratch);
    if (parent == NULL)
        return;
    GHashTable *children = g_hash_table_lookup(slots->children, parent);
    if (children == NULL)
        g_hash_table_insert(slots->children, g_strdup(parent), children = g_hash_table_new(NULL, NULL));
    if (is_there)
        g_hash_table_add(children, slot);
    else if (g_hash_table_remove(children, slot) && g_hash_table_size(children) == 0)
        g_hash_table_remove(slots->children, parent);
}

static void remove_slot(CollectorSlots *slots, CollectorSlot *slot)
{
    slots->lost_any |= slot->entry != NULL;
    driver_put_at(slots->driver, ENTRY_SLOT, &slot->entry, NULL, NULL);
    note_kinship(slots, slot, false);
    slots->counts[slot->ip_versions]--;
    g_hash_table_remove(slots->closed, slot);
    g_hash_table_remove(slots->behind, slot);
    g_hash_table_remove(slots->outdated, slot);
    g_hash_table_remove(slots->by_name, name_of(slot));
    ad_unref(slot->counted);
    ad_unref(slot->ad);
    ad_unref(slot->secrets);
    g_strfreev(slot->claim_ids);
    g_free(slot);
}

/* NULL if nothing has changed. */
static CollectorSlot *put_slot(CollectorSlots *slots, const Ad *ad)
{
    const char *name = literal_text(ad, NAME("Name"));
    const Ad *secrets = g_hash_table_lookup(slots->secrets, ad);
    CollectorSlot *slot = collector_slots_find(slots, name);
    if (slot == NULL) {
        slot = g_new0(CollectorSlot, 1);
        slot->ad = ad_ref(ad);
        g_hash_table_insert(slots->by_name, g_strdup(name), slot);
        note_kinship(slots, slot, true);
        slots->counts[slot->ip_versions]++;
    } else if ((last_heard(ad) < slot->heard && !same_slot(ad, slot->ad)) ||
               (secrets == slot->secrets && !slot->forgotten && ad_equal(ad, slot->ad))) {
        return NULL;
    }
    ad_unref(slot->ad);
    ad_unref(slot->secrets);
    g_strfreev(slot->claim_ids);
    slot->ad = ad_ref(ad);
    slot->secrets = secrets != NULL ? ad_ref(secrets) : NULL;
    slot->claim_ids = secrets != NULL ? slot_ad_claim_ids(secrets) : NULL;
    slot->heard = last_heard(ad);
    slots->counts[slot->ip_versions]--;
    slot->ip_versions = ip_versions_of(slot_ad_address(ad));
    slots->counts[slot->ip_versions]++;
    slot->forgotten = slot->disowned = false;
    g_hash_table_add(slots->outdated, slot);
    return slot;
}

/* A startd sends a parent's ad before those of its new children, so one that is no newer and not named is
 * over. */
static void disown_children(const CollectorSlots *slots, const CollectorSlot *parent)
{
    GHashTable *children = g_hash_table_lookup(slots->children, name_of(parent));
    g_autoptr(GHashTable) named = children != NULL ? slot_ad_children(parent->ad) : NULL;
    CollectorSlot *child;
    if (named == NULL)
        return;
    FOR_EACH(children, child) {
        bool disowned = literal_number(child->ad, NAME("DynamicSlot")) != 0 &&
                        child->heard <= parent->heard && !g_hash_table_contains(named, name_of(child));
        if (disowned != child->disowned)
            g_hash_table_add(slots->outdated, child);
        child->disowned = disowned;
    }
}

/* A startd that came back at another address leaves its old ads behind. */
static GHashTable *latest_by_name(const GPtrArray *ads)
{
    GHashTable *latest = g_hash_table_new(hash_slot, same_name);
    for (guint i = 0; i < ads->len; i++) {
        const Ad *ad = ads->pdata[i], *rival = g_hash_table_lookup(latest, ad);
        if (*literal_text(ad, NAME("Name")) != '\0' && (rival == NULL || last_heard(rival) < last_heard(ad)))
            g_hash_table_add(latest, (gpointer)ad);
    }
    return latest;
}

static void put_ads(CollectorSlots *slots, const GPtrArray *privates, const GPtrArray *ads)
{
    for (guint i = 0; i < privates->len; i++)
        g_hash_table_add(slots->secrets, (gpointer)ad_ref(privates->pdata[i]));
    g_autoptr(GHashTable) latest = latest_by_name(ads);
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    const Ad *ad;
    FOR_EACH(latest, ad) {
        CollectorSlot *slot = put_slot(slots, ad);
        const char *parent = slot != NULL ? parent_slot_name(name_of(slot), scratch) : NULL;
        if (parent != NULL)
            slot = collector_slots_find(slots, parent);
        if (slot != NULL)
            g_hash_table_add(parents, slot);
    }
    const CollectorSlot *parent;
    FOR_EACH(parents, parent)
        disown_children(slots, parent);
    /* The slot was updated and yet not sent, so it has gone, or has left NEGOTIATOR_SLOT_CONSTRAINT. */
    for (guint i = 0; i < privates->len; i++) {
        CollectorSlot *slot = collector_slots_find(slots, literal_text(privates->pdata[i], NAME("Name")));
        if (slot != NULL && same_slot(slot->ad, privates->pdata[i]) &&
            !g_hash_table_contains(latest, slot->ad))
            remove_slot(slots, slot);
    }
}

/* Takes `since`, which may be NULL. */
static bool query_since(const CollectorSlots *slots, AdQuery query, const Expr *since, GPtrArray *ads,
                        GError **error)
{
    g_autoptr(ConstExpr) constraint = NULL;
    if (since != NULL) {
        constraint = expr_new_binary(OP_GREATER_OR_EQUAL, expr_new_reference(NAME("LastHeardFrom")), since);
        if (query.constraint != NULL)
            constraint = expr_new_binary(OP_AND, constraint, expr_ref(query.constraint));
        query.constraint = constraint;
    }
    return setup_query(slots->setup, &query, ads, error);
}

/* Leaves only the new ones. Gives the earliest time among those, or `since` if that is earlier. */
static int64_t keep_news(const CollectorSlots *slots, GPtrArray *privates, int64_t since)
{
    for (guint i = privates->len; i-- > 0;) {
        const Ad *known = g_hash_table_lookup(slots->secrets, privates->pdata[i]);
        if (known != NULL && ad_equal(known, privates->pdata[i]))
            g_ptr_array_remove_index_fast(privates, i);
        else
            since = MIN(since, last_heard(privates->pdata[i]));
    }
    return since;
}

/* The two ads of an update may be stamped in different seconds. */
static const Expr *second_before(int64_t time)
{
    return time > 1 ? expr_from_integer(time - 1) : NULL;
}

/* Fetches the ads that the collector heard at or after `missed`, or with INT64_MAX those that are recent. */
static bool fetch(CollectorSlots *slots, int64_t missed, GPtrArray *ads, GError **error)
{
    double began = steady_clock();
    /* By the collector's own clock, and with time to spare for a query that waits its turn there. */
    double spare = ceil(2 * slots->last_seconds) + MARGIN_SECONDS;
    g_autofree char *recent = g_strdup_printf("time() - %.0f", ceil(began - slots->covered_until) + spare);
    g_autoptr(GPtrArray) privates = ad_array_new();
    if (!query_since(slots, slots->queries.secrets,
                     missed == INT64_MAX ? expr_parse_trusted(recent) : second_before(missed), privates,
                     error))
        return false;
    double seconds = steady_clock() - began;
    int64_t since = keep_news(slots, privates, missed);
    if (since != INT64_MAX && !query_since(slots, slots->queries.slots, second_before(since), ads, error))
        return false;
    put_ads(slots, privates, ads);
    if (missed == INT64_MAX)
        slots->last_seconds = seconds;
    if (missed == 0 || (missed == INT64_MAX && seconds < spare - 1))
        slots->as_of = slots->covered_until = began;
    return true;
}

int64_t collector_recent_start(const Setup *setup)
{
    g_autoptr(ConstExpr) projection = expr_from_string("StatsLastUpdateTime StatsLifetime");
    g_autoptr(GPtrArray) ads = ad_array_new();
    int64_t now = time(NULL), start = 0;
    setup_query(setup, &(AdQuery){.command = CEDAR_QUERY_COLLECTORS, .projection = projection}, ads, NULL);
    for (guint i = 0; i < ads->len; i++)
        start = MAX(start, literal_integer(ads->pdata[i], NAME("StatsLastUpdateTime")) -
                               literal_integer(ads->pdata[i], NAME("StatsLifetime")));
    /* It takes a moment to have an ad of its own. */
    start = ads->len > 0 ? start : now;
    return (double)(now - start) < setup->recovery_time ? start : 0;
}

static gboolean is_unpaired(gpointer secrets, G_GNUC_UNUSED gpointer same, gpointer slots)
{
    const CollectorSlot *slot = collector_slots_find(slots, literal_text(secrets, NAME("Name")));
    return slot == NULL || slot->secrets != secrets;
}

/* What a restarted collector has not heard of again still runs, and must count towards the limits. */
static void drop_unlisted(CollectorSlots *slots, GHashTable *listed)
{
    g_autoptr(GPtrArray) unlisted = g_ptr_array_new();
    bool any_in_use = false;
    CollectorSlot *slot;
    FOR_EACH(slots->by_name, slot) {
        if (!g_hash_table_contains(listed, slot->ad)) {
            g_ptr_array_add(unlisted, slot);
            any_in_use |= !slot->disowned && slot_ad_occupant(slot->ad) != NULL;
        }
    }
    int64_t restart = any_in_use ? collector_recent_start(slots->setup) : 0;
    double oldest = (double)time(NULL) - 2 * slots->setup->recovery_time;
    for (guint i = 0; i < unlisted->len; i++) {
        slot = unlisted->pdata[i];
        if (slot->disowned || slot->heard > restart || (double)slot->heard < oldest) {
            remove_slot(slots, slot);
        } else if (!slot->forgotten) {
            slot->forgotten = true;
            g_hash_table_add(slots->outdated, slot);
        }
    }
    g_hash_table_foreach_remove(slots->secrets, is_unpaired, slots);
}

static bool list_all(CollectorSlots *slots, GError **error)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    bool is_first = slots->listed_at == 0;
    if (is_first ? !fetch(slots, 0, ads, error)
                 : !setup_query(slots->setup, &slots->queries.names, ads, error))
        return false;
    g_autoptr(GHashTable) listed = latest_by_name(ads);
    drop_unlisted(slots, listed);
    int64_t missed = INT64_MAX;
    const Ad *ad;
    FOR_EACH(listed, ad) {
        CollectorSlot *slot = collector_slots_find(slots, literal_text(ad, NAME("Name")));
        if (slot == NULL || slot->heard != last_heard(ad) || slot->forgotten)
            missed = MIN(missed, MAX(last_heard(ad), 0));
        /* The listed ad is the latest, whatever its time. */
        if (slot != NULL && !same_slot(slot->ad, ad))
            slot->heard = 0;
    }
    g_autoptr(GPtrArray) fetched = ad_array_new();
    return missed == INT64_MAX || fetch(slots, missed, fetched, error);
}

static void follow_setup(CollectorSlots *slots, Setup *setup)
{
    if (slots->setup == setup)
        return;
    SlotQueries queries = slot_queries_new(setup);
    if (slots->setup == NULL || !slot_queries_equal(&queries, &slots->queries) ||
        !g_strv_equal((const char *const *)setup->collectors, (const char *const *)slots->setup->collectors))
        slots->listed_at = 0;
    CollectorSlot *slot;
    if (slots->setup != NULL && slots->setup->counts_starts != setup->counts_starts)
        FOR_EACH(slots->by_name, slot)
            g_hash_table_add(slots->outdated, slot);
    slot_queries_clear(&slots->queries);
    g_clear_pointer(&slots->setup, setup_unref);
    slots->queries = queries;
    slots->setup = setup_ref(setup);
}

bool collector_slots_look(CollectorSlots *slots, Setup *setup, bool thorough, GError **error)
{
    follow_setup(slots, setup);
    double began = steady_clock();
    bool succeeded = true;
    if (slots->listed_at != 0 && pace_allows(&slots->news, began)) {
        g_autoptr(GPtrArray) ads = ad_array_new();
        succeeded = fetch(slots, INT64_MAX, ads, error);
        double now = steady_clock();
        double *last = ads->len > 0 ? &slots->busy_seconds : &slots->quiet_seconds;
        pace_charge(&slots->news, SHARE_FOR_NEWS, pace_cost(last, now - began), now);
        began = now;
    }
    bool is_due = thorough || began >= slots->listed_at + MIN(LISTING_SECONDS, setup->interval);
    if (succeeded && (slots->listed_at == 0 || (is_due && pace_allows(&slots->routine, began)))) {
        succeeded = list_all(slots, error);
        double now = steady_clock();
        pace_charge(&slots->routine, SHARE_FOR_ROUTINE / 2, pace_cost(&slots->listing_seconds, now - began),
                    now);
        slots->listed_at = succeeded ? now : slots->listed_at;
    }
    return succeeded;
}

double collector_slots_as_of(const CollectorSlots *slots)
{
    return slots->as_of;
}

static void set_closed(const CollectorSlots *slots, CollectorSlot *slot, bool closed)
{
    if (slot->closed != closed)
        g_hash_table_add(slots->outdated, slot);
    slot->closed = closed;
}

static bool is_of_any(const CollectorSlot *slot, GHashTable *names, GString *scratch)
{
    return g_hash_table_size(names) > 0 &&
           (g_hash_table_contains(names, name_of(slot)) ||
            g_hash_table_contains(names, parent_slot_name(name_of(slot), scratch) ?: ""));
}

/* Brings `counted` up to date, but for the slots that `kept` names and their children. */
static void count_latest_ads(const CollectorSlots *slots, GHashTable *kept)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    CollectorSlot *slot;
    FOR_EACH(slots->behind, slot) {
        if (!is_of_any(slot, kept, scratch)) {
            g_hash_table_add(slots->outdated, slot);
            g_hash_table_iter_remove(iter);
        }
    }
    FOR_EACH(slots->outdated, slot) {
        if (is_of_any(slot, kept, scratch)) {
            g_hash_table_add(slots->behind, slot);
        } else {
            ad_unref(slot->counted);
            slot->counted = slot->disowned ? NULL : ad_ref(slot->ad);
        }
    }
}

bool collector_slots_update_pool(CollectorSlots *slots, GHashTable *closed, GHashTable *shown)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    CollectorSlot *slot;
    FOR_EACH(slots->closed, slot) {
        set_closed(slots, slot, g_hash_table_contains(closed, name_of(slot)));
        if (!slot->closed)
            g_hash_table_iter_remove(iter);
    }
    const char *name;
    FOR_EACH(closed, name) {
        if ((slot = collector_slots_find(slots, name)) != NULL) {
            set_closed(slots, slot, true);
            g_hash_table_add(slots->closed, slot);
            if (slot->counted != NULL && !g_hash_table_contains(shown, name))
                g_hash_table_add(kept, (gpointer)name);
        }
    }
    count_latest_ads(slots, kept);
    bool changed = slots->lost_any || g_hash_table_size(slots->outdated) > 0;
    FOR_EACH(slots->outdated, slot) {
        g_autoptr(ConstAd) ad = slot->counted != NULL ? slot_ad_for_pool(slot, slots->setup) : NULL;
        driver_put_at(slots->driver, ENTRY_SLOT, &slot->entry, ad, slot);
    }
    g_hash_table_remove_all(slots->outdated);
    slots->lost_any = false;
    return changed;
}

static bool is_child_seen(const CollectorSlots *slots, const char *name, int64_t entered)
{
    const CollectorSlot *child = collector_slots_find(slots, name);
    /* A startd uses a name again once it is free. */
    return child != NULL && literal_integer_or(child->ad, NAME("EnteredCurrentState"), entered) >= entered;
}

bool collector_slots_have_children(const CollectorSlots *slots, const CollectorSlot *parent)
{
    g_autoptr(GHashTable) named = slot_ad_children(parent->ad);
    /* Without their names, those that are there may as well be earlier ones. */
    if (named == NULL || g_hash_table_size(named) == 0)
        return literal_number(parent->ad, NAME("NumDynamicSlots")) == 0 ||
               literal_number(parent->ad, NAME("PartitionableSlot")) == 0;
    GHashTableIter iter;
    gpointer name, entered;
    for (g_hash_table_iter_init(&iter, named); g_hash_table_iter_next(&iter, &name, &entered);)
        if (!is_child_seen(slots, name, *(const int64_t *)entered))
            return false;
    return true;
}

GPtrArray *collector_slots_unseen_children(const CollectorSlots *slots, const CollectorSlot *parent,
                                           const Ad *earlier)
{
    GPtrArray *unseen = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) named = slot_ad_children(parent->ad);
    if (named == NULL)
        return unseen;
    g_autoptr(GHashTable) old = slot_ad_children(earlier);
    GHashTableIter iter;
    gpointer name, entered;
    for (g_hash_table_iter_init(&iter, named); g_hash_table_iter_next(&iter, &name, &entered);) {
        const int64_t *before = old != NULL ? g_hash_table_lookup(old, name) : NULL, *since = entered;
        if ((before == NULL || *before != *since) && !is_child_seen(slots, name, *since))
            g_ptr_array_add(unseen, g_strdup(name));
    }
    return unseen;
}

double collector_slots_recovery_time(const CollectorSlots *slots)
{
    return slots->setup->recovery_time;
}

double collector_slots_cpus_of_others(const CollectorSlots *slots, const CollectorSlot *parent,
                                      const char *submitter)
{
    GHashTable *children = g_hash_table_lookup(slots->children, name_of(parent));
    double all = 0, own = 0, free = literal_number(parent->ad, NAME("Cpus"));
    const CollectorSlot *child;
    if (children != NULL) {
        FOR_EACH(children, child) {
            double cpus = child->disowned ? 0 : literal_number(child->ad, NAME("Cpus"));
            all += cpus;
            own += g_strcmp0(slot_ad_occupant(child->ad), submitter) == 0 ? cpus : 0;
        }
    }
    return MAX(all, literal_number(parent->ad, NAME("TotalSlotCpus")) - free) - own;
}
