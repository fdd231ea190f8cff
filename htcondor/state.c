#include "htcondor/state.h"

#include "classad/formats/reader.h"
#include "classad/formats/writer.h"
#include "classad/literal.h"
#include "htcondor/accountant-log.h"

#include <errno.h>
#include <glib/gstdio.h>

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
    StateLoader loader = {ledger, issued, policy};
    g_autofree char *contents = NULL;
    size_t length = 0;
    if (!g_file_get_contents(path, &contents, &length, error))
        return NULL;
    g_autoptr(GBytes) enclosed = accountant_log_enclosure(contents, length);
    const char *text = enclosed != NULL ? g_bytes_get_data(enclosed, &length) ?: "" : contents;
    return ads_read_text(path, text, length, take_ad, &loader, error) ? g_steal_pointer(&ledger) : NULL;
}

/* 0 only if there is no such file, or an empty one, which condor_replication makes. One that cannot be looked
 * at is then read, which says why. */
static time_t last_change(const char *path)
{
    GStatBuf status;
    if (path != NULL && g_stat(path, &status) == 0)
        return status.st_size > 0 ? MAX(status.st_mtime, 1) : 0;
    return path != NULL && errno != ENOENT;
}

bool state_is_stored(const Setup *setup)
{
    return last_change(setup->accounts.own_file) > 0 ||
           last_change(account_files_current(&setup->accounts)) > 0;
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
    const char *own = setup->accounts.own_file, *theirs = setup->accounts.accountant_log;
    g_autoptr(Ledger) ledger = NULL;
    if (last_change(own) > 0 && (ledger = load(own, setup->policy, issued, error)) == NULL)
        return NULL;
    if (last_change(theirs) <= last_change(own) || (ledger != NULL && setup->accounts.log_is_anothers))
        return ledger != NULL ? g_steal_pointer(&ledger) : ledger_new();
    bool is_needed = ledger == NULL || setup->accounts.writes_log;
    g_autoptr(Ledger) imported = load(theirs, setup->policy, issued, is_needed ? error : NULL);
    if (imported == NULL && is_needed)
        return NULL;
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

static bool replace_file(const char *path, const GString *text, int mode, GError **error)
{
    return g_file_set_contents_full(path, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode,
                                    error);
}

/* The standby may be HTCondor's negotiator, which reads the log, or Haggle, which reads the enclosure. */
static bool save_in_log(const AccountFiles *files, const Ledger *ledger, const GString *text, GError **error)
{
    g_autoptr(GString) log = accountant_log_new(ledger, false);
    accountant_log_enclose(log, text);
    if (!replace_file(files->accountant_log, log, 0600, error))
        return false;
    /* From now on only replication says which accounts are the latest, whatever the machines' clocks do. */
    g_autofree char *aside = g_strconcat(files->own_file, ".old", NULL);
    if (!g_str_equal(files->own_file, files->accountant_log))
        g_rename(files->own_file, aside);
    return true;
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
    return setup->accounts.writes_log ? save_in_log(&setup->accounts, ledger, text, error)
                                      : replace_file(setup->accounts.own_file, text, 0644, error);
}
