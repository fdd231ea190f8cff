#include "htcondor/offline-matches.h"

#include "classad/literal.h"
#include "htcondor/for-each.h"

#include <string.h>

typedef struct {
    const Ad *slot;
    GPtrArray *requests; /* of const Expr: the items of OfflineMatches */
    int64_t jobs;
} MatchedSlot;

struct OfflineMatches {
    GHashTable *slots;   /* of MatchedSlot, by name */
    GHashTable *counted; /* a slot's name, a schedd's address and a request's job id */
};

static void matched_slot_free(gpointer data)
{
    MatchedSlot *matched = data;
    g_ptr_array_unref(matched->requests);
    g_free(matched);
}

OfflineMatches *offline_matches_new(void)
{
    OfflineMatches matches = {g_hash_table_new_full(g_str_hash, g_str_equal, NULL, matched_slot_free),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&matches, sizeof matches);
}

void offline_matches_free(OfflineMatches *matches)
{
    g_hash_table_unref(matches->slots);
    g_hash_table_unref(matches->counted);
    g_free(matches);
}

void offline_matches_add(OfflineMatches *matches, const Ad *slot, const Ad *request,
                         const char *schedd_address)
{
    const char *name = literal_text(slot, NAME("Name"));
    if (!g_hash_table_add(matches->counted,
                          g_strdup_printf("%s\n%s\n%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT, name,
                                          schedd_address, literal_integer(request, NAME("ClusterId")),
                                          literal_integer(request, NAME("ProcId")))))
        return;
    MatchedSlot *matched = g_hash_table_lookup(matches->slots, name);
    if (matched == NULL) {
        matched = g_new(MatchedSlot, 1);
        *matched = (MatchedSlot){slot, g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref), 0};
        g_hash_table_insert(matches->slots, (gpointer)name, matched);
    }
    int64_t jobs = CLAMP(literal_integer(request, NAME("_condor_RESOURCE_COUNT")), 1, INT32_MAX);
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("Scheduler"), schedd_address);
    ad_builder_set(builder, NAME("AutoclusterID"),
                   value_integer(literal_integer_or(request, NAME("AutoClusterId"), -1)));
    ad_builder_set(builder, NAME("RequestCount"), value_integer(jobs));
    g_ptr_array_add(matched->requests, (gpointer)expr_new_ad(ad_builder_end(builder)));
    matched->jobs += jobs;
}

static AdBuilder *news_for(const char *name, const Ad *slot)
{
    AdBuilder *news = ad_builder_new(NULL);
    ad_builder_set_string(news, NAME("Name"), name);
    ad_builder_set_string(news, NAME("StartdIpAddr"), literal_text(slot, NAME("StartdIpAddr")));
    return news;
}

/* The slot that is told of all its machine's matches, such as slot1@host for slot3@host; or NULL. */
static char *primary_slot_of(const Ad *slot)
{
    const char *chosen = literal_text(slot, NAME("OfflinePrimarySlotName"));
    const char *name = literal_text(slot, NAME("Name"));
    size_t prefix = strcspn(name, "0123456789@");
    if (*chosen != '\0')
        return g_strdup(chosen);
    if (!g_ascii_isdigit(name[prefix]) || strchr(name, '@') == NULL)
        return NULL;
    return g_strdup_printf("%.*s1%s", (int)prefix, name, strchr(name, '@'));
}

static void add_news(GPtrArray *ads, const MatchedSlot *matched, int64_t now)
{
    AdBuilder *news = news_for(literal_text(matched->slot, NAME("Name")), matched->slot);
    ad_builder_set(news, NAME("MachineLastMatchTime"), value_integer(now));
    ad_builder_set(news, NAME("MachineMatchCount"), value_integer(matched->jobs));
    for (guint i = 0; i < matched->requests->len; i++)
        expr_ref(matched->requests->pdata[i]);
    ad_builder_take(news, NAME("OfflineMatches"),
                    expr_new_list((const Expr *const *)matched->requests->pdata, matched->requests->len));
    g_ptr_array_add(ads, (gpointer)ad_builder_end(news));

    g_autofree char *primary = primary_slot_of(matched->slot);
    int64_t id = literal_integer_or(matched->slot, NAME("SlotID"), -1);
    if (primary == NULL || id < 0)
        return;
    news = news_for(primary, matched->slot);
    g_autofree char *text = g_strdup_printf("slot%" G_GINT64_FORMAT "_MachineLastMatchTime", id);
    const Name *attribute = name_intern(text, strlen(text));
    ad_builder_set(news, attribute, value_integer(now));
    name_unref(attribute);
    g_ptr_array_add(ads, (gpointer)ad_builder_end(news));
}

void offline_matches_report(const OfflineMatches *matches, Negotiator *negotiator, int64_t now)
{
    if (g_hash_table_size(matches->slots) == 0)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&negotiator->lock);
    const MatchedSlot *matched;
    FOR_EACH(matches->slots, matched)
        add_news(negotiator->slot_news, matched, now);
    negotiator->update_wanted = true;
    g_cond_broadcast(&negotiator->changed);
}
