#include "htcondor/state.h"

#include "classad/formats/reader.h"
#include "classad/formats/writer.h"
#include "classad/literal.h"
#include "negotiator/accountant/leases.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#define IMPORT_NOTES "import"

typedef struct {
    Ledger *ledger;
    IssuedClaims *issued;
    const Policy *policy;
} StateLoader;

static bool take_ad(const Ad *read, G_GNUC_UNUSED size_t line, void *data, GError **error)
{
    const StateLoader *loader = data;
    g_autoptr(ConstAd) ad = read;
    return issued_claims_put_ad(loader->issued, ad, time(NULL)) ||
           ledger_put_ad(loader->ledger, loader->policy, ad, error);
}

static Ledger *load(const char *path, const Policy *policy, IssuedClaims *issued, GError **error)
{
    g_autoptr(Ledger) ledger = ledger_new();
    return ads_read_file(path, take_ad, &(StateLoader){ledger, issued, policy}, error)
               ? g_steal_pointer(&ledger)
               : NULL;
}

/* 0 only if there is no such file. One that cannot be looked at is then read, which says why. */
static time_t last_change(const char *path)
{
    GStatBuf status;
    if (path != NULL && g_stat(path, &status) == 0)
        return MAX(status.st_mtime, 1);
    return path != NULL && errno != ENOENT;
}

/* Once a clock has been set back, the log that was imported looks newer than what has been made of it. */
static void note_import(Ledger *ledger)
{
    AdBuilder *note = ledger_note_new(IMPORT_NOTES, "Accountantnew.log");
    ad_builder_set(note, NAME("LogUpdateTime"), value_integer(ledger_updated(ledger)));
    g_autoptr(GPtrArray) notes = ad_array_new();
    g_ptr_array_add(notes, (void *)ad_builder_end(note));
    ledger_set_notes(ledger, IMPORT_NOTES, notes);
}

static bool is_news(const Ledger *imported, const Ledger *own)
{
    const GPtrArray *notes = ledger_notes(own, IMPORT_NOTES);
    return ledger_updated(imported) > ledger_updated(own) &&
           (notes == NULL ||
            ledger_updated(imported) != literal_integer(notes->pdata[0], NAME("LogUpdateTime")));
}

static Ledger *load_latest(const Setup *setup, IssuedClaims *issued, GError **error)
{
    const char *own = setup->state_file, *theirs = setup->accountant_log;
    g_autoptr(Ledger) ledger = NULL;
    if (last_change(own) > 0 && (ledger = load(own, setup->policy, issued, error)) == NULL)
        return NULL;
    if (last_change(theirs) <= last_change(own))
        return ledger != NULL ? g_steal_pointer(&ledger) : ledger_new();
    g_autoptr(Ledger) imported = load(theirs, setup->policy, issued, ledger == NULL ? error : NULL);
    if (imported == NULL || (ledger != NULL && !is_news(imported, ledger)))
        return g_steal_pointer(&ledger);
    g_message("Imported %u accounts from %s", ledger_accounts(imported)->len, theirs);
    note_import(imported);
    return g_steal_pointer(&imported);
}

Ledger *state_load(const Setup *setup, IssuedClaims *issued, GError **error)
{
    Ledger *ledger = load_latest(setup, issued, error);
    if (ledger == NULL)
        return NULL;
    ClockStep back = clock_step_back_to(g_get_real_time() / G_USEC_PER_SEC, ledger_updated(ledger));
    issued_claims_step(issued, back);
    if (back.seconds != 0) {
        clock_step_ledger(back, &ledger, setup->policy);
        g_warning("the accounts were %" G_GINT64_FORMAT " s ahead of the clock, and have been moved back",
                  -back.seconds);
    }
    ledger_apply_policy(ledger, setup->policy);
    return ledger;
}

bool state_save(const Setup *setup, const Ledger *ledger, const IssuedClaims *issued, GError **error)
{
    g_autoptr(GPtrArray) ads = ledger_to_ads(ledger);
    issued_claims_to_ads(issued, ads);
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
    for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++) {
        const Lease *lease = &account->leases[kind];
        if (lease->expiration == 0)
            continue;
        export_figure(log, account, lease_terms[kind].expiration, value_integer(lease->expiration));
        export_figure(log, account, lease_terms[kind].prior,
                      kind == LEASE_FACTOR ? value_real(lease->prior) : value_truncated(lease->prior));
    }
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
