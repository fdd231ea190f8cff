#include "tools/htcondor/state.h"

#include "classad/formats/reader.h"
#include "classad/formats/writer.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

typedef struct {
    Ledger *ledger;
    Handouts *handouts;
    const Policy *policy;
} Loading;

static bool take_ad(const Ad *read, G_GNUC_UNUSED size_t line, void *data, GError **error)
{
    const Loading *loading = data;
    g_autoptr(ConstAd) ad = read;
    return handouts_put_ad(loading->handouts, ad, time(NULL)) ||
           ledger_put_ad(loading->ledger, loading->policy, ad, error);
}

static Ledger *load(const char *path, const Policy *policy, Handouts *handouts, GError **error)
{
    g_autoptr(Ledger) ledger = ledger_new();
    if (!ads_read_file(path, take_ad, &(Loading){ledger, handouts, policy}, error))
        return NULL;
    ledger_apply_policy(ledger, policy);
    return g_steal_pointer(&ledger);
}

/* 0 only if there is no such file. One that cannot be looked at is then read, which says why. */
static time_t last_change(const char *path)
{
    GStatBuf status;
    if (path != NULL && g_stat(path, &status) == 0)
        return MAX(status.st_mtime, 1);
    return path != NULL && errno != ENOENT;
}

Ledger *state_load(const Setup *setup, Handouts *handouts, GError **error)
{
    const char *own = setup->state_file, *theirs = setup->accountant_log;
    g_autoptr(Ledger) ledger = NULL;
    if (last_change(own) > 0 && (ledger = load(own, setup->policy, handouts, error)) == NULL)
        return NULL;
    if (last_change(theirs) <= last_change(own))
        return ledger != NULL ? g_steal_pointer(&ledger) : ledger_new();
    g_autoptr(Ledger) imported = load(theirs, setup->policy, handouts, ledger == NULL ? error : NULL);
    if (imported == NULL || (ledger != NULL && ledger_updated(imported) <= ledger_updated(ledger)))
        return g_steal_pointer(&ledger);
    g_message("Imported %u accounts from %s", ledger_accounts(imported)->len, theirs);
    return g_steal_pointer(&imported);
}

bool state_save(const Setup *setup, const Ledger *ledger, const Handouts *handouts, GError **error)
{
    g_autoptr(GPtrArray) ads = ledger_to_ads(ledger);
    handouts_to_ads(handouts, ads);
    g_autoptr(GString) text = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(AD_FORMAT_BRACKETED, text);
    for (guint i = 0; i < ads->len; i++)
        ad_writer_add(writer, ads->pdata[i]);
    ad_writer_end(writer);
    return g_file_set_contents_full(setup->state_file, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644,
                                    error);
}

static void export_figure(GString *log, const Account *account, const char *name, Value value)
{
    g_string_append_printf(log, "103 Customer.%s %s ", account->name, name);
    value_print(log, value, SYNTAX_EXACT);
    g_string_append_c(log, '\n');
}

/* Nothing is in use, since HTCondor's negotiator counts the claimed slots in its first cycle. */
static void export_account(GString *log, const Account *account)
{
    g_string_append_printf(log, "101 Customer.%s * *\n", account->name);
    export_figure(log, account, "Priority", value_real(account->real_priority));
    export_figure(log, account, "PriorityFactor", value_real(account->factor));
    export_figure(log, account, "AccumulatedUsage", value_real(account->slot_seconds));
    export_figure(log, account, "WeightedAccumulatedUsage", value_real(account->weighted_seconds));
    export_figure(log, account, "BeginUsageTime", value_integer(account->first_usage));
    export_figure(log, account, "LastUsageTime", value_integer(account->last_usage));
    export_figure(log, account, "ResourcesUsed", value_integer(0));
    export_figure(log, account, "WeightedResourcesUsed", value_real(0));
    if (account->ceiling >= 0)
        export_figure(log, account, "Ceiling", value_truncated(account->ceiling));
    if (account->floor > 0)
        export_figure(log, account, "Floor", value_truncated(account->floor));
}

GString *state_export(const Ledger *ledger)
{
    GString *log = g_string_new(NULL);
    g_string_printf(log,
                    "107 1 CreationTimestamp %" G_GINT64_FORMAT "\n101 Accountant. * *\n"
                    "103 Accountant. LastUpdateTime %" G_GINT64_FORMAT "\n",
                    ledger_updated(ledger), ledger_updated(ledger));
    const GPtrArray *accounts = ledger_accounts(ledger);
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (strpbrk(account->name, " \t\r\n\v\f") == NULL)
            export_account(log, account);
        else
            g_warning("the account \"%s\" is left out: HTCondor cannot keep a name with spaces",
                      account->name);
    }
    return log;
}
