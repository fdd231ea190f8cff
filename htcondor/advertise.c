/* The Negotiator and Accounting ads, and their way to the collectors. */
#include "build-config.h"
#include "htcondor/negotiator.h"
#include "negotiator/cycle/cycle.h"

#include <string.h>

enum {
    UPDATE_TIMEOUT = 20,
    FAREWELL_TIMEOUT = 2,
    RETRY_SECONDS = 2,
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
    ad_builder_set(ad, NAME("DaemonStartTime"), value_integer(negotiator->started));
    ad_builder_set(ad, NAME("MyCurrentTime"), value_integer(time(NULL)));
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

typedef struct {
    Setup *setup;
    const Ad *negotiator;
    GPtrArray *accounts, *deleted;
} Update;

static bool send_update(const Update *update, const char *collector, GError **error)
{
    const Setup *setup = update->setup;
    Callee callee = {.address = collector, .timeout = UPDATE_TIMEOUT};
    g_autoptr(CedarStream) stream = cedar_call(setup->security, &callee, CEDAR_UPDATE_NEGOTIATOR, error);
    if (stream == NULL)
        return false;
    cedar_set_timeouts(stream, UPDATE_TIMEOUT, MAX(UPDATE_TIMEOUT, setup->query_timeout));
    cedar_put_last_ad(stream, ad_builder_new(update->negotiator));
    for (guint i = 0; i < update->deleted->len; i++) {
        cedar_put_integer(stream, CEDAR_INVALIDATE_ACCOUNT);
        cedar_put_last_ad(stream, invalidation("Accounting", update->deleted->pdata[i], setup->name));
    }
    for (guint i = 0; i < update->accounts->len; i++) {
        cedar_put_integer(stream, CEDAR_UPDATE_ACCOUNT);
        cedar_put_last_ad(stream, ad_builder_new(update->accounts->pdata[i]));
    }
    cedar_flush(stream);
    return cedar_check(stream, error);
}

static Update await_update(Negotiator *negotiator, bool retry)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    double since = steady_clock();
    while (!negotiator->update_wanted &&
           negotiator_wait(negotiator, since + (retry ? RETRY_SECONDS : negotiator->setup->update_interval)))
        ;
    negotiator->update_wanted = false;
    Update update = {
        .setup = setup_ref(negotiator->setup),
        .negotiator = negotiator_own_ad(negotiator),
        .accounts =
            negotiator->setup->advertise_accounting ? negotiator_accounting_ads(negotiator) : ad_array_new(),
        .deleted = negotiator->deleted,
    };
    negotiator->deleted = g_ptr_array_new_with_free_func(g_free);
    return update;
}

gpointer negotiator_run_updates(gpointer negotiator)
{
    for (bool retry = false;;) {
        Update update = await_update(negotiator, retry);
        bool reached_any = false;
        for (char **collector = update.setup->collectors; *collector != NULL; collector++) {
            g_autoptr(GError) error = NULL;
            if (send_update(&update, *collector, &error))
                reached_any = true;
            else if (!retry)
                g_warning("cannot update the collector at %s: %s", *collector, error->message);
        }
        retry = !reached_any;
        setup_unref(update.setup);
        ad_unref(update.negotiator);
        g_ptr_array_unref(update.accounts);
        g_ptr_array_unref(update.deleted);
    }
    return NULL;
}

void negotiator_withdraw_ad(Negotiator *negotiator)
{
    const Setup *setup = negotiator->setup;
    for (char **collector = setup->collectors; *collector != NULL; collector++) {
        Callee callee = {.address = *collector, .timeout = FAREWELL_TIMEOUT};
        g_autoptr(CedarStream) stream =
            cedar_call(setup->security, &callee, CEDAR_INVALIDATE_NEGOTIATOR, NULL);
        if (stream != NULL) {
            cedar_put_last_ad(stream, invalidation("Negotiator", setup->name, setup->name));
            cedar_flush(stream);
        }
    }
}
