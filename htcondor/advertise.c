/* The Negotiator and Accounting ads, and their way to the collectors. */
#include "build-config.h"
#include "htcondor/cedar/session-cache.h"
#include "htcondor/for-each.h"
#include "htcondor/negotiator.h"
#include "htcondor/outbox.h"
#include "negotiator/cycle/cycle.h"

#include <string.h>

enum {
    FAREWELL_TIMEOUT = 5,
};

static void add_cycle_figures(AdBuilder *builder, const Ad *figures, unsigned age)
{
    const Name *figure;
    const Expr *value;
    for (AdIter iter = {.ad = figures}; ad_iter_next(&iter, &figure, &value);) {
        g_autofree char *text = g_strdup_printf("LastNegotiationCycle%s%u", figure->text, age);
        ad_builder_take(builder, name_permanent(text), expr_ref(value));
    }
}

const Ad *negotiator_own_ad(const Negotiator *negotiator)
{
    g_autofree char *address = cedar_listener_address(negotiator->listener);
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("MyType"), "Negotiator");
    ad_builder_set_string(ad, NAME("Name"), negotiator->setup->name);
    ad_builder_set_string(ad, NAME("Machine"), negotiator->setup->machine);
    ad_builder_set_string(ad, NAME("MyAddress"), address);
    ad_builder_set_string(ad, NAME("NegotiatorIpAddr"), address);
    ad_builder_set_string(ad, NAME("CondorVersion"), CEDAR_VERSION);
    ad_builder_set_string(ad, NAME("CondorPlatform"), "$CondorPlatform: Haggle-Linux $");
    ad_builder_set_string(ad, NAME("HaggleVersion"), PACKAGE_VERSION);
    ad_builder_set(ad, NAME("CutsPartitionableSlots"), value_boolean(true));
    ad_builder_set(ad, NAME("DaemonStartTime"), value_integer(negotiator->started));
    ad_builder_set(ad, NAME("MyCurrentTime"), value_integer(time(NULL)));
    self_monitor_publish(&negotiator->monitor, steady_clock(), ad);
    const Security *security = negotiator->setup->security;
    ad_builder_set(ad, NAME("MonitorSelfSecuritySessions"),
                   value_integer(session_cache_size(security->client_sessions) +
                                 session_cache_size(security->server_sessions)));
    for (unsigned age = 0; age < CYCLES_SHOWN && negotiator->cycles[age] != NULL; age++)
        add_cycle_figures(ad, negotiator->cycles[age], age);
    return ad_builder_end(ad);
}

GPtrArray *negotiator_accounting_ads(const Negotiator *negotiator)
{
    g_autoptr(GPtrArray) plain =
        accounting_ads(negotiator->ledger, negotiator->setup->policy, negotiator->result);
    int64_t updated = ledger_updated(negotiator->ledger);
    GPtrArray *ads = ad_array_new();
    for (guint i = 0; i < plain->len; i++) {
        AdBuilder *ad = ad_builder_new(plain->pdata[i]);
        ad_builder_set_string(ad, NAME("NegotiatorName"), negotiator->setup->name);
        ad_builder_set(ad, NAME("LastUpdate"), value_integer(updated != 0 ? updated : negotiator->started));
        g_ptr_array_add(ads, (gpointer)ad_builder_end(ad));
    }
    return ads;
}

static AdBuilder *invalidation(const char *type, const char *name, const char *negotiator)
{
    AdBuilder *ad = ad_builder_new(NULL);
    ad_builder_set_string(ad, NAME("MyType"), "Query");
    ad_builder_set_string(ad, NAME("TargetType"), type);
    ad_builder_set_string(ad, NAME("Name"), name);
    ad_builder_set_string(ad, NAME("NegotiatorName"), negotiator);
    ad_builder_take(ad, NAME("Requirements"),
                    expr_new_binary(OP_IS, expr_parse_trusted("TARGET.Name"), expr_from_string(name)));
    return ad;
}

/* Keeps an outbox for each collector of the setup, and for no other. */
static void follow_collectors(Negotiator *negotiator, GHashTable *outboxes)
{
    GStrv collectors = negotiator->setup->collectors;
    GHashTableIter iter;
    gpointer address;
    for (g_hash_table_iter_init(&iter, outboxes); g_hash_table_iter_next(&iter, &address, NULL);)
        if (!g_strv_contains((const char *const *)collectors, address))
            g_hash_table_iter_remove(&iter);
    for (char **collector = collectors; *collector != NULL; collector++)
        if (!g_hash_table_contains(outboxes, *collector))
            g_hash_table_insert(outboxes, g_strdup(*collector), outbox_open(negotiator, *collector));
}

static void post_update(Negotiator *negotiator, GHashTable *outboxes)
{
    const Setup *setup = negotiator->setup;
    g_autoptr(ConstAd) own = negotiator_own_ad(negotiator);
    g_autoptr(GPtrArray) accounts =
        setup->advertise_accounting ? negotiator_accounting_ads(negotiator) : ad_array_new();
    Outbox *outbox;
    FOR_EACH(outboxes, outbox) {
        for (guint i = 0; i < negotiator->deleted->len; i++) {
            g_autoptr(ConstAd) notice =
                ad_builder_end(invalidation("Accounting", negotiator->deleted->pdata[i], setup->name));
            outbox_add_notice(outbox, CEDAR_INVALIDATE_ACCOUNT, notice);
        }
        for (guint i = 0; i < negotiator->slot_news->len; i++)
            outbox_add_notice(outbox, CEDAR_MERGE_SLOT, negotiator->slot_news->pdata[i]);
        outbox_post(outbox, own, accounts);
    }
    g_ptr_array_set_size(negotiator->deleted, 0);
    g_ptr_array_set_size(negotiator->slot_news, 0);
}

gpointer negotiator_run_updates(gpointer data)
{
    Negotiator *negotiator = data;
    GHashTable *outboxes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)outbox_close);
    for (;;) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
        double since = steady_clock();
        while (!negotiator->update_wanted &&
               negotiator_wait(negotiator, since + negotiator->setup->update_interval))
            continue;
        negotiator->update_wanted = false;
        follow_collectors(negotiator, outboxes);
        post_update(negotiator, outboxes);
    }
    return NULL;
}

static void withdraw_from(gpointer collector, gpointer data)
{
    const Setup *setup = data;
    Callee callee = {.address = collector, .timeout = FAREWELL_TIMEOUT};
    g_autoptr(CedarStream) stream = cedar_call(setup->security, &callee, CEDAR_INVALIDATE_NEGOTIATOR, NULL);
    if (stream != NULL) {
        cedar_put_last_ad(stream, invalidation("Negotiator", setup->name, setup->name));
        cedar_flush(stream);
    }
}

void negotiator_withdraw_ad(Negotiator *negotiator)
{
    /* An update that came after the withdrawal would bring the ad back. */
    double until = steady_clock() + FAREWELL_TIMEOUT;
    while (negotiator->updates_under_way > 0 && negotiator_wait(negotiator, until))
        continue;
    GThreadPool *threads = g_thread_pool_new(withdraw_from, negotiator->setup, -1, false, NULL);
    for (char **collector = negotiator->setup->collectors; *collector != NULL; collector++)
        g_thread_pool_push(threads, *collector, NULL);
    g_thread_pool_free(threads, false, true);
}
