#include "server/advertised.h"

#include "classad/quantity.h"
#include "collector/rpc/ad-list.h"
#include "negotiator/ads/defaults.h"
#include "server/claim-lifecycle.h"
#include "server/cycles.h"
#include "server/leases.h"

#include <math.h>

bool type_is_slot(const char *type)
{
    return type == NULL || *type == '\0' || g_ascii_strcasecmp(type, "Machine") == 0 ||
           g_ascii_strcasecmp(type, "Slot") == 0;
}

static StoreTable table_of(const char *type)
{
    return type_is_slot(type) ? STORE_ADVERTISED : STORE_OTHER_ADS;
}

static char *key_of(const char *type, const char *name)
{
    if (type_is_slot(type))
        return g_strdup(name);
    g_autofree char *folded = g_ascii_strdown(type, -1);
    return g_strdup_printf("%s \"%s\"", folded, name);
}

/* What the server adds to every ad of a request. */
typedef struct {
    Defaults *defaults;
    Evaluator *evaluator;
    const Expr *identity;
    double lifetime;
    bool confirms_stops, weighs_gpus, is_remote;
} Intake;

static void fix_string(const Intake *intake, AdBuilder *builder, const Ad *ad, const Name *name,
                       const char *fallback)
{
    if (literal_string(ad, name) == NULL)
        ad_builder_set_string(builder, name, ad_string(intake->evaluator, ad, name, fallback));
}

/* A GPU with one core weighs its share of the machine's cores. The weight is a sum, so that what a job takes
 * from the slot is what it is charged, and quotas hold within a cycle too. */
static void weigh_gpus(const Intake *intake, AdBuilder *builder, const Ad *slot)
{
    double gpus = ad_number(intake->evaluator, slot, NAME("TotalGPUs"), 0);
    double share = ad_number(intake->evaluator, slot, NAME("TotalCpus"), 0) / gpus;
    if (!(gpus > 0 && share > 1) || ad_lookup(slot, NAME("SlotWeight")) != NULL)
        return;
    ad_builder_set(builder, NAME("WeightPerGPU"), quantity_value(share - 1));
    const Expr *extra = expr_new_binary(OP_MULTIPLY, expr_from_value(quantity_value(share - 1)),
                                        expr_parse_trusted("(MY.GPUs ?: 0)"));
    ad_builder_take(builder, NAME("SlotWeight"),
                    expr_new_binary(OP_ADD, expr_parse_trusted("MY.Cpus"), extra));
}

static bool take_in(const Intake *intake, const Ad **ad, GError **error)
{
    evaluator_reset(intake->evaluator);
    const char *type = ad_string(intake->evaluator, *ad, NAME("MyType"), NULL);
    if (type != NULL && g_ascii_strcasecmp(type, "Job") == 0)
        return REFUSE(error, INVALID, "it is a job; `haggle submit` queues those");
    bool is_slot = type_is_slot(type);
    if (is_slot && !defaults_complete_slot(intake->defaults, ad, error))
        return false;
    const char *name = ad_string(intake->evaluator, *ad, NAME("Name"), "");
    double lifetime = ad_number(intake->evaluator, *ad, NAME("ClassAdLifetime"), intake->lifetime);
    if (*name == '\0')
        return REFUSE(error, INVALID, "it has no Name");
    if (!(lifetime > 0))
        return REFUSE(error, INVALID, "its ClassAdLifetime is not above 0");

    g_autoptr(ConstAd) sent = *ad;
    AdBuilder *builder = ad_builder_new(sent);
    fix_string(intake, builder, sent, NAME("MyType"), "Machine");
    fix_string(intake, builder, sent, NAME("Name"), name);
    lifetime = MIN(lifetime, G_MAXINT32);
    ad_builder_set(builder, NAME("ClassAdLifetime"),
                   lifetime == floor(lifetime) ? value_truncated(lifetime) : value_real(lifetime));
    ad_builder_take(builder, NAME("AuthenticatedIdentity"), expr_ref(intake->identity));
    if (is_slot) {
        fix_string(intake, builder, sent, NAME("Machine"), name);
        ad_builder_set(builder, NAME("ConfirmsStops"), value_boolean(intake->confirms_stops));
        if (intake->is_remote && slot_is_local_host(sent))
            ad_builder_remove(builder, NAME("LocalJobRequirements"));
        if (intake->weighs_gpus)
            weigh_gpus(intake, builder, sent);
    }
    *ad = ad_builder_end(builder);
    return true;
}

static bool take_in_all(const Session *session, const Haggle__Advertise *request, GPtrArray *ads,
                        GError **error)
{
    g_autoptr(Defaults) defaults = defaults_new(session->settings->config, error);
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(g_get_real_time() / G_USEC_PER_SEC,
                                                             config_user_maps(session->settings->config));
    g_autoptr(ConstExpr) identity = expr_from_string(session->user);
    Intake intake = {defaults,
                     evaluator,
                     identity,
                     session->settings->lifetime,
                     request->confirms_stops,
                     !config_is_set(session->settings->config, "SLOT_WEIGHT"),
                     connection_peer(session->connection)->remote};
    if (defaults == NULL || !ad_list_unpack_cached(request->ads, session->service->expressions, ads, error))
        return false;
    for (guint i = 0; i < ads->len; i++) {
        if (!take_in(&intake, (const Ad **)&ads->pdata[i], error)) {
            g_prefix_error(error, "ad %u: ", i + 1);
            return false;
        }
    }
    return true;
}

static bool may_replace(const Session *session, const Ad *old, GError **error)
{
    return old == NULL || session_speaks_for(session, old) ||
           REFUSE(error, DENIED, "%s was advertised by %s", literal_string(old, NAME("Name")),
                  literal_string(old, NAME("AuthenticatedIdentity")));
}

/* Whether the copy on disk could mislead a restarted server. Load and free disk change at every update, and
 * are not worth a write. */
static bool terms_differ(const Ad *a, const Ad *b)
{
    const Name *terms[] = {NAME("Requirements"),
                           NAME("Start"),
                           NAME("State"),
                           NAME("PartitionableSlot"),
                           NAME("MachineResources"),
                           NAME("Cpus"),
                           NAME("Memory"),
                           NAME("GPUs"),
                           NAME("AssignedGPUs"),
                           NAME("CpuTopology"),
                           NAME("ClassAdLifetime"),
                           NAME("AuthenticatedIdentity"),
                           NAME("ConfirmsStops"),
                           NAME("SlotWeight"),
                           NAME("LocalJobRequirements")};
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        if (!ads_agree_on(a, b, terms[i]))
            return true;
    return false;
}

static bool put_ad(const Session *session, const char *key, StoreTable table, const Ad *ad, GError **error)
{
    Store *store = session->service->store;
    const Ad *old = store_get(store, table, key);
    if (!may_replace(session, old, error))
        return false;
    if (old == NULL && table == STORE_ADVERTISED && claims_hold_name(session->service->claims, key))
        return REFUSE(error, CONFLICT, "%s is a dynamic slot of this pool's own making", key);
    if (old != NULL && ad_equal(old, ad))
        return true;
    store_put(store, table, key, ad);
    const Ad *kept = table == STORE_ADVERTISED ? store_get(store, STORE_CLAIMED_SLOTS, key) : NULL;
    if (kept != NULL && terms_differ(kept, ad))
        store_put(store, STORE_CLAIMED_SLOTS, key, ad);
    return true;
}

bool answer_advertise(Session *session, const Haggle__Advertise *request, Haggle__Reply *reply,
                      GError **error)
{
    g_autoptr(GPtrArray) ads = ad_array_new();
    if (!session_is_machine(session, "advertise", error) || !take_in_all(session, request, ads, error))
        return false;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_full(ads->len, g_free);
    g_autofree StoreTable *tables = g_new(StoreTable, ads->len);
    reply->lifetime = ads->len > 0 ? INFINITY : session->settings->lifetime;
    for (guint i = 0; i < ads->len; i++) {
        const char *type = literal_string(ads->pdata[i], NAME("MyType"));
        g_ptr_array_add(keys, key_of(type, literal_string(ads->pdata[i], NAME("Name"))));
        tables[i] = table_of(type);
        reply->lifetime = MIN(reply->lifetime, literal_number(ads->pdata[i], NAME("ClassAdLifetime")));
    }

    Service *service = session->service;
    WITH_LOCK(service);
    for (guint i = 0; i < ads->len; i++)
        if (!put_ad(session, keys->pdata[i], tables[i], ads->pdata[i], error))
            return false;
    service->counts.ads_updated += reply->count = ads->len;
    if (!service_commit(service, COMMIT_UNSYNCED, error))
        return false;
    for (guint i = 0; i < ads->len; i++)
        leases_renew(service->leases, tables[i], keys->pdata[i], ads->pdata[i]);
    cycles_look_again(service->cycles);
    return true;
}

bool advertised_withdraw(Service *service, StoreTable table, const char *key)
{
    if (store_get(service->store, table, key) == NULL)
        return false;
    if (table == STORE_ADVERTISED)
        claims_end_all_on(service, claims_find_slot(service->claims, key));
    store_put(service->store, table, key, NULL);
    return true;
}

bool answer_withdraw(Session *session, const Haggle__Withdraw *request, Haggle__Reply *reply, GError **error)
{
    if (!session_is_machine(session, "withdraw ads", error))
        return false;
    Service *service = session->service;
    WITH_LOCK(service);
    StoreTable table = table_of(request->type);
    for (size_t i = 0; i < request->n_names; i++) {
        g_autofree char *key = key_of(request->type, request->names[i]);
        if (!may_replace(session, store_get(service->store, table, key), error))
            return false;
        reply->count += advertised_withdraw(service, table, key);
    }
    return service_commit(service, COMMIT_SYNCED, error);
}

static const Ad *drain_ad(const Session *session)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set(builder, NAME("LastDrainStartTime"), value_integer(session->service->now));
    ad_builder_set_string(builder, NAME("DrainedBy"), session->user);
    return ad_builder_end(builder);
}

bool answer_drain(Session *session, const Haggle__Drain *request, Haggle__Reply *reply, GError **error)
{
    if (!session_administers(session, "drain machines", error))
        return false;
    Service *service = session->service;
    WITH_LOCK(service);
    if (request->cancel && store_get(service->store, STORE_DRAINS, request->name) == NULL)
        return REFUSE(error, NOT_FOUND, "nothing was drained under the name %s", request->name);
    store_take(service->store, STORE_DRAINS, request->name, request->cancel ? NULL : drain_ad(session));
    GHashTableIter iter;
    void *name, *advertised;
    for (store_iterate(service->store, STORE_ADVERTISED, &iter);
         g_hash_table_iter_next(&iter, &name, &advertised);) {
        if (!g_str_equal(name, request->name) &&
            !g_str_equal(literal_string(advertised, NAME("Machine")), request->name))
            continue;
        reply->count++;
        AdvertisedSlot *slot = claims_find_slot(service->claims, name);
        advertised_slot_outdate(slot);
        if (!request->cancel)
            claims_drain(service, slot, request->evict);
    }
    if (reply->count == 0 && !request->cancel)
        return REFUSE(error, NOT_FOUND, "no machine or advertised slot is named %s", request->name);
    if (!service_commit(service, COMMIT_SYNCED, error))
        return false;
    g_message("%s %s %s", session->user, request->cancel ? "stopped draining" : "is draining", request->name);
    return true;
}
