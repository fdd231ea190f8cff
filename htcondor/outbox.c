#include "htcondor/outbox.h"

enum {
    UPDATE_TIMEOUT = 20,
    FIRST_RETRY_SECONDS = 2,
    MAX_RETRY_SECONDS = 60,
};

typedef struct {
    CedarCommand command;
    const Ad *ad;
} Notice;

struct Outbox {
    Negotiator *negotiator;
    char *collector;
    GCond changed;
    bool posted, closed;
    const Ad *negotiator_ad;
    GPtrArray *accounts;
    GHashTable *notices; /* of Notice, by command and name */
};

static void notice_free(gpointer notice)
{
    ad_unref(((Notice *)notice)->ad);
    g_free(notice);
}

static GHashTable *notices_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, notice_free);
}

static void add_notice(GHashTable *notices, CedarCommand command, const Ad *ad)
{
    char *key = g_strdup_printf("%d %s", command, literal_text(ad, NAME("Name")));
    const Notice *earlier = g_hash_table_lookup(notices, key);
    AdBuilder *merged = ad_builder_new(NULL);
    if (earlier != NULL)
        ad_builder_merge(merged, earlier->ad);
    ad_builder_merge(merged, ad);
    Notice notice = {command, ad_builder_end(merged)};
    g_hash_table_insert(notices, key, g_memdup2(&notice, sizeof notice));
}

static void put_notice(G_GNUC_UNUSED gpointer key, gpointer value, gpointer stream)
{
    const Notice *notice = value;
    cedar_put_integer(stream, notice->command);
    cedar_put_last_ad(stream, ad_builder_new(notice->ad));
}

static void copy_notice(G_GNUC_UNUSED gpointer key, gpointer value, gpointer notices)
{
    const Notice *notice = value;
    add_notice(notices, notice->command, notice->ad);
}

/* Lets go of the lock meanwhile. Notices that may not have arrived stay in the outbox. */
static bool send_update(Outbox *outbox, GError **error)
{
    g_autoptr(Setup) setup = setup_ref(outbox->negotiator->setup);
    g_autoptr(ConstAd) negotiator_ad = ad_ref(outbox->negotiator_ad);
    g_autoptr(GPtrArray) accounts = g_ptr_array_ref(outbox->accounts);
    g_autoptr(GHashTable) notices = outbox->notices;
    outbox->notices = notices_new();
    outbox->posted = false;
    outbox->negotiator->updates_under_way++;
    g_mutex_unlock(&outbox->negotiator->lock);

    Callee callee = {.address = outbox->collector, .timeout = UPDATE_TIMEOUT};
    g_autoptr(CedarStream) stream = cedar_call(setup->security, &callee, CEDAR_UPDATE_NEGOTIATOR, error);
    if (stream != NULL) {
        cedar_set_timeouts(stream, UPDATE_TIMEOUT, MAX(UPDATE_TIMEOUT, setup->query_timeout));
        cedar_put_last_ad(stream, ad_builder_new(negotiator_ad));
        g_hash_table_foreach(notices, put_notice, stream);
        for (guint i = 0; i < accounts->len; i++) {
            cedar_put_integer(stream, CEDAR_UPDATE_ACCOUNT);
            cedar_put_last_ad(stream, ad_builder_new(accounts->pdata[i]));
        }
        cedar_await_close(stream);
    }

    g_mutex_lock(&outbox->negotiator->lock);
    outbox->negotiator->updates_under_way--;
    g_cond_broadcast(&outbox->negotiator->changed);
    if (stream != NULL && cedar_check(stream, error))
        return true;
    g_hash_table_foreach(outbox->notices, copy_notice, notices);
    g_hash_table_unref(outbox->notices);
    outbox->notices = g_steal_pointer(&notices);
    return false;
}

/* Until an update is posted, or for `retry` seconds unless that is 0. False if the outbox is closed. */
static bool await_turn(Outbox *outbox, gint64 retry)
{
    gint64 end = retry > 0 ? g_get_monotonic_time() + retry * G_USEC_PER_SEC : G_MAXINT64;
    while (!outbox->posted && !outbox->closed &&
           g_cond_wait_until(&outbox->changed, &outbox->negotiator->lock, end))
        continue;
    return !outbox->closed;
}

static gpointer run(gpointer data)
{
    Outbox *outbox = data;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->negotiator->lock);
    for (gint64 retry = 0; await_turn(outbox, retry);) {
        g_autoptr(GError) error = NULL;
        bool sent = send_update(outbox, &error);
        if (!sent && retry == 0)
            g_warning("cannot update the collector at %s: %s", outbox->collector, error->message);
        else if (sent && retry != 0)
            g_message("The collector at %s takes updates again", outbox->collector);
        retry = sent ? 0 : CLAMP(2 * retry, FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS);
    }
    ad_unref(outbox->negotiator_ad);
    g_clear_pointer(&outbox->accounts, g_ptr_array_unref);
    g_hash_table_unref(outbox->notices);
    g_cond_clear(&outbox->changed);
    g_free(outbox->collector);
    g_free(outbox);
    return NULL;
}

Outbox *outbox_open(Negotiator *negotiator, const char *collector)
{
    Outbox *outbox = g_new(Outbox, 1);
    *outbox = (Outbox){.negotiator = negotiator, .collector = g_strdup(collector), .notices = notices_new()};
    g_cond_init(&outbox->changed);
    g_thread_unref(g_thread_new("outbox", run, outbox));
    return outbox;
}

void outbox_close(Outbox *outbox)
{
    outbox->closed = true;
    g_cond_signal(&outbox->changed);
}

void outbox_add_notice(Outbox *outbox, CedarCommand command, const Ad *notice)
{
    add_notice(outbox->notices, command, notice);
}

void outbox_post(Outbox *outbox, const Ad *negotiator_ad, GPtrArray *accounts)
{
    ad_unref(outbox->negotiator_ad);
    g_clear_pointer(&outbox->accounts, g_ptr_array_unref);
    outbox->negotiator_ad = ad_ref(negotiator_ad);
    outbox->accounts = g_ptr_array_ref(accounts);
    outbox->posted = true;
    g_cond_signal(&outbox->changed);
}
